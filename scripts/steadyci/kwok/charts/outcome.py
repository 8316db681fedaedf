"""Tests a chart's variants from start to end, and decides what fails the step and what is a doubt."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.charts import blame, changed_blocks, examination, wording
from steadyci.kwok.charts.blame import Blame
from steadyci.kwok.charts.examination import Examination
from steadyci.kwok.charts.subject import ChartUnderTest, Rig
from steadyci.kwok.charts.templates.expressions import UnreadableTemplate
from steadyci.kwok.charts.templates.syntax import Block
from steadyci.kwok.charts.wording import Complaint, Wording
from steadyci.kwok.paths import NoBase, OldTree
from steadyci.kwok.verdict import failures

_NOT_TESTED = "Variants/not-tested"


class BlockPlace(NamedTuple):
    file: str
    line: int


class Branches(NamedTuple):
    """How many of a chart's blocks some render entered."""

    total: int
    missed: Sequence[BlockPlace]

    def as_json(self) -> dict[str, object]:
        missed = [f"{file}:{line}" for file, line in self.missed]
        return {"reached": self.total - len(missed), "total": self.total, "missed": missed}


class VariantsOutcome(NamedTuple):
    """`details` are for the log alone. `untested` are the changed blocks that no render entered."""

    failures: Sequence[Failed] = ()
    doubts: Sequence[Finding] = ()
    branches: Branches | None = None
    untested: Sequence[BlockPlace] = ()
    notes: Sequence[str] = ()
    details: Sequence[str] = ()
    helm_runs: int = 0


def test(
    subject: ChartUnderTest, rig: Rig, find_base: Callable[[], OldTree], *, is_change: bool
) -> VariantsOutcome:
    """`find_base` raises `NoBase`. `is_change` is true on a pull request, and in the merge queue."""
    try:
        found = examination.examine(subject, rig)
    except (Failed, UnreadableTemplate) as why:
        said = f"No variant was tested: {str(why).rstrip('.')}."
        return VariantsOutcome(doubts=_unassumed([Finding.doubt(_NOT_TESTED, said)], rig))

    words = Wording(subject, found.cluster_flags)
    blamed = _blame(found, subject, rig, find_base)
    untested = _untested_blocks(found, subject.place, find_base) if is_change else []
    brought, inherited, undecided = map(
        words.complaints, (blamed.brought, blamed.inherited, blamed.undecided)
    )

    stopping = [_failure(complaint) for complaint in brought if complaint.is_decisive]
    own_doubts = [complaint.doubt for complaint in brought if not complaint.is_decisive]
    own_doubts = _unassumed([*own_doubts, *map(words.untested_block, untested)], rig)
    if own_doubts and rig.expected.strict:
        stopping.append(Failed(failures.under_strict(own_doubts)))

    inherited = [complaint for complaint in inherited if _unassumed([complaint.doubt], rig)]
    other_doubts = [_undecided(complaint, blamed.why) for complaint in undecided]
    other_doubts += [wording.inherited(inherited)] if inherited else []
    blocks = [branch.block for branch in found.chart.usage.branches]
    return VariantsOutcome(
        failures=stopping,
        doubts=[*own_doubts, *_unassumed([*other_doubts, *_shortfalls(found)], rig)],
        branches=Branches(len(blocks), _places([b for b in blocks if b not in found.entered], words)),
        untested=_places([b for b in untested if words.untested_block(b) in own_doubts], words),
        notes=_notes(found),
        details=[f"In the base too: {complaint.doubt.sentence}" for complaint in inherited],
    )


def _blame(found: Examination, subject: ChartUnderTest, rig: Rig, find_base: Callable[[], OldTree]) -> Blame:
    if not (found.faults or found.idle_values):
        return Blame()
    try:
        return blame.assign(found, subject, find_base(), rig)
    except NoBase as why:
        return Blame(undecided=[*found.faults, *found.idle_values], why=str(why))


def _untested_blocks(found: Examination, chart: str, find_base: Callable[[], OldTree]) -> list[Block]:
    branches = found.chart.usage.branches
    if found.has_rendered and os.path.isdir(chart) and len(found.entered) < len(branches):
        with contextlib.suppress(NoBase):
            return list(
                changed_blocks.untested(chart, found.chart.source, branches, found.entered, find_base())
            )
    return []


def _failure(complaint: Complaint) -> Failed:
    said = f"{complaint.doubt.sentence} The base does not have this fault. Correct the template."
    return Failed(said, file=complaint.file or None)


def _undecided(complaint: Complaint, why: str) -> Finding:
    if not complaint.is_decisive:
        return complaint.doubt
    said = f"{complaint.doubt.sentence} Whether this change brought it is not known, because {why}."
    return complaint.doubt._replace(sentence=said)


def _shortfalls(found: Examination) -> list[Finding]:
    if found.bound:
        said = f"Not every variant was tested, because they reached their bound: {found.bound}."
        return [Finding.doubt("Variants/bound", said)]
    if not found.has_rendered:
        said = "No variant was tested, because `helm template` fails with each set of values."
        return [Finding.doubt(_NOT_TESTED, said)]
    return []


def _notes(found: Examination) -> list[str]:
    if not found.unchecked:
        return []
    said = f"The cluster lacks these kinds, or would not check them: {join_some(found.unchecked)}."
    return [f"{said} To have a custom kind checked, put its definition in the input before."]


def _unassumed(doubts: Sequence[Finding], rig: Rig) -> list[Finding]:
    return [doubt for doubt in doubts if not rig.expected.assumed.has(doubt.object)]


def _places(blocks: Sequence[Block], words: Wording) -> list[BlockPlace]:
    return [BlockPlace(words.file(block.file), block.line) for block in blocks]
