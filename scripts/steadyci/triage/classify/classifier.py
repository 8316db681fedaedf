"""The classifier: feed it a log or a script's output, then ask what ended it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadyci.core import secrets
from steadyci.core.text import one_line, shorten
from steadyci.triage.classify import gpu_memory, matching, remembering
from steadyci.triage.classify.ending import Ending, RuleMatch
from steadyci.triage.classify.failed_job import LONGEST_EVIDENCE, FailedJob
from steadyci.triage.classify.failure_lines import FailedOutput, FailureLines
from steadyci.triage.classify.outage_lines import NEAR, OutageLines
from steadyci.triage.classify.own_server import Surroundings
from steadyci.triage.classify.rules import CHANGE, LogRules, Rule, builtin
from steadyci.triage.logs import launchers
from steadyci.triage.logs.blocks import Block
from steadyci.triage.logs.lines import ERROR_MARK, Line, StepOutput, read_output
from steadyci.triage.logs.steps import LogStep, Period, Splitter

MOST_OF_START = 8 * 1024 * 1024
UNKNOWN = "unknown"  # The rule of a failure that no rule knows.
_KILLED = (137, -9)  # SIGKILL, as a shell and as Python report it. It is how the kernel frees memory.


class _ReadStep:
    """A step's lines, which are decoded and matched once for all the questions about them."""

    def __init__(self, raw: LogStep, rules: LogRules, script: list[str]) -> None:
        self.raw = raw
        self._rules = rules
        printed = launchers.see_through(read_output(raw.output, raw.first_line))
        above = raw.remembered or StepOutput([], [])
        self.output = printed._replace(script=printed.script or above.script or script)
        self.texts = [line.text for line in printed.lines]
        self.failures = FailureLines(printed.lines, rules)
        self.remembered = FailureLines(above.lines, rules)

    @functools.cached_property
    def own_matches(self) -> dict[Rule, list[int]]:
        """For each of a user's rules, the indexes of the lines that it matches."""
        texts = [text.removeprefix(ERROR_MARK) for text in self.texts]
        return dict(zip(self._rules.own, matching.match(self._rules.own, texts), strict=True))

    def reported_exit_code(self) -> int | None:
        for text in reversed(self.texts[-NEAR:]):
            if found := self._rules.term("runner-exit").search(text):
                return int(found[1])
        return None


class _FailedSteps(NamedTuple):
    """For an outage, all the `deciding` steps must be outages, and the `others` must show no real failure."""

    deciding: Sequence[_ReadStep]
    others: Sequence[_ReadStep]


class Classifier:
    """Judges one script's output or, with `whole_job`, the log of a job with all its steps.

    `period` says when the failed step ran, and `script` what it ran, if that is known. `redact` hides the
    secrets that the caller knows, before the evidence is cut to length. Without `rules`, the built-in ones
    are read when needed. Without `numbered`, feeding is quicker and the record has no line number.
    With `keeps_start`, `start` holds the log's first bytes, where a job installs what it needs.
    """

    def __init__(
        self,
        rules: LogRules | None = None,
        *,
        whole_job: bool = False,
        period: Period | None = None,
        redact: Callable[[str], str] = str,
        numbered: bool = True,
        script: str = "",
        keeps_start: bool = False,
    ) -> None:
        self._given_rules = rules
        self._period = period
        self._numbered = numbered
        self._redact = redact
        self._splitter = Splitter(whole_job=whole_job, period=period, numbered=numbered, sift=self._sift)
        self._script = script.splitlines()
        self._keeps_start = keeps_start
        self._read_steps: list[_ReadStep] = []
        self.start = bytearray()

    def feed(self, data: bytes) -> None:
        """Take the next bytes, which may be cut anywhere."""
        self._read_steps = []
        self._splitter.feed(data)
        if self._keeps_start:
            self.start += data[: MOST_OF_START - len(self.start)]

    @property
    def has_failed_step(self) -> bool:
        """Whether the job's log marks the step that failed. A lost runner's log does not."""
        return self._splitter.has_failed_step

    @property
    def has_passed(self) -> bool:
        """Whether the job's log has steps, and marks none of them as failed."""
        return not self.has_failed_step and self._splitter.has_steps

    def judge(self, exit_code: int | None = None, surroundings: Surroundings | None = None) -> FailedJob:
        """What ended the failed script or job. It raises `Failed` only when a user's pattern is too slow."""
        deciding, others = self._failed_steps()
        if exit_code in _KILLED:
            return replace(self._record(self._ending(deciding[0]).real_failure()), rule="killed")
        endings = [self._ending(step, exit_code, surroundings).find() for step in deciding]
        for ending in endings:
            if not ending.is_outage:
                return self._record(ending)
        # Without the steps' results, the outage may be in one that was allowed to fail. With them, a later
        # step ran in spite of the outage, and an exception in it most likely follows from that.
        for step in others:
            if real := self._ending(step).lasting_failure(with_exceptions=not step.raw.in_period):
                return self._record(real)
        if self._splitter.lost_a_step:
            return FailedJob(CHANGE, UNKNOWN)
        return self._record(endings[0])

    def real_failure(self) -> FailedJob | None:
        """Return a real failure in the output so far, of a script that has not ended by itself."""
        found = self._ending(self._steps()[0]).lasting_failure(with_exceptions=True)
        return self._record(found) if found else None

    def leftover(self) -> str:
        """Return the line on which a repeated script met what an earlier attempt left, if it ended so."""
        found = self._ending(self._steps()[0]).met_leftovers()
        return self._record(found).evidence if found else ""

    def allowed_errors(self) -> list[str]:
        """Return the errors of the steps that were allowed to fail, before the first that failed the job."""
        deciding, others = self._failed_steps()
        first = deciding[0].raw
        if not (first.in_period and self.judge().is_outage):
            return []
        errors = []
        for step in self._steps():
            if step.raw.place < first.place and step not in others:
                errors += [text for text in step.texts if text.startswith(ERROR_MARK)]
        return [text.removeprefix(ERROR_MARK) for text in errors]

    def failed_outputs(self) -> Iterator[FailedOutput]:
        """Yield what each step printed that failed the job, or failed after it."""
        deciding, others = self._failed_steps()
        for step in (*deciding, *others):
            cut_at_start = bool(step.remembered.lines) or self._lacks_header(step)
            cut_at_end = self._stops_early(step) or self._splitter.lost_a_step
            whole = functools.partial(self._whole_output, step)
            yield FailedOutput(step.remembered, step.failures, cut_at_start, cut_at_end, whole)

    @property
    def _rules(self) -> LogRules:
        return self._given_rules or builtin()

    def _steps(self) -> list[_ReadStep]:
        if not self._read_steps:
            self._read_steps = [_ReadStep(raw, self._rules, self._script) for raw in self._splitter.finish()]
        return self._read_steps

    def _failed_steps(self) -> _FailedSteps:
        """GitHub's list says which step failed first. Where that has inner steps, any may have failed it."""
        steps, period = self._steps(), self._period
        listed = [step for step in steps if step.raw.in_period]
        if not (period and listed):
            first = next((step for step in steps if step.raw.certain), steps[0])
            return _FailedSteps([first], [step for step in steps if step is not first])
        candidates = [step for step in listed if period.first_place <= step.raw.place < period.until]
        if not candidates:
            candidates = listed[:1] if len(listed) == period.failures else listed
        deciding = [step for step in candidates if step.raw.certain] or candidates
        began = candidates[0].raw.place
        others = [step for step in listed if step not in deciding and step.raw.place >= began]
        return _FailedSteps(deciding, others)

    def _whole_output(self, step: _ReadStep) -> Sequence[Line]:
        """What lies above a long step's end is at hand only if it is within the log's `start`."""
        raw = step.raw
        if self._lacks_header(step):
            return []
        if raw.began == raw.first_line:
            return step.output.lines
        *rows, _ = bytes(self.start).split(b"\n", raw.first_line - 1)
        if len(rows) < raw.first_line - 1:
            return []
        return read_output(b"\n".join([*rows[raw.began - 1 :], raw.output]), raw.began).lines

    def _lacks_header(self, step: _ReadStep) -> bool:
        return not self._splitter.has_steps and self._rules.is_("runner-exit", *step.texts[-NEAR:])

    def _stops_early(self, step: _ReadStep) -> bool:
        """Return whether the log shows that the step, or pytest in it, began and did not end."""
        if step.raw.marked:
            return False
        if self._splitter.has_steps:
            return True
        has_session = any("test session starts" in text for text in step.texts)
        return has_session and not self._rules.is_("failed-count", *step.texts)

    def _sift(self, known: StepOutput | None, block: Block, first_line: int) -> StepOutput:
        return remembering.sift(self._rules, known, block, first_line)

    def _ending(
        self, step: _ReadStep, exit_code: int | None = None, surroundings: Surroundings | None = None
    ) -> Ending:
        has_ended = (
            exit_code is not None
            or step.raw.marked
            or self._period is not None
            or self._rules.is_("exit-code", *step.texts[-NEAR:])
        )
        return Ending(
            OutageLines(step.output, self._rules, step.own_matches, surroundings),
            step.failures,
            step.remembered.lines,
            exit_code=step.reported_exit_code() if exit_code is None else exit_code,
            cut_short=not has_ended,
        )

    def _record(self, found: RuleMatch) -> FailedJob:
        rule, line = found
        record = FailedJob(rule.cause, rule.name, rule.dependency) if rule else FailedJob(CHANGE, UNKNOWN)
        if line is None:
            return record
        text = secrets.hide_in(self._redact(line.text)).removeprefix(ERROR_MARK)
        remark = gpu_memory.held_by_others(text)
        evidence = shorten(one_line(text), LONGEST_EVIDENCE - len(remark)) + remark
        return replace(record, line=line.number if self._numbered else 0, evidence=evidence)
