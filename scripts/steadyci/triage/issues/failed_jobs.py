"""Works out whether a job is broken on the default branch, and since when each of its failures is there."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.github.model import Run
from steadyci.triage.classify.rules import TEST
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.sameness import holds_code_failure
from steadyci.triage.issues import breakage
from steadyci.triage.issues.breakage import BrokenJob, Failing, JobKey
from steadyci.triage.issues.results import BranchResults, JobResult

_FLAKES_IN_A_ROW = 5  # A flaky test that fails this often in a row is broken.
_MOST_UNREAD_RUNS = 10  # The search for a first bad run reads this many that the history lacks.
_MOST_GREEN_RUNS = 3
_OUTAGE_LASTS = 86400


class Change(NamedTuple):
    """A job's last result without a failure, if one was found, and its first with it."""

    good: JobResult | None
    bad: JobResult


class Assessed(NamedTuple):
    """`changes` are those of the failures that were not known."""

    job: BrokenJob
    changes: Sequence[Change] = ()


class FailedJobs:
    def __init__(self, explainer: Explainer, results: BranchResults) -> None:
        self._explainer = explainer
        self._reader = explainer.reader
        self._results = results

    def has_passed_since(self, known: BrokenJob) -> bool:
        """A re-run of the run that failed counts too."""
        since = [run for run in self._results.telling_runs(known.key) if run.id >= known.run]
        return any(self._results.passes(known.key, since))

    def newest_failure(self, key: JobKey) -> JobResult | None:
        """Return the job's newest result if that is a failure."""
        newest = next(self._results.among(key, self._results.telling_runs(key)), None)
        return newest if newest and newest.log else None

    def assess(self, key: JobKey, known: BrokenJob | None) -> Assessed | None:
        """`known` is what the issue says of the job. Return None if the job is not broken."""
        if known and self.has_passed_since(known):
            known = None
        runs = [run for run in self._results.telling_runs(key) if not known or run.id >= known.run]
        if known and _is_newest(known, runs):
            return Assessed(known)
        newest = next(self._results.among(key, runs), None)
        marks = self._real_marks(key, newest, known) if newest else {}
        if not newest or not marks:
            return Assessed(known) if known else None
        since = {failing.mark: failing.since for failing in known.failures} if known else {}
        changes = {}
        for mark in marks.keys() - since.keys():
            if known and known.is_cut:
                since[mark] = min(since.values(), default=known.run)
            else:
                changes[mark] = self._change(key, newest, mark)
                since[mark] = changes[mark].bad.run.id
        failures = [Failing(mark, since[mark], text) for mark, text in marks.items()]
        job = BrokenJob(key.name, newest.run.id, newest.job.id, failures, key.queue, key.place)
        return Assessed(job, [changes[mark] for mark in sorted(changes)])

    def _real_marks(self, key: JobKey, result: JobResult, known: BrokenJob | None) -> dict[str, str]:
        """Return what failed, less known flakes and what may be an outage."""
        if not result.log:
            return {}
        if known and all(map(known.has, result.marks)):
            return result.marks
        if not known and self._may_be_an_outage(key, result):
            return {}
        flaky = self._explainer.flaky_keys(result.run, result.job, self._results.runs)
        if not flaky:
            return result.marks
        others = [failure for failure in result.log.failures if failure.key not in flaky]
        real = breakage.marks_of(others, result.job.step)
        for mark, text in result.marks.items():
            if (known and known.has(mark)) or self._fails_every_time(key, result, mark):
                real[mark] = text
        return real

    def _fails_every_time(self, key: JobKey, newest: JobResult, mark: str) -> bool:
        earlier = self._results.among(key, self._before(key, newest))
        streak = itertools.takewhile(lambda result: mark in result.marks, earlier)
        return 1 + len(list(itertools.islice(streak, _FLAKES_IN_A_ROW))) >= _FLAKES_IN_A_ROW

    def _may_be_an_outage(self, key: JobKey, result: JobResult) -> bool:
        """An outage that no rule knows fails no test. It strikes code that just passed, or other code too.

        Such a failure must come twice, or stand for a day.
        """
        assert result.log
        is_young = self._reader.api.clock.now() - result.job.ended < _OUTAGE_LASTS
        if holds_code_failure(result.log) or result.job.attempt > 1 or not is_young:
            return False
        previous = next(self._results.among(key, self._before(key, result)[:_MOST_UNREAD_RUNS]), None)
        if previous and previous.log:
            return False
        return (
            self._passed_before_its_merge(result)
            or self._explainer.elsewhere(result.run, result.job).is_shared
        )

    def _passed_before_its_merge(self, result: JobResult) -> bool:
        pulls = self._reader.history.pulls.values()
        merged = next((pull for pull in pulls if pull.merge_sha == result.run.sha), None)
        if result.run.event != "push" or not merged:
            return False
        runs = self._explainer.branches.of_commit(merged.sha)
        green = [run for run in runs if run.conclusion == "success" and run.id != result.run.id]
        green.sort(key=lambda run: run.workflow != result.run.workflow)
        return any(result.run_job.has_passed_in(self._reader.record(run)) for run in green[:_MOST_GREEN_RUNS])

    def _change(self, key: JobKey, newest: JobResult, mark: str) -> Change:
        """A run that failed before its tests may hide the failure, so it is not taken for a good one."""
        bad, unread = newest, 0
        for run in self._before(key, newest):
            unread += not self._reader.known(run)
            if unread > _MOST_UNREAD_RUNS:
                break
            result = self._results.of(run, key)
            if result and mark in result.marks:
                bad = result
            elif result and _shows_all_tests(result):
                return Change(result, bad)
        green = [run for run in self._before(key, bad) if run.conclusion == "success"]
        return Change(next(self._results.passes(key, green[:_MOST_GREEN_RUNS]), None), bad)

    def _before(self, key: JobKey, result: JobResult) -> list[Run]:
        return [run for run in self._results.telling_runs(key) if run.id < result.run.id]


def _is_newest(known: BrokenJob, runs: Sequence[Run]) -> bool:
    return all((run.id, run.attempt) == (known.run, 1) for run in runs)


def _shows_all_tests(result: JobResult) -> bool:
    if not result.log:
        return True
    return not result.log.gap and any(failure.kind == TEST for failure in result.log.failures)
