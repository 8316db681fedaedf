"""Checks that a gate exists, counts every test, and cannot be skipped. GitHub takes a skip for a pass."""

from collections.abc import Iterator

from steadyci.doctor import conditions
from steadyci.doctor.conditions import Status
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import Workflow, WorkflowJob

_WHEN: dict[Status, str] = {
    "failure": "a job fails",
    "cancelled": "the run is cancelled",
    "skipped": "a job is skipped",
}


def check(workflow: Workflow) -> Iterator[Mistake]:
    gates = [job for job in workflow.jobs.values() if job.using("gate")]
    classifying = {job.id for job in workflow.jobs.values() if job.using("kwok-classify")}
    counted = [job for job in workflow.jobs.values() if classifying & {job.id, *workflow.upstream(job)}]
    guards_merges = {"pull_request", "pull_request_target", "merge_group"} & set(workflow.events)
    if guards_merges and not gates and len(counted) > len(classifying):
        yield Mistake(
            counted[0].line,
            "This workflow has no gate, and GitHub counts a skipped job as passed.",
            "Add a job with `if: always()` that needs the others and uses the gate action, and require it.",
        )
    if not gates:
        return
    for gate in gates:
        yield from _escapes(workflow, gate)
    for job in counted:
        is_after_gate = any(gate.id in (job.id, *workflow.upstream(job)) for gate in gates)
        if not is_after_gate and not any(job.id in gate.needs for gate in gates):
            problem = f"The gate does not count the job {job.id}."
            yield Mistake(gates[0].line, problem, f"Add {job.id} to its `needs`.")


def _escapes(workflow: Workflow, gate: WorkflowJob) -> Iterator[Mistake]:
    if when := _skipped_when(workflow, gate):
        fix = "Give its job `if: always()` and nothing more, and its step no `if`."
        yield Mistake(gate.line, f"The gate is skipped, and so passes, when {when}.", fix)
    for step in gate.using("gate"):
        is_read = step.id and f"steps.{step.id}." in str(gate.data.get("steps"))
        if step.data.get("continue-on-error") is True and not is_read:
            problem = "The gate's job passes whatever its verdict is."
            yield Mistake(step.data.line_of("continue-on-error"), problem, "Remove continue-on-error.")


def _skipped_when(workflow: Workflow, gate: WorkflowJob) -> str:
    may_skip = any(workflow.jobs[name].condition for name in workflow.upstream(gate))
    for status, when in _WHEN.items():
        if status == "skipped" and not may_skip:
            continue
        for name in gate.needs or [""]:
            known = {f"needs.{name.lower()}.result": status, "needs.*.result": [status]}
            steps = [conditions.holds(step.condition, "success", known) for step in gate.using("gate")]
            if conditions.holds(gate.condition, status, known) is False or set(steps) == {False}:
                return when
    return ""
