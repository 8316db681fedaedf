"""The text that a GitHub Actions runner reads. No other module spells a workflow command."""

import json
import os
import re

MESSAGE_LIMIT = 4096
SUMMARY_LIMIT = 1024 * 1024
JOB_OUTPUT_LIMIT = 1024 * 1024


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def command(name: str, message: str, **properties: str | int | None) -> str:
    listed = ",".join(
        f"{key}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value is not None
    )
    return f"::{name}{' ' if listed else ''}{listed}::{_escape(message)}\n"


def looks_like_command(text: str) -> bool:
    """The runner finds `::` after leading white space, and the old `##[` anywhere in a line."""
    return "##[" in text or re.search(r"(?:^|[\r\n])\s*::", text) is not None


def masked_values(output: bytes) -> list[str]:
    """Return the values of the `add-mask` commands in a script's output."""
    if output.rfind(b"add-mask") < 0:  # On logs this is twice as quick as `in`.
        return []
    values = re.findall(r"(?:::add-mask::|##\[add-mask\])([^\r\n]+)", output.decode(errors="replace"))
    return [value.replace("%0D", "\r").replace("%0A", "\n").replace("%25", "%") for value in values] + values


def pause() -> tuple[str, str]:
    """Return the lines to put before and after text that must not be obeyed."""
    token = os.urandom(16).hex()
    return command("stop-commands", token), command(token, "")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def assignment(name: str, value: str) -> str:
    """Return an entry for the output file or the environment file."""
    delimiter = f"steadyci_{os.urandom(16).hex()}"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"
