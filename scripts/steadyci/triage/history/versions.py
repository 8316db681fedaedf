"""Finds the versions that a job's log shows: of the runner, its image, actions and installed packages."""

import re
from collections import defaultdict
from collections.abc import Mapping

from steadyci.core import secrets
from steadyci.triage.classify.rules import compiled
from steadyci.triage.history.formats import formats
from steadyci.triage.history.records import Changed

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONGEST = 120


def find(data: bytes | bytearray) -> dict[str, list[str]]:
    """A job can install several versions of one thing."""
    log, found = _COLOUR.sub("", data.decode(errors="replace")) + "\n", defaultdict(set)
    for form in formats()["versions"]:
        for match in compiled(form["pattern"]).finditer(log):
            for each in (
                compiled(form["each"]).finditer(match["list"][:99_999]) if "each" in form else [match]
            ):
                name = each.groupdict().get("name", "")
                name = re.sub(r"[_.]", "-", name.lower()) if form["what"] == "pip" else name
                found[secrets.hide_in(f"{form['what']} {name}".strip())[:_LONGEST]].add(
                    secrets.hide_in(each["version"])[:_LONGEST]
                )
    return {what: sorted(versions) for what, versions in found.items()}


def changed(before: Mapping[str, list[str]], after: Mapping[str, list[str]]) -> list[Changed]:
    """What only one log shows is left out, because a job that fails stops early."""
    return [
        Changed(what, ", ".join(old), ", ".join(new))
        for what in sorted(before.keys() & after.keys())
        if (new := [each for each in after[what] if each not in before[what]])
        and (old := [each for each in before[what] if each not in after[what]] or before[what])
    ]
