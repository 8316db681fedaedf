"""The paths and globs of `upload` and `download`. One that starts with `!` excludes, wherever it stands."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from steadyci.core.errors import Failed

_WILDCARD = re.compile(r"(\*+|\?|\[!?\]?[^\]]*\])")


def split(patterns: Sequence[str], input_name: str) -> tuple[list[str], list[str]]:
    """Return the patterns that include, and those that exclude."""
    included = [pattern for pattern in patterns if not pattern.startswith("!")]
    excluded = [pattern[1:].strip() for pattern in patterns if pattern.startswith("!")]
    if "" in excluded:
        raise Failed(f"Input {input_name} has a `!` with no path after it. Write `!path` to exclude one.")
    if excluded and not included:
        raise Failed(f"Input {input_name} only excludes. Add what to copy, such as `.`.")
    return included, excluded


def covers(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether the pattern matches the path or a folder above it. Both are given as their parts."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(covers(pattern[1:], parts[skip:]) for skip in range(len(parts) + 1))
    matches = bool(parts) and (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0]))
    return matches and covers(pattern[1:], parts[1:])


def is_in_git(parts: Sequence[str]) -> bool:
    """Whether the path is a `.git` or lies in one. Some file systems ignore its case."""
    return any(part.lower() == ".git" for part in parts)


def as_regex(patterns: Sequence[str]) -> str:
    """Return a POSIX extended expression for the paths, written as `./a/b`, that the patterns cover."""
    if not patterns:
        return ""
    choices = "|".join(map(_pattern_regex, patterns))
    return rf"\.({choices})"


def _pattern_regex(pattern: str) -> str:
    return "".join(map(_part_regex, PurePosixPath(pattern).parts)) + "(/.*)?"


def _part_regex(part: str) -> str:
    if part == "**":
        return "(/[^/]+)*"
    glob = ""
    for position, piece in enumerate(_WILDCARD.split(part)):
        is_wildcard = position % 2 == 1
        glob += _wildcard_regex(piece) if is_wildcard else _literal(piece)
    return f"/({_literal(part)}|{glob})"


def _wildcard_regex(wildcard: str) -> str:
    if not wildcard.startswith("["):
        return "[^/]" if wildcard == "?" else "[^/]*"
    is_simple = re.fullmatch(r"\[!?(?:[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|[\w. ])+\]", wildcard, re.ASCII)
    has_backward_range = any(low > high for low, high in re.findall(r"(.)-(.)", wildcard))
    if not is_simple or has_backward_range:
        return _literal(wildcard)  # What this lets through is left out when the archive is unpacked.
    return f"[^/{wildcard[2:]}" if wildcard.startswith("[!") else wildcard


def _literal(text: str) -> str:
    return re.sub(r"[\\.*+?^$|(){}\[]", r"\\\g<0>", text)
