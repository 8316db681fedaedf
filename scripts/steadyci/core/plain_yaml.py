"""Reads the plainest YAML without PyYAML, for commands that must work while PyPI is down.

It knows indented mappings and lists, one-line `[...]` and `{...}`, simple quotes and comments. Every scalar
is text. It raises ValueError for anything else, so it never guesses.
"""

import json
import re
from typing import Any, NamedTuple

_QUOTED = r"""'[^']*'|"[^"\\]*\""""
_PLAIN = r"\w(?:[\w./+=@# -]|:(?=\w))*"
_SCALAR = f"{_QUOTED}|{_PLAIN}"


class _IndentedLine(NamedTuple):
    indent: int
    text: str

    def is_item_at(self, indent: int) -> bool:
        return self.indent == indent and self.text.startswith("- ")


def parse(text: str) -> Any:
    lines = []
    for line in text.splitlines():
        kept = _without_comment(line).rstrip()
        if kept and kept != "---":
            content = kept.lstrip(" ")
            lines.append(_IndentedLine(len(kept) - len(content), content))
    value = _block(lines) if lines else None
    if lines:
        raise ValueError(f"cannot read {lines[0].text!r}")
    return value


def _without_comment(line: str) -> str:
    if "#" not in line:
        return line
    return re.sub(rf"({_QUOTED})|(?:^|\s)#.*", lambda found: found[1] or "", line)


def _block(lines: list[_IndentedLine]) -> Any:
    """Read the value that starts on the first line, and take its lines off the list."""
    indent = lines[0].indent
    if lines[0].is_item_at(indent):
        return _items(lines, indent)
    return _mapping(lines, indent) or _inline(lines.pop(0).text)


def _items(lines: list[_IndentedLine], indent: int) -> list[Any]:
    items = []
    while lines and lines[0].is_item_at(indent):
        with_dash = lines[0].text
        content = with_dash.removeprefix("-").lstrip(" ")
        lines[0] = _IndentedLine(indent + len(with_dash) - len(content), content)
        items.append(_block(lines))
    return items


def _mapping(lines: list[_IndentedLine], indent: int) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    while lines and lines[0].indent == indent:
        entry = re.fullmatch(rf"(?P<key>{_SCALAR}):(?: +(?P<value>.*))?", lines[0].text)
        if not entry:
            break
        del lines[0]
        key = _inline(entry["key"])
        if key in mapping:
            raise ValueError(f"{key} appears twice")
        if entry["value"]:
            mapping[key] = _inline(entry["value"])
        elif lines and (lines[0].indent > indent or lines[0].is_item_at(indent)):
            mapping[key] = _block(lines)
        else:
            mapping[key] = None
    return mapping


def _inline(text: str) -> Any:
    """Put every scalar in JSON's quotes, and let the JSON reader do the rest."""
    if re.fullmatch(_SCALAR, text):
        return _unquoted(text)
    return json.loads(re.sub(_SCALAR, lambda found: json.dumps(_unquoted(found[0])), text))


def _unquoted(scalar: str) -> str:
    return scalar[1:-1] if scalar[0] in "'\"" else scalar.strip()
