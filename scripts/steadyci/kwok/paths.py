"""Paths in inputs that differ from case to case, such as `manifests/{recipe}.yaml`."""

import os
from collections.abc import Mapping
from typing import NamedTuple

PLACEHOLDERS = ("recipe", "deployer", "service", "accelerator")
KINDS_FILE = ".github/steadyci-kinds.yml"


def fill(pattern: str, words: Mapping[str, str]) -> str:
    for name, word in words.items():
        pattern = pattern.replace(f"{{{name}}}", word)
    return pattern


def locate(path: str, root: str) -> str:
    """Return the path as it is, unless it exists only under `root`."""
    path = os.path.expanduser(path)
    under_root = os.path.join(root, path)
    return under_root if not os.path.lexists(path) and os.path.lexists(under_root) else path


class NoBase(Exception):
    """This run has nothing before it to compare with. Its message continues "because"."""


class OldTree(NamedTuple):
    """`folder` holds the files of the checkout `top` as they were at the commit that messages call `name`.

    `new_files` are those that git tracks and that commit lacks. One that was renamed has its path of then.
    """

    name: str
    top: str
    folder: str
    new_files: Mapping[str, str] = {}

    def place(self, path: str) -> str:
        """Return where a path of the checkout was then. Nothing may be there."""
        relative = os.path.relpath(os.path.realpath(path), self.top)
        return "" if relative.split(os.sep)[0] == os.pardir else os.path.normpath(f"{self.folder}/{relative}")

    def earlier_place(self, path: str) -> str:
        """This is `place`, but for a file that was renamed since."""
        earlier_name = self.new_files.get(self._tracked_as(path))
        return os.path.join(self.folder, earlier_name) if earlier_name else self.place(path)

    def is_added(self, path: str) -> bool:
        """Return whether git tracks the file, and the commit has it under no name."""
        return self.new_files.get(self._tracked_as(path)) == ""

    def _tracked_as(self, path: str) -> str:
        place = self.place(path)
        return os.path.relpath(place, self.folder) if place else ""
