"""A variant: values that somebody wrote, and some that we made up on top of them."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from steadyci.kwok.charts import values
from steadyci.kwok.charts.values import ValuePath
from steadyci.kwok.kube.objects import Object

MADE_UP = re.compile("(?i)made[-_]up")  # Every name that we make up holds this.


@dataclass(frozen=True, eq=False)
class Seed:
    """Values that somebody wrote: the chart's defaults, a case's, or an example's.

    `given` is what its `files` and the lines of `set` hold, and `values` is that over the defaults. `fixed`
    has the paths in those lines, which lie over all that we make up.
    """

    values: Object
    given: Object = field(default_factory=dict)
    files: Sequence[str] = ()
    settings: Sequence[str] = ()
    fixed: frozenset[ValuePath] = frozenset()
    is_of_case: bool = False


@dataclass(frozen=True)
class Change:
    """One value that we made up, as JSON. With no path, it is an API that the cluster is said to serve.

    `is_sure` says that the chart surely takes a value of this shape. It may also take `other_shapes`.
    """

    path: ValuePath
    text: str
    is_sure: bool = True
    other_shapes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def value(self) -> Any:
        return json.loads(self.text)


class Variant(NamedTuple):
    seed: Seed
    changes: tuple[Change, ...] = ()

    @classmethod
    def of(cls, seed: Seed, changes: Iterable[Change]) -> "Variant":
        """A value comes before those that lie in it."""
        ordered = sorted(set(changes), key=lambda change: (len(change.path), str(change.path), change.text))
        return cls(seed, tuple(ordered))

    @property
    def is_sure(self) -> bool:
        return all(change.is_sure for change in self.changes)

    @property
    def apis(self) -> frozenset[str]:
        return frozenset(change.value for change in self.changes if not change.path)

    @property
    def values(self) -> Object:
        found = self.seed.values
        for change in self.changes:
            if change.path:
                found = values.with_value(found, change.path, change.value)
        return found

    @property
    def flags(self) -> list[str]:
        """Return Helm's flags for the values that we made up. They hold none of the user's."""
        changed = self.values
        paths = dict.fromkeys(self._settable(change.path) for change in self.changes if change.path)
        flags = []
        for path in paths:
            if not any(path[:length] in paths for length in range(len(path))):
                text = json.dumps(values.value_at(changed, path), separators=(",", ":"))
                flags += [
                    "--set" if text in ("true", "false") else "--set-json",
                    f"{values.spelt(path)}={text}",
                ]
        return flags

    def _settable(self, path: ValuePath) -> ValuePath:
        """Helm changes an item of a list that a values file gives, but replaces a list of the defaults."""
        for length, key in enumerate(path):
            if isinstance(key, int) and values.value_at(self.seed.given, path[:length]) is None:
                return path[:length]
        return path
