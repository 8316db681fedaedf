"""Where a job's time went."""

from collections.abc import Iterator
from contextlib import contextmanager

from steadyci.core.clock import Clock
from steadyci.core.text import format_duration


class PhaseClock(Clock):
    """A clock that notes how long each phase took, and how much of that was spent asleep."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waits: list[float] = []
        self.rows: list[tuple[str, str, str]] = []

    def now(self) -> float:
        return self._clock.now()

    def monotonic(self) -> float:
        return self._clock.monotonic()

    def jitter(self) -> float:
        return self._clock.jitter()

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
        self._waits.append(seconds)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        started, self._waits = self.monotonic(), []
        try:
            yield
        finally:
            waits = f"{len(self._waits)}, for {format_duration(sum(self._waits))}" if self._waits else "none"
            self.rows.append((name, format_duration(self.monotonic() - started), waits))
