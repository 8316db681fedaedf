"""Runs the gate: reads the plan and the results, looks for a merge block, and reports the verdict."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Dependency, Failed, FaultList, Unavailable
from steadyci.core.markdown import Link
from steadyci.core.outage import GATE_UPSTREAM_TITLE, tagged_dependency
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime
from steadyci.core.text import did_you_mean, join_some, plural
from steadyci.gate import plan, results, verdict
from steadyci.gate.finding import show_doubts
from steadyci.gate.pair import Pair
from steadyci.gate.verdict import JobVerdict, NeededJob, ReportedResult, ResultCount
from steadyci.github.session import GitHubAccess, connect

_ROWS_SHOWN = 100


class GateSettings(NamedTuple):
    needs: Sequence[NeededJob]
    allowed_skips: Sequence[str]
    allowed_failures: Sequence[str]
    plan_file: str
    results: str
    block_label: str
    github: GitHubAccess


def run(settings: GateSettings, runtime: Runtime) -> str:
    check_plan(settings.plan_file, settings.results)
    check_allowed(settings.needs, settings.allowed_skips, settings.allowed_failures)
    verdicts = [
        verdict.judge_job(job, settings.allowed_skips, settings.allowed_failures) for job in settings.needs
    ]
    runtime.report.table(
        ("Job", "Result", "Passes", "Rule"),
        [(job.name, job.result, "yes" if passes else "no", rule) for job, passes, rule in verdicts],
    )
    faults = FaultList()
    counted = _count(settings, runtime, verdicts, faults)
    for failed in counted.failed:
        faults.add(Failed(f"{_name(failed.pair)} failed: {failed.reason}"))
    outage = None
    with faults.collect():
        outage = _judge(verdicts, counted)
    try:
        with faults.collect():
            _check_block(settings, runtime)
    except Unavailable as block:
        if outage:
            runtime.report.warning(outage.message)
        outage = block
    _raise(runtime, faults, outage)
    planned = f", and {plural(counted.passed, 'planned pair')} passed" if settings.plan_file else ""
    return f"{plural(len(verdicts), 'job')} met the rules{planned}."


def check_plan(plan_file: str, results: str) -> None:
    if bool(plan_file) != bool(results):
        raise Failed("Give both plan-file and results, or neither: results are counted against the plan.")


def check_allowed(needs: Sequence[NeededJob], skips: Sequence[str], failures: Sequence[str]) -> None:
    known = [job.name for job in needs]
    for kind, allowed in (("skips", skips), ("failures", failures)):
        for name in allowed:
            if name not in known:
                hint = did_you_mean(name, known) or " Add it to the gate job's needs, or remove it."
                raise Failed(f"Input allowed-{kind} names {name!r}, which is not in needs.{hint}")


def _name(pair: Pair) -> str:
    return f"{pair.case} ({pair.deployer})"


def _describe(job: NeededJob) -> str:
    ending = f"verdict {job.verdict}" if job.result == "success" else job.result
    return f"{job.name} ({ending})"


def _count(
    settings: GateSettings, runtime: Runtime, verdicts: Sequence[JobVerdict], faults: FaultList
) -> ResultCount:
    report = runtime.report
    nothing = verdict.count_results([], [])
    if not settings.plan_file:
        report.output(missing=[])
        return nothing
    if not os.path.lexists(settings.plan_file) and not all(ruling.passes for ruling in verdicts):
        report.paragraph("There is no plan, so no results were counted.")
        return nothing
    planned = plan.read(settings.plan_file, runtime.env)
    if not planned:
        report.warning("The plan holds no pair, so no recipe was tested. kwok-classify's summary says why.")
    counted = verdict.count_results(planned, _read_results(settings.results, runtime, faults))
    report.output(missing=[pair.as_json() for pair in counted.missing])
    report.paragraph(f"Passed: {counted.passed} of {plural(len(planned), 'planned pair')}.")
    _list_what_did_not_pass(counted, report)
    _list_doubts(counted.doubted, report)
    return counted


def _read_results(path: str, runtime: Runtime, faults: FaultList) -> list[ReportedResult]:
    folder = results.read_folder(path, runtime.env)
    for fault in folder.broken:
        faults.add(fault)
    if folder.ignored:
        runtime.report.warning(f"Not counted: {join_some(folder.ignored, 5)}.")
    return [
        ReportedResult(
            result.pair, result.verdict, result.reason, attempt, job, result.dependency, result.doubts
        )
        for result, attempt, job in folder.filed
    ]


def _list_what_did_not_pass(counted: ResultCount, report: Report) -> None:
    rows = [(*result.pair, result.verdict, result.reason) for result in counted.failed + counted.unavailable]
    rows += [(*pair, "missing", "No result from this commit and run.") for pair in counted.missing]
    if rows:
        report.table(("Recipe", "Deployer", "Result", "Why"), rows[:_ROWS_SHOWN])
    if len(rows) > _ROWS_SHOWN:
        report.paragraph(f"And {len(rows) - _ROWS_SHOWN} more.")


def _list_doubts(doubted: Sequence[ReportedResult], report: Report) -> None:
    doubts = show_doubts(report, {_name(result.pair): result.doubts for result in doubted})
    if doubts:
        objects = dict.fromkeys(doubt.object for doubt in doubts)
        report.warning(
            f"{plural(len(doubted), 'pair')} passed with {plural(len(doubts), 'doubt')}, about "
            f"{join_some(objects, 5)}. The summary lists them."
        )


def _judge(verdicts: Sequence[JobVerdict], counted: ResultCount) -> Unavailable | None:
    """Raise what is wrong with the jobs and the count. If all of it is an outage, return that instead."""
    stopped = [ruling.job for ruling in verdicts if not ruling.passes]
    if verdict.only_outages(verdicts, counted):
        return _outage(stopped, counted.unavailable)
    complaints = []
    if stopped:
        complaints.append(f"Needed jobs did not succeed: {join_some(map(_describe, stopped))}.")
    if counted.missing:
        complaints.append(
            f"No result for {plural(len(counted.missing), 'planned pair')}: "
            f"{join_some(map(_name, counted.missing))}. "
            "Check that their jobs ran and uploaded the results folder."
        )
    if not complaints:
        return None
    # A job that is listed in allowed-skips gives run-rescue nothing to judge.
    has_job_to_judge = bool(stopped) or any(ruling.job.result == "failure" for ruling in verdicts)
    # Nor does a green job that hid its failure, so that one is the gate's own error.
    has_hidden_failure = any(job.result == "success" for job in stopped)
    is_upstream = has_job_to_judge and not has_hidden_failure
    raise Failed(" ".join(complaints), title=GATE_UPSTREAM_TITLE if is_upstream else "")


def _outage(stopped: Sequence[NeededJob], unavailable: Sequence[ReportedResult]) -> Unavailable:
    jobs = [job for job in stopped if job.verdict == "unavailable"]
    names = [job.name for job in jobs] + [_name(result.pair) for result in unavailable]
    if unavailable:
        reason = unavailable[0].reason
        down = Dependency(unavailable[0].dependency)
    else:
        reason = jobs[0].reason
        down = tagged_dependency(reason)
    reason = reason.removesuffix(f" [{down.value}]")
    return Unavailable(down, f"Only outages stand in the way: {join_some(names)}. {reason}".strip())


def _check_block(settings: GateSettings, runtime: Runtime) -> None:
    label = settings.block_label
    issues = connect(settings.github, runtime).open_issues(label) if label else []
    links = [issue.url for issue in issues]
    runtime.report.output(blocked_by=links)
    for issue in issues:
        runtime.report.paragraph("Blocked by", Link(f"issue {issue.number}", issue.url), issue.title)
    if issues:
        raise Unavailable(
            Dependency.MERGE_BLOCK,
            f"Merges are blocked while an issue labelled {label!r} is open: {join_some(links)}.",
            probe={"label": label},
        )


def _raise(runtime: Runtime, faults: FaultList, outage: Unavailable | None) -> None:
    """A failure comes before an outage, so that waiting is never offered as the cure for one."""
    if outage and faults.errors:
        runtime.report.warning(outage.message)
    faults.raise_any()
    if outage:
        raise outage
