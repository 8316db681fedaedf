"""Collects the failed jobs of a run, a pull request or a span of time, within a request budget."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from steadyci.core.errors import Failed, Unavailable
from steadyci.core.report import Report
from steadyci.core.text import join_some, plural
from steadyci.core.timestamps import format_timestamp
from steadyci.github import endings
from steadyci.github.api import GitHubApi
from steadyci.github.budget import OutOfBudget
from steadyci.github.model import Run
from steadyci.github.runs import RunErrors
from steadyci.triage.classify.rules import UNREAD, LogRules
from steadyci.triage.history import origin, trust
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.reader import Reader, ReadSettings
from steadyci.triage.history.records import JobRecord, LogRecord, RunHistory, RunRecord
from steadyci.triage.report import trends
from steadyci.triage.report.tally import FailedJob, SurveyResult

_RED = ("failure", "timed_out")
_PROGRESS_EVERY = 10  # This many runs are read between two lines of progress.
_MOST_PULL_PAGES = 5
_MOST_GREEN_RUNS = 100  # A survey reads this many more runs that passed, to compare runners.
_NOT_READ = LogRecord(UNREAD, "not-read")


class Survey:
    """Every failed job gets its cause before any gets its origin, which takes the requests that are left."""

    def __init__(
        self,
        api: GitHubApi,
        rules: LogRules | None,
        summary_jobs: Sequence[str],
        report: Report,
        history: RunHistory | None = None,
    ) -> None:
        self._api = api
        self._reader = Reader(api, history or RunHistory(), ReadSettings(rules, summary_jobs, report.redact))
        self._runs = self._reader.runs
        self._report = report
        self.explainer = Explainer(self._reader)
        self.listed: list[Run] = []  # These are the runs that were asked for.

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

    def newest_attempts(self, runs: Sequence[Run]) -> SurveyResult:
        """Explain what is red now in these runs, which may still be live."""
        found = SurveyResult()
        if unstarted := [run.workflow for run in runs if run.conclusion == "startup_failure"]:
            found.gaps.append(
                f"No job started in {join_some(unstarted)}, usually for a fault in the workflow file."
            )
        red = [run for run in runs if run.conclusion not in ("success", "skipped", "startup_failure")]
        return self._read(red, found, earlier_attempts=False)

    def since(self, start: float, workflows: Sequence[str]) -> SurveyResult:
        found = SurveyResult()
        runs = self.listed = self._list(start, workflows, found)
        self.explainer.branches.remember(runs)
        self.explainer.branches.listed_since = (
            min((run.created for run in runs), default=start) if found.sampled else start
        )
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
            and not endings.gave_way(run, branches[run.workflow_id, run.branch])
        ]
        if unstarted := sum(run.conclusion == "startup_failure" for run in runs):
            found.gaps.append(f"{plural(unstarted, 'run')} failed before any job started.")
        newest_first = [sorted(each, key=lambda run: -run.created) for each in (red, cancelled)]
        self._read([run for each in newest_first for run in each], found, is_span=True)
        trusted = [run for run in runs if trust.is_on_branch(run, self._reader.history)]
        found.tables = [
            trends.by_origin(found.jobs),
            trends.flakiest(found.jobs),
            trends.broken_bases(trusted, found.jobs, self._api.web),
            trends.bad_runners(self._jobs_by_runner(runs)),
        ]
        return found

    def _list(self, start: float, workflows: Sequence[str], found: SurveyResult) -> list[Run]:
        """Listing gets at most half of the budget, shared among the workflows."""
        runs: dict[int, Run] = {}
        budget, scopes = self._api.budget, workflows or [""]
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
        failed: list[tuple[Run, RunRecord, JobRecord]] = []
        errors, read = RunErrors(self._report.warning), 0
        try:
            for number, run in enumerate(red, 1):
                with errors.tolerated(run.id):
                    record = self._reader.record(run)
                    try:
                        self._reader.read_failures(record, earlier_attempts=earlier_attempts)
                    finally:
                        jobs = self._reader.failed_jobs(record, earlier_attempts=earlier_attempts)
                        failed += [(run, record, job) for job in jobs]
                    read += 1
                if number % _PROGRESS_EVERY == 0:
                    self._report.info(
                        f"Read {number} of {len(red)} runs, with {self._api.budget.used} requests."
                    )
            stop: Unavailable | None = next(iter(errors.errors), None)
        except Unavailable as error:
            stop = error
        if stop:
            if all((job.log or _NOT_READ).cause == UNREAD for _, _, job in failed):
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
        if self.explainer.stopped:
            found.notes.append(f"Some origins are unknown. {self.explainer.stopped}")
        return found

    def _explain(
        self, failed: Sequence[tuple[Run, RunRecord, JobRecord]], is_span: bool
    ) -> Iterable[FailedJob]:
        """In a span of time, only each job's newest failure is worth the request for a log that passed."""
        passes = {
            _request(run): run.created
            for run in sorted(self.listed, key=lambda run: run.created)
            if run.conclusion == "success"
        }
        self.explainer.pull_pages = _MOST_PULL_PAGES if is_span else 1
        seen = set()
        for run, record, job in failed:
            with_pass = not is_span or (run.workflow, job.name) not in seen
            seen.add((run.workflow, job.name))
            found = (
                self.explainer.explain(run, job, with_pass=with_pass)
                if job.log
                else origin.decide(_NOT_READ, "", {})
            )
            later = (each for each in record.jobs if each.name == job.name and each.attempt > job.attempt)
            yield FailedJob(
                job.name,
                (job.log or _NOT_READ).judgement,
                step=job.step,
                workflow=run.workflow,
                run_id=run.id,
                attempt=job.attempt,
                url=f"{self._api.run_url(run.id)}/job/{job.id}",
                time=job.ended,
                seconds=job.seconds,
                passed_on_rerun=passes.get(_request(run), 0) > run.created
                or any(each.conclusion == "success" for each in later),
                origin=found,
                began=run.created,
            )

    def _jobs_by_runner(self, runs: Sequence[Run]) -> list[JobRecord]:
        """Runs that passed are read only where one runner has failed often enough to be singled out."""
        known = [record for record in map(self._reader.known, runs) if record]
        failed = [
            (job.runner, run.workflow)
            for run in known
            for job in run.jobs
            if job.is_red and trends.is_lasting(job.runner)
        ]
        counts = Counter(runner for runner, _ in failed)
        workflows = {workflow for runner, workflow in failed if counts[runner] >= trends.FEWEST_FAILURES}
        green = [run for run in runs if run.conclusion == "success" and run.workflow in workflows]
        with contextlib.suppress(Unavailable):
            for run in [run for run in green if not self._reader.known(run)][:_MOST_GREEN_RUNS]:
                known.append(self._reader.record(run))
        return [job for run in known for job in run.jobs]


def _request(run: Run) -> tuple[object, ...]:
    return run.workflow_id, run.sha, run.event, run.title
