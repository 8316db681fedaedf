"""One case on a cluster: makes its nodes, runs its steps, and watches until the verdict is settled."""

import contextlib
from collections.abc import Iterator

from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed
from steadyci.core.text import format_duration
from steadyci.kwok.clusters import own_nodes
from steadyci.kwok.clusters.cluster import Cluster
from steadyci.kwok.clusters.control_plane import START_LIMIT
from steadyci.kwok.deployers import definitions
from steadyci.kwok.deployers.applier import Applier
from steadyci.kwok.deployers.command import CommandFailed
from steadyci.kwok.deployers.deployer import Deploy, Deployer, Target
from steadyci.kwok.kube.nodes import name_of
from steadyci.kwok.kube.objects import Object, owners, uid
from steadyci.kwok.kube.pod_sets import PodSet
from steadyci.kwok.model import CRDS, CaseSetup, DeployFailed, DeployState, Problem
from steadyci.kwok.run.observer import Observer
from steadyci.kwok.run.operators import Operators
from steadyci.kwok.simulate import kubelet, stand_ins
from steadyci.kwok.simulate.autoscaler import Autoscaler
from steadyci.kwok.simulate.simulator import Simulator
from steadyci.kwok.verdict import failures, lost_pods, placement
from steadyci.kwok.verdict.judge import Verdict, judge

# A command that is still running may yet mend a refusal, so it gets this many times `settle`.
RUN_SETTLE_FACTOR = 15


class OldVersionFailed(DeployFailed):
    """The version to upgrade from could not be deployed, which is no fault of the change."""


class CaseRun:
    """Use it while the case has the cluster. `verdict` is that of the last look, even after a failure.

    `setup` gains the nodes that its pools add.
    """

    def __init__(self, cluster: Cluster, setup: CaseSetup, deploy: Deploy) -> None:
        self._cluster = cluster
        self._settings = cluster.settings
        self.setup = setup
        self._plan = deploy
        self.step: Deployer | None = None  # It is the one that began last.
        self._since = self._looked_at = 0.0  # When the verdict last changed, and when the last look began.
        self.verdict = Verdict()

    def test(self) -> None:
        """Return if the case passes, and raise `Failed` if not."""
        cluster, setup, clock = self._cluster, self.setup, self._settings.clock
        api, namespace = cluster.api, cluster.access.namespace
        own_nodes.replace(api, setup.nodes)
        start_by, pause = Deadline(clock, START_LIMIT), cluster.growing_pause()
        own_nodes.await_scheduler(
            api, next(reversed(setup.nodes), None), namespace, start_by, pause, cluster.labels
        )
        self._deadline = Deadline(clock, self._settings.timeout)
        self._observer = Observer(cluster, setup)
        self._simulator = Simulator(api, cluster.create, setup)
        self._autoscaler = Autoscaler(api, cluster.create, setup, clock)
        applier = Applier(api, namespace, set(), cluster.private, self._deadline, cluster.pause)
        target = Target(
            cluster, applier, self._deadline, self._observer.note_created, self._watch, self._doubt
        )
        self._simulator.install()
        if self._plan.before:
            with self._advised(lead="Input before could not be installed."):
                self._install_first(target)
        if self._plan.old:
            with self._advised(OldVersionFailed):
                self._install_old(self._plan.old, target)
        with self._advised(lead="The upgrade failed." if self._plan.old else ""):
            self._observer.doubts += self._plan.doubts
            for step in self._plan.steps:
                self._deploy(step, target)
            self._conclude()
        if self.verdict.doubts and setup.expected.strict:
            raise Failed(failures.under_strict(self.verdict.doubts))

    @contextlib.contextmanager
    def _advised(self, kind: type[DeployFailed] = DeployFailed, lead: str = "") -> Iterator[None]:
        """Give a failure its cures."""
        try:
            yield
        except DeployFailed as fault:
            kinds = definitions.missing(self._cluster.api, fault.kinds)
            problem = Problem(fault.message, [*fault.cures, *([CRDS] if kinds else [])])
            problem = Problem.of(
                lead, problem, failures.immutable_cure(fault.message) if self._plan.old else ""
            )
            advised = failures.with_cures(problem, self.setup.expected.assumed)
            raise kind(advised, kinds, file=fault.file, line=fault.line) from None

    def _install_first(self, target: Target) -> None:
        """Its pods take their room before the deploy's, if they find any."""
        for step in self._plan.before:
            self._deploy(step, target)
        pause = self._cluster.growing_pause()
        while True:
            self._judge((deployed := self._look())._replace(partial=True))
            self._start_pods(deployed)
            if not (self.verdict.waiting and self._deadline.left):
                return self._observer.set_aside(deployed, self._plan.kind)
            pause()

    def _install_old(self, old: Deployer, target: Target) -> None:
        self._deploy(old, target)
        Operators(self._cluster, self.setup.expected, self._observer, self._plan.kind)
        self._observer.begin_again(self._settle(partial=True, available=True))

    def _doubt(self, about: str, reason: str) -> None:
        self._observer.doubts.append((about, reason))

    def _deploy(self, step: Deployer, target: Target) -> None:
        self.step = step
        try:
            step.deploy(target)
        except CommandFailed as fault:
            deployed = self._look()  # If the cluster is down, that is the cause.
            self._judge(deployed._replace(partial=True))
            lead, refusals = Problem(fault.message, fault.cures), self.verdict.failures
            if fault.waited and not refusals:
                lead = Problem.of(lead, *self.verdict.waiting[:3], *placement.unending_jobs(deployed))
            raise DeployFailed(failures.describe(lead, refusals, self.setup), fault.kinds) from None
        except DeployFailed as fault:
            fault.kinds = step.custom_kinds()
            raise

    def _watch(self) -> bool:
        deployed = self._look()
        self._judge(deployed._replace(partial=True))
        self._add_daemons_nodes(deployed)
        self._start_pods(deployed)
        self._simulator.address_load_balancers()
        return not (self.verdict.failures and self._has_stood(RUN_SETTLE_FACTOR * self._settings.settle))

    def _conclude(self) -> None:
        """Add stand-in pods, wait until all are placed, and judge with everything that was observed."""
        observer, storage = self._observer, self._simulator.storage
        lasting, apart = Operators(self._cluster, self.setup.expected, observer, self._plan.kind).stand_ins()
        for pods in lasting:
            self._stand_in(pods)
        deployed = self._settle(partial=bool(apart))
        observer.note_needs(deployed)
        mounts, turns = storage.mounts(deployed.pods), []
        for sets in apart:
            made = {uid(each): each for each in map(self._stand_in, sets)}
            beside = self._settle(partial=True)
            own = [pod for pod in beside.pods if made.keys() & owners(pod)]
            tops = [each for each in beside.workloads if uid(each) in made]
            turns.append(beside._replace(workloads=tops, pods=own))
            observer.note_needs(turns[-1])
            mounts += storage.mounts(own)
            for stand_in in made.values():
                while stand_ins.remove(self._cluster.api, stand_in):
                    pass
        observer.note_idle(deployed)
        self._judge(deployed._replace(mounts=mounts, turns=turns))
        if self.verdict.failures or self.verdict.waiting:
            raise self._failure()
        self.verdict = self.verdict._replace(notes=[*self.verdict.notes, *storage.notes])

    def _stand_in(self, pods: PodSet) -> Object:
        cluster = self._cluster
        growths = [pool.growth for pool in self.setup.pools if pool.growth]
        namespace = cluster.access.namespace
        return stand_ins.create(cluster.api, cluster.create, pods, namespace, self.setup.nodes, growths)

    def _settle(self, *, partial: bool, available: bool = False) -> DeployState:
        """Return the state once it has no failure and nothing waits. With `available`, its pods are ready."""
        pause, self._since = self._cluster.growing_pause(), self._settings.clock.monotonic()
        while True:
            deployed = self._look()
            running = self._observer.judged(self._cluster.as_if_running(deployed))
            self._judge(running._replace(partial=partial))
            if self._add_daemons_nodes(deployed):
                continue
            is_placed = not (self.verdict.failures or self.verdict.waiting)
            if is_placed and (not available or placement.is_available(running)):
                return running
            if not (is_placed or self.verdict.waiting) and self._has_stood(self._settings.settle):
                raise self._failure()
            if not self._deadline.left:
                limit = format_duration(self._deadline.seconds)
                raise self._failure(f"Not settled within the timeout of {limit}.")
            # Only a workload that is still rolling out waits for its pods to start, and each start is costly.
            self._start_pods(
                deployed if available or self.verdict.failures else placement.without_placed(deployed)
            )
            pause()

    def _look(self) -> DeployState:
        self._looked_at = self._settings.clock.monotonic()
        deployed = self._observer.look()
        if lost := lost_pods.problems(deployed):
            raise DeployFailed(failures.describe(Problem(), lost, self.setup))
        deployed = self._simulator.tend(deployed)
        growing = self._autoscaler.tend(deployed)
        self.setup = self._autoscaler.setup
        return deployed._replace(growing=growing)

    def _add_daemons_nodes(self, deployed: DeployState) -> bool:
        """These come last, so that they draw no other pod to a pool that it would not have grown."""
        return not self.verdict.waiting and self._autoscaler.add_for_daemons(deployed)

    def _judge(self, deployed: DeployState) -> None:
        verdict = judge(self._observer.with_notes(deployed), self.setup)
        if verdict != self.verdict:
            self.verdict, self._since = verdict, self._settings.clock.monotonic()

    def _has_stood(self, seconds: float) -> bool:
        return self._looked_at - self._since >= seconds

    def _start_pods(self, deployed: DeployState) -> None:
        self._observer.note_hooks(deployed)
        if not deployed.changing:  # A pod that was just sent back to the scheduler must not start.
            kubelet.update_pods(self._cluster.api, deployed, set(map(name_of, self.setup.nodes)))
        self._cluster.keep_alive()

    def _failure(self, lead: str = "") -> DeployFailed:
        problems = [*self.verdict.failures, *map(Problem, self.verdict.waiting)]
        return DeployFailed(failures.describe(Problem(lead), problems, self.setup))
