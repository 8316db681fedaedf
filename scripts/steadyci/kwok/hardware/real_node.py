"""Turns what `kubectl get node` prints into a profile."""

import re
from typing import Any, NamedTuple

from steadyci.core import files, yamlfile
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.text import join_some
from steadyci.core.yamlfile import Map
from steadyci.kwok.hardware import clouds, machines, pools
from steadyci.kwok.hardware.machines import RESOURCES
from steadyci.kwok.kube import devices, kubeyaml, nodes
from steadyci.kwok.kube.nodes import OWNER_LABEL, ROLE_LABEL

UNKNOWN_TYPE = "unknown"
# These labels tell one machine from others like it, and these taints tell its state at that moment.
_OWN_LABEL = re.compile(r"hostname|topology|failure-domain|timestamp|serial|uuid|[-._/](id|ip|zone)$")
_TRANSIENT_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/|kwok\.x-k8s\.io/|.*ClusterAutoscaler$"
)
_HOW = "Save the output of `kubectl get node NAME -o json`."


class Wanted(NamedTuple):
    """`accelerator` is empty for a system profile. The GPU's details override the node's labels."""

    service: str
    accelerator: str
    gpu_product: str = ""
    gpu_memory: int | None = None


def read(path: str, name: str) -> Fields:
    """Return the one node in a file, or the one called `name`."""
    found = []
    for document in kubeyaml.parse_all(files.read_bytes(path, 64 * files.MEGABYTE), path):
        if not isinstance(document, Map):
            raise Failed(f"This is not a Node but {yamlfile.describe(document)}. {_HOW}", file=path)
        top = Fields(document, path)
        found += top.sections("items") if top.text("kind") in ("List", "NodeList") else [top]
    by_name = {
        each.section("metadata").text("name"): each
        for each in found
        if each.text("kind") == "Node" or (each.prefix and not each.text("kind"))
    }
    if not by_name:
        raise Failed(f"It holds no Node. {_HOW}", file=path)
    if name in by_name or (not name and len(by_name) == 1):
        return by_name[name or next(iter(by_name))]
    raise Failed(f"It holds the nodes {join_some(by_name)}. Set node-name to one of them.", file=path)


def profile(node: Fields, wanted: Wanted) -> dict[str, Any]:
    """Return a profile that is known to render."""
    labels = _strings(node.section("metadata").section("labels"))
    status = node.section("status")
    info = status.section("nodeInfo")
    capacity, allocatable = _resources(status.section("capacity")), _resources(status.section("allocatable"))
    if not capacity:
        raise status.fault("capacity", f"is missing. {_HOW}")
    offered = (devices.vendor_of(name) for name, amount in capacity.items() if amount != "0")
    vendor = next(filter(None, offered), "nvidia")
    resource = devices.vendors()[vendor].resource
    spec: dict[str, Any] = {
        "instanceType": labels.get(nodes.TYPE_LABEL)
        or labels.get("beta.kubernetes.io/instance-type", UNKNOWN_TYPE),
        "arch": labels.get(nodes.ARCH_LABEL) or info.text("architecture"),
        "osImage": info.text("osImage"),
        "resources": {key: value for key, value in capacity.items() if key not in (resource, machines.GPU)},
        "allocatable": {key: value for key, value in allocatable.items() if value != capacity.get(key)},
        "gpu": _gpu(node, labels, capacity, wanted, vendor),
    }
    if region := labels.get(nodes.REGION_LABEL):
        spec |= {"region": region, "zones": [zone] if (zone := labels.get(nodes.ZONE_LABEL)) else []}
    implied = pools.hardware_labels(_checked(spec, node.path, wanted))
    product_label = devices.vendors()[vendor].product_label
    overridden = {product_label: wanted.gpu_product, "nvidia.com/gpu.memory": wanted.gpu_memory}
    spec["labels"] = {
        key: value
        for key, value in sorted(labels.items())
        if implied.get(key) != value
        and key not in (OWNER_LABEL, ROLE_LABEL)
        and not (overridden.get(key) or _OWN_LABEL.search(key))
    }
    if nodes.CONTROL_PLANE_LABEL in implied and not clouds.is_managed(wanted.service):
        spec["labels"][nodes.CONTROL_PLANE_LABEL] = labels.get(nodes.CONTROL_PLANE_LABEL)
    spec["taints"] = [
        {key: taint.text(key) for key in ("key", "value", "effect") if taint.text(key)}
        for taint in node.section("spec").sections("taints")
        if not _TRANSIENT_TAINT.match(taint.text("key"))
    ]
    _checked(spec, node.path, wanted)
    role = {"nodeType": "system"}
    if wanted.accelerator:
        role = {"nodeType": "accelerated", "accelerator": wanted.accelerator}
    return {
        "apiVersion": "steadyci/v1",
        "kind": "KWOKNodeProfile",
        "metadata": {"name": wanted.accelerator or "system", "labels": {"provider": wanted.service, **role}},
        "spec": {key: value for key, value in spec.items() if value},
    }


def _strings(fields: Fields) -> dict[str, str]:
    return {
        str(key): str(value) if type(value) is int else fields.text(key) for key, value in fields.data.items()
    }


def _resources(fields: Fields) -> dict[str, str]:
    words = {name: word for word, name in RESOURCES.items()}
    return {words.get(name, name): amount for name, amount in _strings(fields).items()}


def _gpu(
    node: Fields, labels: dict[str, str], capacity: dict[str, str], wanted: Wanted, vendor: str
) -> dict[str, Any]:
    known = devices.vendors()[vendor]
    number = capacity.get(known.resource, "0")
    slices = [name for name, amount in capacity.items() if known.is_part(name) and amount != "0"]
    if (number != "0" or bool(slices)) != bool(wanted.accelerator):
        fix = (
            "Leave accelerator out for a system profile, or check that the device plugin runs there."
            if wanted.accelerator
            else "Set accelerator to the name that recipes use for them, such as h100."
        )
        raise Failed(
            f"The node offers {join_some(slices) if slices else f'{number} of {known.resource}'}. {fix}",
            file=node.path,
        )
    if not wanted.accelerator:
        return {}
    if vendor != "nvidia":  # What other vendors' discovery says stays among the labels.
        named = wanted.gpu_product or labels.get(known.product_label)
        count = int(number) if re.fullmatch("[0-9]{1,12}", number) else number
        return {"vendor": vendor, "count": count, **({"product": named} if named else {})}

    def label(*names: str) -> str:
        return next((value for name in names if (value := labels.get(f"nvidia.com/{name}"))), "")

    sliced = [name.removeprefix("nvidia.com/") for name in slices]
    product, memory = (
        wanted.gpu_product or label("gpu.product", *(f"{name}.product" for name in sliced)),
        str(wanted.gpu_memory or label("gpu.memory", *(f"{name}.memory" for name in sliced))),
    )
    if not (product and memory):
        raise Failed(
            "The node lacks the labels nvidia.com/gpu.product and nvidia.com/gpu.memory, which GPU Feature "
            "Discovery sets. Give the inputs gpu-product and gpu-memory.",
            file=node.path,
        )
    major = label("cuda.driver.major", "cuda.driver-version.major")
    minor = label("cuda.driver.minor", "cuda.driver-version.minor")
    driver = (
        node.section("metadata").section("annotations").text(pools.DRIVER_ANNOTATION)
        or label("cuda.driver-version.full")
        or ".".join(filter(None, (major, minor, label("cuda.driver.rev"))))
    )
    sizes = {
        key: int(text) if re.fullmatch("[0-9]{1,12}", text) else text
        for key, text in (("count", number), ("memory", memory))
    }
    gpu = {"product": product, **sizes, "driver": driver, "driverMajor": major, "driverMinor": minor}
    return {key: value for key, value in gpu.items() if value != ""}


def _checked(spec: dict[str, Any], path: str, wanted: Wanted) -> machines.Machine:
    (document,) = yamlfile.parse_all(kubeyaml.dump({"spec": spec}).encode(), path)
    try:
        return machines.parse(Fields(document, path), accelerated=bool(wanted.accelerator))
    except Failed as fault:
        first = fault.faults[0]
        raise Failed(f"This node makes no usable profile: {first.message}", file=path) from None
