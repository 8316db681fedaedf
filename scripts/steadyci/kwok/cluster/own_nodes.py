"""Puts our nodes in a cluster and takes them out. A node without our label is never touched.

Kubernetes deletes a pod whose node has gone, so we take care that nobody's pod is on one of ours.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence

from steadyci.core.clock import Deadline, poll
from steadyci.core.errors import Dependency, Failed, Unavailable
from steadyci.core.text import format_duration, join_some
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import NO_NODES, OWNER, OWNER_LABEL, Node, name_of
from steadyci.kwok.kube.objects import (
    DAEMONSETS,
    NODES,
    PODS,
    Object,
    condition,
    identity,
    labels,
    owners,
    title,
)

_ROUND_LABEL = "steadyci/round"


def _is_ours(node: Node) -> bool:
    return bool(labels(node).get(OWNER_LABEL) == OWNER)


def our_nodes(api: Api) -> dict[str, Node]:
    return {name_of(node): node for node in api.items(NODES, labelSelector=f"{OWNER_LABEL}={OWNER}")}


def _pods_on(api: Api, names: Collection[str]) -> list[Object]:
    return [pod for pod in api.items(PODS) if pod["spec"].get("nodeName") in names]


def _is_expendable(pod: Object) -> bool:
    """A DaemonSet's pod exists only for its node. One that is being deleted waits only for a kubelet."""
    owner_kinds = [owner["kind"] for owner in pod["metadata"].get("ownerReferences") or ()]
    return DAEMONSETS.kind in owner_kinds or "deletionTimestamp" in pod["metadata"]


def _is_irreplaceable(pod: Object) -> bool:
    """A controller would make any other again, on a node that is real."""
    return not owners(pod) and not _is_expendable(pod)


def _would_take(pod: Object, node: Node) -> bool:
    fit = Fit(pod["spec"], node)
    return fit.is_let_in and fit.is_right_kind


def refuse_to_endanger_pods(api: Api, nodes: Sequence[Node]) -> None:
    """Raise if someone's pod is on a node that these would replace, or would land on one of them."""
    present = api.items(NODES, brief=True)
    _refuse_taken_names(present, nodes)
    names = {name_of(node) for node in (*filter(_is_ours, present), *nodes)}
    pods = [pod for pod in api.items(PODS) if not _is_expendable(pod)]
    _refuse_bound([pod for pod in pods if pod["spec"].get("nodeName") in names])
    waiting = [
        pod for pod in pods if not pod["spec"].get("nodeName") and pod["status"].get("phase") == "Pending"
    ]
    if takers := [title(pod) for pod in waiting if any(_would_take(pod, node) for node in nodes)]:
        raise Failed(
            f"{join_some(takers)} waits for a node and would take one of ours, where it would never run. "
            "Delete it, keep it off nodes with the taint kwok.x-k8s.io/node, or use another cluster."
        )


def _refuse_bound(pods: Sequence[Object]) -> None:
    if pods:
        raise Failed(
            f"{join_some(map(title, pods))} is on one of our nodes and would be lost with it, so the nodes "
            "were not replaced. Delete it or the workload that made it, or use another cluster."
        )


def _refuse_taken_names(present: Sequence[Node], nodes: Sequence[Node]) -> None:
    foreign = {name_of(node) for node in present if not _is_ours(node)}
    if taken := sorted(foreign.intersection(map(name_of, nodes))):
        raise Failed(
            f"The cluster has nodes named {join_some(taken)} that steadyci did not make, so nothing was "
            "changed. Delete them, or use another cluster."
        )


def replace(api: Api, nodes: Sequence[Node]) -> int:
    """Return how many nodes were removed. A node that is only applied over would keep its old capacity."""
    present = api.items(NODES, brief=True)
    _refuse_taken_names(present, nodes)
    removed = sum(map(_is_ours, present))
    if removed:
        _refuse_bound(remove(api))
    for node in nodes:
        made = api.create(NODES, node) or api.call("GET", NODES.path_of(node))
        if not _is_ours(made):
            raise Failed(f"Something else has just made a node named {name_of(node)}. Use another cluster.")
        if made["spec"].get("taints", []) != node["spec"]["taints"]:  # Admission marks new nodes not ready.
            api.patch(NODES.path_of(node), {"spec": node["spec"]})
    return removed


def remove(api: Api) -> list[Object]:
    """Delete our nodes. One that holds an irreplaceable pod is only cordoned; return those pods."""
    ours = our_nodes(api)
    if not ours:
        return []
    for node in ours.values():  # A cordon would not stop a pod that tolerates every taint.
        api.patch(f"{NODES.path_of(node)}/status", {"status": {"allocatable": {"pods": "0"}}})
    in_use = {pod["spec"]["nodeName"] for pod in _pods_on(api, ours) if _is_irreplaceable(pod)}
    for name in ours.keys() - in_use:
        api.delete(NODES, ours[name])

    pods = _pods_on(api, ours)  # The scheduler may have been about to bind one.
    for pod in filter(_is_expendable, pods):  # Or it would take up room on the next node of that name.
        api.delete(PODS, {"metadata": {**pod["metadata"], "finalizers": None}})
    irreplaceable = list(filter(_is_irreplaceable, pods))
    for name in {pod["spec"]["nodeName"] for pod in irreplaceable}:
        _keep_cordoned(api, ours[name])
    return irreplaceable


def _keep_cordoned(api: Api, node: Node) -> None:
    """Make the node again if it has just been deleted."""
    api.create(NODES, {**node, "metadata": identity(node)})
    api.patch(NODES.path_of(node), {"spec": {"unschedulable": True}})


def delete_pods(api: Api) -> None:
    """Delete whatever is on our nodes. This is only for a cluster that nothing else uses."""
    if ours := our_nodes(api):
        for pod in _pods_on(api, ours):
            api.delete(PODS, pod)


def await_scheduler(
    api: Api,
    last: Node | None,
    namespace: str,
    deadline: Deadline,
    pause: Callable[[], None],
    pod_labels: Mapping[str, str],
) -> None:
    """Wait until the scheduler has seen the last node, and so would not judge by the ones it replaced.

    With no last node, wait until it has seen that there is none.
    """
    mark = {_ROUND_LABEL: os.urandom(8).hex()}
    if last:
        api.patch(NODES.path_of(last), {"metadata": {"labels": mark}})
    wanted = _plain_pod(f"steadyci-probe-{mark[_ROUND_LABEL]}", namespace, mark)
    wanted["metadata"]["labels"] = pod_labels
    pod = api.create(PODS, wanted) or api.call("GET", PODS.path_of(wanted))

    def has_seen() -> bool:
        pod.update(api.call("GET", PODS.path_of(wanted)))
        said = condition(pod, "PodScheduled").get("message", "")
        if not last and said and NO_NODES not in said:  # It would not look at this pod again by itself.
            api.delete(PODS, pod)
            pod.update(api.create(PODS, wanted))
        return bool(pod["spec"].get("nodeName")) if last else NO_NODES in said

    try:
        if not poll(has_seen, deadline, pause):
            said = condition(pod, "PodScheduled").get("message", "Is a scheduler running?")
            message = (
                f"{api.name} did not schedule a plain pod in {format_duration(deadline.seconds)}. {said}"
            )
            raise Unavailable(Dependency.CLUSTER, message)
    finally:
        api.delete(PODS, pod)


def _plain_pod(name: str, namespace: str, selector: dict[str, str]) -> Object:
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "nodeSelector": selector,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "probe", "image": "never-pulled", "securityContext": restricted}],
        },
    }
