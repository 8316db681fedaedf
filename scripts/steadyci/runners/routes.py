"""Each pool's routes, which are interchangeable `runs-on` values in order of preference."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from steadyci.core import files, plain_yaml
from steadyci.core.errors import Failed
from steadyci.core.text import did_you_mean, join_some
from steadyci.github.model import queue_name

VERSION = 2  # Version 1 has no settings for a pool.
VERSIONS = ("1", "2")


class Route(NamedTuple):
    labels: tuple[str, ...]

    @property
    def name(self) -> str:
        return queue_name(self.labels)


class PoolSettings(NamedTuple):
    """Both are seconds, or None where the file does not say."""

    stall_after: float | None = None
    spill_after: float | None = None


class Routes(NamedTuple):
    """`line` is that of `pools`."""

    pools: dict[str, list[Route]]
    path: str
    line: int
    settings: Mapping[str, PoolSettings] = {}

    @property
    def by_name(self) -> dict[str, Route]:
        return {route.name: route for routes in self.pools.values() for route in routes}

    def pool(self, name: str) -> list[Route]:
        if name not in self.pools:
            raise self._unknown(f"There is no pool {name!r}.", name, self.pools)
        return self.pools[name]

    def find(self, text: str, source: str, pool: str = "") -> Route:
        """Return the route that an input names: by all its labels joined with `+`, or by a unique one."""
        known = {route.name: route for route in self.pools[pool]} if pool else self.by_name
        parts = {part.strip().lower() for part in text.split("+")}
        fitting = [name for name in known if parts <= set(name.split("+"))]
        fitting = [name for name in fitting if parts == set(name.split("+"))] or fitting
        if len(fitting) == 1:
            return known[fitting[0]]
        of_pool = f" of pool {pool}" if pool else ""
        problem = "fits several routes" if fitting else f"is no route{of_pool}"
        raise self._unknown(f"Input {source} names {text!r}, which {problem}.", text, fitting or known)

    def alternatives(self, name: str, troubled: Collection[str]) -> set[str]:
        """Return the routes that would take this one's traffic. It is empty if some pool has none."""
        without = {*troubled, name}
        choices = self.choices(without)
        taking = (choices[pool] for pool in self._pools_with(name))
        return {route.name for route in taking if route} if self.has_way_around(name, without) else set()

    def choices(self, troubled: Collection[str]) -> dict[str, Route | None]:
        """Return each pool's first route that is not stalled or drained."""
        return {
            pool: next((route for route in routes if route.name not in troubled), None)
            for pool, routes in self.pools.items()
        }

    def has_way_around(self, name: str, troubled: Collection[str]) -> bool:
        """A job does not say which pool it came from, so every pool with this route must have another."""
        choices = self.choices(troubled)
        pools = self._pools_with(name)
        return bool(pools) and all(choices[pool] for pool in pools)

    def stall_after(self, name: str, default: float) -> float:
        """Where several pools share a route, the most patient one decides."""
        return max((pool.stall_after or default for pool in self._settings_of(name)), default=default)

    def spill_after(self, name: str) -> float | None:
        """Return None unless every pool with this route has opted in."""
        waits = [pool.spill_after or 0 for pool in self._settings_of(name)]
        return max(waits) if waits and all(waits) else None

    def _pools_with(self, name: str) -> list[str]:
        return [pool for pool, routes in self.pools.items() if any(route.name == name for route in routes)]

    def _settings_of(self, name: str) -> list[PoolSettings]:
        return [self.settings.get(pool, PoolSettings()) for pool in self._pools_with(name)]

    def _unknown(self, problem: str, word: str, known: Iterable[str]) -> Failed:
        message = f"{problem}{did_you_mean(word.lower(), known)} Use one of: {join_some(known)}."
        return Failed(message, file=self.path, line=self.line)


def read_plain(path: str) -> Routes:
    """Read the file without PyYAML, or raise ValueError. It checks only what picking a route depends on."""
    top = plain_yaml.parse(files.read_text(path))
    pools = top.get("pools") if isinstance(top, dict) and top.get("version") in VERSIONS else None
    if isinstance(pools, dict):
        pools = {name: pool.get("routes") if isinstance(pool, dict) else pool for name, pool in pools.items()}
    if not isinstance(pools, dict) or not all(pool and isinstance(pool, list) for pool in pools.values()):
        raise ValueError("it lists no pools")
    return Routes(
        {name: [_plain_route(value) for value in listed] for name, listed in pools.items()}, path, 1
    )


def _plain_route(value: Any) -> Route:
    labels = value if isinstance(value, list) and value else [value]
    if not all(isinstance(label, str) and label.strip() for label in labels):
        raise ValueError("a route is neither a label nor a list of labels")
    return Route(tuple(label.strip() for label in labels))
