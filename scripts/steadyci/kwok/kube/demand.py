"""What a pod asks of a node, counted as the scheduler counts it."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from steadyci.kwok.kube import devices, quantities
from steadyci.kwok.kube.objects import Object, lookup

Amounts = dict[str, Fraction]


def containers(spec: Object) -> list[Object]:
    return [*(spec.get("initContainers") or ()), *spec["containers"]]


def requests(spec: Object) -> Amounts:
    """Return the amounts above zero. An init container needs its own only while it runs, unlike a sidecar."""
    running: Amounts = {}
    peaks = []
    for container in spec.get("initContainers") or ():
        together = _sum(running, _asked(container))
        peaks.append(together)
        if container.get("restartPolicy") == "Always":
            running = together
    peaks.append(_sum(running, *map(_asked, spec["containers"])))
    most: Amounts = {}
    for peak in peaks:
        for name, amount in peak.items():
            most[name] = max(amount, most.get(name, amount))
    total = _sum(most | _asked(spec), _amounts(spec.get("overhead") or {}))
    return {name: amount for name, amount in total.items() if amount}


def gpus(spec: Object) -> int:
    """A MIG slice counts as one. Devices that come through a resource claim are not counted here."""
    return int(sum(amount for name, amount in requests(spec).items() if devices.is_gpu(name)))


def allocated_gpus(claims: Iterable[Object]) -> int:
    """Count the devices that a vendor's DRA driver would give to these resource claims."""
    drivers = {vendor.driver for vendor in devices.vendors().values()}
    given = (
        result for claim in claims for result in lookup(claim, "status.allocation.devices.results") or ()
    )
    return sum(device["driver"] in drivers for device in given)


def _asked(holder: Object) -> Amounts:
    """A limit stands for a request that is left out."""
    resources = holder.get("resources") or {}
    return _amounts({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def _amounts(written: Mapping[str, object]) -> Amounts:
    return {name: quantities.amount(value) for name, value in written.items()}


def _sum(*parts: Amounts) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, Fraction(0)) + amount
    return total
