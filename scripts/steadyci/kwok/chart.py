"""Finds a Helm chart and its values files, without Helm."""

import glob
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.core.text import join_some
from steadyci.kwok import paths

_VALUES_LIMIT = 16 * files.MEGABYTE  # Helm refuses a chart with a file of even a third of this.


class ChartSettings(NamedTuple):
    """`chart` is empty when something else is deployed."""

    chart: str = ""
    values: Sequence[str] = ()

    def check(self) -> None:
        if self.values and not self.chart:
            raise Failed("Input values is for a chart. Set chart too, or leave values out.")

    def located(self, root: str) -> "ChartSettings":
        """Check the two inputs, and return them with the chart's real place."""
        self.check()
        if not self.chart:
            return self
        return self._replace(chart=locate(self.chart, root))

    def cases(self, subject: str, service: str, accelerator: str, root: str) -> dict[str, tuple[str, str]]:
        """Return each case's name, with its values file's label and path. A plan and its test share these."""
        if not self.chart:
            return {subject: ("", "")}
        words = {"recipe": subject, "service": service, "accelerator": accelerator}
        found = values_files(self.chart, self.values, root, words)
        return {f"{subject}:{label}" if label else subject: (label, path) for label, path in found.items()}


def merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Lay values over others as Helm does: mappings are merged, and anything else is replaced."""
    result = dict(lower)
    for key, value in upper.items():
        both_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_mappings else value
    return result


def is_remote(chart: str) -> bool:
    return chart.startswith(("oci://", "https://", "http://"))


def is_chart(path: str) -> bool:
    """Any file is taken for an archive."""
    return os.path.isfile(path) or os.path.isfile(os.path.join(path, "Chart.yaml"))


def locate(chart: str, root: str) -> str:
    """Return the chart's folder, archive or address."""
    if is_remote(chart):
        return chart
    path = paths.locate(chart, root)
    if os.path.basename(path) == "Chart.yaml":
        path = os.path.dirname(path) or "."
    if is_chart(path):
        return os.path.normpath(path)
    near = sorted(
        os.path.dirname(found) for depth in range(4) for found in glob.glob("*/" * depth + "Chart.yaml")
    )
    problem = "which holds no Chart.yaml" if os.path.isdir(path) else "which does not exist"
    fix = (
        f"The charts here: {join_some(folder or '.' for folder in near)}."
        if near
        else "Check out the repository first."
    )
    raise Failed(f"Input chart is {chart!r}, {problem}. {fix}")


def values_files(chart: str, patterns: Sequence[str], root: str, words: Mapping[str, str]) -> dict[str, str]:
    """Return each values file by its label.

    With no files there is one case, whose label and path are empty.
    """
    if patterns:
        found = [path for pattern in patterns for path in matches(paths.fill(pattern, words), chart, root)]
    elif os.path.isfile(chart):
        found = [os.path.join(chart, name) for name in packed_values(chart)]
    else:  # Helm's chart-testing looks for the same files.
        found = sorted(glob.glob(os.path.join(glob.escape(chart), "ci", "*-values.y*ml")))
    found = list(dict.fromkeys(map(os.path.normpath, found)))
    names = [os.path.basename(path) for path in found]
    labels = names if len(set(names)) == len(names) else [os.path.relpath(path) for path in found]
    return dict(zip(labels, found, strict=True)) or {"": ""}


def packed_values(archive: str) -> dict[str, bytes]:
    """Return what each of an archive's `ci/*-values.yaml` holds, by its path in the chart."""
    import tarfile  # It brings every compression library, and would slow kwok-classify down by a twentieth.

    try:
        with tarfile.open(archive) as packed:
            named = (
                (member, re.fullmatch(r"[^/]+/(ci/[^/]*-values\.ya?ml)", member.name)) for member in packed
            )
            opened = (
                (name[1], packed.extractfile(member)) for member, name in named if name and member.isfile()
            )
            return dict(sorted((name, file.read(_VALUES_LIMIT)) for name, file in opened if file))
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        raise Failed(
            "This is no chart archive, or it is damaged. Run `helm package` again.", file=archive
        ) from None


def matches(pattern: str, chart: str, root: str, name: str = "values") -> list[str]:
    """Return the files that one item of the input `name` stands for."""
    for folder in ("", root, chart):
        if found := _matches_below(folder, pattern):
            return found
    raise Failed(f"Input {name} names {pattern!r}, which matches no file. Correct it, or leave it out.")


def old_matches(pattern: str, chart: str, root: str, tree: paths.OldTree) -> list[str]:
    """Return the files that an item of `base-values` stood for in the old commit.

    A file that git does not track, such as one that a step made, serves both versions.
    """
    folder = next((folder for folder in ("", root, chart) if _matches_below(folder, pattern)), "")
    by_old_place = {}
    if old_pattern := tree.place(os.path.join(folder, os.path.expanduser(pattern))):
        for path in _matches_below(tree.folder, os.path.relpath(old_pattern, tree.folder)):
            by_old_place[os.path.normpath(path)] = path
    for path in _matches_below(folder, pattern):
        if not tree.is_added(path):
            place = tree.earlier_place(path)
            by_old_place.setdefault(place or path, place if os.path.isfile(place) else path)
    return [by_old_place[place] for place in sorted(by_old_place)]


def _matches_below(folder: str, pattern: str) -> list[str]:
    path = os.path.join(folder, os.path.expanduser(pattern))
    if os.path.isdir(path):
        found = glob.glob(os.path.join(glob.escape(path), "*.y*ml"))
    elif os.path.lexists(path):
        found = [path]
    else:
        found = glob.glob(os.path.join(glob.escape(folder), pattern), recursive=True)
    return sorted(match for match in found if not os.path.isdir(match))
