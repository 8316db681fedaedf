"""What `queue-watch` tells its caller: the outputs, the warnings and the summary."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.core.report import Report
from steadyci.core.text import format_duration, join_some, plural
from steadyci.core.timestamps import format_time, format_timestamp
from steadyci.github.model import Issue
from steadyci.runners import incident_text
from steadyci.runners.incident import IncidentEvent, IncidentUpdate
from steadyci.runners.queues import Queue
from steadyci.runners.routes import Routes
from steadyci.runners.scan import Scan

_LONG_WAIT = 3600


class WatchOutcome(NamedTuple):
    """The last scan, or a person's order. `unfinished` says what is left to watch, if anything."""

    change: IncidentUpdate
    issue: Issue | None
    scan: Scan | None = None
    coverage: str = ""
    unfinished: str = ""


def coverage(scan: Scan, why_cut: str) -> str:
    """Return a sentence on how much the scan saw."""
    if not scan.sampled:
        return f"The scan read all of {plural(scan.total, 'live run')}."
    why = f" ({why_cut})" if why_cut else ""
    return f"The scan was a sample: it read {scan.seen} of {plural(scan.total, 'live run')}{why}."


def announce(
    report: Report, outcome: WatchOutcome, events: Iterable[IncidentEvent], table: Routes, *, dry_run: bool
) -> str:
    change, issue, disabled = outcome.change, outcome.issue, outcome.change.after.queues
    if outcome.scan:
        queues = outcome.scan.queues()
        _describe(report, outcome.scan, queues)
        _warn(report, queues, table, change)
    names = {
        "stalled": sorted(name for name, route in disabled.items() if route.stalled),
        "drained": sorted(name for name, route in disabled.items() if route.drained),
        "spilled": sorted(name for name, route in disabled.items() if route.spilled),
    }
    canaries = [] if dry_run else [list(table.by_name[name].labels) for name in change.canaries]
    report.output(
        **names,
        incident_url=issue.url if issue else "",
        canaries=canaries,
        has_canaries=bool(canaries),
        unfinished=bool(outcome.unfinished),
    )
    for event in events:
        report.paragraph(f"{format_time(event.time)} UTC: {event.text}")
    if issue:
        report.paragraph(Link("The incident", issue.url))
    said = [f"{word.capitalize()}: {join_some(listed)}." for word, listed in names.items() if listed]
    state = f"{' '.join(said) or 'No route is known to be stalled.'} {outcome.coverage}".strip()
    return f"Dry run, so nothing was changed. {state}" if dry_run else state


def _describe(report: Report, scan: Scan, queues: Mapping[str, Queue]) -> None:
    measured = [
        {
            "label": name,
            "condition": queue.condition,
            "waiting": len(queue.waiting),
            "oldest_wait": round(queue.oldest_wait(scan.now)),
            "running": queue.running,
            "last_start": queue.last_start and format_timestamp(queue.last_start),
        }
        for name, queue in queues.items()
    ]
    report.output(queues=measured, sampled=scan.sampled)
    if queues:
        rows = [incident_text.queue_row(queue, scan.now) for queue in queues.values()]
        report.table(incident_text.QUEUE_HEADERS, rows)
    if scan.ghosts:
        report.paragraph(f"Ghost runs, which GitHub never gave a job: {join_some(map(str, scan.ghosts))}.")


def _warn(report: Report, queues: Mapping[str, Queue], table: Routes, change: IncidentUpdate) -> None:
    stalled = [name for name, queue in queues.items() if queue.condition == "stalled"]
    if unlisted := [name for name in stalled if name not in table.by_name]:
        report.warning(f"Stalled, but not in {table.path}, so no incident is opened: {join_some(unlisted)}.")
    routed = [queues[name] for name in table.by_name if name in queues]
    if unsure := [queue.name for queue in routed if queue.condition == "unsure"]:
        report.warning(f"Too little could be read to tell whether this is stalled: {join_some(unsure)}.")
    for queue in routed:
        wait, disabled = queue.oldest_wait(change.after.scanned), change.after.queues
        others = table.alternatives(queue.name, disabled)
        if wait >= _LONG_WAIT and others and queue.name not in disabled and not table.spill_after(queue.name):
            report.warning(
                f"A job has waited {format_duration(wait)} on {queue.name}, which is full. To use "
                f"{join_some(sorted(others))} at such times, give the pool spill-after in {table.path}."
            )
