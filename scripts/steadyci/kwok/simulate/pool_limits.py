"""Proves that pods cannot fit within their pools' limits, whichever types of node are picked."""

import functools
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
            total += pools[name].most_supply(
                [(new.type, gives(new.room)) for new in candidates if new.pool == name]
            )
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
