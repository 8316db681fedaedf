"""Picks the real failures out of the part of a long step that is not kept, while it streams by.

Patterns are too slow for a gigabyte, so a few quick searches for cues find the lines that are worth a look.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from steadyci.triage.classify import exceptions
from steadyci.triage.classify.failure_lines import FailureLines
from steadyci.triage.classify.outage_lines import OutageLines
from steadyci.triage.classify.rules import LogRules
from steadyci.triage.logs import launchers
from steadyci.triage.logs.blocks import Block
from steadyci.triage.logs.lines import Line, StepOutput, read_output

_ZERO = re.compile(rb"[ =]0\b")
# A cue does not count in the name of a field that holds nothing or a figure, as in `error=None`.
_NO_EMPTY_FIELD = r"""(?![a-z_]*(?:=|["']: ?)(?:none|null|nil|false|\.|""|'')(?![a-z/]))"""


def sift(rules: LogRules, known: StepOutput | None, block: Block, first_line: int) -> StepOutput:
    """Return `known` with the first lines that prove a real failure. The first bytes give the script."""
    if known and known.lines and not is_test_progress(known.lines[-1], rules):
        return known
    output_from = 0.0
    if known is None:
        beginning = read_output(block.data, first_line)
        known = StepOutput([], beginning.script)
        output_from = beginning.lines[0].number if beginning.lines else math.inf
    cued = [line for line in _cued(rules, block, first_line) if line.number >= output_from]
    if not cued:
        return known
    found = _standing(cued, rules)
    if any(rules.is_("exception-cue", line.text) for line in cued):
        output = launchers.see_through(read_output(block.data, first_line)._replace(script=known.script))
        found += _own_exceptions(output, rules)
    # Failed tests may yet turn out to be an outage's, so the search goes on until there is something else.
    certain = [line for line in found if not is_test_progress(line, rules)]
    return StepOutput((known.lines or found[:1]) + certain[:1], known.script)


def is_test_progress(line: Line, rules: LogRules) -> bool:
    """A test runner prints such a line before its summary, which says what ended each test."""
    return rules.is_("test-progress", line.text)


def _standing(lines: Sequence[Line], rules: LogRules) -> list[Line]:
    """Return the lines that show a failure which no outage in its step clears."""
    failures = FailureLines(lines, rules)
    positions: set[int] = set()
    for rule in rules.changes:
        if rule.overrules == "all":
            positions.update(seen.position for seen in failures.sightings(rule))
    return [lines[position] for position in sorted(positions)]


def _own_exceptions(output: StepOutput, rules: LogRules) -> Iterator[Line]:
    outages = OutageLines(output, rules, {})
    for uncaught in exceptions.find(outages):
        if not exceptions.is_from_outage(uncaught, outages):
            yield output.lines[uncaught.line]


def _cued(rules: LogRules, block: Block, first_line: int) -> Iterator[Line]:
    """Yield one line of each form that has a cue."""
    cued_forms = _forms_with_cue(rules, block.distinct)
    if not cued_forms:
        return
    forms, rows = block.forms, block.data.split(b"\n")
    last_of_form = {}
    for index in itertools.compress(range(len(forms)), map(cued_forms.__contains__, forms)):
        # Of a line's numbers, only zeros change its meaning, as in "0 failed".
        zeros = len(_ZERO.findall(rows[index]))
        last_of_form[forms[index], zeros] = index
    for index in sorted(last_of_form.values()):
        yield from read_output(rows[index] + b"\n", first_line + index).lines


def _forms_with_cue(rules: LogRules, forms: bytes) -> set[bytes]:
    cued = set()
    for cue in rules.cues:
        for found in re.finditer(f"{cue}{_NO_EMPTY_FIELD}".encode(), forms):
            start = forms.rfind(b"\n", 0, found.start()) + 1
            cued.add(forms[start : forms.index(b"\n", found.start())])
    return cued
