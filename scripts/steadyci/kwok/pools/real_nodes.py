"""Reads what `kubectl get nodes` prints, for the input `cluster` and for `kwok-profile`."""

from collections.abc import Iterator
from typing import NamedTuple

from steadyci.core import files, yamlfile
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.nodes import ARCH_LABEL, HOSTNAME_LABEL, REGION_LABEL, TYPE_LABEL, ZONE_LABEL
from steadyci.kwok.pools import values
from steadyci.kwok.pools.node_spec import DRIVER_ANNOTATION, NodeSpec

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


class Listed(NamedTuple):
    """One object of a file. `kind` is empty if neither it nor its list names one."""

    kind: str
    fields: Fields


class RealNode(NamedTuple):
    """`labels` are all of its own, less its host name. `spec` has no `gpu` and no labels."""

    name: str
    hostname: str
    labels: dict[str, str]
    driver: str  # The version of NVIDIA's driver, if an annotation gives it.
    spec: NodeSpec


def objects_in(path: str, refusal: str) -> Iterator[Listed]:
    return objects_of(files.read_bytes(path, 64 * files.MEGABYTE), path, refusal)


def objects_of(content: bytes, path: str, refusal: str) -> Iterator[Listed]:
    """A list stands for its items. `refusal` is the message for a document that is no object, with `{}`."""
    for data in kubeyaml.parse_all(content, path):
        if not isinstance(data, Map):
            raise Failed(refusal.format(yamlfile.describe(data)), file=path, line=1)
        document = Fields(data, path)
        kind = document.text("kind")
        if not kind.endswith("List"):
            yield Listed(kind, document)
            continue
        for item in document.sections("items"):
            # The items of a NodeList, as the API gives it, have no kind of their own.
            yield Listed(item.text("kind") or kind.removesuffix("List"), item)


def read(document: Fields) -> RealNode:
    metadata, spec, status = (
        document.section("metadata"),
        document.section("spec"),
        document.section("status"),
    )
    labels = values.labels(metadata.section("labels"))
    info = status.section("nodeInfo")
    taints = values.taints(spec)
    if values.flag(spec, "unschedulable") and _CORDON not in taints:
        taints.append(_CORDON)
    machine = NodeSpec(
        instance_type=labels.get(TYPE_LABEL) or labels.get("beta.kubernetes.io/instance-type", ""),
        arch=labels.get(ARCH_LABEL) or info.text("architecture"),
        os_image=info.text("osImage"),
        capacity=_resources(status.section("capacity")),
        allocatable=_resources(status.section("allocatable")),
        gpu=None,
        region=labels.get(REGION_LABEL, ""),
        zones=[labels[ZONE_LABEL]] if labels.get(REGION_LABEL) and labels.get(ZONE_LABEL) else [],
        labels={},
        taints=taints,
    )
    return RealNode(
        name=values.text(metadata, "name"),
        hostname=values.label_value(metadata.section("labels"), HOSTNAME_LABEL),
        labels=labels,
        driver=metadata.section("annotations").text(DRIVER_ANNOTATION),
        spec=machine,
    )


def _resources(fields: Fields) -> dict[str, str]:
    found = {}
    for name, written in fields.data.items():
        if values.quantity(fields, name) is not None:
            found[str(name)] = str(written)
    return found
