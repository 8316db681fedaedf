"""Finds what lies between a last good run and a first bad one: commits, pull requests and versions."""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from steadyci.core.errors import Refused, Unavailable
from steadyci.core.text import shorten
from steadyci.github.api import PAGE_SIZE
from steadyci.triage.classify.failed_job import Changed, Failure, safe_quote
from steadyci.triage.history import origin
from steadyci.triage.history.reader import Reader
from steadyci.triage.issues.breakage import MOST_DETAILED_ONSETS, Commit, Onset
from steadyci.triage.issues.failed_jobs import Change

_MOST_JOBS = 3  # The versions of this many are compared, at two requests each.
_MOST_COMMITS = 50
_MOST_VERSIONS = 20
_LONGEST_TITLE = 72
_LONGEST_VERSION = 45
_NAMES_PULL = re.compile(r"^Merge pull request #(\d{1,9})|\(#(\d{1,9})\)$")


class _Range(NamedTuple):
    total: int
    commits: list[Commit]


class Onsets:
    """What cannot be read is left out, since an issue without it is better than none."""

    def __init__(self, reader: Reader, redact: Callable[[str], str]) -> None:
        self._reader = reader
        self._redact = redact

    def updated(self, known: dict[int, Onset], changes: Iterable[Change]) -> dict[int, Onset]:
        """Of several jobs' last good runs the oldest counts, so that the range holds every cause."""
        by_first_bad = defaultdict(list)
        for change in sorted(changes, key=lambda change: change.good.run.id if change.good else math.inf):
            by_first_bad[change.bad.run.id].append(change)
        onsets = dict(known)
        newest = sorted({*onsets, *by_first_bad}, reverse=True)[:MOST_DETAILED_ONSETS]
        for since, of_jobs in by_first_bad.items():
            (good, bad), old = of_jobs[0], onsets.get(since)
            if not good:
                onsets.setdefault(since, Onset(bad.run.sha))
            elif not old or not 0 < old.good <= good.run.id:
                onset = Onset(bad.run.sha, good.run.id, good.run.sha)
                onsets[since] = self._with_versions(onset, of_jobs) if since in newest else onset
        for since in newest:
            onsets[since] = self._with_commits(onsets[since])
        return onsets

    def _with_versions(self, onset: Onset, changes: Iterable[Change]) -> Onset:
        of_jobs = {bad.job.id: (good, bad) for good, bad in changes if good and bad.job.id}
        changed: list[Changed] = []
        failures: list[Failure] = []
        with contextlib.suppress(Refused, Unavailable):
            for good, bad in list(of_jobs.values())[:_MOST_JOBS]:
                found = self._reader.changed_versions(good.job, bad.job)
                changed += [change for change in found if change not in changed]
                failures += bad.log.failures if bad.log else ()
        likeliest = origin.likeliest_first(changed, failures)[:_MOST_VERSIONS]
        return replace(onset, changed=list(map(self._shortened, likeliest)), changed_count=len(changed))

    def _shortened(self, change: Changed) -> Changed:
        texts = (change.what, change.before, change.after)
        return Changed(*(shorten(self._redact(text), _LONGEST_VERSION) for text in texts))

    def _with_commits(self, onset: Onset) -> Onset:
        if onset.commit_count or onset.good_sha in ("", onset.bad_sha):
            return onset
        path = f"/compare/{quote(onset.good_sha)}...{quote(onset.bad_sha)}?per_page={PAGE_SIZE}"
        try:
            total, commits = self._reader.api.get(path, "contents: read", self._parse_range)
        except (Refused, Unavailable):
            return onset
        return replace(onset, commits=commits[:_MOST_COMMITS], commit_count=total)

    def _parse_range(self, row: Any) -> _Range:
        merged_as = {pull.merge_sha: pull for pull in self._reader.history.pulls.values() if pull.merged}
        commits = []
        for commit in row["commits"]:
            sha, title = str(commit["sha"]), str(commit["commit"]["message"]).partition("\n")[0]
            named = _NAMES_PULL.search(title)
            number = int(named[1] or named[2]) if named else 0
            if pull := merged_as.get(sha):
                number, title = pull.number, pull.title
            commits.append(Commit(sha[:12], safe_quote(title, self._redact, _LONGEST_TITLE), number))
        return _Range(int(row["total_commits"]), commits)
