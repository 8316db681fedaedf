"""Keeps the issue of each workflow that is broken on the default branch."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from steadyci.core.errors import Unavailable
from steadyci.core.markdown import Link
from steadyci.core.report import Report
from steadyci.github.model import Run
from steadyci.github.pulls import Pull, tests_head_of
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.records import RunRecord
from steadyci.triage.history.survey_result import SurveyResult
from steadyci.triage.issues import breakage
from steadyci.triage.issues.breakage import Breakage, BrokenJob, Failing, JobKey
from steadyci.triage.issues.failed_jobs import Assessed, FailedJobs
from steadyci.triage.issues.onsets import Onsets
from steadyci.triage.issues.results import BranchResults
from steadyci.triage.issues.skipping_jobs import SkippingJobs
from steadyci.triage.issues.text import IssueText
from steadyci.triage.issues.tracker import IssueFormat, Tracker, Wanted

FORMAT = IssueFormat(breakage.KIND, breakage.VERSION, Breakage, breakage.in_brief)
# These requests are kept back to write an issue, and the first time also to read the issues again.
_TO_WRITE, _TO_READ_AGAIN = 4, 4


class BrokenBranch:
    def __init__(self, explainer: Explainer, identity: str, report: Report) -> None:
        self._explainer = explainer
        self._api = explainer.reader.api
        self._report = report
        self.tracker = Tracker(self._api, FORMAT, identity, report)

    def keep_issue(self, workflow: str, listed: Sequence[Run], found: SurveyResult) -> None:
        """What was not read is noted in `found`.

        `listed` were read a moment ago, and GitHub's search may not have caught up with them.
        """
        branches = self._explainer.branches
        branches.read_pulls()
        results = BranchResults(self._explainer.reader, branches.newest_on_default(workflow, listed))
        scan = _WorkflowScan(self._explainer, workflow, results, self.tracker, self._report)
        try:
            self.tracker.keep(workflow, scan.decide)
        finally:
            found.gaps += scan.gaps
            found.sampled |= scan.stopped is not None

    def with_link(self, job: FailedJob) -> FailedJob:
        """Return a pull request's job with a link to the issue of what it inherits."""
        marks = breakage.marks_of(job.origin.inherited, job.step)
        for found in self.tracker.open() if marks else ():
            if any(failing.mark in marks for broken in found.state.jobs for failing in broken.failures):
                link = Link(f"issue {found.issue.number}", found.issue.url)
                return replace(job, origin=job.origin._replace(why=[*job.origin.why, " See ", link, "."]))
        return job


class _WorkflowScan:
    def __init__(
        self,
        explainer: Explainer,
        workflow: str,
        results: BranchResults,
        tracker: Tracker[Breakage],
        report: Report,
    ) -> None:
        self._reader = explainer.reader
        self._workflow = workflow
        self._results = results
        self._tracker = tracker
        self._failed = FailedJobs(explainer, results)
        self._skipping = SkippingJobs(self._reader, results)
        self._onsets = Onsets(self._reader, report.redact)
        self._text = IssueText(self._reader.api.web, explainer.branches.trusted()[0])
        self._found_onsets: dict[int, breakage.Onset] = {}
        self._kept_back = _TO_WRITE + _TO_READ_AGAIN
        self.stopped: Unavailable | None = None

    @property
    def gaps(self) -> list[str]:
        found = list(dict.fromkeys(self._skipping.comparer.gaps))
        if self.stopped:
            found.append(f"Not every job of {self._workflow} was looked at for its issue. {self.stopped}")
        return found

    def decide(self, known: Breakage | None) -> Wanted[Breakage] | None:
        old = known or Breakage(self._workflow)
        with self._reader.api.budget.holding(self._kept_back):
            found = self._assess_all(old.jobs)
            changes = [change for assessed in found for change in assessed.changes]
            self._found_onsets = self._onsets.updated(self._found_onsets | old.onsets, changes)
        self._kept_back = _TO_WRITE
        state = breakage.cut_to_size(self._workflow, [assessed.job for assessed in found], self._found_onsets)
        if not state.jobs:
            return self._fixed(known) if known else None
        wanted = Wanted(state, self._text.title(state), self._text.body(state, self._inheriting(state)))
        if new := list(_new_failures(old, state)):
            wanted.news = self._text.news(state, new)
            named = [(job.key, [(one.mark, one.since) for one in failures]) for job, failures in new]
            wanted.news_id = breakage.mark_of(repr(named))
        return wanted

    def _fixed(self, known: Breakage) -> Wanted[Breakage]:
        over = replace(known, is_over=True)
        return Wanted(over, self._text.title(over), self._text.body(over, ()))

    def _assess_all(self, known: Sequence[BrokenJob]) -> list[Assessed]:
        """A job that could not be looked at stays as the issue has it."""
        found = {(job.key, job.event): Assessed(job) for job in known}

        def put(key: JobKey, event: str, assessed: Assessed | None) -> None:
            if assessed:
                found[key, event] = assessed
            else:
                found.pop((key, event), None)

        failing = {job.key: job for job in known if not job.healthy}
        skipping = [job for job in known if job.healthy]
        try:
            for key, job in failing.items():
                put(key, "", self._failed.assess(key, job))
            for key in self._results.lately_red():
                if key not in failing:
                    put(key, "", self._new_failed_job(key))
            for job in skipping:
                followed = self._skipping.follow(job)
                put(job.key, job.event, Assessed(followed) if followed else None)
            for fall in self._skipping.find(skipping):
                if not self._is_closed_fall(fall.job):
                    put(fall.job.key, fall.job.event, fall)
        except Unavailable as error:
            self.stopped = error
        return list(found.values())

    def _new_failed_job(self, key: JobKey) -> Assessed | None:
        """A failure that a closed issue has stays closed, until its job has passed once."""
        newest = self._failed.newest_failure(key)
        if not newest:
            return None
        closed = [
            job
            for state in self._tracker.closed(self._workflow)
            for job in state.jobs
            if (job.key, job.event) == (key, "") and (not state.is_over or job.run >= newest.run.id)
        ]
        standing = [job for job in closed if not self._failed.has_passed_since(job)]

        def is_closed(mark: str) -> bool:
            return any(job.has(mark) for job in standing)

        if all(map(is_closed, newest.marks)):
            return None
        assessed = self._failed.assess(key, None)
        if assessed and all(is_closed(failing.mark) for failing in assessed.job.failures):
            return None  # The rest is flaky.
        return assessed

    def _is_closed_fall(self, fall: BrokenJob) -> bool:
        closed = (job for state in self._tracker.closed(self._workflow) for job in state.jobs)
        same_job = (job for job in closed if (job.key, job.event) == (fall.key, fall.event))
        return any(job.run >= fall.failures[0].since for job in same_job)

    def _inheriting(self, state: Breakage) -> list[Pull]:
        """This asks GitHub nothing, since a survey has read the failed runs."""
        history = self._reader.history
        marks = {(job.name, failing.mark) for job in state.jobs for failing in job.failures}
        pulls = [
            pull for pull in history.pulls.values() if not pull.closed and pull.base == self._text.branch
        ]
        by_commit = {pull.sha: pull for pull in pulls}
        newest: dict[tuple[int, str], RunRecord] = {}
        for record in sorted(history.runs.values(), key=lambda record: record.id):
            if (pull := by_commit.get(record.sha)) and tests_head_of(record, pull):
                newest[pull.number, record.workflow] = record
        numbers = {number for (number, _), record in newest.items() if _has_any(record, marks)}
        return [history.pulls[number] for number in sorted(numbers)]


def _has_any(record: RunRecord, marks: Set[tuple[str, str]]) -> bool:
    for job in record.newest_jobs():
        own = breakage.marks_of(job.log.failures, job.step) if job.log else {}
        if any((job.name, mark) in marks for mark in own):
            return True
    return False


def _new_failures(old: Breakage, state: Breakage) -> Iterator[tuple[BrokenJob, list[Failing]]]:
    known = {(job.key, job.event): job for job in old.jobs}
    for job in state.jobs:
        before = known.get((job.key, job.event))
        if new := [failing for failing in job.failures if not (before and before.has(failing.mark))]:
            yield job, new
