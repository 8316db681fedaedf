"""Processes and scratch folders that cannot outlive us, even if we are killed outright.

Each is watched by a shell that reads a pipe from us. The system closes that pipe however we end.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import IO, Any

from steadyci.core import descendants

_KILL_LATER = 'read -r session; read -r _; exec "$@" "$session"'
_REMOVE_LATER = 'read -r _; sleep 1; rm -rf -- "$1"'  # The pause lets the folder's writers die first.
_TAIL_LENGTH = 600
_TAIL_WINDOW = 256 * 1024  # It is longer than any variable, so it holds all of a secret that the tail cuts.


@contextlib.contextmanager
def _watcher(script: str, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a shell that finishes its script only if we die inside the block."""
    env = {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath}
    env |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    with subprocess.Popen(
        ["/bin/sh", "-c", script, "sh", *arguments],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
    ) as shell:
        try:
            yield shell
        finally:
            shell.kill()


def _new_mark() -> str:
    return f"STEADYCI_PROCESS_{os.urandom(8).hex()}"


def _killer(mark: str) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    return _watcher(_KILL_LATER, sys.executable, "-I", "-S", descendants.__file__, mark)


@contextlib.contextmanager
def watched(env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Return `env` with a mark. Leaving the block kills every process that was started with it.

    For many short commands, this is cheaper than `run`, which starts a watcher for each.
    """
    mark = _new_mark()
    with _killer(mark) as watcher:
        try:
            assert watcher.stdin
            watcher.stdin.write(b"0\n")
            yield {**env, mark: "1"}
        finally:
            descendants.kill(mark, watcher.pid, 0)


@contextlib.contextmanager
def start(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    own_session: bool = True,
    spare_on_success: bool = False,
    **options: Any,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a command. Leaving the block kills it and all that it started. The options are `Popen`'s.

    Without `own_session` it keeps our terminal, where it can ask for a passphrase. With
    `spare_on_success`, what it started lives on if it was seen to exit with 0.
    """
    mark = _new_mark()
    options.setdefault("stdin", subprocess.DEVNULL)
    with (
        _killer(mark) as watcher,
        subprocess.Popen(
            command, env={**env, mark: "1"}, start_new_session=own_session, **options
        ) as process,
    ):
        session = process.pid if own_session else 0
        try:
            assert watcher.stdin
            watcher.stdin.write(b"%d\n" % session)
            yield process
        finally:
            if not (spare_on_success and process.returncode == 0):
                descendants.kill(mark, watcher.pid, session)
            process.kill()


def run(
    command: Sequence[str], env: Mapping[str, str], timeout: float, **options: Any
) -> "subprocess.CompletedProcess[bytes]":
    """Run a command to its end and return its output, or raise `subprocess.TimeoutExpired`."""
    with start(command, env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        output, errors = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


@contextlib.contextmanager
def running(
    command: Sequence[str], env: Mapping[str, str], log: str, cwd: str | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a command whose output goes to the file `log`. A program that cannot start says why there."""
    through_shell = ["/bin/sh", "-c", 'exec "$@"', "sh", *command]
    with (
        open(log, "ab") as output,
        start(through_shell, env, stdout=output, stderr=subprocess.STDOUT, cwd=cwd) as process,
    ):
        yield process


@contextlib.contextmanager
def scratch(env: Mapping[str, str], parent: str = "", prefix: str = "steadyci-") -> Iterator[str]:
    """Make a folder that only this user can read, in `parent` or else in the job's temporary folder."""
    base = parent or env.get("RUNNER_TEMP") or env.get("TMPDIR")
    folder = os.path.abspath(
        tempfile.mkdtemp(prefix=prefix, dir=base if base and os.path.isdir(base) else None)
    )
    with _watcher(_REMOVE_LATER, folder):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def read_end(file: IO[bytes]) -> str:
    """Return enough of a file's end that its secrets can be masked before it is cut."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_WINDOW))
    return file.read(_TAIL_WINDOW).decode(errors="replace")


def log_tail(log: str, redact: Callable[[str], str] = str) -> str:
    """Return the end of a log as one line. `redact` sees it before it is cut."""
    with open(log, "rb") as file:
        return " ".join(redact(read_end(file))[-_TAIL_LENGTH:].split()) or "(nothing)"
