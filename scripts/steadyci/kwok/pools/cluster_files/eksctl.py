"""eksctl's ClusterConfig, with the fields and defaults of eksctl-io/eksctl pkg/apis/eksctl.io/v1alpha5."""

import re
from collections.abc import Sequence

from steadyci.core.errors import FaultList
from steadyci.core.fields import Fields
from steadyci.kwok.kube.nodes import OS_LABEL, ZONE_LABEL
from steadyci.kwok.kube.selectors import Requirement
from steadyci.kwok.pools import catalog, cloud_nodes, profile_spec, values
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import GIBIBYTE, NodeOptions
from steadyci.kwok.pools.cluster_files import growing, karpenter, placeholders, versions
from steadyci.kwok.pools.cluster_files.growing import ClusterPart, PoolFacts
from steadyci.kwok.pools.node_pool import NODES, LabelChoice
from steadyci.kwok.pools.node_spec import Taint

_GROUPS = ("nodeGroups", "managedNodeGroups")
_DEFAULT_TYPE, _DEFAULT_NODES, _DEFAULT_DISK = "m5.large", 2, 80
_SCRIPTS = ("overrideBootstrapCommand", "preBootstrapCommands", "bottlerocket")
# The fields of a node group that we read, and then those that have no bearing on scheduling.
_KNOWN = (
    *("name", "instanceType", "instanceTypes", "instancesDistribution", "instanceSelector", "spot", "labels"),
    *("minSize", "desiredCapacity", "maxSize", "taints", "availabilityZones", "volumeSize", "maxPodsPerNode"),
    *("efaEnabled", "amiFamily", "kubeletExtraConfig", *_SCRIPTS),
    *("additionalVolumes", "asgMetricsCollection", "asgSuspendProcesses", "capacityReservation"),
    *("classicLoadBalancerNames", "containerRuntime", "cpuCredits", "disableIMDSv1", "disablePodIMDS", "iam"),
    *("ebsOptimized", "enableDetailedMonitoring", "enclaveEnabled", "instanceName", "instancePrefix", "ssh"),
    *("maxInstanceLifetime", "nodeRepairConfig", "placement", "privateNetworking", "propagateASGTags"),
    *("releaseVersion", "securityGroups", "subnets", "targetGroupARNs", "updateConfig", "volumeEncrypted"),
    *("volumeIOPS", "volumeKmsKeyID", "volumeName", "volumeThroughput", "volumeType", "clusterDNS", "tags"),
)
_UNMODELLED = ("fargateProfiles", "remoteNetworkConfig", "kubeSchedulerConfig", "outpost", "localZones")
_SELECTORS = ("vCPUs", "memory", "gpus", "neuron_devices", "cpuArchitecture")


def read(config: Fields, *, has_node_pools: bool) -> ClusterPart:
    """`has_node_pools` says that Karpenter's NodePools come with it."""
    config.check_keys(_GROUPS, alike=0.85)
    region = "".join(_unless_placeholder([config.section("metadata").text("region")]))
    faults, found = FaultList(), []
    for key in _GROUPS:
        for group in config.sections(key):
            with faults.collect():
                found.append(_group(group, config, managed=key != "nodeGroups"))
    faults.raise_any()
    automatic = config.section("autoModeConfig")
    if values.flag(automatic, "enabled"):
        if placeholders.first_in(listed := automatic.data.get("nodePools")):
            raise automatic.fault("nodePools", f"is {listed}.")
        names = automatic.texts("nodePools") if "nodePools" in automatic.data else None
        found += karpenter.auto_mode_pools(names)
    if not found and not has_node_pools:
        raise config.fault("managedNodeGroups", "is empty, so the cluster has no node. Add a node group.")
    skipped = [key for key in _UNMODELLED if config.data.get(key)]
    if config.data.get("karpenter") and not has_node_pools:
        skipped.append("karpenter")
    name = config.section("metadata").text("name") or "unnamed"
    in_region = (
        [Requirement(ZONE_LABEL, "In", tuple(region + letter for letter in "abcdef"))] if region else []
    )
    placed = [pool._replace(region=region, zone_rules=in_region) for pool in found]
    return growing.part("eks", placed)._replace(
        caveats=growing.not_modelled(f"ClusterConfig {name}", skipped),
        version=versions.parse(values.text(config.section("metadata"), "version")),
    )


def _group(group: Fields, config: Fields, *, managed: bool) -> PoolFacts:
    name = values.open_value(group, "name", required=True)
    group.check_keys(_KNOWN, alike=0.85)
    kubelet, skipped = values.kubelet(group.section("kubeletExtraConfig"))
    options = NodeOptions(
        name if managed else "",
        values.flag(group, "spot"),
        (values.whole(group, "volumeSize") or _DEFAULT_DISK) * GIBIBYTE,
        values.flag(group, "efaEnabled"),
        kubelet._replace(max_pods=values.whole(group, "maxPodsPerNode") or kubelet.max_pods),
    )
    labels = {"alpha.eksctl.io/nodegroup-name": name}
    cluster = config.section("metadata").text("name")
    if cluster and profile_spec.is_label_value(placeholders.stand_in(cluster)):
        labels["alpha.eksctl.io/cluster-name"] = cluster
    if group.text("amiFamily").lower().startswith("windows"):
        labels |= dict.fromkeys((OS_LABEL, "beta.kubernetes.io/os"), "windows")
    skipped += values.others(group, _KNOWN) + values.scripts(group, _SCRIPTS)
    return PoolFacts(
        "eks",
        name,
        machines=[(kind, cloud_nodes.machine(kind, options)) for kind in _types(group)],
        limits={NODES: _most_nodes(group)},
        labels=labels | values.labels(group.section("labels"), values.open_value),
        taints=_taints(group, managed),
        zones=_zones(group, config),
        choices=[] if managed else [_lifecycle(group.section("instancesDistribution"))],
        unmodelled=skipped + values.others(group.section("instanceSelector"), _SELECTORS),
    )


def _unless_placeholder(names: Sequence[str]) -> list[str]:
    """Such files often go through envsubst first, so a name like `${REGION}` is taken as unknown."""
    return list(names) if all(name and profile_spec.is_label_value(name) for name in names) else []


def _zones(group: Fields, config: Fields) -> list[str]:
    """A group with subnets of its own may lie in only some of the cluster's zones."""
    holder = group if group.data.get("availabilityZones") or group.data.get("subnets") else config
    if placeholders.first_in(holder.data.get("availabilityZones")):
        return []
    return _unless_placeholder(holder.texts("availabilityZones"))


def _most_nodes(group: Fields) -> int:
    if (most := values.whole(group, "maxSize")) is None:
        desired = values.whole(group, "desiredCapacity")
        if desired is None:
            desired = values.whole(group, "minSize")
        return _DEFAULT_NODES if desired is None else max(1, desired)
    if any(most < (values.whole_if_known(group, key) or 0) for key in ("minSize", "desiredCapacity")):
        raise group.fault("maxSize", "is below minSize or desiredCapacity. Correct one of them.")
    return most


def _types(group: Fields) -> list[MachineType]:
    for holder in (group, group.section("instancesDistribution")):
        if names := holder.texts("instanceTypes"):
            return [values.machine_type(holder, "instanceTypes", "eks", name) for name in names]
    selector, name = group.section("instanceSelector"), group.text("instanceType")
    if name not in ("", "mixed") or not selector.data:
        return [values.machine_type(group, "instanceType", "eks", name or _DEFAULT_TYPE)]
    cores, gpus, chips = (values.whole(selector, key) for key in ("vCPUs", "gpus", "neuron_devices"))
    written = str(selector.data.get("memory") or "")
    memory = re.fullmatch(r"(?i)([0-9]{1,6}(?:\.[0-9]+)?) *(gib?|gb)?", written)
    if written and not memory:
        raise selector.fault("memory", f"is {written!r}. Write it in GiB, such as 16GiB.")
    arch = "arm64" if selector.text("cpuArchitecture") == "arm64" else "amd64"

    def is_selected(kind: MachineType) -> bool:
        neuron = kind.devices if kind.model and kind.model.vendor == "neuron" else 0
        counts = ((cores, kind.cores), (gpus, kind.devices - neuron), (chips, neuron))
        sized = not memory or float(memory[1]) * 1024 == kind.memory
        return kind.arch == arch and sized and all(wanted in (None, has) for wanted, has in counts)

    if not (found := list(filter(is_selected, catalog.types("eks").values()))):
        raise group.fault(
            "instanceSelector", "matches no type that steadyci knows. List instanceTypes instead."
        )
    return found


def _taints(group: Fields, managed: bool) -> list[Taint]:
    """A self-managed group may map each key to `value:Effect`, `:Effect` or `Effect`."""
    if managed or not isinstance(group.data.get("taints"), dict):
        return values.taints(group)
    mapped = group.section("taints")
    found = []
    for key in mapped.data:
        value, _, effect = mapped.text(key).rpartition(":")
        found.append(values.taint(mapped, key, key, value, effect))
    return found


def _lifecycle(distribution: Fields) -> LabelChoice:
    """A self-managed node's start-up script labels it by how it is paid for."""
    share = values.whole(distribution, "onDemandPercentageAboveBaseCapacity")
    usual = []
    if share != 0 or values.whole(distribution, "onDemandBaseCapacity"):
        usual.append("on-demand")
    if share not in (None, 100):
        usual.append("spot")
    return LabelChoice(["node-lifecycle"], usual, [Requirement("node-lifecycle", "In", tuple(usual))])
