"""Pins other versions of the programs that steadyci fetches, in scripts/steadyci/core/pins.json.

    python tools/refresh_pins.py kubernetes-server=1.34.3 kubernetes-client=1.34.3 brev-cli=0.6.335

A conda-forge package with no version gets its newest. Each is downloaded, so that its checksums are those of
real files. Brev's older checksums stay, because a workflow may name their version.
"""

import argparse
import asyncio
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import rattler
import requests
from rattler.package_streaming import download_and_extract

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))

from steadyci.brev import install
from steadyci.core import files, pins


async def conda_pin(channel: str, spec: str, programs: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        gateway = rattler.Gateway(cache_dir=Path(folder, "cache"))
        (records,) = await gateway.query([rattler.Channel(channel)], ["linux-64"], [spec], recursive=False)
        if not records:
            raise ValueError(f"{channel} has no {spec} for linux-64")
        record = max(records, key=lambda record: (record.version, record.build_number))
        digest, _ = await download_and_extract(rattler.Client(timeout=600), record.url, Path(folder, "files"))
        if digest != record.sha256:
            raise ValueError(f"{record.file_name} differs from the checksum in its channel's index")
        contents = {name: Path(folder, "files/bin", name).read_bytes() for name in programs}
    return {
        "version": str(record.version),
        "build": str(record.build),
        "extension": ".conda" if record.file_name.endswith(".conda") else ".tar.bz2",
        "sha256": digest.hex(),
        "programs": {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()},
    }


def brev_checksums(releases: str, version: str) -> dict[str, str]:
    reply = requests.get(f"{releases}/v{version}/brev-cli_{version}_checksums.txt", timeout=60)
    reply.raise_for_status()
    listed = {name: digest for digest, name in map(str.split, reply.text.splitlines())}
    names = (f"brev-cli_{version}_linux_{arch}" for arch in ("amd64", "arm64"))
    return {name: install.parse_sha256(listed[f"{name}.tar.gz"]) for name in names}


def refresh(options: argparse.Namespace) -> None:
    pinned = files.read_json(options.file)
    packages, brev = pinned["conda-forge"], pinned["brev-cli"]
    for spec in options.programs:
        name, _, version = spec.partition("=")
        if name == "brev-cli":
            brev["version"] = install.parse_version(version)
            brev["checksums"] |= brev_checksums(options.brev_releases, brev["version"])
        elif name in packages:
            packages[name] = asyncio.run(conda_pin(options.channel, spec, list(packages[name]["programs"])))
        else:
            raise ValueError(f"{name} is not pinned. Use brev-cli, {', '.join(packages)}")
    files.write_json(options.file, pinned)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="NAME[=VERSION]")
    parser.add_argument("--file", default=pins.PATH)
    parser.add_argument("--channel", default=os.environ.get("STEADYCI_CONDA_CHANNEL") or "conda-forge")
    parser.add_argument("--brev-releases", default=install.RELEASES)
    code = 0
    try:
        refresh(parser.parse_args())
    except Exception as error:  # py-rattler's errors share no base class.
        print(f"Nothing was changed: {error}", file=sys.stderr, flush=True)
        code = 1
    os._exit(code)  # py-rattler's threads can crash an interpreter that is shutting down.
