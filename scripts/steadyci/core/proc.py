"""What Linux's /proc says of other processes. Each function raises OSError for one that is gone or hidden."""

import contextlib
import os
from collections.abc import Iterator


def pids() -> list[int]:
    return sorted(int(name) for name in os.listdir("/proc") if name.isdecimal())


def variables(pid: int) -> dict[str, str]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        entries = os.fsdecode(file.read()).split("\0")
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}


def open_files(pid: int) -> Iterator[str]:
    for number in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            yield os.readlink(f"/proc/{pid}/fd/{number}")
