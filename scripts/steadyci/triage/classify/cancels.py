"""The one answer to why a job was stopped. GitHub's conclusion says only `cancelled`, or `failure`."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from steadyci.github.model import Annotation
from steadyci.triage.classify.rules import builtin

LOST_RUNNER_RULES = ("runner-lost", "runner-shutdown")
_NO_RUNNER_RULES = ("runner-not-started",)
_TIMEOUT = re.compile(r"has exceeded the maximum execution time")
_ON_PURPOSE = re.compile(r"cancell?ed by @|Cancell?ing since a higher priority|cancell?ed by the user")
_FAIL_FAST = re.compile(
    r"(?:The job|The strategy configuration) was cancell?ed because .* failed|^FailFast: "
)


class StoppedBy(Enum):
    TIMEOUT = auto()  # It reached `timeout-minutes`.
    REQUEST = auto()  # A person cancelled it, or a newer run in its concurrency group did.
    LOST_RUNNER = auto()
    NO_RUNNER = auto()  # GitHub gave up on finding one.
    FAIL_FAST = auto()
    UNKNOWN = auto()


def stopped_by(annotations: Sequence[Annotation]) -> StoppedBy:
    """A runner may be shut down because its job was stopped, so a timeout and a request count for more."""
    if timeout_message(annotations):
        return StoppedBy.TIMEOUT
    if any(_ON_PURPOSE.search(annotation.message) for annotation in annotations):
        return StoppedBy.REQUEST
    if _shows(annotations, LOST_RUNNER_RULES):
        return StoppedBy.LOST_RUNNER
    if _shows(annotations, _NO_RUNNER_RULES):
        return StoppedBy.NO_RUNNER
    if any(_FAIL_FAST.search(annotation.message) for annotation in annotations):
        return StoppedBy.FAIL_FAST
    return StoppedBy.UNKNOWN


def timeout_message(annotations: Sequence[Annotation]) -> str:
    """Return GitHub's words if the job reached `timeout-minutes`."""
    return next((message for message in _errors(annotations) if _TIMEOUT.search(message)), "")


def _shows(annotations: Sequence[Annotation], rule_names: Sequence[str]) -> bool:
    rules = [rule for rule in builtin().outages if rule.name in rule_names]
    return any(rule.matches(message) for message in _errors(annotations) for rule in rules)


def _errors(annotations: Sequence[Annotation]) -> list[str]:
    return [annotation.message for annotation in annotations if annotation.is_error]
