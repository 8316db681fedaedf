"""Remembers the shapes that a chart turned out to take."""

import re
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

    def learn(self, reshaping: Reshaping) -> bool:
        """Return False if that would lead back to a shape that has failed."""
        if reshaping.better in self._own:
            return False
        self._own[reshaping.tried] = reshaping.better
        self._by_key.setdefault(reshaping.tried.path[-1], _pattern(reshaping.better.text))
        return True

    def best(self, change: Change) -> Change:
        if change not in self._own and change.other_shapes:
            wanted = self._by_key.get(change.path[-1])
            texts = sorted((change.text, *change.other_shapes), key=lambda text: _pattern(text) != wanted)
            change = replace(change, text=texts[0], other_shapes=tuple(texts[1:]))
        return self._own.get(change, change)


def _pattern(text: str) -> str:
    """Two values' samples differ only in their numbers."""
    return re.sub(r"\d+", "", text)
