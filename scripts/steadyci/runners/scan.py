"""Reads the jobs of live runs. GitHub lists jobs only run by run, so the runs that tell most come first."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from steadyci.github.api import Denied
from steadyci.github.budget import OutOfBudget
from steadyci.github.model import LIVE_STATUSES, Job, Run
from steadyci.github.runs import RunErrors, Runs, is_ghost
from steadyci.runners import losses, queues
from steadyci.runners.queues import Queue
from steadyci.triage.classify.cancels import StoppedBy, stopped_by
from steadyci.triage.classify.jobs import log_shows_lost_runner

_STALE_AFTER = 48 * 3600  # GitHub cancels a job that has waited for a day.
_HALVINGS = 5
_BEFORE_LOSSES = 8  # Lost jobs are looked for after this many live runs, so that a crowd cannot hide them.


def reading_order(runs: Iterable[Run], now: float, stall_after: float) -> list[Run]:
    """Runs of one workflow and status mostly wait for the same labels, so each such group gets its turn.

    A group offers its oldest run, then the youngest that is old enough to show a stall, then the rest in
    an order that differs from scan to scan.
    """
    shuffle = random.Random(int(now)).shuffle
    groups: dict[tuple[int, str], list[Run]] = defaultdict(list)
    young: list[Run] = []
    stale: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.started, run.id)):
        if now - run.started < stall_after:
            young.append(run)
        elif now - run.updated > _STALE_AFTER:
            stale.append(run)
        else:
            groups[run.workflow_id, run.status].append(run)
    turns = []
    for oldest, *rest in groups.values():
        youngest, between = rest[-1:], rest[:-1]
        shuffle(between)
        turns.append([oldest, *youngest, *between])
    shuffle(turns)
    turns.sort(key=lambda group: LIVE_STATUSES.index(group[0].status))
    return [run for turn in itertools.zip_longest(*turns) for run in turn if run] + young + stale


class Scan:
    """`urgent` are the queues whose verdict has consequences. A suspicion about one is checked at once.

    `limits` gives a queue a `stall_after` of its own.
    """

    def __init__(
        self,
        runs: Runs,
        stall_after: float,
        urgent: Collection[str],
        warn: Callable[[str], None],
        limits: Mapping[str, float],
    ) -> None:
        self.now = runs.api.clock.now()
        self.live: dict[int, Run] = {}
        self.total = 0
        self.jobs: dict[int, list[Job]] = {}
        self._runs = runs
        self._limits = defaultdict(lambda: stall_after, limits)
        self._stall_after = min(limits.values(), default=stall_after)
        self._lost: dict[str, list[Job]] = {}
        self._urgent = urgent
        self._may_read_annotations = True
        self._run_errors = RunErrors(warn)
        self._examined: dict[str, bool] = {}  # It says whether all of a suspect queue's evidence was read.
        self._finished: dict[int, list[Run]] = {}

    def read(self, canaries: Iterable[int]) -> None:
        """Raise `OutOfBudget` only if not one live run could be read."""
        for status in LIVE_STATUSES:
            listing = self._runs.live(status, self.now - self._stall_after)
            self.total += listing.total - sum(run.id in self.live for run in listing.runs)
            self.live.update({run.id: run for run in listing.runs if run.status in LIVE_STATUSES})
        try:
            for run_id in canaries:
                self._read(run_id)
            order = reading_order(self.live.values(), self.now, self._stall_after)
            self._survey(order[:_BEFORE_LOSSES])
            self._find_losses()
            self._survey(order[_BEFORE_LOSSES:])
            self._examine(lambda name: True)
        except OutOfBudget:
            if not self.jobs:
                raise
        if self._run_errors.errors and not self.jobs:
            raise self._run_errors.errors[0]

    @property
    def seen(self) -> int:
        return sum(run_id in self.jobs for run_id in self.live)

    @property
    def sampled(self) -> bool:
        return self.seen < self.total

    @property
    def ghosts(self) -> list[int]:
        read = (run for run in self.live.values() if run.id in self.jobs)
        return sorted(run.id for run in read if is_ghost(run, self.jobs[run.id], self.now))

    def queues(self) -> dict[str, Queue]:
        def judged(queue: Queue) -> Queue:
            whole = len(self.live) >= self.total and all(run.id in self.jobs for run in self._peers(queue))
            checked = self._examined.get(queue.name, False)
            if lost := self._lost.get(queue.name):
                return queue._replace(condition="losing", lost=tuple(lost))
            condition = queues.judge(queue, self.now, self._limits[queue.name], checked=checked, whole=whole)
            return queue._replace(condition=condition)

        return {name: judged(queue) for name, queue in self._measure().items()}

    def _survey(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self._read(run.id)
            self._examine(lambda name: name in self._urgent)

    def _find_losses(self) -> None:
        if self._urgent:
            live = {run.id: run for run in self.live.values() if run.id in self.jobs}
            self._lost = losses.find(
                self._runs,
                self._urgent,
                live,
                lambda run_id: self.jobs[run_id] if self._read(run_id) else None,
                self._was_lost,
            )

    def _was_lost(self, job: Job) -> bool:
        """watch.yml cannot ask for `checks: read`, since GitHub would refuse each caller that lacks it."""
        if self._may_read_annotations:
            try:
                return stopped_by(self._runs.annotations(job)) is StoppedBy.LOST_RUNNER
            except Denied:
                self._may_read_annotations = False
        return log_shows_lost_runner(self._runs.api, job)

    def _measure(self) -> dict[str, Queue]:
        # A finished run can keep jobs that read `queued` for ever.
        jobs = (job for jobs in self.jobs.values() for job in jobs)
        return queues.measure(job for job in jobs if job.run_id in self.live or job.status == "completed")

    def _read(self, run_id: int) -> bool:
        if run_id not in self.jobs:
            with self._run_errors.tolerated(run_id):
                self.jobs[run_id] = self._runs.jobs(run_id) or []
        return run_id in self.jobs

    def _suspect(self, queue: Queue) -> bool:
        return queues.is_suspect(queue, self.now, self._limits[queue.name])

    def _examine(self, wanted: Callable[[str], bool]) -> None:
        for name, queue in self._measure().items():
            if wanted(name) and name not in self._examined and self._suspect(queue):
                all_read = True
                for run in self._runs_with_evidence(queue):
                    all_read &= self._read(run.id)
                    if not self._suspect(self._measure()[name]):
                        break
                self._examined[name] = all_read

    def _peers(self, queue: Queue) -> list[Run]:
        """Return the live runs of the workflows that wait in this queue, oldest first."""
        workflows = {self.live[job.run_id].workflow_id for job in queue.waiting}
        peers = (run for run in self.live.values() if run.workflow_id in workflows)
        return sorted(peers, key=lambda run: (run.started, run.id))

    def _runs_with_evidence(self, queue: Queue) -> Iterator[Run]:
        """Yield the runs in which a job of this queue most likely runs, has just started, or has ended."""
        stall_after = self._limits[queue.name]
        peers = [run for run in self._peers(queue) if self.now - run.updated <= _STALE_AFTER]
        workflows = {run.workflow_id for run in peers}
        active = sorted((run for run in self.live.values() if run.status != "queued"), key=_latest_first)
        yield from [run for run in active if run.workflow_id in workflows][:1]
        yield from peers[:1]
        yield from self._ahead(queue.name, peers)
        ended = [run for workflow in sorted(workflows)[:2] for run in self._recently_finished(workflow)]
        since = queue.waiting[0].created - stall_after
        ended = sorted((run for run in ended if run.updated >= since), key=_latest_first)
        yield from ended[:2]
        yield from [run for run in ended if self.now - run.updated >= queues.grace(stall_after)][:2]
        # Another workflow may hold all the runners, or have just let go of them.
        known = workflows | {run.workflow_id for run in active if run.id in self.jobs}
        others = {run.workflow_id: run for run in active if run.workflow_id not in known}
        yield from sorted(others.values(), key=lambda run: run.started)[:2]
        if not self._measure()[queue.name].running:
            fresh = [run for run in self._recently_finished(0) if self.now - run.updated < stall_after]
            fresh = [run for run in fresh if run.workflow_id not in workflows]
            yield from sorted(fresh, key=lambda run: run.started)[:1]

    def _ahead(self, name: str, peers: list[Run]) -> Iterator[Run]:
        """Search for the head of the queue: runners go by age, so the run before it started last."""
        for step in range(1 + _HALVINGS):
            waiting = {job.run_id for job in self._measure()[name].waiting}
            before = list(itertools.takewhile(lambda run: run.id not in waiting, peers))  # noqa: B023
            gap = list(itertools.takewhile(lambda run: run.id not in self.jobs, reversed(before)))
            if not gap:
                return
            yield gap[len(gap) // 2 if step else 0]

    def _recently_finished(self, workflow_id: int) -> list[Run]:
        if workflow_id not in self._finished:
            self._finished[workflow_id] = self._runs.page(str(workflow_id or ""), status="completed").rows
        return self._finished[workflow_id]


def _latest_first(run: Run) -> tuple[float, int]:
    return -run.updated, -run.id
