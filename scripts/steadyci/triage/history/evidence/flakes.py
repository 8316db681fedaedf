"""Finds the trusted runs in which a failure has lately come and gone."""

import itertools
from collections.abc import Iterator, Sequence

from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.history.evidence import trust
from steadyci.triage.history.evidence.branches import Branches
from steadyci.triage.history.origin import FlakySighting
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, RunJob
from steadyci.triage.history.sameness import KnownFailures

MOST_NEW_RUNS = 10
_TURNS = 2  # A failure that has come and gone this often on the base is flaky.


class Flakes:
    """A search reads `most_new_runs` that the history lacks, of those that may show a flake."""

    def __init__(self, reader: Reader, branches: Branches, most_new_runs: int = MOST_NEW_RUNS) -> None:
        self._most_new_runs = most_new_runs
        self._reader = reader
        self._history = reader.history
        self._branches = branches
        self._trust = branches.trust
        self._same_commit: dict[str, list[RunJob]] = {}

    def find(
        self, run: Run, job: JobRecord, wanted: Sequence[Failure], on_base: Sequence[Run]
    ) -> dict[str, FlakySighting]:
        """Return the evidence for each wanted failure that is flaky, by its key.

        `on_base` has the runs that the job's base was picked from, oldest first.
        """
        failed, pull = RunJob(self._reader.record(run), job), self._branches.change_of(run)
        flakes = []
        for workflow in sorted({run.workflow, *(other.workflow for other in on_base)}):
            alike = (flake for flake in self.on_same_commit(workflow) if trust.is_like(flake, failed))
            flakes += [flake for flake in alike if self._trust.may_show_flake(flake.run, failed.run, pull)]
        if self._trust.was_reverted(run.title):  # It may have been reverted for this very flake.
            flakes = [flake for flake in flakes if flake.run.sha != run.sha]
        # Under a ruleset, anybody's branch is protected. So such a one speaks only for work on itself.
        branches = self._branches.trusted()[0], pull.base if pull else run.branch
        found = self._among(
            [flake for flake in flakes if self._trust.branch_of(flake.run) in branches], wanted
        )
        if rest := [failure for failure in wanted if failure.key not in found]:
            usable = [other for other in on_base if self._trust.may_show_flake(other, failed.run, pull)]
            found |= self._by_turns(failed, rest, usable)
        return found

    def on_same_commit(self, workflow: str) -> list[RunJob]:
        """Return the jobs that are known to have failed and then passed, after reading some more runs."""
        if workflow not in self._same_commit:
            history = self._history
            self._branches.on_branch(workflow, self._branches.trusted()[0], self._reader.api.clock.now())
            listed = self._branches.of_workflow(workflow)
            red = {(run.sha, run.event) for run in listed if run.conclusion == "failure"}
            both = red & {(run.sha, run.event) for run in listed if run.conclusion == "success"}
            repeated = [run for run in listed if run.attempt > 1 or (run.sha, run.event) in both]
            trusted = [run for run in repeated if run.finished and self._trust.is_trusted(run)]
            unread = [run for run in trusted if not self._reader.known(run)]
            for run in sorted(unread, key=lambda run: -run.created)[: self._most_new_runs]:
                self._reader.record(run)
            records = (run for run in history.runs.values() if run.workflow == workflow)
            self._same_commit[workflow] = list(self._trust.flakes(records))
        return self._same_commit[workflow]

    def _among(self, flakes: Sequence[RunJob], wanted: Sequence[Failure]) -> dict[str, FlakySighting]:
        """Logs that have been read cost nothing, so they go first."""
        newest_first = sorted(flakes, key=lambda flake: -flake.job.ended)
        read = [flake for flake in newest_first if flake.job.log]
        unread = [flake for flake in newest_first if not flake.job.log]
        found: dict[str, FlakySighting] = {}
        for flake in [*read, *unread[: self._most_new_runs]]:
            if all(failure.key in found for failure in wanted):
                break
            known = self._failures(flake)
            for key, alike in _by_key(wanted).items():
                if all(failure in known for failure in alike):
                    found.setdefault(key, FlakySighting(self._link(flake)))
        return found

    def _by_turns(
        self, failed: RunJob, wanted: Sequence[Failure], on_base: Sequence[Run]
    ) -> dict[str, FlakySighting]:
        """One failure and one pass are a breakage and its fix. Only a second turn makes a flake."""
        ended = [run for run in on_base if run.conclusion in ("success", "failure")]
        red = list(self._red_jobs(failed, ended))
        found = {}
        for key, alike in _by_key(wanted).items():
            having = {job.run.id: job for job in red if all(one in self._failures(job) for one in alike)}
            if len(having) >= _TURNS and self._turns(failed, set(having), ended) >= _TURNS:
                found[key] = FlakySighting(self._link(having[max(having)]), by_turns=True)
        return found

    def _red_jobs(self, failed: RunJob, on_base: Sequence[Run]) -> Iterator[RunJob]:
        """Runs that the history has cost nothing. Of the others, only the newest are read."""
        red = [run for run in on_base if run.conclusion == "failure"]
        unread = [run for run in red if not self._reader.known(run)]
        for run in red if len(red) >= _TURNS else ():
            if run not in unread[: -self._most_new_runs]:
                record = self._reader.record(run)
                job = failed.counterpart(record)
                if job and job.is_red:
                    yield RunJob(record, job)

    def _turns(self, failed: RunJob, having: set[int], on_base: Sequence[Run]) -> int:
        """Count the times that the job passed after one of these runs, as far as is needed."""
        since_first = itertools.dropwhile(lambda run: run.id not in having, on_base)
        turns = 0
        for has_it, streak in itertools.groupby(since_first, lambda run: run.id in having):
            runs = list(streak)[: self._most_new_runs]
            if not has_it and turns < _TURNS and any(self._has_passed(failed, run) for run in runs):
                turns += 1
        return turns

    def _has_passed(self, failed: RunJob, run: Run) -> bool:
        return failed.has_passed_in(self._reader.record(run))

    def _failures(self, flake: RunJob) -> KnownFailures:
        self._reader.log(*flake)
        return KnownFailures(trust.flaky_failures(flake))

    def _link(self, flake: RunJob) -> Link:
        return Link(f"run {flake.run.id}", self._reader.job_url(flake.run.id, flake.job))


def _by_key(failures: Sequence[Failure]) -> dict[str, list[Failure]]:
    """One check can fail twice with figures that lie far apart. It is flaky only if both are."""
    found: dict[str, list[Failure]] = {}
    for failure in failures:
        found.setdefault(failure.key, []).append(failure)
    return found
