"""Suggests `retry` for the loops and actions that repeat a command, where it would be safe."""

import re
from collections.abc import Iterator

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


def find(workflow: Workflow) -> Iterator[Suggestion]:
    for step in (step for job in workflow.jobs.values() for step in job.steps if not step.command):
        if _AFTER_A_FAILURE.search(step.condition) or _TEARDOWN.search(str(step.data.get("name", ""))):
            continue
        found = []
        if _RETRY_ACTION.fullmatch(step.uses) and step.text("command"):
            found = [(step.line, step.text("command"), "Replace the step with this one.")]
        elif re.search(r"\b(ba)?sh\b", str(step.data.get("shell", "bash"))):
            first = step.data.line_of("run") + ("\n" in step.script)
            advice = "Replace the loop with this step, and pass it any variables of the script through `env`."
            found = [(first + offset, command, advice) for offset, command in retry_loops.find(step.script)]
        for line, command, advice in found:
            if not _TEARDOWN.search(command):
                yield _suggestion(workflow, step, line, command, f"{advice} {_DIFFERENCE}")


def _suggestion(workflow: Workflow, step: WorkflowStep, line: int, command: str, advice: str) -> Suggestion:
    kept = ("if", "continue-on-error", "timeout-minutes")
    before: dict[str, object] = {name: step.data[name] for name in kept if name in step.data}
    variables = {name: value for name, value in mapping(step.data.get("env")).items() if "${{" in str(value)}
    written = [str(name) for name in mapping(step.data.get("env")) if name not in variables]
    if variables:
        before["env"] = {str(name): str(value) for name, value in variables.items()}
    if written:  # A value that is written out could be a secret, so it is not repeated.
        advice += f" Copy {', '.join(written)} from the old step's `env`."
    if step.on("continue_on_error"):
        before["continue-on-error"] = step.inputs.get("continue_on_error")
    timeouts = (step.text(f"timeout_{unit}") + unit[0] for unit in ("minutes", "seconds"))
    timeout = next((each for each in timeouts if each[:-1]), "")
    inputs = {
        "run": command + "\n" * ("\n" in command),
        "working-directory": str(step.data.get("working-directory", "")),
        "timeout": timeout,
        "retry-on": "outage, timeout" if timeout else "",
        "between": step.text("on_retry_command"),
    }
    what = f"A retry of `{shorten(one_line(command.replace(chr(92), ' ')), 60)}`"
    paste = step_text("retry", before, {name: value for name, value in inputs.items() if value})
    return Suggestion("retry", workflow.path, line, what, advice, paste)
