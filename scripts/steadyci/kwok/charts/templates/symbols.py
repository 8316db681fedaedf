"""What we know of an expression's result without having the values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from steadyci.kwok.charts.templates.conditions import Question, Relation, Want, any_true
from steadyci.kwok.charts.values import ANY, ValuePath


@dataclass(frozen=True)
class Symbol:
    """The result may be any of these things. With none of them, nothing is known of it."""

    paths: tuple[ValuePath, ...] = ()  # A value, as it is.
    origins: tuple[ValuePath, ...] = ()  # A value that was turned into text or into a number.
    constants: tuple[str | int | float | bool | None, ...] = ()
    fields: Mapping[str, "Symbol"] = field(default_factory=dict)  # A mapping that a template made.
    items: tuple["Symbol", ...] = ()  # A list that a template made.
    question: Question | None = None  # Whether it is true, where its paths do not tell.
    is_root: bool = False

    @property
    def truth(self) -> Question:
        if self.question:
            return self.question
        filled = (Want(path, Relation.FILLED) for path in (*self.paths, *self.origins) if path)
        return any_true(map(Question.whether, filled))

    @property
    def word(self) -> str | None:
        """Return the one string that it is, if it is one."""
        is_only_constant = len(self.constants) == 1 and not (self.paths or self.origins)
        return self.constants[0] if is_only_constant and isinstance(self.constants[0], str) else None

    def member(self, name: str) -> "Symbol":
        found = [Symbol(paths=tuple((*path, name) for path in self.paths))]
        if name in self.fields:
            found.append(self.fields[name])
        elif name == "Values" and (self.is_root or not self.paths):
            found = [Symbol(paths=((),))]  # Templates hand the root on in more ways than we can follow.
        return either(found)

    def any_item(self) -> "Symbol":
        own = Symbol(paths=tuple((*path, ANY) for path in self.paths))
        return either([own, *self.items, *self.fields.values()])

    def held_paths(self) -> Iterator[ValuePath]:
        """Yield its own paths, and those of all that it holds."""
        yield from self.paths
        for inner in (*self.items, *self.fields.values()):
            yield from inner.held_paths()


NOTHING = Symbol()
ROOT = Symbol(is_root=True)


def either(symbols: Iterable[Symbol]) -> Symbol:
    listed = [symbol for symbol in symbols if symbol != NOTHING]
    if len(listed) <= 1:
        return listed[0] if listed else NOTHING
    fields: dict[str, Symbol] = {}
    for symbol in listed:
        for name, inner in symbol.fields.items():
            fields[name] = either([fields.get(name, NOTHING), inner])
    items = either(item for symbol in listed for item in symbol.items)
    return Symbol(
        paths=tuple(dict.fromkeys(path for symbol in listed for path in symbol.paths)),
        origins=tuple(dict.fromkeys(path for symbol in listed for path in symbol.origins)),
        constants=tuple(dict.fromkeys(value for symbol in listed for value in symbol.constants)),
        fields=fields,
        items=() if items == NOTHING else (items,),
        is_root=any(symbol.is_root for symbol in listed),
    )
