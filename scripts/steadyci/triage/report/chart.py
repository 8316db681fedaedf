"""Counts failures over time by cause, and draws them as text and as SVG. It is pure."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from steadyci.core.text import plural
from steadyci.core.timestamps import format_time
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import CHANGE, OUTAGE, UNREAD
from steadyci.triage.report.tally import SHORT_TIME, Table, grouped, with_cause

HOUR, DAY = 3600, 86400
_WIDTHS = {"hour": HOUR, "six hours": 6 * HOUR, "day": DAY, "week": 7 * DAY, "30 days": 30 * DAY}
_MOST_BARS = 45
_BLOCKS = "▁▂▃▄▅▆▇█"
# Outages have colours that stay apart for colour-blind readers, and everything else is grey.
_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_REAL, _UNREAD = "#7d8590", "#c9ced4"


class Series(NamedTuple):
    name: str
    colour: str
    counts: Sequence[int]


class BarChart(NamedTuple):
    """`starts` has the time at which each bar begins, and `unit` names a bar's length."""

    starts: Sequence[float]
    unit: str
    series: Sequence[Series]

    def label(self, index: int) -> str:
        return format_time(self.starts[index], SHORT_TIME if _WIDTHS[self.unit] < DAY else "%b %d")


def count(jobs: Sequence[FailedJob], start: float, end: float) -> BarChart:
    unit = next((name for name, width in _WIDTHS.items() if end - start <= width * _MOST_BARS), "30 days")
    width = _WIDTHS[unit]
    first = start - start % min(width, DAY)
    bars = int((end - first) // width) + 1

    def series(name: str, colour: str, group: Sequence[FailedJob]) -> Series:
        counts = [0] * bars
        for job in group:
            counts[min(max(int((job.ended - first) // width), 0), bars - 1)] += 1
        return Series(name, colour, counts)

    groups = grouped(with_cause(jobs, OUTAGE), lambda job: job.dependency)
    named = len(groups) if len(groups) <= len(_COLOURS) else len(_COLOURS) - 1
    every = [
        series(f"Outage: {group[0].dependency}", colour, group)
        for group, colour in zip(groups[:named], _COLOURS, strict=False)
    ]
    every += [
        series("Other outages", _COLOURS[-1], [job for group in groups[named:] for job in group]),
        series("Real failures", _REAL, with_cause(jobs, CHANGE)),
        series("Unread", _UNREAD, with_cause(jobs, UNREAD)),
    ]
    starts = [first + bar * width for bar in range(bars)]
    return BarChart(starts, unit, [row for row in every if any(row.counts)])


def as_table(chart: BarChart) -> Table:
    """Draw each cause as a row of blocks, on one scale. Only a count of zero gets the lowest block."""
    most = max(max(series.counts) for series in chart.series)
    rows = [
        [
            series.name,
            "".join(_BLOCKS[math.ceil(number / most * (len(_BLOCKS) - 1))] for number in series.counts),
            max(series.counts),
        ]
        for series in chart.series
    ]
    return Table(
        f"Failed jobs per {chart.unit}", ("Cause", f"{chart.label(0)} to {chart.label(-1)}", "Most"), rows
    )


def as_svg(chart: BarChart) -> str:
    """Draw stacked bars. Each part has a title, which a browser shows under the pointer."""
    left, top, width, height = 44, 10, 940, 230
    totals = [sum(column) for column in zip(*(series.counts for series in chart.series), strict=True)]
    tick = next(
        size * 10**power for power in range(9) for size in (1, 2, 5) if size * 10**power * 5 >= max(totals)
    )
    ticks = math.ceil(max(totals) / tick)
    scale, slot = height / (ticks * tick), width / len(totals)
    parts = []
    for value in range(0, ticks * tick + 1, tick):
        y = top + height - value * scale
        parts.append(f'<line x1="{left}" x2="{left + width}" y1="{y:.1f}" y2="{y:.1f}"/>')
        parts.append(f'<text x="{left - 8}" y="{y + 4:.1f}" text-anchor="end">{value}</text>')
    for bar in range(len(totals)):
        x, y = left + bar * slot, float(top + height)
        for name, colour, counts in (series for series in chart.series if series.counts[bar]):
            y -= counts[bar] * scale
            title = escape(f"{chart.label(bar)}, {name}: {plural(counts[bar], 'job')}")
            box = f'x="{x + slot * 0.12:.1f}" y="{y:.1f}" '
            box += f'width="{slot * 0.76:.1f}" height="{counts[bar] * scale:.1f}"'
            parts.append(f'<rect {box} fill="{colour}"><title>{title}</title></rect>')
        if bar % math.ceil(len(totals) / (16 if _WIDTHS[chart.unit] >= DAY else 8)) == 0:
            parts.append(
                f'<text x="{x + slot / 2:.1f}" y="{top + height + 20}" text-anchor="middle">'
                f"{chart.label(bar)}</text>"
            )
    label = f"Failed jobs per {chart.unit}, by cause"
    size = f"{left + width + 30} {top + height + 30}"
    return f'<svg viewBox="0 0 {size}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
