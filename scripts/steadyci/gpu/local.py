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


def check(expected: health.ExpectedGpus, wait: float, runtime: Runtime, wanted: RoomSettings) -> str:
    """Set the outputs, and return the reason for a pass. What can still come gets `wait` seconds."""
    env, clock, report = runtime
    reading, ours, finding = GpuReading(), JobGpus(), health.GpuHealth()
    must_end, logged = wanted.end_leftovers, ""

    def settled() -> bool:
        nonlocal reading, ours, finding, must_end
        reading, ours = _look(env)
        if reading.no_driver and (vendor := vendors.only_other(env, reading.installed)):
            raise Failed(
                f"This runner's accelerator is {vendor}'s, and gpu-check supports only NVIDIA's GPUs. "
                "Remove the step from this job, or change its runs-on."
            )
        if must_end and ours.gpus:
            must_end = False
            if _end_leftovers(ours, runtime):
                reading, ours = _look(env)
        finding = _judge(reading, ours, expected, wanted, env)
        return not finding.patience or not time_left()

    def time_left() -> float:
        return (full_deadline if finding.is_full else deadline).left

    def pause() -> None:
        nonlocal logged
        if finding.fault != logged:
            logged = finding.fault
            report.info(f"Waiting, because {logged}.")
        clock.sleep(min(_INTERVAL, time_left()))

    deadline, full_deadline = Deadline(clock, wait), Deadline(clock, wanted.full_wait)
    while not settled():
        pause()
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
        runner = f"the runner {env['RUNNER_NAME']}" if env.get("RUNNER_NAME") else "this computer"
        raise Unavailable(Dependency.MACHINE, f"The GPUs of {runner} cannot be used: {finding.fault}.")
    return health.summary(reading._replace(gpus=ours.gpus))


def _judge(
    reading: GpuReading,
    ours: JobGpus,
    expected: health.ExpectedGpus,
    wanted: RoomSettings,
    env: Mapping[str, str],
) -> health.GpuHealth:
    if ours.fault:
        return health.GpuHealth(ours.fault, health.DEVICE_WAIT)
    findings = [health.check(reading, expected, ours.gpus)]
    if findings[0].fault:
        return findings[0]
    if wanted.memory is None:
        findings.append(_judge_fullness(ours, env))
    else:
        findings.append(room.check_memory(ours.gpus, wanted.memory))
    findings.append(room.check_disk(env.get("GITHUB_WORKSPACE") or ".", wanted.disk))
    faults = [each for each in findings if each.fault]
    return health.GpuHealth(
        "; ".join(each.fault for each in faults),
        min((each.patience for each in faults), default=0),
        tuple(warning for each in findings for warning in each.warnings),
        is_full=any(each.is_full for each in faults),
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
            {"pid": each.pid, "name": each.name, "run_id": each.env["GITHUB_RUN_ID"]} for each in ended
        ]
    )
    return bool(ended)


def _list_gpus(reading: GpuReading, ours: JobGpus, report: Report) -> None:
    found = [
        {"name": each.name, "address": each.address, "memory_mib": each.memory_mib} for each in reading.gpus
    ]
    report.output(gpus=found, driver=reading.driver)
    own = {each.address for each in ours.gpus}
    report.table(
        ("GPU", "Address", "Memory (MiB)", "Judged"),
        [[*each.values(), "yes" if each["address"] in own else "no"] for each in found],
    )


def _look(env: Mapping[str, str]) -> tuple[GpuReading, JobGpus]:
    reading = _read(env)
    may_be_spared = reading.lost and all(visible.entries(env)) and not visible.names_instances(env)
    if reading.error and not may_be_spared:
        return reading, JobGpus()
    code, output = _run([sys.executable, "-I", "-S", "-c", cuda.probe_source()], env)
    reading = reading._replace(cuda=cuda.NO_ANSWER if code == nvidia_smi.TIMED_OUT else cuda.read(output))
    if reading.lost:
        reading = _beside_lost_gpu(reading, env)
        return reading, JobGpus(reading.gpus)
    listing = _run_nvidia_smi(["-L"], env)[1] if visible.names_instances(env) else ""
    return reading, visible.select(reading, env, listing)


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
