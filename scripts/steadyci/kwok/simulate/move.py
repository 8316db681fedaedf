"""Brings about one arrangement of pods, while the real scheduler still binds each of them.

The pods that are in the way go back to the scheduler. Each node that is to gain a pod gets a guard, which is
a pod that keeps out all but those with the node's label. Each pod that waits then gets the label of its seat.

The scheduler does not try a pod again for a new label, but it does for new room. So these nodes are closed
while pods get their labels, and then opened.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.core.clock import Clock, Deadline
from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.api import Api, Create
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, Node, name_of
from steadyci.kwok.kube.objects import NODES, PODS, Object, is_live, labels, node_of, uid
from steadyci.kwok.packing.groups import PodGroup
from steadyci.kwok.packing.search import Arrangement
from steadyci.kwok.simulate import kubelet
from steadyci.kwok.simulate.pod_shapes import refusal
from steadyci.kwok.workloads.workload import Look

_GUARD_LABEL = "steadyci/guard"
_SEAT_LABEL = "steadyci/seat"
# With no pod placed for this many seconds, the nodes are closed and opened again. Later the move ends.
_REOPEN_AFTER = 1.0
_GIVE_UP_AFTER = 10.0
_NO_ROOM = re.compile(r"Insufficient|Too many pods")


class ClusterRights(NamedTuple):
    """What a move may do in the cluster. `namespace` is the user's, and empty on our own control plane."""

    api: Api
    create: Create
    may_change: Callable[[Object], bool]
    namespace: str


def is_guard(item: Object) -> bool:
    return _GUARD_LABEL in labels(item)


def is_turned_away(pod: Object) -> bool:
    """Return whether a guard may be all that refused it. The scheduler would never try such a pod again."""
    return "existing pods anti-affinity" in refusal(pod) and not _NO_ROOM.search(refusal(pod))


class Move:
    """`number` tells its labels from those of an earlier move."""

    def __init__(
        self, rights: ClusterRights, clock: Clock, group_of: Callable[[Object], PodGroup], number: int
    ) -> None:
        self._rights = rights
        self._clock = clock
        self._group_of = group_of
        self._number = number
        self._nodes: list[Node] = []  # Those that are to gain a pod.
        self._guards: dict[str, Object] = {}  # By node.
        self._is_open = True
        self._staying: set[str] = set()
        self._due = 0  # How many pods are to be placed.
        self._free_seats: Arrangement = {}
        self._seats: dict[str, str] = {}  # The node that each pod was given, by the pod's id.
        self._placed: set[str] = set()
        self._reopening = Deadline(clock, _REOPEN_AFTER)
        self._patience = Deadline(clock, _GIVE_UP_AFTER)

    @property
    def has_stalled(self) -> bool:
        return not self._patience.left

    def begin(
        self,
        arrangement: Arrangement,
        moving: Sequence[Object],
        bound: Sequence[Object],
        nodes: Sequence[Node],
    ) -> None:
        """A pod that already has one of its group's seats keeps it."""
        self._free_seats = arrangement
        in_the_way = []
        for pod in moving:
            seats = arrangement[self._group_of(pod)]
            if seats[node_of(pod)]:
                seats[node_of(pod)] -= 1
            else:
                in_the_way.append(pod)
        self._staying = set(map(uid, bound)) - set(map(uid, in_the_way))
        self._due = sum(seats.total() for seats in arrangement.values())
        gaining = {name for seats in arrangement.values() for name in +seats}
        self._nodes = [node for node in nodes if name_of(node) in gaining]

        self._close()
        for index, name in enumerate(map(name_of, self._nodes)):
            guard = _guard(name, f"{self._number}-{index}", self._rights.namespace)
            created = self._rights.create(PODS, guard)
            self._guards[name] = created or self._rights.api.call("GET", PODS.path_of(guard))
        for pod in in_the_way:
            kubelet.reschedule(self._rights.api, pod)

    def steer(self, look: Look) -> bool:
        """Take the next step, and return whether the move goes on."""
        live = list(filter(is_live, look.pods))
        new = [pod for pod in live if uid(pod) not in self._staying]
        has_lost_a_pod = not self._staying | self._placed <= set(map(uid, live))
        if has_lost_a_pod or any(map(self._is_intruder, new)):
            return False  # The arrangement no longer holds.
        expected = [pod for pod in new if self._group_of(pod) in self._free_seats]
        self._note_placed({uid(pod) for pod in expected if node_of(pod)})
        if len(self._placed) >= self._due or self.has_stalled:
            return False

        waiting = [pod for pod in expected if not node_of(pod)]
        are_seats_empty = any(uid(pod) in self._seats for pod in waiting)
        if self._is_open:
            if not (are_seats_empty and self._reopening.left):
                self._close()
        elif not self._give_seats(waiting) and are_seats_empty:
            self._open()
        return True

    def end(self) -> None:
        for guard in self._guards.values():
            self._rights.api.delete(PODS, guard)
        for node in self._nodes:
            self._allow_pods(node, _most_pods(node))

    def _is_intruder(self, pod: Object) -> bool:
        """It came before the guard did."""
        return node_of(pod) in self._guards and node_of(pod) != self._seats.get(uid(pod))

    def _note_placed(self, placed: set[str]) -> None:
        if not placed <= self._placed:
            self._placed |= placed
            self._reopening = Deadline(self._clock, _REOPEN_AFTER)
            self._patience = Deadline(self._clock, _GIVE_UP_AFTER)

    def _give_seats(self, waiting: Sequence[Object]) -> bool:
        """Return whether it changed anything."""
        changed = False
        for pod in filter(self._rights.may_change, waiting):
            seats = self._free_seats[self._group_of(pod)]
            if is_turned_away(pod):
                if uid(pod) in self._seats:
                    seats[self._seats.pop(uid(pod))] += 1
                kubelet.reschedule(self._rights.api, pod)
                changed = True
            elif seats.total() and uid(pod) not in self._seats:
                self._give_seat(pod, seats)
                changed = True
        return changed

    def _give_seat(self, pod: Object, seats: Counter[str]) -> None:
        node = next(iter(+seats))
        seat = {_SEAT_LABEL: labels(self._guards[node])[_GUARD_LABEL]}
        if self._rights.api.patch(PODS.path_of(pod), {"metadata": {"labels": seat}}):
            seats[node] -= 1
            self._seats[uid(pod)] = node

    def _close(self) -> None:
        for node in self._nodes:
            self._allow_pods(node, 0)
        self._is_open = False

    def _open(self) -> None:
        for node in self._nodes:
            self._allow_pods(node, _most_pods(node) + 1)  # The guard takes a place too.
        self._is_open = True
        self._reopening = Deadline(self._clock, _REOPEN_AFTER)

    def _allow_pods(self, node: Node, count: int) -> None:
        room = {"status": {"allocatable": {"pods": str(count)}}}
        self._rights.api.patch(f"{NODES.path(name=name_of(node))}/status", room)


def _most_pods(node: Node) -> int:
    return int(quantities.amount(node["status"]["allocatable"]["pods"]))


def _guard(node: str, seat: str, namespace: str) -> Object:
    others = {"matchExpressions": [{"key": _SEAT_LABEL, "operator": "NotIn", "values": [seat]}]}
    term = {"labelSelector": others, "namespaceSelector": {}, "topologyKey": HOSTNAME_LABEL}
    metadata = {"name": f"steadyci-guard-{seat}", "namespace": namespace, "labels": {_GUARD_LABEL: seat}}
    spec = {
        "nodeName": node,
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "guard", "image": "none"}],
    }
    if not namespace:  # Here no quota of the deploy's applies to it, and no pod can preempt it.
        metadata["namespace"] = "kube-system"
        spec["priorityClassName"] = "system-node-critical"
    return {"metadata": metadata, "spec": spec}
