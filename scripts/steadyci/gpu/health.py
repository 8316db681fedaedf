"""Decides whether a machine's GPUs can be used, and whether they broke. Pure: the readings are passed in."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.text import join_some, plural
from steadyci.gpu import models
from steadyci.gpu.nvidia_smi import GpuReading, NvidiaGpu

DRIVER_WAIT = 600  # A new machine may still be installing or loading its driver.
DEVICE_WAIT = 60  # Once the driver answers, its GPUs appear within seconds.


class ExpectedGpus(NamedTuple):
    """Each GPU must be one of `models`, if any are given. A `number` of None means at least one.

    A catalog may have its own name for a model that we know, but a name `from_user` must fit the GPU.
    """

    models: tuple[str, ...] = ()
    number: int | None = None
    from_user: bool = False


class GpuHealth(NamedTuple):
    """`fault` is empty for GPUs that can be used. A new machine may get over it within `patience` seconds.

    `of_driver` says that installing a driver may fix it, and `wrong_model` that it is the GPU's model.
    `is_full` says that other processes leave no room for any job.
    """

    fault: str = ""
    patience: float = 0
    warnings: tuple[str, ...] = ()
    wrong_model: bool = False
    of_driver: bool = False
    is_full: bool = False


def check(reading: GpuReading, expected: ExpectedGpus, ours: Sequence[NvidiaGpu] | None = None) -> GpuHealth:
    """Decide whether a script may start. Only the GPUs in `ours` are judged, but all are counted."""
    if reading.error:
        return GpuHealth(reading.error, _patience_with_error(reading), of_driver=reading.no_driver)
    gpus = reading.gpus if ours is None else ours
    if faults := [_sentence(gpu, gpu.damage + gpu.pending) for gpu in gpus if gpu.damage or gpu.pending]:
        return GpuHealth(join_some(faults, 4))
    least = expected.number or 1
    if len(reading.gpus) < least:
        return GpuHealth(f"{_shows(reading.gpus)}, not {plural(least, 'GPU')}", DEVICE_WAIT)
    of_models = _check_models(gpus, expected)
    if of_models.fault:
        return of_models
    if unready := [_sentence(gpu, gpu.unready) for gpu in gpus if gpu.unready]:
        return GpuHealth(join_some(unready, 4), DRIVER_WAIT)
    if reading.cuda.error:
        return GpuHealth(reading.cuda.error, DRIVER_WAIT, of_driver=True)

    warnings = [f"{reading.warning}."] if reading.warning else []
    number = expected.number
    if number and len(gpus) > number:
        warnings.append(f"{_shows(gpus)}, which is more than the {number} expected.")
    elif number and len(gpus) < number:
        warnings.append(f"CUDA_VISIBLE_DEVICES gives the job only {len(gpus)} of the {number} GPUs expected.")
    return GpuHealth(warnings=(*warnings, *of_models.warnings))


def _patience_with_error(reading: GpuReading) -> float:
    if reading.lost:
        return 0
    return DEVICE_WAIT if reading.no_devices else DRIVER_WAIT


def _check_models(gpus: Sequence[NvidiaGpu], expected: ExpectedGpus) -> GpuHealth:
    if not expected.models:
        return GpuHealth()
    wanted = " or ".join(expected.models)
    warnings = []
    for name, memory in dict.fromkeys((gpu.name, gpu.memory_mib) for gpu in gpus):
        if any(models.matches(model, name) for model in expected.models):
            continue
        if all(models.rules_out(model, name, memory, expected.from_user) for model in expected.models):
            return GpuHealth(f"{_shows(gpus)}, not {wanted}", wrong_model=True)
        warnings.append(f"nvidia-smi calls a GPU {name}, which steadyci cannot match with {wanted}.")
    return GpuHealth(warnings=tuple(warnings))


def damage(reading: GpuReading, count_before: int) -> str:
    """Return the evidence that the hardware broke, or nothing.

    A program can replace the driver, hang a GPU or leave it in need of a reset, so none of those counts.
    """
    if reading.lost or reading.no_devices:
        return reading.error
    if damaged := [_sentence(gpu, gpu.damage) for gpu in reading.gpus if gpu.damage]:
        return join_some(damaged, 4)
    if not reading.error and len(reading.gpus) < count_before:
        return f"nvidia-smi shows only {len(reading.gpus)} of {count_before} GPUs"
    return ""


def summary(reading: GpuReading) -> str:
    shown = f"{_shows(reading.gpus)} with no fault, on driver {reading.driver or 'unknown'}."
    if reading.cuda.started:
        return f"{shown} CUDA starts."
    return f"{shown} CUDA was not tried, as its library could not be loaded."


def _shows(gpus: Sequence[NvidiaGpu]) -> str:
    counts = Counter(gpu.name for gpu in gpus)
    return "nvidia-smi shows " + join_some(f"{count} x {name}" for name, count in counts.items())


def _sentence(gpu: NvidiaGpu, faults: Sequence[str]) -> str:
    return f"{gpu} {' and '.join(faults)}"
