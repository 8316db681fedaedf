"""Makes a pool that grows, from what a cluster file says of it."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.text import join_some, plural
from steadyci.kwok import facts
from steadyci.kwok.kube import devices, nodes, quantities
from steadyci.kwok.kube.nodes import REGION_LABEL, ROLE_LABEL, ZONE_LABEL
from steadyci.kwok.kube.objects import as_name
from steadyci.kwok.kube.selectors import Requirement
from steadyci.kwok.pools import cloud_nodes
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import ZONE_ID_LABEL
from steadyci.kwok.pools.cluster_files import placeholders
from steadyci.kwok.pools.cluster_files.versions import StatedVersion
from steadyci.kwok.pools.node_pool import NODES, Caveat, LabelChoice, LaunchRules, NodePool, NodeType
from steadyci.kwok.pools.node_spec import NodeSpec, Taint


class PoolFacts(NamedTuple):
    """`labels` and `taints` are the file's own. `unmodelled` names its fields that we cannot follow.

    Its name and its labels' values may hold placeholders. `unknown_labels` are those that its autoscaler
    gives a pod that asks for them, and for which our tables have no values.
    """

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
    zone_id_rules: Sequence[Requirement] = ()
    unknown_labels: Sequence[str] = ()
    launch: LaunchRules = LaunchRules()


class _OpenLabels(NamedTuple):
    """Labels whose values the file leaves open, with the caveats for pods that depend on them."""

    choices: Sequence[LabelChoice] = ()
    caveats: Sequence[Caveat] = ()


class ClusterPart(NamedTuple):
    """What one kind of document says. `accelerators` are the names that a deploy may get as ACCELERATOR."""

    service: str
    pools: Sequence[NodePool]
    accelerators: Sequence[str] = ()
    caveats: Sequence[Caveat] = ()  # These are about the whole cluster.
    version: StatedVersion | None = None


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
    about = object_name(*placeholders.stand_in(subject).split(" ", 1))
    return [Caveat(about, placeholders.shown(said))] if fields else []


def _pool(pool: PoolFacts) -> NodePool:
    """It starts with no node, whatever its minimum: an idle node would only draw pods by chance."""
    pool = pool._replace(name=placeholders.stand_in(pool.name))
    left_open = [_places(pool), _unfilled(pool), _unknown(pool)]
    choices = [*pool.choices, *(choice for labels in left_open for choice in labels.choices)]
    unstated = [caveat for labels in left_open for caveat in labels.caveats]
    usual = {choice.keys[0]: choice.usual[0] for choice in choices if ZONE_ID_LABEL in choice.keys}
    every = [_node_type(pool, kind, machine.with_labels(usual)) for kind, machine in pool.machines]
    types = [node_type for node_type in every if _is_within(node_type, pool.limits)]
    accelerated = [node_type.node for node_type in every if nodes.accelerator(node_type.node)]
    unmodelled = not_modelled(f"NodePool {pool.name}", pool.unmodelled)
    return NodePool(
        pool.name,
        types,
        least=0,
        most=pool.limits.get(NODES, math.inf),
        accelerator=nodes.accelerator(accelerated[0]) if accelerated else "",
        caveats=[*unmodelled, *pool.caveats, *unstated, *_discovery(pool, accelerated)],
        resource_limits={name: most for name, most in pool.limits.items() if name != NODES},
        choices=choices,
        weight=pool.weight,
        summary=_summary(pool, types),
        launch=pool.launch,
    )


def _is_within(node_type: NodeType, limits: Mapping[str, float]) -> bool:
    return all(node_type.size.get(name, 0) <= most for name, most in limits.items())


def _node_type(pool: PoolFacts, kind: MachineType, machine: NodeSpec) -> NodeType:
    taints = {(taint["key"], taint["effect"]): taint for taint in (*machine.taints, *pool.taints)}
    labels: dict[str, str | None] = {"type": None, ROLE_LABEL: None, **machine.labels, **pool.labels}
    for key, value in labels.items():
        if value and "$" in value:
            labels[key] = placeholders.stand_in(value)
    node = machine._replace(labels=labels, taints=list(taints.values())).node(f"pool {pool.name}")
    size = {name: float(quantities.amount(amount)) for name, amount in machine.capacity.items()}
    # Only the order matters: a node costs something by itself, and a large accelerator costs most.
    price = 2 + kind.cores + kind.memory / 8192
    if kind.model:
        price += float(kind.share) * (4 + kind.model.memory / 1024)
    return NodeType(node, {**size, NODES: 1}, price)


def _places(pool: PoolFacts) -> _OpenLabels:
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
    region_keys = cloud_nodes.region_labels(pool.service)
    regions = LabelChoice(region_keys, [ours], [Requirement(REGION_LABEL, "In", (region,))] if region else [])
    unstated = {*([] if pool.zones else zone_keys), *([] if region else region_keys)}
    said = f"The file does not say where the pool {pool.name} lies, so its nodes were put where pods asked."
    caveats = [Caveat(object_name("Zones", pool.name), said, labels=unstated)] if unstated else []
    if pool.service != "eks":
        return _OpenLabels([regions, zones], caveats)
    ids = _zone_ids(pool, ours)
    return _OpenLabels([regions, zones, *ids.choices], [*caveats, *ids.caveats])


def _zone_ids(pool: PoolFacts, region: str) -> _OpenLabels:
    """A zone's name does not tell its ID, since each account has its own order."""
    rules = pool.zone_id_rules
    named = LabelChoice([ZONE_ID_LABEL], ()).values(rules)
    usual = named or LabelChoice([ZONE_ID_LABEL], cloud_nodes.zone_ids(region), rules).values([])
    choice = LabelChoice([ZONE_ID_LABEL], usual or ["other"], rules, on_request=True)
    if named:
        return _OpenLabels([choice])
    said = f"The file names no zone ID for the pool {pool.name}, so its nodes were put where pods asked."
    return _OpenLabels([choice], [Caveat(object_name("Zones", pool.name), said, labels={ZONE_ID_LABEL})])


def _unfilled(pool: PoolFacts) -> _OpenLabels:
    """A label that holds a placeholder takes the pod's value, if that could be its own."""
    labels = {key: value for _, machine in pool.machines[:1] for key, value in machine.labels.items()}
    choices, caveats = [], []
    for key, value in {**labels, **pool.labels}.items():
        if not (value and (placeholder := placeholders.first_in(value))):
            continue
        usual = placeholders.stand_in(value)
        pattern = f"{re.escape(usual)}|{placeholders.pattern(value)}"
        choices.append(LabelChoice([key], [usual], pattern=pattern, on_request=True))
        said = (
            f"In the pool {pool.name} that label holds the placeholder {placeholder}. {placeholders.FILL_IN}"
        )
        caveats.append(Caveat(object_name("Labels", pool.name), said, labels={key}))
    return _OpenLabels(choices, caveats)


def _unknown(pool: PoolFacts) -> _OpenLabels:
    if not pool.unknown_labels:
        return _OpenLabels()
    choices = [LabelChoice([key], ["any"], on_request=True) for key in pool.unknown_labels]
    said = f"Karpenter knows that label, and steadyci does not know which values the pool {pool.name} offers."
    caveat = Caveat(object_name("Labels", pool.name), said, labels=set(pool.unknown_labels))
    return _OpenLabels(choices, [caveat])


def _region_of(zones: Sequence[str]) -> str:
    """`us-east-1a`, `us-central1-a` and `eastus-1` each end in the zone's own letter or digit."""
    return zones[0][:-1].removesuffix("-") if zones else ""


def _discovery(pool: PoolFacts, accelerated: Sequence[nodes.Node]) -> list[Caveat]:
    stated = {*pool.labels, *(key for choice in pool.choices for key in choice.keys)}
    for vendor in devices.vendors():
        stated |= cloud_nodes.own_labels(pool.service, vendor)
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
