"""Turns a real node into a profile, for `kwok-profile`."""

import re
from typing import Any, NamedTuple

from steadyci.core import yamlfile
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.text import join_some
from steadyci.kwok.kube import devices, kubeyaml
from steadyci.kwok.kube.nodes import CONTROL_PLANE_LABEL, ROLE_LABEL
from steadyci.kwok.pools import clouds, profile_nodes, profile_spec, real_nodes, values
from steadyci.kwok.pools.node_spec import NodeGpus, NodeSpec
from steadyci.kwok.pools.real_nodes import RealNode

UNKNOWN_TYPE = "unknown"
# These labels tell one machine from others like it, and these taints tell its state at that moment.
_OWN_LABEL = re.compile(r"hostname|topology|failure-domain|timestamp|serial|uuid|[-._/](id|ip|zone)$")
_TRANSIENT_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/|kwok\.x-k8s\.io/|.*ClusterAutoscaler$"
)
_HOW = "Save the output of `kubectl get node NAME -o json`."


class ProfileSettings(NamedTuple):
    """`accelerator` is empty for a system profile. The GPU's details override the node's labels."""

    service: str
    accelerator: str
    gpu_product: str
    gpu_memory: int | None


def find(path: str, name: str) -> Fields:
    """Return the one node in a file, or the one called `name`."""
    by_name = {}
    for kind, document in real_nodes.objects_in(path, f"This is not a Node but {{}}. {_HOW}"):
        is_unnamed_item = document.prefix and not kind
        if kind == "Node" or is_unnamed_item:
            by_name[values.text(document.section("metadata"), "name")] = document
    if not by_name:
        raise Failed(f"It holds no Node. {_HOW}", file=path)
    if name in by_name:
        return by_name[name]
    if not name and len(by_name) == 1:
        return next(iter(by_name.values()))
    raise Failed(f"It holds the nodes {join_some(by_name)}. Set node-name to one of them.", file=path)


def profile(document: Fields, wanted: ProfileSettings) -> dict[str, Any]:
    """Return a profile that is known to render."""
    node = real_nodes.read(document)
    if not node.spec.capacity:
        raise document.section("status").fault("capacity", f"is missing. {_HOW}")
    machine = node.spec._replace(
        instance_type=node.spec.instance_type or UNKNOWN_TYPE,
        gpu=_gpus(node, wanted, document.path),
        taints=[taint for taint in node.spec.taints if not _TRANSIENT_TAINT.match(taint["key"])],
    )
    machine = machine.with_labels(_labels(node, _checked(machine, document.path), wanted))
    return profile_nodes.document(machine, wanted.service, wanted.accelerator)


def _labels(node: RealNode, machine: NodeSpec, wanted: ProfileSettings) -> dict[str, str | None]:
    """Return those that other nodes of its kind have too, and that the profile does not imply."""
    implied = machine.implied_labels()
    left_out = {ROLE_LABEL}
    if machine.gpu and wanted.gpu_product:
        left_out.add(devices.vendors()[machine.gpu.vendor].product_label)
    if wanted.gpu_memory:
        left_out.add("nvidia.com/gpu.memory")
    labels: dict[str, str | None] = {}
    for key, value in sorted(node.labels.items()):
        if key not in left_out and implied.get(key) != value and not _OWN_LABEL.search(key):
            labels[key] = value
    if CONTROL_PLANE_LABEL in implied and not clouds.is_managed(wanted.service):
        labels[CONTROL_PLANE_LABEL] = node.labels.get(CONTROL_PLANE_LABEL)
    return labels


def _gpus(node: RealNode, wanted: ProfileSettings, path: str) -> NodeGpus | None:
    offered = [name for name, amount in node.spec.capacity.items() if amount != "0"]
    vendor_name = next(filter(None, map(devices.vendor_of, offered)), "nvidia")
    vendor = devices.vendors()[vendor_name]
    number = node.spec.capacity.get(vendor.resource, "0")
    slices = list(filter(vendor.is_part, offered))
    has_gpus = number != "0" or bool(slices)
    offers = f"The node offers {join_some(slices) if slices else f'{number} of {vendor.resource}'}."
    if has_gpus and not wanted.accelerator:
        fix = "Set accelerator to the name that recipes use for them, such as h100."
        raise Failed(f"{offers} {fix}", file=path)
    if wanted.accelerator and not has_gpus:
        fix = "Leave accelerator out for a system profile, or check that the device plugin runs there."
        raise Failed(f"{offers} {fix}", file=path)
    if not has_gpus:
        return None
    if vendor_name != "nvidia":  # What other vendors' discovery says stays among the labels.
        product = wanted.gpu_product or node.labels.get(vendor.product_label, "")
        return NodeGpus(product, number, "", vendor=vendor_name)
    gpus = _nvidia_gpus(node, wanted, number, slices)
    if not (gpus.product and gpus.memory):
        raise Failed(
            "The node lacks the labels nvidia.com/gpu.product and nvidia.com/gpu.memory, which GPU Feature "
            "Discovery sets. Give the inputs gpu-product and gpu-memory.",
            file=path,
        )
    return gpus


def _nvidia_gpus(node: RealNode, wanted: ProfileSettings, number: str, slices: list[str]) -> NodeGpus:
    def label(*keys: str) -> str:
        """Return the first of these that is set."""
        return next(filter(None, map(node.labels.get, keys)), "")

    resources = ["nvidia.com/gpu", *slices]
    product = wanted.gpu_product or label(*(f"{resource}.product" for resource in resources))
    memory = wanted.gpu_memory or label(*(f"{resource}.memory" for resource in resources))
    major = label("nvidia.com/cuda.driver.major", "nvidia.com/cuda.driver-version.major")
    minor = label("nvidia.com/cuda.driver.minor", "nvidia.com/cuda.driver-version.minor")
    from_parts = ".".join(filter(None, (major, minor, label("nvidia.com/cuda.driver.rev"))))
    driver = node.driver or label("nvidia.com/cuda.driver-version.full") or from_parts
    return NodeGpus(product, number, str(memory), driver, major, minor)


def _checked(machine: NodeSpec, path: str) -> NodeSpec:
    """Return the machine as it is read from its profile."""
    text = kubeyaml.dump({"spec": profile_spec.written(machine)})
    document = Fields(yamlfile.parse_mapping(text.encode(), path), path)
    try:
        return profile_spec.parse(document, accelerated=bool(machine.gpu))
    except Failed as fault:
        raise Failed(f"This node makes no usable profile: {fault.faults[0].message}", file=path) from None
