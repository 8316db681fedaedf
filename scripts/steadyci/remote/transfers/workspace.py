"""Decides whether a download may replace a file on the runner, so that nothing written there is lost."""

import enum
import functools
import os
import tarfile
from typing import IO

from steadyci.core import digests
from steadyci.remote.transfers.upload import Packed


class Arrival(enum.Enum):
    WRITE = enum.auto()
    SKIP = enum.auto()  # The machine has nothing new to say about it.
    KEEP_CREDENTIAL = enum.auto()  # The machine never saw the runner's, so its own is another file.
    CONFLICT = enum.auto()  # It changed on both sides.


class RunnerWorkspace:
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
        sent, local, uploaded = digests.of_path(draft), digests.of_path(target), self._uploaded(target)
        if sent in (local, uploaded):
            return Arrival.SKIP
        return Arrival.WRITE if local == uploaded else Arrival.CONFLICT

    def _was_left_out(self, target: str) -> bool:
        return any(os.path.commonpath([path, target]) == path for path in self._packed.left_out)

    def _uploaded(self, target: str) -> str | None:
        place = self._packed.places.get(target)
        return self._uploaded_digests[place] if place else None

    @functools.cached_property
    def _uploaded_digests(self) -> dict[str, str]:
        """The upload is read again only if a file was changed here during the job, which is rare."""
        self._archive.seek(0)
        found = {}
        with tarfile.open(fileobj=self._archive, mode="r:gz") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    found[member.name] = digests.of_file(content)
        return found
