"""Links to a line of a job's log. GitHub's page counts lines from each step's start: `#step:5:822`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from steadyci.github.model import Job, JobStep
from steadyci.triage.classify.jobs import step_place
from steadyci.triage.history.records import StepLines
from steadyci.triage.logs import phases

_MARKER = re.compile(rb"Z ##\[(group\]Run |endgroup\])")
_SECOND = len("2026-01-02T03:04:05")
_MOST_UNNUMBERED = 200


class _GroupMarker(NamedTuple):
    line: int
    second: str
    is_header: bool


def failed_steps(job: Job, log: bytes | bytearray) -> list[StepLines]:
    markers = list(_markers(log))
    return [_lines_of(step, job, markers) for step in job.bad_steps if step.number]


def anchor(steps: Sequence[StepLines], line: int) -> str:
    """Return the end of the address. Where the line's place is not known, it leads to the step's start."""
    begun = [step for step in steps if 0 < step.first <= line]
    if not begun:
        return f"#step:{steps[0].number}:1" if steps else ""
    step = begun[-1]
    unnumbered = sum(number < line for number in step.unnumbered)
    return f"#step:{step.number}:{line - step.first + 1 - unnumbered}"


def _lines_of(step: JobStep, job: Job, markers: Sequence[_GroupMarker]) -> StepLines:
    place = step_place(job, step)
    headers = [marker.line for marker in markers if marker.is_header and marker.second >= place.second]
    if not phases.has_header(step.name) or len(headers) <= place.rank:
        return StepLines(step.number)
    first = headers[place.rank]
    ends = [marker.line for marker in markers if not marker.is_header and marker.line > first]
    return StepLines(step.number, first, ends[:_MOST_UNNUMBERED])


def _markers(log: bytes | bytearray) -> Iterator[_GroupMarker]:
    line, counted_to = 1, 0
    for found in _MARKER.finditer(log):
        line += log.count(b"\n", counted_to, found.start())
        start = max(counted_to, log.rfind(b"\n", counted_to, found.start()) + 1)
        counted_to = found.start()
        stamp = log[start : found.start()].decode("utf-8-sig", errors="replace")
        yield _GroupMarker(line, stamp[:_SECOND], found[1] != b"endgroup]")
