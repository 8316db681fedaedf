"""What a change reaches: the recipes to test again, and those that can no longer be tested."""

import os
from collections.abc import Iterator, Sequence

from steadyci.core.errors import FaultList
from steadyci.kwok.pools.profiles import BUILTIN, Profile, Profiles, first
from steadyci.kwok.selection.changes.change import Change
from steadyci.kwok.selection.coverage import CoverageRules, RecipeStatus
from steadyci.kwok.selection.overlays import IMPLICIT_BASE, Overlay
from steadyci.kwok.selection.recipes import Recipes


def affected(statuses: Sequence[RecipeStatus], recipes: Recipes, change: Change) -> dict[str, list[str]]:
    """Return each testable recipe that the change reaches, with why."""
    own: dict[str, list[str]] = {}

    def edits(overlay: Overlay) -> list[str]:
        """Return the changed files among an overlay, its mixins and the files that they name."""
        if overlay.name not in own:
            own[overlay.name] = list(_edits(overlay, recipes, change))
        return own[overlay.name]

    everyone = list(_reasons_for_all(recipes, change))
    wildcards = [
        (
            overlay,
            [f"{edit}, through {overlay.name}" for link in recipes.chain(overlay) for edit in edits(link)],
        )
        for overlay in (entry.recipe for entry in statuses)
        if not overlay.service and overlay.name != IMPLICIT_BASE
    ]
    wildcards += [(old, [f"{old.name} applied to it at the base"]) for old in change.old_overlays]
    wildcards = [(overlay, reasons) for overlay, reasons in wildcards if reasons and not overlay.service]
    found = {}
    for entry in statuses:
        if entry.match is None:
            continue
        recipe = entry.recipe
        reasons = [*everyone, *(edit for link in recipes.chain(recipe) for edit in edits(link))]
        for overlay, through in wildcards:
            if overlay.applies_to(recipe):
                reasons += [reason for reason in through if reason.rpartition(", through ")[0] not in reasons]
        reasons += _profile_reasons(entry, change)
        if reasons:
            found[recipe.name] = list(dict.fromkeys(reasons))
    return found


def _edits(overlay: Overlay, recipes: Recipes, change: Change) -> Iterator[str]:
    for kind, source in [("overlay", overlay), *(("mixin", mixin) for mixin in recipes.mixins(overlay))]:
        if change.touches(source.path):
            yield f"the {kind} {source.name} changed"
        for path in source.files:
            if change.touches(os.path.join(recipes.folder, path)):
                yield f"{path} changed (named by {source.name})"


def _reasons_for_all(recipes: Recipes, change: Change) -> Iterator[str]:
    if any(change.touches(os.path.join(recipes.folder, f"registry.{ending}")) for ending in ("yaml", "yml")):
        yield "the registry changed"
    for folder in change.replaced_folders:
        yield f"{os.path.relpath(folder)} changed as a whole"
    for path, name in change.overlay_files.items():
        if path in change.deleted and not change.base_known:
            yield f"the overlay {name} was deleted, and with no base its criteria are unknown"


def _profile_reasons(entry: RecipeStatus, change: Change) -> Iterator[str]:
    """Look at the profiles in use, and at any that came before them in an earlier folder."""
    unknown = () if change.base_known else change.deleted
    for used in entry.match or ():
        if not used.is_builtin and change.touches(used.path):
            yield f"the profile {used} changed"
        for old in change.old_profiles:
            if (old.service, old.accelerator) == (used.service, used.accelerator) and old.rank < used.rank:
                yield f"it used the profile {old} at the base"
        for path, (service, rank) in change.profile_files.items():
            if path in unknown and service == used.service and rank < used.rank:
                yield f"it may have used the deleted profile {service}/{os.path.basename(path)}"


def lost(
    statuses: Sequence[RecipeStatus], library: Profiles, rules: CoverageRules, change: Change
) -> list[RecipeStatus]:
    """Return the recipes that were testable at the base and are not now.

    A renamed one is known by its criteria.
    """
    by_name = {old.name: old for old in change.old_overlays}
    gone = [old for old in change.old_overlays if old.path in change.deleted]

    def was_testable(recipe: Overlay) -> bool:
        if not recipe.service or recipe.service in rules.unsupported:
            return False
        kept = [profile for profile in library.of(recipe.service) if not change.is_new_version(profile.path)]
        kept += [profile for profile in change.old_profiles if profile.service == recipe.service]
        return all(first(kept, role) for role in ("", recipe.accelerator or rules.default_accelerator))

    def earlier(recipe: Overlay) -> Overlay | None:
        if not change.is_new_version(recipe.path):
            return recipe
        return by_name.get(recipe.name) or next(
            (old for old in gone if old.criteria == recipe.criteria), None
        )

    if not (change.old_overlays or change.old_profiles):
        return []
    return [
        status
        for status in statuses
        if not status.match and (old := earlier(status.recipe)) and was_testable(old)
    ]


def unheard_of(
    statuses: Sequence[RecipeStatus], library: Profiles, change: Change
) -> Iterator[tuple[RecipeStatus, str]]:
    """Yield each changed recipe with a service or an accelerator that nothing else names, and that word.

    It is most likely a slip, which would otherwise pass as hardware that has no profile yet.
    """
    changed = [status for status in statuses if change.is_new_version(status.recipe.path)]
    unmapped = [status for status in changed if status.status == "unmapped"]
    profiles = [*library.all(), *Profiles(".", [BUILTIN], FaultList()).all()] if unmapped else []
    for entry in unmapped:
        # Two new recipes may share one slip. Only the base tells which are new.
        doubted = {status.name for status in changed} if change.base_known else {entry.name}
        others = [status.recipe for status in statuses if status.name not in doubted]
        known: list[Overlay | Profile] = [*others, *change.old_overlays, *profiles]
        if entry.service not in {other.service for other in known}:
            yield entry, f"the service {entry.service}"
        elif entry.recipe.accelerator and entry.accelerator not in {other.accelerator for other in known}:
            yield entry, f"the accelerator {entry.accelerator}"
