"""Finds the exceptions that ended a program, and tells whether an outage caused them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.triage.classify.outage_lines import NEAR, OutageLines
from steadyci.triage.logs.launchers import TRACEBACK

_LONGEST = 2000  # How many lines a stack may have.
_MESSAGE_LINES = 3  # A message may go on for this many lines.


class Uncaught(NamedTuple):
    """A chain of exceptions, from the index `first` to `last`. The one at `line` ended the program."""

    first: int
    line: int
    last: int


def find(lines: OutageLines) -> list[Uncaught]:
    texts, is_ = lines.texts, lines.rules.is_
    found: list[Uncaught] = []
    for index, text in enumerate(texts):
        if found and index <= found[-1].last:
            continue
        if text.endswith(TRACEBACK):
            line = last = _end_of_traceback(texts, index)
        elif is_("uncaught", text) or (is_("thrown", text) and is_("frame", *texts[index + 1 : index + 2])):
            line = last = index
            while is_("stack", *texts[last + 1 : last + 2]):
                last += 1
        else:
            continue
        before = texts[max(0, index - 1) : index]
        if found and is_("chained", *before):
            found[-1] = Uncaught(found[-1].first, line, last)
        elif not (is_("handled", *before) or is_("harmless", text)):
            found.append(Uncaught(index, line, last))
    return found


def is_from_outage(uncaught: Uncaught, lines: OutageLines) -> bool:
    """Its own lines must show the outage. One that only reports an exit code has its cause just above it."""
    texts, is_ = lines.texts, lines.rules.is_
    if is_("own-error", texts[uncaught.line]):
        return False
    first = max(0, uncaught.first - NEAR) if is_("child-failed", texts[uncaught.line]) else uncaught.first
    after = range(uncaught.last + 1, min(len(texts), uncaught.last + 1 + _MESSAGE_LINES))
    message = itertools.takewhile(lambda index: texts[index][:1].isspace(), after)
    return lines.has_outage([*range(first, uncaught.last + 1), *message])


def _end_of_traceback(texts: Sequence[str], start: int) -> int:
    """Return the index of the exception's line. A logger may put the same text before every line."""
    prefix = texts[start].removesuffix(TRACEBACK)
    following = range(start + 1, min(len(texts), start + _LONGEST))
    if not any(texts[index].startswith(f"{prefix} ") for index in following[:NEAR]):
        prefix = ""
    own = (index for index in following if texts[index].startswith(prefix))
    # Ranks that have no labels print their tracebacks into each other.
    own = (index for index in own if not texts[index].endswith(TRACEBACK))
    return next((index for index in own if not texts[index][len(prefix) :][:1].isspace()), start)
