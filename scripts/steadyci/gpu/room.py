"""Decides whether a job has the free GPU memory and the free disk that it asked for, or any job needs."""

import os
import re
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.text import join_some
from steadyci.gpu.health import DRIVER_WAIT, GpuHealth
from steadyci.gpu.nvidia_smi import Holder, NvidiaGpu

_MIB = 1024**2
_AMOUNT = r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?"
_POWERS = {"m": 2, "g": 3, "t": 4}
_MOSTLY_FULL = 0.5
_LEAST_FREE_SHARE = 0.1  # Without min-free-vram, a GPU with less than this is full.
_LEAST_FREE_DISK = 50 * _MIB  # Without min-free-disk, a disk with less than this is full.
FULL_GPU_WAIT = 60  # The last job's processes may still be letting go of their memory.


class FreeMemory(NamedTuple):
    """One of the two is set. `share` is of the memory that the driver does not keep for itself."""

    share: float = 0
    size: int = 0


def parse_size(text: str) -> int:
    """Return bytes. As in Kubernetes, `Gi` counts in 1,024s and `G` in 1,000s."""
    found = re.fullmatch(rf"{_AMOUNT}([mgt])(i?)b?", text.strip().lower())
    if not found:
        raise ValueError("expected a size with its unit, such as 20Gi or 500Mi")
    amount, prefix, is_binary = found.groups()
    base = 1024 if is_binary else 1000
    unit: int = base ** _POWERS[prefix]
    return round(float(amount) * unit)


def parse_free_memory(text: str) -> FreeMemory:
    share = re.fullmatch(rf"{_AMOUNT}%", text.strip())
    if share and float(share[1]) <= 100:
        return FreeMemory(share=float(share[1]) / 100)
    try:
        return FreeMemory(size=parse_size(text))
    except ValueError:
        raise ValueError("expected a share of at most 100%, such as 90%, or a size such as 20Gi") from None


def check_memory(gpus: Sequence[NvidiaGpu], wanted: FreeMemory) -> GpuHealth:
    short, warnings = [], []
    for gpu in gpus:
        free, used = gpu.free_and_used_mib
        if free is None or used is None:  # A GPU that shares the host's memory never reports any.
            warnings.append(f"Could not tell whether min-free-vram is met: {gpu} does not report its memory.")
            continue
        usable = free + used
        needed = wanted.size / _MIB or wanted.share * usable
        asked = f"min-free-vram asks for {_format(needed * _MIB)}"
        if needed > usable:
            return GpuHealth(f"{gpu} has only {_format(usable * _MIB)} for programs, and {asked}")
        if free < needed:
            short.append(f"{_has_free(gpu, free, usable)}, and {asked} ({_holders(gpu)})")
    if short:
        return GpuHealth(join_some(short, 4), DRIVER_WAIT)
    return GpuHealth(warnings=tuple(warnings) if any(wanted) else ())


def check_not_full(gpus: Sequence[NvidiaGpu]) -> GpuHealth:
    """Judge without min-free-vram, taking all that holds these GPUs for another job's."""
    full, mostly_full = [], []
    for gpu in gpus:
        free, used = gpu.free_and_used_mib
        # The server of NVIDIA's Multi-Process Service holds an exclusive GPU on behalf of every job.
        if gpu.exclusive and any("mps" not in holder.name for holder in gpu.holders):
            full.append(f"{gpu} takes one process at a time ({_holders(gpu)})")
        elif free is not None and used is not None:
            state = f"{_has_free(gpu, free, free + used)} ({_holders(gpu)})"
            if free < _LEAST_FREE_SHARE * (free + used):
                full.append(state)
            elif free < _MOSTLY_FULL * (free + used):
                mostly_full.append(state)
    if full:
        fault = f"{join_some(full, 4)}. If the job needs less than a tenth of it, set min-free-vram"
        return GpuHealth(fault, DRIVER_WAIT, is_full=True)
    if mostly_full:
        advice = "Set min-free-vram to wait for the memory, or to stop the job without it."
        return GpuHealth(warnings=(f"A GPU is mostly full: {join_some(mostly_full, 4)}. {advice}",))
    return GpuHealth()


def check_disk(folder: str, wanted: int | None) -> GpuHealth:
    """The folder need not exist: a runner's hook can come before the workspace is made."""
    folder = os.path.abspath(folder)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    total, _, free = shutil.disk_usage(folder)
    has = f"the disk of {folder} has {_format(free)} of {_format(total)} free"
    if wanted is None:
        return GpuHealth(has, DRIVER_WAIT) if free < _LEAST_FREE_DISK <= total else GpuHealth()
    if free >= wanted:
        return GpuHealth()
    return GpuHealth(
        f"{has}, and min-free-disk asks for {_format(wanted)}", DRIVER_WAIT if wanted < total else 0
    )


def _has_free(gpu: NvidiaGpu, free_mib: int, usable_mib: int) -> str:
    return f"{gpu} has {_format(free_mib * _MIB)} of {_format(usable_mib * _MIB)} free"


def _holders(gpu: NvidiaGpu) -> str:
    if not gpu.holders:
        return "nvidia-smi names no process, as is usual inside a container"
    largest_first = sorted(gpu.holders, key=lambda holder: -(holder.memory_mib or 0))
    return "held by " + join_some(map(_describe, largest_first), 5)


def _describe(holder: Holder) -> str:
    process = f"process {holder.pid} {holder.name}".strip()
    return f"{process} with {_format(holder.memory_mib * _MIB)}" if holder.memory_mib else process


def _format(size: float) -> str:
    return f"{size / 1024 / _MIB:.1f} GiB" if size >= 1024 * _MIB else f"{size / _MIB:.0f} MiB"
