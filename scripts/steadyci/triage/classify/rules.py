"""The rules: ours, from `builtin/`, and those of a user's file."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from steadyci.core import plain_yaml

FOLDER = os.path.join(os.path.dirname(__file__), "builtin")
OUTAGE, CHANGE, UNREAD = "outage", "change", "unread"

# The kinds of failure that a format can name. If several formats fit a line, the earlier kind wins.
TEST, COMPILER, LINT, EXCEPTION = NAMED = "test", "compiler", "lint", "exception"
# A program that we do not know is described by its error lines, and by the other lines at its end.
ERROR, OUTPUT = "error", "output"

# Only people and tests read these keys, so their values may be any YAML.
_FOR_PEOPLE = re.compile(r"^( +)(?:source|example|near-miss|summary):.*\n(?:\1 .*\n)*", re.MULTILINE)


class FailureFormat(NamedTuple):
    """One way in which programs print a real failure. builtin/failures.yml explains the fields."""

    pattern: str
    kind: str = ""
    counts: str = ""
    followed_by: str = ""
    under: str = ""


class Rule(NamedTuple):
    """One kind of error line. The files in `builtin/` explain the fields.

    Our rules for real failures have `formats`, and all other rules have `patterns`.
    """

    name: str
    cause: str
    patterns: tuple[str, ...] = ()
    formats: tuple[FailureFormat, ...] = ()
    dependency: str = ""
    also: str = ""
    near: str = ""
    scope: str = "end"
    terse: bool = False
    in_tests: bool = False
    in_warnings: bool = False
    remote_only: bool = False
    any_host: bool = False
    last_resort: bool = False
    explains: str = ""
    program: str = ""
    exits: tuple[int, ...] = ()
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


class LogRules(NamedTuple):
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


def read_table(folder: str, name: str) -> Any:
    """Read one of our own YAML files, with every value as text.

    `retry` must work while the package index is down, when PyYAML cannot be installed.
    """
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        return plain_yaml.parse(_FOR_PEOPLE.sub("", file.read()))


@functools.cache
def builtin() -> LogRules:
    terms: dict[str, str] = {}
    for name, parts in read_table(FOLDER, "terms.yml")["terms"].items():
        terms[name] = _expand(parts, terms)
    failures = read_table(FOLDER, "failures.yml")
    for name in ("details", "generic"):
        terms[name] = _expand(failures[name], terms)
    outages = [_rule(entry, OUTAGE, terms) for entry in read_table(FOLDER, "outages.yml")["rules"]]
    changes = [_rule(entry, CHANGE, terms) for entry in failures["rules"]]
    return LogRules(outages, changes, terms, failures["cues"])


def _rule(entry: Mapping[str, Any], cause: str, terms: Mapping[str, str]) -> Rule:
    values: dict[str, Any] = {}
    for key, value in entry.items():
        field = key.replace("-", "_")
        if key == "pattern":
            values["patterns"] = tuple(_expand(part, terms) for part in _as_list(value))
        elif key == "formats":
            values[field] = tuple(_format(row, terms) for row in value)
        elif key in ("also", "near", "explains"):
            values[field] = _expand(value, terms)
        elif key == "exits":
            values[field] = tuple(map(int, value))
        elif key == "within":
            values[field] = int(value)
        elif value in ("true", "false"):
            values[field] = value == "true"
        else:
            values[field] = value
    return Rule(cause=cause, **values)


def _format(row: Mapping[str, Any], terms: Mapping[str, str]) -> FailureFormat:
    values = {key.replace("-", "_"): value for key, value in row.items()}
    values["pattern"] = _expand(row["pattern"], terms)
    return FailureFormat(**values)


def _expand(parts: str | Sequence[str], terms: Mapping[str, str]) -> str:
    """A list means any of its patterns, and `{name}` stands for a term."""
    pattern = "|".join(_as_list(parts))
    return re.sub(r"\{([a-z][a-z-]+)\}", lambda found: f"(?:{terms[found[1]]})", pattern)


def _as_list(parts: str | Sequence[str]) -> Sequence[str]:
    return [parts] if isinstance(parts, str) else parts
