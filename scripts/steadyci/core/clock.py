"""Time, passed in so that a long outage can be replayed in a moment."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Clock:
    def now(self) -> float:
        """Return seconds since the epoch."""
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def jitter(self) -> float:
        """Return a fraction in [0, 1) that keeps many jobs from retrying in step."""
        return random.random()


class Deadline:
    """A moment that several steps share."""

    def __init__(self, clock: Clock, seconds: float) -> None:
        self._clock = clock
        self.seconds = seconds
        self._end = clock.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - self._clock.monotonic())

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """The time inside the block does not count."""
        started = self._clock.monotonic()
        try:
            yield
        finally:
            self._end += self._clock.monotonic() - started


def poll(check: Callable[[], T], deadline: Deadline, pause: Callable[[], None]) -> T:
    """Call `check` until its result is true, and return that. At the deadline, return its last result."""
    # This does without backoff, so that `gpu-check` needs no package.
    while not (result := check()) and deadline.left > 0:
        pause()
    return result
