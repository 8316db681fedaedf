"""`queue-watch`: scan the queues or take a person's order, update the incident issue, and perhaps stay."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, Unavailable
from steadyci.core.runtime import Runtime
from steadyci.core.text import join_some
from steadyci.github.budget import Budget, OutOfBudget
from steadyci.github.issues import StateIssues
from steadyci.github.model import Issue
from steadyci.github.runs import Runs
from steadyci.github.session import GitHubAccess, connect
from steadyci.github.stay import Stay
from steadyci.runners import incident, incident_text, routes, routes_file, watch_report
from steadyci.runners.expected import ExpectedJobs, is_active
from steadyci.runners.incident import IncidentEvent, IncidentUpdate
from steadyci.runners.queues import Queue
from steadyci.runners.scan import Scan
from steadyci.runners.watch_report import WatchOutcome

_ISSUE_REQUESTS = 3  # A scan keeps these back to read the issue again, write it, and comment.
_PAUSE = 60
_BUSY = 6  # With this many live runs, the next one is about to come.
_FEW_REQUESTS = 400
_WRITE_SETTLES = 10  # A scan writes the issue within this many seconds of reading it.


class WatchSettings(NamedTuple):
    routes: str
    stall_after: float
    block_label: str
    drain: Sequence[str]
    restore: Sequence[str]
    budget: int
    reserve: int
    identity: str
    dry_run: bool
    github: GitHubAccess
    stay: float = 0
    workflows: Sequence[str] = ()
    send_canaries: bool = True


def run(settings: WatchSettings, runtime: Runtime) -> str:
    table = routes_file.read(settings.routes)
    drain = [table.find(text, "drain").name for text in settings.drain]
    restore = [table.find(text, "restore").name for text in settings.restore]
    if both := sorted(set(drain) & set(restore)):
        raise Failed(f"Inputs drain and restore both name {join_some(both)}. Keep one of them.")
    watch = _Watch(settings, runtime, table)
    outcome = watch.obey(drain, restore) if drain or restore else watch.scan_while_needed()
    runtime.report.output(requests=watch.stay.requests)
    return watch_report.announce(runtime.report, outcome, watch.events, table, dry_run=settings.dry_run)


class _Watch:
    def __init__(self, settings: WatchSettings, runtime: Runtime, table: routes.Routes) -> None:
        self.stay = Stay(0 if settings.dry_run else settings.stay, settings.budget, runtime)
        self.events: list[IncidentEvent] = []
        self._settings = settings
        self._runtime = runtime
        self._table = table
        self._expected = ExpectedJobs(table.by_name)
        own = runtime.env.get("GITHUB_RUN_ID", "")
        self._run_id = int(own) if own.isdecimal() else None

    def obey(self, drain: Sequence[str], restore: Sequence[str]) -> WatchOutcome:
        outcome = self._obey_once(drain, restore)
        if self._settings.stay and not self._settings.dry_run:
            # An order does not queue behind a job that stays, so that job may have overwritten it.
            self._runtime.clock.sleep(_WRITE_SETTLES)
            again = self._obey_once(drain, restore)
            return again if again.issue else outcome
        return outcome

    def scan_while_needed(self) -> WatchOutcome:
        while True:
            budget = Budget(self._settings.budget, self._settings.reserve)
            try:
                outcome = self._scan(budget)
            except Unavailable as error:
                self.stay.count(budget.used)
                if not self.stay.wait(f"a scan failed: {str(error).rstrip('.')}", _PAUSE):
                    raise
                continue
            self.stay.count(budget.used)
            # Later jobs see this job's outputs only when it has ended.
            if outcome.change.needs_other_jobs:
                return outcome
            if not self.stay.wait(outcome.unfinished, _PAUSE, self._time_to_next_suspect(outcome)):
                return outcome

    def _time_to_next_suspect(self, outcome: WatchOutcome) -> float:
        """Return how soon a route's oldest job will have waited too long, if nothing starts."""
        now, times = self._runtime.clock.now(), []
        for name, queue in (outcome.scan.queues() if outcome.scan else {}).items():
            if queue.waiting and name in self._table.by_name and name not in outcome.change.after.queues:
                since = max(queue.waiting[0].created, queue.last_start or 0)
                times.append(since + self._table.stall_after(name, self._settings.stall_after) + 1 - now)
        return min((time for time in times if time > 0), default=math.inf)

    def _obey_once(self, drain: Sequence[str], restore: Sequence[str]) -> WatchOutcome:
        issues = self._issues(Budget(self._settings.budget, 0))
        found = issues.find()
        change = self._update_of(found, self._runtime.clock.now())
        who = self._runtime.env.get("GITHUB_ACTOR") or "A person"
        for name in restore:
            change.restore(name, who)
        for name in drain:
            change.drain(name, who)
        issue = self._save(issues, found, change, {}, "")
        self.stay.count(issues.api.budget.used)
        return WatchOutcome(change, issue)

    def _scan(self, budget: Budget) -> WatchOutcome:
        issues, names = self._issues(budget), self._table.by_name
        found = issues.find()
        state = incident.load(found[0] if found else None)
        runs, default = Runs(issues.api), self._settings.stall_after
        urgent = [name for name in names if name not in state.queues or state.queues[name].spilled]
        limits = {name: self._table.stall_after(name, default) for name in names}
        scan = Scan(runs, default, urgent, self._runtime.report.warning, limits)
        with budget.holding(_ISSUE_REQUESTS):
            scan.read(state.canary_runs)
            queues = scan.queues()
            this = scan.live.get(self._run_id or 0)
            watches = {run.id for run in scan.live.values() if this and run.workflow_id == this.workflow_id}
            watches |= set(state.canary_runs)
            drained = {name for name, route in state.queues.items() if route.drained}
            watched = [queue for name, queue in queues.items() if name in names and name not in drained]
            unfinished = self._unfinished(runs, scan, watched, watches) if self._settings.stay else ""
        coverage = watch_report.coverage(scan, budget.why_spent if budget.spare <= _ISSUE_REQUESTS else "")
        budget.reserve = 0  # What was found is worth more than the reserve.
        change = self._update_of(found, scan.now)
        change.observe(queues, watches)
        if found or change.after.queues:
            found = issues.find()  # People may have written meanwhile.
            change = self._update_of(found, scan.now)
            change.observe(queues, watches | set(change.before.canary_runs))
        if self._settings.send_canaries:
            change.send_canaries(scan.jobs, self._run_id)
        issue = self._save(issues, found, change, queues, coverage)
        return WatchOutcome(change, issue, scan, coverage, unfinished)

    def _unfinished(self, runs: Runs, scan: Scan, watched: Sequence[Queue], watches: set[int]) -> str:
        """Return what is left to watch, if anything. Canaries may wait for hours, and do not count."""
        for queue in watched:
            if any(job.run_id not in watches for job in (*queue.waiting, *queue.held)):
                return f"a job is queued on {queue.name}"
        listed, budget = self._settings.workflows, runs.api.budget
        live = [run for run in scan.live.values() if run.id not in watches and is_active(run, scan.now)]
        live = [run for run in live if run.workflow in listed or not listed]
        # Only a job that stays can pace its requests. A new job for each of many runs would use them all up.
        if len(live) >= _BUSY or (live and budget.hourly_left - budget.reserve < _FEW_REQUESTS):
            return "the repository is busy"
        try:
            for run in live:
                if run.id not in scan.jobs:
                    return f"run {run.id} was not read"
                if self._expected.has_more(runs, run, scan.jobs[run.id]):
                    return f"run {run.id} may still queue a job"
        except Unavailable as error:
            if not isinstance(error, OutOfBudget):
                self._runtime.report.warning(str(error))
            return "it is not known whether more jobs will be queued"
        return ""

    def _issues(self, budget: Budget) -> StateIssues:
        api = connect(self._settings.github, self._runtime, budget)
        return StateIssues(api, incident.KIND, self._settings.identity)

    def _update_of(self, found: Sequence[Issue], now: float) -> IncidentUpdate:
        return IncidentUpdate(incident.load(found[0] if found else None), self._table, now)

    def _save(
        self,
        issues: StateIssues,
        found: Sequence[Issue],
        change: IncidentUpdate,
        queues: Mapping[str, Queue],
        coverage: str,
    ) -> Issue | None:
        change.conclude(self._settings.block_label)
        issue = found[0] if found else None
        if not self._settings.dry_run and (issue or change.after.queues):
            parts = incident_text.parts(change.after, self._table, queues, coverage, issues.api.run_url)
            issue = _publish(self._runtime, issues, issue, change, parts)
            # Two scans at once may have opened one each.
            for duplicate in found[1:] if issues.api.budget.spare >= len(found) else ():
                issues.update(duplicate, state="closed", state_reason="not_planned")
        self.events += change.events
        return issue


def _publish(
    runtime: Runtime,
    issues: StateIssues,
    issue: Issue | None,
    change: IncidentUpdate,
    parts: Mapping[str, str],
) -> Issue:
    was, block = change.before.block_label, change.after.block_label
    body = incident_text.body(issue.body if issue else "", parts, change.after)
    if issue is None:
        return issues.create(incident_text.title(change.after), body, [block] if block else [])
    fields: dict[str, object] = {"body": body}
    if block != was:  # This replaces the whole set.
        kept = [label for label in issue.labels if label.lower() not in (was.lower(), block.lower())]
        fields["labels"] = [*kept, block] if block else kept
    if not change.after.queues:
        fields.update(state="closed", state_reason="completed")
    issues.update(issue, **fields)
    if change.events:
        try:
            issues.comment(issue, incident_text.timeline(change.events))
        except Unavailable as error:
            runtime.report.warning(f"The incident is up to date, but its comment may be missing: {error}")
    return issue
