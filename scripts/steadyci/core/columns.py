"""Lays a table out as plain text within a terminal's width."""

import contextlib
import os
import textwrap
from collections.abc import Mapping, Sequence
from typing import BinaryIO

_DEFAULT_WIDTH = 120
_NARROWEST = 40


def width_of(stream: BinaryIO, env: Mapping[str, str]) -> int:
    with contextlib.suppress(OSError, ValueError):
        columns = int(env.get("COLUMNS") or os.get_terminal_size(stream.fileno()).columns)
        return max(columns or _DEFAULT_WIDTH, _NARROWEST)
    return _DEFAULT_WIDTH


def lay_out(headers: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> str:
    """The last column wraps. If that is not enough, the widest ones go on lines below each row."""
    widths = _columns_that_fit(headers, rows, width)
    *padded, last = widths

    def line(row: Sequence[str]) -> list[str]:
        lead = "".join(row[index].ljust(widths[index] + 2) for index in padded)
        return _wrap(f"  {lead}", row[last], width)

    lines = line(headers)
    for row in rows:
        lines += line(row)
        for index, cell in enumerate(row):
            if cell and index not in widths:
                label = f"{headers[index]}: " if headers[index] else ""
                lines += _wrap(f"      {label}", cell, width)
    return "\n".join(lines)


def _columns_that_fit(headers: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> dict[int, int]:
    """Return the width of each, by its index."""
    widths = {index: max(map(len, column)) for index, column in enumerate(zip(headers, *rows, strict=True))}
    last = len(headers) - 1
    widths[last] = min(widths[last], _NARROWEST)
    while len(widths) > 1 and sum(widths.values()) + 2 * len(widths) > width:
        # The first column names the row, so it stays unless it would fill most of the line.
        movable = [index for index in widths if index > 0 or widths[index] > width / 2]
        del widths[max(movable, key=widths.__getitem__)]
    return widths


def _wrap(lead: str, text: str, width: int) -> list[str]:
    """A word is never broken, so that an address stays a link."""
    if len(lead + text) <= width:
        return [(lead + text).rstrip()]
    lines = textwrap.wrap(text, max(1, width - len(lead)), break_long_words=False, break_on_hyphens=False)
    return [(" " * len(lead) if number else lead) + line for number, line in enumerate(lines)]
