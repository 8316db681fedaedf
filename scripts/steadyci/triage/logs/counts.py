"""Counts the tests that passed, failed and were skipped, from the summaries in a stream of output."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from steadyci.core.files import MEGABYTE
from steadyci.triage.logs import summaries
from steadyci.triage.logs.lines import Line, read_output
from steadyci.triage.logs.summaries import PYTEST, UNITTEST, Summary

_LONGEST_LINE = 4096
# Looking for every cue takes a second for each 100 MB. So between the start and the end of a longer output,
# only the pieces that hold one of the two commonest words are read.
WHOLE_START, WHOLE_END = 32 * MEGABYTE, 4 * MEGABYTE
_MOST_REASONS = 100
_LINES_ABOVE = 2  # unittest prints its dots this far above its summary.
_NUMBER_FIRST = r"(\d{1,9}) (?:tests? (?=failed))?([a-z]+)"
_WORD_FIRST = r"(?<!expected )\b([A-Za-z]+)(?:=|: | +\] | +(?=\d+$))(\d{1,9})"


@dataclass(frozen=True)
class Counts:
    """The history and the issue of a broken branch store it."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @property
    def were_skipped(self) -> str:
        return "1 was skipped" if self.skipped == 1 else f"{self.skipped} were skipped"

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped)


class CountReader:
    """Feed it a script's output or a job's log, and then call `finish`. Several summaries are added up."""

    def __init__(self) -> None:
        self._read = b""  # The last lines that have been read.
        self._unfinished = b""
        self._size = 0
        self._end: deque[bytes] = deque()  # Pieces of whole lines that may turn out to be the output's end.
        self._end_size = 0
        self._summaries: list[Counts] = []
        self._runners: set[str] = set()
        self._rank = ""
        self._pytest_progress: Counter[str] = Counter()
        self._unittest_passes = 0  # It has shown this many since its last summary.
        self._surely_passed = 0  # This many of the last summary's were seen to pass.
        self.skip_reasons: Counter[str] = Counter()

    def feed(self, data: bytes) -> None:
        """Take the next bytes, which may be cut anywhere."""
        end = data.rfind(b"\n") + 1
        if not end:
            self._unfinished = (self._unfinished + data)[-_LONGEST_LINE:]
            return
        lines = self._unfinished + memoryview(data)[:end]
        self._unfinished = data[end:][-_LONGEST_LINE:]
        self._size += len(lines)
        if self._size <= WHOLE_START:
            self._read_lines(lines)
        else:
            self._keep_as_end(lines)

    def finish(self) -> Counts | None:
        """Return None if no test runner counted anything."""
        self.feed(b"\n")
        while self._end:
            self._read_lines(self._end.popleft())
        self._end_size = 0
        found = list(self._summaries)
        if marks := self._pytest_progress:
            found.append(Counts(marks["."] + marks["X"], marks["F"] + marks["E"], marks["s"]))
        return sum(found, Counts()) if found else None

    def _keep_as_end(self, lines: bytes) -> None:
        self._end.append(lines)
        self._end_size += len(lines)
        while self._end_size - len(self._end[0]) >= WHOLE_END:
            middle = self._end.popleft()
            self._end_size -= len(middle)
            # For such short words, rfind takes about half as long as `in`.
            if middle.rfind(b"passed") >= 0 or middle.rfind(b"skipped") >= 0:
                self._read_lines(middle)

    def _read_lines(self, lines: bytes) -> None:
        block = self._read + lines
        for start in sorted(set(_cued_lines(block, len(self._read)))):
            self._read_line(block, start)
        self._read = block[-_LONGEST_LINE:]

    def _read_line(self, block: bytes, start: int) -> None:
        end = block.index(b"\n", start) + 1
        if end - start > _LONGEST_LINE:
            return
        for line in read_output(block[start:end], 1).lines[-1:]:
            summary = self._summary_of(line.text)
            if summary and summary[0].runner == UNITTEST:
                self._unittest_passes += _dots_above(block, start)
            if not self._is_of_another_rank(line):
                if summary:
                    self._add_summary(*summary)
                else:
                    self._add_test(line.text)

    def _summary_of(self, text: str) -> tuple[Summary, re.Match[str]] | None:
        for summary in summaries.SUMMARIES:
            is_expected = not summary.after or summary.after in self._runners
            if is_expected and (found := re.search(summary.pattern, text)):
                return summary, found
        return None

    def _is_of_another_rank(self, line: Line) -> bool:
        """Under a launcher, each process runs the same tests. The first to print a summary speaks for all."""
        if line.rank and not self._rank and self._summary_of(line.text):
            self._rank = line.rank
        return bool(line.rank and self._rank) and line.rank != self._rank

    def _add_summary(self, summary: Summary, found: re.Match[str]) -> None:
        self._runners.add(summary.runner)
        counts = _counts_in(found.string[found.start() :])
        if summary.amends:
            self._amend(counts)
            return
        if total := found.groupdict().get("total"):
            passed = max(0, int(total[:9]) - counts.failed - counts.skipped)
            counts = Counts(passed, counts.failed, counts.skipped)
        self._summaries.append(counts)
        self._surely_passed = self._unittest_passes if summary.runner == UNITTEST else 0
        self._unittest_passes = 0
        if summary.runner == PYTEST:
            self._pytest_progress.clear()

    def _amend(self, counts: Counts) -> None:
        """A class that unittest skips in its set-up is not in the total, so that alone would give too few."""
        last = self._summaries.pop()
        passed = max(last.passed - counts.failed - counts.skipped, min(last.passed, self._surely_passed))
        self._summaries.append(Counts(passed, last.failed + counts.failed, last.skipped + counts.skipped))

    def _add_test(self, text: str) -> None:
        if found := re.search(summaries.PYTEST_PROGRESS, text):
            self._pytest_progress.update(found[1])
        elif re.search(summaries.UNITTEST_PASS, text):
            self._unittest_passes += 1
        elif found := re.search(summaries.GO_TEST, text):
            self._add_to_last(Counts(found[1] == "PASS", found[1] == "FAIL", found[1] == "SKIP"))
        elif "CTest" in self._runners and (found := re.search(summaries.CTEST_NOT_RUN, text)):
            if found[1] == "Skipped":  # CTest has counted it as passed.
                self._amend(Counts(skipped=1))
            else:
                self._add_to_last(Counts(skipped=1))
        elif found := re.search("|".join(summaries.SKIP_REASONS), text):
            reason = found[found.lastindex or 0]
            if reason in self.skip_reasons or len(self.skip_reasons) < _MOST_REASONS:
                self.skip_reasons[reason] += 1

    def _add_to_last(self, counts: Counts) -> None:
        self._summaries[-1:] = [sum(self._summaries[-1:], Counts()) + counts]


def _cued_lines(block: bytes, first: int) -> Iterator[int]:
    """Yield where each line starts that may count tests."""
    for word, pattern in summaries.CUES.items():
        if block.find(word, first) >= 0:
            for found in re.compile(pattern).finditer(block, first):
                if (start := block.rfind(b"\n", max(0, found.start() - _LONGEST_LINE), found.start())) >= 0:
                    yield start + 1
                elif found.start() <= _LONGEST_LINE:
                    yield 0


def _dots_above(block: bytes, start: int) -> int:
    above = block[max(0, start - _LONGEST_LINE) : start]
    for line in read_output(above, 1).lines[-_LINES_ABOVE:]:
        if re.search(summaries.UNITTEST_PROGRESS, line.text):
            return line.text.count(".")
    return 0


def _counts_in(text: str) -> Counts:
    by_word: Counter[str] = Counter()
    for word, number in re.findall(_WORD_FIRST, text):
        by_word[word.lower()] += int(number)
    for number, word in re.findall(_NUMBER_FIRST, text):
        by_word[word] += int(number)
    return Counts(
        passed=sum(by_word[word] for word in summaries.PASSED_WORDS),
        failed=sum(by_word[word] for word in summaries.FAILED_WORDS),
        skipped=sum(by_word[word] for word in summaries.SKIPPED_WORDS),
    )
