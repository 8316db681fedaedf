"""Finds the values that somebody wrote for a chart, from which its variants start."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence, Set

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.charts import values
from steadyci.kwok.charts.variant import Seed
from steadyci.kwok.deploy.helm import set_values
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object

_MOST_EXAMPLES = 12
_IN_THE_CHART = ("ci/*.y*ml", "*values*.y*ml", "values/*.y*ml", "example*/**/*.y*ml", "samples/**/*.y*ml")
_ABOVE_THE_CHART = ("examples/*values*.y*ml", "examples/*/*values*.y*ml")
_LIMIT = 16 * files.MEGABYTE


def read(path: str) -> Object:
    """Helm merges the documents of one file."""
    found: Object = {}
    for document in kubeyaml.parse_all(files.read_bytes(path, _LIMIT, pipes=False), path):
        if not isinstance(document, dict):
            raise Failed("Expected `key: value` lines.", file=path)
        found = values.merged(found, values.plain(document))
    return found


def of_case(defaults: Object, paths: Sequence[str], settings: Sequence[str]) -> Seed:
    """Raise `Failed` if one of the files cannot be read."""
    given: Object = {}
    for path in paths:
        given = values.merged(given, read(path))
    fixed = dict(assignment for line in settings for assignment in set_values.assignments(line))
    for keys, value in fixed.items():
        given = values.with_value(given, keys, value)
    return Seed(values.merged(defaults, given), given, paths, settings, frozenset(fixed), is_of_case=True)


def examples(chart: str, defaults: Object, known_keys: Set[str], cases: Sequence[Seed]) -> list[Seed]:
    """Return the files beside a chart that hold values for it, and that no case uses by themselves."""
    taken = {os.path.realpath(seed.files[0]) for seed in cases if len(seed.files) == 1}
    taken.add(os.path.realpath(os.path.join(chart, "values.yaml")))
    found: list[Seed] = []
    for path in _files_beside(chart):
        if len(found) == _MOST_EXAMPLES:
            break
        if os.path.realpath(path) in taken:
            continue
        taken.add(os.path.realpath(path))
        with contextlib.suppress(Failed):  # It is something else, such as a template.
            given = read(path)
            if "apiVersion" not in given and len(given.keys() & known_keys) > 0.75 * len(given):
                found.append(Seed(values.merged(defaults, given), given, [path]))
    return found


def _files_beside(chart: str) -> Iterator[str]:
    """A repository's `examples` lie beside the chart, or beside the folder that holds its charts."""
    if not os.path.isdir(chart):
        return
    searches: list[tuple[str, Sequence[str]]] = [(chart, _IN_THE_CHART)]
    for above in ("..", "../.."):
        folder = os.path.relpath(os.path.join(chart, above))
        if not folder.startswith(os.pardir):
            searches.append((folder, _ABOVE_THE_CHART))
    for folder, patterns in searches:
        for pattern in patterns:
            found = glob.glob(os.path.join(glob.escape(folder), pattern), recursive=True)
            yield from sorted(map(os.path.normpath, filter(os.path.isfile, found)))
