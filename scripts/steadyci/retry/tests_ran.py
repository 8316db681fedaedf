"""Decides whether a script that exited with 0 has run its tests."""

import dataclasses
from collections import Counter
from collections.abc import Callable

from steadyci.core.errors import Failed
from steadyci.core.text import join_some, plural
from steadyci.triage.classify.failed_job import safe_quote
from steadyci.triage.logs.counts import Counts

RULE = "too-few-tests"  # This rule of failures.yml knows our messages by their first words.
_LONGEST_REASON = 150


def as_output(counts: Counts | None) -> dict[str, int] | None:
    return dataclasses.asdict(counts) if counts else None


def shortfall(
    counts: Counts | None, skip_reasons: Counter[str], floor: int | None, redact: Callable[[str], str]
) -> Failed | None:
    """`floor` is the input min-tests."""
    if floor is None:
        if not counts or counts.passed or not counts.skipped:
            return None
        return Failed(
            f"Too few tests ran: none passed, and {counts.were_skipped}. {_why(skip_reasons, redact)} "
            "If this job may skip all its tests, set min-tests: 0."
        )
    if (counts.passed if counts else 0) >= floor:
        return None
    if not counts:
        return Failed(
            f"Too few tests ran: min-tests is {floor}, and the output has no summary of a test runner that "
            "steadyci knows. Let the runner print its summary, or remove min-tests."
        )
    skipped = f", and {counts.were_skipped}. {_why(skip_reasons, redact)}" if counts.skipped else "."
    return Failed(
        f"Too few tests ran: min-tests is {floor}, but {counts.passed} passed{skipped} "
        "If tests were removed on purpose, lower min-tests."
    )


def remark(counts: Counts | None) -> str:
    """Return the sentence that follows the reason for a pass."""
    if not counts:
        return ""
    skipped = f", and {counts.were_skipped}" if counts.skipped else ""
    return f" {plural(counts.passed, 'test')} passed{skipped}."


def _why(skip_reasons: Counter[str], redact: Callable[[str], str]) -> str:
    if not skip_reasons:
        return "The output does not say why; pytest does with -rs."
    quoted = (f'"{safe_quote(reason, redact, _LONGEST_REASON)}"' for reason, _ in skip_reasons.most_common())
    return f"The reasons given: {join_some(quoted, 3)}."
