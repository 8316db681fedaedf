"""Parsers for input text. Each raises ValueError with what it expected."""

import os
import re
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class OfList(Generic[T]):
    """Marks a parser that takes one item on each line. Its input's flag may be repeated."""

    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse = parse

    def __call__(self, value: str) -> T:
        return self._parse(value)


def text(value: str) -> str:
    return value.strip()


def verbatim(value: str) -> str:
    """Keep the text as it is, because white space matters in a script."""
    return value


def lower(value: str) -> str:
    return value.strip().lower()


def boolean(value: str) -> bool:
    word = lower(value)
    if word not in ("true", "false", "yes", "no", "1", "0"):
        raise ValueError("expected true or false")
    return word in ("true", "yes", "1")


def integer(least: int = 0, most: int | None = None) -> Callable[[str], int]:
    def parse(value: str) -> int:
        number = int(value) if re.fullmatch(r"\s*[0-9]{1,18}\s*", value, re.ASCII) else None
        if number is None or number < least or (most is not None and number > most):
            bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
            raise ValueError(f"expected a whole number {bounds}")
        return number

    return parse


def number(value: str) -> float:
    if not re.fullmatch(_NUMBER, value.strip()):
        raise ValueError("expected a number such as 64 or 2.5, with no unit")
    return float(value.strip())


def duration(value: str) -> float:
    """Return the seconds in `90`, `90s`, `5m`, `2h`, `3d` or `1h30m`."""
    word = lower(value)
    if re.fullmatch(_NUMBER, word):
        return float(word)
    if not re.fullmatch(rf"(?:{_NUMBER} ?[smhd] ?)+", word):
        raise ValueError("expected a duration such as 90, 90s, 5m or 2h")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(rf"({_NUMBER}) ?([smhd])", word))


def positive_duration(value: str) -> float:
    seconds = duration(value)
    if seconds <= 0:
        raise ValueError("expected a duration above zero")
    return seconds


@OfList
def items(value: str) -> list[str]:
    """Split a list at commas and new lines."""
    return [item.strip() for item in re.split(r"[,\r\n]", value) if item.strip()]


def unique(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    """Return a parser for a list of `parse`'s values, which keeps each once, in order."""
    return OfList(lambda value: list(dict.fromkeys(parse(item) for item in items(value))))


@OfList
def delays(value: str) -> list[float]:
    """Parse the waits between attempts. `none` means one attempt."""
    return [] if lower(value) == "none" else [duration(item) for item in items(value)]


def choice(*allowed: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if lower(value) not in allowed:
            raise ValueError(f"expected {' or '.join(allowed)}")
        return lower(value)

    return parse


def optional(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    """Return a parser that gives None for an input that was left empty."""
    return lambda value: parse(value) if value.strip() else None


def credential(value: str) -> str:
    """Parse a key or token. Space around it comes from pasting; inside it, no header could carry it."""
    word = value.strip().lstrip("\ufeff")
    if not re.fullmatch(r"[!-~]*", word):
        raise ValueError("it holds a space, a line break or a non-ASCII character; copy it again")
    return word


def path(text: str) -> str:
    """Expand `~`, which no shell does for an action's input."""
    return os.path.expanduser(text.strip())
