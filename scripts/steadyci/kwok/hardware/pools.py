"""Makes node pools from profiles, with Node objects as aicr and KWOK expect them."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from steadyci.core import pins
from steadyci.core.errors import FaultList
from steadyci.kwok.hardware import catalog, cloud_nodes, clouds, machines, nvidia
from steadyci.kwok.hardware.machines import Machine
from steadyci.kwok.hardware.profiles import Match, Profile
from steadyci.kwok.kube import devices
from steadyci.kwok.kube.nodes import (
    ARCH_LABEL,
    CONTROL_PLANE_LABEL,
    HOSTNAME_LABEL,
    KWOK_KEY,
    KWOK_TAINT,
    OS_LABEL,
    OWNER,
    OWNER_LABEL,
    REGION_LABEL,
    ROLE_LABEL,
    TYPE_LABEL,
    ZONE_LABEL,
    Node,
)
from steadyci.kwok.model import Caveat, NodePool

DRIVER_ANNOTATION = "nvidia.com/gpu.driver.version"

_REGIONS = {"eks": "us-east-1", "gke": "us-central1", "aks": "eastus", "oke": "us-ashburn-1", "lke": "us-ord"}
_CONDITIONS = (
    ("Ready", "True", "KubeletReady"),
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
)


class PoolSpec(NamedTuple):
    """The pool's nodes are called after it, as `gpu-0` and `gpu-1` are."""

    name: str
    profile: Profile
    size: int


def of_match(match: Match, system_nodes: int, gpu_nodes: int) -> list[PoolSpec]:
    """Return the pools that a recipe, or a name in the input `hardware`, stands for."""
    return [PoolSpec("system", match.system, system_nodes), PoolSpec("gpu", match.gpu, gpu_nodes)]


def build(specs: Sequence[PoolSpec], *, kwok_taint: bool = True) -> list[NodePool]:
    """Raise the faults of all the profiles together."""
    faults, parsed = FaultList(), []
    for spec in specs:
        with faults.collect():
            parsed.append(_machine(spec.profile, spec.name))
    faults.raise_any()
    found = []
    for (name, profile, size), machine in zip(specs, parsed, strict=True):
        # A cluster lies in one region, so a profile that names none takes that of another pool.
        placed = next((each for each in (machine, *parsed) if each.region), machine)
        region = placed.region or default_region(profile.service)
        zones = placed.zones or default_zones(profile.service, region)[:2]
        keys = cloud_nodes.zone_labels(profile.service) if profile.is_builtin else [ZONE_LABEL]
        places = [{REGION_LABEL: region, **dict.fromkeys(keys, zone)} for zone in zones]
        nodes = [node(f"{name}-{n}", machine, places[n % len(places)], kwok_taint) for n in range(size)]
        slices = nvidia.slices_of(nodes[0]) if nodes else {}
        pool = NodePool(name, nodes, machine.gpu.resource if machine.gpu else "", tuple(slices))
        origin: Literal["builtin", "profile"] = "builtin" if profile.is_builtin else "profile"
        found.append(pool._replace(origin=origin, caveats=_caveats(name, profile, machine)))
    return found


def _caveats(pool: str, profile: Profile, machine: Machine) -> list[Caveat]:
    if profile.is_builtin:
        cure = "Give the pool's `disk` in a cluster file."
        return cloud_nodes.large_disk(profile.service, pool, int(machine.capacity["cpu"]), cure)
    stated = profile.document.section("spec").section("allocatable").data
    room = cloud_nodes.after_reserve(profile.service, machine)
    if not (room := {name: amount for name, amount in room.items() if name not in stated}):
        return []
    said = f"{profile.name} states no reserve for it, and {profile.service} keeps one. Set spec.allocatable."
    return [Caveat(f"Reserve/{pool}", said, room)]


def _machine(profile: Profile, pool: str) -> Machine:
    """A managed cluster shows no control-plane node. aicr's own profiles keep the label that aicr gives."""
    if profile.instance_type:
        kind = catalog.types(profile.service)[profile.instance_type]
        # As in the built-in profiles, a machine that is meant for training across nodes has its EFA devices.
        return cloud_nodes.machine(kind, cloud_nodes.NodeOptions(pool, efa=kind.devices > 1))
    machine = machines.parse(profile.document, accelerated=bool(profile.accelerator))
    if profile.is_builtin:
        machine = machine._replace(
            labels={**cloud_nodes.constant_labels(profile.service, machine), **machine.labels}
        )
    is_aicrs = str(profile.document.data.get("apiVersion")).startswith("aicr.")
    if is_aicrs or not clouds.is_managed(profile.service):
        return machine
    return machine._replace(labels={CONTROL_PLANE_LABEL: None, **machine.labels})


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


def hardware_labels(machine: Machine) -> dict[str, str]:
    """Return the labels that follow from the machine, before the profile's own."""
    labels = {
        "type": "kwok",
        OS_LABEL: "linux",
        ARCH_LABEL: machine.arch,
        TYPE_LABEL: machine.instance_type,
        ROLE_LABEL: "accelerated" if machine.gpu else "system",
        OWNER_LABEL: OWNER,
    }
    if machine.gpu is None:
        return labels | {CONTROL_PLANE_LABEL: ""}
    if machine.gpu.vendor != "nvidia":
        key = devices.vendors()[machine.gpu.vendor].product_label
        return labels | ({key: machine.gpu.product} if key and machine.gpu.product else {})
    discovered = {
        "gpu.present": "true",
        "gpu.product": machine.gpu.product,
        "gpu.count": machine.gpu.number,
        "gpu.memory": machine.gpu.memory,
        "cuda.driver.major": machine.gpu.driver_major,
        "cuda.driver.minor": machine.gpu.driver_minor,
    }
    return labels | {f"nvidia.com/{key}": value for key, value in discovered.items() if value}


def node(name: str, machine: Machine, place: Mapping[str, str], kwok_taint: bool = False) -> Node:
    """`place` holds the labels of its region and its zone."""
    labels = {**hardware_labels(machine), HOSTNAME_LABEL: name, **place, **machine.labels}
    annotations = {KWOK_KEY: "fake"}
    if machine.gpu and machine.gpu.driver:
        annotations[DRIVER_ANNOTATION] = machine.gpu.driver
    taints = [dict(KWOK_TAINT)] if kwok_taint else []
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {key: value for key, value in labels.items() if value is not None},
            "annotations": annotations,
        },
        "spec": {"taints": taints + [dict(each) for each in machine.taints if each["key"] != KWOK_KEY]},
        "status": {
            "capacity": dict(machine.capacity),
            "allocatable": dict(machine.allocatable),
            "nodeInfo": {
                "architecture": machine.arch,
                "osImage": machine.os_image,
                "operatingSystem": "linux",
                "kubeletVersion": f"v{pins.kubernetes_version()}",
                "kernelVersion": "6.1.0-fake",
                "containerRuntimeVersion": "containerd://1.7.0",
            },
            "conditions": [
                {"type": kind, "status": status, "reason": why} for kind, status, why in _CONDITIONS
            ],
            "addresses": [{"type": "Hostname", "address": name}],
        },
    }
