"""The checks that a deploy has the pods and the GPUs that the case is meant to test."""

import re
from collections.abc import Iterator, Sequence

from steadyci.core.text import join_some, plural
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import demand, devices, nodes
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, node_of, uid
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict import daemonsets, seating
from steadyci.kwok.workloads.kinds import HOW_TO_DESCRIBE
from steadyci.kwok.workloads.workload import Maker, PodSet, Workload, pod_sets

_COMMON_LABEL = re.compile(r"kubernetes\.io/(os|arch|zone|region)$|capacity-?type$", re.IGNORECASE)


def too_little_tested(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The deploy has no pod, none that needs a GPU node, or fewer GPUs than `min-gpus`."""
    lack = _missing_pods(workloads, setup)
    if lack:
        yield Finding.failure(lack)
        for pod_set in pod_sets(workloads):
            if pod_set.is_daemon and pod_set.pods:
                kept_off = daemonsets.kept_off_gpu_nodes(pod_set, setup.pools)
                if kept_off:
                    yield Finding.failure(kept_off)
    elif (gpus := max(map(_gpus_held, seating.moments(workloads)))) < setup.expected.min_gpus:
        least = setup.expected.min_gpus
        yield Finding.failure(f"The deploy asks for {plural(gpus, 'GPU')}, but min-gpus is {least}.")
    else:
        return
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


def only_daemons_on_gpus(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A DaemonSet that runs everywhere meets `require-gpu-pod`, and may hide a GPU request that was lost."""
    if not setup.expected.gpu_pod:
        return
    on_gpus = [pod_set for pod_set in pod_sets(workloads) if _has_gpu_pod(pod_set.pods, setup)]
    others = [str(pod_set) for pod_set in pod_sets(workloads) if not pod_set.is_daemon]
    if on_gpus and others and all(_runs_everywhere(pod_set, setup) for pod_set in on_gpus):
        yield Finding.doubt(
            on_gpus[0].reference,
            f"Only {join_some(map(str, on_gpus), 3)}, which runs everywhere, must be on a GPU node. "
            f"No GPU is asked for by {join_some(others, 3)}. Set require-gpu-pod to false if none is needed.",
        )


def _missing_pods(workloads: Sequence[Workload], setup: CaseSetup) -> str:
    pods = [pod for workload in workloads for pod in workload.pods if node_of(pod)]
    if not pods:
        return "The deploy made no pod, so nothing was scheduled."
    if setup.expected.gpu_pod and not _has_gpu_pod(pods, setup):
        resources = " or ".join(dict.fromkeys(pool.accelerator for pool in setup.pools if pool.accelerator))
        return (
            "The case is for an accelerator, but no pod is on an accelerated node, unless by chance. "
            f"Ask for {resources}, select those nodes, or set require-gpu-pod to false."
        )
    return ""


def _is_opaque(workload: Workload) -> bool:
    return workload.maker is Maker.STAND_INS and not workload.is_known_kind and not workload.unjudged


def _gpus_held(workloads: Sequence[Workload]) -> int:
    """Count those that come through the device plugin, and those that come through resource claims."""
    in_limits = sum(demand.gpus(pod["spec"]) for workload in workloads for pod in workload.pods)
    claims = {uid(claim): claim for workload in workloads for claim in workload.device_claims}
    return in_limits + demand.allocated_gpus(claims.values())


def _has_gpu_pod(pods: Sequence[Object], setup: CaseSetup) -> bool:
    """The scheduler puts any pod on a roomy GPU node, so only one that no system node would suit counts."""
    accelerated = {name_of(node) for node in setup.nodes if nodes.accelerator(node)}
    specs = [pod["spec"] for pod in pods if node_of(pod) in accelerated]
    return any(map(demand.gpus, specs)) or not all(_suits_system_nodes(spec, setup) for spec in specs)


def _runs_everywhere(pod_set: PodSet, setup: CaseSetup) -> bool:
    return pod_set.is_daemon and _suits_system_nodes(pod_set.spec, setup)


def _suits_system_nodes(spec: Object, setup: CaseSetup) -> bool:
    """Where a user's cluster has no node without accelerators, its other nodes stand for one."""
    system = [node for node in setup.possible_nodes(spec) if not nodes.accelerator(node)]
    if not system:
        system = [_plain(pool.nodes[0]) for pool in setup.pools if pool.origin == "cluster" and pool.nodes]
    return any(Fit(spec, node).is_right_kind for node in system)


def _plain(node: Node) -> Node:
    """Return the node less all that tells it from any other."""
    labels = {key: value for key, value in node["metadata"]["labels"].items() if _COMMON_LABEL.search(key)}
    room = {name: left for name, left in node["status"]["allocatable"].items() if not devices.is_gpu(name)}
    return {"metadata": {"name": "", "labels": labels}, "status": {"allocatable": room}}
