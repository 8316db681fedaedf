"""Lists what is worth trying in a chart: each block, each value that is empty or a switch, and each word."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from steadyci.kwok.charts.making.schema import Schema
from steadyci.kwok.charts.making.solver import Solution, Solver, real_path
from steadyci.kwok.charts.templates.conditions import Condition, OneOf, Relation, Want
from steadyci.kwok.charts.templates.syntax import Block
from steadyci.kwok.charts.templates.usage import READ_WHOLE, Guards, Role, Usage, Use
from steadyci.kwok.charts.values import ValuePath, value_at
from steadyci.kwok.charts.variant import Change, Seed, Variant

_MOST_WORDS = 6  # Of one enum.


class Aim(NamedTuple):
    """The earlier conditions are those of the inner blocks."""

    conditions: tuple[Condition, ...]
    block: Block | None = None


@dataclass(frozen=True, eq=False)
class ValuesToTry:
    """Changes that belong together, since they reach the same `aims`. For `pins`, see `Solution`."""

    changes: frozenset[Change]
    pins: Mapping[ValuePath, object]
    aims: Sequence[Aim]

    @property
    def is_sure(self) -> bool:
        return all(change.is_sure for change in self.changes)

    @property
    def blocks(self) -> set[Block]:
        return {aim.block for aim in self.aims if aim.block}


class Planner:
    """`others_keys` are the top keys whose values are changed only to enter a block."""

    def __init__(self, usage: Usage, schema: Schema, solver: Solver, others_keys: Set[str]) -> None:
        self._usage = usage
        self._schema = schema
        self._uses = [use for use in usage.values.all_uses() if use.path and use.path[0] not in others_keys]
        self.solver = solver
        self.refusing_blocks = {branch.block for branch in usage.branches if branch.refuses}
        self._block_aims = [
            Aim(conditions, block)
            for block, guards in usage.entrances
            if block not in self.refusing_blocks
            for conditions in _ways_in(guards)
        ]

    def start(self, seed: Seed) -> Variant:
        """Return the seed with the values that the chart requires and the seed lacks."""
        found = self.solver.solve([], seed)
        return Variant.of(seed, found.changes if found else ())

    def aims(self, seed: Seed) -> list[Aim]:
        """They come in the order of the templates, so neighbours are the likeliest to affect each other."""
        found = list(self._block_aims)
        for use in self._uses:
            found += [Aim((want, *_conditions(use.guards))) for want in self._wants(use, seed)]
        return list(dict.fromkeys(found))

    def _wants(self, use: Use, seed: Seed) -> Iterator[Want]:
        path = real_path(use.path, seed.values)
        present = value_at(seed.values, path)
        if not present or present is True:
            yield Want(use.path, Relation.FILLED, holds=not present)
        words = use.other.constants if use.role is Role.COMPARED else ()
        if use.role in READ_WHOLE:
            words = tuple(self._schema.at(path).words[:_MOST_WORDS])
        yield from (Want(use.path, Relation.EQUALS, word) for word in words if word)

    def targets(self, seed: Seed, aims: Iterable[Aim]) -> list[ValuesToTry]:
        solutions = ((aim, self.solver.solve(aim.conditions, seed)) for aim in aims)
        return _grouped(solutions)

    def refusals(self, seed: Seed) -> list[ValuesToTry]:
        """Return the values that the chart turns down with `fail`."""
        entrances = [entrance for entrance in self._usage.entrances if entrance.block in self.refusing_blocks]
        aims = (Aim(_conditions(guards), block) for block, guards in entrances)
        return _grouped((aim, self.solver.solve_without_rules(aim.conditions, seed)) for aim in aims)

    def blanks(self, variant: Variant) -> list[Change]:
        """Return a value for each that the variant leaves empty, and a template then prints all the same."""
        state = Solution(variant.values, variant.changes)
        found = []
        for use in self._uses:
            path = real_path(use.path, state.values)
            present = value_at(state.values, path)
            is_blank = not present and not isinstance(present, int)
            is_printed = use.role in READ_WHOLE and Role.DEFAULTED not in self._usage.values.at(path).roles
            if is_blank and is_printed and all(self.solver.holds(guard.yes, state) for guard in use.guards):
                found.append(self.solver.sampler.filled(path, present))
        return found


def _conditions(guards: Guards) -> tuple[Condition, ...]:
    return tuple(guard.yes for guard in reversed(guards))


def _ways_in(guards: Guards) -> list[tuple[Condition, ...]]:
    """A block under `or` is entered by each of its alternatives."""
    own, *outer = _conditions(guards)
    return [(way, *outer) for way in (own.parts if isinstance(own, OneOf) else [own])]


def _grouped(solutions: Iterable[tuple[Aim, Solution | None]]) -> list[ValuesToTry]:
    pins: dict[frozenset[Change], dict[ValuePath, object]] = {}
    aims: dict[frozenset[Change], list[Aim]] = {}
    for aim, solution in solutions:
        if solution:
            changes = frozenset(solution.changes)
            pins.setdefault(changes, {}).update(solution.pins)
            aims.setdefault(changes, []).append(aim)
    return [ValuesToTry(changes, pins[changes], aims[changes]) for changes in pins]
