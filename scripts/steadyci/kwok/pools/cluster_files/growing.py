"""Makes a pool that grows, from what a cluster file says of it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.text import join_some, plural
from steadyci.kwok import facts
from steadyci.kwok.kube import nodes, quantities
from steadyci.kwok.kube.nodes import REGION_LABEL, ROLE_LABEL, ZONE_LABEL
from steadyci.kwok.kube.objects import as_name
from steadyci.kwok.kube.selectors import Requirement
from steadyci.kwok.pools import cloud_nodes
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.node_pool import NODES, Caveat, LabelChoice, NodePool, NodeType
from steadyci.kwok.pools.node_spec import NodeSpec, Taint


class PoolFacts(NamedTuple):
    """`labels` and `taints` are the file's own. `unmodelled` names its fields that we cannot follow."""

    service: str
    name: str
    machines: Sequence[tuple[MachineType, NodeSpec]]
    limits: Mapping[str, float]
    labels: Mapping[str, str] = {}
    taints: Sequence[Taint] = ()
    region: str = ""
    zones: Sequence[str] = ()
    zone_rules: Sequence[Requirement] = ()
    choices: Sequence[LabelChoice] = ()
    weight: int = 0
    unmodelled: Sequence[str] = ()
    caveats: Sequence[Caveat] = ()


class ClusterPart(NamedTuple):
    """What one kind of document says. `accelerators` are the names that a deploy may get as ACCELERATOR."""

    service: str
    pools: Sequence[NodePool]
    accelerators: Sequence[str] = ()
    caveats: Sequence[Caveat] = ()  # These are about the whole cluster.


def part(service: str, described: Sequence[PoolFacts]) -> ClusterPart:
    names = (kind.model.name for pool in described for kind, _ in pool.machines if kind.model)
    return ClusterPart(service, [_pool(pool) for pool in described], list(dict.fromkeys(names)))


def object_name(kind: str, name: str) -> str:
    """Return the name of a doubt's object, in a form that the input `assume` takes."""
    return f"{kind}/{as_name(name, 63) or 'unnamed'}"


def not_modelled(subject: str, fields: Sequence[str]) -> list[Caveat]:
    said = (
        f"{subject} sets what may decide scheduling, and what steadyci does not model: {join_some(fields)}."
    )
    return [Caveat(object_name(*subject.split(" ", 1)), said)] if fields else []


def _pool(pool: PoolFacts) -> NodePool:
    """It starts with no node, whatever its minimum: an idle node would only draw pods by chance."""
    every = [_node_type(pool, kind, machine) for kind, machine in pool.machines]
    types = [node_type for node_type in every if _is_within(node_type, pool.limits)]
    accelerated = [node_type.node for node_type in every if nodes.accelerator(node_type.node)]
    places, unstated = _places(pool)
    unmodelled = not_modelled(f"NodePool {pool.name}", pool.unmodelled)
    return NodePool(
        pool.name,
        types,
        least=0,
        most=pool.limits.get(NODES, math.inf),
        accelerator=nodes.accelerator(accelerated[0]) if accelerated else "",
        caveats=[*unmodelled, *pool.caveats, *unstated, *_discovery(accelerated, pool.labels)],
        resource_limits={name: most for name, most in pool.limits.items() if name != NODES},
        choices=[*pool.choices, *places],
        weight=pool.weight,
        summary=_summary(pool, types),
    )


def _is_within(node_type: NodeType, limits: Mapping[str, float]) -> bool:
    return all(node_type.size.get(name, 0) <= most for name, most in limits.items())


def _node_type(pool: PoolFacts, kind: MachineType, machine: NodeSpec) -> NodeType:
    taints = {(taint["key"], taint["effect"]): taint for taint in (*machine.taints, *pool.taints)}
    labels: dict[str, str | None] = {"type": None, ROLE_LABEL: None, **machine.labels, **pool.labels}
    node = machine._replace(labels=labels, taints=list(taints.values())).node(f"pool {pool.name}")
    size = {name: float(quantities.amount(amount)) for name, amount in machine.capacity.items()}
    # Only the order matters: a node costs something by itself, and a large accelerator costs most.
    price = 2 + kind.cores + kind.memory / 8192
    if kind.model:
        price += float(kind.share) * (4 + kind.model.memory / 1024)
    return NodeType(node, {**size, NODES: 1}, price)


def _places(pool: PoolFacts) -> tuple[list[LabelChoice], list[Caveat]]:
    """Where the file names no zone or no region, a node gets the one that its pod asks for."""
    region = pool.region or _region_of(pool.zones)
    ours = region or cloud_nodes.default_region(pool.service)
    zone_keys = cloud_nodes.zone_labels(pool.service)
    zones = LabelChoice(
        zone_keys, pool.zones or cloud_nodes.default_zones(pool.service, ours), pool.zone_rules
    )
    zones = zones._replace(usual=zones.values([]) or [f"{ours}-other"])
    if pool.zones:
        zones = zones._replace(rules=[Requirement(ZONE_LABEL, "In", tuple(pool.zones))])
    regions = LabelChoice(
        [REGION_LABEL], [ours], [Requirement(REGION_LABEL, "In", (region,))] if region else []
    )
    unstated = {*([] if pool.zones else zone_keys), *([] if region else [REGION_LABEL])}
    said = f"The file does not say where the pool {pool.name} lies, so its nodes were put where pods asked."
    caveats = [Caveat(object_name("Zones", pool.name), said, labels=unstated)] if unstated else []
    return [regions, zones], caveats


def _region_of(zones: Sequence[str]) -> str:
    """`us-east-1a`, `us-central1-a` and `eastus-1` each end in the zone's own letter or digit."""
    return zones[0][:-1].removesuffix("-") if zones else ""


def _discovery(accelerated: Sequence[nodes.Node], stated: Mapping[str, str]) -> list[Caveat]:
    keys = {key for node in accelerated for key in node["metadata"]["labels"] if key not in stated}
    found = []
    for name, program in facts.load("discovery").items():
        if given := {key for key in keys if key.startswith(program["prefix"])}:
            said = f"That label comes from {program['title']}, and the deploy does not run it on that node."
            word = program.get("assume", "")
            found.append(Caveat(f"Discovery/{name}", said, labels=given, images=program["images"], word=word))
    return found


def _summary(pool: PoolFacts, types: Sequence[NodeType]) -> str:
    names = join_some((kind.name for kind, _ in pool.machines), 3)
    limits = " and ".join(_limit(name, most) for name, most in pool.limits.items())
    bound = f"at most {limits}" if limits else "no limit"
    if excluded := len(pool.machines) - len(types):
        bound += f", which rules out {plural(excluded, 'type')}"
    return f"{pool.name} ({names}; {bound})"


def _limit(name: str, most: float) -> str:
    if name == NODES:
        return plural(int(most), "node")
    return f"{name} {quantities.format_amount(name, quantities.amount(math.ceil(most)))}"
