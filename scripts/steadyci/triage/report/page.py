"""Writes the findings as one HTML page that loads nothing and runs nothing. It is pure."""

from collections.abc import Sequence
from html import escape

from steadyci.core.markdown import Link
from steadyci.triage.report.chart import BarChart, as_svg
from steadyci.triage.report.tally import Table

_QUOTED = ("Evidence", "Line", "Test", "What failed")  # These columns hold lines of a log.
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --rule: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1120px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; }
h2 { font-size: 1.1rem; margin: 2.2rem 0 .5rem; }
.lead { font-size: 1.15rem; }
.gap { border-left: 4px solid #e69f00; padding: .2rem .8rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 14px; }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid var(--rule); }
td { white-space: nowrap; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.quote { font: 13px/1.6 ui-monospace, monospace; min-width: 18rem; }
.quote { white-space: normal; overflow-wrap: anywhere; }
.words { display: block; white-space: normal; min-width: 18rem; }
svg { width: 100%; }
svg line { stroke: var(--rule); }
svg text { fill: currentColor; font-size: 13px; }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.2rem; list-style: none; padding: 0; margin: 0; }
.legend span { display: inline-block; width: .8em; height: .8em; margin-right: .4em; }
</style>
"""


def render(
    title: str, headline: str, gaps: Sequence[str], chart: BarChart | None, tables: Sequence[Table]
) -> str:
    parts = [
        f"<title>{escape(title)}</title>",
        f"<h1>{escape(title)}</h1>",
        f'<p class="lead">{escape(headline)}</p>',
    ]
    parts += [f'<p class="gap">{escape(gap)}</p>' for gap in gaps]
    if chart:
        keys = "".join(
            f'<li><span style="background:{series.colour}"></span>{escape(series.name)}</li>'
            for series in chart.series
        )
        parts += [
            f"<h2>Failed jobs per {chart.unit} (UTC)</h2>",
            as_svg(chart),
            f'<ul class="legend">{keys}</ul>',
        ]
    return _HEAD + "\n".join([*parts, *map(_table, tables), "</html>\n"])


def _table(table: Table) -> str:
    def kind(column: int, header: str) -> str:
        cells = [row[column] for row in table.rows]
        if any(isinstance(cell, int) for cell in cells):
            return "number"
        return "quote" if header in _QUOTED else ""

    kinds = [kind(column, header) for column, header in enumerate(table.headers)]
    head = "".join(
        f'<th class="{kind if kind == "number" else ""}">{escape(header)}</th>'
        for header, kind in zip(table.headers, kinds, strict=True)
    )
    rows = [
        "".join(f'<td class="{kind}">{_cell(cell)}</td>' for cell, kind in zip(row, kinds, strict=True))
        for row in table.rows
    ]
    body = "".join(f"<tr>{row}</tr>\n" for row in (head, *rows))
    return f'<h2>{escape(table.title)}</h2>\n<div class="scroll"><table>\n{body}</table></div>'


def _cell(value: object) -> str:
    if type(value) is tuple:
        return f'<span class="words">{"".join(map(_cell, value))}</span>'
    if isinstance(value, Link):
        return f'<a href="{escape(value.url)}">{escape(value.text)}</a>'
    return escape(str(value))
