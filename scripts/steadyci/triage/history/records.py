"""What is remembered of other runs. It is a stored format, and it holds signatures but no logs."""

import contextlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from steadyci.core import dataclass_json, files, versioned
from steadyci.core.errors import Failed
from steadyci.github.pulls import Pull
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import OUTPUT
from steadyci.triage.logs.counts import Counts

VERSION = 1
KEPT_FOR = 30 * 86400
LARGEST = 16 * files.MEGABYTE


@dataclass
class StepLines:
    """Where a step that failed lies in its job's log. Its page gives the `unnumbered` lines no number."""

    number: int
    first: int = 0  # It is 0 if the step's start was not found.
    unnumbered: list[int] = field(default_factory=list)


@dataclass
class JobRecord:
    """One attempt of a job. `logs` holds one record once a failed job has been read."""

    id: int
    name: str
    attempt: int
    conclusion: str
    ended: float
    seconds: int = 0
    step: str = ""
    queue: str = ""
    runner: str = ""
    logs: list[FailedJob] = field(default_factory=list)
    twin: int = 0  # Jobs of one run that have one name are counted from 0. Each attempt keeps the number.
    failed_steps: list[StepLines] = field(default_factory=list)
    is_counted: bool = False  # Its log has been read for `tests`, which is empty if it counts none.
    tests: list[Counts] = field(default_factory=list)

    @property
    def counts(self) -> Counts:
        return self.tests[0] if self.tests else Counts()

    @property
    def is_read(self) -> bool:
        return bool(self.logs) or self.is_counted

    @property
    def log(self) -> FailedJob | None:
        return self.logs[0] if self.logs else None

    @property
    def is_red(self) -> bool:
        """A cancelled job has a record only if a runner or a timeout ended it."""
        return self.conclusion in ("failure", "timed_out") or bool(self.logs)


@dataclass
class RunRecord:
    """`head` is the repository and the branch that the run tested, as `owner:branch`."""

    id: int
    attempt: int
    workflow: str
    event: str
    head: str
    sha: str
    created: float
    updated: float
    fork: bool = False
    jobs: list[JobRecord] = field(default_factory=list)
    cancels_read: bool = False
    # These three are known only where they were needed.
    merge_base: str = ""
    merge_base_at: float = 0
    commits: list[str] = field(default_factory=list)  # These mark all its commits that the base lacks.
    pull: int = 0  # GitHub named this open pull request from the run's branch.

    @property
    def branch(self) -> str:
        return self.head.partition(":")[2]

    def newest_jobs(self) -> list[JobRecord]:
        """Return the newest attempt of each job."""
        by_attempt = sorted(self.jobs, key=lambda job: job.attempt)
        return list({(job.name, job.twin): job for job in by_attempt}.values())

    def named(self, name: str) -> list[JobRecord]:
        """Return the newest attempt of each job that has this name."""
        return sorted((job for job in self.newest_jobs() if job.name == name), key=lambda job: job.twin)

    def attempts(self, job: JobRecord) -> list[JobRecord]:
        return [other for other in self.jobs if (other.name, other.twin) == (job.name, job.twin)]


class RunJob(NamedTuple):
    run: RunRecord
    job: JobRecord

    def counterpart(self, other: RunRecord) -> JobRecord | None:
        """Return the newest attempt of the same job in another run.

        Within a workflow a unique name is enough, since a job may move to another fleet. Otherwise the runner
        labels must agree too, and jobs that share both are paired in their order.
        """
        ours, theirs = self.run.named(self.job.name), other.named(self.job.name)
        if other.id == self.run.id:
            return next(job for job in ours if job.twin == self.job.twin)
        if len(ours) == len(theirs) == 1 and other.workflow == self.run.workflow:
            return theirs[0]
        twins = [job.twin for job in ours if job.queue == self.job.queue]
        theirs = [job for job in theirs if job.queue == self.job.queue]
        if len(twins) != len(theirs):
            return None
        return dict(zip(twins, theirs, strict=True)).get(self.job.twin)

    def has_passed_in(self, other: RunRecord) -> bool:
        job = self.counterpart(other)
        return bool(job and job.conclusion == "success")


@dataclass
class RunHistory:
    """`scheme` names the rules by which the logs were read. `branches` starts with the default branch."""

    repository: str = ""
    scheme: str = ""
    branches: list[str] = field(default_factory=list)
    branches_at: float = 0
    runs: dict[int, RunRecord] = field(default_factory=dict)
    pulls: dict[int, Pull] = field(default_factory=dict)
    # Each title reached a trusted branch at this time.
    landed: dict[str, float] = field(default_factory=dict)
    # A survey last looked for workflows that test the default branch at this time.
    workflows_at: float = 0

    def reset(self, repository: str) -> None:
        """Forget everything, and become the history of this repository."""
        self.repository = repository
        self.scheme = ""
        self.branches, self.branches_at = [], 0
        self.runs, self.pulls, self.landed = {}, {}, {}
        self.workflows_at = 0

    def take_in(self, other: "RunHistory") -> None:
        """Add what another command has stored, if it read the same repository by the same rules."""
        if (other.repository, other.scheme) != (self.repository, self.scheme):
            return
        if other.branches_at > self.branches_at:
            self.branches, self.branches_at = other.branches, other.branches_at
        self.workflows_at = max(self.workflows_at, other.workflows_at)
        for run_id, theirs in other.runs.items():
            self.runs[run_id] = _joined(self.runs.get(run_id, theirs), theirs)
        for number, pull in other.pulls.items():
            if pull.closed > self.pulls.get(number, pull).closed or number not in self.pulls:
                self.pulls[number] = pull
        for title, time in other.landed.items():
            self.landed[title] = min(time, self.landed.get(title, time))


def _joined(ours: RunRecord, theirs: RunRecord) -> RunRecord:
    """Return the newer record of one run, with all that only the older has read."""
    older, newer = sorted((theirs, ours), key=lambda run: (run.attempt, run.updated))
    read = {job.id: job for job in older.jobs if job.is_read}
    for index, job in enumerate(newer.jobs):
        if job.id in read and not job.is_read:
            newer.jobs[index] = read[job.id]
    if not newer.merge_base:
        newer.merge_base, newer.merge_base_at = older.merge_base, older.merge_base_at
        newer.commits = older.commits
    return newer


class HistoryFile:
    """A file that is lost or damaged costs only requests. With no `path`, nothing is stored."""

    def __init__(self, path: str, warn: Callable[[str], None]) -> None:
        self._path = path
        self._warn = warn
        if os.path.isdir(path):
            raise Failed("This is a folder. Give the input history the path of a file.", file=path)
        self._read_at = _stamp(path)
        self.history = self._read()

    def save(self, now: float) -> None:
        """If another command has saved the file since it was read, what that one learnt is kept too."""
        if not self._path:
            return
        try:
            with files.locked(self._path):
                if _stamp(self._path) != self._read_at:
                    self.history.take_in(self._read())
                if self._path:
                    files.write_atomic(self._path, _as_text(self.history, now - KEPT_FOR))
        except Failed as error:
            self._warn(f"The history was not saved. {error}")

    def _read(self) -> RunHistory:
        """Taking the lock makes an empty file."""
        path = self._path
        if not os.path.isfile(path) or not os.path.getsize(path):
            return RunHistory()
        try:
            document = files.read_json(path, LARGEST)
            versioned.version(document, VERSION)
            history: RunHistory = dataclass_json.typed(RunHistory, document)
            return history
        except versioned.OtherVersion as error:
            self._path = ""
            self._warn(f"The history in {path} {error}, so it is neither used nor changed.")
        except (Failed, TypeError, ValueError, RecursionError):
            with contextlib.suppress(OSError):  # It may be some other file, named by mistake.
                os.replace(path, f"{path}.damaged")
            self._warn(f"The history in {path} is damaged. It is moved to {path}.damaged, and made anew.")
        return RunHistory()


def _stamp(path: str) -> tuple[int, ...]:
    """Return a value that changes whenever the file is written or replaced."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _as_text(history: RunHistory, since: float) -> str:
    """Drop what is older than `since`, and then the oldest runs until the text fits."""
    recent = (run for run in history.runs.values() if run.updated >= since)
    runs = sorted(recent, key=lambda run: -run.updated)
    for job in (job for run in runs for job in run.jobs):
        job.logs = [_without_plain_output(log) for log in job.logs]
    kept = replace(
        history,
        pulls={number: pull for number, pull in history.pulls.items() if pull.closed >= since},
        landed={title: time for title, time in history.landed.items() if time >= since},
    )
    while True:
        kept.runs = {run.id: run for run in runs}
        text = json.dumps({"version": VERSION, **dataclass_json.plain(kept)}, separators=(",", ":"))
        if len(text) < LARGEST or not runs:
            return f"{text}\n"
        runs = runs[: len(runs) * 3 // 4]


def _without_plain_output(log: FailedJob) -> FailedJob:
    """A line that is no error may be private, so only its key is stored."""
    failures = [replace(failure, text="") if failure.kind == OUTPUT else failure for failure in log.failures]
    return replace(log, failures=failures)
