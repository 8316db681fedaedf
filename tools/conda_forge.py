"""Gets the tests' programs from conda-forge with py-rattler, so that `./check` needs no conda.

conda_forge.py create FOLDER SPEC...   makes an environment
conda_forge.py mirror FOLDER           copies the packages that kwok-test pins, for tests with no network
conda_forge.py pinned                  prints those packages, each with its version
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.package_streaming import download_to_path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))

from steadyci.kwok.cluster import programs

CHANNEL = rattler.Channel(os.environ.get("STEADYCI_CONDA_CHANNEL") or "conda-forge")


async def create(folder: Path, specs: list[str]) -> None:
    cache = folder.with_name("conda-cache")
    gateway = rattler.Gateway(cache_dir=cache / "repodata")
    records = await rattler.solve([CHANNEL], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)


async def mirror(folder: Path) -> None:
    (folder / "linux-64").mkdir(parents=True, exist_ok=True)
    client = rattler.Client.default_client()
    paths = [f"linux-64/{package.file_name}" for package in programs.PINNED]
    await asyncio.gather(
        *(download_to_path(client, CHANNEL.base_url + path, folder / path) for path in paths)
    )


if __name__ == "__main__":
    if sys.argv[1] == "pinned":
        print(*(package.spec.rpartition("=")[0] for package in programs.PINNED))
        sys.exit()
    verb, target = sys.argv[1], Path(sys.argv[2])
    asyncio.run(create(target, sys.argv[3:]) if verb == "create" else mirror(target))
    os._exit(0)  # py-rattler's threads can crash an interpreter that is shutting down.
