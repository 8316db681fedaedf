"""The input `open-issue`: decides which issues one pass of `triage` keeps."""

import contextlib
from collections.abc import Iterator, Sequence

from steadyci.core.errors import Refused, Unavailable
from steadyci.core.report import Report
from steadyci.github.api import Denied
from steadyci.github.model import Run
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.survey_result import SurveyResult
from steadyci.triage.issues.broken_branch import BrokenBranch
from steadyci.triage.issues.refused_runners import RefusedRunners


class IssueKeeper:
    def __init__(self, explainer: Explainer, identity: str, report: Report) -> None:
        self._explainer = explainer
        self._identity = identity
        self._report = report
        self._branch = BrokenBranch(explainer, identity, report)
        report.output(issue=None)

    def after_run(self, run: Run, found: SurveyResult) -> None:
        with self._noting_gaps(f"The issue of {run.workflow}", found):
            if self._is_on_default_branch(run):
                self._keep_workflows([run.workflow], [run], found)

    def after_survey(self, workflows: Sequence[str], listed: Sequence[Run], found: SurveyResult) -> None:
        """Without `workflows`, all count that ran on the default branch."""
        with self._noting_gaps("The issues of the default branch", found):
            on_branch = [run for run in listed if self._is_on_default_branch(run)]
            # Those that have just failed go first, in case the budget runs out.
            on_branch.sort(key=lambda run: (run.conclusion == "success", -run.id))
            with_issue = [tracked.state.subject for tracked in self._branch.tracker.open()]
            wanted = dict.fromkeys([*with_issue, *(run.workflow for run in on_branch)])
            self._keep_workflows([name for name in wanted if name in (workflows or wanted)], listed, found)
        runners = RefusedRunners(self._explainer.reader, listed, self._identity, self._report)
        with self._noting_gaps("The issues of refused runners", found):
            runners.keep_issues()
            numbers = [tracked.issue.number for tracked in runners.tracker.open()]
            if numbers and not self._report.outputs["issue"]:
                self._report.output(issue=max(numbers))

    def with_link(self, job: FailedJob) -> FailedJob:
        """A comment without the link is better than none."""
        try:
            return self._branch.with_link(job)
        except Unavailable:
            return job

    def _keep_workflows(self, workflows: Sequence[str], listed: Sequence[Run], found: SurveyResult) -> None:
        for workflow in workflows:
            with self._noting_gaps(f"The issue of {workflow}", found):
                self._branch.keep_issue(workflow, listed, found)
        ours = [tracked for tracked in self._branch.tracker.open() if tracked.state.subject in workflows]
        if ours:
            self._report.output(issue=max(tracked.issue.number for tracked in ours))

    def _is_on_default_branch(self, run: Run) -> bool:
        branches = self._explainer.branches
        return run.branch == branches.trusted()[0] and branches.trust.is_on_branch(run)

    @contextlib.contextmanager
    def _noting_gaps(self, subject: str, found: SurveyResult) -> Iterator[None]:
        """The next scan makes up for an outage. A missing permission needs a person."""
        try:
            yield
        except Denied:
            raise
        except (Refused, Unavailable) as error:
            found.sampled = True
            found.gaps.append(f"{subject} may be out of date. {error}")
