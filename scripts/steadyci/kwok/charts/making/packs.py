"""Packs many targets into each render, since a run of Helm costs the same whatever it is given."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

from steadyci.kwok.charts.making.solver import Solution, Solver
from steadyci.kwok.charts.making.targets import ValuesToTry
from steadyci.kwok.charts.values import ValuePath
from steadyci.kwok.charts.variant import Change, Variant

Pack = list[ValuesToTry]

_APART = 24  # A chart with no more targets than this has each tried alone.
_HALVES = 4


def apart(targets: Sequence[ValuesToTry], start: Variant, solver: Solver) -> list[Pack]:
    """Keep neighbours in different packs, so that each is tried with those around it switched off."""
    builders: list[_PackBuilder] = []
    for number, target in enumerate(targets):
        turn = number % _APART
        in_turn = builders[turn:] + builders[:turn] if number >= _APART else []
        if not any(builder.add(target, target.pins) for builder in in_turn):
            builders.append(_PackBuilder(start, solver, target, target.pins))
    return [builder.pack for builder in builders]


def together(targets: Sequence[ValuesToTry], start: Variant, solver: Solver | None) -> list[Pack]:
    """Return few packs, in which every target still reaches its aims. With no solver, rules may be broken."""
    builders: list[_PackBuilder] = []
    for target in targets:
        if not any(builder.add(target, target.pins) for builder in builders):
            builders.append(_PackBuilder(start, solver, target, target.pins))
    return [builder.pack for builder in builders]


def everything_on(targets: Sequence[ValuesToTry], start: Variant, solver: Solver) -> Pack:
    adding = [
        target for target in targets if all(change.value for change in target.changes - {*start.changes})
    ]
    return _mixed(adding, start, solver)


def halves(targets: Sequence[ValuesToTry], start: Variant, solver: Solver) -> list[Pack]:
    """A hash of its paths puts a target in a half, so that two commits of a chart get much the same."""
    return [
        _mixed([t for t in targets if _digest(t)[number] % 2], start, solver) for number in range(_HALVES)
    ]


def variant_of(pack: Iterable[ValuesToTry], start: Variant) -> Variant:
    changes = [change for target in pack for change in target.changes]
    return Variant.of(start.seed, changes) if changes else start


def _digest(target: ValuesToTry) -> bytes:
    return hashlib.sha256(repr(sorted(str(change.path) for change in target.changes)).encode()).digest()


def _mixed(targets: Sequence[ValuesToTry], start: Variant, solver: Solver) -> Pack:
    """One target may switch another's block off here. Only two changes of one value are kept apart."""
    if not targets:
        return []
    builder = _PackBuilder(start, solver, targets[0], _own_pins(targets[0]))
    for target in targets[1:]:
        builder.add(target, _own_pins(target))
    return builder.pack


def _own_pins(target: ValuesToTry) -> dict[ValuePath, object]:
    changed = {change.path[:length] for change in target.changes for length in range(len(change.path) + 1)}
    return {path: pin for path, pin in target.pins.items() if path in changed}


class _PackBuilder:
    def __init__(
        self, start: Variant, solver: Solver | None, first: ValuesToTry, pins: Mapping[ValuePath, object]
    ) -> None:
        self._solver = solver
        self._pins = dict(pins)
        self._changes: dict[ValuePath, Change] = {change.path: change for change in first.changes}
        variant = Variant.of(start.seed, first.changes)
        self._state = Solution(variant.values, variant.changes)
        self._broken = self._count_broken(self._state)
        self.pack = [first]

    def add(self, target: ValuesToTry, pins: Mapping[ValuePath, object]) -> bool:
        """Return whether it agrees with those that are in already."""
        if any(self._pins.get(path, pin) != pin for path, pin in pins.items()):
            return False
        if any(change.path and self._changes.get(change.path, change) != change for change in target.changes):
            return False
        state = self._state
        for change in sorted(target.changes, key=lambda change: len(change.path)):
            if change != self._changes.get(change.path):
                state = state.changed(change)
        if self._count_broken(state) > self._broken:
            return False
        self._state = state
        self._pins |= pins
        self._changes |= {change.path: change for change in target.changes}
        self.pack.append(target)
        return True

    def _count_broken(self, state: Solution) -> int:
        return len(self._solver.broken_rules(state)) if self._solver else 0
