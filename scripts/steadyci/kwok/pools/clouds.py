"""What a service's control plane does beyond Kubernetes' defaults."""

from typing import Any

from steadyci.kwok import facts
from steadyci.kwok.model import Admission, Cloud


def is_managed(service: str) -> bool:
    return service in facts.load("clouds")


def of(service: str) -> Cloud:
    """A service that we have no facts for is plain Kubernetes."""
    known = facts.load("clouds").get(service, {})
    others = (each for name, each in facts.load("clouds").items() if known and name != service)
    return Cloud(
        Admission(
            known.get("resource-tolerations", False),
            tuple(known.get("quota-classes", ())),
            version_suffix=known.get("version-suffix", ""),
        ),
        known.get("arm-toleration", False),
        known.get("disks", {}),
        known.get("shares", {}),
        known.get("default-class", ""),
        _disk_drivers(known),
        {driver for each in others for driver in _disk_drivers(each)},
        known.get("disk-types", {}),
        known.get("unattachable", {}),
    )


def _disk_drivers(known: dict[str, Any]) -> set[str]:
    return {*known.get("disks", {}).values(), *known.get("disk-drivers", ())}
