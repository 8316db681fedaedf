"""Reads a chart's values.schema.json, for the values that it allows. Helm alone judges by it."""

from typing import Any

from steadyci.kwok.charts.values import Key, ValuePath
from steadyci.kwok.kube.objects import Object, as_list, as_mapping

_DEEPEST = 8  # References may lead in a circle.
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "object": (dict,),
    "array": (list,),
}


class Allowed:
    """What the schema says of one value. `parts` are its alternatives, and none means anything."""

    def __init__(self, parts: list[Object], *, is_forbidden: bool = False) -> None:
        self.parts = parts
        self.is_forbidden = is_forbidden

    @property
    def words(self) -> list[Any]:
        listed = [word for part in self.parts for word in as_list(part.get("enum"))]
        return [word for word in listed if isinstance(word, str | int)]

    @property
    def types(self) -> list[type]:
        named = [name for part in self.parts for name in as_list(part.get("type")) or [part.get("type")]]
        return [found for name in named for found in _TYPES.get(str(name), ())]

    @property
    def takes_no_key(self) -> bool:
        return bool(self.parts) and all(
            _is_closed(part) and not part.get("properties") for part in self.parts
        )


class Schema:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._found: dict[ValuePath, Allowed] = {(): Allowed(self._alternatives(document, 0))}

    def at(self, path: ValuePath) -> Allowed:
        if path not in self._found:
            self._found[path] = self._inside(self.at(path[:-1]), path[-1])
        return self._found[path]

    def _inside(self, parent: Allowed, key: Key) -> Allowed:
        described = [_description(part, key) for part in parent.parts]
        parts = [found for inner in described for found in self._alternatives(inner, 0)]
        is_refused = bool(described) and all(inner is False for inner in described)
        return Allowed(parts, is_forbidden=parent.is_forbidden or is_refused)

    def _alternatives(self, described: Any, depth: int) -> list[Object]:
        if not isinstance(described, dict) or depth > _DEEPEST:
            return []
        inner = [part for key in ("anyOf", "oneOf", "allOf") for part in as_list(described.get(key))]
        if str(described.get("$ref")).startswith("#/"):
            inner.append(self._referred(described["$ref"]))
        return [described, *(found for part in inner for found in self._alternatives(part, depth + 1))]

    def _referred(self, pointer: str) -> Any:
        found = self._document
        for name in pointer.split("/")[1:]:
            found = as_mapping(found).get(name)
        return found


def _description(part: Object, key: Key) -> Any:
    """Return False for a key that the part refuses."""
    if isinstance(key, int):
        return part.get("items")
    if key in as_mapping(part.get("properties")):
        return part["properties"][key]
    return False if _is_closed(part) else part.get("additionalProperties") or None


def _is_closed(part: Object) -> bool:
    return part.get("additionalProperties") is False and not part.get("patternProperties")
