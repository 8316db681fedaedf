"""The three tiers, in aicr's shapes and order, and which of them an event makes due."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.gate.pair import Pair
from steadyci.kwok.selection.overlays import Overlay

MATRIX_LIMIT = 256
_SMALLEST_BATCH = 8  # Each job pays for a checkout, a download and a control plane's start.
_REVIEW_EVENTS = (
    "pull_request",
    "pull_request_target",
    "pull_request_review",
    "pull_request_review_comment",
    "merge_group",
)


class Tiers(NamedTuple):
    tier1: list[Pair]
    tier2: list[Pair]
    batches: list[list[Pair]]

    def pairs(self, tier: int) -> list[Pair]:
        if tier == 3:
            return [pair for batch in self.batches for pair in batch]
        return self.tier1 if tier == 1 else self.tier2


def due(event: str, *, changes_given: bool, recipe_given: bool) -> tuple[int, ...]:
    if recipe_given:
        return (1,)
    if changes_given or event in _REVIEW_EVENTS:
        return (1, 2)
    return {"schedule": (3,), "workflow_dispatch": (1,)}.get(event, (1, 3))


def single(recipe: str, deployers: Sequence[str]) -> Tiers:
    return _within_limits(Tiers([Pair(recipe, deployer) for deployer in deployers], [], []))


def build(
    testable: Sequence[Overlay],
    affected: Collection[str],
    deployers: Sequence[str],
    probe: str,
    batch_size: int,
    one_job_each: bool,
) -> Tiers:
    """`probe` is a recipe of tier 1, or empty for that tier's first."""
    main, *others = deployers
    generic = [recipe.name for recipe in testable if not recipe.accelerator]
    tier1 = [Pair(name, main) for name in generic]
    tier1 += [Pair(probe or generic[0], deployer) for deployer in others if generic]
    tier2 = [Pair(recipe.name, main) for recipe in testable if recipe.accelerator and recipe.name in affected]
    every = [Pair(recipe.name, deployer) for recipe in testable for deployer in deployers]
    batches = [every[start : start + batch_size] for start in range(0, len(every), batch_size)]
    built = Tiers(tier1, tier2, batches)
    _within_limits(built if one_job_each else Tiers([], [], batches))
    return built


def jobs(pairs: Sequence[Pair], max_jobs: int) -> list[list[Pair]]:
    """Share pairs among at most `max_jobs` jobs: one each if they are few, and otherwise even batches."""
    if len(pairs) <= max_jobs:
        return [[pair] for pair in pairs]
    count = min(max_jobs, math.ceil(len(pairs) / _SMALLEST_BATCH))
    return [list(pairs[len(pairs) * n // count : len(pairs) * (n + 1) // count]) for n in range(count)]


def _within_limits(tiers: Tiers) -> Tiers:
    for what, size, fix in (
        ("Tier 1 has {} pairs", len(tiers.tier1), "Use fewer deployers, or split the recipes between roots"),
        ("Tier 2 has {} pairs", len(tiers.tier2), "Split the change, or split the recipes between roots"),
        ("Tier 3 has {} batches", len(tiers.batches), "Raise batch-size, or use fewer deployers"),
    ):
        if size > MATRIX_LIMIT:
            raise Failed(
                f"{what.format(size)}, and a GitHub matrix holds at most {MATRIX_LIMIT} jobs. {fix}."
            )
    return tiers
