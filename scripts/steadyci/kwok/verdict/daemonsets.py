"""What it means when a DaemonSet has no pod on some nodes, or on any."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok.kube import selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node, accelerator
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.verdict import obstacles
from steadyci.kwok.workloads.workload import PodSet, Workload, pod_sets

_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")


class _Tainted(NamedTuple):
    """Nodes that a DaemonSet selects, and those of their taints that it does not tolerate."""

    nodes: Sequence[Node]
    taints: Sequence[Object]


def absent_daemons(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    for pod_set in pod_sets(workloads):
        if not pod_set.is_daemon:
            continue
        if not pod_set.pods:
            yield Finding.note(pod_set.reference, f"{pod_set} is idle: {_why_idle(pod_set, setup)}.")
        elif finding := kept_off_gpu_nodes(pod_set, setup.pools):
            yield finding


def matches_no_node(daemon: PodSet, setup: CaseSetup) -> list[Finding]:
    """Return the failure of a DaemonSet that wants no pod, unless it is meant to be idle."""
    if _why_idle(daemon, setup):
        return []
    fix = f"If it may be idle, add `allow-idle: {daemon.owner['metadata']['name']}`."
    why = obstacles.explain(daemon.spec, setup.pools)
    return [Finding.failure("It matches no node.", why, setup.our_choice(daemon.spec), fix)]


def kept_off_gpu_nodes(daemon: PodSet, pools: Sequence[NodePool]) -> Finding | None:
    """Say which taints keep it off all GPU nodes that it selects. If it nearly tolerates one, doubt it."""
    spec = daemon.spec
    selected = []
    for pool in pools:
        for node in filter(accelerator, pool.possible_nodes(spec)):
            fit = Fit(spec, node)
            if not fit.unmet_labels:
                selected.append(_Tainted(pool.nodes or [node], fit.untolerated_taints))
    nearest = min(selected, key=lambda tainted: len(tainted.taints), default=None)
    if nearest is None or not nearest.taints:
        return None
    why = " ".join(obstacles.explain_taint(spec, taint, nearest.nodes) for taint in nearest.taints)
    said = f"{daemon} runs on no GPU node. {why}"
    if any(obstacles.near_toleration(spec, taint) for taint in nearest.taints):
        return Finding.doubt(daemon.reference, said)
    return Finding.note(daemon.reference, said)


def _why_idle(daemon: PodSet, setup: CaseSetup) -> str:
    """Return why it is right for this DaemonSet to match no node, or nothing if that is a fault."""
    name, namespace = daemon.owner["metadata"]["name"], daemon.owner["metadata"]["namespace"]
    spellings = (name, f"{namespace}/{name}", f"daemonset/{name}")
    if any(fnmatchcase(spelling, pattern) for spelling in spellings for pattern in setup.expected.allow_idle):
        return "allow-idle names it"
    if _runs_on(daemon.spec, "windows") and not _runs_on(daemon.spec, "linux"):
        return "it is for Windows nodes"
    for node in setup.possible_nodes({}):
        if key := _switched_off(daemon.spec, selectors.labels_of(node)):
            return f'the label {key} is "false" until someone switches it on'
    return ""


def _runs_on(spec: Object, system: str) -> bool:
    return selectors.allows(spec, dict.fromkeys(_OS_LABELS, system))


def _switched_off(spec: Object, labels: dict[str, str]) -> str:
    """Return a label that keeps the pod off, if only labels do that are "false" and would do as "true"."""
    for term in selectors.alternatives(spec):
        unmet = [rule for rule in term if not rule.is_met(labels)]
        if unmet and all(
            labels.get(rule.key) == "false" and rule.is_met({rule.key: "true"}) for rule in unmet
        ):
            return unmet[0].key
    return ""
