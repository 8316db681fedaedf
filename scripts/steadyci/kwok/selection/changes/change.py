"""A change to the catalogue: the paths that it touched, and what its overlays and profiles were before."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from steadyci.core.errors import Failed
from steadyci.kwok import folders
from steadyci.kwok.pools import profiles
from steadyci.kwok.pools.profiles import Profile, Profiles
from steadyci.kwok.selection.overlays import Overlay
from steadyci.kwok.selection.recipes import Recipes


class Change:
    """Paths are compared after links are resolved, so an edit to a link's target counts."""

    def __init__(self, paths: Iterable[str], recipes: Recipes, library: Profiles) -> None:
        self._recipes = recipes
        self._real = cache(os.path.realpath)
        self.paths = {path: self._real(path) for path in map(self._named, paths)}  # Each has its target.
        self._targets = set(self.paths.values())
        # A folder stands for a submodule or a link. What is gone may have been either.
        self._folders = {path for path in self._targets if not os.path.isfile(path)}
        self.reached: set[str] = set()  # These targets have been found to matter.
        overlays = self._real(recipes.overlays_folder)
        ranks = {self._real(folder): rank for folder, rank in library.folders.items()}
        services = {
            self._real(entry.path): (entry.name.lower(), rank)
            for folder, rank in ranks.items()
            for entry in _entries(folder)
        }
        links = [
            entry.path for folder in (overlays, *services) for entry in _entries(folder) if entry.is_symlink()
        ]
        self.overlay_files: dict[str, str] = {}  # Each path maps to its overlay's name.
        self.profile_files: dict[str, tuple[str, int]] = {}  # Each path maps to its service and rank.
        for path in (*self.paths, *(link for link in links if self._changed(self._real(link)))):
            folder, name = os.path.dirname(path), folders.stem(os.path.basename(path))
            if name is not None and folder == overlays:
                self.overlay_files[path] = name
            elif name is not None and folder in services:
                self.profile_files[path] = services[folder]
            elif name is not None and os.path.dirname(folder) in ranks:
                self.profile_files[path] = (os.path.basename(folder).lower(), ranks[os.path.dirname(folder)])
        self.reached.update(self._real(path) for path in (*self.overlay_files, *self.profile_files))
        # Which files such a folder held before is unknown, so any recipe may have lost one.
        holders = [overlays, *ranks, *services, *map(self._real, links)]
        self.replaced_folders = sorted(
            path
            for path, target in self.paths.items()
            if target in self._folders
            and folders.stem(os.path.basename(path)) is None
            and (any(folders.within(holder, target) for holder in holders) or _may_be_service(path, ranks))
        )
        self.deleted = {
            path for path in (*self.overlay_files, *self.profile_files) if not os.path.lexists(path)
        }
        self.base_known = False
        self.old_overlays: list[Overlay] = []
        self.old_profiles: list[Profile] = []

    def touches(self, path: str) -> bool:
        real = self._real(path) if os.path.islink(path) else os.path.normpath(self._named(path))
        if target := self._changed(real):
            self.reached.add(target)
        return bool(target)

    def _changed(self, real: str) -> str:
        """Return the changed target that a real path is, or lies in."""
        if real in self._targets:
            return real
        while self._folders and real != (real := os.path.dirname(real)):
            if real in self._folders:
                return real
        return ""

    def recall(self, before: Callable[[Sequence[str]], Mapping[str, bytes]]) -> None:
        """Read the base's versions. One that was broken there gave no coverage, and is left out."""
        paths = [*self.overlay_files, *self.profile_files]
        for path, data in (before(paths) if paths else {}).items():
            with contextlib.suppress(Failed):
                if path in self.overlay_files:
                    self.old_overlays.append(self._recipes.parse(self.overlay_files[path], data, path))
                else:
                    self.old_profiles.append(
                        profiles.parse(folders.fields(data, path), *self.profile_files[path])
                    )
        self.base_known = True

    def is_new_version(self, path: str) -> bool:
        """Return whether an overlay's or a profile's own file is one that `recall` looked up."""
        named = self._named(path)
        return named in self.overlay_files or named in self.profile_files

    def _named(self, path: str) -> str:
        """A link that changed is known by its own name, as that is what git stores."""
        return os.path.join(self._real(os.path.dirname(path)), os.path.basename(path))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """The catalogue has been read, so a folder that cannot be listed is only a file among folders."""
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def _may_be_service(path: str, profile_folders: Iterable[str]) -> bool:
    return os.path.dirname(path) in profile_folders and "." not in os.path.basename(path)
