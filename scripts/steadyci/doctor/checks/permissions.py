"""Checks a job's permissions against the commands' declarations and our reusable workflows."""

import re
from collections.abc import Iterable, Iterator, Mapping

from steadyci.core.command import Command
from steadyci.doctor import reusable
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import WorkflowJob, WorkflowStep, mapping

_LEVELS = ("none", "read", "write")


def check(job: WorkflowJob, commands: Mapping[str, Command]) -> Iterator[Mistake]:
    def granted(scope: str) -> int:
        level = job.permissions.get(scope) if isinstance(job.permissions, dict) else job.permissions
        return next((number for number, name in enumerate(_LEVELS) if level in (name, f"{name}-all")), 0)

    for step in job.ours:
        needed = of_call(step, commands) if job.call else of_step(step, commands)
        missing = [
            f"`{scope}: {level}`" for scope, level in needed.items() if granted(scope) < _LEVELS.index(level)
        ]
        if missing:
            lacks = "sets no permissions, so it may lack" if job.permissions is None else "lacks"
            yield Mistake(
                step.line,
                f"The job {job.id} {lacks} what {step.command} needs.",
                f"Add to its `permissions:` {', '.join(missing)}.",
                "warning" if job.permissions is None else "error",
            )


def of_reusable_workflow(commands: Mapping[str, Command], name: str) -> dict[str, str]:
    """Return what a call with no inputs needs."""
    return of_call(WorkflowStep(name, "", 0, "", mapping(None), frozenset()), commands)


def of_call(call: WorkflowStep, commands: Mapping[str, Command]) -> dict[str, str]:
    """GitHub refuses to start a called workflow that asks for more than its caller has, used or not.

    A job of it that asks for nothing gets the caller's permissions, which must do for its steps.
    """
    called = reusable.workflows().get(call.command)
    asked = [mapping(job.permissions) for job in called.jobs.values()] if called else []
    inherited = [of_step(step, commands) for job, step in reusable.expand(call) if job.permissions is None]
    return _highest(pair for each in (*asked, *inherited) for pair in each.items())


def of_step(step: WorkflowStep, commands: Mapping[str, Command]) -> dict[str, str]:
    own_token = step.text("token") and not re.search(r"(?i)github[._]token", step.text("token"))
    if own_token or step.command not in commands:
        return {}
    declared = commands[step.command].needs.permissions
    needed = _highest((each.scope, each.level) for each in declared if not each.when or step.on(each.when))
    return dict.fromkeys(needed, "read") if step.is_dry_run else needed


def _highest(permissions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return each scope's highest level. The levels sort by their names."""
    return dict(sorted(permissions))
