"""Finds the labels whose runners take jobs and then die under them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from steadyci.github.model import Job, Run
from steadyci.github.newer_runs import gave_way

if TYPE_CHECKING:  # runner-select imports this module, and must work without requests.
    from steadyci.github.runs import Runs

SOURCES = 3  # One or two changes may kill their own runners, for example by using up the memory.
WINDOW = 3 * 3600  # Older losses are not counted.
FRESH = 30 * 60  # The newest loss must be this recent. Traffic then stays away for at least as long.
_MOST_FAILED_RUNS = 6
_MOST_PASSED_RUNS = 3


def lost_in_a_row(jobs: Iterable[Job], runs: Mapping[int, Run], name: str, now: float) -> list[Job]:
    """Return the jobs lost since one last ran to its end, oldest first, if they show a sick fleet."""
    ended = [job for job in jobs if job.queue == name and job.conclusion in ("success", "failure")]
    since = max([now - WINDOW, *(job.ended or 0 for job in ended if not job.lost)])
    lost = [job for job in ended if job.lost and (job.ended or 0) > since and job.run_id in runs]
    lost.sort(key=lambda job: job.ended or 0)
    enough = len({_source(runs[job.run_id]) for job in lost}) >= SOURCES
    return lost if enough and now - (lost[-1].ended or 0) < FRESH else []


def find(
    runs: "Runs",
    names: Collection[str],
    live: Mapping[int, Run],
    read: Callable[[int], Sequence[Job] | None],
    was_lost: Callable[[Job], bool],
) -> dict[str, list[Job]]:
    """Return the lost jobs of each losing label. `live` are the live runs whose jobs have been read.

    `read` gives a run's jobs, or None if they cannot be read. `was_lost` tells whether a cancelled job lost
    its runner. With no failure to look into, this sends two requests.
    """
    now, known = runs.api.clock.now(), dict(live)
    jobs = [job for run_id in live for job in _with_losses(read(run_id) or (), names, was_lost)]

    def losing() -> dict[str, list[Job]]:
        return {name: lost for name in names if (lost := lost_in_a_row(jobs, known, name, now))}

    def lost_runs() -> list[Run]:
        return [known[job.run_id] for job in jobs if job.queue in names and job.lost]

    failures, cancels = (runs.page(status=status).rows for status in ("failure", "cancelled"))
    others = [*live.values(), *failures, *cancels]
    red = [*failures, *(run for run in cancels if not gave_way(run, others))]
    failed = _newest(red, now - WINDOW, known)
    suspects = [*failed, *lost_runs()]
    fresh = lost_runs() or any(now - run.updated < FRESH for run in failed)
    if not fresh or len(set(map(_source, suspects))) < SOURCES:
        return {}
    for number, run in enumerate(failed[:_MOST_FAILED_RUNS]):
        if losing() or (number >= SOURCES and not lost_runs()):
            break
        known[run.id] = run
        jobs += _with_losses(read(run.id) or (), names, was_lost)
    if not (found := losing()):
        return {}
    # A job that passed meanwhile shows that the fleet works. The workflows with losses have most of them.
    since = min(lost[0].ended or 0 for lost in found.values())
    workflows = sorted({run.workflow_id for run in lost_runs()})[:2]
    passed = [run for workflow in workflows for run in runs.page(str(workflow), status="success").rows]
    for run in _newest(passed, since, known)[:_MOST_PASSED_RUNS]:
        if (more := read(run.id)) is None:
            return {}
        jobs += more
    return losing()


def _with_losses(jobs: Sequence[Job], names: Collection[str], was_lost: Callable[[Job], bool]) -> list[Job]:
    """Give a job that a lost runner cancelled the conclusion `failure`, as other lost jobs have.

    Asking costs a request. So only a run's first job to end badly is asked about, as fail-fast follows it.
    """
    bad = (job for job in jobs if job.bad_steps and job.ended)
    first = min(bad, key=lambda job: (job.ended, job.cancelled), default=None)
    if first and first.cancelled and first.queue in names and not first.failed_steps and was_lost(first):
        return [job._replace(conclusion="failure") if job is first else job for job in jobs]
    return list(jobs)


def _newest(runs: Iterable[Run], since: float, known: Collection[int]) -> list[Run]:
    recent = (run for run in runs if run.updated >= since and run.id not in known)
    return sorted(recent, key=lambda run: -run.updated)


def _source(run: Run) -> tuple[str, str]:
    """Tell changes apart. A fork counts once, however many pull requests it opens."""
    if run.from_fork:
        return run.head_repository, ""
    return "", run.branch if run.event.startswith("pull_request") else str(run.id)
