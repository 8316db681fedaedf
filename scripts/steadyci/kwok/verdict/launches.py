"""Pods for which Karpenter would launch no node, though a node of its pool would suit them."""

from collections.abc import Iterator, Sequence

from steadyci.gate.finding import Finding
from steadyci.kwok.kube import selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import name_of
from steadyci.kwok.kube.objects import Object, as_name
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.verdict import seating
from steadyci.kwok.verdict.seating import Seat
from steadyci.kwok.workloads.workload import Workload

_CURE = "State that label in the NodePool's template, or select one that Karpenter knows, such as the type."


def explain(spec: Object, pools: Sequence[NodePool]) -> str:
    """Say why no node came for a pod that some pool's labels and taints would let in, or say nothing."""
    for pool in pools:
        if (why := _refusal(spec, pool)) and pool.suiting(spec):
            return why
    return ""


def unlaunched_pods(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Such a pod can still land on a node that came for another pod, or that we added for a DaemonSet."""
    if not any(pool.launch.late for pool in setup.pools):
        return
    every = seating.seats([*workloads, *setup.background], setup.pools)
    launched = {name_of(seat.node) for seat in every if _draws_a_node(seat)}
    judged = set()
    for seat in seating.seats(workloads, setup.pools):
        has_host = name_of(seat.node) in launched
        situation = (id(seat.pod_set), seat.pool.name, has_host)  # Pods that fare alike are judged once.
        if not seat.pod_set.is_daemon and situation not in judged:
            judged.add(situation)
            yield from _of_seat(seat, has_host, setup.pools)
    yield from _of_idle_templates(workloads, setup.pools)


def _draws_a_node(seat: Seat) -> bool:
    return not (seat.pod_set.is_daemon or seat.pool.launch.obstacle(seat.pod["spec"]))


def _of_seat(seat: Seat, has_host: bool, pools: Sequence[NodePool]) -> Iterator[Finding]:
    spec, pool = seat.pod["spec"], seat.pool
    refusal = _refusal(spec, pool)
    why = refusal or _uncertainty(spec, pool)
    if not why or any(_surely_grows(spec, other) for other in pools):
        return
    if refusal and not has_host:
        yield Finding.failure(f"{seat.pod_set} would get no node.", why, about=seat.pod_set.reference)
    else:
        yield _doubt(pool, f"{seat.pod_set} may run only where a node for other pods has room left. {why}")


def _of_idle_templates(workloads: Sequence[Workload], pools: Sequence[NodePool]) -> Iterator[Finding]:
    for workload in workloads:
        for trial in workload.trials:
            if trial.refusal:
                continue
            holding = [pool for pool in pools if _holds(trial.spec, pool)]
            if holding and all(_hindrance(trial.spec, pool) for pool in holding):
                why = _hindrance(trial.spec, holding[0])
                yield _doubt(holding[0], f"{trial.pod_set} has a pod template that may get no node. {why}")


def _doubt(pool: NodePool, sentence: str) -> Finding:
    return Finding.doubt(f"Karpenter/{as_name(pool.name, 63)}", sentence)


def _holds(spec: Object, pool: NodePool) -> bool:
    return any(Fit(spec, node).holds for node in pool.possible_nodes(spec))


def _surely_grows(spec: Object, pool: NodePool) -> bool:
    return len(pool.nodes) < pool.most and not _hindrance(spec, pool) and _holds(spec, pool)


def _hindrance(spec: Object, pool: NodePool) -> str:
    return _refusal(spec, pool) or _uncertainty(spec, pool)


def _refusal(spec: Object, pool: NodePool) -> str:
    if not (required := pool.launch.obstacle(spec)):
        return ""
    return (
        f"It requires {required}, which a node of the pool {pool.name} gets only once it runs, so Karpenter "
        f"launches none for it. {_CURE}"
    )


def _uncertainty(spec: Object, pool: NodePool) -> str:
    """kubernetes-sigs/karpenter pkg/operator/options/options.go has the default of ignore-dra-requests."""
    if pool.launch.skips_claims and spec.get("resourceClaims"):
        return (
            "By default Karpenter launches no node for a pod with a resource claim. Give the NodePool "
            f"{pool.name} `replicas`, or set IGNORE_DRA_REQUESTS to false in a Karpenter that supports them."
        )
    by_term = []
    for term in selectors.alternatives(spec):
        by_term.append([rule for rule in term if rule.key in pool.launch.unsure and not rule.is_met({})])
    if all(by_term):
        return (
            f"It requires {by_term[0][0]}, for which only recent versions of Karpenter launch a node. {_CURE}"
        )
    return ""
