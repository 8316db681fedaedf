"""What the values must be like for a template's test to come out one way."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from steadyci.kwok.charts.values import ValuePath


class Relation(Enum):
    FILLED = auto()  # It is not false, zero, null or empty.
    PRESENT = auto()
    EQUALS = auto()
    CONTAINS = auto()
    ABOVE = auto()
    OF_KIND = auto()  # The operand is Go's name for a kind, such as `slice`.
    SERVED = auto()  # The operand is an API that the cluster serves, and there is no path.


class Want(NamedTuple):
    """With `holds` false, the opposite is wanted."""

    path: ValuePath
    relation: Relation
    operand: str | int | float | bool | None = None
    holds: bool = True


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class OneOf:
    parts: tuple["Condition", ...]


Condition = Want | AllOf | OneOf
UNKNOWN = AllOf(())  # Nothing is asked of the values, since we cannot tell what would help.


class Question(NamedTuple):
    """What makes a test true, and what makes it false."""

    yes: Condition = UNKNOWN
    no: Condition = UNKNOWN

    @classmethod
    def whether(cls, want: Want) -> "Question":
        return cls(want, want._replace(holds=False))

    def negated(self) -> "Question":
        return Question(self.no, self.yes)


def all_true(questions: Iterable[Question]) -> Question:
    listed = list(questions)
    if len(listed) <= 1:
        return listed[0] if listed else Question()
    yes = AllOf(tuple(question.yes for question in listed))
    return Question(yes, one_of(question.no for question in listed))


def any_true(questions: Iterable[Question]) -> Question:
    return all_true(question.negated() for question in questions).negated()


def one_of(conditions: Iterable[Condition]) -> Condition:
    """A way that we know is better than one that we do not."""
    known = tuple(dict.fromkeys(condition for condition in conditions if condition != UNKNOWN))
    if len(known) <= 1:
        return known[0] if known else UNKNOWN
    return OneOf(known)


def is_known(condition: Condition) -> bool:
    if isinstance(condition, Want):
        return True
    return bool(condition.parts) and all(map(is_known, condition.parts))
