"""What can be tested: each recipe is testable, unmapped, unsupported or has no service."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from steadyci.core.errors import Unmapped
from steadyci.kwok.pools.profiles import Match, Profiles
from steadyci.kwok.selection.overlays import Overlay

Status = Literal["testable", "unmapped", "unsupported", "no service"]


class CoverageRules(NamedTuple):
    unsupported: Collection[str]
    default_accelerator: str
    default_service: str = ""  # Only for a single recipe that was asked for by name.


class RecipeStatus(NamedTuple):
    """One recipe's status. `service` and `accelerator` have the defaults filled in."""

    recipe: Overlay
    service: str
    accelerator: str
    status: Status
    match: Match | None = None
    reason: str = ""

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def defaults(self) -> list[str]:
        """Return the defaults that were applied, to be shown."""
        applied = {"service": self.service, "accelerator": self.accelerator}
        return [
            f"{key} {value}" for key, value in applied.items() if value and key not in self.recipe.criteria
        ]


def assess(recipes: Iterable[Overlay], profiles: Profiles, rules: CoverageRules) -> list[RecipeStatus]:
    known: dict[tuple[str, str], tuple[Status, Match | None, str]] = {}
    found = []
    for recipe in recipes:
        hardware = (recipe.service or rules.default_service, recipe.accelerator or rules.default_accelerator)
        if hardware not in known:
            known[hardware] = _judge(*hardware, profiles, rules)
        status, match, reason = known[hardware]
        found.append(RecipeStatus(recipe, *hardware, status, match, reason))
    return found


def _judge(
    service: str, accelerator: str, profiles: Profiles, rules: CoverageRules
) -> tuple[Status, Match | None, str]:
    if not service:
        return "no service", None, "It sets no spec.criteria.service. Name a recipe that does."
    if service in rules.unsupported:
        return "unsupported", None, f"The service {service} is listed in the input unsupported-services."
    try:
        return "testable", profiles.select(service, accelerator), ""
    except Unmapped as gap:
        return "unmapped", None, gap.message
