"""Tells which outage rules hold for a line, given the lines around it."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from steadyci.triage.classify.own_server import OwnServer, Surroundings
from steadyci.triage.classify.rules import OUTAGE, LogRules, Rule, builtin, compiled
from steadyci.triage.logs.lines import StepOutput

NEAR = 12  # How far from a symptom the program's own signature may stand.
_WIDE = 30  # How far from it a sign may stand that it is no outage.


class OutageLine(NamedTuple):
    """The rule calls the line at this position an outage."""

    rule: Rule
    position: int


class OutageLines:
    """`own` holds, for each of a user's rules, the indexes of the lines that it matches."""

    def __init__(
        self,
        output: StepOutput,
        rules: LogRules,
        own: Mapping[Rule, Sequence[int]],
        surroundings: Surroundings | None = None,
    ) -> None:
        self.texts = [line.text for line in output.lines]
        self.script = output.script
        self.has_ranks = output.has_ranks
        self.rules = rules
        self.own = own
        self._own_server = OwnServer(self.texts, output.script, rules, surroundings)

    def rules_at(self, index: int, *, at_end: bool = True, warnings: bool = False) -> Iterator[Rule]:
        """Yield the rules that call a line an outage, the most fitting first."""
        text = self.texts[index]
        yield from (rule for rule, indexes in self.own.items() if rule.cause == OUTAGE and index in indexes)
        matching = [
            rule for rule in self.rules.outages if (at_end or rule.scope != "end") and rule.matches(text)
        ]
        if not matching:
            return
        # The program whose signature is closest printed the line. Rules for any program come last.
        reaches = (0, 2) if self.rules.is_("local", text) else (0, 2, NEAR)
        tries = [(rule, reach) for reach in reaches for rule in matching if not rule.remote_only]
        tries += [(rule, NEAR // 2) for rule in matching if rule.remote_only and not rule.last_resort]
        is_known = False
        for rule, reach in tries:
            if self._has_signature(rule, index, reach):
                is_known = True
                if self._may_count(rule, index, warnings):
                    yield rule
        if not is_known:
            yield from (rule for rule in matching if rule.last_resort and self._fits_grammar(rule, index))

    def has_outage(self, indexes: Iterable[int]) -> bool:
        return any(any(self.rules_at(index)) for index in indexes)

    def is_lasting(self, index: int) -> bool:
        """Return whether the line gives a cause that no wait fixes: a mistyped host or an untrusted one."""
        return self._is_mistyped(index) or self.rules.is_("untrusted", self.texts[index])

    def _is_mistyped(self, index: int) -> bool:
        is_ = self.rules.is_
        return is_("no-such-name", self.texts[index]) and not is_("large-service", *self._around(index, 4))

    def _has_signature(self, rule: Rule, index: int, reach: int) -> bool:
        return not rule.near or any(map(compiled(rule.near).search, self._around(index, reach)))

    def _fits_grammar(self, rule: Rule, index: int) -> bool:
        """With no tool to vouch for the line, nothing around it may give a lasting cause or a local host."""
        around, is_ = self._around(index, _WIDE), self.rules.is_
        disabled = (known for known in builtin().outages if known not in self.rules.outages)
        if any(
            known.matches(self.texts[index]) and self._has_signature(known, index, NEAR) for known in disabled
        ):
            return False
        if not any(map(compiled(rule.near).search, around)):
            return False
        said = [
            text
            for text in self.texts[max(0, index - NEAR) : index + _WIDE]
            if not is_("frame", text) and not is_("quoted", text)
        ]
        if is_("lasting", *said) or is_("inside", *said, *self.script) or is_("test-frame", *around):
            return False
        return self._may_count(rule, index, warnings=False)

    def _is_expected(self, rule: Rule, index: int) -> bool:
        """Return whether the job has cut itself off from the network, or looks for addresses that fail."""
        text, around, is_ = self.texts[index], self._around(index, _WIDE), self.rules.is_
        if rule.dependency in ("gpu", "runner"):
            return False
        if is_("link-checker", *around):
            return True
        if (rule.remote_only or rule.any_host) and is_("link-checker", *self.script):
            return True
        if not (is_("no-connection", text) or is_("name-service", text)):
            return False
        is_hub = is_("hub", *self._around(index, NEAR))
        return is_("offline", *around, *self.script) or (is_hub and self._is_hub_offline)

    @functools.cached_property
    def _is_hub_offline(self) -> bool:
        return self.rules.is_("hub-offline", *self.script, *self.texts)

    def _may_count(self, rule: Rule, index: int, warnings: bool) -> bool:
        text, is_ = self.texts[index], self.rules.is_
        if rule.scope == "declared":
            return True
        if (
            is_("quoted", text)
            or is_("own-error", text)
            or (not (warnings or rule.in_warnings) and is_("warning", text))
        ):
            return False
        if self.is_lasting(index) or self._is_expected(rule, index):
            return False
        if rule.any_host and self._own_server.answered(rule, text, self.texts[max(0, index - NEAR) : index]):
            return False
        if rule.remote_only and (is_("between-ranks", text) or self._may_be_own_server(index)):
            return False
        if rule.remote_only or is_("no-connection", text):
            if is_("address", text):
                return not is_("local", text)
            reach = NEAR if rule.remote_only else 3
            return not is_("local", *self._around(index, reach))
        return True

    def _may_be_own_server(self, index: int) -> bool:
        """Return whether the job runs a server, and nothing around the line names another host."""
        around, is_ = self._around(index, NEAR), self.rules.is_
        names_a_host = any(is_(term, *around) for term in ("remote", "large-service", "public-address"))
        return not names_a_host and self._own_server.is_running

    def _around(self, index: int, reach: int) -> Sequence[str]:
        return self.texts[max(0, index - reach) : index + reach + 1]
