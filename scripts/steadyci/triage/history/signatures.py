"""Turns a failed job's output into the set of things that failed, in a form that another run repeats."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.classify.failure_lines import FailedOutput, FailureLines, Sighting
from steadyci.triage.classify.rules import COMPILER, ERROR, EXCEPTION, LINT, OUTPUT, TEST, builtin
from steadyci.triage.history.messages import wording
from steadyci.triage.history.messages.failures import NamedFailures, key_of, stored
from steadyci.triage.history.messages.wording import Wording
from steadyci.triage.logs.lines import ERROR_MARK, Line

SILENT = "a step failed and did not say why"
_CUT_SHORT = "the log is cut short"
_LAST_LINES = 5  # The items of a list do not count towards these.
_MOST_WORKSPACES = 8


class Signature(NamedTuple):
    """The fields are those of a `FailedJob`."""

    failures: Sequence[Failure]
    gap: str = ""
    output_key: str = ""
    code_failed: bool = False


def of(outputs: Iterable[FailedOutput], start: str = "") -> Signature:
    """`start` is the beginning of the job's log, where the checkout says which folder it fills."""
    steps = list(outputs)
    words = _wording_of(start, *(line.text for step in steps for line in step.lines))
    signatures = [_read(step, words) for step in steps]
    failures = [failure for signature in signatures for failure in signature.failures]
    gaps = [signature.gap for signature in signatures]
    gap = next(filter(None, gaps), "")
    output_key = _output_key(steps, words) if gap and _CUT_SHORT not in gaps else ""
    code_failed = any(_shows_code_failure(part) for step in steps for part in (step.remembered, step.end))
    return Signature(_distinct(failures), gap, output_key, code_failed)


def keys_of(texts: Iterable[str], start: str) -> set[str]:
    """Return the keys that these lines would have as failures without a name, in a log with this `start`."""
    words = _wording_of(start)
    return {key_of(words.meaning([text.removeprefix(ERROR_MARK)]).exact) for text in texts}


def _wording_of(*texts: str) -> Wording:
    folders = dict.fromkeys(wording.term("workspace").findall("\n".join(texts)))
    return Wording(itertools.islice(folders, _MOST_WORKSPACES))


def _sightings(part: FailureLines) -> list[Sighting]:
    """Return what the table knows. A rule that a user has disabled gives no cause, but is still compared."""
    rules = [rule for rule in builtin().changes if any(form.kind or form.counts for form in rule.formats)]
    found = [seen for rule in rules for seen in part.sightings(rule) if not seen.line.overwritten]
    return sorted(found, key=lambda seen: seen.position)


def _read(step: FailedOutput, words: Wording) -> Signature:
    named: list[Failure] = []
    rest: list[Line] = []
    sightings: list[Sighting] = []
    for part in (step.remembered, step.end):
        seen_in_part = _sightings(part)
        of_part = NamedFailures(part.lines, seen_in_part, words)
        named += of_part.found
        rest += [line for position, line in enumerate(part.lines) if position not in of_part.covered]
        sightings += seen_in_part
    rest = [line for line in rest if not (line.overwritten or line.follows)]
    found = [*named, *_unnamed(rest, sightings, named, words)]
    return Signature(found, _gap(step, sightings, found))


def _unnamed(
    lines: Sequence[Line], sightings: Sequence[Sighting], named: Sequence[Failure], words: Wording
) -> Iterator[Failure]:
    """After the last failure that we know, another program may have failed in a way that we do not."""
    is_ = builtin().is_
    errors = {seen.line for seen in sightings if seen.form.kind == ERROR}
    naming = [seen.line.number for seen in sightings if seen.form.kind in (TEST, COMPILER, LINT)]
    last_named = max([0, *naming, *(failure.line for failure in named if failure.kind != EXCEPTION)])
    # An exception that only reports an exit code leaves the cause to the lines above it.
    is_told = any(failure.kind != EXCEPTION or not is_("child-failed", failure.text) for failure in named)
    rows = _rows_under_errors([line for line in lines if line.number > last_named])
    plain_lines = 0
    for line in reversed(lines):
        text = line.text.removeprefix(ERROR_MARK)
        is_error = line in errors or is_("details", text) or (line.number > last_named and is_("error", text))
        is_routine = wording.is_("logged", text) or wording.is_("progress", text)
        is_at_end = not is_told and plain_lines < _LAST_LINES and not is_routine
        if line not in rows:
            if not (is_error or is_at_end):
                continue
            if is_("generic", text) or is_("closing", text) or is_("harmless", text):
                continue
            if not is_error and not wording.is_("listed", text):
                plain_lines += 1
        meaning = words.meaning([text])
        kind = ERROR if is_error else OUTPUT
        yield Failure(kind, key_of(meaning.exact), text.strip(), line=line.number, figures=stored(meaning))


def _rows_under_errors(lines: Sequence[Line]) -> set[Line]:
    """Return the rows of each table that an error introduces or heads. Only they may name what failed."""
    rows: set[Line] = set()
    above: list[Line] = []
    for is_table, group in itertools.groupby(lines, lambda line: wording.is_("table-row", line.text)):
        block = list(group)
        if is_table and builtin().is_("error", *(line.text for line in [*above[-2:], *block])):
            rows.update(line for line in block if any(map(str.isalnum, line.text)))
        above = block
    return rows


def _distinct(failures: Sequence[Failure]) -> list[Failure]:
    """Of the failures that share a key, keep those with the smallest and the largest figures."""
    by_key = defaultdict(list)
    for failure in failures:
        by_key[failure.key].append(failure)
    kept = []
    for alike in by_key.values():
        smallest, largest = min(alike, key=_sizes), max(alike, key=_sizes)
        kept += [smallest] if smallest is largest else [smallest, largest]
    return sorted(kept, key=lambda failure: failure.line)


def _sizes(failure: Failure) -> list[float]:
    return [abs(float(figure)) for figure in failure.figures]


def _gap(step: FailedOutput, sightings: Sequence[Sighting], found: Sequence[Failure]) -> str:
    if step.cut_at_end or wording.is_("cut-short", *(line.text for line in step.lines)):
        return _CUT_SHORT
    # A test runner may print its count in two forms, but each compiler or linter counts its own errors.
    tests = max(_counted(sightings, "test").values(), default=0)
    mistakes = sum(_counted(sightings, "code").values())
    tests_named = len({failure.name for failure in found if failure.kind == TEST})
    mistakes_named = sum(failure.kind in (COMPILER, LINT) for failure in found)
    for counted, named in ((tests, tests_named), (mistakes, mistakes_named)):
        if counted > named:
            return f"the log counts {counted} failures, and names only {named} in a form that we know"
    if step.cut_at_start and not (tests or mistakes):
        return "only the end of the failed step could be read"
    return SILENT if all(failure.kind == OUTPUT for failure in found) else ""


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


def _output_key(steps: Sequence[FailedOutput], words: Wording) -> str:
    """Return one key for all that the steps printed, in order. A step that printed nothing gives none."""
    is_ = builtin().is_
    said = []
    for step in steps:
        texts = [line.text for line in step.whole() if not (line.overwritten or line.follows)]
        texts = [text for text in texts if is_("error", text) or not wording.is_("progress", text)]
        if all(is_("closing", text) for text in texts):
            return ""
        steady = {text: words.with_figures(text) for text in set(texts)}
        said += [steady[text] for text in texts]
    return key_of(*said)


def _shows_code_failure(part: FailureLines) -> bool:
    """Of the rules that overrule every outage, only those for crashes and limits show something else."""
    rules = [rule for rule in builtin().changes if rule.overrules == "all"]
    return any(part.sightings(rule) for rule in rules if not rule.by_exit_code and rule.name != "crash")
