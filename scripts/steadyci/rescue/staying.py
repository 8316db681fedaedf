"""Decides whether a run is worth the runner minutes of a job that waits for it. It sends no request."""

from collections.abc import Callable, Iterable, Sequence

from steadyci.core.errors import Dependency
from steadyci.core.outage import Outage
from steadyci.rescue.model import RescueSettings
from steadyci.rescue.state import READING, RERUN, RERUN_PENDING, WAITING, RunEntry

LONG_OUTAGE = 6 * 3600  # An outage that has lasted this long is left to events and the schedule.
_FORK_STAY = 3600  # A fork can forge an outage that never ends, so it keeps a job waiting only this long.
# An outage that is not over shows while a job sets up. A later failure is left to the schedule.
EARLY_FAILURE = 30 * 60


def is_worth_staying_for(entry: RunEntry, now: float, settings: RescueSettings) -> bool:
    """A re-run that can be repeated is followed at first, because its end may trigger no workflow."""
    if entry.state == RERUN:
        return entry.attempt + 1 < settings.max_attempts and now - entry.at < EARLY_FAILURE
    if entry.state == WAITING and entry.shared:
        return False  # It may be no outage at all. Its trial is followed like any other re-run.
    if entry.state in (READING, WAITING):
        return not entry.fork or now - entry.at < _FORK_STAY
    return entry.state in RERUN_PENDING


def needs_person(outages: Iterable[Outage]) -> bool:
    """A merge block ends when someone closes its issue."""
    return any(outage.dependency is Dependency.MERGE_BLOCK for outage in outages)


def long_down(
    waiting: Iterable[RunEntry],
    outages: Callable[[RunEntry], Sequence[Outage]],
    now: float,
    settings: RescueSettings,
) -> set[str]:
    """Return the services that first failed one of these runs `LONG_OUTAGE` ago. Forks have no say."""
    old = (
        entry for entry in waiting if not entry.fork and now - _first_failure(entry, settings) >= LONG_OUTAGE
    )
    return {service(outage) for entry in old for outage in outages(entry)}


def service(outage: Outage) -> str:
    return str(outage.probe.get("service", outage.dependency.value))


def _first_failure(entry: RunEntry, settings: RescueSettings) -> float:
    """An entry has only its own attempt's time. The timers that came before it give the rest."""
    return entry.at - sum(timer(attempt, settings) for attempt in range(1, entry.attempt))


def timer(attempt: int, settings: RescueSettings) -> float:
    """Return the wait after a failed attempt, where nothing shows whether its outage is over."""
    return settings.timers[min(max(attempt, 1), len(settings.timers)) - 1]
