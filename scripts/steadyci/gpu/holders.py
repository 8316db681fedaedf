"""Finds the processes that hold a GPU, and which job each belongs to.

The proof comes from /proc alone. The ids that nvidia-smi lists are the host's, and inside a container the
same id can be any other process.
"""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from steadyci.core import proc
from steadyci.core.text import one_line
from steadyci.gpu.nvidia_smi import NvidiaGpu

# Runners of different owners can share a name and a machine, but each has its own temporary folder.
RUNNER = ("RUNNER_NAME", "RUNNER_TEMP")
JOB = ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB")
# The runner makes one for each job, so it also tells the legs of a matrix apart:
# https://github.com/actions/runner/blob/main/src/Runner.Worker/JobExtension.cs
_TRACKING, _TRACKING_PREFIX = "RUNNER_TRACKING_ID", "github_"


class Process(NamedTuple):
    """`started` tells it from a later process with its id. `env` holds only the variables named above."""

    pid: int
    started: int
    name: str
    users: frozenset[int]
    env: Mapping[str, str]

    def __str__(self) -> str:
        return f"process {self.pid} {self.name}"

    def is_of_job(self, env: Mapping[str, str]) -> bool:
        """Return whether the job with these variables started it, or may have."""
        if self.is_tracked_like(env):
            return self.env[_TRACKING] == env[_TRACKING]
        return all(env.get(name) and self.env.get(name) == env[name] for name in (*RUNNER, *JOB))

    def is_tracked_like(self, env: Mapping[str, str]) -> bool:
        """Return whether both it and the job have the runner's own mark."""
        return all(variables.get(_TRACKING, "").startswith(_TRACKING_PREFIX) for variables in (self.env, env))


class _Stat(NamedTuple):
    is_zombie: bool
    threads: int
    started: int


def without_jobs_own(gpu: NvidiaGpu, env: Mapping[str, str]) -> NvidiaGpu:
    """Return the GPU as if this job's own processes had let go of it."""
    free, used = gpu.free_and_used_mib
    if free is None or not used or not proc_is_ours():
        return gpu
    own = [holder for holder in gpu.holders if _is_of_job(holder.pid, env)]
    others = tuple(holder for holder in gpu.holders if holder not in own)
    if own and all(holder.memory_mib for holder in own):
        own_mib = sum(holder.memory_mib or 0 for holder in own)
    elif own or any(process.is_of_job(env) for process in of_devices(devices([gpu]))):
        # Inside a container nvidia-smi names no process that we can see. All may then be the job's.
        others = tuple(holder for holder in others if os.path.exists(f"/proc/{holder.pid}"))
        own_mib = used - sum(holder.memory_mib or 0 for holder in others)
    else:
        return gpu
    own_mib = max(0, min(own_mib, used))
    return gpu._replace(free_mib=free + own_mib, used_mib=used - own_mib, instances=(), holders=others)


def devices(gpus: Collection[NvidiaGpu]) -> set[str]:
    return {f"/dev/nvidia{gpu.minor}" for gpu in gpus if gpu.minor is not None}


def proc_is_ours() -> bool:
    """A /proc that was mounted for another namespace lists ids that mean other processes here."""
    try:
        return os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return False


def of_devices(paths: Collection[str]) -> Iterator[Process]:
    """Yield the processes that have one of these device files open."""
    for pid in proc.pids():
        with contextlib.suppress(OSError, IndexError):
            started = _stat(pid).started
            if any(path in paths for path in proc.open_files(pid)):
                yield _read(pid, started)


def is_running(process: Process) -> bool:
    """A zombie has let go of its GPU, unless some of its threads are still there."""
    try:
        stat = _stat(process.pid)
    except (OSError, IndexError):
        return False
    return stat.started == process.started and (not stat.is_zombie or stat.threads > 1)


def _is_of_job(pid: int, env: Mapping[str, str]) -> bool:
    try:
        return _read(pid, 0).is_of_job(env)
    except OSError:
        return False


def _read(pid: int, started: int) -> Process:
    """The command line is never read, and most variables are not kept, because they may hold secrets."""
    folder = Path("/proc", str(pid))
    status = os.fsdecode((folder / "status").read_bytes()).split("\n")
    fields = {name: value for name, _, value in (line.partition(":") for line in status)}
    env = {name: value for name, value in proc.variables(pid).items() if name in (*RUNNER, *JOB, _TRACKING)}
    # A program can write its arguments into its name, so only the first word is kept.
    name = one_line(fields["Name"]).partition(" ")[0]
    return Process(pid, started, name, frozenset(map(int, fields["Uid"].split())), env)


def _stat(pid: int) -> _Stat:
    """proc(5) lists the fields. The name before them may hold spaces."""
    fields = Path("/proc", str(pid), "stat").read_bytes().rpartition(b")")[2].split()
    return _Stat(is_zombie=fields[0] == b"Z", threads=int(fields[17]), started=int(fields[19]))
