"""The log: our own lines, annotations, and other programs' output, with secrets removed."""

import re
import select
from typing import BinaryIO

from steadyci.core import protocol
from steadyci.core.redactor import Redactor, encode
from steadyci.core.text import shorten

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LONGEST_HELD_LINE = 64 * 1024


class Console(Redactor):
    def __init__(self, out: BinaryIO, err: BinaryIO, *, on_runner: bool) -> None:
        super().__init__()
        self._out = out
        self._err = err
        self.on_runner = on_runner
        self._held = b""
        self._resume = ""
        self._mid_line = False

    def mask(self, secret: str) -> None:
        """Hide a value in all that we print, and ask the runner to hide it in later steps."""
        for line in self.hide(secret):
            if self.on_runner:
                self._write(self._out, protocol.command("add-mask", line))

    def info(self, text: str) -> None:
        """Write one or more plain lines."""
        self._plain(self._out, text)

    def annotate(
        self, level: str, message: str, *, title: str = "", file: str | None = None, line: int | None = None
    ) -> None:
        """Write an `error`, `warning` or `notice`. It is an annotation on a runner, and a line elsewhere."""
        place = "" if file is None else f"{file}:{line}: " if line else f"{file}: "
        if not self.on_runner:
            self._plain(self._err, f"{level}: {title + ': ' if title else ''}{place}{message}")
            return
        text = shorten(self.redact(place + message), protocol.MESSAGE_LIMIT)
        where = file and self.redact(file)
        self._write(self._out, protocol.command(level, text, title=title or None, file=where, line=line))

    def relay(self, chunk: bytes) -> None:
        """Pass on another program's output, which cannot issue workflow commands. End with `end_relay`.

        An unfinished line is held back, so that neither a secret nor a line is split by our own output.
        """
        data = self._held + chunk
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - cut > _LONGEST_HELD_LINE:
            data = self.redact_bytes(data)
            cut = len(data) - self.longest_secret
        self._held = data[cut:]
        self._pass_on(data[:cut])

    def pass_through(self, chunk: bytes) -> None:
        """Pass on the output of the job's own script at once and unchanged, workflow commands included."""
        _emit(self._out, chunk)
        self._mid_line = not chunk.endswith(b"\n")

    def end_relay(self) -> None:
        held, self._held = self._held, b""
        self._pass_on(held)
        self._write(self._out, "")

    def _pass_on(self, data: bytes) -> None:
        if not data:
            return
        self.hide_masked(data)  # The runner will not obey these lines, but would print them.
        if self.on_runner and not self._resume:
            stop, self._resume = protocol.pause()
            _emit(self._out, encode(stop))
        _emit(self._out, self.redact_bytes(data))
        self._mid_line = not data.endswith(b"\n")

    def _plain(self, stream: BinaryIO, text: str) -> None:
        text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], self.redact(text)) + "\n"
        if self.on_runner and protocol.looks_like_command(text):
            stop, resume = protocol.pause()
            text = stop + text + resume
        self._write(stream, text)

    def _write(self, stream: BinaryIO, text: str) -> None:
        if self._mid_line or self._resume:
            _emit(self._out, encode(("\n" if self._mid_line else "") + self._resume))
            self._mid_line, self._resume = False, ""
        _emit(stream, encode(text))


def _emit(stream: BinaryIO, data: bytes) -> None:
    """A closed terminal, a full disk or a reader that left must not stop a cleanup or change the verdict."""
    rest = memoryview(data)
    while True:
        try:
            written = stream.write(rest)  # An unbuffered stream may take a part, or nothing.
            rest = rest[written or 0 :]
            stream.flush()
            if not rest:
                return
        except BlockingIOError as error:
            rest = rest[getattr(error, "characters_written", 0) :]
        except (OSError, ValueError):
            return
        select.select([], [stream], [])
