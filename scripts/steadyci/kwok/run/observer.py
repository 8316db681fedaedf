"""Looks at the cluster, and tells which of its workloads are judged."""

from collections.abc import Iterable, Sequence

from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.cluster.deleted_objects import DeletedObjects
from steadyci.kwok.kube.objects import (
    EVENTS,
    PODS,
    WORKLOADS,
    Object,
    Resource,
    is_being_deleted,
    owners,
    uid,
)
from steadyci.kwok.simulate.move import is_guard
from steadyci.kwok.verdict.lost_pods import Past
from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import Look, Workload


class Observer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._deleted = DeletedObjects(cluster.api, cluster.audit_log)
        self._orphans: list[Object] = []
        self._bare_pods: list[Object] = []
        self._aside: dict[str, object] = {}  # The generation of each object that is not judged, by its id.
        self._earlier: set[str] = set()  # The ids of the controllers that earlier steps made.
        self._raised: dict[str, str] = {}

    @property
    def past(self) -> Past:
        seen = [item for item in self._deleted.seen.values() if not is_guard(item)]
        return Past(seen, self._orphans, self._bare_pods)

    def look(self, unserved: Sequence[Workload]) -> Look:
        """`unserved` are the workloads whose pods are stand-ins."""
        made = self._made((*WORKLOADS, PODS))
        self._orphans = self._deleted.update(made)
        pods = [item for item in made if item["kind"] == PODS.kind]
        live = [item for item in made if item["kind"] != PODS.kind and not is_being_deleted(item)]
        failed_creates = self._failed_creates()
        workloads = controllers.with_stand_ins(controllers.workloads(live, pods, failed_creates), unserved)
        for workload in workloads:
            is_leftover = not self._earlier.isdisjoint(owners(workload.item))  # An upgrade deleted its owner.
            workload.judged = self.is_judged(workload.item) and not is_leftover
            workload.raised_by = self._raised.get(workload.id, "")
        return Look(workloads, live, pods, failed_creates)

    def controllers(self, kinds: Sequence[Resource]) -> list[Object]:
        return [item for item in self._made(kinds) if not is_being_deleted(item)]

    def is_judged(self, item: Object) -> bool:
        """What was set aside is judged after all once a later step has changed it."""
        is_unchanged = uid(item) in self._aside and self._aside[uid(item)] == _generation(item)
        return not is_unchanged

    def is_from_earlier_step(self, workload: Workload) -> bool:
        return workload.id in self._earlier

    def set_aside(self, items: Iterable[Object]) -> None:
        """Leave these out of the verdict."""
        self._aside = {uid(item): _generation(item) for item in items}

    def forget_earlier_steps(self, look: Look) -> None:
        self._earlier = {uid(controller) for controller in look.controllers}
        self._bare_pods = []
        self._raised = {}

    def note_created(self, item: Object) -> None:
        self._deleted.remember([item])
        if item["kind"] == PODS.kind:
            self._bare_pods.append(item)

    def note_raised(self, target: Object, sentence: str) -> None:
        """`sentence` names the autoscaler that raised the target's replicas."""
        self._raised[uid(target)] = sentence

    def _made(self, kinds: Sequence[Resource]) -> list[Object]:
        items = [item for kind in kinds for item in self._cluster.api.items(kind)]
        return self._cluster.made_by_deploy([item for item in items if not is_guard(item)])

    def _failed_creates(self) -> dict[str, str]:
        events = self._cluster.api.items(EVENTS, fieldSelector="reason=FailedCreate")
        return {event["involvedObject"].get("uid", ""): event.get("message", "") for event in events}


def _generation(item: Object) -> object:
    return item["metadata"].get("generation")
