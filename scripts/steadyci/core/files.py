"""Reads users' files, and writes ours whole or not at all."""

import contextlib
import fcntl
import json
import os
import stat
from collections.abc import Iterator, Mapping
from typing import Any

from steadyci.core.errors import Failed

MEGABYTE = 1024 * 1024
_FIRST_READ = 64 * 1024
NOT_UTF_8 = "This is not UTF-8 text. Save it as UTF-8."


def read_bytes(path: str, limit: int = MEGABYTE, *, pipes: bool = True) -> bytes:
    """`pipes` allows `/dev/stdin` and `<(...)`; turn it off for files that we found by listing a folder."""
    try:
        if not pipes and not stat.S_ISREG(os.stat(path).st_mode):
            raise Failed("This is not a regular file. Replace it with one, or rename it.", file=path)
        with open(path, "rb") as file:
            data = file.read(min(limit + 1, _FIRST_READ))  # A large read allocates all that it asks for.
            if len(data) == _FIRST_READ:
                data += file.read(limit + 1 - len(data))
    except OSError as error:
        raise unreadable(path, error) from None
    check_size(len(data), path, limit)
    return data


def check_size(size: int, path: str, limit: int = MEGABYTE) -> None:
    if size > limit:
        raise Failed(f"The file is over {limit / MEGABYTE:g} MB. Split it, or check the path.", file=path)


def unreadable(path: str, error: OSError) -> Failed:
    if os.path.islink(path) and not os.path.exists(path):
        return Failed(f"This link to {os.readlink(path)} leads nowhere. Repair or remove it.", file=path)
    return Failed(f"Cannot be read: {error.strerror}. Check the path and its permissions.", file=path)


def decode(data: bytes, path: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failed(NOT_UTF_8, file=path) from None


def read_text(path: str, limit: int = MEGABYTE, *, pipes: bool = True) -> str:
    return decode(read_bytes(path, limit, pipes=pipes), path)


def read_json(path: str, limit: int = MEGABYTE) -> Any:
    try:
        return json.loads(read_bytes(path, limit))
    except UnicodeDecodeError:
        raise Failed(NOT_UTF_8, file=path) from None
    except json.JSONDecodeError as error:
        problem, line = error.msg, error.lineno
    except (ValueError, RecursionError):
        problem, line = "a value is too large or too deep", None
    raise Failed(f"Not valid JSON: {problem}. Repair the file or make it again.", file=path, line=line)


def write_atomic(path: str, content: str | bytes, mode: int = 0o666) -> None:
    """Replace a file in one step, making its folder. It is on disk when this returns."""
    data = content.encode("utf-8") if isinstance(content, str) else content
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".steadyci-{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device is written, not replaced.
            with open(path, "wb") as file:
                file.write(data)
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise _unwritable(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Hold an exclusive lock on a file, making an empty one if there is none.

    `write_atomic` may replace it.
    """
    while True:
        try:
            os.makedirs(os.path.dirname(os.path.realpath(path)), exist_ok=True)
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise _unwritable(path, error) from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):  # Otherwise its holder replaced it.
                yield
                return
        finally:
            os.close(descriptor)


def _unwritable(path: str, error: OSError) -> Failed:
    return Failed(f"Cannot be written: {error.strerror}. Choose a writable path.", file=path)


def write_json(path: str, value: object, mode: int = 0o666) -> None:
    write_atomic(path, json.dumps(value, indent=1) + "\n", mode)


def private_folder(env: Mapping[str, str]) -> str:
    """Return where our downloads and state go: the job's temporary folder, or else the user's cache."""
    home = env.get("HOME") or os.path.expanduser("~")
    base = env.get("RUNNER_TEMP") or env.get("XDG_CACHE_HOME") or os.path.join(home, ".cache")
    return os.path.join(os.path.abspath(base), "steadyci")


def make_private_folder(env: Mapping[str, str]) -> str:
    folder = private_folder(env)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder
