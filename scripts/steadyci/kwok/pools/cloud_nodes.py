"""Derives a node's room, labels and taints from its machine type and its cloud's rules in data/nodes.yaml."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.kube import devices, quantities
from steadyci.kwok.kube.nodes import CONTROL_PLANE_LABEL, REGION_LABEL, ZONE_LABEL
from steadyci.kwok.pools import catalog, nvidia
from steadyci.kwok.pools.catalog import AcceleratorModel, MachineType
from steadyci.kwok.pools.node_pool import Caveat
from steadyci.kwok.pools.node_spec import NodeGpus, NodeSpec

MEBIBYTE, GIBIBYTE = 2**20, 2**30
DISK = "ephemeral-storage"
# Every EKS node has it: kubernetes/cloud-provider-aws pkg/providers/v1/well_known_labels.go
ZONE_ID_LABEL = "topology.k8s.aws/zone-id"
LARGE_DISK = 1024 * GIBIBYTE  # A pool whose disk is not stated gets this one, with a caveat.
_DRIVER = "580.126.09"
_DRIVER_MAJOR, _DRIVER_MINOR, _ = _DRIVER.split(".")
_EVICTION_MEMORY, _EVICTION_DISK = 100 * MEBIBYTE, 0.1
_REGIONS = {"eks": "us-east-1", "gke": "us-central1", "aks": "eastus", "oke": "us-ashburn-1", "lke": "us-ord"}


class Kubelet(NamedTuple):
    """What a pool changes of the kubelet's settings. Amounts are in cores and bytes, by resource.

    An eviction threshold below 1 is a share of the capacity.
    """

    max_pods: int = 0
    pods_per_core: int = 0
    kube_reserved: Mapping[str, float] = {}
    system_reserved: Mapping[str, float] = {}
    eviction: Mapping[str, float] = {}

    def taken(self, resource: str, capacity: float, reserve: float, eviction: float) -> float:
        """Return what pods do not get. `reserve` and `eviction` are the cloud's defaults."""
        threshold = self.eviction.get(resource, eviction)
        if threshold < 1:
            threshold *= capacity
        return self.kube_reserved.get(resource, reserve) + self.system_reserved.get(resource, 0) + threshold


class NodeOptions(NamedTuple):
    """`pool` is empty unless the cloud manages the pool, and so names it and caps its pods.

    `disk` is in bytes. `reported` is an autoscaler's own estimate of the share of the memory that Linux sees.
    """

    pool: str = ""
    spot: bool = False
    disk: int = LARGE_DISK
    efa: bool = False
    kubelet: Kubelet = Kubelet()
    reported: float = 0


def rules(service: str) -> dict[str, Any]:
    found: dict[str, Any] = facts.load("nodes").get(service, {})
    return found


def zone_labels(service: str) -> list[str]:
    return [ZONE_LABEL, *rules(service).get("zone-labels", ())]


def region_labels(service: str) -> list[str]:
    return [REGION_LABEL, *rules(service).get("region-labels", ())]


def own_labels(service: str, vendor: str) -> set[str]:
    """Return the keys that the cloud itself gives the nodes with this vendor's accelerators."""
    return set(rules(service).get(vendor, {}).get("labels", ()))


def zone_ids(region: str) -> list[str]:
    """Return three of AWS's, such as `apse1-az1`. Which zone has which differs from account to account."""
    short = re.sub("north|south|east|west|central|gov", lambda word: word[0][0], region[:56])
    return [f"{short.replace('-', '')}-az{number}" for number in (1, 2, 3)]


def default_region(service: str) -> str:
    return _REGIONS.get(service, "local")


def default_zones(service: str, region: str) -> list[str]:
    """Return three zones, spelled as the provider spells them. Akamai's regions have none of their own."""
    stem = region[:56]
    return {
        "eks": [f"{stem}{letter}" for letter in "abc"],
        "aks": [f"{stem}-{number}" for number in (1, 2, 3)],
        "oke": [f"{stem.upper().removesuffix('-1')}-AD-{number}" for number in (1, 2, 3)],
        "lke": [region],
    }.get(service, [f"{stem}-{letter}" for letter in "abc"])


def machine(kind: MachineType, options: NodeOptions) -> NodeSpec:
    """It has the labels of discovery too."""
    sections = _sections(kind, options)
    uncut = {"pods": str(_pods(kind, options)), **_efa(kind, options), **_accelerators(kind)}
    huge_pages = float(quantities.amount(uncut.get("hugepages-2Mi")))
    capacity = {
        "cpu": str(kind.cores),
        "memory": _size(kind.memory * MEBIBYTE * (options.reported or 1)),
        DISK: _size(options.disk),
    }
    allocatable = {
        "cpu": f"{_millicores_left(kind, options.kubelet)}m",
        "memory": _mebibytes(_memory_left(kind, options) - huge_pages),
        DISK: _mebibytes(_disk_left(kind.service, options.disk, options.kubelet)),
    }
    return NodeSpec(
        instance_type=kind.name,
        arch=kind.arch,
        os_image=rules(kind.service).get("os-image", "Linux"),
        capacity=capacity | uncut,
        allocatable=allocatable | uncut,
        gpu=_gpus(kind, kind.model) if kind.model else None,
        region="",
        zones=[],
        labels=_labels(kind, options, sections),
        taints=[taint for section in sections for taint in section.get("taints", ())],
    )


def after_reserve(service: str, profile: NodeSpec) -> dict[str, str]:
    """Return the cores and memory that the cloud would leave of a profile's capacity, if it keeps some."""
    if "core-reserve" not in rules(service):
        return {}
    cores = math.ceil(quantities.amount(profile.capacity["cpu"]))
    memory = quantities.amount(profile.capacity["memory"]) // MEBIBYTE
    listed = catalog.types(service).get(profile.instance_type.lower())
    kind = MachineType(service, profile.instance_type, cores, memory, profile.arch)
    if listed:
        kind = kind._replace(row=listed.row)
    left = machine(kind, NodeOptions("managed")).allocatable
    return {"cpu": left["cpu"], "memory": left["memory"]}


def large_disk(service: str, pool: str, cores: int, cure: str) -> list[Caveat]:
    """Return the caveat of a pool to which we gave a larger disk than the cloud does by default."""
    if "default-disk" not in rules(service):
        return []
    size = _stepped(rules(service)["default-disk"], cores)
    room = _disk_left(service, size * GIBIBYTE, Kubelet()) // GIBIBYTE
    said = f"The large boot disk is steadyci's choice, and {service}'s default is {size} GiB. {cure}"
    return [Caveat(f"Disk/{pool}", said, {DISK: f"{room}Gi"})]


def _sections(kind: MachineType, options: NodeOptions) -> list[dict[str, Any]]:
    """Return the parts of the cloud's rules whose labels and taints this node gets."""
    cloud = rules(kind.service)
    names = [kind.model.vendor] if kind.model else []
    names.append(kind.arch)
    if options.pool:
        names.append("spot" if options.spot else "on-demand")
    return [cloud, *(cloud[name] for name in names if name in cloud)]


def _labels(
    kind: MachineType, options: NodeOptions, sections: Sequence[dict[str, Any]]
) -> dict[str, str | None]:
    labels: dict[str, str | None] = {
        CONTROL_PLANE_LABEL: None,
        "beta.kubernetes.io/arch": kind.arch,
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/instance-type": kind.name,
    }
    if options.pool:
        labels |= dict.fromkeys(rules(kind.service).get("pool-labels", ()), options.pool)
    words = {"family": kind.name.split("-")[0], "cores": kind.cores, "count": kind.devices}
    if kind.model:
        words |= {"gke": kind.model.gke, "topology": kind.model.topologies.get(kind.devices, "")}
    for section in sections:
        for key, pattern in section.get("labels", {}).items():
            labels[key] = pattern.format_map(words)
    if kind.model:
        labels |= _discovered(kind.model)
    return labels


def _pods(kind: MachineType, options: NodeOptions) -> int:
    """On EKS a machine's network interfaces limit its pods, and a managed node group caps them further."""
    cap = _stepped(rules(kind.service).get("pods", {0: 110}), kind.cores)
    pods = kind.number("pods") or cap
    if options.pool:
        pods = min(pods, cap)
    pods = options.kubelet.max_pods or pods
    if options.kubelet.pods_per_core:
        pods = min(pods, options.kubelet.pods_per_core * kind.cores)
    return pods


def _efa(kind: MachineType, options: NodeOptions) -> dict[str, str]:
    if not (options.efa and kind.number("efa")):
        return {}
    by_type = rules(kind.service)["efa-huge-pages"]
    huge_pages = by_type.get(kind.name, by_type[""])
    return {"vpc.amazonaws.com/efa": kind.row["efa"], "hugepages-2Mi": f"{huge_pages}Mi"}


def _accelerators(kind: MachineType) -> dict[str, str]:
    if not kind.model:
        return {}
    vendor = devices.vendors()[kind.model.vendor]
    offered = {vendor.resource: str(kind.devices)}
    if kind.model.cores:
        offered[vendor.core_resource] = str(kind.devices * kind.model.cores)
    return offered


def _millicores_left(kind: MachineType, kubelet: Kubelet) -> int:
    cloud = rules(kind.service)
    by_tiers = _tiered(cloud.get("core-reserve", {}), kind.cores)
    reserve = int(cloud.get("shared-cores", {}).get(kind.name, by_tiers)) / 1000
    return max(0, round(1000 * (kind.cores - kubelet.taken("cpu", kind.cores, reserve, 0))))


def _memory_left(kind: MachineType, options: NodeOptions) -> float:
    """Return bytes. The reserve goes by the pods that the interfaces allow, even where those are capped."""
    cloud = rules(kind.service)
    pods = options.kubelet.max_pods or kind.number("pods") or _pods(kind, options)
    for_pods = cloud.get("fixed-memory", 0) + cloud.get("pod-memory", 0) * pods
    for_size = 1024 * _tiered(cloud.get("memory-reserve", {}), kind.memory / 1024)
    reserve = for_size + min(for_pods, cloud.get("most-memory", 1) * kind.memory)
    seen: float = kind.memory * (options.reported or cloud.get("reported", 1)) * MEBIBYTE
    return seen - options.kubelet.taken("memory", seen, reserve * MEBIBYTE, _EVICTION_MEMORY)


def _disk_left(service: str, size: int, kubelet: Kubelet) -> int:
    sums: Sequence[Sequence[float]] = rules(service).get("disk-reserve", ())
    reserve = min((share * size + fixed * GIBIBYTE for share, fixed in sums), default=0)
    return int(size - kubelet.taken(DISK, size, reserve, _EVICTION_DISK))


def _mebibytes(size: float) -> str:
    return f"{max(0, int(size // MEBIBYTE))}Mi"


def _size(size: float) -> str:
    return _mebibytes(size) if size % GIBIBYTE else f"{int(size // GIBIBYTE)}Gi"


def _tiered(rates: Mapping[int | None, float], amount: float) -> float:
    total, start = 0.0, 0.0
    for limit, rate in rates.items():
        end = min(amount, limit or amount)
        total += (end - start) * rate
        start = end
    return total


def _stepped(steps: Mapping[int, int], cores: int) -> int:
    return steps[max(start for start in steps if start <= cores)]


def _gpus(kind: MachineType, model: AcceleratorModel) -> NodeGpus:
    memory = int(model.memory * min(1.0, float(kind.share)))
    gpus = NodeGpus(model.product or model.gke, str(kind.devices), str(memory or ""), vendor=model.vendor)
    if model.vendor != "nvidia":
        return gpus
    return gpus._replace(driver=_DRIVER, driver_major=_DRIVER_MAJOR, driver_minor=_DRIVER_MINOR)


def _discovered(model: AcceleratorModel) -> dict[str, str]:
    major, _, minor = model.compute.partition(".")
    words = {"family": model.family, "major": major, "minor": minor, "gigabytes": model.memory // 1024}
    templates = devices.vendors()[model.vendor].discovered
    labels = {key.format(pci=model.pci): text.format_map(words) for key, text in templates.items()}
    if model.vendor == "nvidia":
        labels["nvidia.com/cuda.driver-version.full"] = _DRIVER
        labels["nvidia.com/cuda.driver-version.major"] = _DRIVER_MAJOR
        labels["nvidia.com/cuda.driver-version.minor"] = _DRIVER_MINOR
        labels["nvidia.com/mig.capable"] = "true" if nvidia.slices_of_product(model.product) else "false"
    if model.clique:
        labels["nvidia.com/gpu.clique"] = "00000000-0000-0000-0000-000000000000.1"
    return labels
