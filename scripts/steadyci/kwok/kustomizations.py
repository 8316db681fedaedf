"""What can be known of a kustomization without kustomize: where it is, and which files it reads."""

import contextlib
import os
from collections.abc import Iterator

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.kube import kubeyaml

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def folder_of(path: str) -> str:
    """Return the kustomization's folder, if the path is one or its file."""
    folder = path
    if os.path.basename(path) in NAMES:
        folder = os.path.dirname(path) or "."
    return folder if _file_in(folder) else ""


def named_by(folder: str) -> set[str]:
    """Return the real paths that it names, at any depth. Some may be gone, or be no paths at all."""
    found: set[str] = set()
    queue = [os.path.realpath(folder)]
    while queue:
        folder = queue.pop()
        for text in _texts(_read(folder)):
            written = text.rpartition("=")[2]  # A generator's file may have a key before it.
            path = os.path.realpath(os.path.join(folder, written))
            if path not in found and (written.startswith("..") or (written and os.path.exists(path))):
                found.add(path)
                if _file_in(path):
                    queue.append(path)
    return found


def has_charts(folder: str) -> bool:
    """Return whether it, or a kustomization that it takes in, renders a Helm chart."""
    documents = (
        document for path in (folder, *named_by(folder)) if _file_in(path) for document in _read(path)
    )
    return any(isinstance(document, dict) and "helmCharts" in document for document in documents)


def _file_in(folder: str) -> str:
    return next((path for name in NAMES if os.path.isfile(path := os.path.join(folder, name))), "")


def _read(folder: str) -> list[object]:
    path = _file_in(folder)
    with contextlib.suppress(Failed):  # Building it says what is wrong.
        return kubeyaml.parse_all(files.read_bytes(path), path)
    return []


def _texts(value: object) -> Iterator[str]:
    """Yield what may be a path. An absolute one is a place in an object, since kustomize reads none."""
    if isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) and value.isprintable() and not value.rpartition("=")[2].startswith("/"):
        yield value
