"""Finds each job's log in what is on disk: files, gzipped files, folders, zip archives and `gh`'s output."""

import contextlib
import functools
import gzip
import itertools
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.triage.logs.lines import decode
from steadyci.triage.logs.steps import BLOCK

# In a run's archive, each job's whole log is at the top, and each of its steps' is in a folder of its name.
_NUMBERED = re.compile(r"(-?\d+)_(.+)\.txt")
_FOLDER_OR_HIDDEN = re.compile(r"/$|(?:^|/)(?:\.\w|\._)")
_GH_LINE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?([^\t\n]+)\t[^\t\n]*\t(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT")


class Log(NamedTuple):
    """`of_run` says that it came with a whole run's logs, so its job may have passed."""

    name: str
    chunks: Iterable[bytes]
    of_run: bool = False


class _JobPart(NamedTuple):
    job: bytes
    data: bytes


def find(path: str) -> Iterator[Log]:
    """Read each log to its end before asking for the next."""
    if os.path.isdir(path):
        yield from _in_tree(_listed(path), _in_file, _read)
    else:
        yield from _in_file(path)


def _listed(path: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise files.unreadable(error.filename, error)

    found = []
    for folder, folders, names in os.walk(path, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    if not (found := sorted(filter(os.path.isfile, found))):
        raise Failed("This folder holds no files. Name the logs of failed jobs.", file=path)
    return found


def _in_tree(
    paths: Sequence[str], plain: Callable[[str], Iterator[Log]], read: Callable[[str], Iterator[bytes]]
) -> Iterator[Log]:
    numbered = {path: found for path in paths if (found := _NUMBERED.fullmatch(os.path.basename(path)))}
    copies = {os.path.join(os.path.dirname(path), found[2]) for path, found in numbered.items()}
    by_step = {os.path.dirname(path) for path, found in numbered.items() if found[2] == "Set up job"} - copies
    for folder, inside in itertools.groupby(paths, os.path.dirname):
        if folder in by_step:
            steps = sorted((int(numbered[path][1]), path) for path in inside if path in numbered)
            yield Log(folder, (chunk for _, path in steps for chunk in read(path)), of_run=True)
        elif folder not in copies:
            for path in inside:
                if path in numbered:
                    yield Log(path, read(path), of_run=True)
                else:
                    yield from plain(path)


def _in_file(path: str) -> Iterator[Log]:
    with _reading(path), open(path, "rb") as file:
        if file.peek(4)[:4] != b"PK\x03\x04":
            yield from _by_job(path, _chunks(path, file))
            return
        with zipfile.ZipFile(file) as archive:
            names = [name for name in sorted(archive.namelist()) if not _FOLDER_OR_HIDDEN.search(name)]

            def read(name: str) -> Iterator[bytes]:
                with _reading(path), archive.open(name.removeprefix(f"{path}/")) as member:
                    yield from _chunks(path, member)

            yield from _in_tree([f"{path}/{name}" for name in names], lambda n: _by_job(n, read(n)), read)


def _read(path: str) -> Iterator[bytes]:
    with _reading(path), open(path, "rb") as file:
        yield from _chunks(path, file)


def _chunks(path: str, file: Any) -> Iterator[bytes]:
    with _reading(path):
        is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
        with gzip.open(file) if is_gzipped else file as stream:
            yield from iter(functools.partial(stream.read, BLOCK), b"")


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except Failed:
        raise
    except Exception as error:  # Each kind of compression has errors of its own, and bzip2's is an OSError.
        if isinstance(error, OSError) and error.strerror:
            raise files.unreadable(path, error) from None
        raise Failed(f"The archive is damaged: {error}. Download it again.", file=path) from None


def _by_job(name: str, chunks: Iterator[bytes]) -> Iterator[Log]:
    """`gh run view --log` prints a run's jobs one after another, and starts each line with its job's name."""
    first = next(chunks, b"")
    chunks = itertools.chain([first], chunks)
    if not _GH_LINE.match(first):
        yield Log(name, chunks)
        return
    for job, parts in itertools.groupby(_job_parts(chunks), key=lambda part: part.job):
        yield Log(f"{name}/{decode(job)}", (part.data for part in parts), of_run=True)


def _job_parts(chunks: Iterable[bytes]) -> Iterator[_JobPart]:
    """Yield the bytes in order, each part with its job. A line with no name belongs to the job before it."""
    job, held = b"", b""
    for chunk in itertools.chain(chunks, [b""]):
        data = held + chunk
        end = (data.rfind(b"\n") + 1 if chunk else 0) or len(data)
        start, held = 0, data[end:]
        own_lines = data.count(b"\n" + job + b"\t", 0, end) + data.startswith(job + b"\t")
        if own_lines != data.count(b"\n", 0, end):
            for found in _GH_LINE.finditer(data, 0, end):
                if found[1] != job:
                    if job:
                        yield _JobPart(job, data[start : found.start()])
                    job, start = found[1], found.start()
        yield _JobPart(job, data[start:end])
