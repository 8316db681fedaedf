"""Decides what happens to a run next, from its stored entry and from what has been observed.

`decide` is pure, and no other code picks an entry's state. When it lacks a fact it answers `Read`, so the
executor sends only the requests that a decision needs. docs/architecture.md draws the states.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from steadyci.core.errors import Dependency
from steadyci.core.outage import Outage
from steadyci.core.text import format_duration, join_some
from steadyci.github.model import Job, Run
from steadyci.github.runs import GHOST_AFTER, is_ghost
from steadyci.rescue import failures, staying
from steadyci.rescue.model import (
    Action,
    Forget,
    Keep,
    Observation,
    Occasion,
    OrderReply,
    Pause,
    PlanCancel,
    Read,
    RescueSettings,
    RunOutcome,
    Send,
    Store,
)
from steadyci.rescue.recovery import trials
from steadyci.rescue.recovery.readiness import Readiness, readiness
from steadyci.rescue.recovery.trials import TrialResult
from steadyci.rescue.state import (
    CANCEL_PLANNED,
    CANCELLED,
    CANCELLED_BY_OTHERS,
    CLEAR,
    LEFT,
    MOST_JOBS,
    READING,
    RERUN,
    RERUN_PENDING,
    WAITING,
    RunEntry,
    job_key,
    new_entry,
)
from steadyci.runners import losses

STUCK_AFTER = 120
LAST_INFERRED_ATTEMPT = 3  # An outage that is only inferred earns two re-runs.
FORCE_AFTER = 300  # GitHub gives a cancelled job five minutes to end.
# Brev can accept the key, or list an offer, and still deliver no machine. A user's probe can be as blind.
_PROBED_IN_PART = (Dependency.BREV_API, Dependency.BREV_CATALOG, Dependency.EXTERNAL)
_RED = ("failure", "cancelled")
_REAL = "real-failure"
_MOST_NOTES = 5
_MOVED = RunOutcome("rerun", "stalled", "It was stuck on a stalled label, and picks a route anew.")
_LOST_WITH_FLEET = Outage(Dependency.EXTERNAL, {"inferred": True, "service": "fleet"})
_FLAKY = Outage(Dependency.EXTERNAL, {"inferred": True, "service": "flaky"})
_SHARED = Outage(Dependency.EXTERNAL, {"inferred": True, "service": "shared"})


def decide(entry: RunEntry | None, seen: Observation, settings: RescueSettings) -> Action:
    action = _next(entry, seen, settings)
    if isinstance(action, Store) and entry and entry.state in (READING, WAITING):
        new = action.entry
        # What is known of an outage stays with the attempt, for the report and the pull request's comment.
        if new.attempt == entry.attempt and new.state in (RERUN, LEFT) and new.why != _REAL:
            new = replace(new, notes=new.notes or entry.notes, commented=entry.commented, flaky=entry.flaky)
            new = replace(new, symptoms=entry.symptoms, shared=entry.shared, trial=entry.trial)
            return replace(action, entry=new)
    return action


def _next(entry: RunEntry | None, seen: Observation, settings: RescueSettings) -> Action:
    if seen.reply:
        return _after_reply(seen.reply, seen)
    if seen.occasion is Occasion.STORED:
        return _for_stored(entry, seen, settings) if entry else Keep()
    run = seen.listed
    assert run
    if seen.occasion is Occasion.CANCEL_DUE:
        return (
            Send("rerun", run, _MOVED)
            if settings.dry_run
            else _unless_stuck(run, seen, settings) or Send("cancel", run)
        )
    entry = entry if entry and entry.attempt >= run.attempt else None
    if seen.occasion is Occasion.LIVE:
        return _for_live(entry, run, seen, settings)
    return _for_ended(entry, run, seen, settings)


def is_stuck(jobs: Sequence[Job], queues: Collection[str], now: float) -> bool:
    moving = {job.queue for job in jobs if job.started is not None and now - job.started < STUCK_AFTER}
    waiting = {job.queue for job in jobs if job.waiting and now - job.created >= STUCK_AFTER}
    return any(queue in queues for queue in waiting - moving)


def timer_end(entry: RunEntry, settings: RescueSettings) -> float:
    """Return when a waiting run is repeated, if no probe can tell whether its outage is over."""
    return entry.at + staying.timer(entry.attempt, settings)


def _for_stored(entry: RunEntry, seen: Observation, settings: RescueSettings) -> Action:
    if entry.state == WAITING:
        return _for_waiting(entry, seen, settings)
    if entry.state in RERUN_PENDING:
        return _for_pending_rerun(entry, seen, settings)
    if entry.state != RERUN:
        return Keep()
    if seen.deleted:
        return Forget()
    if seen.listed is None:
        return Read("listed")
    return Forget() if seen.listed.finished and seen.listed.attempt > entry.attempt else Keep()


# A run that an outage may have failed.


def _for_ended(entry: RunEntry | None, run: Run, seen: Observation, settings: RescueSettings) -> Action:
    if entry and entry.state not in (CLEAR, READING) and not _was_left_too_early(entry, run, seen):
        return Keep()
    if run.conclusion not in _RED:
        return Keep()
    cancelled = run.conclusion == "cancelled"
    if run.event == "merge_group":
        return _leave(run, seen, CANCELLED_BY_OTHERS if cancelled else "merge-queue")
    if not entry or entry.state != READING:
        return Store(new_entry(run, READING, seen.now), again=True)
    if cancelled and not (seen.current or seen.deleted):
        return Read("current")  # Most cancelled runs gave way to a newer one, which costs nothing to see.
    if cancelled and seen.unwanted:
        return _leave(run, seen, CANCELLED_BY_OTHERS)
    if seen.jobs is None:
        return Read("jobs")
    if seen.deleted or any(job.attempt > run.attempt for job in seen.jobs):
        return Forget()
    failed = failures.to_read(run, seen.jobs, bool(entry.outages))
    if unread := failed[entry.jobs_read :]:
        return _judge_job(entry, run, unread[0], seen, settings)
    if cancelled and not (entry.outages and failed[0].cancelled):
        return _leave(run, seen, CANCELLED_BY_OTHERS)
    if not entry.outages:
        return _leave_for(run, seen, _REAL, *(f"{failures.name_job(job)}." for job in failed[:1]))
    if run.attempt >= settings.max_attempts:
        warning = f"Gave up on run {run.id}: attempt {run.attempt} met an outage too."
        return _leave(run, seen, "max-attempts", warning)
    return _unless_still_failed(entry, seen, settings) or Store(replace(entry, state=WAITING, jobs_read=0))


def _was_left_too_early(entry: RunEntry, run: Run, seen: Observation) -> bool:
    """A sick fleet and a shared failure show only after several runs, and the first were judged before."""
    if entry.state != LEFT:
        return False
    return _was_sick(entry.lost_on, run.updated, seen) or trials.is_shared_since(entry, run, seen.entries)


def _judge_job(entry: RunEntry, run: Run, job: Job, seen: Observation, settings: RescueSettings) -> Action:
    """Progress is stored after each job, because a run can have more failed jobs than a scan has requests."""
    told = seen.annotations.get(job.id)
    if run.conclusion == "cancelled" and told is not None and failures.is_cancelled_by_others(job, told):
        return _leave(run, seen, CANCELLED_BY_OTHERS)
    outages = _outages_of(job, run, seen, settings)
    if not isinstance(outages, list):
        return outages
    notes, flaky = list(entry.notes), seen.flaky.get(job.id, "")
    shared = seen.shared.get(job.id, "")
    if (flaky or shared) and len(notes) < _MOST_NOTES:
        notes.append(f"{failures.name_job(job)}: {flaky or shared}")
    elif outages and len(notes) < _MOST_NOTES and (settings.comment or failures.is_inferred(outages)):
        notes.append(failures.describe_outage(job, outages, seen.annotations[job.id], seen.logs.get(job.id)))
    lost_on = job.queue if _LOST_WITH_FLEET in outages else entry.lost_on
    jobs = [*entry.jobs, job_key(job.name)][: MOST_JOBS + 1] if outages and not flaky else entry.jobs
    judged = replace(
        entry,
        jobs_read=entry.jobs_read + 1,
        notes=notes,
        lost_on=lost_on,
        jobs=jobs,
        flaky=entry.flaky or bool(flaky),
    )
    if shared:
        symptoms = sorted({*entry.symptoms, trials.symptom(seen.logs[job.id])})
        judged = replace(judged, symptoms=symptoms[:_MOST_NOTES], shared=True)
    return Store(judged, again=True, outages=outages)


def _for_waiting(entry: RunEntry, seen: Observation, settings: RescueSettings) -> Action:
    if seen.probes is None:
        return _give_up_waiting(entry, seen) if seen.now - entry.at > settings.max_wait else Read("probes")
    if not entry.seen_down and any(answer is False for _, answer in seen.probes):
        return Store(replace(entry, seen_down=True), again=True)
    state = _readiness(entry, seen, settings)
    if not state.ready and state.why == "timer" and 0 < len(entry.jobs) <= MOST_JOBS:
        if seen.passed_in is None:
            return Read("passes")
        if seen.passed_in:
            state = Readiness(True, "recovered", f"The same jobs have passed since, in run {seen.passed_in}.")
    if not state.ready:
        return Keep(RunOutcome("waiting", state.why, state.reason))
    if entry.shared:
        after_trial = _after_trial(entry, seen)
        if not isinstance(after_trial, Readiness):
            return after_trial
        state = after_trial
    if seen.batch_full and not settings.dry_run:
        return Pause()
    if action := _unless_still_failed(entry, seen, settings):
        return action
    assert seen.current
    finding = RunOutcome("rerun", state.why, state.reason)
    whole = settings.whole_run or entry.lost_on  # Only a whole re-run picks a route anew.
    return Send("rerun" if whole else "rerun-failed-jobs", seen.current, finding)


def _after_trial(entry: RunEntry, seen: Observation) -> Action | Readiness:
    """A shared failure may be no outage at all, so no timer repeats it, and only one run goes first."""
    if entry.trial not in (0, seen.run_id):
        if entry.trial not in seen.trials:
            return Read("trial")
        match trials.result(entry, seen.trials[entry.trial], seen.entries):
            case TrialResult.PASSED:
                return Readiness(
                    True, "recovered", f"Run {entry.trial} had the same failure, and has passed."
                )
            case TrialResult.PENDING:
                reason = f"Run {entry.trial} had the same failure, and is repeated first."
                return Keep(RunOutcome("waiting", "shared", reason))
            case TrialResult.FAILED:
                return Store(RunEntry(entry.workflow, entry.attempt, LEFT, seen.now, "trial-failed"))
    if (begun := trials.newest(entry, seen.entries)) not in (0, entry.trial):
        return Store(replace(entry, trial=begun), again=True)
    if seen.passed_in is None:
        return Read("passes")
    if not seen.passed_in:
        return Keep(RunOutcome("waiting", "shared", "The same jobs have not passed in a later run yet."))
    if entry.trial != seen.run_id:
        return Store(replace(entry, trial=seen.run_id), again=True)
    return Readiness(True, "recovered", f"The same jobs have passed since, in run {seen.passed_in}.")


def _give_up_waiting(entry: RunEntry, seen: Observation) -> Store:
    down = join_some(sorted({outage.dependency.value for outage in seen.stored_outages}))
    return Store(
        RunEntry(entry.workflow, entry.attempt, LEFT, seen.now, "max-wait"),
        warning=f"Gave up on run {seen.run_id} after waiting {format_duration(seen.now - entry.at)} for "
        f"{down}, which is over max-wait. Re-run it by hand.",
    )


def _readiness(entry: RunEntry, seen: Observation, settings: RescueSettings) -> Readiness:
    def answer(outage: Outage) -> bool | None:
        # A probe that never saw the outage earns one re-run. After that, the timer decides.
        if outage.dependency in _PROBED_IN_PART and entry.attempt > 1 and not entry.seen_down:
            return None
        return next((said for asked, said in seen.probes or () if asked == outage), None)

    outages = [outage for outage in seen.stored_outages if not (entry.lost_on and outage == _LOST_WITH_FLEET)]
    outages = [outage for outage in outages if not (entry.flaky and outage == _FLAKY)]
    outages = [outage for outage in outages if not (entry.shared and outage == _SHARED)]
    if entry.shared and not outages:
        return Readiness(True, "shared", "Only its trial can hold it back.")
    if entry.flaky and not outages:
        return Readiness(True, "flaky", "It failed only in ways that are known to be flaky.")
    if entry.lost_on and not outages:
        return Readiness(True, "stalled", "It lost its runner on a sick label, and picks a route anew.")
    return readiness(outages, answer, timer_end(entry, settings) - seen.now)


def _unless_still_failed(entry: RunEntry, seen: Observation, settings: RescueSettings) -> Action | None:
    """Return None if the run still stands at the attempt that was judged, and somebody wants its result."""
    if seen.deleted:
        return Forget()
    if seen.current is None:
        return Read("current")
    if seen.current.attempt != entry.attempt or seen.current.conclusion not in _RED:
        return Forget()
    if seen.current.attempt >= settings.max_attempts:
        return _leave(seen.current, seen, "max-attempts")
    return _unless_wanted(seen.current, seen)


# A run that a stalled label may hold.


def _for_live(entry: RunEntry | None, run: Run, seen: Observation, settings: RescueSettings) -> Action:
    if entry and entry.state != CLEAR:
        return Keep()
    # Reading one run can use up a scan's requests. This sends it to the back of the next scan's order.
    if entry != (looked_at := new_entry(run, CLEAR, seen.began)):
        return Store(looked_at, again=True)
    if not seen.seen_stuck and (action := _unless_stuck(run, seen, settings)):
        return action
    if run.attempt >= settings.max_attempts:
        return _leave(run, seen, "max-attempts")
    if seen.current is None:
        return Keep() if seen.deleted else Read("current")
    if seen.current.finished or seen.current.attempt != run.attempt:
        return Keep()
    return _unless_wanted(run, seen) or PlanCancel()


def _unless_stuck(run: Run, seen: Observation, settings: RescueSettings) -> Action | None:
    """Return None if the run is stuck, and cancelling it would hide no failure."""
    jobs, clear = seen.jobs, Store(new_entry(run, CLEAR, seen.now))
    if jobs is None:
        return Read("jobs")
    if is_ghost(run, list(jobs), seen.now):
        return _leave(run, seen, "ghost")
    stalled = [name for name in seen.stalled_queues if name not in seen.full_queues]
    stuck = is_stuck(jobs, stalled, seen.now) or _is_crowded_out(jobs, seen)
    if not stuck or any(job.attempt > run.attempt for job in jobs):
        return clear
    if any(job.running and job.failed_steps for job in jobs):
        return clear  # A cancel would hide that failure. It is judged once the job ends.
    if action := _unless_only_outages(run, jobs, seen, settings):
        return action
    conclusions = {job.conclusion for job in jobs}
    if "cancelled" in conclusions and "failure" not in conclusions:
        return _leave(run, seen, CANCELLED_BY_OTHERS)
    return None


def _is_crowded_out(jobs: Sequence[Job], seen: Observation) -> bool:
    """A full label is healthy, so no job is interrupted to leave it, and no work that it has done is lost."""
    begun = any(job.running or (job.started is not None and job.queue in seen.full_queues) for job in jobs)
    waits = ((seen.now - job.created, job.queue) for job in jobs if job.waiting)
    return not begun and any(wait >= seen.full_queues.get(queue, math.inf) for wait, queue in waits)


def _for_pending_rerun(entry: RunEntry, seen: Observation, settings: RescueSettings) -> Action:
    run = seen.current
    if seen.deleted:
        return Forget()
    if run is None:
        return Read("current")
    if run.attempt > entry.attempt and entry.state == CANCELLED and run.started <= entry.at:
        # Another rescuer was faster, and our cancel hit its re-run.
        return Store(replace(entry, attempt=run.attempt, quiet=False), again=True)
    if run.attempt != entry.attempt or run.conclusion == "success":
        return Forget()
    if not run.finished:
        return _while_ending(entry, run, seen)
    if action := _unless_wanted(run, seen):
        return action
    if entry.quiet and run.conclusion == "cancelled":
        return Send("rerun", run, _MOVED)
    return _unless_we_ended_it(entry, run, seen, settings) or Send("rerun", run, _MOVED)


def _while_ending(entry: RunEntry, run: Run, seen: Observation) -> Action:
    """The run should have ended. It is forced to only once the cancel has had its time."""
    overdue = seen.now - entry.at >= FORCE_AFTER
    if entry.state == CANCELLED and not overdue:
        return Keep()
    if seen.jobs is None:
        return Read("jobs")
    cancelled = [job for job in seen.jobs if job.conclusion == "cancelled"]
    cancel_arrived = any(job.started is None and (job.ended or 0) >= int(entry.at) for job in cancelled)
    if entry.state == CANCEL_PLANNED and cancel_arrived:
        return Store(replace(entry, state=CANCELLED), again=True)
    if not overdue:
        return Keep()
    ignored = cancelled or any(job.waiting and job.created <= entry.at for job in seen.jobs)
    if entry.state == CANCELLED and ignored:
        return Send("force-cancel", run)
    return Store(new_entry(run, CLEAR, seen.now))  # No cancel has reached it.


def _unless_we_ended_it(
    entry: RunEntry, run: Run, seen: Observation, settings: RescueSettings
) -> Action | None:
    """Return None if our cancel ended the run, and nothing in it had really failed before."""
    if seen.jobs is None:
        return Read("jobs")
    cancelled = [job for job in seen.jobs if job.conclusion == "cancelled"]
    ended_by_itself = not cancelled and run.conclusion != "cancelled"
    if ended_by_itself or any(job.attempt > entry.attempt for job in seen.jobs):
        return Forget()
    # A job that started after the cancel, such as a gate, fails because of it.
    arrived = max(entry.at, min((job.ended or 0 for job in cancelled), default=math.inf))
    earlier = [job for job in seen.jobs if job not in cancelled and (job.started or 0) < arrived]
    if action := _unless_only_outages(run, earlier, seen, settings):
        return action
    if entry.state == CANCEL_PLANNED and all(job.started is not None for job in cancelled):
        return _leave(run, seen, CANCELLED_BY_OTHERS)  # It was not stuck when it was cancelled.
    return None


# What both kinds of run share.


def _after_reply(reply: OrderReply, seen: Observation) -> Action:
    run, refusal = reply.to.run, reply.refusal
    if reply.to.order == "force-cancel":
        return Keep()
    if reply.to.order == "cancel":
        if not refusal:
            quiet = not any(job.running for job in seen.jobs or ())
            return Store(replace(new_entry(run, CANCELLED, seen.now), quiet=quiet))
        if "queued" in refusal and seen.now - run.started >= GHOST_AFTER:
            return _leave(run, seen, "ghost")
        return Keep()  # The run has ended, or is not dispatched yet. The next scan sees which.
    # GitHub refuses to re-run a live run, so two rescuers at once start only one attempt.
    if "already running" in refusal:
        return Keep(RunOutcome("waiting", "running", "It is running, so someone else may have re-run it."))
    if refusal:
        return _leave(run, seen, "refused", f"GitHub refused to re-run run {run.id}: {refusal}")
    return Store(new_entry(run, RERUN, seen.now), finding=reply.to.finding)


def _unless_only_outages(
    run: Run, jobs: Iterable[Job], seen: Observation, settings: RescueSettings
) -> Action | None:
    """Return None if none of these jobs has really failed."""
    for job in failures.to_explain(jobs):
        outages = _outages_of(job, run, seen, settings)
        if not isinstance(outages, list):
            return outages
    return None


def _outages_of(job: Job, run: Run, seen: Observation, settings: RescueSettings) -> Action | list[Outage]:
    """Return the job's outages if they allow a re-run, and otherwise what to do."""
    if job.id not in seen.annotations:
        return Read("annotations", job)
    told, log = seen.annotations[job.id], seen.logs.get(job.id)
    found = failures.outages(job, told, settings.summary_jobs)
    if found is None and failures.may_have_allowed_errors(job, told):
        if job.id not in seen.allowed_errors:
            return Read("allowed-errors", job)
        told = failures.without(told, seen.allowed_errors[job.id])
        found = failures.outages(job, told, settings.summary_jobs)
    lost = failures.was_lost(job, told)
    with_fleet = lost and _was_sick(job.queue, run.updated if run.finished else job.ended or 0, seen)
    if with_fleet:
        found = [_LOST_WITH_FLEET]
    if found is None and settings.triage:
        if log is None:
            return Read("log", job)
        found = failures.outages_by_log(job, told, log)
    if (
        found is None
        and settings.rerun_flaky
        and seen.occasion is Occasion.ENDED
        and job.conclusion == "failure"
    ):
        if job.id not in seen.flaky:
            return Read("flaky", job)
        found = [_FLAKY] if seen.flaky[job.id] else None
    symptom = trials.symptom(log) if seen.occasion is Occasion.ENDED and job.conclusion == "failure" else ""
    if found is None and symptom:
        if job.id not in seen.shared:
            return Read("shared", job)
        found = [_SHARED] if seen.shared[job.id] else None
    if found is None:
        left = _leave_for(run, seen, _REAL, failures.describe_failure(job, told, log))
        if symptom:
            left = replace(left, entry=replace(left.entry, symptoms=[symptom]))
        return _noting_loss(left, job) if lost else left
    own_loss = found and not with_fleet and failures.lost_its_machine(told)
    if own_loss and (action := _unless_first_loss(job, run, seen)):
        return _noting_loss(action, job) if lost and isinstance(action, Store) else action
    if failures.is_inferred(found) and LAST_INFERRED_ATTEMPT <= run.attempt < settings.max_attempts:
        return _leave_for(run, seen, "max-inferred", failures.describe_outage(job, found, told, log))
    return found


def _was_sick(queue: str, time: float, seen: Observation) -> bool:
    """Return whether a runner that was lost then was lost to its fleet's trouble."""
    return time >= seen.sick_queues.get(queue, math.inf) - losses.WINDOW


def _noting_loss(left: Store, job: Job) -> Store:
    return replace(left, entry=replace(left.entry, lost_on=job.queue))


def _unless_first_loss(job: Job, run: Run, seen: Observation) -> Action | None:
    """Return None unless an earlier attempt of the job lost its machine in the same step."""
    if run.attempt > 1 and seen.earlier_jobs is None:
        return Read("earlier-jobs")
    for earlier in failures.to_explain(seen.earlier_jobs or ()):
        if earlier.attempt < run.attempt and (earlier.name, earlier.stopped_in) == (job.name, job.stopped_in):
            if earlier.id not in seen.annotations:
                return Read("annotations", earlier)
            if failures.lost_its_machine(seen.annotations[earlier.id]):
                note = f"{failures.name_job(job)}: its machine died there twice, so it is the likely cause."
                return _leave_for(run, seen, _REAL, note)
    return None


def _unless_wanted(run: Run, seen: Observation) -> Action | None:
    """Return None if no newer run has replaced this one, and its pull request is open."""
    if seen.unwanted is None:
        return Read("unwanted")
    return _leave(run, seen, seen.unwanted) if seen.unwanted else None


def _leave(run: Run, seen: Observation, why: str, warning: str = "") -> Store:
    return Store(new_entry(run, LEFT, seen.now, why), warning=warning)


def _leave_for(run: Run, seen: Observation, why: str, *notes: str) -> Store:
    return Store(replace(new_entry(run, LEFT, seen.now, why), notes=list(notes)))
