"""Checks that a step's own time limits can take effect before GitHub's, or the machine's, ends it."""

from collections.abc import Iterator, Mapping

from steadyci.core.command import Command
from steadyci.core.text import format_duration
from steadyci.doctor import reusable
from steadyci.doctor.checks import cleanup, interface
from steadyci.doctor.finding import Mistake
from steadyci.doctor.workflow import WorkflowJob, WorkflowStep

_DEFAULT_MINUTES = 360  # This is a job's default limit, and the most that a hosted runner allows.
_LIMITS = ("timeout", "stay", "deadline", "wait")


def check(job: WorkflowJob, commands: Mapping[str, Command]) -> Iterator[Mistake]:
    owned_steps = reusable.expand(job.call) if job.call else [(job, step) for step in job.ours]
    for owner, step in owned_steps:
        if step.command not in commands:
            continue
        values = interface.values(step, commands[step.command])
        for name in _LIMITS:
            # A default is only an upper bound, which nobody chose.
            if step.text(name) and isinstance(seconds := values.get(name), (int, float)):
                yield from _against_github(owner, step, name, seconds)
        if step.command == "brev-exec" and step.text("timeout") and "timeout" in values:
            yield from _against_lease(job, step, values["timeout"], commands)


def _against_github(job: WorkflowJob, step: WorkflowStep, name: str, seconds: float) -> Iterator[Mistake]:
    own, of_job = _seconds(step.data), _seconds(job.data)
    fix = f"Lower {name}." if step.called else f"Lower {name}, or raise timeout-minutes."
    if own is not None and seconds >= own:
        limit = f"the step's timeout-minutes ({own / 60:g})"
    elif of_job is not None and seconds >= of_job:
        limit = f"the job's timeout-minutes ({of_job / 60:g})"
    elif seconds > _DEFAULT_MINUTES * 60 and job.is_hosted:
        limit, fix = "the 6 hours that a hosted runner allows", f"Lower {name}, or use a runner of your own."
    elif seconds > _DEFAULT_MINUTES * 60 and "timeout-minutes" not in job.data:
        limit = f"the job's default timeout-minutes ({_DEFAULT_MINUTES})"
    else:
        return
    yield Mistake(
        step.inputs.line_of(name),
        f"The input {name} ({format_duration(seconds)}) does not fit in {limit}, "
        "so GitHub would end the step first, with no verdict.",
        fix,
        "error" if name in ("timeout", "stay") else "warning",
    )


def _seconds(data: Mapping[str, object]) -> float | None:
    try:
        return float(str(data.get("timeout-minutes"))) * 60
    except ValueError:
        return None


def _against_lease(
    job: WorkflowJob, step: WorkflowStep, timeout: float, commands: Mapping[str, Command]
) -> Iterator[Mistake]:
    for provision in job.using("brev-provision"):
        max_age = interface.values(provision, commands[provision.command]).get("max-age")
        if cleanup.is_for(step, provision) and max_age and timeout >= max_age:
            yield Mistake(
                step.inputs.line_of("timeout"),
                f"The input timeout ({format_duration(timeout)}) does not fit in the machine's max-age "
                f"({format_duration(max_age)}), so brev-exec would refuse to start.",
                "Raise brev-provision's max-age, or lower timeout.",
            )
