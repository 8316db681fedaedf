"""Finds the run of the base that a failed job is compared with, and tells how the base has fared since."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history.branches import PULL_EVENTS, Branches
from steadyci.triage.history.origin import Base, Words
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, LogRecord, Pull

_MOST_RUNS = 8  # One search reads the jobs of at most this many runs.
_MERGE_QUEUE = re.compile(r"gh-readonly-queue/(.+)/pr-\d+-\w+")


class BaseRuns(NamedTuple):
    """The base's runs up to the commit that was tested, newest first, and those after it, oldest first."""

    branch: str
    before: Sequence[Run]
    after: Sequence[Run]
    can_update: bool  # The run tested another branch, which can take in a mend.


class BaseResult(NamedTuple):
    """A job that came to a verdict on the code. `log` is None if it passed."""

    run: Run
    job: JobRecord
    log: LogRecord | None


class Bases:
    def __init__(self, reader: Reader, branches: Branches) -> None:
        self._reader = reader
        self._branches = branches

    def timeline(self, run: Run, pull: Pull | None) -> BaseRuns | str:
        """Return the reason if there is none.

        A pull request's run tests its merge with the base as that was when the run began. The log names that
        commit too, but a fork can forge its log.
        """
        trusted = self._branches.trusted()
        queue = _MERGE_QUEUE.fullmatch(run.branch) if run.event == "merge_group" else None
        own = not run.from_fork and run.event not in PULL_EVENTS and run.branch in trusted
        wanted = run.branch if own else queue[1] if queue else pull.base if pull else ""
        branch = wanted if wanted in trusted else trusted[0]
        if run.event in PULL_EVENTS and not pull:
            return "its pull request was not found"
        runs = [
            each for each in self._branches.on_branch(run.workflow, branch, run.created) if each.id != run.id
        ]
        if not runs:
            return f"{run.workflow} has no run on {branch}"
        count = sum((each.created, each.id) < (run.created, run.id) for each in runs)
        if wanted != branch or not (own or queue or run.event == "pull_request"):
            # It tested its own branch, or a merge with unmerged work. Both left the base at one commit.
            sha = self._branches.merge_base(self._reader.record(run), branch)
            at = [index for index, each in enumerate(runs) if each.sha == sha != run.sha]
            if not at:
                return f"no run was found for {sha[:7]}, where it left {branch}"
            count = at[-1] + 1
        return BaseRuns(branch, runs[:count][::-1], runs[count:], not own)

    def find(self, line: BaseRuns, name: str, failures: Iterable[str]) -> Base | str:
        """Return the job on the base, or the reason why it cannot be used."""
        missed = False
        for run in line.before[:_MOST_RUNS]:
            if found := self._result(run, name):
                break
            job = self._reader.record(run).latest(name)
            # A job that a finished run skipped had no reason to run, so its last result stands.
            missed |= job.conclusion != "skipped" if job else run.conclusion not in ("success", "failure")
        else:
            return f"this job has no recent result on {line.branch}"
        keys = set(failures)
        if missed:
            # The commit that was tested may have broken or mended the base, unless the next agrees.
            after = next(filter(None, (self._result(run, name) for run in line.after[:_MOST_RUNS])), None)
            if after is None and found.log:
                return f"this job has no result yet for {line.before[0].sha[:7]} on {line.branch}"
            if after and _share(after, keys) != _share(found, keys):
                return f"this job has no result for {line.before[0].sha[:7]} on {line.branch}"
        url = f"{self._reader.api.run_url(found.run.id)}/job/{found.job.id}"
        where = [Link(f"the run of {found.run.sha[:7]} on {line.branch}", url)]
        if not keys or _share(found, keys) != keys:
            return Base(where, found.log)
        (first, is_known), mend = self._broken_since(line, found, keys), self._mend(line, name, keys)
        since: Words = [
            f", which has been broken since {'' if is_known else 'at least '}",
            self._commit(first),
        ]
        now: Words = [" and is mended as of ", self._commit(mend)] if mend else [" and is not mended yet"]
        return Base(where, found.log, [*since, *now], bool(mend) and line.can_update)

    def last_pass(self, line: BaseRuns, name: str) -> JobRecord | None:
        """Any job of a green run passed, so one of those is tried if the newest runs do not have it."""
        green = [run for run in line.before if run.conclusion == "success"]
        for run in [*line.before[:_MOST_RUNS], *green[:1]]:
            job = self._reader.record(run).latest(name)
            if job and job.conclusion == "success":
                return job
        return None

    def _result(self, run: Run, name: str) -> BaseResult | None:
        """Only the newest attempt counts. One that an outage ended says nothing about the code."""
        record = self._reader.record(run)
        job = record.latest(name)
        if job and job.conclusion == "success":
            return BaseResult(run, job, None)
        if job and job.is_red and self._reader.log(record, job).cause == CHANGE:
            return BaseResult(run, job, job.log)
        return None

    def _mend(self, line: BaseRuns, name: str, keys: set[str]) -> Run | None:
        """Return the base's newest run if it has none of these failures."""
        newest = (self._result(run, name) for run in line.after[::-1][:_MOST_RUNS] if run.finished)
        now = next(filter(None, newest), None)
        return now.run if now and not _share(now, keys) and not (now.log and now.log.gap) else None

    def _broken_since(self, line: BaseRuns, found: BaseResult, keys: set[str]) -> tuple[Run, bool]:
        """Return the first run that failed in this way, and whether the one before it is known not to have.

        Runs that the history has cost nothing. Of the others, only a few are read.
        """
        first, unread = found.run, _MOST_RUNS
        for run in line.before[line.before.index(found.run) + 1 :]:
            if run.conclusion == "success":
                return first, True
            unread -= not self._reader.known(run)
            if unread < 0:
                break
            if result := self._result(run, found.job.name):
                if not _share(result, keys):
                    return first, True
                first = run
        return first, False

    def _commit(self, run: Run) -> Link:
        return Link(run.sha[:7], f"{self._reader.api.web}/commit/{run.sha}")


def _share(result: BaseResult, keys: set[str]) -> set[str]:
    """Return those of the keys that the job has too."""
    return keys & {each.key for each in result.log.failures} if result.log else set()
