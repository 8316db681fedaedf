"""Creates the objects that the input `assume` says the real cluster has."""

from collections.abc import Iterator, Sequence

from steadyci.core.errors import Failed, Refused
from steadyci.gate.finding import Finding
from steadyci.kwok import facts
from steadyci.kwok.assumed import DRA, GPU_OPERATOR, Assumed
from steadyci.kwok.kube import claims
from steadyci.kwok.kube.api import Api, Create
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import (
    CLAIMS,
    DEVICE_CLAIMS,
    DRA_API,
    NAMESPACES,
    Object,
    Resource,
    lookup,
    node_of,
)
from steadyci.kwok.pools import nvidia
from steadyci.kwok.workloads.workload import PodSet

RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
SLICES = Resource(DRA_API, "ResourceSlice", "resourceslices", namespaced=False)
DEVICE_CLASSES = Resource(DRA_API, "DeviceClass", "deviceclasses", namespaced=False)
CLAIM_TEMPLATES = Resource(DRA_API, "ResourceClaimTemplate", "resourceclaimtemplates")


def _assumed(assumed: Assumed, nodes: Sequence[Node]) -> Iterator[tuple[Resource, Object]]:
    """Yield only what the API server or the scheduler looks for. An assumed Secret need not exist."""
    runtimes = nvidia.vendor().runtime_classes if assumed.has(GPU_OPERATOR) else []
    for name in dict.fromkeys([*runtimes, *assumed.names(RUNTIME_CLASSES.kind)]):
        yield RUNTIME_CLASSES, {"metadata": {"name": name}, "handler": "assumed"}
    for name in assumed.names(PRIORITY_CLASSES.kind):
        if not name.startswith("system-"):
            yield PRIORITY_CLASSES, {"metadata": {"name": name}, "value": 0}
    for name in assumed.names(NAMESPACES.kind):
        yield NAMESPACES, {"metadata": {"name": name}}
    if assumed.has(DRA):
        for node in nodes:
            for resource_slice in nvidia.resource_slices(node):
                yield SLICES, resource_slice


def install(create: Create, assumed: Assumed, nodes: Sequence[Node]) -> None:
    for resource, item in _assumed(assumed, nodes):
        try:
            create(resource, item)
        except Refused as error:
            fix = "It needs Kubernetes 1.34 or later." if resource == SLICES else "Correct it."
            said = f"Input assume names a {resource.kind} that the cluster refuses: {error.detail or error}."
            raise Failed(f"{said} {fix}") from None


def publish_devices(create: Create, assumed: Assumed, node: Node) -> None:
    """Do for a node that is added later what `install` did for the first ones."""
    if assumed.has(DRA):
        for resource_slice in nvidia.resource_slices(node):
            create(SLICES, resource_slice)


class OnDemand:
    """Makes an assumed object once a pod waits for it.

    Until then its namespace is unknown, and the deploy may yet make it.
    """

    def __init__(self, api: Api, create: Create, assumed: Assumed) -> None:
        self._api = api
        self._create = create
        self._assumed = assumed
        self._created = False

    def tend(self, sets: Sequence[PodSet]) -> bool:
        """Return whether it made anything. What a pod waits for and is not assumed becomes an obstacle."""
        self._created = False
        for pod_set in sets:
            for pod in pod_set.pods:
                if node_of(pod):
                    continue
                self._volume_claims(pod)
                for wish in pod["spec"].get("resourceClaims") or ():
                    if obstacle := self._devices(pod, wish):
                        pod_set.obstruct(obstacle)
                        break
        return self._created

    def _volume_claims(self, pod: Object) -> None:
        for namespace, name in claims.mounted(pod):
            if self._assumed.has(f"{CLAIMS.kind}/{name}"):
                room = {"requests": {"storage": "1Gi"}}
                spec = {"accessModes": ["ReadWriteMany"], "storageClassName": "", "resources": room}
                self._make(CLAIMS, {"metadata": {"name": name, "namespace": namespace}, "spec": spec})

    def _devices(self, pod: Object, wish: Object) -> Finding | None:
        namespace, is_template = pod["metadata"]["namespace"], "resourceClaimTemplateName" in wish
        resource = CLAIM_TEMPLATES if is_template else DEVICE_CLAIMS
        name = wish["resourceClaimTemplateName" if is_template else "resourceClaimName"]
        if stored := self._api.call("GET", resource.path(namespace, name), allow=(404,)):
            return self._device_classes(stored["spec"]["spec"] if is_template else stored["spec"])
        if self._assumed.has(f"{resource.kind}/{name}") or (
            is_template and self._is_promised(namespace, name)
        ):
            empty: Object = {"spec": {}} if is_template else {}  # It asks for no device.
            self._make(resource, {"metadata": {"name": name, "namespace": namespace}, "spec": empty})
            return None
        said = f"It needs the {resource.kind} {name}, which the deploy does not make."
        return Finding.failure(said, cures=[f"{resource.kind}/{name}"] if is_template else [])

    def _is_promised(self, namespace: str, name: str) -> bool:
        """Return whether a driver would make this claim template, as NVIDIA's does for a ComputeDomain."""
        makers = facts.load("kinds")["claim-template-makers"]
        for resource in self._api.resources():
            if field := makers.get(f"{resource.api_version.rpartition('/')[0]}/{resource.kind}"):
                listed = self._api.call("GET", resource.path(namespace), allow=(403, 404)).get("items") or ()
                return any(lookup(maker, field) == name for maker in listed)
        return False

    def _device_classes(self, claim_spec: Object) -> Finding | None:
        """Make each assumed class that the claim names. Return the first obstacle among the others."""
        names = []
        for request in lookup(claim_spec, "devices.requests") or ():
            choices = request.get("firstAvailable") or [request["exactly"]]
            names += [choice["deviceClassName"] for choice in choices]
        obstacles = [self._device_class(name) for name in dict.fromkeys(names)]
        return next(filter(None, obstacles), None)

    def _device_class(self, name: str) -> Finding | None:
        exists = self._api.call("GET", DEVICE_CLASSES.path(name=name), allow=(404,))
        is_nvidias = name in nvidia.vendor().device_classes
        if is_nvidias and self._assumed.has(DRA):
            if not exists:
                self._make(DEVICE_CLASSES, nvidia.device_class(name))
            return None
        if not exists:
            said = f"It needs the DeviceClass {name}, which the deploy does not make."
            return Finding.failure(said, cures=[DRA] if is_nvidias else [])
        if not self._api.items(SLICES, brief=True):
            return Finding.failure("No driver publishes devices here.", cures=[DRA])
        return None

    def _make(self, resource: Resource, item: Object) -> None:
        self._created |= bool(self._create(resource, item))
