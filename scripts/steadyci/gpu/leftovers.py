"""Ends the processes that this runner's earlier jobs left on its GPUs, and no others."""

import os
import signal
from collections.abc import Mapping, Sequence

from steadyci.core.clock import Deadline, poll
from steadyci.core.runtime import Runtime
from steadyci.core.text import join_some
from steadyci.gpu import holders
from steadyci.gpu.holders import JOB, RUNNER, Process, is_running
from steadyci.gpu.nvidia_smi import NvidiaGpu

_EXIT_WAIT, _EXIT_INTERVAL = 30, 0.05  # The driver frees a process's memory while the process exits.


def why_spared(process: Process, user: int, env: Mapping[str, str]) -> str:
    """Return what is missing from the proof that a process is a leftover, or nothing. `env` is our own."""
    theirs = process.env
    if process.users != {user}:
        return "it belongs to another user"
    if not all(env.get(name) for name in (*RUNNER, *JOB)):
        return "this is not a runner's job"
    if not all(theirs.get(name) for name in (*RUNNER, *JOB)):
        return "nothing shows that a job started it"
    if any(theirs[name] != env[name] for name in RUNNER):
        return "another runner's job started it"
    if not process.is_of_job(env):
        return ""
    return "this job started it" if process.is_tracked_like(env) else "this job may have started it"


def end(gpus: Sequence[NvidiaGpu], runtime: Runtime) -> list[Process]:
    """Return the processes that were seen to end. Every other that holds one of the GPUs is named."""
    env, clock, report = runtime
    devices = holders.devices(gpus)
    if not devices or not holders.proc_is_ours():
        report.warning("No leftover was ended, because this machine does not show who holds its GPUs.")
        return []
    holding, killed, spared = list(holders.of_devices(devices)), [], []
    for process in holding:
        if why := why_spared(process, os.getuid(), env) or _kill(process):
            spared.append(f"{process} ({why})")
        else:
            killed.append(process)
    poll(
        lambda: not any(map(is_running, killed)),
        Deadline(clock, _EXIT_WAIT),
        lambda: clock.sleep(_EXIT_INTERVAL),
    )
    ended = []
    for process in killed:
        if is_running(process):
            spared.append(f"{process} (it was killed, and has not ended)")
        else:
            ended.append(process)
    # Another user's open files cannot be read, so only nvidia-smi knows of such a process.
    seen = {process.pid for process in holding}
    listed = {holder.pid: holder.name for gpu in gpus for holder in gpu.holders if holder.pid not in seen}
    spared += [f"process {pid} {name} (only nvidia-smi lists it)" for pid, name in listed.items()]
    if ended:
        named = (f"{process} of run {process.env['GITHUB_RUN_ID']}" for process in ended)
        report.warning(f"Ended what earlier jobs left on the GPUs: {join_some(named)}.")
    if spared:
        report.paragraph(f"Left on the GPUs: {join_some(spared, 20)}.")
    return ended


def _kill(process: Process) -> str:
    """Return why it could not be done, or nothing."""
    try:
        if is_running(process):  # Its id may have gone to another process since it was read.
            os.kill(process.pid, signal.SIGKILL)
    except ProcessLookupError:
        pass
    except PermissionError:
        return "the system does not let us end it"
    return ""
