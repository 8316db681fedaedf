"""The order in which a chart's variants are tried."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from steadyci.kwok.charts.making import packs
from steadyci.kwok.charts.making.targets import Aim, Planner, ValuesToTry
from steadyci.kwok.charts.templates.syntax import Block
from steadyci.kwok.charts.trying.entered import BlockFinder
from steadyci.kwok.charts.trying.explorer import Explorer, PackTrial
from steadyci.kwok.charts.values import value_at
from steadyci.kwok.charts.variant import Seed, Variant

_PACKS = 24  # A chart with no more targets than this has each tried alone.
_TARGETS_IN_A_LATER_PACK = 6
_LINTS_AT_ONCE = 4


class ChartSurvey:
    """What it has learnt stands even if a bound stops it. `entered` has the blocks that were tested."""

    def __init__(
        self, planner: Planner, explorer: Explorer, finder: BlockFinder, blocks: Sequence[Block]
    ) -> None:
        self._planner = planner
        self._solver = planner.solver
        self._explorer = explorer
        self._finder = finder
        self._blocks = blocks
        self._counted = 0  # For this many of the passed trials, the blocks are known.
        self._looked_for: dict[Variant, set[Block]] = {}  # For each start, the blocks that were aimed at.
        self.starts: list[Variant] = []
        self.entered: set[Block] = set()

    def run(self, seeds: Sequence[Seed]) -> None:
        starts = [self._planner.start(seed) for seed in seeds]
        self.starts = self._explorer.usable(starts)
        self.starts.sort(key=lambda start: bool(start.changes))
        if not self.starts:
            return
        first, *others = self.starts
        targets = self._targets(first, self._planner.aims(first.seed))
        sure = [target for target in targets if target.is_sure]
        guessed = {first: [target for target in targets if not target.is_sure]}

        solver = self._solver
        self._explorer.explore(PackTrial(first, pack) for pack in packs.apart(sure, first, solver, _PACKS))
        together = [PackTrial(first, pack) for pack in packs.together(sure, first, solver)]
        mixes = [packs.everything_on(sure, first, solver), *packs.halves(sure, first, solver)]
        self._explorer.explore([*together, *(PackTrial(first, mix, is_mix=True) for mix in mixes)])
        guessed |= self._try_other_starts(others, sure, guessed[first])
        self.count_blocks()

        self._guess_for_missed_blocks(guessed)
        self.count_blocks()
        self._enter_refusals(first)

    def _targets(self, start: Variant, aims: Iterable[Aim]) -> list[ValuesToTry]:
        targets = self._planner.targets(start.seed, aims)
        return [target for target in targets if target.changes != frozenset(start.changes)]

    def _try_other_starts(
        self, starts: Sequence[Variant], sure: Sequence[ValuesToTry], guessed: Sequence[ValuesToTry]
    ) -> dict[Variant, list[ValuesToTry]]:
        """Each gets everything on, and the aims for which it has a value that the first had to guess.

        Return the guesses that each still needs.
        """
        trials = []
        still_guessed = {}
        tried: set[Aim] = set()
        for start in starts:
            helped = [target for target in guessed if _has_a_guessed_value(start.seed, target)]
            targets = self._targets(
                start, (aim for target in helped for aim in target.aims if aim not in tried)
            )
            own = [target for target in targets if target.is_sure]
            tried.update(aim for target in own for aim in target.aims)
            still_guessed[start] = [target for target in targets if not target.is_sure]

            borrowed = [_on_top_of(start, target) for target in sure if _suits(start.seed, target)]
            everything = packs.everything_on([*own, *borrowed], start, self._solver)
            count = min(_PACKS, len(own) // _TARGETS_IN_A_LATER_PACK)
            apart = packs.apart(own, start, self._solver, count) if count > 1 else []
            trials += [PackTrial(start, pack) for pack in (*apart, *packs.together(own, start, self._solver))]
            trials.append(PackTrial(start, everything, is_mix=True))
        self._explorer.explore(trials)
        return still_guessed

    def _guess_for_missed_blocks(self, guessed: Mapping[Variant, Sequence[ValuesToTry]]) -> None:
        """Each block is tried from the start that needs the fewest guesses."""
        candidates = [(start, target) for start, targets in guessed.items() for target in targets]
        candidates.sort(key=lambda candidate: sum(not change.is_sure for change in candidate[1].changes))
        chosen: dict[Variant, list[ValuesToTry]] = {}
        taken: set[Aim] = set()
        for start, target in candidates:
            missed = {aim for aim in target.aims if aim.block and aim.block not in self.entered}
            if missed - taken:
                taken |= missed
                chosen.setdefault(start, []).append(target)
        self._explorer.explore(
            PackTrial(start, pack)
            for start, targets in chosen.items()
            for pack in packs.together(targets, start, self._solver)
        )

    def _enter_refusals(self, start: Variant) -> None:
        """Such a block is tested once it is entered. What lies behind it is not, though lint goes on."""
        missed = self._planner.refusing_blocks - self.entered
        targets = [target for target in self._planner.refusals(start.seed) if target.blocks & missed]
        variants = [packs.variant_of(pack, start) for pack in packs.together(targets, start, None)]
        for blocks in self._finder.entered(variants):
            self.entered |= blocks & missed

    def count_blocks(self) -> None:
        """The largest packs go first, since they leave the others nothing to add."""
        trials = self._explorer.passed[self._counted :]
        self._looked_for.clear()
        self._counted += len(trials)
        while trials := sorted(
            filter(self._promise, trials), key=lambda trial: (trial.is_mix, -self._promise(trial))
        ):
            batch, trials = trials[:_LINTS_AT_ONCE], trials[_LINTS_AT_ONCE:]
            for blocks in self._finder.entered([trial.variant for trial in batch]):
                self.entered |= blocks
            for trial in batch:
                if not trial.is_mix:
                    self._looked_for.setdefault(trial.start, set()).update(_blocks_of(trial))

    def _promise(self, trial: PackTrial) -> int:
        """Return how many more blocks it may enter. Of a start, that is not known."""
        if not trial.pack:
            return len(self._blocks) - len(self.entered)
        return len(_blocks_of(trial) - self.entered - self._looked_for.get(trial.start, set()))


def _has_a_guessed_value(seed: Seed, target: ValuesToTry) -> bool:
    return any(
        not change.is_sure and change.value and value_at(seed.values, change.path)
        for change in target.changes
    )


def _suits(seed: Seed, target: ValuesToTry) -> bool:
    """What the seed itself says stands, and an item is changed only where the seed has one."""
    for change in target.changes:
        if change.path and value_at(seed.given, change.path) not in (None, change.value):
            return False
        for length in range(1, len(change.path)):
            holder = value_at(seed.values, change.path[:length])
            is_needed = holder is not None or any(isinstance(key, int) for key in change.path)
            if change.path[:length] in seed.fixed or (is_needed and not isinstance(holder, dict | list)):
                return False
    return True


def _on_top_of(start: Variant, target: ValuesToTry) -> ValuesToTry:
    return replace(target, changes=target.changes | set(start.changes))


def _blocks_of(trial: PackTrial) -> set[Block]:
    return {block for target in trial.pack for block in target.blocks}
