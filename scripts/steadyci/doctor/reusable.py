"""Our reusable workflows, read from the real files, and the steps that a call of one stands for."""

import functools
import os
import re
from collections.abc import Iterator, Mapping

from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map
from steadyci.doctor import conditions, workflow
from steadyci.doctor.workflow import Workflow, WorkflowJob, WorkflowStep, mapping

_HERE = os.path.dirname(os.path.realpath(__file__))
_IN_WHEEL = os.path.join(_HERE, "workflows")  # pyproject.toml has the build copy them here.
_IN_CHECKOUT = os.path.normpath(os.path.join(_HERE, "../../../.github/workflows"))
_INPUT = re.compile(r"\$\{\{\s*inputs\.([\w-]+)\s*\}\}")
_REFUSAL = re.compile(r'echo "::error::(.*)"\nexit 1\n')


@functools.cache
def workflows() -> Mapping[str, Workflow]:
    """Return the workflows that can be called, by their file names."""
    folder = _IN_WHEEL if os.path.isdir(_IN_WHEEL) else _IN_CHECKOUT
    paths = (os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.endswith(".yml"))
    found = (workflow.parse(Fields.read(path), lambda folder: folder == ".steadyci") for path in paths)
    return {flow.file_name: flow for flow in found if "workflow_call" in flow.events}


def declared(called: Workflow, section: str) -> dict[str, Map]:
    """Return a workflow's `inputs`, `secrets` or `outputs`."""
    listed = mapping(called.trigger("workflow_call").get(section))
    return {str(name).lower(): mapping(declaration) for name, declaration in listed.items()}


def steps_of(job: WorkflowJob) -> list[WorkflowStep]:
    """Return the steps of ours that a job runs, whether its own or those of the workflow that it calls."""
    return [step for _, step in expand(job.call)] if job.call else job.ours


def expand(call: WorkflowStep) -> Iterator[tuple[WorkflowJob, WorkflowStep]]:
    """Yield our steps that a call can run, with the caller's inputs and lines, each with its job."""
    texts = _texts(call)

    def substitute(value: object) -> str:
        return _INPUT.sub(lambda found: texts[found[1]], str(value))

    for job, step, _ in _reachable(call):
        if not step.command:
            continue
        inputs, data = Map(call.line), Map(job.line)
        for name, value in step.inputs.items():
            inputs[name] = substitute(value)
            if source := _INPUT.fullmatch(str(value)):
                inputs.lines[name] = call.inputs.lines.get(source[1], call.line)
        data.update({**job.data, "runs-on": substitute(job.data.get("runs-on", ""))})
        yield job._replace(data=data), step._replace(line=call.line, inputs=inputs, called=call.command)


def refusals(call: WorkflowStep) -> Iterator[str]:
    """Yield the errors with which the workflow's own scripts would refuse a call's inputs."""
    for _, step, is_certain in _reachable(call):
        if is_certain and (found := _REFUSAL.fullmatch(step.script)):
            yield found[1]


def _texts(call: WorkflowStep) -> dict[str, str]:
    """Return each input of the called workflow, as the call gives it or else by default."""
    called = workflows().get(call.command)
    if not called:
        return {}
    texts = {}
    for name, declaration in declared(called, "inputs").items():
        is_given = call.inputs.get(name) is not None
        texts[name] = call.text(name) if is_given else str(declaration.get("default", ""))
    return texts


def _reachable(call: WorkflowStep) -> Iterator[tuple[WorkflowJob, WorkflowStep, bool]]:
    """Yield the steps that a call's inputs do not rule out, and whether each one's `if` surely holds."""
    called = workflows().get(call.command)
    if not called:
        return
    known = _known_inputs(call, called)
    jobs = called.jobs.values()
    off = {job.id for job in jobs if conditions.holds(job.condition, "success", known) is False}
    for job in jobs:
        status: conditions.Status = "skipped" if off & called.upstream(job) else "success"
        if conditions.holds(job.condition, status, known) is False:
            continue
        for step in job.steps:
            runs = conditions.holds(step.condition, "success", known)
            if runs is not False:
                yield job, step, bool(runs)


def _known_inputs(call: WorkflowStep, called: Workflow) -> dict[str, object]:
    """Return the inputs as a condition sees them."""
    declarations = declared(called, "inputs")
    known: dict[str, object] = {}
    for name, text in _texts(call).items():
        kind = declarations[name].get("type")
        if "${{" in text or kind == "number":
            continue
        known[f"inputs.{name}"] = (text.lower() == "true") if kind == "boolean" else text.lower()
    return known
