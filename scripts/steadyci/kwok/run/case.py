"""One case on a cluster: deploy a step, look, simulate, judge.

Read it from the top. `tested` gives the case the cluster, `CaseRun.test` has the steps in their order, and
`CaseRun._settle` is the loop that waits for pods. docs/architecture.md explains the words.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed
from steadyci.core.text import format_duration, join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import CLIENT_SIDE_APPLY, CRDS
from steadyci.kwok.cluster import own_nodes
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.cluster.control_plane import START_LIMIT
from steadyci.kwok.deploy import definitions, kube_version
from steadyci.kwok.deploy.applier import Applier, Manifest
from steadyci.kwok.deploy.command import CommandFailed
from steadyci.kwok.deploy.definitions import Definer
from steadyci.kwok.deploy.deployer import OLD_VERSION, Deploy, Deployer, Target
from steadyci.kwok.deploy.helm import install
from steadyci.kwok.kube.objects import JOBS, Kind
from steadyci.kwok.model import CaseSetup, DeployFailed
from steadyci.kwok.run import deploy_objects, network, old_version
from steadyci.kwok.run.needs import NeedsReader
from steadyci.kwok.run.observer import Observer
from steadyci.kwok.run.operators import Operators
from steadyci.kwok.simulate import admission
from steadyci.kwok.simulate.move import ClusterRights
from steadyci.kwok.simulate.simulator import Simulator
from steadyci.kwok.simulate.stand_ins import StandIns
from steadyci.kwok.verdict import coverage, failures, lost_pods, placement
from steadyci.kwok.verdict.judge import Verdict, judge, judge_placement
from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import Look, Workload, pod_sets

# A program that is still running may yet fix a refusal, so it gets this many times the input `settle`.
RUN_SETTLE_FACTOR = 15


class OldVersionFailed(Failed):
    """The version to upgrade from was refused, or found no room. `cures` are items of `assume`."""

    def __init__(self, message: str, cures: Sequence[str]) -> None:
        super().__init__(message)
        self.cures = cures


class MoreKindsToAssume(Exception):
    """A program failed for want of custom kinds, which the next try will define."""


class CaseOutcome(NamedTuple):
    """`fault` is None if the case passed."""

    fault: Failed | None
    verdict: Verdict


class Attempt:
    """What one try deploys, and on what. `supplied` is what the old version needs of `assume` besides."""

    def __init__(self, setup: CaseSetup, deploy: Deploy, supplied: Sequence[str] = ()) -> None:
        if supplied:
            setup = old_version.supplying(setup, supplied)
        if setup.expected.assumed.has(CLIENT_SIDE_APPLY):
            deploy = deploy.wrapped(install.applying_client_side)
        self.setup = setup
        self.deploy = deploy
        self.supplied = supplied
        self.learned_kinds: set[Kind] = set()


@contextlib.contextmanager
def tested(cluster: Cluster, setup: CaseSetup, deploy: Deploy) -> Iterator[CaseOutcome]:
    """Give the case's outcome while its objects are still in the cluster.

    Each try starts on an empty cluster, with the whole of the input `timeout`.
    """
    report = cluster.settings.report
    attempt = Attempt(setup, deploy)
    while True:
        with cluster.use(attempt.setup.nodes, deploy.kind, attempt.setup.cloud):
            run = CaseRun(cluster, attempt)
            fault = None
            try:
                run.test()
            except MoreKindsToAssume as kinds:
                report.info(f"Deploying again, with assumed definitions of {kinds}.")
                continue
            except OldVersionFailed as broken:
                if lacking := old_version.can_be_supplied(broken.cures, attempt.setup):
                    report.info(f"Deploying again, with {join_some(lacking)} assumed for the old version.")
                    attempt = Attempt(setup, deploy, [*attempt.supplied, *lacking])
                    continue
                # The change may be the fix, which must be able to merge. So this is only a doubt, and
                # `assume: Upgrade/old-version` accepts it even under `strict`.
                report.info("The old version is broken, so the new one is installed alone.")
                attempt = Attempt(
                    setup, deploy.without_upgrade(f"The old version is itself broken: {broken.message}")
                )
                continue
            except Failed as failed:
                fault = failed
            alone = old_version.install_after(deploy, attempt.supplied, fault, run.verdict)
            if fault and run.defined_kinds_for_old_version and not alone:
                alone = old_version.install_after_clash(deploy, [CRDS], fault)
            if alone:
                report.info("Installing the new version alone, with only what the input assume gives.")
                attempt = Attempt(setup, alone)
                continue
            yield CaseOutcome(fault, run.verdict)
            return


class CaseRun:
    """One try of a case. `verdict` is the latest, even after a failure."""

    def __init__(self, cluster: Cluster, attempt: Attempt) -> None:
        setup, deploy = attempt.setup, attempt.deploy
        self._cluster = cluster
        self._deploy = deploy
        self._clock = cluster.settings.clock
        users_namespace = "" if cluster.private else cluster.access.namespace
        rights = ClusterRights(cluster.api, cluster.create, cluster.may_change, users_namespace)
        self._simulator = Simulator(rights, setup, self._clock)
        self._stand_ins = StandIns(cluster.api, cluster.create, cluster.access.namespace, setup)
        self._needs = NeedsReader(cluster)
        self._definer = Definer(setup.expected, deploy.taken_away, attempt.learned_kinds)
        # Unasked, we define no kind in someone's cluster, and none for a script, which would run twice.
        self._may_define = setup.expected.assumed.has(CRDS) or (cluster.private and deploy.kind != "run")
        self.defined_kinds_for_old_version = False
        self._findings: list[Finding] = []  # The doubts and notes that arise on the way.
        self._stood_for = 0.0  # For how many seconds the verdict has not changed.
        self._changed_at = 0.0
        self.verdict = Verdict()

    @property
    def setup(self) -> CaseSetup:
        return self._simulator.setup

    def test(self) -> None:
        """Return if the case passes, and raise `Failed` if not."""
        deploy = self._deploy
        self._prepare_cluster()

        if deploy.before:
            try:
                self._install_background()
            except DeployFailed as fault:
                raise self._with_cures("Input before could not be installed.", fault) from None

        if deploy.upgrade:
            try:
                self._install_old_version(deploy.upgrade.old)
            except DeployFailed as fault:
                raise self._old_version_failure(fault) from None

        # An upgrade is applied over the old version's running pods, and is then judged as an install is.
        try:
            self._apply(deploy.upgrade.new if deploy.upgrade else deploy.install)
            if deploy.upgrade:
                self._definer.check_upgrade(self._cluster.api)
            self._judge_new_version()
        except DeployFailed as fault:
            if not deploy.upgrade:
                raise self._with_cures("", fault) from None
            lead = f"The upgrade failed. {deploy.upgrade.remark}".rstrip()
            raise self._with_cures(lead, fault) from None

        if self.verdict.doubts and self.setup.expected.strict:
            raise Failed(failures.under_strict(self.verdict.doubts))

    # The steps

    def _prepare_cluster(self) -> None:
        cluster, nodes = self._cluster, self.setup.nodes
        own_nodes.replace(cluster.api, nodes)
        own_nodes.await_scheduler(
            cluster.api,
            nodes[-1] if nodes else None,
            cluster.access.namespace,
            Deadline(self._clock, START_LIMIT),
            cluster.growing_pause(),
            cluster.labels,
        )
        self._deadline = Deadline(self._clock, cluster.settings.timeout)  # One for all the steps together.
        self._observer = Observer(cluster)
        applier = Applier(
            cluster.api, cluster.access.namespace, cluster.private, self._deadline, cluster.pause
        )
        self._target = Target(
            cluster,
            applier,
            self._deadline,
            created=self._observer.note_created,
            watch=self._watch,
            found=self._findings.append,
            define_kinds=self._define_kinds,
        )
        self._simulator.install()

    def _install_background(self) -> None:
        """The input `before`. Its pods take their room first, if they find any, and are not judged."""
        for step in self._deploy.before:
            self._apply(step)
        pause = self._cluster.growing_pause()
        look = self._round(start_all=True)
        while self.verdict.waiting and self._deadline.left:
            pause()
            look = self._round(start_all=True)
        others = deploy_objects.find(self._cluster, self._deploy.kind)
        routes = network.read(self._cluster, self._observer.is_judged)
        self._observer.set_aside(
            [*look.controllers, *look.pods, *others.all, *routes.judged_services, *routes.judged_ingresses]
        )
        self._forget_earlier_steps(look)

    def _install_old_version(self, step: Deployer) -> None:
        """The pods that Kubernetes makes for it must be placed and ready. No other check is put to it.

        The upgrade then meets these pods, as on a real cluster. Its CronJobs, custom resources and queued
        Jobs hold no room, because their controllers do not run here and so roll nothing out.
        """
        self._apply(step)
        self.defined_kinds_for_old_version = bool(self._definer.supplied)
        operators = self._operators()
        operators.raise_to_floors()
        operators.remember_as_old()
        queued_jobs = operators.suspend_queued_jobs()
        for job in queued_jobs:  # Kueue's webhook suspends the real ones.
            admission.restore_managers(self._cluster.api, JOBS.path_of(job.item), job.item)
        self._stand_ins.take_over(queued_jobs)  # So that we do not wait for these.
        look = self._settle(until_ready=True)
        self._stand_ins.stop_all()  # A Job that has finished gives its room back.
        old_version.delete_expired_jobs(self._cluster, look)
        self._forget_earlier_steps(look)

    def _judge_new_version(self) -> None:
        """Have every pod placed, gather what each workload needs, and then run all the checks."""
        operators = self._operators()
        operators.raise_to_floors()
        queued_jobs = operators.suspend_queued_jobs()
        unserved = [*operators.unserved_workloads(), *queued_jobs]
        for workload in unserved:
            operators.admit(workload)
        self._stand_ins.take_over(unserved)
        self._needs.promised_secrets = operators.promised_secrets

        look = self._settle()
        taking_turns = [workload for workload in unserved if not workload.lasts]
        if not (self._cluster.private or taking_turns):
            look = self._await_users_operators(look)
        workloads = self._with_needs([workload for workload in look.judged if workload.lasts])
        workloads += [self._take_turn(workload) for workload in taking_turns]
        for workload in workloads:
            operators.try_if_idle(workload)
        workloads += [
            *operators.served_workloads(),
            *operators.hooks_not_run(),
            *self._needs.deleted_hooks(look),
        ]

        noted = [*self._deploy.findings, *self._findings, *operators.doubts, *self._simulator.storage.notes]
        routes = network.read(self._cluster, self._observer.is_judged)
        self.verdict = judge(
            workloads, self.setup._replace(background=look.background, network=routes), noted
        )
        if not self.verdict.is_clear:
            raise self._failure()

    def _take_turn(self, workload: Workload) -> Workload:
        """A CronJob's or a queued Job's pods need to fit only beside those that last."""
        self._stand_ins.start(workload)
        look = self._settle()
        (placed,) = self._with_needs([seen for seen in look.workloads if seen.id == workload.id])
        self._stand_ins.stop(workload)
        return placed

    def _await_users_operators(self, look: Look) -> Look:
        """If the deploy lacks pods, an operator in the user's cluster gets `settle` seconds to make them."""
        patience = Deadline(self._clock, self._cluster.settings.settle)
        while patience.left and any(coverage.too_little_tested(look.judged, self.setup)):
            self._cluster.pause()
            look = self._settle()
        return look

    def _apply(self, step: Deployer) -> None:
        """While a step's program runs, it calls `_watch`."""
        self._definer.begin_step()
        try:
            if step.kind == "run":  # A script's objects are not known beforehand.
                self._define_kinds([])
            step.deploy(self._target)
        except CommandFailed as fault:
            if self._may_define and self._definer.learn(definitions.missing(self._cluster.api, fault.kinds)):
                raise MoreKindsToAssume(join_some(sorted(kind.name for kind in fault.kinds))) from None
            raise self._explained(fault) from None
        except DeployFailed as fault:
            if not self._may_define:
                fault.kinds = step.custom_kinds()
            raise

    def _define_kinds(self, objects: Iterable[Manifest]) -> None:
        if self._may_define:
            self._definer.define_for(list(objects), self._target)

    # The loop

    def _settle(self, *, until_ready: bool = False) -> Look:
        """Return once the verdict has no failure and nothing waiting.

        Raise once a failure has stood unchanged for the input `settle`, at the input `timeout`, or at once
        if a pod is lost.
        """
        pause = self._cluster.growing_pause()
        self._changed_at = self._clock.monotonic()
        while True:
            look = self._round(start_all=until_ready)
            if self._stand_ins.replace_finished_jobs(look) or self._add_nodes_for_daemons(look):
                continue
            is_ready = all(map(controllers.is_available, pod_sets(look.judged)))
            if self.verdict.is_clear and (is_ready or not until_ready):
                return look
            is_stuck = self.verdict.failures and not self.verdict.waiting
            if is_stuck and self._stood_for >= self._cluster.settings.settle:
                raise self._failure()
            if not self._deadline.left:
                raise self._failure(
                    f"Not settled within the timeout of {format_duration(self._deadline.seconds)}."
                )
            pause()

    def _round(self, *, start_all: bool) -> Look:
        """Look, simulate, judge. With `start_all`, every pod that has a node becomes ready."""
        began = self._clock.monotonic()
        look = self._observer.look(self._stand_ins.workloads)
        # A pod is lost if nothing will make it again, as when a bare one is preempted. A rollout loses none.
        if lost := lost_pods.failures(self._observer.past, look.pods):
            raise DeployFailed(failures.describe("", lost, self.setup))

        activity = self._simulator.tend(look)

        # A pod that the scheduler refuses is a failure, unless a pool is still growing. A workload is
        # waiting while it lacks a pod, has one without a node, or still has one of its old version.
        verdict = judge_placement(look.judged, self.setup, activity)
        if verdict != self.verdict:
            self.verdict, self._changed_at = verdict, self._clock.monotonic()
        # This counts only up to the start of the look, since the cluster may have changed during a slow one.
        self._stood_for = began - self._changed_at

        self._needs.note_hooks(look)
        if not activity.changing:  # A pod that was just sent back to the scheduler must not start.
            # Starting a pod is slow, so we otherwise start only those of hooks and of unfinished rollouts.
            # Before a failure counts all are started, since a controller may free room once they are ready.
            self._simulator.run_kubelets(look, start_all=start_all or bool(verdict.failures))
        self._cluster.keep_alive()
        return look

    def _watch(self) -> bool:
        """Play the cluster for a program that waits for it. Return False once that is in vain."""
        look = self._round(start_all=True)
        self._add_nodes_for_daemons(look)
        self._simulator.address_load_balancers()
        is_stuck = self._stood_for >= RUN_SETTLE_FACTOR * self._cluster.settings.settle
        return not (self.verdict.failures and is_stuck)

    def _add_nodes_for_daemons(self, look: Look) -> bool:
        """These come last, so that they draw no other pod to a pool that it would not have grown."""
        return not self.verdict.waiting and self._simulator.autoscaler.add_for_daemons(look)

    # Helpers

    def _operators(self) -> Operators:
        return Operators(
            self._cluster, self._deploy.kind, self.setup.expected, self._observer, self._stand_ins
        )

    def _with_needs(self, workloads: list[Workload]) -> list[Workload]:
        self._needs.add_needs(workloads)
        self._simulator.storage.add_mounts(workloads)
        return workloads

    def _forget_earlier_steps(self, look: Look) -> None:
        """The verdict is only on the steps that follow."""
        self._observer.forget_earlier_steps(look)
        self._needs.forget_earlier_steps(look)
        self._findings.clear()

    def _failure(self, lead: str = "") -> DeployFailed:
        """What is lacking may lie in something that was not judged, so the doubts are told too."""
        told = [*self.verdict.failures, *self.verdict.waiting, *self.verdict.doubts]
        return DeployFailed(failures.describe(lead, told, self.setup))

    def _explained(self, fault: CommandFailed) -> DeployFailed:
        """Add to a program's own error what the cluster shows. If the cluster is down, that is raised."""
        look = self._round(start_all=False)
        lead = Finding.failure(fault.message, cures=fault.cures)
        if fault.waited and not self.verdict.failures:
            lead = Finding.failure(lead, *self.verdict.waiting[:3], placement.unending_jobs(look.workloads))
        return DeployFailed(failures.describe(lead, self.verdict.failures, self.setup), fault.kinds)

    def _old_version_failure(self, fault: DeployFailed) -> Failed:
        """One that has only run out of time may be sound, and then its upgrade must not go untested."""
        is_only_slow = not (self._deadline.left or self.verdict.failures)
        if is_only_slow and not self.setup.expected.assumed.has(OLD_VERSION):
            lead = "The upgrade was not tested, because the old version was not ready in time."
            accept = failures.advice([OLD_VERSION], "To test only the install then")
            return Failed(f"{lead} {fault.message} Raise the input timeout. {accept}")
        return OldVersionFailed(self._with_cures("", fault).message, self._cures(fault))

    def _cures(self, fault: DeployFailed) -> list[str]:
        cures = list(fault.cures)
        if definitions.missing(self._cluster.api, fault.kinds):
            cures.append(CRDS)
        return cures

    def _with_cures(self, lead: str, fault: DeployFailed) -> Failed:
        sentences = [lead, fault.message]
        if self._deploy.upgrade:
            sentences.append(failures.immutable_cure(fault.message))
        sentences.append(kube_version.our_limit(fault.message, self.setup.version))
        failure = Finding.failure(*sentences, cures=self._cures(fault))
        advised = failures.with_cures(failure, self.setup.expected.assumed)
        return Failed(advised.sentence, file=fault.file, line=fault.line)
