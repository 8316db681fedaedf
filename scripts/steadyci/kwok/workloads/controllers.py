"""Makes Workloads of the objects whose controllers run here, and tells how far each has rolled out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from steadyci.kwok.kube.objects import (
    Object,
    is_being_deleted,
    is_hook,
    is_true,
    job_width,
    lookup,
    node_of,
    owners,
    uid,
)
from steadyci.kwok.workloads.workload import PodSet, Workload

_ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")


def workloads(
    controllers: Sequence[Object], pods: Sequence[Object], failed_creates: Mapping[str, str]
) -> list[Workload]:
    """Return one for each outermost controller and each bare pod."""
    by_id = {uid(controller): controller for controller in controllers}
    sets: dict[str, PodSet] = {}
    for item in (*controllers, *pods):
        if is_being_deleted(item):
            continue
        top = _outermost(item, by_id)
        if uid(top) not in sets:
            template = top if top["kind"] == "Pod" else top["spec"]["template"]
            sets[uid(top)] = PodSet(top, "", template, wanted(top), controller=top)
        pod_set = sets[uid(top)]
        if item["kind"] != "Pod":
            pod_set.blocked = failed_creates.get(uid(item), pod_set.blocked)
        elif not _is_earlier_wave(item, top):
            pod_set.pods.append(item)
    return [Workload(pod_set.owner, [pod_set]) for pod_set in sets.values()]


def with_stand_ins(seen: Sequence[Workload], unserved: Iterable[Workload]) -> list[Workload]:
    """Give each of `unserved` the pods of its stand-ins, which then are no workloads of their own."""
    by_id = {workload.id: workload for workload in seen}
    found = []
    for workload in unserved:
        by_id.pop(workload.id, None)  # A queued or a finished Job's own pods no longer count.
        sets = []
        for pod_set in workload.sets:
            stand_in = by_id.pop(uid(pod_set.controller), None) if pod_set.controller else None
            if stand_in:
                (made,) = stand_in.sets
                pod_set = replace(pod_set, controller=made.controller, pods=made.pods, blocked=made.blocked)
            sets.append(pod_set)
        found.append(replace(workload, sets=sets))
    return [*by_id.values(), *found]


def _outermost(item: Object, controllers: Mapping[str, Object]) -> Object:
    for _ in controllers:  # Owners that form a circle must not hold us for ever.
        parent = next((controllers[key] for key in owners(item) if key in controllers), None)
        if parent is None:
            break
        item = parent
    return item


def _is_earlier_wave(pod: Object, top: Object) -> bool:
    """A pod that has ended gave its room back, so it does not show that its Job's pods fit together."""
    is_running_job = top["kind"] == "Job" and not is_hook(top) and not is_true(top, "Complete")
    return is_running_job and pod["status"].get("phase") == "Succeeded"


def wanted(controller: Object) -> int:
    if controller["kind"] == "DaemonSet":
        return int(controller["status"].get("desiredNumberScheduled", 0))
    if controller["kind"] == "Job":
        return job_width(controller)
    return int(controller["spec"].get("replicas", 1))


def is_observed(controller: Object) -> bool:
    """Return whether Kubernetes has acted on its latest version."""
    return bool(controller["status"].get("observedGeneration", 0) >= controller["metadata"]["generation"])


def is_updated_by_hand(controller: Object) -> bool:
    strategy = controller["spec"].get("updateStrategy") or {}
    return bool(strategy.get("type") == "OnDelete" or lookup(strategy, "rollingUpdate.partition"))


def is_rolled_out(controller: Object) -> bool:
    """Return False while the pods that are there may be those of an earlier version."""
    kind = controller["kind"]
    if kind in ("Pod", "Job"):
        return True
    if not is_observed(controller):
        return False
    if kind not in _ROLLING_KINDS or is_updated_by_hand(controller):
        return True
    field = "updatedNumberScheduled" if kind == "DaemonSet" else "updatedReplicas"
    return bool(controller["status"].get(field, 0) >= wanted(controller))


def is_placed(pod_set: PodSet) -> bool:
    """Return whether it has all its pods, each on a node and none of an earlier version."""
    controller = pod_set.controller
    if controller is None or len(pod_set.pods) < pod_set.replicas:
        return False
    has_spare_pods = controller["kind"] in _ROLLING_KINDS and len(pod_set.pods) > pod_set.replicas
    return not has_spare_pods and all(map(node_of, pod_set.pods)) and is_rolled_out(controller)


def is_surging(pod_set: PodSet) -> bool:
    """Return whether it has pods of a new version beside those of an old one."""
    if pod_set.is_daemon:
        return len(pod_set.pods) > pod_set.replicas
    replica_sets = {key for pod in pod_set.pods for key in owners(pod)}
    return pod_set.owner["kind"] == "Deployment" and len(replica_sets) > 1


def is_available(pod_set: PodSet) -> bool:
    """Return whether its controller knows its pods to be ready. A rollout replaces any other at once."""
    controller = pod_set.controller
    if controller is None or controller["kind"] not in _ROLLING_KINDS:
        return True
    field = "numberAvailable" if pod_set.is_daemon else "availableReplicas"
    return bool(controller["status"].get(field, 0) >= pod_set.replicas)
