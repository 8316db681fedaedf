"""Placeholders such as `${CLUSTER}`, which envsubst or Flux fills in before the real tool reads a file.

YAML takes no brace inside `{...}` or `[...]`, so each is respelled as `$<CLUSTER>` before the file is parsed.
"""

import re
from collections.abc import Iterator, Sequence

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map

FILL_IN = "Fill it in first, as `envsubst < FILE > filled.yaml` does, and give that file to cluster."
_WRITTEN = re.compile(rb"\$(?:\{([A-Za-z_][-\w.:=/]{0,200})\}|([A-Za-z_]\w{0,200}))")
_MARKED = re.compile(r"\$<([-\w.:=/]+)>")


def marked(data: bytes) -> bytes:
    return _WRITTEN.sub(rb"$<\1\2>", data)


def first_in(value: object) -> str:
    """Return the first one in a value of any type, as envsubst spells it, or nothing."""
    found = _MARKED.search(str(value))
    return shown(found[0]) if found else ""


def shown(text: str) -> str:
    return _MARKED.sub(r"${\1}", text)


def stand_in(text: str) -> str:
    """Return the text with a word in each one's place, which is legal in a label's value."""
    if not first_in(text):
        return text
    worded = _MARKED.sub(lambda found: re.sub("[^A-Za-z0-9]+", "-", found[1]).strip("-") or "x", text)
    return worded[:63].strip("-_.")


def pattern(text: str) -> str:
    """Return a regular expression for all that the text may become."""
    fixed_parts = _MARKED.split(text)[::2]
    return ".*".join(map(re.escape, fixed_parts))


def explained(fault: Failed, documents: Sequence[Fields]) -> Failed:
    """A field's fault starts with its name and quotes its value. A placeholder there is the real cause."""
    placeholder = first_in(fault.message)
    if not placeholder and "not text" in fault.message:  # It stands for a whole list or mapping.
        in_file = [document.data for document in documents if document.path == fault.file]
        placeholder = first_in(list(_texts_on(fault.line, in_file)))
    if not placeholder:
        return fault
    field = shown(fault.message.split()[0])
    said = f"{field} holds the placeholder {placeholder}, whose value decides where pods fit. {FILL_IN}"
    return Failed(said, file=fault.file, line=fault.line)


def _texts_on(line: int | None, value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts_on(line, item)
    elif isinstance(value, Map):
        for key, item in value.items():
            if isinstance(item, str) and value.line_of(key) == line:
                yield item
            yield from _texts_on(line, item)
