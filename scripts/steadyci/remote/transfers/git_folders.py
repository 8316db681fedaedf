"""Finds what git needs on the machine when `.git` is uploaded.

In a submodule or a linked worktree, `.git` is a file that points at a folder elsewhere on the runner. The
machine gets a whole repository in its place. The layout: https://git-scm.com/docs/gitrepository-layout
"""

import os
import re
from typing import NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed

# The last value wins, so this overrides the settings that describe the layout on the runner.
OWN_WORKTREE = b"\n[core]\n\tbare = false\n\tworktree = ..\n"
_LINKS = ("commondir", "gitdir", "worktrees", "locked")
# In the folder that worktrees share, these belong to the main worktree alone.
_MAIN_ONLY = re.compile(r"index|modules|config\.worktree|.*HEAD|MERGE_.*|rebase-.*|sequencer")


class GitRepository(NamedTuple):
    folder: str
    entries: dict[str, str]  # It maps each name in `.git` to its path on the runner.
    moved: bool  # It is true if `.git` only pointed at the folder.


def find(worktree: str) -> GitRepository:
    marker = os.path.join(worktree, ".git")
    if os.path.isdir(marker):
        return GitRepository(os.path.realpath(marker), _entries(marker), moved=False)
    folder = _pointed_at(marker, "gitdir:")
    entries = _entries(folder)
    if "commondir" in entries:
        shared = _entries(_pointed_at(entries["commondir"], ""))
        # A worktree's own `refs`, `logs` and `info` hold little; the shared ones hold the branches.
        entries |= {name: path for name, path in shared.items() if not _MAIN_ONLY.fullmatch(name)}
    return GitRepository(
        folder, {name: path for name, path in entries.items() if name not in _LINKS}, moved=True
    )


def submodules(worktree: str) -> list[str]:
    """Return the paths of those that are checked out."""
    listing = os.path.join(worktree, ".gitmodules")
    text = files.read_text(listing) if os.path.isfile(listing) else ""
    paths = map(os.path.normpath, re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', text))
    inside = [path for path in paths if path.split(os.sep)[0] not in ("", ".", "..")]
    return [path for path in inside if os.path.exists(os.path.join(worktree, path, ".git"))]


def _pointed_at(pointer: str, prefix: str) -> str:
    target = files.read_text(pointer).removeprefix(prefix).strip()
    folder = os.path.realpath(os.path.join(os.path.dirname(pointer), target))
    if not os.path.isfile(os.path.join(folder, "HEAD")):
        raise Failed("It points at no git repository. Check out again, or do not upload .git.", file=pointer)
    return folder


def _entries(folder: str) -> dict[str, str]:
    try:
        return {name: os.path.join(os.path.realpath(folder), name) for name in sorted(os.listdir(folder))}
    except OSError as error:
        raise files.unreadable(folder, error) from None
