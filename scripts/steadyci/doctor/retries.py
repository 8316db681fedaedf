"""Suggests `retry` for the loops and actions that repeat a command, where it would be safe."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from steadyci.core.text import one_line, shorten
from steadyci.doctor import retry_loops
from steadyci.doctor.suggestions import Suggestion, step_text
from steadyci.doctor.workflow import Workflow, WorkflowStep, mapping

_RETRY_ACTION = re.compile(r"[^/.]+/[^/]*retry[^/]*")
# A teardown must be tried again whatever its error was, or it leaves resources behind.
_TEARDOWN = re.compile(r"(?i)destroy|delete|tear.?down|clean.?up|uninstall|terminate|deprovision|\bdown\b")
_AFTER_A_FAILURE = re.compile(r"always\(|failure\(|cancelled\(")
_DIFFERENCE = (
    "Today any failure is repeated. This step repeats only an outage, and fails at once on anything else; "
    "add `retry-on: any` to keep repeating the rest."
)


class _Repeat(NamedTuple):
    line: int
    command: str
    advice: str


def find(workflow: Workflow) -> Iterator[Suggestion]:
    for step in workflow.steps:
        if step.command:
            continue
        if _AFTER_A_FAILURE.search(step.condition) or _TEARDOWN.search(str(step.data.get("name", ""))):
            continue
        for repeat in _repeats(step):
            if not _TEARDOWN.search(repeat.command):
                yield _suggestion(workflow, step, repeat)


def _repeats(step: WorkflowStep) -> Iterator[_Repeat]:
    if _RETRY_ACTION.fullmatch(step.uses) and step.text("command"):
        yield _Repeat(step.line, step.text("command"), "Replace the step with this one.")
    elif re.search(r"\b(ba)?sh\b", str(step.data.get("shell", "bash"))):
        first_line = step.data.line_of("run")
        if "\n" in step.script:  # A block starts below its key.
            first_line += 1
        advice = "Replace the loop with this step, and pass it any variables of the script through `env`."
        for offset, command in retry_loops.find(step.script):
            yield _Repeat(first_line + offset, command, advice)


def _suggestion(workflow: Workflow, step: WorkflowStep, repeat: _Repeat) -> Suggestion:
    advice = f"{repeat.advice} {_DIFFERENCE}"
    kept = ("if", "continue-on-error", "timeout-minutes")
    before: dict[str, object] = {name: step.data[name] for name in kept if name in step.data}
    env = mapping(step.data.get("env"))
    if expressions := {str(name): str(value) for name, value in env.items() if "${{" in str(value)}:
        before["env"] = expressions
    # A value that is written out could be a secret, so it is not repeated.
    if written_out := [str(name) for name, value in env.items() if "${{" not in str(value)]:
        advice += f" Copy {', '.join(written_out)} from the old step's `env`."
    if step.on("continue_on_error"):
        before["continue-on-error"] = step.inputs.get("continue_on_error")
    shown = shorten(one_line(repeat.command.replace("\\", " ")), 60)
    paste = step_text("retry", before, _inputs(step, repeat.command))
    return Suggestion("retry", workflow.path, repeat.line, f"A retry of `{shown}`", advice, paste)


def _inputs(step: WorkflowStep, command: str) -> dict[str, str]:
    timeout = _timeout(step)
    inputs = {
        "run": f"{command}\n" if "\n" in command else command,
        "working-directory": str(step.data.get("working-directory", "")),
        "timeout": timeout,
        "retry-on": "outage, timeout" if timeout else "",
        "between": step.text("on_retry_command"),
    }
    return {name: value for name, value in inputs.items() if value}


def _timeout(step: WorkflowStep) -> str:
    if minutes := step.text("timeout_minutes"):
        return f"{minutes}m"
    if seconds := step.text("timeout_seconds"):
        return f"{seconds}s"
    return ""
