"""Finds the values files that a repository has for a chart."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from steadyci.doctor import tree

_BESIDE_THE_CHART = ("*values*", "values/*", "example*/*", "example*/*/*values*", "env*/*values*")
_ELSEWHERE = ("example*/*values*", "example*/*/*values*", "values/*", "values/*/*")
_NOT_VALUES = {"apiVersion", "sops", "$schema"}


class ValuesFile(NamedTuple):
    path: str
    values: Mapping[str, object]


def of_chart_testing(chart: str) -> list[ValuesFile]:
    """kwok-test takes these by itself."""
    return [ValuesFile(path, values_in(path)) for path in _matches(chart, "ci/*-values")]


def offered(chart: str, root: str, keys: Set[str]) -> Iterator[ValuesFile]:
    """`keys` are the chart's top ones. A file that sets others is another chart's, or is no values file."""
    own = [path for pattern in _BESIDE_THE_CHART for path in _matches(chart, pattern)]
    others = []
    for folder in (os.path.dirname(os.path.abspath(chart)), root):
        if not os.path.relpath(folder, root).startswith(os.pardir):
            others += [path for pattern in _ELSEWHERE for path in _matches(folder, pattern)]
    seen = {os.path.realpath(os.path.join(chart, "values.yaml"))}
    for path in (*own, *others):
        is_of_a_chart = os.path.exists(os.path.join(os.path.dirname(path), "Chart.yaml"))
        if os.path.realpath(path) in seen or (
            is_of_a_chart and not os.path.samefile(os.path.dirname(path), chart)
        ):
            continue
        seen.add(os.path.realpath(path))
        values = values_in(path)
        if not values or _NOT_VALUES & values.keys() or re.search(r"[,*?\[]", os.path.relpath(path, root)):
            continue
        is_its_own = values.keys() & keys if path in own else values.keys() <= keys
        if is_its_own:
            yield ValuesFile(path, values)


def values_in(path: str) -> Mapping[str, object]:
    return next(iter(tree.mappings_in(path)), {})


def _matches(folder: str, pattern: str) -> list[str]:
    found = glob.glob(os.path.join(glob.escape(folder), f"{pattern}.y*ml"))
    return sorted(path for path in found if path.endswith(tree.YAML))
