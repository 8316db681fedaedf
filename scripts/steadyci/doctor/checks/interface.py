"""Checks a step against its action's declaration, and a call against its workflow's.

GitHub lets an action's unknown input, its missing one and its unknown output pass.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from steadyci.core.command import Command
from steadyci.core.errors import Failed
from steadyci.doctor import reusable
from steadyci.doctor.finding import Mistake, split_fix, suggest
from steadyci.doctor.workflow import WorkflowJob, WorkflowStep, mapping

# It runs a command's own checks on the values that are known, given the names of the inputs that were set.
Validate = Callable[[Command, Mapping[str, Any], frozenset[str]], Iterable[Failed]]

_TYPES = {"boolean": (bool,), "number": (int, float)}


def check(job: WorkflowJob, commands: Mapping[str, Command], validate: Validate) -> Iterator[Mistake]:
    if job.call:
        yield from _call(job, job.call)
    for step in reusable.steps_of(job):
        if step.command not in commands:
            yield Mistake(step.line, f"There is no action {step.command}.", suggest(step.command, commands))
            continue
        command = commands[step.command]
        problems = list(_inputs(step, command))
        yield from problems
        if not problems:  # A misspelt input would show again, as one that is missing.
            yield from _together(job, step, command, validate)
        outputs = [output.name for output in command.all_outputs]
        used = re.findall(rf"\bsteps\.{re.escape(step.id)}\.outputs\.([\w-]+)", job.source)
        for name in dict.fromkeys(used):
            if name.lower() not in outputs:
                yield Mistake(step.line, f"{step.command} has no output {name}.", suggest(name, outputs))


def values(step: WorkflowStep, command: Command) -> dict[str, Any]:
    """Return the inputs as the command parses them. One that is an expression or unusable is left out."""
    found = {}
    for declared in command.inputs:
        if (text := step.literal(declared.name)) is not None:
            with contextlib.suppress(ValueError):
                found[declared.name] = declared.parse(text or declared.default)
    return found


def _inputs(step: WorkflowStep, command: Command) -> Iterator[Mistake]:
    by_name = {declared.name: declared for declared in command.inputs}
    for key, value in step.inputs.items():
        name, line = str(key), step.inputs.line_of(key)
        declared = by_name.get(name.lower())
        if not declared:
            yield Mistake(line, f"{step.command} has no input {name}.", suggest(name, by_name))
        elif isinstance(value, (list, dict)):
            yield _not_text(line, name)
        elif step.literal(name) and declared.secret:
            yield _written_out(line, f"input {name}")
        elif text := step.literal(name):
            try:
                declared.parse(text)
            except ValueError as error:
                yield Mistake(line, f"The input {name} is not usable: {error}.", "Correct it.")
    for declared in command.inputs:
        if declared.required and not step.text(declared.name):
            yield _missing(step.line, step.called or step.command, declared.name)


def _together(
    job: WorkflowJob, step: WorkflowStep, command: Command, validate: Validate
) -> Iterator[Mistake]:
    if job.needs and re.fullmatch(r"(?i)\$\{\{\s*toJSON\(\s*needs\s*\)\s*\}\}", step.text("needs")):
        inputs = mapping(None)
        inputs.update(step.inputs, needs=json.dumps({name: {"result": "success"} for name in job.needs}))
        step = step._replace(inputs=inputs)
    given = [
        declared for declared in command.inputs if step.text(declared.name) not in ("", declared.default)
    ]
    secrets = {declared.name: "hidden" for declared in given if declared.secret}
    given_names = frozenset(declared.name for declared in given)
    for fault in validate(command, values(step, command) | secrets, given_names):
        yield Mistake(step.line, *split_fix(fault.message))


def _call(job: WorkflowJob, call: WorkflowStep) -> Iterator[Mistake]:
    called = reusable.workflows().get(call.command)
    if not called:
        fix = suggest(call.command, reusable.workflows())
        yield Mistake(call.line, f"There is no reusable workflow {call.command}.", fix)
        return
    declared = reusable.declared(called, "inputs")
    for key, value in call.inputs.items():
        name, line = str(key), call.inputs.line_of(key)
        kind = mapping(declared.get(name.lower())).get("type")
        if not kind:
            yield Mistake(line, f"{call.command} has no input {name}.", suggest(name, declared))
        elif isinstance(value, (list, dict)):
            yield _not_text(line, name)
        elif kind in _TYPES and call.literal(name) and type(value) not in _TYPES[kind]:
            yield Mistake(line, f"The input {name} must be a {kind}.", "Write one, without quotes.")
    for name, declaration in declared.items():
        if declaration.get("required") and not call.text(name):
            yield _missing(call.line, call.command, name)
    for message in reusable.refusals(call):
        yield Mistake(call.line, *split_fix(message))
    secrets, passed = reusable.declared(called, "secrets"), mapping(job.data.get("secrets"))
    for key, value in passed.items():
        line = passed.line_of(key)
        if str(key).lower() not in secrets:
            yield Mistake(line, f"{call.command} has no secret {key}.", suggest(str(key), secrets))
        elif value and "${{" not in str(value):
            yield _written_out(line, f"secret {key}")


def _missing(line: int, user: str, name: str) -> Mistake:
    return Mistake(line, f"{user} needs the input {name}.", f"Add `{name}:` under `with:`.")


def _not_text(line: int, name: str) -> Mistake:
    return Mistake(line, f"The input {name} is not text.", "Separate a list's items with commas.")


def _written_out(line: int, what: str) -> Mistake:
    return Mistake(line, f"The {what} is written out in the file.", "Revoke it, and use a secret.")
