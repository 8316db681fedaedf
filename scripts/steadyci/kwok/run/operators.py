"""Does what a deploy's autoscalers and queues would, and finds the pods that its operators would make."""

from collections.abc import Sequence
from dataclasses import replace

from steadyci.gate.finding import Finding, Level
from steadyci.kwok.cluster import helm_release
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.kube import fit, references
from steadyci.kwok.kube.objects import (
    JOBS,
    NAMESPACES,
    WORKLOADS,
    Object,
    as_mapping,
    is_hook,
    labels,
    short_title,
    title,
    uid,
)
from steadyci.kwok.model import DeployFailed, DeployKind, Expected
from steadyci.kwok.run import deploy_objects
from steadyci.kwok.run.observer import Observer
from steadyci.kwok.simulate import stand_ins
from steadyci.kwok.simulate.stand_ins import StandIns
from steadyci.kwok.workloads import controllers, custom, kueue, scalers, upgrades, volcano
from steadyci.kwok.workloads.scalers import Floor
from steadyci.kwok.workloads.workload import Maker, Overlap, PodSet, Workload

_RESOURCES = {resource.kind: resource for resource in WORKLOADS}
_QUEUED_SERVERS = ("Deployment", "StatefulSet")


class Operators:
    """Building one reads what a step has made, and changes nothing. `doubts` are those that then arise."""

    def __init__(
        self, cluster: Cluster, kind: DeployKind, expected: Expected, observer: Observer, pods: StandIns
    ) -> None:
        self._cluster = cluster
        self._expected = expected
        self._observer = observer
        self._stand_ins = pods
        self._found = deploy_objects.find(cluster, kind)
        self._queues = kueue.Queues(self._found.unserved)
        may_name_controllers = self._found.autoscalers or self._found.unserved
        self._controllers = observer.controllers(WORKLOADS if may_name_controllers else [JOBS])
        self._custom = [
            custom.with_borrowed_template(item, self._controllers, expected.kinds)
            for item in self._found.unserved
        ]
        self._floors = scalers.floors(
            [*self._found.autoscalers, *self._custom], [*self._controllers, *self._custom]
        )
        self.doubts: list[Finding] = []

    @property
    def promised_secrets(self) -> set[tuple[str, str]]:
        return references.promised_secrets([*self._found.unserved, *self._found.served])

    def raise_to_floors(self) -> None:
        """Give each autoscaler's target the fewest replicas that it would ever have."""
        for floor in self._floors:
            if floor.target is None:
                self._doubt_target(floor)
            elif floor.raises:
                said = f"{title(floor.scaler)} raises it to {floor.replicas} replicas."
                self._observer.note_raised(floor.target, said)
                self._scale(floor.target, floor.replicas)

    def suspend_queued_jobs(self) -> list[Workload]:
        """Return them, for stand-ins to take their turns. The user's own cluster may have a real Kueue."""
        if not self._cluster.private:
            return []
        queued = []
        for job in self._controllers:
            is_plain_job = job["kind"] == JOBS.kind and not is_hook(job)
            if is_plain_job and self._queues.queue_of(job) and self._observer.is_judged(job):
                self._cluster.api.patch(JOBS.path_of(job), {"spec": {"suspend": True}})
                queued.append(stand_ins.of_job(job, lasts=False))
        return queued

    def remember_as_old(self) -> None:
        """Keep the custom resources as they are now, for the upgrade to be compared with."""
        for item in self._custom:
            self._stand_ins.old_versions[uid(item)] = custom.read(item, self._expected.kinds)

    def unserved_workloads(self) -> list[Workload]:
        """Return the CronJobs, the custom resources, and the servers whose pods a queue would change.

        Those that last are in their queues already. Raise if an operator would refuse one.
        """
        judged_floors = [floor for floor in self._floors if self._observer.is_judged(floor.scaler)]
        for finding in scalers.rivalries(judged_floors):
            self._act_on(finding, "the real operator allows that")
        found = [self._read(item) for item in filter(self._observer.is_judged, self._custom)]
        for workload in sorted(found, key=str):
            if not kueue.is_batch(workload.item):
                self._enqueue(workload)
        return [*found, *self._enqueue_servers()]

    def admit(self, workload: Workload) -> None:
        """If it is a job in a queue, give its pods their flavors, or raise because it would wait for ever."""
        if workload.sets and volcano.is_job(workload.item):
            checked = list(map(self._stand_ins.checked, workload.sets))
            self._act_on(volcano.admit(checked, self._found.unserved), "the real queue differs")
        if kueue.is_batch(workload.item) and self._enqueue(workload):
            workload.lasts = False

    def served_workloads(self) -> list[Workload]:
        """Return the custom resources that are left to the user's own operators."""
        found = []
        for item in filter(self._observer.is_judged, self._found.served):
            workload = custom.read(item, self._expected.kinds)
            workload.maker = Maker.OPERATOR
            found.append(workload)
        return found

    def hooks_not_run(self) -> list[Workload]:
        """Return Helm's tests and the like, each with its template tried."""
        found = []
        for release in filter(self._observer.is_judged, self._found.releases):
            due = set(map(title, helm_release.upgrade_hooks(release)))
            for item in helm_release.not_run(release):
                found.append(Workload(item))
                self._try_templates(found[-1], "Every upgrade runs this hook." if title(item) in due else "")
        return found

    def try_if_idle(self, workload: Workload) -> None:
        """Try a template that has made no pod: there are no replicas, or its update is left to a person."""
        if workload.maker is not Maker.KUBERNETES:
            return
        (pod_set,) = workload.sets
        has_no_pods = not pod_set.pods and not pod_set.is_daemon
        was_upgraded = self._observer.is_from_earlier_step(workload)
        if has_no_pods or (was_upgraded and controllers.is_updated_by_hand(workload.item)):
            self._try_templates(workload, self._waker(workload.item))

    def _try_templates(self, workload: Workload, due: str) -> None:
        idle = custom.read(workload.item, self._expected.kinds).idle
        self._try(workload, [replace(pod_set, due=due) for pod_set in idle])

    def _try(self, workload: Workload, idle: Sequence[PodSet]) -> None:
        if self._queues.queue_of(workload.item):  # Its flavor may bring the toleration that it lacks.
            idle = [replace(pod_set, due="") for pod_set in idle]
        workload.trials = [self._stand_ins.trial(pod_set) for pod_set in idle]

    def _waker(self, item: Object) -> str:
        """Return a sentence on the autoscaler that will raise it from zero, if there is one."""
        for floor in self._floors:
            if floor.wakes and floor.target and uid(floor.target) == uid(item):
                return f"{title(floor.scaler)} raises it from zero."
        return ""

    def _read(self, item: Object) -> Workload:
        """Read a custom resource, try its idle templates, and compare it with its old version."""
        workload = custom.read(item, self._expected.kinds)
        old = self._stand_ins.old_versions.get(workload.id)
        if old:
            workload.refusals += upgrades.refusals(old, workload)
        if workload.refusals:
            reasons = [f"{why.rstrip('.')}." for why in workload.refusals]
            refusal = Finding.failure(
                f"{workload} would not run as written.", *reasons, about=workload.reference
            )
            self._act_on(refusal, "the real operator allows that")
        if waker := self._waker(item):
            woken = custom.read(
                {**item, "spec": {**as_mapping(item.get("spec")), "replicas": 1}}, self._expected.kinds
            )
            names = [pod_set.name for pod_set in woken.sets]
            for pod_set in workload.idle:
                if pod_set.name in names:
                    pod_set.due = waker
        self._try(workload, workload.idle)
        for overlap in upgrades.overlaps(old, workload):
            workload.overlaps.append(
                Overlap(self._admitted(overlap.old), self._admitted(overlap.new), overlap.rollout)
            )
        return workload

    def _admitted(self, sets: Sequence[PodSet]) -> list[PodSet]:
        """A pod that would be refused holds no room, and is left out."""
        trials = map(self._stand_ins.trial, sets)
        return [
            replace(trial.pod_set, template={"spec": trial.spec}) for trial in trials if not trial.refusal
        ]

    def _enqueue_servers(self) -> list[Workload]:
        """Put Deployments and StatefulSets in their queues. Return those that need stand-ins.

        They do if a flavor changes their pods, since a change of their own template would start a rollout.
        """
        if not self._cluster.private:
            return []
        replaced = []
        for item in sorted(filter(self._observer.is_judged, self._controllers), key=title):
            if item["kind"] not in _QUEUED_SERVERS or not self._queues.queue_of(item):
                continue
            raised = [floor.replicas for floor in self._floors if floor.raises and floor.target is item]
            replicas = max([controllers.wanted(item), *raised])
            if not replicas:
                continue
            own = self._stand_ins.checked(PodSet(item, "", item["spec"]["template"], replicas))
            workload = Workload(item, [own], Maker.STAND_INS)
            self._enqueue(workload)
            if kueue.changes_placement(own, workload.sets):
                self._scale(item, 0)
                replaced.append(workload)
        return replaced

    def _enqueue(self, workload: Workload) -> bool:
        """Return whether it is in a queue of Kueue's. If so, its pods get their flavors."""
        if not (workload.sets and self._queues.queue_of(workload.item)):
            return False
        name = workload.item["metadata"].get("namespace") or self._cluster.access.namespace
        namespace = self._cluster.api.call("GET", NAMESPACES.path(name=name))
        decision = self._queues.admit(list(map(self._stand_ins.checked, workload.sets)), labels(namespace))
        workload.sets = decision.sets
        self._act_on(decision.finding, "the real queue differs")
        return True

    def _act_on(self, finding: Finding | None, exception: str) -> None:
        """Keep a doubt, and raise a failure unless `assume` accepts it. `exception` says when it should."""
        if finding and finding.level is Level.DOUBT:
            self.doubts.append(finding)
        elif finding and not self._expected.assumed.has(finding.object):
            accept = f"If {exception}, add `assume: {finding.object}`."
            raise DeployFailed(Finding.failure(finding, accept, about=finding.object))

    def _doubt_target(self, floor: Floor) -> None:
        if self._cluster.private and self._observer.is_judged(floor.scaler):
            said = f"{title(floor.scaler)} scales {floor.name}, which the deploy does not make"
            self.doubts.append(
                Finding.doubt(short_title(floor.scaler), f"{said}, so its minimum was not tested.")
            )

    def _scale(self, target: Object, replicas: int) -> None:
        if any(target is item for item in self._custom):  # No operator would read it, so it is not stored.
            target["spec"] = {**as_mapping(target.get("spec")), "replicas": replicas}
            return
        # Beside a script's workloads there may be someone else's, whose pods are for real nodes.
        is_ours = self._cluster.private or fit.tolerates_simulated_nodes(target)
        if is_ours and "replicas" in target["spec"]:
            self._cluster.api.patch(
                _RESOURCES[target["kind"]].path_of(target), {"spec": {"replicas": replicas}}
            )
