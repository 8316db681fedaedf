"""Paces a command that scans again and again inside one job, as GitHub's schedules are not punctual."""

import math

from steadyci.core.clock import Deadline
from steadyci.core.runtime import Runtime

BUDGET_PERIOD = 300  # A request budget is for this many seconds.


class Stay:
    """The scans send `budget` requests in five minutes on average. They may run a little ahead of that."""

    def __init__(self, seconds: float, budget: int, runtime: Runtime) -> None:
        self.requests = 0
        self._runtime = runtime
        self._deadline = Deadline(runtime.clock, seconds)
        self._cost = BUDGET_PERIOD / budget
        self._scan_began = runtime.clock.monotonic()
        self._paid_until = self._scan_began  # The requests so far have used up the budget until then.

    def count(self, requests: int) -> None:
        self.requests += requests
        self._paid_until = max(self._paid_until, self._scan_began) + requests * self._cost

    def wait(self, why: str, pause: float, urgent_in: float = math.inf) -> bool:
        """Sleep until the next scan is due. Return False if there is no reason to, or no time left.

        A scan that is expected to find something in `urgent_in` seconds may borrow one more budget.
        """
        _, clock, report = self._runtime
        if not why or not self._deadline.seconds:
            return False
        paced = self._paid_until - BUDGET_PERIOD - clock.monotonic()
        pause = max(min(max(pause, paced), urgent_in), paced - BUDGET_PERIOD)
        if pause > self._deadline.left:
            report.notice(f"The time in the input stay is up, although {why}. The next run takes over.")
            return False
        report.info(f"Polling again, because {why}.")
        clock.sleep(pause)
        self._scan_began = clock.monotonic()
        return True
