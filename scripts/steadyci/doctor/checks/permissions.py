"""Checks a job's permissions against the commands' declarations and our reusable workflows."""

import re
from collections.abc import Iterable, Iterator, Mapping

from steadyci.core.command import Command
from steadyci.doctor import reusable
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import WorkflowJob, WorkflowStep, mapping


def check(job: WorkflowJob, commands: Mapping[str, Command]) -> Iterator[Mistake]:
    for step in job.ours:
        needed = of_call(step, commands) if job.call else of_step(step, commands)
        missing = [f"`{scope}: {level}`" for scope, level in needed.items() if not _grants(job, scope, level)]
        if not missing:
            continue
        fix = f"Add to its `permissions:` {', '.join(missing)}."
        if job.permissions is None:
            problem = f"The job {job.id} sets no permissions, so it may lack what {step.command} needs."
            yield Mistake(step.line, problem, fix, "warning")
        else:
            yield Mistake(step.line, f"The job {job.id} lacks what {step.command} needs.", fix)


def _grants(job: WorkflowJob, scope: str, needed: str) -> bool:
    if needed == "none":
        return True
    granted = job.permissions.get(scope) if isinstance(job.permissions, dict) else job.permissions
    return granted in ("write", "write-all", needed, f"{needed}-all")


def of_reusable_workflow(commands: Mapping[str, Command], name: str) -> dict[str, str]:
    """Return what a call with no inputs needs."""
    return of_call(
        WorkflowStep(command=name, id="", line=0, condition="", inputs=mapping(None), env=frozenset()),
        commands,
    )


def of_call(call: WorkflowStep, commands: Mapping[str, Command]) -> dict[str, str]:
    """GitHub refuses to start a called workflow that asks for more than its caller has, used or not.

    A job of it that asks for nothing gets the caller's permissions, which must do for its steps.
    """
    called = reusable.workflows().get(call.command)
    asked = [mapping(job.permissions) for job in called.jobs.values()] if called else []
    inherited = [of_step(step, commands) for job, step in reusable.expand(call) if job.permissions is None]
    return _highest(pair for levels in (*asked, *inherited) for pair in levels.items())


def of_step(step: WorkflowStep, commands: Mapping[str, Command]) -> dict[str, str]:
    own_token = step.text("token") and not re.search(r"(?i)github[._]token", step.text("token"))
    if own_token or step.command not in commands:
        return {}
    declared = commands[step.command].needs.permissions
    needed = _highest((scope, level) for scope, level, when in declared if not when or step.on(when))
    return dict.fromkeys(needed, "read") if step.is_dry_run else needed


def _highest(permissions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return each scope's highest level. The levels sort by their names."""
    return dict(sorted(permissions))
