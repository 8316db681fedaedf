"""Does what a deploy's autoscalers and queues would, and finds the pods that its operators would make."""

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
)
from steadyci.kwok.model import DeployFailed, DeployKind, Expected
from steadyci.kwok.run import deploy_objects
from steadyci.kwok.run.observer import Observer
from steadyci.kwok.simulate import stand_ins
from steadyci.kwok.simulate.stand_ins import StandIns
from steadyci.kwok.workloads import controllers, custom, kueue, scalers
from steadyci.kwok.workloads.scalers import Floor
from steadyci.kwok.workloads.workload import Maker, Workload

_RESOURCES = {resource.kind: resource for resource in WORKLOADS}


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
        self.doubts: list[Finding] = []

    @property
    def promised_secrets(self) -> set[tuple[str, str]]:
        return references.promised_secrets([*self._found.unserved, *self._found.served])

    def raise_to_floors(self) -> None:
        """Give each autoscaler's target the fewest replicas that it would ever have."""
        possible_scalers = [*self._found.autoscalers, *self._custom]
        for floor in scalers.floors(possible_scalers, [*self._controllers, *self._custom]):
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

    def unserved_workloads(self) -> list[Workload]:
        """Return the CronJobs and custom resources. Each has its idle templates tried."""
        found = []
        for item in filter(self._observer.is_judged, self._custom):
            workload = custom.read(item, self._expected.kinds)
            workload.trials = [self._stand_ins.trial(pod_set) for pod_set in workload.idle]
            found.append(workload)
        return found

    def admit(self, workload: Workload) -> None:
        """If it is in a queue, give its pods their flavors, or raise because it would wait for ever."""
        if not (workload.sets and self._queues.queue_of(workload.item)):
            return
        if kueue.is_batch(workload.item):
            workload.lasts = False
        name = workload.item["metadata"].get("namespace") or self._cluster.access.namespace
        namespace = self._cluster.api.call("GET", NAMESPACES.path(name=name))
        decision = self._queues.admit(list(map(self._stand_ins.checked, workload.sets)), labels(namespace))
        workload.sets = decision.sets
        finding = decision.finding
        if finding and finding.level is Level.DOUBT:
            self.doubts.append(finding)
        elif finding and not self._expected.assumed.has(finding.object):
            accept = f"If the real queue differs, add `assume: {finding.object}`."
            raise DeployFailed(Finding.failure(finding, accept, about=finding.object))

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
            for item in helm_release.not_run(release):
                found.append(Workload(item))
                self._try_templates(found[-1])
        return found

    def try_if_idle(self, workload: Workload) -> None:
        """Try a template that has made no pod: there are no replicas, or its update is left to a person."""
        if workload.maker is not Maker.KUBERNETES:
            return
        (pod_set,) = workload.sets
        has_no_pods = not pod_set.pods and not pod_set.is_daemon
        was_upgraded = self._observer.is_from_earlier_step(workload)
        if has_no_pods or (was_upgraded and controllers.is_updated_by_hand(workload.item)):
            self._try_templates(workload)

    def _try_templates(self, workload: Workload) -> None:
        idle = custom.read(workload.item, self._expected.kinds).idle
        workload.trials = [self._stand_ins.trial(pod_set) for pod_set in idle]

    def _doubt_target(self, floor: Floor) -> None:
        if self._cluster.private and self._observer.is_judged(floor.scaler):
            said = f"{title(floor.scaler)} scales {floor.name}, which the deploy does not make"
            self.doubts.append(
                Finding.doubt(short_title(floor.scaler), f"{said}, so its floor was not tested.")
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
