"""The scripts of a job on one host: the container's start, `setup` and `run`."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from steadyci.core import secrets
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, FaultList, SteadyError, Transient, Unavailable
from steadyci.core.report import Report
from steadyci.core.retry import Policy
from steadyci.remote import container, failures, step_files
from steadyci.remote import variables as script_variables
from steadyci.remote.gpu_watch import GpuWatch
from steadyci.remote.host import Host
from steadyci.remote.script import Launch, Script, ScriptResult
from steadyci.retry import called_files, pip_log, tests_ran
from steadyci.retry.attempts import not_repeatable
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.own_server import Surroundings
from steadyci.triage.logs.counts import CountReader, Counts

_END_BYTES = 4096
_LOGIN_HINT = " If an SSH login finds it, set shell: login."


class StepSettings(NamedTuple):
    """`timeout` covers all the scripts together, and `patience` each SSH outage."""

    timeout: float
    patience: float
    delays: Sequence[float]
    login_shell: bool
    scratch: str


class JobSteps:
    """`outputs` holds what `setup` and `run` wrote to `$GITHUB_OUTPUT`.

    `script_ended` says whether the latest of those two was seen to its end. `tests` are those of `run`.
    """

    def __init__(
        self,
        host: Host,
        settings: StepSettings,
        variables: Mapping[str, str],
        report: Report,
        new_classifier: Callable[..., Classifier],
    ) -> None:
        self.host = host
        self.outputs: dict[str, str] = {}
        self.script_ended = False
        self.tests: Counts | None = None
        self._counter = CountReader()  # That of the latest script.
        self._settings = settings
        self._variables = dict(variables)
        self._report = report
        self._new_classifier = new_classifier
        self._launch = Launch(settings.login_shell)
        self._gpus = GpuWatch(host, settings.patience, report)
        self._script: Script | None = None
        self._log_end = b""
        self._end: Deadline | None = None

    def check_gpus(self, after_setup: bool = False) -> None:
        self._gpus.before_script(after_setup)

    def start_container(self, image: container.Image) -> None:
        host, subject = self.host, f"The pull of {image.reference}"
        docker = container.find_docker(host, self._settings.patience)
        with_gpus = self._gpus.host_has_gpus()
        text = container.start_script(image, with_gpus)
        variables = container.start_variables(image, docker, host.checks_gpus)

        def attempt() -> None:
            classifier = self._new_classifier()
            result = self._execute(text, variables, Launch(), classifier)
            if not (failure := failures.describe(result, subject, self._settings.timeout)):
                return
            if not failures.log_tells_cause(result):
                raise Failed(failure)
            found = classifier.judge(1)
            said = f": {found.evidence.rstrip('.')}." if found.evidence else "."
            if result.exit_code == container.GPU_FAILED:
                raise Unavailable(Dependency.MACHINE, f"Containers on {host.name} cannot use its GPUs{said}")
            if result.exit_code != container.PULL_FAILED:
                raise Failed(
                    f"The container could not be started{said} Check container-options, and that the image "
                    "has bash."
                )
            if found.is_outage:
                raise failures.outage(found, subject)
            raise Failed(f"{subject} failed{said} Check container, registry-login and disk-gb.")

        self._report.info(f"Starting a container of {image.reference}.")
        self._policy().run(attempt)
        self._launch = self._launch._replace(container=image.container_name, docker=docker)
        if with_gpus:
            self._gpus.container = (*docker.split(), "exec", image.container_name)

    def set_up(self, text: str) -> None:
        """Run the setup script until it passes or fails for a reason other than an outage."""
        outages: list[Transient] = []

        def attempt() -> ScriptResult:
            self._report.info(f"Running the setup script on {self.host.name}.")
            number, classifier = len(outages) + 1, self._new_classifier(script=text)
            result = self._execute_users(text, classifier, STEADYCI_ATTEMPT=str(number))
            if failures.log_tells_cause(result):
                self._add_pip_log(classifier)
            error = self._judge(result, "The setup script", classifier, text)
            if not error:
                return result
            if isinstance(error, Transient):
                outages.append(error)
                raise error
            self._collect(result, error)
            is_repeat_that_failed = outages and isinstance(error, Failed) and failures.log_tells_cause(result)
            if is_repeat_that_failed and (leftover := classifier.leftover()):
                message = f"{not_repeatable(number, leftover)}{outages[-1].message}."
                raise Unavailable(outages[-1].dependency, message, probe=outages[-1].probe)
            raise error

        written = self._collect(self._policy().run(attempt))
        added = script_variables.checked(written.variables())
        self._variables |= added | {script_variables.PATH_PREFIX: ":".join(written.folders())}

    def run(self, text: str, triage: bool, min_tests: int | None) -> None:
        """Run the script once, and set the outputs that describe its end."""
        self._report.info(f"Running the script on {self.host.name}.")
        classifier = self._new_classifier(script=text) if triage else None
        result = self._execute_users(text, classifier)
        self.tests = self._counter.finish()
        self._report.output(exit_code=result.exit_code, out_of_memory=result.out_of_memory)
        self._report.output(tests=tests_ran.as_output(self.tests))
        error = self._judge(result, "The script", classifier, text)
        self._collect(result, error)
        error = error or self._gpus.after_script("")  # Tests also skip themselves when a GPU breaks.
        skip_reasons = self._counter.skip_reasons
        error = error or tests_ran.shortfall(self.tests, skip_reasons, min_tests, self._report.redact)
        if isinstance(error, Transient):  # No policy may take this for something to repeat.
            raise Unavailable(error.dependency, f"{error.message}.", probe=error.probe)
        if error:
            raise error

    def stop(self) -> None:
        if self._script:
            self._script.stop()

    def _policy(self) -> Policy:
        waiter = self.host.waiter
        self._end = self._end or Deadline(waiter.clock, self._settings.timeout)
        return Policy(self._settings.delays, self._end, waiter.clock, waiter.warn)

    def _execute(
        self, text: str, variables: Mapping[str, str], launch: Launch, classifier: Classifier | None
    ) -> ScriptResult:
        def log(chunk: bytes) -> None:
            self._report.relay(chunk)
            self._log_end = (self._log_end + chunk[-_END_BYTES:])[-_END_BYTES:]
            self._counter.feed(chunk)
            if classifier:
                classifier.feed(chunk)

        settings, self._counter = self._settings, CountReader()
        left = self._end.left if self._end else settings.timeout
        if left < 0.001:
            return ScriptResult(None, timed_out=True)
        self._script = Script(self.host, log, left, settings.patience, launch)
        try:
            return self._script.run(text, variables, settings.scratch)
        finally:
            self._report.end_relay()

    def _execute_users(self, text: str, classifier: Classifier | None, **more: str) -> ScriptResult:
        # Bash does not end a line at a carriage return, so a first comment would swallow the whole script.
        text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.script_ended = False
        try:
            result = self._execute(text, self._variables | more, self._launch, classifier)
        except Unavailable as error:
            if error.dependency is Dependency.MACHINE:
                error.probe |= failures.DURING_SCRIPT
            raise
        self.script_ended = True
        return result

    def _add_pip_log(self, classifier: Classifier) -> None:
        """Show and judge what pip told only its log. Without that log, the script's own decides."""
        assert self._script
        with (
            contextlib.suppress(Unavailable),
            tempfile.NamedTemporaryFile(dir=self._settings.scratch) as copy,
        ):
            copy.write(self._script.fetch_pip_log())
            copy.flush()
            if told := pip_log.unprinted(copy.name, self._log_end.decode(errors="replace")):
                note = f"\nNote: pip's log adds:\n{told}".encode()
                classifier.feed(note)
                self._report.relay(note)
                self._report.end_relay()

    def _judge(
        self, result: ScriptResult, subject: str, classifier: Classifier | None, text: str
    ) -> SteadyError | None:
        """Return the error that a script's end amounts to, or None if it passed."""
        hint = "" if self._settings.login_shell else _LOGIN_HINT
        failure = failures.describe(result, subject, self._settings.timeout, hint)
        if result.out_of_memory:
            self._report.output(out_of_memory=True)
            where = "in a Docker container (check its --memory)" if result.container_kills else "on the host"
            kill = f"Out of memory: a process was killed {where}. {self.host.memory_advice()}"
            if failure:
                failure = f"{kill} {failure}"
            else:
                self._report.warning(f"{kill} {subject} passed all the same.")
        if not failure:
            return None
        found = None
        if classifier and failures.log_tells_cause(result):
            uploaded = called_files.lines(text, os.curdir)
            found = classifier.judge(result.exit_code, Surroundings(uploaded) if uploaded else None)
        outage = failures.outage(found, subject) if found and found.is_outage else None
        # An outage that cut a driver's installation short explains why there is no GPU yet.
        if self.host.awaited_gpus and isinstance(outage, Transient):
            return outage
        if broken := self._gpus.after_script(failure):
            return broken
        if found and found.rule == "gpu-driver" and self._gpus.driver_broke:
            return Failed(failure)
        return outage or Failed(failure)

    def _collect(self, result: ScriptResult, error: SteadyError | None = None) -> step_files.StepFiles:
        """Bring back what the script wrote for its step. Trouble with that cannot hide its own `error`."""
        written, unreadable = step_files.StepFiles(), FaultList()
        with warn_if_failed(error, self._report):
            if result.wrote_step_files and self._script:
                written = self._script.fetch_step_files()
            with contextlib.suppress(Failed):  # Only `set_up` uses them, and it reports the error.
                for secret in secrets.in_variables(written.variables(), self._variables):
                    self._report.mask(secret)
            self._report.attach_summary(written.markdown())
            self.outputs |= written.outputs(unreadable)
        self._report.output(outputs=self.outputs)
        if unreadable.errors:
            with warn_if_failed(error, self._report):
                raise unreadable.errors[0]
        return written


@contextlib.contextmanager
def warn_if_failed(earlier: SteadyError | None, report: Report) -> Iterator[None]:
    """Turn an error into a warning if there was an earlier one. An outage must not hide a real failure."""
    try:
        yield
    except SteadyError as error:
        if not earlier:
            raise
        report.warning(str(error))
