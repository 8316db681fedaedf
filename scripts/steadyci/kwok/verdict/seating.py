"""Which pod sits on which node, for the checks and for the report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.core.text import join_some, plural
from steadyci.kwok.kube import demand, nodes
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, node_of
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.workloads.workload import PodSet, Workload, pod_sets


class Placed(NamedTuple):
    node: str
    node_type: str
    pod: str
    gpus: int


class Seat(NamedTuple):
    """A pod that holds room on one of our nodes."""

    pod_set: PodSet
    pod: Object
    node: Node
    pool: NodePool


class PoolUse(NamedTuple):
    """The nodes of a pool that a deploy needs, and the workloads on them, both in words."""

    pool: str
    nodes: str
    workloads: str


def placed(workloads: Sequence[Workload], ours: Sequence[Node]) -> list[Placed]:
    types = {name_of(node): nodes.instance_type(node) for node in ours}
    found = []
    for workload in workloads:
        for pod in filter(node_of, workload.pods):
            name = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
            found.append(
                Placed(node_of(pod), types.get(node_of(pod), "not ours"), name, demand.gpus(pod["spec"]))
            )
    return sorted(found)


def seats(workloads: Iterable[Workload], pools: Sequence[NodePool]) -> list[Seat]:
    places = {name_of(node): (node, pool) for pool in pools for node in pool.nodes}
    found = []
    for pod_set in pod_sets(workloads):
        for pod in pod_set.pods:
            if node_of(pod) in places and pod["status"].get("phase") not in ("Succeeded", "Failed"):
                found.append(Seat(pod_set, pod, *places[node_of(pod)]))
    return found


def moments(workloads: Sequence[Workload]) -> list[list[Workload]]:
    """Return each group that runs at one time: those that last, alone and with each of the others."""
    lasting = [workload for workload in workloads if workload.lasts]
    return [lasting, *([*lasting, workload] for workload in workloads if not workload.lasts)]


def needed_nodes(taken: Iterable[Seat]) -> list[Node]:
    """A node that holds only DaemonSets' pods is not one that the deploy needs."""
    by_name = {name_of(seat.node): seat.node for seat in taken if not seat.pod_set.is_daemon}
    return list(by_name.values())


def pool_use(workloads: Sequence[Workload], pools: Sequence[NodePool]) -> list[PoolUse]:
    every = seats(workloads, pools)
    found = []
    for pool in pools:
        if own := [seat for seat in every if seat.pool is pool]:
            counts = Counter(str(seat.pod_set) for seat in own)
            listed = [f"{name} ({plural(count, 'pod')})" for name, count in counts.items()]
            found.append(PoolUse(pool.name, count_types(needed_nodes(own)), join_some(listed, 20)))
    return found


def count_types(listed: Sequence[Node]) -> str:
    counts = Counter(map(nodes.instance_type, listed))
    return join_some(f"{count} x {kind}" for kind, count in counts.items())
