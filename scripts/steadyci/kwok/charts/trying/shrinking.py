"""Finds the fewest parts of a variant that still show a fault."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

AT_ONCE = 2  # It is the same on every machine, so that all get the same findings.


def fewest(parts: Sequence[T], still_show: Callable[[Sequence[Sequence[T]]], list[bool]]) -> Sequence[T]:
    """Leave out ever smaller slices, until no single part can go. `still_show` tries several at once."""
    slices = 2
    while len(parts) > 1:
        edges = [len(parts) * number // slices for number in range(slices + 1)]
        trials = [[*parts[:start], *parts[end:]] for start, end in itertools.pairwise(edges)]
        if smaller := _first(trials[::-1], still_show):
            parts, slices = smaller, min(max(slices - 1, 2), len(smaller))
        elif slices < len(parts):
            slices = min(2 * slices, len(parts))
        else:
            break
    return parts


def _first(
    trials: Sequence[Sequence[T]], still_show: Callable[[Sequence[Sequence[T]]], list[bool]]
) -> Sequence[T]:
    for start in range(0, len(trials), AT_ONCE):
        batch = trials[start : start + AT_ONCE]
        for trial, shows in zip(batch, still_show(batch), strict=True):
            if shows:
                return trial
    return []
