"""Finds the other pull requests on which a job failed in the same way, and two unrelated ones among them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.github.pulls import CHANGE_EVENTS, Pull
from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history import sameness
from steadyci.triage.history.evidence.branches import Branches, commit_mark
from steadyci.triage.history.origin import Elsewhere
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, RunJob

WITHIN = 86400
_MOST_NEW_RUNS = 4  # A search reads this many more failed runs, the nearest in time first.
_MOST_CANDIDATES = 6  # Each costs a request for its commits.
_MOST_PASSES = 4


class _Change(NamedTuple):
    """`pull` is None for a commit of a trusted branch, and for a branch without a pull request."""

    run: Run
    pull: Pull | None

    @property
    def author(self) -> str:
        return (self.pull.author if self.pull else self.run.actor).lower()


class _Witness(NamedTuple):
    change: _Change
    job: JobRecord
    link: Link


def may_have_failed_near(run: Run, time: float) -> bool:
    return run.created - WITHIN <= time <= run.updated + WITHIN


class SharedSearch:
    """One search for some failures of one job.

    Anybody can open a pull request, so each counts only as far as it is shown to be unrelated.
    """

    def __init__(self, reader: Reader, branches: Branches, run: Run, job: JobRecord) -> None:
        self._reader = reader
        self._branches = branches
        self._trust = branches.trust
        self._failed = RunJob(reader.record(run), job)
        self._own = _Change(run, branches.change_of(run))
        self._runs = branches.of_workflow(run.workflow)

    def find(
        self,
        wanted: Sequence[Failure],
        on_base: Sequence[Run] = (),
        is_outdated: Callable[[Run, JobRecord], bool] | None = None,
    ) -> Elsewhere:
        """`on_base` has the runs that the job's base was picked from.

        `is_outdated` tells whether another change's job failed only because of its own, older base.
        """
        witnesses = [witness for witness in self._witnesses(wanted) if not self._inherited(witness)]
        if witnesses:
            witnesses = self._in_same_spell(witnesses, on_base)
        pair = self._unrelated_pair(witnesses)
        while is_outdated and (old := [one for one in pair if is_outdated(one.change.run, one.job)]):
            witnesses = [witness for witness in witnesses if witness not in old]
            pair = self._unrelated_pair(witnesses)
        ordered = [*pair, *(witness for witness in witnesses if witness not in pair)]
        return Elsewhere([witness.link for witness in ordered], is_shared=bool(pair))

    def _witnesses(self, wanted: Sequence[Failure]) -> Iterator[_Witness]:
        """Yield one for each other pull request, the nearest in time first."""
        seen = {self._own.pull.number} if self._own.pull else set()
        read_authors: list[str] = []
        for run in self._red_nearby():
            is_unread = not self._reader.known(run)
            if is_unread and len(read_authors) >= _MOST_NEW_RUNS:
                continue
            pull = self._branches.change_of(run)
            if not pull or pull.number in seen or self._has_other_base(pull):
                continue
            if is_unread and pull.author in read_authors:
                continue  # One author's many pull requests must not use up the reads.
            if is_unread:
                read_authors.append(pull.author)
            if job := self._failing_alike(run, wanted):
                seen.add(pull.number)
                link = Link(f"pull request {pull.number}", self._reader.job_url(run.id, job))
                yield _Witness(_Change(run, pull), job, link)

    def _has_other_base(self, pull: Pull) -> bool:
        """What is broken on a release branch says nothing about a change to the default one."""
        own = self._own
        base = own.pull.base if own.pull else self._branches.trusted()[0]
        return pull.base != (own.run.branch if self._trust.is_on_branch(own.run) else base)

    def _red_nearby(self) -> list[Run]:
        """A run that passed at a later attempt has failed before."""
        own, ended = self._own.run, self._failed.job.ended
        red = [run for run in self._runs if run.conclusion == "failure" or run.attempt > 1]
        near = [run for run in red if may_have_failed_near(run, ended)]
        others = [run for run in near if run.event in CHANGE_EVENTS and run.id != own.id and run.finished]
        return sorted(others, key=lambda run: (abs(run.created - own.created), run.id))

    def _failing_alike(self, run: Run, wanted: Sequence[Failure]) -> JobRecord | None:
        record, own = self._reader.record(run), self._failed.job
        same = self._failed.counterpart(record)
        for job in record.attempts(same) if same else ():
            if job.is_red and abs(job.ended - own.ended) <= WITHIN:
                log = self._reader.log(record, job)
                known = sameness.KnownFailures(log.failures)
                if log.cause == CHANGE and all(failure in known for failure in wanted):
                    return job
        return None

    def _inherited(self, witness: _Witness) -> bool:
        """Return whether one of the two had landed when the other ran, and so may have broken it."""
        return self._landed_before(self._own, witness.change) or self._landed_before(
            witness.change, self._own
        )

    def _landed_before(self, change: _Change, other: _Change) -> bool:
        if self._trust.is_on_branch(change.run):
            return change.run.created <= other.run.created
        return bool(change.pull and 0 < change.pull.merged <= other.run.created)

    def _in_same_spell(self, witnesses: Sequence[_Witness], on_base: Sequence[Run]) -> list[_Witness]:
        """Drop those beyond a trusted pass. What failed them was over, so this change may bring it back."""
        own = self._own.run.created
        passes = self._trusted_passes(on_base)
        times = [witness.change.run.created for witness in witnesses]
        earlier = [(time, run) for time, run in passes if min(times) < time < own]
        later = [(time, run) for time, run in passes if own < time < max(times)]
        start = self._first_pass(earlier[::-1], default=min(times))
        end = self._first_pass(later, default=max(times))
        return [witness for witness in witnesses if start <= witness.change.run.created <= end]

    def _trusted_passes(self, on_base: Sequence[Run]) -> list[tuple[float, Run]]:
        """Return the trusted runs in which the job may have passed, by the times at which they speak.

        A merged pull request speaks when it ran. For broken code it also does when it landed, as the fix.
        """
        is_code = sameness.holds_code_failure(self._reader.log(*self._failed))
        passes = set()
        for run in {*self._runs, *on_base}:
            may_have_passed = run.conclusion == "success" or (run.finished and self._reader.known(run))
            if may_have_passed and run.attempt == 1 and self._trust.is_trusted(run):
                passes.add((run.created, run))
                if is_code and (pull := self._trust.merged_as(run)):
                    passes.add((pull.merged, run))
        return sorted(passes)

    def _first_pass(self, candidates: Sequence[tuple[float, Run]], default: float) -> float:
        """A green run may have skipped the job. After a few of those, the next is taken for a pass."""
        skipped = 0
        for time, run in candidates:
            if skipped >= _MOST_PASSES:
                return time
            job = self._failed.counterpart(self._reader.record(run))
            if job and job.conclusion == "success":
                return time
            if not (job and job.is_red):
                skipped += 1
        return default

    def _unrelated_pair(self, witnesses: Sequence[_Witness]) -> Sequence[_Witness]:
        by_author: dict[str, _Witness] = {}
        for witness in witnesses:
            by_author.setdefault(witness.change.author, witness)
        others = [witness for author, witness in by_author.items() if author not in ("", self._own.author)]
        for pair in itertools.combinations(others[:_MOST_CANDIDATES], 2):
            three = [self._own, *(witness.change for witness in pair)]
            if self._own.author and all(
                self._are_unrelated(*two) for two in itertools.combinations(three, 2)
            ):
                return pair
        return ()

    def _are_unrelated(self, one: _Change, other: _Change) -> bool:
        if self._landed_before(one, other) or self._landed_before(other, one):
            return False
        ours, theirs = self._commits(one), self._commits(other)
        if ours is None or theirs is None:
            return False
        # Once the lower of two stacked changes is merged, it shows only as the upper one's merge base.
        is_stacked = self._merge_base(one) in theirs or self._merge_base(other) in ours
        return not (ours & theirs or is_stacked)

    def _commits(self, change: _Change) -> set[str] | None:
        """Return the marks of the change's own commits, or None if they are not all known."""
        if self._trust.is_on_branch(change.run):
            return set()
        branch = change.pull.base if change.pull else self._branches.trusted()[0]
        if not self._branches.is_trusted(branch, change.run.created):
            return None  # Its run tested a merge with somebody's unmerged work.
        return set(self._branches.compared(change.run, branch).commits) or None

    def _merge_base(self, change: _Change) -> str:
        return commit_mark(self._reader.record(change.run).merge_base)
