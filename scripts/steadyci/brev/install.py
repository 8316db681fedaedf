"""Fetches Brev's own CLI, pinned by checksum."""

import hashlib
import io
import os
import re
import tarfile
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from steadyci.core import files, pins
from steadyci.core.clock import Clock
from steadyci.core.errors import Dependency, Failed, Refused
from steadyci.core.http import Http, origin
from steadyci.core.retry import Policy

VERSION: str = pins.load()["brev-cli"]["version"]
RELEASES = "https://github.com/brevdev/brev-cli/releases/download"
_CHECKSUMS = pins.load()["brev-cli"]["checksums"]
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_LIMIT = 256 * files.MEGABYTE


class CliRelease(NamedTuple):
    url: str
    sha256: str


def parse_version(text: str) -> str:
    found = re.fullmatch(r"v?([0-9]+)\.([0-9]+)\.([0-9]+)", text.strip())
    if not found:
        raise ValueError(f"expected a version such as {VERSION}")
    if tuple(map(int, found.groups())) < (0, 6, 335):
        raise ValueError("expected 0.6.335 or later, as earlier releases may ignore BREV_API_KEY")
    return ".".join(found.groups())


def parse_sha256(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch(r"(?:[0-9a-f]{64})?", digest):
        raise ValueError("expected 64 hexadecimal digits")
    return digest


def parse_url(text: str) -> str:
    if text.strip():
        origin(text.strip())
    return text.strip()


def release(version: str, sha256: str, url: str, system: str, machine: str) -> CliRelease:
    name = f"brev-cli_{version}_{system.lower()}_{_ARCHITECTURES.get(machine, machine)}"
    if not sha256 and name not in _CHECKSUMS:
        raise Failed(
            f"No checksum is pinned for {name}.tar.gz. Set cli-sha256 to its line in "
            f"{RELEASES}/v{version}/brev-cli_{version}_checksums.txt."
        )
    return CliRelease(url or f"{RELEASES}/v{version}/{name}.tar.gz", sha256 or _CHECKSUMS[name])


def install(wanted: CliRelease, env: Mapping[str, str], clock: Clock, policy: Policy) -> str:
    """Return the path of `brev`, which stands alone in its folder. It is fetched once a job."""
    path = os.path.join(files.private_folder(env), f"brev-{wanted.sha256[:16]}", "brev")
    if os.access(path, os.X_OK):
        return path
    name = f"The download of Brev's CLI from {origin(wanted.url).host}"
    http = Http(wanted.url, name, Dependency.DOWNLOAD, env=env, clock=clock, timeout=300)
    try:
        archive = policy.run(lambda: http.check(http.send("GET", "", limit=_LIMIT)).body)
    except Refused as error:
        raise Failed(f"{error} Check cli-version and cli-url.") from None
    digest = hashlib.sha256(archive).hexdigest()
    if digest != wanted.sha256:
        raise Failed(
            f"{name} has the SHA-256 {digest}, not {wanted.sha256}. Nothing was installed. "
            "Check cli-version, cli-url and cli-sha256."
        )
    files.write_atomic(path, _program(archive), 0o755)
    return path


def _program(archive: bytes) -> bytes:
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in tar:
                is_program = member.name in ("brev", "./brev") and member.isfile()
                if is_program and (file := tar.extractfile(member)):
                    return file.read()
    except (tarfile.TarError, EOFError, zlib.error):
        pass
    raise Failed("The download is not a tar archive with `brev` at its root. Check cli-url.")
