"""What a command tells its caller: the log, outputs, the step summary and the job's environment."""

import errno
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from steadyci.core import columns, markdown, protocol
from steadyci.core.console import Console
from steadyci.core.errors import DiskFull, Failed
from steadyci.core.text import one_line

# This variable lists the only outputs to write, as act hands all of a last step's outputs to its caller.
ONLY_OUTPUTS = "STEADYCI_ONLY_OUTPUTS"
_SUMMARY_CUT = "\n\nThe summary was cut at GitHub's limit; the log has all of it.\n"


class Report(Console):
    def __init__(self, env: Mapping[str, str], out: BinaryIO, err: BinaryIO) -> None:
        super().__init__(out, err, on_runner=env.get("GITHUB_ACTIONS") == "true")
        self._env = env
        self._summary: list[str] = []
        self._attached: list[str] = []
        self._deferring = False
        self.outputs: dict[str, object] = {}
        self.write_error: Failed | None = None

    @property
    def width(self) -> int:
        return sys.maxsize if self.on_runner else columns.width_of(self._out, self._env)

    @contextmanager
    def deferring_write_errors(self) -> Iterator[None]:
        """Keep a failure to write the runner's files in `write_error`, so that it cannot stop a cleanup."""
        before, self._deferring = self._deferring, True
        try:
            yield
        finally:
            self._deferring = before

    def notice(self, message: str) -> None:
        self.annotate("notice", message)

    def warning(self, message: str) -> None:
        self.annotate("warning", message)

    def declare(self, names: Iterable[str]) -> None:
        """An output that is never set stays None: unknown is not an empty list."""
        self.outputs = dict.fromkeys(names)

    def output(self, **values: object) -> None:
        """Set outputs to JSON values. They are written at once, so they survive a kill."""
        for name, value in values.items():
            if name not in self.outputs:
                raise KeyError(f"undeclared output {name}")
            self.outputs[name] = value
        only = self._env.get(ONLY_OUTPUTS)
        entries = (
            protocol.assignment(name, "" if value is None else protocol.as_text(self.redact_value(value)))
            for name, value in values.items()
            if not only or name in only.split(",")
        )
        self._append("GITHUB_OUTPUT", "".join(entries))

    def export(self, name: str, value: str) -> bool:
        """Set a variable for the job's later steps. False where there is no job."""
        return self._append("GITHUB_ENV", protocol.assignment(name, value))

    def add_path(self, folder: str) -> bool:
        return self._append("GITHUB_PATH", folder + "\n")

    # Each block goes to the log as plain text and to the step summary as Markdown.

    @contextmanager
    def log_only(self) -> Iterator[None]:
        """Keep the blocks that are written inside out of the summary."""
        before = len(self._summary)
        try:
            yield
        finally:
            del self._summary[before:]

    def heading(self, text: str) -> None:
        self.info(f"\n{text}")
        self._summary.append(f"### {markdown.escape(self.redact(text))}\n")

    def paragraph(self, *parts: object) -> None:
        """Write text and `Link`s, joined by spaces."""
        self.info(" ".join(map(str, parts)))
        self.summarize(*parts)

    def summarize(self, *parts: object) -> None:
        """Write a paragraph to the summary alone."""
        self._summary.append(" ".join(markdown.inline(self._clean(part)) for part in parts) + "\n")

    def summarize_failure(self, message: str) -> None:
        """Write a message that may quote another program to the summary alone."""
        text = one_line(self.redact(message))
        subject, colon, rest = text.partition(": ")
        if markdown.unaltered(subject) == subject:
            self._summary.append(f"{subject}{colon}{markdown.unaltered(rest)}\n")
        else:
            self._summary.append(f"{markdown.unaltered(text)}\n")

    def add_summary(self, text: str) -> None:
        """Add Markdown of our own, in which users' text is already escaped."""
        self._summary.append(self.redact(text))

    def attach_summary(self, text: str) -> None:
        """Add another program's Markdown. It goes last, where a block that it leaves open hides nothing."""
        if text.strip():
            self._attached.append(f"---\n\n{self.redact(text)}\n")

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        cells = [[self._clean(cell) for cell in row] for row in rows]
        plain = [[one_line(str(cell)) for cell in row] for row in cells]
        self.info(columns.lay_out(headers, plain, self.width))
        if self.on_runner:
            self._summary.append(markdown.table(headers, cells))

    def write_summary(self, headline: str) -> None:
        text = "\n".join([f"## {markdown.escape(headline)}\n", *self._summary, *self._attached])
        data = text.encode("utf-8", "backslashreplace")
        room = protocol.SUMMARY_LIMIT - 1024  # An oversize summary is thrown away whole.
        if len(data) > room:
            text = data[: data.rfind(b"\n", 0, room)].decode() + _SUMMARY_CUT
        self._append("GITHUB_STEP_SUMMARY", text)

    def _clean(self, value: object) -> object:
        # Before escaping, which would change a secret past recognition.
        if isinstance(value, markdown.Link):
            return markdown.Link(self.redact(value.text), self.redact(value.url))
        return self.redact(str(value))

    def _append(self, variable: str, text: str) -> bool:
        path = self._env.get(variable)
        if not path:
            return False
        try:
            with open(path, "a", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
        except OSError as error:
            said = f"Cannot write to {variable} ({path}): {error.strerror}."
            failure = Failed(f"{said} Point it at a writable file.")
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                failure = DiskFull(f"{said} Free some of the runner's disk.")
            if not self._deferring:
                raise failure from None
            self.write_error = self.write_error or failure
        return True
