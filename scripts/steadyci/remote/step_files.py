"""What a script wrote to `$GITHUB_OUTPUT` and the like on the machine. All of it is untrusted data."""

import base64
from typing import NamedTuple

from steadyci.core import step_files
from steadyci.core.errors import Failed, FaultList

# A step's summary may take 1 MiB, with ours in it, and all of a job's outputs may take as much.
LIMIT = 512 * 1024
REPLY_LIMIT = 6 * LIMIT  # This holds the four files in Base64.


class StepFiles(NamedTuple):
    """Each file is cut one byte after `LIMIT`, so that one which is too long can be told."""

    output: bytes = b""
    summary: bytes = b""
    env: bytes = b""
    path: bytes = b""

    def outputs(self, faults: FaultList) -> dict[str, str]:
        """Return those that can be read. What cannot goes to `faults`."""
        with faults.collect():
            text = _text(self.output, "GITHUB_OUTPUT")
            return step_files.parse_assignments(text, "GITHUB_OUTPUT", faults.add)
        return {}

    def variables(self) -> dict[str, str]:
        return step_files.parse_assignments(_text(self.env, "GITHUB_ENV"), "GITHUB_ENV")

    def folders(self) -> list[str]:
        """Return the folders to put before PATH. As on a runner, the last one written comes first."""
        return [line for line in reversed(_text(self.path, "GITHUB_PATH").splitlines()) if line.strip()]

    def markdown(self) -> str:
        """Return the summary. A long one is cut between lines, so that no part of a secret is left."""
        if len(self.summary) <= LIMIT:
            return self.summary.decode("utf-8-sig", "replace")
        kept = self.summary[: self.summary.rfind(b"\n") + 1].decode("utf-8-sig", "replace")
        return f"{kept}\nThe script's summary was cut at {LIMIT // 1024} KiB.\n"


def decode(reply: bytes) -> StepFiles:
    """Read the machine's reply, which has a line of Base64 for each file."""
    try:
        output, summary, env, path = (base64.b64decode(line, validate=True) for line in reply.splitlines())
    except ValueError:
        raise Failed("The machine sent the script's outputs damaged. Check its `base64`.") from None
    return StepFiles(output, summary, env, path)


def _text(data: bytes, variable: str) -> str:
    text = step_files.decode(data, variable, LIMIT)
    if "\0" in text:
        raise Failed(f"The script wrote a zero byte to ${variable}. Write only text there.")
    return text.replace("\r\n", "\n")
