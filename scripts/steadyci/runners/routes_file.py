"""Reads and checks the routes file. It is a stored format."""

import os

from steadyci.core import parse, yamlfile
from steadyci.core.errors import Failed, FaultList
from steadyci.core.fields import Fields
from steadyci.runners.routes import VERSION, PoolSettings, Route, Routes

_KEYS = ("version", "pools")
_POOL_KEYS = ("routes", "stall-after", "spill-after")


def read(path: str) -> Routes:
    if not os.path.lexists(path):
        raise Failed(
            "There is no such routes file. Check the repository out first, or correct the input routes.",
            file=path,
        )
    top = Fields.read(path)
    version = top.version(VERSION)
    top.check_keys(_KEYS)
    pools = top.section("pools")
    if not pools.data:
        raise top.fault("pools", "is empty. Name a pool under it, and list the pool's runner labels.")
    faults, found, settings = FaultList(), {}, {}
    for name in pools.data:
        with faults.collect():
            if not isinstance(name, str):
                raise pools.fault(name, f"has {yamlfile.describe(name)} for a name. Put the name in quotes.")
            if not isinstance(pools.data[name], yamlfile.Map):
                found[name] = _routes(pools, name)
            elif version == 1:
                raise pools.fault(
                    name, "must list at least one route. To give it settings, set `version: 2`."
                )
            else:
                settings[name] = _settings(pools.section(name))
                found[name] = _routes(pools.section(name), "routes")
    faults.raise_any()
    return Routes(found, path, top.data.line_of("pools"), settings)


def _settings(pool: Fields) -> PoolSettings:
    pool.check_keys(_POOL_KEYS)
    return PoolSettings(_duration(pool, "stall-after"), _duration(pool, "spill-after"))


def _duration(pool: Fields, key: str) -> float | None:
    value = pool.data.get(key)
    try:
        return None if value is None else parse.positive_duration(str(value))
    except ValueError as error:
        raise pool.fault(key, f"holds {yamlfile.describe(value)}: {error}.") from None


def _routes(parent: Fields, key: str) -> list[Route]:
    listed = parent.data.get(key)
    if not isinstance(listed, yamlfile.Seq) or not listed:
        raise parent.fault(key, "must list at least one route. Start each with `- `.")
    routes: list[Route] = []
    for value, line in zip(listed, listed.lines, strict=True):
        labels = value if isinstance(value, list) and value else [value]
        route = Route(tuple(str(label).strip() for label in labels))
        problem = next(filter(None, map(_unusable, labels)), "")
        if not problem and any(route.name == each.name for each in routes):
            problem = f"lists {route.name} twice. Keep one."
        if problem:
            raise Failed(f"{parent.prefix}{key} {problem}", file=parent.path, line=line)
        routes.append(route)
    return routes


def _unusable(label: object) -> str:
    if isinstance(label, dict) and "group" in label:
        return (
            "holds a runner group, but GitHub does not say which group a job waits for. Give the group's "
            "runners a label that no others have, and list that label."
        )
    if not isinstance(label, str):
        return f"holds {yamlfile.describe(label)}. A route is a label or a list of labels; quote a number."
    if not label.strip() or not label.strip().isprintable():
        return "holds an empty or unprintable label. Correct it."
    if "," in label:
        return f"holds {label!r}, but a label has no comma. Write several labels as [one, two]."
    if "${{" in label:
        return f"holds the expression {label!r}, which nothing evaluates here. Write the label itself."
    return ""
