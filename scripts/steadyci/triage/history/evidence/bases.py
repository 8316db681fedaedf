"""Finds the job of the base that a failed job is compared with, and tells how the base has fared since."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.github.pulls import CHANGE_EVENTS, Pull
from steadyci.triage.classify.failed_job import FailedJob, Failure, Words
from steadyci.triage.classify.rules import CHANGE, TEST
from steadyci.triage.history.evidence import shards
from steadyci.triage.history.evidence.base_runs import BaseKind, BasePoint, BaseRuns, BaseSearch
from steadyci.triage.history.evidence.branches import Branches
from steadyci.triage.history.origin import Base, MissingBase
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, RunJob, RunRecord
from steadyci.triage.history.sameness import KnownFailures

_MOST_RUNS = 8  # One search reads the jobs of at most this many runs.
_RUN_STARTS_WITHIN = 60


class BaseResult(NamedTuple):
    """A job that came to a verdict on the code. `log` is None if it passed."""

    run: Run
    job: JobRecord
    log: FailedJob | None


class JobBase:
    """The base of one failed job, whose log has been read.

    `line` is the best kind of run that has a result for the job. Where none has, it says why.
    """

    def __init__(
        self, reader: Reader, branches: Branches, search: BaseSearch, run: Run, job: JobRecord
    ) -> None:
        self._reader = reader
        self._branches = branches
        self._trust = branches.trust
        self._search = search
        self._run = run
        self._failed = RunJob(reader.record(run), job)
        self.line = self._best_line(branches.change_of(run))

    def last_pass(self) -> JobRecord | None:
        """Any job of a green run passed, so one of those is tried if the newest runs do not have it."""
        if isinstance(self.line, MissingBase):
            return None
        green = [run for run in self.line.before if run.conclusion == "success"]
        for run in [*self.line.before[:_MOST_RUNS], *green[:1]]:
            job = self._job_in(run)
            if job and job.conclusion == "success":
                return job
        return None

    def find(self) -> Base | MissingBase:
        line = self.line
        if isinstance(line, MissingBase):
            return line
        found = self._first_result(line.before)
        assert found
        if found.run.event == "schedule" or self._lacks_a_merge(line):
            line, found = self._unless_overtaken(line, found)
        if doubt := self._doubt(line, found):
            return MissingBase(doubt)
        where = [Link(self._name(line, found), self._reader.job_url(found.run.id, found.job))]
        own = self._reader.log(*self._failed).failures
        if not own or len(self._share(found)) < len(own):
            return Base(where, found.log)
        since = self._broken_since(line, found)
        if fix := self._run_with_fix(line):
            advice = [*since, " and is fixed as of ", self._commit(fix)]
            return Base(where, found.log, advice, needs_update=not line.point.is_own)
        return Base(where, found.log, [*since, " and is not fixed yet"])

    def has_any(self, failures: Sequence[Failure]) -> bool:
        """Return whether the base's last result has one of these failures."""
        found = None if isinstance(self.line, MissingBase) else self._first_result(self.line.before)
        known = KnownFailures(found.log.failures if found and found.log else ())
        return any(failure in known for failure in failures)

    def _best_line(self, pull: Pull | None) -> BaseRuns | MissingBase:
        run = self._run
        point = self._search.point_of(run, pull)
        if isinstance(point, MissingBase):
            return point
        tried = []
        for line in self._search.lines(run, self._failed.job.name, point):
            if self._first_result(line.before):
                return line
            tried.append(line)
        return MissingBase(_why_missing(run, point, tried))

    def _lacks_a_merge(self, line: BaseRuns) -> bool:
        """Return whether a pull request was merged after the newest run, and started none."""
        if line.kind is BaseKind.MERGED:
            return False
        newest, landings = line.before[0], self._branches.landings(line.point.branch)
        tested = max(newest.created, landings.get(newest.sha, 0))
        return any(tested + _RUN_STARTS_WITHIN < time <= line.point.time for time in landings.values())

    def _unless_overtaken(self, line: BaseRuns, found: BaseResult) -> tuple[BaseRuns, BaseResult]:
        """A pull request that was tested and merged after the base's last run knows better than that."""
        if line.point.is_own:
            return line, found
        merged = self._search.merged(self._run, line.point)
        newer = self._first_result([run for run in merged.before if run.created > found.run.created])
        if newer and self._share(newer) != self._share(found):
            return merged, newer
        return line, found

    def _doubt(self, line: BaseRuns, found: BaseResult) -> str:
        """Return why the result may not hold for the commit that was tested, or nothing."""
        branch, tested = line.point.branch, line.before[0].sha[:7]
        if any(map(self._should_have_result, line.before[: line.before.index(found.run)])):
            # The commit that was tested may have broken or fixed the base, unless the next agrees.
            after = self._first_result(line.after)
            if after is None and found.log:
                return f"this job has no result yet for {tested} on {branch}"
            if after and self._share(after) != self._share(found):
                return f"this job has no result for {tested} on {branch}"
        is_of_the_commit = found.run.event == "push" and line.kind is BaseKind.BRANCH
        if is_of_the_commit or line.point.is_own or not self._share(found):
            return ""
        if passed := self._passed_since(found, line.point):
            return f"{branch} may have been fixed since {self._name(line, found)}, as run {passed} passed"
        return ""

    def _passed_since(self, found: BaseResult, point: BasePoint) -> int:
        """Return a run that suggests a fix which no run of the base has seen yet, or 0.

        One merged pull request that passed may be that fix. Two unmerged ones suggest that it was pushed.
        """
        since = self._seen_until(found.run, point)
        for run in self._search.merged(self._run, point).before[:_MOST_RUNS]:
            pull = self._trust.merged_as(run)
            if pull and pull.merged > since and pull.merge_sha != found.run.sha and self._has_passed(run):
                return run.id
        passed: dict[str, int] = {}
        for run in list(self._green_changes(since, point))[:_MOST_RUNS]:
            if self._has_passed(run):
                passed[run.head] = run.id
            if len(passed) > 1:
                return run.id
        return 0

    def _green_changes(self, since: float, point: BasePoint) -> Iterator[Run]:
        """Yield the green runs that tested a merge with the base between two times, newest first."""
        for run in sorted(self._branches.of_workflow(self._run.workflow), key=lambda run: -run.created):
            if (
                run.event == "pull_request"
                and run.conclusion == "success"
                and since < run.created < point.time
            ):
                pull = self._branches.pull_of(run)
                if pull and pull.base == point.branch:
                    yield run

    def _seen_until(self, run: Run, point: BasePoint) -> float:
        """Return the time of the base as a run saw it. A copied branch sees only the commit that it left."""
        if run.event == "merge_group":
            return self._branches.landings(point.branch).get(run.sha, run.created)
        if run.event != "push":
            return run.created
        left = self._search.point_of(run, self._trust.merged_as(run))
        return left.time if isinstance(left, BasePoint) and left.branch == point.branch else run.created

    def _has_passed(self, run: Run) -> bool:
        return self._failed.has_passed_in(self._reader.record(run))

    def _job_in(self, run: Run) -> JobRecord | None:
        return self._failed.counterpart(self._reader.record(run))

    def _should_have_result(self, run: Run) -> bool:
        """A job that a finished run skipped had no reason to run, so its last result stands."""
        if job := self._job_in(run):
            return job.conclusion != "skipped"
        has_twins = bool(self._reader.record(run).named(self._failed.job.name))
        return has_twins or run.conclusion not in ("success", "failure", "skipped")

    def _first_result(self, runs: Sequence[Run]) -> BaseResult | None:
        for run in runs[:_MOST_RUNS]:
            if result := self._result(run):
                return result
        return None

    def _result(self, run: Run) -> BaseResult | None:
        """Only the newest attempt counts. One that an outage ended says nothing about the code."""
        record, job = self._reader.record(run), self._job_in(run)
        result = None
        if job and job.conclusion == "success":
            result = BaseResult(run, job, None)
        elif job and (log := self._real_failure(record, job)):
            result = BaseResult(run, job, log)
        for shard in shards.others(self._failed.job, record.newest_jobs()):
            log = self._real_failure(record, shard) if self._lacks_tests(result) else None
            if log and self._has_moved_from(shard, log):
                result = _with_shard(result, BaseResult(run, shard, log))
        return result

    def _real_failure(self, run: RunRecord, job: JobRecord) -> FailedJob | None:
        return job.log if job.is_red and self._reader.log(run, job).cause == CHANGE else None

    def _lacks_tests(self, result: BaseResult | None) -> bool:
        shared = self._share(result) if result else set()
        own = self._reader.log(*self._failed).failures
        return any(failure.kind == TEST and failure.key not in shared for failure in own)

    def _has_moved_from(self, shard: JobRecord, on_base: FailedJob) -> bool:
        """A test is in one shard at a time. If it still fails in the other job, that is another leg."""
        record, job = self._failed
        known = KnownFailures(on_base.failures)
        own = self._reader.log(record, job).failures
        moved = {failure.key for failure in own if failure.kind == TEST and failure in known}
        if not moved:
            return False
        here = next(iter(record.named(shard.name)), None)
        if here and (log := self._real_failure(record, here)):
            return not any(failure.key in moved for failure in log.failures)
        return shards.is_named(job) or bool(here and here.conclusion == "success")

    def _share(self, result: BaseResult) -> set[str]:
        """Return the keys of the failed job's failures that the result has too."""
        known = KnownFailures(result.log.failures if result.log else ())
        return {failure.key for failure in self._reader.log(*self._failed).failures if failure in known}

    def _run_with_fix(self, line: BaseRuns) -> Run | None:
        """Return the base's newest run if it has none of these failures."""
        now = self._first_result([run for run in reversed(line.after) if run.finished])
        if not now or self._share(now) or (now.log and now.log.gap):
            return None
        return now.run

    def _broken_since(self, line: BaseRuns, found: BaseResult) -> Words:
        """Return the words that name the first run which failed in this way.

        Runs that the history has cost nothing. Of the others, only a few are read.
        """
        subject = "which" if line.kind is BaseKind.BRANCH else f"so {line.point.branch}"
        first, unread = found.run, _MOST_RUNS
        for run in line.before[line.before.index(found.run) + 1 :]:
            if run.conclusion == "success":
                return [f", {subject} has been broken since ", self._commit(first)]
            if not self._reader.known(run):
                unread -= 1
            if unread < 0:
                break
            if result := self._result(run):
                if not self._share(result):
                    return [f", {subject} has been broken since ", self._commit(first)]
                first = run
        return [f", {subject} has been broken since at least ", self._commit(first)]

    def _name(self, line: BaseRuns, found: BaseResult) -> str:
        """Say which run was used."""
        run, branch = found.run, line.point.branch
        if line.kind is BaseKind.MERGED:
            pull = self._trust.merged_as(run)
            assert pull
            name = f"the last run of pull request {pull.number}, merged into {branch}"
        elif line.kind is BaseKind.QUEUE:
            name = f"the merge queue's run of {run.sha[:7]} on {branch}"
        elif run.event == "schedule":
            name = f"the nightly run of {run.sha[:7]} on {branch}"
        else:
            name = f"the run of {run.sha[:7]} on {branch}"
        if run.workflow != self._run.workflow:
            name += f" in {run.workflow}"
        if found.job.name != self._failed.job.name:
            name += f", in its shard {found.job.name}"
        return name

    def _commit(self, run: Run) -> Link:
        """Return the base's commit that a run stands for."""
        pull = self._trust.merged_as(run) if run.event in CHANGE_EVENTS else None
        sha = pull.merge_sha if pull and pull.merge_sha else run.sha
        return Link(sha[:7], f"{self._reader.api.web}/commit/{sha}")


def _with_shard(result: BaseResult | None, shard: BaseResult) -> BaseResult:
    """Return the shard's result with the failures that were found before."""
    if not (result and result.log and shard.log):
        return shard
    failures = [*result.log.failures, *shard.log.failures]
    return shard._replace(log=replace(shard.log, failures=failures, gap=result.log.gap or shard.log.gap))


def _why_missing(run: Run, point: BasePoint, tried: Sequence[BaseRuns]) -> str:
    if any(line.before for line in tried):
        return f"this job has no recent result on {point.branch}"
    if point.sha and any(line.after for line in tried):
        return f"no run was found for {point.sha[:7]}, where it left {point.branch}"
    if point.is_own:
        return f"{run.workflow} has no earlier run on {point.branch}"
    return (
        f"{run.workflow} has no run on {point.branch} or on a merged pull request, and no other has this job"
    )
