"""The one retry policy.

backoff can only sleep in real time (https://github.com/litl/backoff/blob/master/backoff/_sync.py). So it is
given intervals of zero, and its `on_backoff` hook waits on the clock that was passed in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from steadyci.core.clock import Clock, Deadline
from steadyci.core.clock import poll as poll
from steadyci.core.errors import Transient, Unavailable
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration, plural

T = TypeVar("T")
JITTER = 0.1
# It takes the number of the attempt that failed and its error, and returns seconds, or None to give up.
WaitFunction = Callable[[int, Transient], float | None]
_NO_SLEEP: dict[str, Any] = {"interval": 0, "jitter": None, "logger": None}


def next_wait(listed: float, retry_after: float | None, jitter: float, left: float) -> float | None:
    """Return how long to wait, or None when even the listed wait would pass the deadline."""
    if listed > left or left <= 0:
        return None
    return min(max(listed * (1 + JITTER * jitter), retry_after or 0.0), left)


@dataclass(frozen=True)
class Policy:
    """Repeats a read or an idempotent write while it raises `Transient`.

    `delays` lists the waits between attempts, or is a function that works each one out. No wait goes past
    the deadline.
    """

    delays: Sequence[float] | WaitFunction
    deadline: Deadline
    clock: Clock
    warn: Callable[[str], None]

    @classmethod
    def within(cls, seconds: float, delays: Sequence[float], runtime: Runtime) -> "Policy":
        """Return a policy whose deadline is `seconds` from now, and which warns in the log."""
        return cls(delays, Deadline(runtime.clock, seconds), runtime.clock, runtime.report.warning)

    def run(self, attempt: Callable[[], T], on_attempt: Callable[[int], None] | None = None) -> T:
        """Return what `attempt` returns, or raise `Unavailable`, which no outer policy repeats."""
        import backoff  # `next_wait` must work without our packages.

        tries = 0
        wait: float | None = None
        most = None if callable(self.delays) else len(self.delays) + 1

        def counted() -> T:
            nonlocal tries
            tries += 1
            if on_attempt:
                on_attempt(tries)
            return attempt()

        def no_wait_left(error: Any) -> bool:
            nonlocal wait
            wait = self._wait_after(tries, error)
            return wait is None

        def pause(details: Any) -> None:
            assert wait is not None
            number = f"{tries} of {most}" if most else tries
            said = details["exception"].message.rstrip(".")
            self.warn(f"Attempt {number}: {said}. Trying again in {format_duration(wait)}.")
            self.clock.sleep(wait)

        started = self.clock.monotonic()
        retrying = backoff.on_exception(
            backoff.constant, Transient, giveup=no_wait_left, on_backoff=pause, **_NO_SLEEP
        )
        try:
            return retrying(counted)()
        except Transient as error:
            spent = f"{plural(tries, 'attempt')} in {format_duration(self.clock.monotonic() - started)}"
            why = "" if tries == most else f", at the deadline of {format_duration(self.deadline.seconds)}"
            message = f"{error.message.rstrip('.')}. Gave up after {spent}{why}."
            raise Unavailable(error.dependency, message, probe=error.probe) from error

    def _wait_after(self, attempt: int, error: Transient) -> float | None:
        if callable(self.delays):
            wait, left = self.delays(attempt, error), self.deadline.left
            return None if wait is None or not left else min(wait, left)
        if attempt > len(self.delays):
            return None
        return next_wait(self.delays[attempt - 1], error.retry_after, self.clock.jitter(), self.deadline.left)
