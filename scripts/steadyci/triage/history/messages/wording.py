"""Splits a failure's message into what must be equal in another run, and figures that must be near."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from steadyci.triage.classify.rules import compiled, read_table

_MOST_FIGURES = 32
_MOST_LINES = 200  # Of one message.
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "second": 1}
_MINUTES = {"m": 60, "min": 60, "minute": 60, "h": 3600}
_BYTES = {"byte": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_SCALES: dict[str, float] = {**_SECONDS, **_MINUTES, **_BYTES}
_DIGITS = r"-?\d{1,30}(?:\.\d*)?(?:e[-+]?\d{1,2})?"
_NUMBER = (
    r"(?<![\w.])(?:\d+[hm] ?(?=\d+(?:\.\d+)?[ms]))*"
    r"(?P<digits>-?\d{1,30}(?:\.\d+|\.(?=e[-+]))?(?:e[-+]?\d{1,3})?)"
    rf"(?: ?(?P<unit>%|(?:{'|'.join(_SCALES)})(?=s?\b))s?|(?!\w|\.\d))"
)
_FRACTION = r"(?<![\w.])-?\d{1,30}\.(?:\d+(?:e[-+]?\d{1,2})?|(?=[,\]]))(?![\w.])"
_ARRAY = r"(?:(?<=tensor\()|(?<=array\())\[(?:[-+\d.,\s\[\]e]|\\n|nan|inf)+"
_DIFFERENCE = rf"\(({_DIGITS}) - ({_DIGITS})\)"
_VALUE = r"""'[^']*'|"[^"]*"|\[.*\]|\{.*\}"""


class Meaning(NamedTuple):
    """`exact` must be equal in another run, and the `figures` near. The `gist` has no values.

    `summary` is what a reader needs of the message. With `is_largest`, a smaller figure says nothing more.
    """

    exact: str
    gist: str
    figures: Sequence[float]
    summary: str
    is_largest: bool = False


@functools.cache
def table() -> Any:
    return read_table(os.path.dirname(__file__), "wording.yml")


@functools.cache
def term(name: str) -> re.Pattern[str]:
    return re.compile("|".join(table()["terms"][name]))


def is_(name: str, *texts: str) -> bool:
    return any(map(term(name).search, texts))


class Wording:
    """`workspaces` are the folders in which this job's files lie."""

    def __init__(self, workspaces: Iterable[str] = ()) -> None:
        self._workspaces = sorted(workspaces, key=len, reverse=True)

    def steady(self, text: str) -> str:
        """Return a line without its figures, which do not matter in a compiler's. Small numbers stay."""
        text = compiled(_NUMBER).sub(_without_measure, self._without_varying(text))
        return " ".join(text.split())

    def with_figures(self, text: str) -> str:
        """Return a line with all its numbers, but for those that have a unit of time or size."""
        text = term("incidental").sub("N", self._without_varying(text))
        return " ".join(compiled(_NUMBER).sub(_without_quantity, text).split())

    def meaning(self, message: Sequence[str], place: str = "") -> Meaning:
        """`place` is the code that raised the message, which may tell what its numbers are."""
        said = _telling_lines(message[:_MOST_LINES])
        lines = [self._without_varying(text) for text in said]
        if decisive := next((text for text in said if _decisive_figure(text)), None):
            telling = [said[0], decisive, *(text for text in said if is_("compared-elements", text))]
            return _summed_up(lines, " ".join(text.strip() for text in dict.fromkeys(telling)))
        numbers = _Numbers(lines, place)
        exact = numbers.replaced("\n".join(lines))
        if is_("unordered", *lines):  # The headline shows a part of each set, in any order.
            exact = " ".join(sorted(exact.split("\n")[1:]))
        summary = " ".join(text.strip() for text in said[:8])
        return Meaning(" ".join(exact.split()), _gist(lines), numbers.figures[:_MOST_FIGURES], summary)

    def _without_varying(self, text: str) -> str:
        for folder in self._workspaces:
            text = text.replace(f"{folder}/", "").replace(f"{folder}\\", "").replace(folder, "")
        for pattern, replacement in table()["varying"]:
            text = compiled(pattern).sub(replacement, text)
        return text


def _without_measure(number: re.Match[str]) -> str:
    digits = number["digits"].lstrip("-")
    return number[0] if digits.isdigit() and len(digits) < 4 and not number["unit"] else "N"


def _without_quantity(number: re.Match[str]) -> str:
    return "N" if number["unit"] in _SCALES else number[0]


def _telling_lines(message: Sequence[str]) -> list[str]:
    headline, *rest = message
    rest = [text for text in rest if text.strip() and not is_("filler", text)]
    if not is_("no-values", headline, *rest):
        rest = [text for text in rest if not is_("explained-part", text)]
    if is_("unordered", *rest):
        end = next((index for index, text in enumerate(rest) if "Full diff" in text), len(rest))
        rest = rest[:end]
    return [headline, *rest]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\b[^\W\d]{2,}\w*", text))


def _gist(lines: Sequence[str]) -> str:
    """Return the words and shapes of the headline and of other exceptions, which no random input changes."""
    parts = []
    for text in [lines[0], *(text for text in lines[1:] if is_("raised", text))]:
        plain = re.sub(_VALUE, "", text) if is_("equality", text) else text
        parts += [
            _words(re.sub(r"\w*\d\w*", "", plain)),
            *term("exact").findall(re.sub(r"\[.*\]", "", plain)),
        ]
    return " ".join(parts)


def _decisive_figure(text: str) -> re.Match[str] | None:
    label = term("decisive").search(text)
    return compiled(rf"{_NUMBER}|-?(?:nan|inf)\b").match(text, label.end()) if label else None


def _summed_up(lines: Sequence[str], summary: str) -> Meaning:
    """Of a comparison of arrays only the words count, with the arrays' size and their greatest difference."""
    parts, figures = [], []
    gist = _words(re.sub(r"\[.*", "", lines[0]))
    for text in lines:
        parts += term("compared-elements").findall(text)
        if figure := _decisive_figure(text):
            text = text[: figure.start()]
            if figure["digits"]:
                figures.append(_value(figure))
            else:
                parts.append(figure[0])
                gist += figure[0]
        parts.append(_words(re.sub(r"\[.*|\b(?:nan|inf)\b", "", text)))
    exact = " ".join(sorted(set(parts) - {""}))
    return Meaning(exact, gist, figures[:_MOST_FIGURES], summary, True)


def _value(number: re.Match[str]) -> float:
    return float(number["digits"]) * _SCALES.get(number["unit"], 1)


class _Numbers:
    """Decides for each number of one message whether it is exact, a figure, or of no account."""

    def __init__(self, lines: Sequence[str], place: str) -> None:
        self.figures: list[float] = []
        has_codes = is_("codes", *lines, place)
        self._has_limit = is_("limit", *lines) and not has_codes
        self._has_equality = is_("equality", *lines) or has_codes
        self._has_fraction = any(re.search(_FRACTION + "(?! ?%)", text) for text in lines)
        self._counts = set() if has_codes else {n for text in lines for n in term("count").findall(text)}

    def replaced(self, text: str) -> str:
        text = re.sub(r"(?m)^\s*\+ +(?:where|and) .*(?:tensor|array)\(\[.*\d\.\d.*", self._array, text)
        text = re.sub(_ARRAY, self._array, text)
        text = re.sub(r"[\w.]*\w\.\.\.[\w.]*", "...", text)  # A long value was cut here.
        text = re.sub(r"\{([^{}\n]*)\}", _sorted_items, text)
        text = re.sub(_DIFFERENCE, lambda pair: f"{float(pair[1]) - float(pair[2]):.9f}", text)
        text = term("index").sub(lambda index: _words(index[0]), text)
        return compiled(f"(?P<exact>{term('exact').pattern})|{_NUMBER}").sub(self._number, text)

    def _array(self, array: re.Match[str]) -> str:
        """Random input fills an array anew in each run, so only its greatest value counts."""
        values = [abs(float(fraction)) for fraction in re.findall(_FRACTION, array[0])]
        if not values:
            return array[0]
        self.figures.append(max(values))
        return " ".join(["ARRAY", *sorted(set(re.findall(r"\b(?:nan|inf)\b", array[0])))])

    def _number(self, number: re.Match[str]) -> str:
        if number["exact"]:
            return number[0]
        digits, unit = number["digits"], number["unit"]
        is_whole = digits.lstrip("-").isdigit()
        if unit and unit != "%":
            return self._figure(number) if self._has_limit else "N"
        if digits in self._counts and not unit:  # Beside a measured figure, a count only varies.
            return "N" if self._has_fraction else self._figure(number)
        if self._has_limit or unit:
            return self._figure(number)
        if is_whole:
            return number[0] if self._has_equality else _without_measure(number)
        is_round = len(digits.partition(".")[2]) <= 2 and "e" not in digits
        return number[0] if is_round and self._has_equality else self._figure(number)

    def _figure(self, number: re.Match[str]) -> str:
        self.figures.append(_value(number))
        return "N"


def _sorted_items(braces: re.Match[str]) -> str:
    return "{" + ", ".join(sorted(braces[1].split(", "))) + "}"
