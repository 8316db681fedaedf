"""Tries packs of made-up values on a chart, and traces each fault to the fewest of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.kwok.charts.faults import REFUSALS, RenderFault, RenderOutcome
from steadyci.kwok.charts.making import packs
from steadyci.kwok.charts.making.packs import Pack
from steadyci.kwok.charts.making.targets import ValuesToTry
from steadyci.kwok.charts.trying import shrinking
from steadyci.kwok.charts.trying.bench import Bench
from steadyci.kwok.charts.trying.learnt_shapes import LearntShapes, Reshaping
from steadyci.kwok.charts.trying.suspects import ChartFault, Suspects, may_be_a_bad_guess
from steadyci.kwok.charts.values import value_at
from steadyci.kwok.charts.variant import Change, Seed, Variant


class PackTrial(NamedTuple):
    """`start` is a seed with what the chart requires of it. In a mix, a target may miss its blocks."""

    start: Variant
    pack: Pack
    is_mix: bool = False

    @property
    def variant(self) -> Variant:
        return packs.variant_of(self.pack, self.start)


class Cause(NamedTuple):
    """`variant` is enough for the fault, whoever is to blame. It `hides` others if it gives no objects."""

    fault: RenderFault
    variant: Variant
    hides: bool

    def beyond(self, seed: Seed) -> frozenset[Change]:
        """Return the changes that this seed does not have already."""
        changes = self.variant.changes
        return frozenset(change for change in changes if value_at(seed.values, change.path) != change.value)

    def is_in(self, variant: Variant) -> bool:
        """Another seed may have what the chart missed in this one."""
        is_of_seed = self.fault.flaw not in REFUSALS or self.variant.seed is variant.seed
        needed = self.beyond(variant.seed)
        return is_of_seed and bool(needed) and needed.issubset(variant.changes)


class Explorer:
    """`found` has the chart's faults. `passed` has the trials whose blocks can be called tested."""

    def __init__(self, bench: Bench, suspects: Suspects) -> None:
        self._bench = bench
        self._suspects = suspects
        self._causes: list[Cause] = []
        self._shapes = LearntShapes()
        self.found: list[ChartFault] = []
        self.passed: list[PackTrial] = []
        self.untraced: list[ChartFault] = []  # The fault that is being traced, in case a bound ends that.

    def usable(self, starts: Sequence[Variant]) -> list[Variant]:
        """Note the faults that need none of our targets, and return the starts that give objects."""
        found = []
        for start, outcome in zip(starts, list(self._bench.outcomes(starts)), strict=True):
            for fault in outcome.faults:
                others = [other for other in outcome.faults if other != fault]
                if isinstance(judged := self._suspects.judge(fault, start, others), ChartFault):
                    self.found.append(judged)
            if outcome.has_objects:
                self.passed.append(PackTrial(start, []))
                found.append(start)
        return found

    def explore(self, trials: Iterable[PackTrial]) -> None:
        """A fault may hide those behind it, so the rest of its pack is tried again without it."""
        pending = list(trials)
        while pending := [ready for trial in pending for ready in self._without_known_causes(trial)]:
            # Helm goes on with the later ones while an earlier one's fault is traced.
            outcomes = self._bench.outcomes([trial.variant for trial in pending])
            again = []
            for trial, outcome in zip(pending, outcomes, strict=True):
                again += self._examine(trial, outcome)
            pending = again

    def _examine(self, trial: PackTrial, outcome: RenderOutcome) -> list[PackTrial]:
        """Return what must be tried in its place."""
        variant = trial.variant
        known = self._bench.outcome(trial.start).faults
        for fault in outcome.faults:
            is_noise = outcome.has_objects and may_be_a_bad_guess(fault, variant)
            if not (fault in known or is_noise or self._is_explained(fault, variant)):
                self._trace(fault, trial)
        if outcome.has_objects and not self._is_outdated(variant.changes):
            self.passed.append(trial)
            return []
        return [other for other in self._without_known_causes(trial) if other.variant != variant]

    def _is_explained(self, fault: RenderFault, variant: Variant) -> bool:
        if self._is_outdated(variant.changes):  # It is tried again anyway.
            return True
        return any(cause.fault == fault and cause.is_in(variant) for cause in self._causes)

    def _trace(self, fault: RenderFault, trial: PackTrial) -> None:
        start = trial.start
        if fault.flaw not in REFUSALS and trial.variant.is_sure:
            self.untraced = [ChartFault(fault, trial.variant, is_decisive=False)]

        def shown_by(variants: Iterable[Variant]) -> list[bool]:
            return [fault in outcome.faults for outcome in self._bench.outcomes(list(variants))]

        def shown_by_packs(tried: Sequence[Sequence[ValuesToTry]]) -> list[bool]:
            return shown_by(packs.variant_of(pack, start) for pack in tried)

        named = [target for target in trial.pack if _is_named_in(fault, target)]
        is_among_named = 0 < len(named) < len(trial.pack) and shown_by_packs([named])[0]
        pack = shrinking.fewest(named if is_among_named else trial.pack, shown_by_packs)
        changes = shrinking.fewest(
            packs.variant_of(pack, start).changes,
            lambda tried: shown_by(Variant.of(start.seed, changes) for changes in tried),
        )
        if self._shapes.take_back(changes):
            self.untraced = []
            return
        variant = Variant.of(start.seed, changes)
        judged = self._suspects.judge(fault, variant, self._bench.outcome(start).faults)
        self.untraced = []
        if isinstance(judged, Reshaping) and self._shapes.learn(judged):
            return
        self._causes.append(Cause(fault, variant, hides=not self._bench.outcome(variant).has_objects))
        if isinstance(judged, ChartFault):
            self.found.append(judged)
            self.passed.append(PackTrial(start, list(pack)))

    def _without_known_causes(self, trial: PackTrial) -> list[PackTrial]:
        pack = [self._reshaped(target) for target in trial.pack]
        trial = trial._replace(pack=pack)
        variant = trial.variant
        for cause in self._causes:
            if pack and cause.hides and cause.is_in(variant):
                parts = _parted(pack, cause.beyond(variant.seed))
                return [
                    ready for part in parts for ready in self._without_known_causes(trial._replace(pack=part))
                ]
        return [trial] if pack else []

    def _is_outdated(self, changes: Iterable[Change]) -> bool:
        return any(self._shapes.best(change) != change for change in changes)

    def _reshaped(self, target: ValuesToTry) -> ValuesToTry:
        return replace(target, changes=frozenset(map(self._shapes.best, target.changes)))


def _is_named_in(fault: RenderFault, target: ValuesToTry) -> bool:
    """A value is often written to a field of its own name. Without a field, only the template is known."""
    if not fault.place:
        return any(block.file == fault.template for block in target.blocks)
    fields = re.findall(r"\w+", fault.place)[-2:]
    return any(change.path[-1] in fields for change in target.changes if change.path)


def _parted(pack: Sequence[ValuesToTry], culprits: frozenset[Change]) -> list[Pack]:
    """Drop each target that has all the culprits, and part those that only have them between them."""
    innocent = [target for target in pack if not culprits <= target.changes]
    held = {change for target in innocent for change in target.changes}
    if not culprits <= held:
        return [innocent]
    ordered = sorted(culprits, key=lambda change: (str(change.path), change.text))
    parting = next(change for change in ordered if any(change not in target.changes for target in innocent))
    return [
        [target for target in innocent if parting in target.changes],
        [target for target in innocent if parting not in target.changes],
    ]
