"""Reads a chart's Chart.yaml, for its name and its dependencies."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map
from steadyci.kwok.kube import kubeyaml


class ChartDependency(NamedTuple):
    name: str
    repository: str

    def local_folder(self, chart: str) -> str:
        """Return where a `file://` dependency lies, or nothing for any other."""
        if not self.repository.startswith("file://"):
            return ""
        return os.path.normpath(os.path.join(chart, self.repository.removeprefix("file://")))


def metadata(chart: str, name: str = "Chart.yaml") -> Fields:
    path = os.path.join(chart, name)
    found = next(iter(kubeyaml.parse_all(files.read_bytes(path), path)), Map())
    if not isinstance(found, Map):
        raise Failed("Expected `key: value` lines.", file=path, line=1)
    return Fields(found, path)


def dependencies(chart: str) -> list[ChartDependency]:
    """A chart of API version v1 lists them in requirements.yaml."""
    names = [
        name for name in ("Chart.yaml", "requirements.yaml") if os.path.isfile(os.path.join(chart, name))
    ]
    listed = (entry for name in names for entry in metadata(chart, name).sections("dependencies"))
    return [ChartDependency(entry.text("name"), entry.text("repository")) for entry in listed]


def local_charts(chart: str) -> list[str]:
    """Return the chart and the `file://` dependencies below it, each after those that it depends on."""
    found: dict[str, None] = {}

    def visit(folder: str, above: Sequence[str]) -> None:
        for dependency in dependencies(folder):
            if (inner := dependency.local_folder(folder)) and inner not in (*above, *found):
                visit(inner, [*above, inner])
        found[folder] = None

    visit(os.path.abspath(chart), [os.path.abspath(chart)])
    return list(found)
