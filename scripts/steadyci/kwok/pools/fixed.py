"""Makes pools of a fixed size from profiles."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import FaultList
from steadyci.core.fields import Fields
from steadyci.kwok.kube.nodes import REGION_LABEL, ZONE_LABEL, Node
from steadyci.kwok.pools import cloud_nodes, profile_nodes
from steadyci.kwok.pools.node_pool import Caveat, NodePool
from steadyci.kwok.pools.node_spec import NodeSpec
from steadyci.kwok.pools.profiles import Match, Profile


class PoolSpec(NamedTuple):
    """The pool's nodes are called after it, as `gpu-0` and `gpu-1` are."""

    name: str
    profile: Profile
    size: int


def of_match(match: Match, system_nodes: int, gpu_nodes: int) -> list[PoolSpec]:
    """Return the pools that a recipe, or a name in the input `hardware`, stands for."""
    return [PoolSpec("system", match.system, system_nodes), PoolSpec("gpu", match.gpu, gpu_nodes)]


def build(specs: Sequence[PoolSpec], *, kwok_taint: bool) -> list[NodePool]:
    """Raise the faults of all the profiles together."""
    faults, machines = FaultList(), []
    for spec in specs:
        with faults.collect():
            machines.append(profile_nodes.node_spec(spec.profile, spec.name))
    faults.raise_any()
    located = [machine for machine in machines if machine.region]
    pools = []
    for spec, machine in zip(specs, machines, strict=True):
        if located and not machine.region:  # A cluster lies in one region.
            machine = machine._replace(region=located[0].region, zones=located[0].zones)
        pool = NodePool.fixed(
            spec.name,
            _nodes(spec, machine, kwok_taint),
            origin="builtin" if spec.profile.is_builtin else "profile",
            accelerator=machine.gpu.resource if machine.gpu else "",
        )
        pools.append(pool._replace(caveats=_caveats(spec, machine)))
    return pools


def _nodes(spec: PoolSpec, machine: NodeSpec, kwok_taint: bool) -> list[Node]:
    """They take the zones in turn."""
    service = spec.profile.service
    region = machine.region or cloud_nodes.default_region(service)
    zones = machine.zones or cloud_nodes.default_zones(service, region)[:2]
    nodes = []
    for number in range(spec.size):
        turn = number % len(zones)
        place = {REGION_LABEL: region, ZONE_LABEL: zones[turn]}
        if spec.profile.is_builtin:
            place |= dict.fromkeys(cloud_nodes.region_labels(service), region)
            place |= dict.fromkeys(cloud_nodes.zone_labels(service), zones[turn])
        if spec.profile.is_builtin and service == "eks":
            ids = cloud_nodes.zone_ids(region)
            place[cloud_nodes.ZONE_ID_LABEL] = ids[turn % len(ids)]
        placed = machine._replace(labels={**place, **machine.labels})
        nodes.append(placed.node(f"{spec.name}-{number}", kwok_taint=kwok_taint))
    return nodes


def _caveats(spec: PoolSpec, machine: NodeSpec) -> list[Caveat]:
    profile = spec.profile
    if not isinstance(profile.source, Fields):
        cure = "Give the pool's `disk` in a cluster file."
        return cloud_nodes.large_disk(profile.service, spec.name, int(machine.capacity["cpu"]), cure)
    stated = profile.source.section("spec").section("allocatable").data
    left = cloud_nodes.after_reserve(profile.service, machine)
    unstated = {name: amount for name, amount in left.items() if name not in stated}
    if not unstated:
        return []
    said = f"{profile.name} states no reserve for it, and {profile.service} keeps one. Set spec.allocatable."
    return [Caveat(f"Reserve/{spec.name}", said, unstated)]
