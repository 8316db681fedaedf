"""The files through which a step talks to the runner, as a user's script writes them."""

import contextlib
import os
import re
from collections.abc import Callable, Mapping

from steadyci.core import files, protocol
from steadyci.core.errors import Failed

_SHARED = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")


def sizes(env: Mapping[str, str]) -> dict[str, int]:
    paths = [env[name] for name in _SHARED if env.get(name)]
    return {path: os.path.getsize(path) if os.path.isfile(path) else 0 for path in paths}


def roll_back(before: Mapping[str, int]) -> None:
    """Drop what a failed attempt added, so that later steps see only what the last one wrote."""
    for path, size in before.items():
        with contextlib.suppress(OSError):
            os.truncate(path, min(size, os.path.getsize(path)))


def read_outputs(path: str) -> dict[str, str]:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        data = file.read(protocol.JOB_OUTPUT_LIMIT + 1)
        return parse_assignments(decode(data, "GITHUB_OUTPUT", protocol.JOB_OUTPUT_LIMIT), "GITHUB_OUTPUT")
    return {}


def decode(data: bytes, variable: str, limit: int) -> str:
    if len(data) > limit:
        size = f"{limit // files.MEGABYTE} MB" if limit >= files.MEGABYTE else f"{limit // 1024} KiB"
        raise Failed(f"The script wrote over {size} to ${variable}. Pass large values in a file.")
    return data.decode("utf-8-sig", "replace")


def _refuse(error: Failed) -> None:
    raise error


def parse_assignments(
    text: str, variable: str, on_error: Callable[[Failed], None] = _refuse
) -> dict[str, str]:
    """Read `name=value` lines and `name<<DELIMITER` blocks, as the runner does.

    If `on_error` returns, the line or the block that it was told of is left out.
    """
    outputs, lines = {}, enumerate(text.split("\n"), 1)
    for number, line in lines:
        found = re.fullmatch(r"(?P<name>.+?)(?P<sign>=|<<)(?P<rest>.*)", line, re.DOTALL)
        if found and found["sign"] == "=":
            outputs[found["name"]] = found["rest"]
        elif found:
            value = []
            for _, inner_line in lines:
                if inner_line == found["rest"]:
                    break
                value.append(inner_line)
            else:
                fix = "Write its delimiter on a line of its own."
                on_error(Failed(f"Line {number} of ${variable} opens a value that never ends. {fix}"))
                break
            outputs[found["name"]] = "\n".join(value)
        elif line:
            fix = "Use `name<<END` for a value with several lines."
            on_error(Failed(f"Line {number} of ${variable} is not `name=value`. {fix}"))
    return outputs
