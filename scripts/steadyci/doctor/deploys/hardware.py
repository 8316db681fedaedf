"""Picks the items of the input `hardware` that suit a deploy's selectors, resources and classes."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from fractions import Fraction
from typing import NamedTuple

from steadyci.core.text import join_some
from steadyci.doctor.deploys.wishes import Wishes
from steadyci.kwok import facts
from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, OWNER_LABEL, TYPE_LABEL
from steadyci.kwok.pools import builtin, catalog, profile_nodes
from steadyci.kwok.pools.builtin import BuiltinMachine

_USUAL = ("eks/h100", "gke/h100", "aks/h100")
_POOL_LABEL = re.compile(r"(?i)node-?(pool|group)$|agentpool$")
_OWN_NODES = "Test it on your own nodes, with `cluster` in place of `hardware`."


class HardwareChoice(NamedTuple):
    """With `needs_system_namespace`, the chosen cloud takes the deploy's priority class only there."""

    names: Sequence[str]
    obstacles: Sequence[str]
    remarks: Sequence[str]
    needs_system_namespace: bool


class _Offering(NamedTuple):
    """One item of `hardware`, with what its GPU nodes and its system nodes have between them.

    `room` is the most of each resource on a node that has no taint.
    """

    name: str
    service: str
    labels: Mapping[str, Set[str]]
    resources: Set[str]
    room: Mapping[str, Fraction]


def choose(wishes: Wishes) -> HardwareChoice:
    """Return at most one item for each cloud, among those that meet the most wishes."""
    offerings = [*_all_offerings(), *_selected_types(wishes)]
    known_keys = {key for offering in offerings for key in offering.labels}
    wanted = {key: values for key, values in wishes.labels.items() if key in known_keys}

    def unmet(offering: _Offering) -> list[str]:
        labels = [key for key, values in wanted.items() if not values & offering.labels.get(key, set())]
        sizes = [f"much {name}" for name, amount in wishes.largest.items() if amount > offering.room[name]]
        return [*labels, *sizes, *(wishes.resources - offering.resources)]

    def distance(offering: _Offering) -> tuple[int, int]:
        return len(unmet(offering)), len(wishes.storage_classes - _storage_classes(offering.service))

    least = min(map(distance, offerings))
    by_cloud: dict[str, _Offering] = {}
    for offering in offerings:
        if distance(offering) == least:
            by_cloud.setdefault(offering.service, offering)
    fitting = list(by_cloud.values())
    chosen = [offering for offering in fitting if offering.name in _USUAL] or fitting[: len(_USUAL)]

    remarks = []
    limiting = [offering for offering in chosen if _limits_priority(offering.service, wishes)]
    is_limited_everywhere = limiting == chosen
    if limiting and not is_limited_everywhere:
        chosen = [offering for offering in chosen if offering not in limiting]
        clouds = join_some(offering.service.upper() for offering in limiting)
        remarks.append(f"{clouds} is left out, as its priority class needs a ResourceQuota there.")

    obstacles = []
    pools = filter(_POOL_LABEL.search, wanted)
    if lacking := sorted({*unmet(chosen[0]), *pools, *(wishes.selected - known_keys)}):
        obstacles.append(f"It asks for {join_some(lacking, 3)}, which our nodes may not match. {_OWN_NODES}")
    return HardwareChoice([offering.name for offering in chosen], obstacles, remarks, is_limited_everywhere)


def _limits_priority(service: str, wishes: Wishes) -> bool:
    return not wishes.priority_classes.isdisjoint(facts.load("clouds")[service].get("quota-classes", ()))


def _storage_classes(service: str) -> set[str]:
    cloud = facts.load("clouds")[service]
    return {*cloud.get("disks", ()), *cloud.get("shares", ())}


@functools.cache
def _all_offerings() -> list[_Offering]:
    """The usual ones lead. The other names follow, and then a type for each accelerator and its count."""
    found = {}
    for service in builtin.services():
        for name, machine in builtin.named(service).items():
            if name != builtin.SYSTEM:
                found[f"{service}/{name}"] = machine
    usual = {name: found[name] for name in _USUAL}
    for service in builtin.services():
        kinds = {}
        for kind in catalog.types(service).values():
            if kind.model:  # A table goes from small to large, and a large machine is likelier to suit.
                kinds[kind.model.product, kind.model.gke, kind.devices] = kind
        for kind in sorted(kinds.values(), key=lambda kind: -kind.devices):
            found.setdefault(f"{service}/{kind.name.lower()}", BuiltinMachine(service, kind.name))
    return [_offering(name, machine) for name, machine in (usual | found).items()]


def _selected_types(wishes: Wishes) -> Iterator[_Offering]:
    for name in sorted(map(str.lower, wishes.labels.get(TYPE_LABEL, ()))):
        for service in builtin.services():
            kind = catalog.types(service).get(name)
            if kind and kind.model:
                yield _offering(f"{service}/{name}", BuiltinMachine(service, kind.name))


def _offering(name: str, machine: BuiltinMachine) -> _Offering:
    labels: dict[str, set[str]] = {}
    resources: set[str] = set()
    room: dict[str, Fraction] = {}
    for pool, part in {"gpu": machine, "system": builtin.named(machine.service)[builtin.SYSTEM]}.items():
        node = profile_nodes.of_builtin(part, pool).node(pool)
        resources.update(node["status"]["allocatable"])
        if not node["spec"]["taints"]:
            for resource, amount in node["status"]["allocatable"].items():
                room[resource] = max(room.get(resource, Fraction(0)), quantities.amount(amount))
        for key, value in node["metadata"]["labels"].items():
            if key not in (HOSTNAME_LABEL, OWNER_LABEL) and key not in resources:
                labels.setdefault(key, set()).add(value)
    return _Offering(name, machine.service, labels, resources, room)
