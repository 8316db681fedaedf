"""Whether anybody still wants a run's result: it is the newest of its kind, and its pull request is open."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from steadyci.core.errors import Refused
from steadyci.github.api import Page
from steadyci.github.model import Run
from steadyci.github.pulls import CHANGE_EVENTS, PULL_EVENTS, Pulls, copied_number
from steadyci.github.runs import Runs

_FRESH_FOR = 10.0  # In this many seconds, a re-run by someone else cannot start and fail unseen.
# Under other events, such as a dispatch, the branch and commit are the workflow's own, whatever is tested.
_REPEATING_EVENTS = (*CHANGE_EVENTS, "schedule")


def supersedes(other: Run, run: Run, is_named: Callable[[Run], bool]) -> bool:
    """`is_named` tells whether a run's title names its request, as a `run-name` or a pull request's does."""
    newer = (other.created, other.id) > (run.created, run.id) and other.conclusion != "skipped"
    if not newer or other.series != run.series:
        return False
    if run.event in _REPEATING_EVENTS:
        return True
    # Two requests on one commit may differ in their inputs. But an old deploy must never land on a newer one.
    return (
        other.title == run.title and other.sha != run.sha and (other.conclusion != "failure" or is_named(run))
    )


class _FetchedPage(NamedTuple):
    time: float
    page: Page


class CurrentRun(NamedTuple):
    run: Run
    superseded: bool


class RunRelevance:
    """One list of a workflow's newest runs shows both a run's present state and what came after it."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._api = runs.api
        self._known: dict[int, Run] = {}
        self._newest: dict[str, _FetchedPage] = {}
        self._pulls = Pulls(runs.api, {})
        self._workflow_names: dict[int, str] = {}

    def remember(self, runs: Iterable[Run]) -> None:
        """Note runs from other lists, so that their branches need not be looked up."""
        self._known.update({run.id: run for run in runs})

    def look(self, run_id: int, workflow: str) -> CurrentRun | None:
        """Return the run as it is now, or None when it was deleted."""
        rows = self._newest_runs(workflow, run_id)
        if not any(run.id == run_id for run in rows):
            known = self._known.get(run_id) or self._api.run(run_id)
            if known is None:
                return None
            self._known[run_id] = known
            branch = {"branch": known.branch} if known.branch else {}
            rows = self._runs.page(workflow, event=known.event, **branch).rows
        run = next((run for run in rows if run.id == run_id), None) or self._api.run(run_id)
        return run and CurrentRun(run, any(supersedes(other, run, self._is_named) for other in rows))

    def is_closed(self, run: Run) -> bool:
        """Return whether the run is a pull request's, and that is no longer open."""
        if run.event == "push" and copied_number(run.branch):
            pull = self._pulls.tested_by(run)
            return bool(pull and pull.closed)
        return run.event in PULL_EVENTS and not self._pulls.open_number(run)

    def newest(self, workflow: str) -> list[Run]:
        """Return the first page of the unfiltered list, which is shared while it is fresh."""
        now = self._api.clock.monotonic()
        if workflow not in self._newest or now - self._newest[workflow].time >= _FRESH_FOR:
            self._newest[workflow] = _FetchedPage(now, self._runs.page(workflow))
        return self._newest[workflow].page.rows

    def pull_request(self, run_id: int) -> int:
        """Return the number of the open pull request that a run tests, or 0."""
        run = self._known.get(run_id) or self._api.run(run_id)
        return self._pulls.open_number(run) if run else 0

    def _newest_runs(self, workflow: str, run_id: int) -> list[Run]:
        if workflow in self._newest:
            page = self._newest[workflow].page
            if page.next and all(run_id < run.id for run in page.rows):
                return []  # It will not have come back into the list.
        return self.newest(workflow)

    def _is_named(self, run: Run) -> bool:
        """Without a `run-name`, the title is the workflow's name. A run's own `name` may be either."""
        if run.title != run.name:
            return True
        if run.workflow_id not in self._workflow_names:
            try:
                name = self._api.get(
                    f"/actions/workflows/{run.workflow_id}", "actions: read", lambda row: str(row["name"])
                )
            except Refused as error:
                if error.status != 404:
                    raise
                name = run.title
            self._workflow_names[run.workflow_id] = name
        return run.title not in ("", self._workflow_names[run.workflow_id])
