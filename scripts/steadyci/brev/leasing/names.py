"""A machine's name, which says whose it is and until when, so that a sweep needs no state.

It is a stored format: PREFIX-s1-RUN-ATTEMPT-EXPIRY-RANDOM-SEAL. The seal is a hash of the owner and of
all that stands before it, so a name that only looks like ours belongs to nobody.

A machine that may be kept after a failure has `s2` in place of `s1`, and its RANDOM starts with the
minutes to keep it, in three hexadecimal digits. The longest such name takes all of Brev's 63 characters.
"""

import hashlib
import math
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

_PREFIX = r"[a-z0-9](?:[a-z0-9-]{0,10}[a-z0-9])?"
_PATTERN = re.compile(
    rf"{_PREFIX}-s1-([0-9]{{1,13}})-([0-9]{{1,3}})-([0-9a-f]{{8}})-[0-9a-f]{{8}}-[0-9a-f]{{10}}"
)
_KEPT_PATTERN = re.compile(
    rf"{_PREFIX}-s2-([0-9]{{1,13}})-([0-9]{{1,3}})-([0-9a-f]{{8}})-([0-9a-f]{{3}})[0-9a-f]{{6}}-[0-9a-f]{{10}}"
)
LONGEST_KEEP = 48 * 3600


class MachineName(NamedTuple):
    """`run` is zero for a machine that no workflow run made.

    `keep` is for how many seconds the machine may outlive its run. `expires` includes that time.
    """

    text: str
    run: int
    attempt: int
    expires: int
    keep: int

    def __str__(self) -> str:
        return self.text

    def belongs_to(self, owner: str) -> bool:
        return self.text == _sealed(self.text.rpartition("-")[0], owner)


def owner(env: Mapping[str, str]) -> str:
    """Return the repository's name or, away from one, this user on this computer."""
    repository = env.get("GITHUB_REPOSITORY", "").strip()
    if not repository:
        return f"user {os.getuid()} on {os.uname().nodename}"
    server = env.get("GITHUB_SERVER_URL", "").strip().rstrip("/") or "https://github.com"
    return f"{server.rpartition('://')[2]}/{repository}".lower()


def make(prefix: str, env: Mapping[str, str], expires: float, keep: float = 0) -> MachineName:
    run_and_attempt = f"{env.get('GITHUB_RUN_ID', '')}-{env.get('GITHUB_RUN_ATTEMPT', '')}"
    if not re.fullmatch(r"[0-9]{1,13}-[0-9]{1,3}", run_and_attempt):
        run_and_attempt = "0-0"
    if keep:
        minutes = math.ceil(keep / 60)
        version, tail = "s2", f"{minutes:03x}{os.urandom(3).hex()}"
    else:
        version, tail = "s1", os.urandom(4).hex()
    body = f"{prefix}-{version}-{run_and_attempt}-{math.ceil(expires):08x}-{tail}"
    return parse(_sealed(body, owner(env)))


def read(text: str) -> MachineName | None:
    found = _PATTERN.fullmatch(text) or _KEPT_PATTERN.fullmatch(text)
    if not found:
        return None
    keep = int(found[4], 16) * 60 if found.re is _KEPT_PATTERN else 0
    return MachineName(text, int(found[1]), int(found[2]), int(found[3], 16), keep)


def find_all(text: str) -> list[str]:
    """Return each name that stands somewhere in the text, once."""
    matches = [*_PATTERN.finditer(text), *_KEPT_PATTERN.finditer(text)]
    return list(dict.fromkeys(match[0] for match in matches))


def parse(text: str) -> MachineName:
    name = read(text.strip())
    if not name:
        raise ValueError(
            "expected the output `name` of brev-provision. Other machines, and those of a later steadyci, "
            "are left to `brev delete`"
        )
    return name


def parse_prefix(text: str) -> str:
    prefix = text.strip().lower()
    if not re.fullmatch(_PREFIX, prefix):
        raise ValueError("expected up to 12 letters, digits and inner hyphens")
    return prefix


def _sealed(body: str, owner: str) -> str:
    digest = hashlib.sha256(f"{owner}\n{body}".encode(errors="replace")).hexdigest()
    return f"{body}-{digest[:10]}"
