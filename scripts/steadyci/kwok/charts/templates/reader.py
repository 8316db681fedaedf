"""Walks every branch of a chart's templates, through its helpers, and notes each use of a value.

It errs one way: a value that it loses track of counts as read. So one that it finds unread is unread.
"""

import contextlib
import posixpath
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence

from steadyci.kwok.charts.templates import conditions, functions, syntax
from steadyci.kwok.charts.templates.conditions import AllOf, Condition, Question, Relation, Want
from steadyci.kwok.charts.templates.expressions import (
    Call,
    Constant,
    Expression,
    Selection,
    UnreadableTemplate,
    Variable,
)
from steadyci.kwok.charts.templates.symbols import NOTHING, ROOT, Symbol, either
from steadyci.kwok.charts.templates.syntax import Branch, Choice, Pipeline, Statement
from steadyci.kwok.charts.templates.usage import READ_WHOLE, Entrance, Guards, Role, Usage, Use, UsedValue

_MOST_STATEMENTS = 100_000  # Past this, no helper is followed.
_DEEPEST_CALL = 20
_LABEL = re.compile(r"""([\w-]+):[\s"'-]*\Z""")
_ALL_VALUES = Symbol(paths=((),))

Scope = ChainMap[str, Symbol]


def read(own: Mapping[str, str], borrowed: Mapping[str, str], texts: Iterable[str]) -> Usage:
    """`own` and `borrowed` are the chart's templates and its dependencies', by their paths.

    `texts` are the strings in values and files, which `tpl` may run.
    """
    parsed = {file: syntax.parse(text, file) for file, text in own.items()}
    helpers: dict[str, list[Statement]] = {}
    for file, text in borrowed.items():
        if "define" in text:
            helpers |= syntax.parse(text, file).defines
    for file_content in parsed.values():
        helpers |= file_content.defines

    reader = _Reader(helpers)
    try:
        for file, file_content in parsed.items():
            if not posixpath.basename(file).startswith("_"):
                reader.run(file_content.body, file)
        for text in dict.fromkeys(text for text in texts if "{{" in text):
            with contextlib.suppress(UnreadableTemplate):  # It is another program's template.
                reader.run(syntax.parse(text, "").body, "")
        reader.run_uncalled_helpers()
    except RecursionError:
        raise UnreadableTemplate("its templates are nested too deeply") from None

    branches = [branch for file_content in parsed.values() for branch in file_content.branches]
    entrances = [entrance for entrance in reader.entrances if entrance.block.file in own]
    return Usage(reader.values, branches, entrances, list(reader.rules), list(reader.apis))


class _Reader:
    def __init__(self, helpers: Mapping[str, list[Statement]]) -> None:
        self._helpers = helpers
        self._called: set[str] = set()
        self._calls: list[str] = []  # The helpers that are running now.
        self._has_computed_call = False
        self._statements = 0
        self._file = ""
        self._label = ""
        self._guards: Guards = ()
        self._printed: list[tuple[Guards, Symbol]] = []  # What the running helper prints, and when.
        self.values = UsedValue()
        self.entrances: dict[Entrance, None] = {}
        self.rules: dict[Condition, None] = {}
        self.apis: dict[str, None] = {}

    def run(self, body: Sequence[Statement], file: str) -> None:
        self._file = file
        self._body(body, ChainMap({".": ROOT, "$": ROOT}))

    def run_uncalled_helpers(self) -> None:
        """Where a helper's name is computed, any of them may be meant."""
        if self._has_computed_call:
            for name in sorted(self._helpers.keys() - self._called):
                self.run(self._helpers[name], "")

    # Statements

    def _body(self, body: Sequence[Statement], scope: Scope) -> None:
        self._statements += len(body)
        for statement in body:
            if isinstance(statement, str):
                label = _LABEL.search(statement[-80:])
                self._label = label[1] if label else ""
                self._printed.append((self._guards, NOTHING))
            elif isinstance(statement, Choice):
                self._choice(statement, scope)
            else:
                self._action(statement, scope)

    def _action(self, action: Pipeline, scope: Scope) -> None:
        result = self._evaluate(action.expression, scope)
        if not action.variables:
            self._note(result, Role.PRINTED)
            self._printed.append((self._guards, result))
            self._label = ""
        elif action.declares:
            scope[action.variables[0]] = result
        else:
            self._assign(action.variables[0], result, scope)

    def _assign(self, name: str, result: Symbol, scope: Scope) -> None:
        """In a loop, the lines above may read it too, and we have passed those."""
        self._note(result, Role.HANDED_ON)
        for variables in scope.maps:
            if name in variables:
                variables[name] = self._maybe_replaced(variables[name], result)
                return

    def _maybe_replaced(self, old: Symbol, new: Symbol) -> Symbol:
        if old.constants == (False,) and new.constants == (True,):  # A flag, which this block raises.
            raised = conditions.one_of([old.truth.yes, _entered(self._guards)])
            return Symbol(constants=old.constants, question=Question(yes=raised))
        return either([old, new])

    def _choice(self, choice: Choice, scope: Scope) -> None:
        outer = self._guards
        for branch in choice.branches:
            scope = scope.new_child()
            tested = self._opening(branch, scope)
            passed_over = self._guards
            if branch.pipeline:
                self._guards += (tested.truth,)
            self._branch(branch, tested, scope.new_child())
            self._guards = (*passed_over, tested.truth.negated())
        self._guards = outer

    def _opening(self, branch: Branch, scope: Scope) -> Symbol:
        """Return what the branch tests. Its variables last into the branches that follow."""
        if not branch.pipeline:
            return NOTHING
        tested = self._evaluate(branch.pipeline.expression, scope)
        variables = branch.pipeline.variables
        if branch.keyword != "range":
            self._note(tested, Role.TESTED)
            scope.update(dict.fromkeys(variables, tested))
        else:
            self._note(tested, Role.RANGED_WITH_KEYS if len(variables) == 2 else Role.RANGED)
            scope.update(zip(reversed(variables), (tested.any_item(), NOTHING), strict=False))
        return tested

    def _branch(self, branch: Branch, tested: Symbol, scope: Scope) -> None:
        if branch.keyword == "with":
            scope["."] = tested
        elif branch.keyword == "range":
            scope["."] = tested.any_item()
        self.entrances[Entrance(branch.block, self._guards)] = None
        if branch.refuses and all(conditions.is_known(guard.yes) for guard in self._guards):
            self._add_rule([])
        self._body(branch.body, scope)

    def _add_rule(self, ways: list[Condition]) -> None:
        """The chart is content with any of these, and with values that do not lead here."""
        self.rules[conditions.one_of([*ways, *(guard.no for guard in reversed(self._guards))])] = None

    def _note(self, symbol: Symbol, role: Role, other: Symbol = NOTHING) -> None:
        paths = symbol.held_paths() if role in READ_WHOLE else (*symbol.paths, *symbol.origins)
        if role is Role.DEFAULTED:  # Once it is text, a zero is no longer empty.
            paths = symbol.paths
        for path in paths:
            self.values.add(Use(path, role, self._guards, self._file, self._label, other))
        if role is Role.DUMPED and symbol.is_root:
            self._note(_ALL_VALUES, role)
        if role is Role.REQUIRED and symbol.paths:
            self._add_rule([symbol.truth.yes])

    # Expressions

    def _evaluate(self, expression: Expression, scope: Scope) -> Symbol:
        if isinstance(expression, Constant):
            return Symbol(constants=(expression.value,))
        if isinstance(expression, Variable):
            return scope.get(expression.name, NOTHING)
        arguments = [self._evaluate(argument, scope) for argument in expression.arguments]
        if isinstance(expression, Selection):
            return self._selection(expression, arguments, scope)
        if expression.function == "include" and len(arguments) == 2:
            return self._include(expression, *arguments)
        if expression.function == "tpl" and len(arguments) == 2:
            self._note(arguments[0], Role.PRINTED)
            self._note(arguments[1], Role.HANDED_ON)
            return self._run_constant(arguments[0])
        return functions.apply(expression.function, arguments, self._note)

    def _selection(self, selection: Selection, arguments: Sequence[Symbol], scope: Scope) -> Symbol:
        found = self._evaluate(selection.base, scope)
        for name in selection.names:
            if name != "AsMap":
                found = found.member(name)
        if not arguments:
            return found
        for argument in (found, *arguments):
            self._note(argument, Role.HANDED_ON)
        if selection.names[-2:] == ("APIVersions", "Has") and (api := arguments[0].word):
            self.apis[api] = None
            return Symbol(question=Question.whether(Want((), Relation.SERVED, api)))
        return NOTHING

    def _run_constant(self, text: Symbol) -> Symbol:
        if text.word:
            with contextlib.suppress(UnreadableTemplate):
                self.run(syntax.parse(text.word, "").body, self._file)
        return NOTHING

    def _include(self, call: Call, name: Symbol, argument: Symbol) -> Symbol:
        helper = name.word
        if helper is None:
            # With BasePath it names another of the chart's files, which is read in its own turn.
            self._has_computed_call |= "BasePath" not in repr(call.arguments[0])
            self._note(name, Role.PRINTED)
        elif helper not in self._helpers or self._statements > _MOST_STATEMENTS:
            self._note(_ALL_VALUES, Role.HANDED_ON)
        elif helper not in self._calls and len(self._calls) < _DEEPEST_CALL:
            return self._call(helper, argument)
        self._note(argument, Role.HANDED_ON)
        return NOTHING

    def _call(self, helper: str, argument: Symbol) -> Symbol:
        """What a helper gives is true if it prints anything."""
        callers, self._printed = self._printed, []
        self._called.add(helper)
        self._calls.append(helper)
        self._body(self._helpers[helper], ChainMap({".": argument, "$": argument}))
        self._calls.pop()
        printed, self._printed = self._printed, callers

        depth = len(self._guards)
        if len(printed) == 1 and len(printed[0][0]) == depth:
            only = printed[0][1]
            return Symbol(origins=(*only.paths, *only.origins), question=only.question)
        if all(len(guards) > depth for guards, _ in printed):
            ways = (_entered(guards[depth:]) for guards, _ in printed)
            return Symbol(question=Question(yes=conditions.one_of(ways)))
        return NOTHING


def _entered(guards: Guards) -> Condition:
    return AllOf(tuple(guard.yes for guard in guards))
