"""Does what `decide` answers: sends the requests, and writes the entries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from steadyci.core.errors import Unavailable
from steadyci.github.api import GitHubApi
from steadyci.github.budget import OutOfBudget
from steadyci.github.model import Run
from steadyci.github.runs import RunErrors, Runs
from steadyci.rescue.decide import decide
from steadyci.rescue.logs import JobLogs
from steadyci.rescue.model import (
    Action,
    Forget,
    Keep,
    Observation,
    Occasion,
    OrderReply,
    Pause,
    Read,
    RescueSettings,
    RunOutcome,
    Send,
    Store,
)
from steadyci.rescue.other_runs import OtherRuns
from steadyci.rescue.recovery.passes import Passes
from steadyci.rescue.recovery.probes import Probes
from steadyci.rescue.recovery.readiness import worth_probing
from steadyci.rescue.relevance import RunRelevance
from steadyci.rescue.state import LEFT, WAITING, RunEntry
from steadyci.rescue.store import StateStore

_MOST_LISTS = 3


class Executor:
    """`findings` holds what this scan has to say of each run."""

    def __init__(
        self,
        api: GitHubApi,
        store: StateStore,
        settings: RescueSettings,
        warn: Callable[[str], None],
        probes: Probes,
        logs: JobLogs,
        other_runs: OtherRuns,
    ) -> None:
        self.api = api
        self.store = store
        self.settings = settings
        self.warn = warn
        self.probes = probes
        self.logs = logs
        self.runs = Runs(api)
        self.relevance = RunRelevance(self.runs)
        self.errors = RunErrors(warn)
        self.findings: dict[int, RunOutcome] = {}
        self.sick_queues: dict[str, float] = {}
        self.full_queues: dict[str, float] = {}
        self._other_runs = other_runs
        self._trials: dict[int, Run | None] = {}
        self._passes = Passes(self.runs)
        self._in_batch = 0

    @property
    def scopes(self) -> Sequence[str]:
        """Return the lists to ask for: one for each workflow, or the repository's when there are many."""
        return self.settings.workflows if len(self.settings.workflows) <= _MOST_LISTS else [""]

    def newest(self, workflow: str) -> list[Run]:
        """Return the newest runs in the list that holds the workflow's."""
        return self.relevance.newest(workflow if all(self.scopes) else "")

    def entries(self, *states: str) -> Iterator[tuple[int, RunEntry]]:
        """Yield the entries that are ours to act on: the oldest first, and forks' last."""
        stored = dict(self.store.entries)
        for run_id in sorted(stored, key=lambda run_id: (stored[run_id].fork, stored[run_id].at)):
            entry = stored[run_id]
            ours = entry.workflow in self.settings.workflows and self.settings.only in (None, run_id)
            if ours and entry.state in states:
                yield run_id, entry

    def advance(self, run_id: int, occasion: Occasion, **known: Any) -> tuple[Action, Observation]:
        """Take a run as far as it can go now. `known` are fields of the observation.

        Return the last action, and all that was observed.
        """
        known = {"sick_queues": self.sick_queues, "full_queues": self.full_queues, **known}
        seen = Observation(run_id, occasion, self.api.clock.now(), 0, entries=self.store.entries, **known)
        while True:
            entry = self.store.entries.get(run_id)
            seen = replace(
                seen,
                now=self.api.clock.now(),
                batch_full=self._in_batch >= self.settings.batch_size,
                stored_outages=self.store.outages(entry) if entry else (),
            )
            action = decide(entry, seen, self.settings)
            match action:
                case Read():
                    seen = self._read(action, seen)
                case Send():
                    seen = replace(seen, reply=OrderReply(action, self._send(action)))
                    if entry and entry.state == WAITING:
                        self._in_batch += 1
                case Pause():
                    self._pause()
                    seen = self._read(Read("probes"), seen)
                case Store(again=True):
                    self._store(run_id, action)
                case _:
                    self._finish(run_id, action)
                    return action, seen

    def _read(self, action: Read, seen: Observation) -> Observation:
        match action.what:
            case "listed":
                listed = self.api.run(seen.run_id)
                return replace(seen, listed=listed, deleted=listed is None)
            case "current":
                found = self.relevance.look(seen.run_id, self.store.entries[seen.run_id].workflow)
                if found is None:
                    return replace(seen, deleted=True)
                return replace(seen, current=found.run, unwanted="superseded" if found.superseded else None)
            case "unwanted":
                assert seen.current
                return replace(seen, unwanted="closed" if self.relevance.is_closed(seen.current) else "")
            case "jobs":
                jobs = self.runs.jobs(seen.run_id)
                return replace(seen, jobs=jobs or [], deleted=jobs is None)
            case "annotations":
                assert action.job
                read = {action.job.id: self.runs.annotations(action.job)}
                return replace(seen, annotations={**seen.annotations, **read})
            case "earlier-jobs":
                # A deleted run has no jobs, and is forgotten when it is next read.
                return replace(seen, earlier_jobs=self.runs.jobs(seen.run_id, all_attempts=True) or [])
            case "log":
                assert action.job
                judged = {action.job.id: self.logs.judge(action.job, seen.annotations[action.job.id])}
                return replace(seen, logs={**seen.logs, **judged})
            case "allowed-errors":
                assert action.job
                allowed = {action.job.id: self.logs.allowed_errors(action.job)}
                return replace(seen, allowed_errors={**seen.allowed_errors, **allowed})
            case "flaky":
                assert action.job
                assert seen.listed
                evidence = self._other_runs.flaky(seen.listed, action.job)
                return replace(seen, flaky={**seen.flaky, action.job.id: evidence})
            case "shared":
                assert action.job
                assert seen.listed
                evidence = self._other_runs.shared(seen.listed, action.job, self.newest(seen.listed.workflow))
                return replace(seen, shared={**seen.shared, action.job.id: evidence})
            case "trial":
                trial = self.store.entries[seen.run_id].trial
                if trial not in self._trials:
                    self._trials[trial] = self.api.run(trial)
                return replace(seen, trials=self._trials)
            case "passes":
                entry = self.store.entries[seen.run_id]
                return replace(seen, passed_in=self._passes.find(entry, self.newest(entry.workflow)))
            case "probes":
                asked = worth_probing(seen.stored_outages)
                return replace(seen, probes=[(outage, self.probes.answers(outage)) for outage in asked])

    def _send(self, action: Send) -> str:
        """Return GitHub's refusal, if any."""
        try:
            return "" if self.settings.dry_run else self.runs.order(action.run.id, action.order)
        except Unavailable as error:
            if isinstance(error, OutOfBudget) or not action.order.startswith("rerun"):
                raise
            latest = self.api.run(action.run.id)
            if not latest or latest.attempt == action.run.attempt:
                raise
            return ""  # Only the reply was lost.

    def _pause(self) -> None:
        self.api.budget.require(2)
        self.api.clock.sleep(self.settings.batch_pause)
        self._in_batch = 0
        self.probes.refresh()  # The last batch may have taken all that there was.

    def _store(self, run_id: int, action: Store) -> None:
        entry = self.store.entries[run_id] = replace(action.entry, outages=list(action.entry.outages))
        self.store.add_outages(entry, action.outages)
        if action.warning:
            self.warn(action.warning)

    def _finish(self, run_id: int, action: Action) -> None:
        if isinstance(action, Store):
            self._store(run_id, action)
        if isinstance(action, Forget):
            self.store.entries.pop(run_id, None)
        if isinstance(action, (Store, Keep)) and action.finding:
            self.findings[run_id] = action.finding
        elif isinstance(action, Forget) or (isinstance(action, Store) and action.entry.state == LEFT):
            self.findings.pop(run_id, None)
