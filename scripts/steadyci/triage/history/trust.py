"""Decides which runs are evidence about others, and finds the flaky failures in them. It is pure."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.github.model import Run
from steadyci.github.pulls import Pull
from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.classify.jobs import matrix_name
from steadyci.triage.classify.rules import CHANGE, COMPILER, LINT
from steadyci.triage.history.records import JobRecord, RunHistory, RunRecord

LATELY = 14 * 86400
# Under other events, such as a dispatch, a run on the default branch may test anybody's code.
BRANCH_EVENTS = ("push", "schedule")
NEVER_FLAKY = (COMPILER, LINT)
_REVERT = re.compile(r'revert(?:ed|s)?\b[:\s]*"?(.*)', re.IGNORECASE)
_TITLE = 40  # GitHub shortens a long title, so only this much is compared.


class Flake(NamedTuple):
    """A job failed, and then passed on the same commit."""

    run: RunRecord
    job: JobRecord


def is_on_branch(run: Run | RunRecord, history: RunHistory) -> bool:
    """Return whether the run tested a commit of the default branch or a protected one."""
    is_fork = run.from_fork if isinstance(run, Run) else run.fork
    return not is_fork and run.event in BRANCH_EVENTS and run.branch in history.branches


def merged_as(run: Run | RunRecord, history: RunHistory) -> Pull | None:
    """Return the pull request whose last commit the run tested, if that was merged into a trusted branch."""
    ours = (pull for pull in history.pulls.values() if (pull.sha, pull.head) == (run.sha, run.head))
    merged = (pull for pull in ours if pull.base in history.branches and run.created <= pull.merged)
    return next(merged, None) if run.event in ("pull_request", "push") else None


def is_trusted(run: Run | RunRecord, history: RunHistory) -> bool:
    return is_on_branch(run, history) or merged_as(run, history) is not None


def note_landed(history: RunHistory, title: str, time: float) -> None:
    """A revert is kept with its time, so that each of several counts."""
    reverted = _REVERT.match(title.strip())
    key = f"revert {int(time)} {_title(reverted[1])}" if reverted else _title(title)
    history.landed[key] = min(time, history.landed.get(key, time))


def flakes(runs: Iterable[RunRecord], history: RunHistory) -> Iterator[Flake]:
    """Each run of a pull request tests another merge, so there only a later attempt is the same commit."""
    by_commit = defaultdict(list)
    for run in runs:
        if is_trusted(run, history):
            by_commit[run.workflow, run.sha if is_on_branch(run, history) else run.id, run.event].append(run)
    for group in by_commit.values():
        passes = [job for run in group for job in run.jobs if job.conclusion == "success"]
        for run in group:
            for job in run.jobs:
                if job.is_red and any(ok.name == job.name and ok.ended >= job.ended for ok in passes):
                    yield Flake(run, job)


def excusing(
    found: Iterable[Flake], run: RunRecord, job: JobRecord, own: Pull | None, history: RunHistory
) -> list[Flake]:
    """Return the flakes that may speak for a failed job. `own` is its pull request.

    A flake that the change itself brought does not, and neither does one that a reverted change brought.
    """
    # Once a change has landed, what fails after it may be its doing.
    until = math.inf
    if is_on_branch(run, history):
        until = run.created
    elif own and own.merged:
        until = own.merged
    reverted = [revert for revert in _reverted(history) if revert.at <= run.created]

    def speaks(flake: Flake) -> bool:
        pull = None if is_on_branch(flake.run, history) else merged_as(flake.run, history)
        tainted = any(
            revert.since <= flake.run.created < revert.at or (pull and _title(pull.title) == revert.title)
            for revert in reverted
        )
        return (
            (flake.run.workflow, matrix_name(flake.job.name)) == (run.workflow, matrix_name(job.name))
            and run.created - LATELY <= flake.run.created <= min(until, run.created + LATELY)
            and not (tainted or (pull and (pull.head == run.head or pull.merge_sha == run.sha)))
        )

    return sorted(filter(speaks, found), key=lambda flake: -flake.job.ended)


def flaky_failures(flake: Flake) -> Sequence[Failure]:
    log = flake.job.log
    if not log or log.cause != CHANGE:
        return []
    return [failure for failure in log.failures if failure.kind not in NEVER_FLAKY]


class _Revert(NamedTuple):
    title: str
    since: float
    at: float


def _reverted(history: RunHistory) -> Iterator[_Revert]:
    """A change whose landing is not known may have been there all along."""
    for key, time in history.landed.items():
        if found := re.fullmatch(r"revert \d+ (.*)", key):
            yield _Revert(found[1], history.landed.get(found[1], 0), time)


def _title(text: str) -> str:
    """A squashed commit ends with its pull request's number, and a revert with a quotation mark."""
    return re.sub(r'(?:\s*\(#\d+\)|")+$', "", text.strip()).lower()[:_TITLE]
