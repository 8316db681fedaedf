"""Finds the values that do nothing, by what the templates read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from steadyci.core.text import did_you_mean
from steadyci.kwok.charts import values
from steadyci.kwok.charts.making import samples
from steadyci.kwok.charts.making.solver import real_path
from steadyci.kwok.charts.reading import ReadChart
from steadyci.kwok.charts.source import SCHEMA, VALUES
from steadyci.kwok.charts.templates.usage import Role, Use
from steadyci.kwok.charts.values import ANY, ValuePath, spelt, value_at
from steadyci.kwok.charts.variant import Seed
from steadyci.kwok.kube.objects import Object, as_mapping

# For these a zero is a wish, where for a port or a count of GPUs it only means "unset".
_ZERO_MATTERS = re.compile(r"(?i)^(?:replicas|replicaCount|backoffLimit|maxSurge|maxUnavailable)$")


class IdleValue(NamedTuple):
    """`trouble` and `path` identify it. `trouble` is a few words for a list."""

    trouble: str
    path: ValuePath
    sentence: str


def find(chart: ReadChart, cases: Sequence[Seed]) -> list[IdleValue]:
    found: list[IdleValue] = []
    for seed in cases:
        found += _unread(chart, seed.given, "Your values set")
        found += _swallowed_as_given(chart, seed)
    anchored = _anchored_keys(chart.source.text(VALUES))
    offered = _unread(chart, chart.defaults, f"The chart's {VALUES} offers")
    found += [idle for idle in offered if anchored.isdisjoint(idle.path)]
    found += [*_always_swallowed(chart), *_misspelt(chart), *_closed_mappings(chart, (), chart.defaults)]
    first: dict[tuple[str, ValuePath], IdleValue] = {}
    for idle in found:
        first.setdefault((idle.trouble, idle.path), idle)
    return list(first.values())


def _anchored_keys(text: str) -> set[str]:
    """Such a value is there to be repeated elsewhere in the file."""
    anchored: set[str] = set()
    holders: list[tuple[int, str]] = []
    for indent, key, anchor in re.findall(r"""(?m)^([ -]*)["']?([^\s#"':]+)["']?:[ \t]*(&?)""", text):
        holders = [*(holder for holder in holders if holder[0] < len(indent)), (len(indent), key)]
        if anchor:
            anchored.update(name for _, name in holders[-2:])
    return anchored


def _unread(chart: ReadChart, written: Object, lead: str) -> Iterator[IdleValue]:
    others = chart.source.others_keys
    for key, value in written.items():
        if key not in others:
            yield from _unread_at(chart, (key,), value, lead)


def _unread_at(chart: ReadChart, path: ValuePath, value: Any, lead: str) -> Iterator[IdleValue]:
    all_used = chart.usage.values
    if all_used.is_read_whole(path) or (value is None and not values.has_path(chart.defaults, path)):
        return
    used, around = all_used.at(path), all_used.at(path[:-1])
    if not (used.uses or used.inner):
        if not around.roles & {Role.RANGED, Role.RANGED_WITH_KEYS}:
            hint = did_you_mean(str(path[-1]), (key for key in around.inner if isinstance(key, str)))
            yield IdleValue("is never read", path, f"{lead} {spelt(path)}, which no template reads.{hint}")
    elif used.roles == {Role.TESTED} and not used.inner and (isinstance(value, list) or value == {}):
        said = f"{lead} {spelt(path)}, but the templates only test whether it is empty, and never use it."
        yield IdleValue("is never read", path, said)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _unread_at(chart, (*path, key), inner, lead)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unread_at(chart, (*path, index), item, lead)


def _swallowing(chart: ReadChart) -> Iterator[tuple[Use, Any]]:
    """Yield each `default` that replaces a zero, with what it gives. A template that asks first is right."""
    for use in chart.usage.values.all_uses():
        if use.role is Role.DEFAULTED and use.path and use.file:
            fallbacks = [*use.other.constants, *(value_at(chart.defaults, path) for path in use.other.paths)]
            asks_first = chart.usage.values.at(use.path).roles & {Role.PROBED, Role.COMPARED}
            if fallbacks and fallbacks[0] and isinstance(fallbacks[0], int | str) and not asks_first:
                yield use, fallbacks[0]


def _swallowed(use: Use, path: ValuePath, zero: object, fallback: object) -> IdleValue:
    zero, fallback = str(zero).lower(), str(fallback).lower() if isinstance(fallback, bool) else fallback
    said = f"With {spelt(path)} set to {zero}, {use.file} uses {fallback}"
    why = f"since `default` takes {zero} for empty"
    cure = f"Put the default in {VALUES} alone, or ask with hasKey."
    return IdleValue(f"cannot be {zero}", path, f"{said}, {why}. {cure}")


def _swallowed_as_given(chart: ReadChart, seed: Seed) -> Iterator[IdleValue]:
    for use, fallback in _swallowing(chart):
        for path in _all_paths(use.path, seed.given):
            zero = value_at(seed.given, path)
            is_zero = zero == 0 and isinstance(zero, bool) == isinstance(fallback, bool)
            is_the_charts_own = value_at(chart.defaults, path) == 0  # Then it stands for "unset".
            if is_zero and not is_the_charts_own and str(fallback) != "0":
                yield _swallowed(use, path, zero, fallback)


def _all_paths(path: ValuePath, given: Any) -> list[ValuePath]:
    if ANY not in path:
        return [path]
    outer, inner = path[: path.index(ANY)], path[path.index(ANY) + 1 :]
    collection = value_at(given, outer)
    keys = range(len(collection)) if isinstance(collection, list) else as_mapping(collection)
    return [found for key in keys for found in _all_paths((*outer, key, *inner), given)]


def _always_swallowed(chart: ReadChart) -> Iterator[IdleValue]:
    for use, fallback in _swallowing(chart):
        path = real_path(use.path, chart.defaults)
        if fallback is True:
            yield _swallowed(use, path, False, fallback)
        elif isinstance(fallback, int) and _ZERO_MATTERS.match(str(path[-1])):
            yield _swallowed(use, path, 0, fallback)


def _misspelt(chart: ReadChart) -> Iterator[IdleValue]:
    """Only the case of a letter may differ, and the template must not fall back from one to the other."""
    for use in chart.usage.values.all_uses():
        siblings = as_mapping(value_at(chart.defaults, use.path[:-1]))
        if not use.path or use.path[-1] in siblings or not use.file:
            continue
        for key in siblings:
            meant = (*use.path[:-1], key)
            roles = chart.usage.values.at(meant).roles | chart.usage.values.at(use.path).roles
            if key.lower() == str(use.path[-1]).lower() and Role.DEFAULTED not in roles:
                said = f"{use.file} reads {spelt(use.path)}, which {VALUES} spells {key}."
                yield IdleValue("is misspelt", use.path, said)


def _closed_mappings(chart: ReadChart, path: ValuePath, value: Any) -> Iterator[IdleValue]:
    for key, inner in as_mapping(value).items():
        yield from _closed_mappings(chart, (*path, key), inner)
    is_for_keys = value == {} and path and samples.usual_shapes(path[-1])
    if is_for_keys and chart.schema.at(path).takes_no_key and chart.usage.values.at(path).uses:
        said = f"The chart's {SCHEMA} allows no key in {spelt(path)}, so it can only be empty."
        yield IdleValue("can only be empty", path, f"{said} Set additionalProperties there.")
