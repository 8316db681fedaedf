"""Groups and counts judged jobs, and lays the results out as tables. It is pure."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.core.text import plural, shorten
from steadyci.core.timestamps import format_time
from steadyci.triage.classify.failed_job import NO_LOG, NOT_READ, NOT_TEXT, FailedJob
from steadyci.triage.classify.rules import CHANGE, OUTAGE, UNREAD
from steadyci.triage.history.origin import BASE, CLEARED, FLAKY, SHARED, UNKNOWN, listed, quote

EPISODE_GAP = 12 * 3600  # After this long without a failure, the next one of that cause is a new outage.
MOST_ROWS = 50
SHORT_TIME = "%b %d %H:%M"
_EXAMPLES = 3
_QUOTE = 160
# Addresses, hashes, times and line numbers differ between two reports of one failure.
_VARYING = re.compile(r"\b0x[0-9a-f]+|\b[0-9a-f]{7,}\b|(?<![\w\[-])\d+(?:\.\d+)?")
_CLEARED_AS = {
    BASE: "inherited from the base",
    FLAKY: "flaky",
    SHARED: "shared with other changes",
    OUTAGE: "from outages",
}
_WHY_UNREAD = {
    NO_LOG.rule: "the log has expired or is missing",
    NOT_READ.rule: "the search stopped first",
    NOT_TEXT.rule: "the log is not text. Save it as UTF-8",
}


class Table(NamedTuple):
    """A cell is text, a number or a `Link`. On the page, it may also be a tuple of those."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]


def with_cause(jobs: Iterable[FailedJob], cause: str) -> list[FailedJob]:
    return [job for job in jobs if job.cause == cause]


def headline(jobs: Sequence[FailedJob]) -> str:
    if not jobs:
        return "No failed job was found."
    outages, changes, unread = (with_cause(jobs, cause) for cause in (OUTAGE, CHANGE, UNREAD))
    text = (
        f"Outages caused {len(outages)} of {plural(len(jobs), 'failed job')} ({len(outages) / len(jobs):.0%})"
    )
    text += f" and cost {plural(minutes(outages), 'runner minute')}." if minutes(outages) else "."
    text += f" Other failures: {len(changes)}"
    passed = sum(job.passed_on_rerun for job in changes)
    text += f", of which {passed} passed on a re-run of the same commit." if passed else "."
    return _not_the_authors(jobs) + text + (f" Unread: {len(unread)}." if unread else "")


def _not_the_authors(jobs: Sequence[FailedJob]) -> str:
    """Return the sentence that leads, unless outages are all that it would tell of."""
    cleared = [job for job in jobs if job.origin.word in CLEARED]
    if all(job.is_outage for job in cleared):
        return ""
    counts = Counter(job.origin.word for job in cleared)
    parts = [f"{counts[word]} {said}" for word, said in _CLEARED_AS.items() if counts[word]]
    cost = f", at a cost of {plural(minutes(cleared), 'runner minute')}" if minutes(cleared) else ""
    return (
        f"Not the authors' fault: {len(cleared)} of {plural(len(jobs), 'failed job')} "
        f"({len(cleared) / len(jobs):.0%}){cost}: {', '.join(parts)}. "
    )


def each_job(jobs: Sequence[FailedJob]) -> Table:
    def row(job: FailedJob) -> list[object]:
        name = job.name + (f", attempt {job.attempt}" if job.attempt > 1 else "")
        cause = job.cause + (f" of {job.dependency}" if job.dependency else "")
        cause += ", passed on a re-run" if job.passed_on_rerun else ""
        evidence = job.evidence or _WHY_UNREAD.get(job.rule, "")
        step = [job.step] if has_steps else []
        return [
            Link(name, job.url) if job.url else name,
            *step,
            cause,
            job.rule,
            job.line or "",
            evidence,
        ]

    has_steps = any(job.step for job in jobs)
    headers = ("Job", *(["Step"] if has_steps else []), "Cause", "Rule", "Line", "Evidence")
    return Table("Failed jobs", headers, [row(job) for job in jobs])


def has_origins(jobs: Iterable[FailedJob]) -> bool:
    """Return whether other runs told more than the causes do."""
    return any(job.origin.word not in (OUTAGE, UNKNOWN) for job in jobs)


def each_origin(jobs: Sequence[FailedJob]) -> Table:
    rows = [
        [
            Link(job.name, job.url) if job.url else job.name,
            job.origin.word,
            tuple(job.origin.why),
            "; ".join(map(quote, listed(job.origin)[:_EXAMPLES])),
        ]
        for job in jobs
    ]
    return Table("Whose failure it is", ("Job", "Origin", "Why", "What failed"), rows)


def overview(jobs: Sequence[FailedJob], origins: Sequence[Table]) -> list[Table]:
    """Return the tables for a span of time, without those that would be empty."""
    tables = (
        _by_cause(jobs),
        *origins,
        _episodes(with_cause(jobs, OUTAGE)),
        _real_failures(with_cause(jobs, CHANGE)),
    )
    return [table for table in tables if table.rows]


def grouped(jobs: Iterable[FailedJob], key: Callable[[FailedJob], Hashable]) -> list[list[FailedJob]]:
    """Return the largest group first, and each group's jobs in order of time."""
    groups = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.ended):
        groups[key(job)].append(job)
    return sorted(groups.values(), key=len, reverse=True)


def _cause(job: FailedJob) -> str:
    if job.cause == OUTAGE:
        return f"Outage: {job.dependency} ({job.rule})"
    if job.cause == UNREAD:
        return f"Unread: {_WHY_UNREAD[job.rule]}"
    return f"Real failure: {job.rule}" if re.search("memory|disk|timeout", job.rule) else "Real failure"


def _by_cause(jobs: Sequence[FailedJob]) -> Table:
    groups = sorted(grouped(jobs, _cause), key=lambda group: (OUTAGE, CHANGE, UNREAD).index(group[0].cause))
    rows = [
        [
            _cause(group[0]),
            len(group),
            f"{len(group) / len(jobs):.0%}",
            *_span(group),
            minutes(group),
            *_examples(group),
        ]
        for group in groups
    ]
    headers = (
        "Cause",
        "Jobs",
        "Share",
        "First (UTC)",
        "Last",
        "Runner minutes",
        "Examples",
        *[""] * (_EXAMPLES - 1),
    )
    return Table("By cause", headers, rows)


def _episodes(outages: Sequence[FailedJob]) -> Table:
    episodes: list[list[FailedJob]] = []
    for group in grouped(outages, _cause):
        for index, job in enumerate(group):
            if index == 0 or job.ended - group[index - 1].ended > EPISODE_GAP:
                episodes.append([])
            episodes[-1].append(job)
    rows = [
        [*_span(episode), len(episode), episode[0].dependency, _quote(episode[-1]), _examples(episode)[0]]
        for episode in sorted(episodes, key=lambda episode: -episode[0].ended)
    ]
    return Table(
        "Each outage, newest first",
        ("First (UTC)", "Last", "Jobs", "Dependency", "Evidence", "Example"),
        rows,
    )


def _real_failures(changes: Sequence[FailedJob]) -> Table:
    rows = [
        [
            _quote(group[-1]),
            len(group),
            sum(job.passed_on_rerun for job in group) or "",
            *_span(group),
            _examples(group)[0],
        ]
        for group in grouped(changes, lambda job: _VARYING.sub("0", _telling_line(job)))
    ]
    headers = ("Line", "Jobs", "Passed on a re-run", "First (UTC)", "Last", "Example")
    return Table("Real failures, by the line that explains them", headers, rows)


def _telling_line(job: FailedJob) -> str:
    """An exit code alone would put unrelated jobs in one group."""
    evidence = job.evidence
    silent = not evidence or evidence.startswith("Process completed with exit code")
    return f"{job.name}, {job.step or 'no step'}: {evidence or 'no output'}" if silent else evidence


def _quote(job: FailedJob) -> str:
    return shorten(_telling_line(job), _QUOTE)


def _span(group: Sequence[FailedJob]) -> tuple[str, str]:
    return format_time(group[0].ended, SHORT_TIME), format_time(group[-1].ended, SHORT_TIME)


def minutes(group: Iterable[FailedJob]) -> int:
    return round(sum(job.seconds for job in group) / 60)


def _examples(group: Sequence[FailedJob]) -> list[object]:
    links = [Link(shorten(job.name, 30), job.url) for job in reversed(group[-_EXAMPLES:])]
    return [*links, *[""] * (_EXAMPLES - len(links))]
