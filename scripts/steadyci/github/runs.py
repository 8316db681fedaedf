"""The requests about workflow runs, with a workaround for each known fault of that API."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple
from urllib.parse import quote

from steadyci.core.errors import ErrorList, Failed, Refused, Unavailable
from steadyci.core.timestamps import format_timestamp
from steadyci.github.api import PAGE_SIZE, Denied, GitHubApi, Page
from steadyci.github.budget import OutOfBudget
from steadyci.github.model import Annotation, Job, Run, parse_annotation, parse_job, parse_run

SEARCH_CAP = 1000  # A filtered list ends here, whatever its total says.
GHOST_AFTER = 3600
_DEEPEST = 3 * SEARCH_CAP
_MOST_RUN_ERRORS = 3


class Listing(NamedTuple):
    """`total` also counts the runs that were not fetched."""

    runs: list[Run]
    total: int


def is_ghost(run: Run, jobs: list[Job], now: float) -> bool:
    """Return whether GitHub never dispatched the run.

    It cannot be cancelled, re-run or deleted. See https://github.com/actions/runner/issues/3872.
    """
    return run.status == "queued" and not jobs and now - run.started >= GHOST_AFTER


class RunErrors(ErrorList[Unavailable]):
    """One run that GitHub cannot serve must not hide the others. Several mean that GitHub is down."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__(Unavailable)
        self._warn = warn

    def add(self, error: Unavailable, /) -> None:
        if isinstance(error, OutOfBudget):
            raise error
        super().add(error)
        if len(self.errors) >= _MOST_RUN_ERRORS:
            raise error

    def tolerated(self, run_id: int) -> AbstractContextManager[None]:
        return self.collect(lambda error: self._warn(f"Passed over run {run_id} for now: {error}"))


class Runs:
    def __init__(self, api: GitHubApi) -> None:
        self.api = api
        self._jobs_page_sizes = [PAGE_SIZE, 50, 30]

    def page(self, workflow: str = "", **filters: str | int) -> Page:
        """Return one page, newest first. `workflow` is a file's name or an id; empty means all."""
        path = f"/actions/workflows/{quote(workflow)}/runs" if workflow else "/actions/runs"
        try:
            return self.api.page(path, "actions: read", parse_run, filters, key="workflow_runs")
        except Refused as error:
            if error.status == 404 and workflow:
                raise Failed(
                    f"{self.api.repository} has no workflow {workflow}, or hides it from this token. "
                    "Give the name of a file in .github/workflows."
                ) from None
            raise

    def created_since(self, since: float, workflow: str) -> Iterator[Page]:
        """Yield pages of runs, newest first. A run may come twice. A `total` counts from its page on."""
        created = f">={format_timestamp(since)}"
        while True:
            for number in range(1, SEARCH_CAP // PAGE_SIZE + 1):
                page = self.page(workflow, created=created, page=number)
                yield page._replace(total=page.total - (number - 1) * PAGE_SIZE)
                if not page.rows or number * PAGE_SIZE >= page.total:
                    return
            # Step over the cap, by starting a new search where this one ends.
            following = f"{format_timestamp(since)}..{format_timestamp(page.rows[-1].created)}"
            if following == created:
                return
            created = following

    def live(self, status: str, pivot: float, workflow: str = "") -> Listing:
        """Return the runs in a status. A long list gives its newest, its oldest, and those before `pivot`."""
        first = self.page(workflow, status=status)
        rows: list[Run] = list(first.rows)
        if first.next and rows:
            if first.total > 3 * PAGE_SIZE and rows[-1].created > pivot:
                rows += self.page(workflow, status=status, created=f"<={format_timestamp(pivot)}").rows
            rows += self._oldest(workflow, {"status": status}, first.total)
        runs = list({run.id: run for run in rows}.values())
        return Listing(runs, max(first.total, len(runs)) if first.next else len(runs))

    def _oldest(self, workflow: str, filters: dict[str, str], total: int) -> list[Run]:
        rows: list[Run] = []
        left, fetched = min(total, _DEEPEST), 1
        while left > SEARCH_CAP:  # Step over the cap, by starting a new search where this one ends.
            edge = self.page(workflow, **filters, page=SEARCH_CAP // PAGE_SIZE).rows
            if not edge:
                return rows
            rows += edge
            filters = {**filters, "created": f"<={format_timestamp(edge[-1].created)}"}
            left, fetched = left - SEARCH_CAP, 0
        last = math.ceil(left / PAGE_SIZE)
        # A last page may hold a single run, or have emptied since the count.
        both = total <= 3 * PAGE_SIZE or 0 < left % PAGE_SIZE < PAGE_SIZE // 4
        for number in range(max(fetched + 1, last - 1 if both else last), last + 1):
            rows += self.page(workflow, **filters, page=number).rows
        return rows

    def jobs(self, run_id: int, *, all_attempts: bool = False) -> list[Job] | None:
        """Return all jobs of the latest attempt, or None when the run was deleted."""
        while True:
            size, *smaller = self._jobs_page_sizes
            pages = self.api.pages(
                f"/actions/runs/{run_id}/jobs",
                "actions: read",
                parse_job,
                {"per_page": size, **({"filter": "all"} if all_attempts else {})},
                key="jobs",
                give_up_on=502 if smaller else None,
            )
            try:
                return list({job.id: job for page in pages for job in page.rows}.values())
            except Refused as error:
                if error.status == 404:
                    return None
                if error.status != 502:
                    raise
                # Large pages of jobs can time out every time: https://github.com/mlflow/mlflow/pull/23710
                self._jobs_page_sizes = smaller

    def annotations(self, job: Job) -> list[Annotation]:
        path = f"/check-runs/{job.check_id}/annotations"
        pages = self.api.pages(path, "checks: read", parse_annotation)
        try:
            return [row for page in pages for row in page.rows]
        except Refused as error:
            if error.status != 404:
                raise
            return [Annotation(True, "", "GitHub no longer has this job's annotations.")]

    def order(self, run_id: int, what: str) -> str:
        """Send `cancel`, `force-cancel`, `rerun` or `rerun-failed-jobs`. Returns GitHub's refusal, if any."""
        try:
            self.api.write("POST", f"/actions/runs/{run_id}/{what}", "actions: write")
        except Refused as error:
            if isinstance(error, Denied) or error.status not in (403, 404, 409):
                raise
            return error.detail or f"HTTP {error.status}"
        return ""
