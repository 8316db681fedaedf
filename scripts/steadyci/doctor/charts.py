"""Finds a repository's own Helm charts that can be installed."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok import chart_metadata

_NOT_OURS = {"node_modules", "vendor", "third_party", "testdata", "fixtures", "site-packages"}
_OTHER_KIND = re.compile(r"(?m)^kind: *(?!.*CustomResourceDefinition)\S")
ASKS_FOR_GPUS = re.compile(r"""(?m)^[^#\n]*nvidia\.com/gpu["']?\s*:\s*["']?[1-9]""")


class OwnChart(NamedTuple):
    """`folder` is relative to the repository. `asks_for_gpus` is true if its default values surely do."""

    name: str
    folder: str
    asks_for_gpus: bool


def walk(root: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk the repository's own folders in order."""
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _NOT_OURS)
        yield folder, inner, sorted(names)


def find(root: str) -> Iterator[OwnChart]:
    for folder, inner, names in walk(root):
        if "Chart.yaml" not in names:
            continue
        inner[:] = [name for name in inner if name not in ("charts", "templates")]
        with contextlib.suppress(Failed):  # It may be a template from which a build makes the chart.
            fields = chart_metadata.metadata(folder)
            if fields.text("type") == "library":
                continue
            if not chart_metadata.dependencies(folder) and not _may_have_pods(folder):
                continue
            values = files.read_text(os.path.join(folder, "values.yaml")) if "values.yaml" in names else ""
            relative = os.path.relpath(folder, root)
            yield OwnChart(fields.text("name") or relative, relative, bool(ASKS_FOR_GPUS.search(values)))


def _may_have_pods(folder: str) -> bool:
    """A chart of CustomResourceDefinitions alone has nothing to schedule."""
    paths = glob.iglob(os.path.join(glob.escape(folder), "templates", "**", "*.*"), recursive=True)
    return any(_OTHER_KIND.search(text_of(path)) for path in paths)


def text_of(path: str) -> str:
    """Return nothing for a file that cannot be read, which then earns no suggestion."""
    with contextlib.suppress(Failed):
        return files.read_text(path, pipes=False)
    return ""
