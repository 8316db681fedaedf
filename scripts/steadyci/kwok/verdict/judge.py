"""The table of checks, and the verdict that their findings make."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from steadyci.gate.finding import Finding, Level
from steadyci.kwok.assumed import Assumed
from steadyci.kwok.model import Activity, CaseSetup
from steadyci.kwok.verdict import (
    coverage,
    daemonsets,
    launches,
    placement,
    pool_doubts,
    seating,
    spreading,
    unproven,
    volumes,
)
from steadyci.kwok.verdict.seating import Placed, PoolUse
from steadyci.kwok.verdict.starts import containers, listening, loading, ranks, variables, wiring
from steadyci.kwok.workloads.workload import Workload

Check = Callable[[Sequence[Workload], CaseSetup], Iterable[Finding]]

# Each runs once, when the pods are placed. Of two doubts about one object, the earlier check's is kept.
CHECKS: Sequence[Check] = (
    volumes.unattachable_disks,
    coverage.too_little_tested,
    coverage.gpus_counted_twice,
    unproven.missing_objects,
    unproven.idle_templates,
    unproven.partly_read_resources,
    volumes.missing_storage,
    volumes.disks_shared_with_jobs,
    volumes.disks_shared_across_nodes,
    unproven.idle_operators,
    coverage.lost_gpu_requests,
    daemonsets.absent_device_plugins,
    daemonsets.absent_daemons,
    unproven.other_schedulers,
    unproven.stalling_rollouts,
    launches.unlaunched_pods,
    pool_doubts.caveats,
    pool_doubts.exceeded_limits,
    pool_doubts.vendor_rules,
    spreading.unlucky_orders,
    containers.one_word_commands,
    containers.forbidden_root,
    containers.unnamed_probe_ports,
    containers.missing_host_paths,
    variables.shell_variables_without_shell,
    variables.undefined_references,
    variables.unsplit_flags,
    wiring.services_without_pods,
    wiring.unnamed_service_ports,
    wiring.dead_ingress_backends,
    ranks.more_ranks_than_gpus,
    ranks.more_nodes_than_pods,
    loading.unsupported_dtypes,
    loading.clashing_service_names,
    loading.little_shared_memory,
    loading.impatient_probes,
    listening.unserved_probes,
    listening.unserved_services,
)


class Verdict(NamedTuple):
    findings: Sequence[Finding] = ()
    placed: Sequence[Placed] = ()
    pools: Sequence[PoolUse] = ()

    @property
    def failures(self) -> list[Finding]:
        return self._of(Level.FAILURE)

    @property
    def waiting(self) -> list[Finding]:
        return self._of(Level.WAITING)

    @property
    def doubts(self) -> list[Finding]:
        return self._of(Level.DOUBT)

    @property
    def notes(self) -> list[Finding]:
        return self._of(Level.NOTE)

    @property
    def is_clear(self) -> bool:
        return not (self.failures or self.waiting)

    def _of(self, level: Level) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is level]


def judge_placement(workloads: Sequence[Workload], setup: CaseSetup, activity: Activity) -> Verdict:
    """Judge only whether every pod has a place. This is asked at every look."""
    findings = []
    if activity.changing or activity.growing:
        findings.append(Finding.waiting("", "The cluster is still acting on the deploy."))
    if not activity.growing:
        findings += placement.unplaced_pods(workloads, setup)
    return Verdict(findings, seating.placed(workloads, setup.nodes))


def judge(workloads: Sequence[Workload], setup: CaseSetup, earlier: Sequence[Finding]) -> Verdict:
    """Run every check. `earlier` are the findings that arose while the deploy went on."""
    placed = judge_placement(workloads, setup, Activity())
    if not placed.is_clear:
        return placed
    findings = [finding for check in CHECKS for finding in check(workloads, setup)]
    findings += earlier
    findings = [finding for finding in findings if not is_lifted(finding, setup.expected.assumed)]
    certain = [finding for finding in dict.fromkeys(findings) if finding.level is not Level.DOUBT]
    doubts: dict[str, Finding] = {}
    for finding in findings:
        if finding.level is Level.DOUBT:
            doubts.setdefault(finding.object, finding)
    return Verdict(
        [*certain, *(doubts[about] for about in sorted(doubts))],
        placed.placed,
        seating.pool_use(workloads, setup.pools),
    )


def is_lifted(finding: Finding, assumed: Assumed) -> bool:
    """Naming an object in `assume` lifts a doubt about it, and a failure that lists it among its cures."""
    can_be_lifted = finding.level is Level.DOUBT or finding.object in finding.cures
    return can_be_lifted and assumed.has(finding.object)
