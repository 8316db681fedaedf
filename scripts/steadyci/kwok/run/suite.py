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
from steadyci.core.text import join_some
from steadyci.gate import results
from steadyci.gate.results import Result
from steadyci.kwok import facts, folders
from steadyci.kwok.clusters import programs
from steadyci.kwok.clusters.cluster import Cluster, ClusterSettings
from steadyci.kwok.clusters.control_plane import ControlPlane
from steadyci.kwok.clusters.private_cluster import PrivateCluster
from steadyci.kwok.clusters.user_cluster import SET_DISPOSABLE, UserCluster
from steadyci.kwok.deployers.definitions import Assuming
from steadyci.kwok.deployers.deployer import Deploy
from steadyci.kwok.deployers.steps import DeploySettings, Steps, without_upgrade
from steadyci.kwok.deployers.tools import Tools
from steadyci.kwok.hardware import clouds, nvidia, our_choices
from steadyci.kwok.kube import api, kubeconfig
from steadyci.kwok.kube.operators import kinds
from steadyci.kwok.model import CRDS, SCHEDULER, Admission, CaseSetup, DeployFailed, Expected
from steadyci.kwok.run import diagnostics, old_tree
from steadyci.kwok.run.case import CaseRun, OldVersionFailed
from steadyci.kwok.run.report import SuiteReport
from steadyci.kwok.selection.cases import DEFAULT_DEPLOYER, Case, CaseSettings, gather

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
    keep: bool = False
    expected: Expected = Expected()
    kinds: str = ""
    token: str = ""
    disposable: bool = False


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
        cases = gather(suite.cases, runtime.report, kwok_taint=bool(suite.kubeconfig))
        _refuse_to_meet_leftovers(suite, cases.due)
    except (Failed, Unmapped) as fault:
        _fail_older_results(suite, runtime, fault)
        raise
    as_grid = bool(suite.cases.hardware or suite.cases.clusters or suite.cases.chart.chart)
    report = SuiteReport(cases, suite.results, as_grid, runtime)
    try:
        if cases.due and not cases.unmapped:
            with contextlib.ExitStack() as stack:
                _Suite(suite, runtime, report, stack).test_all(cases.due)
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
    named = [*suite.cases.recipes, *(pair.recipe for pair in suite.cases.pairs)]
    wanted = {(folders.stem(name) or name).lower() for name in named} | {name.lower() for name in named}
    for older, _, _ in results.read_folder(suite.results, runtime.env).filed:
        recipe, deployer = older.pair
        if deployer in suite.cases.deployers_in_use and (
            not wanted or wanted & {recipe.lower(), recipe.lower().partition(":")[0]}
        ):
            failed = Result(older.pair, "failed", runtime.report.quote(str(fault)))
            results.write(suite.results, failed, runtime.env)


def _by_cloud(cases: Sequence[Case]) -> list[Case]:
    """Other admission rules need a new control plane, so the cases that share theirs are kept together."""
    groups: dict[Admission, dict[str, list[Case]]] = {}
    for case in cases:
        groups.setdefault(clouds.of(case.service).admission, {}).setdefault(case.service, []).append(case)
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
        downloads = Policy.within(_DOWNLOAD_LIMIT, _DOWNLOAD_DELAYS, runtime)
        needed = [*([] if suite.kubeconfig else programs.CHECKSUMS), *suite.deploy.programs()]
        found = programs.find(runtime.env, downloads, runtime.report.info, needed)
        self._cluster = self._open_cluster(found, stack)

        def find(name: str) -> str:
            if name not in found:
                found.update(programs.find(runtime.env, downloads, runtime.report.info, [name]))
            return found[name]

        fetches, root = (
            Policy.within(_DOWNLOAD_LIMIT, suite.retry_delays, runtime),
            suite.cases.catalogue.root,
        )
        ref, folder = suite.deploy.old_ref(root), os.path.join(self._scratch, "old")
        old = ref and old_tree.export(ref, folder, suite.token, runtime.env, fetches)
        self._notes, tree = ([old] if old else [], None) if isinstance(old, str) else ([], old)
        self._steps = Steps(
            suite.deploy, Tools(find, fetches, runtime), self._scratch, root, suite.timeout, tree
        )

    def test_all(self, cases: Sequence[Case]) -> None:
        for case in _by_cloud(cases) if self._cluster.private else cases:
            self._report.begin(case)
            try:
                install, upgrade = self._steps.of_case(case.words, case.values)
            except Failed as fault:
                self._report.failed(case, fault)
                continue
            try:
                self._test(case, upgrade or install)
            except OldVersionFailed as fault:
                self._runtime.report.info("The old version is broken, so the new one is installed alone.")
                self._test(
                    case, without_upgrade(install, f"The old version is itself broken: {fault.message}")
                )

    def _test(self, case: Case, deploy: Deploy) -> None:
        """Record its result. A program shows the kinds that it lacks by failing, so this may take tries."""
        if self._suite.expected.assumed.has(CRDS):
            assuming = functools.partial(Assuming, described=self._suite.expected.kinds)
            deploy = deploy._replace(
                steps=list(map(assuming, deploy.steps)),
                before=list(map(assuming, deploy.before)),
                old=deploy.old and assuming(deploy.old),
            )
        while not self._try(case, deploy):
            pass

    def _try(self, case: Case, deploy: Deploy) -> bool:
        """Return False if no result was recorded, because there are more kinds to assume."""
        cluster, expected = self._cluster, self._suite.expected
        pools, cloud = (
            [nvidia.with_assumed(pool, expected.assumed) for pool in case.pools],
            clouds.of(case.service),
        )
        schedulers = (*facts.load("kinds")["schedulers"], *expected.assumed.names(SCHEDULER))
        setup = CaseSetup(
            pools,
            cloud._replace(admission=cloud.admission._replace(schedulers=schedulers)),
            expected._replace(gpu_pod=expected.gpu_pod and case.names_accelerator),
            cluster.private,
            our_choices.explainer(case.service, pools, type_named=case.type_named),
        )
        run = CaseRun(cluster, setup, deploy)
        details = os.path.join(self._suite.results, results.file_stem(case.pair))
        # The result is recorded before the cluster is cleaned, so that trouble there hides no failure.
        with cluster.use(setup.nodes, deploy.kind, setup.cloud):
            try:
                run.test()
            except Failed as fault:
                if (
                    isinstance(fault, DeployFailed)
                    and isinstance(run.step, Assuming)
                    and run.step.learn(fault.kinds)
                ):
                    names = join_some(sorted(each.name for each in fault.kinds))
                    self._runtime.report.info(f"Deploying again, with assumed definitions of {names}.")
                    return False
                if isinstance(fault, OldVersionFailed):
                    raise
                self._report.failed(
                    case._replace(pools=run.setup.pools), fault, run.verdict.placed, run.verdict.doubts
                )
                self._save_details(details)
                self._hold(case)
            else:
                cluster.confirm()
                diagnostics.discard(details)
                verdict, grown = run.verdict, case._replace(pools=run.setup.pools)
                self._report.passed(
                    grown, verdict.placed, verdict.doubts, [*verdict.notes, *self._notes], verdict.pools
                )
        return True

    def _open_cluster(self, found: dict[str, str], stack: contextlib.ExitStack) -> Cluster:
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
        plane = ControlPlane(found, env, clock)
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
                f"\nThe cluster of {case.pair.recipe} stays up. In another terminal, run:\n"
                f"  kubectl --kubeconfig {shlex.quote(config)} get pods --all-namespaces -o wide\n"
                "Press Ctrl-C to delete it and go on."
            )
            while True:
                self._cluster.keep_alive()
                clock.sleep(1)
        except KeyboardInterrupt as interrupt:
            if not signals.is_ctrl_c(interrupt):
                raise
