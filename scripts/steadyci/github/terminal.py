"""Finds the repository and a token where no runner has set them: from git's remote and from `gh`."""

import re
import subprocess
from collections.abc import Mapping
from urllib.parse import urlsplit

from steadyci.core import parse, processes
from steadyci.core.errors import Failed
from steadyci.core.http import address
from steadyci.github.api import API_URL

_PATIENCE = 20
_REMOTE = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?([^/:]+)(?::\d+(?=/))?[:/]+([\w.-]+/[\w.-]+?)(?:\.git)?/*")


def with_repository(env: Mapping[str, str], named: str) -> Mapping[str, str]:
    """Return the variables with GITHUB_REPOSITORY set. A remote never picks the host that gets the token."""
    if named or env.get("GITHUB_REPOSITORY", "").strip():
        return {**env, "GITHUB_REPOSITORY": named or env["GITHUB_REPOSITORY"]}
    listed = re.findall(r"(?m)^(\S+)\t(\S+) \(fetch\)", _ask(["git", "remote", "--verbose"], env))
    # In a fork's clone, the runs that matter are those of `upstream`.
    urls = dict(listed)
    names = sorted(urls, key=lambda name: (name != "upstream", name != "origin"))
    for found in filter(None, (_REMOTE.fullmatch(urls[name]) for name in names)):
        if found[1].lower().startswith(("github.com", "ssh.github.com")) or env.get("GITHUB_API_URL"):
            return {**env, "GITHUB_REPOSITORY": found[2]}
    raise Failed(
        "This folder has no git remote on github.com. Run it in a clone, or pass --repository owner/name. "
        "For GitHub Enterprise Server, set GITHUB_API_URL and GITHUB_SERVER_URL."
    )


def find_token(env: Mapping[str, str]) -> str:
    """Return the token that `gh` would use for the host of the API."""
    host = (urlsplit(address(env, "GITHUB_API_URL", API_URL)).hostname or "").removeprefix("api.")
    try:
        token = parse.credential(
            env.get("GH_TOKEN") or _ask(["gh", "auth", "token", "--hostname", host], env)
        )
    except ValueError as error:
        raise Failed(f"The token of GH_TOKEN or of `gh` is not usable: {error}.") from None
    if not token:
        raise Failed("No GitHub token. Set the variable GITHUB_TOKEN, or log in with `gh auth login`.")
    return token


def _ask(command: list[str], env: Mapping[str, str]) -> str:
    """Return a program's output, or nothing if it is missing or fails."""
    try:
        done = processes.run(command, env, _PATIENCE)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace") if done.returncode == 0 else ""
