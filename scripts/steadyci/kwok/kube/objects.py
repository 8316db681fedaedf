"""Kubernetes' objects as the API server gives them, and the kinds that we know by name."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote

Object = dict[str, Any]

CONTROLLER_MANAGER = "kube-controller-manager"  # Kubernetes' own controllers write under this name.
LONG_AGO = "2020-01-01T00:00:00Z"


class Kind(NamedTuple):
    api_version: str
    name: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def full_name(self) -> str:
        """It is the same for every version of a kind, as one definition is."""
        return f"{self.group}/{self.name}"


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True
    removable: bool = True

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = ["namespaces", namespace] if namespace and self.namespaced else []
        parts = "/".join(quote(part, safe="") for part in (*scope, self.plural, name) if part)
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}/{parts}"

    def path_of(self, item: Object) -> str:
        return self.path(item["metadata"].get("namespace", ""), item["metadata"]["name"])


NODES = Resource("v1", "Node", "nodes", namespaced=False)
NAMESPACES = Resource("v1", "Namespace", "namespaces", namespaced=False)
PODS = Resource("v1", "Pod", "pods")
EVENTS = Resource("v1", "Event", "events")
CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False
)
SECRETS = Resource("v1", "Secret", "secrets")
CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
SERVICES = Resource("v1", "Service", "services")
QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
DRA_API = "resource.k8s.io/v1"
DEVICE_CLAIMS = Resource(DRA_API, "ResourceClaim", "resourceclaims")
CRON_JOBS = Resource("batch/v1", "CronJob", "cronjobs")
AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
JOBS = Resource("batch/v1", "Job", "jobs")
DAEMONSETS = Resource("apps/v1", "DaemonSet", "daemonsets")
STATEFULSETS = Resource("apps/v1", "StatefulSet", "statefulsets")
REPLICASETS = Resource("apps/v1", "ReplicaSet", "replicasets")
CONTROLLER_REVISIONS = Resource("apps/v1", "ControllerRevision", "controllerrevisions")
WORKLOADS = (
    Resource("apps/v1", "Deployment", "deployments"),
    DAEMONSETS,
    STATEFULSETS,
    JOBS,
    REPLICASETS,
    Resource("v1", "ReplicationController", "replicationcontrollers"),
)


def uid(item: Object) -> str:
    return str(item["metadata"]["uid"])


def owners(item: Object) -> list[str]:
    return [owner["uid"] for owner in item["metadata"].get("ownerReferences") or []]


def owner_of_kind(item: Object, kind: str) -> str:
    """Return the id of the object's owner of that kind, or nothing."""
    for owner in item["metadata"].get("ownerReferences") or ():
        if owner["kind"] == kind:
            return str(owner["uid"])
    return ""


def is_being_deleted(item: Object) -> bool:
    return bool(item["metadata"].get("deletionTimestamp"))


def node_of(pod: Object) -> str:
    """Return the name of the pod's node, or nothing while it has none."""
    return str(pod["spec"].get("nodeName") or "")


def is_live(pod: Object) -> bool:
    """Return whether the pod holds room on its node, or will once it has one."""
    return pod["status"].get("phase") in ("Pending", "Running") and not is_being_deleted(pod)


def condition(item: Object, kind: str) -> Object:
    """Return the object's condition of that type, which is empty when it has none."""
    conditions: list[Object] = lookup(item, "status.conditions") or []
    for found in conditions:
        if found["type"] == kind:
            return found
    return {}


def is_true(item: Object, kind: str) -> bool:
    """Return whether the object's condition of that type holds."""
    return condition(item, kind).get("status") == "True"


def title(item: Object) -> str:
    metadata = item["metadata"]
    name = metadata.get("name") or metadata.get("generateName")
    return f"{item['kind']} {'/'.join(filter(None, (metadata.get('namespace'), name)))}"


def short_title(item: Object) -> str:
    """Return `Kind/name`, by which a doubt and the input `assume` know an object."""
    return f"{item['kind']}/{item['metadata']['name']}"


def identity(item: Object) -> Object:
    """Return the metadata with which an object is written anew."""
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    return {key: value for key, value in item["metadata"].items() if key in kept}


def labels(item: Object) -> Object:
    return item["metadata"].get("labels") or {}


def annotations(item: Object) -> Object:
    return item["metadata"].get("annotations") or {}


def is_hook(item: Object) -> bool:
    return item["kind"] in ("Job", "Pod") and "helm.sh/hook" in annotations(item)


def job_width(job: Object) -> int:
    """Return how many pods a Job runs at once."""
    spec = job["spec"]
    return int(min(spec["parallelism"], spec.get("completions", spec["parallelism"])))


def group_of(item: Object) -> str:
    return str(item.get("apiVersion", "")).rpartition("/")[0]


def lookup(value: Any, path: str) -> Any:
    """Return None when a part of the dotted path is missing."""
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_list(value: object) -> list[Any]:
    """This and the next two read a field that nothing has checked. A value of another type reads as empty."""
    return value if isinstance(value, list) else []


def as_mapping(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def mappings_in(value: object) -> list[Object]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_name(text: str, limit: int) -> str:
    """Return the text as a legal name or label value."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:limit].strip("-")
