"""What each of Helm's functions does with the values that it is given. An unknown one may do anything."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from steadyci.kwok.charts.templates.conditions import Question, Relation, Want, all_true, any_true
from steadyci.kwok.charts.templates.symbols import NOTHING, Symbol, either
from steadyci.kwok.charts.templates.usage import Role


class Recorder(Protocol):
    def __call__(self, symbol: Symbol, role: Role, other: Symbol = NOTHING) -> None: ...


Function = Callable[[Sequence[Symbol], Recorder], Symbol]


def apply(name: str, arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    if not arguments:
        return NOTHING
    return _FUNCTIONS.get(name, _consuming(Role.HANDED_ON))(arguments, note)


def _consuming(role: Role) -> Function:
    def function(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
        for argument in arguments:
            note(argument, role)
        return NOTHING

    return function


def _converting(role: Role) -> Function:
    """Its result can still be compared as the value itself would be."""

    def function(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
        _consuming(role)(arguments, note)
        given = arguments[-1]
        return Symbol(origins=(*given.paths, *given.origins), question=given.question)

    return function


def _same(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    return either(arguments)


def _merge(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    """It also writes into its first argument, which may later be read by another name."""
    _consuming(Role.HANDED_ON)(arguments[1:], note)
    return either(arguments)


def _dict(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    fields = {}
    for key, value in zip(arguments[::2], arguments[1::2], strict=False):
        if key.word is None:
            note(key, Role.PRINTED)
            note(value, Role.HANDED_ON)
        else:
            fields[key.word] = value
    return Symbol(fields=fields)


def _list(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    return Symbol(items=tuple(arguments))


def _index(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    found, *keys = arguments
    for key in keys:
        note(key, Role.PRINTED)
        found = found.any_item() if key.word is None else found.member(key.word)
    return found


def _dig(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    found = _index([arguments[-1], *arguments[:-2]], note)
    note(found, Role.PROBED)
    return either([found, *arguments[-2:-1]])


def _first(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    return arguments[0].any_item()


def _default(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[-1], Role.DEFAULTED, arguments[0])
    return either([arguments[-1], arguments[0]])


def _required(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[-1], Role.REQUIRED)
    return arguments[-1]


def _ternary(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[-1], Role.TESTED)
    return either(arguments[:-1])


def _and(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    _consuming(Role.TESTED)(arguments, note)
    return replace(arguments[-1], question=all_true(argument.truth for argument in arguments))


def _or(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    _consuming(Role.TESTED)(arguments, note)
    return replace(either(arguments), question=any_true(argument.truth for argument in arguments))


def _not(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[0], Role.TESTED)
    return Symbol(question=arguments[0].truth.negated())


def _len(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[0], Role.HANDED_ON)
    return Symbol(question=arguments[0].truth)


def _asking(subject: Symbol, relation: Relation, operands: Sequence[object]) -> Question:
    wants = [
        Want(path, relation, operand)
        for path in (*subject.paths, *subject.origins)
        for operand in operands
        if path and isinstance(operand, str | int)
    ]
    return any_true(map(Question.whether, wants))


def _eq(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    subject, other = arguments[0], either(arguments[1:])
    if subject.constants and not (subject.paths or subject.origins):
        subject, other = other, subject
    note(subject, Role.COMPARED, other)
    note(other, Role.COMPARED, subject)
    if other.constants in (("",), (None,)) or (subject.question and other.constants in ((0,), ("false",))):
        return Symbol(question=subject.truth.negated())
    if subject.question and other.constants in ((True,), ("true",)):
        return Symbol(question=subject.question)
    return Symbol(question=_asking(subject, Relation.EQUALS, other.constants))


def _ne(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    return Symbol(question=_eq(arguments, note).truth.negated())


def _has(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[-1], Role.HANDED_ON)
    return _eq([arguments[0], either(arguments[-1].items)], note)


def _ordering(*, margin: int, is_above: bool) -> Function:
    """Each of the four asks whether the first is above the second less `margin`, or the opposite."""

    def function(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
        _consuming(Role.COUNTED)(arguments, note)
        subject = arguments[0]
        limits = [limit - margin for limit in arguments[-1].constants if isinstance(limit, int)]
        question = _asking(subject, Relation.ABOVE, limits)
        if subject.question and not subject.origins and limits == [0]:  # It is a length.
            question = subject.question
        return Symbol(question=question if is_above else question.negated())

    return function


def _contains(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    _consuming(Role.PRINTED)(arguments, note)
    return Symbol(question=_asking(arguments[-1], Relation.CONTAINS, arguments[0].constants))


def _has_key(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    found = _index(arguments, note)
    note(found, Role.PROBED)
    if arguments[-1].word is None:
        return NOTHING
    return Symbol(question=any_true(Question.whether(Want(path, Relation.PRESENT)) for path in found.paths))


def _kind_is(arguments: Sequence[Symbol], note: Recorder) -> Symbol:
    note(arguments[-1], Role.PROBED)
    return Symbol(question=_asking(arguments[-1], Relation.OF_KIND, arguments[0].constants))


def _named(names: str, function: Function) -> dict[str, Function]:
    return dict.fromkeys(names.split(), function)


_FUNCTIONS: dict[str, Function] = {
    **_named("quote squote printf print println cat b64enc b64dec sha256sum", _consuming(Role.PRINTED)),
    **_named("trunc trimSuffix trimPrefix trimAll replace substr title fail", _consuming(Role.PRINTED)),
    **_named("split splitList regexSplit regexMatch regexReplaceAll semverCompare", _consuming(Role.PRINTED)),
    **_named("add add1 sub mul div mod max min until untilStep", _consuming(Role.COUNTED)),
    **_named("toYaml toYamlPretty toJson toPrettyJson toRawJson toToml", _consuming(Role.DUMPED)),
    **_named("toString lower upper trim indent nindent", _converting(Role.PRINTED)),
    **_named("int int64 float64 atoi", _converting(Role.COUNTED)),
    **_named("deepCopy uniq compact sortAlpha concat reverse rest initial", _same),
    **_named("merge mergeOverwrite mustMerge mustMergeOverwrite", _merge),
    **_named("index get", _index),
    **_named("first last", _first),
    **_named("or coalesce any", _or),
    **_named("and all", _and),
    **_named("not empty", _not),
    **_named("contains hasPrefix hasSuffix", _contains),
    **_named("kindIs typeIs", _kind_is),
    "join": _consuming(Role.JOINED),
    "dict": _dict,
    "list": _list,
    "dig": _dig,
    "default": _default,
    "required": _required,
    "ternary": _ternary,
    "len": _len,
    "eq": _eq,
    "ne": _ne,
    "has": _has,
    "hasKey": _has_key,
    "gt": _ordering(margin=0, is_above=True),
    "ge": _ordering(margin=1, is_above=True),
    "le": _ordering(margin=0, is_above=False),
    "lt": _ordering(margin=1, is_above=False),
}
