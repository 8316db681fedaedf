"""Tells whether other runs earn a failed job a re-run, because its failure is flaky or shared."""

import functools
from collections.abc import Callable, Iterable

from steadyci.core.errors import Refused
from steadyci.core.text import join_some, shorten
from steadyci.github.model import Job, Run
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history import origin
from steadyci.triage.history.evidence import shared
from steadyci.triage.history.explainer import Explainer
from steadyci.triage.history.records import JobRecord, RunRecord


class OtherRuns:
    """`explainer` is called at the first need, because making one may cost a request for the rules."""

    def __init__(self, explainer: Callable[[], Explainer], warn: Callable[[str], None]) -> None:
        self._explainer = functools.cache(explainer)
        self._warn = warn

    def flaky(self, run: Run, job: Job) -> str:
        """Return nothing if the job has any other failure, even the base's, or has had its re-run."""
        explainer = self._explainer()
        reader = explainer.reader
        record = reader.record(run)
        own = _recorded(job, record)
        earlier = (failed for failed in reader.failed_jobs(record) if failed.attempt < run.attempt)
        if not own or any(reader.log(record, failed).cause == CHANGE for failed in earlier):
            return ""
        try:
            found = reader.log(record, own).cause == CHANGE and explainer.compare(run, own)
        except Refused as error:
            self._warn(f"Could not tell whether run {run.id} is flaky, so it is left alone. {error}")
            return ""
        if not found or found.word != origin.FLAKY or found.inherited:
            return ""
        names = (shorten(failure.name or origin.quote(failure), 80) for failure in origin.shown(found.flaky))
        return f"known to be flaky: {join_some(names, 3)}."

    def shared(self, run: Run, job: Job, newest: Iterable[Run]) -> str:
        """Return the evidence, if any. Where the `newest` runs show too few failures, nothing is read."""
        red = (other for other in newest if other.conclusion == "failure" or other.attempt > 1)
        near = (other for other in red if shared.may_have_failed_near(other, job.ended or run.updated))
        if len({other.head for other in near if other.workflow == run.workflow} - {run.head}) < 2:
            return ""
        explainer = self._explainer()
        try:
            own = _recorded(job, explainer.reader.record(run))
            found = explainer.elsewhere(run, own) if own else origin.Elsewhere()
        except Refused as error:
            self._warn(
                f"Could not tell whether run {run.id} shares its failure, so it is left alone. {error}"
            )
            return ""
        if not found.is_shared:
            return ""
        return f"it failed in the same way on {join_some((pull.text for pull in found.pulls), 3)}."


def _recorded(job: Job, run: RunRecord) -> JobRecord | None:
    """A job that an attempt lists again without repeating it has no record of its own."""
    return next((known for known in run.jobs if known.id == job.id), None)
