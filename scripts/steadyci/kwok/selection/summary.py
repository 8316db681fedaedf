"""How coverage is shown: every recipe appears under its status."""

import os
from collections.abc import Sequence
from typing import get_args

from steadyci.core.report import Report
from steadyci.core.text import join_some, plural
from steadyci.kwok.selection.changes.change import Change
from steadyci.kwok.selection.coverage import RecipeStatus, Status


def coverage(report: Report, statuses: Sequence[RecipeStatus]) -> None:
    groups: dict[tuple[str, str], list[RecipeStatus]] = {}
    for entry in statuses:
        if entry.service:
            accelerator = entry.accelerator + ("" if entry.recipe.accelerator else " (default)")
            groups.setdefault((entry.service, accelerator), []).append(entry)
    report.heading("Coverage")
    report.table(
        ("Service", "Accelerator", "Recipes", "Status", "Profiles"),
        [
            (*hardware, len(group), group[0].status, " + ".join(map(str, group[0].match or ())))
            for hardware, group in sorted(groups.items())
        ],
    )
    report.heading("Recipes")
    for status in get_args(Status):
        if names := [entry.name for entry in statuses if entry.status == status]:
            report.paragraph(f"{status.capitalize()} ({len(names)}): {', '.join(names)}")
    unmapped = [entry for entry in statuses if entry.status == "unmapped"]
    if unmapped:
        report.heading("To close the gaps")
        for reason in sorted({entry.reason for entry in unmapped}):
            report.paragraph(reason)
        gaps = sorted({f"{entry.service}/{entry.accelerator}" for entry in unmapped})
        report.notice(
            f"{plural(len(unmapped), 'recipe')} will not be tested: no profiles for {join_some(gaps, 30)}."
        )


def unreached(report: Report, change: Change) -> None:
    """List the changed files that selected nothing, so that a gap in `deploy-paths` shows."""
    if names := sorted(
        os.path.relpath(path) for path, target in change.paths.items() if target not in change.reached
    ):
        report.heading("Changed files that reached no recipe")
        report.paragraph(f"{join_some(names, 50)}. If one is deployed, set chart or add it to deploy-paths.")
