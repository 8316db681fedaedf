"""Decides as Kueue would whether a workload is admitted to its queue, and in which flavors.

The rules are in kubernetes-sigs/kueue site/content/en/docs/concepts/. The objects may be unchecked.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from steadyci.gate.finding import Finding
from steadyci.kwok.kube import demand, quantities, selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.objects import (
    Object,
    annotations,
    as_list,
    as_mapping,
    group_of,
    lookup,
    mappings_in,
    title,
)
from steadyci.kwok.workloads.workload import PodSet

GROUP = "kueue.x-k8s.io"
_QUEUE, _FEWEST = f"{GROUP}/queue-name", f"{GROUP}/job-min-parallelism"


@dataclass
class QueueDecision:
    """`sets` have their flavors' labels and tolerations.

    `finding` is a failure if the workload would wait for ever, and a doubt if that could not be judged.
    """

    sets: list[PodSet]
    finding: Finding | None = None


@dataclass
class _Assignment:
    """The flavors that a workload's sets have taken so far."""

    sets: list[PodSet] = field(default_factory=list)
    taken: dict[str, demand.Amounts] = field(default_factory=dict)  # By the flavor's name.
    refusals: list[str] = field(default_factory=list)
    missing_flavor: str = ""


class Queues:
    def __init__(self, objects: Iterable[Object]) -> None:
        self._objects = [item for item in objects if group_of(item) == GROUP]

    def queue_of(self, item: Object) -> str:
        """Return the name of its LocalQueue, or nothing. One called default takes all batch work."""
        labels = lookup(item, "spec.jobTemplate.metadata.labels") or lookup(item, "metadata.labels")
        if named := as_mapping(labels).get(_QUEUE):
            return str(named)
        if is_batch(item) and self._find("LocalQueue", "default", item["metadata"].get("namespace")):
            return "default"
        return ""

    def admit(self, sets: list[PodSet], namespace_labels: Mapping[str, str]) -> QueueDecision:
        """`sets` are all of one workload's, with specs that the API server has checked."""
        item = sets[0].owner
        local = self._find("LocalQueue", self.queue_of(item), item["metadata"].get("namespace"))
        if not local:
            return QueueDecision(sets, _lacking(item, "LocalQueue", self.queue_of(item)))
        name = str(lookup(local, "spec.clusterQueue"))
        queue = self._find("ClusterQueue", name)
        if not queue:
            return QueueDecision(sets, _lacking(item, "ClusterQueue", name))

        assignment = self._assign(sets, queue)
        fewest = quantities.parse(annotations(item).get(_FEWEST))
        if assignment.refusals and fewest and len(sets) == 1:
            assignment = self._assign([replace(sets[0], replicas=int(fewest))], queue)

        about = f"ClusterQueue/{name}"
        waits = f"{title(item)} would wait for ever in the ClusterQueue {name}, which"
        finding = None
        if closed := _why_closed(local, queue, namespace_labels):
            finding = Finding.failure(f"{waits} {closed}.", about=about)
        elif assignment.refusals and self._may_borrow_elsewhere(queue):
            hope = "It may borrow from queues of its cohort that the deploy does not make."
            finding = Finding.doubt(about, f"{waits} {assignment.refusals[0]}. {hope}")
        elif assignment.refusals:
            finding = Finding.failure(f"{waits} {assignment.refusals[0]}.", about=about)
        elif assignment.missing_flavor:
            finding = _lacking(item, "ResourceFlavor", assignment.missing_flavor)
        return QueueDecision(assignment.sets, finding)

    def _assign(self, sets: Sequence[PodSet], queue: Object) -> _Assignment:
        groups = mappings_in(lookup(queue, "spec.resourceGroups"))
        covered = [name for group in groups for name in as_list(group.get("coveredResources"))]
        assignment = _Assignment()
        for pod_set in sets:
            spec = pod_set.spec
            asked = {name: amount * pod_set.replicas for name, amount in demand.requests(spec).items()}
            assignment.refusals += [f"does not cover {name}" for name in asked if name not in covered]
            asked["pods"] = Fraction(pod_set.replicas)
            for group in groups:
                names = as_list(group.get("coveredResources"))
                if needs := {name: amount for name, amount in asked.items() if name in names}:
                    spec = self._take_flavor(assignment, queue, group, spec, needs)
            assignment.sets.append(replace(pod_set, template={**pod_set.template, "spec": spec}))
        return assignment

    def _take_flavor(
        self, assignment: _Assignment, queue: Object, group: Object, spec: Object, needs: demand.Amounts
    ) -> Object:
        """Take the group's first flavor that suits the pods and has room. Return their spec in it."""
        objections = []
        for entry in mappings_in(group.get("flavors")):
            name = str(entry.get("name"))
            taken = assignment.taken.setdefault(name, {})
            total = {resource: amount + taken.get(resource, 0) for resource, amount in needs.items()}
            if objection := self._objection(queue, name, spec, total):
                objections.append(objection)
                continue
            taken.update(total)
            flavor = self._find("ResourceFlavor", name)
            if not flavor:
                assignment.missing_flavor = name
            return _in_flavor(spec, flavor)
        assignment.refusals.append("; and ".join(objections) or "has no flavor")
        return spec

    def _objection(self, queue: Object, name: str, spec: Object, total: demand.Amounts) -> str:
        """Say why the pods cannot have this flavor, if they cannot."""
        flavor = self._find("ResourceFlavor", name)
        if not selectors.allows(spec, as_mapping(lookup(flavor, "spec.nodeLabels"))):
            return f"has the flavor {name}, whose nodeLabels contradict the pods' selector"
        taints = [{"key": "", "effect": "", **t} for t in mappings_in(lookup(flavor, "spec.nodeTaints"))]
        if untolerated := Fit(_in_flavor(spec, flavor), {"spec": {"taints": taints}}).untolerated_taints:
            return f"has the flavor {name}, whose taint {untolerated[0]['key']} is not tolerated"
        for resource, needed in total.items():
            quota = self._quota(queue, name, resource)
            if needed > quota:
                most = quantities.format_amount(resource, quota)
                asked = quantities.format_amount(resource, needed)
                return f"has a quota of {most} {resource} in the flavor {name}, and it needs {asked} at once"
        return ""

    def _quota(self, queue: Object, flavor: str, resource: str) -> Fraction:
        """Return the most that the queue can have, while all of its cohort is idle."""
        lent = Fraction(0)
        for other in self._cohort(queue):
            theirs = _quota_entry(other, flavor, resource)
            lent += _at_most(quantities.amount(theirs.get("nominalQuota")), theirs.get("lendingLimit"))
        own = _quota_entry(queue, flavor, resource)
        return quantities.amount(own.get("nominalQuota")) + _at_most(lent, own.get("borrowingLimit"))

    def _cohort(self, queue: Object) -> list[Object]:
        """Return the other queues of its cohort, and the Cohort, which may have a quota of its own."""
        name = _cohort_name(queue)
        if not name:
            return []
        return [other for other in self._objects if other is not queue and _cohort_name(other) == name]

    def _may_borrow_elsewhere(self, queue: Object) -> bool:
        if not _cohort_name(queue):
            return False
        others = self._cohort(queue)
        return not others or any(lookup(other, "spec.parentName") for other in others)

    def _find(self, kind: str, name: str, namespace: str | None = None) -> Object:
        """An assumed definition puts even a ClusterQueue in a namespace, so only a given one is compared."""
        for item in self._objects:
            is_in_namespace = namespace in (None, item["metadata"].get("namespace"))
            if item["kind"] == kind and item["metadata"]["name"] == name and is_in_namespace:
                return item
        return {}


def is_batch(item: Object) -> bool:
    """Return whether the workload ends, and so gives its quota to the next in the queue."""
    return str(item["kind"]).endswith(("Job", "JobSet"))


def _lacking(item: Object, kind: str, name: str) -> Finding:
    said = f"{title(item)} is queued, and the deploy does not make its {kind} {name}"
    return Finding.doubt(f"{kind}/{name}", f"{said}, so what that adds or forbids was not judged.")


def _why_closed(local: Object, queue: Object, namespace_labels: Mapping[str, str]) -> str:
    if any(lookup(item, "spec.stopPolicy") in ("Hold", "HoldAndDrain") for item in (local, queue)):
        return "is held by a stopPolicy"
    selector = lookup(queue, "spec.namespaceSelector")
    if selector is None:
        return "has no namespaceSelector and so admits nobody. Write `namespaceSelector: {}` to admit all"
    for requirement in selectors.requirements(selector):
        if not requirement.is_met(namespace_labels):
            return f"admits only namespaces with {requirement}"
    return ""


def _in_flavor(spec: Object, flavor: Object) -> Object:
    return {
        **spec,
        "nodeSelector": {**spec.get("nodeSelector", {}), **as_mapping(lookup(flavor, "spec.nodeLabels"))},
        "tolerations": [*spec.get("tolerations", ()), *mappings_in(lookup(flavor, "spec.tolerations"))],
    }


def _cohort_name(item: Object) -> object:
    if item["kind"] == "Cohort":
        return item["metadata"]["name"]
    return lookup(item, "spec.cohortName") or lookup(item, "spec.cohort")


def _quota_entry(queue: Object, flavor: str, resource: str) -> Object:
    for group in mappings_in(lookup(queue, "spec.resourceGroups")):
        for listed in mappings_in(group.get("flavors")):
            for entry in mappings_in(listed.get("resources")):
                if listed.get("name") == flavor and entry.get("name") == resource:
                    return entry
    return {}


def _at_most(amount: Fraction, limit: object) -> Fraction:
    most = quantities.parse(limit)
    return amount if most is None else min(amount, most)
