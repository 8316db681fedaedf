"""Tells a mistyped instance type from a real one that an outage has taken out of the catalog.

Real types differ by a letter or a digit (g6.4xlarge, g6e.4xlarge, g6.8xlarge), so being near a listed type
proves nothing. Only a name that no provider would give counts as a mistake.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from steadyci.core.text import nearest

_WORD = re.compile(r"[a-z]{4,}")
_NEAR = 0.82  # One slip in a word of six letters.


def corrections(instance_type: str, listed: Sequence[str]) -> list[str]:
    """Return what an unlisted type may have been meant to be, or nothing if it could be real."""
    name = instance_type.lower()
    types = list(dict.fromkeys(listed))
    if same_but_for_punctuation := [real for real in types if _bare(real) == _bare(name)]:
        return same_but_for_punctuation
    # A Nebius type ends in its size, which is easy to leave out.
    sized = rf"{re.escape(name)}(-[0-9]+(vcpu|gb))+"
    if with_size := [real for real in types if re.fullmatch(sized, real.lower())]:
        return with_size
    known = _real_words() | set(_WORD.findall(" ".join(types).lower()))
    respelled = _WORD.sub(lambda found: _respell(found[0], known), name)
    respelled = re.sub(r"(\.[0-9]+)large$", r"\1xlarge", respelled)  # AWS multiplies only `xlarge`.
    return [respelled] if respelled != name else []


def _respell(word: str, known: set[str]) -> str:
    return word if word in known else next(iter(nearest(word, known, 1, _NEAR)), word)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _real_words() -> set[str]:
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    return {line for line in lines if line and not line.startswith("#")}
