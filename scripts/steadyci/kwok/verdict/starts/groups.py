"""How many GPUs a container has, and how many the pods that work with it have."""

from typing import NamedTuple

from steadyci.kwok.kube import devices, quantities
from steadyci.kwok.kube.objects import Object, as_mapping, group_of, lookup, mappings_in

# One rank takes one device of these vendors. A TPU's or a Neuron's chip may hold several.
_VENDORS = ("nvidia", "amd")


class ServerGroup(NamedTuple):
    """One replica of a LeaderWorkerSet."""

    size: int
    gpus: int

    @property
    def variables(self) -> dict[str, str]:
        """kubernetes-sigs/lws pkg/utils/pod/pod_utils.go gives this to each container."""
        return {"LWS_GROUP_SIZE": str(self.size)}


def of(item: Object) -> ServerGroup | None:
    if (group_of(item), item["kind"]) != ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"):
        return None
    described = as_mapping(lookup(item, "spec.leaderWorkerTemplate"))
    size = described.get("size") or 1
    if not isinstance(size, int):
        return None
    worker = lookup(described, "workerTemplate.spec")
    leader = lookup(described, "leaderTemplate.spec") or worker
    return ServerGroup(size, pod_gpus(leader) + (size - 1) * pod_gpus(worker))


def pod_gpus(spec: object) -> int:
    return sum(map(container_gpus, mappings_in(lookup(spec, "containers"))))


def container_gpus(container: Object) -> int:
    """Devices that come through a resource claim are not counted."""
    asked = as_mapping(lookup(container, "resources.requests"))
    asked = asked | as_mapping(lookup(container, "resources.limits"))
    amounts = [amount for name, amount in asked.items() if devices.vendor_of(str(name)) in _VENDORS]
    return int(sum(map(quantities.amount, amounts)))
