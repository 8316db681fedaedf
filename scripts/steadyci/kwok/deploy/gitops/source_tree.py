"""The checkout as a Git source: which addresses mean it, and which paths lie inside it."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from steadyci.core import processes
from steadyci.core.errors import Failed
from steadyci.core.text import join_some
from steadyci.kwok.deploy.gitops.sync import NotFollowed
from steadyci.kwok.folders import within

_GIT_LIMIT = 60


class SourceTree(NamedTuple):
    """`top` is a real path. `names` are those of the repositories that its remotes lead to."""

    top: str
    names: frozenset[str]

    @classmethod
    def around(cls, places: Sequence[str], env: Mapping[str, str]) -> "SourceTree":
        """Return the checkout that holds the manifests, or else the working directory's."""
        folders = [place if os.path.isdir(place) else os.path.dirname(place) or "." for place in places]
        for folder in filter(os.path.isdir, [*folders, "."]):
            # In a container the checkout often belongs to another user.
            git = ["-c", "safe.directory=*", "-C", folder]
            if top := _git([*git, "rev-parse", "--show-toplevel"], env).rstrip("\n"):
                remotes = _git([*git, "config", "--get-regexp", r"^remote\..*\.url$"], env).splitlines()
                names = frozenset(_repository_name(line.partition(" ")[2]) for line in remotes)
                return cls(os.path.realpath(top), names)
        return cls(os.path.realpath("."), frozenset())

    def require_address(self, address: str) -> None:
        """Only the name counts, so that a fork, a mirror and an SSH address all mean this checkout."""
        name = _repository_name(address)
        if self.names and name not in self.names:
            raise NotFollowed(
                f"its source is the Git repository {name}, and this is {join_some(sorted(self.names))}"
            )

    def locate(self, path: str, start: str = "") -> str:
        """Return the real place of a path from `start`. One with a leading slash starts at the top."""
        base = self.top if path.startswith("/") or not start else start
        return self.confine(os.path.join(base, path.lstrip("/")), path)

    def existing(self, path: str, start: str = "") -> str:
        place = self.locate(path, start)
        if not os.path.exists(place):
            raise Failed(f"The path {path!r} does not exist in this repository. Correct it.")
        return place

    def confine(self, place: str, written: str = "") -> str:
        """Return its real path, and raise if it leaves the checkout, by `..` or through a link."""
        plain = os.path.normpath(place)
        if "\0" in plain or not (within(plain, self.top) and within(os.path.realpath(plain), self.top)):
            name = written or self.relative(plain)
            raise Failed(f"The path {name!r} leads out of the repository. Keep what is deployed inside it.")
        return os.path.realpath(plain)

    def confine_links(self, folder: str) -> None:
        """Helm follows every link in a chart."""
        queue, seen = [folder], {folder}
        while queue:
            for parent, folders, names in os.walk(queue.pop()):
                paths = [os.path.join(parent, name) for name in (*folders, *names)]
                targets = set(map(self.confine, filter(os.path.islink, paths))) - seen
                seen |= targets
                queue += targets

    def relative(self, place: str) -> str:
        return os.path.relpath(place, self.top)

    def ignored(self, folder: str, rules: Iterable[str], env: Mapping[str, str]) -> set[str]:
        """Return the files below a folder that these rules or a `.sourceignore` leave out of Flux's copy.

        Both have the syntax of `.gitignore`, so git reads them, for a repository that tracks nothing.
        """
        with processes.scratch(env) as empty:
            _git(["init", "--quiet", "--bare", empty], env)
            listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-per-directory=.sourceignore"]
            listing += [f"--exclude={rule}" for rule in rules]
            listed = _git(["-C", folder, f"--git-dir={empty}", f"--work-tree={self.top}", *listing], env)
        return {os.path.join(folder, name) for name in listed.split("\0") if name}


def _repository_name(address: str) -> str:
    last = re.split(r"[/:]", address.partition("?")[0].strip().rstrip("/"))[-1]
    return last.rpartition("@")[2].lower().removesuffix(".git")


def _git(arguments: Sequence[str], env: Mapping[str, str]) -> str:
    """Return nothing if git says no. Without git, actions/checkout unpacks an archive that has no remotes."""
    if not shutil.which("git", path=env.get("PATH")):
        return ""
    done = processes.run(["git", *arguments], env, _GIT_LIMIT)
    return "" if done.returncode else os.fsdecode(done.stdout)
