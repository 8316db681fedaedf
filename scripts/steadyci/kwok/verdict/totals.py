"""Proves from totals that pods cannot all run at once, wherever they go and however far the pools grow."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.kwok.kube import room
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.pools.node_pool import NodePool


class Pods(NamedTuple):
    spec: Object
    number: int


class PoolPosition(NamedTuple):
    """A node of a fixed pool, or a type of a pool that grows, by their positions."""

    pool: int
    position: int


def scarce_resource(wanted: Pods, others: Sequence[Pods], pools: Sequence[NodePool]) -> str:
    """Return a resource of which too little is there for `wanted` beside the `others`, if that is sure.

    Only those others count that can run nowhere but where `wanted` can, and that it would not preempt.
    """
    places = _places(wanted.spec, pools)
    rivals = [wanted]
    for other in others:
        own_places = _places(other.spec, pools)
        stays = other.spec.get("priority", 0) >= wanted.spec.get("priority", 0)
        if stays and own_places and own_places <= places:
            rivals.append(other)
    asked = room.asked_by(wanted.spec)
    for resource in sorted(asked, key=lambda name: ("/" not in name, name)):  # Devices come first.
        amounts = [(room.asked_by(rival.spec).get(resource, 0), rival.number) for rival in rivals]
        # Counted in portions of one pod's size, a remainder that is too small for it counts for nothing.
        for portion in {1, *(amount for amount, _ in amounts if amount)}:
            needed = sum(amount // portion * number for amount, number in amounts)
            if needed > _supply(resource, portion, places, pools):
                return resource
    return ""


def _places(spec: Object, pools: Sequence[NodePool]) -> set[PoolPosition]:
    found = set()
    for index, pool in enumerate(pools):
        if pool.grows:
            suiting = [at for at in pool.suiting(spec) if not Fit(spec, pool.types[at].node).scarce_resources]
        else:
            suiting = [at for at, node in enumerate(pool.nodes) if Fit(spec, node).holds]
        found |= {PoolPosition(index, at) for at in suiting}
    return found


def _supply(resource: str, portion: int, places: set[PoolPosition], pools: Sequence[NodePool]) -> float:
    def portions(node: Node) -> int:
        return room.room_of(node).get(resource, 0) // portion

    total: float = 0
    for index, pool in enumerate(pools):
        positions = [place.position for place in places if place.pool == index]
        if not pool.grows:
            total += sum(portions(pool.nodes[at]) for at in positions)
        elif positions:
            total += pool.most_supply([(pool.types[at], portions(pool.types[at].node)) for at in positions])
    return total
