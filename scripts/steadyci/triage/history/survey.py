"""Collects the failed jobs of a run, a pull request or a span of time, within a request budget."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.core.errors import Failed, Refused, Unavailable
from steadyci.core.report import Report
from steadyci.core.text import join_some, plural
from steadyci.core.timestamps import format_timestamp
from steadyci.github.budget import OutOfBudget
from steadyci.github.model import Run
from steadyci.github.newer_runs import gave_way
from steadyci.github.pulls import Pull, tests_head_of
from steadyci.github.runs import RunErrors
from steadyci.triage.classify.failed_job import NOT_READ, Explanation, FailedJob
from steadyci.triage.classify.rules import UNREAD
from steadyci.triage.history import anchors, origin
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.origin import MissingBase
from steadyci.triage.history.records import JobRecord, RunRecord
from steadyci.triage.history.skips import ChangeSkips
from steadyci.triage.history.survey_result import FEWEST_FAILURES, SurveyResult, is_lasting

_RED = ("failure", "timed_out")
_PROGRESS_EVERY = 10  # This many runs are read between two lines of progress.
_MOST_PULL_PAGES = 5
_MOST_GREEN_RUNS = 100  # A survey reads this many more runs that passed, to compare runners.


class _RedJob(NamedTuple):
    run: Run
    record: RunRecord
    job: JobRecord


class Survey:
    """Every failed job gets its cause before any gets its origin, which takes the requests that are left.

    With `workflows`, other workflows' runs are left out of a span of time and of a pull request.
    """

    def __init__(self, explainer: Explainer, workflows: Sequence[str], report: Report) -> None:
        reader = explainer.reader
        self._api = reader.api
        self._reader = reader
        self._runs = reader.runs
        self._workflows = workflows
        self._report = report
        self._explainer = explainer
        self._branches = explainer.branches
        self._skips = ChangeSkips(reader, explainer.branches, explainer.search)
        self.listed: list[Run] = []  # These are the runs that were asked for.

    @property
    def has_stopped(self) -> bool:
        """Whether a refusal or an outage of GitHub has ended the search for origins."""
        return self._explainer.stopped is not None

    def pull(self, number: int) -> Pull:
        return self._branches.pull(number)

    def open_pulls(self, runs: Iterable[Run]) -> list[Pull]:
        self._branches.read_pulls()
        pulls = filter(None, map(self._branches.pull_of, runs))
        return list({pull.number: pull for pull in pulls if not pull.closed}.values())

    def one_run(self, run_id: int) -> SurveyResult:
        run = self._api.run(run_id)
        if run is None:
            raise Failed(
                f"{self._api.repository} has no run {run_id}. "
                "Check the input run-id, and that the token has `actions: read`."
            )
        self.listed, found = [run], SurveyResult()
        if run.conclusion == "startup_failure":
            found.gaps.append(
                "The run failed before any job started, usually for a fault in its workflow file."
            )
        return self._read([run], found)

    def of_pull(self, pull: Pull, listed: Sequence[Run] | None = None) -> SurveyResult:
        """Explain what is red now in each workflow's newest run of the last commit, which may be live."""
        if listed is None:
            listed = self._runs.page(head_sha=pull.sha).rows
        newest = {}
        for run in sorted(listed, key=lambda run: (run.conclusion != "skipped", run.created, run.id)):
            is_wanted = not self._workflows or run.workflow in self._workflows
            if is_wanted and tests_head_of(run, pull):
                newest[run.workflow, run.event, run.head] = run
        runs = list(newest.values())
        found = SurveyResult(newest_runs=runs)
        if unstarted := [run.workflow for run in runs if run.conclusion == "startup_failure"]:
            found.gaps.append(
                f"No job started in {join_some(unstarted)}, usually for a fault in the workflow file."
            )
        red = [run for run in runs if run.conclusion not in ("success", "skipped", "startup_failure")]
        self._read(red, found, earlier_attempts=False)
        self._skips.add_falls(runs, found)
        return found

    def prepare_bases(self) -> None:
        """Spend some of the requests that a survey has left on the history, to spare later commands."""
        with contextlib.suppress(Refused, Unavailable):
            self._explainer.prepare_bases(self.listed)
            self._skips.count_newest(self.listed)

    def since(self, start: float) -> SurveyResult:
        found = SurveyResult(repository_url=self._api.web)
        runs = self.listed = self._list(start, found)
        self._branches.remember(runs)
        oldest = min((run.created for run in runs), default=start)
        self._branches.note_survey(self._workflows, oldest if found.sampled else start)
        # A run that passed at a later attempt has failed before.
        red = [run for run in runs if run.conclusion in _RED or run.attempt > 1]
        self._report.info(f"Listed {plural(len(runs), 'run')}, of which {len(red)} failed or were re-run.")
        branches = defaultdict(list)
        for run in runs:
            branches[run.workflow_id, run.branch].append(run)
        # A lost runner or a timeout can end a run as cancelled. Most cancels are neither, so these come last.
        cancelled = [
            run
            for run in runs
            if (run.conclusion, run.attempt) == ("cancelled", 1)
            and not gave_way(run, branches[run.workflow_id, run.branch])
        ]
        if unstarted := sum(run.conclusion == "startup_failure" for run in runs):
            found.gaps.append(f"{plural(unstarted, 'run')} failed before any job started.")
        self._read([*_newest_first(red), *_newest_first(cancelled)], found, is_span=True)
        found.trusted_runs = [run for run in runs if self._branches.trust.is_on_branch(run)]
        found.jobs_of_runners = self._jobs_by_runner(runs)
        return found

    def _list(self, start: float, found: SurveyResult) -> list[Run]:
        """Listing gets at most half of the budget, shared among the workflows."""
        runs: dict[int, Run] = {}
        budget, scopes = self._api.budget, self._workflows or [""]
        share = max(1, budget.spare // (2 * len(scopes)))
        for workflow in scopes:
            for number, page in enumerate(self._runs.created_since(start, workflow), 1):
                runs.update({run.id: run for run in page.rows})
                if page.total > len(page.rows) > 0 and (number >= share or budget.spare < 2):
                    found.sampled = True
                    found.gaps.append(
                        f"{plural(page.total - len(page.rows), 'run')} of {workflow or 'all workflows'} "
                        f"from before {format_timestamp(page.rows[-1].created)} were not listed. "
                        "Raise request-budget."
                    )
                    break
                if number % _PROGRESS_EVERY == 0:
                    self._report.info(f"Listed {len(runs)} runs so far.")
        return list(runs.values())

    def _read(
        self, red: Sequence[Run], found: SurveyResult, *, earlier_attempts: bool = True, is_span: bool = False
    ) -> SurveyResult:
        failed: list[_RedJob] = []
        errors, read = RunErrors(self._report.warning), 0
        try:
            for number, run in enumerate(red, 1):
                with errors.tolerated(run.id):
                    record = self._reader.record(run)
                    try:
                        self._reader.read_failures(record, earlier_attempts=earlier_attempts)
                    finally:
                        jobs = self._reader.failed_jobs(record, earlier_attempts=earlier_attempts)
                        failed += [_RedJob(run, record, job) for job in jobs]
                    read += 1
                if number % _PROGRESS_EVERY == 0:
                    self._report.info(
                        f"Read {number} of {len(red)} runs, with {self._api.budget.used} requests."
                    )
            stop: Unavailable | None = next(iter(errors.errors), None)
        except Unavailable as error:
            stop = error
        if stop:
            if all((red_job.job.log or NOT_READ).cause == UNREAD for red_job in failed):
                raise stop
            found.sampled = True
            fix = " Raise request-budget, or name fewer workflows." if isinstance(stop, OutOfBudget) else ""
            found.gaps.append(
                f"{len(red) - read} of {plural(len(red), 'failed run')} could not be read in full. "
                f"{stop}{fix}"
            )
        if not self._reader.may_read_annotations:
            found.gaps.append("Lost runners may be missed, because the token lacks `checks: read`.")
        found.jobs = list(self._explain(failed, is_span))
        if self._explainer.stopped:
            found.notes.append(f"Some origins are unknown. {self._explainer.stopped}")
        return found

    def _explain(self, failed: Sequence[_RedJob], is_span: bool) -> Iterator[FailedJob]:
        """In a span of time, only each job's newest failure is worth the request for a log that passed."""
        last_pass = {}
        for run in sorted(self.listed, key=lambda run: run.created):
            if run.conclusion == "success":
                last_pass[_request(run)] = run.created
        self._explainer.pull_pages = _MOST_PULL_PAGES if is_span else 1
        seen = set()
        for run, record, job in failed:
            with_pass = not is_span or (run.workflow, job.name) not in seen
            seen.add((run.workflow, job.name))
            if job.log:
                found = self._explainer.explain(run, job, with_pass=with_pass)
            else:
                found = origin.decide(NOT_READ, MissingBase("the search stopped first"), {})
            passed_in_later_run = last_pass.get(_request(run), 0) > run.created
            url = self._reader.job_url(run.id, job)
            yield replace(
                job.log or NOT_READ,
                name=job.name,
                origin=found,
                step=job.step,
                workflow=run.workflow,
                run_id=run.id,
                attempt=job.attempt,
                url=url,
                line_url=url + anchors.anchor(job.failed_steps, _telling_line(job.log or NOT_READ, found)),
                run_created=run.created,
                ended=job.ended,
                seconds=job.seconds,
                passed_on_rerun=passed_in_later_run or _passed_in_later_attempt(job, record),
            )

    def _jobs_by_runner(self, runs: Sequence[Run]) -> list[JobRecord]:
        """Runs that passed are read only where one runner has failed often enough to be singled out."""
        known = [record for record in map(self._reader.known, runs) if record]
        failed = [
            (job.runner, run.workflow)
            for run in known
            for job in run.jobs
            if job.is_red and is_lasting(job.runner)
        ]
        counts = Counter(runner for runner, _ in failed)
        workflows = {workflow for runner, workflow in failed if counts[runner] >= FEWEST_FAILURES}
        green = [run for run in runs if run.conclusion == "success" and run.workflow in workflows]
        with contextlib.suppress(Unavailable):
            for run in [run for run in green if not self._reader.known(run)][:_MOST_GREEN_RUNS]:
                known.append(self._reader.record(run))
        return [job for run in known for job in run.jobs]


def _newest_first(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: -run.created)


def _telling_line(log: FailedJob, found: Explanation) -> int:
    return next((failure.line for failure in origin.shown(origin.telling(found))), log.line)


def _passed_in_later_attempt(job: JobRecord, run: RunRecord) -> bool:
    later = (other for other in run.attempts(job) if other.attempt > job.attempt)
    return any(other.conclusion == "success" for other in later)


def _request(run: Run) -> tuple[object, ...]:
    return run.workflow_id, run.sha, run.event, run.title
