"""Reads the values that somebody wrote for a chart, from which its variants start."""

from collections.abc import Sequence

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.chart import merged
from steadyci.kwok.charts import values
from steadyci.kwok.charts.variant import Seed
from steadyci.kwok.deploy.helm import set_values
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object

_LIMIT = 16 * files.MEGABYTE


def read(path: str) -> Object:
    """Helm merges the documents of one file."""
    found: Object = {}
    for document in kubeyaml.parse_all(files.read_bytes(path, _LIMIT, pipes=False), path):
        if not isinstance(document, dict):
            raise Failed("Expected `key: value` lines.", file=path)
        found = merged(found, values.plain(document))
    return found


def of_case(defaults: Object, paths: Sequence[str], settings: Sequence[str]) -> Seed:
    """Raise `Failed` if one of the files cannot be read."""
    given: Object = {}
    for path in paths:
        given = merged(given, read(path))
    fixed = dict(assignment for line in settings for assignment in set_values.assignments(line))
    for keys, value in fixed.items():
        given = values.with_value(given, keys, value)
    return Seed(merged(defaults, given), given, paths, settings, frozenset(fixed), is_of_case=True)
