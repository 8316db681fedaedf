"""Runs the user's script on a machine, once, and follows its log across any number of connections."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping
from typing import IO, NamedTuple

from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Transient, Unavailable
from steadyci.core.text import format_duration
from steadyci.remote import step_files
from steadyci.remote.host import Host

_STABLE_AFTER = 10  # A connection that lasted this long ended an outage, even if the script was silent.
_STOP_WAIT = 6  # A cancelled step has 7.5 s.
_PIP_LOG_BYTES = 256 * 1024


class ScriptResult(NamedTuple):
    """`exit_code` is None when something on the machine killed the script's supervisor."""

    exit_code: int | None
    timed_out: bool = False
    memory_kills: int = 0
    container_kills: int = 0
    whole_log: bool = True
    wrote_step_files: bool = False

    @property
    def out_of_memory(self) -> bool:
        return self.memory_kills > 0 or self.container_kills > 0


class Launch(NamedTuple):
    """How a script starts. `container` names a running container, which the command `docker` reaches."""

    login_shell: bool = False
    container: str = ""
    docker: str = ""


class Script:
    def __init__(
        self,
        machine: Host,
        log: Callable[[bytes], None],
        timeout: float,
        patience: float,
        launch: Launch,
    ) -> None:
        self._launch = launch
        self._machine = machine
        self._log = log
        self._timeout = timeout
        self._patience = patience
        self._id = os.urandom(8).hex()
        self._started = False
        self._received = 0

    def run(self, text: str, variables: Mapping[str, str], scratch: str) -> ScriptResult:
        fields = [text, *(f"{name}={value}" for name, value in variables.items()), self._id]
        overdue = Deadline(self._machine.waiter.clock, self._timeout + self._patience)
        with tempfile.TemporaryFile(dir=scratch) as request:
            request.write(b"".join(os.fsencode(field) + b"\0" for field in fields))
            while True:
                before = self._received
                result = self._machine.reach(lambda: self._connect(request), self._patience)
                if result:
                    return result
                if not overdue.left and self._received == before:
                    late = f"{self._machine.name} did not report the script's end"
                    raise Unavailable(Dependency.SSH, f"{late} within {format_duration(overdue.seconds)}.")

    def fetch_step_files(self) -> step_files.StepFiles:
        def fetch() -> step_files.StepFiles:
            limit = str(step_files.LIMIT + 1)
            reply, data = self._machine.ssh.fetch("files", self._id, limit, most=step_files.REPLY_LIMIT)
            if reply != ["ok"]:
                raise Failed(
                    f"The script's outputs cannot be read: {' '.join(reply[1:])}. Leave them readable."
                )
            return step_files.decode(data)

        return self._machine.reach(fetch, self._patience)

    def fetch_pip_log(self) -> bytes:
        """Return the end of the log that pip kept while a setup script ran."""

        def fetch() -> bytes:
            _, log = self._machine.ssh.fetch("pip", self._id, str(_PIP_LOG_BYTES), most=_PIP_LOG_BYTES)
            return log

        return self._machine.reach(fetch, self._patience)

    def stop(self) -> None:
        """Try once to end the script, after a cancel.

        If this fails, the machine still enforces the timeout.
        """
        with contextlib.suppress(Transient):
            self._machine.ssh.call("stop", self._id, limit=_STOP_WAIT)

    def _connect(self, request: IO[bytes]) -> ScriptResult | None:
        """Return None when the connection did some good before it was cut."""
        ssh, waiter = self._machine.ssh, self._machine.waiter
        before, stable = self._received, Deadline(waiter.clock, _STABLE_AFTER)
        if self._started:
            verb, arguments = "follow", [str(self._received)]
        else:
            shell = "login" if self._launch.login_shell else "plain"
            verb, arguments = (
                "start",
                [f"{self._timeout:.3f}", shell, self._launch.container, self._launch.docker],
            )
        try:
            reply = ssh.call(
                verb,
                self._id,
                *arguments,
                stdin=None if self._started else request,
                sink=self._take,
                limit=self._timeout + self._patience,
            )
        except Transient as error:
            if self._received == before and (stable.left or not ssh.answered):
                raise
            waiter.warn(f"{error}. The script runs on; resuming its log.")
            return None
        finally:
            self._started |= ssh.answered  # The machine greets a start only once it is on record.
        return self._parse_reply(reply)

    def _take(self, chunk: bytes) -> None:
        self._received += len(chunk)
        self._log(chunk)

    def _parse_reply(self, reply: list[str]) -> ScriptResult:
        name = self._machine.name
        if reply[:1] == ["error"]:
            raise Failed(f"The script could not be started on {name}: {reply[-1]}. Check its image and disk.")
        numbers = [int(word) for word in reply[1:] if word.isascii() and word.isdecimal()]
        match reply[:1], numbers:
            case ["ended"], [size, code, late, kills, containers, whole, wrote] if size == self._received:
                return ScriptResult(code, bool(late), kills, containers, bool(whole), bool(wrote))
            case ["lost"], [1, _]:
                raise Unavailable(Dependency.MACHINE, f"{name} restarted while the script ran.")
            case ["lost"], [0, kills]:
                return ScriptResult(None, memory_kills=kills)
        raise Transient(Dependency.SSH, f"{name} sent a result that does not fit its log")
