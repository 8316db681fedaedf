"""Proves that pods cannot fit within their pools' limits, whichever types of node are picked."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

from steadyci.kwok.kube.room import Room
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.simulate.pod_shapes import NewNode, Shape


def cannot_fit(
    shape: Shape, rivals: Mapping[Shape, int], fixed: Sequence[Room], pools: Mapping[str, NodePool]
) -> bool:
    """`rivals` counts the pods that can go only where this shape can, its own among them.

    `fixed` is the room of the fixed nodes that they could use. False means only that there is no proof.
    """

    def supply(candidates: Sequence[NewNode], gives: Callable[[Room], int]) -> float:
        total: float = sum(map(gives, fixed))
        for name in {new.pool for new in candidates}:
            total += _most([new for new in candidates if new.pool == name], pools[name].limits, gives)
        return total

    if rivals[shape] > supply(shape.candidates, shape.copies):
        return True
    for resource in shape.asked:
        asking = [rival for rival in rivals if resource in rival.asked]
        needed = sum(rivals[rival] * rival.asked[resource] for rival in asking)
        candidates = [new for rival in asking for new in rival.candidates]
        if needed > supply(candidates, functools.partial(_amount, resource)):
            return True
    return False


def _amount(resource: str, room: Room) -> int:
    return max(0, room.get(resource, 0))


def _most(candidates: Sequence[NewNode], limits: Mapping[str, float], gives: Callable[[Room], int]) -> float:
    """A pool gives no more than if it spent all of a limit on the type that gives most for it."""
    bounds = []
    for name, limit in limits.items():
        sizes = [int(new.type.size.get(name, 0)) for new in candidates]
        if all(sizes):
            usable = int(limit) - int(limit) % math.gcd(*sizes)
            yields = [usable * gives(new.room) // size for new, size in zip(candidates, sizes, strict=True)]
            bounds.append(max(yields))
    return min(bounds, default=math.inf)
