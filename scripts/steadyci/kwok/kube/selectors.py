"""Selectors: the labels that a pod requires of a node, and those by which any object picks others."""

from collections.abc import Mapping
from typing import NamedTuple

from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, as_list, as_mapping, lookup, mappings_in

NAME_FIELD = "metadata.name"


class Requirement(NamedTuple):
    """One label, or one expression, of a selector."""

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
        except (ValueError, IndexError):
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0

    def __str__(self) -> str:
        if self.operator == "Exists":
            return self.key
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        if not self.values:
            return f"{self.key} {self.operator}"
        return f"{self.key} {self.operator} ({', '.join(self.values)})"


def requirements(selector: object) -> list[Requirement]:
    """Read a label selector, or a term of a node affinity. Nothing may have checked its fields."""
    fields = as_mapping(selector)
    found = [Requirement(key, "In", (value,)) for key, value in as_mapping(fields.get("matchLabels")).items()]
    for expression in mappings_in(fields.get("matchExpressions")) + mappings_in(fields.get("matchFields")):
        values = tuple(map(str, as_list(expression.get("values"))))
        found.append(Requirement(str(expression.get("key")), str(expression.get("operator")), values))
    return found


def selects(selector: object, labels: Mapping[str, str]) -> bool:
    return all(requirement.is_met(labels) for requirement in requirements(selector))


def alternatives(spec: Object) -> list[list[Requirement]]:
    """Return what a pod requires of its node. The node must meet all the requirements of one of these."""
    selected = requirements({"matchLabels": spec.get("nodeSelector")})
    affinity = lookup(spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution")
    terms = lookup(affinity, "nodeSelectorTerms")
    if not terms:
        return [selected]
    return [selected + requirements(term) for term in terms]


def labels_of(node: Node) -> dict[str, str]:
    """The node's name is among them, since a pod can require it as it does a label."""
    return {**node["metadata"]["labels"], NAME_FIELD: name_of(node)}


def unmet(spec: Object, labels: Mapping[str, str]) -> list[Requirement]:
    """Return what a node with these labels fails, of the pod's alternative that it comes nearest to."""
    failed = []
    for term in alternatives(spec):
        failed.append([requirement for requirement in term if not requirement.is_met(labels)])
    return min(failed, key=len)


def allows(spec: Object, labels: Mapping[str, str]) -> bool:
    """Return whether the pod could run on a node that has these labels, and any others."""
    return any(
        all(requirement.is_met(labels) for requirement in term if requirement.key in labels)
        for term in alternatives(spec)
    )


def meant_for(spec: Object) -> str:
    """Return the node that a DaemonSet's pod is meant for, or nothing for a pod that names none."""
    for term in alternatives(spec):
        for requirement in term:
            if requirement.key == NAME_FIELD and requirement.operator == "In":
                return requirement.values[0]
    return ""
