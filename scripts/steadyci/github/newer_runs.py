"""Sees from a list of runs alone that a concurrency group cancelled one of them."""

from collections.abc import Iterable

from steadyci.github.model import Run

_CANCEL_TAKES = 300  # GitHub gives a cancelled job five minutes to end.


def gave_way(run: Run, others: Iterable[Run]) -> bool:
    """Return whether a newer run of its branch began just before this cancelled one ended.

    Such cancels are so common that they are worth skipping without a request.
    """
    earliest = max(run.created, run.updated - _CANCEL_TAKES)
    return any(other.series == run.series and earliest < other.created <= run.updated for other in others)
