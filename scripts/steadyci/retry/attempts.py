"""Runs a user's script, and repeats it after an outage.

Nothing here may need one of our packages: they come from the package index, which may be what is down.
"""

import functools
import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import processes, secrets, step_files
from steadyci.core.clock import Clock, Deadline
from steadyci.core.errors import Dependency, Failed, SteadyError, Unavailable
from steadyci.core.redactor import Redactor
from steadyci.core.report import Report
from steadyci.core.retry import next_wait
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration, plural
from steadyci.retry import called_files, pip_log, script, servers, tests_ran
from steadyci.retry.relay import Relay
from steadyci.triage.classify import rules, rules_file
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.own_server import Surroundings
from steadyci.triage.logs.counts import CountReader

_OUTPUTS, _PIP_LOG = "outputs", "pip.log"


class RetrySettings(NamedTuple):
    script: str
    delays: Sequence[float]
    timeout: float
    deadline: float
    retry_any: bool
    retry_outages: bool
    retry_timeouts: bool
    silence: float | None
    between: str
    rules: str
    working_directory: str
    min_tests: int | None
    login_shell: bool


class FailedAttempt(NamedTuple):
    """`exit_code` is None when the script was ended at a `limit`, which is `timeout` or `silence`.

    `leftover` is the line on which a repeated script found something done already, if it ended so.
    """

    exit_code: int | None
    found: FailedJob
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
    earlier: FailedAttempt | None = None
    while True:
        number += 1
        failure = runner.attempt(number)
        if failure is None:
            when = f" at attempt {number}" if number > 1 else ""
            return f"The script passed{when}.{runner.check_tests()}"
        if earlier and failure.leftover and not earlier.leftover:  # Our own repeating made this fault.
            report.output(rule=earlier.found.rule)
            raise _error(earlier, settings, not_repeatable(number, failure.leftover))
        earlier = failure
        error = _error(failure, settings)
        if not _may_repeat(failure, settings):
            raise error
        wait = _wait_after(number, failure, settings, clock, deadline)
        report.warning(
            f"Attempt {number} of {len(settings.delays) + 1} failed. "
            f"Trying again in {format_duration(wait)}. {error.message}"
        )
        step_files.roll_back(before)
        clock.sleep(wait)
        if settings.between:
            runner.prepare(number + 1)


def _wait_after(
    number: int, failure: FailedAttempt, settings: RetrySettings, clock: Clock, deadline: Deadline
) -> float:
    """Return the wait before the next attempt, or raise the failure if there is to be none."""
    gave_up = f"Gave up after {plural(number, 'attempt')}"
    if number > len(settings.delays):
        raise _error(failure, settings, f"{gave_up}. ")
    # `Policy` would need the package backoff, so only its waits are used.
    wait = next_wait(settings.delays[number - 1], None, clock.jitter(), deadline.left)
    if wait is None:
        raise _error(
            failure, settings, f"{gave_up}, at the deadline of {format_duration(settings.deadline)}. "
        )
    return wait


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


def _may_repeat(failure: FailedAttempt, settings: RetrySettings) -> bool:
    if settings.retry_any:
        return True
    if failure.found.rule == failure.limit:  # It hung, and showed no failure before that.
        return settings.retry_timeouts
    return settings.retry_outages and failure.found.is_outage


class _Runner:
    """Runs the script and `between`, and judges each that fails."""

    def __init__(self, settings: RetrySettings, runtime: Runtime) -> None:
        self._settings = settings
        self._env, _, self._report = runtime
        self._rules = _load_rules(settings.rules, self._report)
        # This is not the report's, because a script may mask a token and then pass it on as an output.
        self._redactor = Redactor()
        self._tests = CountReader()  # That of the last script.

    def attempt(self, number: int) -> FailedAttempt | None:
        report = self._report
        report.output(attempts=number)
        with processes.scratch(self._env) as folder:
            failure = self._execute(self._settings.script, number, folder)
            report.output(exit_code=failure.exit_code if failure else 0, outputs={})
            report.output(tests=tests_ran.as_output(self._tests.finish()))
            try:
                report.output(outputs=step_files.read_outputs(os.path.join(folder, _OUTPUTS)))
            except Failed:
                # A script that failed may have stopped in the middle of an output. Its failure matters more.
                if not failure:
                    raise
        if failure:
            report.output(rule=failure.found.rule)
        return failure

    def check_tests(self) -> str:
        """Raise `Failed` if the attempt that passed ran too few tests, and otherwise say how many."""
        counts, floor = self._tests.finish(), self._settings.min_tests
        if error := tests_ran.shortfall(counts, self._tests.skip_reasons, floor, self._redactor.redact):
            self._report.output(rule=tests_ran.RULE)
            raise error
        return tests_ran.remark(counts)

    def prepare(self, number: int) -> None:
        """Run `between`. If it fails, the next attempt would start from what the last one left."""
        with processes.scratch(self._env) as folder:
            failure = self._execute(self._settings.between, number, folder)
        if failure:
            lead = f"Attempt {number} was not started. "
            raise _error(failure, self._settings, lead, "script of the input between")

    def _execute(self, text: str, number: int, folder: str) -> FailedAttempt | None:
        """Run one script, whose `$GITHUB_OUTPUT` is a file in `folder`."""
        settings = self._settings
        classifier = Classifier(self._rules, redact=self._redactor.redact, numbered=False, script=text)
        relay = Relay(self._report, classifier, self._redactor)
        path, variables = _write_script(text, folder), self._variables(number, folder)
        limits = script.Limits(settings.timeout, settings.silence or math.inf)
        self._tests = relay.tests
        launch = script.ScriptStart(path, settings.working_directory, settings.login_shell)
        with script.run(launch, variables, limits, relay) as ended:
            relay.tests.finish()
            if ended.exit_code == 0 and not relay.tests.skip_reasons:  # Nothing of it will be quoted.
                return None
            relay.finish()
            self._redactor.hide_all([*secrets.in_variables(self._env, self._env), *secrets.in_text(text)])
            if ended.exit_code == 0:
                return None
            if ended.exit_code is not None:
                self._add_pip_log(relay, folder)
                # The script's servers can be seen only inside this block.
                has_server = functools.partial(servers.has_server, ended.session, variables, text)
                called = called_files.lines(text, settings.working_directory)
                found = classifier.judge(ended.exit_code, Surroundings(called, has_server))
                is_among_repeats = number > 1 or settings.retry_any
                leftover = classifier.leftover() if is_among_repeats and not found.is_outage else ""
                return FailedAttempt(ended.exit_code, found, leftover=leftover)
        found = classifier.real_failure() or FailedJob(rules.CHANGE, relay.limit)
        return FailedAttempt(None, found, relay.limit)

    def _variables(self, number: int, folder: str) -> dict[str, str]:
        variables = {
            pip_log.VARIABLE: os.path.join(folder, _PIP_LOG),
            **self._env,
            "GITHUB_OUTPUT": os.path.join(folder, _OUTPUTS),
            "STEADYCI_ATTEMPT": str(number),
        }
        if self._settings.silence:  # Python holds back what it prints to a pipe, and would seem silent.
            variables["PYTHONUNBUFFERED"] = "1"
        return variables

    def _add_pip_log(self, relay: Relay, folder: str) -> None:
        """Show and judge what pip told only its log."""
        if told := pip_log.unprinted(os.path.join(folder, _PIP_LOG), relay.end.decode(errors="replace")):
            relay.write(f"\nNote: pip's log adds:\n{self._redactor.quote(told)}".encode())


def _write_script(text: str, folder: str) -> str:
    """Return the script's path. An empty file for its outputs is made beside it."""
    path = os.path.join(folder, "script.sh")
    with open(path, "wb") as file, open(os.path.join(folder, _OUTPUTS), "wb"):
        file.write(os.fsencode(text.replace("\r\n", "\n")))
    return path


def _error(
    failure: FailedAttempt, settings: RetrySettings, lead: str = "", what: str = "script"
) -> SteadyError:
    code, found = failure.exit_code, failure.found
    if code is None:
        when = f"at its timeout of {format_duration(settings.timeout)}"
        remark = ""
        if failure.limit == script.SILENCE:
            when = f"after it had printed nothing for {format_duration(settings.silence or 0)}"
            remark = " If it was at work, a program may be buffering its output. Run that with `stdbuf -oL`."
        if found.evidence:
            remark = f" It had already failed: {found.evidence}"
        return Failed(f"{lead}The {what} was ended {when}.{remark}")
    if not found.is_outage:
        killed = ", so it was killed, most likely for lack of memory" if found.rule == "killed" else ""
        said = f": {found.evidence}" if found.evidence else "."
        return Failed(f"{lead}The {what} exited with {code}{killed}{said}")
    probe = {"inferred": found.rule != "declared", "rule": found.rule, "service": found.dependency}
    return Unavailable(
        Dependency.EXTERNAL, f"{lead}An outage ended the {what} ({found.describe()})", probe=probe
    )
