"""How a chart's templates use its values, gathered into a tree that has the shape of the values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from steadyci.kwok.charts.templates.conditions import Condition, Question
from steadyci.kwok.charts.templates.symbols import NOTHING, Symbol
from steadyci.kwok.charts.templates.syntax import Block, Branch
from steadyci.kwok.charts.values import ANY, Key, ValuePath

Guards = tuple[Question, ...]  # The tests that lead to a place in a template, the outermost first.


class Role(Enum):
    TESTED = auto()
    PROBED = auto()  # Its presence or its type is asked for.
    COMPARED = auto()
    DEFAULTED = auto()
    REQUIRED = auto()
    RANGED = auto()
    RANGED_WITH_KEYS = auto()
    # Each of the rest reads the value and all that is in it.
    PRINTED = auto()
    COUNTED = auto()  # It is used as a number.
    JOINED = auto()
    DUMPED = auto()  # It is written as YAML or JSON.
    HANDED_ON = auto()  # It goes where we cannot follow it.


READ_WHOLE = frozenset({Role.PRINTED, Role.COUNTED, Role.JOINED, Role.DUMPED, Role.HANDED_ON})


class Use(NamedTuple):
    """`label` is the YAML key just before it. `other` is what it is compared with, or defaults to."""

    path: ValuePath
    role: Role
    guards: Guards
    file: str
    label: str = ""
    other: Symbol = NOTHING


class Entrance(NamedTuple):
    """One way to a block. A helper's blocks have one for each call."""

    block: Block
    guards: Guards


@dataclass
class UsedValue:
    """The uses of one value, and those of the values in it."""

    uses: list[Use] = field(default_factory=list)
    roles: set[Role] = field(default_factory=set)
    inner: dict[Key, "UsedValue"] = field(default_factory=dict)

    def add(self, use: Use) -> None:
        node = self
        for key in use.path:
            if key not in node.inner:
                node.inner[key] = UsedValue()
            node = node.inner[key]
        node.uses.append(use)
        node.roles.add(use.role)

    def at(self, path: ValuePath) -> "UsedValue":
        """Return what is done with the value at a real path, by its name or as any item."""
        nodes = [self]
        for key in path:
            nodes = [node.inner[name] for node in nodes for name in {key: 0, ANY: 0} if name in node.inner]
        if len(nodes) == 1:
            return nodes[0]
        together = UsedValue()
        for node in nodes:
            together.uses += node.uses
            together.roles |= node.roles
            together.inner = {**node.inner, **together.inner}
        return together

    def is_read_whole(self, path: ValuePath) -> bool:
        """Return whether all of this value is read, by itself or with one that holds it."""
        return any(self.at(path[:length]).roles & READ_WHOLE for length in range(len(path) + 1))

    def all_uses(self) -> Iterator[Use]:
        yield from self.uses
        for node in self.inner.values():
            yield from node.all_uses()


class Usage(NamedTuple):
    """`rules` are what the chart insists on, with `required` and `fail`. It asks the cluster for `apis`."""

    values: UsedValue
    branches: Sequence[Branch]
    entrances: Sequence[Entrance]
    rules: Sequence[Condition]
    apis: Sequence[str]
