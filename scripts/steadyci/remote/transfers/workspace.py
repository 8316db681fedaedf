"""Decides whether a download may replace a file on the runner, so that nothing written there is lost."""

import enum
import functools
import hashlib
import os
import tarfile
from typing import IO

from steadyci.remote.transfers.upload import Packed

_CHUNK = 1024 * 1024


class Arrival(enum.Enum):
    WRITE = enum.auto()
    SKIP = enum.auto()  # The machine has nothing new to say about it.
    KEEP_CREDENTIAL = enum.auto()  # The machine never saw the runner's, so its own is another file.
    CONFLICT = enum.auto()  # It changed on both sides.


class Workspace:
    """The runner's files since the job began. `archive` is the upload, which is packed at that time."""

    def __init__(self, packed: Packed, archive: IO[bytes], began: int) -> None:
        self._packed = packed
        self._archive = archive
        self._began = began  # It is in nanoseconds, by the clock that stamps files.

    def arrival(self, target: str, draft: str, *, is_named: bool) -> Arrival:
        """`draft` holds what the machine sent for the real path `target`."""
        if not os.path.isfile(target):
            return Arrival.WRITE
        if not is_named and self._was_left_out(target):
            return Arrival.KEEP_CREDENTIAL
        if os.stat(target).st_ctime_ns <= self._began:
            return Arrival.WRITE
        sent, local, uploaded = _digest_of(draft), _digest_of(target), self._uploaded(target)
        if sent in (local, uploaded):
            return Arrival.SKIP
        return Arrival.WRITE if local == uploaded else Arrival.CONFLICT

    def _was_left_out(self, target: str) -> bool:
        return any(os.path.commonpath([path, target]) == path for path in self._packed.left_out)

    def _uploaded(self, target: str) -> bytes | None:
        place = self._packed.places.get(target)
        return self._uploaded_digests[place] if place else None

    @functools.cached_property
    def _uploaded_digests(self) -> dict[str, bytes]:
        """The upload is read again only if a file was changed here during the job, which is rare."""
        self._archive.seek(0)
        digests = {}
        with tarfile.open(fileobj=self._archive, mode="r:gz") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    digests[member.name] = _digest(content)
        return digests


def _digest_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return _digest(file)


def _digest(file: IO[bytes]) -> bytes:
    digest = hashlib.sha256()
    while chunk := file.read(_CHUNK):
        digest.update(chunk)
    return digest.digest()
