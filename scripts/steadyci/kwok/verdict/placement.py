"""The check that every pod has a place on our nodes, and why one has none."""

import re
from collections.abc import Iterator, Sequence

from steadyci.core.text import did_you_mean, join_some, plural
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import SCHEDULER
from steadyci.kwok.kube import errors, selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import name_of
from steadyci.kwok.kube.objects import Object, condition, is_true, node_of, owners
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.verdict import daemonsets, launches, obstacles
from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import PodSet, Workload, pod_sets

_REASONS_SHOWN = 3
_QUOTA_UNCOUNTED = "status unknown for quota"  # This lasts only until the quota's controller has seen it.
_QUOTA_FIX = "This cloud limits that priority class: deploy in kube-system, or add a ResourceQuota for it."
# After its reasons, the scheduler reports on its attempts to make room.
_AFTERTHOUGHT = re.compile(r" (?:preemption:|no new claims|still not schedulable)|(?<=\.) not found")


def unplaced_pods(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    ours = {name_of(node) for node in setup.nodes}
    for workload in workloads:
        for pod_set in pod_sets([workload]):
            reasons = _refusals(pod_set, ours, setup) or _controller_trouble(pod_set, setup)
            if reasons:
                yield Finding.failure(
                    f"{_progress(pod_set, ours)}:",
                    *reasons[:_REASONS_SHOWN],
                    workload.raised_by,
                    _surge_cure(pod_set, setup),
                    about=workload.reference,
                )
            elif not controllers.is_placed(pod_set):
                yield Finding.waiting(workload.reference, f"{_progress(pod_set, ours)}: not yet scheduled.")


def unending_jobs(workloads: Sequence[Workload]) -> str:
    """Return a sentence on the Jobs that a command would wait for in vain, if there are any."""
    jobs = [str(job) for job in workloads if job.item["kind"] == "Job" and not job.is_hook]
    if not jobs:
        return ""
    why = "no container runs here, and only Helm's hooks are marked as finished"
    return f"If it waited for {join_some(jobs, 3)} to complete, leave that out: {why}."


def _progress(pod_set: PodSet, ours: set[str]) -> str:
    if pod_set.owner["kind"] == "Pod":
        return str(pod_set)
    if controllers.is_surging(pod_set):
        return f"{pod_set} is in a rollout, in which a new pod must fit beside the old ones"
    bound = sum(node_of(pod) in ours for pod in pod_set.pods)
    wanted = plural(pod_set.replicas, "stand-in pod" if pod_set.has_stand_ins else "pod")
    return f"{pod_set} has {bound} of {wanted} on our nodes"


def _refusals(pod_set: PodSet, ours: set[str], setup: CaseSetup) -> list[Finding]:
    # A refusal is costly to explain among many types of node, so pods that fare alike are explained once.
    distinct = {_fate(pod): pod for pod in pod_set.pods}
    found = []
    for pod in distinct.values():
        refusal = _misplacement(pod, ours) if node_of(pod) else _refusal(pod, pod_set, setup)
        if refusal and refusal not in found:
            found.append(refusal)
    return found


def _fate(pod: Object) -> tuple[object, ...]:
    scheduled = condition(pod, "PodScheduled")
    said = scheduled.get("status"), scheduled.get("reason"), scheduled.get("message")
    place = node_of(pod), selectors.meant_for(pod["spec"]), pod["status"].get("nominatedNodeName")
    return *owners(pod), said, place


def _misplacement(pod: Object, ours: set[str]) -> Finding | None:
    node = node_of(pod)
    if not is_true(pod, "PodScheduled"):
        return Finding.failure(
            f"It sets nodeName to {node}, which bypasses the scheduler. Use a nodeSelector."
        )
    if node not in ours:
        return Finding.failure(
            f"A pod is on {node}, which steadyci did not make. Select nodes with `type: kwok`."
        )
    return None


def _refusal(pod: Object, pod_set: PodSet, setup: CaseSetup) -> Finding | None:
    """Return why a pod that has no node will get none. It is None while the scheduler may still find one."""
    spec, scheduled = pod["spec"], condition(pod, "PodScheduled")
    scheduler = spec["schedulerName"]
    if setup.private and scheduler not in setup.schedulers:
        hint = did_you_mean(scheduler, setup.schedulers)
        said = f"It asks for the scheduler {scheduler}, which steadyci does not know.{hint}"
        return Finding.failure(said, cures=[f"{SCHEDULER}/{scheduler}"])

    wants_devices = bool(spec.get("resourceClaims"))
    if scheduled.get("reason") not in ("Unschedulable", "SchedulingGated", "SchedulerError"):
        # The scheduler waits in silence for a resource claim that does not exist.
        return Finding.failure(*pod_set.obstacles) if wants_devices and pod_set.obstacles else None
    is_making_room = bool(pod["status"].get("nominatedNodeName"))
    will_try_again = scheduled["reason"] == "SchedulerError" and not wants_devices
    if is_making_room or will_try_again:
        return None

    said = _AFTERTHOUGHT.split(scheduled.get("message", ""))[0]
    missing = errors.missing_objects(said)
    causes = [*map(_lacks, missing), *pod_set.obstacles]
    quoted = f'The scheduler says "{said}"'
    pools = _offered_to(spec, setup.pools)
    if causes and any(Fit(spec, node).holds for pool in pools for node in pool.possible_nodes(spec)):
        return Finding.failure(*causes, quoted)
    no_launch = "" if pod_set.is_daemon else launches.explain(spec, setup.pools)
    return Finding.failure(*causes, quoted, no_launch, obstacles.explain(spec, pools), setup.our_choice(spec))


def _lacks(reference: str) -> Finding:
    kind, name = reference.split("/")
    return Finding.failure(f"It needs the {kind} {name}, which the deploy does not make.", cures=[reference])


def _offered_to(spec: Object, pools: Sequence[NodePool]) -> Sequence[NodePool]:
    """A DaemonSet's pod is meant for one node, so the others are not in its way."""
    name = selectors.meant_for(spec)
    for pool in pools:
        for node in pool.nodes:
            if name_of(node) == name:
                return [NodePool.fixed(pool.name, [node], pool.origin, pool.accelerator)]
    return pools


def _controller_trouble(pod_set: PodSet, setup: CaseSetup) -> list[Finding]:
    """Say why its controller will not make the pods that it lacks."""
    controller = pod_set.controller
    assert controller
    if pod_set.is_daemon and controllers.is_observed(controller) and not pod_set.replicas:
        return daemonsets.matches_no_node(pod_set, setup)
    if controller["kind"] == "Job" and is_true(controller, "Failed"):
        return [Finding.failure(f"It failed: {condition(controller, 'Failed').get('message')}")]

    lacks_pods = len(pod_set.pods) < pod_set.replicas
    if lacks_pods and (controller["spec"].get("suspend") or controller["spec"].get("paused")):
        return [
            Finding.failure("It is suspended or paused, so its pods cannot be tested. Deploy it running.")
        ]

    said = pod_set.blocked
    if said and _QUOTA_UNCOUNTED not in said and (lacks_pods or not controllers.is_rolled_out(controller)):
        fix = _QUOTA_FIX if "quota to match these scopes" in said else ""
        return [Finding.failure(f'Its controller says "{said}"', fix, cures=errors.missing_objects(said))]
    return []


def _surge_cure(pod_set: PodSet, setup: CaseSetup) -> str:
    """Return the cure for a rollout whose new pods would fit, if only the old ones were gone."""
    if not controllers.is_surging(pod_set):
        return ""
    for pod in pod_set.pods:
        if not node_of(pod) and not any(Fit(pod["spec"], node).holds for node in setup.nodes):
            return ""
    return (
        "The old pods keep their room until a new one is ready, so the rollout waits for ever. Set "
        "maxSurge: 0 with maxUnavailable: 1, or keep room for one more pod."
    )
