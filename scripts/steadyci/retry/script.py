"""Runs a bash script once, as a `run:` step would, and hands on its output as it comes."""

import contextlib
import fcntl
import math
import os
import select
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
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


class ScriptStart(NamedTuple):
    """`path` lies in a scratch folder. The script starts in `folder`."""

    path: str
    folder: str
    login_shell: bool


class EndedScript(NamedTuple):
    """`exit_code` is as a shell gives it, or None if the script was ended at a limit."""

    exit_code: int | None
    session: int


@contextlib.contextmanager
def run(start: ScriptStart, env: Mapping[str, str], limits: Limits, relay: Relay) -> Iterator[EndedScript]:
    """Enter the block when the script has ended. The processes that it left are killed after the block.

    Only a script that passes may leave processes behind, such as a server for later steps.
    """
    bash = shutil.which("bash", path=env.get("PATH"))
    if not bash:
        raise Failed("bash is not on PATH. Install it in the job's container.")
    command = [bash, "--noprofile", "--norc", "-e", "-o", "pipefail", start.path]
    functions = f"{start.path}.functions"
    if start.login_shell:
        command = _after_login(command, functions, start.folder, env.get("PATH", os.defpath))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
    with processes.start(
        command, env, own_session=True, spare_on_success=True, cwd=start.folder, **pipes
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
        if start.login_shell and not os.path.exists(functions):
            process.returncode = 1  # Nothing that the profile started is spared.
            raise Failed("The login profile ended its shell, so the script did not run. Use shell: plain.")
        if process.returncode == 0:
            _keep_reading(process)
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        yield EndedScript(code, process.pid)


def _after_login(command: Sequence[str], functions: str, folder: str, job_path: str) -> list[str]:
    """Return a command that hands a login's variables and functions to `command`, as on a Brev machine.

    The file `functions` also proves that the profile let the shell go on. A profile may reset PATH, so the
    job's own is added again.
    """
    bash, file = command[0], shlex.quote(functions)
    hand_over = f"""
        {{ echo shopt -s extglob; declare -f; shopt -p extglob; echo unset BASH_ENV; }} >|{file}
        builtin cd {shlex.quote(os.path.abspath(folder))} || exit
        BASH_ENV={file} PATH=$PATH:{shlex.quote(job_path)} exec {shlex.join(command)} >&93 2>&93 93>&-
    """
    quietly = 'exec "$@" 93>&1 >/dev/null 2>&1'
    return [bash, "--noprofile", "--norc", "-c", quietly, "bash", bash, "--login", "-i", "-c", hand_over]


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
