"""Tells whether a failed job earns the one re-run of `rerun-flaky`."""

from collections.abc import Callable

from steadyci.core.errors import Refused
from steadyci.core.text import join_some, shorten
from steadyci.github.model import Job, Run
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history import origin
from steadyci.triage.history.explainer import Explainer


class FlakyJobs:
    """`explainer` is called at the first need, because making one may cost a request for the rules."""

    def __init__(self, explainer: Callable[[], Explainer], warn: Callable[[str], None]) -> None:
        self._make = explainer
        self._explainer: Explainer | None = None
        self._warn = warn

    def evidence(self, run: Run, job: Job) -> str:
        """Return nothing if the job has any other failure, even the base's, or has had its re-run."""
        explainer = self._explainer = self._explainer or self._make()
        reader = explainer.reader
        record = reader.record(run)
        own = record.latest(job.name)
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
