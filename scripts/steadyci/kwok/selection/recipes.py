"""The recipe catalogue: overlays and mixins, read on demand, and how they build on each other."""

import os
from collections.abc import Iterable

from steadyci.core.errors import Failed, FaultList
from steadyci.core.text import did_you_mean
from steadyci.kwok import folders
from steadyci.kwok.selection import overlays
from steadyci.kwok.selection.overlays import IMPLICIT_BASE, Overlay

_MOST_HINTS = 10


class Recipes:
    """Faults in files go to `faults`; what this returns is whole only if there are none."""

    def __init__(self, root: str, recipes_dir: str, faults: FaultList) -> None:
        self.folder = os.path.normpath(os.path.join(root, recipes_dir))
        self.overlays_folder = os.path.join(self.folder, "overlays")
        self._mixins_folder = os.path.join(self.folder, "mixins")
        self._faults = faults
        below = os.path.relpath(self.folder, root).split(os.sep)
        self._depth = 0 if below[0] in (".", "..") else len(below)
        if not any(map(os.path.islink, (self.folder, self.overlays_folder))) and _absent(
            self.overlays_folder
        ):
            raise Failed(
                "There is no such folder. Check the inputs root and recipes-dir.", file=self.overlays_folder
            )
        listed = folders.entries(self.overlays_folder, root, faults)
        self.unread_folders = [entry.path for entry in listed if entry.is_dir()]
        self._paths = folders.yaml_files(listed, faults)
        self._mixin_paths: dict[str, str] = {}
        if not _absent(self._mixins_folder):
            with faults.collect():
                listed = folders.entries(self._mixins_folder, root, faults)
                self._mixin_paths = folders.yaml_files(listed, faults)
        self._read: dict[str, Overlay | None] = {}
        self._hints: dict[tuple[str, str], str] = {}
        self._chains: dict[str, tuple[Overlay, ...]] = {}

    def all(self) -> list[Overlay]:
        """Return every overlay in file-name order. Mixins that nothing uses are checked too."""
        for name, path in self._mixin_paths.items():
            self._file(name, path)
        return self._checked(self._paths)

    def named(self, names: Iterable[str]) -> list[Overlay]:
        """Find recipes by names as a person types them: in any case, with or without the extension."""
        found = []
        for name in names:
            plain = name if name in self._paths else folders.stem(name) or name
            alike = (
                [plain] if plain in self._paths else [n for n in self._paths if n.lower() == plain.lower()]
            )
            if len(alike) == 1:
                found.append(alike[0])
                continue
            hint = did_you_mean(plain, self._paths) or " Check the name."
            self._faults.add(Failed(f"There is no recipe {name!r} in {self.overlays_folder}.{hint}"))
        return self._checked(dict.fromkeys(found))

    def parse(self, name: str, data: bytes, path: str) -> Overlay:
        """Parse an overlay that is not on disk, such as an earlier version of one."""
        return overlays.parse(name, folders.fields(data, path), self._depth)

    def chain(self, overlay: Overlay) -> tuple[Overlay, ...]:
        """Return the overlay, then its ancestors, ending with the implicit base where there is one."""
        if overlay.name not in self._chains:
            found = {overlay.name: overlay}
            last: Overlay | None = overlay
            while last := last and self._parent(last, found):
                found[last.name] = last
            self._chains[overlay.name] = tuple(found.values())
        return self._chains[overlay.name]

    def mixins(self, overlay: Overlay) -> list[Overlay]:
        found = []
        for name in overlay.mixins:
            if name not in self._mixin_paths:
                self._missing(overlay, "mixins", name, self._mixins_folder, self._mixin_paths)
            elif mixin := self._file(name, self._mixin_paths[name]):
                found.append(mixin)
        return found

    def _parent(self, child: Overlay, seen: dict[str, Overlay]) -> Overlay | None:
        name = child.base or IMPLICIT_BASE
        if child.base in seen:
            cycle = list(seen)[list(seen).index(name) :]
            first = cycle.index(min(cycle))  # Said the same way from every recipe, so it is reported once.
            loop = " -> ".join([*cycle[first:], *cycle[: first + 1]])
            self._fault(seen[min(cycle)], "base", f"spec.base makes a cycle: {loop}. Remove one link.")
        elif child.base and name not in self._paths:
            self._missing(child, "base", name, self.overlays_folder, self._paths)
        elif name in self._paths and name not in seen:
            return self._file(name, self._paths[name])
        return None

    def _checked(self, names: Iterable[str]) -> list[Overlay]:
        found = [overlay for name in names if (overlay := self._file(name, self._paths[name]))]
        for overlay in found:
            chain = self.chain(overlay)
            for link in chain:
                self.mixins(link)
            for key in ("service", "accelerator"):
                setter = next((link for link in chain if key in link.criteria), overlay)
                if setter is not overlay:
                    message = (
                        f"spec.criteria.{key} is unset, but its ancestor {setter.name} sets it. Criteria are "
                        f"not inherited: add `{key}: {setter.criteria[key]}`."
                    )
                    self._fault(overlay, "criteria", message)
        return found

    def _file(self, name: str, path: str) -> Overlay | None:
        if path not in self._read:
            self._read[path] = None
            with self._faults.collect():
                self._read[path] = overlays.parse(name, folders.read(path), self._depth)
        return self._read[path]

    def _missing(self, overlay: Overlay, key: str, name: str, folder: str, known: Iterable[str]) -> None:
        if (folder, name) not in self._hints:  # A hint compares every name, so only the first few get one.
            self._hints[folder, name] = did_you_mean(name, known) if len(self._hints) < _MOST_HINTS else ""
        hint = self._hints[folder, name] or " Add that file, or correct the name."
        self._fault(overlay, key, f"spec.{key} names {name!r}, but {folder} has no {name}.yaml.{hint}")

    def _fault(self, overlay: Overlay, key: str, message: str) -> None:
        self._faults.add(Failed(message, file=overlay.path, line=overlay.lines[key]))


def _absent(path: str) -> bool:
    """Return whether nothing is there. What is there but unreadable is not absent."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
