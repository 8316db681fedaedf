"""Parses what stands inside one action of a Go template. A pipeline becomes nested calls."""

import re
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>"(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])*')"""
    r"|(?P<number>[-+]?\.?\d[\w.+-]*)"
    r"|(?P<chain>(?:\$\w*|\))(?:\.\w+)*|(?:\.\w+)+|\.)"
    r"|(?P<word>\w+)(?:\.\w+)*"
    r"|(?P<sign>[(|]|:?=))",
    re.DOTALL,
)
_WORDS = {"true": True, "false": False, "nil": None}


class UnreadableTemplate(Exception):
    """Its message names the file, and what in it is wrong."""


@dataclass(frozen=True)
class Constant:
    value: str | int | float | bool | None


@dataclass(frozen=True)
class Variable:
    name: str  # The dot is one too.


@dataclass(frozen=True)
class Selection:
    """`base.a.b`. It has arguments if it calls a method."""

    base: "Expression"
    names: tuple[str, ...]
    arguments: tuple["Expression", ...] = ()


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Expression", ...] = ()


Expression = Constant | Variable | Selection | Call


def parse(text: str) -> Expression:
    tokens = _tokens(text.rstrip())
    tokens.reverse()
    expression = _piped(tokens)
    if tokens:
        raise UnreadableTemplate("an unmatched bracket")
    return expression


def _tokens(text: str) -> list[tuple[str, str]]:
    """Return each with its kind."""
    tokens, position = [], 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if not (found and found.lastgroup):
            raise UnreadableTemplate("an action that is not understood")
        tokens.append((found.lastgroup, found[found.lastgroup]))
        position = found.end()
    return tokens


def _piped(tokens: list[tuple[str, str]]) -> Expression:
    """The next token is the list's last."""
    expression = _command(tokens, [])
    while tokens and tokens[-1][1] == "|":
        tokens.pop()
        if not _ends_command(tokens):
            expression = _command(tokens, [expression])
    return expression


def _ends_command(tokens: list[tuple[str, str]]) -> bool:
    return not tokens or tokens[-1][1][0] in "|)"


def _command(tokens: list[tuple[str, str]], piped_in: list[Expression]) -> Expression:
    operands: list[Expression] = []
    while not _ends_command(tokens):
        operands.append(_operand(tokens))
    if not operands:
        raise UnreadableTemplate("an empty command")
    first, *arguments = operands + piped_in
    if not arguments:
        return first
    if isinstance(first, Call) and not first.arguments:
        return Call(first.function, tuple(arguments))
    if isinstance(first, Selection):
        return Selection(first.base, first.names, tuple(arguments))
    return Call("", (first, *arguments))  # Such as an assignment in brackets.


def _operand(tokens: list[tuple[str, str]]) -> Expression:
    kind, text = tokens.pop()
    if kind == "text":
        return Constant(text[1:-1] if text[0] == "`" else re.sub(r'\\(["\\])', r"\1", text[1:-1]))
    if kind == "number":
        return Constant(int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else text)
    if kind == "word":
        return Constant(_WORDS[text]) if text in _WORDS else Call(text)
    if text == "(":
        inner = _piped(tokens)
        if not tokens:
            raise UnreadableTemplate("an unmatched bracket")
        return _selected(inner, tokens.pop()[1])
    if kind == "sign":
        return Constant(None)
    return _selected(Variable(text.partition(".")[0] or "."), text)


def _selected(base: Expression, chain: str) -> Expression:
    names = tuple(filter(None, chain.split(".")[1:]))
    return Selection(base, names) if names else base
