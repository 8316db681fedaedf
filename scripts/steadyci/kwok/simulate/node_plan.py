"""Decides which nodes to add for the pods that wait. It only estimates: the scheduler places every pod."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from steadyci.kwok.kube import nodes, relations
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import NODE_LIMIT, Node, labelled
from steadyci.kwok.kube.objects import Object, node_of
from steadyci.kwok.kube.room import Room, asked_by, less, room_of
from steadyci.kwok.pools.node_pool import NODES, NodeType, Variant
from steadyci.kwok.simulate import pool_limits
from steadyci.kwok.simulate.pod_shapes import NewNode, Shape, Shapes, is_daemon


@dataclass
class Slot:
    """A node that exists or is planned, with the room that is left on it.

    `picked` is the type that we picked for it. A fixed pool's node has none.
    """

    pool: str
    node: Node
    picked: NodeType | None = None
    variant: Variant = field(default_factory=dict)
    free: Room = field(default_factory=dict)
    held: Counter[Shape] = field(default_factory=Counter)

    @property
    def accelerator(self) -> str:
        return nodes.accelerator(self.node)

    def take(self, shape: Shape, wanted: int) -> int:
        """Return how many of the pods it now holds."""
        if shape.alone and shape in self.held:
            return 0
        count = min(wanted, shape.copies(self.free))
        if not count or not shape.is_let_in(self.node):
            return 0
        self.free = less(self.free, shape.asked, count)
        self.held[shape] += count
        return count


class NodePlan:
    """`added` are the nodes to make."""

    def __init__(self, shapes: Shapes, present: Iterable[Slot], pods: Sequence[Object]) -> None:
        self._shapes = shapes
        self._counts = Counter(shapes.of(pod) for pod in pods if not is_daemon(pod))
        self._spent = {name: Counter[str]() for name in shapes.pools}
        self.added: list[Slot] = []
        self._by_name: dict[str, Slot] = {}
        for slot in present:
            empty = Slot(slot.pool, slot.node, slot.picked, slot.variant, room_of(slot.node))
            self._by_name[nodes.name_of(slot.node)] = empty
            if slot.picked:
                self._spent[slot.pool].update(slot.picked.size)
        self._present = list(self._by_name.values())
        for pod in pods:
            holder = self._by_name.get(node_of(pod))
            if holder and is_daemon(pod):
                holder.free = less(holder.free, asked_by(pod["spec"]))
            elif holder:
                holder.free = less(holder.free, shapes.of(pod).asked)
                holder.held[shapes.of(pod)] += 1

    def for_pods(self, waiting: Mapping[Shape, int], kept_apart: Mapping[Shape, int]) -> None:
        """`kept_apart` counts the pods that were refused for what our sums ignore, such as an affinity."""
        left: dict[Shape, int] = {}
        has_room = False
        for shape in sorted(waiting, key=_choosiest_and_largest_first):
            unseated = self._fill(self._present, shape, waiting[shape])
            has_room |= unseated < waiting[shape]
            left[shape] = self._grow(shape, unseated, self._within_limits)
        for shape, count in kept_apart.items():
            # Nodes that do not help are wasted, so only as many are tried as pods were placed.
            tried = min(count, max(1, self._counts[shape] - count))
            left[shape] = self._grow(shape, tried, self._within_limits, apart=True)
        if not (self.added or has_room):
            for shape, count in left.items():
                if count and self._rehouse_guests(shape):
                    break
                if count and self._another_pick_might_fit(shape):
                    self._grow(shape, count, lambda _: NODE_LIMIT, apart=shape in kept_apart)
                elif not shape.candidates:
                    self._show_refusal(shape)
        # The scheduler would spread other pods over new GPU nodes too, so they get their own nodes first.
        self.added = [slot for slot in self.added if not slot.accelerator] or self.added

    def larger(self, name: str, joining: Mapping[Shape, int]) -> NodeType | None:
        """Return another type for a node that is too small for its DaemonSets and these further pods."""
        slot = self._by_name[name]
        counts = slot.held + Counter(joining)
        if not (slot.picked and counts) or any(shape.alone and count > 1 for shape, count in counts.items()):
            return None
        first, *others = counts
        suiting_others = [{id(new.type) for new in shape.candidates} for shape in others]
        fitting = []
        for new in first.candidates:
            room = new.room
            for shape, count in counts.items():
                room = less(room, shape.asked, count)
            suits_all = all(id(new.type) in ids for ids in suiting_others)
            if new.pool == slot.pool and suits_all and min(room.values()) >= 0:
                fitting.append(new)
        if not fitting or any(new.type is slot.picked for new in fitting):
            return None
        return min(fitting, key=lambda new: (bool(new.accelerator), *_rank(new, 1))).type

    def for_daemons(self, *, beyond_limits: bool) -> None:
        """Give each DaemonSet a node in each pool that it suits, and one for each vendor's accelerators."""
        for spec in self._shapes.daemons:
            groups: dict[tuple[str, str], list[NewNode]] = {}
            for new in self._shapes.suiting(spec):
                if beyond_limits or self._within_limits(new):
                    groups.setdefault((new.pool, new.accelerator), []).append(new)
            for slot in (*self._present, *self.added):
                if not Fit(spec, slot.node).unmet_labels:
                    groups.pop((slot.pool, slot.accelerator), None)
            for group in groups.values():
                best = min(group, key=lambda new: (not new.holds_its_daemons, *_rank(new, 1)))
                self._add(best, best.variants[0])

    def _fill(self, slots: Sequence[Slot], shape: Shape, count: int) -> int:
        """Return how many pods are left."""
        for slot in slots:
            if not count:
                break
            count -= slot.take(shape, count)
        return count

    def _grow(
        self, shape: Shape, count: int, allowed: Callable[[NewNode], int], *, apart: bool = False
    ) -> int:
        """Return how many pods are left. With `apart`, each gets a node, unless such a one stands empty."""
        options = [new for new in shape.candidates if allowed(new)]
        if apart:
            options = self._untried(shape, options)
        elif all(new.accelerator for new in options):
            count = self._fill(self.added, shape, count)
        else:
            count = self._fill([slot for slot in self.added if not slot.accelerator], shape, count)
        while count and options and len(self._present) + len(self.added) <= NODE_LIMIT:
            best = min(options, key=lambda new: self._cost(new, shape, count, apart))
            copies = 1 if apart else min(count, shape.copies(best.room))
            for _ in range(min(count // copies, allowed(best), NODE_LIMIT)):
                slot = self._add(best, self._variant(shape, best))
                count -= slot.take(shape, copies) or copies
            options = [new for new in options if allowed(new)]
        return count

    def _cost(self, new: NewNode, shape: Shape, count: int, apart: bool) -> tuple[float, ...]:
        """Prefer the heavier pool, then no needless accelerator, then the limits, then a low price."""
        pool, spent = self._shapes.pools[new.pool], self._spent[new.pool]
        copies = 1 if apart else min(count, shape.copies(new.room))
        needed = math.ceil(count / copies)
        # Each is the share of what is left under a limit that these nodes would take.
        shares = [needed / max(1, NODE_LIMIT - len(self._present) - len(self.added))]
        for name, most in pool.limits.items():
            shares.append(needed * new.type.size.get(name, 0) / max(1, most - spent[name]))
        return -pool.weight, bool(new.accelerator), max(1, *shares), *_rank(new, copies)

    def _within_limits(self, new: NewNode) -> int:
        """Return how many more such nodes the pool may have."""
        spent, size = self._spent[new.pool], new.type.size
        limits = self._shapes.pools[new.pool].limits
        fitting = [int((most - spent[name]) // size[name]) for name, most in limits.items() if size.get(name)]
        return max(0, min(fitting, default=NODE_LIMIT))

    def _variant(self, shape: Shape, new: NewNode) -> Variant:
        """Pods that must spread get the zone that has fewest of them, and all others get the first."""
        keys = relations.parting_keys(shape.spec).intersection(new.variants[0])
        if not keys:
            return new.variants[0]
        holders = [slot for slot in (*self._present, *self.added) if shape in slot.held]

        def neighbours(variant: Variant) -> int:
            return sum(s.held[shape] for s in holders for key in keys if s.variant.get(key) == variant[key])

        return min(new.variants, key=neighbours)

    def _untried(self, shape: Shape, options: Sequence[NewNode]) -> list[NewNode]:
        """A node is no use if the scheduler leaves one like it empty."""

        def likeness(pool: str, node: Node, variant: Variant) -> tuple[str, ...]:
            product = nodes.product(node) if shape.spec.get("resourceClaims") else ""
            return pool, product, *variant.values()

        tried = set()
        for slot in self._present:
            if not slot.held and shape.copies(slot.free) and shape.is_let_in(slot.node):
                tried.add(likeness(slot.pool, slot.node, slot.variant))
        untried = []
        for new in options:
            if variants := [v for v in new.variants if likeness(new.pool, new.type.node, v) not in tried]:
                untried.append(new._replace(variants=variants))
        return untried

    def _rehouse_guests(self, shape: Shape) -> bool:
        """Return whether it added nodes elsewhere, for pods that sit in this shape's pools and need not."""
        own = self._pools_for(shape)
        elsewhere = [slot for slot in self._present if slot.pool not in own]
        guests = sum((slot.held for slot in self._present if slot.pool in own), Counter[Shape]())
        for guest in sorted(guests, key=_choosiest_and_largest_first):
            unseated = self._fill(elsewhere, guest, guests[guest])
            self._grow(guest, unseated, lambda new: 0 if new.pool in own else self._within_limits(new))
        return bool(self.added)

    def _another_pick_might_fit(self, shape: Shape) -> bool:
        """Return whether the pods might have fitted within the limits, had we picked other nodes."""
        if not shape.candidates:
            return False
        own = self._pools_for(shape)
        slots = [slot for slot in self._present if slot.pool in own]
        had_a_choice = any(len(self._shapes.pools[new.pool].types) > 1 for new in shape.candidates)
        wasted_a_node = any(not slot.held and not shape.is_let_in(slot.node) for slot in slots)
        if not (had_a_choice or wasted_a_node):
            return False
        rivals = {other: count for other, count in self._counts.items() if self._pools_for(other) <= own}
        fixed = [room_of(slot.node) for slot in slots if not slot.picked]
        return not pool_limits.cannot_fit(shape, rivals, fixed, self._shapes.pools)

    def _pools_for(self, shape: Shape) -> set[str]:
        names = {new.pool for new in shape.candidates}
        for slot in self._present:
            if not slot.picked and Fit(shape.spec, slot.node).holds:
                names.add(slot.pool)
        return names

    def _show_refusal(self, shape: Shape) -> None:
        """No type holds the pod. Each pool gets its nearest, so that the refusal is the scheduler's."""
        for pool in self._shapes.pools.values():
            if pool.types and not self._spent[pool.name][NODES] and not pool.launch.obstacle(shape.spec):
                variant = pool.nearest_variant(shape.spec)
                nearest = min(
                    pool.types, key=lambda t: (Fit(shape.spec, labelled(t.node, variant)).distance, t.price)
                )
                self._add(NewNode(pool.name, nearest, [variant], {}), variant)

    def _add(self, new: NewNode, variant: Variant) -> Slot:
        self._spent[new.pool].update(new.type.size)
        slot = Slot(new.pool, labelled(new.type.node, variant), new.type, variant, new.room)
        self.added.append(slot)
        return slot


def _choosiest_and_largest_first(shape: Shape) -> tuple[int, int]:
    return len(shape.candidates), -max(shape.asked.values())


def _rank(new: NewNode, copies: int) -> tuple[float, ...]:
    """A pod that names no architecture is most likely built for amd64."""
    architecture = new.type.node["status"]["nodeInfo"]["architecture"]
    return architecture != "amd64", new.type.price / copies
