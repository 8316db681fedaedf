"""A dataclass as one hidden line of JSON in an issue or a comment, and back, with every type checked."""

import json
import re
from typing import Any, TypeVar

from steadyci.core import dataclass_json, versioned

T = TypeVar("T")


class UnreadableMarker(ValueError):
    """The message continues a sentence that starts with what was being read."""


class NewerVersion(UnreadableMarker):
    pass


def pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"^<!-- steadyci-{name} (.*) -->[ \t\r]*$", re.MULTILINE)


def dump(name: str, version: int, value: Any) -> str:
    text = json.dumps({"version": version, **dataclass_json.plain(value)}, separators=(",", ":"))
    # Nothing in it may end the comment or mention anybody.
    text = re.sub(r"[<>@#]", lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"<!-- steadyci-{name} {text} -->"


def load(name: str, version: int, kind: type[T], body: str) -> T:
    lines = pattern(name).findall(body)
    try:
        stored = json.loads(lines[-1])
        versioned.version(stored, version)
        value: T = dataclass_json.typed(kind, stored)
    except versioned.OtherVersion as error:
        if error.found > version:
            raise NewerVersion(str(error)) from None
        raise UnreadableMarker("is damaged") from None
    except (LookupError, TypeError, ValueError, RecursionError):
        raise UnreadableMarker("is damaged" if lines else "is missing") from None
    return value
