"""Whether a pod fits a node. The scheduler gives the verdict; this foresees it, and finds its reason."""

from typing import NamedTuple

from steadyci.kwok.kube import demand, quantities, selectors
from steadyci.kwok.kube.nodes import KWOK_TAINT, Node
from steadyci.kwok.kube.objects import Object, lookup
from steadyci.kwok.kube.selectors import Requirement


class Fit(NamedTuple):
    """A pod's spec against a node that is empty. Three things can keep it off: labels, taints and room."""

    spec: Object
    node: Node

    @property
    def unmet_labels(self) -> list[Requirement]:
        return selectors.unmet(self.spec, selectors.labels_of(self.node))

    @property
    def untolerated_taints(self) -> list[Object]:
        taints = self.node["spec"].get("taints", ())
        return [t for t in taints if t["effect"] != "PreferNoSchedule" and not tolerates(self.spec, t)]

    @property
    def scarce_resources(self) -> list[str]:
        room = self.node["status"]["allocatable"]
        asked = demand.requests(self.spec)
        return [name for name, amount in asked.items() if amount > quantities.amount(room.get(name))]

    @property
    def is_let_in(self) -> bool:
        """Only room may still be in the way."""
        return not (self.unmet_labels or self.untolerated_taints)

    @property
    def holds(self) -> bool:
        return self.is_let_in and not self.scarce_resources

    @property
    def is_right_kind(self) -> bool:
        """The node has the labels and the kinds of resource that the pod asks for, in whatever amount."""
        room = self.node["status"]["allocatable"]
        has_each_resource = all(quantities.amount(room.get(name)) for name in self.scarce_resources)
        return has_each_resource and not self.spec.get("resourceClaims") and not self.unmet_labels

    @property
    def distance(self) -> tuple[int, int, int]:
        """This ranks nodes by how much keeps the pod off them."""
        return len(self.unmet_labels), len(self.untolerated_taints), len(self.scarce_resources)


def tolerates(spec: Object, taint: Object) -> bool:
    return any(_covers(toleration, taint) for toleration in spec.get("tolerations") or ())


def _covers(toleration: Object, taint: Object) -> bool:
    return (
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def tolerates_simulated_nodes(item: Object) -> bool:
    """Return whether a pod, or a workload's pods, may land on our nodes in a user's cluster."""
    return tolerates(lookup(item, "spec.template.spec") or item["spec"], KWOK_TAINT)
