"""Picks the real failures out of the part of a long step that is not kept, while it streams by.

Patterns are too slow for a gigabyte, so a few quick searches for cues find the lines that are worth a look.
"""

import itertools
import math
import re
from collections.abc import Iterator

from steadyci.triage.classify import exceptions
from steadyci.triage.classify.outage_lines import OutageLines
from steadyci.triage.classify.rules import LogRules, compiled
from steadyci.triage.logs.blocks import Block
from steadyci.triage.logs.lines import Line, StepOutput, read_output

_ZERO = re.compile(rb"[ =]0\b")


def sift(rules: LogRules, known: StepOutput | None, block: Block, first_line: int) -> StepOutput:
    """Return `known` with the first lines that prove a real failure. The first bytes give the script."""
    if known and known.lines and not is_test_progress(known.lines[-1], rules):
        return known
    after = 0.0
    if known is None:
        beginning = read_output(block.data, first_line)
        known, after = (
            StepOutput([], beginning.script),
            beginning.lines[0].number - 1 if beginning.lines else math.inf,
        )
    cued = [line for line in _cued(rules, block, first_line) if line.number > after]
    found = [line for line in cued if stands(line.text, rules)]
    if any(rules.is_("exception-cue", line.text) for line in cued):
        output = read_output(block.data, first_line)._replace(script=known.script)
        lines = OutageLines(output, rules, {})
        found += [
            output.lines[each.line]
            for each in exceptions.find(lines)
            if not exceptions.is_from_outage(each, lines)
        ]
    # Failed tests may yet turn out to be an outage's, so the search goes on until there is something else.
    certain = [line for line in found if not is_test_progress(line, rules)]
    return known._replace(lines=(known.lines or found[:1]) + certain[:1])


def stands(text: str, rules: LogRules) -> bool:
    """Return whether the line shows a failure that no outage in its step excuses."""
    lasting = (rule for rule in rules.changes if rule.overrules == "all")
    return any(compiled("|".join(rule.patterns)).search(text) for rule in lasting) and not rules.is_(
        "harmless", text
    )


def is_test_progress(line: Line, rules: LogRules) -> bool:
    """A test runner prints such a line before its summary, which says what ended each test."""
    return rules.is_("test-progress", line.text)


def _cued(rules: LogRules, block: Block, first_line: int) -> Iterator[Line]:
    forms, text = block.forms, block.distinct
    starts = (found.start() for cue in rules.cues for found in re.finditer(cue.encode(), text))
    cued = {text[text.rfind(b"\n", 0, start) + 1 : text.index(b"\n", start)] for start in starts}
    rows = block.data.split(b"\n") if cued else []
    # Of a line's numbers, only zeros change its meaning, as in "0 failed".
    distinct = {
        (forms[index], len(_ZERO.findall(rows[index]))): index
        for index in itertools.compress(range(len(rows)), map(cued.__contains__, forms))
    }
    for index in sorted(distinct.values()):
        yield from read_output(rows[index] + b"\n", first_line + index).lines
