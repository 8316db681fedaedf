"""Tells a fault of the chart from a bad guess of ours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.kwok.charts import values
from steadyci.kwok.charts.faults import DECISIVE, REFUSALS, Flaw, RenderFault, RenderOutcome
from steadyci.kwok.charts.making.targets import Planner
from steadyci.kwok.charts.trying import shrinking
from steadyci.kwok.charts.trying.bench import Bench
from steadyci.kwok.charts.trying.learnt_shapes import Reshaping
from steadyci.kwok.charts.variant import MADE_UP, Change, Variant


class ChartFault(NamedTuple):
    """`variant` has the fewest values that show it. It `is_decisive` if only the template can be to blame."""

    fault: RenderFault
    variant: Variant
    is_decisive: bool


class Suspects:
    def __init__(self, bench: Bench, planner: Planner) -> None:
        self._bench = bench
        self._planner = planner

    def judge(
        self, fault: RenderFault, variant: Variant, known: Sequence[RenderFault]
    ) -> ChartFault | Reshaping | None:
        """Return None where nobody is to blame. The `known` faults are there without these values."""
        if fault.flaw is Flaw.REFUSED:
            return None
        has_objects = self._bench.outcome(variant).has_objects
        is_in_every_shape = True
        for reshaping, outcome in self._other_shapes(variant):
            if outcome.has_objects and all(found in known for found in outcome.faults):
                return reshaping
            is_hidden = not outcome.has_objects if has_objects else _is_refused(outcome)
            is_in_every_shape &= fault in outcome.faults or is_hidden
            if has_objects and not (is_in_every_shape or variant.is_sure):
                return None

        if fault.flaw in REFUSALS or _is_of_our_making(fault, variant.changes):
            return None
        if variant.is_sure:
            return ChartFault(
                fault, variant, fault.flaw in DECISIVE and not self._can_be_cured(fault, variant)
            )
        guesses = [change for change in variant.changes if not change.is_sure]
        were_all_varied = all(change.other_shapes or change.value is True for change in guesses)
        if is_in_every_shape and were_all_varied and not may_be_a_bad_guess(fault, variant):
            return ChartFault(fault, variant, is_decisive=False)
        return None

    def _other_shapes(self, variant: Variant) -> Iterator[tuple[Reshaping, RenderOutcome]]:
        reshapings = [
            Reshaping(change, replace(change, text=text, other_shapes=()))
            for change in variant.changes
            for text in change.other_shapes
        ]
        for start in range(0, len(reshapings), shrinking.AT_ONCE):
            batch = reshapings[start : start + shrinking.AT_ONCE]
            outcomes = self._bench.outcomes([_reshaped(variant, reshaping) for reshaping in batch])
            yield from zip(batch, list(outcomes), strict=True)

    def _can_be_cured(self, fault: RenderFault, variant: Variant) -> bool:
        """`image: {{ .repository }}:{{ .tag }}` is invalid YAML only for as long as the tag is empty."""
        blanks = self._planner.blanks(variant)
        if not blanks:
            return False
        filled = self._bench.outcome(Variant.of(variant.seed, [*variant.changes, *blanks]))
        return filled.has_objects and fault not in filled.faults


def may_be_a_bad_guess(fault: RenderFault, variant: Variant) -> bool:
    """Return whether one of the variant's guesses would explain the fault well enough."""
    guesses = [change for change in variant.changes if not change.is_sure]
    if not guesses:
        return False
    if fault.flaw not in (*DECISIVE, Flaw.POD_TEMPLATE) or MADE_UP.search(fault.place):
        return True
    guessed_keys = {key for change in guesses for key in (*change.path[-1:], *values.texts_in(change.value))}
    return fault.flaw is not Flaw.UNKNOWN_FIELD and fault.key in guessed_keys


def _reshaped(variant: Variant, reshaping: Reshaping) -> Variant:
    changes = (reshaping.better if change == reshaping.tried else change for change in variant.changes)
    return Variant.of(variant.seed, changes)


def _is_refused(outcome: RenderOutcome) -> bool:
    return any(fault.flaw in REFUSALS for fault in outcome.faults)


def _is_of_our_making(fault: RenderFault, changes: Sequence[Change]) -> bool:
    if fault.flaw is Flaw.ABSENT:  # Whoever switches an object off means to bring their own.
        return not all(change.value for change in changes)
    keys = {
        text
        for change in changes
        if not isinstance(change.value, str)
        for text in values.texts_in(change.value)
    }
    is_our_key = fault.key in keys and not MADE_UP.search(fault.key)
    # Our sample may repeat what the template writes itself, and an operator's fields may be its own.
    return is_our_key and (
        fault.flaw is Flaw.KEY_TWICE or (fault.is_in_custom_kind and fault.flaw in DECISIVE)
    )
