"""Looks for the unlucky order: other pods come first, and lie so that some pods find no room."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from steadyci.kwok.packing.groups import PodGroup
from steadyci.kwok.packing.layout import Layout

_MOST_DEAD_ENDS = 100  # Every pass pays for this search, so it is kept short.


class _Blockade(NamedTuple):
    """Pods that take some of the victim's places on a node."""

    node: str
    pods: Counter[PodGroup]
    places: int


def crowd_out(
    layout: Layout, victim: PodGroup, count: int, others: Mapping[PodGroup, int], exposed: Sequence[str]
) -> Counter[PodGroup]:
    """Return those of `others` that can lie on the `exposed` nodes so that `count` victims no longer fit.

    What it finds can happen, but it may miss a way. The result is then empty. The layout is used up.
    """
    spare = sum(layout.capacity(victim, node) for node in layout.free) - count
    if spare < 0:  # The victims need nodes that the layout lacks.
        return Counter()
    crowd = _Crowd(layout, victim, Counter(others), exposed, spare)
    return Counter(others) - crowd.left if crowd.takes_every_spare_place() else Counter()


class _Crowd:
    """`left` are the pods that have no node yet, and `spare` the places that the victims can do without."""

    def __init__(
        self, layout: Layout, victim: PodGroup, left: Counter[PodGroup], exposed: Sequence[str], spare: int
    ) -> None:
        self._layout = layout
        self._victim = victim
        self.left = left
        self._exposed = [node for node in exposed if layout.capacity(victim, node)]
        self._spare = spare
        self._lightest_first = sorted(left, key=lambda group: (self._weight(group), group.rank))
        self._dead_ends: set[Hashable] = set()

    def takes_every_spare_place(self) -> bool:
        """The stack holds, for each blockade so far, the others that could be tried in its place."""
        stack = [self._next_steps()]
        while stack and len(self._dead_ends) < _MOST_DEAD_ENDS:
            if not next(stack[-1], False):
                stack.pop()
            elif self._spare < 0:
                return True
            else:
                stack.append(self._next_steps())
        return False

    def _next_steps(self) -> Iterator[bool]:
        """Put up each further blockade, the cheapest first, and yield while it stands."""
        twins = self._twins()
        state = frozenset(self.left.items()), frozenset((key, len(nodes)) for key, nodes in twins.items())
        if state in self._dead_ends:
            return
        if self._most_places_to_take() > self._spare:
            tried = [self._blockade(nodes[0], first) for nodes in twins.values() for first in self._waiting()]
            for blockade in sorted(filter(None, tried), key=self._cost):
                self._put_up(blockade, 1)
                yield True
                self._put_up(blockade, -1)
        self._dead_ends.add(state)

    def _put_up(self, blockade: _Blockade, times: int) -> None:
        for group, count in blockade.pods.items():
            self._layout.put(group, blockade.node, times * count)
            self.left[group] -= times * count
        self._spare -= times * blockade.places

    def _blockade(self, node: str, first: PodGroup) -> _Blockade | None:
        """Add pods to the node until it has fewer places: those of `first`, and then the others."""
        layout = self._layout
        before = layout.capacity(self._victim, node)
        pods = Counter[PodGroup]()
        for group in (first, *self._waiting()):
            while layout.capacity(self._victim, node) == before:
                if pods[group] == self.left[group] or not layout.capacity(group, node):
                    break
                layout.put(group, node)
                pods[group] += 1
        places = before - layout.capacity(self._victim, node)
        for group, count in pods.items():
            layout.take(group, node, count)
        return _Blockade(node, pods, places) if places and pods[first] else None

    def _waiting(self) -> list[PodGroup]:
        return [group for group in self._lightest_first if self.left[group]]

    def _twins(self) -> dict[Hashable, list[str]]:
        """Return the nodes that have the same room and let the same groups in, by that likeness."""
        twins: dict[Hashable, list[str]] = {}
        for node in self._exposed:
            is_open = [node in group.nodes for group in self._lightest_first]
            twins.setdefault((*self._layout.free[node].items(), *is_open), []).append(node)
        return twins

    def _most_places_to_take(self) -> float:
        """A pod takes no more places than its size, unless an anti-affinity stands between the two."""
        if self._victim.avoids or self._victim.selected_by:
            return math.inf
        return sum(count * math.ceil(self._weight(group)) for group, count in self.left.items())

    def _weight(self, group: PodGroup) -> float:
        """Return how many victims such a pod displaces, by the resource of which it takes most."""
        return max(group.asked.get(resource, 0) / amount for resource, amount in self._victim.requests)

    def _cost(self, blockade: _Blockade) -> float:
        return sum(count * self._weight(group) for group, count in blockade.pods.items()) / blockade.places
