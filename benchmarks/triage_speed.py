"""`triage` on a 1 GB log against `grep -c error`, and `retry` against bash alone and a pipe through `cat`.

Each pair runs in turns, and the best of five counts. The files are in the page cache.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import ROOT
from tests.support.logs import FAILED_TEST, PIP_503, step_log

GIGABYTE, ROUNDS = 10**9, 5
MOST_FOR_A_WORD = 5
UNIQUE = "an outage, and whose lines differ in more than their numbers"
LINES = (
    "tests/unit/test_model_{0}.py::test_forward[fp16-{0}] PASSED                        [ 42%]",
    "[{0}/9000] Building CUDA object src/CMakeFiles/kernels.dir/attention_{0}.cu.o",
    "#12 {0}.31 Get:{0} http://mirror.example/ubuntu noble/main amd64 libfoo amd64 1.2 [{0} kB]",
    "\x1b[32mINFO\x1b[0m step {0} loss=0.{0} lr=3e-4 tokens/s=18{0}",
)


def write_log(path, ending, unique=False):
    chance, stamp = random.Random(1), "2026-01-02T03:04:05.1234567Z "
    rows = [chance.choice(LINES).format(chance.randrange(9000)) for _ in range(10_000)]
    rows = [f"{row} {''.join(chance.choices('abcdef', k=8))}" if unique else row for row in rows]
    block = "".join(f"{stamp}{row}\n" for row in [*rows, "warning: an error was ignored"]).encode()
    with open(path, "wb") as file:
        file.write(step_log(code=None).encode())
        for _ in range(GIGABYTE // len(block) + 1):
            file.write(block)
        file.write(f"{stamp}{ending}\n{stamp}##[error]Process completed with exit code 1.\n".encode())


def write_results(path, field):
    """Write 25 MB of distinct lines, each of which ends with this field."""
    chance = random.Random(1)
    with open(path, "w") as file:
        while file.tell() < 25 * 10**6:
            name = "".join(chance.choices("ghijklmnop", k=12))
            file.write(f"INFO request {chance.randrange(9000)} done: Result(name={name}, {field}=None)\n")


def word_in_every_line(folder):
    """Return how many times as long `retry` takes when each line of a failed script has `error=None`."""
    commands = []
    for field in ("error", "other"):
        write_results(folder / field, field)
        commands.append(steadyci("retry", "--run", f"cat {folder / field}; false"))
    (seconds, _, _), floor = in_turns(*commands, codes=(1, 1))
    print(
        f"retry takes {seconds:.2f} s for 25 MB of lines with error=None, "
        f"{seconds / floor:.1f} times the {floor:.2f} s without the word (target {MOST_FOR_A_WORD} times)"
    )
    return seconds / floor


def measure(command, code=0):
    """Return the seconds, the peak memory in MB, and the end of the output, which is read from a pipe."""
    env = {name: os.environ[name] for name in ("PATH", "HOME")}
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, bufsize=0)
    end = b""
    while data := process.stdout.read(1 << 16):
        end = end[-500:] + data[-500:]
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == code, end
    return time.monotonic() - started, usage.ru_maxrss / 1024, end.decode(errors="replace")


def in_turns(ours, floor, codes=(0, 0)):
    rounds = [(measure(ours, codes[0]), measure(floor, codes[1])) for _ in range(ROUNDS)]
    return min(each[0] for each in rounds), min(each[1] for each in rounds)[0]


def steadyci(command, *flags):
    return [sys.executable, "-I", str(ROOT / "scripts" / f"{command}.py"), *flags]


def main(log):
    for name, ending, outages in (
        ("an outage", PIP_503, 1),
        ("a failed test", FAILED_TEST, 0),
        ("an unknown failure", "No.", 0),
        (UNIQUE, PIP_503, 1),
    ):
        write_log(log, ending, name == UNIQUE)
        (seconds, memory, said), floor = in_turns(
            steadyci("triage", "--log", log), ["grep", "-c", "error", log]
        )
        assert f"Outages caused {outages} of 1" in said, said
        print(
            f"1 GB that ends in {name}: {seconds:.2f} s and {memory:.0f} MB; "
            f"{seconds / floor:.1f} times grep's {floor:.2f} s"
        )
    for name, script, code in (
        ("passes", "true", 0),
        ("fails", "echo No.; false", 1),
        ("meets an outage", f'echo "{PIP_503}"; false', 75),
    ):
        ours = steadyci("retry", "--retry-delays", "none", "--run", script)
        (seconds, _, _), floor = in_turns(ours, ["bash", "-c", script], (code, min(code, 1)))
        print(f"retry adds {seconds - floor:.2f} s to a script that {name}")
    (seconds, _, _), floor = in_turns(
        steadyci("retry", "--run", f"cat {log}"), ["bash", "-c", f"cat {log} | cat"]
    )
    print(
        f"retry relays 1 GB in {seconds:.2f} s, "
        f"at {floor / seconds:.2f} of the speed of a pipe through cat ({floor:.2f} s)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(str(Path(folder, "job.log")))
        if word_in_every_line(Path(folder)) > MOST_FOR_A_WORD:
            sys.exit("A target was missed.")
