"""Checks the `workflow_run` trigger, which GitHub accepts in silence when it names no workflow."""

import re
from collections.abc import Iterator

from steadyci.doctor.finding import Mistake, WorkflowFinding, suggest
from steadyci.doctor.repository import Repository, Usage
from steadyci.doctor.workflow import Workflow, names

# The names are filter patterns. See https://github.com/github/docs/pull/37022.
_PATTERN_PART = re.compile(r"\\.|\*+|\[[\w-]+\]|.", re.DOTALL)
_GITHUBS_OWN = ("CodeQL", "Dependabot Updates", "pages-build-deployment")  # They need no file.


def check(repository: Repository) -> Iterator[WorkflowFinding]:
    if len(repository.workflows) < len(repository.file_names):
        return  # One that could not be read may have any name.
    for workflow in repository.workflows:
        usages = [usage for usage in repository.usages if usage.workflow is workflow]
        if usages and "workflow_run" in workflow.events:
            problems = list(_wrong_names(workflow, repository.workflows))
            if not problems:
                for usage in usages:
                    problems += _unheard(usage, repository.workflows)
            yield from (problem.in_file(workflow.path) for problem in problems)


def _matches(pattern: str, name: str, flags: int = 0) -> bool:
    def translate(part: str) -> str:
        if part[0] == "*":
            return ".*"
        is_operator = part in ("?", "+") or (part[0] == "[" and len(part) > 1)
        return part if is_operator else re.escape(part[-1])

    try:
        return bool(re.fullmatch("".join(map(translate, _PATTERN_PART.findall(pattern))), name, flags))
    except re.error:
        return False


def escape(name: str) -> str:
    return re.sub(r"[*?+\[\]\\]|^!", r"\\\g<0>", name)


def _wrong_names(workflow: Workflow, workflows: list[Workflow]) -> Iterator[Mistake]:
    trigger = workflow.trigger("workflow_run")
    line = trigger.line_of("workflows")
    for pattern in names(trigger.get("workflows")):
        known = [*_GITHUBS_OWN, *(flow.name for flow in workflows)]
        if pattern.startswith("!") or any(_matches(pattern, name) for name in known):
            continue
        meant = [flow.name for flow in workflows if pattern in (flow.name, flow.file_name, flow.path)]
        near = [flow.name for flow in workflows if _matches(pattern, flow.name, re.IGNORECASE)]
        problem = f"workflow_run names {pattern!r}, which matches no workflow's `name`."
        if meant or near:
            fix = f"Write '{escape((meant or near)[0])}'."
            yield Mistake(line, problem, fix, "error" if meant else "warning")
        else:
            yield Mistake(line, problem, suggest(pattern, [flow.name for flow in workflows]))


def _unheard(usage: Usage, workflows: list[Workflow]) -> Iterator[Mistake]:
    if usage.step.command not in ("run-rescue", "queue-watch"):
        return
    trigger = usage.workflow.trigger("workflow_run")
    patterns = names(trigger.get("workflows"))
    for flow in workflows:
        is_listed = flow.file_name in (usage.values.get("workflows") or ())
        if is_listed and patterns and not any(_matches(pattern, flow.name) for pattern in patterns):
            yield Mistake(
                trigger.line_of("workflows"),
                f"workflow_run does not name {flow.file_name}, so its runs wait for a schedule.",
                f"Add '{escape(flow.name)}' to its `workflows`.",
                "warning",
            )
    if usage.step.command == "run-rescue":
        wanted, what = ["completed"], "a failed run"
    elif usage.values.get("stay"):
        wanted, what = ["requested", "in_progress"], "a stuck job"
    else:
        return
    types = names(trigger.get("types"))
    if types and (missing := [name for name in wanted if name not in types]):
        problem = f"With these types, {what} waits for a schedule."
        yield Mistake(trigger.line_of("types"), problem, f"Add {' and '.join(missing)}.", "warning")
