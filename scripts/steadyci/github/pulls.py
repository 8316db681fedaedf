"""Pull requests, and the one answer to which of them a run tests."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from steadyci.core.timestamps import parse_timestamp
from steadyci.github.model import Run

if TYPE_CHECKING:  # The history stores `Pull`, and `triage --log` must work without requests.
    from steadyci.github.api import GitHubApi

PULL_EVENTS = ("pull_request", "pull_request_target")
# Under other events, such as a dispatch, a run's branch does not say what it tests.
CHANGE_EVENTS = (*PULL_EVENTS, "push")
_NEEDS = "pull-requests: read"
_LONGEST_TITLE = 100


@dataclass
class Pull:
    """`head` is `owner:branch`. `closed` and `merged` are 0 until that happens. The history stores it."""

    number: int
    head: str
    sha: str
    base: str
    title: str
    created: float
    closed: float = 0
    merged: float = 0
    merge_sha: str = ""


class Pulls:
    """Adds what it reads to `known`, and asks for no list twice."""

    def __init__(self, api: "GitHubApi", known: dict[int, Pull]) -> None:
        self._api = api
        self._known = known
        self._pages_read = 0
        self._has_all = False
        self._heads_asked: set[str] = set()

    def get(self, number: int) -> Pull:
        self._known[number] = self._api.get(f"/pulls/{number}", _NEEDS, _parse_pull)
        return self._known[number]

    def read_recent(self, pages: int = 1) -> None:
        """Read the pull requests that changed last."""
        while self._pages_read < pages and not self._has_all:
            has_more = self._read(sort="updated", direction="desc", page=self._pages_read + 1)
            self._pages_read += 1
            self._has_all = not has_more

    def tested_by(self, run: Run) -> Pull | None:
        """Return the run's pull request, which may have been closed since."""
        if run.event not in CHANGE_EVENTS or not run.head_repository:
            return None
        self.read_recent()
        is_missing = run.event in PULL_EVENTS and not self._has_all and not self._among_known(run)
        if is_missing and run.head not in self._heads_asked:
            self._read(head=run.head)
            self._heads_asked.add(run.head)
        return self._among_known(run)

    def open_number(self, run: Run) -> int:
        """Return the number of the run's pull request if that is still open, or else 0."""
        # GitHub names the open one in each run but a fork's, which saves the request.
        if run.event == "push" or (run.event in PULL_EVENTS and run.pull):
            return run.pull
        pull = self.tested_by(run)
        return pull.number if pull and not pull.closed else 0

    def _among_known(self, run: Run) -> Pull | None:
        """A branch's name can be used again, so one that was closed before the run began is not its own."""
        of_branch = [pull for pull in self._known.values() if pull.head == run.head]
        candidates = [pull for pull in of_branch if not pull.closed or run.created <= pull.closed]
        named = [pull for pull in candidates if pull.number == run.pull]
        return min(named or candidates, key=lambda pull: pull.created, default=None)

    def _read(self, **filters: str | int) -> bool:
        """Return whether there are more."""
        page = self._api.page("/pulls", _NEEDS, _parse_pull, {"state": "all", **filters})
        self._known.update({pull.number: pull for pull in page.rows})
        return bool(page.next)


def _parse_pull(row: Any) -> Pull:
    def time(key: str) -> float:
        return parse_timestamp(row[key]) if row[key] else 0

    merged = time("merged_at")
    return Pull(
        number=int(row["number"]),
        head=str(row["head"]["label"]),
        sha=str(row["head"]["sha"]),
        base=str(row["base"]["ref"]),
        title=str(row["title"])[:_LONGEST_TITLE],
        created=time("created_at"),
        closed=time("closed_at"),
        merged=merged,
        merge_sha=str(row.get("merge_commit_sha") or "") if merged else "",
    )
