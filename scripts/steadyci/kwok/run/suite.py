"""Tests each case in turn on one cluster, and leaves a result for the gate."""

import contextlib
import functools
import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import processes, secrets, signals
from steadyci.core.errors import Failed, SteadyError, Unavailable, Unmapped
from steadyci.core.retry import Policy
from steadyci.core.runtime import Runtime
from steadyci.gate import results
from steadyci.gate.finding import Finding
from steadyci.gate.results import Result
from steadyci.kwok import facts, folders
from steadyci.kwok.assumed import SCHEDULER
from steadyci.kwok.cluster import programs
from steadyci.kwok.cluster.cluster import Cluster, ClusterSettings
from steadyci.kwok.cluster.control_plane import ControlPlane
from steadyci.kwok.cluster.private_cluster import PrivateCluster
from steadyci.kwok.cluster.user_cluster import SET_DISPOSABLE, UserCluster
from steadyci.kwok.deploy import kustomize
from steadyci.kwok.deploy.deployer import OLD_VERSION
from steadyci.kwok.deploy.steps import DeploySettings, NoOldVersion, Steps
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube import api, kubeconfig
from steadyci.kwok.model import CaseSetup, Expected
from steadyci.kwok.paths import NoBase, OldTree
from steadyci.kwok.pools import clouds, nvidia, our_choices
from steadyci.kwok.pools.clouds import Admission
from steadyci.kwok.run import diagnostics, old_tree
from steadyci.kwok.run.case import CaseOutcome, tested
from steadyci.kwok.run.report import SuiteReport, write_junit
from steadyci.kwok.run.variants import VariantsRun
from steadyci.kwok.selection.cases import DEFAULT_DEPLOYER, Case, CaseSettings, Subject, gather
from steadyci.kwok.verdict.judge import Verdict
from steadyci.kwok.workloads import kinds

_DOWNLOAD_DELAYS = [5.0, 20.0]
_DOWNLOAD_LIMIT = 900


class SuiteSettings(NamedTuple):
    cases: CaseSettings
    deploy: DeploySettings
    kubeconfig: str
    results: str
    timeout: float
    settle: float
    retry_delays: Sequence[float]
    request_timeout: float
    keep: bool
    expected: Expected
    kinds: str
    token: str
    disposable: bool
    variants: bool


def check_cluster(clusters: Sequence[str], config: str) -> None:
    if clusters and config:
        raise Failed("Give either cluster or kubeconfig: pools grow only on the private control plane.")


def run(suite: SuiteSettings, runtime: Runtime) -> str:
    # The deploy inherits these. The runner masks its own secrets in the log, but not in our files.
    runtime.report.hide_all(secrets.in_variables(runtime.env, runtime.env))
    runtime.report.hide_all(secrets.in_text(suite.deploy.script))
    try:
        check_cluster(suite.cases.clusters, suite.kubeconfig)
        suite.deploy.check([name for name in suite.cases.deployers_in_use if name != DEFAULT_DEPLOYER])
        chart = suite.cases.chart.located(suite.cases.catalogue.root)
        suite = suite._replace(
            cases=suite.cases._replace(chart=chart),
            deploy=suite.deploy._replace(chart=chart.chart),
            expected=suite.expected._replace(kinds=kinds.load(suite.kinds)),
        )
        build = functools.partial(kustomize.build_alone, runtime=runtime)
        cases = gather(suite.cases, runtime.report, build, kwok_taint=bool(suite.kubeconfig))
        _refuse_to_meet_leftovers(suite, cases.due)
    except (Failed, Unmapped) as fault:
        _fail_older_results(suite, runtime, fault)
        raise
    as_grid = bool(suite.cases.hardware or suite.cases.clusters or suite.cases.chart.chart)
    has_variants = suite.variants and bool(suite.deploy.chart)
    report = SuiteReport(cases, suite.results, as_grid, runtime, has_variants=has_variants)
    try:
        if cases.due and not cases.unmapped:
            with contextlib.ExitStack() as stack:
                tests = _Suite(suite, runtime, report, stack)
                tests.test_all(cases.due)
                if has_variants:
                    tests.test_variants(cases.due)
    except (Failed, Unavailable) as error:
        report.stopped(error)
        raise
    finally:
        report.publish()
    return report.conclude()


def _refuse_to_meet_leftovers(suite: SuiteSettings, due: Sequence[Case]) -> None:
    if suite.kubeconfig and suite.deploy.script and not suite.disposable and len(due) > 1:
        raise Failed(
            f"What a script leaves in your cluster is kept, so the second of these {len(due)} cases would "
            f"meet the first one's objects. {SET_DISPOSABLE}. Otherwise test one case, or deploy with chart "
            "or manifests."
        )


def _fail_older_results(suite: SuiteSettings, runtime: Runtime, fault: SteadyError) -> None:
    """A pass that an earlier step left must not stand for what can no longer even be read."""
    named = [*suite.cases.recipes, *(pair.case for pair in suite.cases.pairs)]
    wanted = {(folders.stem(name) or name).lower() for name in named} | {name.lower() for name in named}
    failed = []
    for filed in results.read_folder(suite.results, runtime.env).filed:
        pair = filed.result.pair
        name = pair.case.lower()
        subject, _, _ = name.partition(":")
        is_wanted = not wanted or name in wanted or subject in wanted
        if is_wanted and pair.deployer in suite.cases.deployers_in_use:
            failed.append(Result(pair, "failed", runtime.report.quote(str(fault))))
            results.write(suite.results, failed[-1], runtime.env)
    if failed:
        write_junit(suite.results, failed, [], runtime.env)


def _by_cloud(cases: Sequence[Case]) -> list[Case]:
    """Other admission rules need a new control plane, so the cases that share theirs are kept together."""
    groups: dict[Admission, dict[str, list[Case]]] = {}
    for case in cases:
        service = case.subject.service
        groups.setdefault(clouds.of(service).admission, {}).setdefault(service, []).append(case)
    return [case for services in groups.values() for group in services.values() for case in group]


class _Suite:
    """Building one fetches all that the cases need. `stack` holds the cluster and the scratch folder."""

    def __init__(
        self, suite: SuiteSettings, runtime: Runtime, report: SuiteReport, stack: contextlib.ExitStack
    ) -> None:
        self._suite = suite
        self._runtime = runtime
        self._report = report
        self._scratch = stack.enter_context(processes.scratch(runtime.env))
        self._keep = suite.keep
        self._has_installed = False  # The cluster's last case was an install that passed.
        self._downloads = Policy.within(_DOWNLOAD_LIMIT, _DOWNLOAD_DELAYS, runtime)
        needed = suite.deploy.programs()
        if not suite.kubeconfig:
            needed = [*programs.CHECKSUMS, *needed]
        self._programs = programs.find(runtime.env, self._downloads, runtime.report.info, needed)
        self._cluster = self._open_cluster(stack)

        fetches = Policy.within(_DOWNLOAD_LIMIT, suite.retry_delays, runtime)
        root = suite.cases.catalogue.root
        self._notes: list[Finding] = []
        self._base = old_tree.Base(f"{self._scratch}/base", suite.token, runtime.env, fetches)
        tree = self._tree_to_upgrade_from(suite.deploy.old_ref(root), fetches)
        self._tools = Tools(self._program, fetches, runtime)
        # The user's own cluster may run Flux or Argo CD itself.
        self._steps = Steps(
            suite.deploy,
            self._tools,
            self._scratch,
            root,
            suite.timeout,
            tree,
            follows_syncs=self._cluster.private,
        )

    def _tree_to_upgrade_from(self, ref: str, fetches: Policy) -> OldTree | None:
        if not ref:
            return None
        if ref != old_tree.BASE:
            return old_tree.export(ref, f"{self._scratch}/old", self._suite.token, self._runtime.env, fetches)
        try:
            return self._base.required()
        except NoBase as why:
            self._notes.append(Finding.note(OLD_VERSION, f"No upgrade was tested, because {why}."))
            return None

    def test_all(self, cases: Sequence[Case]) -> None:
        if self._cluster.private:
            cases = _by_cloud(cases)
        for case in cases:
            self._report.begin(case)
            try:
                deploy = self._steps.of_case(case.words, case.values)
                deploy = self._steps.for_version(deploy, case.subject.version)
            except Failed as fault:
                self._report.failed(case, fault, Verdict())
                continue
            taken_away = functools.cache(functools.partial(self._kinds_taken_away, case))
            deploy = deploy._replace(findings=[*deploy.findings, *self._notes], taken_away=taken_away)
            # The result is recorded before the cluster is cleaned, so that trouble there hides no failure.
            with tested(self._cluster, self._setup(case.subject), deploy) as outcome:
                self._record(case, outcome)
            self._has_installed = not (outcome.fault or deploy.upgrade)

    def test_variants(self, cases: Sequence[Case]) -> None:
        self._report.begin_variants()
        setup = self._setup(_by_cloud(cases)[-1].subject)
        run = VariantsRun(
            self._suite.cases, cases, setup, self._steps, self._cluster, self._tools, self._scratch
        )
        self._report.variants(run.test(self._base, follows_install=self._has_installed))

    def _kinds_taken_away(self, case: Case) -> set[str]:
        """If the base cannot tell, a kind without a definition stays a doubt."""
        try:
            earlier = self._steps.kinds_defined(case.words, case.values, self._base.if_readable())
        except (NoBase, NoOldVersion, Failed, Unavailable):
            return set()
        if not earlier:
            return set()
        return earlier - self._steps.kinds_defined(case.words, case.values)

    def _setup(self, subject: Subject) -> CaseSetup:
        expected = self._suite.expected
        pools = [nvidia.with_assumed(pool, expected.assumed) for pool in subject.pools]
        cloud = clouds.of(subject.service)
        schedulers = (*facts.load("kinds")["schedulers"], *expected.assumed.names(SCHEDULER))
        return CaseSetup(
            pools,
            cloud._replace(admission=cloud.admission._replace(schedulers=schedulers)),
            expected._replace(gpu_pod=expected.gpu_pod and subject.names_accelerator),
            self._cluster.private,
            our_choices.explainer(subject.service, pools, type_named=subject.type_named),
            version=subject.version,
        )

    def _record(self, case: Case, outcome: CaseOutcome) -> None:
        details = os.path.join(self._suite.results, results.file_stem(case.pair))
        if outcome.fault:
            self._report.failed(case, outcome.fault, outcome.verdict)
            self._save_details(details)
            self._hold(case)
        else:
            self._cluster.confirm()
            if not self._report.failed_in_earlier_step(case):
                diagnostics.discard(details)
            self._report.passed(case, outcome.verdict)

    def _program(self, name: str) -> str:
        """Return its path, and fetch it at its first need."""
        if name not in self._programs:
            env, _, report = self._runtime
            self._programs |= programs.find(env, self._downloads, report.info, [name])
        return self._programs[name]

    def _open_cluster(self, stack: contextlib.ExitStack) -> Cluster:
        suite, (env, clock, report) = self._suite, self._runtime
        connect = functools.partial(
            api.connect,
            retry_delays=suite.retry_delays,
            request_timeout=suite.request_timeout,
            runtime=self._runtime,
        )
        settings = ClusterSettings(env, clock, report, connect, suite.timeout, suite.settle)
        if suite.kubeconfig:
            access = kubeconfig.read(suite.kubeconfig, self._scratch)
            return UserCluster(access, settings, stack, disposable=suite.disposable)
        plane = ControlPlane(self._programs, env, clock)
        stack.callback(plane.stop)
        return PrivateCluster(plane, settings)

    def _save_details(self, folder: str) -> None:
        report = self._runtime.report
        try:
            diagnostics.save(self._cluster, folder, report)
            report.info(f"Its pods, events and nodes are in {folder}.")
        except SteadyError as error:
            report.warning(f"The case's pods, events and nodes could not be saved. {error}")

    def _hold(self, case: Case) -> None:
        """Leave the first failed case's cluster as it is, until Ctrl-C."""
        _, clock, report = self._runtime
        if not self._keep:
            return
        self._keep = False
        if report.on_runner:
            report.warning("Input keep is ignored on a runner, where nobody could reach the cluster.")
            return
        config = os.path.join(self._scratch, "kubeconfig")
        kubeconfig.write(config, self._cluster.access)
        try:
            report.info(
                f"\nThe cluster of {case.pair.case} stays up. In another terminal, run:\n"
                f"  kubectl --kubeconfig {shlex.quote(config)} get pods --all-namespaces -o wide\n"
                "Press Ctrl-C to delete it and go on."
            )
            while True:
                self._cluster.keep_alive()
                clock.sleep(1)
        except KeyboardInterrupt as interrupt:
            if not signals.is_ctrl_c(interrupt):
                raise
