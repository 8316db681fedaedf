"""Reads runs, jobs and logs from GitHub, and asks only for what the history lacks."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from steadyci.github.api import Denied, GitHubApi
from steadyci.github.model import Annotation, Job, Run
from steadyci.github.runs import Runs
from steadyci.triage.classify import jobs as judging
from steadyci.triage.classify.cancels import StoppedBy, stopped_by, timeout_message
from steadyci.triage.classify.failed_job import NO_LOG, Changed, FailedJob, safe_quote
from steadyci.triage.classify.rules import CHANGE, LogRules
from steadyci.triage.history import anchors, logs, versions
from steadyci.triage.history.records import JobRecord, RunHistory, RunRecord


@dataclass(frozen=True)
class ReadSettings:
    rules: LogRules | None
    summary_jobs: Sequence[str]
    redact: Callable[[str], str]


class Reader:
    def __init__(self, api: GitHubApi, history: RunHistory, settings: ReadSettings) -> None:
        self.api = api
        self.runs = Runs(api)
        self.history = history
        self.may_read_annotations = True
        self._settings = settings
        self._records: dict[int, RunRecord] = {}  # These include live runs, which the history does not keep.
        self._jobs: dict[int, Job] = {}
        self._versions: dict[int, versions.Versions] = {}
        self._told: dict[int, list[Annotation]] = {}  # These are the last job's annotations.
        if history.repository != api.repository:
            history.reset(api.repository)
        if history.scheme != (scheme := logs.scheme(settings.rules)):
            history.scheme, history.runs, history.workflows_at = scheme, {}, 0

    def known(self, run: Run) -> RunRecord | None:
        """Return the run's record if it is up to date."""
        record = self._records.get(run.id) or self.history.runs.get(run.id)
        return record if record and (record.attempt, record.updated) == (run.attempt, run.updated) else None

    def record(self, run: Run) -> RunRecord:
        """Return the run with its jobs of every attempt. Their logs may not have been read."""
        if record := self.known(run):
            return record
        old = self.history.runs.get(run.id)
        read = {job.id: job for job in old.jobs if job.is_read} if old else {}
        record = RunRecord(
            run.id,
            run.attempt,
            run.workflow,
            run.event,
            run.head,
            run.sha,
            run.created,
            run.updated,
            run.from_fork,
            pull=run.pull,
        )
        record.jobs = [read.get(job.id, job) for job in _job_records(self._list_jobs(run.id))]
        self._records[run.id] = record
        if run.finished:
            self.history.runs[run.id] = record
        return record

    def failed_jobs(self, run: RunRecord, *, earlier_attempts: bool = True) -> list[JobRecord]:
        """Return the jobs that failed, and then the cancelled ones that a runner or a timeout ended."""
        newest = {job.id for job in run.newest_jobs()}
        jobs = [job for job in self._own_jobs(run) if earlier_attempts or job.id in newest]
        return sorted((job for job in jobs if job.is_red), key=lambda job: job.conclusion == "cancelled")

    def read_failures(self, run: RunRecord, *, earlier_attempts: bool) -> None:
        for job in self.failed_jobs(run, earlier_attempts=earlier_attempts):
            self.log(run, job)
        if not run.cancels_read:
            self._read_cancelled(run, self._own_jobs(run))
            run.cancels_read = True

    def _own_jobs(self, run: RunRecord) -> list[JobRecord]:
        return [job for job in run.jobs if not judging.is_listed(job.name, self._settings.summary_jobs)]

    def log(self, run: RunRecord, job: JobRecord) -> FailedJob:
        if not job.log:
            job.logs = [self._judge(self._job(run, job), job)]
        return job.logs[0]

    def job_url(self, run_id: int, job: JobRecord) -> str:
        return f"{self.api.run_url(run_id)}/job/{job.id}"

    def count_tests(self, job: JobRecord) -> None:
        """It stays uncounted if its log is gone."""
        if not job.is_counted and (log := judging.read_counts(self.api, job.id)):
            counts = log.finish()
            job.is_counted, job.tests = True, [counts] if counts else []

    def compare_with_pass(self, run: RunRecord, job: JobRecord, passed: JobRecord) -> None:
        its_versions, passed_log = self._versions_of(job), self._start_of(passed)
        job.logs = [logs.against_pass(self.log(run, job), its_versions, passed_log)]

    def changed_versions(self, before: JobRecord, after: JobRecord) -> list[Changed]:
        return versions.changed(self._versions_of(before), self._versions_of(after))

    def _versions_of(self, job: JobRecord) -> versions.Versions:
        if job.id not in self._versions:
            self._versions[job.id] = versions.find(self._start_of(job))
        return self._versions[job.id]

    def _start_of(self, job: JobRecord) -> bytes:
        return judging.read_start(self.api, job.id)

    def _list_jobs(self, run_id: int) -> list[Job]:
        jobs = sorted(self.runs.jobs(run_id, all_attempts=True) or [], key=lambda job: (job.attempt, job.id))
        self._jobs.update({job.id: job for job in jobs if job.conclusion != "success"})
        return jobs

    def _job(self, run: RunRecord, job: JobRecord) -> Job | None:
        if job.id not in self._jobs:
            self._list_jobs(run.id)
        return self._jobs.get(job.id)

    def _read_cancelled(self, run: RunRecord, jobs: Sequence[JobRecord]) -> None:
        """Each cancelled job costs a request to tell."""
        # Fail-fast cancels the other legs of a matrix, and any other cancel stops the rest of its attempt.
        failed = {(job.attempt, judging.matrix_name(job.name)) for job in jobs if job.is_red}
        stopped: set[int] = set()
        cancelled = (job for job in jobs if job.conclusion == "cancelled" and not job.is_red)
        for job in sorted(cancelled, key=lambda job: job.ended):
            matrix = job.attempt, judging.matrix_name(job.name)
            if matrix in failed or job.attempt in stopped or not (whole := self._job(run, job)):
                continue
            match stopped_by(self._annotations(whole)):
                case StoppedBy.LOST_RUNNER | StoppedBy.NO_RUNNER | StoppedBy.TIMEOUT:
                    self.log(run, job)
                case StoppedBy.FAIL_FAST:
                    failed.add(matrix)
                case StoppedBy.REQUEST:
                    stopped.add(job.attempt)

    def _judge(self, job: Job | None, record: JobRecord) -> FailedJob:
        if job is None:
            return NO_LOG
        rules, redact = self._settings.rules, self._settings.redact
        if job.cancelled and (message := timeout_message(self._annotations(job))):
            timed_out = FailedJob(CHANGE, "timeout", evidence=safe_quote(message, redact))
            return logs.with_failures(timed_out, None, redact)
        log = judging.read_log(self.api, job, rules, redact)
        failed = judging.judge_log(log, rules, lambda: self._annotations(job), redact)
        self._versions[job.id] = versions.find(log.start) if log else {}
        record.failed_steps = anchors.failed_steps(job, log.start if log else b"")
        return logs.with_failures(failed, log, redact)

    def _annotations(self, job: Job) -> Sequence[Annotation]:
        try:
            if job.id not in self._told and self.may_read_annotations:
                self._told = {job.id: self.runs.annotations(job)}
            return self._told.get(job.id, [])
        except Denied:
            self.may_read_annotations = False
            return []


def _job_records(listed: Iterable[Job]) -> list[JobRecord]:
    """An attempt that repeats only some jobs lists the others again, with their old times.

    Those copies are left out. They keep their numbers among their twins, and the repeated jobs get the rest.
    """
    records = []
    twins_of: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for _, of_attempt in itertools.groupby(listed, lambda job: job.attempt):
        unclaimed = {ending: list(twins) for ending, twins in twins_of.items()}
        taken: set[tuple[str, int]] = set()
        ran = []
        for job in of_attempt:
            if twins := unclaimed.get(_ending(job)):
                taken.add((job.name, twins.pop()))
            else:
                ran.append(job)
        for job in ran:
            twin = next(number for number in itertools.count() if (job.name, number) not in taken)
            taken.add((job.name, twin))
            twins_of[_ending(job)].append(twin)
            records.append(_job_record(job, twin))
    return records


def _ending(job: Job) -> tuple[object, ...]:
    return job.name, job.started, job.ended, job.conclusion


def _job_record(job: Job, twin: int) -> JobRecord:
    ended = job.ended or job.created
    seconds = round(max(0.0, ended - (job.started or ended)))
    return JobRecord(
        job.id,
        job.name,
        job.attempt,
        job.conclusion,
        ended,
        seconds,
        job.stopped_in,
        job.queue,
        job.runner,
        twin=twin,
    )
