"""Downloads and unpacks conda packages, all at once, checking each archive's SHA-256.

It runs as a script in a process of its own, so that py-rattler's memory is freed before a cluster starts:

    rattler_fetch.py LIBRARY_FOLDER CHANNEL TARGET_FOLDER PATH=SHA256...
"""

import asyncio
import os
import sys
from pathlib import Path


async def fetch(channel: str, target: Path, packages: list[str]) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    base, client = rattler.Channel(channel).base_url, rattler.Client(timeout=600)

    async def one(path: str, digest: str) -> None:
        found, _ = await download_and_extract(client, base + path, target / os.path.basename(path))
        if found.hex() != digest:
            raise ValueError(f"{path} has the SHA-256 {found.hex()}, not {digest}")

    await asyncio.gather(*(one(*package.split("=")) for package in packages))


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    code = 0
    try:
        asyncio.run(fetch(sys.argv[2], Path(sys.argv[3]), sys.argv[4:]))
    except Exception as error:
        print(error, flush=True)
        code = 3 if isinstance(error, ValueError) else 1
    os._exit(code)  # py-rattler's threads can crash an interpreter that is shutting down.
