"""Turns a failed job's output into the set of things that failed, in a form that another run repeats."""

import functools
import hashlib
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.classify.failure_lines import FailedOutput, FailureLines, Sighting
from steadyci.triage.classify.rules import (
    COMPILER,
    ERROR,
    EXCEPTION,
    LINT,
    NAMED,
    OUTPUT,
    TEST,
    builtin,
    compiled,
    read_table,
)
from steadyci.triage.logs.lines import ERROR_MARK, Line

SILENT = "a step failed and did not say why"
_LAST_LINES = 5  # The items of a list do not count towards these.
_PLACE = re.compile(r"[:(\[]\d+")


class Signature(NamedTuple):
    """`gap` says why there may be more failures than these. It continues "because"."""

    failures: Sequence[Failure]
    gap: str = ""


def of(outputs: Iterable[FailedOutput]) -> Signature:
    failures: dict[str, Failure] = {}
    gap = ""
    for output in outputs:
        sightings = [*_sightings(output.remembered), *_sightings(output.end)]
        named = list(_named(sightings))
        found = [*named, *_unnamed(output.lines, sightings, named)]
        for failure in found:
            failures.setdefault(failure.key, failure)
        gap = gap or _gap(output, sightings, named)
        if not gap and all(failure.kind == OUTPUT for failure in found):
            gap = SILENT
    return Signature(sorted(failures.values(), key=lambda failure: failure.line), gap)


def keys_of(texts: Iterable[str]) -> set[str]:
    """Return the keys that these lines would have as failures without a name."""
    return {_key(_steady(text.removeprefix(ERROR_MARK))) for text in texts}


def _sightings(part: FailureLines) -> list[Sighting]:
    """Return what the table knows. A rule that a user has disabled gives no cause, but is still compared."""
    rules = [rule for rule in builtin().changes if any(form.kind or form.counts for form in rule.formats)]
    found = [seen for rule in rules for seen in part.sightings(rule) if not seen.line.overwritten]
    return sorted(found, key=lambda seen: seen.position)


def _one_for_each_line(sightings: Sequence[Sighting]) -> Iterator[Sighting]:
    """Yield the best sighting of each line that names a failure."""
    naming = (seen for seen in sightings if seen.form.kind in NAMED)
    for _, of_line in itertools.groupby(naming, lambda seen: seen.line):
        yield min(of_line, key=lambda seen: NAMED.index(seen.form.kind))


def _named(sightings: Sequence[Sighting]) -> Iterator[Failure]:
    places: dict[str, set[str]] = defaultdict(set)
    for seen in _one_for_each_line(sightings):
        kind, groups = seen.form.kind, seen.match.groupdict()
        text = seen.line.text.removeprefix(ERROR_MARK)
        if seen.form.under:
            text = f"{_file_above(seen)} {_steady(text)}"
        name, how = groups.get("name") or "", groups.get("how") or ""
        if not (name or how):
            how = text
        identity = f"{name} {_steady(how)}".strip()
        if kind in (COMPILER, LINT):  # The same mistake in one more place is one more failure.
            place = _place(seen)
            if place in places[identity]:
                continue
            places[identity].add(place)
            identity += f" {len(places[identity])}"
        if kind == TEST and not name:
            name = _steady(how)
        yield Failure(kind, _key(identity), text.strip(), name, seen.line.number)


def _file_above(seen: Sighting) -> str:
    for position in reversed(range(seen.position)):
        line = seen.lines[position]
        if not line.overwritten and compiled(seen.form.under).search(line.text):
            return line.text
    return ""


def _place(seen: Sighting) -> str:
    """Return the line and column numbers of an error. rustc and Ruff give them on the next line."""
    text = seen.line.text
    if "--> " in seen.text_after:
        text += seen.text_after
    return " ".join(_PLACE.findall(text))


def _unnamed(
    lines: Sequence[Line], sightings: Sequence[Sighting], named: Sequence[Failure]
) -> Iterator[Failure]:
    """After the last failure that we know, another program may have failed in a way that we do not."""
    is_ = builtin().is_
    named_lines = {failure.line for failure in named}
    last_named = max((failure.line for failure in named if failure.kind != EXCEPTION), default=0)
    errors = {seen.line for seen in sightings if seen.form.kind == ERROR}
    plain_lines = 0
    for line in reversed(lines):
        if line.overwritten or line.number in named_lines:
            continue
        text = line.text.removeprefix(ERROR_MARK)
        is_error = line in errors or is_("details", text) or (line.number > last_named and is_("error", text))
        is_at_end = not named and plain_lines < _LAST_LINES and not _is("routine", text)
        if not (is_error or is_at_end):
            continue
        if is_("generic", text) or is_("closing", text) or is_("harmless", text):
            continue
        if not is_error and not _is("listed", text):
            plain_lines += 1
        yield Failure(ERROR if is_error else OUTPUT, _key(_steady(text)), text.strip(), line=line.number)


def _gap(output: FailedOutput, sightings: Sequence[Sighting], named: Sequence[Failure]) -> str:
    tests_counted, mistakes_counted = _counted(sightings, "test"), _counted(sightings, "code")
    # A test runner may print its count in two forms, but each compiler or linter counts its own errors.
    tests = max(tests_counted.values(), default=0)
    mistakes = sum(mistakes_counted.values())
    tests_named = len({failure.name for failure in named if failure.kind == TEST})
    mistakes_named = sum(failure.kind in (COMPILER, LINT) for failure in named)
    for counted, found in ((tests, tests_named), (mistakes, mistakes_named)):
        if counted > found:
            return f"the log counts {counted} failures, and names only {found} in a form that we know"
    if output.cut_at_end or any(_is("cut-short", line.text) for line in output.lines):
        return "the log is cut short"
    if output.cut_at_start and not (tests or mistakes):
        return "only the end of the failed step could be read"
    return ""


def _counted(sightings: Sequence[Sighting], what: str) -> Counter[str]:
    """Return how many failures each format counts. A line that is printed twice counts once."""
    distinct = {
        (seen.form.pattern, seen.line.text.removeprefix(ERROR_MARK)): seen
        for seen in sightings
        if seen.form.counts == what
    }
    totals: Counter[str] = Counter()
    for seen in distinct.values():
        totals[seen.form.pattern] += seen.counted
    return totals


@functools.cache
def table() -> Any:
    return read_table(os.path.dirname(__file__), "signatures.yml")


def _is(kind: str, text: str) -> bool:
    return any(compiled(pattern).search(text) for pattern in table()[kind])


def _steady(text: str) -> str:
    for pattern, replacement in table()["varying"]:
        text = compiled(pattern).sub(replacement, text)
    return " ".join(text.split())


def _key(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
