"""Saves a failed case's pods, events and nodes, for whoever must find out why.

Only the fields that decide where a pod goes are saved. Any other may hold a secret that we cannot recognise.
"""

import contextlib
import os
from collections.abc import Iterable

from steadyci.core import files
from steadyci.core.redactor import Redactor
from steadyci.kwok.cluster import own_nodes
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import EVENTS, PODS, WORKLOADS, Object, uid

_METADATA = ("name", "namespace", "uid", "labels", "ownerReferences", "creationTimestamp")
_POD_SPEC = (
    *("nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "os"),
    *("schedulerName", "schedulingGates", "priority", "priorityClassName", "preemptionPolicy"),
    *("runtimeClassName", "overhead", "resources", "resourceClaims", "hostNetwork", "serviceAccountName"),
)
_CONTAINER = ("name", "image", "resources", "ports", "restartPolicy")
_VOLUME = ("name", "persistentVolumeClaim")
_POD_STATUS = ("phase", "conditions", "nominatedNodeName", "qosClass")
_EVENT = ("involvedObject", "type", "reason", "count", "eventTime", "lastTimestamp", "reportingComponent")


def save(cluster: Cluster, folder: str, redactor: Redactor) -> None:
    """Write YAML, because the gate reads every JSON file among the results."""
    api = cluster.api
    new = cluster.inventory.made_since([item for kind in (*WORKLOADS, PODS) for item in api.items(kind)])
    made = cluster.made_by_deploy(new)
    ids = {uid(item) for item in made}
    events = [event for event in api.items(EVENTS) if event["involvedObject"].get("uid") in ids]
    saved = {
        "pods": [_pod(item) for item in made if item["kind"] == PODS.kind],
        "events": [_event(event, redactor) for event in events],
        "nodes": [_node(node) for node in own_nodes.our_nodes(api).values()],
    }
    for name, items in saved.items():
        listed = {"apiVersion": "v1", "kind": "List", "items": items}
        files.write_atomic(os.path.join(folder, f"{name}.yaml"), kubeyaml.dump(redactor.redact_value(listed)))


def discard(folder: str) -> None:
    """Remove what an earlier failure of a case left, now that it passes."""
    with contextlib.suppress(OSError):
        for name in ("pods", "events", "nodes"):
            os.unlink(os.path.join(folder, f"{name}.yaml"))
        os.rmdir(folder)


def _pod(pod: Object) -> Object:
    spec = _only(pod["spec"], _POD_SPEC)
    for field, kept in (("initContainers", _CONTAINER), ("containers", _CONTAINER), ("volumes", _VOLUME)):
        if field in pod["spec"]:
            spec[field] = [_only(entry, kept) for entry in pod["spec"][field]]
    return {**_header(pod), "spec": spec, "status": _only(pod["status"], _POD_STATUS)}


def _event(event: Object, redactor: Redactor) -> Object:
    return {**_header(event), **_only(event, _EVENT), "message": redactor.quote(event.get("message", ""))}


def _node(node: Object) -> Object:
    return {**_header(node), "spec": node["spec"], "status": node["status"]}


def _header(item: Object) -> Object:
    return {"apiVersion": "v1", "kind": item["kind"], "metadata": _only(item["metadata"], _METADATA)}


def _only(item: Object, fields: Iterable[str]) -> Object:
    return {field: item[field] for field in fields if field in item}
