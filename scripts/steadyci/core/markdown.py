"""Markdown in which users' text stays text: no markup, no link, no mention."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Link(NamedTuple):
    """A link that we vouch for. Never build one from an address that a job, an issue or a fork gave."""

    text: str
    url: str

    def __str__(self) -> str:
        return f"{self.text} ({self.url})"


def escape(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~$]|^[#+=-]", r"\\\g<0>", " ".join(text.split()))
    # GitHub finds mentions, issue references and addresses after unescaping; a zero-width space stops it.
    return re.sub(r"(?<![A-Za-z0-9])@|#(?=\d)|:(?=//)|\bwww(?=\.)|\bGH(?=-\d)", r"\g<0>&#8203;", text)


def unaltered(text: str) -> str:
    """Return the text with every character as it is, which takes a code span if any would need an escape.

    The runner hides a secret that only it knows by its exact spelling, which an escape would change.
    """
    text = " ".join(text.split())
    if escape(text) == text:
        return text
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {text} {fence}"


def inline(value: object) -> str:
    if isinstance(value, Link):
        url = re.sub(r"[\s()<>|\\]", lambda found: f"%{ord(found[0]):02X}", value.url)
        return f"[{escape(value.text)}]({url})"
    return escape(str(value))


def sentence(words: Iterable[object]) -> str:
    """Join text and links, and keep the spaces between them."""
    return "".join(map(_inline_between_its_spaces, words))


def _inline_between_its_spaces(word: object) -> str:
    if isinstance(word, Link):
        return inline(word)
    return re.sub(r"\S(?:.*\S)?", lambda text: escape(text[0]), str(word), flags=re.DOTALL)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[escape(header) for header in headers], ["---"] * len(headers)]
    lines += [[inline(cell) for cell in row] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
