"""Typed access to a YAML mapping, with errors that name the file, the line and the field."""

import re
from collections.abc import Collection
from typing import Any

from steadyci.core.errors import Failed, FaultList
from steadyci.core.text import nearest
from steadyci.core.yamlfile import Map, describe, read_mapping


class Fields:
    def __init__(self, data: Map, path: str, prefix: str = "") -> None:
        self.data = data
        self.path = path
        self.prefix = prefix

    @classmethod
    def read(cls, path: str) -> "Fields":
        return cls(read_mapping(path), path)

    def fault(self, key: object, message: str) -> Failed:
        """`message` continues a sentence that starts with the field's name."""
        return Failed(f"{self.prefix}{key} {message}", file=self.path, line=self.data.line_of(key))

    def version(self, newest: int) -> int:
        """Return the version of a file that users write, which lies between 1 and `newest`."""
        written = self.data.get("version")
        readable = [str(number) for number in range(1, newest + 1)]
        if str(written) in readable:
            return int(str(written))
        if type(written) is int and written > newest:
            raise self.fault("version", f"is {written}, and this steadyci reads {newest}. Upgrade steadyci.")
        fix = "Add" if written is None else "Write"
        raise self.fault("version", f"must be {' or '.join(readable)}. {fix} `version: {newest}`.")

    def check_keys(
        self, known: Collection[str], *, alike: float | None = None, others: Collection[str] = ()
    ) -> None:
        """Raise a fault for each key that is not known. A misspelt key would otherwise read as unset.

        A format of someone else's has more keys than we know. There `alike` says how much a key must
        resemble a known one, from 0 to 1, to be taken for a slip. The rest are let through, and so are
        `others`, which are known to be no slips.
        """
        faults = FaultList()
        for key in self.data:
            if key in known or key in others:
                continue
            spellings = {_letters(name): name for name in known}
            meant = nearest(_letters(str(key)), spellings, cutoff=alike or 0.6)
            if meant:
                faults.add(self.fault(key, f"is not a known key. Did you mean {spellings[meant[0]]!r}?"))
            elif alike is None:
                faults.add(self.fault(key, f"is not a known key. Use {', '.join(known)}."))
        faults.raise_any()

    def section(self, key: str) -> "Fields":
        """Return a nested mapping, which is empty when absent."""
        value = self.data.get(key)
        if value is None:
            value = Map(self.data.line_of(key))
        if not isinstance(value, Map):
            raise self.fault(key, f"must be a mapping, not {describe(value)}. Indent its keys under it.")
        return Fields(value, self.path, f"{self.prefix}{key}.")

    def sections(self, key: str) -> list["Fields"]:
        """Return a list of mappings, which is empty when absent."""
        return [
            Fields(item, self.path, f"{self.prefix}{key}[{index}].")
            for index, item in enumerate(self._list(key, Map, "mappings"))
        ]

    def text(self, key: str) -> str:
        """Return stripped text, which is empty when absent."""
        value = self.data.get(key)
        if value is not None and not isinstance(value, str):
            raise self.fault(key, f"must be a string, not {describe(value)}. Write one value, in quotes.")
        return (value or "").strip()

    def texts(self, key: str) -> list[str]:
        return [item.strip() for item in self._list(key, str, "strings")]

    def _list(self, key: str, kind: type, plural: str) -> list[Any]:
        value = self.data.get(key)
        if value is None:
            return []
        if not isinstance(value, list):
            raise self.fault(key, f"must be a list, not {describe(value)}. Start each item with `- `.")
        for item in value:
            if not isinstance(item, kind):
                raise self.fault(key, f"must list only {plural}, but holds {describe(item)}. Correct it.")
        return value


def _letters(key: str) -> str:
    """Return what `stall-after`, `stall_after` and `stallAfter` have in common."""
    return re.sub(r"[\s_-]", "", key.lower())
