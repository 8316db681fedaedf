"""Asks GitHub for trusted branches, pull requests and lists of runs, each at most once in a pass."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from steadyci.core.errors import Failed, Refused
from steadyci.core.timestamps import format_timestamp
from steadyci.github.api import Denied
from steadyci.github.model import Run
from steadyci.github.pulls import Pull, Pulls
from steadyci.triage.history import trust
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import RunRecord

_BRANCHES_LAST = 86400


class Branches:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._api = reader.api
        self._history = reader.history
        self._pulls = Pulls(reader.api, reader.history.pulls)
        self._runs: dict[int, Run] = {}
        self._asked: set[tuple[str, ...]] = set()
        self.listed_since = float("inf")  # A survey has listed every run that was created since then.

    def remember(self, runs: Iterable[Run]) -> None:
        self._runs.update({run.id: run for run in runs})

    def trusted(self) -> list[str]:
        """Return the default branch, and then the protected ones."""
        history, now = self._history, self._api.clock.now()
        if now - history.branches_at > _BRANCHES_LAST:
            default = self._api.get("", "metadata: read", lambda row: str(row["default_branch"]))
            try:
                protected = self._api.page("/branches", "contents: read", _name, {"protected": "true"}).rows
            except Denied:
                protected = []
            history.branches, history.branches_at = list(dict.fromkeys([default, *protected])), now
        return history.branches

    def read_pulls(self, pages: int = 1) -> None:
        """Read the pull requests that changed last. Without them, merged work is no evidence."""
        trusted = self.trusted()
        self._pulls.read_recent(pages)
        for pull in self._history.pulls.values():
            if pull.merged and pull.base in trusted:
                trust.note_landed(self._history, pull.title, pull.merged)

    def pull(self, number: int) -> Pull:
        try:
            return self._pulls.get(number)
        except Refused as error:
            if error.status == 404:
                raise Failed(
                    f"{self._api.repository} has no pull request {number}. Check the input pull-request."
                ) from None
            raise

    def pull_of(self, run: Run) -> Pull | None:
        """A trusted branch's run is no pull request's, even if one is open from that branch."""
        return None if trust.is_on_branch(run, self._history) else self._pulls.tested_by(run)

    def on_branch(self, workflow: str, branch: str, around: float) -> list[Run]:
        """Return the workflow's runs on a trusted branch, oldest first, reaching back before a time."""

        def found() -> list[Run]:
            runs = (run for run in self._runs.values() if (run.workflow, run.branch) == (workflow, branch))
            ours = (run for run in runs if trust.is_on_branch(run, self._history))
            return sorted(ours, key=lambda run: (run.created, run.id))

        if around < self.listed_since and self._is_new("branch", workflow, branch):
            page = self._reader.runs.page(workflow, branch=branch)
            self.remember(page.rows)
            if not page.next:
                self._asked.add(("whole", workflow, branch))
        lacks_start = ("whole", workflow, branch) not in self._asked and all(
            run.created >= around for run in found()
        )
        if lacks_start and self._is_new("before", workflow, branch, str(around)):
            page = self._reader.runs.page(workflow, branch=branch, created=f"<={format_timestamp(around)}")
            self.remember(page.rows)
            if not page.next:
                self._asked.add(("whole", workflow, branch))
        for run in found():
            if run.event == "push":
                trust.note_landed(self._history, run.title, run.created)
        return found()

    def of_workflow(self, workflow: str) -> list[Run]:
        """Return the workflow's newest runs on every branch, and those of it that are known already."""
        if self.listed_since == float("inf") and self._is_new("workflow", workflow):
            self.remember(self._reader.runs.page(workflow).rows)
        return [run for run in self._runs.values() if run.workflow == workflow]

    def merge_base(self, run: RunRecord, branch: str) -> str:
        if not run.merge_base:
            path = f"/compare/{quote(branch, safe='')}...{quote(run.sha)}?per_page=1"
            run.merge_base = self._api.get(
                path, "contents: read", lambda row: str(row["merge_base_commit"]["sha"])
            )
        return run.merge_base

    def _is_new(self, *question: str) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new


def _name(row: Any) -> str:
    return str(row["name"])
