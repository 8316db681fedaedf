"""Decides what ended one step. The answer depends only on its lines, its exit code and the rules.

An outage needs four things: a line that an outage rule matches, nothing after it but follow-up errors, an
exit code that agrees, and no real failure anywhere in the step. Everything else is the change's doing.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.triage.classify import exceptions, failed_tests
from steadyci.triage.classify.exceptions import Uncaught
from steadyci.triage.classify.failure_lines import FailureLines
from steadyci.triage.classify.outage_lines import NEAR, OutageLine, OutageLines
from steadyci.triage.classify.remembering import is_test_progress
from steadyci.triage.classify.rules import CHANGE, OUTAGE, Rule, compiled
from steadyci.triage.logs import launchers
from steadyci.triage.logs.lines import Line, StepOutput

REACH = 300  # How many lines before a step's end an outage may stand.
MOST_OTHER_LINES = 6  # More ordinary output than this after an error shows that the step went on.
_SHORTEST_RESTATED = 30
# A shell adds 128 to the number of the signal that ended a program. These are Linux's.
_ABORTED, _CRASHED = 134, (132, 135, 136, 139)


class RuleMatch(NamedTuple):
    """`rule` is None when no rule knows the failure, and `line` is None when the step printed nothing."""

    rule: Rule | None
    line: Line | None

    @property
    def is_outage(self) -> bool:
        return self.rule is not None and self.rule.cause == OUTAGE


class Ending:
    """`outages` and `failures` are the two views of the step's lines.

    `remembered` are real failures from further up. `cut_short` says that the lines stop before the step did.
    A warning at their end then counts, because the program was still failing when it was last heard.
    """

    def __init__(
        self,
        outages: OutageLines,
        failures: FailureLines,
        remembered: Sequence[Line],
        *,
        exit_code: int | None,
        cut_short: bool,
    ) -> None:
        self._outages = outages
        self._failures = failures
        self._remembered = remembered
        self._exit_code = exit_code
        self._cut_short = cut_short
        self._lines = failures.lines
        self._texts = outages.texts
        self._script = outages.script
        self._rules = outages.rules
        self._is = outages.rules.is_
        self._outlived: set[str] = set()  # Errors of an outage after which the step went on.

    def find(self) -> RuleMatch:
        real = None
        if outage := self._last_outage():
            rule, index = outage
            real = self._overruling(rule, index) or self._against_exit_code(rule, index)
            if not real:
                return RuleMatch(rule, self._lines[index])
        return self._outage_in_every_test() or real or self.real_failure()

    def real_failure(self) -> RuleMatch:
        """Return the line that best explains the failure, if it is the change's doing."""
        for rule in self._changes():
            if rule.name == "exception" and (line := self._first_rank_to_fail()):
                return RuleMatch(rule, line)
            start = max(0, len(self._texts) - rule.within) if rule.within else 0
            if line := self._search(rule, range(start, len(self._texts)), quoting=True):
                return RuleMatch(rule, line)
        for line in reversed(self._lines):
            if not self._is("closing", line.text) and not self._is("frame", line.text):
                return RuleMatch(None, line)
        return RuleMatch(None, self._lines[-1] if self._lines else None)

    def lasting_failure(self, *, with_exceptions: bool) -> RuleMatch | None:
        """Return a failure that counts even if an outage ended another step of the job."""
        if self._outage_in_every_test():
            return None
        return self._standing(range(len(self._texts)), self._remembered, with_exceptions=with_exceptions)

    def met_leftovers(self) -> RuleMatch | None:
        """Return the line at the end on which a command finds something done already, if no test failed."""
        if self.lasting_failure(with_exceptions=False):
            return None
        for line in reversed(self._lines[-NEAR:]):
            if self._is("left-over", line.text) and not self._is("warning", line.text):
                return RuleMatch(None, line)
            if self._is("recovered", line.text):
                break
        return None

    def _first_rank_to_fail(self) -> Line | None:
        if not self._outages.has_ranks:
            return None
        for uncaught in exceptions.find(self._outages):
            line = self._lines[uncaught.line]
            is_near_end = uncaught.line >= len(self._lines) - REACH
            if is_near_end and not line.follows and not exceptions.is_from_outage(uncaught, self._outages):
                return line
        return None

    def _last_outage(self) -> OutageLine | None:
        """Walk back from the end, and collect the lines that do not follow from an error."""
        others: list[str] = []
        last_resort = None
        wrapping = self._wrapping()
        walk = (index for index in reversed(range(len(self._texts))) if index not in wrapping)
        for index in itertools.islice(walk, REACH):
            at_end = len(others) <= NEAR + MOST_OTHER_LINES
            for rule in self._outages.rules_at(index, at_end=at_end, warnings=self._cut_short and not others):
                has_ended = rule.scope != "end" or self._ended_by(rule, index, others)
                if has_ended and rule.last_resort:  # A line above may name the tool.
                    last_resort = last_resort or OutageLine(rule, index)
                elif has_ended:
                    return OutageLine(rule, index)
                elif not self._is("error", *others):
                    self._outlived.add(self._texts[index])
            if self._outages.is_lasting(index) and not others:
                return None
            if at_end and (self._is("recovered", self._texts[index]) or not self._is_follow_up(index)):
                others.append(self._texts[index])
        return last_resort

    def _wrapping(self) -> range:
        """Return the lines, such as a summary, between an error and the action's restatement of it."""
        last = next(
            (i for i in reversed(range(len(self._texts))) if self._is("action-error", self._texts[i])), 0
        )
        for index in reversed(range(last)):
            text = self._texts[index].strip()
            if (
                len(text) >= _SHORTEST_RESTATED
                and self._texts[last].endswith(text)
                and self._is("error", text)
            ):
                return range(index + 1, last)
        return range(0)

    def _ended_by(self, rule: Rule, index: int, others: Sequence[str]) -> bool:
        """Return whether the step ended with the error on line `index`, although `others` followed it."""
        if self._is("recovered", *others):
            return False
        if rule.near and not rule.remote_only:  # The same program may go on about its error.
            others = [text for text in others if not compiled(rule.near).search(text)]
        if others and self._is("retrying", *self._texts[index : index + 4]):
            return False
        room = 0 if rule.terse and not self._cut_short else MOST_OTHER_LINES
        return len(others) <= room and not self._is("error", *others)

    def _is_follow_up(self, index: int) -> bool:
        line = self._lines[index]
        if self._is("environment-failed", line.text):
            return sum(self._is("environment-failed", text) for text in self._texts) == 1
        if line.overwritten or self._is("closing", line.text) or self._is("follow-up", line.text):
            return True
        if not self._is("exception", line.text):
            return False
        # An exception that wraps an earlier one says nothing new.
        unindented = [text for text in self._texts[max(0, index - REACH) : index] if not text[:1].isspace()]
        return self._is("chained", *unindented[-2:])

    def _overruling(self, outage: Rule, index: int) -> RuleMatch | None:
        """Return a sign of a real failure that counts for more than the outage on line `index`."""
        end, declared = len(self._texts), outage.scope == "declared"
        if declared:
            found = self._standing(range(index + 1, end), remembered=())
        else:
            found = self._standing(range(end), self._remembered)
        if found:
            return found
        if self._is("driver-mismatch", self._texts[index]) and self._is(
            "driver-changed", *self._script, *self._texts[:index]
        ):
            return self._named(self._lines[index], "error")
        first_later = index + 1 if declared or outage.file else index
        for rule in self._changes():
            if rule.overrules == "earlier" and (line := self._search(rule, range(first_later, end))):
                return RuleMatch(rule, line)
        if declared:
            return None
        for uncaught in exceptions.find(self._outages):
            if not self._is_explained(uncaught, outage, index):
                return self._named(self._lines[uncaught.line], "exception")
        return None

    def _is_explained(self, uncaught: Uncaught, outage: Rule, index: int) -> bool:
        """An exception after the outage follows from it, unless the rule says which ones it can cause."""
        text = self._texts[uncaught.line]
        if self._is("own-error", text):
            return False
        if self._outages.has_ranks and not self._is("signalled", text):  # Each rank fails for itself.
            follows = self._lines[uncaught.line].follows and uncaught.line > index
        elif outage.explains:
            follows = bool(compiled(outage.explains).search(text))
        else:  # An earlier attempt may have ended in the same way as the last.
            follows = uncaught.last >= index or text in self._texts[index:]
        return follows or exceptions.is_from_outage(uncaught, self._outages)

    def _standing(
        self, indexes: range, remembered: Sequence[Line], *, with_exceptions: bool = False
    ) -> RuleMatch | None:
        """Return a failure among these lines that stands wherever it is."""
        for rule in self._changes():
            if rule.overrules == "all" and (line := self._search(rule, indexes)):
                return RuleMatch(rule, line)
        if with_exceptions:
            for uncaught in exceptions.find(self._outages):
                if uncaught.line in indexes and not exceptions.is_from_outage(uncaught, self._outages):
                    return self._named(self._lines[uncaught.line], "exception")
        return self._named(remembered[-1], "exception") if remembered else None

    def _against_exit_code(self, outage: Rule, index: int) -> RuleMatch | None:
        """Return the real failure if the program that met the outage cannot be what ended the script."""
        code = self._exit_code
        if outage.scope != "end" or code is None:
            return None
        before = [line for line in self._lines[max(0, index - NEAR) : index] if not line.overwritten]
        if code in _CRASHED or (code == _ABORTED and outage.terse):
            return RuleMatch(self._rule("crash"), before[-1] if before else None)
        if not outage.program:
            return None
        complaints = [line for line in before if self._is_complaint(line, outage)]
        is_programs_code = code in outage.exits and code != 1
        # A wrapper, such as make or tar, has a code of its own, and says so.
        is_wrapped = any(not self._is("runner-exit", text) for text in self._texts[index + 1 :])
        is_others_code = code != 1 and not is_programs_code and not is_wrapped
        complaint_fits = bool(complaints) and (code not in outage.exits or self._is("in-trap", *self._script))
        if not (self._is_only_aside(outage, is_programs_code) or is_others_code or complaint_fits):
            return None
        return self._named(complaints[-1], "error") if complaints else RuleMatch(None, self._lines[-1])

    def _is_only_aside(self, outage: Rule, is_programs_code: bool) -> bool:
        """Return whether the script calls the outage's program only in a trap, or forgives its failure."""
        calls = [text for text in self._script if compiled(outage.program).search(text)]
        deciding = [call for call in calls if not self._is("in-trap", call)]
        if not is_programs_code:
            deciding = [call for call in deciding if not self._is("forgiven", call)]
        return bool(calls) and not deciding

    def _is_complaint(self, line: Line, outage: Rule) -> bool:
        """Return whether the line is an error that has nothing to do with the outage."""
        if not self._is("error", line.text):
            return False
        if any(compiled(pattern).search(line.text) for pattern in (outage.near, outage.also) if pattern):
            return False
        terms = ("transient", "follow-up", "warning", "harmless", "quoted")
        return not any(self._is(term, line.text) for term in terms)

    def _outage_in_every_test(self) -> RuleMatch | None:
        """Failed tests are an outage only when one ended each of them, and nothing else failed."""
        if not (found := failed_tests.outage_in_all(self._outages, self._outage_of_child)):
            return None
        tests = failed_tests.span(self._outages)
        earlier = [line for line in self._remembered if not is_test_progress(line, self._rules)]
        if self._standing(range(tests.start), earlier, with_exceptions=True):
            return None
        came_last = all(map(self._is_follow_up, range(tests.stop, len(self._texts))))
        return RuleMatch(found.rule, self._lines[found.position]) if came_last else None

    def _outage_of_child(self, texts: dict[int, str]) -> OutageLine | None:
        """Judge what a test's subprocess printed as if it were a step."""
        printed = launchers.read_child(texts.values())
        has_ranks = printed.has_ranks or self._outages.has_ranks
        indexes = list(texts)
        lines = [line._replace(number=indexes[line.number]) for line in printed.lines]
        own = {
            rule: [position for position, line in enumerate(lines) if line.number in matched]
            for rule, matched in self._outages.own.items()
        }
        outages = OutageLines(StepOutput(lines, list(self._script), has_ranks), self._rules, own)
        child = Ending(outages, FailureLines(lines, self._rules), (), exit_code=1, cut_short=False)
        outage = child._last_outage()
        if not outage or child._overruling(*outage):
            return None
        return OutageLine(outage.rule, lines[outage.position].number)

    def _changes(self) -> list[Rule]:
        return [*(rule for rule in self._outages.own if rule.cause == CHANGE), *self._rules.changes]

    def _rule(self, name: str) -> Rule | None:
        """A user's file may have disabled it."""
        return next((rule for rule in self._rules.changes if rule.name == name), None)

    def _named(self, line: Line, otherwise: str) -> RuleMatch:
        """Give a line that shows a real failure the first rule that knows it."""
        alone = FailureLines([line], self._rules)
        for rule in self._rules.changes:
            if rule.overrules != "nothing" and alone.sightings(rule):
                return RuleMatch(rule, line)
        return RuleMatch(self._rule(otherwise), line)

    def _search(self, rule: Rule, indexes: range, *, quoting: bool = False) -> Line | None:
        if rule.file:
            return next((self._lines[index] for index in self._outages.own[rule] if index in indexes), None)
        sightings = self._failures.sightings(rule, indexes.start)
        if rule.quote == "last":
            sightings.reverse()
        for seen in sightings:
            if seen.position in indexes and not (quoting and self._is_vague(rule, seen.line.text)):
                return seen.line
        return None

    def _is_vague(self, rule: Rule, text: str) -> bool:
        """An exit code says little, unless it shows a memory kill. A fault that passed says nothing."""
        if rule.overrules == "nothing" and (text in self._outlived or self._is("no-message", text)):
            return True
        return not rule.by_exit_code and (self._is("closing", text) or self._is("frame", text))
