"""Gathers what other runs say about a failed job, and gives its origin."""

from steadyci.core.errors import Refused, Unavailable
from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.github.pulls import Pull
from steadyci.triage.classify.failed_job import Explanation
from steadyci.triage.classify.rules import CHANGE
from steadyci.triage.history import origin, trust
from steadyci.triage.history.bases import BaseRuns, Bases
from steadyci.triage.history.branches import Branches
from steadyci.triage.history.origin import Base, MissingBase
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.records import JobRecord, RunRecord
from steadyci.triage.history.trust import Flake

_MOST_NEW_RUNS = 10  # For each workflow, a pass reads this many more runs that may show a flake.


class Explainer:
    """After a refusal or an outage of GitHub, `stopped` holds it, and no further origin is looked for."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.branches = Branches(reader)
        self.stopped: Refused | Unavailable | None = None
        self.pull_pages = 1
        self._bases = Bases(reader, self.branches)
        self._flakes: dict[str, list[Flake]] = {}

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
        pull = self.branches.pull_of(run)
        base = self._base(self._bases.runs_for(run, pull), record, job, with_pass)
        log = self.reader.log(record, job)
        found = origin.decide(log, base, {})
        if log.gap or not found.new or any(failure.kind in trust.NEVER_FLAKY for failure in found.new):
            return found
        new_keys = {failure.key for failure in found.new}
        return origin.decide(log, base, self._flaky(record, job, pull, new_keys))

    def _base(
        self, line: BaseRuns | MissingBase, run: RunRecord, job: JobRecord, with_pass: bool
    ) -> Base | MissingBase:
        if isinstance(line, MissingBase):
            return line
        wants_pass = with_pass and not self.reader.log(run, job).compared
        if wants_pass and (passed := self._bases.last_pass(line, job.name)):
            self.reader.compare_with_pass(run, job, passed)
        return self._bases.find(line, job.name, origin.keys(self.reader.log(run, job)))

    def flakes(self, workflow: str) -> list[Flake]:
        """Return the flakes that are known, after reading some more runs that may show one."""
        if workflow not in self._flakes:
            history = self.reader.history
            self.branches.on_branch(workflow, self.branches.trusted()[0], self.reader.api.clock.now())
            runs = [
                run
                for run in self.branches.of_workflow(workflow)
                if run.finished and trust.is_trusted(run, history)
            ]
            red = {(run.sha, run.event) for run in runs if run.conclusion == "failure"}
            both = red & {(run.sha, run.event) for run in runs if run.conclusion == "success"}
            repeated = [run for run in runs if run.attempt > 1 or (run.sha, run.event) in both]
            unread = sorted(
                (run for run in repeated if not self.reader.known(run)), key=lambda run: -run.created
            )
            for run in unread[:_MOST_NEW_RUNS]:
                self.reader.record(run)
            records = (run for run in history.runs.values() if run.workflow == workflow)
            self._flakes[workflow] = list(trust.flakes(records, history))
        return self._flakes[workflow]

    def _flaky(self, run: RunRecord, job: JobRecord, pull: Pull | None, wanted: set[str]) -> dict[str, Link]:
        found: dict[str, Link] = {}
        flakes = trust.excusing(self.flakes(run.workflow), run, job, pull, self.reader.history)
        unread = [flake for flake in flakes if not flake.job.log][:_MOST_NEW_RUNS]
        for flake in [*(flake for flake in flakes if flake.job.log), *unread]:
            if wanted <= found.keys():
                break
            self.reader.log(*flake)
            link = Link(f"run {flake.run.id}", f"{self.reader.api.run_url(flake.run.id)}/job/{flake.job.id}")
            found = {failure.key: link for failure in trust.flaky_failures(flake)} | found
        return found
