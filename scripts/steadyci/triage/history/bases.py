"""Finds the run of the base that a failed job is compared with, and tells how the base has fared since."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.github.pulls import PULL_EVENTS, Pull
from steadyci.triage.classify.failed_job import FailedJob, Words
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history import origin
from steadyci.triage.history.branches import Branches
from steadyci.triage.history.origin import Base, MissingBase
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord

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
    log: FailedJob | None


class Bases:
    def __init__(self, reader: Reader, branches: Branches) -> None:
        self._reader = reader
        self._branches = branches

    def runs_for(self, run: Run, pull: Pull | None) -> BaseRuns | MissingBase:
        """A pull request's run tests its merge with the base as that was when the run began.

        The log names that commit too, but a fork can forge its log.
        """
        trusted = self._branches.trusted()
        if run.event in PULL_EVENTS and not pull:
            return MissingBase("its pull request was not found")
        queue = _MERGE_QUEUE.fullmatch(run.branch) if run.event == "merge_group" else None
        is_own_base = not run.from_fork and run.event not in PULL_EVENTS and run.branch in trusted
        if is_own_base:
            wanted = run.branch
        elif queue:
            wanted = queue[1]
        else:
            wanted = pull.base if pull else ""
        branch = wanted if wanted in trusted else trusted[0]
        on_branch = self._branches.on_branch(run.workflow, branch, run.created)
        runs = [other for other in on_branch if other.id != run.id]
        if not runs:
            return MissingBase(f"{run.workflow} has no run on {branch}")
        count = sum((other.created, other.id) < (run.created, run.id) for other in runs)
        if wanted != branch or not (is_own_base or queue or run.event == "pull_request"):
            # It tested its own branch, or a merge with unmerged work. Both left the base at one commit.
            sha = self._branches.merge_base(self._reader.record(run), branch)
            at_commit = [index for index, other in enumerate(runs) if other.sha == sha]
            if not at_commit or sha == run.sha:
                return MissingBase(f"no run was found for {sha[:7]}, where it left {branch}")
            count = at_commit[-1] + 1
        return BaseRuns(branch, runs[:count][::-1], runs[count:], can_update=not is_own_base)

    def find(self, line: BaseRuns, name: str, keys: set[str]) -> Base | MissingBase:
        """Return the job of this name on the base. `keys` are those of the failures to explain."""
        missed = False
        for run in line.before[:_MOST_RUNS]:
            if found := self._result(run, name):
                break
            missed |= self._should_have_result(run, name)
        else:
            return MissingBase(f"this job has no recent result on {line.branch}")
        if missed:
            # The commit that was tested may have broken or mended the base, unless the next agrees.
            after = self._first_result(line.after[:_MOST_RUNS], name)
            tested = line.before[0].sha[:7]
            if after is None and found.log:
                return MissingBase(f"this job has no result yet for {tested} on {line.branch}")
            if after and _share(after, keys) != _share(found, keys):
                return MissingBase(f"this job has no result for {tested} on {line.branch}")
        url = f"{self._reader.api.run_url(found.run.id)}/job/{found.job.id}"
        where = [Link(f"the run of {found.run.sha[:7]} on {line.branch}", url)]
        if not keys or _share(found, keys) != keys:
            return Base(where, found.log)
        since = self._broken_since(line, found, keys)
        if mend := self._mend(line, name, keys):
            return Base(
                where, found.log, [*since, " and is mended as of ", self._commit(mend)], line.can_update
            )
        return Base(where, found.log, [*since, " and is not mended yet"])

    def last_pass(self, line: BaseRuns, name: str) -> JobRecord | None:
        """Any job of a green run passed, so one of those is tried if the newest runs do not have it."""
        green = [run for run in line.before if run.conclusion == "success"]
        for run in [*line.before[:_MOST_RUNS], *green[:1]]:
            job = self._reader.record(run).latest(name)
            if job and job.conclusion == "success":
                return job
        return None

    def _should_have_result(self, run: Run, name: str) -> bool:
        """A job that a finished run skipped had no reason to run, so its last result stands."""
        if job := self._reader.record(run).latest(name):
            return job.conclusion != "skipped"
        return run.conclusion not in ("success", "failure")

    def _first_result(self, runs: Sequence[Run], name: str) -> BaseResult | None:
        for run in runs:
            if result := self._result(run, name):
                return result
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
        newest_first = [run for run in line.after[::-1][:_MOST_RUNS] if run.finished]
        now = self._first_result(newest_first, name)
        if not now or _share(now, keys) or (now.log and now.log.gap):
            return None
        return now.run

    def _broken_since(self, line: BaseRuns, found: BaseResult, keys: set[str]) -> Words:
        """Return the words that name the first run which failed in this way.

        Runs that the history has cost nothing. Of the others, only a few are read.
        """
        first, unread = found.run, _MOST_RUNS
        for run in line.before[line.before.index(found.run) + 1 :]:
            if run.conclusion == "success":
                return [", which has been broken since ", self._commit(first)]
            if not self._reader.known(run):
                unread -= 1
            if unread < 0:
                break
            if result := self._result(run, found.job.name):
                if not _share(result, keys):
                    return [", which has been broken since ", self._commit(first)]
                first = run
        return [", which has been broken since at least ", self._commit(first)]

    def _commit(self, run: Run) -> Link:
        return Link(run.sha[:7], f"{self._reader.api.web}/commit/{run.sha}")


def _share(result: BaseResult, keys: set[str]) -> set[str]:
    """Return those of the keys that the job has too."""
    return keys & origin.keys(result.log)
