"""Tells whether two runs failed in the same way. It is pure."""

from collections import defaultdict
from collections.abc import Iterable

from steadyci.triage.classify.failed_job import FailedJob, Failure
from steadyci.triage.classify.rules import COMPILER, LINT, TEST

FACTOR = 3  # A figure that failed may be this many times the other run's, or that much smaller.


class KnownFailures:
    """The failures of other runs. `failure in known` says whether one of them is the same failure."""

    def __init__(self, failures: Iterable[Failure] = ()) -> None:
        self._by_key: dict[str, list[Failure]] = defaultdict(list)
        for failure in failures:
            self._by_key[failure.key].append(failure)

    def __contains__(self, failure: Failure) -> bool:
        return any(is_same(failure, known) for known in self._by_key.get(failure.key, ()))


def is_same(one: Failure, other: Failure) -> bool:
    """Equal keys are not enough: an accuracy of 0.78 and one of 0.01 have the same key."""
    if one.key != other.key or len(one.figures) != len(other.figures):
        return False
    return all(map(_is_close, one.figures, other.figures))


def has_same_output(one: FailedJob, other: FailedJob) -> bool:
    """Return whether all that the failed steps printed agrees. That closes any `gap` of the two."""
    return bool(one.output_key) and one.output_key == other.output_key


def holds_code_failure(job: FailedJob) -> bool:
    """Return whether the job's log shows a failed test, or an error of a compiler or a linter."""
    return job.code_failed or any(failure.kind in (TEST, COMPILER, LINT) for failure in job.failures)


def _is_close(one: str, other: str) -> bool:
    try:
        first, second = float(one), float(other)
    except ValueError:  # The history is a file, which anything may have changed.
        return False
    smaller, larger = sorted((abs(first), abs(second)))
    return (first < 0) == (second < 0) and larger <= FACTOR * smaller
