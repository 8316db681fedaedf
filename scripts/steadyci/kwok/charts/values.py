"""A chart's values, and the paths that lead into them. Nothing has checked them, so any type may be there."""

import re
from collections.abc import Iterator
from typing import Any

Key = str | int
ValuePath = tuple[Key, ...]

ANY = -1  # In a path, this stands for every item of a list or a mapping.


def value_at(values: Any, path: ValuePath) -> Any:
    """Return None if nothing is there."""
    for key in path:
        if isinstance(values, dict):
            values = values.get(key)
        elif isinstance(values, list) and isinstance(key, int) and 0 <= key < len(values):
            values = values[key]
        else:
            return None
    return values


def has_path(values: Any, path: ValuePath) -> bool:
    parent = value_at(values, path[:-1])
    return not path or (isinstance(parent, dict) and path[-1] in parent) or value_at(values, path) is not None


def with_value(values: Any, path: ValuePath, value: Any) -> Any:
    """Return a copy that shares all that lies off the path."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        items = list(values) if isinstance(values, list) else []
        items += [None] * (key + 1 - len(items))
        items[key] = with_value(items[key], rest, value)
        return items
    fields = dict(values) if isinstance(values, dict) else {}
    fields[key] = with_value(fields.get(key), rest, value)
    return fields


def plain(value: Any) -> Any:
    """Return what Helm makes of parsed YAML, in which every key is text."""
    if isinstance(value, dict):
        return {_key_text(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


def _key_text(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def texts_in(value: Any) -> Iterator[str]:
    """Yield every key and every string, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield key
            yield from texts_in(inner)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def spelt(path: ValuePath) -> str:
    """Return the path as Helm's `--set` takes it."""
    text = ""
    for key in path:
        if isinstance(key, int):
            text += f"[{key}]"
        else:
            text += "." + re.sub(r"([\\.,=\[])", r"\\\1", key)
    return text.removeprefix(".")
