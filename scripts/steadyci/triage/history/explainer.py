"""Gathers what other runs say about a failed job, and gives its origin."""

from collections.abc import Iterable, Sequence

from steadyci.core.errors import Refused, Unavailable
from steadyci.github.model import Run
from steadyci.github.pulls import CHANGE_EVENTS
from steadyci.triage.classify.failed_job import Explanation, FailedJob, Failure
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history import origin
from steadyci.triage.history.evidence import trust
from steadyci.triage.history.evidence.base_runs import BaseKind, BaseRuns, BaseSearch
from steadyci.triage.history.evidence.bases import JobBase
from steadyci.triage.history.evidence.branches import Branches
from steadyci.triage.history.evidence.flakes import MOST_NEW_RUNS, Flakes
from steadyci.triage.history.evidence.shared import SharedSearch
from steadyci.triage.history.origin import Elsewhere, MissingBase
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord

_MOST_FLAKES = 40
_REQUESTS_FOR_A_FLAKE = 4  # Its jobs and its log take half of that.


class Explainer:
    """After a refusal or an outage of GitHub, `stopped` holds it, and no further origin is looked for."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.branches = Branches(reader)
        self.stopped: Refused | Unavailable | None = None
        self.pull_pages = 1
        self.search = BaseSearch(reader, self.branches)
        self._flakes = Flakes(reader, self.branches)

    def explain(self, run: Run, job: JobRecord, *, with_pass: bool) -> Explanation:
        """The job's log must have been read. `with_pass` also uses the last log of it that passed."""
        assert job.log
        if job.log.cause == CHANGE and not self.stopped:
            try:
                return self.compare(run, job, with_pass=with_pass)
            except (Refused, Unavailable) as error:
                self.stopped = error
        return origin.decide(job.log, MissingBase("the other runs could not be read"), {})

    def compare(self, run: Run, job: JobRecord, *, with_pass: bool = True) -> Explanation:
        """This is `explain` for a caller that handles GitHub's errors itself."""
        record = self.reader.record(run)
        self.branches.read_pulls(self.pull_pages)
        job_base = JobBase(self.reader, self.branches, self.search, run, job)
        wants_pass = with_pass and not self.reader.log(record, job).compared
        if wants_pass and (passed := job_base.last_pass()):
            self.reader.compare_with_pass(record, job, passed)
        log, base = self.reader.log(record, job), job_base.find()
        found = origin.decide(log, base, {})
        on_base = _runs_of_branch(job_base.line)
        if _may_be_flaky(log, found.new):
            found = origin.decide(log, base, self._flakes.find(run, job, found.new, on_base))
        if not found.new:
            return found

        def is_outdated(other: Run, its_job: JobRecord) -> bool:
            """A push tests its own branch, which may have left the base before a fix."""
            if other.event != "push":
                return False
            return JobBase(self.reader, self.branches, self.search, other, its_job).has_any(found.new)

        elsewhere = SharedSearch(self.reader, self.branches, run, job).find(found.new, on_base, is_outdated)
        return origin.with_elsewhere(log, found, elsewhere)

    def flaky_keys(self, run: Run, job: JobRecord, on_branch: Sequence[Run]) -> set[str]:
        """Return the keys of a trusted job's known flakes, even if the run before had them too."""
        log = job.log
        if not (log and _may_be_flaky(log, log.failures)):
            return set()
        others = sorted((other for other in on_branch if other.id != run.id), key=lambda other: other.id)
        # A needless issue costs a person's time, so this search goes further than that for an origin.
        self.branches.reach_back(run.workflow, run.branch, run.created - trust.LATELY)
        affordable = self.reader.api.budget.spare / _REQUESTS_FOR_A_FLAKE
        flakes = Flakes(self.reader, self.branches, int(max(MOST_NEW_RUNS, min(_MOST_FLAKES, affordable))))
        return set(flakes.find(run, job, log.failures, others))

    def elsewhere(self, run: Run, job: JobRecord) -> Elsewhere:
        """Look for all of the job's failures on other pull requests, whether or not the base has them too."""
        self.branches.read_pulls()
        failures = self.reader.log(self.reader.record(run), job).failures
        if not failures:
            return Elsewhere()
        return SharedSearch(self.reader, self.branches, run, job).find(failures)

    def prepare_bases(self, listed: Iterable[Run]) -> None:
        """Where a workflow that tests changes has no push on the base, note which others do run there."""
        default = self.branches.trusted()[0]
        tested = [run for run in listed if run.event in CHANGE_EVENTS]
        with_base = {run.workflow for run in tested if (run.event, run.branch) == ("push", default)}
        if any(run.workflow not in with_base for run in tested):
            self.search.survey_workflows()


def _may_be_flaky(log: FailedJob, failures: Sequence[Failure]) -> bool:
    return (
        bool(failures) and not log.gap and not any(failure.kind in trust.NEVER_FLAKY for failure in failures)
    )


def _runs_of_branch(line: BaseRuns | MissingBase) -> list[Run]:
    """Return them oldest first. A merged pull request's run tested more than the branch."""
    if isinstance(line, MissingBase) or line.kind is BaseKind.MERGED:
        return []
    return [*reversed(line.before), *line.after]
