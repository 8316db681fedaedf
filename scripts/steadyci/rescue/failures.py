"""Tells an outage from a real failure, by a job's annotations and log. In doubt, a failure is real."""

import re
from collections.abc import Iterable, Sequence

from steadyci.core import outage
from steadyci.core.errors import Dependency
from steadyci.core.outage import Outage
from steadyci.core.text import join_some, one_line, shorten
from steadyci.github.model import Annotation, Job, Run
from steadyci.triage.classify.cancels import StoppedBy, stopped_by
from steadyci.triage.classify.failed_job import FailedJob, safe_quote
from steadyci.triage.classify.jobs import OUR_OUTAGE, is_listed
from steadyci.triage.classify.rules import UNREAD

_QUOTE = 160
_MOST_UNSTARTED = 3
_EXIT = re.compile(r"Process completed with exit code (-?[0-9]+)\.")
# What the runner, fail-fast and steadyci say in a job that was stopped. A timeout says something else.
_STOPPED = re.compile(
    r"The operation was canceled\.|(The job|The strategy configuration) was cancell?ed because .* failed\.?"
    r"|FailFast: .*|Cancelled before it finished\."
)


def to_explain(jobs: Iterable[Job]) -> list[Job]:
    """Return the jobs whose annotations must be read, failed ones first.

    One that never ran has nothing to tell.
    """
    ended = [job for job in jobs if job.status == "completed"]
    bad = [job for job in ended if job.conclusion not in ("success", "skipped", "neutral")]
    told = [job for job in bad if job.conclusion != "cancelled" or job.started is not None]
    return sorted(told, key=lambda job: (job.conclusion == "cancelled", job.id))


def to_read(run: Run, jobs: Sequence[Job], has_outage: bool) -> list[Job]:
    """Return the jobs that explain a run's end, in the order of reading. Only the list's end can change.

    In a cancelled run each cancelled job must show why. In a failed one, a job that never ran can only add an
    outage, so those that waited longest are read while there is none.
    """
    told = to_explain(jobs)
    unstarted = [job for job in jobs if job.cancelled and job.started is None]
    if run.conclusion == "cancelled":
        return sorted([*told, *unstarted], key=lambda job: (not job.cancelled, job.id))
    unstarted.sort(key=lambda job: (job.created - (job.ended or 0), job.id))
    return told if has_outage else [*told, *unstarted[:_MOST_UNSTARTED]]


def is_cancelled_by_others(job: Job, annotations: Sequence[Annotation]) -> bool:
    """In a cancelled run, this holds for each cancelled job that neither a runner nor fail-fast ended."""
    return job.cancelled and stopped_by(annotations) in (StoppedBy.REQUEST, StoppedBy.UNKNOWN)


def outages(
    job: Job, annotations: Sequence[Annotation], summary_jobs: Sequence[str] = ()
) -> list[Outage] | None:
    """Return the job's outages, or None for a real failure. A job that only followed others down has none."""
    found = _announced(annotations)
    if job.cancelled and job.started is None:
        return [_inferred("runner")] if stopped_by(annotations) is StoppedBy.NO_RUNNER else []
    if is_listed(job.name, summary_jobs):
        return found
    reports = sum(
        step.conclusion == "failure" and is_listed(step.name, summary_jobs) for step in job.bad_steps
    )
    if reports:  # An annotation does not name its step, so the other errors are taken for those steps'.
        return found if found and 0 < job.failed_steps - reports <= len(found) else None
    gates = sum(error.title == outage.GATE_UPSTREAM_TITLE for error in _errors(annotations))
    codes, others = _other_errors(annotations)
    if job.failed_steps > len(found) + gates:  # This also catches a step whose errors the runner dropped.
        return None
    if job.conclusion == "cancelled":
        return found if all(map(_STOPPED.fullmatch, others)) else None
    explained = (codes.count("75") if found else 0) + min(codes.count("1"), gates)
    real = job.conclusion != "failure" or others or explained < len(codes) or not (found or gates)
    return None if real else found


def may_have_allowed_errors(job: Job, annotations: Sequence[Annotation]) -> bool:
    """Return whether outages could explain every failed step. The log must then explain the other errors."""
    return 0 < job.failed_steps <= len(_announced(annotations))


def without(annotations: Sequence[Annotation], allowed: Iterable[str]) -> list[Annotation]:
    """Drop one annotation for each allowed error. The log has the first line of its message."""
    left = list(annotations)
    for text in allowed:
        same = (error for error in _errors(left) if _first_line(error).strip() == text)
        if found := next(same, None):
            left.remove(found)
    return left


def outages_by_log(job: Job, annotations: Sequence[Annotation], log: FailedJob) -> list[Outage] | None:
    """Return the outages of a job that its annotations alone do not clear, or None for a real failure."""
    if not log.is_outage or (job.conclusion != "failure" and log.dependency != "runner"):
        return None  # A job that timed out may end in a download's error too.
    if job.cancelled and stopped_by(annotations) in (StoppedBy.REQUEST, StoppedBy.TIMEOUT):
        return None
    if _has_later_verdict(job, annotations):
        return None
    if log.rule != OUR_OUTAGE:
        return [_inferred(log.dependency)]
    # One of our steps met an outage, and there are other errors. They must be a later step's, or a script's.
    found = _announced(annotations)
    from_script = all(down.dependency is Dependency.EXTERNAL for down in found)
    return [*found, _inferred(log.dependency)] if found and (job.failed_steps > 1 or from_script) else None


def _has_later_verdict(job: Job, annotations: Sequence[Annotation]) -> bool:
    """Return whether a step after our outage both said why it failed and left an exit code, as ours do.

    An upload that finds no files leaves only a message, and a plain script only a code.
    """
    announced = len(_announced(annotations))
    codes, others = _other_errors(annotations)
    exits = len(codes) - min(codes.count("75"), announced)
    return bool(announced and exits and others) and 0 < job.failed_steps - announced < exits + len(others)


def _other_errors(annotations: Sequence[Annotation]) -> tuple[list[str], list[str]]:
    """Return the exit codes, and the messages that are neither an outage nor a gate's report on others."""
    rest = [
        error.message.strip()
        for error in _errors(annotations)
        if error.title != outage.GATE_UPSTREAM_TITLE and not outage.parse(error.title, error.message)
    ]
    codes = [match[1] for message in rest if (match := _EXIT.fullmatch(message))]
    return codes, [message for message in rest if not _EXIT.fullmatch(message)]


def _inferred(service: str) -> Outage:
    return Outage(Dependency.EXTERNAL, {"inferred": True, "service": service})


def is_inferred(found: Iterable[Outage]) -> bool:
    return any(down.probe.get("inferred") is True for down in found)


def was_lost(job: Job, annotations: Sequence[Annotation]) -> bool:
    """A job whose runner dies in the middle of a step ends as failed, or as cancelled."""
    return (job.lost or (job.cancelled and not job.failed_steps)) and lost_its_runner(annotations)


def lost_its_runner(annotations: Sequence[Annotation]) -> bool:
    """Return whether the runner died under the job, and no step had failed before."""
    exited = any(_EXIT.fullmatch(error.message.strip()) for error in _errors(annotations))
    return stopped_by(annotations) is StoppedBy.LOST_RUNNER and not exited


def lost_its_machine(annotations: Sequence[Annotation]) -> bool:
    """Return whether the runner, or the rented machine, died under the job. The job may have caused that."""
    return stopped_by(annotations) is StoppedBy.LOST_RUNNER or any(
        down.dependency is Dependency.MACHINE and down.probe.get("during_script") is True
        for down in _announced(annotations)
    )


def name_job(job: Job, *, last_step: bool = False) -> str:
    step = job.bad_steps[-1].name if last_step and job.bad_steps else job.stopped_in
    return f'Job "{shorten(one_line(job.name), 80)}"' + (
        f', step "{shorten(one_line(step), 60)}"' if step else ""
    )


def describe_failure(job: Job, annotations: Sequence[Annotation], log: FailedJob | None) -> str:
    """After a step that met an outage, it is a later step that stands in the way."""
    after_outage = bool(_announced(annotations)) and job.failed_steps > 1
    name = name_job(job, last_step=after_outage)
    if log and log.cause == UNREAD:
        return f"{name}: its log could not be read"
    if log and log.evidence:
        return f"{name}: {shorten(log.evidence, _QUOTE)}"
    return f"{name}."


def describe_outage(
    job: Job, found: Sequence[Outage], annotations: Sequence[Annotation], log: FailedJob | None
) -> str:
    if log:
        return f"{name_job(job)}: an outage of {shorten(log.describe(), _QUOTE + 50)}"
    if job.started is None:
        return f"{name_job(job)}: no runner on {shorten(job.queue, 100)} took it."
    if not _announced(annotations):
        return f"{name_job(job)}: its runner on {shorten(job.queue, 100)} was lost."
    names = join_some(sorted({down.dependency.value for down in found}))
    announcement = next(error for error in _errors(annotations) if outage.parse(error.title, error.message))
    quote = safe_quote(_first_line(announcement), str, _QUOTE + 50)
    return f"{name_job(job)}: an outage of {names}: {quote}"


def _announced(annotations: Iterable[Annotation]) -> list[Outage]:
    parsed = (outage.parse(error.title, error.message) for error in _errors(annotations))
    return [down for down in parsed if down]


def _errors(annotations: Iterable[Annotation]) -> list[Annotation]:
    return [annotation for annotation in annotations if annotation.is_error]


def _first_line(annotation: Annotation) -> str:
    first_line, _, _ = annotation.message.partition("\n")
    return first_line
