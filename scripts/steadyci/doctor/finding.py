"""What a check reports."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from steadyci.core.text import did_you_mean, join_some


class WorkflowFinding(NamedTuple):
    level: Literal["error", "warning"]
    file: str | None
    line: int | None
    problem: str
    fix: str


class Mistake(NamedTuple):
    """A finding in a file that the caller knows."""

    line: int
    problem: str
    fix: str
    level: Literal["error", "warning"] = "error"

    def in_file(self, path: str) -> WorkflowFinding:
        return WorkflowFinding(self.level, path, self.line, self.problem, self.fix)


def suggest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if not names:
        return "Remove it, or add what it names."
    return did_you_mean(word, names).strip() or f"Use one of: {join_some(names, 30)}."


def split_fix(message: str) -> tuple[str, str]:
    """Return the problem and the fix in a command's error, whose last sentence is its fix."""
    problem, _, fix = message.rpartition(". ")
    return (f"{problem}.", fix) if problem else (message, "Correct it.")
