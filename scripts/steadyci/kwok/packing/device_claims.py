"""Counts the GPUs that pods get through resource claims, as if they had asked for them in their limits."""

from collections import Counter
from collections.abc import Iterable

from steadyci.kwok.kube import devices
from steadyci.kwok.kube.objects import Object, lookup
from steadyci.kwok.kube.room import Room


class ClaimedGpus:
    """It learns what each claim template takes from the claims that were made of it for these pods."""

    def __init__(self, pods: Iterable[Object], claims: Iterable[Object]) -> None:
        by_name = {(claim["metadata"]["namespace"], claim["metadata"]["name"]): claim for claim in claims}
        self._by_template: dict[tuple[str, str | None], Room | None] = {}
        for pod in pods:
            namespace = pod["metadata"]["namespace"]
            statuses = lookup(pod, "status.resourceClaimStatuses") or ()
            made = {status["name"]: status.get("resourceClaimName") for status in statuses}
            for wish in pod["spec"].get("resourceClaims") or ():
                if claim := by_name.get((namespace, made.get(wish["name"]))):
                    self._by_template[namespace, wish["resourceClaimTemplateName"]] = _whole_gpus(claim)

    def of(self, pod: Object) -> Room | None:
        """Return None if only the scheduler can tell, as for a shared claim or one for MIG slices."""
        total = Counter[str]()
        for wish in pod["spec"].get("resourceClaims") or ():
            taken = self._by_template.get(
                (pod["metadata"]["namespace"], wish.get("resourceClaimTemplateName"))
            )
            if taken is None:
                return None
            total.update(taken)
        return total


def _whole_gpus(claim: Object) -> Room | None:
    """A vendor's class of whole GPUs has the name of its driver."""
    resources = {vendor.driver: vendor.resource for vendor in devices.vendors().values() if vendor.driver}
    total = Counter[str]()
    for request in lookup(claim, "spec.devices.requests") or ():
        exact = request.get("exactly") or {}
        if exact.get("deviceClassName") not in resources or "count" not in exact or exact.get("adminAccess"):
            return None
        total[resources[exact["deviceClassName"]]] += 1000 * exact["count"]
    return total
