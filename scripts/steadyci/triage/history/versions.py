"""Finds the versions that a job's log shows: of the runner, its image, actions and installed packages."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from steadyci.core import secrets
from steadyci.triage.classify.failed_job import Changed
from steadyci.triage.classify.rules import compiled, read_table
from steadyci.triage.logs.lines import decode

Versions = Mapping[str, list[str]]  # A job can install several versions of one thing.

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONGEST = 120
_LONGEST_LIST = 99_999


@functools.cache
def table() -> Any:
    return read_table(os.path.dirname(__file__), "versions.yml")["versions"]


def find(data: bytes | bytearray) -> Versions:
    log = _COLOUR.sub("", decode(data)) + "\n"
    found = defaultdict(set)
    for form in table():
        for item in _items(form, log):
            name = item.groupdict().get("name", "")
            if form["what"] == "pip":
                name = re.sub(r"[_.]", "-", name.lower())
            what = f"{form['what']} {name}".strip()
            found[_safe(what)].add(_safe(item["version"]))
    return {what: sorted(versions) for what, versions in found.items()}


def changed(before: Versions, after: Versions) -> list[Changed]:
    """What only one log shows is left out, because a job that fails stops early."""
    changes = []
    for what in sorted(before.keys() & after.keys()):
        added = [version for version in after[what] if version not in before[what]]
        dropped = [version for version in before[what] if version not in after[what]]
        if added:
            changes.append(Changed(what, ", ".join(dropped or before[what]), ", ".join(added)))
    return changes


def _items(form: Mapping[str, str], log: str) -> Iterator[re.Match[str]]:
    for match in compiled(form["pattern"]).finditer(log):
        if "item" in form:
            yield from compiled(form["item"]).finditer(match["list"][:_LONGEST_LIST])
        else:
            yield match


def _safe(text: str) -> str:
    return secrets.hide_in(text)[:_LONGEST]
