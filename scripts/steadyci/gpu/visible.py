"""Works out which of a machine's GPUs are this job's. Pure: the reading and the variables are passed in.

https://docs.nvidia.com/cuda/cuda-programming-guide/05-appendices/environment-variables.html
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.text import plural, shorten
from steadyci.gpu.nvidia_smi import GpuReading, NvidiaGpu

VARIABLE = "CUDA_VISIBLE_DEVICES"


class JobGpus(NamedTuple):
    """`fault` says why the job has no GPU. With a `doubt`, `gpus` holds every GPU that may be the job's."""

    gpus: tuple[NvidiaGpu, ...] = ()
    fault: str = ""
    doubt: str = ""


def entries(env: Mapping[str, str]) -> list[str]:
    return [entry.strip() for entry in env.get(VARIABLE, "").split(",")]


def names_instances(env: Mapping[str, str]) -> bool:
    return any(entry.startswith("MIG-") for entry in entries(env))


def select(reading: GpuReading, env: Mapping[str, str], listing: str) -> JobGpus:
    """`listing` is the output of `nvidia-smi -L`, which alone has the UUIDs of MIG instances."""
    gpus = reading.gpus
    if VARIABLE not in env or not gpus:
        return JobGpus(gpus)
    setting = f"{VARIABLE} is {shorten(env[VARIABLE], 200)!r}"
    found: list[NvidiaGpu] = []
    for entry in entries(env):
        if not (gpu := _find(entry, gpus, listing)):
            break  # CUDA ignores all that follows an entry which it cannot match.
        found.append(gpu)
    # CUDA leaves out a GPU that it cannot use, so its list counts only if it is not the shorter one.
    by_cuda = () if names_instances(env) else _at_addresses(gpus, reading.cuda.addresses)
    if by_cuda and len(by_cuda) >= len(set(found)):
        return JobGpus(by_cuda)
    if not found and not reading.cuda.started:
        return JobGpus(fault=f"{setting}, which gives the job none of the {plural(len(gpus), 'GPU')}")
    # CUDA numbers the fastest GPU first, and nvidia-smi goes by the address.
    same_order = env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len({gpu.name for gpu in gpus}) == 1
    if not found or (not same_order and any(map(is_index, entries(env)))):
        return JobGpus(
            gpus,
            doubt=f"{setting}, and it is not certain which GPUs that means, so all were checked. "
            "Name them by their UUIDs.",
        )
    return JobGpus(tuple(dict.fromkeys(found)))


def _at_addresses(gpus: Sequence[NvidiaGpu], addresses: Sequence[str]) -> tuple[NvidiaGpu, ...]:
    """Return nothing unless each address is known. CUDA and nvidia-smi pad an address differently."""
    known = {gpu.address.upper().lstrip("0"): gpu for gpu in gpus}
    wanted = dict.fromkeys(address.upper().lstrip("0") for address in addresses)
    if not wanted.keys() <= known.keys():
        return ()
    return tuple(known[address] for address in wanted)


def is_index(entry: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}", entry))


def _find(entry: str, gpus: Sequence[NvidiaGpu], listing: str) -> NvidiaGpu | None:
    if is_index(entry):
        return gpus[int(entry)] if int(entry) < len(gpus) else None
    if entry.startswith("GPU-"):
        fits = [gpu for gpu in gpus if gpu.uuid.lower().startswith(entry.lower())]
    elif entry.startswith("MIG-"):
        fits = _with_instance(entry, gpus, listing)
    else:
        return None
    return fits[0] if len(fits) == 1 else None


def _with_instance(entry: str, gpus: Sequence[NvidiaGpu], listing: str) -> list[NvidiaGpu]:
    """Return a GPU for each MIG instance that the entry may name, with that instance alone."""
    listed = [place for name, place in _instances(listing).items() if name.startswith(entry)]
    fits = []
    for gpu in gpus:
        for instance in gpu.instances:
            if (gpu.uuid, instance.number) in listed or entry == f"MIG-{gpu.uuid}/{instance.ids}":
                fits.append(gpu._replace(instances=(instance,)))
    return fits


def _instances(listing: str) -> dict[str, tuple[str, int]]:
    """Return, for each MIG instance's UUID, its GPU's UUID and its number there."""
    found, parent = {}, ""
    for number, uuid in re.findall(r"(?m)^\s*(?:GPU|MIG .* Device) +([0-9]{1,9}):.*\(UUID: (\S+)\)", listing):
        if uuid.startswith("MIG-"):
            found[uuid] = (parent, int(number))
        else:
            parent = uuid
    return found
