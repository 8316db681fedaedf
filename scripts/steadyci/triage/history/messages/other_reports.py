"""Reads the reports of GoogleTest, CTest and Cargo, and of the runners that indent theirs under the test."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from steadyci.triage.classify.rules import builtin
from steadyci.triage.history.messages.report import Message, TestReport

_GOOGLE_MARK = r"\[(?P<mark>[ A-Z=-]{10})\] (?P<name>[^\s,]*)"
_GOOGLE_CHECK = r"(?P<file>\S+?|unknown file)(?::\d+|\(\d+\))?: (?:Failure$|error: )"
_CTEST_RESULT = r"\s*\d+/\d+ +Test +#\d+: (?P<name>.+?) \.*(?:\*\*\*(?P<how>[A-Za-z: ]*[A-Za-z]))"
_CTEST_END = r"\s*\d+/\d+ +Test +#\d+: |\s*Start +\d+: |\d+% tests passed|test \d+$"
_PANIC = r"thread '(?P<thread>[^']*)'(?: \(\d+\))? panicked at (?P<file>[^\s:]+):\d+:\d+:$"
_PANIC_END = r"note: |stack backtrace:|thread '|test \S+ \.\.\. |FAILED$|failures:|---- |──|\s+[A-Z]+ \["
_LAST_LINES = 5


def googletest_reports(texts: Sequence[str]) -> Iterator[TestReport]:
    """A test's lines lie above its result. One that has no result has ended the program."""
    start, running = 0, ""
    for position, text in enumerate([*texts, ""]):
        marked = re.match(_GOOGLE_MARK, text)
        starts_another = marked and marked["mark"].strip() in ("RUN", "=" * 10)
        if running and (starts_another or position == len(texts) or re.match(_CTEST_END, text)):
            last_words = Message(start, ["it did not finish", *_last_words(texts[start + 1 : position])])
            yield TestReport(running, running, range(start, position), [last_words])
            running = ""
        if not marked:
            continue
        mark, name = marked["mark"].strip(), marked["name"]
        if mark == "FAILED" and (checks := _googletest_checks(texts, range(start + 1, position))):
            yield TestReport(
                name, name, range(start if running else checks[0].position, position + 1), checks
            )
        start, running = position, name if mark == "RUN" else ""


def _googletest_checks(texts: Sequence[str], positions: range) -> list[Message]:
    starts = [(at, found) for at in positions if (found := re.match(_GOOGLE_CHECK, texts[at]))]
    ends = [*(start for start, _ in starts[1:]), positions.stop]
    checks = []
    for (start, found), end in zip(starts, ends, strict=False):
        lines = [text for text in (texts[start][found.end() :], *texts[start + 1 : end]) if text]
        checks.append(Message(start, lines or ["Failure"], re.split(r"[/\\]", found["file"])[-1]))
    return checks


def ctest_reports(texts: Sequence[str], is_reported: Callable[[range], bool]) -> Iterator[TestReport]:
    """A test's output follows its result. `is_reported` says whether a runner that we know printed it."""
    for start, text in enumerate(texts):
        result = re.match(_CTEST_RESULT, text)
        if not result or re.search(r"\*\*\*(?:Skipped|Not Run \(Disabled)", text):
            continue
        end = next((at for at in range(start + 1, len(texts)) if re.match(_CTEST_END, texts[at])), start + 1)
        output = range(start + 1, end)
        if is_reported(output):
            yield TestReport(
                result["name"], result["name"], range(start, start + 1), [Message(start, [result["how"]])]
            )
        else:
            lines = [result["how"], *_last_words(texts[start + 1 : end])]
            yield TestReport(
                result["name"], result["name"], range(start, end), [Message(start, lines, "CTest")]
            )


def cargo_reports(texts: Sequence[str], failed: set[str]) -> Iterator[TestReport]:
    """A panic outside a report, as under `--nocapture`, names its test as the thread."""
    end = 0
    for start, text in enumerate(texts):
        if heading := re.match(r"---- (.+?)(?: \(line \d+\))? stdout ----$", text):
            ends = (at for at in range(start + 1, len(texts)) if re.match("---- |failures:$", texts[at]))
            end = next(ends, start + 1)
            positions = range(start, end)
            panics = [_panic(texts, at) for at in positions if re.match(_PANIC, texts[at])]
            last_words = Message(start, _last_words(texts[start + 1 : end]) or ["FAILED"])
            yield TestReport(heading[1], heading[1], positions, panics or [last_words])
        elif start >= end and (panic := re.match(_PANIC, text)) and panic["thread"] in failed:
            message = _panic(texts, start)
            positions = range(start, start + 1 + len(message.lines))
            yield TestReport(panic["thread"], panic["thread"], positions, [message])


def _panic(texts: Sequence[str], start: int) -> Message:
    following = (texts[at] for at in range(start + 1, len(texts)))
    lines = list(itertools.takewhile(lambda text: not re.match(_PANIC_END, text), following))
    file = texts[start].rpartition(" at ")[2].partition(":")[0]
    return Message(start, lines or ["panicked"], file)


def indented_below(texts: Sequence[str], position: int) -> range:
    """Return the lines that are indented under a test's name, as by Go, Jest, Mocha and Node.js."""
    depth = _depth(texts[position])
    following = range(position + 1, len(texts))
    return range(position + 1, next((at for at in following if _depth(texts[at]) <= depth), len(texts)))


def indented_messages(texts: Sequence[str], positions: range) -> list[Message]:
    """Go starts each of a test's messages with its place. The others have one, and may quote its source."""
    if not positions:
        return []
    starts = [
        at for at in positions if at == positions.start or re.match(r"\s+\S+_test\.go:\d+: ", texts[at])
    ]
    messages = []
    for start, end in itertools.pairwise([*starts, positions.stop]):
        lines = [text.strip() for text in texts[start:end] if text.strip() not in ("---", "...")]
        source = [text.partition("|")[2] for text in lines if re.match(r"> +\d+ \|", text)]
        if lines:
            messages.append(Message(start, lines, "".join(source[:1])))
    return messages


def _depth(text: str) -> int:
    return len(text) - len(text.lstrip())


def _last_words(output: Sequence[str]) -> list[str]:
    """Return a program's error lines and those at its end."""
    is_ = builtin().is_
    errors = [text for text in output[:-_LAST_LINES] if is_("error", text) and not is_("harmless", text)]
    return [*errors, *output[-_LAST_LINES:]]
