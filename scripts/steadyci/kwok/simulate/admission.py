"""Does what a cloud's admission does and the API server in use does not: it adds tolerations and a quota."""

from collections.abc import Sequence

from steadyci.core.errors import Refused
from steadyci.kwok.kube import demand, fit, selectors
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.nodes import ARCH_LABEL
from steadyci.kwok.kube.objects import DAEMONSETS, PODS, QUOTAS, Object, node_of, uid
from steadyci.kwok.pools.clouds import Cloud

_ARM = {"key": ARCH_LABEL, "operator": "Equal", "value": "arm64", "effect": "NoSchedule"}


def tolerations(spec: Object, cloud: Cloud, *, is_pod: bool) -> list[Object]:
    """Return the spec's own, with those that the cloud adds.

    ExtendedResourceToleration acts on pods alone, which is too late for a DaemonSet's choice of nodes.
    """
    due = []
    if is_pod and cloud.admission.resource_tolerations:
        extended = [name for name in demand.requests(spec) if "/" in name]
        due += [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in extended]
    if cloud.arm_toleration and _selects_arm(spec):
        due.append(_ARM)
    missing = [toleration for toleration in due if not fit.tolerates(spec, toleration)]
    return [*spec.get("tolerations", ()), *missing]


def _selects_arm(spec: Object) -> bool:
    rules = [rule for term in selectors.alternatives(spec) for rule in term]
    return any(rule.key == ARCH_LABEL and rule.operator == "In" and "arm64" in rule.values for rule in rules)


def admit(api: Api, cloud: Cloud, items: Sequence[Object]) -> bool:
    """Patch the DaemonSets and the unbound pods that lack some. Return whether there were any."""
    patched = False
    for item in items:
        is_pod = item["kind"] == PODS.kind
        if not is_pod and item["kind"] != DAEMONSETS.kind:
            continue
        template = item if is_pod else item["spec"]["template"]
        if node_of(template):
            continue
        due = tolerations(template["spec"], cloud, is_pod=is_pod)
        if due == template["spec"].get("tolerations", []):
            continue
        unchanged = {"uid": uid(item), "resourceVersion": item["metadata"]["resourceVersion"]}
        change: Object = {"spec": {"tolerations": due}}
        if is_pod:
            path = PODS.path_of(item)
        else:
            path, change = DAEMONSETS.path_of(item), {"spec": {"template": change}}
        if api.patch(path, {"metadata": unchanged, **change}):
            restore_managers(api, path, item)
        patched = True
    return patched


def restore_managers(api: Api, path: str, before: Object) -> None:
    """Give the fields that we patched back to their managers, since what admission changes has no other.

    Otherwise the next server-side apply would conflict with us. `before` is the object as it was.
    """
    managers = before["metadata"].get("managedFields") or []
    if not any(manager.get("operation") == "Apply" for manager in managers):
        return
    try:
        api.patch(path, {"metadata": {"uid": uid(before), "managedFields": managers}})
    except Refused as error:
        if error.status != 422:  # The name has passed to another object.
            raise


def admit_system_pods(api: Api, cloud: Cloud) -> None:
    """Where critical pods need a quota, kube-system has one. We set its status, so that no pod waits."""
    if classes := list(cloud.admission.quota_classes):
        scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": classes}]}
        metadata, hard = {"name": "gcp-critical-pods", "namespace": "kube-system"}, {"pods": "1G"}
        quota = {"metadata": metadata, "spec": {"hard": hard, "scopeSelector": scope}}
        api.create(QUOTAS, quota)
        api.patch(f"{QUOTAS.path_of(quota)}/status", {"status": {"hard": hard, "used": {"pods": "0"}}})
