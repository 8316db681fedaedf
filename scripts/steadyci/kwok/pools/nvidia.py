"""What NVIDIA's GPU Operator, MIG manager and DRA driver add to a cluster."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from steadyci.kwok.assumed import GPU_OPERATOR, Assumed
from steadyci.kwok.kube import devices
from steadyci.kwok.kube.nodes import Node, accelerator, name_of
from steadyci.kwok.pools.node_pool import NodePool

GPU = "nvidia.com/gpu"
MIG_PREFIX = "nvidia.com/mig-"
_DEVICES_IN_A_SLICE = 128  # The API server's limit.


def vendor() -> devices.Vendor:
    return devices.vendors()["nvidia"]


def with_assumed(pool: NodePool, assumed: Assumed) -> NodePool:
    """Return the pool as the GPU Operator and the MIG manager would leave it, if `assume` names them."""
    labels = {}
    if assumed.has(GPU_OPERATOR):
        labels = {vendor().operator_prefix + name: "true" for name in vendor().operator_labels}

    def changed(node: Node) -> Node:
        if accelerator(node) != GPU:
            return node
        return split(with_labels(node, labels), assumed.slices)

    types = [node_type._replace(node=changed(node_type.node)) for node_type in pool.types]
    return pool._replace(types=types, nodes=[changed(node) for node in pool.nodes])


def all_slices() -> set[str]:
    return {name for sizes in vendor().slices.values() for name in sizes}


def slices_of(node: Node) -> Mapping[str, int]:
    """Return how many slices of each size one of the node's GPUs gives. A GPU without MIG has no size."""
    return slices_of_product(node["metadata"]["labels"].get(vendor().product_label, ""))


def slices_of_product(product: str) -> Mapping[str, int]:
    return next((sizes for name, sizes in vendor().slices.items() if re.search(name, product)), {})


def split(node: Node, wanted: Sequence[str]) -> Node:
    """Return the node under the mixed MIG strategy. Its GPUs take the possible sizes in `wanted` in turn."""
    sizes = slices_of(node)
    possible = [name for name in wanted if name in sizes]
    gpus = int(node["status"]["allocatable"].get(GPU, 0))
    if not (possible and gpus):
        return node
    counts = Counter[str]()
    for index in range(gpus):
        name = possible[index % len(possible)]
        counts[MIG_PREFIX + name] += sizes[name]
    offered = {GPU: "0", **{name: str(count) for name, count in counts.items()}}
    labels = {"nvidia.com/mig.strategy": "mixed", **{f"{name}.count": offered[name] for name in counts}}
    room = {key: node["status"][key] | offered for key in ("capacity", "allocatable")}
    return {**with_labels(node, labels), "status": node["status"] | room}


def with_labels(node: Node, labels: Mapping[str, str]) -> Node:
    """A label that the node has keeps its value."""
    return {**node, "metadata": {**node["metadata"], "labels": {**labels, **node["metadata"]["labels"]}}}


def device_class(name: str) -> dict[str, Any]:
    kind = vendor().device_classes[name]
    chosen = (
        f"device.driver == '{vendor().driver}' && device.attributes['{vendor().driver}'].type == '{kind}'"
    )
    return {"metadata": {"name": name}, "spec": {"selectors": [{"cel": {"expression": chosen}}]}}


def resource_slices(node: Node) -> list[dict[str, Any]]:
    """Return what the DRA driver publishes for a node: a device for each whole GPU and each MIG slice."""
    listed = [
        _device(node, resource)
        for resource, count in node["status"]["allocatable"].items()
        if resource == GPU or resource.startswith(MIG_PREFIX)
        for _ in range(int(count))
    ]
    named = [{"name": f"gpu-{index}", **device} for index, device in enumerate(listed)]
    parts = [
        named[start : start + _DEVICES_IN_A_SLICE] for start in range(0, len(named), _DEVICES_IN_A_SLICE)
    ]
    pool = {"name": name_of(node), "generation": 1, "resourceSliceCount": len(parts)}
    return [
        {
            "metadata": {"name": f"{name_of(node)}-{vendor().driver}-{index}"},
            "spec": {"driver": vendor().driver, "nodeName": name_of(node), "pool": pool, "devices": part},
        }
        for index, part in enumerate(parts)
    ]


def _device(node: Node, resource: str) -> dict[str, Any]:
    """The attributes are those of cmd/gpu-kubelet-plugin/deviceinfo.go in NVIDIA/k8s-dra-driver-gpu."""

    def label(name: str) -> str:
        return str(node["metadata"]["labels"].get(f"nvidia.com/{name}", ""))

    size = "" if resource == GPU else resource.removeprefix(MIG_PREFIX)
    texts = {
        "type": "mig" if size else "gpu",
        "profile": size,
        "productName": label("gpu.product").replace("-", " "),
        "architecture": label("gpu.family").replace("-", " ").title(),
        "brand": "Nvidia",
    }
    versions = {
        "cudaComputeCapability": (label("gpu.compute.major"), label("gpu.compute.minor")),
        "driverVersion": (label("cuda.driver.major"), label("cuda.driver.minor")),
    }
    attributes = {name: {"string": text} for name, text in texts.items() if text}
    for name, (major, minor) in versions.items():
        if major.isdecimal() and minor.isdecimal():
            attributes[name] = {"version": f"{int(major)}.{int(minor)}.0"}
    gigabytes = re.search(r"([0-9]+)gb", size)
    memory = f"{gigabytes[1]}Gi" if gigabytes else f"{label('gpu.memory') or 0}Mi"
    return {"attributes": attributes, "capacity": {"memory": {"value": memory}}}
