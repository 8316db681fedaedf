"""Writes what `triage` has read: the step's outputs, its log and summary, and the HTML report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.core import files
from steadyci.core.report import Report
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import CHANGE, OUTAGE, UNREAD
from steadyci.triage.history import origin
from steadyci.triage.history.survey_result import SurveyResult
from steadyci.triage.report import chart, page, pull_request, tally, trends
from steadyci.triage.report.tally import Table

_MOST_LISTED = 100


class Span(NamedTuple):
    start: float
    end: float


class ReportScope(NamedTuple):
    """What was asked for. Only a survey has a `span`."""

    title: str
    span: Span | None = None
    is_pull_request: bool = False
    has_base_log: bool = False


def write(subject: ReportScope, found: SurveyResult, report: Report, page_path: str) -> str:
    """Return the reason for the step's verdict."""
    jobs = [_quoting_new(job) for job in found.jobs]
    _set_outputs(jobs, found.sampled, report)
    headline = tally.headline(jobs)
    report.heading(subject.title)
    report.summarize(headline)  # The log ends with it.
    for gap in found.gaps:
        report.warning(gap)
        report.summarize(gap)
    for note in found.notes:
        report.paragraph(note)

    if found.falls:
        pull_request.show_falls(found.falls, report)

    drawing, tables = None, []
    if jobs and subject.span:
        drawing = chart.count(jobs, subject.span.start, subject.span.end)
        _show(chart.as_table(drawing), report)
    if subject.span:
        tables = tally.overview(jobs, trends.tables(found))
    elif jobs:
        tables = [tally.each_job(jobs)]
    if not subject.is_pull_request:
        for table in tables:
            _show(table, report)
    if jobs and _shows_origins(subject, jobs):
        pull_request.show(jobs, report)
        tables.append(tally.each_origin(jobs))

    if page_path:
        html = page.render(subject.title, headline, found.remarks, drawing, tables)
        files.write_atomic(page_path, html.encode(errors="replace"))
        report.info(f"\nWrote {page_path}.")
    return f"{headline} Not everything was read." if found.sampled else headline


def _quoting_new(job: FailedJob) -> FailedJob:
    """Return the job with its first new failure as the evidence, if it also has old ones."""
    new = origin.first_new(job.origin)
    return replace(job, line=new.line, evidence=new.text) if new else job


def _shows_origins(subject: ReportScope, jobs: Sequence[FailedJob]) -> bool:
    """A survey has tables for them, and shows no single job's."""
    if subject.span:
        return False
    return subject.is_pull_request or subject.has_base_log or tally.has_origins(jobs)


def _set_outputs(jobs: Sequence[FailedJob], sampled: bool, report: Report) -> None:
    report.output(
        jobs=[_as_output(job) for job in jobs],
        outages=len(tally.with_cause(jobs, OUTAGE)),
        changes=len(tally.with_cause(jobs, CHANGE)),
        unread=len(tally.with_cause(jobs, UNREAD)),
        sampled=sampled,
    )


def _as_output(job: FailedJob) -> dict[str, object]:
    fields = ["name", "cause", "rule", "dependency", "line", "evidence"]
    if job.run_id:
        fields += ["step", "workflow", "run_id", "attempt", "url", "passed_on_rerun"]
    why = origin.as_text(job.origin.why)
    if new := origin.first_new(job.origin):
        why = f"{why.removesuffix('.')}: {new.text}"
    return {
        **{field: getattr(job, field) for field in fields},
        "origin": job.origin.word,
        "why": why,
        "failures": [origin.quote(failure) for failure in origin.listed(job.origin)[:_MOST_LISTED]],
        "changed": [
            {"what": change.what, "from": change.before, "to": change.after} for change in job.changed
        ],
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
