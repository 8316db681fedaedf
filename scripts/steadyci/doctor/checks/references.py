"""Follows the expressions that carry our outputs to other steps and jobs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from steadyci.doctor import reusable
from steadyci.doctor.finding import Mistake, suggest
from steadyci.doctor.workflow import Workflow, WorkflowJob, WorkflowStep, mapping

_NEEDED = re.compile(r"(?<![\w.])needs\.([\w-]+)\.outputs\.([\w-]+)")
_OF_STEP = re.compile(r"(?<![\w.])steps\.([\w-]+)\.outputs\.([\w-]+)")


class Use(NamedTuple):
    """`reference` is the text `needs.job.outputs.name`, which leads to `step`'s `output`."""

    reference: str
    job: WorkflowJob
    step: WorkflowStep
    output: str


def uses(workflow: Workflow, text: str) -> Iterator[Use]:
    """Yield the outputs of ours that a text takes from other jobs."""
    for found in _NEEDED.finditer(text):
        source = workflow.jobs.get(found[1])
        if source and (origin := _OF_STEP.search(str(source.outputs.get(found[2])))):
            for step in source.ours:
                if step.id == origin[1]:
                    yield Use(found[0], source, step, origin[2].lower())


def runs_on(job: WorkflowJob) -> str:
    """Return a job's runner as text, which a call of our workflow gives as an input."""
    return job.call.text("runs-on") if job.call else " ".join(job.labels)


def check(workflow: Workflow, job: WorkflowJob) -> Iterator[Mistake]:
    yield from _dangling_steps(job)
    yield from _dangling_jobs(workflow, job)
    yield from _runner(workflow, job)
    yield from _matrix_of_text(workflow, job)
    yield from _empty_matrix(workflow, job)
    for step in job.ours:
        from_elsewhere = any(use.output == "lease_file" for use in uses(workflow, step.text("lease-file")))
        if from_elsewhere and job.is_hosted and not step.text("name"):
            problem = "The lease file stays on the runner of the job that wrote it."
            yield Mistake(step.line, problem, "Hand over the output `name`, and give it as the input name.")


def _dangling_steps(job: WorkflowJob) -> Iterator[Mistake]:
    """GitHub reads a reference to nothing as empty text."""
    if not job.ours:
        return
    ids: list[str] = []
    for step in job.steps:
        if step.command:
            for name in _unknown_ids(f"{step.inputs} {step.condition}", ids):
                yield Mistake(step.line, f"No step before this one has the id {name}.", suggest(name, ids))
        if step.id:
            ids.append(step.id.lower())
    for key, value in job.outputs.items():
        for name in _unknown_ids(str(value), ids):
            line = job.outputs.line_of(key)
            yield Mistake(line, f"No step of the job {job.id} has the id {name}.", suggest(name, ids))


def _unknown_ids(text: str, ids: list[str]) -> list[str]:
    return [name for name, _ in _OF_STEP.findall(text) if name.lower() not in ids]


def _dangling_jobs(workflow: Workflow, job: WorkflowJob) -> Iterator[Mistake]:
    for name, output in _NEEDED.findall(job.source):
        source = workflow.jobs.get(name)
        if not (source and source.ours):
            continue
        called = reusable.workflows().get(source.call.command) if source.call else None
        declared = reusable.declared(called, "outputs") if called else source.outputs
        outputs = [str(key).lower() for key in declared]
        if name.lower() not in map(str.lower, job.needs):
            problem = f"The job {job.id} reads an output of {name}, which it does not need."
            yield Mistake(job.line, problem, f"Add {name} to its `needs`.")
        elif output.lower() not in outputs:
            yield Mistake(job.line, f"The job {name} has no output {output}.", suggest(output, outputs))


def _runner(workflow: Workflow, job: WorkflowJob) -> Iterator[Mistake]:
    text = runs_on(job)
    line = (job.call.inputs if job.call else job.data).line_of("runs-on")
    for use in uses(workflow, text):
        parsed = re.search(rf"(?i)fromJSON\([^)]*{re.escape(use.reference)}", text)
        if use.output == "runs_on" and not parsed:
            fix = f"Write `${{{{ fromJSON({use.reference}) }}}}`."
            yield Mistake(
                line,
                "The output runs_on is a JSON list, so this job would wait for a label that no runner has.",
                "Pass runner-select's output `label`." if job.call else fix,
            )
        elif use.output == "label" and parsed:
            yield Mistake(line, "The output label is plain text, not JSON.", "Remove `fromJSON`.")


def _matrix_of_text(workflow: Workflow, job: WorkflowJob) -> Iterator[Mistake]:
    matrix = mapping(job.data.get("strategy")).get("matrix")
    axes = matrix.values() if isinstance(matrix, dict) else [matrix]
    for axis in axes:
        if isinstance(axis, str) and "fromjson" not in axis.lower():
            for use in uses(workflow, axis):
                problem = f"The matrix of {job.id} gets text where it needs a list."
                yield Mistake(job.line, problem, f"Write `${{{{ fromJSON({use.reference}) }}}}`.")


def _empty_matrix(workflow: Workflow, job: WorkflowJob) -> Iterator[Mistake]:
    for use in uses(workflow, job.strategy):
        if not (kind := re.match(r"tier\d(?=_)|canaries", use.output)):
            continue
        flag = f"has_{kind[0]}"
        flags = [name for name, value in use.job.outputs.items() if f".outputs.{flag}" in str(value)]
        references = [use.reference, *(f"needs.{use.job.id}.outputs.{name}" for name in flags)]
        # Every output is text, and the text 'false' is true unless it is compared or parsed.
        guard = f"(?:{'|'.join(map(re.escape, references))})"
        if not re.search(rf"(?i){guard}\s*[!=]=|[!=]=\s*{guard}|fromJSON\(\s*{guard}\s*\)", job.condition):
            yield Mistake(
                job.line,
                f"The matrix of {job.id} can be empty, which GitHub treats as an error.",
                f"Output {flag} from {use.job.id}, and add "
                f"`if: needs.{use.job.id}.outputs.{(flags or [flag])[0]} == 'true'`.",
            )
