"""Does for pods on our nodes what KWOK would, so that whatever waits for them goes on. Nothing runs."""

from collections.abc import Collection

from steadyci.core.clock import Clock, Deadline
from steadyci.core.timestamps import format_timestamp
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import (
    JOBS,
    LONG_AGO,
    NODES,
    PODS,
    Object,
    identity,
    is_being_deleted,
    node_of,
)
from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import Look, PodSet, Workload, pod_sets

HEARTBEAT = 15.0


class Heartbeat:
    """Keeps nodes reporting in. Without KWOK, a cluster taints one that is silent for 40 s as unreachable."""

    def __init__(self, api: Api, clock: Clock, nodes: Collection[str]) -> None:
        self._api = api
        self._clock = clock
        self._nodes = nodes
        self._next = Deadline(clock, HEARTBEAT)

    def beat(self) -> None:
        """Report the nodes as ready, if a report is due."""
        if self._next.left:
            return
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": format_timestamp(self._clock.now())}
        for name in self._nodes:
            self._api.patch(
                f"{NODES.path(name=name)}/status", {"status": {"conditions": [ready]}}, "strategic-merge"
            )
        self._next = Deadline(self._clock, HEARTBEAT)


def update_pods(api: Api, look: Look, nodes: Collection[str], *, start_all: bool) -> None:
    """Pods become ready and stay so, which keeps their room taken. Only Helm's hooks finish.

    Each start is costly. So without `start_all`, only the pods start that a hook or a rollout waits for.
    """
    for pod in look.pods:
        if node_of(pod) in nodes and is_being_deleted(pod):
            api.delete(PODS, {"metadata": {**pod["metadata"], "finalizers": None}})
    for workload in look.workloads:
        for pod_set in pod_sets([workload]):
            if _is_held_back(workload, pod_set):
                continue
            if start_all or workload.is_hook or not controllers.is_placed(pod_set):
                for pod in pod_set.pods:
                    if node_of(pod) in nodes and pod["status"].get("phase") == "Pending":
                        _start(api, pod, finished=workload.is_hook)


def _is_held_back(workload: Workload, pod_set: PodSet) -> bool:
    if workload.is_hook:  # It must not pass in waves, so no pod ends before all that run at once are placed.
        return len(list(filter(node_of, pod_set.pods))) < pod_set.replicas
    # A Job that was made between the listing of Jobs and that of pods may be a hook. The next look tells.
    references = workload.item["metadata"].get("ownerReferences") or ()
    has_job = any((ref["apiVersion"], ref["kind"]) == (JOBS.api_version, JOBS.kind) for ref in references)
    return workload.item["kind"] == PODS.kind and has_job


def _start(api: Api, pod: Object, *, finished: bool) -> None:
    # With an old time, no minReadySeconds is waited out.
    ready = {"status": str(not finished), "lastTransitionTime": LONG_AGO}
    status = {
        "phase": "Succeeded" if finished else "Running",
        "conditions": [{"type": kind, **ready} for kind in ("ContainersReady", "Ready")],
    }
    unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
    api.patch(f"{PODS.path_of(pod)}/status", {"metadata": unchanged, "status": status}, "strategic-merge")


def reschedule(api: Api, pod: Object) -> None:
    """Send a pod back to the scheduler as a new one. We make it again if no controller would."""
    if pod["metadata"].get("finalizers"):  # Or its Job would count it as a failure.
        api.patch(PODS.path_of(pod), {"metadata": {"finalizers": None}})
    api.delete(PODS, {"metadata": {**pod["metadata"], "finalizers": None}})
    if not any(owner.get("controller") for owner in pod["metadata"].get("ownerReferences") or ()):
        spec = {key: value for key, value in pod["spec"].items() if key not in ("nodeName", "overhead")}
        api.create(PODS, {"metadata": identity(pod), "spec": spec})
