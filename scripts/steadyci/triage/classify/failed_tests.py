"""Reads the reports of pytest and unittest, to tell whether an outage ended every test that failed."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from steadyci.triage.classify.outage_lines import OutageLine, OutageLines
from steadyci.triage.classify.rules import CHANGE

# It takes the lines of a test's subprocess, by their indexes, and returns the outage that ended it.
JudgeChild = Callable[[dict[int, str]], OutageLine | None]


class _FailedTest(NamedTuple):
    """The indexes of a test's exception lines, and the lines of a subprocess that failed the test."""

    raised: Sequence[int]
    child: dict[int, str]


def outage_in_all(lines: OutageLines, judge_child: JudgeChild) -> OutageLine | None:
    """Return the last such outage and its line. A rule without `in-tests` counts only for one remote host."""
    if any(indexes for rule, indexes in lines.own.items() if rule.cause == CHANGE):
        return None
    counted = sum(int(n) for text in lines.texts for n in lines.rules.term("failed-count").findall(text))
    summary = [
        _FailedTest([index], {})
        for index, text in enumerate(lines.texts)
        if lines.rules.is_("test-summary", text)
    ]
    reports = list(_reports(lines))
    for tests in (summary, reports):
        outages = (
            judge_child(test.child) if test.child else _outage_in(test.raised, lines) for test in tests
        )
        found = list(filter(None, itertools.takewhile(bool, outages)))
        if reports and tests is summary and not all(outage.rule.in_tests for outage in found):
            continue  # Only its report shows whether a test had failed before it asked the host.
        if found and len(found) == len(tests) >= counted and _is_one_outage(found, lines):
            return found[-1]
    return None


def span(lines: OutageLines) -> range:
    """Return the indexes from the first line that the test runner printed to its last."""
    printed = [index for index, text in enumerate(lines.texts) if lines.rules.is_("test-output", text)]
    began = (index for index, text in enumerate(lines.texts) if lines.rules.is_("test-start", text))
    return range(next(began, printed[0]), printed[-1] + 1)


def _reports(lines: OutageLines) -> Iterator[_FailedTest]:
    texts, is_ = lines.texts, lines.rules.is_
    starts = [index for index, text in enumerate(texts) if is_("test-heading", text)]
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=False):
        if texts[start].startswith("FAIL: "):  # This is unittest's word for a failed assertion.
            yield _FailedTest([], {})
            continue
        whole = list(
            itertools.takewhile(lambda index: not is_("test-end", texts[index]), range(start + 1, end))
        )
        own = list(itertools.takewhile(lambda index: not is_("captured", texts[index]), whole))
        raised = [index for index in own if is_("exception", texts[index])]
        child = {}
        if is_("subprocess-failed", *(texts[index] for index in own if texts[index].startswith(("E ", ">")))):
            child = {index: texts[index] for index in whole[len(own) :] if not is_("captured", texts[index])}
            child |= quoted_output(own, texts)
        is_own_mistake = is_("own-error", *(texts[index] for index in raised))
        yield _FailedTest(raised, {} if is_own_mistake else child)


def quoted_output(report: Sequence[int], texts: Sequence[str]) -> dict[int, str]:
    """Return the message of `assert result.returncode == 0, result.stderr`, as the subprocess printed it."""
    message: dict[int, str] = {}
    indent = 0
    for index in report:
        text = texts[index]
        if first := re.match(r"(E +)AssertionError: (?!assert )", text):
            indent = len(first[1]) + 2
            message[index] = text[first.end() :]
        elif indent and text[:indent].rstrip() == "E":
            if text[indent:]:
                message[index] = text[indent:]
        elif indent:
            break
    return message


def _outage_in(raised: Sequence[int], lines: OutageLines) -> OutageLine | None:
    texts = [lines.texts[index] for index in raised]
    if lines.rules.is_("assertion", *texts) or lines.rules.is_("own-error", *texts[-1:]):
        return None
    found = [OutageLine(rule, index) for index in reversed(raised) for rule in lines.rules_at(index)]
    for outage in found:
        if outage.rule.in_tests:
            return outage
    return next((outage for outage in found if outage.position == raised[-1]), None)


def _is_one_outage(outages: Sequence[OutageLine], lines: OutageLines) -> bool:
    """Tests fake such errors too, so each must name the same real host, and no report may speak of a mock."""
    texts = [lines.texts[outage.position] for outage in outages if not outage.rule.in_tests]
    if not texts:
        return True
    is_ = lines.rules.is_
    hosts = set()
    for text in texts:
        named = lines.rules.term("host").search(text)
        if not named or is_("reserved-name", named[1]) or not is_("host-was-down", text):
            return False
        hosts.add(named[1])
    titles = [text for text in lines.texts if is_("test-heading", text) or is_("test-summary", text)]
    if is_("tests-a-fault", *(title.partition(" - ")[0].partition(" ")[2] for title in titles)):
        return False
    return len(hosts) == 1 and not is_("mocked", *(lines.texts[index] for index in span(lines)))
