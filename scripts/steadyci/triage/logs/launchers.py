"""Sees through the programs that start others: torchrun, accelerate, DeepSpeed, mpirun, BuildKit, CTest.

When one rank fails, the others lose their connections and the launcher prints a summary. All that only
follows from the first failure, so it is left out. The forms are those of torch/distributed/elastic,
DeepSpeed's launcher/launch.py, Open MPI's help texts, `ctest -V` and BuildKit's plain progress.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from steadyci.triage.logs.lines import Line, StepOutput, read_output

TRACEBACK = "Traceback (most recent call last):"
CHAINED = "The above exception was the direct cause", "During handling of the above exception"
_LONGEST_REPORT = 2000  # How many lines one rank's exception or one summary may have.

_HAS_LAUNCHER = (
    r"distributed[./]elastic|ChildFailedError|multiprocessing[./]spawn|accelerate/commands/|\[launch\.py:"
    r"|mpirun|mpiexec|prterun|MPI_ABORT|BAD TERMINATION|srun: error"
)
_LAUNCHER_LINE = (
    r"distributed[./]elastic[./][\w./]+:(?:\d+\]|\S| \[)|spawn\.py:\d+\] |^-- Process \d+ terminated with"
    r"|\[launch\.py:\d+:\w+\] (?:Killing subprocess|.* exits with return code)|^srun: error: .*task"
    r"|^\[W\d* .*(?:TCPStore|socket|ProcessGroupNCCL)\.cpp|destroy_process_group\(\) was not called"
    r"|more process(?:es)? ha\w+ sent help message|Set MCA parameter \"orte_base_help_aggregate"
)
_LAUNCHER_ERROR = r"ChildFailedError|Process(?:Raised|Exited)Exception"
_LAUNCHER_FRAME = r"accelerate/commands/launch\.py|torch/distributed/launch\.py"
_BORDER = r"={40,}$|-{40,}$"
_SUMMARY = (
    r"\S+ FAILED$|(?:Primary|Child) job .*terminated|MPI_ABORT was invoked|= +BAD TERMINATION"
    r"|(?:mpirun|mpiexec|prterun) (?:detected|noticed|has exited)"
)
_CTEST_SETTING = r"Test command: |Working Directory: |Test timeout computed"
_OF_A_TEST = r"E |(?:SUB)?FAILED|ERROR \S+\.py|\[gw\d+\] "
_EXCEPTION = r"[\w.]*(?:Error|Exception): "
_LOST_PEER = (
    r"(?:gloo|pair\.cc).*(?:Connection (?:closed|reset) by peer|Read error|Broken pipe)|ncclRemoteError"
    r"|remote process exited|NCCL communicator was aborted|Dist(?:Network|Store|Backend)Error: .*"
    r"(?:Connection (?:reset|was likely closed)|[Ff]ailed to recv|Broken pipe)|See root cause above"
)
# A wait that ran out follows only from a failure above it. Otherwise the ranks were stuck.
_WAITED = r"Watchdog caught collective operation timeout|Timed out waiting \d+ms for (?:recv|send)"
# A launcher ends the other ranks with SIGTERM, and later with SIGKILL, and NCCL aborts them. So SIGKILL
# counts only for the rank that failed first, and SIGABRT for none.
_CRASHED = (
    r"(?:failed \(exitcode: -|return code = -|on signal )(?:4|7|8|9|11)\b|Signal (?:4|7|8|11) \(SIG"
    r"|(?:died with <Signals\.|terminated with signal )SIG(?:SEGV|BUS|ILL|FPE|KILL)|EXIT CODE: (?:9|11|139)$"
)


class _Role(Enum):
    OUTPUT = auto()
    CAUSE = auto()
    FOLLOWS = auto()
    WAITED = auto()
    LAUNCH_ENDED = auto()


class _Piece(NamedTuple):
    role: _Role
    lines: Sequence[Line]


def see_through(output: StepOutput) -> StepOutput:
    """Leave out what follows from a rank's failure. Where no rank says why, those lines are only marked."""
    lines = _with_ctest_output_below(_without_replay(output.lines))
    has_ranks = any(line.rank for line in lines)
    if not (has_ranks or re.search(_HAS_LAUNCHER, "\n".join(line.text for line in lines))):
        return output._replace(lines=lines)
    kept: list[Line] = []
    launch: list[_Piece] = []
    for piece in _pieces(_untangled(lines)):
        launch.append(piece)
        has_ranks |= piece.role in (_Role.FOLLOWS, _Role.LAUNCH_ENDED)
        if piece.role is _Role.LAUNCH_ENDED:
            kept += _own_lines(launch)
            launch = []
    return StepOutput([*kept, *_own_lines(launch)], output.script, has_ranks)


def read_child(texts: Iterable[str]) -> StepOutput:
    """Read what a test quotes of its subprocess. The lines are numbered from 0."""
    return see_through(read_output("".join(f"{text}\n" for text in texts).encode(), 0))


def _without_replay(lines: list[Line]) -> list[Line]:
    """After a failed build step, BuildKit prints that step's last lines again, between two short rules."""
    texts = [line.text for line in lines]
    rules = [index for index, text in enumerate(texts) if text == "------"]
    if len(rules) < 2:
        return lines
    start, end = rules[-2:]
    above = set(texts[:start])
    if texts[start + 1].startswith(" > ") and above.issuperset(texts[start + 2 : end]):
        return [*lines[:start], *lines[end + 1 :]]
    return lines


def _with_ctest_output_below(lines: list[Line]) -> list[Line]:
    """`ctest -V` numbers each test's lines. Put a failed test's lines under its result, without that."""
    if not any(": Test command: " in line.text for line in lines):
        return lines
    printed: dict[str, list[Line]] = {}
    moved: set[Line] = set()
    arranged = []
    for line in lines:
        arranged.append(line)
        if numbered := re.match(r"(\d+):(?: |$)", line.text):
            printed.setdefault(numbered[1], []).append(line)
        elif failed := re.match(r"\s*\d+/\d+ +Test +#(\d+): .*\*\*\*", line.text):
            own = printed.pop(failed[1], [])
            moved.update(own)
            unnumbered = (line._replace(text=line.text.partition(" ")[2]) for line in own)
            arranged += [line for line in unnumbered if line.text and not re.match(_CTEST_SETTING, line.text)]
    return [line for line in arranged if line not in moved]


def _untangled(lines: Sequence[Line]) -> list[Line]:
    """Ranks print at the same time. Put the lines of each one's exception together, where it began."""
    by_rank: dict[str, list[Line]] = {}
    groups: list[list[Line]] = []
    for line in lines:
        report = by_rank.get(line.rank)
        if report and _continues(report[-1].text, line.text):
            report.append(line)
            continue
        groups.append([line])
        by_rank.pop(line.rank, None)
        if line.rank and line.text == TRACEBACK:
            by_rank[line.rank] = groups[-1]
    return [line for group in groups for line in group]


def _continues(previous: str, text: str) -> bool:
    is_open = previous == TRACEBACK or previous[:1].isspace() or previous.startswith(CHAINED)
    return is_open or text.startswith(CHAINED)


def _pieces(lines: Sequence[Line]) -> Iterator[_Piece]:
    start = 0
    while start < len(lines):
        text = lines[start].text
        if end := _end_of_summary(lines, start):
            yield from _causes_in_summary(lines[start:end])
            yield _Piece(_Role.LAUNCH_ENDED, ())
        elif end := _end_of_exception(lines, start):
            yield _Piece(_role_of_exception(lines[start:end]), lines[start:end])
        else:
            end = start + 1
            yield _Piece(_role_of_line(text), lines[start:end])
        start = end


def _end_of_summary(lines: Sequence[Line], start: int) -> int:
    """A summary stands between two equal borders. Return 0 if none starts here."""
    border = lines[start].text
    if start + 1 == len(lines) or not (
        re.match(_BORDER, border) and re.match(_SUMMARY, lines[start + 1].text)
    ):
        return 0
    following = range(start + 1, min(len(lines), start + _LONGEST_REPORT))
    return next((index + 1 for index in following if lines[index].text == border), 0)


def _causes_in_summary(summary: Sequence[Line]) -> Iterator[_Piece]:
    """Only the summary may show that a rank crashed, or what one raised whose output went to a file."""
    for line in summary:
        text = line.text.strip()
        if re.search(_CRASHED, text) or (re.match(_EXCEPTION, text) and not re.search(_LOST_PEER, text)):
            yield _Piece(_Role.CAUSE, [line._replace(text=text)])


def _end_of_exception(lines: Sequence[Line], start: int) -> int:
    """Return where Python's traceback or C++'s last words end, or 0 if neither starts here."""
    is_python = lines[start].text == TRACEBACK
    if not (is_python or lines[start].text.startswith("terminate called ")):
        return 0
    end = start + 1
    while end < len(lines):
        previous, text = lines[end - 1].text, lines[end].text
        is_frame = text.startswith(("  what():", "frame #", "Exception raised from "))
        if not (is_frame or (is_python and _continues(previous, text))):
            break
        end += 1
    return end


def _role_of_exception(lines: Sequence[Line]) -> _Role:
    """In a chain of exceptions, one that is the rank's own makes the whole chain its own."""
    texts = [line.text for line in lines]
    raised = [text for text in texts if re.match(r"  what\(\):|[\w.]+(?::|$)", text)]
    has_launchers_frame = any(re.search(_LAUNCHER_FRAME, text) for text in texts)
    is_launchers = f"{_LAUNCHER_ERROR}|CalledProcessError" if has_launchers_frame else _LAUNCHER_ERROR
    if not raised or re.search(_CRASHED, raised[-1]):
        return _Role.CAUSE
    if all(re.search(f"{is_launchers}|{_LOST_PEER}", text) for text in raised):
        return _Role.FOLLOWS
    if all(re.search(_WAITED, text) for text in raised):
        return _Role.WAITED
    return _Role.CAUSE


def _role_of_line(text: str) -> _Role:
    if re.match(_OF_A_TEST, text):
        return _Role.OUTPUT
    if re.search(_LAUNCHER_LINE, text):
        return _Role.CAUSE if re.search(_CRASHED, text) else _Role.FOLLOWS
    if re.search(_LOST_PEER, text):
        return _Role.FOLLOWS
    return _Role.WAITED if re.search(_WAITED, text) else _Role.OUTPUT


def _own_lines(launch: Sequence[_Piece]) -> Iterator[Line]:
    causes = [index for index, piece in enumerate(launch) if piece.role is _Role.CAUSE]
    for index, piece in enumerate(launch):
        if piece.role is _Role.FOLLOWS:
            if not causes:
                yield from (line._replace(follows=True) for line in piece.lines)
        elif not (piece.role is _Role.WAITED and causes and causes[0] < index):
            yield from piece.lines
