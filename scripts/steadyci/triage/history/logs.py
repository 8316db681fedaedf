"""Makes a record of a failed job's log, and improves it with a log of the same job that passed."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from steadyci.core import secrets
from steadyci.core.text import one_line, shorten
from steadyci.triage.classify import rules
from steadyci.triage.classify.classifier import Classifier, Judgement
from steadyci.triage.history import formats, signatures, versions
from steadyci.triage.history.records import NAMED, OUTPUT, Failure, LogRecord
from steadyci.triage.logs.lines import read_output

MOST_FAILURES = 2000
_MOST_TEXTS = 100  # Further failures are kept only as keys.
_LONGEST_TEXT = 240
_MOST_CHANGED = 100
_READER = 2  # Raise this when the code, and no rule, reads a log differently or hides more of it.


def scheme(own: rules.LogRules | None) -> str:
    """Return a name that changes whenever the same log would give another record."""
    used = own or rules.builtin()
    named = [(rule.name, rule.cause, rule.patterns) for rule in (*used.own, *used.outages, *used.changes)]
    reading = Path(formats.PACKED).read_bytes() + repr((_READER, named)).encode()
    return hashlib.sha256(reading).hexdigest()[:16]


def record(judgement: Judgement, log: Classifier | None, redact: Callable[[str], str]) -> LogRecord:
    if judgement.cause != rules.CHANGE:
        return LogRecord(*judgement)
    found, gap = signatures.of(log.failed_outputs()) if log else ([], "it left no log")
    if len(found) > MOST_FAILURES:
        gap = f"over {MOST_FAILURES} things failed"
    if judgement.rule == "timeout":
        gap = "it was ended before it had finished"

    def safe(text: str) -> str:
        return shorten(one_line(secrets.hide_in(redact(text))), _LONGEST_TEXT)

    found = sorted(found, key=lambda each: (each.kind not in NAMED, each.kind == OUTPUT))[:MOST_FAILURES]
    kept = [
        replace(each, text=safe(each.text), name=safe(each.name))
        if index < _MOST_TEXTS
        else Failure(each.kind, each.key, line=each.line)
        for index, each in enumerate(found)
    ]
    return LogRecord(*judgement, failures=kept, gap=gap)


def against_pass(failed: LogRecord, its_versions: Mapping[str, list[str]], passed: bytes) -> LogRecord:
    """A line that the passing log also holds is no evidence. A test that it names still failed here."""
    unnamed = [each for each in failed.failures if each.kind not in NAMED]
    harmless = signatures.keys_of(_texts(passed)) if unnamed else set()
    failures = [each for each in failed.failures if each.kind in NAMED or each.key not in harmless]
    changed = versions.changed(versions.find(passed), its_versions)[:_MOST_CHANGED]
    result = replace(failed, failures=failures, compared=True, changed=changed)
    if all(each.kind == OUTPUT for each in failures) and not result.gap:
        result.gap = signatures.SILENT
    if any(each.line == failed.line and each.key in harmless for each in unnamed):
        quoted = next((each for each in failures if each.text), Failure("", ""))
        result.line, result.evidence = quoted.line, quoted.text
    return result


def _texts(log: bytes) -> set[str]:
    return {line.text for line in read_output(log + b"\n", 1).lines}
