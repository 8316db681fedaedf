"""Node objects: their well-known labels, and how messages speak of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from steadyci.kwok.kube import devices, quantities

Node = dict[str, Any]

KWOK_KEY = "kwok.x-k8s.io/node"
KWOK_TAINT = {"key": KWOK_KEY, "value": "fake", "effect": "NoSchedule"}
ARCH_LABEL = "kubernetes.io/arch"
TYPE_LABEL = "node.kubernetes.io/instance-type"
REGION_LABEL = "topology.kubernetes.io/region"
ZONE_LABEL = "topology.kubernetes.io/zone"
CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
OWNER_LABEL, OWNER = "app.kubernetes.io/managed-by", "steadyci"
ROLE_LABEL = "aicr.run/node-type"
HOSTNAME_LABEL = "kubernetes.io/hostname"
OS_LABEL = "kubernetes.io/os"
NO_NODES = "no nodes available"  # The scheduler says this in an empty cluster.
NODE_LIMIT = 1000  # The most nodes that a cluster file can give one case.


def name_of(node: Node) -> str:
    return str(node["metadata"]["name"])


def instance_type(node: Node) -> str:
    return str(node["metadata"]["labels"].get(TYPE_LABEL, "no instance type"))


def accelerator(node: Node) -> str:
    """Return the resource name of the whole accelerators of the node's vendor, or nothing if it has none."""
    for name, written in node["status"]["allocatable"].items():
        if (vendor := devices.vendor_of(name)) and quantities.amount(written):
            return devices.vendors()[vendor].resource
    return ""


def product(node: Node) -> str:
    keys = (vendor.product_label for vendor in devices.vendors().values())
    return "".join(node["metadata"]["labels"].get(key, "") for key in keys)


def format_range(nodes: Sequence[Node]) -> str:
    """Name a run of nodes by its first and its last."""
    return " to ".join(dict.fromkeys((name_of(nodes[0]), name_of(nodes[-1]))))


def format_taint(taint: Mapping[str, str]) -> str:
    return f"{'='.join(filter(None, (taint['key'], taint.get('value'))))}:{taint['effect']}"


def offer(node: Node) -> str:
    """Return what a scheduler would look at, in a line."""
    labels, room = node["metadata"]["labels"], node["status"]["allocatable"]
    product_labels = {vendor.resource: vendor.product_label for vendor in devices.vendors().values()}
    parts = [instance_type(node), node["status"]["nodeInfo"]["architecture"]]
    for name, written in room.items():
        amount = quantities.amount(written)
        if amount and name not in (*product_labels, "pods", "ephemeral-storage"):
            parts.append(f"{name} {quantities.format_amount(name, amount)}")
    accelerators = []
    for name, label in product_labels.items():
        if name in room and label:
            accelerators.append(f"{name} {room[name]} ({labels.get(label, 'no product label')})")
        elif name in room:
            accelerators.append(f"{name} {room[name]}")
    parts += accelerators or ["no GPU"]
    parts += [f"taint {format_taint(taint)}" for taint in node["spec"]["taints"]]
    return ", ".join(parts)


def offers(nodes: Sequence[Node]) -> str:
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault(offer(node), []).append(node)
    listed = "; ".join(f"{format_range(alike)}: {text}" for text, alike in groups.items())
    return f"The nodes offer: {listed}." if nodes else ""


def labelled(node: Node, labels: Mapping[str, str]) -> Node:
    """Return a copy of the node with these labels too."""
    return {**node, "metadata": {**node["metadata"], "labels": {**node["metadata"]["labels"], **labels}}}


def gpus(node: Node) -> int:
    """Count its accelerators, as `demand.gpus` counts a pod's."""
    room = node["status"]["allocatable"]
    return int(sum(quantities.amount(written) for name, written in room.items() if devices.is_gpu(name)))
