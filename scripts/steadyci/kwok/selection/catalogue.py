"""Loads recipes together with the profiles that fit them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, FaultList, Unmapped
from steadyci.core.report import Report
from steadyci.kwok.pools.profiles import Match, Profiles
from steadyci.kwok.selection import coverage
from steadyci.kwok.selection.coverage import CoverageRules, RecipeStatus
from steadyci.kwok.selection.recipes import Recipes


class CatalogueSettings(NamedTuple):
    """Each field is the input of the same name. The folders are relative to `root`."""

    root: str = "."
    recipes_dir: str = "recipes"
    profiles: Sequence[str] = ("kwok/profiles",)
    unsupported_services: Sequence[str] = ("ocp",)
    default_service: str = "eks"
    default_accelerator: str = "h100"


class Catalogue(NamedTuple):
    recipes: Recipes
    profiles: Profiles
    rules: CoverageRules
    statuses: list[RecipeStatus]


class Hardware(NamedTuple):
    service: str
    accelerator: str
    match: Match


def load(
    settings: CatalogueSettings, report: Report, names: Sequence[str] = (), *, default_service: bool = False
) -> Catalogue:
    """Return the named recipes, or all of them.

    Every fault in the files that they need is raised together.
    """
    faults = FaultList()
    rules = CoverageRules(
        settings.unsupported_services,
        settings.default_accelerator,
        settings.default_service if default_service else "",
    )
    root = checked_root(settings)
    if not names and settings.recipes_dir == "recipes" and not os.path.lexists(os.path.join(root, "recipes")):
        raise Failed(
            "Nothing says which hardware to test on. Set hardware, such as `eks/h100, gke/*`. "
            "If you have recipes, point the inputs root and recipes-dir at them."
        )
    recipes = Recipes(root, settings.recipes_dir, faults)
    overlays = recipes.named(names) if names else recipes.all()
    profiles = Profiles(settings.root, settings.profiles, faults)
    if not names:
        profiles.check_all()
        for folder in recipes.unread_folders:
            report.warning(f"{folder} is not read: overlays must lie directly in {recipes.overlays_folder}.")
    for overlay in overlays:
        profiles.of(overlay.service or rules.default_service)
    faults.raise_any()
    return Catalogue(recipes, profiles, rules, coverage.assess(overlays, profiles, rules))


def require(report: Report, entry: RecipeStatus) -> Match:
    """Return the profiles of a recipe that was asked for by name, and show any default that was applied."""
    if entry.status == "no service":
        raise Failed(entry.reason, file=entry.recipe.path)
    if entry.defaults:
        report.paragraph(f"{entry.name} sets none, so it gets the default {' and '.join(entry.defaults)}.")
    if entry.match is None:
        raise Unmapped(f"Recipe {entry.name}: {entry.reason}")
    return entry.match


def check_choice(recipe: str, service: str, accelerator: str) -> None:
    if recipe and (service or accelerator):
        raise Failed("Give either recipe, or service and accelerator: a recipe names its own hardware.")
    if not (recipe or service):
        raise Failed("Give the input recipe, or the inputs service and accelerator.")


def select(
    settings: CatalogueSettings, report: Report, recipe: str = "", service: str = "", accelerator: str = ""
) -> Hardware:
    """Return the hardware for one recipe, or else for the inputs `service` and `accelerator`."""
    check_choice(recipe, service, accelerator)
    if recipe:
        (entry,) = load(settings, report, [recipe], default_service=True).statuses
        return Hardware(entry.service, entry.accelerator, require(report, entry))
    if accelerator in ("", "any"):
        accelerator = settings.default_accelerator
        report.paragraph(f"None was given, so using the default accelerator {accelerator}.")
    profiles = Profiles(checked_root(settings), settings.profiles, FaultList())
    return Hardware(service, accelerator, profiles.select(service, accelerator))


def checked_root(settings: CatalogueSettings) -> str:
    if not os.path.isdir(settings.root):
        raise Failed(f"Input root is {settings.root!r}, which is not a folder. Point it at the checkout.")
    return settings.root
