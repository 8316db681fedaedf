"""Runs the programs that ready a deploy, such as Helm and kustomize, which may download as they go."""

import re
import subprocess
from collections.abc import Callable, Sequence

from steadyci.core import processes
from steadyci.core.errors import Dependency, Failed, Transient
from steadyci.core.retry import Policy
from steadyci.core.runtime import Runtime
from steadyci.core.text import one_line
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.rules import builtin

_LIMIT = 300
_KEPT = 500  # A long message keeps this many characters of each end.
# kustomize says this of every folder on its way to the fault. Only the last one is worth keeping.
_DETOUR = re.compile(
    r"accumulating resources: accumulation err='accumulating resources from '[^']*': '[^']*' must resolve "
    r"to a file': recursed accumulation of path '[^']*': (?=.*: recursed accumulation of path )"
)


class Tools:
    """`find` returns a program's path, and fetches the program at its first need."""

    def __init__(self, find: Callable[[str], str], policy: Policy, runtime: Runtime) -> None:
        self.find = find
        self.runtime = runtime
        self._policy = policy

    def ask(self, program: str, arguments: Sequence[str]) -> str:
        """Return what a program prints, or nothing if it fails. The deploy itself then meets that failure."""
        try:
            done = processes.run([self.find(program), *arguments], self.runtime.env, _LIMIT)
        except subprocess.TimeoutExpired:
            return ""
        return "" if done.returncode else done.stdout.decode(errors="replace")

    def complaint(self, program: str, arguments: Sequence[str]) -> str:
        """Return what a program says as it fails, or nothing if it does not fail."""
        try:
            done = processes.run([self.find(program), *arguments], self.runtime.env, _LIMIT)
        except subprocess.TimeoutExpired:
            return ""
        return done.stderr.decode(errors="replace") if done.returncode else ""

    def run(self, program: str, arguments: Sequence[str], lead: str, fix: str) -> str:
        """Return its output. An outage is tried again. A failure's message starts with `lead`."""
        command = [self.find(program), *arguments]

        def attempt() -> str:
            try:
                done = processes.run(command, self.runtime.env, _LIMIT)
            except subprocess.TimeoutExpired:
                raise Transient(Dependency.DOWNLOAD, f"{lead} within {_LIMIT} s") from None
            if not done.returncode:
                return done.stdout.decode(errors="replace")
            text = self.runtime.report.quote((done.stdout + done.stderr).decode(errors="replace"))
            message = f"{lead}: {both_ends(_errors_in(text) or text)}"
            if is_outage(text):
                raise Transient(Dependency.DOWNLOAD, message)
            raise Failed(f"{message.rstrip('.')}. {fix}")

        return self._policy.run(attempt)


def is_outage(output: str) -> bool:
    classifier = Classifier(numbered=False)
    classifier.feed(output.encode())
    return classifier.judge(1).is_outage


def both_ends(error: str) -> str:
    """Return it on one line. An error names its subject first and its cause last, so its middle is cut."""
    text = one_line(error)
    if len(text) <= 2 * _KEPT:
        return text
    head, tail = text[:_KEPT], text[-_KEPT:]
    return f"{head.rpartition(' ')[0] or head} ... {tail.partition(' ')[2] or tail}"


def _errors_in(output: str) -> str:
    """Helm's last error often only sums up one above it, and kustomize's goes on over further lines."""
    earlier, start, last = f"\n{output}".rpartition("\nError: ")
    if not start:
        earlier, last = output, ""
    telling = [line for line in earlier.splitlines() if _is_telling(line.strip())]
    return " ".join(telling) + start + _DETOUR.sub("", last)


def _is_telling(line: str) -> bool:
    return builtin().is_("error", line) or builtin().is_("transient", line)
