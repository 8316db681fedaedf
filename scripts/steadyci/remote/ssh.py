"""Calls to `remote.sh` over plain ssh."""

import os
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from steadyci.core import processes, secrets
from steadyci.core.errors import Dependency, Failed, Transient
from steadyci.core.redactor import Redactor
from steadyci.core.text import format_duration, one_line

REPLY_TIMEOUT = 90.0  # A program that ssh runs for a proxy or a certificate may have no timeout of its own.
_CHUNK = 256 * 1024
# The first value wins, so these override a configuration that turns on agent forwarding or sharing.
_OPTIONS = (
    "BatchMode=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "ControlMaster=no",
    "ControlPath=none",
    "RemoteCommand=none",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    "LogLevel=ERROR",
)


def find_ssh(env: Mapping[str, str]) -> str:
    path = shutil.which("ssh", path=env.get("PATH"))
    if not path:
        raise Failed(
            "There is no `ssh` on PATH. Install OpenSSH's client, such as the package openssh-client."
        )
    return path


class Ssh:
    """Calls one host. `name` is ssh's destination, `options` its arguments, and `env` its environment."""

    def __init__(self, name: str, env: Mapping[str, str], options: Sequence[str] = ()) -> None:
        self.name = name
        self._env = env
        self._options = options
        self._ssh = find_ssh(env)
        self._program = Path(__file__).with_name("remote.sh").read_text(encoding="utf-8")
        self._redactor = Redactor()
        self._redactor.hide_all(secrets.in_variables(env, {}))
        self._stale = True
        self.answered = False  # It is true once the host has greeted the latest call.

    def refresh(self) -> None:
        """Runs before the first call and after each failed one. A provider renews its credentials here."""

    def call(
        self,
        verb: str,
        *arguments: str,
        stdin: IO[bytes] | None = None,
        sink: Callable[[bytes], object] = len,
        limit: float = REPLY_TIMEOUT,
    ) -> list[str]:
        """Return the words of the reply, or raise `Transient` if none came. Output goes to `sink`."""
        self.answered = False
        if self._stale:
            self.refresh()
        token = f"steadyci-{os.urandom(8).hex()}"
        remote = shlex.join(["exec", "bash", "-c", self._program, "steadyci", verb, token, *arguments])
        options = [f"-o{option}" for option in _OPTIONS]
        command = [self._ssh, *self._options, "-T", *options, self.name, remote]
        code, said = self._run(command, stdin, limit, f"{token}\n".encode(), sink)
        before, found, reply = said.rpartition(f"{token} ")
        if not (found and self.answered and code == 0):
            self._stale = True  # An entry can be dead, or go dead, so every failure asks for a new one.
            what = "was cut" if self.answered else "failed"
            why = self.describe_failure(before or said, code)
            raise Transient(Dependency.SSH, f"SSH to {self.name} {what} ({why})")
        self._stale = False
        words = reply.partition("\n")[0].split()
        return [*words, self.describe_failure(before, code)] if words[:1] == ["error"] else words

    def fetch(
        self, verb: str, *arguments: str, most: int, limit: float = REPLY_TIMEOUT
    ) -> tuple[list[str], bytes]:
        """Return the words of the reply, and the first `most` bytes of the output."""
        data = bytearray()
        reply = self.call(
            verb, *arguments, sink=lambda chunk: data.extend(chunk[: most - len(data)]), limit=limit
        )
        return reply, bytes(data)

    def run_local(self, command: Sequence[str]) -> tuple[int, str]:
        """Run a provider's program in ssh's environment. Return its exit code and its standard error."""
        return self._run(command, None, REPLY_TIMEOUT)

    def describe_failure(self, said: str, code: int) -> str:
        """Return the last lines that a program wrote, without the secrets that it was given."""
        lines = [
            one_line(line).rstrip(".") for line in self._redactor.redact(said).splitlines() if line.strip()
        ]
        return "; ".join(lines[-3:])[-400:] or f"exit code {code}"

    def _run(
        self,
        command: Sequence[str],
        stdin: IO[bytes] | None,
        limit: float,
        greeting: bytes = b"",
        sink: Callable[[bytes], object] = len,
    ) -> tuple[int, str]:
        """Return the exit code and the end of standard error."""
        if stdin:
            stdin.flush()
            os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        with tempfile.TemporaryFile(dir=self._env.get("HOME")) as errors:
            streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": errors}
            with processes.start(command, self._env, stdin=stdin or subprocess.DEVNULL, **streams) as process:
                assert process.stdout
                try:
                    self._pump(process.stdout.fileno(), limit, greeting, sink)
                    process.wait(REPLY_TIMEOUT)
                except TimeoutError as error:
                    return 255, str(error)
                except subprocess.TimeoutExpired:
                    return 255, f"no exit within {format_duration(REPLY_TIMEOUT)}"
            return process.returncode, processes.read_end(errors)

    def _pump(self, output: int, limit: float, greeting: bytes, sink: Callable[[bytes], object]) -> None:
        """Pass output on.

        A login script may print before the greeting, and that is dropped. Time is real here.
        """
        started, chatter = time.monotonic(), b""
        while True:
            allowed = limit if self.answered else min(limit, REPLY_TIMEOUT)
            left = started + allowed - time.monotonic()
            if left <= 0 or not select.select([output], [], [], left)[0]:
                raise TimeoutError(f"no reply within {format_duration(allowed)}")
            chunk = os.read(output, _CHUNK)
            if not chunk:
                return
            if greeting and not self.answered:
                chatter, found, chunk = (chatter[-len(greeting) :] + chunk).partition(greeting)
                self.answered = bool(found)
            if chunk:
                sink(chunk)
