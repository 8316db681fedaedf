"""The scans of `run-rescue`: the order in which runs are looked at, saving the state, and the report."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from steadyci.brev.api import BrevApi
from steadyci.core.errors import ErrorList, Failed, SteadyError, Unavailable
from steadyci.core.markdown import Link
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime
from steadyci.github.budget import Budget, OutOfBudget
from steadyci.github.issues import StateIssues
from steadyci.github.session import GitHubAccess, connect
from steadyci.github.stay import Stay
from steadyci.rescue import comments, staying
from steadyci.rescue.executor import Executor
from steadyci.rescue.failed_runs import FailedRuns
from steadyci.rescue.logs import JobLogs
from steadyci.rescue.model import REASONS, RescueSettings, RunOutcome
from steadyci.rescue.other_runs import OtherRuns
from steadyci.rescue.recovery.probes import Probes
from steadyci.rescue.recovery.rule_probes import RuleProbes
from steadyci.rescue.state import CANCELLED, LEFT, READING, RERUN, RERUN_PENDING, STATES, WAITING, RunEntry
from steadyci.rescue.store import StateStore
from steadyci.rescue.stuck_runs import StuckRuns, queues_to_leave
from steadyci.rescue.sweeping import Sweeper
from steadyci.runners import incident, routes, routes_file
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.reader import Reader, ReadSettings
from steadyci.triage.history.records import HistoryFile, RunHistory

_FOR_NEW_FAILURES = 4  # These requests are kept back from a stall, which could use up any budget.
_ROWS_SHOWN = 100
_PAUSE = 120
_PAUSE_WHILE_CANCELLING = 30


class ScanSettings(NamedTuple):
    """`routes` is empty when there is no routes file, and `brev_key` when Brev is not used."""

    rescue: RescueSettings
    routes: str
    budget: int
    reserve: int
    identity: str
    brev_key: str
    github: GitHubAccess
    rules: str = ""
    stay: float = 0
    history: str = ""


class _Scan(NamedTuple):
    """`stopped` says why the requests ran out, and `unfinished` what is left to wait for, if anything."""

    findings: dict[int, RunOutcome]
    stopped: str = ""
    fault: SteadyError | None = None
    unfinished: str = ""
    pause: float = _PAUSE
    run_url: Callable[[int], str] | None = None  # It is None if not even the stored state could be read.


def run(settings: ScanSettings, runtime: Runtime) -> str:
    table = routes_file.read(settings.routes) if settings.routes else None
    stay = Stay(0 if settings.rescue.dry_run else settings.stay, settings.budget, runtime)
    repeated: dict[int, RunOutcome] = {}
    known, stored = _Scan({}), HistoryFile(settings.history, runtime.report.warning)
    sweeper = Sweeper(runtime, settings.rescue.dry_run)
    while True:
        budget = Budget(settings.budget, settings.reserve)
        try:
            last = known = _scan(settings, runtime, table, budget, stored.history, sweeper)
        except Unavailable as error:
            last = known._replace(fault=error, unfinished="a scan failed", pause=_PAUSE)
        stay.count(budget.used)
        for run_id, finding in last.findings.items():
            if finding.outcome == "rerun" and repeated.get(run_id) is not finding:
                repeated[run_id] = finding
                if settings.stay and not settings.rescue.dry_run:
                    runtime.report.info(f"Re-ran run {run_id}. {finding.reason}")
        why = last.unfinished
        if last.fault:
            why = (
                f"a scan failed: {str(last.fault).rstrip('.')}" if isinstance(last.fault, Unavailable) else ""
            )
        if not stay.wait(why, last.pause):
            break
    if not settings.rescue.dry_run:
        stored.save(runtime.clock.now())
    summary = ""
    if last.run_url:
        findings = {**repeated, **last.findings}
        summary = _announce(
            runtime.report, findings, last.run_url, bool(last.stopped), settings.rescue.dry_run
        )
        runtime.report.output(requests=stay.requests)
    if last.fault:
        raise last.fault
    return f"{summary} {last.stopped} The next scan goes on." if last.stopped else summary


def _scan(
    settings: ScanSettings,
    runtime: Runtime,
    table: routes.Routes | None,
    budget: Budget,
    history: RunHistory,
    sweeper: Sweeper,
) -> _Scan:
    env, clock, report = runtime
    api = connect(settings.github, runtime, budget)
    brev = (
        BrevApi(settings.brev_key, env, clock, settings.github.request_timeout) if settings.brev_key else None
    )
    if brev:
        sweeper.sweep_if_due(brev, api)
    store = StateStore(api, settings.identity, report.warning)
    logs = JobLogs(api, settings.rules, settings.rescue.triage, report)
    probes = Probes(brev, api, report.warning, RuleProbes(logs, settings.rescue.triage, runtime).answers)

    def explainer() -> Explainer:
        rules = logs.judging_rules()
        return Explainer(
            Reader(api, history, ReadSettings(rules, settings.rescue.summary_jobs, report.redact))
        )

    executor = Executor(
        api, store, settings.rescue, report.warning, probes, logs, OtherRuns(explainer, report.warning)
    )
    # Whatever ends one part of the scan, what was done so far must still be reported and saved.
    problems = ErrorList(SteadyError)
    at_risk: list[int] = []
    with problems.collect(), budget.holding(store.cost_of_saving):
        at_risk = _look_at_runs(executor, table, settings, problems)
    if settings.rescue.comment and not settings.rescue.dry_run:
        with problems.collect(), budget.holding(store.cost_of_saving):
            comments.update_all(executor)
    stopped = [error for error in problems.errors if isinstance(error, OutOfBudget)]
    faults = ErrorList(SteadyError)
    faults.errors += [error for error in (*problems.errors, *executor.errors.errors) if error not in stopped]
    findings = _findings(executor)
    unfinished = _unfinished(executor, at_risk) or ("the last scan ran out of requests" if stopped else "")
    budget.reserve = 0  # What was found is worth more than the reserve.
    if not settings.rescue.dry_run:
        store.forget_before(clock.now() - settings.rescue.max_wait, settings.rescue.workflows)
        with faults.collect():
            store.save()
    pause = _PAUSE_WHILE_CANCELLING if any(executor.entries(*RERUN_PENDING)) else _PAUSE
    why_stopped = str(stopped[0]) if stopped else ""
    return _Scan(findings, why_stopped, next(iter(faults.errors), None), unfinished, pause, api.run_url)


def _unfinished(executor: Executor, at_risk: Sequence[int]) -> str:
    now, outages = executor.api.clock.now(), executor.store.outages
    # A run that is only short of its turn or of requests has no finding yet.
    held = {
        run_id: entry
        for run_id, entry in executor.entries(WAITING)
        if (found := executor.findings.get(run_id)) and found.why in ("outage", "timer")
    }
    down = staying.long_down(held.values(), outages, now, executor.settings)

    def is_left_to_schedule(run_id: int, entry: RunEntry) -> bool:
        is_long = bool(down.intersection(map(staying.service, outages(entry))))
        return is_long or (executor.findings[run_id].why == "outage" and staying.needs_person(outages(entry)))

    for run_id, entry in executor.entries(*STATES):
        if run_id in held and is_left_to_schedule(run_id, entry):
            continue
        if staying.is_worth_staying_for(entry, now, executor.settings):
            return f"run {run_id} {'is being re-run' if entry.state == RERUN else 'waits for a re-run'}"
    return f"run {at_risk[0]} may yet get stuck" if at_risk else ""


def _look_at_runs(
    executor: Executor, table: routes.Routes | None, settings: ScanSettings, problems: ErrorList[SteadyError]
) -> list[int]:
    """Return the live runs that may yet get stuck."""
    failed, stuck = FailedRuns(executor), StuckRuns(executor, {}, ())
    executor.store.read_pending_reruns()
    with problems.collect():
        stuck = _stuck_runs(executor, table, settings.identity)
    stuck.finish_pending_reruns()
    failed.release()
    if executor.settings.triage:
        executor.logs.load_rules()  # A wrong file shows at the next scan, and not only at the next failure.
    if run_id := executor.settings.only:
        _look_at_one_run(executor, failed, stuck, run_id)
        if settings.stay:
            failed.follow_reruns()
        failed.release_shared()
    else:
        with problems.collect(), executor.api.budget.holding(_FOR_NEW_FAILURES):
            stuck.move_all()
        failed.find(follows_reruns=bool(settings.stay))
    return stuck.at_risk


def _look_at_one_run(executor: Executor, failed: FailedRuns, stuck: StuckRuns, run_id: int) -> None:
    run = executor.api.run(run_id)
    if run is None:
        raise Failed(f"{executor.api.repository} has no run {run_id}. Check the input run-id.")
    executor.relevance.remember([run])
    listed = run.workflow in executor.settings.workflows
    if listed and run.finished:
        failed.consider(run)
    elif listed:
        stuck.move([run])
    if run_id not in _findings(executor):
        why = "not-failed" if listed else "not-listed"
        executor.findings[run_id] = RunOutcome("left", why, REASONS[why])


def _stuck_runs(executor: Executor, table: routes.Routes | None, identity: str) -> StuckRuns:
    if table is None:
        return StuckRuns(executor, {}, ())
    state = incident.load(next(iter(StateIssues(executor.api, incident.KIND, identity).find()), None))
    queues = queues_to_leave(state, table)
    for name, since in queues.items():
        if state.queues[name].spilled:
            executor.full_queues[name] = table.spill_after(name) or math.inf
        else:
            executor.sick_queues[name] = since
    return StuckRuns(executor, queues, state.runs)


def _findings(executor: Executor) -> dict[int, RunOutcome]:
    """Return what this scan found, then what earlier ones did, newest first."""
    found = dict(executor.findings)
    for run_id, entry in reversed(list(executor.entries(LEFT, READING, WAITING, *RERUN_PENDING))):
        if entry.state == LEFT:
            finding = RunOutcome("left", entry.why, REASONS.get(entry.why, entry.why))
        elif entry.state == CANCELLED:
            finding = RunOutcome("waiting", "cancelling", "We cancelled it, and re-run it once it has ended.")
        else:
            finding = RunOutcome("waiting", "next-scan", "The next scan goes on with it.")
        found.setdefault(run_id, finding)
    for run_id, finding in found.items():
        if known := executor.store.entries.get(run_id):
            found[run_id] = finding._replace(reason=" ".join([finding.reason, *known.notes]))
    return found


def _announce(
    report: Report,
    findings: Mapping[int, RunOutcome],
    run_url: Callable[[int], str],
    cut_short: bool,
    dry_run: bool,
) -> str:
    ids = {
        outcome: [run_id for run_id, finding in findings.items() if finding.outcome == outcome]
        for outcome in ("rerun", "waiting", "left")
    }
    ordered = [(run_id, findings[run_id]) for listed in ids.values() for run_id in listed]
    report.output(
        **ids,
        runs=[{"run_id": run_id, **finding._asdict()} for run_id, finding in ordered],
        sampled=cut_short,
    )
    if ordered:
        rows = [
            (Link(str(run_id), run_url(run_id)), finding.outcome, finding.reason)
            for run_id, finding in ordered[:_ROWS_SHOWN]
        ]
        report.table(("Run", "Outcome", "Why"), rows)
    if len(ordered) > _ROWS_SHOWN:
        report.paragraph(f"The output runs lists {len(ordered) - _ROWS_SHOWN} more.")
    verb = "Dry run: would re-run" if dry_run else "Re-ran"
    return f"{verb} {len(ids['rerun'])}, {len(ids['waiting'])} waiting, {len(ids['left'])} left alone."
