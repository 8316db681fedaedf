"""What is remembered of other runs. It is a stored format, and it holds signatures but no logs."""

import contextlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from steadyci.core import dataclass_json, files, versioned
from steadyci.core.errors import Failed
from steadyci.github.pulls import Pull
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import OUTPUT

VERSION = 1
KEPT_FOR = 30 * 86400
LARGEST = 16 * files.MEGABYTE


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
    merge_base: str = ""  # This is known only where it was needed.

    @property
    def branch(self) -> str:
        return self.head.partition(":")[2]

    def latest(self, name: str) -> JobRecord | None:
        return max((job for job in self.jobs if job.name == name), key=lambda job: job.attempt, default=None)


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

    def reset(self, repository: str) -> None:
        """Forget everything, and become the history of this repository."""
        self.repository = repository
        self.scheme = ""
        self.branches, self.branches_at = [], 0
        self.runs, self.pulls, self.landed = {}, {}, {}


class HistoryFile:
    """A file that is lost or damaged costs only requests. With no `path`, nothing is stored."""

    def __init__(self, path: str, warn: Callable[[str], None]) -> None:
        self._path = path
        self._warn = warn
        self.history = RunHistory()
        if os.path.isdir(path):
            raise Failed("This is a folder. Give the input history the path of a file.", file=path)
        if not os.path.isfile(path):
            return
        try:
            document = files.read_json(path, LARGEST)
            versioned.version(document, VERSION)
            self.history = dataclass_json.typed(RunHistory, document)
        except versioned.OtherVersion as error:
            self._path = ""
            warn(f"The history in {path} {error}, so it is neither used nor changed.")
        except (Failed, TypeError, ValueError, RecursionError):
            with contextlib.suppress(OSError):  # It may be some other file, named by mistake.
                os.replace(path, f"{path}.damaged")
            warn(f"The history in {path} is damaged. It is moved to {path}.damaged, and made anew.")

    def save(self, now: float) -> None:
        """Drop what is older than `KEPT_FOR`, and then the oldest runs until the file fits."""
        history, since = self.history, now - KEPT_FOR
        runs = sorted(
            (run for run in history.runs.values() if run.updated >= since), key=lambda run: -run.updated
        )
        for job in (job for run in runs for job in run.jobs):
            job.logs = [_without_plain_output(log) for log in job.logs]
        kept = replace(
            history,
            pulls={number: pull for number, pull in history.pulls.items() if pull.merged >= since},
            landed={title: time for title, time in history.landed.items() if time >= since},
        )
        while self._path:
            kept.runs = {run.id: run for run in runs}
            text = json.dumps({"version": VERSION, **dataclass_json.plain(kept)}, separators=(",", ":"))
            if len(text) < LARGEST or not runs:
                try:
                    files.write_atomic(self._path, f"{text}\n")
                except Failed as error:
                    self._warn(f"The history was not saved. {error}")
                return
            runs = runs[: len(runs) * 3 // 4]


def _without_plain_output(log: FailedJob) -> FailedJob:
    """A line that is no error may be private, so only its key is stored."""
    failures = [replace(failure, text="") if failure.kind == OUTPUT else failure for failure in log.failures]
    return replace(log, failures=failures)
