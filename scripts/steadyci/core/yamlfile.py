"""YAML with line numbers, no duplicate keys, and bounds on size, depth and aliases.

Values are built from PyYAML's parser events in one pass. Its own composer recurses (in C, to a crash)
before any limit could be checked, and its constructor forgets lines and lets the last duplicate win.
"""

from typing import Any

import yaml

from steadyci.core import files
from steadyci.core.errors import Failed

MAX_DEPTH = 100
MAX_ALIASED = 200_000  # Values and characters that aliases may stand for, beyond ten times the file's size.

_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = f"The YAML is nested over {MAX_DEPTH} deep. Flatten it."
TAG = "tag:yaml.org,2002:"
_KEPT_AS_TEXT = {TAG + "str", TAG + "timestamp", TAG + "value", TAG + "merge"}
_PLAIN_COLLECTIONS = (None, "!", TAG + "map", TAG + "seq")


class Map(dict[Any, Any]):
    """A mapping that knows its first line, and each key's."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[Any, int] = {}

    def line_of(self, key: object) -> int:
        return self.lines.get(key, self.line)


class Seq(list[Any]):
    """A list that knows each item's line."""

    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[int] = []


class Builder:
    def __init__(self, data: bytes, path: str) -> None:
        self.loader = _Loader(data)
        self.path = path
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # Each holds the value, its size and its depth.
        self.weight = 0
        self.budget = MAX_ALIASED + 10 * len(data)
        self.deepest = 0

    def fault(self, event: Any, message: str) -> Failed:
        return Failed(message, file=self.path, line=event.start_mark.line + 1)

    def documents(self) -> list[Any]:
        found = []
        while not isinstance(event := self.loader.get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                self.anchors.clear()
                found.append(self.value(self.loader.get_event(), 0))
        return [document for document in found if document is not None]

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent and not event.anchor:  # Most events are these, so they skip the counting.
            self.weight += 1 + len(event.value)
            return self.scalar(event)
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        weight, deepest = self.weight, self.deepest
        self.deepest = depth
        if kind is yaml.ScalarEvent:
            self.weight += 1 + len(event.value)
            value = self.scalar(event)
        else:
            self.weight += 1
            self.descend(event, depth + 1)
            if event.tag not in _PLAIN_COLLECTIONS:
                raise self.fault(event, f"The tag {event.tag} is not supported. Remove it.")
            value = (self.mapping if kind is yaml.MappingStartEvent else self.sequence)(event, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.weight - weight, self.deepest - depth)
        self.deepest = max(deepest, self.deepest)
        return value

    def descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.fault(event, _TOO_DEEP)
        self.deepest = max(depth, self.deepest)

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self.fault(event, f"The alias *{event.anchor} has no finished anchor before it. Add one.")
        value, weight, height = self.anchors[event.anchor]
        self.weight += weight
        if self.weight > self.budget:
            raise self.fault(event, "Aliases blow this YAML up to many times its size. Use fewer of them.")
        self.descend(event, depth + height)
        return value

    def scalar(self, event: Any) -> Any:
        tag = event.tag
        if tag is None and event.value[:1] not in _Loader.yaml_implicit_resolvers:
            return event.value
        if tag is None or tag == "!":
            tag = self.loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag in _KEPT_AS_TEXT:
            return event.value
        try:
            if len(event.value) > 200 and tag != TAG + "binary":  # Base 60 takes quadratic time.
                raise ValueError
            return self.loader.construct_object(yaml.ScalarNode(tag, event.value), deep=True)
        except (yaml.YAMLError, ValueError, LookupError, OverflowError):
            raise self.fault(event, f"This value cannot be read as {tag}. Quote it, with no tag.") from None

    def sequence(self, start: Any, depth: int) -> Seq:
        found, next_event = Seq(), self.loader.get_event
        while type(event := next_event()) is not yaml.SequenceEndEvent:
            found.lines.append(event.start_mark.line + 1)
            found.append(self.value(event, depth))
        return found

    def mapping(self, start: Any, depth: int) -> Map:
        found, next_event = Map(start.start_mark.line + 1), self.loader.get_event
        lines = found.lines
        while type(event := next_event()) is not yaml.MappingEndEvent:
            key = self.value(event, depth)
            if isinstance(key, (Map, Seq)):
                raise self.fault(event, "A key here is a list or a mapping. Quote it if it is text.")
            if key in lines:
                self.repeated_key(event, key, lines[key])
            lines[key] = event.start_mark.line + 1
            value = self.value(next_event(), depth)
            if key == "<<" and not getattr(event, "style", None):
                self.merge(event, value, found)
            else:
                found[key] = value
        return found

    def repeated_key(self, event: Any, key: object, first_line: int) -> None:
        raise self.fault(event, f"Duplicate key {key!r}, first set on line {first_line}. Keep one of them.")

    def merge(self, event: Any, value: Any, into: Map) -> None:
        for source in value if isinstance(value, Seq) else [value]:
            if not isinstance(source, Map):
                raise self.fault(event, "`<<` merges only mappings. Point it at one.")
            for key, inherited in source.items():
                into.setdefault(key, inherited)


def parse_all(data: bytes, path: str, dialect: type[Builder] = Builder) -> list[Any]:
    """Return every document that is not empty. Dates stay text."""
    try:
        return dialect(data, path).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "nesting depth" in problem:  # libyaml looks ahead, and newer releases have a limit of their own.
            raise Failed(_TOO_DEEP, file=path, line=line) from None
        raise Failed(f"Not valid YAML: {problem}. {_likely_fix(data, line)}", file=path, line=line) from None
    except yaml.reader.ReaderError as error:
        if "characters are not allowed" not in error.reason:
            raise Failed(files.NOT_UTF_8, file=path) from None
        fix = "Remove it, or save the file as UTF-8."
        raise Failed(f"Not valid YAML: it holds a control character. {fix}", file=path) from None
    except UnicodeError:
        raise Failed(files.NOT_UTF_8, file=path) from None


def _likely_fix(data: bytes, line: int | None) -> str:
    """Name the mistakes that pasting leaves, which the parser's own words do not."""
    near = b"\n".join(data.splitlines()[max(0, line - 2) : line]) if line else b""
    if b"```" in near:
        return "Remove the Markdown fence (```) that was pasted with it."
    if "\u00a0".encode() in near:
        return "There is a no-break space on or just above this line. Retype it as a plain space."
    return "Check the indentation (spaces, not tabs), quotes and brackets."


def parse_mapping(data: bytes, path: str) -> Map:
    """Return the one mapping that a file must hold."""
    documents = parse_all(data, path)
    if not documents:
        raise Failed("The file is empty. Fill it in or remove it.", file=path, line=1)
    if len(documents) > 1:
        line = getattr(documents[1], "line", None)
        raise Failed(f"It holds {len(documents)} YAML documents. Keep one a file.", file=path, line=line)
    if not isinstance(documents[0], Map):
        raise Failed(f"Expected `key: value` lines, not {describe(documents[0])}.", file=path, line=1)
    return documents[0]


def read_mapping(path: str) -> Map:
    return parse_mapping(files.read_bytes(path), path)


def describe(value: object) -> str:
    """Return what a value is, for a message that wanted something else."""
    if isinstance(value, bool):
        return f"the boolean {str(value).lower()}"
    if isinstance(value, (int, float)):
        return f"the number {value}"
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else "text"
