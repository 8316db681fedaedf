"""The SHA-256 of a file of any size."""

import hashlib
from typing import IO

from steadyci.core.files import MEGABYTE


def of_path(path: str) -> str:
    with open(path, "rb") as file:
        return of_file(file)


def of_file(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(MEGABYTE):
        digest.update(chunk)
    return digest.hexdigest()
