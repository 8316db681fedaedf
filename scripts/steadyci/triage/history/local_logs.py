"""Judges logs that are on disk."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import NO_LOG, NOT_TEXT, FailedJob
from steadyci.triage.classify.rules import CHANGE, OUTPUT, UNREAD, LogRules
from steadyci.triage.history import logs, origin, versions
from steadyci.triage.history.origin import Base, MissingBase
from steadyci.triage.logs import files
from steadyci.triage.logs.lines import is_text


class _LocalLog(NamedTuple):
    classifier: Classifier
    job: FailedJob

    @property
    def has_passed(self) -> bool:
        return self.job.cause != UNREAD and self.classifier.has_passed


def judge_logs(
    paths: Sequence[str], rules: LogRules | None, redact: Callable[[str], str], base_path: str
) -> list[FailedJob]:
    """A file is taken to be a failed job's. Of a whole run's logs, those that passed are left out."""

    def read(log: files.Log) -> _LocalLog:
        classifier = Classifier(rules, whole_job=True, redact=redact, keeps_start=bool(base_path))
        job = logs.with_failures(_judge(log, classifier), classifier, redact)
        return _LocalLog(classifier, replace(job, name=log.name))

    bases = [read(log) for log in files.find(base_path)] if base_path else []
    if len(bases) > 1:
        raise Failed("This holds the logs of several jobs. Give base-log the log of one.", file=base_path)
    jobs: list[FailedJob] = []
    for log in (log for path in paths for log in files.find(path)):
        own = read(log)
        if log.of_run and own.has_passed:
            continue
        if bases and jobs:
            raise Failed("This holds several failed jobs. With base-log, give the log of one.", file=paths[0])
        if bases:
            jobs.append(_compared(own, bases[0]))
        else:
            jobs.append(
                replace(own.job, origin=origin.decide(own.job, MissingBase("no base-log was given"), {}))
            )
    return jobs


def _judge(log: files.Log, classifier: Classifier) -> FailedJob:
    beginning = b""
    for chunk in log.chunks:
        classifier.feed(chunk)
        beginning = beginning or chunk.strip()
    if not beginning:
        return NO_LOG
    return classifier.judge() if is_text(beginning) else NOT_TEXT


def _compared(own: _LocalLog, on_base: _LocalLog) -> FailedJob:
    job, base = own.job, _as_base(on_base)
    if isinstance(base, Base) and job.cause == CHANGE:
        own_versions, base_start = versions.find(own.classifier.start), bytes(on_base.classifier.start)
        if base.failed:
            job = replace(job, changed=versions.changed(versions.find(base_start), own_versions))
        else:
            job = logs.against_pass(job, own_versions, base_start)
    return replace(job, origin=origin.decide(job, base, {}))


def _as_base(log: _LocalLog) -> Base | MissingBase:
    """A log without the runner's markers has passed if it shows no error."""
    where = ["the base's log"]
    if log.has_passed:
        return Base(where)
    if log.job.cause == UNREAD:
        problem = "is empty" if log.job.rule == NO_LOG.rule else "is not UTF-8 text"
        return MissingBase(f"the base's log {problem}")
    if log.job.is_outage:
        return MissingBase("an outage ended the base's job")
    shows_error = any(failure.kind != OUTPUT for failure in log.job.failures)
    return Base(where, log.job) if log.classifier.has_failed_step or shows_error else Base(where)
