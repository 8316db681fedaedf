"""The classifier: feed it a log or a script's output, then ask what ended it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from steadyci.core import secrets
from steadyci.core.text import one_line, shorten
from steadyci.triage.classify import gpu_memory, matching, remembering
from steadyci.triage.classify.ending import Ending, RuleMatch
from steadyci.triage.classify.outage_lines import NEAR
from steadyci.triage.classify.own_server import Surroundings
from steadyci.triage.classify.rules import CHANGE, OUTAGE, LogRules, builtin
from steadyci.triage.logs.blocks import Block
from steadyci.triage.logs.lines import FailedOutput, StepOutput, read_output
from steadyci.triage.logs.steps import LogStep, Period, Splitter

LONGEST_EVIDENCE = 400
MOST_OF_START = 8 * 1024 * 1024
UNKNOWN = "unknown"  # The rule of a failure that no rule knows.
_KILLED = (137, -9)  # SIGKILL, as a shell and as Python report it. It is how the kernel frees memory.


class Judgement(NamedTuple):
    """`evidence` is one line of the log with its tokens hidden, and `line` is its number, or 0 for none.

    `dependency` is empty unless the cause is an outage. The evidence is untrusted text.
    """

    cause: str
    rule: str
    dependency: str = ""
    line: int = 0
    evidence: str = ""

    @property
    def is_outage(self) -> bool:
        return self.cause == OUTAGE

    def describe(self) -> str:
        """Return the rule and its evidence, for a message."""
        return f"{self.dependency or self.cause}, by the rule {self.rule}: {self.evidence}"


class Classifier:
    """Judges one script's output or, with `whole_job`, the log of a job with all its steps.

    `period` says when the failed step ran, and `script` what it ran, if that is known. `redact` hides the
    secrets that the caller knows, before the evidence is cut to length. Without `rules`, the built-in ones
    are read when needed. Without `numbered`, feeding is quicker and the judgement has no line number.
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
        self._rules = rules
        self._period = period
        self._numbered = numbered
        self._redact = redact
        self._splitter = Splitter(whole_job=whole_job, period=period, numbered=numbered, sift=self._sift)
        self._script = script.splitlines()
        self._keeps_start = keeps_start
        self.start = bytearray()

    def feed(self, data: bytes) -> None:
        """Take the next bytes, which may be cut anywhere."""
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

    def judge(self, exit_code: int | None = None, surroundings: Surroundings | None = None) -> Judgement:
        """What ended the failed script or job. It raises `Failed` only when a user's pattern is too slow."""
        deciding, others = self._sort(self._splitter.finish())
        if exit_code in _KILLED:
            return self._judgement(self._ending(deciding[0]).real_failure())._replace(rule="killed")
        found = [self._ending(step, exit_code, surroundings).find() for step in deciding]
        if real := next((each for each in found if not each.is_outage), None):
            return self._judgement(real)
        # Without the steps' results, the outage may be in one that was allowed to fail. With them, a later
        # step ran in spite of the outage, and an exception in it most likely follows from that.
        for step in others:
            if real := self._ending(step).lasting_failure(with_exceptions=not step.in_period):
                return self._judgement(real)
        return self._judgement(RuleMatch(None, None) if self._splitter.lost_a_step else found[0])

    def real_failure(self) -> Judgement | None:
        """Return a real failure in the output so far, of a script that has not ended by itself."""
        found = self._ending(self._splitter.finish()[0]).lasting_failure(with_exceptions=True)
        return found and self._judgement(found)

    def leftover(self) -> str:
        """Return the line on which a repeated script met what an earlier attempt left, if it ended so."""
        found = self._ending(self._splitter.finish()[0]).met_leftovers()
        return self._judgement(found).evidence if found else ""

    def allowed_errors(self) -> list[str]:
        """Return the errors of the steps that were allowed to fail, before the first that failed the job."""
        steps = self._splitter.finish()
        deciding, others = self._sort(steps)
        if not (deciding[0].in_period and self.judge().is_outage):
            return []
        earlier = (step for step in steps if step.place < deciding[0].place and step not in others)
        texts = (line.text for step in earlier for line in read_output(step.output, 1).lines)
        return [text.removeprefix("##[error]") for text in texts if text.startswith("##[error]")]

    def failed_outputs(self) -> Iterator[FailedOutput]:
        """Yield what each step printed that failed the job, or failed after it."""
        is_, splitter = builtin().is_, self._splitter
        for step in itertools.chain(*self._sort(splitter.finish())):
            lines, above = (
                read_output(step.output, step.first_line).lines,
                step.remembered or StepOutput([], []),
            )
            texts = [line.text for line in lines]
            lacks_header = not splitter.has_steps and is_("runner-exit", *texts[-NEAR:])
            began = not step.marked and (
                splitter.has_steps
                or ("test session starts" in "".join(texts) and not is_("failed-count", *texts))
            )
            yield FailedOutput(
                [*above.lines, *lines], bool(above.lines) or lacks_header, began or splitter.lost_a_step
            )

    def _sort(self, steps: Sequence[LogStep]) -> tuple[Sequence[LogStep], Sequence[LogStep]]:
        """Return the steps that must all be outages, and the others, which must show no real failure.

        GitHub's list says which step failed first. Where that step has inner ones, any may have failed it.
        """
        period, listed = self._period, [step for step in steps if step.in_period]
        if not (period and listed):
            first = next((step for step in steps if step.certain), steps[0])
            return [first], [step for step in steps if step is not first]
        by_time = [step for step in listed if (period.start, period.rank) <= step.place < period.until]
        own = by_time or (listed[:1] if len(listed) == period.failures else listed)
        deciding = [step for step in own if step.certain] or own
        return deciding, [step for step in listed if step not in deciding and step.place >= own[0].place]

    def _sift(self, known: StepOutput | None, block: Block, first_line: int) -> StepOutput:
        return remembering.sift(self._rules or builtin(), known, block, first_line)

    def _ending(
        self, step: LogStep, exit_code: int | None = None, surroundings: Surroundings | None = None
    ) -> Ending:
        rules, (lines, script) = self._rules or builtin(), read_output(step.output, step.first_line)
        remembered = step.remembered or StepOutput([], [])
        texts = [line.text for line in lines]
        found = matching.match(rules.own, [text.removeprefix("##[error]") for text in texts])
        said = (
            int(each[1]) for each in map(rules.term("runner-exit").search, reversed(texts[-NEAR:])) if each
        )
        ended = exit_code is not None or step.marked or self._period or rules.is_("exit-code", *texts[-NEAR:])
        return Ending(
            StepOutput(lines, script or remembered.script or self._script),
            rules,
            dict(zip(rules.own, found, strict=True)),
            cut_short=not ended,
            exit_code=next(said, None) if exit_code is None else exit_code,
            remembered=remembered.lines,
            surroundings=surroundings,
        )

    def _judgement(self, finding: RuleMatch) -> Judgement:
        rule, line = finding
        text = secrets.hide_in(self._redact(line.text)).removeprefix("##[error]") if line else ""
        remark = gpu_memory.held_by_others(text)
        return Judgement(
            rule.cause if rule else CHANGE,
            rule.name if rule else UNKNOWN,
            rule.dependency if rule else "",
            line.number if line and self._numbered else 0,
            shorten(one_line(text), LONGEST_EVIDENCE - len(remark)) + remark,
        )
