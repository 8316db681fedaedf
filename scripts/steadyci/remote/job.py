"""A whole job on a host: the upload, the container, the scripts and the download."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from steadyci.core import files, secrets
from steadyci.core.errors import FaultList, SteadyError, Unavailable
from steadyci.core.runtime import Runtime
from steadyci.core.timeline import PhaseClock
from steadyci.remote import variables
from steadyci.remote.container import Image
from steadyci.remote.host import Host
from steadyci.remote.steps import JobSteps, StepSettings, warn_if_failed
from steadyci.remote.transfers import download
from steadyci.remote.transfers.transfer import Transfers
from steadyci.retry import tests_ran
from steadyci.triage.classify import rules_file
from steadyci.triage.classify.classifier import Classifier


class JobSettings(NamedTuple):
    """`env` is the text of the input env. `deadline` is how long an SSH outage may last, in seconds.

    `delays` are the waits between attempts at the setup script and at the container's pull.
    """

    script: str
    upload: Sequence[str]
    download: Sequence[str]
    download_to: str
    fail_on_missing: bool
    env: str
    deadline: float
    setup: str
    image: Image | None
    login_shell: bool
    triage: bool
    delays: Sequence[float]
    rules: str
    min_tests: int | None


class RemoteJob:
    """Building one checks the inputs and packs the upload, before anything is paid for.

    It sets the outputs that describe the script's end. `stack` holds its temporary files.
    """

    def __init__(
        self, settings: JobSettings, runtime: Runtime, timeline: PhaseClock, stack: ExitStack
    ) -> None:
        self._settings = settings
        self._report = runtime.report
        self._phase = timeline.phase
        self._steps: JobSteps | None = None
        self._scratch = files.make_private_folder(runtime.env)
        self._transfers = Transfers(self._report, settings.deadline, self._scratch, stack)
        rules = None
        faults = FaultList()
        with faults.collect():
            self._variables = _read_variables(settings, runtime)
        with faults.collect():
            self._transfers.pack(settings.upload, runtime.env)
        with faults.collect():
            if settings.download:
                download.arguments(settings.download)
                download.check_folder(settings.download_to)
        with faults.collect():
            if settings.setup or settings.image or settings.triage:  # A wrong rules file should cost nothing.
                rules = rules_file.load(settings.rules)
        faults.raise_any()
        self._new_classifier = functools.partial(Classifier, rules, redact=self._report.redact)

    def prepare(self, machine: Host, timeout: float) -> None:
        """Do all that comes before the user's scripts. If it fails, it may be done on another machine."""
        settings = self._settings
        limits = StepSettings(
            timeout, settings.deadline, settings.delays, settings.login_shell, self._scratch
        )
        self._steps = JobSteps(machine, limits, self._variables, self._report, self._new_classifier)
        if machine.gpu_count is None:
            self._steps.check_gpus()
        if settings.upload:
            with self._phase("Upload"):
                self._transfers.upload(machine)
        if settings.image:
            with self._phase("Container"):
                self._steps.start_container(settings.image)

    def perform(self, machine: Host, timeout: float) -> str:
        """Run the job, and return the reason for its pass. Its scripts are ended after `timeout` seconds."""
        if not self._steps or self._steps.host is not machine:
            self.prepare(machine, timeout)
        assert self._steps
        settings, error = self._settings, self._run_scripts(self._steps)
        # A machine that is gone or out of reach has nothing to give, unless a script ended on it.
        if settings.download and (self._steps.script_ended or not isinstance(error, Unavailable)):
            with warn_if_failed(error, self._report), self._phase("Download"):
                self._transfers.download(
                    machine, settings.download, settings.download_to, settings.fail_on_missing
                )
        if error:
            raise error
        return f"The script passed on {machine}.{tests_ran.remark(self._steps.tests)}"

    def stop(self) -> None:
        if self._steps:
            self._steps.stop()

    def _run_scripts(self, steps: JobSteps) -> SteadyError | None:
        settings = self._settings
        try:
            if settings.setup:
                with self._phase("Setup script"):
                    steps.set_up(settings.setup)
                    steps.check_gpus(after_setup=True)
            with self._phase("Script"):
                steps.run(settings.script, settings.triage, settings.min_tests)
        except SteadyError as error:
            return error
        return None


def _read_variables(settings: JobSettings, runtime: Runtime) -> dict[str, str]:
    env, _, report = runtime
    given = variables.read(settings.env, env)
    for secret in secrets.in_variables(given, env):
        report.mask(secret)
    report.hide_all(secrets.in_text(f"{settings.setup}\n{settings.script}"))
    if settings.image:
        report.mask(settings.image.login.partition(":")[2])
    for name, value in given.items():
        if variables.looks_like_two(value) and not secrets.is_secret(name, value):
            report.warning(f"All of its line in env is the value of {name}. Put one on each line.")
    return variables.of_the_run(env) | given
