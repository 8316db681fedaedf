"""Which pods must exist at once while an operator replaces a resource's old pods with its new ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.workloads import conditions
from steadyci.kwok.workloads.parts import PartReader
from steadyci.kwok.workloads.workload import Overlap, PodSet, Rollout, Workload

_SURGES = {"beside": "one", "unsure": True}


def rollout(reader: PartReader, part: Any, place: str, kind: Object) -> Rollout | None:
    """Return how the pods of one part are replaced, if the description tells. `place` names the part."""
    upgrade = kind.get("upgrade")
    if not upgrade:
        if not kind.get("surges"):
            return None
        upgrade = {"watches": ["//metadata.generation"], "ways": [_SURGES]}
    watched = [reader.peek(part, path) for path in upgrade.get("watches", [""])]
    groups = max(1, reader.number(part, upgrade.get("groups"), 1)) if "groups" in upgrade else 0
    way: Object = {"beside": "nothing"}
    for candidate in upgrade["ways"]:
        if conditions.all_hold(reader, part, candidate.get("when", ())):
            way = candidate
            break
    return Rollout(
        unit="" if upgrade.get("together") else place,
        watched=_without(watched, upgrade.get("ignores", ())),
        beside=way["beside"],
        groups=groups,
        surge=_first_set(reader.peek(part, way.get("surge", [])), way.get("default-surge", "1")),
        unavailable=_first_set(
            reader.peek(part, way.get("unavailable", [])), way.get("default-unavailable", "0")
        ),
        is_sure=not way.get("unsure"),
        cure=way.get("cure", ""),
    )


def refusals(old: Workload, new: Workload) -> Iterator[str]:
    for pod_set, way in _changed(old, new):
        if way.beside == "refused":
            yield f"Its pods {pod_set.name} changed, which its operator does not allow. {way.cure}".strip()


def overlaps(old: Workload | None, new: Workload) -> list[Overlap]:
    """If a script changed the resource, its `old` version was not seen, and is taken to be as large."""
    if old is None:
        if new.item["metadata"].get("generation", 1) == 1:
            return []
        changed = [(s, s.rollout._replace(is_sure=False)) for s in new.sets if s.rollout]
        old = new
    else:
        changed = list(_changed(old, new))
    found = []
    for way in {way.unit: way for _, way in changed}.values():
        old_sets, new_sets = _of_unit(old, way.unit), _of_unit(new, way.unit)
        if way.beside == "all":
            found.append(Overlap(old_sets, new_sets, way))
        elif way.beside == "one" and _starts_before_it_stops(way, new_sets):
            # The first new group starts beside all the old ones, and the last beside one of them.
            kept = min(_groups(old_sets), _groups(new_sets))
            found.append(Overlap(_resized(old_sets, kept), _resized(new_sets, 1), way))
            found.append(Overlap(_resized(old_sets, 1), new_sets, way))
    return found


def _changed(old: Workload, new: Workload) -> Iterator[tuple[PodSet, Rollout]]:
    earlier = {pod_set.name: pod_set.rollout for pod_set in old.sets}
    for pod_set in new.sets:
        before = earlier.get(pod_set.name)
        if before and pod_set.rollout and before.watched != pod_set.rollout.watched:
            yield pod_set, pod_set.rollout


def _of_unit(workload: Workload, unit: str) -> list[PodSet]:
    return [pod_set for pod_set in workload.sets if pod_set.rollout and pod_set.rollout.unit == unit]


def _groups(sets: Sequence[PodSet]) -> int:
    """Where the description names no groups, each pod is one."""
    first = sets[0]
    return (first.rollout and first.rollout.groups) or first.replicas


def _resized(sets: Sequence[PodSet], groups: int) -> list[PodSet]:
    return [replace(pod_set, replicas=pod_set.replicas * groups // _groups(sets)) for pod_set in sets]


def _starts_before_it_stops(way: Rollout, sets: Sequence[PodSet]) -> bool:
    """As in a Deployment, a share that may surge is rounded up, and one that may be unavailable down."""
    surge = math.ceil(_share(way.surge, _groups(sets)))
    unavailable = math.floor(_share(way.unavailable, _groups(sets)))
    return surge > 0 and unavailable == 0


def _share(written: str, total: int) -> float:
    number = quantities.parse(written.removesuffix("%")) or 0
    return float(number * total / 100 if written.endswith("%") else number)


def _first_set(value: object, default: str) -> str:
    return default if value is None else str(value)


def _without(value: Any, keys: Sequence[str]) -> Any:
    if isinstance(value, list):
        return [_without(inner, keys) for inner in value]
    if isinstance(value, dict):
        return {key: _without(inner, keys) for key, inner in value.items() if key not in keys}
    return value
