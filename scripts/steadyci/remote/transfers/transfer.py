"""Moves a job's files to a host and back."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import IO

from steadyci.core.errors import Failed
from steadyci.core.report import Report
from steadyci.core.text import join_some, plural
from steadyci.remote.host import Host
from steadyci.remote.transfers import download, upload
from steadyci.remote.transfers.workspace import Arrival, RunnerWorkspace


class Transfers:
    """`patience` is how long an SSH outage may last. `stack` holds the archives, which lie in `scratch`."""

    def __init__(self, report: Report, patience: float, scratch: str, stack: ExitStack) -> None:
        self._report = report
        self._patience = patience
        self._scratch = scratch
        self._stack = stack
        self._archive = self._temporary_file()
        self._began = os.fstat(self._archive.fileno()).st_ctime_ns
        self._packed = upload.Packed(0, {}, [])

    def pack(self, patterns: Sequence[str], env: Mapping[str, str]) -> None:
        self._packed = upload.pack(patterns, self._archive, env)
        if self._packed.left_out:
            self._report.notice(
                f"These may hold credentials, so they are not uploaded: {_listed(self._packed.left_out)}. "
                "To send one, name it in upload."
            )

    def upload(self, host: Host) -> None:
        limit = self._limit(host)
        self._report.info(f"Uploading {plural(self._packed.files, 'file')}.")
        reply = host.reach(lambda: host.ssh.call("upload", stdin=self._archive, limit=limit), self._patience)
        if reply != ["ok"]:
            said = join_some(reply[1:])
            raise Failed(f"The machine could not unpack the upload: {said}. {upload.advice(said)}")

    def download(self, host: Host, patterns: Sequence[str], folder: str, fail_on_missing: bool) -> None:
        archive = self._temporary_file()
        limit = self._limit(host)
        arguments = download.arguments(patterns)

        def fetch() -> list[str]:
            archive.seek(0)
            archive.truncate()
            return host.ssh.call("download", "", *arguments, sink=archive.write, limit=limit)

        reply = host.reach(fetch, self._patience)
        workspace = RunnerWorkspace(self._packed, self._archive, self._began)
        unpacked = download.unpack(archive, patterns, folder, workspace)
        written = unpacked.paths_with(Arrival.WRITE)
        self._report.paragraph(f"Downloaded {plural(len(written), 'file')} to {folder!r}.")
        if credentials := unpacked.paths_with(Arrival.KEEP_CREDENTIAL):
            self._report.warning(
                f"These may hold credentials, so the machine's copies did not replace them: "
                f"{_listed(credentials)}. To replace one, name it in download."
            )
        if conflicts := unpacked.paths_with(Arrival.CONFLICT):
            raise Failed(
                f"These changed both here and on the machine during the job: {_listed(conflicts)}. The "
                f"machine's copy of each is beside it, and ends in {download.CONFLICT_SUFFIX}. Merge them."
            )
        if reply != ["ok"]:
            raise Failed(
                f"The download is incomplete: {join_some(reply[1:])}. Have the script make it readable."
            )
        if unpacked.missing:
            message = f"Input download names {join_some(unpacked.missing)}, which the script did not leave."
            message += " A file that was uploaded and not changed does not count."
            if fail_on_missing:
                raise Failed(f"{message} Correct it, or set on-missing: warn.")
            self._report.warning(message)

    def _temporary_file(self) -> IO[bytes]:
        return self._stack.enter_context(tempfile.TemporaryFile(dir=self._scratch))

    def _limit(self, host: Host) -> float:
        return max(host.time_left(), self._patience)


def _listed(paths: Sequence[str]) -> str:
    return join_some(map(os.path.relpath, paths), 50)
