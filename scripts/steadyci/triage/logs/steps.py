"""Finds the steps that failed in a log that streams by, and keeps only the end of each.

Only a block with a marker is searched line by line, which is why a huge log is quick and takes little memory.
"""

import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.triage.logs import phases
from steadyci.triage.logs.blocks import Block
from steadyci.triage.logs.lines import MOST_LINES, StepOutput
from steadyci.triage.logs.phases import Marker

BLOCK = 128 * 1024
KEPT_BYTES = 512 * 1024  # How much of a step's end is judged line by line.
LONGEST_LINE = 16 * 1024
MOST_FAILED_STEPS = 8
_AFTER_ERROR = 2048  # An action may print a stack or a last word after the error that ends it.

_TRAVIS = rb"(?m)^(?:\x1b\[0K)?travis_(?:fold|time):start:"
_TRAVIS_MARKER = rb'travis_time:start:|" (?:failed and )?exited with [1-9]'
_CR_ENDS_LINES = rb"[^\n]*\r(?:\d{4}-\d\d-\d\dT|##\[)"

# It takes what is remembered of a step, and a block of that step which will not be kept, with the number of
# its first line. It returns what to remember from then on.
Sift = Callable[[StepOutput | None, Block, int], StepOutput | None]


class Place(NamedTuple):
    """The second in which a step started, and how many others started before it in that second."""

    second: str = ""
    rank: int = 0


_FIRST_PLACE, _LAST_PLACE = Place(), Place("9999")


class LogStep(NamedTuple):
    """The end of one step's output, and what is `remembered` of the rest. It `began` on that line.

    `marked` says that the log marks an error in it, and `certain` that little or nothing followed that error.
    """

    output: bytes
    first_line: int
    began: int
    remembered: StepOutput | None = None
    marked: bool = False
    certain: bool = False
    in_period: bool = False
    place: Place = _FIRST_PLACE


class Period(NamedTuple):
    """When the failed steps ran, as UTC times to the second such as `2026-01-02T03:04:05`.

    The first of them started after `rank` others in its second, and the step after it has the place `until`.
    The API lists this many `failures`.
    """

    start: str
    end: str
    rank: int = 0
    until: Place = _LAST_PLACE
    failures: int = 1

    @property
    def first_place(self) -> Place:
        return Place(self.start, self.rank)


class _Kept(NamedTuple):
    block: Block
    lines_before: int


class _Window(NamedTuple):
    """Kept blocks as one, and the number of their first line."""

    data: bytes
    first_line: int


class _EndedStep(NamedTuple):
    step: LogStep
    last_line: int


class Splitter:
    """Takes a log in pieces of any size.

    With `whole_job` it follows the markers of GitHub Actions and Travis CI. Without it, the input is one
    script's output, in which a marker is only text. Without `numbered`, lines are not counted.
    """

    def __init__(self, *, whole_job: bool, period: Period | None, numbered: bool, sift: Sift) -> None:
        self._numbered = numbered
        self._whole_job = whole_job
        self._period = period
        self._sift = sift
        self._travis: bool | None = None
        self._cr_ends_lines: bool | None = None
        self._pending = bytearray()
        self._blocks: deque[_Kept] = deque()
        self._size = 0
        self._lines = 0
        self._began = 1
        self._remembered: StepOutput | None = None
        self._failed: list[_EndedStep] = []
        self._at_error: Sequence[_Kept] | None = None  # The blocks up to the step's last error.
        self._since_error = 0
        self._error_time = ""
        self._place = _FIRST_PLACE
        self._next_place = _FIRST_PLACE  # A step that starts in the same second gets this.
        self._inner: list[int] = []  # Each open inner step of a composite action began after this many lines.
        self.has_steps = False  # The log has a step's header.
        self.lost_a_step = False  # More steps failed than are kept.

    def feed(self, data: bytes) -> None:
        for start in range(0, len(data), BLOCK):
            self._pending += memoryview(data)[start : start + BLOCK]
            if len(self._pending) >= BLOCK:
                self._flush(final=False)

    @property
    def has_failed_step(self) -> bool:
        """Whether the log so far marks an error, within the period if there is one."""
        self._flush(final=True)
        in_period = [ended.step.in_period for ended in self._failed]
        if self._at_error:
            in_period.append(self._is_in_period())
        return any(in_period) if self._period else bool(in_period)

    def finish(self) -> list[LogStep]:
        """Return the steps that failed, in order; or the end of the log, if no step is marked as failed."""
        self._flush(final=True)
        if self._at_error:
            self._end_step()
        if self._failed:
            return [ended.step for ended in self._failed]
        data, first_line = self._window(self._blocks)
        # Post steps and the job's completion have no error, so the step before them is the last that may.
        if self._whole_job:
            ends = [marker.start for marker in phases.headerless(data) if marker.start]
            data = data[: min(ends, default=len(data))]
        return [self._step(_Window(data, first_line))]

    def _flush(self, *, final: bool) -> None:
        pending = self._pending
        if self._cr_ends_lines is None and pending:
            self._cr_ends_lines = self._whole_job and bool(re.match(_CR_ENDS_LINES, pending))
        if self._cr_ends_lines:
            pending[:] = pending.replace(b"\r", b"\n")
        if final and pending and not pending.endswith(b"\n"):
            pending += b"\n"
        end = pending.rfind(b"\n") + 1
        if len(pending) - end > LONGEST_LINE:  # The middle of an overlong line is dropped.
            pending[end + LONGEST_LINE // 4 : -LONGEST_LINE // 4] = b" ... "
        del pending[: self._scan(bytes(memoryview(pending)[:end]), final)]

    def _scan(self, block: bytes, final: bool) -> int:
        """Return how much of the block was taken. The rest cannot be understood without what follows."""
        undecided = self._whole_job and self._travis is None and self._size < BLOCK
        if undecided and (b"travis_" in block or b"##[" in block):
            self._travis = b"##[" not in block and bool(re.search(_TRAVIS, block))
        whole = Block(block)
        if self._travis:
            self._scan_travis(block)
        elif self._whole_job and (self._at_error or b"##[" in whole.distinct):
            return self._scan_github(block, final)
        else:
            self._keep(whole)
        return len(block)

    def _scan_github(self, block: bytes, final: bool) -> int:
        kept = position = 0
        while True:
            pattern = phases.ANY_MARKER if self._at_error else phases.MARKER
            if not (found := re.compile(pattern).search(block, position)):
                break
            position = found.end()
            if not (marker := phases.marker(found)):
                continue
            if marker.kind == phases.RUN and not (is_header := phases.is_header(block, marker)):
                if is_header is None and not final:
                    self._keep(Block(block[kept : marker.start]))
                    return marker.start
                continue
            cut = marker.end if marker.kind == phases.ERROR else marker.start
            self._keep(Block(block[kept:cut]))
            kept, position = cut, marker.end
            marked = block[found.start() : marker.end]
            if marker.kind == phases.ERROR:
                self._mark_error(marker.time)
                if re.match(phases.EXITED, marked):
                    self._end_step()
            elif marker.kind == phases.END_INNER:
                said = re.match(phases.CONCLUSION, marked)
                self._end_inner(said[1] if said else b"", marker.time)
            else:
                self._end_step()
                self._start(marker)
        self._keep(Block(block[kept:]))
        return len(block)

    def _scan_travis(self, block: bytes) -> None:
        kept = 0
        position = 0 if b"travis_time:" in block or b"exited with" in block else len(block)
        while found := re.compile(_TRAVIS_MARKER).search(block, position):
            position = block.index(b"\n", found.end()) + 1
            starts = found[0].startswith(b"travis")
            cut = block.rfind(b"\n", 0, found.start()) + 1 if starts else position
            self._keep(Block(block[kept:cut]))
            kept = cut
            if not starts:
                self._mark_error("")
            self._end_step()
        self._keep(Block(block[kept:]))

    def _start(self, marker: Marker) -> None:
        """An inner step has the place of its action. Only a step with a header takes a place for itself."""
        if marker.kind == phases.START_INNER:
            self._inner.append(self._lines)
        elif not self._inner:
            self._place = max(self._next_place, Place(marker.time))
            self._next_place = self._place
            if marker.kind == phases.RUN:
                self._next_place = Place(self._place.second, self._place.rank + 1)
        self.has_steps |= marker.kind == phases.RUN

    def _end_inner(self, conclusion: bytes, time: str) -> None:
        """The runner says how an inner step ended. One that was allowed to fail ends as a success."""
        began = self._inner.pop() if self._inner else self._lines
        has_error = self._at_error or any(ended.last_line > began for ended in self._failed)
        if conclusion == b"failure" and not has_error:
            self._mark_error(time)
        self._end_step()
        if conclusion == b"success":
            self._failed = [ended for ended in self._failed if ended.last_line <= began]

    def _keep(self, block: Block) -> None:
        if not (size := len(block.data)):
            return
        if self._blocks and len(self._blocks[-1].block.data) + size < LONGEST_LINE:
            last, before = self._blocks.pop()  # Few blocks keep `_mark_error` cheap.
            self._blocks.append(_Kept(Block(last.data + block.data), before))
        else:
            self._blocks.append(_Kept(block, self._lines))
        if self._numbered:
            self._lines += len(block.forms)
        self._since_error += size
        self._size += size
        while self._size - len(self._blocks[0].block.data) >= KEPT_BYTES:
            dropped, before = self._blocks.popleft()
            self._size -= len(dropped.data)
            self._remembered = self._sift(self._remembered, dropped, before + 1)

    def _mark_error(self, time: str) -> None:
        if not self._at_error and self._blocks:
            # A phase with no header is looked for only now, since it matters only if it fails.
            data, first_line = self._window(self._blocks)
            if markers := phases.headerless(data):
                marker = markers[-1]
                lines_before = first_line - 1 + data.count(b"\n", 0, marker.end)
                self._blocks = deque([_Kept(Block(data[marker.end :]), lines_before)])
                self._size, self._remembered = len(data) - marker.end, None
                self._began = lines_before + 1
                self._start(marker)
        self._at_error = list(self._blocks) or [_Kept(Block(b""), self._lines)]
        self._since_error, self._error_time = 0, time

    def _is_in_period(self) -> bool:
        period, started = self._period, self._place.second or self._error_time
        return bool(period and period.start <= started and self._error_time <= period.end)

    def _end_step(self) -> None:
        if self._at_error:
            self._failed.append(_EndedStep(self._failed_step(self._at_error), self._lines))
            if len(self._failed) > MOST_FAILED_STEPS:
                self._drop_least_telling_step()
        self._blocks.clear()
        self._size, self._at_error, self._remembered = 0, None, None
        self._began = self._lines + 1

    def _failed_step(self, up_to_error: Sequence[_Kept]) -> LogStep:
        certain = self._since_error <= _AFTER_ERROR
        if certain:
            step = self._step(self._window(self._blocks))
        else:
            after = self._window(self._blocks).data[-self._since_error :]
            first_after = self._lines - after.count(b"\n") + 1
            self._remembered = self._sift(self._remembered, Block(after), first_after)
            step = self._step(self._window(up_to_error))
        place = self._place if self._place.second else Place(self._error_time)
        return step._replace(marked=True, certain=certain, in_period=self._is_in_period(), place=place)

    def _drop_least_telling_step(self) -> None:
        least = min(reversed(self._failed), key=lambda ended: (ended.step.in_period, ended.step.certain))
        self._failed.remove(least)
        self.lost_a_step |= least.step.in_period or not self._period

    def _window(self, blocks: Sequence[_Kept]) -> _Window:
        lines_before = blocks[0].lines_before if blocks else self._lines
        return _Window(b"".join(kept.block.data for kept in blocks), lines_before + 1)

    def _step(self, window: _Window) -> LogStep:
        """Keep the last lines, and sift those before them."""
        data, first_line = window
        cut = data.rfind(b"\n", 0, max(0, len(data) - KEPT_BYTES)) + 1
        if data.count(b"\n", cut) > MOST_LINES:
            cut = len(data.rsplit(b"\n", MOST_LINES + 1)[0]) + 1
        remembered = self._sift(self._remembered, Block(data[:cut]), first_line) if cut else self._remembered
        return LogStep(data[cut:], first_line + data.count(b"\n", 0, cut), self._began, remembered)
