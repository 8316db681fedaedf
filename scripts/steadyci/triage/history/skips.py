"""Finds green jobs that skipped tests which passed in another run."""

from collections.abc import Iterator, Sequence

from steadyci.core.errors import Refused, Unavailable
from steadyci.core.markdown import Link
from steadyci.core.text import join_some, plural
from steadyci.github.model import Run
from steadyci.triage.history.evidence import shards
from steadyci.triage.history.evidence.base_runs import BaseKind, BasePoint, BaseRuns, BaseSearch
from steadyci.triage.history.evidence.branches import Branches
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, RunJob, RunRecord
from steadyci.triage.history.survey_result import Fall, SurveyResult
from steadyci.triage.logs.counts import Counts

MOST_LOGS = 30  # One pull request, or one workflow of the default branch, has this many green logs read.
_LEFT_FOR_FAILURES = 200  # Green jobs leave this many of the hour's spare requests to those that failed.
_FEWEST_LOST = 5
_MOST_BASE_RUNS = 3


class NotCounted(Exception):
    """The message continues "because"."""


def is_fall(before: Counts, now: Counts, of_passed: int | None = None) -> bool:
    """Return whether more tests are skipped, and over a tenth and at least five fewer pass.

    The tenth is that of `of_passed`, if it is given.
    """
    fewer = before.passed - now.passed
    whole = before.passed if of_passed is None else of_passed
    return now.skipped > before.skipped and fewer >= _FEWEST_LOST and 10 * fewer > whole


def green_jobs(run: RunRecord) -> list[JobRecord]:
    """The longest come first, since they are the likeliest to run tests."""
    green = (job for job in run.newest_jobs() if job.conclusion == "success")
    return sorted(green, key=lambda job: (-job.seconds, job.name))


class Comparer:
    """Compares the counts of green jobs. Its methods raise `NotCounted`, and `gaps` tells of those noted."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._logs_left = MOST_LOGS
        self._uncounted: dict[str, list[str]] = {}

    def skips_any(self, job: JobRecord) -> bool:
        if not job.is_counted:
            if not self._logs_left:
                raise NotCounted(f"only the {MOST_LOGS} longest jobs are read at a time")
            self._logs_left -= 1
            self._reader.api.budget.require_of_hour(_LEFT_FOR_FAILURES)
        return self.counts(job).skipped > 0

    def counts(self, job: JobRecord) -> Counts:
        self._reader.count_tests(job)
        if not job.is_counted:
            raise NotCounted("a log is missing")
        return job.counts

    def has_fallen(self, before: RunJob, now: RunJob) -> bool:
        """Tests that moved to another shard take their passes and skips along, so the sums must fall too."""
        earlier = self.counts(before.job)
        if not is_fall(earlier, self.counts(now.job)):
            return False
        return is_fall(self._of_all_shards(before), self._of_all_shards(now), earlier.passed)

    def note_uncounted(self, name: str, why: Exception) -> None:
        self._uncounted.setdefault(str(why).rstrip("."), []).append(name)

    @property
    def gaps(self) -> list[str]:
        return [
            f"Skipped tests were not looked for in {plural(len(names), 'green job')} "
            f"({join_some(names, 3)}): {why}."
            for why, names in self._uncounted.items()
        ]

    def _of_all_shards(self, shard: RunJob) -> Counts:
        """A test that failed has run."""
        total = self.counts(shard.job)
        for other in shards.others(shard.job, shard.run.newest_jobs()):
            if other.conclusion == "skipped":
                continue
            counts = self.counts(other)
            if other.conclusion != "success" and not counts.failed:
                raise NotCounted("another shard did not finish its tests")
            total += Counts(counts.passed + counts.failed, 0, counts.skipped)
        return total


class ChangeSkips:
    """Compares a pull request's green jobs with those of its base."""

    def __init__(self, reader: Reader, branches: Branches, search: BaseSearch) -> None:
        self._reader = reader
        self._branches = branches
        self._search = search

    def add_falls(self, runs: Sequence[Run], found: SurveyResult) -> None:
        comparer, testless = Comparer(self._reader), self._testless_jobs()
        try:
            for run, ours in self._green_jobs(runs):
                name = f"{run.workflow} / {ours.job.name}"
                try:
                    if ours.job.name not in testless and comparer.skips_any(ours.job):
                        found.falls += self._fall(run, ours, name, comparer)
                except NotCounted as why:
                    comparer.note_uncounted(name, why)
        except (Refused, Unavailable) as error:
            found.sampled = True
            found.gaps.append(f"Skipped tests were not looked for in every green job. {error}")
        found.gaps += comparer.gaps

    def count_newest(self, listed: Sequence[Run]) -> None:
        """Count the default branch's newest run of each workflow, which later changes are compared with."""
        default, newest = self._branches.trusted()[0], {}
        for run in sorted(listed, key=lambda run: run.created):
            if (
                run.branch == default
                and run.conclusion == "success"
                and self._branches.trust.is_on_branch(run)
            ):
                newest[run.workflow] = run
        jobs = (ours.job for _, ours in self._green_jobs(list(newest.values())))
        for job in [job for job in jobs if not job.is_counted][:MOST_LOGS]:
            self._reader.api.budget.require_of_hour(_LEFT_FOR_FAILURES)
            self._reader.count_tests(job)

    def _green_jobs(self, runs: Sequence[Run]) -> list[tuple[Run, RunJob]]:
        found = []
        for run in runs:
            if run.finished and run.conclusion not in ("skipped", "startup_failure"):
                record = self._reader.record(run)
                found += [(run, RunJob(record, job)) for job in green_jobs(record)]
        return sorted(found, key=lambda pair: -pair[1].job.seconds)

    def _testless_jobs(self) -> set[str]:
        """Return the names of the jobs that had no tests when a trusted run was last counted."""
        newest: dict[tuple[str, str], JobRecord] = {}
        for run in sorted(self._reader.history.runs.values(), key=lambda run: run.created):
            counted = [job for job in green_jobs(run) if job.is_counted]
            if counted and self._branches.trust.is_on_branch(run):
                newest |= {(run.workflow, job.name): job for job in counted}
        names = {job.name for job in newest.values()}
        return names - {job.name for job in newest.values() if job.tests}

    def _fall(self, run: Run, ours: RunJob, name: str, comparer: Comparer) -> Iterator[Fall]:
        self._branches.read_pulls()
        point = self._search.point_of(run, self._branches.change_of(run))
        if not isinstance(point, BasePoint):
            return
        lines = self._search.lines(run, ours.job.name, point)
        base = next(filter(None, (self._last_pass(ours, line) for line in lines)), None)
        if not base or not comparer.has_fallen(base, ours):
            return
        # Many projects run their slow tests only after a merge. Then merged pull requests skipped them too.
        merged = self._last_pass(ours, self._search.merged(run, point))
        if merged and not comparer.has_fallen(merged, ours):
            return
        yield Fall(
            Link(name, self._reader.job_url(ours.run.id, ours.job)),
            Link(point.branch, self._reader.job_url(base.run.id, base.job)),
            base.job.counts,
            ours.job.counts,
        )

    def _last_pass(self, ours: RunJob, line: BaseRuns) -> RunJob | None:
        """Where pushes are tested, a nightly run may have more tests than they."""
        runs = [run for run in line.before if line.kind is BaseKind.NIGHTLY or run.event != "schedule"]
        green = [run for run in runs if run.conclusion == "success"]
        for run in [*runs[:_MOST_BASE_RUNS], *green[:1]]:
            record = self._reader.record(run)
            if (job := ours.counterpart(record)) and job.conclusion == "success":
                return RunJob(record, job)
        return None
