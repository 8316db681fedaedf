"""The conditions under which a rule in a kind's description applies.

Nothing may have checked the object, so any field can hold a value of any type.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.workloads.parts import PartReader


def all_hold(reader: PartReader, part: Any, conditions: Sequence[Object]) -> bool:
    return all(_holds(reader, part, condition) for condition in conditions)


def reasons(reader: PartReader, rules: Sequence[Object]) -> Iterator[str]:
    """Yield the sentence of each rule that applies to some part."""
    for rule in rules:
        parts = reader.parts(rule.get("at", ""))
        if any(all_hold(reader, part, rule["when"]) for _, part in parts):
            yield rule["why"]


def _holds(reader: PartReader, part: Any, condition: Object) -> bool:
    value = reader.peek(part, condition["field"])
    if condition.get("absent"):
        return value is None
    if value is None:
        value = condition.get("default")
    if "is" in condition:
        written = str(value).lower() if isinstance(value, bool) else str(value)
        return written in condition["is"]
    if "above" in condition or "at-least" in condition:
        return _passes_bound(reader, part, quantities.parse(value), condition)
    if condition.get("filled"):
        return bool(value)
    return value is not None


def _passes_bound(reader: PartReader, part: Any, number: Fraction | None, condition: Object) -> bool:
    """What is not a number passes no bound, and is none."""
    source = condition["above" if "above" in condition else "at-least"]
    parts = [part]
    if "summed-over" in condition:
        parts = [summed for _, summed in reader.parts(condition["summed-over"])]
    bound = Fraction(0)
    for summed in parts:
        term = quantities.parse(source if isinstance(source, int) else reader.peek(summed, source))
        if term is None:
            return False
        bound += term
    if number is None:
        return False
    return number > bound if "above" in condition else number >= bound
