"""The one record of a failed job, from what its log shows to what other runs say about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from steadyci.core import secrets
from steadyci.core.markdown import Link
from steadyci.core.text import one_line, shorten
from steadyci.triage.classify.rules import OUTAGE, UNREAD

LONGEST_EVIDENCE = 400

Words = Sequence[str | Link]  # These are joined with nothing between them.


@dataclass
class Failure:
    """One thing that failed. history/sameness.py compares two, by their `key` and their `figures`.

    `text` is its line, and `name` is a test's name.
    """

    kind: str
    key: str
    text: str = ""
    name: str = ""
    line: int = 0
    figures: list[str] = field(default_factory=list)  # The measured numbers that failed, such as a score.
    site: str = ""  # It is like `key`, but without any value. It is empty if the log shows no place.


@dataclass
class Changed:
    what: str
    before: str
    after: str


class Explanation(NamedTuple):
    """Whose failure a job's is, as a `word` and a sentence. Each failure is in one of the four lists."""

    word: str = "unknown"
    why: Words = ()
    new: Sequence[Failure] = ()
    inherited: Sequence[Failure] = ()
    flaky: Sequence[Failure] = ()
    needs_update: bool = False  # The base has been fixed, and the branch that was tested lacks the fix.
    shared: Sequence[Failure] = ()


_NOT_COMPARED = Explanation()


@dataclass(frozen=True)
class FailedJob:
    """A job or a script that failed. The history stores the first two groups of fields, by these names."""

    # What ended it. The classifier fills these.
    cause: str
    rule: str
    dependency: str = ""  # It is empty unless the cause is an outage.
    line: int = 0  # The number of the evidence's line, or 0 for none.
    evidence: str = ""  # One line of the log with its secrets hidden. It is untrusted text.

    # All that failed in it. history/logs.py fills these.
    failures: list[Failure] = field(default_factory=list)
    gap: str = ""  # It continues "because", and says why more may have failed.
    output_key: str = ""  # It stands for all that the failed steps printed. Only a job with a gap has one.
    code_failed: bool = False  # The log shows a failed test, compiler or linter, even if it names none.
    compared: bool = False  # The last log that passed has been used, which also gives `changed`.
    changed: list[Changed] = field(default_factory=list)

    # Which job it was, and whose failure. A survey fills these, and a log from disk has only the first two.
    name: str = ""
    origin: Explanation = _NOT_COMPARED
    step: str = ""
    workflow: str = ""
    run_id: int = 0
    attempt: int = 0
    url: str = ""
    line_url: str = ""  # It leads to the line that gives the job its origin.
    run_created: float = 0
    ended: float = 0
    seconds: int = 0
    passed_on_rerun: bool = False

    @property
    def is_outage(self) -> bool:
        return self.cause == OUTAGE

    def describe(self) -> str:
        """Return the rule and its evidence, for a message."""
        return f"{self.dependency or self.cause}, by the rule {self.rule}: {self.evidence}"


NO_LOG = FailedJob(UNREAD, "no-log")
NOT_READ = FailedJob(UNREAD, "not-read")
NOT_TEXT = FailedJob(UNREAD, "not-text")


def safe_quote(text: str, redact: Callable[[str], str], longest: int = LONGEST_EVIDENCE) -> str:
    """Return one line for a record. Secrets are hidden first, because a cut one could not be recognised."""
    return shorten(one_line(secrets.hide_in(redact(text))), longest)
