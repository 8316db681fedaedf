"""What a pass of `triage` has read, which is all that the report is written from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.github.model import Run
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.history.records import JobRecord
from steadyci.triage.logs.counts import Counts

FEWEST_FAILURES = 5  # A runner with fewer failed jobs than this is never singled out.


class Fall(NamedTuple):
    """A green job that skipped tests which passed on the base. The text of `base` is the branch's name."""

    job: Link
    base: Link
    before: Counts
    now: Counts


@dataclass
class SurveyResult:
    """`gaps` has a sentence for each thing that was not read, and `notes` say why origins are unknown."""

    jobs: list[FailedJob] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    sampled: bool = False
    notes: list[str] = field(default_factory=list)
    # Only a pull request has these: each workflow's newest run of its last commit, and their falls.
    newest_runs: list[Run] = field(default_factory=list)
    falls: list[Fall] = field(default_factory=list)
    # Only a span of time has these.
    trusted_runs: list[Run] = field(default_factory=list)
    jobs_of_runners: list[JobRecord] = field(default_factory=list)
    repository_url: str = ""

    @property
    def remarks(self) -> list[str]:
        return [*self.gaps, *self.notes]


def is_lasting(runner: str) -> bool:
    """GitHub gives the name of a hosted runner to one new machine after another."""
    return bool(runner) and not runner.startswith(("GitHub Actions", "Hosted Agent"))
