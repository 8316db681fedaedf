"""The lines of the input `set`, which Helm reads as `--set`. No error quotes one: it may hold a password."""

import re
from collections.abc import Iterator, Sequence

from steadyci.core.errors import Failed

SYNTAX = r"Write `key=value` on each line, and put a backslash before each comma in a value."
# A comma starts the next pair, unless it is escaped or inside a list in braces.
_PAIR = re.compile(r"(?:=\{(?:\\.|[^\\}])*\}|\\.|[^\\,])+")


def check(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, 1):
        if not re.match(r"[^=\s]+=", line):
            raise Failed(f"Line {number} of the input set is not `key=value`. Write one on each line.")
        if not all("=" in pair for pair in _PAIR.findall(line)):
            raise Failed(f"Line {number} of the input set has a comma that ends its value. {SYNTAX}")


def pairs(line: str) -> Iterator[tuple[str, str | list[str]]]:
    """Yield each key without its indexes, with its value or its list of values."""
    for pair in _PAIR.findall(line):
        key, _, value = pair.partition("=")
        key = re.sub(r"\[\d+\]", "", key)
        if value.startswith("{"):
            yield key, [_unescaped(item) for item in re.split(r"(?<!\\),", value.strip("{}"))]
        else:
            yield key, _unescaped(value)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)
