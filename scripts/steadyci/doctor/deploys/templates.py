"""Guesses what a chart gives with some values. Helm may not be here, and doctor fetches nothing."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from steadyci.kwok.kube.objects import lookup

_ACTION = re.compile(r"(?s)\{\{-?\s*(.*?)\s*-?\}\}")
_VALUE = re.compile(r"\$?\.Values\.([\w.]+)(?: *\| *(?:quote|int|toString))*")
_OPENING = re.compile(r"(?s)(if|with|range|define|block)\s+(?:.*:=\s*)?(.*)")
_UNKNOWN = "<?>"
# Such a section lists what a user may pick from, so nothing in it is asked for yet.
_ONLY_AN_OPTION = re.compile(r"(?i)(profiles|presets|flavou?rs)$|^preferredDuringScheduling")
_SWITCHES = ("enabled", "enable", "create")


class Guess(NamedTuple):
    """`possible` is all the YAML that the chart may give, and `certain` the part that it surely does."""

    possible: str
    certain: str


def guess(templates: Sequence[str], values: Mapping[str, object]) -> Guess:
    """The values count as YAML that the chart gives, since templates copy whole sections of them."""
    in_force = yaml.safe_dump({"values": _in_force(values)}, sort_keys=False)
    parts = [_filled(template, values) for template in templates]
    return Guess(
        possible="\n---\n".join([in_force, *(part.possible for part in parts)]),
        certain="\n---\n".join([in_force, *(part.certain for part in parts)]),
    )


def _in_force(value: object) -> object:
    """Return plain values, without the sections that are switched off."""
    if isinstance(value, list):
        return [_in_force(item) for item in value]
    if not isinstance(value, dict):
        return value if isinstance(value, (bool, int, float)) or value is None else str(value)
    if any(value.get(switch) is False for switch in _SWITCHES):
        return {}
    return {
        str(key): _in_force(inner) for key, inner in value.items() if not _ONLY_AN_OPTION.search(str(key))
    }


def _filled(template: str, values: Mapping[str, object]) -> Guess:
    """Only a bare value is worked out, whether it is printed or is a condition."""
    possible, certain = [], []
    blocks: list[bool | None] = []  # Whether each open block is taken. None means that we cannot tell.
    for place, part in enumerate(_ACTION.split(template)):
        text = part if place % 2 == 0 else _acted(part, blocks, values)
        if False not in blocks:
            possible.append(text)
        if all(blocks):
            certain.append(text)
    return Guess(_without_gaps(possible), _without_gaps(certain))


def _acted(action: str, blocks: list[bool | None], values: Mapping[str, object]) -> str:
    """Open or close a block, or else return what the action prints."""
    if opening := _OPENING.fullmatch(action):
        condition = _VALUE.fullmatch(opening[2])
        blocks.append(bool(lookup(values, condition[1])) if condition else None)
    elif action == "end" and blocks:
        blocks.pop()
    elif action.startswith("else") and blocks:
        if blocks[-1]:
            blocks[-1] = False
        else:
            blocks[-1] = True if action == "else" and blocks[-1] is False else None
    elif printed := _VALUE.fullmatch(action):
        value = lookup(values, printed[1])
        return str(value) if isinstance(value, (str, int)) else _UNKNOWN
    elif not action.startswith("/*"):
        return _UNKNOWN
    return ""


def _without_gaps(parts: Sequence[str]) -> str:
    """A line that held only actions would break a mapping in two."""
    lines = "".join(parts).splitlines()
    return "\n".join(line for line in lines if line.replace(_UNKNOWN, "").strip())
