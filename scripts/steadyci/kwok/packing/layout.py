"""Pods on nodes: the room that they leave, and whether their rules about each other hold."""

from collections import Counter
from collections.abc import Sequence

from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.room import copies, less, room_of
from steadyci.kwok.packing.groups import PodGroup, PodTerm, Spread


class Layout:
    """`free` and `held` are by the node's name, in the order of the nodes."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.free = {name_of(node): room_of(node) for node in nodes}
        self.held = {name_of(node): Counter[PodGroup]() for node in nodes}
        self._labels = {name_of(node): node["metadata"]["labels"] for node in nodes}
        # How many pods in each place a term selects, and how many there avoid that term.
        self._selected = Counter[tuple[PodTerm, str | None]]()
        self._avoiding = Counter[tuple[PodTerm, str | None]]()

    def put(self, group: PodGroup, node: str, count: int = 1) -> None:
        self.free[node] = less(self.free[node], group.asked, count)
        self.held[node][group] += count
        if not self.held[node][group]:
            del self.held[node][group]
        for term in group.selected_by:
            self._selected[term, self.place(term, node)] += count
        for term in group.avoids:
            self._avoiding[term, self.place(term, node)] += count

    def take(self, group: PodGroup, node: str, count: int = 1) -> None:
        self.put(group, node, -count)

    def place(self, term: PodTerm, node: str) -> str | None:
        value: str | None = self._labels[node].get(term.topology_key)
        return value

    def capacity(self, group: PodGroup, node: str) -> int:
        """Return how many more such pods the node has room for, if no anti-affinity keeps them off it."""
        if node not in group.nodes:
            return 0
        most = copies(self.free[node], group.asked)
        for term in (*group.avoids, *group.selected_by):
            place = self.place(term, node)
            if place is None:
                continue
            if term in group.avoids and self._selected[term, place]:
                return 0
            if term in group.selected_by and self._avoiding[term, place]:
                return 0
            if term in group.avoids and term in group.selected_by:
                most = min(most, 1)
        return most

    def keeps_rules(self, group: PodGroup) -> bool:
        """Ask once all pods that the group's terms select are placed."""
        nodes = [node for node, held in self.held.items() if group in held]
        return (
            all(self._is_apart(term, nodes) for term in group.avoids if term in group.selected_by)
            and all(self._has_company(group, term, nodes) for term in group.joins)
            and all(self._is_even(spread, nodes) for spread in group.spreads)
        )

    def _is_apart(self, term: PodTerm, nodes: Sequence[str]) -> bool:
        places = {self.place(term, node) for node in nodes} - {None}
        return all(self._selected[term, place] == 1 for place in places)

    def _has_company(self, group: PodGroup, term: PodTerm, nodes: Sequence[str]) -> bool:
        """The first pod of those that seek each other may go anywhere, and the rest must follow it."""
        places = {self.place(term, node) for node in nodes}
        if None in places:
            return False
        if term in group.selected_by:
            settled = {place for (other, place), count in self._selected.items() if other == term and count}
            return len(settled) == 1
        return all(self._selected[term, place] for place in places)

    def _is_even(self, spread: Spread, nodes: Sequence[str]) -> bool:
        least = min(self._selected[spread.term, place] for place in spread.places)
        most = max(self._selected[spread.term, self.place(spread.term, node)] for node in nodes)
        return most - least <= spread.max_skew
