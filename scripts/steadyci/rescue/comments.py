"""Keeps the part of our comment on a pull request that says what was down and when each run is repeated.

The comment's hidden line is a stored format. It holds each workflow's news, so that an edit keeps the rest.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from steadyci.core.errors import Refused
from steadyci.core.markdown import Link, escape, inline
from steadyci.core.timestamps import format_time
from steadyci.github import marker, pull_comment
from steadyci.github.api import Denied
from steadyci.github.pull_comment import KIND, VERSION
from steadyci.rescue.decide import timer_end
from steadyci.rescue.executor import Executor
from steadyci.rescue.model import REASONS
from steadyci.rescue.state import LEFT, RERUN, WAITING, RunEntry

_MOST_WORKFLOWS = 10
_GAVE_UP = ("max-attempts", "max-inferred", "max-wait", "trial-failed", "refused")


@dataclass
class News:
    run: int
    attempt: int
    status: str
    notes: list[str] = field(default_factory=list)
    flaky: bool = False


@dataclass
class Board:
    workflows: dict[str, News] = field(default_factory=dict)


def update_all(executor: Executor) -> None:
    """Tell of each run whose state has changed. What does not fit the budget is told by the next scan."""
    for run_id, entry in executor.entries(WAITING, RERUN, LEFT):
        has_news = entry.state != LEFT or entry.commented or entry.why in _GAVE_UP
        if not entry.notes or entry.commented == entry.state or not has_news:
            continue
        with executor.errors.tolerated(run_id):
            if number := executor.relevance.pull_request(run_id):
                news = News(run_id, entry.attempt, _status(executor, run_id, entry), entry.notes, entry.flaky)
                try:
                    _post(executor, number, entry.workflow, news)
                except Denied:
                    raise
                except Refused as error:  # The conversation is locked, or the pull request is gone.
                    executor.warn(f"Could not comment on pull request {number}. {error}")
            entry.commented = entry.state


def render(board: Board, run_url: str) -> str:
    """`run_url` lacks only the run's id."""
    is_flaky = any(news.flaky for news in board.workflows.values())
    parts = ["### steadyci: Re-runs" if is_flaky else "### steadyci: An outage failed a check"]
    for workflow, news in board.workflows.items():
        link = inline(
            Link(f"{workflow}, attempt {news.attempt}", f"{run_url}{news.run}/attempts/{news.attempt}")
        )
        parts += [f"**{link}**: {escape(news.status)}", "\n".join(f"- {escape(note)}" for note in news.notes)]
    return "\n\n".join([*parts, marker.dump(KIND, VERSION, board)])


def _status(executor: Executor, run_id: int, entry: RunEntry) -> str:
    if entry.state == RERUN:
        return f"It was started again at {_time(entry.at)}, as attempt {entry.attempt + 1}."
    if entry.state == LEFT:
        return f"It will not run again by itself. {REASONS.get(entry.why, '')}"
    if entry.shared:
        return "It will run again by itself once the same job has passed in a later run."
    finding = executor.findings.get(run_id)
    if finding and finding.why == "outage":
        return "It will run again by itself as soon as the service is back."
    return (
        f"It will run again by itself, at the first scan after {_time(timer_end(entry, executor.settings))}."
    )


def _time(seconds: float) -> str:
    return f"{format_time(seconds)} UTC"


def _post(executor: Executor, number: int, workflow: str, news: News) -> None:
    api, board = executor.api, Board()
    ours = pull_comment.find(api, number, executor.store.is_ours)
    with suppress(marker.UnreadableMarker):
        board = marker.load(KIND, VERSION, Board, ours.news)
    known = board.workflows.pop(workflow, None)
    if known and ((known.run, known.attempt) > (news.run, news.attempt) or known == news):
        return
    board.workflows = dict([(workflow, news), *board.workflows.items()][:_MOST_WORKFLOWS])
    pull_comment.write(api, ours._replace(news=render(board, f"{api.web}/actions/runs/")))
