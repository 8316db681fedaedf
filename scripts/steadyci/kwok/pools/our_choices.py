"""Says when a name, a size or a capacity type that we made up keeps a pod out, and gives the cure."""

import json
from collections.abc import Callable, Sequence

from steadyci.kwok.kube import demand, devices, nodes, selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import TYPE_LABEL
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.kube.selectors import Requirement
from steadyci.kwok.pools import catalog, cloud_nodes
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import DISK, NodeOptions
from steadyci.kwok.pools.node_pool import NodePool

_TYPE_LABELS = (TYPE_LABEL, "beta.kubernetes.io/instance-type")
# Only a pool that one of these tools made has such a label.
_TOOLS = {
    "Karpenter's NodePools": ("karpenter.", "eks.amazonaws.com/instance-", "eks.amazonaws.com/compute-type"),
    "eksctl's ClusterConfig": ("alpha.eksctl.io/",),
}


def explainer(service: str, pools: Sequence[NodePool], *, type_named: bool) -> Callable[[Object], str]:
    """Return `explain` for one case. A refused pod is judged at every look, so it keeps its answers."""
    answers: dict[str, str] = {}

    def remembering(spec: Object) -> str:
        asked = [selectors.alternatives(spec), spec.get("tolerations"), demand.requests(spec)]
        key = json.dumps([*asked, selectors.meant_for(spec)], default=str)
        if key not in answers:
            answers[key] = explain(service, pools, type_named, spec)
        return answers[key]

    return remembering


def explain(service: str, pools: Sequence[NodePool], type_named: bool, spec: Object) -> str:
    """It is empty unless a pool of ours is in the way. With `type_named`, the user chose the GPU machine."""
    suitable = [pool for pool in pools if pool.nodes and (pool.accelerator or not demand.gpus(spec))]
    ours = [pool for pool in suitable if pool.origin == "builtin" and service in catalog.SERVICES]
    if name := selectors.meant_for(spec):  # A DaemonSet's pod must fit its own node.
        own = [pool for pool in ours if name in map(nodes.name_of, pool.nodes) and not pool.accelerator]
        if not (own and Fit(spec, own[0].nodes[0]).scarce_resources):
            return ""
        return _size(service, own[0], _with_room_for_others(spec, own[0].nodes[0]), type_named)
    if not ours or any(Fit(spec, pool.nodes[0]).holds for pool in suitable):
        return ""
    nearest = min(ours, key=lambda pool: len(Fit(spec, pool.nodes[0]).unmet_labels))
    unmet = Fit(spec, nearest.nodes[0]).unmet_labels
    for tool, starts in _TOOLS.items():
        if any(requirement.key.startswith(starts) for requirement in unmet):
            return f"These pools are steadyci's choice. To test on your own, set `cluster` to {tool}."
    if unmet:
        return _labels(service, nearest, spec, unmet, type_named)
    return _size(service, nearest, spec, type_named)


def _with_room_for_others(spec: Object, node: nodes.Node) -> Object:
    """A machine that a DaemonSet's pod just fills would keep every other pod out."""
    room = {name: node["status"]["allocatable"][name] for name in ("cpu", "memory")}
    return {**spec, "containers": [*spec["containers"], {"resources": {"requests": room}}]}


def _labels(
    service: str, pool: NodePool, spec: Object, unmet: Sequence[Requirement], type_named: bool
) -> str:
    cloud, node = cloud_nodes.rules(service), pool.nodes[0]
    wished = {rule.key: rule.values[0] for rule in unmet if rule.operator == "In"}
    pool_name = next((wished[key] for key in cloud["pool-labels"] if key in wished), "")
    spot_labels = cloud["spot"]["labels"]
    payment_keys = {*cloud.get("on-demand", {}).get("labels", {}), *spot_labels}
    wants_spot = any(rule.key in payment_keys and rule.is_met(spot_labels) for rule in unmet)
    others = [rule for rule in unmet if rule.key not in (*cloud["pool-labels"], *payment_keys)]
    # The other labels that the cloud derives from a machine, such as its family, stand for its type too.
    about_type = [rule for rule in others if rule.key.startswith((*_TYPE_LABELS, "cloud.google.com/"))]
    kind = _smallest(service, spec, about_type, None) if about_type else None
    if not (pool_name or wants_spot or kind):
        return ""

    made_up = []
    if pool_name:
        made_up.append("pool name")
    if wants_spot:
        made_up.append("capacity type")
    if kind and not _was_asked_for(service, node, kind, type_named):
        made_up.append("machine")
    said = ""
    if made_up:
        verb = "is" if len(made_up) == 1 else "are"
        where = nodes.format_range(pool.nodes)
        said = f"The {' and the '.join(made_up)} of {where} {verb} steadyci's choice. "
    if kind and kind.model and not (pool_name or wants_spot):
        return f"{said}To test on the machine that it selects, set {_hardware(kind)}."
    machine = kind.name if kind else nodes.instance_type(node)
    fields = f"name: {pool_name or pool.name}, instance-type: {machine}, max: 4"
    if wants_spot:
        fields += ", spot: true"
    return said + _cluster_file(service, fields)


def _was_asked_for(service: str, node: nodes.Node, selected: MachineType, type_named: bool) -> bool:
    """Return whether the input `hardware` rules out the selected type, by naming another or its GPU."""
    ours = catalog.types(service).get(nodes.instance_type(node).lower())
    if not (ours and ours.model and selected.model):
        return False
    return type_named or ours.model.name != selected.model.name


def _size(service: str, pool: NodePool, spec: Object, type_named: bool) -> str:
    node = pool.nodes[0]
    ours = catalog.types(service).get(nodes.instance_type(node).lower())
    short = Fit(spec, node).scarce_resources
    if not short:
        return ""
    if added := [name for name in short if name != DISK and not _comes_with_the_size(name)]:
        return (
            f"If your own nodes offer {added[0]}, set `cluster` to the output of `kubectl get nodes -o yaml`."
        )
    said = f"The size of {nodes.format_range(pool.nodes)} is steadyci's choice."
    if DISK in short:
        fields = f"name: {pool.name}, instance-type: {nodes.instance_type(node)}, max: 4, disk: 4Ti"
        return f"{said} {_cluster_file(service, fields)}"
    if (type_named and pool.accelerator) or not (kind := _smallest(service, spec, [], ours)):
        return ""
    if kind.model:
        return f"{said} To test on a machine that it fits, set {_hardware(kind)}."
    return f"{said} {_cluster_file(service, f'name: {pool.name}, instance-type: {kind.name}, max: 4')}"


def _comes_with_the_size(resource: str) -> bool:
    return resource in ("cpu", "memory") or devices.is_gpu(resource)


def _smallest(
    service: str, spec: Object, required: Sequence[Requirement], like: MachineType | None
) -> MachineType | None:
    """Return a type that meets the requirements and holds the pod, and preferably has the GPU of `like`.

    If the requirements select types and none holds the pod, return one of those all the same.
    """
    wants_gpus = bool(demand.gpus(spec))
    ranks = {}
    for kind in catalog.types(service).values():
        node = cloud_nodes.machine(kind, NodeOptions("pool")).node(kind.name)
        if not all(requirement.is_met(node["metadata"]["labels"]) for requirement in required):
            continue
        is_too_small = any(map(_comes_with_the_size, Fit(spec, node).scarce_resources))
        if is_too_small and not required:
            continue
        has_other_gpu = bool(like and kind.model != like.model)
        is_other_role = bool(kind.model) != wants_gpus
        size = (kind.arch, kind.devices, kind.cores, kind.memory)
        ranks[kind.name.lower()] = (is_too_small, has_other_gpu, is_other_role, size)
    if not ranks:
        return None
    return catalog.types(service)[min(ranks, key=ranks.__getitem__)]


def _hardware(kind: MachineType) -> str:
    return f"`hardware: {kind.service}/{kind.name}`"


def _cluster_file(service: str, fields: str) -> str:
    example = catalog.example_file(service, f"{{{fields}}}")
    return f"To state your own, set `cluster` to a file like this one, with your other pools too: {example}."
