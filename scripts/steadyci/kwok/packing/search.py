"""Searches for a way to fit pods on nodes. It tries every way that differs, the largest pods first."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from steadyci.kwok.kube.nodes import HOSTNAME_LABEL
from steadyci.kwok.packing.groups import PodGroup
from steadyci.kwok.packing.layout import Layout

# The search gives up after about a second. It counts steps and not time, so that load changes nothing.
_MOST_STEPS = 300_000

# How many pods of each group go on each node.
Arrangement = dict[PodGroup, Counter[str]]


def arrange(layout: Layout, wanted: Mapping[PodGroup, int]) -> Arrangement | None:
    """Return room for these pods beside the layout's, or None if none is found. The layout is used up."""
    if not wanted:
        return {}
    if _is_plainly_too_much(layout, wanted):
        return None
    return _Search(layout, wanted).run()


def _is_plainly_too_much(layout: Layout, wanted: Mapping[PodGroup, int]) -> bool:
    for group, count in wanted.items():
        if count > sum(layout.capacity(group, node) for node in group.nodes):
            return True
    for resource in {resource for group in wanted for resource in group.asked}:
        asking = [group for group in wanted if resource in group.asked]
        nodes = frozenset().union(*(group.nodes for group in asking))
        needed = sum(wanted[group] * group.asked[resource] for group in asking)
        if needed > sum(max(0, layout.free[node].get(resource, 0)) for node in nodes):
            return True
    return False


class _Search:
    def __init__(self, layout: Layout, wanted: Mapping[PodGroup, int]) -> None:
        self._layout = layout
        self._wanted = wanted
        self._groups = sorted(wanted, key=self._largest_first)
        self._resources = sorted({resource for group in wanted for resource in group.asked})
        self._kinds = {node: self._kind_of(node) for node in layout.free}
        self._dead_ends: set[Hashable] = set()
        self._steps = 0
        self._found: Arrangement = {}

    def run(self) -> Arrangement | None:
        """The stack holds, for each group so far, the ways that are left to place it."""
        stack = [self._ways(0)]
        while stack and self._steps < _MOST_STEPS:
            if not next(stack[-1], False):
                stack.pop()
            elif len(stack) == len(self._groups):
                return self._found
            else:
                stack.append(self._ways(len(stack)))
        return None

    def _largest_first(self, group: PodGroup) -> tuple[object, ...]:
        capacities = [self._layout.capacity(group, node) for node in group.nodes]
        return max(capacities), sum(capacities), group.rank

    def _ways(self, turn: int) -> Iterator[bool]:
        """Put the group whose turn it is on the nodes in each way, and yield while it lies there."""
        layout, group = self._layout, self._groups[turn]
        twins = self._twins()
        state = turn, frozenset((likeness, len(nodes)) for likeness, nodes in twins.items())
        if state in self._dead_ends:
            return
        usable = [nodes for nodes in twins.values() if layout.capacity(group, nodes[0])]
        to_check = self._complete_after(turn)
        for counts in self._splits(group, usable):
            for node, count in counts.items():
                layout.put(group, node, count)
            self._found[group] = counts
            self._steps += len(layout.free)
            if all(map(layout.keeps_rules, to_check)):
                yield True
            for node, count in counts.items():
                layout.take(group, node, count)
        self._dead_ends.add(state)

    def _complete_after(self, turn: int) -> list[PodGroup]:
        """Return the groups with rules that no later group bears on."""
        open_terms = {term for group in self._groups[turn + 1 :] for term in group.selected_by}
        return [
            group for group in self._groups[: turn + 1] if group.terms and open_terms.isdisjoint(group.terms)
        ]

    def _splits(self, group: PodGroup, twins: Sequence[Sequence[str]]) -> Iterator[Counter[str]]:
        """Yield each way to share the group out, fullest first. No node gets more than an earlier twin."""
        nodes = [node for alike in twins for node in alike]
        capacities = [self._layout.capacity(group, node) for node in nodes]
        twins_left = [len(alike) - index for alike in twins for index in range(len(alike))]
        room_from = [*itertools.accumulate(reversed(capacities), initial=0)][::-1]
        stack: list[tuple[tuple[int, ...], int]] = [((), self._wanted[group])]
        while stack and self._steps < _MOST_STEPS:
            self._steps += 1
            taken, left = stack.pop()
            index = len(taken)
            if not left:
                yield +Counter(dict(zip(nodes, taken, strict=False)))
            elif index < len(nodes):
                follows_twin = index > 0 and twins_left[index - 1] > 1
                most = min(left, taken[-1] if follows_twin else capacities[index])
                for count in range(most + 1):
                    if left <= count * twins_left[index] + room_from[index + twins_left[index]]:
                        stack.append(((*taken, count), left - count))

    def _twins(self) -> dict[Hashable, list[str]]:
        """Return the nodes that cannot be told apart now, by what they have in common."""
        twins: dict[Hashable, list[str]] = {}
        for node, free in self._layout.free.items():
            held = self._layout.held[node].items()
            related = frozenset((group, count) for group, count in held if group.terms or group.selected_by)
            room = tuple(free.get(resource, 0) for resource in self._resources)
            twins.setdefault((self._kinds[node], room, related), []).append(node)
        return twins

    def _kind_of(self, node: str) -> Hashable:
        """Return what sets the node apart whatever it holds: the groups that it lets in, and its places."""
        terms = [term for group in self._groups for term in (*group.terms, *group.selected_by)]
        places = [self._layout.place(term, node) for term in terms if term.topology_key != HOSTNAME_LABEL]
        return *(node in group.nodes for group in self._groups), *places
