"""Compares a pod's own terms with a node. The scheduler gives the verdict; this finds the reason for it."""

from collections.abc import Mapping
from typing import NamedTuple

from steadyci.kwok.kube import demand, quantities
from steadyci.kwok.kube.nodes import KWOK_TAINT, Node, name_of
from steadyci.kwok.kube.objects import Object, lookup

NAME_FIELD = "metadata.name"


class Requirement(NamedTuple):
    """One entry of a nodeSelector, or one expression of a required node affinity."""

    key: str
    operator: str
    values: tuple[str, ...]

    def is_met(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            difference = int(value or "") - int(self.values[0])
        except ValueError:
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0

    def __str__(self) -> str:
        if self.operator == "Exists":
            return self.key
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


def alternatives(spec: Object) -> list[list[Requirement]]:
    """A node must meet all the requirements of one of these."""
    selected = [Requirement(key, "In", (value,)) for key, value in (spec.get("nodeSelector") or {}).items()]
    required = lookup(spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution")
    return [
        selected
        + [
            Requirement(each["key"], each["operator"], tuple(each.get("values") or ()))
            for each in (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
        ]
        for term in lookup(required, "nodeSelectorTerms") or [{}]
    ]


def labels_of(node: Node) -> dict[str, str]:
    """The node's name is among them, since a pod can require it as it does a label."""
    return {**node["metadata"]["labels"], NAME_FIELD: name_of(node)}


def unmet(spec: Object, labels: Mapping[str, str]) -> list[Requirement]:
    """Return what the labels fail, of the alternative that they come nearest to."""
    return min(([each for each in term if not each.is_met(labels)] for term in alternatives(spec)), key=len)


def untolerated(spec: Object, node: Node) -> list[Object]:
    return [
        taint
        for taint in node["spec"].get("taints", ())
        if taint["effect"] != "PreferNoSchedule"
        and not any(tolerates(each, taint) for each in spec.get("tolerations") or ())
    ]


def tolerates(toleration: Object, taint: Object) -> bool:
    return (
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def tolerates_simulated_nodes(item: Object) -> bool:
    """Return whether a pod, or a workload's pods, may land on our nodes in a user's cluster."""
    spec = lookup(item, "spec.template.spec") or item["spec"]
    return any(tolerates(toleration, KWOK_TAINT) for toleration in spec.get("tolerations") or ())


def short(spec: Object, node: Node) -> list[str]:
    """Return the resources of which the node has too little, even when it is empty."""
    room = node["status"]["allocatable"]
    return [
        name for name, asked in demand.requests(spec).items() if asked > quantities.amount(room.get(name))
    ]


def fits(spec: Object, node: Node) -> bool:
    """Return whether the node could take the pod when it is empty."""
    return not (unmet(spec, labels_of(node)) or untolerated(spec, node) or short(spec, node))


def distance(spec: Object, node: Node) -> tuple[int, int, int]:
    """Rank nodes by how much keeps the pod off them."""
    return len(unmet(spec, labels_of(node))), len(untolerated(spec, node)), len(short(spec, node))


def meant_for(spec: Object) -> str:
    """Return the node that a DaemonSet's pod is meant for, or nothing for a pod that names none."""
    required = (each for term in alternatives(spec) for each in term)
    return next((each.values[0] for each in required if each.key == NAME_FIELD and each.operator == "In"), "")


def accepts(pod: Object, node: Node) -> bool:
    """Judge by the pod's selectors and the kinds of resource that it asks for, not by amounts or taints."""
    spec, room = pod["spec"], node["status"]["allocatable"]
    return (
        all(quantities.amount(room.get(name)) for name in demand.requests(spec))
        and not spec.get("resourceClaims")
        and not unmet(spec, labels_of(node))
    )
