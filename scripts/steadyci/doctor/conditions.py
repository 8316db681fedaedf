"""Evaluates an `if:` as far as it can be without a run. A value that only a run knows stays unknown."""

import re
from collections.abc import Mapping
from typing import Literal

Status = Literal["success", "failure", "cancelled", "skipped"]

_UNKNOWN = object()
_TOKEN = re.compile(r"'(?:[^']|'')*'|&&|\|\||[=!<>]=|[\w.*-]+|\S")
_STATUS_CALL = re.compile(r"\b(?:always|success|failure|cancelled)\s*\(\s*\)")
_CONSTANTS = {"true": True, "false": False, "null": ""}


def holds(condition: str, status: Status, known: Mapping[str, object] | None = None) -> bool | None:
    """Return whether a job or step runs after `status`, or None if that depends on something unknown.

    `known` holds context values by their dotted names. Names and texts are in lower case, because GitHub
    ignores the case of both.
    """
    text = condition.strip().lower()
    if status != "success" and not _STATUS_CALL.search(re.sub(r"'[^']*'", "", text)):
        return False  # GitHub puts `success() &&` before a condition that names no status.
    if whole := re.fullmatch(r"\$\{\{((?:(?!\}\}).)*)\}\}", text, re.DOTALL):
        text = whole[1]
    elif not text or "${{" in text:
        return True  # Text around an expression makes the whole a string, which counts as true.
    try:
        return _truth(_Evaluator(text, status, known or {}).whole())
    except (ValueError, RecursionError):
        return None


def _truth(value: object) -> bool | None:
    return None if value is _UNKNOWN else bool(value)


class _Evaluator:
    """Each method reads one level of precedence. Syntax that it does not know raises ValueError."""

    def __init__(self, text: str, status: Status, known: Mapping[str, object]) -> None:
        dotted = re.sub(r"\[\s*'([\w-]+)'\s*\]", r".\1", text)
        self._tokens = _TOKEN.findall(dotted)[::-1]
        self._status = status
        self._known = {"job.status": status, **known}

    def whole(self) -> object:
        value = self._either()
        if self._tokens:
            raise ValueError
        return value

    def _take(self, *wanted: str) -> str:
        return str(self._tokens.pop()) if self._tokens and self._tokens[-1] in wanted else ""

    def _close(self, bracket: str) -> None:
        if not self._take(bracket):
            raise ValueError

    def _either(self) -> object:
        values = [self._both()]
        while self._take("||"):
            values.append(self._both())
        return _combine(values, decisive=True)

    def _both(self) -> object:
        values = [self._comparison()]
        while self._take("&&"):
            values.append(self._comparison())
        return _combine(values, decisive=False)

    def _comparison(self) -> object:
        left = self._operand()
        while operator := self._take("==", "!=", "<", "<=", ">", ">="):
            right = self._operand()
            comparable = operator in ("==", "!=") and left is not _UNKNOWN and type(left) is type(right)
            if not comparable:
                left = _UNKNOWN
            elif operator == "==":
                left = left == right
            else:
                left = left != right
        return left

    def _operand(self) -> object:
        if self._take("!"):
            value = self._operand()
            return value if value is _UNKNOWN else not value
        value = self._atom()
        while self._tokens and self._tokens[-1][0] in ".[":  # It is a property of a computed value.
            if self._tokens.pop() == "[":
                self._either()
                self._close("]")
            value = _UNKNOWN
        return value

    def _atom(self) -> object:
        if self._take("("):
            value = self._either()
            self._close(")")
            return value
        if not self._tokens:
            raise ValueError
        word = self._tokens.pop()
        if word.startswith("'"):
            return word[1:-1].replace("''", "'")
        if self._take("("):
            return self._call(word)
        return _CONSTANTS.get(word, self._known.get(word, _UNKNOWN))

    def _call(self, name: str) -> object:
        arguments = []
        while not self._take(")"):
            arguments.append(self._either())
            self._take(",")
        if name in ("always", "success", "failure", "cancelled"):
            return name in ("always", self._status)
        match name, arguments:
            case "contains", [list() as items, str() as item] if item in items:
                return True
            case "contains", [str() as text, str() as part]:
                return part in text
            case "startswith", [str() as text, str() as part]:
                return text.startswith(part)
        return _UNKNOWN


def _combine(values: list[object], decisive: bool) -> object:
    """`decisive` is the truth of an operand that settles the result: true for `||`, and false for `&&`."""
    if len(values) == 1:
        return values[0]
    truths = list(map(_truth, values))
    if None in truths:
        return decisive if decisive in truths else _UNKNOWN
    return values[truths.index(decisive)] if decisive in truths else values[-1]
