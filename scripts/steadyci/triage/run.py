"""One pass of `triage`: `history/` reads the failed jobs that were asked for, and `report/` shows them."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import secrets
from steadyci.core.runtime import Runtime
from steadyci.core.timestamps import format_time
from steadyci.github.session import GitHubAccess
from steadyci.triage.classify import rules_file
from steadyci.triage.classify.rules import LogRules
from steadyci.triage.history.local_logs import judge_logs
from steadyci.triage.history.records import HistoryFile
from steadyci.triage.history.survey_result import SurveyResult
from steadyci.triage.report import output, pull_request
from steadyci.triage.report.output import ReportScope, Span

_BEFORE_ISSUES = (
    0.5  # This share of the budget may be spent first, so that a long survey leaves some for them.
)


class TriageSettings(NamedTuple):
    """Exactly one of `logs`, `run_id`, `pull_request` and `since` is set."""

    logs: Sequence[str]
    run_id: int | None
    pull_request: int | None
    since: float | None
    base_log: str
    workflows: Sequence[str]
    summary_jobs: Sequence[str]
    rules: str
    history: str
    report: str
    comment: bool
    open_issue: bool
    repository: str
    budget: int
    reserve: int
    identity: str
    github: GitHubAccess


def run(settings: TriageSettings, runtime: Runtime) -> str:
    env, _, report = runtime
    report.hide_all(secrets.in_variables(env, env))
    rules = rules_file.load(settings.rules)
    if settings.logs:
        subject = ReportScope("Failed jobs in local logs", has_base_log=bool(settings.base_log))
        found = SurveyResult(judge_logs(settings.logs, rules, report.redact, settings.base_log))
    else:
        subject, found = _from_github(settings, runtime, rules)
    return output.write(subject, found, report, settings.report)


def _from_github(
    settings: TriageSettings, runtime: Runtime, rules: LogRules | None
) -> tuple[ReportScope, SurveyResult]:
    # These need our packages, which local logs do without.
    from steadyci.github import terminal
    from steadyci.github.budget import Budget
    from steadyci.github.session import connect
    from steadyci.triage import comments
    from steadyci.triage.history.explainer import Explainer
    from steadyci.triage.history.reader import Reader, ReadSettings
    from steadyci.triage.history.survey import Survey
    from steadyci.triage.issues.keeper import IssueKeeper

    _, clock, report = runtime
    now = clock.now()
    env = terminal.with_repository(runtime.env, settings.repository)
    token = settings.github.token or terminal.find_token(env)
    report.mask(token)
    budget = Budget(settings.budget, settings.reserve)
    api = connect(settings.github._replace(token=token), runtime._replace(env=env), budget)
    stored = HistoryFile(settings.history, report.warning)
    reader = Reader(api, stored.history, ReadSettings(rules, settings.summary_jobs, report.redact))
    explainer = Explainer(reader)
    survey = Survey(explainer, settings.workflows, report)
    issues = IssueKeeper(explainer, settings.identity, report) if settings.open_issue else None
    commenter = comments.Commenter(api, survey, issues, settings.identity, report)
    held_back = 0
    if settings.comment:
        held_back = comments.FOR_A_RUNS_COMMENT if settings.run_id else comments.FOR_A_COMMENT
    try:
        with budget.holding(held_back), budget.using_at_most(_BEFORE_ISSUES if issues else 1):
            if settings.pull_request:
                pull = survey.pull(settings.pull_request)
                found = survey.of_pull(pull)
                subject = ReportScope(pull_request.headline(found, pull.sha), is_pull_request=True)
            elif settings.run_id:
                found = survey.one_run(settings.run_id)
                subject = ReportScope(f"Run {settings.run_id} of {api.repository}")
            else:
                span = Span(max(0.0, now - (settings.since or 0)), now)
                found = survey.since(span.start)
                subject = ReportScope(
                    f"Failed jobs of {api.repository} since {format_time(span.start)} UTC", span
                )
        if issues and settings.run_id:
            issues.after_run(survey.listed[0], found)
        elif issues and subject.span:
            issues.after_survey(settings.workflows, survey.listed, found)
        if settings.comment and settings.pull_request:
            commenter.comment(pull, found)
        elif settings.comment and settings.run_id:
            commenter.comment_on_run()
        elif settings.comment:
            commenter.catch_up()
        if subject.span and settings.history:
            survey.prepare_bases()
        return subject, found
    finally:
        report.output(requests=budget.used)
        stored.save(clock.now())
