"""Checks that every rented machine is deleted, however its job ends."""

from collections.abc import Iterator, Mapping

from steadyci.core.command import Command
from steadyci.doctor import conditions
from steadyci.doctor.conditions import Status
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import Workflow, WorkflowJob, WorkflowStep

_ENDINGS: dict[Status, str] = {"success": "a success", "failure": "a failure", "cancelled": "a cancel"}
_ADD = "Add a brev-cleanup step with `if: always()` and the machine's `name`, or use the Brev action."


def check(workflow: Workflow, job: WorkflowJob, commands: Mapping[str, Command]) -> Iterator[Mistake]:
    for step in job.steps:
        if step.command in commands and commands[step.command].last_step and "timeout-minutes" in step.data:
            yield Mistake(
                step.data.line_of("timeout-minutes"),
                "A step's timeout-minutes also ends the cleanup inside the action, so the machine bills on.",
                "Use the input timeout, and move timeout-minutes to the job.",
            )
    for step in job.using("brev-provision"):
        cleanups = list(_cleanups(workflow, job, step))
        missed = " or ".join(
            ending
            for status, ending in _ENDINGS.items()
            if not any(_runs(owner, cleanup, job, step, status) for owner, cleanup in cleanups)
        )
        if missed:
            problem = f"This machine has no cleanup that runs after {missed}, so it would bill on."
            yield Mistake(step.line, problem, _ADD)


def _cleanups(
    workflow: Workflow, job: WorkflowJob, provision: WorkflowStep
) -> Iterator[tuple[WorkflowJob, WorkflowStep]]:
    """Yield the later cleanups that may be for this machine. A sweep spares the machines of a live run."""
    for step in filter(_has_target, job.steps[job.steps.index(provision) :]):
        named = [other for other in job.using("brev-provision") if is_for(step, other)]
        if provision in named or not named:
            yield job, step
    for other in workflow.jobs.values():
        if job.id in workflow.upstream(other):
            yield from ((other, step) for step in other.steps if _has_target(step))


def _has_target(step: WorkflowStep) -> bool:
    return step.command == "brev-cleanup" and bool(step.text("lease-file") or step.text("name"))


def _runs(
    owner: WorkflowJob, cleanup: WorkflowStep, job: WorkflowJob, provision: WorkflowStep, status: Status
) -> bool:
    """Return whether a cleanup may run when the provision passed and what followed ended with `status`."""
    if cleanup.is_dry_run:
        return False
    if owner is job:
        later = job.steps[job.steps.index(provision) + 1 :]
        known: dict[str, object] = {}
        for step in later:
            known[f"steps.{step.id.lower()}.outcome"] = status
            known[f"steps.{step.id.lower()}.conclusion"] = status
        return conditions.holds(cleanup.condition, status, known) is not False
    known = {f"needs.{name.lower()}.result": status for name in owner.needs if name != job.id}
    known["needs.*.result"] = [status]
    job_runs = conditions.holds(owner.condition, status, known)
    step_runs = conditions.holds(cleanup.condition, "success", known)
    return job_runs is not False and step_runs is not False


def is_for(step: WorkflowStep, provision: WorkflowStep) -> bool:
    """Return whether a step names the machine of a provision in its own job."""
    path = step.text("lease-file")
    if path and path == provision.text("lease-file"):
        return True
    its_outputs = f"steps.{provision.id}.".lower()
    return its_outputs in path.lower() or its_outputs in step.text("name").lower()
