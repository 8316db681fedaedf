"""Reads the reports of pytest and unittest, to tell whether an outage ended every test that failed."""

import itertools
from collections.abc import Iterator, Sequence

from steadyci.triage.classify.outage_lines import OutageLine, OutageLines
from steadyci.triage.classify.rules import CHANGE


def outage_in_all(lines: OutageLines) -> OutageLine | None:
    """Return the last such outage and its line. Only a rule that has `in-tests` counts."""
    if any(indexes for rule, indexes in lines.own.items() if rule.cause == CHANGE):
        return None
    counted = sum(int(n) for text in lines.texts for n in lines.rules.term("failed-count").findall(text))
    summary = ([index] for index, text in enumerate(lines.texts) if lines.rules.is_("test-summary", text))
    for reports in (list(summary), list(_reports(lines))):
        found = list(itertools.takewhile(bool, (_outage_in(report, lines) for report in reports)))
        if found and len(found) == len(reports) >= counted:
            return found[-1]
    return None


def span(lines: OutageLines) -> range:
    """Return the indexes from the first line that the test runner printed to its last."""
    printed = [index for index, text in enumerate(lines.texts) if lines.rules.is_("test-output", text)]
    began = (index for index, text in enumerate(lines.texts) if lines.rules.is_("test-start", text))
    return range(next(began, printed[0]), printed[-1] + 1)


def _reports(lines: OutageLines) -> Iterator[list[int]]:
    """Yield the exception lines of each failed test, without what the test printed."""
    texts, is_ = lines.texts, lines.rules.is_
    starts = [index for index, text in enumerate(texts) if is_("test-heading", text)]
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=False):
        if texts[start].startswith("FAIL: "):  # This is unittest's word for a failed assertion.
            yield []
            continue
        inside = itertools.takewhile(
            lambda index: not is_("test-report-end", texts[index]), range(start + 1, end)
        )
        yield [index for index in inside if is_("exception", texts[index])]


def _outage_in(report: Sequence[int], lines: OutageLines) -> OutageLine | None:
    texts = [lines.texts[index] for index in report]
    if lines.rules.is_("assertion", *texts) or lines.rules.is_("own-error", *texts[-1:]):
        return None
    for index in reversed(report):
        for rule in lines.rules_at(index):
            if rule.in_tests:
                return OutageLine(rule, index)
    return None
