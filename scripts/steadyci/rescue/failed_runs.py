"""Finds the runs that have failed, and those that wait for an outage to end, for the executor."""

from collections.abc import Iterable
from contextlib import suppress

from steadyci.github.budget import OutOfBudget
from steadyci.github.model import Run
from steadyci.rescue.executor import Executor
from steadyci.rescue.model import Forget, Keep, Occasion
from steadyci.rescue.state import RERUN, RERUN_PENDING, WAITING
from steadyci.rescue.staying import is_worth_staying_for

_MOST_PAGES = 3


def _urgency(run: Run) -> tuple[bool, float]:
    return run.from_fork, -run.updated


class FailedRuns:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._settings = executor.settings
        self._clock = executor.api.clock
        self._visited: set[int] = set()
        self._newly_cancelled: list[Run] = []
        self._failed: list[Run] = []

    def release(self) -> None:
        """Re-run the waiting runs whose outage is over, a batch at a time."""
        for run_id, entry in self._executor.entries(WAITING):
            if run_id not in self._visited and not entry.shared:
                self._visited.add(run_id)
                self._advance(run_id)

    def release_shared(self) -> None:
        """Of the runs that a shared failure struck, the oldest goes first. So all must have been judged."""
        self._consider([run for run in self._failed if self._has_symptoms(run)])
        for run_id in sorted(run_id for run_id, entry in self._executor.entries(WAITING) if entry.shared):
            self._advance(run_id)

    def _has_symptoms(self, run: Run) -> bool:
        entry = self._executor.store.entry(run)
        return bool(entry and entry.symptoms)

    def _advance(self, run_id: int) -> None:
        with self._executor.errors.tolerated(run_id):
            self._executor.advance(run_id, Occasion.STORED)

    def find(self, *, follows_reruns: bool) -> None:
        """A lost runner can end a run as cancelled. That is rare, so cancels get the requests left over."""
        self._find_failed()
        if follows_reruns:
            self.follow_reruns()
        self.release_shared()
        with suppress(OutOfBudget):
            self._find_cancelled()

    def _find_failed(self) -> None:
        """Read the failures that are new since the last scan. Forks' go last, to crowd no others out."""
        since = self._clock.now() - self._settings.max_wait
        unread, horizon = list(self._executor.scopes), 0
        for number in range(1, _MOST_PAGES + 1):
            pages = {
                scope: self._executor.runs.page(scope, status="failure", page=number) for scope in unread
            }
            runs: list[Run] = [run for page in pages.values() for run in page.rows]
            if number == 1:
                runs += self._not_yet_listed(runs)
            self._executor.relevance.remember(runs)
            recent = [run for run in runs if run.updated >= since]
            self._failed += recent
            self._consider(sorted(recent, key=_urgency))
            cut = {scope: page.rows[-1] for scope, page in pages.items() if page.next and page.rows}
            unread = [scope for scope, last in cut.items() if last.created >= since and number < _MOST_PAGES]
            horizon = max([horizon, *(last.id for scope, last in cut.items() if scope not in unread)])
        # A re-run keeps its old place in the list, which may be past the pages that were read.
        for run_id, _ in self._executor.entries(RERUN):
            if run_id < horizon and run_id not in self._executor.findings:
                self._follow(run_id)

    def follow_reruns(self) -> None:
        """Drop the entries of our re-runs that have ended, so that a job which stays knows when to stop."""
        for run_id, entry in self._executor.entries(RERUN):
            if run_id not in self._executor.findings and is_worth_staying_for(
                entry, self._clock.now(), self._settings
            ):
                newest = self._executor.newest(entry.workflow)
                self._follow(run_id, next((run for run in newest if run.id == run_id), None))

    def _find_cancelled(self) -> None:
        since = self._clock.now() - self._settings.max_wait
        for scope in self._executor.scopes:
            cancelled = self._executor.runs.page(scope, status="cancelled").rows
            self._executor.relevance.remember(cancelled)
            runs = {run.id: run for run in (*cancelled, *self._newly_cancelled)}.values()
            self._consider(sorted((run for run in runs if run.updated >= since), key=_urgency))

    def consider(self, run: Run) -> None:
        """Decide what a finished run needs, and re-run it if it can be now."""
        action, _ = self._executor.advance(run.id, Occasion.ENDED, listed=run)
        if not isinstance(action, Keep):
            self._visited.discard(run.id)
            self.release()

    def _follow(self, run_id: int, listed: Run | None = None) -> None:
        action, seen = self._executor.advance(run_id, Occasion.STORED, listed=listed)
        if isinstance(action, Forget) and seen.listed:
            self._consider([seen.listed])

    def _not_yet_listed(self, listed: Iterable[Run]) -> list[Run]:
        """A filtered list comes from a search index that can lag. The unfiltered one does not."""
        known = {run.id for run in listed}
        newest = [run for scope in self._executor.scopes for run in self._executor.relevance.newest(scope)]
        self._newly_cancelled = [run for run in newest if run.conclusion == "cancelled"]
        return [run for run in newest if run.conclusion == "failure" and run.id not in known]

    def _consider(self, runs: Iterable[Run]) -> None:
        for run in runs:
            entry = self._executor.store.entries.get(run.id)
            if run.workflow in self._settings.workflows and not (entry and entry.state in RERUN_PENDING):
                with self._executor.errors.tolerated(run.id):
                    self.consider(run)
