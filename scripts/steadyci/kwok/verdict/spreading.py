"""The doubt about pods that fit only if they come in a lucky order.

It is found by reasoning about the pods and the pools. Where the pods lie in this run plays no part.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import claims
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, NODE_LIMIT, Node, labelled, name_of
from steadyci.kwok.kube.objects import Object, annotations, is_live, lookup, node_of
from steadyci.kwok.kube.room import copies, room_of
from steadyci.kwok.model import DEFAULT_SCHEDULER, CaseSetup
from steadyci.kwok.packing import crowding, search
from steadyci.kwok.packing.groups import Grouper, PodGroup
from steadyci.kwok.packing.layout import Layout
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.workloads.workload import PodSet, Workload, pod_sets


class _Contender(NamedTuple):
    """The placed pods of one set. `pod` stands for them all."""

    workload: Workload
    pod_set: PodSet
    pod: Object
    replicas: int


def unlucky_orders(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    everyone = _contenders([*workloads, *setup.background])
    contenders = [contender for contender in everyone if not contender.pod_set.is_daemon]
    if len(contenders) < 2:
        return
    contest = _Contest(setup.pools, everyone)
    for victim in contenders:
        if not victim.workload.judged or victim.pod["spec"]["schedulerName"] != DEFAULT_SCHEDULER:
            continue
        if culprits := contest.culprits(victim):
            names = join_some((str(culprit.pod_set) for culprit in culprits), 3)
            yield Finding.doubt(
                victim.workload.reference,
                f"The pods fit, but not in every order: if the scheduler first spreads those of {names}, "
                f"a pod of {victim.pod_set} finds no node with enough room. Give it a priorityClassName "
                "above theirs, give each its own nodes with a nodeSelector, or gather them with a "
                "podAffinity.",
            )


def _contenders(workloads: Sequence[Workload]) -> list[_Contender]:
    found = []
    for workload in sorted(workloads, key=str):
        for pod_set in pod_sets([workload]):
            placed = [pod for pod in pod_set.pods if node_of(pod) and is_live(pod)]
            if placed and not workload.is_hook:
                first = min(placed, key=lambda pod: pod["metadata"]["name"])
                found.append(_Contender(workload, pod_set, first, len(placed)))
    return found


class _Contest:
    """The nodes that the pools can have at most, and the pods that compete for them."""

    def __init__(self, pools: Sequence[NodePool], everyone: Sequence[_Contender]) -> None:
        self._daemons = [contender for contender in everyone if contender.pod_set.is_daemon]
        self._contenders = [contender for contender in everyone if not contender.pod_set.is_daemon]
        pod_count = sum(contender.replicas for contender in self._contenders)
        self._elastic = [pool for pool in pools if pool.grows and _most_nodes(pool) > pod_count]
        self._fixed = [node for pool in pools if not pool.grows for node in pool.nodes]
        limited = [pool for pool in pools if pool.grows and _most_nodes(pool) <= pod_count]
        self._nodes = [*self._fixed, *(node for pool in limited for node in _grown(pool))]
        mounts = [mount for contender in everyone for mount in contender.workload.mounts]
        volumes = claims.volumes_by_claim(
            (mount.claim for mount in mounts), mounts[0].volumes if mounts else ()
        )
        device_claims = [claim for contender in everyone for claim in contender.workload.device_claims]
        self._grouper = Grouper(
            self._nodes, [contender.pod for contender in everyone], volumes, device_claims
        )
        self._groups = {id(contender): self._grouper.moving(contender.pod) for contender in self._contenders}

    def culprits(self, victim: _Contender) -> list[_Contender]:
        """Return those whose pods can leave one of the victim's no room."""
        if self._can_always_grow(victim):
            return []
        group = self._group(victim)
        foreseeable = [other for other in self._contenders if self._grouper.can_foresee(other.pod)]
        rivals = [other for other in foreseeable if other is not victim and _may_crowd(other, victim)]
        alike = [other for other in rivals if self._group(other) == group]
        unlike = [other for other in rivals if self._group(other) != group]
        if not unlike:
            return []
        count = sum(other.replicas for other in (victim, *alike)) + _extra_pod_in_rollout(victim.pod_set)
        exposed = self._exposed_nodes(victim)
        used = crowding.crowd_out(self._layout(), group, count, self._counts(unlike), exposed)
        return [other for other in unlike if self._group(other) in used]

    def _group(self, contender: _Contender) -> PodGroup:
        return self._groups[id(contender)]

    def _counts(self, contenders: Sequence[_Contender]) -> Counter[PodGroup]:
        counts = Counter[PodGroup]()
        for contender in contenders:
            counts[self._group(contender)] += contender.replicas
        return counts

    def _can_always_grow(self, contender: _Contender) -> bool:
        spec, asked = contender.pod["spec"], self._group(contender).asked
        nodes = (node for pool in self._elastic for node in pool.possible_nodes(spec))
        return any(Fit(spec, node).is_let_in and copies(room_of(node), asked) for node in nodes)

    def _exposed_nodes(self, victim: _Contender) -> list[str]:
        """An autoscaler first adds what all pods need, and more only for one that is then left waiting."""
        names = list(map(name_of, self._fixed))
        if len(self._fixed) < len(self._nodes):
            together = [other for other in self._contenders if other.workload.lasts or other is victim]
            confined = [other for other in together if not self._can_always_grow(other)]
            arrangement = search.arrange(self._layout(), self._counts(confined)) or {}
            names += [node for seats in arrangement.values() for node in seats]
        return list(dict.fromkeys(names))

    def _layout(self) -> Layout:
        """Return the nodes with only their DaemonSets' pods."""
        layout = Layout(self._nodes)
        for group, node in self._daemon_seats:
            layout.put(group, node)
        return layout

    @functools.cached_property
    def _daemon_seats(self) -> list[tuple[PodGroup, str]]:
        seats = []
        for daemon in self._daemons:
            group = self._grouper.staying(daemon.pod)
            nodes = [node for node in self._nodes if Fit(daemon.pod_set.spec, node).is_let_in]
            seats += [(group, name_of(node)) for node in nodes]
        return seats


def _most_nodes(pool: NodePool) -> float:
    """A pool with several types is not reasoned about, since its autoscaler may pick any of them."""
    if len(pool.types) != 1:
        return math.inf
    size = pool.types[0].size
    return min((most // size[name] for name, most in pool.limits.items() if size.get(name)), default=math.inf)


def _grown(pool: NodePool) -> Iterator[Node]:
    (model,) = pool.possible_nodes({})
    for number in range(int(min(_most_nodes(pool), NODE_LIMIT))):
        name = f"{pool.name}/{number}"
        node = labelled(model, {HOSTNAME_LABEL: name})
        node["metadata"]["name"] = name
        yield node


def _may_crowd(other: _Contender, victim: _Contender) -> bool:
    """Return whether the scheduler would spread the other's pods, and not preempt them for the victim."""
    spec, victim_spec = other.pod["spec"], victim.pod["spec"]
    would_preempt = victim_spec.get("preemptionPolicy") != "Never"
    if would_preempt and spec.get("priority", 0) < victim_spec.get("priority", 0):
        return False
    is_gathered = bool(lookup(spec, "affinity.podAffinity"))
    return other.workload.lasts and spec["schedulerName"] == DEFAULT_SCHEDULER and not is_gathered


def _extra_pod_in_rollout(pod_set: PodSet) -> int:
    """Return 1 if it was just rolled out by a strategy that starts a new pod before it stops an old one."""
    owner = pod_set.owner
    if (
        owner["kind"] != "Deployment"
        or annotations(owner).get("deployment.kubernetes.io/revision", "1") == "1"
    ):
        return 0
    may_lack = lookup(owner, "spec.strategy.rollingUpdate.maxUnavailable")
    if isinstance(may_lack, str):
        may_lack = int(may_lack.removesuffix("%")) * pod_set.replicas // 100
    return 1 if may_lack == 0 else 0
