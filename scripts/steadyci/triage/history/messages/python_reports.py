"""Reads Python's tracebacks, and the reports of pytest and unittest."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from steadyci.triage.classify.failed_tests import quoted_output
from steadyci.triage.classify.rules import builtin
from steadyci.triage.history.messages.report import Message, TestReport
from steadyci.triage.logs.launchers import CHAINED, TRACEBACK, read_child

_SECTION = r"=+ (.+) =+$"
_HEADING = r"_+ (?!_ )(?:ERROR (?:at (?P<phase>\w+) of|collecting) )?(?P<title>.+?) _+$"
_TITLE = r"(?:\[doctest\] )?[^\s\[]+(?:\[.*?\](?= [\[(]|$))?"
_LOCATION = r"(?P<file>[^\s:]\S*):\d+:(?: (?P<short>in) \S+| \w+)?$"
_FRAME = r'\s+File "(?P<file>[^"]+)", line \d+'
_LIBRARY = r"(?:site|dist)-packages|[/\\]lib[/\\]python\d|^<frozen"
_CARETS = r"[\s^~]*$"
_RAISED = r"\s*(?:[\w]+\.)*\w*(?:Error|Exception)(?::|$)"
# Outside a test's report, nothing marks the end of a message. These lines surely belong to one.
_MESSAGE_GOES_ON = (
    r"[-+?] |Mismatch|First \d+ mismatches|Greatest |Max |Not equal to|(?:Arrays|Items) are not|\(shapes "
    r"|Expected |(?:Absolute|Relative) difference"
)
_LAST_LINES = 5
_LONGEST_SUMMARY = 500


class _Frame(NamedTuple):
    file: str
    statement: str


def pytest_reports(texts: Sequence[str], listed: Mapping[int, str]) -> Iterator[TestReport]:
    """`listed` has the ids of failed tests, by the position of their lines. A heading lacks the file."""
    ids_by_title = defaultdict(list)
    for test_id in dict.fromkeys(listed.values()):
        path, bracket, parameters = test_id.partition("[")
        title = ".".join(path.split("::")[1:]) or path
        ids_by_title[title + bracket + parameters].append(test_id)
    for heading, positions in _pytest_headings(texts):
        body = texts[positions.start : positions.stop]
        title = heading["title"]
        test = re.match(_TITLE, title)
        test_title, subtest = (test[0], title[test.end() :]) if test else (title, "")
        test_id = _test_id(test_title, ids_by_title[test_title], body)
        name = test_id + subtest + (" (teardown)" if heading["phase"] == "teardown" else "")
        yield TestReport(name, test_id, positions, [_pytest_message(body, positions.start)])


def pytest_line_reports(texts: Sequence[str], listed: Mapping[int, str]) -> Iterator[TestReport]:
    """With `--tb=line` a report has no heading and ends with its place. The summary names them in order."""
    start = next((at + 1 for at, text in enumerate(texts) if re.match(r"=+ FAILURES =+$", text)), len(texts))
    section = list(
        itertools.takewhile(lambda at: not re.match(_SECTION, texts[at]), range(start, len(texts)))
    )
    ends = [at + 1 for at in section if re.match(r"\S+:\d+: ", texts[at])]
    names = [
        name for at, name in listed.items() if at > start and texts[at].startswith(("FAILED", "SUBFAIL"))
    ]
    if len(ends) != len(names) or any(re.match(_HEADING, texts[at]) for at in section):
        return
    for name, (first, end) in zip(names, itertools.pairwise([start, *ends]), strict=True):
        *printed, location = texts[first:end]
        own = list(itertools.takewhile(lambda text: not builtin().is_("captured", text), printed))
        place, _, headline = location.partition(": ")
        marked = [f"E {text.removeprefix('E ')}" for text in own or [headline]]
        message = _pytest_message([*marked, *printed[len(own) :]], first)
        file = re.split(r"[/\\]", place.rpartition(":")[0])[-1]
        yield TestReport(name, name, range(first, end), [message._replace(place=file)])


def pytest_summaries(texts: Sequence[str]) -> Iterator[range]:
    """Yield the sections that only repeat the reports' messages, or list warnings."""
    starts = [position for position, text in enumerate(texts) if re.match(_SECTION, text)]
    ends = {*starts, *(position for position, text in enumerate(texts) if _is_pytests_count(text))}
    for start, end in itertools.pairwise(sorted(ends)):
        if re.match(r"=+ (?:short test summary info|warnings summary|slowest .*durations) =", texts[start]):
            yield range(start, end)


def summary_goes_on(texts: Sequence[str], position: int) -> range:
    """Under CI, pytest's summary has each message whole. Return this one's further lines."""
    following = range(position + 1, min(len(texts), position + _LONGEST_SUMMARY))
    ends = (
        at
        for at in following
        if re.match(r"(?:SUB)?FAILED|ERROR |[=!]{3}", texts[at]) or _is_pytests_count(texts[at])
    )
    is_summary = re.match(r"(?:SUB)?(?:FAILED|ERROR)\b.* - ", texts[position])
    return range(position + 1, next(ends, 0) if is_summary else 0)


def unittest_reports(texts: Sequence[str]) -> Iterator[TestReport]:
    for start, text in enumerate(texts):
        heading = re.match(r"(?:FAIL|ERROR): (\w+ \([\w.]+\).*)", text)
        if not (heading and start and texts[start - 1].startswith("=====")):
            continue
        following = range(start + 1, len(texts))
        ends = (position for position in following if re.match(r"={70}$|Ran \d+ tests? in", texts[position]))
        end = next(ends, len(texts))
        body = [text for text in texts[start:end] if not re.match(r"-{70}$", text)]
        captured = next(
            (index for index, text in enumerate(body) if text in ("Stdout:", "Stderr:")), len(body)
        )
        message = _traceback_message(body[:captured])
        yield TestReport(heading[1], heading[1], range(start, end), [message._replace(position=start)])


def exception_at(texts: Sequence[str], position: int) -> tuple[Message, range]:
    """Return the message of an exception outside any test's report, and the positions of all its lines."""
    start = position
    while start and texts[start - 1][:1].isspace() and not texts[position][:1].isspace():
        start -= 1
    if not (start and texts[start - 1].endswith(TRACEBACK)):
        start = position
    end = position + 1
    if re.search(r"panicked at \S+:$", texts[position]):  # Rust's message follows.
        end = min(end + 1, len(texts))
    while end < len(texts) and _goes_on(texts[position:end], texts[end]):
        end += 1
    place = _place(_traceback_frames(texts[start:position])[-1:])
    return Message(position, texts[position:end], place), range(start, end)


def _goes_on(message: Sequence[str], text: str) -> bool:
    if re.match(_MESSAGE_GOES_ON, text):
        return True
    is_open = len(message) > 1 or message[0].endswith(":")
    return is_open and text[:1].isspace() and not (re.match(_RAISED, text) or builtin().is_("frame", text))


def _is_pytests_count(text: str) -> bool:
    return builtin().is_("failed-count", text)


def _pytest_headings(texts: Sequence[str]) -> Iterator[tuple[re.Match[str], range]]:
    """A report lasts until the next heading or section."""
    is_in_failures = False
    heading, start = None, 0
    for position, text in enumerate(texts):
        section = re.match(_SECTION, text)
        next_heading = re.match(_HEADING, text) if is_in_failures else None
        is_end = section or _is_pytests_count(text) or text.startswith("Process completed with")
        if heading and (is_end or next_heading):
            yield heading, range(start, position)
            heading = None
        if next_heading:
            heading, start = next_heading, position
        elif is_end:
            is_in_failures = bool(section and section[1] in ("FAILURES", "ERRORS"))
    if heading:
        yield heading, range(start, len(texts))


def _test_id(title: str, candidates: Sequence[str], body: Sequence[str]) -> str:
    located = (re.match(_LOCATION, text) or re.match(_FRAME, text) for text in body)
    files = [found["file"] for found in located if found and not re.search(_LIBRARY, found["file"])]
    for test_id in candidates:
        if len(candidates) == 1 or any(file.endswith(test_id.partition("::")[0]) for file in files):
            return test_id
    if not files or title.endswith(".py"):
        return title
    path, bracket, parameters = title.partition("[")
    return f"{files[0]}::{path.replace('.', '::')}{bracket}{parameters}"


def _pytest_message(body: Sequence[str], start: int) -> Message:
    is_ = builtin().is_
    own = list(itertools.takewhile(lambda text: not is_("captured", text), body))
    captured = [text for text in body[len(own) :] if not is_("captured", text)]
    blocks = _error_blocks(own)
    if blocks:
        *causes, last = blocks
        lines = [*last.lines, *(cause.lines[0] for cause in causes)]
        message = Message(last.position, lines, _place(_pytest_frames(own)))
    else:
        message = _traceback_message(own)
    quoted = list(quoted_output(range(len(own)), own).values())
    if any(text.endswith(TRACEBACK) for text in quoted):
        captured += [line.text for line in read_child(quoted).lines if not line.follows]
        message = message._replace(lines=["AssertionError: a process failed"])
    lines = [*message.lines, *_child_errors(message, captured)]
    return Message(start + message.position, lines, message.place)


def _error_blocks(body: Sequence[str]) -> list[Message]:
    """Return each run of lines that pytest marks with `E`. A chain of exceptions has several."""
    blocks = []
    for is_marked, run in itertools.groupby(
        enumerate(body), lambda item: bool(re.match("E(?: |$)", item[1]))
    ):
        numbered = list(run)
        lines = [text[1:].strip() for _, text in numbered if text[1:].strip()]
        if is_marked and lines:
            blocks.append(Message(numbered[0][0], lines))
    return blocks


def _child_errors(message: Message, captured: Sequence[str]) -> list[str]:
    """Where a test says only that another process failed, the cause is in what that one printed."""
    is_ = builtin().is_
    if not is_("child-failed", *message.lines) and not is_("other-process", *message.lines, message.place):
        return []
    raised = [position for position, text in enumerate(captured) if re.match(_RAISED, text)]
    if raised:
        messages = {tuple(exception_at(captured, position)[0].lines) for position in raised}
        return [text for lines in sorted(messages) for text in lines]
    errors = [text for text in captured if is_("error", text) and not is_("harmless", text)]
    return (errors or list(captured))[-_LAST_LINES:]


def _pytest_frames(body: Sequence[str]) -> list[_Frame]:
    """A long frame marks its statement with `>` and ends with its file. A short one starts with that."""
    frames = []
    listing: list[str] = []
    statement = ""
    for position, text in enumerate(body):
        if location := re.match(_LOCATION, text):
            if location["short"]:
                statement = _statement(body[position + 1 : position + 20])
            frames.append(_Frame(location["file"], statement))
            listing, statement = [], ""
        elif text.startswith("> "):
            first = text[1:].strip()
            # A test may make the same check twice.
            statement = f"{first} {_statement(body[position + 1 : position + 20])} {listing.count(first)}"
        else:
            listing.append(text.strip())
    return frames


def _statement(following: Sequence[str]) -> str:
    source = itertools.takewhile(lambda text: text.startswith("    "), following)
    return " ".join(text.strip() for text in source if not re.match(_CARETS, text))


def _traceback_message(body: Sequence[str]) -> Message:
    """Return the last exception of a report that ends with its message. The first line is the heading."""
    starts = [index for index, text in enumerate(body) if text == TRACEBACK]
    chain = [index for index in starts if index == starts[0] or body[index - 1].startswith(CHAINED)]
    below = range(chain[-1] + 1 if chain else 1, len(body))
    position = next((index for index in below if not body[index][:1].isspace()), 0)
    frames = _traceback_frames(body[below.start : position])
    return Message(position, body[position:], _place(frames))


def _traceback_frames(lines: Sequence[str]) -> list[_Frame]:
    frames = []
    for position, text in enumerate(lines):
        if frame := re.match(_FRAME, text):
            frames.append(_Frame(frame["file"], _statement(lines[position + 1 : position + 20])))
    return frames


def _place(frames: Sequence[_Frame]) -> str:
    """Return the test's statement, the last one outside a library, and the one that raised."""
    own = [frame for frame in frames if not re.search(_LIBRARY, frame.file)]
    return " | ".join(frame.statement for frame in [*own[:1], *own[-1:], *frames[-1:]] if frame.statement)
