"""The annotation that an `unavailable` exit leaves for `run-rescue`. It is a stored format."""

import json
from typing import NamedTuple

from steadyci.core import versioned
from steadyci.core.errors import Dependency, Unavailable
from steadyci.core.text import shorten

VERSION = 1
TITLE = "steadyci unavailable: "
# The gate's error when it only repeats that needed jobs did not pass: as real as their failures are.
GATE_UPSTREAM_TITLE = "steadyci gate: upstream"
_MARK = "steadyci-probe: "
_LIMIT = 4000  # The runner cuts a message at 4,096 characters.


class Outage(NamedTuple):
    """What an annotation says. Any job can print one, so `probe` is untrusted."""

    dependency: Dependency
    probe: dict[str, object]


def annotation(error: Unavailable) -> tuple[str, str]:
    """Return the title and the message, whose last line is the probe."""
    probe = json.dumps({"version": VERSION, **error.probe}, separators=(",", ":"))
    if len(probe) > _LIMIT - 500:
        probe = json.dumps({"version": VERSION})
    text = shorten(error.message, _LIMIT - len(probe) - len(_MARK) - 1)
    return TITLE + error.dependency.value, f"{text}\n{_MARK}{probe}"


def parse(title: str | None, message: str | None) -> Outage | None:
    """Return None unless the title is ours. A damaged probe, or one of a later version, reads as empty."""
    dependency = next((known for known in Dependency if title == TITLE + known.value), None)
    if dependency is None:
        return None
    last = (message or "").rstrip().rpartition("\n")[2]
    try:
        probe = json.loads(last[len(_MARK) :]) if last.startswith(_MARK) else {}
        versioned.version(probe, VERSION)
    except (ValueError, RecursionError):
        return Outage(dependency, {})
    del probe["version"]
    return Outage(dependency, probe)


def restore(dependency: str, probe: str) -> Outage | None:
    """Rebuild an outage that was stored as its dependency's name and its probe's JSON."""
    found = parse(TITLE + dependency, None)
    try:
        stored = json.loads(probe)
    except (ValueError, RecursionError):
        return found
    return found._replace(probe=stored) if found and isinstance(stored, dict) else found


def tag_reason(reason: str, dependency: Dependency) -> str:
    """Make the output `reason` name the dependency, because a gate in another job gets to see only that."""
    return f"{reason} [{dependency.value}]"


def tagged_dependency(reason: str) -> Dependency:
    tag = reason.rstrip().rpartition(" ")[2]
    return next((known for known in Dependency if tag == f"[{known.value}]"), Dependency.UPSTREAM)
