"""One pass of `triage`: it reads the failed jobs that were asked for, and reports on them."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import files, secrets
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime
from steadyci.core.timestamps import format_time
from steadyci.github.session import GitHubAccess
from steadyci.triage.classify import rules, rules_file
from steadyci.triage.classify.rules import CHANGE, OUTAGE, UNREAD
from steadyci.triage.history import origin
from steadyci.triage.history.records import HistoryFile
from steadyci.triage.report import chart, page, pull_request, tally
from steadyci.triage.report.local_logs import judge_logs
from steadyci.triage.report.tally import FailedJob, SurveyResult, Table

_MOST_LISTED = 100


class TriageSettings(NamedTuple):
    """Exactly one of `logs`, `run_id`, `pull_request` and `since` is set."""

    logs: Sequence[str]
    run_id: int | None
    since: float | None
    workflows: Sequence[str]
    summary_jobs: Sequence[str]
    rules: str
    report: str
    repository: str
    budget: int
    reserve: int
    github: GitHubAccess
    pull_request: int | None = None
    base_log: str = ""
    history: str = ""
    comment: bool = False
    identity: str = ""


def run(settings: TriageSettings, runtime: Runtime) -> str:
    env, clock, report = runtime
    report.hide_all(secrets.in_variables(env, env))
    own_rules, now = rules_file.load(settings.rules), clock.now()
    start = max(0.0, now - (settings.since or 0))
    if settings.logs:
        title, found = (
            "Failed jobs in local logs",
            SurveyResult(judge_logs(settings.logs, own_rules, report.redact, settings.base_log)),
        )
    else:
        title, found = _from_github(settings, runtime, own_rules, start)
    found.jobs = [job.quoting_new() for job in found.jobs]
    counts = {cause: len(tally.with_cause(found.jobs, cause)) for cause in (OUTAGE, CHANGE, UNREAD)}
    report.output(
        jobs=[_as_output(job) for job in found.jobs],
        outages=counts[OUTAGE],
        changes=counts[CHANGE],
        unread=counts[UNREAD],
        sampled=found.sampled,
    )
    headline = tally.headline(found.jobs)
    drawing = chart.count(found.jobs, start, now) if settings.since and found.jobs else None
    each_job = [tally.each_job(found.jobs)] if found.jobs else []
    tables = tally.overview(found.jobs, found.tables) if settings.since else each_job
    report.heading(title)
    report.summarize(headline)  # The log ends with it.
    for gap in found.gaps:
        report.warning(gap)
        report.summarize(gap)
    for note in found.notes:
        report.paragraph(note)
    for table in [] if settings.pull_request else [*([chart.as_table(drawing)] if drawing else []), *tables]:
        _show(table, report)
    if settings.pull_request or settings.base_log or (settings.run_id and tally.has_origins(found.jobs)):
        pull_request.show(found.jobs, report)
        tables += [tally.each_origin(found.jobs)] * bool(found.jobs)
    if settings.report:
        html = page.render(title, headline, [*found.gaps, *found.notes], drawing, tables)
        files.write_atomic(settings.report, html.encode(errors="replace"))
        report.info(f"\nWrote {settings.report}.")
    return headline + (" Not everything was read." if found.sampled else "")


def _from_github(
    settings: TriageSettings, runtime: Runtime, own_rules: rules.LogRules | None, start: float
) -> tuple[str, SurveyResult]:
    # These need our packages, which local logs do without.
    from steadyci.github import terminal
    from steadyci.github.budget import Budget
    from steadyci.github.session import connect
    from steadyci.triage.report.comments import FOR_A_COMMENT, PullRequests
    from steadyci.triage.report.survey import Survey

    env = terminal.with_repository(runtime.env, settings.repository)
    token = settings.github.token or terminal.find_token(env)
    runtime.report.mask(token)
    budget = Budget(settings.budget, settings.reserve)
    api = connect(settings.github._replace(token=token), runtime._replace(env=env), budget)
    stored = HistoryFile(settings.history, runtime.report.warning)
    survey = Survey(api, own_rules, settings.summary_jobs, runtime.report, stored.history)
    pulls = PullRequests(survey, settings.workflows, settings.identity, runtime.report)
    try:
        # A run's comment is about its whole pull request, whose other runs must be listed.
        with budget.holding((FOR_A_COMMENT * (3 if settings.run_id else 1)) if settings.comment else 0):
            if settings.pull_request:
                pull = survey.explainer.branches.pull(settings.pull_request)
                title, found = pulls.explain(pull)
            elif settings.run_id:
                title, found = f"Run {settings.run_id} of {api.repository}", survey.one_run(settings.run_id)
            else:
                title = f"Failed jobs of {api.repository} since {format_time(start)} UTC"
                found = survey.since(start, settings.workflows)
        if settings.comment and settings.pull_request:
            pulls.comment(pull, title, found)
        elif settings.comment:
            pulls.comment_on_listed(is_span=bool(settings.since))
        return title, found
    finally:
        runtime.report.output(requests=budget.used)
        stored.save(runtime.clock.now())


def _as_output(job: FailedJob) -> dict[str, object]:
    names = ("step", "workflow", "run_id", "attempt", "url", "passed_on_rerun") if job.run_id else ()
    found = job.origin
    why, new = origin.as_text(found.why), origin.first_new(found)
    failures = origin.listed(found)[:_MOST_LISTED]
    return {
        "name": job.name,
        **job.judgement._asdict(),
        **{name: getattr(job, name) for name in names},
        "origin": found.word,
        "why": f"{why.removesuffix('.')}: {new.text}" if new else why,
        "failures": list(map(origin.quote, failures)),
        "changed": [{"what": each.what, "from": each.before, "to": each.after} for each in found.changed],
    }


def _show(table: Table, report: Report) -> None:
    report.heading(table.title)
    # A terminal prints each link's address, so it has room for only one in a row.
    shown = [index for index, header in enumerate(table.headers) if header or report.on_runner]
    rows = [[row[index] for index in shown] for row in table.rows[: tally.MOST_ROWS]]
    report.table([table.headers[index] for index in shown], rows)
    if len(table.rows) > len(rows):
        report.paragraph(
            f"{len(table.rows) - len(rows)} more rows are in the output jobs and in the HTML report."
        )
