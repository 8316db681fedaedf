"""Finds the fewest changes to a seed's values that meet a condition of the templates."""

import json
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from steadyci.kwok.charts.making import samples
from steadyci.kwok.charts.making.samples import Sampler
from steadyci.kwok.charts.making.schema import Schema
from steadyci.kwok.charts.templates.conditions import AllOf, Condition, OneOf, Relation, Want
from steadyci.kwok.charts.templates.usage import Usage
from steadyci.kwok.charts.values import ANY, ValuePath, has_path, value_at, with_value
from steadyci.kwok.charts.variant import Change, Seed
from steadyci.kwok.kube.objects import Object

_REPAIR_ROUNDS = 2
_MOST_STEPS = 200  # For one condition. Its alternatives multiply.
# Go's names, as `kindIs` and `typeIs` take them.
_KINDS: dict[str, type] = {
    "string": str,
    "bool": bool,
    "invalid": type(None),
    "<nil>": type(None),
    **dict.fromkeys(("int", "int64", "float64"), int),
    **dict.fromkeys(("map", "map[string]interface {}"), dict),
    **dict.fromkeys(("slice", "[]interface {}"), list),
}


class Solution(NamedTuple):
    """`pins` has each value that the condition rests on: a scalar, or whether a collection is filled."""

    values: Object
    changes: tuple[Change, ...] = ()
    pins: Mapping[ValuePath, object] = {}

    def changed(self, change: Change) -> "Solution":
        values = with_value(self.values, change.path, change.value) if change.path else self.values
        return Solution(values, (*self.changes, change), self.pins)

    def pinned(self, path: ValuePath) -> "Solution":
        value = value_at(self.values, path)
        pins = {**self.pins, path: bool(value) if isinstance(value, dict | list) else value}
        if value:
            pins |= {path[:length]: True for length in range(1, len(path))}
        return self._replace(pins=pins)


class Solver:
    """`apis` has those that the cluster serves, and `possible_apis` those that an operator could add."""

    def __init__(
        self, usage: Usage, schema: Schema, defaults: Object, apis: Set[str], possible_apis: Set[str]
    ) -> None:
        self._usage = usage
        self._schema = schema
        self._apis = apis
        self._possible_apis = possible_apis
        self._steps = 0
        self._within_rules: set[tuple[Seed, tuple[Change, ...]]] = set()
        self.sampler = Sampler(usage.values, schema, defaults)

    def solve(self, conditions: Sequence[Condition], seed: Seed) -> Solution | None:
        """An earlier condition has its way over a later one. Return None if the chart would refuse."""
        found = self.solve_without_rules(conditions, seed)
        if found is None:
            return None
        if (seed, found.changes) in self._within_rules:
            return found
        kept = self._keeping_rules(found, seed)
        if kept and kept.changes == found.changes:
            self._within_rules.add((seed, found.changes))
        return kept

    def _keeping_rules(self, found: Solution, seed: Seed) -> Solution | None:
        """A rule that the seed itself breaks may be one that we misread, so it is let go."""
        for _ in range(_REPAIR_ROUNDS):  # To keep one rule may break another.
            broken = self.broken_rules(found)
            if not broken:
                return found
            for rule in broken:
                self._steps = 0
                found = next(self._ways([rule], found, seed), found)
        is_refused = any(self.holds(rule, Solution(seed.values)) for rule in self.broken_rules(found))
        return None if is_refused else found

    def solve_without_rules(self, conditions: Sequence[Condition], seed: Seed) -> Solution | None:
        self._steps = 0
        return next(self._ways(conditions, Solution(seed.values), seed), None)

    def broken_rules(self, solution: Solution) -> list[Condition]:
        return [rule for rule in self._usage.rules if not self.holds(rule, solution)]

    def holds(self, condition: Condition, solution: Solution) -> bool:
        if isinstance(condition, AllOf):
            return all(self.holds(part, solution) for part in condition.parts)
        if isinstance(condition, OneOf):
            return any(self.holds(part, solution) for part in condition.parts)
        return self._is_true(condition, solution) == condition.holds

    def _is_true(self, want: Want, solution: Solution) -> bool:
        if want.relation is Relation.SERVED:
            return want.operand in self._apis or Change((), json.dumps(want.operand)) in solution.changes
        path = real_path(want.path, solution.values)
        value = value_at(solution.values, path)
        if want.relation is Relation.FILLED:
            return bool(value)
        if want.relation is Relation.PRESENT:
            return has_path(solution.values, path)
        if want.relation is Relation.EQUALS:
            return str(value).lower() == str(want.operand).lower()
        if want.relation is Relation.CONTAINS:
            return isinstance(value, str) and str(want.operand) in value
        if want.relation is Relation.ABOVE:
            number = int(value) if str(value).isdecimal() else 0
            return isinstance(want.operand, int) and number > want.operand
        return type(value) is _KINDS.get(str(want.operand))

    def _ways(self, conditions: Sequence[Condition], so_far: Solution, seed: Seed) -> Iterator[Solution]:
        self._steps += 1
        if not conditions:
            yield so_far
        if not conditions or self._steps > _MOST_STEPS:
            return
        first, *rest = conditions
        if isinstance(first, AllOf):
            yield from self._ways([*reversed(first.parts), *rest], so_far, seed)
        elif isinstance(first, OneOf):
            for part in sorted(first.parts, key=lambda part: not self.holds(part, so_far)):
                yield from self._ways([part, *rest], so_far, seed)
        elif met := self._met(first, so_far, seed):
            yield from self._ways(rest, met, seed)

    def _met(self, want: Want, so_far: Solution, seed: Seed) -> Solution | None:
        if want.relation is Relation.SERVED:
            if self.holds(want, so_far):
                return so_far
            can_be_added = want.holds and want.operand in self._possible_apis
            return so_far.changed(Change((), json.dumps(want.operand))) if can_be_added else None

        if not self.holds(want, so_far):
            so_far = self._with_holders(want.path, so_far)
        path = real_path(want.path, so_far.values)
        if self.holds(want, so_far):
            return so_far.pinned(path)
        if not self._may_change(path, so_far, seed):
            return None
        change = self._change(want, path, value_at(so_far.values, path))
        if change is None:
            return None
        if any(path[: len(made.path)] == made.path for made in so_far.changes if made.path):
            change = replace(change, is_sure=False)  # We cannot know what else such an item needs.
        return so_far.changed(change).pinned(path)

    def _with_holders(self, path: ValuePath, so_far: Solution) -> Solution:
        """Make the lists and mappings that the value lies in."""
        for length in range(1, len(path)):
            outer = real_path(path[:length], so_far.values)
            present = value_at(so_far.values, outer)
            if present or outer in so_far.pins:
                continue
            if path[length] == ANY:
                so_far = so_far.changed(self.sampler.filled(outer, present))
            elif holder := self.sampler.holder(outer):
                so_far = so_far.changed(holder)
        return so_far

    def _may_change(self, path: ValuePath, so_far: Solution, seed: Seed) -> bool:
        if path in so_far.pins or self._schema.at(path).is_forbidden:
            return False
        for length in range(1, len(path) + 1):
            outer = path[:length]
            if outer in seed.fixed or not so_far.pins.get(outer, True):
                return False
            parent = value_at(so_far.values, outer[:-1])
            if parent and not isinstance(parent, list if isinstance(outer[-1], int) else dict):
                return False
        return True

    def _change(self, want: Want, path: ValuePath, present: Any) -> Change | None:
        relation, operand = want.relation, want.operand
        if relation is Relation.ABOVE and isinstance(operand, int):
            return Change(path, json.dumps(operand + want.holds))
        if not want.holds:
            return self._contrary_change(want, path, present)
        if relation is Relation.EQUALS:
            words = self._schema.at(path).words
            if words and operand not in words:
                return None
            if operand in ("true", "false") and not isinstance(present, str):  # It is compared as text.
                return Change(path, str(operand))
            return Change(path, json.dumps(operand))
        if relation is Relation.CONTAINS:
            return Change(path, json.dumps(operand), is_sure=False)
        if relation is Relation.OF_KIND:
            kind = _KINDS.get(str(operand), type(None))
            return None if kind is type(None) else self.sampler.of_kind(path, kind)
        return self.sampler.filled(path, present)

    def _contrary_change(self, want: Want, path: ValuePath, present: Any) -> Change | None:
        """To take a value away is a guess, since another template may count on it."""
        if isinstance(present, bool) and want.relation in (Relation.FILLED, Relation.EQUALS):
            return Change(path, json.dumps(not present))
        if want.relation is Relation.FILLED and not isinstance(present, dict):
            return Change(path, json.dumps(type(present)()), is_sure=False)
        if want.relation in (Relation.FILLED, Relation.PRESENT):
            return None if isinstance(path[-1], int) else Change(path, "null", is_sure=False)
        if want.relation is Relation.OF_KIND:
            if present is None:
                return self.sampler.filled(path, present)
            return self.sampler.of_kind(path, dict if isinstance(present, str) else str)
        known = self._schema.at(path).words or samples.compared_words(self._usage.values.at(path))
        others = [word for word in known if word not in (present, want.operand)]
        if others:
            return Change(path, json.dumps(others[0]))
        return self.sampler.of_kind(path, int if isinstance(present, int) else str)


def real_path(path: ValuePath, values: Object) -> ValuePath:
    """Where the path has any item, take the first."""
    if ANY not in path:
        return path
    found: ValuePath = ()
    for key in path:
        if key == ANY:
            collection = value_at(values, found)
            key = next(iter(collection), samples.WORD) if isinstance(collection, dict) else 0
        found = (*found, key)
    return found
