"""Runs a bash script once, as a `run:` step would, and hands on its output as it comes."""

import contextlib
import fcntl
import math
import os
import select
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from steadyci.core import processes
from steadyci.core.clock import Clock, Deadline
from steadyci.core.errors import Failed
from steadyci.retry.relay import Relay

_READ, _PIPE = 64 * 1024, 1024 * 1024
_LOOK_EVERY = 0.1
_LAST_OUTPUT = 1.0  # What the script left running may write for this long, as `exec > >(tee log)` does.
_TO_TIDY_UP = 2.0  # The script's traps get this long. A runner kills a cancelled step after ten seconds.

# A shell gives a background command no input unless it is redirected, hence the copy.
_DRAIN = "exec 3<&0; cd /; cat <&3 >/dev/null 2>&1 &"
TIMEOUT, SILENCE = "timeout", "silence"


class Limits(NamedTuple):
    """A script is ended after `timeout` seconds, or when it has printed nothing for `silence`."""

    timeout: float
    silence: float


class EndedScript(NamedTuple):
    """`exit_code` is as a shell gives it, or None if the script was ended at a limit."""

    exit_code: int | None
    session: int


@contextlib.contextmanager
def run(
    path: str, env: Mapping[str, str], folder: str, limits: Limits, relay: Relay
) -> Iterator[EndedScript]:
    """Enter the block when the script has ended. The processes that it left are killed after the block.

    Only a script that passes may leave processes behind, such as a server for later steps.
    """
    bash = shutil.which("bash", path=env.get("PATH"))
    if not bash:
        raise Failed("bash is not on PATH. Install it in the job's container.")
    command = [bash, "--noprofile", "--norc", "-e", "-o", "pipefail", path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
    with processes.start(
        command, env, own_session=True, spare_on_success=True, cwd=folder, **pipes
    ) as process:
        _widen_pipe(process)
        ended, deadline = False, Deadline(Clock(), limits.timeout)
        try:
            ended = _follow(process, relay, deadline, limits.silence)
            if not ended:
                relay.reach_limit(SILENCE if deadline.left else TIMEOUT)
        finally:
            if not ended:
                _stop(process, relay)
        if not ended:
            yield EndedScript(None, process.pid)
            return
        if process.returncode == 0:
            _keep_reading(process)
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        yield EndedScript(code, process.pid)


def _widen_pipe(process: "subprocess.Popen[bytes]") -> None:
    """A larger pipe lets the script write on while we relay. Only Linux can do this."""
    assert process.stdout
    with contextlib.suppress(AttributeError, OSError):
        fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _PIPE)


def _follow(
    process: "subprocess.Popen[bytes]", relay: Relay, deadline: Deadline, silence: float = math.inf
) -> bool:
    """Return whether the script ended in time. These waits are on real processes, so on the real clock."""
    assert process.stdout
    pipe, quiet, exited = process.stdout.fileno(), Deadline(Clock(), silence), False
    while deadline.left and quiet.left:
        if select.select([pipe], [], [], _LOOK_EVERY)[0]:
            data = os.read(pipe, _READ)
            if not data:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(min(deadline.left, quiet.left))
                break
            relay.write(data)
            quiet = Deadline(Clock(), silence)
        if not exited and process.poll() is not None:
            deadline, exited = Deadline(Clock(), _LAST_OUTPUT), True
    return process.poll() is not None


def _keep_reading(process: "subprocess.Popen[bytes]") -> None:
    """A server that the script left would die of a closed pipe, so a `cat` takes its output from now on."""
    subprocess.run(["/bin/sh", "-c", _DRAIN], stdin=process.stdout, start_new_session=True, check=False)


def _stop(process: "subprocess.Popen[bytes]", relay: Relay) -> None:
    try:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
        _follow(process, relay, Deadline(Clock(), _TO_TIDY_UP))
    finally:
        if process.returncode == 0:  # A trap that exits with 0 must not save the script's children.
            process.returncode = -signal.SIGTERM
