"""The results of one workflow's jobs on the default branch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.github.model import Run
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, RunJob, RunRecord
from steadyci.triage.history.sameness import holds_code_failure
from steadyci.triage.issues import breakage
from steadyci.triage.issues.breakage import JobKey

WHOLE_RUN = JobKey("")  # It fails when no job starts, as with a fault in the workflow's file.
_NO_JOB_STARTED = FailedJob(
    CHANGE,
    "startup",
    evidence="No job started, usually for a fault in the workflow's file.",
    code_failed=True,
)
_NEWEST_RUNS = 20  # Jobs that failed are looked for in this many.
_SUMMARY_TAKES = 120  # In seconds.


class JobResult(NamedTuple):
    """A job that came to a verdict on the code. `log` is None if it passed."""

    run: Run
    record: RunRecord
    job: JobRecord
    log: FailedJob | None

    @property
    def run_job(self) -> RunJob:
        return RunJob(self.record, self.job)

    @property
    def marks(self) -> dict[str, str]:
        """Return the text of each thing that failed, by its mark."""
        if not self.log:
            return {}
        named = breakage.marks_of(self.log.failures, self.job.step)
        return named or {breakage.mark_of(self.job.step): self.log.evidence}


def key_of(record: RunRecord, job: JobRecord) -> JobKey:
    namesakes = record.named(job.name)
    if len(namesakes) == 1:
        return JobKey(job.name)
    twins = [other.twin for other in namesakes if other.queue == job.queue]
    return JobKey(job.name, job.queue, twins.index(job.twin))


class BranchResults:
    """`runs` are the trusted ones that have finished, newest first."""

    def __init__(self, reader: Reader, runs: Iterable[Run]) -> None:
        self._reader = reader
        self.runs = sorted((run for run in runs if run.finished), key=lambda run: -run.id)

    def lately_red(self) -> list[JobKey]:
        keys = []
        for age, run in enumerate(self.runs[:_NEWEST_RUNS]):
            if run.conclusion == "startup_failure":
                keys.append(WHOLE_RUN)
            elif run.conclusion in ("failure", "timed_out") or (run.conclusion == "cancelled" and not age):
                record = self._reader.record(run)
                if run.conclusion == "cancelled":  # A timeout ends a run in this way.
                    self._reader.read_failures(record, earlier_attempts=False)
                failed = self._reader.failed_jobs(record, earlier_attempts=False)
                keys += [key_of(record, job) for job in failed] if record.jobs else [WHOLE_RUN]
        return list(dict.fromkeys(keys))

    def telling_runs(self, key: JobKey) -> list[Run]:
        """Return the runs that can speak for a job.

        One that fails night after night, and passes on the pushes in between, does more at night.
        """
        nightly = [run for run in self.runs if run.event == "schedule"]
        last_two = nightly[:2]
        if len(last_two) < 2 or any(run.conclusion != "failure" for run in last_two):
            return self.runs
        pushes = [
            run for run in self.runs if run.event == "push" and last_two[1].id < run.id < last_two[0].id
        ]
        fails_at_night = all(result and result.log for result in (self.of(run, key) for run in last_two))
        return nightly if fails_at_night and any(self.passes(key, pushes[:1])) else self.runs

    def among(self, key: JobKey, runs: Sequence[Run]) -> Iterator[JobResult]:
        return filter(None, (self.of(run, key) for run in runs))

    def passes(self, key: JobKey, runs: Sequence[Run]) -> Iterator[JobResult]:
        """This reads no log."""
        for run in runs:
            record, attempts = self._attempts(run, key)
            if attempts and attempts[0].conclusion == "success":
                yield JobResult(run, record, attempts[0], None)

    def of(self, run: Run, key: JobKey) -> JobResult | None:
        """An outage, a cancel, a skip and a log that is gone say nothing about the code."""
        record, attempts = self._attempts(run, key)
        for job in attempts:
            if job.conclusion == "success":
                return JobResult(run, record, job, None)
            if (
                job.is_red
                and self._reader.log(record, job).cause == CHANGE
                and not _only_reports(record, job)
            ):
                return JobResult(run, record, job, job.log)
        return None

    def _attempts(self, run: Run, key: JobKey) -> tuple[RunRecord, list[JobRecord]]:
        """Return the job's attempts in a run, newest first."""
        record = self._reader.record(run)
        if key == WHOLE_RUN:
            if record.jobs:
                return record, [JobRecord(0, "", run.attempt, "success", run.updated)]
            unstarted = JobRecord(0, "", run.attempt, "failure", run.updated, logs=[_NO_JOB_STARTED])
            return record, [unstarted] if run.conclusion in ("failure", "startup_failure") else []
        for job in record.named(key.name):
            if key_of(record, job) == key:
                return record, sorted(record.attempts(job), key=lambda attempt: -attempt.attempt)
        return record, []


def _only_reports(record: RunRecord, job: JobRecord) -> bool:
    """A gate starts after another job has failed or was cancelled, and soon fails with no failed test."""
    if not job.log or holds_code_failure(job.log) or job.seconds > _SUMMARY_TAKES:
        return False
    stopped = (other for other in record.jobs if other.conclusion not in ("success", "skipped"))
    others = (other for other in stopped if other is not job and other.attempt == job.attempt)
    return any(other.ended <= job.ended - job.seconds for other in others)
