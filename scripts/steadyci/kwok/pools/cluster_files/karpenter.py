"""Karpenter's NodePools with their node classes, on EKS, in EKS Auto Mode and on AKS.

The rules are those of aws/karpenter-provider-aws website/content/en/preview/concepts/.
"""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from steadyci.core.errors import FaultList
from steadyci.core.fields import Fields
from steadyci.kwok import facts
from steadyci.kwok.kube import selectors
from steadyci.kwok.kube.nodes import ARCH_LABEL, OS_LABEL, REGION_LABEL, TYPE_LABEL, ZONE_LABEL
from steadyci.kwok.kube.selectors import Requirement
from steadyci.kwok.pools import catalog, cloud_nodes, profile_spec, values
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import GIBIBYTE, LARGE_DISK, ZONE_ID_LABEL, Kubelet, NodeOptions
from steadyci.kwok.pools.cluster_files import growing, placeholders
from steadyci.kwok.pools.cluster_files.growing import ClusterPart, PoolFacts
from steadyci.kwok.pools.node_pool import NODES, LabelChoice, LaunchRules, just_within
from steadyci.kwok.pools.node_spec import NodeSpec

CAPACITY_TYPE = "karpenter.sh/capacity-type"
# Karpenter launches no node for a pod that does not fit its estimate, which is 7.5% below the type's memory.
REPORTED = 0.925
_ARM_FIRMWARE = 64  # The MiB that the firmware of an Arm machine takes.
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")
_ALIASES = {
    "beta.kubernetes.io/instance-type": TYPE_LABEL,
    "beta.kubernetes.io/arch": ARCH_LABEL,
    "beta.kubernetes.io/os": OS_LABEL,
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": REGION_LABEL,
    "topology.ebs.csi.aws.com/zone": ZONE_LABEL,
    "topology.disk.csi.azure.com/zone": ZONE_LABEL,
}
_PLACES = (ZONE_LABEL, REGION_LABEL, ZONE_ID_LABEL)
# These labels have only a few values. A node gets Windows or a reservation only if its pool names that.
_CLOSED = {OS_LABEL: ("linux",), CAPACITY_TYPE: ("on-demand", "spot")}
_READY = {"karpenter.sh/initialized": "true", "karpenter.sh/registered": "true"}
_POOL_KEYS = ("template", "limits", "weight", "replicas", "disruption")
_NODE_KEYS = (
    *("nodeClassRef", "requirements", "taints", "startupTaints", "kubelet", "expireAfter"),
    "terminationGracePeriod",
)
_UNMODELLED_CLASS_KEYS = ("networkInterfaces", "cpuOptions", "linuxOSConfig", "gpu")
_TABLE_LABELS = (
    "category",
    "generation",
    "cpu-manufacturer",
    "hypervisor",
    "local-nvme",
    "network-bandwidth",
)


class Provider(NamedTuple):
    """`prefix` starts the labels of a machine type, and `disk` is the default one in GiB.

    data/karpenter.yaml has more on each under its `name`.
    """

    name: str
    service: str
    prefix: str
    class_label: str
    disk: int
    labels: Mapping[str, str] = {}

    @property
    def is_auto_mode(self) -> bool:
        return self.name == "auto-mode"


# These go by the kind of the node class.
PROVIDERS = {
    "EC2NodeClass": Provider(
        "aws", "eks", "karpenter.k8s.aws/instance-", "karpenter.k8s.aws/ec2nodeclass", 20
    ),
    "NodeClass": Provider(
        *("auto-mode", "eks", "eks.amazonaws.com/instance-", "eks.amazonaws.com/nodeclass", 80),
        {"eks.amazonaws.com/compute-type": "auto"},
    ),
    "AKSNodeClass": Provider(
        "azure", "aks", "karpenter.azure.com/sku-", "karpenter.azure.com/aksnodeclass", 128
    ),
}


class NodeClass(NamedTuple):
    """`disk` is in bytes. With `local_disk`, a machine's own NVMe takes its place."""

    provider: Provider
    name: str
    disk: int
    local_disk: bool = False
    kubelet: Kubelet = Kubelet()
    unmodelled: Sequence[str] = ()


def read(node_pools: Sequence[Fields], classes: Sequence[Fields]) -> list[ClusterPart]:
    faults, found = FaultList(), []
    for document in node_pools:
        with faults.collect():
            pool = _pool(document, classes)
            found.append(growing.part(pool.service, [pool]))
    faults.raise_any()
    return found


def auto_mode_pools(names: Sequence[str] | None) -> list[PoolFacts]:
    """Return those of Auto Mode's built-in pools that are named, or both.

    awsdocs/amazon-eks-user-guide latest/ug/automode/set-builtin-node-pools.adoc describes them.
    """
    provider = PROVIDERS["NodeClass"]
    node_class = NodeClass(provider, "default", provider.disk * GIBIBYTE)
    common = [
        Requirement(f"{provider.prefix}category", "In", ("c", "m", "r")),
        Requirement(f"{provider.prefix}generation", "Gt", ("4",)),
        Requirement(CAPACITY_TYPE, "In", ("on-demand",)),
    ]
    general = _facts("general-purpose", node_class, [*common, Requirement(ARCH_LABEL, "In", ("amd64",))], {})
    system = _facts("system", node_class, common, {})
    both = [general, system._replace(taints=[{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}])]
    return [pool for pool in both if names is None or pool.name in names]


def machine(kind: MachineType, node_class: NodeClass) -> NodeSpec:
    """Return the node as Karpenter reckons it. It knows of no huge pages, and of no part of a GPU."""
    counted = kind
    if kind.arch == "arm64" and kind.service == "eks":
        counted = counted._replace(memory=kind.memory - _ARM_FIRMWARE)
    if kind.share < 1:
        counted = counted._replace(model=None)
    disk = _disk(kind, node_class)
    made = cloud_nodes.machine(counted, NodeOptions(disk=disk, kubelet=node_class.kubelet, reported=REPORTED))
    more = {f"vpc.amazonaws.com/{name}": kind.row[name] for name in ("efa", "pod-eni") if kind.number(name)}
    return made._replace(capacity=made.capacity | more, allocatable=made.allocatable | more)


def _disk(kind: MachineType, node_class: NodeClass) -> int:
    """Auto Mode takes the machine's NVMe wherever that is the larger.

    awsdocs/amazon-eks-user-guide latest/ug/automode/automode-learn-instances.adoc, Considerations.
    """
    local = kind.number("local-nvme") * 10**9
    if node_class.provider.is_auto_mode:
        return max(local, node_class.disk)
    return local if node_class.local_disk and local else node_class.disk


def _offered_types(provider: Provider) -> list[MachineType]:
    """Of types that cost the same, the first is picked, so the newest come first."""
    kinds = list(catalog.types(provider.service).values())
    if provider.is_auto_mode:  # The same page gives its smallest sizes.
        small = (".nano", ".micro", ".small")
        kinds = [kind for kind in kinds if kind.cores > 1 and not kind.name.endswith(small)]
    return sorted(kinds, key=lambda kind: -kind.number("generation"))


def type_labels(kind: MachineType, prefix: str) -> dict[str, str]:
    named = {"cpu": str(kind.cores), "memory": str(kind.memory)}
    if kind.service == "eks":
        named["family"], named["size"] = kind.name.split(".")
        named |= {key: kind.row[key] for key in (*_TABLE_LABELS, "gpu-memory") if kind.row[key]}
    else:
        version = re.search(r"_v([0-9])$", kind.name)
        named |= {
            "name": kind.name,
            "family": kind.name.split("_")[1][0],
            "version": version[1] if version else "1",
        }
    if model := kind.model:
        word, maker = ("accelerator", "aws") if model.vendor == "neuron" else ("gpu", model.vendor)
        name = model.karpenter if kind.service == "eks" else model.name.upper()
        named |= {f"{word}-name": name, f"{word}-manufacturer": maker, f"{word}-count": str(int(kind.share))}
    prefixed = {prefix + key: text for key, text in named.items()}
    return {TYPE_LABEL: kind.name, ARCH_LABEL: kind.arch, **prefixed}


def _pool(document: Fields, classes: Sequence[Fields]) -> PoolFacts:
    name = values.open_value(document.section("metadata"), "name", required=True)
    spec = document.section("spec")
    template = spec.section("template")
    node = template.section("spec")
    node_class = _node_class(node, classes)
    skipped = [*node_class.unmodelled, *values.others(spec, _POOL_KEYS), *values.others(node, _NODE_KEYS)]
    if "kubelet" in node.data:  # It stood here up to v1beta1.
        kubelet, more = values.kubelet(node.section("kubelet"))
        node_class, skipped = node_class._replace(kubelet=kubelet), skipped + more
    listed = node.sections("requirements")
    skipped += [f"{entry.prefix}minValues" for entry in listed if (values.whole(entry, "minValues") or 0) > 1]
    labels = _labels(template.section("metadata").section("labels"), node_class.provider)
    rules = []
    for entry in listed:
        unfilled = _unfilled_labels(entry, node_class.provider)
        if unfilled is None:
            rules.append(_requirement(entry))
        else:
            labels |= unfilled
    pool = _facts(name, node_class, rules, labels)
    unknown = list(_unknown_types(rules, node_class.provider))
    if not pool.machines:
        no_type = "match no type that steadyci knows. Check that they do not contradict each other."
        raise node.fault(
            "requirements", values.unknown_type(pool.service, unknown[0]) if unknown else no_type
        )
    for choice in pool.choices:
        if not choice.usual:
            raise node.fault("requirements", f"leave no value for {choice.keys[0]}. Correct them.")
    limits = {key: values.quantity(spec.section("limits"), key) or 0 for key in spec.section("limits").data}
    if (replicas := values.whole(spec, "replicas")) is not None:
        limits[NODES] = min(replicas, limits.get(NODES, replicas))
        pool = pool._replace(launch=LaunchRules())  # Its nodes are there, whatever pods ask for.
    if not placeholders.first_in(node.data.get("startupTaints")):
        values.taints(node, "startupTaints")  # They are checked, but a node loses them before pods come.
    return pool._replace(
        limits=limits,
        taints=values.taints(node),
        weight=values.whole(spec, "weight") or 0,
        unmodelled=[
            *skipped,
            *pool.unmodelled,
            *(f"the unknown type {unknown_name}" for unknown_name in unknown),
        ],
    )


def _selects_types(key: str, provider: Provider) -> bool:
    return _ALIASES.get(key, key) in (TYPE_LABEL, ARCH_LABEL, OS_LABEL) or key.startswith(provider.prefix)


def _labels(fields: Fields, provider: Provider) -> dict[str, str]:
    labels = values.labels(fields, values.open_value)
    for key, value in list(labels.items()):
        if _selects_types(key, provider):
            values.label_value(fields, key)  # This refuses a placeholder.
        elif _ALIASES.get(key, key) in _PLACES and placeholders.first_in(value):
            del labels[key]
    return labels


def _unfilled_labels(requirement: Fields, provider: Provider) -> dict[str, str] | None:
    """Return the labels that stand for a requirement whose placeholder can stay unfilled, or else None."""
    listed, key = requirement.data.get("values"), values.text(requirement, "key")
    if not placeholders.first_in(listed) or _selects_types(key, provider):
        return None
    if _ALIASES.get(key, key) in _PLACES:
        return {}
    if requirement.text("operator") != "In" or not isinstance(listed, list) or len(listed) > 1:
        return None
    profile_spec.check_key(requirement, "key", key)
    value = str(listed[0])
    return {key: value} if profile_spec.is_label_value(placeholders.stand_in(value)) else None


def _launch_rules(provider: Provider, stated: Set[str]) -> LaunchRules:
    known = facts.load("karpenter")[provider.name]
    discovered = [program["prefix"] for program in facts.load("discovery").values()]
    unsure = set(known.get("by-version", ())) - stated
    return LaunchRules((*discovered, *known.get("late", ())), stated, unsure, skips_claims=True)


def _facts(
    name: str, node_class: NodeClass, rules: Sequence[Requirement], labels: dict[str, str]
) -> PoolFacts:
    """Sort the requirements into those that select types, and those that leave a choice of label."""
    provider = node_class.provider
    by_key: dict[str, list[Requirement]] = {OS_LABEL: [], CAPACITY_TYPE: []}
    for rule in (*rules, *selectors.requirements({"matchLabels": labels})):
        by_key.setdefault(rule.key, []).append(rule)
    stated = set(by_key)
    for key, value in labels.items():
        if placeholders.first_in(value):
            del by_key[key]
    zone_ids = by_key.pop(ZONE_ID_LABEL, [])
    zones, regions = by_key.pop(ZONE_LABEL, []), by_key.pop(REGION_LABEL, [])

    kinds = _offered_types(provider)
    kinds_labels = [type_labels(kind, provider.prefix) for kind in kinds]
    about_types = [rule for key in set().union(*kinds_labels) for rule in by_key.pop(key, [])]
    machines = [
        (kind, machine(kind, node_class).with_labels(own))
        for kind, own in zip(kinds, kinds_labels, strict=True)
        if all(rule.is_met(own) for rule in about_types)
    ]

    own = {"karpenter.sh/nodepool": name, provider.class_label: node_class.name, **_READY, **provider.labels}
    own |= labels
    choices = []
    for key, key_rules in by_key.items():
        if any(rule.operator == "DoesNotExist" for rule in key_rules):
            continue
        choice = _choice(key, key_rules)
        if _is_fixed(choice):
            own[key] = choice.usual[0]
        else:
            choices.append(choice)
    unread = [key for key in by_key if key.startswith((provider.prefix, "topology.k8s.aws/"))]
    return PoolFacts(
        provider.service,
        name,
        machines=machines,
        limits={},
        labels=own,
        region=next(iter(_named(regions)), ""),
        zones=_named(zones),
        zone_rules=zones,
        choices=choices,
        unmodelled=[f"a requirement on {key}" for key in unread],
        zone_id_rules=zone_ids,
        unknown_labels=[key for key in facts.load("karpenter")[provider.name]["known"] if key not in stated],
        launch=_launch_rules(provider, stated),
    )


def _named(rules: Sequence[Requirement]) -> list[str]:
    """Return the values that the rules name and allow."""
    return LabelChoice([rule.key for rule in rules], ()).values(rules)


def _choice(key: str, rules: Sequence[Requirement]) -> LabelChoice:
    """A label of the user's own that need only exist takes the pod's value, or else any."""
    if allowed := _named(rules):
        return LabelChoice([key], allowed, [Requirement(key, "In", tuple(allowed))])
    if key in _CLOSED:
        allowed = LabelChoice([key], _CLOSED[key], rules).values([])
        return LabelChoice([key], allowed, [Requirement(key, "In", tuple(allowed))])
    guesses = ["any", *just_within(rules)]
    return LabelChoice([key], LabelChoice([key], guesses, rules).values([]), rules)


def _is_fixed(choice: LabelChoice) -> bool:
    return len(choice.usual) == 1 and any(rule.operator == "In" for rule in choice.rules)


def _requirement(fields: Fields) -> Requirement:
    fields.check_keys(("key", "operator", "values", "minValues"))
    key, operator = values.text(fields, "key", required=True), fields.text("operator")
    profile_spec.check_key(fields, "key", key)
    key, listed = _ALIASES.get(key, key), values.label_values(fields, "values")
    if operator not in _OPERATORS:
        raise fields.fault("operator", f"is {operator!r}. Use one of {', '.join(_OPERATORS)}.")
    if operator == "In" and not listed:
        raise fields.fault("values", "is empty. The operator In needs at least one.")
    if operator not in ("Gt", "Lt", "Gte", "Lte"):
        return Requirement(key, operator, tuple(listed))
    if len(listed) != 1 or not re.fullmatch("[0-9]{1,12}", listed[0]):
        raise fields.fault("values", f"must hold one whole number for the operator {operator}.")
    bound = int(listed[0])
    if operator == "Gte":
        return Requirement(key, "Gt", (str(bound - 1),))
    if operator == "Lte":
        return Requirement(key, "Lt", (str(bound + 1),))
    return Requirement(key, operator, (str(bound),))


def _unknown_types(rules: Sequence[Requirement], provider: Provider) -> Iterator[str]:
    """Yield the types and the families that the pool names and that our table lacks."""
    naming = (TYPE_LABEL, f"{provider.prefix}family", f"{provider.prefix}name")
    for rule in rules:
        if rule.operator == "In" and rule.key in naming:
            kinds = catalog.types(provider.service).values()
            known = {type_labels(kind, provider.prefix).get(rule.key) for kind in kinds}
            yield from (value for value in rule.values if value not in known)


def _node_class(node: Fields, classes: Sequence[Fields]) -> NodeClass:
    reference = node.section("nodeClassRef")
    name, kind = values.open_value(reference, "name", required=True), reference.text("kind")
    named = [candidate for candidate in classes if values.text(candidate.section("metadata"), "name") == name]
    document = next((candidate for candidate in named if kind in ("", candidate.text("kind"))), None)
    kind = document.text("kind") if document else kind or "EC2NodeClass"
    if kind not in PROVIDERS:
        raise reference.fault("kind", f"is {kind!r}. steadyci reads {', '.join(PROVIDERS)}.")
    provider = PROVIDERS[kind]
    if document:
        return _read_class(
            document.section("spec"), NodeClass(provider, name, provider.disk * GIBIBYTE), kind
        )
    if (kind, name) == ("NodeClass", "default"):  # Auto Mode makes this one itself.
        return NodeClass(provider, name, provider.disk * GIBIBYTE)
    return NodeClass(provider, name, LARGE_DISK, unmodelled=[f"the {kind} {name}, which is not in the file"])


def _read_class(spec: Fields, default: NodeClass, kind: str) -> NodeClass:
    kubelet, skipped = values.kubelet(spec.section("kubelet"))
    skipped += values.scripts(spec, ["userData"]) + [k for k in _UNMODELLED_CLASS_KEYS if spec.data.get(k)]
    aliases = (term.text("alias") for term in spec.sections("amiSelectorTerms"))
    family = (spec.text("amiFamily") or "".join(aliases)).lower()
    if family.startswith(("custom", "windows")):
        skipped.append(f"the AMI family {family}")
    disk = (
        _data_disk(spec.sections("blockDeviceMappings"), family)
        or values.size(spec.section("ephemeralStorage"), "size")
        or (values.whole(spec, "osDiskSizeGB") or 0) * GIBIBYTE
    )
    return default._replace(
        disk=disk or default.disk,
        local_disk=spec.text("instanceStorePolicy") == "RAID0",
        kubelet=kubelet._replace(max_pods=values.whole(spec, "maxPods") or kubelet.max_pods),
        unmodelled=[f"{field} of the {kind} {default.name}" for field in skipped],
    )


def _data_disk(mappings: Sequence[Fields], family: str) -> int | None:
    """Return the size of the volume that holds pods' storage, if it is given."""
    device = "/dev/xvdb" if family.startswith("bottlerocket") else "/dev/xvda"
    marked = [mapping for mapping in mappings if values.flag(mapping, "rootVolume")]
    if family == "custom":
        usual = list(mappings[-1:])
    else:
        usual = [mapping for mapping in mappings if mapping.text("deviceName") == device]
    candidates = marked + usual
    return values.size(candidates[0].section("ebs"), "volumeSize") if candidates else None
