"""Kills a command and every process that it started, even those that left its process group.

`timeout` makes a group of its own and a daemon a session of its own, so a process is also known by its
parent and by a variable that it inherited. That needs Linux's /proc; elsewhere only the group is killed.

This file uses only the standard library, because it is run as a script after steadyci has been killed.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import NamedTuple


class _Status(NamedTuple):
    parent: int
    session: int
    started: int


def kill(mark: str, watcher: int, session: int) -> None:
    """`mark` names the variable. The process `watcher` was started before the command, and is spared."""
    found: set[int] = set()
    while more := set(_find(mark.encode() + b"=", watcher, session, found)) - found:
        for pid in more:  # A stopped process cannot fork, and its children keep it as their parent.
            _send(pid, signal.SIGSTOP)
        found |= more
    for pid in found:
        _send(pid, signal.SIGKILL)
    if session:
        _send(-session, signal.SIGKILL)


def _find(mark: bytes, watcher: int, session: int, parents: set[int]) -> Iterator[int]:
    try:
        if os.readlink("/proc/self") != str(os.getpid()):  # It lists another namespace's process ids.
            return
        since = _status(watcher).started
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    except (OSError, IndexError):
        return
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):
            parent, its_session, started = _status(pid)
            if started < since:
                continue
            if parent in parents or (session and its_session == session) or mark in _read(pid, "environ"):
                yield pid


def _status(pid: int) -> _Status:
    """proc(5) lists the fields. The name before them may hold spaces."""
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    return _Status(parent=int(fields[1]), session=int(fields[3]), started=int(fields[19]))


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read()


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies.
        os.kill(pid, number)


if __name__ == "__main__":
    kill(sys.argv[1], os.getpid(), int(sys.argv[2] or 0))
