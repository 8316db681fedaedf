"""Creates the objects that the input `assume` says the real cluster has."""

from collections.abc import Iterator, Sequence

from steadyci.core.errors import Failed, Refused
from steadyci.kwok import facts
from steadyci.kwok.hardware import nvidia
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
    uid,
)
from steadyci.kwok.model import DRA, GPU_OPERATOR, Assumed, Problem

RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
SLICES = Resource(DRA_API, "ResourceSlice", "resourceslices", namespaced=False)
DEVICE_CLASSES = Resource(DRA_API, "DeviceClass", "deviceclasses", namespaced=False)
CLAIM_TEMPLATES = Resource(DRA_API, "ResourceClaimTemplate", "resourceclaimtemplates")


def _assumed(assumed: Assumed, nodes: Sequence[Node]) -> Iterator[tuple[Resource, Object]]:
    """Yield only what the API server or the scheduler looks for. An assumed Secret need not exist."""
    runtimes = nvidia.NVIDIA.runtime_classes if assumed.has(GPU_OPERATOR) else []
    for name in dict.fromkeys([*runtimes, *assumed.names(RUNTIME_CLASSES.kind)]):
        yield RUNTIME_CLASSES, {"metadata": {"name": name}, "handler": "assumed"}
    for name in assumed.names(PRIORITY_CLASSES.kind):
        if not name.startswith("system-"):
            yield PRIORITY_CLASSES, {"metadata": {"name": name}, "value": 0}
    for name in assumed.names(NAMESPACES.kind):
        yield NAMESPACES, {"metadata": {"name": name}}
    for node in nodes if assumed.has(DRA) else ():
        yield from ((SLICES, each) for each in nvidia.resource_slices(node))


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
    for each in nvidia.resource_slices(node) if assumed.has(DRA) else ():
        create(SLICES, each)


class OnDemand:
    """Makes an assumed object once a pod waits for it. Until then its namespace is unknown, and the deploy
    may yet make it. `obstacles` says, by a pod's id, what it waits for that is not assumed."""

    def __init__(self, api: Api, create: Create, assumed: Assumed) -> None:
        self._api = api
        self._create = create
        self._assumed = assumed
        self._created = False
        self.obstacles: dict[str, Problem] = {}

    def tend(self, pods: Sequence[Object]) -> bool:
        """Return whether it made anything."""
        self._created, self.obstacles = False, {}
        for pod in pods:
            if not pod["spec"].get("nodeName"):
                self._volume_claims(pod)
                said = (self._devices(pod, each) for each in pod["spec"].get("resourceClaims") or ())
                if obstacle := next(filter(None, said), None):
                    self.obstacles[uid(pod)] = obstacle
        return self._created

    def _volume_claims(self, pod: Object) -> None:
        for namespace, name in claims.mounted(pod):
            if self._assumed.has(f"{CLAIMS.kind}/{name}"):
                room = {"requests": {"storage": "1Gi"}}
                spec = {"accessModes": ["ReadWriteMany"], "storageClassName": "", "resources": room}
                self._make(CLAIMS, {"metadata": {"name": name, "namespace": namespace}, "spec": spec})

    def _devices(self, pod: Object, wish: Object) -> Problem | None:
        namespace, is_template = pod["metadata"]["namespace"], "resourceClaimTemplateName" in wish
        resource = CLAIM_TEMPLATES if is_template else DEVICE_CLAIMS
        name = wish["resourceClaimTemplateName" if is_template else "resourceClaimName"]
        stored = self._api.call("GET", resource.path(namespace, name), allow=(404,))
        is_assumed = self._assumed.has(f"{resource.kind}/{name}")
        if not stored and (is_assumed or (is_template and self._is_promised(namespace, name))):
            empty: Object = {"spec": {}} if is_template else {}  # It asks for no device.
            self._make(resource, {"metadata": {"name": name, "namespace": namespace}, "spec": empty})
            return None
        if not stored:
            cures = [f"{resource.kind}/{name}"] if is_template else []
            return Problem(f"It needs the {resource.kind} {name}, which the deploy does not make.", cures)
        spec = stored["spec"]["spec"] if is_template else stored["spec"]
        requests = lookup(spec, "devices.requests") or ()
        choices = [choice for each in requests for choice in each.get("firstAvailable") or [each["exactly"]]]
        said = [
            self._device_class(name) for name in dict.fromkeys(each["deviceClassName"] for each in choices)
        ]
        return next(filter(None, said), None)

    def _is_promised(self, namespace: str, name: str) -> bool:
        """Return whether a driver would make this claim template, as NVIDIA's does for a ComputeDomain."""
        makers = facts.load("kinds")["claim-template-makers"]
        for resource in self._api.resources():
            if field := makers.get(f"{resource.api_version.rpartition('/')[0]}/{resource.kind}"):
                listed = self._api.call("GET", resource.path(namespace), allow=(403, 404)).get("items") or ()
                return any(lookup(each, field) == name for each in listed)
        return False

    def _device_class(self, name: str) -> Problem | None:
        exists = self._api.call("GET", DEVICE_CLASSES.path(name=name), allow=(404,))
        cures = [DRA] if name in nvidia.NVIDIA.device_classes else []
        if cures and self._assumed.has(DRA):
            if not exists:
                self._make(DEVICE_CLASSES, nvidia.device_class(name))
            return None
        if not exists:
            return Problem(f"It needs the DeviceClass {name}, which the deploy does not make.", cures)
        published = self._api.items(SLICES, brief=True)
        return None if published else Problem("No driver publishes devices here.", [DRA])

    def _make(self, resource: Resource, item: Object) -> None:
        self._created |= bool(self._create(resource, item))
