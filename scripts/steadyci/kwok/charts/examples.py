"""Finds the example values files beside a chart, which reach blocks that no made-up value would."""

import contextlib
import fnmatch
import os
from collections.abc import Iterator, Sequence
from typing import Any

from steadyci.core.errors import Failed
from steadyci.kwok.chart import merged
from steadyci.kwok.charts import seeds, values
from steadyci.kwok.charts.reading import ReadChart
from steadyci.kwok.charts.templates.usage import Role
from steadyci.kwok.charts.values import ValuePath
from steadyci.kwok.charts.variant import Seed

_MOST_TAKEN = 12  # From the chart's own folder, and again from around it.
_MOST_READ = 200
_LEVELS_UP = 2
_LEVELS_DOWN = 3
_LEAST_KNOWN = 0.8  # With a smaller share of known values, a file is for another chart or another version.
_FOLDERS_OF_VALUES = ("ci", "values", "example", "examples", "samples")
_NEVER_ENTERED = ("templates", "crds", "node_modules", "vendor")


def find(folder: str, chart: ReadChart, cases: Sequence[Seed]) -> list[Seed]:
    """`folder` is the chart's. A file that is all of a case's values is left out."""
    if not os.path.isdir(folder):
        return []
    taken = {os.path.realpath(seed.files[0]) for seed in cases if len(seed.files) == 1}
    taken.add(os.path.realpath(os.path.join(folder, "values.yaml")))
    found: list[Seed] = []
    for paths in (_values_files(folder, is_chart=True), _values_files(_above(folder), is_chart=False)):
        new = [path for path in paths if os.path.realpath(path) not in taken][:_MOST_READ]
        taken.update(map(os.path.realpath, new))
        found += _most_varied(list(_fitting(new, chart)), [*cases, *found], chart)
    return found


def _above(folder: str) -> str:
    """A repository's examples lie beside the chart, or beside the folder that holds its charts."""
    above = os.path.relpath(folder)
    if above.startswith(os.pardir):
        return folder
    for _ in range(_LEVELS_UP):
        above = os.path.dirname(above)
    return above or "."


def _values_files(top: str, *, is_chart: bool) -> Iterator[str]:
    """Another chart's folder is passed over, and so is the chart's own unless it is `top`."""
    for folder, inner, names in os.walk(top):
        steps = os.path.relpath(folder, top).split(os.sep)
        if "Chart.yaml" in names and not (is_chart and folder == top):
            inner.clear()
            continue
        inner[:] = sorted(name for name in inner if name not in _NEVER_ENTERED and name != ".git")
        if len(steps) >= _LEVELS_DOWN:
            inner.clear()
        pattern = "*.y*ml" if is_chart and steps[0] in _FOLDERS_OF_VALUES else "*values*.y*ml"
        yield from (os.path.normpath(f"{folder}/{name}") for name in sorted(fnmatch.filter(names, pattern)))


def _fitting(paths: Sequence[str], chart: ReadChart) -> Iterator[Seed]:
    others = chart.source.others_keys
    for path in paths:
        with contextlib.suppress(Failed):  # It is something else, such as a template.
            given = seeds.read(path)
            own = [leaf for leaf, _ in _leaves(given, ()) if leaf and leaf[0] not in others]
            known = sum(_is_known(leaf, chart) for leaf in own)
            if own and "apiVersion" not in given and known >= _LEAST_KNOWN * len(own):
                yield Seed(merged(chart.defaults, given), given, [path])


def _is_known(path: ValuePath, chart: ReadChart) -> bool:
    used = chart.usage.values
    if values.has_path(chart.defaults, path) or used.at(path).uses or used.at(path).inner:
        return True
    # A chart that hashes all of its values does not thereby know every key.
    roles = (used.at(path[:length]).roles for length in range(1, len(path)))
    return any(found - {Role.TESTED, Role.PROBED, Role.DEFAULTED, Role.RANGED} for found in roles)


def _leaves(value: Any, path: ValuePath) -> Iterator[tuple[ValuePath, Any]]:
    """Every item of a list counts as its first."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _leaves(item, (*path, 0))
    else:
        yield path, value


def _most_varied(candidates: list[Seed], chosen: Sequence[Seed], chart: ReadChart) -> list[Seed]:
    """Where there are too many, take each time the one that sets the most that none before it did."""
    if len(candidates) <= _MOST_TAKEN:
        return candidates
    traits = {seed: _traits(seed, chart) for seed in candidates}
    seen = {trait for seed in chosen for trait in _traits(seed, chart)}
    found = []
    for _ in range(_MOST_TAKEN):
        best = max(traits, key=lambda seed: len(traits[seed] - seen))
        seen |= traits.pop(best)
        found.append(best)
    return found


def _traits(seed: Seed, chart: ReadChart) -> set[tuple[ValuePath, str]]:
    """Two values differ only if a template may tell them apart."""
    found = set()
    for path, value in _leaves(seed.given, ()):
        is_compared = Role.COMPARED in chart.usage.values.at(path).roles
        found.add((path, str(value if is_compared else bool(value))))
    return found
