"""Decides whether the outages that failed a run are over. It sends no request."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.core.errors import Dependency
from steadyci.core.outage import Outage
from steadyci.core.text import format_duration, join_some

_UNNAMED = {Dependency.UPSTREAM, Dependency.CLUSTER}


class Readiness(NamedTuple):
    ready: bool
    why: str
    reason: str


def worth_probing(outages: Sequence[Outage]) -> list[Outage]:
    """Leave out the gate's copies of other jobs' outages, which come without a probe."""
    repeats = {outage.dependency for outage in outages if outage.probe}
    # A gate that cannot tell which dependency was down says `upstream`, or in release 1.0.0 `cluster`.
    if any(outage.dependency not in _UNNAMED for outage in outages):
        repeats |= _UNNAMED
    return [outage for outage in outages if outage.probe or outage.dependency not in repeats]


def readiness(
    outages: Sequence[Outage], answers: Callable[[Outage], bool | None], timer_left: float
) -> Readiness:
    """Every probe must answer, and if a dependency has none, the timer must have run out too."""
    told = [(outage.dependency.value, answers(outage)) for outage in worth_probing(outages)]

    def names(answer: bool | None) -> list[str]:
        return sorted({name for name, said in told if said is answer})

    if names(False):
        return Readiness(False, "outage", f"Still unavailable: {join_some(names(False))}.")
    if names(True) and not names(None):
        return Readiness(True, "recovered", f"Available again: {join_some(names(True))}.")
    timer = f"runs out in {format_duration(timer_left)}" if timer_left > 0 else "has run out"
    return Readiness(
        timer_left <= 0, "timer", f"No probe tells if {join_some(names(None))} is back; the timer {timer}."
    )
