"""The floors to which HorizontalPodAutoscalers and the like raise their targets, with no metrics at all."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok import facts
from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.objects import Object, annotations, lookup, short_title, title
from steadyci.kwok.workloads.kinds import full_name

_KEDA = "ScaledObject"


class Floor(NamedTuple):
    """`target` is None if the deploy has no object called `name`, which is `Kind/name`.

    With `wakes`, the scaler gives a target that has no replicas some, once there is work.
    """

    scaler: Object
    name: str
    target: Object | None
    replicas: int
    raises: bool
    wakes: bool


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
        wakes = rules.get("wakes", False)
        is_awake = now > 0 or wakes
        marks = annotations(item)
        if rules.get("held-at") in marks:
            floor, wakes = _number(marks[rules["held-at"]], 0), False
        elif any(str(marks.get(mark)).lower() == "true" for mark in rules.get("paused", ())):
            floor, wakes = 0, False
        found.append(Floor(item, name, target, floor, raises=is_awake and now < floor, wakes=wakes))
    return sorted(found, key=lambda floor: floor.replicas)


def rivalries(found: Sequence[Floor]) -> Iterator[Finding]:
    """KEDA's webhook refuses a ScaledObject whose target has a scaler already.

    It does not see an autoscaler that comes later, so that pair is only a doubt. The source is kedacore/keda
    apis/keda/v1alpha1/scaledobject_webhook.go.
    """
    by_name = sorted(found, key=lambda floor: short_title(floor.scaler))
    for first, second in itertools.combinations(by_name, 2):
        if first.target is None or first.target is not second.target or second.scaler["kind"] != _KEDA:
            continue
        about = short_title(second.scaler)
        said = f"{title(first.scaler)} and {title(second.scaler)} both scale {first.name}."
        if first.scaler["kind"] == _KEDA:
            yield Finding.failure(f"{said} KEDA refuses the second. Keep one of them.", about=about)
        elif not _has_waiver(first.scaler, second.scaler):
            yield Finding.doubt(about, f"{said} KEDA refuses its own if the other is there first.")


def _has_waiver(autoscaler: Object, scaled_object: Object) -> bool:
    is_exempt = annotations(autoscaler).get("validations.keda.sh/hpa-ownership") == "false"
    return (
        is_exempt or annotations(scaled_object).get("scaledobject.keda.sh/transfer-hpa-ownership") == "true"
    )


def _number(value: object, default: int) -> int:
    parsed = quantities.parse(value)
    return default if parsed is None else int(parsed)
