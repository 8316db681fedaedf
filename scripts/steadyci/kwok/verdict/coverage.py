"""The checks that a deploy has the pods and the GPUs that the case is meant to test."""

import re
from collections.abc import Iterator, Sequence

from steadyci.core.text import join_some, plural
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import demand, devices, nodes, selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, node_of, uid
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict import daemonsets, seating
from steadyci.kwok.workloads.kinds import HOW_TO_DESCRIBE
from steadyci.kwok.workloads.workload import Maker, PodSet, Workload, pod_sets

_COMMON_LABEL = re.compile(r"kubernetes\.io/(os|arch|zone|region)$|capacity-?type$", re.IGNORECASE)
_ACCELERATOR_LABEL = re.compile(r"gpu|accelerator")


def too_little_tested(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The deploy has no pod, none that needs a GPU node, or fewer GPUs than `min-gpus`."""
    counted = [workload for workload in workloads if not workload.is_hook]
    if not any(node_of(pod) for workload in workloads for pod in workload.pods):
        yield Finding.failure("The deploy made no pod, so nothing was scheduled.")
    elif lack := _lack_of_gpu_pod(counted, setup):
        yield Finding.failure(lack)
        for pod_set in pod_sets(counted):
            if pod_set.is_daemon and pod_set.pods and (why := daemonsets.why_on_no_gpu_node(pod_set, setup)):
                yield Finding.failure(why)
    elif (gpus := max(map(_gpus_held, seating.moments(counted)))) < setup.expected.min_gpus:
        least = setup.expected.min_gpus
        yield Finding.failure(f"The deploy asks for {plural(gpus, 'GPU')}, but min-gpus is {least}.")
    else:
        return
    if hooks := [str(workload) for workload in workloads if workload.is_hook and _gpus_held([workload])]:
        yield Finding.failure(f"Helm's hooks, such as {min(hooks)}, do not count.")
    # What is lacking may lie in a custom resource that shows no sign of pods.
    if names := [str(workload) for workload in workloads if _is_opaque(workload)]:
        yield Finding.failure(f"If an operator makes pods from {join_some(names, 5)}, {HOW_TO_DESCRIBE}.")


def gpus_counted_twice(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The scheduler counts a GPU once as a resource and once as a device, so it may give one out twice."""
    ended = [pod for w in workloads for pod in w.pods if pod["status"].get("phase") == "Succeeded"]
    gpus = max(map(_gpus_held, seating.moments(workloads))) - sum(demand.gpus(pod["spec"]) for pod in ended)
    there = sum(map(nodes.gpus, setup.nodes))
    if gpus > there:
        asked = f"The deploy asks for {gpus} GPUs, in limits and in resource claims"
        yield Finding.failure(f"{asked}, but the nodes have {there}.")


def lost_gpu_requests(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A workload that is held to the GPU nodes and asks for no GPU gets none.

    Beside others that do ask, it may be their helper. It is then doubted only if it is a server that selects
    its nodes by their accelerator.
    """
    if not setup.expected.gpu_pod:
        return
    counted = [workload for workload in workloads if not workload.is_hook]
    any_gets_gpus = any(_gets_gpus(pod["spec"]) for workload in counted for pod in workload.pods)
    for workload in counted:
        if any(_gets_gpus(pod["spec"]) for pod in workload.pods):
            continue
        for pod_set in pod_sets([workload]):
            if pod_set.is_daemon or not _needs_gpu_node(pod_set, setup):
                continue
            is_server = workload.lasts and workload.item["kind"] != "Job"
            if not any_gets_gpus or (is_server and _selects_accelerator(pod_set.spec)):
                yield Finding.doubt(
                    workload.reference,
                    f"{pod_set} can run only on GPU nodes, but asks for no GPU and so is given none. "
                    f"If it needs one, add {_resources(setup)} to its limits.",
                )


def _gets_gpus(spec: Object) -> bool:
    return bool(demand.gpus(spec) or spec.get("resourceClaims") or daemonsets.sees_gpus_unasked(spec))


def _selects_accelerator(spec: Object) -> bool:
    return any(_ACCELERATOR_LABEL.search(rule.key) for term in selectors.alternatives(spec) for rule in term)


def _lack_of_gpu_pod(workloads: Sequence[Workload], setup: CaseSetup) -> str:
    """A DaemonSet that runs everywhere is enough only in a deploy that has nothing but DaemonSets."""
    sets = pod_sets(workloads)
    if not setup.expected.gpu_pod or any(_needs_gpu_node(pod_set, setup) for pod_set in sets):
        return ""
    fix = f"Ask for {_resources(setup)}, select those nodes, or set require-gpu-pod to false."
    accelerated = {name_of(node) for node in setup.nodes if nodes.accelerator(node)}
    daemons = [pod_set for pod_set in sets if pod_set.is_daemon]
    on_gpus = sorted(str(daemon) for daemon in daemons if accelerated & set(map(node_of, daemon.pods)))
    if not on_gpus:
        return (
            f"The case is for an accelerator, but no pod is on an accelerated node by its own request. {fix}"
        )
    others = sorted(str(workload) for workload in workloads if _may_make_other_pods(workload))
    if not others:
        return ""
    return (
        f"Only {join_some(on_gpus, 3)}, which runs everywhere, must be on a GPU node. "
        f"No pod that needs one was placed for {join_some(others, 3)}. {fix}"
    )


def _may_make_other_pods(workload: Workload) -> bool:
    has_other_sets = any(not pod_set.is_daemon for pod_set in workload.sets)
    return bool(has_other_sets or workload.idle or workload.unjudged)


def _resources(setup: CaseSetup) -> str:
    return " or ".join(dict.fromkeys(pool.accelerator for pool in setup.pools if pool.accelerator))


def _is_opaque(workload: Workload) -> bool:
    return workload.maker is Maker.STAND_INS and not workload.is_known_kind and not workload.unjudged


def _gpus_held(workloads: Sequence[Workload]) -> int:
    """Count those that come through the device plugin, and those that come through resource claims."""
    in_limits = sum(demand.gpus(pod["spec"]) for workload in workloads for pod in workload.pods)
    claims = {uid(claim): claim for workload in workloads for claim in workload.device_claims}
    return in_limits + demand.allocated_gpus(claims.values())


def _needs_gpu_node(pod_set: PodSet, setup: CaseSetup) -> bool:
    """The scheduler puts any pod on a roomy GPU node, so only one that no system node would suit counts."""
    placed = next(filter(node_of, pod_set.pods), None)
    if placed is None:
        return False
    spec = pod_set.spec if pod_set.is_daemon else placed["spec"]  # A DaemonSet's pod names its node.
    if demand.gpus(placed["spec"]):
        return True
    if _suits_system_nodes(spec, setup):
        return False
    return any(Fit(spec, node).is_let_in for node in setup.possible_nodes(spec) if nodes.accelerator(node))


def _suits_system_nodes(spec: Object, setup: CaseSetup) -> bool:
    """Where a user's cluster has no node without accelerators, its other nodes stand for one."""
    system = [node for node in setup.possible_nodes(spec) if not nodes.accelerator(node)]
    if not system:
        own_pools = [pool for pool in setup.pools if pool.origin == "cluster"]
        system = [_plain(node) for pool in own_pools for node in pool.possible_nodes(spec)]
    return any(Fit(spec, node).is_right_kind for node in system)


def _plain(node: Node) -> Node:
    """Return the node less all that tells it from any other."""
    labels = {key: value for key, value in node["metadata"]["labels"].items() if _COMMON_LABEL.search(key)}
    room = {name: left for name, left in node["status"]["allocatable"].items() if not devices.is_gpu(name)}
    return {"metadata": {"name": "", "labels": labels}, "status": {"allocatable": room}}
