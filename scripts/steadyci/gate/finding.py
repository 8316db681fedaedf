"""What a check has found in a deploy. A result file stores the doubts among them."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from steadyci.core.report import Report
from steadyci.core.text import join_some

_ROWS_SHOWN = 100


class Level(Enum):
    FAILURE = "failure"  # The deploy would surely go wrong on the cluster that was described.
    DOUBT = "doubt"  # It depends on something that we cannot see.
    NOTE = "note"  # It is worth knowing, and casts no doubt on the verdict.
    WAITING = "waiting"  # The cluster has not decided yet. No case ends with this and passes.


class Finding(NamedTuple):
    """`object` is written `Kind/name`, so that a doubt's can be given to the input `assume` as it is.

    `cures` are the items of `assume` that would supply what is missing.
    """

    level: Level
    object: str
    sentence: str
    cures: tuple[str, ...] = ()

    @classmethod
    def failure(cls, *parts: "Finding | str", about: str = "", cures: Sequence[str] = ()) -> "Finding":
        """Join sentences and their cures into one failure. Each is said once, and empty ones are left out."""
        sentences: list[str] = []
        all_cures = list(cures)
        for part in parts:
            if isinstance(part, Finding):
                sentences.append(part.sentence)
                all_cures += part.cures
            else:
                sentences.append(part)
        distinct = dict.fromkeys(filter(None, sentences))
        return cls(Level.FAILURE, about, " ".join(distinct), tuple(all_cures))

    @classmethod
    def doubt(cls, about: str, sentence: str, cures: Sequence[str] = ()) -> "Finding":
        return cls(Level.DOUBT, about, sentence, tuple(cures))

    @classmethod
    def note(cls, about: str, sentence: str) -> "Finding":
        return cls(Level.NOTE, about, sentence)

    @classmethod
    def waiting(cls, about: str, sentence: str) -> "Finding":
        return cls(Level.WAITING, about, sentence)

    def as_json(self) -> dict[str, str]:
        """Return a doubt as result files and the output `doubts` hold it."""
        return {"object": self.object, "reason": self.sentence}


def show_doubts(report: Report, by_case: Mapping[str, Sequence[Finding]]) -> dict[Finding, list[str]]:
    """Write a table with a row for each distinct doubt. Return those, each with the cases that have it."""
    cases: dict[Finding, list[str]] = {}
    for case, doubts in by_case.items():
        for doubt in doubts:
            cases.setdefault(doubt, []).append(case)
    if cases:
        report.heading("Doubts")
        rows = [(join_some(names, 5), doubt.object, doubt.sentence) for doubt, names in cases.items()]
        report.table(("Cases", "Object", "Why"), rows[:_ROWS_SHOWN])
        if len(rows) > _ROWS_SHOWN:
            report.paragraph(f"And {len(rows) - _ROWS_SHOWN} more.")
    return cases
