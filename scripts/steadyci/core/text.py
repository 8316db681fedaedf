"""Small helpers for messages."""

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], limit: int = 1, cutoff: float = 0.6) -> list[str]:
    return difflib.get_close_matches(word, sorted(set(known)), limit, cutoff)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence with a leading space, or nothing."""
    return "".join(f" Did you mean {match!r}?" for match in nearest(word, known))


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def join_some(items: Iterable[str], limit: int = 10) -> str:
    """Return a list for a sentence, cut at `limit` items."""
    listed = list(items)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest or "none"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def one_line(text: str) -> str:
    return " ".join(text.split())


def format_duration(seconds: float) -> str:
    """Write a length of time for people: `45 s`, `12 min`, `3.5 h`."""
    if seconds < 300:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{round(seconds, 1):g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"
