"""Decides as Kueue would whether a workload is admitted to its queue, and in which flavors.

The rules are in kubernetes-sigs/kueue site/content/en/docs/concepts/. The objects may be unchecked.
"""

import copy
import itertools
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
    short_title,
    title,
)
from steadyci.kwok.workloads.workload import PodSet

GROUP = "kueue.x-k8s.io"
_QUEUE, _FEWEST = f"{GROUP}/queue-name", f"{GROUP}/job-min-parallelism"
# The annotations by which pods ask for topology-aware scheduling. The first three name a level.
_REQUIRED_LEVEL = f"{GROUP}/podset-required-topology"
_LEVELS = (_REQUIRED_LEVEL, f"{GROUP}/podset-preferred-topology", f"{GROUP}/podset-slice-required-topology")
_TOPOLOGY = (*_LEVELS, f"{GROUP}/podset-unconstrained-topology")
_UNMANAGED_NAMESPACES = ("kube-system", "kueue-system")  # See apis/config/v1beta2/defaults.go.
_ADMITTED_WHOLE = ("StatefulSet", "RayCluster", "RayService", "LeaderWorkerSet")  # And so is all batch work.
_MOST_SINGLE_PODS = 256  # More pods than this are admitted as one, to save time.

Usage = dict[str, demand.Amounts]  # By the flavor's name.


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
    taken: Usage = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)


class Queues:
    """A workload that lasts keeps its quota, so admit those first, in an order that does not vary."""

    def __init__(self, objects: Iterable[Object]) -> None:
        self._objects = [item for item in objects if group_of(item) == GROUP]
        self._held: dict[str, Usage] = {}  # What the workloads that last have taken, by ClusterQueue.

    def queue_of(self, item: Object) -> str:
        """Return the name of its LocalQueue, or nothing. One called default takes all other work."""
        holders = ["spec.jobTemplate.metadata", "metadata"]
        if item["kind"] == "Deployment":
            holders.append("spec.template.metadata")
        for holder in holders:
            if named := as_mapping(lookup(item, f"{holder}.labels")).get(_QUEUE):
                return str(named)
        namespace = item["metadata"].get("namespace")
        if namespace not in _UNMANAGED_NAMESPACES and self._find("LocalQueue", "default", namespace):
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

        alone = self._assign_all_or_fewest(sets, queue, {})
        beside = self._assign_all_or_fewest(sets, queue, self._held.get(name, {}))
        assignment = alone if beside.refusals else beside
        if not (is_batch(item) or beside.refusals):
            self._held[name] = beside.taken

        about = f"ClusterQueue/{name}"
        waits = f"{title(item)} would wait for ever in the ClusterQueue {name}, which"
        if closed := _why_closed(local, queue, namespace_labels):
            return QueueDecision(assignment.sets, Finding.failure(f"{waits} {closed}.", about=about))
        if not beside.refusals:
            return QueueDecision(assignment.sets, self._unjudged(sets, queue))

        said = f"{waits} {(alone.refusals or beside.refusals)[0]}."
        if not alone.refusals:
            said += " That counts the queue's other workloads, which never end."
        if self._may_borrow_elsewhere(queue):
            hope = "It may borrow from queues of its cohort that the deploy does not make."
            finding = Finding.doubt(about, f"{said} {hope}")
        elif not alone.refusals and (is_batch(item) or _has_choice_of_flavors(queue)):
            finding = Finding.doubt(about, f"{said} It may get through if it comes before them.")
        else:
            finding = Finding.failure(said, about=about)
        return QueueDecision(assignment.sets, finding)

    def _unjudged(self, sets: Sequence[PodSet], queue: Object) -> Finding | None:
        """A queue admits nothing while an object that it names is missing.

        See updateQueueStatus in pkg/cache/scheduler/clusterqueue.go.
        """
        item = sets[0].owner
        named = [("ResourceFlavor", name) for name in _flavor_names(queue)]
        for name in _flavor_names(queue):
            if topology := self._topology_of(name):
                named.append(("Topology", topology))
        named += [("AdmissionCheck", name) for name in _check_names(queue)]
        for kind, name in named:
            if not self._find(kind, name):
                said = f"{title(item)} is queued, and the deploy does not make the {kind} {name}"
                rest = f"The ClusterQueue {queue['metadata']['name']} admits nothing without it."
                return Finding.doubt(f"{kind}/{name}", f"{said}. {rest}")
        for pod_set in sets:
            level = _marks(pod_set).get(_REQUIRED_LEVEL)
            if level and pod_set.replicas > 1:
                said = f"{pod_set} requires the topology {level}."
                return Finding.doubt(short_title(item), f"{said} Its pods were placed without that rule.")
        return None

    def _assign_all_or_fewest(self, sets: Sequence[PodSet], queue: Object, held: Usage) -> _Assignment:
        item = sets[0].owner
        assignment = self._assign(sets, queue, held)
        if not (is_batch(item) or item["kind"] in _ADMITTED_WHOLE):
            singly = self._assign_singly(sets, queue, held)
            return assignment if singly.refusals and assignment.refusals else singly
        fewest = quantities.parse(annotations(item).get(_FEWEST))
        if assignment.refusals and fewest and len(sets) == 1:
            return self._assign([replace(sets[0], replicas=int(fewest))], queue, held)
        return assignment

    def _assign_singly(self, sets: Sequence[PodSet], queue: Object, held: Usage) -> _Assignment:
        """Each pod of a Deployment is queued by itself, so they may fill one flavor and go on to the next."""
        if sum(pod_set.replicas for pod_set in sets) > _MOST_SINGLE_PODS:
            return self._assign(sets, queue, held)
        singles = [replace(pod_set, replicas=1) for pod_set in sets for _ in range(pod_set.replicas)]
        assignment = self._assign(singles, queue, held)
        joined = []
        for _, alike in itertools.groupby(assignment.sets, lambda single: (single.name, single.template)):
            first, *others = alike
            joined.append(replace(first, replicas=1 + len(others)))
        return replace(assignment, sets=joined)

    def _assign(self, sets: Sequence[PodSet], queue: Object, held: Usage) -> _Assignment:
        groups = mappings_in(lookup(queue, "spec.resourceGroups"))
        covered = [name for group in groups for name in as_list(group.get("coveredResources"))]
        assignment = _Assignment(taken=copy.deepcopy(held))
        for pod_set in sets:
            per_pod = demand.requests(pod_set.spec)
            asked = {name: amount * pod_set.replicas for name, amount in per_pod.items()}
            assignment.refusals += [f"does not cover {name}" for name in asked if name not in covered]
            asked["pods"] = Fraction(pod_set.replicas)
            flavored = pod_set
            for group in groups:
                names = as_list(group.get("coveredResources"))
                if needs := {name: amount for name, amount in asked.items() if name in names}:
                    flavored = self._take_flavor(assignment, queue, group, flavored, needs)
            assignment.sets.append(flavored)
        return assignment

    def _take_flavor(
        self, assignment: _Assignment, queue: Object, group: Object, pod_set: PodSet, needs: demand.Amounts
    ) -> PodSet:
        """Take the group's first flavor that suits the pods and has room. Return them as they are in it."""
        objections = []
        for entry in mappings_in(group.get("flavors")):
            name = str(entry.get("name"))
            taken = assignment.taken.setdefault(name, {})
            total = {resource: amount + taken.get(resource, 0) for resource, amount in needs.items()}
            objection = self._topology_objection(queue, name, pod_set, needs)
            objection = objection or self._objection(queue, name, pod_set.spec, total)
            if objection:
                objections.append(objection)
                continue
            taken.update(total)
            spec = _in_flavor(pod_set.spec, self._find("ResourceFlavor", name))
            return replace(pod_set, template={**pod_set.template, "spec": spec})
        assignment.refusals.append("; and ".join(objections) or "has no flavor")
        return pod_set

    def _topology_objection(self, queue: Object, name: str, pod_set: PodSet, needs: demand.Amounts) -> str:
        """See checkPodSetAndFlavorMatchForTAS in pkg/scheduler/flavorassigner/tas_flavorassigner.go."""
        marks, topology = _marks(pod_set), self._topology_of(name)
        if not any(mark in marks for mark in _TOPOLOGY):
            # Where every flavor has a topology, all pods are taken to ask for one.
            if topology and any(map(self._lacks_topology, _flavor_names(queue))):
                return f"has the flavor {name}, which is only for pods that ask for a topology"
            return ""
        if self._lacks_topology(name) and needs.keys() != {"pods"}:
            return f"has the flavor {name}, which has no topologyName, and the pods ask for a topology"
        levels = mappings_in(lookup(self._find("Topology", topology), "spec.levels"))
        for mark in _LEVELS:
            if levels and mark in marks and marks[mark] not in [level.get("nodeLabel") for level in levels]:
                return f"has the flavor {name}, whose topology lacks the level {marks[mark]}"
        return ""

    def _topology_of(self, flavor: str) -> str:
        return str(lookup(self._find("ResourceFlavor", flavor), "spec.topologyName") or "")

    def _lacks_topology(self, flavor: str) -> bool:
        """A flavor that the deploy does not make may have one."""
        return bool(self._find("ResourceFlavor", flavor)) and not self._topology_of(flavor)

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


def changes_placement(before: PodSet, admitted: Sequence[PodSet]) -> bool:
    """Return whether a flavor has added a label or a toleration to any of the pods."""
    unchanged = (before.spec, _in_flavor(before.spec, {}))
    return any(pod_set.spec not in unchanged for pod_set in admitted)


def _lacking(item: Object, kind: str, name: str) -> Finding:
    said = f"{title(item)} is queued, and the deploy does not make its {kind} {name}"
    return Finding.doubt(f"{kind}/{name}", f"{said}, so what that adds or forbids was not checked.")


def _marks(pod_set: PodSet) -> Object:
    return as_mapping(lookup(pod_set.template, "metadata.annotations"))


def _flavor_names(queue: Object) -> list[str]:
    names = []
    for group in mappings_in(lookup(queue, "spec.resourceGroups")):
        names += [str(entry.get("name")) for entry in mappings_in(group.get("flavors"))]
    return names


def _has_choice_of_flavors(queue: Object) -> bool:
    groups = mappings_in(lookup(queue, "spec.resourceGroups"))
    return any(len(mappings_in(group.get("flavors"))) > 1 for group in groups)


def _check_names(queue: Object) -> list[str]:
    rules = mappings_in(lookup(queue, "spec.admissionChecksStrategy.admissionChecks"))
    names = [*as_list(lookup(queue, "spec.admissionChecks")), *(rule.get("name") for rule in rules)]
    return list(map(str, names))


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
