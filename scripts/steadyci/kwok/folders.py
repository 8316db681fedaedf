"""Lists the YAML files of a catalogue. What cannot be listed is a fault, never an empty folder."""

import os
import re

from steadyci.core import files, yamlfile
from steadyci.core.errors import Failed, FaultList
from steadyci.core.fields import Fields

_EXTENSIONS = (".yaml", ".yml")


def stem(file_name: str) -> str | None:
    """Return the name that a YAML file gives its recipe or profile, or None for any other file."""
    name, extension = os.path.splitext(file_name)
    return name if extension.lower() in _EXTENSIONS and not name.startswith(".") else None


def is_name(text: str) -> bool:
    """Return whether text can name a file in a folder, and so cannot lead out of it."""
    return bool(text) and not text.startswith(".") and not re.search(r"[/\\\x00-\x1f]", text)


def name_input(text: str) -> str:
    if text.strip() and not is_name(text.strip()):
        raise ValueError("expected a plain name, with no slash or leading dot that could escape the root")
    return text.strip()


def criterion_input(text: str) -> str:
    name = name_input(text).lower()
    if name == "any":
        raise ValueError("expected one name, since `any` is a wildcard")
    return name


def within(path: str, folder: str) -> bool:
    """Return whether a path lies in a folder. Both must be absolute and normalised."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def entries(folder: str, root: str, faults: FaultList) -> list[os.DirEntry[str]]:
    """Return what a folder holds, by name, without hidden files. A link must lead to something inside."""
    try:
        with os.scandir(folder) as listing:
            found = sorted((item for item in listing if item.name[0] != "."), key=lambda item: item.name)
    except OSError as error:
        raise files.unreadable(folder, error) from None
    kept = []
    for entry in found:
        with faults.collect():
            if entry.is_symlink():
                _check_link(entry.path, (root, folder))
            kept.append(entry)
    return kept


def _check_link(path: str, bounds: tuple[str, ...]) -> None:
    try:
        target = os.path.realpath(path, strict=True)
    except OSError as error:
        raise files.unreadable(path, error) from None
    if not any(within(target, os.path.realpath(bound)) for bound in bounds):
        raise Failed("This link escapes the root. Replace it with the file itself.", file=path)


def yaml_files(listed: list[os.DirEntry[str]], faults: FaultList) -> dict[str, str]:
    """Return each name's path, in file-name order."""
    found: dict[str, str] = {}
    for entry in listed:
        name = stem(entry.name)
        if name in found:
            other = os.path.basename(found[name])
            faults.add(Failed(f"{other} beside it has the same name. Keep one of them.", file=entry.path))
        elif name is not None:
            found[name] = entry.path
    return found


def read(path: str) -> Fields:
    return fields(files.read_bytes(path, pipes=False), path)


def fields(data: bytes, path: str) -> Fields:
    return Fields(yamlfile.parse_mapping(data, path), path)
