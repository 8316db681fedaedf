"""The incident issue as people read it. Our parts lie between hidden fences; the rest is theirs."""

from collections.abc import Callable, Iterable, Mapping

from steadyci.core import markdown
from steadyci.core.text import format_duration, join_some, plural, shorten
from steadyci.core.timestamps import format_time
from steadyci.github import fences, marker
from steadyci.github.issues import BODY_LIMIT
from steadyci.runners import incident, losses
from steadyci.runners.incident import Incident, IncidentEvent
from steadyci.runners.queues import Queue
from steadyci.runners.routes import Routes

QUEUE_HEADERS = ("Label", "Condition", "Waiting", "Oldest wait", "Running", "Last start")
_RUNS_SHOWN = 100
# Each row is a heading, with the name of our part under it, or else a prompt for people.
_SECTIONS = (
    ("Current status", "status", ""),
    ("What the error looks like", "error", ""),
    ("Timeline (UTC)", "timeline", ""),
    ("User impact", "impact", ""),
    ("Root cause", "", "_Why did the runners stop taking jobs? For the fleet's owners to fill in._"),
    ("Mitigation", "mitigation", ""),
    ("Follow-ups", "", "_What would prevent this, or shorten it?_"),
)
_PREFACE = "_Kept by steadyci queue-watch. Write anywhere outside its hidden fences, and your text stays._"


def queue_row(queue: Queue, now: float) -> tuple[object, ...]:
    return (
        shorten(queue.name, 100),
        queue.condition,
        len(queue.waiting),
        format_duration(queue.oldest_wait(now)) if queue.waiting else "-",
        queue.running,
        "none seen" if queue.last_start is None else f"{format_duration(max(0, now - queue.last_start))} ago",
    )


def title(state: Incident) -> str:
    routes = state.queues.values()
    if all(route.drained for route in routes):
        kind = "drained"
    elif any(route.stalled for route in routes):
        kind = "stalled"
    else:
        kind = "full"
    # A title is not Markdown, so only a zero-width space can stop a mention there.
    return shorten(f"Runners {kind}: {join_some(state.queues, 3)}".replace("@", "@\u200b"), 200)


def timeline(events: Iterable[IncidentEvent]) -> str:
    ordered = sorted(events, key=lambda event: event.time)
    return "".join(f"- {format_time(event.time)}: {markdown.escape(event.text)}\n" for event in ordered)


def parts(
    state: Incident, routes: Routes, queues: Mapping[str, Queue], coverage: str, run_url: Callable[[int], str]
) -> dict[str, str]:
    """Return our part of each section. `coverage` says how much the scan saw; it is empty without a scan."""
    choices = routes.choices(state.queues)
    if not state.queues:
        word = "Closed"
    elif all(choices.values()):
        word = "Mitigated"
    else:
        word = "Ongoing"
    status = [f"**{word}.**", _bullets(_describe_route(name, state) for name in state.queues)]
    if coverage:
        rows = [queue_row(queue, state.scanned) for name, queue in queues.items() if name in routes.by_name]
        status.append(f"Measured at {format_time(state.scanned)} UTC. {markdown.escape(coverage)}")
        status.append(markdown.table(QUEUE_HEADERS, rows) if rows else "")
    links = [markdown.inline(markdown.Link(str(run), run_url(run))) for run in state.runs]
    impact = (
        f"At least {plural(len(links), 'run')} waited for these runners: {join_some(links, _RUNS_SHOWN)}."
    )
    moves = [
        f"Pool {pool} sends new jobs to {route.name}." if route else f"Pool {pool} has no healthy route."
        for pool, route in choices.items()
        if route != routes.pools[pool][0]
    ]
    moves += [f"The label {state.block_label} blocks merges until it has one."] if state.block_label else []
    by_hand = (
        "run-rescue moves the stuck runs of the workflows that it was given. To move another, cancel it and "
        "choose **Re-run all jobs**: a single job that is re-run keeps its old label."
    )
    return {
        "status": "\n\n".join(paragraph.strip() for paragraph in status if paragraph),
        "error": markdown.escape(state.symptom or "No stuck job was seen. A person moved the traffic."),
        "timeline": timeline(state.timeline).strip(),
        "impact": impact if links else "No waiting run was seen.",
        "mitigation": f"{_bullets(moves)}\n{by_hand}".strip()
        if state.queues
        else "Every pool is back on its first route.",
    }


def body(old: str, ours: Mapping[str, str], state: Incident) -> str:
    """`old` with our parts and the state replaced. Where people left no room, our parts give way."""
    text = marker.pattern(incident.KIND).sub("", old).rstrip() if old else _skeleton()
    stored = marker.dump(incident.KIND, incident.VERSION, state)
    whole = f"{_filled(text, ours)}\n\n{stored}"
    if len(whole) <= BODY_LIMIT:
        return whole
    brief = Incident(state.queues, state.scanned, state.block_label)
    return (
        f"{_filled(text, dict.fromkeys(ours, ''))}\n\n{marker.dump(incident.KIND, incident.VERSION, brief)}"
    )


def _describe_route(name: str, state: Incident) -> str:
    disabled = state.queues[name]
    if disabled.drained:
        return f"{name} is drained, and stays so until the watch workflow is run with restore."
    if disabled.spilled:
        return f"{name} is full. Traffic returns when its longest wait is under half of spill-after."
    if disabled.losing:
        return (
            f"{name} was found losing its jobs at {format_time(disabled.since)} UTC. Traffic stays away for "
            f"{format_duration(losses.FRESH)}, and then until jobs have finished there on "
            f"{incident.GOOD_SCANS} scans in a row ({disabled.good_scans} so far)."
        )
    return (
        f"{name} was found stalled at {format_time(disabled.since)} UTC. Traffic returns when jobs have "
        f"started there on {incident.GOOD_SCANS} scans in a row ({disabled.good_scans} so far)."
    )


def _bullets(lines: Iterable[str]) -> str:
    return "".join(f"- {markdown.escape(line)}\n" for line in lines)


def _skeleton() -> str:
    sections = (f"## {heading}\n\n{prompt or fences.fenced(name, '')}" for heading, name, prompt in _SECTIONS)
    return "\n\n".join([_PREFACE, *sections])


def _filled(text: str, ours: Mapping[str, str]) -> str:
    for heading, name, _ in _SECTIONS:
        if name:
            if filled := fences.replaced(text, name, ours[name]):
                text = filled
            elif ours[name]:
                text += f"\n\n## {heading}\n\n{fences.fenced(name, ours[name])}"
    return text
