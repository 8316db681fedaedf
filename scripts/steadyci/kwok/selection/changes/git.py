"""Finds the commit that a change starts from, and what differs from it, in shallow checkouts too."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence

from steadyci.core import secrets
from steadyci.core.event import Event
from steadyci.core.files import MEGABYTE
from steadyci.kwok.folders import within

_TIMEOUT = 300
_DEEPER = ("--deepen=50", "--deepen=1000", "--unshallow")


class Unknown(Exception):
    """Git cannot tell. The message continues "because", and `said` is all that git printed."""

    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said


class Checkout:
    """The repository around a folder. It fetches the commits that a shallow one lacks."""

    def __init__(self, root: str, env: Mapping[str, str]) -> None:
        self._env = {**env, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        self.top = root
        while True:
            facts = self._text("rev-parse", "--show-toplevel", "--is-shallow-repository", "HEAD")
            self.top, shallow, self._head = facts.rsplit("\n", 2)
            if within(os.getcwd(), self.top) or not (outer := self._superproject()):
                break
            self.top = outer  # The change is the outer repository's, and the root only lies in its submodule.
        self._shallow = shallow == "true"

    def export(self, commit: str, folder: str) -> None:
        """Write the commit's files into a folder, and leave the checkout's own index as it is."""
        index = {"GIT_INDEX_FILE": f"{folder}.index", "GIT_LFS_SKIP_SMUDGE": "1"}
        self._run("read-tree", commit, variables=index)
        self._run("checkout-index", "--all", f"--prefix={folder}/", variables=index)

    def new_files(self, commit: str) -> dict[str, str]:
        """Return the tracked files that the commit lacks, each with the path that it had then, if any."""
        listed = self._text("diff", "--cached", "--name-status", "-M", "--diff-filter=AR", "-z", commit, "--")
        entries = re.findall(r"(?:A|R\d+\0([^\0]+))\0([^\0]+)\0", listed)
        return {path: earlier for earlier, path in entries}

    def ignored(self, folder: str, names: Sequence[str]) -> list[str]:
        """Return the absolute paths of the ignored files that lie at or below these names in a folder."""
        places = [f":(literal){os.path.relpath(os.path.join(folder, name), self.top)}" for name in names]
        listed = self._text("ls-files", "--others", "--ignored", "--exclude-standard", "-z", "--", *places)
        return [os.path.join(self.top, name) for name in listed.split("\0") if name]

    def _superproject(self) -> str:
        return self._text("rev-parse", "--show-superproject-working-tree")

    def event_base(self, event: Event) -> str:
        if event.name == "merge_group":
            base, head = (_sha(event.get("merge_group", key)) for key in ("base_sha", "head_sha"))
        else:
            base, head = (_sha(event.get("pull_request", key, "sha")) for key in ("base", "head"))
        header = self._text("cat-file", "commit", self._head).partition("\n\n")[0]
        parents: list[str] = re.findall(r"(?m)^parent (\w+)$", header)  # HEAD^1 fails in a shallow checkout.
        if event.name != "merge_group" and parents[1:] == [head]:
            return self.resolve(parents[0])  # GitHub's test merge. The event's base.sha can lag behind it.
        if not (base and head):
            raise Unknown("the event names no base and head commit")
        if head != self._head and self._answer("merge-base", "--is-ancestor", head, self._head) is None:
            raise Unknown(f"the checkout is at {self._head[:12]}, which does not hold the change {head[:12]}")
        base = self.resolve(base)
        return base if event.name == "merge_group" else self.fork_point(base)

    def resolve(self, ref: str) -> str:
        if commit := self._commit(ref) or self._commit(f"origin/{ref}"):
            return commit
        if re.search(r"[~^]", ref) and self._shallow:  # Such as HEAD~1, which only history can answer.
            self._fetch(_DEEPER[0], self._head)
            name = ref
        else:
            self._fetch("--depth=1", ref.removeprefix("origin/"))
            name = "FETCH_HEAD"
        if commit := self._commit(name):
            return commit
        raise Unknown(f"{ref} is not a commit")

    def fork_point(self, base: str) -> str:
        """Later commits on the base are not the change's own edits."""
        for deeper in (*_DEEPER, None) if self._shallow else (None,):
            if commit := self._answer("merge-base", base, self._head):
                return commit
            if deeper:
                self._fetch(deeper, base, self._head)
        raise Unknown(f"{base[:12]} and HEAD have no common history")

    def _commit(self, ref: str) -> str | None:
        return self._answer("rev-parse", "--verify", "--quiet", "--end-of-options", ref + "^{commit}")

    def _fetch(self, depth: str, *refs: str) -> None:
        limit = [depth] if self._shallow else []  # A depth would make a full clone shallow.
        self._run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *limit, "--", "origin", *refs)

    def _answer(self, *arguments: str) -> str | None:
        """Return None when git says no."""
        try:
            return self._text(*arguments)
        except Unknown:
            return None

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments)).rstrip("\n")

    def _run(self, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] = {}) -> bytes:
        command, env = ["git", *arguments], {**self._env, **variables}
        try:
            if arguments[0] == "fetch":  # Only this can hang, in a helper that a plain kill would miss.
                from steadyci.core import processes

                done = processes.run(command, env, _TIMEOUT, cwd=self.top, own_session=False)
            else:
                done = subprocess.run(
                    command, cwd=self.top, env=env, input=stdin, capture_output=True, timeout=_TIMEOUT
                )
        except FileNotFoundError:
            raise Unknown("git is not installed") from None
        except subprocess.TimeoutExpired:
            raise Unknown(
                f"git {arguments[0]} took over {_TIMEOUT} s", "fatal: Connection timed out"
            ) from None
        if done.returncode:
            said = secrets.hide_in(done.stderr.decode(errors="replace").strip())
            first = said.partition("\n")[0]
            raise Unknown(f"git {arguments[0]} failed ({first})", said)
        return done.stdout


class History(Checkout):
    """A checkout and its base. With `base_ref`, uncommitted edits are part of the change."""

    def __init__(self, root: str, env: Mapping[str, str], base_ref: str, event: Event) -> None:
        super().__init__(root, env)
        self._uncommitted = bool(base_ref)
        self.base = self.fork_point(self.resolve(base_ref)) if base_ref else self.event_base(event)

    def changed(self) -> list[str]:
        """Return absolute paths. A rename gives both of its names."""
        ends = [self.base] if self._uncommitted else [self.base, self._head]
        ignored = "none" if self._uncommitted else "dirty"
        listed = self._run(
            "diff", "--name-only", "--no-renames", f"--ignore-submodules={ignored}", "-z", *ends, "--"
        )
        if self._uncommitted:
            listed += self._run("ls-files", "--others", "--exclude-standard", "-z")
        return [os.path.join(self.top, os.fsdecode(name)) for name in listed.split(b"\0") if name]

    def before(self, paths: Sequence[str]) -> dict[str, bytes]:
        """Return what these absolute paths held at the base. Those that did not exist are left out."""
        names = [os.fsencode(f"{self.base}:{os.path.relpath(path, self.top)}\n") for path in paths]
        reply = self._run("cat-file", "--batch", "--follow-symlinks", stdin=b"".join(names))
        found, at = {}, 0
        for path in paths:
            end = reply.index(b"\n", at)
            header = re.fullmatch(rb"(?:[0-9a-f]+ )?(\w+) (\d+)", reply[at:end])
            at = end + 1
            if header:
                size = int(header[2])
                if header[1] == b"blob" and size <= MEGABYTE:
                    found[path] = reply[at : at + size]
                at += size + 1
        return found


def _sha(value: object) -> str:
    return value if isinstance(value, str) and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", value) else ""
