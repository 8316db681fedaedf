"""Finds or fetches the base, or the git ref in the input `upgrade-from`, and writes out its files."""

import functools
import os
import re
import shutil
from collections.abc import Mapping

from steadyci.core import event as events
from steadyci.core.errors import Dependency, Failed, Transient, Unavailable
from steadyci.core.event import Event
from steadyci.core.retry import Policy
from steadyci.kwok.deploy.tools import is_outage
from steadyci.kwok.paths import NoBase, OldTree
from steadyci.kwok.selection.changes import git

BASE = "base"
_CHART_PARTS = ("Chart.yaml", "values.yaml", "values.schema.json", "templates", "crds", "files")
_TOKEN = "STEADYCI_GIT_TOKEN"
_HELPER = f'!f() {{ test "$1" != get || printf "username=x-access-token\\npassword=%s\\n" "${_TOKEN}"; }}; f'


class Base:
    """The commit that a change builds on. Nothing is asked of git until something needs it."""

    def __init__(self, folder: str, token: str, env: Mapping[str, str], policy: Policy) -> None:
        self._export = functools.partial(_export, BASE, folder, token, env, policy)
        self._found: OldTree | Exception | None = None
        self.is_of_change = _is_change(events.current(env))  # A pull request, or one in the merge queue.

    def required(self) -> OldTree:
        """Raise `NoBase` if the run has none, and fail if it has one that cannot be read."""
        try:
            return self._tree()
        except git.Unknown as why:
            raise _unreadable(BASE, why) from None

    def if_readable(self) -> OldTree:
        """Raise `NoBase` also if it cannot be read."""
        try:
            return self._tree()
        except git.Unknown as why:
            raise NoBase(str(why)) from None
        except Unavailable:
            raise NoBase("the base could not be fetched") from None

    def _tree(self) -> OldTree:
        if self._found is None:
            try:
                self._found = self._export()
            except (NoBase, git.Unknown, Unavailable) as error:
                self._found = error
        if isinstance(self._found, Exception):
            raise self._found
        return self._found


def export(ref: str, folder: str, token: str, env: Mapping[str, str], policy: Policy) -> OldTree:
    if ref.startswith(("-", "+")) or re.search(r"[:*\s]|\.\.", ref):
        raise Failed(f"Input upgrade-from is {ref!r}, which is no path here and no git ref. Correct it.")
    try:
        return _export(ref, folder, token, env, policy)
    except git.Unknown as why:
        raise _unreadable(ref, why) from None


def _export(ref: str, folder: str, token: str, env: Mapping[str, str], policy: Policy) -> OldTree:
    event = events.current(env)
    if ref == BASE and event.name and not (_is_change(event) or _pushed_over(event)):
        raise NoBase(f"this run ({event.name}) has no base")

    checkout = git.Checkout(".", _logged_in(env, token))

    def attempt() -> OldTree:
        try:
            commit = _base(checkout, event) if ref == BASE else checkout.resolve(ref)
            checkout.export(commit, folder)
            new_files = checkout.new_files(commit)
        except git.Unknown as why:
            if is_outage(why.said):
                raise Transient(Dependency.DOWNLOAD, f"The old version could not be fetched: {why}") from None
            raise
        return OldTree(f"{ref} ({commit[:7]})", os.path.realpath(checkout.top), folder, new_files)

    return policy.run(attempt)


def lend_generated_files(tree: OldTree, chart: str, env: Mapping[str, str]) -> None:
    """Copy in the parts of a chart that git ignores. A step has made them, and would for the base too."""
    if not (os.path.isdir(chart) and tree.place(chart)):
        return
    try:
        made = git.Checkout(".", env).ignored(os.path.realpath(chart), _CHART_PARTS)
    except git.Unknown as why:
        raise NoBase(str(why)) from None
    for path in made:
        place = tree.place(path)
        if place and os.path.isfile(path) and not os.path.lexists(place):
            os.makedirs(os.path.dirname(place), exist_ok=True)
            shutil.copyfile(path, place)


def _unreadable(ref: str, why: git.Unknown) -> Failed:
    what = "the base cannot be read" if ref == BASE else "it is no path here, nor a ref that can be read"
    fix = "Check the repository out first, with `contents: read`, or name a path or a ref that exists."
    return Failed(f"Input upgrade-from is {ref!r}, and {what}, because {why}. {fix}")


def _is_change(event: Event) -> bool:
    return bool(event.get("pull_request") or event.get("merge_group"))


def _pushed_over(event: Event) -> str:
    """The first push of a branch or a tag has only zeros here."""
    before = event.get("before") if event.name == "push" else None
    return before if isinstance(before, str) and re.fullmatch("0*[1-9a-f][0-9a-f]*", before) else ""


def _base(checkout: git.Checkout, event: Event) -> str:
    if _is_change(event):
        return checkout.event_base(event)
    if before := _pushed_over(event):
        return checkout.resolve(before)
    return checkout.fork_point(checkout.resolve("origin/HEAD"))


def _logged_in(env: Mapping[str, str], token: str) -> Mapping[str, str]:
    """Git asks this helper only when GitHub's own host wants a login. The token is in no argument or file."""
    if not token:
        return env
    server, count = env.get("GITHUB_SERVER_URL", "https://github.com"), env.get("GIT_CONFIG_COUNT", "")
    index = int(count) if count.isdecimal() else 0
    key = f"credential.{server}.helper"
    # The empty value drops the other helpers, which would store the token.
    entries = {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": ""}
    entries |= {f"GIT_CONFIG_KEY_{index + 1}": key, f"GIT_CONFIG_VALUE_{index + 1}": _HELPER}
    return {**env, **entries, "GIT_CONFIG_COUNT": str(index + 2), _TOKEN: token}
