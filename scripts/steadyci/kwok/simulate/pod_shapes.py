"""Groups pods that ask the same of a node, and finds the types of node that could hold each group."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.kwok.kube import nodes, relations
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.objects import DAEMONSETS, Object, condition, owner_of_kind, uid
from steadyci.kwok.kube.room import Room, asked_by, copies, less, room_of
from steadyci.kwok.pools.node_pool import NodePool, NodeType, Variant

_PLACING = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "resourceClaims")


def is_daemon(pod: Object) -> bool:
    return bool(owner_of_kind(pod, DAEMONSETS.kind))


def refusal(pod: Object) -> str:
    """Return what the scheduler said, unless it has not refused the pod or is making room for it."""
    scheduled = condition(pod, "PodScheduled")
    is_refused = scheduled.get("reason") == "Unschedulable" and not pod["status"].get("nominatedNodeName")
    return str(scheduled.get("message", "")) if is_refused else ""


class NewNode(NamedTuple):
    """A type of node that a pool could add for a pod. `room` is what its DaemonSets leave of it."""

    pool: str
    type: NodeType
    variants: Sequence[Variant]
    room: Room

    @property
    def accelerator(self) -> str:
        return nodes.accelerator(self.type.node)

    @property
    def holds_its_daemons(self) -> bool:
        return min(self.room.values()) >= 0


class Shape:
    """What some pods have in common. `candidates` are the new nodes that could each hold one of them."""

    def __init__(self, pod: Object) -> None:
        self.spec: Object = pod["spec"]
        self.asked = asked_by(self.spec)
        self.alone = relations.is_alone(pod)
        self.candidates: list[NewNode] = []

    def copies(self, room: Room) -> int:
        most = copies(room, self.asked)
        return min(most, 1) if self.alone else most

    def is_let_in(self, node: nodes.Node) -> bool:
        return Fit(self.spec, node).is_let_in


class Shapes:
    """`pools` are those that grow, and `daemons` the pod specs of the DaemonSets.

    All that it finds is kept, so neither may change.
    """

    def __init__(self, pools: Sequence[NodePool], daemons: Sequence[Object]) -> None:
        self.pools = {pool.name: pool for pool in pools}
        self.daemons = daemons
        self._by_key: dict[str, Shape] = {}
        self._by_pod: dict[str, Shape] = {}
        self._rooms: dict[tuple[str, int], Room] = {}
        self._daemons_on = {
            pool.name: [(asked_by(spec), pool.suiting(spec)) for spec in daemons] for pool in pools
        }

    def of(self, pod: Object) -> Shape:
        if uid(pod) not in self._by_pod:
            shape = Shape(pod)
            key = json.dumps([shape.asked, shape.alone, *map(pod["spec"].get, _PLACING)], sort_keys=True)
            if key not in self._by_key:
                self._by_key[key] = shape
                shape.candidates = self._holding(shape)
            self._by_pod[uid(pod)] = self._by_key[key]
        return self._by_pod[uid(pod)]

    def suiting(self, spec: Object, *, to_launch: bool = False) -> list[NewNode]:
        """Return the types whose labels and taints let the pod in, whether or not it has room there."""
        found = []
        for pool in self.pools.values():
            for index, variants in pool.suiting(spec, to_launch=to_launch).items():
                found.append(NewNode(pool.name, pool.types[index], variants, self._room(pool, index)))
        return found

    def _holding(self, shape: Shape) -> list[NewNode]:
        suiting = self.suiting(shape.spec, to_launch=True)
        found = [new for new in suiting if shape.copies(new.room) and new.holds_its_daemons]
        if not shape.spec.get("resourceClaims"):
            return found
        # Only the scheduler knows how many devices a claim takes, so the largest type of each GPU is offered.
        largest: dict[tuple[str, str], NewNode] = {}
        for new in sorted(found, key=lambda new: new.type.price):
            if new.accelerator:
                largest[new.pool, nodes.product(new.type.node)] = new
        return list(largest.values()) or found

    def _room(self, pool: NodePool, index: int) -> Room:
        if (pool.name, index) not in self._rooms:
            room = room_of(pool.types[index].node)
            for asked, suited in self._daemons_on[pool.name]:
                if index in suited:
                    room = less(room, asked)
            self._rooms[pool.name, index] = room
        return self._rooms[pool.name, index]
