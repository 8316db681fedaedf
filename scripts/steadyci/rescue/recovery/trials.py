"""Runs that one shared failure struck wait for a trial: the re-run of the oldest of them. It is pure."""

import zlib
from collections.abc import Mapping
from enum import Enum, auto

from steadyci.github.model import Run
from steadyci.rescue.state import LEFT, RERUN, RunEntry
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import CHANGE, OUTPUT
from steadyci.triage.history import sameness
from steadyci.triage.history.evidence.shared import WITHIN

_GAVE_UP = ("max-attempts", "max-inferred", "max-wait")


class TrialResult(Enum):
    PENDING = auto()
    PASSED = auto()
    FAILED = auto()
    VOID = auto()  # It was cancelled or deleted, or it failed for a reason of its own.


def symptom(log: FailedJob | None) -> str:
    """Return a short mark of what failed, or nothing if that cannot be an outage."""
    if not log or log.cause != CHANGE or log.gap or sameness.holds_code_failure(log):
        return ""
    keys = sorted(failure.key for failure in log.failures if failure.kind != OUTPUT)
    return f"{zlib.crc32(' '.join(keys).encode()):08x}" if keys else ""


def is_shared_since(entry: RunEntry, run: Run, entries: Mapping[int, RunEntry]) -> bool:
    """Return whether the symptom of a run that was left alone has since been found on unrelated changes."""
    if entry.shared or not entry.symptoms:
        return False
    alike = (other for other in entries.values() if other.shared and _are_alike(entry, other))
    return any(entry.at < other.at <= run.updated + WITHIN for other in alike)


def newest(entry: RunEntry, entries: Mapping[int, RunEntry]) -> int:
    """Return the last trial that began after the entry's run had failed, or 0."""
    begun = [
        (other.at, run_id)
        for run_id, other in entries.items()
        if other.state == RERUN
        and other.trial == run_id
        and other.at >= entry.at
        and _are_alike(entry, other)
    ]
    _, run_id = max(begun, default=(0, 0))
    return run_id


def result(entry: RunEntry, trial: Run | None, entries: Mapping[int, RunEntry]) -> TrialResult:
    """A trial that failed is pending until the rescue has judged it and has no further re-run for it."""
    if trial is None:
        return TrialResult.VOID
    if trial.conclusion == "success":
        return TrialResult.PASSED
    judged = entries.get(trial.id)
    if not trial.finished or (trial.conclusion == "failure" and judged and judged.state != LEFT):
        return TrialResult.PENDING
    if trial.conclusion == "failure" and judged and (judged.why in _GAVE_UP or _are_alike(entry, judged)):
        return TrialResult.FAILED
    return TrialResult.VOID


def _are_alike(entry: RunEntry, other: RunEntry) -> bool:
    return entry.workflow == other.workflow and not set(entry.symptoms).isdisjoint(other.symptoms)
