"""What the issue of a broken workflow stores in its hidden line. It is a stored format."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from steadyci.triage.classify.failed_job import Changed, Failure
from steadyci.triage.classify.rules import COMPILER, EXCEPTION, LINT, TEST
from steadyci.triage.history import origin
from steadyci.triage.logs.counts import Counts

KIND = "broken"
VERSION = 1
SKIPS = "skips"  # This is the mark of a green job whose tests are skipped.
# An issue holds 65,536 characters.
_MOST_JOBS = 60
_MOST_MARKS = 240
_MOST_TEXTS = 30
_ROOM_FOR_TEXTS = 6000
MOST_DETAILED_ONSETS = 2


class JobKey(NamedTuple):
    """It names one job in every run. Only jobs that share a name have a `queue`, and a `place` in it."""

    name: str
    queue: str = ""
    place: int = 0


@dataclass
class Failing:
    """One thing that fails. `since` is the first run in which it did."""

    mark: str
    since: int
    text: str = ""


@dataclass
class BrokenJob:
    """`run` and `id` are those of its newest bad result. If it `is_cut`, more fails than is listed."""

    name: str
    run: int
    id: int
    failures: list[Failing]
    queue: str = ""
    place: int = 0
    is_cut: bool = False
    # Only a green job whose tests are skipped has these: its runs' event, and its counts before the fall.
    event: str = ""
    healthy: list[Counts] = field(default_factory=list)

    @property
    def key(self) -> JobKey:
        return JobKey(self.name, self.queue, self.place)

    def has(self, mark: str) -> bool:
        return self.is_cut or any(failing.mark == mark for failing in self.failures)


@dataclass
class Commit:
    sha: str
    title: str
    pull: int = 0


@dataclass
class Onset:
    """What lies between the last good run and the first bad one. `good` is 0 if no good run was found."""

    bad_sha: str
    good: int = 0
    good_sha: str = ""
    changed: list[Changed] = field(default_factory=list)
    changed_count: int = 0
    commits: list[Commit] = field(default_factory=list)
    commit_count: int = 0  # It is 0 until the commits have been read.


@dataclass
class Breakage:
    """`subject` is the workflow's file. `onsets` has each `since` of its jobs."""

    subject: str
    jobs: list[BrokenJob] = field(default_factory=list)
    onsets: dict[int, Onset] = field(default_factory=dict)
    is_over: bool = False


def marks_of(failures: Sequence[Failure], step: str) -> dict[str, str]:
    """Return each failure's text by its mark. A message that varies from run to run keeps its mark."""
    found: dict[str, str] = {}
    for failure in origin.shown(failures):
        found.setdefault(mark_of(_identity(failure, step)), origin.quote(failure))
    return found


def mark_of(identity: str) -> str:
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8]


def _identity(failure: Failure, step: str) -> str:
    if failure.kind in (TEST, COMPILER, LINT):
        return failure.name or failure.key
    if failure.kind == EXCEPTION:
        return f"{step}: {failure.text.partition(':')[0]}"
    return step


def cut_to_size(workflow: str, jobs: Sequence[BrokenJob], onsets: dict[int, Onset]) -> Breakage:
    kept, room = [], _ROOM_FOR_TEXTS
    marks_each = _MOST_MARKS // max(1, min(len(jobs), _MOST_JOBS))
    texts_each = max(1, _MOST_TEXTS // max(1, len(jobs)))
    for job in sorted(jobs, key=lambda job: (job.key, job.event))[:_MOST_JOBS]:
        newest_first = sorted(job.failures, key=lambda failing: -failing.since)
        with_text = newest_first[:texts_each] if room > 0 else []
        room -= sum(len(json.dumps(failing.text)) for failing in with_text)
        without_text = [replace(failing, text="") for failing in newest_first[len(with_text) : marks_each]]
        is_cut = job.is_cut or len(newest_first) > marks_each
        kept.append(replace(job, failures=[*with_text, *without_text], is_cut=is_cut))
    used = sorted({failing.since for job in kept for failing in job.failures} & onsets.keys(), reverse=True)
    detailed = {since: onsets[since] for since in used[:MOST_DETAILED_ONSETS]}
    bare = {since: without_details(onsets[since]) for since in used[MOST_DETAILED_ONSETS:]}
    return Breakage(workflow, kept, detailed | bare)


def without_details(onset: Onset) -> Onset:
    return replace(onset, changed=[], commits=[])


def in_brief(state: Breakage) -> Breakage:
    """Return only what later scans need, for an issue in which people have left little room."""
    jobs = [replace(job, failures=[replace(one, text="") for one in job.failures]) for job in state.jobs]
    onsets = {since: without_details(onset) for since, onset in state.onsets.items()}
    return replace(state, jobs=jobs, onsets=onsets)
