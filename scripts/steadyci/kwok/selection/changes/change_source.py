"""Learns what a change touched, from a list or from git, and says so when it cannot."""

import os

from steadyci.core.event import Event
from steadyci.core.runtime import Runtime
from steadyci.core.text import join_some
from steadyci.kwok.selection.catalogue import Catalogue
from steadyci.kwok.selection.changes import changed_files
from steadyci.kwok.selection.changes.change import Change


def find_change(
    root: str, base_ref: str, list_path: str, event: Event, catalogue: Catalogue, runtime: Runtime
) -> Change | None:
    """Return the change, or None when it cannot be known. `list_path` is the input changed-files."""
    change = _find(root, base_ref, list_path, event, catalogue, runtime)
    if change and change.replaced_folders:
        names = join_some(map(os.path.relpath, change.replaced_folders))
        message = (
            f"{names} changed as a whole, as a submodule or a link does, and holds recipes or profiles. "
            "Tier 2 takes every candidate, and lost coverage inside it is not checked."
        )
        _warn(runtime, message)
    return change


def _warn(runtime: Runtime, message: str) -> None:
    runtime.report.warning(message)
    runtime.report.summarize(message)


def _find(
    root: str, base_ref: str, list_path: str, event: Event, catalogue: Catalogue, runtime: Runtime
) -> Change | None:
    change = None
    if list_path:
        try:
            paths = changed_files.read(list_path, root)
        except changed_files.Unreadable as error:
            _warn(runtime, f"{error} The changed files are unknown, so tier 2 takes every candidate.")
            return None
        if not paths:
            runtime.report.warning(f"{list_path} lists no path. Was it written whole?")
        change = Change(paths, catalogue.recipes, catalogue.profiles)
        if not (change.overlay_files or change.profile_files):
            return change  # Nothing that the base could tell matters.
    # A run that needs no git does not pay for importing subprocess.
    from steadyci.kwok.selection.changes import git

    try:
        if change and not (base_ref or event.get("pull_request") or event.get("merge_group")):
            raise git.Unknown("changed-files came with no base-ref")
        history = git.History(root, runtime.env, base_ref, event)
        change = change or Change(history.changed(), catalogue.recipes, catalogue.profiles)
        change.recall(history.before)
    except git.Unknown as unknown:
        if change is None:
            message = (
                f"The changed files are unknown, because {unknown}. Tier 2 takes every candidate, and lost "
                "coverage is not checked. Check out with fetch-depth: 2, or set base-ref or changed-files."
            )
        else:
            message = f"Lost coverage is not checked, because {unknown}."
        _warn(runtime, message)
    return change
