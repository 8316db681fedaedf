"""Judges where the scheduler put a deploy's pods."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from steadyci.core.text import did_you_mean, join_some, plural
from steadyci.kwok.kube import demand, devices, fit, nodes
from steadyci.kwok.kube.errors import missing_objects
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import (
    Object,
    annotations,
    condition,
    is_hook,
    job_width,
    lookup,
    owners,
    title,
    uid,
)
from steadyci.kwok.model import COUNT, SCHEDULER, CaseSetup, DeployState, NodePool, Problem, stands_for
from steadyci.kwok.verdict import daemonsets, obstacles

_QUOTA_UNCOUNTED = "status unknown for quota"  # This lasts only until the quota's controller has seen it.
_QUOTA_FIX = " This cloud limits that priority class: deploy in kube-system, or add a ResourceQuota for it."
# After its reasons, the scheduler reports on its attempts to make room.
_AFTERTHOUGHT = re.compile(r" (?:preemption:|no new claims|still not schedulable)|(?<=\.) not found")
_COMMON_LABEL = re.compile(r"kubernetes\.io/(os|arch|zone|region)$|capacity-?type$", re.IGNORECASE)


class Placed(NamedTuple):
    node: str
    pod: str
    gpus: str


class Bound(NamedTuple):
    """A pod with its outermost workload, its node and that node's pool."""

    top: Object
    pod: Object
    node: Node
    pool: NodePool


class PoolUse(NamedTuple):
    """The nodes of a pool that a deploy needs, and the workloads on them, both in words."""

    pool: str
    nodes: str
    workloads: str


class Placement(NamedTuple):
    """`problems` will not mend by themselves; `waiting` may."""

    problems: list[Problem]
    waiting: list[str]
    placed: list[Placed]
    has_gpu_pod: bool


def judge(deployed: DeployState, setup: CaseSetup) -> Placement:
    by_id = {uid(each): each for each in deployed.workloads}
    blocked = {
        uid(outermost(by_id[key], by_id)): why for key, why in deployed.blocked.items() if key in by_id
    }
    grouped = groups(deployed)
    live = [pod for _, pods in grouped for pod in pods]
    placed = sorted(_placed(pod) for pod in live if pod["spec"].get("nodeName"))
    waiting = ["The cluster is still acting on the deploy."] if deployed.changing or deployed.growing else []
    found = Placement([], waiting, placed, has_gpu_pod(live, setup.pools))
    for top, pods in grouped:
        _judge_group(top, pods, blocked.get(uid(top), ""), deployed, setup, found)
    return found


def groups(deployed: DeployState) -> list[tuple[Object, list[Object]]]:
    """Return each outermost workload and each bare pod, with its pods that are not being deleted."""
    by_id = {uid(each): each for each in deployed.workloads}
    found: dict[str, tuple[Object, list[Object]]] = {}
    for item in (*deployed.workloads, *deployed.pods):
        if not item["metadata"].get("deletionTimestamp"):
            top = outermost(item, by_id)
            _, pods = found.setdefault(uid(top), (top, []))
            if item["kind"] == "Pod":
                pods.append(item)
    return list(found.values())


def has_gpu_pod(pods: Sequence[Object], pools: Sequence[NodePool]) -> bool:
    """The scheduler puts any pod on a roomy GPU node, so only one that no system node would suit counts."""
    accelerated = {name_of(node) for pool in pools for node in pool.nodes if _is_accelerated(node, pool)}
    there = [pod for pod in pods if pod["spec"].get("nodeName") in accelerated]
    return any(demand.gpus(pod["spec"]) for pod in there) or any(
        not any(fit.accepts(pod, node) for node in system_nodes(pools, pod["spec"])) for pod in there
    )


def system_nodes(pools: Sequence[NodePool], spec: Object) -> list[Node]:
    """Return the nodes without accelerators that the pools have or could add.

    Where a user's cluster has none, its other nodes stand for them, less all that tells them from any node.
    """
    found = [node for pool in pools for node in pool.possible(spec) if not _is_accelerated(node, pool)]
    return found or [_plain(node) for pool in pools if pool.origin == "cluster" for node in pool.nodes[:1]]


def _is_accelerated(node: Node, pool: NodePool) -> bool:
    return bool(nodes.accelerator(node) if pool.growth else pool.accelerator)


def _plain(node: Node) -> Node:
    labels = {key: value for key, value in node["metadata"]["labels"].items() if _COMMON_LABEL.search(key)}
    room = {name: each for name, each in node["status"]["allocatable"].items() if not devices.is_gpu(name)}
    return {"metadata": {"name": "", "labels": labels}, "status": {"allocatable": room}}


def bound(deployed: DeployState, pools: Sequence[NodePool]) -> list[Bound]:
    """Return the pods that hold room on our nodes."""
    places = {name_of(node): (node, pool) for pool in pools for node in pool.nodes}
    return [
        Bound(top, pod, *places[pod["spec"]["nodeName"]])
        for top, pods in groups(deployed)
        for pod in pods
        if pod["spec"].get("nodeName") in places and pod["status"].get("phase") not in ("Succeeded", "Failed")
    ]


def pool_use(deployed: DeployState, pools: Sequence[NodePool]) -> list[PoolUse]:
    """A node that holds only DaemonSets' pods is not one that the deploy needs."""
    found, every = [], bound(deployed, pools)
    for pool in pools:
        if own := [each for each in every if each.pool is pool]:
            needed = {name_of(each.node): each.node for each in own if each.top["kind"] != "DaemonSet"}
            counts = Counter(name(each.top) for each in own)
            listed = join_some(
                (f"{workload} ({plural(count, 'pod')})" for workload, count in counts.items()), 20
            )
            found.append(PoolUse(pool.name, count_types(list(needed.values())), listed))
    return found


def count_types(listed: Sequence[Node]) -> str:
    return join_some(f"{count} x {kind}" for kind, count in Counter(map(nodes.instance_type, listed)).items())


def name(top: Object) -> str:
    """Return what the user knows a workload as."""
    return stands_for(top) or title(top)


def unending_jobs(deployed: DeployState) -> list[str]:
    """Return a sentence on the Jobs that a command would wait for in vain, if there are any."""
    jobs = [title(each) for each in deployed.workloads if each["kind"] == "Job" and not is_hook(each)]
    why = "no container runs here, and only Helm's hooks are marked as finished"
    return [f"If it waited for {join_some(jobs, 3)} to complete, leave that out: {why}."] if jobs else []


def outermost(item: Object, workloads: Mapping[str, Object]) -> Object:
    """Return the workload that an object belongs to, such as a pod's Deployment; or else the object."""
    for _ in range(len(workloads)):
        parent = next((workloads[key] for key in owners(item) if key in workloads), None)
        if parent is None:
            break
        item = parent
    return item


def _placed(pod: Object) -> Placed:
    metadata, spec = pod["metadata"], pod["spec"]
    return Placed(
        spec["nodeName"], f"{metadata['namespace']}/{metadata['name']}", str(demand.gpus(spec) or "")
    )


def _judge_group(
    top: Object,
    pods: Sequence[Object],
    blocked: str,
    deployed: DeployState,
    setup: CaseSetup,
    found: Placement,
) -> None:
    ours = {name_of(node) for node in setup.nodes}
    bound = sum(pod["spec"].get("nodeName") in ours for pod in pods)
    # A refusal is costly to explain among many types of node, so pods that fare alike are explained once.
    distinct = {_fate(pod, deployed): pod for pod in pods}
    refusals = (_refusal(pod, deployed, ours, setup) for pod in distinct.values())
    reasons = list({each.text: each for each in refusals if each.text}.values())
    if deployed.growing and not reasons:
        return
    if (why := Problem.of(*reasons[:3]) if reasons else _stuck(top, len(pods), blocked, setup)).text:
        raised = deployed.raised.get(name(top).partition(" (")[0], "")
        found.problems.append(
            Problem.of(f"{_progress(top, pods, bound)}:", why, raised, _surge_cure(top, pods, setup))
        )
    elif not _is_placed(top, pods, bound):
        found.waiting.append(f"{_progress(top, pods, bound)}: not yet scheduled.")


def _is_placed(top: Object, pods: Sequence[Object], bound: int) -> bool:
    return bound >= max(_wanted(top), len(pods)) and _rolled_out(top) and not _has_spare_pods(top, pods)


def without_placed(deployed: DeployState) -> DeployState:
    """Leave out the pods of the workloads that have all their pods on nodes. A hook's have yet to end."""
    placed = {
        uid(pod)
        for top, pods in groups(deployed)
        if not is_hook(top) and _is_placed(top, pods, sum("nodeName" in pod["spec"] for pod in pods))
        for pod in pods
    }
    return deployed._replace(pods=[pod for pod in deployed.pods if uid(pod) not in placed])


def _fate(pod: Object, deployed: DeployState) -> tuple[object, ...]:
    spec, scheduled = pod["spec"], condition(pod, "PodScheduled")
    said = [scheduled.get(key) for key in ("status", "reason", "message")]
    place = spec.get("nodeName"), fit.meant_for(spec), pod["status"].get("nominatedNodeName")
    return *owners(pod), *said, *place, deployed.obstacles.get(uid(pod), Problem()).text


def _progress(top: Object, pods: Sequence[Object], bound: int) -> str:
    if top["kind"] == "Pod":
        return title(top)
    if stands_for(top):
        return (
            f"{name(top)} has {bound} of {plural(int(annotations(top)[COUNT]), 'stand-in pod')} on our nodes"
        )
    if _is_rolling(top, pods):
        return f"{title(top)} is in a rollout, in which a new pod must fit beside the old ones"
    return f"{title(top)} has {bound} of {plural(_wanted(top), 'pod')} on our nodes"


def _is_rolling(top: Object, pods: Sequence[Object]) -> bool:
    if top["kind"] == "DaemonSet":
        return len(pods) > _wanted(top)
    return top["kind"] == "Deployment" and len({key for pod in pods for key in owners(pod)}) > 1


def _has_spare_pods(top: Object, pods: Sequence[Object]) -> bool:
    """Pods that an upgrade is about to remove must not count for the new version."""
    return top["kind"] in ("Deployment", "StatefulSet", "DaemonSet") and len(pods) > _wanted(top)


def _surge_cure(top: Object, pods: Sequence[Object], setup: CaseSetup) -> str:
    waiting = (pod["spec"] for pod in pods if not pod["spec"].get("nodeName"))
    if not (_is_rolling(top, pods) and all(any(fit.fits(e, node) for node in setup.nodes) for e in waiting)):
        return ""
    return (
        "The old pods keep their room until a new one is ready, so the rollout waits for ever. Set "
        "maxSurge: 0 with maxUnavailable: 1, use the strategy Recreate, or keep room for one more pod."
    )


def _refusal(pod: Object, deployed: DeployState, ours: Collection[str], setup: CaseSetup) -> Problem:
    spec, scheduled = pod["spec"], condition(pod, "PodScheduled")
    if node := spec.get("nodeName"):
        if scheduled.get("status") != "True":
            return Problem(f"It sets nodeName to {node}, which bypasses the scheduler. Use a nodeSelector.")
        said = f"A pod is on {node}, which steadyci did not make. Select nodes with `type: kwok`."
        return Problem("" if node in ours else said)
    scheduler = spec["schedulerName"]
    if setup.private and scheduler not in ("default-scheduler", *setup.cloud.admission.schedulers):
        hint = did_you_mean(scheduler, ("default-scheduler", *setup.cloud.admission.schedulers))
        said = f"It asks for the scheduler {scheduler}, which steadyci does not know.{hint}"
        return Problem(said, [f"{SCHEDULER}/{scheduler}"])
    if deployed.growing:
        return Problem()
    obstacle = deployed.obstacles.get(uid(pod), Problem())
    if scheduled.get("reason") not in ("Unschedulable", "SchedulingGated", "SchedulerError"):
        # The scheduler waits in silence for a resource claim that does not exist.
        return obstacle if spec.get("resourceClaims") else Problem()
    if pod["status"].get("nominatedNodeName") or (
        scheduled["reason"] == "SchedulerError" and not spec.get("resourceClaims")
    ):
        return Problem()
    said = _AFTERTHOUGHT.split(scheduled.get("message", ""))[0]
    quoted = Problem(f'The scheduler says "{said}"', missing_objects(said))
    return Problem.of(
        quoted, obstacle, obstacles.explain(spec, _offered_to(pod, setup.pools)), setup.our_choice(spec)
    )


def _offered_to(pod: Object, pools: Sequence[NodePool]) -> Sequence[NodePool]:
    """A DaemonSet's pod is meant for one node, so the others are not in its way."""
    named = fit.meant_for(pod["spec"])
    narrowed = [
        pool._replace(nodes=[node for node in pool.nodes if name_of(node) == named], growth=None)
        for pool in pools
    ]
    return narrowed if any(pool.nodes for pool in narrowed) else pools


def _wanted(top: Object) -> int:
    if top["kind"] == "DaemonSet":
        return int(top["status"].get("desiredNumberScheduled", 0))
    if top["kind"] == "Job":
        return job_width(top)
    return int(top["spec"].get("replicas", 1))


def _seen(top: Object) -> bool:
    """Return whether its controller has acted on its latest version."""
    return bool(top["status"].get("observedGeneration", 0) >= top["metadata"]["generation"])


def _stuck(top: Object, pods: int, blocked: str, setup: CaseSetup) -> Problem:
    if top["kind"] == "DaemonSet" and _seen(top) and not _wanted(top):
        if daemonsets.why_idle(top, setup.possible_nodes, setup.expected.allow_idle):
            return Problem()
        fix = f"If it may be idle, add `allow-idle: {top['metadata']['name']}`."
        spec = daemonsets.template(top)
        return Problem.of(
            "It matches no node.", obstacles.explain(spec, setup.pools), setup.our_choice(spec), fix
        )
    if top["kind"] == "Job" and (failed := condition(top, "Failed")).get("status") == "True":
        return Problem(f"It failed: {failed.get('message')}")
    if pods < _wanted(top) and (top["spec"].get("suspend") or top["spec"].get("paused")):
        return Problem("It is suspended or paused, so its pods cannot be tested. Deploy it running.")
    if blocked and _QUOTA_UNCOUNTED not in blocked and (pods < _wanted(top) or not _rolled_out(top)):
        fix = _QUOTA_FIX if "quota to match these scopes" in blocked else ""
        return Problem(f'Its controller says "{blocked}"{fix}', missing_objects(blocked))
    return Problem()


def _rolled_out(top: Object) -> bool:
    """Return False while the pods that are there may be those of an earlier version."""
    kind, status = top["kind"], top["status"]
    if kind in ("Pod", "Job"):
        return True
    if is_updated_by_hand(top) or kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        return _seen(top)
    updated = status.get("updatedNumberScheduled" if kind == "DaemonSet" else "updatedReplicas", 0)
    return _seen(top) and updated >= _wanted(top)


def is_updated_by_hand(top: Object) -> bool:
    strategy = top["spec"].get("updateStrategy") or {}
    return bool(strategy.get("type") == "OnDelete" or lookup(strategy, "rollingUpdate.partition"))


def is_available(deployed: DeployState) -> bool:
    """Return whether the controllers know their pods to be ready. A rollout replaces any other at once."""
    return all(
        top["status"].get("availableReplicas", top["status"].get("numberAvailable", 0)) >= _wanted(top)
        for top, _ in groups(deployed)
        if top["kind"] in ("Deployment", "StatefulSet", "DaemonSet")
    )
