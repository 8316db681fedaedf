"""Finds the blocks that a change touched and no render entered."""

import difflib
import os
from collections.abc import Iterator, Sequence, Set

from steadyci.core import files
from steadyci.kwok.charts.source import ChartSource
from steadyci.kwok.charts.templates.syntax import Block, Branch
from steadyci.kwok.paths import OldTree


def untested(
    chart: str, source: ChartSource, branches: Sequence[Branch], entered: Set[Block], base: OldTree
) -> Iterator[Block]:
    """`chart` is its folder. A block inside one that is yielded is left out."""
    metadata = base.place(os.path.join(chart, "Chart.yaml"))
    if not metadata or not (
        os.path.isfile(metadata) or os.path.relpath(metadata, base.folder) in base.new_files
    ):
        return  # A step has fetched or made the chart, so it is no part of the change.
    for file, text in source.templates.items():
        missed = [branch for branch in branches if branch.block.file == file and branch.block not in entered]
        if not missed:
            continue
        changed = _changed_lines(_earlier_text(os.path.join(chart, file), base), text)
        covered_up_to = 0
        for branch in missed:
            first = branch.block.line
            # The line that ends a block belongs to what follows.
            if first >= covered_up_to and any(
                first <= line < max(branch.last_line, first + 1) for line in changed
            ):
                covered_up_to = max(branch.last_line, first + 1)
                yield branch.block


def _earlier_text(path: str, base: OldTree) -> str:
    place = base.earlier_place(path)
    return files.read_bytes(place).decode("utf-8-sig", errors="replace") if os.path.isfile(place) else ""


def _changed_lines(earlier: str, text: str) -> list[int]:
    """Where lines were only taken out, the line before them counts."""
    if earlier == text:
        return []
    before, after = ([line.rstrip() for line in version.split("\n")] for version in (earlier, text))
    changed: list[int] = []
    for edit, _, _, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if edit != "equal":
            changed += range(start + 1, end + 1) or [start]
    return changed
