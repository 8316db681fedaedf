"""Brev's own CLI, which writes the SSH configuration for a machine and fetches its certificates."""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from steadyci.brev.install import parse_version
from steadyci.core import files, processes
from steadyci.core.errors import Dependency, Failed, Transient
from steadyci.core.text import one_line, shorten
from steadyci.remote import ssh

_INHERITED = (
    *("PATH", "USER", "LOGNAME", "BREV_API_URL", "BREV_PUBLIC_API_URL", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


class BrevSsh(ssh.Ssh):
    """SSH to a Brev machine. `env` holds the API key and a HOME of its own.

    `brev refresh` downloads cloudflared into every HOME that lacks it. The file `shared` keeps one copy
    for all the commands of a job.
    """

    def __init__(self, name: str, cli: str, env: Mapping[str, str], shared: str) -> None:
        self._config = Path(env["HOME"], ".brev", "ssh_config")
        super().__init__(name, env, ["-F", str(self._config)])
        self._cli = cli
        self._shared = shared

    def fetch_cloudflared(self) -> None:
        """Have the CLI make its download now, while no machine is being paid for."""
        if os.access(self._shared, os.X_OK):
            return
        code, said = self._run_refresh()
        if code and not os.access(self._shared, os.X_OK):
            why = self.describe_failure(said, code)
            raise Transient(Dependency.DOWNLOAD, f"`brev refresh` could not fetch cloudflared ({why})")

    def _run_refresh(self) -> tuple[int, str]:
        own = self._config.with_name("cloudflared")
        if not os.access(own, os.X_OK):
            own.unlink(missing_ok=True)  # The CLI would take a download that was cut short for a whole one.
            if os.access(self._shared, os.X_OK):
                own.parent.mkdir(exist_ok=True)
                own.symlink_to(self._shared)
        ended = self.run_local([self._cli, "refresh"])
        if os.access(own, os.X_OK) and not own.is_symlink():
            own.replace(self._shared)
            own.symlink_to(self._shared)
        return ended

    def refresh(self) -> None:
        code, said = self._run_refresh()
        # Without an entry, ssh would look the name up as a host. An older entry may still work.
        if not (self._config.is_file() and self.name.encode() in self._config.read_bytes()):
            why = (
                f"failed ({self.describe_failure(said, code)})" if code else f"wrote no entry for {self.name}"
            )
            raise Transient(Dependency.SSH, f"`brev refresh` {why}")


def check_cli(given: str, env: Mapping[str, str]) -> str:
    """Return the whole path of a user's own `brev`.

    A wrong one would look like an outage of a paid machine.
    """
    path, fix = os.path.abspath(given), "Correct or remove it."
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise Failed(f"Input cli-path is {given!r}, which is not a program. {fix}")
    if version := _start(path, env, f"Input cli-path is {given!r}, which", fix):  # A local build has none.
        try:
            parse_version(version)
        except ValueError as error:
            raise Failed(f"Input cli-path is version {version}: {error}. {fix}") from None
    return path


def check_download(path: str, env: Mapping[str, str]) -> str:
    """Return the path of the downloaded CLI, if it starts on this runner."""
    _start(
        path, env, "Brev's CLI", "It needs glibc, so use a runner or an image that has it, such as Ubuntu."
    )
    return path


def _start(path: str, env: Mapping[str, str], subject: str, fix: str) -> str:
    """Return the version that the program reports, or nothing if it reports none."""
    with _private_home(env) as own:
        try:
            done = processes.run([path, "--version", "--no-check-latest"], own, ssh.REPLY_TIMEOUT)
        except subprocess.TimeoutExpired:
            return ""
        except OSError as error:
            raise Failed(f"{subject} cannot be run: {error.strerror}. {fix}") from None
    found = re.search(r"Current Version: v?([0-9]+\.[0-9]+\.[0-9]+)", done.stdout.decode(errors="replace"))
    if done.returncode and not found:
        said = shorten(one_line(done.stderr.decode(errors="replace")), 300) or f"exit code {done.returncode}"
        raise Failed(f"{subject} cannot be run: {said.rstrip('.')}. {fix}")
    return found[1] if found else ""


@contextlib.contextmanager
def connect(name: str, cli: str, key: str, env: Mapping[str, str]) -> Iterator[BrevSsh]:
    # Each release of the CLI pins its own release of cloudflared.
    shared = f"cloudflared-{hashlib.sha256(os.fsencode(cli)).hexdigest()[:16]}"
    with _private_home(env) as own:
        yield BrevSsh(
            name, cli, own | {"BREV_API_KEY": key}, os.path.join(os.path.dirname(own["HOME"]), shared)
        )


@contextlib.contextmanager
def _private_home(env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Brev's CLI gets a home of its own, so the user's ~/.ssh and other leases stay untouched."""
    with processes.scratch(env, files.make_private_folder(env), "ssh-") as home:
        own = {"HOME": home, "SHELL": "/bin/sh", "DO_NOT_TRACK": "1"}
        os.mkdir(os.path.join(home, ".ssh"), 0o700)
        yield {name: env[name] for name in _INHERITED if name in env} | own
