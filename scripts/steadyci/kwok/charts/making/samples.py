"""Makes up one value, from its key's usual meaning and from what the templates do with it."""

import functools
import json
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.charts.making.schema import Schema
from steadyci.kwok.charts.templates.usage import READ_WHOLE, Role, UsedValue
from steadyci.kwok.charts.values import ANY, ValuePath, has_path, plain
from steadyci.kwok.charts.variant import Change
from steadyci.kwok.kube.objects import Object

WORD = "made-up"
_WORDS = [f"{WORD}-a", f"{WORD}-b"]
_MAPPING = dict.fromkeys(_WORDS, WORD)
_ANY_SHAPE: list[Any] = [WORD, 1, "1", True, _MAPPING, _WORDS, [{"name": word} for word in _WORDS]]
_PORT = 20000
_DEEPEST = 8
# A value in one of these roles may be left out.
_OPTIONAL = frozenset({Role.TESTED, Role.PROBED, Role.DEFAULTED, Role.RANGED, Role.RANGED_WITH_KEYS})


class Guess(NamedTuple):
    """What to put in the fields of a structure that is the chart's own, where their keys mean nothing."""

    printed: Any
    dumped: Any


_GUESSES = (Guess(WORD, _MAPPING), Guess(WORD, _WORDS), Guess(1, WORD))


def usual_shapes(name: object) -> list[Any]:
    """Return the samples for a key, or none if it has no usual meaning."""
    return _usual_shapes(name) if isinstance(name, str) else []


@functools.cache
def _usual_shapes(name: str) -> list[Any]:
    words = re.findall(r"ips$|[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    by_name = {
        known: entry["shapes"] for entry in facts.load("samples")["samples"] for known in entry["names"]
    }
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((plain(by_name[ending]) for ending in endings if ending in by_name), [])


class Sampler:
    def __init__(self, used: UsedValue, schema: Schema, defaults: Object) -> None:
        self._defaults = defaults
        self._used = used
        self._schema = schema
        self._made: dict[tuple[ValuePath, type], Change] = {}

    def filled(self, path: ValuePath, default: Any) -> Change:
        """Return a value that is not empty, in place of `default`, which is."""
        key = (path, type(default))
        if key not in self._made:
            shapes, is_sure = self._shapes(path, type(default))
            first, *others = dict.fromkeys(_as_json(shape, path) for shape in shapes)
            self._made[key] = Change(path, first, is_sure, tuple(others))
        return self._made[key]

    def of_kind(self, path: ValuePath, kind: type) -> Change:
        shapes = [*self._shapes(path, kind)[0], *_ANY_SHAPE]
        return Change(path, _as_json(next(shape for shape in shapes if type(shape) is kind), path), False)

    def holder(self, path: ValuePath) -> Change | None:
        """Return the fields that a mapping must have once it is there at all, if any."""
        used = self._used.at(path)
        first, *others = (_as_json(_needed_fields(used, guess, 0), path) for guess in _GUESSES)
        return None if first == "{}" else Change(path, first, False, tuple(dict.fromkeys(others)))

    def _shapes(self, path: ValuePath, declared: type) -> tuple[list[Any], bool]:
        """Return the likeliest first, and whether the chart surely takes that one."""
        used, allowed = self._used.at(path), self._schema.at(path)
        types = allowed.types if declared is type(None) else [declared]
        if words := list(filter(None, allowed.words)):
            return words[:1], True
        if types == [bool]:
            return [True], True

        usual = [shape for shape in _by_meaning(path, used) if _fits(shape, used)]
        if fitting := [shape for shape in usual if not types or type(shape) in types]:
            others = usual if isinstance(fitting[0], dict | list) else [*usual, *_ANY_SHAPE[:4]]
            return [*fitting, *others], True
        if (
            used.inner.keys() - {ANY}
            or used.roles & {Role.RANGED, Role.RANGED_WITH_KEYS}
            or ANY in used.inner
        ):
            is_mapping = declared is dict or (declared is not list and Role.RANGED_WITH_KEYS in used.roles)
            return [_structure(used, guess, 0, is_mapping=is_mapping) for guess in _GUESSES], False
        if not types and used.roles <= {Role.TESTED, Role.PROBED} and not self._used.is_read_whole(path):
            return [True], True  # It is a switch, whatever its type.

        likeliest = _by_role(used, _GUESSES[0])
        shapes = [*usual, likeliest, *_ANY_SHAPE]
        fitting = [shape for shape in shapes if type(shape) in types]
        first = fitting[0] if fitting else shapes[0]
        is_offered = bool(fitting) or has_path(self._defaults, path) or Role.REQUIRED in used.roles
        is_scalar = not (isinstance(first, dict | list) or used.roles & {Role.DUMPED, Role.HANDED_ON})
        return [first, *shapes], is_offered and is_scalar


def _by_meaning(path: ValuePath, used: UsedValue) -> list[Any]:
    """A key that means nothing may still be written under one that does."""
    if own := usual_shapes(path[-1]):
        return own
    by_label = [usual_shapes(use.label) for use in used.uses if use.role in READ_WHOLE and use.label]
    return by_label[0] if by_label and all(shapes == by_label[0] for shapes in by_label) else []


def _fits(shape: Any, used: UsedValue) -> bool:
    """Return whether the templates can do with this shape all that they do with the value."""
    is_collection = isinstance(shape, dict | list)
    if not is_collection and used.roles & {Role.RANGED, Role.RANGED_WITH_KEYS, Role.JOINED}:
        return False
    if Role.PROBED in used.roles:  # They may ask for its type, and take several.
        return True
    if is_collection and Role.PRINTED in used.roles and Role.DUMPED not in used.roles and not used.inner:
        return False
    if ANY in used.inner and is_collection:
        items = shape.values() if isinstance(shape, dict) else shape
        if not all(_fits(item, used.inner[ANY]) for item in items):
            return False
    named = {key: inner for key, inner in used.inner.items() if key != ANY}
    if not named:
        return True
    if not isinstance(shape, dict) or not (named.keys() & shape.keys() or used.roles & READ_WHOLE):
        return False
    return all(
        _fits(shape[key], inner) if key in shape else _is_optional(inner) for key, inner in named.items()
    )


def _is_optional(used: UsedValue) -> bool:
    return bool(used.roles & _OPTIONAL) or used.roles == {Role.COMPARED}


def _structure(used: UsedValue, guess: Guess, depth: int, *, is_mapping: bool) -> Any:
    if used.inner.keys() - {ANY}:
        return _needed_fields(used, guess, depth) or _MAPPING
    item = _field("", used.inner.get(ANY, UsedValue()), guess, depth + 1)
    return {WORD: item} if is_mapping else [item]


def _needed_fields(used: UsedValue, guess: Guess, depth: int) -> dict[str, Any]:
    fields = {}
    for key, inner in used.inner.items():
        if isinstance(key, str) and not _is_optional(inner) and depth < _DEEPEST:
            fields[key] = _field(key, inner, guess, depth + 1)
    return fields


def _field(key: str, used: UsedValue, guess: Guess, depth: int) -> Any:
    if usual := [shape for shape in _by_meaning((key,), used) if _fits(shape, used)]:
        return usual[0]
    if used.inner.keys() - {ANY}:
        return _needed_fields(used, guess, depth)
    if ANY in used.inner and depth < _DEEPEST:
        return _structure(used, guess, depth, is_mapping=Role.RANGED_WITH_KEYS in used.roles)
    return _by_role(used, guess)


def _by_role(used: UsedValue, guess: Guess) -> Any:
    if words := compared_words(used):
        return words[0]
    if Role.COUNTED in used.roles:
        return 1
    if Role.JOINED in used.roles:
        return _WORDS
    fallbacks = (value for use in used.uses if use.role is Role.DEFAULTED for value in use.other.constants)
    if fallback := next(filter(None, fallbacks), None):
        return fallback
    return guess.dumped if Role.DUMPED in used.roles else guess.printed


def compared_words(used: UsedValue) -> Sequence[Any]:
    compared = (use.other.constants for use in used.uses if use.role is Role.COMPARED)
    return list(dict.fromkeys(word for words in compared for word in words if word))


def _as_json(shape: Any, path: ValuePath) -> str:
    """Two values must not bring the same name or port, which the API server would take for a fault."""
    number = zlib.crc32(repr(path).encode()) % 10_000
    text = json.dumps(shape).replace(WORD, f"{WORD}-{number}").replace("MADE_UP", f"MADE_UP_{number}")
    return text.replace(str(_PORT), str(_PORT + number))
