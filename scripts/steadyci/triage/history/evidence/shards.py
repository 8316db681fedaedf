"""Tells by their names and labels which jobs are shards of one suite. It is pure."""

import re
from collections.abc import Sequence

from steadyci.triage.history.records import JobRecord

_NAMED_SHARD = re.compile(
    r"(?i)(?<![a-z])(?:shard|split|chunk|part|partition|group|slice)(?:[ _-]?(?:id|index))?[ _:=#-]{0,2}"
    r"\d+(?:(?: ?/ ?|[ _-]of[ _-])\d+)?(?![\w.])"
    r"|(?<![\w./])\d+(?:/| of )\d+(?![\w./])"
)
_NUMBER_IN_MATRIX = re.compile(r"(?:(?<=\()|(?<=, ))\d{1,3}(?=[,)])")


def others(job: JobRecord, jobs: Sequence[JobRecord]) -> list[JobRecord]:
    """Return those of `jobs` that are the job's other shards. A leg for other hardware is never one."""
    alike = [other for other in jobs if other.queue == job.queue and other.name != job.name]
    if is_named(job):
        suite = _NAMED_SHARD.split(job.name)
        return [other for other in alike if _NAMED_SHARD.split(other.name) == suite]
    for number in _NUMBER_IN_MATRIX.finditer(job.name):
        before, after = job.name[: number.start()], job.name[number.end() :]
        pattern = re.compile(rf"{re.escape(before)}(\d{{1,3}}){re.escape(after)}")
        legs = {int(found[1]): other for other in alike if (found := pattern.fullmatch(other.name))}
        if legs and _counts_up({*legs, int(number[0])}):
            return list(legs.values())
    return []


def is_named(job: JobRecord) -> bool:
    """Return whether the name says that the job is a shard. A bare number only suggests it."""
    return bool(_NAMED_SHARD.search(job.name))


def _counts_up(numbers: set[int]) -> bool:
    """Shards count up from 0 or 1. Versions, architectures and most counts of GPUs do not."""
    return min(numbers) <= 1 and max(numbers) - min(numbers) + 1 == len(numbers)
