"""Judges a failed job on GitHub, by its log and, where that does not tell, by its annotations."""

import fnmatch
import itertools
import re
from collections.abc import Callable, Sequence

from steadyci.core import outage, secrets
from steadyci.core.text import one_line, shorten
from steadyci.core.timestamps import format_timestamp
from steadyci.github import endings
from steadyci.github.api import GitHubApi
from steadyci.github.model import Annotation, Job, JobStep
from steadyci.triage.classify.classifier import LONGEST_EVIDENCE, MOST_OF_START, Classifier, Judgement
from steadyci.triage.classify.rules import OUTAGE, UNREAD, LogRules, builtin
from steadyci.triage.logs import phases
from steadyci.triage.logs.steps import Period, Place

_LOST_RUNNER = ("runner-lost", "runner-shutdown")
OUR_OUTAGE = "steadyci"  # This rule finds the error of a steadyci step that exited 75.
NO_LOG = Judgement(UNREAD, "no-log")


def matrix_name(name: str) -> str:
    """Return a job's name without the brackets that a matrix adds."""
    return re.sub(r" \(.*\)$", "", name)


def is_listed(name: str, patterns: Sequence[str]) -> bool:
    """Return whether a job or step is among `summary-jobs`. A matrix job also goes by its plain name."""
    names = {name.lower(), matrix_name(name).lower()}
    return any(
        fnmatch.fnmatchcase(each, pattern.lower().replace("[", "[[]"))
        for each in names
        for pattern in patterns
    )


def shows_lost_runner(annotations: Sequence[Annotation]) -> bool:
    return _shows(annotations, _LOST_RUNNER) and not endings.is_on_purpose(annotations)


def shows_no_runner(annotations: Sequence[Annotation]) -> bool:
    """Return whether GitHub gave up on finding a runner for the job."""
    return _shows(annotations, ("runner-not-started",)) and not endings.is_on_purpose(annotations)


def _shows(annotations: Sequence[Annotation], names: Sequence[str]) -> bool:
    rules = [rule for rule in builtin().outages if rule.name in names]
    return any(rule.matches(each.message) for each in annotations if each.is_error for rule in rules)


def log_shows_lost_runner(api: GitHubApi, job: Job) -> bool:
    """This serves a token that may not read annotations. A runner that shuts down says so in the log too."""
    return judge_job(api, job, None, list).rule in _LOST_RUNNER


def allowed_errors(api: GitHubApi, job: Job) -> list[str]:
    """Return the errors that `continue-on-error` steps left before an outage failed the job."""
    log = read_log(api, job, None, str)
    return log.allowed_errors() if log else []


def judge_job(
    api: GitHubApi,
    job: Job,
    rules: LogRules | None,
    annotations: Callable[[], Sequence[Annotation]],
    redact: Callable[[str], str] = str,
) -> Judgement:
    return judge_log(read_log(api, job, rules, redact), rules, annotations, redact)


def judge_log(
    log: Classifier | None,
    rules: LogRules | None,
    annotations: Callable[[], Sequence[Annotation]],
    redact: Callable[[str], str],
) -> Judgement:
    """`annotations` may cost a request, so it is called only when the log leaves a question open."""
    if log and log.has_failed_step:
        found = log.judge()
        return (
            (_our_outage(annotations(), found.line, redact) or found) if found.rule == OUR_OUTAGE else found
        )
    by_annotations = _by_annotations(annotations(), rules, redact)
    if not log:
        return by_annotations if by_annotations.rule.startswith("runner-") else NO_LOG
    if not by_annotations.rule.startswith("runner-"):
        return log.judge()
    # The log stops where the runner was lost. Tests that had failed by then, or a memory kill, still count.
    log.feed(f"\n##[error]{by_annotations.evidence}\n".encode())
    found = log.judge()
    return by_annotations if found.is_outage else found


def read_log(
    api: GitHubApi, job: Job, rules: LogRules | None, redact: Callable[[str], str]
) -> Classifier | None:
    attempts: list[Classifier] = []

    def start() -> Callable[[bytes], None]:
        attempts.append(
            Classifier(rules, whole_job=True, period=_period(job), redact=redact, keeps_start=True)
        )
        return attempts[-1].feed

    has_log = job.started is not None and api.download(f"/actions/jobs/{job.id}/logs", "actions: read", start)
    return attempts[-1] if has_log else None


def read_start(api: GitHubApi, job_id: int) -> bytes:
    """Return the first bytes of a job's log, or none if it is gone."""
    data = bytearray()

    def start() -> Callable[[bytes], None]:
        data.clear()
        return lambda chunk: data.extend(chunk[: MOST_OF_START - len(data)])

    return bytes(data) if api.download(f"/actions/jobs/{job_id}/logs", "actions: read", start) else b""


def _period(job: Job) -> Period | None:
    """Return the time from the first step that failed to the last. A step that was allowed to fail passes."""
    bad = job.bad_steps
    if not bad or bad[0].started is None or not (end := bad[-1].ended or job.ended):
        return None
    period = Period(_second(bad[0].started), _second(end + 1), _place(job, bad[0])[1], failures=len(bad))
    return period._replace(until=_place(job, bad[1])) if bad[1:] and bad[1].started else period


def _place(job: Job, step: JobStep) -> Place:
    """The API gives whole seconds, so the order of its list tells apart the steps that share one."""
    earlier = itertools.takewhile(lambda each: each != step, job.steps)
    rank = sum(each.started == step.started and phases.has_header(each.name) for each in earlier)
    return _second(step.started or 0), rank


def _second(time: float) -> str:
    return format_timestamp(time).removesuffix("Z")


def _by_annotations(
    told: Sequence[Annotation], rules: LogRules | None, redact: Callable[[str], str]
) -> Judgement:
    """Read them as a log. A step's exit code goes first, because it failed before the runner was lost."""
    errors = sorted(
        (each.message for each in told if each.is_error), key=lambda text: "exit code" not in text
    )
    classifier = Classifier(rules, whole_job=True, redact=redact)
    classifier.feed("".join(f"##[error]{one_line(text)}\n" for text in errors).encode(errors="replace"))
    return classifier.judge()._replace(line=0)


def _our_outage(told: Sequence[Annotation], line: int, redact: Callable[[str], str]) -> Judgement | None:
    """The log lacks the title of our error, which names the dependency."""
    for each in told:
        if found := outage.parse(each.title, each.message):
            service = found.probe.get("service")
            named = isinstance(service, str) and re.fullmatch(r"[\w. -]{1,60}", service)
            evidence = shorten(
                one_line(secrets.hide_in(redact(each.message.partition("\n")[0]))), LONGEST_EVIDENCE
            )
            return Judgement(
                OUTAGE, OUR_OUTAGE, str(service) if named else found.dependency.value, line, evidence
            )
    return None
