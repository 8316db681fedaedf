"""The rules: ours, from `builtin/`, and those of a user's file."""

import functools
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# `retry` must work while the package index is down, when PyYAML cannot be installed. So it reads this copy
# of the YAML files beside it, which tools/pack_rules.py writes.
PACKED = os.path.join(os.path.dirname(__file__), "builtin", "packed.json")
OUTAGE, CHANGE, UNREAD = "outage", "change", "unread"


@dataclass(frozen=True, eq=False)
class Rule:
    """One kind of error line. The files in `builtin/` explain the fields."""

    name: str
    cause: str
    patterns: tuple[str, ...]
    dependency: str = ""
    also: str = ""
    near: str = ""
    scope: str = "end"
    terse: bool = False
    in_tests: bool = False
    in_warnings: bool = False
    remote_only: bool = False
    any_host: bool = False
    explains: str = ""
    program: str = ""
    exits: Sequence[int] = ()
    overrules: str = "nothing"
    by_exit_code: bool = False
    quote: str = "first"
    within: int = 0
    file: str = ""  # Only a user's rule has a file, a line and a probe.
    line: int = 0
    probe: str = ""

    def matches(self, text: str) -> bool:
        if self.also and not compiled(self.also).search(text):
            return False
        return any(_found(pattern, text) for pattern in self.patterns)


@dataclass(frozen=True)
class LogRules:
    """`own` holds a user's rules, which come before ours."""

    outages: Sequence[Rule]
    changes: Sequence[Rule]
    terms: Mapping[str, str]
    cues: Sequence[str]
    own: Sequence[Rule] = ()

    def term(self, name: str) -> re.Pattern[str]:
        return compiled(self.terms[name])

    def is_(self, term: str, *texts: str) -> bool:
        """Return whether any of the texts is of the kind that a term of terms.yml describes."""
        return any(map(self.term(term).search, texts))


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns are compiled at their first use, because most judgements need only a few."""
    return re.compile(pattern)


@functools.lru_cache(maxsize=64)
def _found(pattern: str, text: str) -> bool:
    """Most outage rules share one long pattern, which this runs once on a line."""
    return compiled(pattern).search(text) is not None


@functools.cache
def builtin() -> LogRules:
    with open(PACKED, "rb") as file:
        packed = json.load(file)
    terms: dict[str, str] = {}
    for name, parts in packed["terms"].items():
        terms[name] = _expand(parts, terms)
    outages, changes = (
        [_rule(entry, cause, terms) for entry in packed[f"{cause}s"]] for cause in (OUTAGE, CHANGE)
    )
    return LogRules(outages, changes, terms, packed["cues"])


def _rule(entry: Mapping[str, Any], cause: str, terms: Mapping[str, str]) -> Rule:
    values = {key.replace("-", "_"): value for key, value in entry.items()}
    for key in {"also", "near", "explains"} & set(values):
        values[key] = _expand(values[key], terms)
    parts = values.pop("pattern")
    patterns = tuple(_expand(part, terms) for part in ([parts] if isinstance(parts, str) else parts))
    return Rule(cause=cause, patterns=patterns, **values)


def _expand(parts: str | Sequence[str], terms: Mapping[str, str]) -> str:
    """A list means any of its patterns, and `{name}` stands for a term."""
    pattern = parts if isinstance(parts, str) else "|".join(parts)
    return re.sub(r"\{([a-z][a-z-]+)\}", lambda found: f"(?:{terms[found[1]]})", pattern)
