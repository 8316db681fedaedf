"""Lists the runs that may stand for the base of a failed job, from the best kind to the weakest."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from steadyci.core.errors import Failed, Refused
from steadyci.github.model import Run
from steadyci.github.pulls import PULL_EVENTS, Pull, queue_entry
from steadyci.triage.history.evidence.branches import Branches
from steadyci.triage.history.origin import MissingBase
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import RunHistory

_BASE_EVENTS = ("push", "merge_group", "schedule")
_SURVEY_LASTS = 86400  # For this long, the workflows that a survey found are taken to be all that there are.
_SAMPLE_LASTS = 86400  # After this long, the names of a workflow's jobs are read again.
_MOST_SAMPLES = 20
_MOST_MERGED = 50


class BaseKind(Enum):
    BRANCH = auto()
    QUEUE = auto()
    NIGHTLY = auto()
    MERGED = auto()


class BasePoint(NamedTuple):
    """The state of a trusted branch that a run was built on. Without a `sha`, it is the tip at that time."""

    branch: str
    time: float
    sha: str = ""
    is_own: bool = False  # The run tested that branch itself.


class BaseRuns(NamedTuple):
    """The base's runs up to the commit that was tested, newest first, and those after it, oldest first."""

    kind: BaseKind
    point: BasePoint
    before: Sequence[Run]
    after: Sequence[Run]


class BaseSearch:
    def __init__(self, reader: Reader, branches: Branches) -> None:
        self._reader = reader
        self._history = reader.history
        self._branches = branches
        self._trust = branches.trust
        self._sampled: set[tuple[str, str]] = set()

    def point_of(self, run: Run, pull: Pull | None) -> BasePoint | MissingBase:
        """A pull request's run tests its merge with the base as that was when the run began.

        The log names that commit too, but a fork can forge its log.
        """
        if run.event in PULL_EVENTS and not pull:
            return MissingBase("its pull request was not found")
        if not (pull or run.from_fork) and self._branches.is_trusted(run.branch, run.created):
            return BasePoint(run.branch, run.created, is_own=True)
        queued = queue_entry(run.branch) if run.event == "merge_group" else None
        wanted = pull.base if pull else ""
        if queued:
            wanted = queued.base
        is_trusted = self._branches.is_trusted(wanted, run.created)
        if is_trusted and run.event in ("pull_request", "merge_group"):
            return BasePoint(wanted, run.created)
        # It tested its own branch, or a merge with unmerged work. Both left the base at one commit.
        branch = wanted if is_trusted else self._branches.trusted()[0]
        record = self._branches.compared(run, branch)
        if record.merge_base in ("", run.sha):
            return MissingBase(f"the commit where it left {branch} was not found")
        landed = self._branches.landings(branch).get(record.merge_base)
        time = min(run.created, landed or record.merge_base_at or run.created)
        return BasePoint(branch, time, record.merge_base)

    def lines(self, run: Run, job_name: str, point: BasePoint) -> Iterator[BaseRuns]:
        """Each kind costs requests, so it is listed only once the better ones have been turned down."""
        own = self._branches.on_branch(run.workflow, point.branch, point.time)
        own = [other for other in own if other.id != run.id]
        if point.is_own:
            yield _by_time(BaseKind.BRANCH, point, own, run)
            return
        if any(other.event == "push" for other in own):
            yield _by_commit(point, own, run)
        for workflow in self._others_with(job_name, run, "push", point.branch):
            yield _by_commit(point, self._on_branch(workflow, point), run)
        for workflow in [run.workflow, *self._others_with(job_name, run, "merge_group", point.branch)]:
            yield self._queued(workflow, point, run)
        yield _nightly(point, own, run)
        for workflow in self._others_with(job_name, run, "schedule", point.branch):
            yield _nightly(point, self._on_branch(workflow, point), run)
        yield self.merged(run, point)

    def merged(self, run: Run, point: BasePoint) -> BaseRuns:
        """Return the last run of each merged pull request, in the order of their merges."""
        pulls = [pull for pull in self._history.pulls.values() if pull.merged and pull.base == point.branch]
        pulls.sort(key=lambda pull: (pull.merged, pull.number))
        earlier = [pull for pull in pulls if pull.merged <= point.time and pull.sha != run.sha]
        earlier = [
            pull for pull in earlier[-_MOST_MERGED:] if not self._trust.was_reverted(pull.title, run.created)
        ]
        later = [pull for pull in pulls if pull.merged > point.time]
        listed = self._branches.of_workflow(run.workflow)
        if earlier and not any(other.sha == earlier[-1].sha for other in listed):
            listed += self._branches.of_commit(earlier[-1].sha)
        wanted = {pull.sha for pull in (*earlier, *later)}
        listed = [other for other in listed if other.sha in wanted]
        last_runs: dict[int, Run] = {}
        for other in sorted(listed, key=lambda other: (other.conclusion != "skipped", other.created)):
            is_wanted = other.workflow == run.workflow and other.event != "merge_group" and other.id != run.id
            if is_wanted and (pull := self._trust.merged_as(other)):
                last_runs[pull.number] = other
        before = [last_runs[pull.number] for pull in reversed(earlier) if pull.number in last_runs]
        after = [last_runs[pull.number] for pull in later if pull.number in last_runs]
        return BaseRuns(BaseKind.MERGED, point, before, after)

    def survey_workflows(self) -> None:
        """Note which jobs the default branch's workflows have, so that later commands need not ask."""
        for event in _BASE_EVENTS:
            self._sample(event, self._branches.trusted()[0])
        self._history.workflows_at = self._reader.api.clock.now()

    def _queued(self, workflow: str, point: BasePoint, run: Run) -> BaseRuns:
        """A merge queue's run counts only if its very commit has landed."""
        landings = self._branches.landings(point.branch)
        if point.sha:
            landings[point.sha] = point.time
        of_workflow = self._branches.of_workflow(workflow)
        landed = [other for other in of_workflow if other.event == "merge_group" and other.sha in landings]
        landed = [other for other in landed if other.id != run.id]
        landed.sort(key=lambda other: (landings[other.sha], other.id))
        return _split(BaseKind.QUEUE, point, landed, lambda other: landings[other.sha] <= point.time)

    def _on_branch(self, workflow: str, point: BasePoint) -> list[Run]:
        try:
            return self._branches.on_branch(workflow, point.branch, point.time)
        except Refused:
            raise
        except Failed:  # The history knows a workflow that has been deleted since.
            return []

    def _others_with(self, job_name: str, run: Run, event: str, branch: str) -> list[str]:
        """Return the other workflows that run a job of this name for the event, as far as is known."""
        history = self._history
        is_surveyed = self._reader.api.clock.now() - history.workflows_at < _SURVEY_LASTS
        if not is_surveyed or branch != history.branches[0]:
            self._sample(event, branch)
        found = set()
        for record in history.runs.values():
            is_of_kind = record.event == event and _tests_branch(record.branch, branch)
            if is_of_kind and any(job.name == job_name for job in record.jobs):
                found.add(record.workflow)
        return sorted(found - {run.workflow})

    def _sample(self, event: str, branch: str) -> None:
        """Read the jobs of each workflow's newest run for the event, unless a recent one is known."""
        if (event, branch) in self._sampled:
            return
        listed = self._branches.of_event(event, "" if event == "merge_group" else branch)
        newest = {}
        for run in sorted(listed, key=lambda run: run.created):
            if run.conclusion in ("success", "failure") and _tests_branch(run.branch, branch):
                newest[run.workflow] = run
        unknown = [run for run in newest.values() if not _has_recent_record(run, self._history)]
        for run in unknown[:_MOST_SAMPLES]:
            self._reader.record(run)
        self._sampled.add((event, branch))


def _tests_branch(head_branch: str, branch: str) -> bool:
    queued = queue_entry(head_branch)
    return branch == (queued.base if queued else head_branch)


def _has_recent_record(run: Run, history: RunHistory) -> bool:
    kind = run.workflow, run.event
    alike = (record for record in history.runs.values() if (record.workflow, record.event) == kind)
    recent = (record for record in alike if record.created > run.created - _SAMPLE_LASTS)
    return any(record.branch == run.branch or run.event == "merge_group" for record in recent)


def _nightly(point: BasePoint, runs: Sequence[Run], run: Run) -> BaseRuns:
    scheduled = [other for other in runs if other.event == "schedule"]

    def is_before(other: Run) -> bool:
        return other.created <= point.time or (other.sha == point.sha and other.created <= run.created)

    return _split(BaseKind.NIGHTLY, point, scheduled, is_before)


def _by_time(kind: BaseKind, point: BasePoint, runs: Sequence[Run], run: Run) -> BaseRuns:
    return _split(kind, point, runs, lambda other: (other.created, other.id) < (run.created, run.id))


def _by_commit(point: BasePoint, runs: Sequence[Run], run: Run) -> BaseRuns:
    """Where every push has a run, only that of the very commit will do."""
    if not point.sha:
        return _by_time(BaseKind.BRANCH, point, runs, run)
    return _split(BaseKind.BRANCH, point, runs, lambda other: other.sha == point.sha)


def _split(
    kind: BaseKind, point: BasePoint, runs: Sequence[Run], is_before: Callable[[Run], bool]
) -> BaseRuns:
    """Cut the runs, which are oldest first, after the last one that `is_before`."""
    count = max((index for index, run in enumerate(runs, 1) if is_before(run)), default=0)
    return BaseRuns(kind, point, runs[:count][::-1], runs[count:])
