"""The routing state that an incident issue stores, and how a scan or a person changes it. No requests."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from steadyci.core.errors import Failed
from steadyci.core.text import format_duration, plural, shorten
from steadyci.github import marker
from steadyci.github.model import Issue, Job
from steadyci.runners import losses
from steadyci.runners.queues import Queue
from steadyci.runners.routes import Routes

KIND = "incident"
VERSION = 1
GOOD_SCANS = 2
MOST_RUNS = 300
MOST_EVENTS = 60
MOST_CANARIES = 2  # So that a fleet which needs over one scan to start a job can still start one in each.
CANARY_LIFE = 3600
SCAN_GAP = 240  # Scans can follow each other closely. One this soon after a good scan does not undo it.
LEAST_SPILL = 900  # A spill lasts this long at least, so that its issue does not open and close all day.


@dataclass
class DisabledRoute:
    """Why a queue gets no traffic. A drained one waits for a person, and a stalled one for jobs to start."""

    since: float
    drained: bool = False
    good_scans: int = 0
    last_start: float = 0
    canaries: dict[int, float] = field(default_factory=dict)  # Each run maps to when it sent its job.
    last_good_scan: float = 0
    losing: bool = False  # Its runners took jobs and lost them.
    spilled: bool = False  # It is healthy, but its queue is longer than the pool's `spill-after`.

    @property
    def stalled(self) -> bool:
        return not (self.drained or self.spilled)


@dataclass
class IncidentEvent:
    time: float
    text: str


@dataclass
class Incident:
    queues: dict[str, DisabledRoute] = field(default_factory=dict)
    scanned: float = 0
    block_label: str = ""  # The label that we put on the issue, and so may take off.
    symptom: str = ""
    runs: list[int] = field(default_factory=list)
    timeline: list[IncidentEvent] = field(default_factory=list)

    @property
    def canary_runs(self) -> list[int]:
        return sorted({run for disabled in self.queues.values() for run in disabled.canaries})


def load(issue: Issue | None) -> Incident:
    try:
        return marker.load(KIND, VERSION, Incident, issue.body) if issue else Incident()
    except marker.UnreadableMarker as error:
        assert issue
        repair = "Copy its hidden last line back from the issue's edit history, or close the issue."
        fix = "Upgrade steadyci." if isinstance(error, marker.NewerVersion) else repair
        raise Failed(f"The routing state in {issue.url} {error}. {fix}") from None


class IncidentUpdate:
    """Builds the next state from `before`, which stays as it was. `events` is what people should hear."""

    def __init__(self, before: Incident, routes: Routes, now: float) -> None:
        self.before = before
        self.after = copy.deepcopy(before)
        self.events: list[IncidentEvent] = []
        self.canaries: list[str] = []
        self._routes = routes
        self._now = now
        for name in sorted(before.queues.keys() - routes.by_name.keys()):
            del self.after.queues[name]
            self._note(f"{name} is no longer in the routes file.")

    @property
    def needs_other_jobs(self) -> bool:
        """Return whether canaries are due, or runs are to be moved off a route that has just lost traffic."""
        return bool(self.canaries or self.after.queues.keys() - self.before.queues.keys())

    def drain(self, name: str, who: str) -> None:
        disabled = self.after.queues.get(name)
        if not (disabled and disabled.drained):
            self.after.queues[name] = DisabledRoute(disabled.since if disabled else self._now, drained=True)
            self._note(f"{who} drained {name}.")
        self._end_spills_with_nowhere_to_go()
        if not self._routes.has_way_around(name, self.after.queues):
            raise Failed(
                f"Draining {name} would leave a pool with no healthy route. Add or restore one first."
            )

    def restore(self, name: str, who: str) -> None:
        if self.after.queues.pop(name, None):
            self._note(f"{who} restored {name}.")

    def observe(self, queues: Mapping[str, Queue], not_affected: Collection[int]) -> None:
        for name in self._routes.by_name:
            queue, disabled = queues.get(name), self.after.queues.get(name)
            if disabled and disabled.stalled:
                self._follow(name, disabled, queue)
            elif queue and queue.condition in ("stalled", "losing") and not (disabled and disabled.drained):
                (self._lose if queue.lost else self._stall)(queue)
        self._end_spills_with_nowhere_to_go()
        for name in self._routes.by_name:
            self._spill(name, queues)
            queue = queues.get(name)
            if queue and name in self.after.queues:
                waiting = (
                    job.run_id for job in (*queue.waiting, *queue.lost) if job.run_id not in not_affected
                )
                self.after.runs = list(dict.fromkeys([*self.after.runs, *waiting]))[:MOST_RUNS]
        self.after.scanned = self._now

    def send_canaries(self, jobs: Mapping[int, Sequence[Job]], run_id: int | None) -> None:
        """Name the stalled queues that need a job from this run. `jobs` holds the runs that were read."""
        for name, disabled in self.after.queues.items():
            disabled.canaries = {
                run: sent
                for run, sent in disabled.canaries.items()
                if self._now - sent < CANARY_LIFE and (run not in jobs or _waits_in(jobs[run], name))
            }
            if disabled.stalled and not self._rests(disabled) and len(disabled.canaries) < MOST_CANARIES:
                self.canaries.append(name)
                disabled.canaries.update({run_id: self._now} if run_id else {})

    def conclude(self, block_label: str) -> None:
        was, now = self._routes.choices(self.before.queues), self._routes.choices(self.after.queues)
        for pool, route in now.items():
            if route != was[pool]:
                way = f"sends new jobs to {route.name}" if route else "has no healthy route"
                self._note(f"Pool {pool} {way}.")
        self.after.block_label = "" if all(now.values()) else block_label or self.before.block_label
        if self.after.block_label != self.before.block_label:
            label = self.after.block_label
            self._note(f"Merges are blocked by the label {label}." if label else "The merge block is lifted.")
        if self.before.queues and not self.after.queues:
            self._note("The incident is over.")
        timeline = sorted([*self.after.timeline, *self.events], key=lambda event: event.time)
        del timeline[MOST_EVENTS // 2 : max(0, len(timeline) - MOST_EVENTS // 2)]
        self.after.timeline = timeline

    def _stall(self, queue: Queue) -> None:
        first = queue.waiting[0]
        self.after.queues[queue.name] = DisabledRoute(self._now)
        self.after.symptom = (
            f'The job "{shorten(first.name, 100)}" stays queued for a runner with {queue.name}.'
        )
        why = (
            f"{plural(len(queue.freed), 'job')} ended there and nothing took their place"
            if queue.running
            else "nothing was seen to run there"
        )
        self._note(f"The oldest job that was seen stuck on {queue.name} began to wait.", first.created)
        self._note(
            f"{queue.name} is stalled: {plural(len(queue.waiting), 'job')} seen waiting, "
            f"for up to {format_duration(queue.oldest_wait(self._now))}, and {why}."
        )

    def _lose(self, queue: Queue) -> None:
        self.after.queues[queue.name] = DisabledRoute(self._now, losing=True)
        self.after.symptom = (
            f'The job "{shorten(queue.lost[-1].name, 100)}" failed on {queue.name} with no failed step, '
            "because its runner was lost."
        )
        self._note(
            f"The first job that was seen to lose its runner on {queue.name} ended.", queue.lost[0].ended
        )
        runs = plural(len({job.run_id for job in queue.lost}), "run")
        self._note(f"{queue.name} is losing its jobs: {len(queue.lost)} in a row, of {runs}.")

    def _spill(self, name: str, queues: Mapping[str, Queue]) -> None:
        def wait_on(route: str) -> float:
            return queues[route].oldest_wait(self._now) if route in queues else 0

        limit, disabled, wait = self._routes.spill_after(name), self.after.queues.get(name), wait_on(name)
        if disabled and disabled.spilled:
            if not limit or (wait < limit / 2 and self._now - disabled.since >= LEAST_SPILL):
                del self.after.queues[name]
                self._note(f"{name} no longer has a long queue.")
        elif limit and not disabled and wait >= limit:
            others = self._routes.alternatives(name, self.after.queues)
            if others and all(wait_on(other) < limit / 2 for other in others):
                self.after.queues[name] = DisabledRoute(self._now, spilled=True)
                self.after.symptom = self.after.symptom or f"Jobs wait a long time for a runner with {name}."
                self._note(f"{name} is full: a job has waited {format_duration(wait)}, past spill-after.")

    def _end_spills_with_nowhere_to_go(self) -> None:
        """A slow route is better than none, so a spill never blocks merges."""
        for name, disabled in list(self.after.queues.items()):
            if disabled.spilled and not self._routes.has_way_around(name, self.after.queues):
                del self.after.queues[name]
                self._note(f"{name} is full, but its pool has no other healthy route.")

    def _rests(self, disabled: DisabledRoute) -> bool:
        """A canary may be too short to be lost, so a losing fleet is not tried again at once."""
        return disabled.losing and self._now - disabled.since < losses.FRESH

    def _follow(self, name: str, disabled: DisabledRoute, queue: Queue | None) -> None:
        """An empty queue proves nothing, as we emptied it. Only a start since the last scan counts."""
        start = queue.last_start if queue and not self._rests(disabled) else None
        if disabled.losing and queue:  # A start proves nothing here. A job must have run to its end.
            start = start and queue.last_finish
        if start is None or start < int(self.before.scanned) or start <= disabled.last_start:
            if self._now - disabled.last_good_scan >= SCAN_GAP:
                disabled.good_scans = 0
            return
        disabled.good_scans, disabled.last_good_scan = disabled.good_scans + 1, self._now
        if disabled.good_scans >= GOOD_SCANS:
            del self.after.queues[name]
            verb = "finished" if disabled.losing else "started"
            self._note(f"A job {verb} on {name} again.", disabled.last_start)
            self._note(f"{name} has recovered: jobs {verb} there on {GOOD_SCANS} scans in a row.")
        disabled.last_start = start

    def _note(self, text: str, time: float | None = None) -> None:
        self.events.append(IncidentEvent(self._now if time is None else time, shorten(text, 300)))


def _waits_in(jobs: Iterable[Job], name: str) -> bool:
    return any(job.waiting and job.queue == name for job in jobs)
