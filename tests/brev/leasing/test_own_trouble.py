"""Nothing that goes wrong with our own log or outputs stops a cleanup."""

import contextlib
import io
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from steadyci import cli
from tests.support import ROOT
from tests.support.machines import wait_for
from tests.support.run import flags

# The real entry point and real streams, on the clock that the stand-in shares.
PROGRAM = """
import sys
from steadyci import cli
from tests.support.clock import FakeClock
cli.Clock = lambda: FakeClock(sys.argv[1])
cli.run(sys.argv[2:])
"""


@pytest.fixture
def start(job, machines):
    def start(stream, env=(), **inputs):
        env = job.step_env({"PYTHONPATH": f"{ROOT}:{ROOT / 'scripts'}", **dict(env)})
        arguments = flags({"instance_type": "g6.4xlarge", "run": "echo hello", **inputs})
        command = [sys.executable, "-c", PROGRAM, job.clock.path, "brev-run", *arguments]
        process = subprocess.Popen(command, env=env, stdout=stream, stderr=stream)
        process.step_env = env
        return process

    return start


def verdict(job, process):
    result = job.result(process.step_env, process.wait(), b"", b"")
    return result.code, result.verdict


@pytest.mark.parametrize("log", ["closed terminal", "full disk"])
def test_a_broken_log_stops_no_cleanup_and_changes_no_verdict(start, job, brev, log):
    brev.fail("delete", 503, 3)
    if log == "full disk":
        stream = os.open("/dev/full", os.O_WRONLY)
    else:
        terminal, stream = pty.openpty()
        os.close(terminal)
    process = start(stream)
    os.close(stream)
    assert (verdict(job, process), brev.alive(), brev.faults[0].times) == ((0, "ok"), [], 0)


def test_a_hangup_during_the_cleanup_does_not_end_it(start, job, brev):
    brev.fail("delete", "hang", 1)
    brev.fail("delete", 503, 3)
    process = start(subprocess.DEVNULL, request_timeout=1)
    wait_for(lambda: brev.faults[0].times == 0)
    process.send_signal(signal.SIGHUP)
    assert (verdict(job, process), brev.alive()) == ((0, "ok"), [])


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_log_that_does_not_block_loses_nothing(start, job, unbuffered):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while os.write(writer, b"\n" * 4096):
            pass
    process = start(writer, {"PYTHONUNBUFFERED": unbuffered}, run="seq 100000")
    os.close(writer)
    with open(reader) as log:
        numbers = [int(line) for line in log if line.strip().isdecimal()]
    assert verdict(job, process) == (0, "ok") and numbers == list(range(1, 100001))


def test_a_sweep_deletes_even_when_its_outputs_cannot_be_written(job, brev, machines):
    assert job("brev-provision", instance_type="g6.4xlarge").code == 0
    job.clock.advance(8 * 3600)
    env, log = job.step_env({"GITHUB_OUTPUT": Path.cwd()}), io.BytesIO()
    assert (cli.main(["brev-cleanup", "--sweep"], env, job.clock, log, log), brev.alive()) == (1, [])
    assert b"::error::Cannot write to GITHUB_OUTPUT" in log.getvalue()
