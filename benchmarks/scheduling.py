"""kwok-test against the bare control plane: the first verdict, further cases, upgrades and a cold start."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from steadyci.core.clock import Clock, Deadline
from steadyci.core.retry import Policy
from steadyci.kwok.cluster.control_plane import ControlPlane
from steadyci.kwok.kube import api
from steadyci.kwok.kube.objects import NODES, PODS
from tests.standins.files import serving
from tests.support import ROOT, needs
from tests.support.cluster import EXAMPLE, control_plane_programs, pod, thing

ROUNDS = 5
DEPLOYS = {
    "manifests": f"--manifests={EXAMPLE}/manifests",
    "chart": f"--chart={EXAMPLE}/chart",
}


def bare():
    """Seconds until the four programs are up, which is when the scheduler binds a plain pod."""
    clock, started = Clock(), time.monotonic()
    plane = ControlPlane(control_plane_programs(), os.environ, clock)
    try:
        plane.start()
        once = Policy([], Deadline(clock, 0), clock, print)
        client = api.Api(api.client(plane.access, {}, clock, 30), lambda: once)
        client.create(NODES, thing("Node", "node", status={"capacity": {"pods": "1"}}))
        client.create(PODS, {**pod(), "metadata": {"name": "pod", "namespace": "default"}})
        while not client.items(PODS)[0]["spec"].get("nodeName"):
            time.sleep(0.02)
        return time.monotonic() - started
    finally:
        plane.stop()


def megabytes(pid):
    """Resident memory of a process and all below it."""
    with contextlib.suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(map(megabytes, children))
    return 0


def run(*flags, python=sys.executable, env=None):
    """Return the seconds from the launch to each result file with its case's cloud, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        command = [python, "-I", ROOT / "scripts/kwok_test.py", f"--results={folder}", *flags]
        started, peak = time.time(), 0
        with subprocess.Popen(command, stdout=log, stderr=log, env=env) as process:
            while process.poll() is None:
                peak = max(peak, megabytes(process.pid))
                time.sleep(0.1)
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
        paths = Path(folder).glob("*.json")
        return sorted((path.stat().st_mtime - started, path.name.partition("%")[0]) for path in paths), peak


def gaps(times):
    """The first case of each cloud may start a new control plane, and is not counted."""
    return [b[0] - a[0] for a, b in itertools.pairwise(times) if a[1] == b[1]]


def cold():
    """A Python with no packages and a PATH with no tools. The index and the channel are on this computer."""
    with tempfile.TemporaryDirectory() as folder, serving(needs.installed("channel")) as channel:
        env = {"PATH": folder, "RUNNER_TEMP": folder, "STEADYCI_CONDA_CHANNEL": channel.url}
        env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(needs.installed("wheels"))}
        python = needs.installed("python-3.14/bin/python")
        return run("--hardware=eks/h100", DEPLOYS["chart"], python=python, env=env)[0][0][0]


def main():
    rounds = [
        (bare(), *(run("--hardware=eks/h100", flag)[0][0][0] for flag in DEPLOYS.values()))
        for _ in range(ROUNDS)
    ]
    floor, *firsts = map(statistics.median, zip(*rounds, strict=True))
    print(f"bare control plane: {floor:.2f} s (median of {ROUNDS})")
    for (name, flag), first in zip(DEPLOYS.items(), firsts, strict=True):
        # A shared machine's speed drifts, so this run is compared with the starts around it.
        starts = [bare(), bare()]
        times, peak = run("--hardware=*", flag)
        around = statistics.median([*starts, bare(), bare()])
        each = statistics.mean(gaps(times))
        print(f"{name}: first verdict {first:.2f} s, {first / floor:.2f} x bare (target 1.5)")
        print(
            f"{name}: {len(times)} cases in {times[-1][0]:.0f} s; each further {each:.2f} s, "
            f"{each / around:.2f} x bare (target {0.4 if name == 'chart' else 0.2}); "
            f"peak {peak:.0f} MB in all (target 700)"
        )
    plain, upgrade = (
        statistics.mean(gaps(run("--hardware=eks/*", DEPLOYS["chart"], *more)[0]))
        for more in ([], [f"--upgrade-from={EXAMPLE}/chart"])
    )
    print(f"an upgrade: {upgrade:.2f} s, {upgrade / plain:.2f} x a plain case (target 2.5)")
    print(
        f"cold start to the first verdict, with a chart: {statistics.median(cold() for _ in range(3)):.1f} s"
    )


if __name__ == "__main__":
    main()
