"""Does what a deploy's autoscalers and queues would, and finds the pods that its operators would make."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.kwok.clusters.cluster import Cluster
from steadyci.kwok.kube import fit, pod_sets
from steadyci.kwok.kube.objects import (
    JOBS,
    NAMESPACES,
    WORKLOADS,
    Object,
    is_hook,
    job_width,
    labels,
    short_title,
    title,
    uid,
)
from steadyci.kwok.kube.operators import kueue, scalers
from steadyci.kwok.kube.pod_sets import PodSet
from steadyci.kwok.model import DeployFailed, DeployKind, Expected, Problem
from steadyci.kwok.run import workloads
from steadyci.kwok.run.observer import Observer
from steadyci.kwok.simulate import stand_ins


class StandIns(NamedTuple):
    """`lasting` pods must all fit at once. Each of the `turns` must fit beside them, one at a time."""

    lasting: list[PodSet]
    turns: list[Sequence[PodSet]]


class Operators:
    """Building one raises each autoscaler's target to its floor, and suspends each queued Job."""

    def __init__(self, cluster: Cluster, expected: Expected, observer: Observer, kind: DeployKind) -> None:
        self._cluster = cluster
        self._expected = expected
        self._observer = observer
        found = workloads.find(cluster, kind)
        self._queues = kueue.Queues(found.unserved)
        made = observer.workloads(WORKLOADS if found.autoscalers or found.unserved else [JOBS])
        custom = [pod_sets.with_borrowed_template(each, made, expected.kinds) for each in found.unserved]
        self._found = found._replace(unserved=self._raise_floors([*found.autoscalers, *custom], made, custom))
        # The user's own cluster may have a Kueue, which then decides.
        jobs = [each for each in made if each["kind"] == JOBS.kind and cluster.private and not is_hook(each)]
        self._jobs = [each for each in jobs if self._queues.queue_of(each) and observer.is_judged(each)]
        observer.set_queued(self._jobs)
        for job in self._jobs:
            cluster.api.patch(JOBS.path_of(job), {"spec": {"suspend": True}})

    def stand_ins(self) -> StandIns:
        found = StandIns([], [])
        held = [
            pod_sets.read(each, self._expected.kinds) for each in self._observer.note_workloads(self._found)
        ]
        queued = ([PodSet(job, "", job["spec"]["template"], job_width(job))] for job in self._jobs)
        for sets, is_apart in (
            *((each.sets, each.apart) for each in held),
            *((each, True) for each in queued),
        ):
            if sets and self._queues.queue_of(sets[0].owner):
                is_apart |= kueue.is_batch(sets[0].owner)
                sets = self._admitted(sets)
            if sets and is_apart:
                found.turns.append(sets)
            else:
                found.lasting.extend(sets)
        return found

    def _admitted(self, sets: list[PodSet]) -> list[PodSet]:
        api, namespace = self._cluster.api, self._cluster.access.namespace
        home = api.call("GET", NAMESPACES.path(name=sets[0].owner["metadata"].get("namespace") or namespace))
        checked = [stand_ins.checked(api, each, namespace) for each in sets]
        admission = self._queues.admit(checked, labels(home))
        if admission.refusal and not self._expected.assumed.has(admission.about):
            accept = f"If the real queue differs, add `assume: {admission.about}`."
            raise DeployFailed(Problem.of(admission.refusal, accept))
        if admission.unknown:
            self._observer.doubts.append((admission.about, admission.unknown))
        return list(admission.sets)

    def _raise_floors(self, objects: list[Object], made: list[Object], custom: list[Object]) -> list[Object]:
        """Return the custom resources with their new replicas, which no operator needs stored."""
        raised = {uid(each): each for each in custom}
        resources = {each.kind: each for each in WORKLOADS}
        for scaler, name, target, replicas, raises in sorted(
            scalers.floors(objects, [*made, *custom]), key=lambda each: each.replicas
        ):
            if not target and self._cluster.private and self._observer.is_judged(scaler):
                said = f"{title(scaler)} scales {name}, which the deploy does not make"
                self._observer.doubts.append((short_title(scaler), f"{said}, so its floor was not tested."))
            if not (target and raises):
                continue
            self._observer.raised[title(target)] = f"{title(scaler)} raises it to {replicas} replicas."
            if uid(target) in raised:
                spec = target.get("spec")
                raised[uid(target)] = {
                    **target,
                    "spec": {**(spec if isinstance(spec, dict) else {}), "replicas": replicas},
                }
            elif "replicas" in target["spec"] and self._may_scale(target):
                self._cluster.api.patch(
                    resources[target["kind"]].path_of(target), {"spec": {"replicas": replicas}}
                )
        return list(raised.values())

    def _may_scale(self, workload: Object) -> bool:
        """Beside a script's workloads there may be someone else's, whose pods are for real nodes."""
        return self._cluster.private or fit.tolerates_simulated_nodes(workload)
