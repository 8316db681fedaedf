"""Parses Go's templates, as text/template documents them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from steadyci.kwok.charts.templates import expressions
from steadyci.kwok.charts.templates.expressions import Call, Constant, Expression, UnreadableTemplate

_ACTION = re.compile(
    r"\{\{(?:-\s)?\s*(?:/\*.*?\*/\s*"
    r"""|((?:"(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])*'|[^"`'])*?))((?<=\s)-)?\}\}""",
    re.DOTALL,
)
_KEYWORD = re.compile(
    r"(else\s+if|else\s+with|if|with|range|else|end|define|block|template)\b(.*)", re.DOTALL
)
_NAME = re.compile(r'\s*(?:"((?:\\.|[^"\\])*)"|`([^`]*)`)(.*)', re.DOTALL)
_VARIABLES = re.compile(r"\s*(\$\w*)(?:\s*,\s*(\$\w*))?\s*(:?=)(.*)", re.DOTALL)


class Block(NamedTuple):
    """One branch of an `if`, a `with` or a `range`. Its body starts at `offset` in the file's text."""

    file: str
    line: int
    offset: int
    trims: bool  # Its opening action ends in `-}}`.


class Pipeline(NamedTuple):
    expression: Expression
    variables: tuple[str, ...] = ()  # These take its value.
    declares: bool = False


@dataclass
class Branch:
    """`keyword` is `if`, `with`, `range` or `else`. Only the last has no pipeline."""

    keyword: str
    pipeline: Pipeline | None
    block: Block
    body: list["Statement"] = field(default_factory=list)
    last_line: int = 0

    @property
    def refuses(self) -> bool:
        """Whatever enters it is stopped by `fail`."""
        calls = (item.expression for item in self.body if isinstance(item, Pipeline))
        return any(isinstance(call, Call) and call.function == "fail" for call in calls)


class Choice(NamedTuple):
    branches: list[Branch]


Statement = str | Pipeline | Choice  # A string is text that is printed as it is.


class ParsedFile(NamedTuple):
    body: list[Statement]
    defines: dict[str, list[Statement]]
    branches: list[Branch]  # All of them, in the order of the text.


class _Token(NamedTuple):
    """`rest` is what follows an action's keyword. `before` is the text since the last action."""

    before: str
    keyword: str
    rest: str
    block: Block


def parse(text: str, file: str) -> ParsedFile:
    """Raise `UnreadableTemplate` for what is not a template."""
    parser = _Parser(_tokens(text, file))
    try:
        body, last = parser.statements()
    except RecursionError:
        raise UnreadableTemplate(f"{file} is nested too deeply") from None
    except UnreadableTemplate as why:
        raise UnreadableTemplate(f"{file} has {why}") from None
    if last.keyword != "eof":
        raise UnreadableTemplate(f"{file} has an unmatched {last.keyword} on line {last.block.line}")
    return ParsedFile(body, parser.defines, parser.branches)


def _tokens(text: str, file: str) -> Iterator[_Token]:
    position, line = 0, 1
    while (start := text.find("{{", position)) >= 0:
        line += text.count("\n", position, start)
        found = _ACTION.match(text, start)
        if not found:
            raise UnreadableTemplate(f"an unclosed action on line {line}")
        inside = (found[1] or "").strip()
        keyword, rest = "", inside
        if opening := _KEYWORD.match(inside):
            keyword, rest = " ".join(opening[1].split()), opening[2]
        yield _Token(text[position:start], keyword, rest, Block(file, line, found.end(), bool(found[2])))
        line += found[0].count("\n")
        position = found.end()
    yield _Token(text[position:], "eof", "", Block(file, line, len(text), False))


class _Parser:
    def __init__(self, tokens: Iterator[_Token]) -> None:
        self._tokens = tokens
        self.defines: dict[str, list[Statement]] = {}
        self.branches: list[Branch] = []

    def statements(self) -> tuple[list[Statement], _Token]:
        """Return them with the token that ends them."""
        body: list[Statement] = []
        for token in self._tokens:
            if token.before.strip():
                body.append(token.before)
            if token.keyword in ("if", "with", "range"):
                body.append(self._choice(token))
            elif token.keyword in ("define", "block", "template"):
                body += self._named_template(token)
            elif token.keyword:
                return body, token
            elif token.rest:
                body.append(_pipeline(token.rest))
        raise UnreadableTemplate("a block with no end")

    def _choice(self, token: _Token) -> Choice:
        choice = Choice([])
        while token.keyword != "end":
            if token.keyword == "eof":
                raise UnreadableTemplate("a block with no end")
            keyword = token.keyword.removeprefix("else ")
            branch = Branch(keyword, None if keyword == "else" else _pipeline(token.rest), token.block)
            self.branches.append(branch)
            choice.branches.append(branch)
            branch.body, token = self.statements()
            branch.last_line = token.block.line
        return choice

    def _named_template(self, token: _Token) -> list[Statement]:
        """`block` both defines a template and calls it."""
        found = _NAME.match(token.rest)
        if not found:
            raise UnreadableTemplate(f"a {token.keyword} with no name on line {token.block.line}")
        name, argument = found[1] or found[2] or "", found[3].strip()
        if token.keyword != "template":
            self.defines[name], _ = self.statements()
        if token.keyword == "define":
            return []
        return [Pipeline(Call("include", (Constant(name), expressions.parse(argument or "nil"))))]


def _pipeline(text: str) -> Pipeline:
    if found := _VARIABLES.match(text):
        variables = tuple(filter(None, (found[1], found[2])))
        return Pipeline(expressions.parse(found[4]), variables, declares=found[3] == ":=")
    return Pipeline(expressions.parse(text))
