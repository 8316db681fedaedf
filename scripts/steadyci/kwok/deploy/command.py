"""Deploys by running a program against the cluster: Helm, or the user's script."""

import contextlib
import os
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence, Set
from typing import BinaryIO, NamedTuple

from steadyci.core import processes
from steadyci.core.text import format_duration, one_line
from steadyci.gate.finding import Finding
from steadyci.kwok.deploy import secret_values, tools
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.kube import errors, kubeconfig
from steadyci.kwok.kube.objects import Kind
from steadyci.kwok.model import DeployFailed, DeployKind

_POLL = 0.25  # Looking more often would take the processor from the program.
_GAVE_UP = re.compile("timed out|deadline exceeded|not ready")
_ERROR = re.compile(r"(?m)^(?:Error\b|error:|The \w+ \S+ is invalid)")  # Helm's and kubectl's start so.
_SHOWN = 400  # Of output with no such error, this many characters are shown.


class CommandFailed(DeployFailed):
    """`waited` is true if the program was waiting for something when it ended."""

    def __init__(self, failure: Finding, kinds: Set[Kind] = frozenset(), *, waited: bool) -> None:
        super().__init__(failure, kinds)
        self.waited = waited


class ProgramStep(NamedTuple):
    """Messages call it `name`."""

    kind: DeployKind
    name: str
    arguments: Sequence[str]
    variables: Mapping[str, str]

    def custom_kinds(self) -> Set[Kind]:
        return frozenset()

    def with_flags(self, *flags: str) -> "ProgramStep":
        return self._replace(arguments=[*self.arguments, *flags])

    def output(self, target: Target) -> bytes:
        """Return what it prints, and show none of it. If it fails, there is nothing."""
        with processes.scratch(target.cluster.settings.env) as folder:
            try:
                done = processes.run(self.arguments, self._environment(target, folder), target.deadline.left)
            except subprocess.TimeoutExpired:
                return b""
        return b"" if done.returncode else done.stdout

    def _environment(self, target: Target, folder: str) -> dict[str, str]:
        """The program gets a copy of the kubeconfig, so that a change of context ends with the case."""
        config = os.path.join(folder, "kubeconfig")
        kubeconfig.write(config, target.cluster.access)
        inherited = target.cluster.settings.env
        env = {key: value for key, value in inherited.items() if not key.startswith("HELM_KUBE")}
        return env | {"KUBECONFIG": config, "KUBECACHEDIR": os.path.join(folder, "cache"), **self.variables}

    def deploy(self, target: Target) -> None:
        settings, deadline = target.cluster.settings, target.deadline
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(processes.scratch(settings.env))
            env, log = self._environment(target, folder), os.path.join(folder, "log")
            process = stack.enter_context(processes.running(self.arguments, env, log))
            output = stack.enter_context(open(log, "rb"))
            stack.callback(settings.report.end_relay)
            stored = secret_values.StoredSecrets(target.cluster, settings.report.hide)
            # With a timeout, `wait` itself would notice the end up to 50 ms late.
            waiter = threading.Thread(target=process.wait, daemon=True)
            waiter.start()
            while True:
                waiter.join(_POLL)
                code = process.returncode
                # Whatever Secret the program has printed by now was stored before that.
                written = os.path.getsize(log)
                if written > output.tell() or code is not None:
                    stored.hide_new()
                while chunk := output.read(min(64 * 1024, written - output.tell())):
                    target.hide(secret_values.in_output(chunk))
                    settings.report.relay(chunk)
                    if code is None and not deadline.left:
                        break
                if code == 0:
                    return
                if code is not None:
                    raise self._exited(code, output, target)
                if not deadline.left:
                    said = (
                        f"{self.name} did not end within the timeout of {format_duration(deadline.seconds)}."
                    )
                    raise CommandFailed(Finding.failure(said), waited=True)
                if not target.watch():
                    said = f"{self.name} was stopped, as it waited in vain."
                    raise CommandFailed(Finding.failure(said), waited=False)

    def _exited(self, code: int, output: BinaryIO, target: Target) -> CommandFailed:
        report = target.cluster.settings.report
        report.end_relay()  # Its last line may ask for a mask.
        ending = report.quote(errors.without_pod_templates(processes.read_end(output)))
        said = _last_error(ending)
        sentence = f"{self.name} exited {code}, saying: {said.rstrip('.')}."
        failure = Finding.failure(sentence, cures=errors.missing_objects(said))
        return CommandFailed(failure, errors.missing_kinds(ending), waited=bool(_GAVE_UP.search(said)))


def _last_error(output: str) -> str:
    """Return the errors at the end, or else the last words."""
    starts = [found.start() for found in _ERROR.finditer(output)]
    if near_the_end := [start for start in starts if start >= len(output) - _SHOWN]:
        return tools.both_ends(output[near_the_end[0] :])
    if starts:
        last = output[starts[-1] :]
        if last.startswith("Error: ") or "\n" not in last.strip():
            return tools.both_ends(last)
    words = one_line(output)
    if len(words) <= _SHOWN:
        return words or "(nothing)"
    _, _, whole_words = words[-_SHOWN:].partition(" ")
    return whole_words or words[-_SHOWN:]


def script(text: str, variables: Mapping[str, str]) -> ProgramStep:
    arguments = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", text]
    return ProgramStep("run", "The command in run", arguments, variables)
