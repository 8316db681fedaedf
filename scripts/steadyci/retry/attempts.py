"""Runs a user's script, and repeats it after an outage.

Nothing here may need one of our packages: they come from the package index, which may be what is down.
"""

import contextlib
import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import processes, secrets, step_files
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, SteadyError, Unavailable
from steadyci.core.redactor import Redactor
from steadyci.core.report import Report
from steadyci.core.retry import next_wait
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration, plural
from steadyci.retry import called_files, pip_log, script, servers
from steadyci.triage.classify import rules, rules_file
from steadyci.triage.classify.classifier import Classifier, Judgement
from steadyci.triage.classify.own_server import Surroundings

_END_KEPT = 4096
_LONGEST_MASK = 64 * 1024
_OUTPUTS = "outputs"


class RetrySettings(NamedTuple):
    script: str
    delays: Sequence[float]
    timeout: float
    deadline: float
    retry_any: bool
    rules: str
    working_directory: str
    retry_outages: bool = True
    retry_timeouts: bool = False
    silence: float | None = None
    between: str = ""


class Failure(NamedTuple):
    """`exit_code` is None when the script was ended at a `limit`, which is `timeout` or `silence`.

    `leftover` is the line on which it found something done already, if it ended so.
    """

    exit_code: int | None
    judgement: Judgement
    limit: str = ""
    leftover: str = ""


def run(settings: RetrySettings, runtime: Runtime) -> str:
    env, clock, report = runtime
    if not os.path.isdir(settings.working_directory):
        raise Failed(
            f"Input working-directory is {settings.working_directory!r}, which is not a folder. "
            "Create it in an earlier step."
        )
    runner = _Runner(settings, runtime)
    deadline, before, number = Deadline(clock, settings.deadline), step_files.sizes(env), 0
    earlier: Failure | None = None
    while True:
        number += 1
        failure = runner.attempt(number)
        if failure is None:
            return "The script passed" + (f" at attempt {number}." if number > 1 else ".")
        if earlier and failure.leftover and not earlier.leftover:  # Our own repeating made this fault.
            report.output(rule=earlier.judgement.rule)
            raise _error(earlier, settings, not_repeatable(number, failure.leftover))
        earlier = failure
        error = _error(failure, settings)
        if not _may_repeat(failure, settings):
            raise error
        # `Policy` would need the package backoff, so only its waits are used.
        delays_left = number <= len(settings.delays)
        wait = (
            next_wait(settings.delays[number - 1], None, clock.jitter(), deadline.left)
            if delays_left
            else None
        )
        if wait is None:
            why = f", at the deadline of {format_duration(settings.deadline)}" if delays_left else ""
            raise _error(failure, settings, f"Gave up after {plural(number, 'attempt')}{why}. ")
        report.warning(
            f"Attempt {number} of {len(settings.delays) + 1} failed. "
            f"Trying again in {format_duration(wait)}. {error.message}"
        )
        step_files.roll_back(before)
        clock.sleep(wait)
        if settings.between:
            runner.prepare(number + 1)


def not_repeatable(attempt: int, leftover: str) -> str:
    """Return the sentences that go before the error of the attempt before."""
    return (
        f"Attempt {attempt} met what an earlier one left ({leftover}), so only a new job can try again. "
        "Make the script safe to repeat. "
    )


def _load_rules(path: str, report: Report) -> rules.LogRules | None:
    try:
        return rules_file.load(path)
    except Unavailable as error:
        report.warning(f"Your rules need PyYAML, so only the built-in ones are used this time. {error}")
        return None


def _may_repeat(failure: Failure, settings: RetrySettings) -> bool:
    only_hung = failure.judgement.rule == failure.limit
    return settings.retry_any or (
        settings.retry_timeouts if only_hung else settings.retry_outages and failure.judgement.is_outage
    )


class _Runner:
    """Runs the script and `between`, and judges each that fails."""

    def __init__(self, settings: RetrySettings, runtime: Runtime) -> None:
        self._settings = settings
        self._env, _, self._report = runtime
        self._rules = _load_rules(settings.rules, self._report)
        # This is not the report's, because a script may mask a token and then pass it on as an output.
        self._redactor = Redactor()

    def attempt(self, number: int) -> Failure | None:
        report = self._report
        report.output(attempts=number)
        with processes.scratch(self._env) as folder:
            failure = self._execute(self._settings.script, number, folder)
            report.output(exit_code=failure.exit_code if failure else 0, outputs={})
            # A script that failed may have stopped in the middle of an output, and its failure matters more.
            with contextlib.suppress(*([Failed] if failure else [])):
                report.output(outputs=step_files.read_outputs(os.path.join(folder, _OUTPUTS)))
        if failure:
            report.output(rule=failure.judgement.rule)
        return failure

    def prepare(self, number: int) -> None:
        """Run `between`. If it fails, the next attempt would start from what the last one left."""
        with processes.scratch(self._env) as folder:
            failure = self._execute(self._settings.between, number, folder)
        if failure:
            lead = f"Attempt {number} was not started. "
            raise _error(failure, self._settings, lead, "script of the input between")

    def _execute(self, text: str, number: int, folder: str) -> Failure | None:
        """Run one script, whose `$GITHUB_OUTPUT` is a file in `folder`."""
        settings = self._settings
        classifier = Classifier(self._rules, redact=self._redactor.redact, numbered=False, script=text)
        end, unfinished_line, limits, has_server = b"", b"", list[str](), False

        def relay(data: bytes) -> None:
            nonlocal end, unfinished_line
            self._report.pass_through(data)
            if not limits:  # What a script prints while we end it is no failure of its own.
                classifier.feed(data)
            end = (end + data[-_END_KEPT:])[-_END_KEPT:]
            lines, _, unfinished_line = (unfinished_line[-_LONGEST_MASK:] + data).rpartition(b"\n")
            self._redactor.hide_masked(lines)

        def look_for_server(session: int) -> None:
            nonlocal has_server
            has_server = servers.has_server(session, variables, text)

        path, outputs, log = (os.path.join(folder, name) for name in ("script.sh", _OUTPUTS, "pip.log"))
        with open(path, "wb") as file, open(outputs, "wb"):
            file.write(os.fsencode(text.replace("\r\n", "\n")))
        variables = {
            pip_log.VARIABLE: log,
            **self._env,
            "GITHUB_OUTPUT": outputs,
            "STEADYCI_ATTEMPT": str(number),
        }
        if settings.silence:  # Python holds back what it prints to a pipe, and would seem silent.
            variables["PYTHONUNBUFFERED"] = "1"
        code = script.run(
            path,
            variables,
            settings.working_directory,
            settings.timeout,
            relay,
            settings.silence or math.inf,
            limits.append,
            look_for_server,
        )
        if code == 0:
            return None

        self._redactor.hide_masked(unfinished_line)
        self._redactor.hide_all([*secrets.in_variables(self._env, self._env), *secrets.in_text(text)])
        if code is None:
            return Failure(None, classifier.real_failure() or Judgement(rules.CHANGE, limits[0]), limits[0])
        if told := pip_log.unprinted(log, end.decode(errors="replace")):
            relay(f"\nNote: pip's log adds:\n{self._redactor.quote(told)}".encode())
        surroundings = Surroundings(called_files.lines(text, settings.working_directory), has_server)
        judgement = classifier.judge(code, surroundings)
        return Failure(code, judgement, leftover="" if judgement.is_outage else classifier.leftover())


def _error(failure: Failure, settings: RetrySettings, lead: str = "", what: str = "script") -> SteadyError:
    code, found, limit, _ = failure
    if code is None:
        when = f"at its timeout of {format_duration(settings.timeout)}"
        remark = ""
        if limit == script.SILENCE:
            when = f"after it had printed nothing for {format_duration(settings.silence or 0)}"
            remark = " If it was at work, a program may be buffering its output. Run that with `stdbuf -oL`."
        if found.evidence:
            remark = f" It had already failed: {found.evidence}"
        return Failed(f"{lead}The {what} was ended {when}.{remark}")
    if not found.is_outage:
        killed = ", so it was killed, most likely for lack of memory" if found.rule == "killed" else ""
        return Failed(
            f"{lead}The {what} exited with {code}{killed}"
            + (f": {found.evidence}" if found.evidence else ".")
        )
    probe = {"inferred": found.rule != "declared", "rule": found.rule, "service": found.dependency}
    return Unavailable(
        Dependency.EXTERNAL, f"{lead}An outage ended the {what} ({found.describe()})", probe=probe
    )
