"""Does for pods on our nodes what KWOK would, so that whatever waits for them goes on. Nothing runs."""

from collections.abc import Collection

from steadyci.core.clock import Clock, Deadline
from steadyci.core.timestamps import format_timestamp
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import JOBS, LONG_AGO, NODES, PODS, Object, is_hook, job_width, owners, uid
from steadyci.kwok.model import DeployState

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


def update_pods(api: Api, deployed: DeployState, nodes: Collection[str]) -> None:
    """Pods become ready and stay so, which keeps their room taken. Only Helm's hooks finish."""
    hooks = {uid(each) for each in (*deployed.workloads, *deployed.pods) if is_hook(each)}
    partial = {uid(each) for each in deployed.workloads if uid(each) in hooks and _lacks_pods(each, deployed)}
    # A Job that was made between the listing of Jobs and that of pods may be a hook. The next look tells.
    held = partial | _unlisted_jobs(deployed)
    for pod in deployed.pods:
        if pod["spec"].get("nodeName") not in nodes:
            continue
        if pod["metadata"].get("deletionTimestamp"):
            api.delete(PODS, {"metadata": {**pod["metadata"], "finalizers": None}})
        elif pod["status"].get("phase") == "Pending" and not held.intersection(owners(pod)):
            finished = bool(hooks.intersection([uid(pod), *owners(pod)]))
            # With an old time, no minReadySeconds is waited out.
            ready = {"status": str(not finished), "lastTransitionTime": LONG_AGO}
            status = {
                "phase": "Succeeded" if finished else "Running",
                "conditions": [{"type": kind, **ready} for kind in ("ContainersReady", "Ready")],
            }
            unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            api.patch(
                f"{PODS.path_of(pod)}/status", {"metadata": unchanged, "status": status}, "strategic-merge"
            )


def _unlisted_jobs(deployed: DeployState) -> set[str]:
    return {
        each["uid"]
        for pod in deployed.pods
        for each in pod["metadata"].get("ownerReferences") or ()
        if (each["apiVersion"], each["kind"]) == (JOBS.api_version, JOBS.kind)
    }.difference(map(uid, deployed.workloads))


def _lacks_pods(job: Object, deployed: DeployState) -> bool:
    """A hook must not pass in waves, so none of its pods ends before all that run at once are placed."""
    placed = (pod for pod in deployed.pods if uid(job) in owners(pod) and pod["spec"].get("nodeName"))
    return sum(1 for _ in placed) < job_width(job)
