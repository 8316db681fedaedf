"""Keeps an issue for each runner that `gpu-check` refuses again and again.

Such a runner is always idle, so it takes the whole queue, and fails each job that it takes.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from steadyci.core import markdown
from steadyci.core.markdown import Link
from steadyci.core.report import Report
from steadyci.core.text import shorten
from steadyci.core.timestamps import format_time
from steadyci.github.model import Run
from steadyci.triage.classify.jobs import OUR_OUTAGE, matrix_name
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import KEPT_FOR, RunJob
from steadyci.triage.history.survey_result import is_lasting
from steadyci.triage.issues.tracker import IssueFormat, Tracker, Wanted

KIND = "runner"
VERSION = 1
IN_A_ROW = 3
# The workflow that is watched may use an earlier release of gpu-check, which spoke of the GPUs.
_REFUSAL = re.compile(r"(?:The GPUs of the|The) runner .* cannot be used\b")
_MOST_LISTED = 5
_MOST_GREEN_RUNS = 20  # This many runs that the history lacks are read, to see whether the runner works.


@dataclass
class RefusedJob:
    workflow: str
    name: str
    run: int
    id: int
    ended: float


@dataclass
class RefusedRunner:
    """It is a stored format. `subject` is the runner's name, and `jobs` are its last refusals."""

    subject: str
    reason: str
    jobs: list[RefusedJob] = field(default_factory=list)
    is_over: bool = False

    @property
    def last_refusal(self) -> float:
        return max((job.ended for job in self.jobs), default=0)


FORMAT = IssueFormat(KIND, VERSION, RefusedRunner, lambda state: replace(state, reason=""))


class RefusedRunners:
    """`listed` are a survey's runs, whose failed jobs have been read."""

    def __init__(self, reader: Reader, listed: Sequence[Run], identity: str, report: Report) -> None:
        self._reader = reader
        self._listed = listed
        self.tracker = Tracker(reader.api, FORMAT, identity, report)

    def keep_issues(self) -> None:
        refusals = defaultdict(list)
        for found in filter(_is_refusal, self._known_jobs()):
            refusals[found.job.runner].append(found)
        suspects = {
            runner for runner, jobs in refusals.items() if len(jobs) >= IN_A_ROW and is_lasting(runner)
        }
        for runner in sorted(suspects | {found.state.subject for found in self.tracker.open()}):
            self.tracker.keep(runner, functools.partial(self._decide, runner, refusals[runner]))

    def _decide(
        self, runner: str, refusals: Sequence[RunJob], known: RefusedRunner | None
    ) -> Wanted[RefusedRunner] | None:
        refused = [*map(_stored, refusals), *(known.jobs if known else ())]
        worked_at = self._last_worked(runner, refused)
        streak = [found for found in refusals if found.job.ended > worked_at]
        streak.sort(key=lambda found: -found.job.ended)
        if known and worked_at > known.last_refusal and len(streak) < IN_A_ROW:
            return self._wanted(replace(known, is_over=True))
        if known and not (streak and streak[0].job.ended > known.last_refusal):
            return None
        if not known and (not _is_credible(streak) or self._is_closed(runner, streak[0], worked_at)):
            return None
        log = streak[0].job.log
        assert log
        return self._wanted(RefusedRunner(runner, log.evidence, list(map(_stored, streak[:_MOST_LISTED]))))

    def _last_worked(self, runner: str, refused: Sequence[RefusedJob]) -> float:
        """Return when one of those jobs last got past the check there. Another job may not have the check."""
        names = {(job.workflow, matrix_name(job.name)) for job in refused}
        workflows = {workflow for workflow, _ in names}
        since = min((job.ended for job in refused), default=0)
        runs = [
            run for run in self._listed if run.finished and run.workflow in workflows and run.updated >= since
        ]
        unread = [run for run in runs if not self._reader.known(run)]
        for run in sorted(unread, key=lambda run: -run.updated)[:_MOST_GREEN_RUNS]:
            self._reader.record(run)
        times = [0.0]
        for record, job in self._known_jobs():
            has_worked = job.conclusion == "success" or bool(job.log and job.log.cause == CHANGE)
            if job.runner == runner and has_worked and (record.workflow, matrix_name(job.name)) in names:
                times.append(job.ended)
        return max(times)

    def _is_closed(self, runner: str, newest: RunJob, worked_at: float) -> bool:
        """An issue that a person closed stands until the runner has worked, or for as long as we can know."""
        for state in self.tracker.closed(runner):
            stands = not state.is_over and worked_at < state.last_refusal
            if newest.job.ended <= state.last_refusal + (KEPT_FOR if stands else 0):
                return True
        return False

    def _known_jobs(self) -> list[RunJob]:
        return [RunJob(run, job) for run in self._reader.history.runs.values() for job in run.jobs]

    def _wanted(self, state: RefusedRunner) -> Wanted[RefusedRunner]:
        name = markdown.escape(state.subject)
        lead = (
            f"**gpu-check keeps refusing the runner {name}.** It is idle again after each refusal, "
            "so it takes job after job from the queue. Take it offline, or repair it.\n\n"
            "This issue closes once one of these jobs gets past the check there. If you remove the runner, "
            "close it yourself."
        )
        if state.is_over:
            lead = f"**Fixed.** A job got past gpu-check on the runner {name}."
        rows = [(format_time(job.ended), self._link(job)) for job in state.jobs]
        reason = f"<code>{markdown.escape(state.reason)}</code>"
        text = "\n\n".join([lead, reason, markdown.table(("Refused at (UTC)", "Job"), rows).strip()])
        return Wanted(state, shorten(f"gpu-check refuses the runner {state.subject}", 200), text)

    def _link(self, job: RefusedJob) -> Link:
        return Link(
            shorten(f"{job.workflow} / {job.name}", 150), f"{self._reader.api.run_url(job.run)}/job/{job.id}"
        )


def _is_refusal(found: RunJob) -> bool:
    log = found.job.log
    return bool(log and log.rule == OUR_OUTAGE and _REFUSAL.match(log.evidence))


def _is_credible(streak: Sequence[RunJob]) -> bool:
    """Any job can print a refusal, so one fork's word is not enough."""
    forks = {found.run.head.partition(":")[0] for found in streak if found.run.fork}
    return len(streak) >= IN_A_ROW and (len(forks) > 1 or not all(found.run.fork for found in streak))


def _stored(found: RunJob) -> RefusedJob:
    return RefusedJob(found.run.workflow, found.job.name, found.run.id, found.job.id, found.job.ended)
