"""Reads a repository's own files for the suggestions. A file that cannot be read earns none."""

import contextlib
import os
from collections.abc import Iterator

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.kube import kubeyaml

_NOT_OURS = {"node_modules", "vendor", "third_party", "testdata", "fixtures", "site-packages"}
YAML = (".yaml", ".yml")


def walk(root: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk the repository's own folders in order."""
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _NOT_OURS)
        yield folder, inner, sorted(names)


def text_of(path: str) -> str:
    with contextlib.suppress(Failed):
        return files.read_text(path, pipes=False).replace("\r\n", "\n")
    return ""


def mappings_in(path: str) -> list[dict[str, object]]:
    """Return a YAML file's documents, as far as they are mappings."""
    with contextlib.suppress(Failed):
        documents = kubeyaml.parse_all(files.read_bytes(path, pipes=False), path)
        return [document for document in documents if isinstance(document, dict)]
    return []
