"""The tables that say whose the red of a span of time was: origins, flaky tests, broken bases and runners."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.core.text import format_duration, shorten
from steadyci.core.timestamps import format_time
from steadyci.github.model import Run
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.history import origin
from steadyci.triage.history.records import JobRecord
from steadyci.triage.history.survey_result import FEWEST_FAILURES, SurveyResult, is_lasting
from steadyci.triage.report import tally
from steadyci.triage.report.tally import SHORT_TIME, Table

_TIMES_ITS_PEERS = 3
_BY_CHANCE = 0.001
_LABELS = {
    origin.CHANGE: "The change's own",
    origin.BASE: "Inherited from the base",
    origin.FLAKY: "Flaky",
    origin.SHARED: "Shared with other changes",
    origin.OUTAGE: "An outage",
    origin.UNKNOWN: "Unknown",
}


def tables(found: SurveyResult) -> list[Table]:
    return [
        by_origin(found.jobs),
        flakiest(found.jobs),
        broken_bases(found.trusted_runs, found.jobs, found.repository_url),
        bad_runners(found.jobs_of_runners),
    ]


def by_origin(jobs: Sequence[FailedJob]) -> Table:
    groups = ([job for job in jobs if job.origin.word == word] for word in _LABELS)
    rows = [
        [label, len(group), f"{len(group) / len(jobs):.0%}", tally.minutes(group), _example(group)]
        for label, group in zip(_LABELS.values(), groups, strict=True)
        if group and tally.has_origins(jobs)
    ]
    return Table("By origin", ("Origin", "Jobs", "Share", "Runner minutes", "Example"), rows)


def flakiest(jobs: Iterable[FailedJob]) -> Table:
    """A job that several flaky tests failed counts for each of them."""
    failed = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.ended):
        if job.origin.word == origin.FLAKY:
            for failure in origin.shown(job.origin.flaky):
                failed[failure.name or origin.quote(failure)].append(job)
    costliest_first = sorted(failed, key=lambda name: -sum(job.seconds for job in failed[name]))
    rows = []
    for name in costliest_first:
        group = failed[name]
        rows.append(
            [shorten(name, 160), len(group), tally.minutes(group), _time(group[-1].ended), _example(group)]
        )
    return Table("The flakiest tests", ("Test", "Jobs", "Runner minutes", "Last (UTC)", "Example"), rows)


class _Breakage(NamedTuple):
    """A period that lasts from a real failure to the next pass, if there is one."""

    first: Run
    fix: Run | None


def broken_bases(runs: Sequence[Run], jobs: Sequence[FailedJob], web: str) -> Table:
    """`runs` are those of trusted branches."""
    trusted_ids = {run.id for run in runs}
    inheriting = [job for job in jobs if job.origin.word == origin.BASE and job.run_id not in trusted_ids]
    rows = []
    for first, fix in sorted(_breakages(runs, jobs), key=lambda breakage: -breakage.first.created):
        end = fix.created if fix else math.inf
        of_workflow = (job for job in inheriting if job.workflow == first.workflow)
        inherited = {job.run_id for job in of_workflow if first.created <= job.run_created < end}
        lasted = format_duration(end - first.created) if fix else "not fixed"
        commit = Link(first.sha[:7], f"{web}/commit/{first.sha}")
        rows.append(
            [f"{first.workflow} on {first.branch}", _time(first.created), lasted, len(inherited), commit]
        )
    headers = ("Workflow", "Broken (UTC)", "For", "Runs that inherited it", "Commit")
    return Table("When the base was broken", headers, rows)


def _breakages(runs: Sequence[Run], jobs: Sequence[FailedJob]) -> Iterator[_Breakage]:
    cleared = (origin.OUTAGE, origin.FLAKY, origin.SHARED)
    broken = {job.run_id for job in jobs if job.origin.word not in cleared and not job.passed_on_rerun}
    telling = (run for run in runs if run.id in broken or run.conclusion == "success")
    ordered = sorted(telling, key=lambda run: (run.workflow, run.branch, run.created))
    for _, group in itertools.groupby(ordered, lambda run: (run.workflow, run.branch)):
        turns = [next(same) for _, same in itertools.groupby(group, lambda run: run.id in broken)]
        for first, fix in itertools.zip_longest(turns, turns[1:]):
            if first.id in broken:
                yield _Breakage(first, fix)


def bad_runners(jobs: Iterable[JobRecord]) -> Table:
    """A runner's peers are the others with the same labels."""
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        if is_lasting(job.runner) and (job.is_red or job.conclusion == "success"):
            results[job.queue][job.runner].append(job.is_red)
    rows = []
    for queue, runners in results.items():
        for name, own in runners.items():
            peers = [failed for other, theirs in runners.items() if other != name for failed in theirs]
            usual = (sum(peers) + 1) / (len(peers) + 2)  # Few jobs of its peers prove little.
            is_often = sum(own) >= max(FEWEST_FAILURES, _TIMES_ITS_PEERS * usual * len(own))
            if is_often and _chance(sum(own), len(own), usual) < _BY_CHANCE:
                rows.append([shorten(name, 80), queue, sum(own), len(own), f"{sum(peers) / len(peers):.0%}"])
    headers = ("Runner", "Labels", "Failed jobs", "Jobs", "Its peers fail")
    return Table("Runners that fail far more often than their peers", headers, rows)


def _chance(failed: int, jobs: int, rate: float) -> float:
    """Return the Chernoff bound on failing so often at the usual rate, which is below the runner's own."""
    own = failed / jobs
    rest = (1 - own) * math.log((1 - own) / (1 - rate)) if failed < jobs else 0
    return math.exp(-jobs * (own * math.log(own / rate) + rest))


def _example(group: Sequence[FailedJob]) -> Link:
    newest = max(group, key=lambda job: job.ended)
    return Link(shorten(newest.name, 30), newest.url)


def _time(seconds: float) -> str:
    return format_time(seconds, SHORT_TIME)
