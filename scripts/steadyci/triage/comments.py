"""Keeps our comment on each pull request up to date with what is red there."""

from dataclasses import replace

from steadyci.core.errors import Refused, Unavailable
from steadyci.core.report import Report
from steadyci.github import pull_comment
from steadyci.github.api import Denied, GitHubApi
from steadyci.github.model import Comment
from steadyci.github.pulls import Pull
from steadyci.triage.history.survey import Survey
from steadyci.triage.history.survey_result import SurveyResult
from steadyci.triage.issues.keeper import IssueKeeper
from steadyci.triage.report import pull_request

FOR_A_COMMENT = 5  # These requests are kept back, so that a spent budget still leaves a comment.
FOR_A_RUNS_COMMENT = 12  # It is about the run's whole pull request, whose other runs must be listed.
_NEWS_FOR = 86400


class Commenter:
    """`identity` wrote our comments. With `issues`, an inherited failure links to its issue."""

    def __init__(
        self, api: GitHubApi, survey: Survey, issues: IssueKeeper | None, identity: str, report: Report
    ) -> None:
        self._issues = issues
        self._api = api
        self._survey = survey
        self._identity = identity
        self._report = report

    def comment(self, pull: Pull, found: SurveyResult) -> None:
        """A pull request with nothing to tell gets no comment, but one that it has is brought up to date."""
        if self._issues:
            found = replace(found, jobs=list(map(self._issues.with_link, found.jobs)))
        text = self._report.redact(pull_request.render(found, pull.sha))
        try:
            ours = pull_comment.find(self._api, pull.number, self._is_ours)
            if text != ours.origins and (found.jobs or found.falls or ours.id):
                pull_comment.write(self._api, ours._replace(origins=text))
                self._report.info(f"Commented on pull request {pull.number}.")
        except Denied:
            raise
        except Refused as error:  # The conversation is locked, or the pull request is gone.
            self._report.warning(f"Could not comment on pull request {pull.number}. {error}")

    def comment_on_run(self) -> None:
        """Comment on the open pull request of the run that was read."""
        for pull in self._survey.open_pulls(self._survey.listed):
            with self._api.budget.holding(FOR_A_COMMENT):
                found = self._survey.of_pull(pull)
            self.comment(pull, found)

    def catch_up(self) -> None:
        """Comment wherever a span's runs have news, since a re-run may trigger no workflow."""
        runs = self._survey.listed
        since = self._api.clock.now() - _NEWS_FOR
        red_heads = {run.head for run in runs if run.conclusion == "failure" or run.attempt > 1}
        news = [run for run in runs if run.updated >= since and run.head in red_heads]
        try:
            for pull in self._survey.open_pulls(news):
                with self._api.budget.holding(FOR_A_COMMENT):
                    found = self._survey.of_pull(pull, runs)
                if found.sampled or self._survey.has_stopped:
                    break  # What the comment says now may be better than this.
                self.comment(pull, found)
        except Unavailable as error:
            self._report.warning(f"Some comments were not brought up to date. {error}")

    def _is_ours(self, comment: Comment) -> bool:
        return comment.author.lower() == self._identity.lower()
