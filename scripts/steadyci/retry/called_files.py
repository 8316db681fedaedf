"""Reads the shell scripts and the Makefile that a script runs, to see which servers they ask."""

import os
import re

_LARGEST = 256 * 1024
_MOST_FILES = 50


def lines(script: str, folder: str) -> list[str]:
    """Return the lines of each such file. `folder` is where the script starts."""
    found: dict[str, str] = {}
    unread = [(script, folder)]
    while unread and len(found) < _MOST_FILES:
        text, home = unread.pop()
        for path in _named_paths(text, (folder, home)):
            if path not in found and (content := _read_script(path)):
                found[path] = content
                unread.append((content, os.path.dirname(path)))
    return [line for content in found.values() for line in content.splitlines()]


def _named_paths(text: str, folders: tuple[str, ...]) -> list[str]:
    """A word such as `$DIR/smoke.sh` is tried without its variable, also beside the file that holds it."""
    words = set(re.findall(r"[\w./-]+", re.sub(r"\$\{?\w+\}?/", "", text)))
    if "make" in words:
        words.add("Makefile")
    words |= {word.lstrip("/") for word in words}
    folders += tuple(os.path.join(folders[0], name) for name in re.findall(r"\bcd +([\w./-]+)", text))
    paths = {os.path.abspath(os.path.join(folder, word)) for folder in folders for word in words}
    return sorted(filter(os.path.isfile, paths))


def _read_script(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            text = file.read(_LARGEST)
    except OSError:
        return ""
    is_script = path.endswith((".sh", ".bash", "/Makefile")) or re.match(r"#!.*sh\b", text)
    return text if is_script else ""
