"""Finds a later run in which the jobs that met an outage have passed, which shows that the outage is over."""

from collections.abc import Iterable

from steadyci.github.model import Job, Run
from steadyci.github.runs import Runs
from steadyci.rescue.state import RunEntry, job_key

_MOST_RUNS = 3  # A scan reads the jobs of this many runs for each workflow.


class Passes:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._jobs: dict[str, dict[int, list[Job]]] = {}

    def find(self, entry: RunEntry, newest: Iterable[Run]) -> int:
        """Return that run's id, or 0. A fork can make any job pass, so its runs do not count."""
        later = [
            run
            for run in newest
            if run.workflow == entry.workflow and run.started > entry.at and not run.from_fork
        ]
        later.sort(key=lambda run: (run.conclusion != "success", not run.finished, -run.started))
        known = self._jobs.setdefault(entry.workflow, {})
        for run in later:
            if run.id not in known and len(known) < _MOST_RUNS:
                known[run.id] = self._runs.jobs(run.id) or []
            # An attempt that repeats only some jobs lists the others again, with their old times.
            jobs = [job for job in known.get(run.id, ()) if (job.started or 0) > entry.at]
            passed = {job_key(job.name) for job in jobs if job.conclusion == "success"}
            # Two jobs can have one name, and then both must have passed.
            others = {job_key(job.name) for job in known.get(run.id, ()) if job.conclusion != "success"}
            if set(entry.jobs) <= passed - others:
                return run.id
        return 0
