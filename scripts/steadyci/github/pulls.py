"""Pull requests, and the one answer to which of them a run tests."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from steadyci.core.errors import Refused
from steadyci.core.timestamps import parse_timestamp
from steadyci.github.model import Run

if TYPE_CHECKING:  # The history stores `Pull`, and `triage --log` must work without requests.
    from steadyci.github.api import GitHubApi

PULL_EVENTS = ("pull_request", "pull_request_target")
# Under other events, such as a dispatch, a run's branch does not say what it tests.
CHANGE_EVENTS = (*PULL_EVENTS, "push")
_NEEDS = "pull-requests: read"
_LONGEST_TITLE = 100
# NVIDIA's bot copies a pull request's commit to such a branch: https://docs.gha-runners.nvidia.com/pull-request-testing
_COPY = re.compile(r"pull-request/([0-9]{1,9})")
_MERGE_QUEUE = re.compile(r"gh-readonly-queue/(.+)/pr-([0-9]{1,9})-\w+")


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
    author: str = ""

    def was_pending(self, time: float) -> bool:
        """Return whether it had not been closed yet. A branch is pushed before its pull request is opened."""
        return not self.closed or time <= self.closed


class QueueEntry(NamedTuple):
    base: str
    pull: int


def queue_entry(branch: str) -> QueueEntry | None:
    """Return what a merge queue's branch tests, or None for any other branch."""
    found = _MERGE_QUEUE.fullmatch(branch)
    return QueueEntry(found[1], int(found[2])) if found else None


def copied_number(branch: str) -> int:
    """Return the pull request that a branch is named as a copy of, or 0. Only its commit can prove that."""
    found = _COPY.fullmatch(branch)
    return int(found[1]) if found else 0


class HeadRun(Protocol):
    """A run, or what the history keeps of one."""

    @property
    def sha(self) -> str: ...
    @property
    def event(self) -> str: ...
    @property
    def head(self) -> str: ...
    @property
    def branch(self) -> str: ...


def tests_head_of(run: HeadRun, pull: Pull) -> bool:
    """Return whether the run tests the pull request's last commit, on its own branch or on a copy."""
    if run.sha != pull.sha or run.event not in CHANGE_EVENTS:
        return False
    return run.head == pull.head or (run.event == "push" and run.branch != pull.base)


class KnownPulls:
    """The pull requests that have been read. A survey asks about each of thousands of runs."""

    def __init__(self, by_number: dict[int, Pull]) -> None:
        self.by_number = by_number
        self._by_commit: dict[str, set[int]] = defaultdict(set)
        self._by_head: dict[str, set[int]] = defaultdict(set)
        for pull in list(by_number.values()):
            self.add(pull)

    def add(self, pull: Pull) -> None:
        self.by_number[pull.number] = pull
        self._by_commit[pull.sha].add(pull.number)
        self._by_head[pull.head.lower()].add(pull.number)

    def of_commit(self, sha: str) -> list[Pull]:
        """Return those whose last commit this is."""
        pulls = (self.by_number[number] for number in self._by_commit.get(sha, ()))
        return [pull for pull in pulls if pull.sha == sha]

    def of_head(self, head: str) -> list[Pull]:
        return [self.by_number[number] for number in self._by_head.get(head.lower(), ())]


class Pulls:
    """Adds what it reads to `known`, and asks for no list twice."""

    def __init__(self, api: "GitHubApi", known: dict[int, Pull]) -> None:
        self._api = api
        self.known = KnownPulls(known)
        self._pages_read = 0
        self._has_all = False
        self._heads_asked: set[str] = set()
        self._numbers_asked: set[int] = set()

    def get(self, number: int) -> Pull:
        pull = self._api.get(f"/pulls/{number}", _NEEDS, _parse_pull)
        self.known.add(pull)
        return pull

    def read_recent(self, pages: int = 1) -> None:
        """Read the pull requests that changed last."""
        while self._pages_read < pages and not self._has_all:
            has_more = self._read(sort="updated", direction="desc", page=self._pages_read + 1)
            self._pages_read += 1
            self._has_all = not has_more

    def read_head(self, head: str) -> None:
        """Read the pull requests from one branch, which need not be among the recent ones."""
        if not self._has_all and head not in self._heads_asked:
            self._read(head=head)
            self._heads_asked.add(head)

    def find(self, number: int) -> Pull | None:
        """Return None if there is no such pull request."""
        self.read_recent()
        if number not in self.known.by_number and not self._has_all and number not in self._numbers_asked:
            self._numbers_asked.add(number)
            try:
                self.get(number)
            except Refused as error:
                if error.status != 404:
                    raise
        return self.known.by_number.get(number)

    def tested_by(self, run: Run) -> Pull | None:
        """Return the run's pull request, which may have been closed since."""
        if run.event not in CHANGE_EVENTS or not run.head_repository:
            return None
        self.read_recent()
        if not self.among_known(run):
            if run.event in PULL_EVENTS or run.pull:
                self.read_head(run.head)
            elif number := copied_number(run.branch):
                self.find(number)
        return self.among_known(run)

    def open_number(self, run: Run) -> int:
        """Return the number of the run's pull request if that is still open, or else 0."""
        # GitHub names the open one in each run but a fork's or a copy's, which saves the request.
        if run.event in CHANGE_EVENTS and run.pull:
            return run.pull
        pull = self.tested_by(run)
        return pull.number if pull and not pull.closed else 0

    def among_known(self, run: Run) -> Pull | None:
        """A branch's name can be used again, so one that was closed before the run began is not its own."""
        of_branch = [pull for pull in self.known.of_head(run.head) if pull.head == run.head]
        of_commit = [pull for pull in self.known.of_commit(run.sha) if tests_head_of(run, pull)]
        candidates = [pull for pull in of_branch if pull.was_pending(run.created)]
        if not candidates:
            candidates = [pull for pull in of_commit if pull.was_pending(run.created)]
        named = [pull for pull in candidates if pull.number in (run.pull, copied_number(run.branch))]
        return min(named or candidates, key=lambda pull: pull.created, default=None)

    def _read(self, **filters: str | int) -> bool:
        """Return whether there are more."""
        page = self._api.page("/pulls", _NEEDS, _parse_pull, {"state": "all", **filters})
        for pull in page.rows:
            self.known.add(pull)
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
        author=str((row.get("user") or {}).get("login", "")),
    )
