"""Fills in `${NAME}` as Flux does after a build. The forms are those of fluxcd/pkg envsubst."""

import fnmatch
import re
from collections.abc import Mapping

from steadyci.core.errors import Failed

_HEAD = re.compile(r"(#?)(\w+)(:[-=?+]|=|\^\^?|,,?|##?|%%?|/[/#%]?|:|(?=\}))")
_DEFAULTS = ("=", ":=", ":-", ":?", ":+")  # Flux reads all of these as `:-`.
_DEEPEST = 20
_CURE = (
    "To keep it as text, write `$${`, or label the object kustomize.toolkit.fluxcd.io/substitute: disabled."
)


class Substitution:
    """Fills in one text. `used` then has the variables that it met, and `unset` those that got no value."""

    def __init__(self, text: str, variables: Mapping[str, str]) -> None:
        self._text = text
        self._variables = variables
        self._at = 0
        self.used: set[str] = set()
        self.unset: set[str] = set()

    def result(self) -> str:
        parts = []
        for sign in iter(lambda: re.compile(r"\$[${]").search(self._text, self._at), None):
            parts.append(self._text[self._at : sign.start()])
            self._at = sign.end()
            parts.append("$" if sign[0] == "$$" else self._expression(0))
        return "".join([*parts, self._text[self._at :]])

    def _expression(self, depth: int) -> str:
        """Read on from after a `${` to its closing brace."""
        head = _HEAD.match(self._text, self._at)
        if not head or depth > _DEEPEST:
            raise Failed(f"Flux cannot read what follows a `${{`. {_CURE}")
        self._at = head.end()
        wants_length, name, operator = head.groups()
        argument = self._argument(name, depth)
        self.used.add(name)
        if name not in self._variables and operator not in _DEFAULTS:
            self.unset.add(name)
        value = self._variables.get(name, "")
        return str(len(value)) if wants_length else _changed(value, operator, argument)

    def _argument(self, name: str, depth: int) -> str:
        parts = []
        while sign := re.compile(r"\$\{|\}").search(self._text, self._at):
            parts.append(self._text[self._at : sign.start()])
            self._at = sign.end()
            if sign[0] == "}":
                return "".join(parts)
            parts.append(self._expression(depth + 1))
        raise Failed(f"`${{{name}` lacks its closing brace. {_CURE}")


def _changed(value: str, operator: str, argument: str) -> str:
    if operator in _DEFAULTS:
        return value or argument
    if operator == ":":
        return _part(value, argument)
    if operator.startswith("/"):
        return _replaced(value, operator, argument)
    if operator.startswith("#"):
        return _trimmed(value, argument, longest=operator == "##")
    if operator.startswith("%"):
        return _trimmed(value[::-1], argument[::-1], longest=operator == "%%")[::-1]
    by_case = {
        "^": value[:1].upper() + value[1:],
        "^^": value.upper(),
        ",": value[:1].lower() + value[1:],
        ",,": value.lower(),
    }
    return by_case.get(operator, value)


def _part(value: str, argument: str) -> str:
    numbers = re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", argument)
    if not numbers:
        return value
    rest = value[int(numbers[1]) :]
    return rest[: int(numbers[2])] if numbers[2] else rest


def _replaced(value: str, operator: str, argument: str) -> str:
    old, *others = (re.sub(r"\\([/\\])", r"\1", part) for part in re.split(r"(?<!\\)/", argument, maxsplit=1))
    new = "".join(others)
    if operator == "/#":
        return new + value.removeprefix(old) if value.startswith(old) else value
    if operator == "/%":
        return value.removesuffix(old) + new if value.endswith(old) else value
    return value.replace(old, new, -1 if operator == "//" else 1)


def _trimmed(value: str, pattern: str, *, longest: bool) -> str:
    lengths = [size for size in range(1, len(value) + 1) if fnmatch.fnmatchcase(value[:size], pattern)]
    if not lengths:
        return value
    return value[max(lengths) if longest else min(lengths) :]
