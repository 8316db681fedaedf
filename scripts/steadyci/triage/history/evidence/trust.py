"""Decides which runs are evidence about others, and finds the flaky jobs in them. It sends no request."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.github.model import Run
from steadyci.github.pulls import KnownPulls, Pull, copied_number, queue_entry
from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.classify.jobs import matrix_name
from steadyci.triage.classify.rules import CHANGE, COMPILER, LINT
from steadyci.triage.history.records import RunHistory, RunJob, RunRecord

LATELY = 14 * 86400
# Under other events, such as a dispatch, a run on the default branch may test anybody's code.
BRANCH_EVENTS = ("push", "schedule")
NEVER_FLAKY = (COMPILER, LINT)
_REVERT = re.compile(r'revert(?:ed|s)?\b[:\s]*"?(.*)', re.IGNORECASE)
_TITLE = 40  # GitHub shortens a long title, so only this much is compared.


class _Revert(NamedTuple):
    title: str
    since: float
    at: float


class Trust:
    def __init__(self, history: RunHistory, pulls: KnownPulls) -> None:
        self._history = history
        self._pulls = pulls
        self._reverts: list[_Revert] | None = None

    def is_trusted_branch(self, branch: str, time: float) -> bool:
        """A ruleset can protect every branch, so one that holds a pull request's work is not trusted."""
        if self._history.branches[:1] == [branch]:
            return True
        if branch not in self._history.branches or copied_number(branch) or queue_entry(branch):
            return False
        return not any(pull.was_pending(time) for pull in self._pulls.of_head(self.head_of(branch)))

    def head_of(self, branch: str) -> str:
        return f"{self._history.repository.partition('/')[0]}:{branch}"

    def is_on_branch(self, run: Run | RunRecord) -> bool:
        """Return whether the run tested a commit of the default branch or a protected one."""
        is_fork = run.from_fork if isinstance(run, Run) else run.fork
        if is_fork or run.event not in BRANCH_EVENTS or not self.is_trusted_branch(run.branch, run.created):
            return False
        if run.branch == self._history.branches[0]:
            return True
        copied = (pull for pull in self._pulls.of_commit(run.sha) if pull.base != run.branch)
        return not run.pull and not any(pull.was_pending(run.created) for pull in copied)

    def merged_as(self, run: Run | RunRecord) -> Pull | None:
        """Return the pull request whose last commit the run tested, if a trusted branch took it in."""
        if run.event == "merge_group":
            queued = queue_entry(run.branch)
            pull = self._pulls.by_number.get(queued.pull) if queued else None
            tested = [pull] if pull and pull.merge_sha == run.sha else []
        elif run.event == "pull_request":
            tested = [pull for pull in self._pulls.of_commit(run.sha) if pull.head == run.head]
        elif run.event == "push":
            tested = [pull for pull in self._pulls.of_commit(run.sha) if pull.base != run.branch]
        else:
            tested = []
        merged = (pull for pull in tested if run.created <= pull.merged)
        return next((pull for pull in merged if self.is_trusted_branch(pull.base, pull.merged)), None)

    def is_trusted(self, run: Run | RunRecord) -> bool:
        return self.is_on_branch(run) or self.merged_as(run) is not None

    def branch_of(self, run: RunRecord) -> str:
        """Return the trusted branch whose code a trusted run tested."""
        pull = None if self.is_on_branch(run) else self.merged_as(run)
        return pull.base if pull else run.branch

    def note_landed(self, title: str, time: float) -> None:
        """A revert is kept with its time, so that each of several counts."""
        reverted = _REVERT.match(title.strip())
        key = f"revert {int(time)} {_title(reverted[1])}" if reverted else _title(title)
        if time < self._history.landed.get(key, math.inf):
            self._history.landed[key] = time
            self._reverts = None

    def flakes(self, runs: Iterable[RunRecord]) -> Iterator[RunJob]:
        """Yield the jobs that failed, and then passed on the same commit.

        Each run of a pull request tests another merge, so there only a later attempt is the same commit.
        """
        by_commit = defaultdict(list)
        for run in filter(self.is_trusted, runs):
            by_commit[run.workflow, run.sha if self.is_on_branch(run) else run.id, run.event].append(run)
        for group in by_commit.values():
            red = (RunJob(run, job) for run in group for job in run.jobs if job.is_red)
            yield from (failed for failed in red if any(_passed_later(failed, run) for run in group))

    def may_show_flake(self, other: Run | RunRecord, run: RunRecord, own: Pull | None) -> bool:
        """Return whether a trusted run's flake may speak for a failed run, whose pull request is `own`.

        A flake that the change itself brought does not, and neither does one that a reverted change brought.
        """
        # Once a change has landed, what fails after it may be its doing.
        until = math.inf
        if self.is_on_branch(run):
            until = run.created
        elif own and own.merged:
            until = own.merged
        if not run.created - LATELY <= other.created <= min(until, run.created + LATELY):
            return False
        pull = None if self.is_on_branch(other) else self.merged_as(other)
        if pull and (pull == own or pull.head == run.head or pull.merge_sha == run.sha):
            return False
        if pull and self.was_reverted(pull.title, run.created):
            return False
        return not any(
            revert.since <= other.created < revert.at <= run.created for revert in self._reverted()
        )

    def was_reverted(self, title: str, time: float = math.inf) -> bool:
        """Return whether the change with this title had been reverted by then."""
        title = _title(title)
        return any(revert.title == title and revert.at <= time for revert in self._reverted())

    def _reverted(self) -> list[_Revert]:
        """A change whose landing is not known may have been there all along."""
        if self._reverts is None:
            landed, self._reverts = self._history.landed, []
            for key, time in landed.items():
                if found := re.fullmatch(r"revert \d+ (.*)", key):
                    self._reverts.append(_Revert(found[1], landed.get(found[1], 0), time))
        return self._reverts


def is_like(flake: RunJob, failed: RunJob) -> bool:
    """A test that is flaky in one leg of a matrix is so in all. In another workflow, only its job counts."""
    if flake.run.workflow == failed.run.workflow:
        return matrix_name(flake.job.name) == matrix_name(failed.job.name)
    return (flake.job.name, flake.job.queue) == (failed.job.name, failed.job.queue)


def flaky_failures(flake: RunJob) -> Sequence[Failure]:
    log = flake.job.log
    if not log or log.cause != CHANGE:
        return []
    return [failure for failure in log.failures if failure.kind not in NEVER_FLAKY]


def _passed_later(failed: RunJob, run: RunRecord) -> bool:
    same = failed.counterpart(run)
    attempts = run.attempts(same) if same else []
    return any(job.conclusion == "success" and job.ended >= failed.job.ended for job in attempts)


def _title(text: str) -> str:
    """A squashed commit ends with its pull request's number, and a revert with a quotation mark."""
    return re.sub(r'(?:\s*\(#\d+\)|")+$', "", text.strip()).lower()[:_TITLE]
