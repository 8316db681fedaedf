"""The `changed-files` list, as git, another action or a person writes it."""

import codecs
import json
import os
import re

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.folders import within

_MOST_WORDS = 6  # In a list that spaces separate, one name may hold this many words.


class Unreadable(Failed):
    """A line is neither a path nor a list of paths, so the change is unknown."""


def read(path: str, root: str) -> list[str]:
    """Return absolute paths. A name may be relative to the root, or to a folder above it."""
    text = files.read_text(path, 64 * files.MEGABYTE)
    if text.lstrip().startswith(("[\n", '["', '[\\"')) and not text.rstrip().endswith("]"):
        raise Unreadable("This JSON list is cut short.", file=path)
    places, found = _Places(root), []
    for number, line in enumerate(re.split(r"\r\n|[\r\n\0]", text), 1):
        names = _names(line.strip(), places)
        if names is None:
            raise Unreadable("This line is neither a path nor a list of paths.", file=path, line=number)
        found += [place for name in names for place in places.of(name)]
    return list(dict.fromkeys(found))


class _Places:
    def __init__(self, root: str) -> None:
        self._above = [os.path.realpath(root)]
        while self._above[-1] != os.path.dirname(self._above[-1]):
            self._above.append(os.path.dirname(self._above[-1]))

    def exists(self, name: str) -> bool:
        return any(os.path.lexists(os.path.join(folder, name)) for folder in self._above)

    def of(self, name: str) -> list[str]:
        """Return each place that a name can mean."""
        top, (first, *others) = (
            self._above[0],
            (os.path.normpath(os.path.join(folder, name)) for folder in self._above),
        )
        found = [first, *(place for place in others if within(place, top))]
        if not within(first, top) or not os.path.lexists(first):
            found += [place for place in others if os.path.lexists(place)]
        return found


def _names(line: str, places: _Places) -> list[str] | None:
    """Return every name that a line can mean, or None if it makes no sense."""
    if line in ("", "[", "]", "[]"):
        return []
    if places.exists(whole := _unquote(line)):
        return [whole]
    if re.match(r"[ACDMRTU]\d*\t", line):  # `git diff --name-status` writes these.
        return [_unquote(name) for name in line.split("\t")[1:]]
    if re.fullmatch(r"[ACDMRTU]\d*", line):  # With -z, it writes the status apart from the names.
        return []
    if status := re.fullmatch(r"(?:[ACDMRTU]{1,2}|\?\?|!!) {1,2}(\S.*)", line):  # `git status --porcelain`.
        return [_unquote(name) for name in status[1].split(" -> ")]
    if line.startswith(("[", '"', "'")):  # Some actions escape the quotes of their JSON.
        quoted = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
        text = line.replace('\\"', '"') if line.startswith('[\\"') else line
        if not re.sub(quoted, "", text).strip("[], \t"):
            return [_unquote_item(name) for name in re.findall(quoted, text)]
    return _split(whole, places)


def _split(line: str, places: _Places) -> list[str] | None:
    """A deleted file cannot be looked up, so a word also counts as a name when it looks like one."""
    if re.search(r'[\x00-\x08\x0b-\x1f|<>{}*"]|: |^\[', line):
        return None
    words = list(re.finditer(r"[^\s,;]+", line))
    if len(words) == 1:
        return [line, words[0][0]]
    names, explained = [line], set()
    for first, word in enumerate(words):
        for last in range(first, min(first + _MOST_WORDS, len(words))):
            name = line[word.start() : words[last].end()]
            # A word with a slash starts a name, and one with an extension ends it.
            starts = first == last or ("/" in word[0] and "/" not in name[len(word[0]) :])
            if places.exists(name) or (
                starts and re.search(r"\.\w+$" if first < last else r"/|\.\w+$", name)
            ):
                names.append(name)
                explained |= set(range(first, last + 1))
    return names if len(explained) == len(words) else None


def _unquote_item(item: str) -> str:
    if item[0] == "'":
        return item[1:-1]
    try:
        return str(json.loads(item))
    except ValueError:  # Git's octal escapes are not JSON.
        return _unquote(item)


def _unquote(name: str) -> str:
    """Git quotes a name that is not ASCII, and writes its bytes in octal."""
    if re.fullmatch(r'"(?:[^"\\]|\\.)*"', name):
        if re.fullmatch(r'(?:[^\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*', name[1:-1]):
            return os.fsdecode(codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1"))
        name = name[1:-1]
    return name.replace("\\", "/")
