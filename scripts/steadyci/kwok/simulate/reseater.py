"""Undoes the scheduler's bad luck: if the pods fit in another order, it has them placed again in that one.

The scheduler spreads pods as they come, so a few small ones can leave no node whole for a large one.
"""

import re
from collections import Counter
from collections.abc import Sequence

from steadyci.core.clock import Clock
from steadyci.core.errors import Refused
from steadyci.kwok.kube import claims
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import (
    CLAIMS,
    DEVICE_CLAIMS,
    VOLUMES,
    Object,
    condition,
    is_live,
    node_of,
    owners,
    uid,
)
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.packing import search
from steadyci.kwok.packing.groups import Grouper
from steadyci.kwok.packing.layout import Layout
from steadyci.kwok.packing.search import Arrangement
from steadyci.kwok.simulate import kubelet
from steadyci.kwok.simulate.move import ClusterRights, Move, is_turned_away
from steadyci.kwok.simulate.pod_shapes import is_daemon, refusal
from steadyci.kwok.workloads.workload import Look

# The scheduler's reasons that other pods may be to blame for.
_CROWDED = re.compile(r"Insufficient|Too many pods|affinity rules|topology spread|free ports|all claims")


class Reseater:
    def __init__(self, rights: ClusterRights, clock: Clock) -> None:
        self._rights = rights
        self._clock = clock
        self._move: Move | None = None
        self._moves_made = 0
        self._has_just_moved = False
        self._met_guards: set[str] = set()  # The ids of the pods that waited when the last move ended.
        self._hopeless: frozenset[str] = frozenset()  # The pods and nodes with which the last try failed.

    def tend(self, look: Look, setup: CaseSetup, *, may_start: bool) -> bool:
        """Return whether pods are on their way to other places."""
        if self._move:
            if not self._move.steer(look):
                if self._move.has_stalled:
                    self._hopeless = _situation(look, setup)
                self._end(self._move)
            return True
        unbound = [pod for pod in look.pods if is_live(pod) and not node_of(pod)]
        if self._replace_turned_away(unbound):
            return True
        if may_start:
            self._start(look, setup, unbound)
        return self._move is not None

    def _end(self, move: Move) -> None:
        move.end()
        self._move = None
        self._has_just_moved = True

    def _replace_turned_away(self, unbound: Sequence[Object]) -> bool:
        """Return whether a guard of the last move had turned any pod away."""
        if self._has_just_moved:
            self._met_guards = set(map(uid, unbound))
            self._has_just_moved = False
        turned_away = [pod for pod in unbound if uid(pod) in self._met_guards and is_turned_away(pod)]
        ours = list(filter(self._rights.may_change, turned_away))
        for pod in ours:
            kubelet.reschedule(self._rights.api, pod)
        return bool(ours)

    def _start(self, look: Look, setup: CaseSetup, unbound: Sequence[Object]) -> None:
        """Start a move, if other pods keep some from being placed, and need not."""
        if any(_is_undecided(pod, setup) for pod in unbound):
            return
        judged = {uid(pod) for workload in look.judged for pod in workload.pods}
        waiting = [pod for pod in unbound if uid(pod) in judged and _CROWDED.search(refusal(pod))]
        if not waiting or _situation(look, setup) == self._hopeless:
            return

        bound = _bound_pods(look, setup)
        grouper = self._grouper(setup.nodes, [*bound, *waiting])

        def can_steer(pod: Object) -> bool:
            return grouper.can_foresee(pod) and self._rights.may_change(pod)

        puzzle = _Puzzle(setup.nodes, grouper, bound, list(filter(can_steer, waiting)))
        if puzzle.solve([]) is not None:  # There is room, so the scheduler will act or has another reason.
            return
        movable = list(filter(can_steer, _movable(look, bound)))
        with_gpus = [pod for pod in movable if grouper.staying(pod).takes_gpus]
        self._hopeless = _situation(look, setup)
        for moving in [with_gpus, movable] if 0 < len(with_gpus) < len(movable) else [movable]:
            if arrangement := puzzle.solve(moving):
                self._moves_made += 1
                self._move = Move(self._rights, self._clock, grouper.moving, self._moves_made)
                try:
                    self._move.begin(arrangement, moving, bound, setup.nodes)
                except Refused:  # A policy of the cluster's forbids a guard, so the pods stay as they lie.
                    self._end(self._move)
                return

    def _grouper(self, nodes: Sequence[Node], pods: Sequence[Object]) -> Grouper:
        api = self._rights.api
        volumes = {}
        if any(claim for pod in pods for claim in claims.mounted(pod)):
            volumes = claims.volumes_by_claim(api.items(CLAIMS), api.items(VOLUMES))
        has_device_claims = any(pod["spec"].get("resourceClaims") for pod in pods)
        return Grouper(nodes, pods, volumes, api.items(DEVICE_CLAIMS) if has_device_claims else ())


def _is_undecided(pod: Object, setup: CaseSetup) -> bool:
    """The scheduler has not yet seen the pod, or is making room for it."""
    is_unseen = pod["spec"]["schedulerName"] in setup.schedulers and not condition(pod, "PodScheduled")
    return is_unseen or bool(pod["status"].get("nominatedNodeName"))


def _situation(look: Look, setup: CaseSetup) -> frozenset[str]:
    nodes = [str(node["metadata"]["labels"]) for node in setup.nodes]
    pods = [f"{uid(pod)} on {node_of(pod)}" for pod in look.pods if is_live(pod)]
    return frozenset([*pods, *nodes])


def _bound_pods(look: Look, setup: CaseSetup) -> list[Object]:
    ours = {node["metadata"]["name"] for node in setup.nodes}
    return [pod for pod in look.pods if is_live(pod) and node_of(pod) in ours]


def _movable(look: Look, bound: Sequence[Object]) -> list[Object]:
    """Helm watches a hook's pod, and a bare pod of the input `before` would come back as the deploy's."""
    staying = set()
    for workload in look.workloads:
        for pod in workload.pods:
            if workload.is_hook or not (workload.judged or owners(pod)):
                staying.add(uid(pod))
    scheduled = [pod for pod in bound if condition(pod, "PodScheduled") and uid(pod) not in staying]
    return [pod for pod in scheduled if not is_daemon(pod)]


class _Puzzle:
    """A waiting pod that no node could hold is left out, since no arrangement helps it."""

    def __init__(
        self, nodes: Sequence[Node], grouper: Grouper, bound: Sequence[Object], waiting: Sequence[Object]
    ) -> None:
        self._nodes = nodes
        self._grouper = grouper
        self._bound = bound
        empty = Layout(nodes)
        self._waiting = Counter(map(grouper.moving, waiting))
        for group in list(self._waiting):
            if not any(empty.capacity(group, node) for node in group.nodes):
                del self._waiting[group]

    def solve(self, moving: Sequence[Object]) -> Arrangement | None:
        """Return where the waiting and the moving pods can go, while all others stay."""
        layout = Layout(self._nodes)
        lifted = set(map(uid, moving))
        for pod in self._bound:
            if uid(pod) not in lifted:
                layout.put(self._grouper.staying(pod), node_of(pod))
        return search.arrange(layout, self._waiting + Counter(map(self._grouper.moving, moving)))
