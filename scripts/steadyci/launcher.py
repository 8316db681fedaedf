"""Runs a command from a checkout, installing a missing dependency at its first import.

This file uses only the standard library, and parses on old Pythons so that it can tell them so.
"""

import os
import sys
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder

LOCK = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "requirements.txt")
DEPENDENCIES = ("yaml", "requests", "backoff")
OLDEST_PYTHON = (3, 10)


def launch(command: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"steadyci needs Python 3.10 or later, and {sys.executable} is {sys.version.split()[0]}. "
            "Run it with a newer one; in a workflow, set STEADYCI_PYTHON to its path."
        )
    from steadyci import cli

    folder = _folder()
    if os.path.isdir(folder):
        sys.path.insert(1, folder)
    else:
        sys.meta_path.append(_Installer(folder))
    cli.run([command, *sys.argv[1:]])


def _folder() -> str:
    """Return one folder for each interpreter and lock file."""
    from steadyci.core.files import private_folder

    with open(LOCK, "rb") as lock:
        stamp = zlib.crc32(lock.read() + os.uname().machine.encode())
    return os.path.join(
        private_folder(os.environ), f"packages-{EXTENSION_SUFFIXES[0].split('.')[1]}-{stamp:08x}"
    )


class _Installer:
    """Last on `sys.meta_path`, so it is asked only for what this Python does not have."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in DEPENDENCIES:
            return None
        from steadyci.core import pip

        pip.install(
            LOCK, self._folder, os.environ, "our dependencies", "install PyYAML, requests and backoff"
        )
        sys.meta_path.remove(self)
        sys.path.insert(1, self._folder)
        return PathFinder.find_spec(name, [self._folder])
