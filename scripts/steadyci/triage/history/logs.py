"""Adds all that failed to a job's record, and improves that with a log of the same job that passed."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import FailedJob, Failure, safe_quote
from steadyci.triage.classify.rules import CHANGE, NAMED, OUTPUT, LogRules, builtin
from steadyci.triage.history import signatures, versions
from steadyci.triage.history.messages import wording
from steadyci.triage.history.versions import Versions
from steadyci.triage.logs.lines import decode, read_output

MOST_FAILURES = 2000
_MOST_TEXTS = 100  # Further failures are kept only as keys.
_LONGEST_TEXT = 320
_MOST_CHANGED = 100
_CHECKOUT_WITHIN = 256 * 1024  # The checkout is among a job's first steps.
_READER = 4  # Raise this when the code, and no rule, reads a log differently or hides more of it.


def scheme(rules: LogRules | None) -> str:
    """Return a name that changes whenever any rule does, so that the logs are read again."""
    used = rules or builtin()
    # The rescue and `triage` may know one rules file by two paths.
    own = [rule._replace(file="", line=0) for rule in used.own]
    everything = (_READER, used._replace(own=own), builtin().changes, wording.table(), versions.table())
    return hashlib.sha256(repr(everything).encode()).hexdigest()[:16]


def with_failures(job: FailedJob, log: Classifier | None, redact: Callable[[str], str]) -> FailedJob:
    if job.cause != CHANGE:
        return job
    if log is None:
        signature = signatures.Signature([], "it left no log")
    else:
        signature = signatures.of(log.failed_outputs(), decode(log.start[:_CHECKOUT_WITHIN]))
    found, gap, output_key, code_failed = signature
    if len(found) > MOST_FAILURES:
        gap = f"over {MOST_FAILURES} things failed"
    if job.rule == "timeout":
        gap, output_key = "it was ended before it had finished", ""
    named_first = sorted(found, key=lambda failure: (failure.kind not in NAMED, failure.kind == OUTPUT))
    kept = []
    for failure in named_first[:_MOST_TEXTS]:
        text = safe_quote(failure.text, redact, _LONGEST_TEXT)
        name = safe_quote(failure.name, redact, _LONGEST_TEXT)
        kept.append(replace(failure, text=text, name=name))
    for failure in named_first[_MOST_TEXTS:MOST_FAILURES]:
        kept.append(replace(failure, text="", name=""))
    return replace(job, failures=kept, gap=gap, output_key=output_key, code_failed=code_failed)


def against_pass(job: FailedJob, its_versions: Versions, passed: bytes) -> FailedJob:
    """A line that the passing log also holds is no evidence. A test that it names still failed here."""
    unnamed = [failure for failure in job.failures if failure.kind not in NAMED]
    start = decode(passed[:_CHECKOUT_WITHIN])
    harmless = signatures.keys_of(_texts(passed, unnamed), start) if unnamed else set()
    failures = [failure for failure in job.failures if failure.kind in NAMED or failure.key not in harmless]
    changed = versions.changed(versions.find(passed), its_versions)[:_MOST_CHANGED]
    job = replace(job, failures=failures, compared=True, changed=changed)
    if not job.gap and all(failure.kind == OUTPUT for failure in failures):
        job = replace(job, gap=signatures.SILENT)
    if any(failure.line == job.line and failure.key in harmless for failure in unnamed):
        quoted = next((failure for failure in failures if failure.text), Failure("", ""))
        job = replace(job, line=quoted.line, evidence=quoted.text)
    return job


def _texts(log: bytes, failures: Sequence[Failure]) -> set[str]:
    """Return the lines that may be one of the failures. Such a line has that failure's longest plain word."""
    words = {max(filter(str.isalpha, failure.text.split()), key=len, default="") for failure in failures}
    has_word = re.compile("|".join(words)).search
    return {line.text for line in read_output(log + b"\n", 1).lines if has_word(line.text)}
