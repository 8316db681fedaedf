"""The floors to which HorizontalPodAutoscalers and the like raise their targets, with no metrics at all."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.objects import Object, lookup, short_title
from steadyci.kwok.workloads.kinds import full_name


class Floor(NamedTuple):
    """`target` is None if the deploy has no object called `name`, which is `Kind/name`."""

    scaler: Object
    name: str
    target: Object | None
    replicas: int
    raises: bool


def floors(objects: Iterable[Object], targets: Sequence[Object]) -> list[Floor]:
    """Return one for each scaler among the objects. The highest comes last."""
    by_name = {(target["metadata"].get("namespace"), short_title(target)): target for target in targets}
    found = []
    for item in objects:
        rules = facts.load("kinds")["scalers"].get(full_name(item))
        if not rules or ("unless" in rules and lookup(item, rules["unless"])):
            continue
        wanted = lookup(item, "spec.scaleTargetRef")
        name = f"{lookup(wanted, 'kind') or 'Deployment'}/{lookup(wanted, 'name')}"
        target = by_name.get((item["metadata"].get("namespace"), name))
        floor = _number(lookup(item, rules["floor"]), rules["default"])
        now = _number(lookup(target, "spec.replicas"), 1)
        is_awake = now > 0 or rules.get("wakes", False)
        found.append(Floor(item, name, target, floor, raises=is_awake and now < floor))
    return sorted(found, key=lambda floor: floor.replicas)


def _number(value: object, default: int) -> int:
    parsed = quantities.parse(value)
    return default if parsed is None else int(parsed)
