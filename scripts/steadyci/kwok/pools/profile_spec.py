"""Reads and writes a profile's `spec`. Kubernetes' own rules check it, before any cluster starts."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from steadyci.core.errors import FaultList
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import describe
from steadyci.kwok.kube import devices
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, OWNER_LABEL, ROLE_LABEL
from steadyci.kwok.pools.node_spec import NodeGpus, NodeSpec

T = TypeVar("T")

GPU = "nvidia.com/gpu"
# A profile's word for each resource that every node has.
RESOURCES = {"cpu": "cpu", "memory": "memory", "storage": "ephemeral-storage", "pods": "pods"}

_KEYS = (
    *("instanceType", "arch", "osImage", "resources", "allocatable", "gpu"),
    *("region", "zones", "labels", "taints"),
)
_ARCHITECTURES = ("amd64", "arm64", "arm", "ppc64le", "s390x", "riscv64")
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = rf"(?:(?=[^/]{{1,253}}/){_DNS_PART}(?:\.{_DNS_PART})*/)?{_WORD}"
_QUANTITY = r"([0-9]{1,20}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})(?:[KMGTPE]i|[mkMGTPE]|[eE][0-9]{1,2})?"
LABEL_RULE = "Use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end."


def parse(document: Fields, *, accelerated: bool) -> NodeSpec:
    """Raise every fault in the `spec` together."""
    spec = document.section("spec")
    if not spec.data:
        raise document.fault("spec", "is missing. Add instanceType, arch, osImage and resources under it.")
    faults = FaultList()

    def checked(read: Callable[[], T], otherwise: T) -> T:
        with faults.collect():
            return read()
        return otherwise

    with faults.collect():
        spec.check_keys(_KEYS, alike=0.8)
    if not accelerated and spec.data.get("gpu"):
        faults.add(spec.fault("gpu", "is set in a system profile. Remove it, or correct nodeType."))
    gpu = checked(lambda: _gpu(spec.section("gpu"), spec.section("resources")), None) if accelerated else None
    unknown: dict[str, str] = {}
    capacity = {"pods": "250" if accelerated else "110", **({gpu.resource: gpu.number} if gpu else {})}
    capacity |= checked(lambda: _resources(spec.section("resources"), ("cpu", "memory", "storage")), unknown)
    machine = NodeSpec(
        checked(lambda: _label(spec, "instanceType", required=True), ""),
        checked(lambda: _arch(spec), ""),
        checked(lambda: _text(spec, "osImage", required=True), ""),
        capacity,
        capacity | checked(lambda: _resources(spec.section("allocatable"), ()), unknown),
        gpu,
        checked(lambda: _label(spec, "region"), ""),
        checked(lambda: _zones(spec), []),
        checked(lambda: _labels(spec.section("labels")), {}),
        checked(lambda: _taints(spec), []),
    )
    faults.raise_any()
    return machine


def written(machine: NodeSpec) -> dict[str, Any]:
    """Return the `spec` that `parse` reads as this machine."""
    words = {name: word for word, name in RESOURCES.items()}
    counted_apart = (GPU, machine.gpu.resource) if machine.gpu else (GPU,)
    resources = {name: amount for name, amount in machine.capacity.items() if name not in counted_apart}
    reduced = {name: left for name, left in machine.allocatable.items() if left != machine.capacity.get(name)}
    spec = {
        "instanceType": machine.instance_type,
        "arch": machine.arch,
        "osImage": machine.os_image,
        "resources": {words.get(name, name): amount for name, amount in resources.items()},
        "allocatable": {words.get(name, name): amount for name, amount in reduced.items()},
        "gpu": _written_gpu(machine.gpu) if machine.gpu else None,
        "region": machine.region,
        "zones": machine.zones,
        "labels": machine.labels,
        "taints": [dict(taint) for taint in machine.taints],
    }
    return {key: value for key, value in spec.items() if value}


def _written_gpu(gpu: NodeGpus) -> dict[str, Any]:
    fields = {
        "vendor": "" if gpu.vendor == "nvidia" else gpu.vendor,
        "product": gpu.product,
        "count": _as_number(gpu.number),
        "memory": _as_number(gpu.memory),
        "driver": gpu.driver,
        "driverMajor": gpu.driver_major,
        "driverMinor": gpu.driver_minor,
    }
    return {key: value for key, value in fields.items() if value != ""}


def _as_number(text: str) -> int | str:
    """Any other text stays, so that `parse` can say what is wrong with it."""
    return int(text) if re.fullmatch("[0-9]{1,12}", text) else text


def _text(fields: Fields, key: str, *, required: bool = False) -> str:
    """A whole number may go unquoted. A decimal may not: YAML reads 570.10 as 570.1."""
    value = fields.data.get(key)
    text = str(value) if type(value) is int else fields.text(key)
    if required and not text:
        raise fields.fault(key, "is missing. Add it.")
    return text


def _label(fields: Fields, key: str, *, required: bool = False) -> str:
    value = _text(fields, key, required=required)
    if value and not re.fullmatch(_WORD, value):
        raise fields.fault(key, f"is {value!r}, which is not a legal label value. {LABEL_RULE}")
    return value


def is_label_value(text: str) -> bool:
    return not text or bool(re.fullmatch(_WORD, text))


def check_key(fields: Fields, field: object, key: object) -> None:
    if not isinstance(key, str) or not re.fullmatch(_KEY, key):
        raise fields.fault(field, f"is not a legal key ({key!r}). Write one like example.com/name.")


def _arch(spec: Fields) -> str:
    arch = _text(spec, "arch", required=True).lower()
    if arch not in _ARCHITECTURES:
        raise spec.fault("arch", f"is {arch!r}. Use Kubernetes' name for it, such as amd64 or arm64.")
    return arch


def _whole(fields: Fields, key: str) -> str:
    value = _text(fields, key, required=True)
    if not re.fullmatch(r"[1-9][0-9]{0,11}", value):
        raise fields.fault(key, f"is {value!r}. Write a whole number above zero, with no unit.")
    return value


def _quantity(fields: Fields, key: str) -> str:
    value = fields.data.get(key)
    text = str(value) if isinstance(value, float) else _text(fields, key, required=True)
    found = re.fullmatch(_QUANTITY, text)
    if not found or (key in RESOURCES and not float(found[1])):
        raise fields.fault(key, f"is {text!r}, not a quantity above zero. Write one like 16, 500m or 64Gi.")
    if "/" in key and not re.fullmatch(r"[0-9]+(?:[KMGTPE]i|[kMGTPE])?", text):
        raise fields.fault(key, f"is {text!r}. An extended resource takes a whole number.")
    return text


def _resources(fields: Fields, required: tuple[str, ...]) -> dict[str, str]:
    found, faults = {}, FaultList()
    for key in dict.fromkeys([*required, *fields.data]):
        with faults.collect():
            check_key(fields, key, key)
            if key not in RESOURCES and not re.search(r"/|^(hugepages|attachable-volumes)-", key):
                known = f"{', '.join(RESOURCES)}, or a full name such as vpc.amazonaws.com/efa"
                raise fields.fault(key, f"is not a resource. Use {known}.")
            if key == GPU and required:
                raise fields.fault(key, "does not belong here. Set spec.gpu.count.")
            found[RESOURCES.get(key, key)] = (_whole if key == "pods" else _quantity)(fields, key)
    faults.raise_any()
    return found


def _gpu(gpu: Fields, resources: Fields) -> NodeGpus:
    """A node whose GPUs are all split into slices has no whole one to count."""
    name = _vendor(gpu, resources)
    vendor, is_nvidia = devices.vendors()[name], name == "nvidia"
    is_split = any(vendor.is_part(str(resource)) for resource in resources.data)
    counted = (resources, vendor.resource) if vendor.resource in resources.data else (gpu, "count")
    driver = _label(gpu, "driver")
    major, minor, *_ = [*driver.split("."), ""]
    return NodeGpus(
        _label(gpu, "product", required=is_nvidia),
        "0" if is_split and _text(*counted) == "0" else _whole(*counted),
        _whole(gpu, "memory") if is_nvidia or "memory" in gpu.data else "",
        driver,
        _label(gpu, "driverMajor") or major,
        _label(gpu, "driverMinor") or minor,
        name,
    )


def _vendor(gpu: Fields, resources: Fields) -> str:
    """A profile that names none is told by its resources, or else by its product."""
    known, product = devices.vendors(), _text(gpu, "product")
    offered = [devices.vendor_of(str(key)) for key, amount in resources.data.items() if str(amount) != "0"]
    by_product = (
        n for n, vendor in known.items() if vendor.products and re.match(vendor.products, product, re.I)
    )
    name = gpu.text("vendor").lower() or next(filter(None, offered), "") or next(by_product, "nvidia")
    if name not in known:
        raise gpu.fault("vendor", f"is {name!r}. Use one of {', '.join(known)}.")
    if other := next((found for found in offered if found not in ("", name)), ""):
        raise gpu.fault("vendor", f"is {name}, but resources holds a device of {other}. Keep one vendor.")
    return name


def _zones(spec: Fields) -> list[str]:
    zones = spec.texts("zones")
    for zone in zones:
        if not re.fullmatch(_WORD, zone):
            raise spec.fault("zones", f"holds {zone!r}, which is not a legal label value. {LABEL_RULE}")
    if zones and not spec.data.get("region"):
        raise spec.fault("zones", "is set without spec.region. Add the region that they lie in.")
    return zones


def _labels(labels: Fields) -> dict[str, str | None]:
    for key, value in labels.data.items():
        check_key(labels, key, key)
        if key in (OWNER_LABEL, ROLE_LABEL, HOSTNAME_LABEL):
            raise labels.fault(key, "is set by steadyci on each node. Remove it.")
        if isinstance(value, bool):  # `yes` and `on` read as true too, so what was written is unknown.
            raise labels.fault(key, f"must be a string, not {describe(value)}. Put it in quotes.")
    return {key: None if value is None else _label(labels, key) for key, value in labels.data.items()}


def _taints(spec: Fields) -> list[dict[str, str]]:
    found: dict[tuple[str, str], dict[str, str]] = {}
    for taint in spec.sections("taints"):
        key, value, effect = _text(taint, "key", required=True), _label(taint, "value"), taint.text("effect")
        check_key(taint, "key", key)
        if effect not in EFFECTS:
            raise taint.fault("effect", f"is {effect!r}. Use one of {', '.join(EFFECTS)}.")
        if (key, effect) in found:
            raise taint.fault("key", f"repeats {key} with the same effect. Keep one.")
        found[key, effect] = {"key": key, **({"value": value} if value else {}), "effect": effect}
    return list(found.values())
