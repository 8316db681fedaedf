"""The names by which Kubernetes knows each vendor's accelerators."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.kwok import facts


class Vendor(NamedTuple):
    """data/accelerators.yaml explains the fields."""

    resource: str
    shared_resource: str = ""
    slice_prefix: str = ""
    product_label: str = ""
    plugin_image: str = ""
    driver: str = ""
    device_classes: Mapping[str, str] = {}
    runtime_classes: Sequence[str] = ()
    operator_prefix: str = ""
    operator_labels: Sequence[str] = ()
    slices: Mapping[str, Mapping[str, int]] = {}
    products: str = ""
    partitions: str = ""
    core_resource: str = ""
    whole_hosts: bool = False
    discovered: Mapping[str, str] = {}

    def is_part(self, resource: str) -> bool:
        """Return whether the resource is a slice or a partition, which takes the place of whole devices."""
        sliced = self.slice_prefix and resource.startswith(self.slice_prefix)
        return bool(sliced or (self.partitions and re.fullmatch(self.partitions, resource)))


@functools.cache
def vendors() -> dict[str, Vendor]:
    return {
        name: Vendor(**{key.replace("-", "_"): value for key, value in fields.items()})
        for name, fields in facts.load("accelerators").items()
    }


@functools.lru_cache(maxsize=1024)
def vendor_of(resource: str) -> str:
    """Return the name of the vendor whose accelerator the resource stands for, or else nothing."""
    for name, vendor in vendors().items():
        named = filter(None, (vendor.resource, vendor.shared_resource, vendor.core_resource))
        if resource in named or vendor.is_part(resource):
            return name
    return ""


def is_gpu(resource: str) -> bool:
    """Any vendor's accelerator counts, and so do a slice, a core and the device plugin's share of one."""
    return bool(vendor_of(resource))


def slice_size(resource: str) -> str:
    """Return the size of the slice that a resource stands for, or nothing for any other resource."""
    prefixes = (vendor.slice_prefix for vendor in vendors().values() if vendor.slice_prefix)
    return next((resource.removeprefix(prefix) for prefix in prefixes if resource.startswith(prefix)), "")
