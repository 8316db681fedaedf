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

    `of_driver` says that installing a driver may mend it, and `wrong_model` that it is the GPU's model.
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
    gpus, number = reading.gpus if ours is None else ours, expected.number
    if reading.error:
        patience = 0 if reading.lost else DEVICE_WAIT if reading.no_devices else DRIVER_WAIT
        return GpuHealth(reading.error, patience, of_driver=reading.no_driver)
    if faults := [
        _sentence(each, each.damage + each.pending) for each in gpus if each.damage or each.pending
    ]:
        return GpuHealth(join_some(faults, 4))
    if len(reading.gpus) < (number or 1):
        shown = f"nvidia-smi shows {describe(reading.gpus)}"
        return GpuHealth(f"{shown}, not {plural(number or 1, 'GPU')}", DEVICE_WAIT)
    shown, wanted = f"nvidia-smi shows {describe(gpus)}", " or ".join(expected.models)
    warnings = [f"{reading.warning}."] if reading.warning else []
    if number and len(gpus) > number:
        warnings.append(f"{shown}, which is more than the {number} expected.")
    elif number and len(gpus) < number:
        warnings.append(f"CUDA_VISIBLE_DEVICES gives the job only {len(gpus)} of the {number} GPUs expected.")
    for name, memory in dict.fromkeys((each.name, each.memory_mib) for each in gpus if expected.models):
        if any(models.matches(model, name) for model in expected.models):
            continue
        if all(models.rules_out(model, name, memory, expected.from_user) for model in expected.models):
            return GpuHealth(f"{shown}, not {wanted}", wrong_model=True)
        warnings.append(f"nvidia-smi calls a GPU {name}, which steadyci cannot match with {wanted}.")
    if unready := [_sentence(each, each.unready) for each in gpus if each.unready]:
        return GpuHealth(join_some(unready, 4), DRIVER_WAIT)
    if reading.cuda.error:
        return GpuHealth(reading.cuda.error, DRIVER_WAIT, of_driver=True)
    return GpuHealth(warnings=tuple(warnings))


def damage(reading: GpuReading, count_before: int) -> str:
    """Return the evidence that the hardware broke, or nothing.

    A program can replace the driver, hang a GPU or leave it in need of a reset, so none of those counts.
    """
    if reading.lost or reading.no_devices:
        return reading.error
    if damaged := [_sentence(each, each.damage) for each in reading.gpus if each.damage]:
        return join_some(damaged, 4)
    if not reading.error and len(reading.gpus) < count_before:
        return f"nvidia-smi shows only {len(reading.gpus)} of {count_before} GPUs"
    return ""


def summary(reading: GpuReading) -> str:
    shown = (
        f"nvidia-smi shows {describe(reading.gpus)} with no fault, on driver {reading.driver or 'unknown'}."
    )
    cuda = (
        "CUDA starts." if reading.cuda.started else "CUDA was not tried, as its library could not be loaded."
    )
    return f"{shown} {cuda}"


def describe(gpus: Sequence[NvidiaGpu]) -> str:
    return join_some(f"{count} x {name}" for name, count in Counter(each.name for each in gpus).items())


def _sentence(gpu: NvidiaGpu, faults: Sequence[str]) -> str:
    return f"{gpu} {' and '.join(faults)}"
