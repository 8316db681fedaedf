"""The GPU check on the computer that steadyci itself runs on, for self-hosted runners."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core import processes
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Unavailable
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime
from steadyci.gpu import cuda, health, holders, leftovers, models, nvidia_smi, room, vendors, visible
from steadyci.gpu.nvidia_smi import GpuReading
from steadyci.gpu.visible import JobGpus

_INTERVAL = 5
_GKE_DRIVER = "/usr/local/nvidia"  # GKE mounts the driver here, and leaves PATH to the image.


class RoomSettings(NamedTuple):
    """What must be free for the job, and whether leftovers may be ended. `disk` is in bytes.

    `full_wait` is how long a GPU is waited for that has no room for any job.
    """

    memory: room.FreeMemory | None
    disk: int | None
    end_leftovers: bool
    full_wait: float


class _Look(NamedTuple):
    """What the machine has, and which of it is this job's."""

    reading: GpuReading
    ours: JobGpus


def check(expected: health.ExpectedGpus, wait: float, runtime: Runtime, wanted: RoomSettings) -> str:
    """Set the outputs, and return the reason for a pass. What can still come gets `wait` seconds."""
    env, _, report = runtime
    (reading, ours), finding = _wait_until_settled(expected, wait, runtime, wanted)
    if not reading.error:  # Unknown is not an empty list.
        _list_gpus(reading, ours, report)
    for warning in filter(None, (ours.doubt, *finding.warnings)):
        report.warning(warning)
    if finding.wrong_model and not any(map(models.identify, expected.models)):
        raise Failed(
            f"Input gpu names no model that steadyci knows, and {finding.fault}. "
            "Correct it, or write the name as nvidia-smi does."
        )
    if finding.fault:
        runner = f"The runner {env['RUNNER_NAME']}" if env.get("RUNNER_NAME") else "This computer"
        raise Unavailable(Dependency.MACHINE, f"{runner} cannot be used: {finding.fault}.")
    return health.summary(reading._replace(gpus=ours.gpus))


def _wait_until_settled(
    expected: health.ExpectedGpus, wait: float, runtime: Runtime, wanted: RoomSettings
) -> tuple[_Look, health.GpuHealth]:
    """Look until the GPUs are fit, waiting cannot fix their fault, or the time is up."""
    env, clock, report = runtime
    deadline = Deadline(clock, wait)
    full_deadline = Deadline(clock, wanted.full_wait)
    must_end_leftovers = wanted.end_leftovers
    logged_fault = ""
    while True:
        look = _look(env)
        _refuse_other_vendor(look.reading, env)
        if must_end_leftovers and look.ours.gpus:
            must_end_leftovers = False
            if _end_leftovers(look.ours, runtime):
                look = _look(env)
        finding = _judge(look, expected, wanted, env)
        time_left = full_deadline.left if finding.is_full else deadline.left
        if not finding.patience or not time_left:
            return look, finding
        if finding.fault != logged_fault:
            logged_fault = finding.fault
            report.info(f"Waiting, because {finding.fault}.")
        clock.sleep(min(_INTERVAL, time_left))


def _refuse_other_vendor(reading: GpuReading, env: Mapping[str, str]) -> None:
    if reading.no_driver and (vendor := vendors.only_other(env, reading.installed)):
        raise Failed(
            f"This runner's accelerator is {vendor}'s, and gpu-check supports only NVIDIA's GPUs. "
            "Remove the step from this job, or change its runs-on."
        )


def _judge(
    look: _Look, expected: health.ExpectedGpus, wanted: RoomSettings, env: Mapping[str, str]
) -> health.GpuHealth:
    reading, ours = look
    if ours.fault:
        return health.GpuHealth(ours.fault, health.DEVICE_WAIT)
    of_hardware = health.check(reading, expected, ours.gpus)
    if of_hardware.fault:
        return of_hardware
    if wanted.memory is None:
        of_memory = _judge_fullness(ours, env)
    else:
        of_memory = room.check_memory(ours.gpus, wanted.memory)
    of_disk = room.check_disk(env.get("GITHUB_WORKSPACE") or ".", wanted.disk)
    faulty = [finding for finding in (of_memory, of_disk) if finding.fault]
    return health.GpuHealth(
        fault="; ".join(finding.fault for finding in faulty),
        patience=min((finding.patience for finding in faulty), default=0),
        warnings=of_hardware.warnings + of_memory.warnings + of_disk.warnings,
        is_full=any(finding.is_full for finding in faulty),
    )


def _judge_fullness(ours: JobGpus, env: Mapping[str, str]) -> health.GpuHealth:
    """Finding the job's own processes reads all of /proc, so it is left out where there is room anyway."""
    finding = room.check_not_full(ours.gpus)
    if not (finding.fault or finding.warnings):
        return finding
    return room.check_not_full([holders.without_jobs_own(gpu, env) for gpu in ours.gpus])


def _end_leftovers(ours: JobGpus, runtime: Runtime) -> bool:
    """Return whether any process was ended."""
    if ours.doubt:
        runtime.report.warning("No leftover was ended, because it is not certain which GPUs are this job's.")
        return False
    ended = leftovers.end(ours.gpus, runtime)
    runtime.report.output(
        leftovers=[
            {"pid": process.pid, "name": process.name, "run_id": process.env["GITHUB_RUN_ID"]}
            for process in ended
        ]
    )
    return bool(ended)


def _list_gpus(reading: GpuReading, ours: JobGpus, report: Report) -> None:
    found = [{"name": gpu.name, "address": gpu.address, "memory_mib": gpu.memory_mib} for gpu in reading.gpus]
    report.output(gpus=found, driver=reading.driver)
    own = {gpu.address for gpu in ours.gpus}
    report.table(
        ("GPU", "Address", "Memory (MiB)", "Checked"),
        [
            (gpu.name, gpu.address, gpu.memory_mib, "yes" if gpu.address in own else "no")
            for gpu in reading.gpus
        ],
    )


def _look(env: Mapping[str, str]) -> _Look:
    reading = _read(env)
    may_be_spared = reading.lost and all(visible.entries(env)) and not visible.names_instances(env)
    if reading.error and not may_be_spared:
        return _Look(reading, JobGpus())
    code, output = _run([sys.executable, "-I", "-S", "-c", cuda.probe_source()], env)
    reading = reading._replace(cuda=cuda.NO_ANSWER if code == nvidia_smi.TIMED_OUT else cuda.read(output))
    if reading.lost:
        reading = _beside_lost_gpu(reading, env)
        return _Look(reading, JobGpus(reading.gpus))
    listing = ""
    if visible.names_instances(env):
        _, listing = _run_nvidia_smi(["-L"], env)
    return _Look(reading, visible.select(reading, env, listing))


def _beside_lost_gpu(whole: GpuReading, env: Mapping[str, str]) -> GpuReading:
    """One GPU that is off the bus fails the whole report, so this asks for the job's own by name."""
    entries, addresses = visible.entries(env), whole.cuda.addresses
    # CUDA leaves a lost GPU out, and gives its index to the next one. So the indexes must be sound too.
    indexes = list(filter(visible.is_index, entries))
    if addresses and (len(addresses) < len(entries) or (indexes and _read(env, *indexes).error)):
        return whole
    own = _read(env, *(addresses or entries))
    warning = f"A GPU that is not this job's is broken: {whole.error}"
    return whole if own.error else own._replace(cuda=whole.cuda, warning=warning)


def _read(env: Mapping[str, str], *only: str) -> GpuReading:
    more = ["-i", ",".join(only)] if only else []
    return nvidia_smi.read(*_run_nvidia_smi([*nvidia_smi.ARGUMENTS, *more], env))


def _run_nvidia_smi(arguments: Sequence[str], env: Mapping[str, str]) -> tuple[int, str]:
    """CUDA is tried without these folders, since the job's own programs will not have them either."""
    searched = {
        "PATH": [env.get("PATH", os.defpath), f"{_GKE_DRIVER}/bin"],
        "LD_LIBRARY_PATH": [env.get("LD_LIBRARY_PATH", ""), f"{_GKE_DRIVER}/lib64"],
    }
    paths = {name: os.pathsep.join(filter(None, folders)) for name, folders in searched.items()}
    return _run(["nvidia-smi", *arguments], {**env, **paths})


def _run(command: Sequence[str], env: Mapping[str, str]) -> tuple[int, str]:
    # On a broken GPU a program can hang where no signal ends it, so it is the shell that we wait for.
    try:
        done = processes.run(
            ["/bin/sh", "-c", '"$@" 2>&1; exit "$?"', "sh", *command], env, nvidia_smi.TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return nvidia_smi.TIMED_OUT, ""
    return done.returncode, done.stdout.decode(errors="replace")
