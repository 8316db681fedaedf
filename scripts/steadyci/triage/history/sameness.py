"""Tells whether two runs failed in the same way. It is pure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from steadyci.triage.classify.failed_job import FailedJob, Failure
from steadyci.triage.classify.rules import COMPILER, LINT, TEST

FACTOR = 3  # A figure that failed may be this many times the other run's, or that much smaller.
_SURE_FACTOR = 10  # Up to this, a figure that differs may still do so by chance.


class KnownFailures:
    """The failures of other runs. `failure in known` says whether one of them is the same failure."""

    def __init__(self, failures: Iterable[Failure] = ()) -> None:
        self._by_key: dict[str, list[Failure]] = defaultdict(list)
        self._by_site: dict[str, Failure] = {}
        self._by_test: dict[str, Failure] = {}
        for failure in failures:
            self._by_key[failure.key].append(failure)
            if failure.site:
                self._by_site[failure.site] = failure
            if failure.name:
                self._by_test[failure.name] = failure

    def __contains__(self, failure: Failure) -> bool:
        return any(is_same(failure, known) for known in self._by_key.get(failure.key, ()))

    def may_be_chance(self, failure: Failure) -> bool:
        """Return whether one of them is the same check, with values that may differ by chance."""
        if alike := self._by_key.get(failure.key):
            return any(is_same(failure, known, _SURE_FACTOR) for known in alike)
        return failure.site in self._by_site

    def both_messages(self, failures: Sequence[Failure]) -> str:
        """Quote the first of the failures whose test or check is among the known ones, beside that one."""
        for failure in failures:
            alike = self._by_key.get(failure.key, [])
            nearest = [*alike, self._by_site.get(failure.site), self._by_test.get(failure.name)]
            for known in filter(None, nearest):
                if failure.text and known.text and failure.text != known.text:
                    return f" Here it says “{failure.text}”, and there “{known.text}”."
        return ""


def is_same(one: Failure, other: Failure, factor: int = FACTOR) -> bool:
    """Equal keys are not enough: an accuracy of 0.78 and one of 0.01 have the same key."""
    if one.key != other.key or len(one.figures) != len(other.figures):
        return False
    return all(_is_close(*pair, factor) for pair in zip(one.figures, other.figures, strict=True))


def has_same_output(one: FailedJob, other: FailedJob) -> bool:
    """Return whether all that the failed steps printed agrees. That closes any `gap` of the two."""
    return bool(one.output_key) and one.output_key == other.output_key


def holds_code_failure(job: FailedJob) -> bool:
    """Return whether the job's log shows a failed test, or an error of a compiler or a linter."""
    return job.code_failed or any(failure.kind in (TEST, COMPILER, LINT) for failure in job.failures)


def _is_close(one: str, other: str, factor: int) -> bool:
    try:
        first, second = float(one), float(other)
    except ValueError:  # The history is a file, which anything may have changed.
        return False
    smaller, larger = sorted((abs(first), abs(second)))
    return (first < 0) == (second < 0) and larger <= factor * smaller
