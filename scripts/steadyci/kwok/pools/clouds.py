"""What a service's control plane does beyond Kubernetes' defaults."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from steadyci.kwok import facts


class Admission(NamedTuple):
    """The rules that a control plane is started with. Clouds with equal rules can share one.

    `schedulers` are further names that the default scheduler answers to. `version_suffix` follows the
    version that the API server reports.
    """

    resource_tolerations: bool = False
    quota_classes: tuple[str, ...] = ()
    schedulers: tuple[str, ...] = ()
    version_suffix: str = ""


class Cloud(NamedTuple):
    """data/clouds.yaml explains the fields."""

    admission: Admission = Admission()
    arm_toleration: bool = False
    disks: Mapping[str, str] = {}
    shares: Mapping[str, str] = {}
    default_class: str = ""
    disk_drivers: Set[str] = frozenset()  # These include the provisioners of `disks`.
    foreign_drivers: Set[str] = frozenset()  # The disk drivers of the other clouds.
    disk_types: Mapping[str, str] = {}
    unattachable: Mapping[str, str] = {}


def is_managed(service: str) -> bool:
    return service in facts.load("clouds")


def of(service: str) -> Cloud:
    """A service that we have no facts for is plain Kubernetes."""
    if not is_managed(service):
        return Cloud()
    known = facts.load("clouds")[service]
    others = [other for name, other in facts.load("clouds").items() if name != service]
    return Cloud(
        admission=Admission(
            resource_tolerations=known.get("resource-tolerations", False),
            quota_classes=tuple(known.get("quota-classes", ())),
            version_suffix=known.get("version-suffix", ""),
        ),
        arm_toleration=known.get("arm-toleration", False),
        disks=known.get("disks", {}),
        shares=known.get("shares", {}),
        default_class=known.get("default-class", ""),
        disk_drivers=_disk_drivers(known),
        foreign_drivers={driver for other in others for driver in _disk_drivers(other)},
        disk_types=known.get("disk-types", {}),
        unattachable=known.get("unattachable", {}),
    )


def _disk_drivers(known: dict[str, Any]) -> set[str]:
    return {*known.get("disks", {}).values(), *known.get("disk-drivers", ())}
