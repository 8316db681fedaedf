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
NEWER_PYTHONS = ("python3.14", "python3.13", "python3.12", "python3.11", "python3.10")


def launch(command: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        if not os.environ.get("STEADYCI_PYTHON"):
            _hand_over_to_newer_python()
        sys.exit(
            f"steadyci needs Python 3.10 or later, and {sys.executable} is {sys.version.split()[0]}. "
            "Install a newer one on PATH, such as python3.12, or set STEADYCI_PYTHON to its path."
        )
    from steadyci import cli

    folder = _folder()
    if os.path.isdir(folder):
        sys.path.insert(1, folder)
    else:
        sys.meta_path.append(_Installer(folder))
    cli.run([command, *sys.argv[1:]])


def _hand_over_to_newer_python() -> None:
    """Return only if PATH has none. Each is tried first, since a name may be pyenv's shim for nothing."""
    import shutil
    import subprocess

    check = f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    for python in filter(None, map(shutil.which, NEWER_PYTHONS)):
        if subprocess.call([python, "-I", "-c", check], stderr=subprocess.DEVNULL) == 0:
            isolation = ["-I"] if sys.flags.isolated else []
            os.execv(python, [python, *isolation, *sys.argv])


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
