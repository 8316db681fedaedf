"""What variants cost: `speed CHECKOUT CHART`, against the same runs of Helm in a row, and on our example."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.charts import copies
from steadyci import cli
from steadyci.core.clock import Clock
from steadyci.kwok.charts.trying.helm_runs import HelmRuns
from steadyci.kwok.run.variants import VariantsRun
from tests.support.cluster import EXAMPLE

ROUNDS = 5


def against_helm_alone(folder, chart):
    """Return the seconds of the variants, and of their Helm commands in a row, and how many there are.

    The commands run twice: as they are, and with our settings for Go's runtime.
    """
    commands, measured, our_env = [], [], {}
    run_one, test = HelmRuns._run, VariantsRun.test

    def recorded(self, arguments):
        commands.append([self._helm, *arguments])
        our_env.update(self._env)
        return run_one(self, arguments)

    def timed(self, *arguments, **options):
        started = time.monotonic()
        outcome = test(self, *arguments, **options)
        measured.append(time.monotonic() - started)
        # The copies that they read last only as long as the command.
        for env in (os.environ, our_env):
            started = time.monotonic()
            for command in commands:
                subprocess.run(command, env=env, capture_output=True)
            measured.append(time.monotonic() - started)
        return outcome

    HelmRuns._run, VariantsRun.test = recorded, timed
    os.chdir(folder)
    try:
        with open(os.devnull, "wb") as nowhere:
            flags = [f"--chart={chart}", "--hardware=eks/h100", "--require-gpu-pod=false"]
            cli.main(["kwok-test", *flags], os.environ, Clock(), nowhere, nowhere)
    finally:
        HelmRuns._run, VariantsRun.test = run_one, test
    return (*measured, len(commands))


def main(checkout, chart):
    with tempfile.TemporaryDirectory() as folder:
        copies.export(checkout, "HEAD", chart, folder)
        rounds = [against_helm_alone(folder, chart) for _ in range(ROUNDS)]
        os.chdir(EXAMPLE)
    ours, alone, tuned, count = map(statistics.median, zip(*rounds, strict=True))
    print(f"{chart}: {ours:.1f} s for {count} runs of Helm")
    print(f"  in a row they take {alone:.1f} s: {ours / alone:.2f} x (target 0.75)")
    print(f"  with our settings for Go they take {tuned:.1f} s: {ours / tuned:.2f} x", flush=True)

    def example(variants):
        return copies.kwok_test(EXAMPLE, "chart", f"--variants={variants}", hardware="*").seconds

    rounds = [(example("true"), example("false")) for _ in range(3)]
    with_them, without = map(statistics.median, zip(*rounds, strict=True))
    print(f"the example on every machine: {with_them:.1f} s, and {without:.1f} s without variants", end=": ")
    print(f"{with_them / without:.2f} x (target 1.2)")


if __name__ == "__main__":
    main(*sys.argv[1:])
