"""The versions and checksums of the programs that we fetch. tools/refresh_pins.py writes their file."""

import os
from typing import Any

from steadyci.core import files

PATH = os.path.join(os.path.dirname(__file__), "pins.json")


def load() -> Any:
    return files.read_json(PATH)


def kubernetes_version() -> str:
    return str(load()["conda-forge"]["kubernetes-server"]["version"])
