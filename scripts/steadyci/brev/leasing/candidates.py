"""Decides whether another create is allowed, and for which offer. Pure: the offers are passed in."""

from enum import Enum, auto
from typing import NamedTuple

from steadyci.brev.catalog import Selection


class CreateOutcome(Enum):
    """Why the latest create gave no usable machine."""

    REFUSED = auto()  # No machine was made.
    NO_CAPACITY = auto()  # Brev made a machine, for which the provider had no hardware.
    BAD_MACHINE = auto()


class Position(NamedTuple):
    """`offer` is an index. `made` counts the machines so far, and `bad` the bad ones of this offer."""

    offer: int = 0
    made: int = 0
    bad: int = 0


def advance(
    position: Position, outcome: CreateOutcome, selection: Selection, max_machines: int
) -> Position | None:
    """Return where to go on, or None if the user allowed no further create."""
    offers = selection.offers
    made = position.made if outcome is CreateOutcome.REFUSED else position.made + 1
    later = range(position.offer + 1, len(offers))
    if outcome is not CreateOutcome.BAD_MACHINE:
        for index in later:
            if made < max_machines or offers[index] in selection.fallbacks:
                return Position(index, made)
        return None
    if made >= max_machines:
        return None
    # One bad machine is usually chance. Two suggest the offer, so another that meets the needs is tried.
    if position.bad and later and offers[later[0]] not in selection.fallbacks:
        return Position(later[0], made)
    return Position(position.offer, made, position.bad + 1)
