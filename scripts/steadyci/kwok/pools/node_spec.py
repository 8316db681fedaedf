"""One kind of machine, and the Node object for it, as aicr and KWOK expect that."""

from collections.abc import Mapping
from typing import NamedTuple

from steadyci.core import pins
from steadyci.kwok.kube import devices
from steadyci.kwok.kube.nodes import (
    ARCH_LABEL,
    CONTROL_PLANE_LABEL,
    HOSTNAME_LABEL,
    KWOK_KEY,
    KWOK_TAINT,
    OS_LABEL,
    OWNER,
    OWNER_LABEL,
    ROLE_LABEL,
    TYPE_LABEL,
    Node,
)

DRIVER_ANNOTATION = "nvidia.com/gpu.driver.version"
Taint = dict[str, str]

_CONDITIONS = (
    ("Ready", "True", "KubeletReady"),
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
)


class NodeGpus(NamedTuple):
    """`memory` is in MiB on each."""

    product: str
    number: str
    memory: str
    driver: str = ""
    driver_major: str = ""
    driver_minor: str = ""
    vendor: str = "nvidia"

    @property
    def resource(self) -> str:
        return devices.vendors()[self.vendor].resource


class NodeSpec(NamedTuple):
    """`capacity` and `allocatable` go by Kubernetes' resource names. A label that is None is removed."""

    instance_type: str
    arch: str
    os_image: str
    capacity: dict[str, str]
    allocatable: dict[str, str]
    gpu: NodeGpus | None
    region: str
    zones: list[str]
    labels: dict[str, str | None]
    taints: list[Taint]

    def with_labels(self, labels: Mapping[str, str | None]) -> "NodeSpec":
        return self._replace(labels={**self.labels, **labels})

    def implied_labels(self) -> dict[str, str]:
        """Return the labels that follow from the other fields. `labels` lie over them."""
        labels = {
            "type": "kwok",
            OS_LABEL: "linux",
            ARCH_LABEL: self.arch,
            TYPE_LABEL: self.instance_type,
            ROLE_LABEL: "accelerated" if self.gpu else "system",
            OWNER_LABEL: OWNER,
        }
        if self.gpu is None:
            return labels | {CONTROL_PLANE_LABEL: ""}
        return labels | _gpu_labels(self.gpu)

    def node(self, name: str, *, kwok_taint: bool = False) -> Node:
        labels = {**self.implied_labels(), HOSTNAME_LABEL: name, **self.labels}
        annotations = {KWOK_KEY: "fake"}
        if self.gpu and self.gpu.driver:
            annotations[DRIVER_ANNOTATION] = self.gpu.driver
        taints = [dict(KWOK_TAINT)] if kwok_taint else []
        taints += [dict(taint) for taint in self.taints if taint["key"] != KWOK_KEY]
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": {key: value for key, value in labels.items() if value is not None},
                "annotations": annotations,
            },
            "spec": {"taints": taints},
            "status": {
                "capacity": dict(self.capacity),
                "allocatable": dict(self.allocatable),
                "nodeInfo": {
                    "architecture": self.arch,
                    "osImage": self.os_image,
                    "operatingSystem": "linux",
                    "kubeletVersion": f"v{pins.kubernetes_version()}",
                    "kernelVersion": "6.1.0-fake",
                    "containerRuntimeVersion": "containerd://1.7.0",
                },
                "conditions": [
                    {"type": kind, "status": status, "reason": why} for kind, status, why in _CONDITIONS
                ],
                "addresses": [{"type": "Hostname", "address": name}],
            },
        }


def _gpu_labels(gpu: NodeGpus) -> dict[str, str]:
    labels = {devices.vendors()[gpu.vendor].product_label: gpu.product}
    if gpu.vendor == "nvidia":
        labels |= {
            "nvidia.com/gpu.present": "true",
            "nvidia.com/gpu.count": gpu.number,
            "nvidia.com/gpu.memory": gpu.memory,
            "nvidia.com/cuda.driver.major": gpu.driver_major,
            "nvidia.com/cuda.driver.minor": gpu.driver_minor,
        }
    return {key: value for key, value in labels.items() if key and value}
