"""Judges a failed job on GitHub, by its log and, where that does not tell, by its annotations."""

import fnmatch
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from steadyci.core import outage
from steadyci.core.text import one_line
from steadyci.core.timestamps import format_timestamp
from steadyci.github.api import GitHubApi
from steadyci.github.model import Annotation, Job, JobStep
from steadyci.triage.classify.cancels import LOST_RUNNER_RULES
from steadyci.triage.classify.classifier import MOST_OF_START, Classifier
from steadyci.triage.classify.failed_job import NO_LOG, FailedJob, safe_quote
from steadyci.triage.classify.rules import OUTAGE, LogRules
from steadyci.triage.logs import phases
from steadyci.triage.logs.counts import CountReader
from steadyci.triage.logs.lines import ERROR_MARK
from steadyci.triage.logs.steps import Period, Place

OUR_OUTAGE = "steadyci"  # This rule finds the error of a steadyci step that exited 75.


def matrix_name(name: str) -> str:
    """Return a job's name without the brackets that a matrix adds."""
    return re.sub(r" \(.*\)$", "", name)


def is_listed(name: str, patterns: Sequence[str]) -> bool:
    """Return whether a job or step is among `summary-jobs`. A matrix job also goes by its plain name."""
    spellings = {name.lower(), matrix_name(name).lower()}
    globs = [pattern.lower().replace("[", "[[]") for pattern in patterns]
    return any(fnmatch.fnmatchcase(spelling, glob) for spelling in spellings for glob in globs)


def log_shows_lost_runner(api: GitHubApi, job: Job) -> bool:
    """This serves a token that may not read annotations. A runner that shuts down says so in the log too."""
    log = read_log(api, job, None, str)
    return log is not None and log.judge().rule in LOST_RUNNER_RULES


def judge_log(
    log: Classifier | None,
    rules: LogRules | None,
    annotations: Callable[[], Sequence[Annotation]],
    redact: Callable[[str], str],
) -> FailedJob:
    """`annotations` may cost a request, so it is called only when the log leaves a question open."""
    if log and log.has_failed_step:
        found = log.judge()
        if found.rule != OUR_OUTAGE:
            return found
        return _our_outage(annotations(), found.line, redact) or found
    by_annotations = _by_annotations(annotations(), rules, redact)
    blames_runner = by_annotations.rule.startswith("runner-")
    if not log:
        return by_annotations if blames_runner else NO_LOG
    if not blames_runner:
        return log.judge()
    # The log stops where the runner was lost. Tests that had failed by then, or a memory kill, still count.
    log.feed(f"\n{ERROR_MARK}{by_annotations.evidence}\n".encode())
    found = log.judge()
    return by_annotations if found.is_outage else found


def read_log(
    api: GitHubApi, job: Job, rules: LogRules | None, redact: Callable[[str], str]
) -> Classifier | None:
    """Return None if the job has no log."""
    log = None

    def start() -> Callable[[bytes], None]:
        nonlocal log
        log = Classifier(rules, whole_job=True, period=_period(job), redact=redact, keeps_start=True)
        return log.feed

    if job.started is None or not _download(api, job.id, start):
        return None
    return log


def read_start(api: GitHubApi, job_id: int) -> bytes:
    """Return the first bytes of a job's log, or none if it is gone."""
    data = bytearray()

    def start() -> Callable[[bytes], None]:
        data.clear()
        return lambda chunk: data.extend(chunk[: MOST_OF_START - len(data)])

    return bytes(data) if _download(api, job_id, start) else b""


def read_counts(api: GitHubApi, job_id: int) -> CountReader | None:
    """Return None if the job's log is gone."""
    log = None

    def start() -> Callable[[bytes], None]:
        nonlocal log
        log = CountReader()
        return log.feed

    return log if _download(api, job_id, start) else None


def _download(api: GitHubApi, job_id: int, start: Callable[[], Callable[[bytes], None]]) -> bool:
    return api.download(f"/actions/jobs/{job_id}/logs", "actions: read", start)


def _period(job: Job) -> Period | None:
    """Return the time from the first step that failed to the last. A step that was allowed to fail passes."""
    if not job.bad_steps:
        return None
    first, *later = job.bad_steps
    end = job.bad_steps[-1].ended or job.ended
    if first.started is None or not end:
        return None
    place = step_place(job, first)
    period = Period(place.second, _second(end + 1), place.rank, failures=len(job.bad_steps))
    if later and later[0].started:
        return period._replace(until=step_place(job, later[0]))
    return period


def step_place(job: Job, step: JobStep) -> Place:
    """The API gives whole seconds, so the order of its list tells apart the steps that share one."""
    earlier = itertools.takewhile(lambda other: other != step, job.steps)
    rank = sum(other.started == step.started and phases.has_header(other.name) for other in earlier)
    return Place(_second(step.started or 0), rank)


def _second(time: float) -> str:
    return format_timestamp(time).removesuffix("Z")


def _by_annotations(
    annotations: Sequence[Annotation], rules: LogRules | None, redact: Callable[[str], str]
) -> FailedJob:
    """Read them as a log. A step's exit code goes first, because it failed before the runner was lost."""
    errors = [annotation.message for annotation in annotations if annotation.is_error]
    errors.sort(key=lambda message: "exit code" not in message)
    classifier = Classifier(rules, whole_job=True, redact=redact)
    for message in errors:
        classifier.feed(f"{ERROR_MARK}{one_line(message)}\n".encode(errors="replace"))
    return replace(classifier.judge(), line=0)


def _our_outage(
    annotations: Sequence[Annotation], line: int, redact: Callable[[str], str]
) -> FailedJob | None:
    """The log lacks the title of our error, which names the dependency."""
    for annotation in annotations:
        if found := outage.parse(annotation.title, annotation.message):
            service = found.probe.get("service")
            if not (isinstance(service, str) and re.fullmatch(r"[\w. -]{1,60}", service)):
                service = found.dependency.value
            first_line, _, _ = annotation.message.partition("\n")
            return FailedJob(OUTAGE, OUR_OUTAGE, service, line, safe_quote(first_line, redact))
    return None
