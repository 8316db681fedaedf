"""Runs the gate: reads the plan and the results, looks for a merge block, and reports the verdict."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Dependency, Failed, FaultList, Unavailable
from steadyci.core.markdown import Link
from steadyci.core.outage import GATE_UPSTREAM_TITLE, tagged_dependency
from steadyci.core.runtime import Runtime
from steadyci.core.text import did_you_mean, join_some, plural
from steadyci.gate import plan, results, verdict
from steadyci.gate.finding import show_doubts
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
        [(each.job.name, each.job.result, "yes" if each.passes else "no", each.rule) for each in verdicts],
    )
    faults = FaultList()
    counted = _count(settings, runtime, verdicts, faults)
    for failed in counted.failed:
        faults.add(Failed(f"{_name(failed.subject)} failed: {failed.reason}"))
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


def _name(subject: tuple[str, str]) -> str:
    return f"{subject[0]} ({subject[1]})"


def _describe(job: NeededJob) -> str:
    return f"{job.name} ({f'verdict {job.verdict}' if job.result == 'success' else job.result})"


def _count(
    settings: GateSettings, runtime: Runtime, verdicts: Sequence[JobVerdict], faults: FaultList
) -> ResultCount:
    nothing = verdict.count_results([], [])
    if not settings.plan_file:
        runtime.report.output(missing=[])
        return nothing
    if not os.path.lexists(settings.plan_file) and not all(each.passes for each in verdicts):
        runtime.report.paragraph("There is no plan, so no results were counted.")
        return nothing
    planned = plan.read(settings.plan_file, runtime.env)
    if not planned:
        runtime.report.warning(
            "The plan holds no pair, so no recipe was tested. kwok-classify's summary says why."
        )
    folder = results.read_folder(settings.results, runtime.env)
    for fault in folder.broken:
        faults.add(fault)
    if folder.ignored:
        runtime.report.warning(f"Not counted: {join_some(folder.ignored, 5)}.")
    counted = verdict.count_results(
        planned,
        (
            ReportedResult(r.pair, r.verdict, r.reason, attempt, job, r.dependency, r.doubts)
            for r, attempt, job in folder.filed
        ),
    )
    runtime.report.output(
        missing=[{"recipe": name, "deployer": deployer} for name, deployer in counted.missing]
    )
    runtime.report.paragraph(f"Passed: {counted.passed} of {plural(len(planned), 'planned pair')}.")
    rows = [(*each.subject, each.verdict, each.reason) for each in (*counted.failed, *counted.unavailable)]
    rows += [(*subject, "missing", "No result from this commit and run.") for subject in counted.missing]
    if rows:
        runtime.report.table(("Recipe", "Deployer", "Result", "Why"), rows[:_ROWS_SHOWN])
    if len(rows) > _ROWS_SHOWN:
        runtime.report.paragraph(f"And {len(rows) - _ROWS_SHOWN} more.")
    if doubts := show_doubts(runtime.report, {_name(each.subject): each.doubts for each in counted.doubted}):
        runtime.report.warning(
            f"{plural(len(counted.doubted), 'pair')} passed with {plural(len(doubts), 'doubt')}, about "
            f"{join_some(dict.fromkeys(each.object for each in doubts), 5)}. The summary lists them."
        )
    return counted


def _judge(verdicts: Sequence[JobVerdict], counted: ResultCount) -> Unavailable | None:
    """Raise what is wrong with the jobs and the count. If all of it is an outage, return that instead."""
    if verdict.only_outages(verdicts, counted):
        jobs = [each.job for each in verdicts if not each.passes and each.job.verdict == "unavailable"]
        names = [job.name for job in jobs] + [_name(each.subject) for each in counted.unavailable]
        first = counted.unavailable[0] if counted.unavailable else None
        down = Dependency(first.dependency) if first else tagged_dependency(jobs[0].reason)
        reason = (first or jobs[0]).reason.removesuffix(f" [{down.value}]")
        message = f"Only outages stand in the way: {join_some(names)}. {reason}"
        return Unavailable(down, message.strip())
    complaints = []
    if stopped := [_describe(each.job) for each in verdicts if not each.passes]:
        complaints.append(f"Needed jobs did not succeed: {join_some(stopped)}.")
    if counted.missing:
        complaints.append(
            f"No result for {plural(len(counted.missing), 'planned pair')}: "
            f"{join_some(map(_name, counted.missing))}. "
            "Check that their jobs ran and uploaded the results folder."
        )
    if complaints:
        # A job that is listed in allowed-skips gives run-rescue nothing to judge.
        upstream = bool(stopped) or any(each.job.result == "failure" for each in verdicts)
        # Nor does a green job that hid its failure, so that one is the gate's own error.
        upstream &= not any(each.job.result == "success" and not each.passes for each in verdicts)
        raise Failed(" ".join(complaints), title=GATE_UPSTREAM_TITLE if upstream else "")
    return None


def _check_block(settings: GateSettings, runtime: Runtime) -> None:
    label = settings.block_label
    issues = connect(settings.github, runtime).open_issues(label) if label else []
    links = [each.url for each in issues]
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
