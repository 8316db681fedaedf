"""Unpacks what a machine sent. The archive is untrusted: only files that were asked for are written."""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from steadyci.core.errors import Failed
from steadyci.remote.transfers import patterns as path_patterns
from steadyci.remote.transfers.workspace import Arrival, RunnerWorkspace

CONFLICT_SUFFIX = ".from-machine"


class Unpacked(NamedTuple):
    """`missing` patterns matched nothing. `arrivals` says what became of each file, by its path here."""

    missing: list[str]
    arrivals: dict[str, Arrival]

    def paths_with(self, wanted: Arrival) -> list[str]:
        return [path for path, arrival in self.arrivals.items() if arrival is wanted]


def parse_pattern(text: str) -> str:
    excludes = text.startswith("!")
    written = text[1:].strip() if excludes else text
    path = PurePosixPath(written)
    if not written or path.is_absolute() or ".." in path.parts or written.startswith("~"):
        raise ValueError("expected paths inside the script's working directory, without `..`")
    if excludes:
        return f"!{path}"
    return f"./{path}" if str(path).startswith("!") else str(path)


def arguments(patterns: Sequence[str]) -> list[str]:
    """Return what the machine's `download` takes: an expression for what to leave out, and the patterns."""
    included, excluded = path_patterns.split(patterns, "download")
    if not any(".git" in PurePosixPath(pattern).parts for pattern in included):
        excluded.append("**/.git")
    return [path_patterns.as_regex(excluded), *(pattern.removeprefix("./") for pattern in included)]


def check_folder(folder: str) -> None:
    """Check that the folder can be written or made, without making it yet."""
    nearest = os.path.abspath(folder)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        raise Failed(
            f"Input download-to is {folder!r}, but {nearest} is not a writable folder. Choose another."
        )


def unpack(source: IO[bytes], patterns: Sequence[str], folder: str, workspace: RunnerWorkspace) -> Unpacked:
    """Every entry is checked before any is written, and each file appears whole or not at all."""
    root = os.path.realpath(folder)
    included, excluded = path_patterns.split(patterns, "download")
    wanted = {pattern: PurePosixPath(pattern).parts for pattern in included}
    unwanted = [PurePosixPath(pattern).parts for pattern in excluded]
    found: set[str] = set()
    targets: dict[str, tarfile.TarInfo] = {}
    arrivals: dict[str, Arrival] = {}
    source.seek(0)
    try:
        with tarfile.open(fileobj=source, mode="r:") as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts
                if any(path_patterns.covers(pieces, parts) for pieces in unwanted):
                    continue
                fits = {pattern for pattern, pieces in wanted.items() if path_patterns.covers(pieces, parts)}
                target = _target(member, root, bool(fits))
                if path_patterns.is_in_git(PurePosixPath(target).relative_to(root).parts):
                    fits = {pattern for pattern in fits if ".git" in wanted[pattern]}
                if fits:
                    targets[target] = member
                    found |= fits
            os.makedirs(root, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".steadyci-", dir=root) as drafts:
                draft = os.path.join(drafts, "draft")
                for target, member in targets.items():
                    if member.isdir():
                        os.makedirs(target, exist_ok=True)
                        continue
                    _extract(archive, member, draft)
                    is_named = PurePosixPath(member.name).parts in wanted.values()
                    arrivals[target] = workspace.arrival(target, draft, is_named=is_named)
                    _place(draft, target, arrivals[target])
    except (tarfile.TarError, ValueError, OverflowError) as error:
        raise Failed(f"The machine sent a damaged archive ({error}). Check its `tar`.") from None
    except OSError as error:
        place = error.filename2 or error.filename or folder
        raise Failed(f"Cannot be written: {error.strerror}. Check download-to.", file=place) from None
    missing = [pattern for pattern in included if pattern not in found]
    return Unpacked(missing, arrivals)


def _target(member: tarfile.TarInfo, root: str, asked_for: bool) -> str:
    path = PurePosixPath(member.name)
    target = os.path.realpath(os.path.join(root, path))
    if path.is_absolute() or ".." in path.parts or os.path.commonpath([root, target]) != root:
        problem = f"would land outside {root}"
    elif not (member.isfile() or member.isdir()):
        problem = "is not a file or a folder"
    elif not asked_for:
        problem = "was not asked for"
    else:
        return target
    raise Failed(
        f"Nothing was downloaded, because {member.name!r} {problem}. Check download and download-to."
    )


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, draft: str) -> None:
    content = archive.extractfile(member)
    assert content
    mode = 0o777 if member.mode & 0o100 else 0o666
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        shutil.copyfileobj(content, file)


def _place(draft: str, target: str, arrival: Arrival) -> None:
    if arrival is Arrival.WRITE:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(draft, target)
    elif arrival is Arrival.CONFLICT:
        os.replace(draft, target + CONFLICT_SUFFIX)
    else:
        os.unlink(draft)
