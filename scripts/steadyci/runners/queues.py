"""Measures each runner label's queue from the jobs that were seen, and says whether it is stalled. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from steadyci.github.model import Job

Condition = Literal["idle", "moving", "waiting", "busy", "stalled", "losing", "unsure"]


class Queue(NamedTuple):
    name: str
    waiting: list[Job]  # The oldest comes first.
    running: int
    last_start: float | None
    freed: list[float]  # When each job ended that no start has followed.
    condition: Condition = "unsure"
    held: tuple[Job, ...] = ()  # These read as queued, but `max-parallel` may be holding them back.
    lost: tuple[Job, ...] = ()  # The fleet has lost these in a row.
    last_finish: float | None = None  # A job last ran to its end then, and none has been lost since.

    def oldest_wait(self, now: float) -> float:
        return max(0.0, now - self.waiting[0].created) if self.waiting else 0.0


def measure(jobs: Iterable[Job]) -> dict[str, Queue]:
    by_name: dict[str, list[Job]] = defaultdict(list)
    taken: dict[tuple[int, str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        inherited = job.started is not None and job.started < job.created - 1  # It ran in an earlier attempt.
        if job.queue and not inherited and (job.waiting or job.started is not None):
            by_name[job.queue].append(job)
            for key in _matrix_keys(job) if job.started is not None else ():
                taken[key].append(job)
    labels = {name: set(name.split("+")) for name in by_name}
    found = {}
    for name, own in sorted(by_name.items()):
        # A runner that took a job with more labels has these too, so it serves this queue.
        served = [job for other, its in by_name.items() if labels[name] <= labels[other] for job in its]
        last_start = max((job.started for job in served if job.started is not None), default=None)
        ends = [job.ended for job in served if job.started is not None and job.ended is not None]
        waiting, held = [], []
        for job in (job for job in own if job.waiting):
            legs = [leg for key in _matrix_keys(job) for leg in taken.get(key, ())]
            if any(leg.running for leg in legs):
                held.append(job)
            else:  # It may have been held until the last leg ended, so its wait counts from then.
                waiting.append(job._replace(created=max([job.created, *(leg.ended or 0 for leg in legs)])))
        found[name] = Queue(
            name,
            sorted(waiting, key=lambda job: job.created),
            sum(job.running for job in served),
            last_start,
            [end for end in ends if end > (last_start or 0)],
            held=tuple(held),
            last_finish=_last_finish(served),
        )
    return found


def _last_finish(jobs: Iterable[Job]) -> float | None:
    ended = (job for job in jobs if job.started is not None and job.conclusion in ("success", "failure"))
    last = max(ended, key=lambda job: job.ended or 0, default=None)
    return last.ended if last and not last.lost else None


def _matrix_keys(job: Job) -> tuple[tuple[int, str, str], ...]:
    """Jobs that share a key may be legs of one matrix: they have one run, and one label or base name.

    GitHub shows a leg that `max-parallel` holds back as queued, and does not say which matrix it is part of.
    """
    return (job.run_id, "label", job.queue), (job.run_id, "name", re.sub(r" \(.*", "", job.name))


def grace(stall_after: float) -> float:
    """Return how long a runner's place may stay empty.

    A fleet that replaces it after each job needs a moment.
    """
    return stall_after / 2


def is_suspect(queue: Queue, now: float, stall_after: float) -> bool:
    """Return whether a job has waited that long, and none was seen to start in that time."""
    return queue.oldest_wait(now) >= stall_after and now - (queue.last_start or 0) >= stall_after


def judge(queue: Queue, now: float, stall_after: float, *, checked: bool, whole: bool) -> Condition:
    """`checked`: the runs most likely to disprove a stall were read. `whole`: all that could were."""
    if not is_suspect(queue, now, stall_after):
        if now - (queue.last_start or 0) < stall_after:
            return "moving"
        if queue.waiting:
            return "waiting"
        return "busy" if queue.running or queue.held else "idle"
    vacancies = sum(now - end >= grace(stall_after) for end in queue.freed)
    # In a sample, one vacancy may have been filled by a job that was not seen.
    emptying = vacancies >= (1 if whole else 2)
    stalled = emptying if queue.running else vacancies > 0 or not queue.freed
    if not stalled:
        return "busy"
    return "stalled" if checked else "unsure"
