"""Packs the files to upload, which also proves that they can be read."""

import glob
import io
import os
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import IO, NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed, FaultList
from steadyci.remote.transfers import git_folders
from steadyci.remote.transfers import patterns as path_patterns
from steadyci.remote.transfers.credential_files import CredentialFiles


class Packed(NamedTuple):
    """`places` says where on the machine each packed file goes, and `left_out` lists the credentials that
    stay here. Both know a file by its real path on the runner."""

    files: int
    places: dict[str, str]
    left_out: list[str]


class _Source(NamedTuple):
    """A match of a pattern. It is `named` if the pattern gives at least the start of its name."""

    path: str
    named: bool


def pack(patterns: Sequence[str], target: IO[bytes], env: Mapping[str, str]) -> Packed:
    """Write a gzipped tar archive."""
    included, excluded = path_patterns.split(list(_with_named_files(patterns)), "upload")
    sources = _sources(included)
    with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1) as archive:
        packer = _Packer(archive, list(sources), excluded, CredentialFiles(env))
        # Repositories go last, because a submodule's goes only with its files.
        for place in sorted(sources, key=_is_repository):
            packer.add_source(sources[place], place)
    left_out = [path for path, place in packer.left_out.items() if place not in packer.packed]
    return Packed(sum(packer.packed.values()), packer.places, left_out)


def advice(said: str) -> str:
    """Return what to do about the machine's reason for not unpacking an upload."""
    if "may not change" in said:
        return (
            "An earlier script, or a container that it ran as root, left it so. Have it restore the folder."
        )
    full = "No space" in said or "quota" in said
    return "Raise disk-gb, or upload less." if full else "Check upload against what is on the machine."


def _with_named_files(patterns: Sequence[str]) -> Iterator[str]:
    """A pattern such as `!data` names the file of that name, if there is one.

    It still excludes `data` from the list's folders, because that may keep a secret off the machine.
    """
    nothing_to_exclude_from = all(pattern.startswith("!") for pattern in patterns)
    for pattern in patterns:
        names_files = pattern.startswith("!") and (
            os.path.lexists(pattern) or (nothing_to_exclude_from and glob.glob(pattern, recursive=True))
        )
        if names_files:
            yield f"./{pattern}"
            if nothing_to_exclude_from or pattern.removeprefix("!") in ("", *patterns):
                continue
        yield pattern


def _sources(patterns: Sequence[str]) -> dict[str, _Source]:
    """Return each match, by its place on the machine."""
    sources: dict[str, _Source] = {}
    faults = FaultList()
    for pattern in patterns:
        with faults.collect():
            for source in _matches(pattern):
                place = _place(source.path)
                other = sources.get(place)
                if other and os.path.realpath(other.path) != os.path.realpath(source.path):
                    problem = f"Input upload puts {other.path} and {source.path} in the same place."
                    faults.add(Failed(f"{problem} Rename one."))
                if not other or source.named:
                    sources[place] = source
    faults.raise_any()
    return sources


def _matches(pattern: str) -> list[_Source]:
    """What lies in a `.git` matches only a pattern that spells that name out."""
    path = os.path.expanduser(pattern)
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not matches:
        raise Failed(
            f"Input upload names {pattern!r}, which matches nothing in {os.getcwd()}. "
            "Correct it, or check out the repository first."
        )
    if ".git" not in PurePath(path).parts:
        matches = [match for match in matches if not path_patterns.is_in_git(match.split(os.sep))]
    starts_a_name = _starts_a_name(path)
    return [_Source(match, named=starts_a_name or match == path) for match in matches]


def _starts_a_name(pattern: str) -> bool:
    """`gha-creds-*.json` and `**/.env` name what they match. `*.json` and `.*` do not."""
    return re.match(r"\.?[^.*?\[]", PurePath(pattern).name) is not None


def _place(path: str) -> str:
    """A path inside the working directory keeps its folders; any other lands under its last name."""
    relative = os.path.relpath(path)
    return os.path.basename(os.path.abspath(path)) if relative.split(os.sep)[0] == ".." else relative


def _is_repository(place: str) -> bool:
    return os.path.basename(place) == ".git"


def _with_their_folders(places: Sequence[str]) -> set[str]:
    found = set()
    for place in places:
        while place and place not in found:
            found.add(place)
            place = os.path.dirname(place)
    return found


class _Packer:
    def __init__(
        self,
        archive: tarfile.TarFile,
        places: Sequence[str],
        excluded: Sequence[str],
        credentials: CredentialFiles,
    ) -> None:
        self._archive = archive
        self._credentials = credentials
        # A link at one of these places is left out, as another path brings what lies behind it.
        self._followed = _with_their_folders(places)
        self._patterns = [os.path.expanduser(pattern) for pattern in excluded]
        self._excluded: list[tuple[str, ...]] = []
        self._repositories: set[str] = set()
        self.packed: dict[str, bool] = {}  # It says whether each place is a file.
        self.places: dict[str, str] = {}
        self.left_out: dict[str, str] = {}  # The place of each credential that no pattern has named so far.

    def add_source(self, match: _Source, place: str) -> None:
        source = match.path
        # An exclusion is written as a path on the runner. What lands elsewhere is matched from there.
        base = os.getcwd() if place == os.path.relpath(source) else os.path.dirname(os.path.abspath(source))
        self._excluded = [
            PurePath(pattern if pattern.startswith("**") else os.path.relpath(pattern, base)).parts
            for pattern in self._patterns
        ]
        if _is_repository(place):
            self._add_repository(os.path.dirname(os.path.abspath(source)), os.path.dirname(place))
            return
        path = os.path.realpath(source) if os.path.exists(source) else source
        if match.named or not self._is_among_credentials(path, place):
            self._add(path, place)
        else:
            self._leave_out(path, place)

    def _is_among_credentials(self, path: str, place: str) -> bool:
        """A glob may also reach into a folder of credentials."""
        depth = len(PurePath(place).parts) - 1
        inner_folders = list(PurePath(path).parents)[:depth]
        return any(self._credentials.holds(str(candidate)) for candidate in (path, *inner_folders))

    def _leave_out(self, path: str, place: str) -> None:
        if not self._is_excluded(place):
            self.left_out[path] = place

    def _add_repository(self, worktree: str, place: str) -> None:
        repository = git_folders.find(worktree)
        if repository.folder in self._repositories:
            return
        self._repositories.add(repository.folder)
        for path in git_folders.submodules(worktree):
            if os.path.join(place, path) in self.packed:
                self._add_repository(os.path.join(worktree, path), os.path.join(place, path))
        for name, path in repository.entries.items():
            amended = repository.moved and name in ("config", "config.worktree")
            self._add(path, os.path.join(place, ".git", name), git_folders.OWN_WORKTREE if amended else b"")

    def _add(self, path: str, place: str, appended: bytes = b"") -> None:
        if place in self.packed or path in self._repositories or self._is_excluded(place):
            return
        try:
            member = self._archive.gettarinfo(path, place)
            if member is None or member.isdev():  # A socket, pipe or device means nothing on another machine.
                return
            self.packed[place] = not member.isdir()
            member.mtime = int(member.mtime)  # A fraction would cost each file an extended header.
            if member.isfile():
                self.places[path] = place
                self._write_file(member, path, appended)
                return
            self._archive.addfile(member)
            children = sorted(os.listdir(path)) if member.isdir() else []
        except OSError as error:
            raise files.unreadable(path, error) from None
        for child in children:
            if child != ".git":  # It can hold the checkout's token, so it goes only when it is named.
                self._add_child(os.path.join(path, child), os.path.normpath(os.path.join(place, child)))

    def _add_child(self, path: str, place: str) -> None:
        if place in self._followed and os.path.islink(path):
            return
        if self._credentials.holds(path):
            self._leave_out(path, place)
        else:
            self._add(path, place)

    def _write_file(self, member: tarfile.TarInfo, path: str, appended: bytes) -> None:
        member.size += len(appended)
        with open(path, "rb") as file:
            self._archive.addfile(member, io.BytesIO(file.read() + appended) if appended else file)

    def _is_excluded(self, place: str) -> bool:
        return any(path_patterns.covers(pattern, PurePath(place).parts) for pattern in self._excluded)
