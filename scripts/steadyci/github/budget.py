"""How many requests a command may still send. All workflows of a repository share one hourly limit."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from steadyci.core.errors import Dependency, Unavailable


class OutOfBudget(Unavailable):
    """Raised in place of a request. A command that can work with part of the picture catches it."""


class Budget:
    """At most `limit` requests, and none that would leave under `reserve` of the hourly limit."""

    def __init__(self, limit: float = math.inf, reserve: float = -math.inf) -> None:
        self.limit = limit
        self.reserve = reserve
        self.used = 0
        self.hourly_left = math.inf  # GitHub last reported this many.
        self._held = 0
        self._share = 1.0

    @property
    def spare(self) -> float:
        return min(self.limit * self._share - self.used, self.hourly_left - self.reserve) - self._held

    @property
    def why_spent(self) -> str:
        if self.hourly_left - self.reserve < self.limit - self.used:
            return (
                f"{self.hourly_left:g} requests of GitHub's hourly limit are left, "
                f"and {self.reserve:g} are reserved for other workflows"
            )
        return f"the budget of {self.limit:g} requests is spent"

    def require(self, requests: int) -> None:
        if self.spare < requests:
            raise OutOfBudget(Dependency.GITHUB_API, f"Stopped early: {self.why_spent}.")

    def require_of_hour(self, requests: int) -> None:
        """Call this before work that matters less than what other commands may need those requests for."""
        if self.hourly_left - self.reserve < requests:
            left = f"only {self.hourly_left:g} requests of GitHub's hourly limit are left"
            raise OutOfBudget(Dependency.GITHUB_API, f"Stopped early: {left}.")

    def spend(self) -> None:
        self.require(1)
        self.used += 1

    @contextmanager
    def using_at_most(self, share: float) -> Iterator[None]:
        """Keep the rest of `limit` for what follows the block. The hourly limit is not divided."""
        before, self._share = self._share, share
        try:
            yield
        finally:
            self._share = before

    @contextmanager
    def holding(self, requests: int) -> Iterator[None]:
        """Keep some requests back for what follows the block."""
        self._held += requests
        try:
            yield
        finally:
            self._held -= requests
