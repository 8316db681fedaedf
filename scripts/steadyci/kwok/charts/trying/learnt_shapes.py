"""Remembers the shapes that a chart turned out to take."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from steadyci.kwok.charts.variant import Change


class Reshaping(NamedTuple):
    """The chart takes `better` without complaint."""

    tried: Change
    better: Change


class LearntShapes:
    """What one value takes is also tried first for its namesakes, such as each component's pull secrets."""

    def __init__(self) -> None:
        self._own: dict[Change, Change] = {}
        self._by_key: dict[object, str] = {}
        self._borrowed: dict[
            Change, Change
        ] = {}  # Each shape that a namesake suggested, with what it replaced.
        self._kept: set[Change] = set()

    def learn(self, reshaping: Reshaping) -> bool:
        """Return False if that would lead back to a shape that has failed."""
        if reshaping.better in self._own:
            return False
        self._own[reshaping.tried] = reshaping.better
        self._by_key.setdefault(reshaping.tried.path[-1], _pattern(reshaping.better.text))
        return True

    def take_back(self, suspects: Iterable[Change]) -> bool:
        """Return whether one had only a namesake's shape. The chart is not blamed for that."""
        borrowed = [change for change in suspects if change in self._borrowed]
        for change in borrowed:
            self._own[change] = self._borrowed.pop(change)
            self._kept.add(self._own[change])
        return bool(borrowed)

    def best(self, change: Change) -> Change:
        if change in self._own:
            return self._own[change]
        wanted = self._by_key.get(change.path[-1]) if change.other_shapes else None
        if change in self._kept or wanted in (None, _pattern(change.text)):
            return change
        for text in change.other_shapes:
            if _pattern(text) == wanted:
                suggested = replace(change, text=text, other_shapes=())
                self._borrowed[suggested] = change
                return suggested
        return change


def _pattern(text: str) -> str:
    """Two values' samples differ only in their numbers."""
    return re.sub(r"\d+", "", text)
