"""Passes a script's output on as it comes, and keeps what is needed to judge it."""

from steadyci.core.redactor import Redactor
from steadyci.core.report import Report
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.logs.counts import CountReader

_END_KEPT = 4096
_LONGEST_MASK = 64 * 1024


class Relay:
    """`redactor` learns each value that the script masks. `limit` is the one that ended it, if any."""

    def __init__(self, report: Report, classifier: Classifier, redactor: Redactor) -> None:
        self.limit = ""
        self.end = b""
        self._report = report
        self._classifier = classifier
        self._redactor = redactor
        self._unfinished_line = b""
        self.tests = CountReader()

    def write(self, data: bytes) -> None:
        self._report.pass_through(data)
        if not self.limit:  # What a script prints while we end it is no failure of its own.
            self._classifier.feed(data)
        self.tests.feed(data)
        self.end = (self.end + data[-_END_KEPT:])[-_END_KEPT:]
        self._learn_masks(data)

    def reach_limit(self, limit: str) -> None:
        self.limit = limit

    def finish(self) -> None:
        """The script's last line may be a mask with no line end."""
        self._redactor.hide_masked(self._unfinished_line)

    def _learn_masks(self, data: bytes) -> None:
        """Only whole lines are read, because a value may be cut between two pieces of output."""
        last_end = data.rfind(b"\n") + 1
        if last_end:
            self._redactor.hide_masked(self._unfinished_line + memoryview(data)[:last_end])
            self._unfinished_line = b""
        self._unfinished_line = self._unfinished_line[-_LONGEST_MASK:] + data[last_end:]
