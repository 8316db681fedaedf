"""Asks GitHub for trusted branches, pull requests and lists of runs, each at most once in a pass."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from steadyci.core.errors import Failed, Refused
from steadyci.core.timestamps import format_timestamp, parse_timestamp
from steadyci.github.api import PAGE_SIZE, Denied
from steadyci.github.model import Run
from steadyci.github.pulls import Pull, Pulls, queue_entry
from steadyci.triage.history.evidence.trust import Trust
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import RunRecord

_MOST_BRANCH_PAGES = 5
_BRANCHES_LAST = 86400
_MARK = 12  # This many characters mark a commit.


class _Comparison(NamedTuple):
    merge_base: str
    merge_base_at: float
    commits: list[str]


class Branches:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._api = reader.api
        self._history = reader.history
        self._pulls = Pulls(reader.api, reader.history.pulls)
        self.trust = Trust(reader.history, self._pulls.known)
        self._runs: dict[int, Run] = {}
        self._asked: set[tuple[str, ...]] = set()
        self._listed_since: dict[str, float] = {}

    def remember(self, runs: Iterable[Run]) -> None:
        self._runs.update({run.id: run for run in runs})

    def note_survey(self, workflows: Sequence[str], since: float) -> None:
        """A survey has listed every run of these workflows, or of all, that was created since then."""
        self._listed_since = dict.fromkeys(workflows or [""], since)

    def trusted(self) -> list[str]:
        """Return the default branch, and then the protected ones."""
        history, now = self._history, self._api.clock.now()
        if not history.branches or now - history.branches_at > _BRANCHES_LAST:
            default = self._api.get("", "metadata: read", lambda row: str(row["default_branch"]))
            try:
                protected = self._api.page("/branches", "contents: read", _name, {"protected": "true"}).rows
            except Denied:
                protected = []
            history.branches, history.branches_at = list(dict.fromkeys([default, *protected])), now
        return history.branches

    def is_trusted(self, branch: str, time: float) -> bool:
        if branch in self.trusted()[1:]:
            self._pulls.read_head(self.trust.head_of(branch))
        return self.trust.is_trusted_branch(branch, time)

    def read_pulls(self, pages: int = 1) -> None:
        """Read the pull requests that changed last. Without them, merged work is no evidence."""
        self.trusted()
        if not self._is_new("pulls", str(pages)):
            return
        self._pulls.read_recent(pages)
        for pull in self._history.pulls.values():
            if pull.merged and self.trust.is_trusted_branch(pull.base, pull.merged):
                self.trust.note_landed(pull.title, pull.merged)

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
        """A trusted branch's run is no pull request's, even if one is open from the default branch."""
        return None if self.trust.is_on_branch(run) else self._pulls.tested_by(run)

    def change_of(self, run: Run) -> Pull | None:
        """Return the pull request whose work the run tests, even in a merge queue or at an earlier commit."""
        if run.event == "merge_group" and (entry := queue_entry(run.branch)):
            return self._pulls.find(entry.pull)
        if self.trust.is_on_branch(run):
            return None
        if pull := self._pulls.tested_by(run):
            return pull
        later = (other for other in self._runs.values() if other.series == run.series and other.id > run.id)
        return next(filter(None, map(self._pulls.among_known, later)), None) if run.event == "push" else None

    def on_branch(self, workflow: str, branch: str, around: float) -> list[Run]:
        """Return the workflow's runs on a trusted branch, oldest first, reaching back before a time."""

        def found() -> list[Run]:
            runs = (run for run in self._runs.values() if (run.workflow, run.branch) == (workflow, branch))
            ours = (run for run in runs if self.trust.is_on_branch(run))
            return sorted(ours, key=lambda run: (run.created, run.id))

        whole = ("whole", workflow, branch)
        if around < self._surveyed_since(workflow) and self._is_new("branch", workflow, branch):
            page = self._reader.runs.page(workflow, branch=branch)
            self.remember(page.rows)
            if not page.next:
                self._asked.add(whole)
        lacks_start = whole not in self._asked and all(run.created >= around for run in found())
        if lacks_start and self._is_new("before", workflow, branch, str(around)):
            page = self._reader.runs.page(workflow, branch=branch, created=f"<={format_timestamp(around)}")
            self.remember(page.rows)
            if not page.next and around >= self._surveyed_since(workflow):
                self._asked.add(whole)
        runs = found()
        for run in runs:
            if run.event == "push" and self._is_new("landed", str(run.id)):
                self.trust.note_landed(run.title, run.created)
        return runs

    def newest_on_default(self, workflow: str, known: Iterable[Run]) -> list[Run]:
        """Return the workflow's newest trusted runs on the default branch, those among `known` included."""
        default = self.trusted()[0]
        try:
            listed = self._reader.runs.page(workflow, branch=default).rows
        except Refused:
            raise
        except Failed:  # The workflow has been deleted.
            listed = []
        self.remember(sorted([*listed, *known], key=lambda run: (run.attempt, run.updated)))
        runs = (run for run in self._runs.values() if (run.workflow, run.branch) == (workflow, default))
        return [run for run in runs if self.trust.is_on_branch(run)]

    def reach_back(self, workflow: str, branch: str, since: float) -> None:
        """List a busy branch's runs as far back as this time. One page may hold only a few days."""
        oldest = self._reader.api.clock.now()
        for _ in range(_MOST_BRANCH_PAGES):
            runs = self.on_branch(workflow, branch, oldest)
            if not runs or runs[0].created <= since:
                return
            oldest = runs[0].created

    def of_workflow(self, workflow: str) -> list[Run]:
        """Return the workflow's newest runs on every branch, and those of it that are known already."""
        if self._surveyed_since(workflow) == math.inf and self._is_new("workflow", workflow):
            self.remember(self._reader.runs.page(workflow).rows)
        return [run for run in self._runs.values() if run.workflow == workflow]

    def of_event(self, event: str, branch: str = "") -> list[Run]:
        """Return every workflow's newest runs for an event, and those that are known already."""
        if self._is_new("event", event, branch):
            only = {"branch": branch} if branch else {}
            self.remember(self._reader.runs.page(event=event, **only).rows)
        return [run for run in self._runs.values() if run.event == event and branch in ("", run.branch)]

    def of_commit(self, sha: str) -> list[Run]:
        if self._is_new("commit", sha):
            self.remember(self._reader.runs.page(head_sha=sha).rows)
        return [run for run in self._runs.values() if run.sha == sha]

    def landings(self, branch: str) -> dict[str, float]:
        """Return when each commit reached a trusted branch, as far as merges and the listed runs show."""
        history = self._history
        pushes = (run for run in self._runs.values() if (run.event, run.branch) == ("push", branch))
        times = {run.sha: run.created for run in pushes if self.trust.is_on_branch(run)}
        merged = (pull for pull in history.pulls.values() if pull.merged and pull.base == branch)
        return times | {pull.merge_sha: pull.merged for pull in merged}

    def compared(self, run: Run, branch: str) -> RunRecord:
        """Return the run's record with its merge base and its commits, unless GitHub has lost the commit."""
        record = self._reader.record(run)
        if not record.merge_base and self._is_new("compare", run.sha, str(run.id)):
            path = f"/compare/{quote(branch, safe='')}...{quote(run.sha)}?per_page={PAGE_SIZE}"
            try:
                found = self._api.get(path, "contents: read", _parse_comparison)
            except Refused as error:
                if error.status != 404:
                    raise
            else:
                record.merge_base, record.merge_base_at, record.commits = found
        return record

    def _surveyed_since(self, workflow: str) -> float:
        return self._listed_since.get(workflow, self._listed_since.get("", math.inf))

    def _is_new(self, *question: str) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new


def commit_mark(sha: str) -> str:
    return sha[:_MARK]


def _name(row: Any) -> str:
    return str(row["name"])


def _parse_comparison(row: Any) -> _Comparison:
    """A list of commits that is cut short proves nothing, so it is dropped."""
    base = row["merge_base_commit"]
    date = (base["commit"]["committer"] or {}).get("date")
    is_whole = int(row["total_commits"]) <= len(row["commits"])
    marks = [mark for commit in row["commits"] for mark in _marks(commit)] if is_whole else []
    return _Comparison(str(base["sha"]), parse_timestamp(date) if date else 0, marks)


def _marks(row: Any) -> list[str]:
    """A commit that is rebased or picked gets another id, but keeps its author, its date and its message."""
    marks = [commit_mark(str(row["sha"]))]
    if author := row["commit"]["author"]:
        written = f"{author.get('email')} {author.get('date')} {row['commit']['message']}"
        marks.append(hashlib.sha256(written.encode(errors="replace")).hexdigest()[:_MARK])
    return marks
