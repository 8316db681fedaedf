"""Applies the table of real failures to a step's lines. A job's cause and its origin both ask here."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.triage.classify.rules import NAMED, FailureFormat, LogRules, Rule, compiled
from steadyci.triage.logs.lines import ERROR_MARK, Line


class Sighting(NamedTuple):
    """A format has matched the line at `position` of the `lines`."""

    lines: Sequence[Line]
    position: int
    form: FailureFormat
    match: re.Match[str]

    @property
    def line(self) -> Line:
        return self.lines[self.position]

    @property
    def text_after(self) -> str:
        following = self.position + 1
        return self.lines[following].text if following < len(self.lines) else ""

    @property
    def counted(self) -> int:
        """Return how many failures the line counts, if its format has `counts`."""
        return sum(int(number[:9]) for number in self.match.groups() if number)


class FailureLines:
    """No format is tried twice on a line, and none before it is asked for."""

    def __init__(self, lines: Sequence[Line], rules: LogRules) -> None:
        self.lines = lines
        self._rules = rules
        self._unmarked = [line.text.removeprefix(ERROR_MARK) for line in lines]
        self._marked = {position for position, line in enumerate(lines) if line.text.startswith(ERROR_MARK)}
        self._sightings: dict[str, list[Sighting]] = {}
        self._searched_from: dict[str, int] = {}

    def sightings(self, rule: Rule, start: int = 0) -> list[Sighting]:
        """Return the rule's sightings from the position `start` on, in the order of the lines."""
        searched_from = self._searched_from.get(rule.name, len(self.lines))
        known = self._sightings.get(rule.name, [])
        if start < searched_from:
            new = [seen for form in rule.formats for seen in self._search(form, range(start, searched_from))]
            known = sorted(new, key=lambda seen: seen.position) + known
            self._sightings[rule.name] = known
            self._searched_from[rule.name] = start
        return [seen for seen in known if seen.position >= start]

    def _search(self, form: FailureFormat, positions: range) -> list[Sighting]:
        search = compiled(form.pattern).search
        matches = {position: match for position in positions if (match := search(self._unmarked[position]))}
        for position in self._marked:  # Some formats need the runner's mark.
            if position in positions and (match := search(self.lines[position].text)):
                matches.setdefault(position, match)
        if not matches:
            return []
        found = [Sighting(self.lines, position, form, match) for position, match in matches.items()]
        return [seen for seen in found if self._holds(seen)]

    def _holds(self, seen: Sighting) -> bool:
        form = seen.form
        if form.counts and not seen.counted:
            return False
        if form.followed_by and not compiled(form.followed_by).search(seen.text_after):
            return False
        # `FAILED a.py::test_a - UserWarning: old` is a failed test, although it holds a warning.
        is_precise = form.kind in NAMED or form.counts
        return not self._rules.is_("no-failure" if is_precise else "harmless", seen.line.text)


class FailedOutput(NamedTuple):
    """What a step printed that failed: the lines that are `remembered` from far above, and its `end`.

    With `cut_at_start`, it may have reported more failures before. `whole` reads all its lines, and returns
    none if they are not all at hand.
    """

    remembered: FailureLines
    end: FailureLines
    cut_at_start: bool
    cut_at_end: bool
    whole: Callable[[], Sequence[Line]]

    @property
    def lines(self) -> list[Line]:
        return [*self.remembered.lines, *self.end.lines]
