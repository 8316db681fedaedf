"""Checks that the watch can see a stall and a recovery, and that jobs ask for pools that exist."""

import re
from collections.abc import Iterator

from steadyci.core.errors import Failed
from steadyci.doctor.checks import references
from steadyci.doctor.finding import Mistake, WorkflowFinding, split_fix, suggest
from steadyci.doctor.repository import Repository, Usage
from steadyci.doctor.workflow import WorkflowStep
from steadyci.runners.routes import Routes

_EXAMPLE = "examples/workflows/runner-watch.yml"
# GitHub allows 400 characters in a concurrency group: actions/runner WorkflowTemplateConverter.cs. Those of
# watch.yml hold the input `workflows` and up to 30 more. That of `explain` also holds a branch's name.
LONGEST_WORKFLOWS = 370
LONGEST_WORKFLOWS_TO_EXPLAIN = 270


def check(repository: Repository) -> Iterator[WorkflowFinding]:
    selections = repository.using("runner-select")
    if selections and not repository.using("queue-watch"):
        problem = "No workflow runs queue-watch, so runner-select will never see a stall."
        yield selections[0].warning(problem, f"Copy {_EXAMPLE}.")
    watches = repository.acting("queue-watch")
    if watches and not any(map(_has_canary, watches)):
        yield watches[0].error(
            "No job runs on the watch's canaries, so a stalled label is never seen to recover.",
            f"Call watch.yml as {_EXAMPLE} does, or add a job whose runs-on is a matrix of that output.",
        )
    for usage in repository.acting("queue-watch", "run-rescue"):
        if any(references.uses(usage.workflow, references.runs_on(usage.job))):
            yield _on_watched_label(usage, "a route that runner-select picks")
        if usage.step.called and usage.values.get("stay"):
            for data in (usage.workflow.data, usage.job.data):
                if "concurrency" in data:
                    problem = f"With this, a job of {usage.step.called} that polls holds up all later runs."
                    fix = "Remove it, as that workflow has groups of its own."
                    yield Mistake(data.line_of("concurrency"), problem, fix).in_file(usage.workflow.path)
    for workflow in repository.workflows:
        for call in workflow.ours:
            if call.command == "watch.yml":
                yield from (mistake.in_file(workflow.path) for mistake in _long_group(call))


def _long_group(call: WorkflowStep) -> Iterator[Mistake]:
    length = len(call.literal("workflows") or "")
    line = call.inputs.lines.get("workflows", call.line)
    lead = f"Input workflows has {length} characters, and is part of a concurrency group, which may have 400."
    fix = "Split the list between several jobs that call watch.yml, with at most {} characters in each."
    if length > LONGEST_WORKFLOWS:
        most = LONGEST_WORKFLOWS_TO_EXPLAIN if call.on("explain") else LONGEST_WORKFLOWS
        yield Mistake(line, f"{lead} GitHub will refuse the jobs of watch.yml.", fix.format(most))
    elif length > LONGEST_WORKFLOWS_TO_EXPLAIN and call.on("explain"):
        problem = f"{lead} A branch with a long name will get no explanation."
        yield Mistake(line, problem, fix.format(LONGEST_WORKFLOWS_TO_EXPLAIN), "warning")


def against_routes(usage: Usage, table: Routes) -> Iterator[WorkflowFinding]:
    if usage.step.command == "runner-select":
        yield from _selection(usage, table)
    job = usage.job
    labels = _distinctive([references.runs_on(job)] if job.call else job.labels)
    if usage.step.is_dry_run or (job.is_hosted and usage.step.command != "queue-watch"):
        return
    for name, route in table.by_name.items():
        if labels and labels == _distinctive(list(route.labels)):
            found = _on_watched_label(usage, f"{name}, which is a route of {table.path}")
            # A pool may fall back to GitHub's own runners, which seldom stall.
            yield found._replace(level="warning") if job.is_hosted else found


def _distinctive(labels: list[str]) -> set[str]:
    """Leave out the labels that GitHub gives every self-hosted runner, unless there are no others."""
    found = {label.lower() for label in labels if label}
    return found - {"self-hosted", "linux", "x64"} or found


def _on_watched_label(usage: Usage, label: str) -> WorkflowFinding:
    problem = f"The job {usage.job.id} runs on {label}, so it stalls together with what it should move."
    return usage.error(problem, "Run it on a label that is not watched, such as one of GitHub's.")


def _selection(usage: Usage, table: Routes) -> Iterator[WorkflowFinding]:
    pool = usage.values.get("pool")
    if not pool:
        return
    if pool not in table.pools:
        yield usage.error(f"{table.path} has no pool {pool}.", suggest(pool, table.pools))
        return
    try:
        if default := usage.values.get("default-route"):
            table.find(default, "default-route", pool)
    except Failed as fault:
        yield usage.error(*split_fix(fault.message), "default-route")
    several = [route.name for route in table.pools[pool] if len(route.labels) > 1]
    for job in usage.workflow.jobs.values():
        used = references.uses(usage.workflow, references.runs_on(job))
        if several and {use.output for use in used if use.step is usage.step} == {"label"}:
            problem = f"The job {job.id} runs on the output label, which is empty for the route {several[0]}."
            yield usage.error(problem, "Use the output runs_on, with `fromJSON`.")


def _has_canary(watch: Usage) -> bool:
    hands_outputs_on = watch.workflow.trigger("workflow_call").get("outputs")
    if watch.step.called or hands_outputs_on:
        return True
    for job in watch.workflow.jobs.values():
        takes_canaries = any(
            use.output == "canaries" for use in references.uses(watch.workflow, job.strategy)
        )
        if takes_canaries and re.search(r"\bmatrix\.", f"{job.data.get('runs-on')} {job.data.get('with')}"):
            return True
    return False
