"""The lines of the input `set`, which Helm reads as `--set`. No error quotes one: it may hold a password."""

import re
from collections.abc import Callable, Iterator, Sequence

from steadyci.core.errors import Failed
from steadyci.kwok.deploy.helm import rendered

SYNTAX = r"Write `key=value` on each line, and put a backslash before each comma in a value."
# A comma starts the next pair, unless it is escaped or inside a list in braces.
_PAIR = re.compile(r"(?:=\{(?:\\.|[^\\}])*\}|\\.|[^\\,])+")
_WORDS = {"true": True, "false": False, "null": None}
_SURELY_AN_IMAGE = re.compile(r"(?i)image\.?(?:tag|digest)?$")
_NAMED_LIKE_AN_IMAGE = re.compile(r"(?i)image|(?:tag|digest|version)$")


def check(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, 1):
        if not re.match(r"[^=\s]+=", line):
            raise Failed(f"Line {number} of the input set is not `key=value`. Write one on each line.")
        if not all("=" in pair for pair in _PAIR.findall(line)):
            raise Failed(f"Line {number} of the input set has a comma that ends its value. {SYNTAX}")


def pairs(line: str) -> Iterator[tuple[str, str | list[str]]]:
    """Yield each key without its indexes, with its value or its list of values."""
    for pair in _PAIR.findall(line):
        key, _, value = pair.partition("=")
        key = re.sub(r"\[\d+\]", "", key)
        if value.startswith("{"):
            yield key, [_unescaped(item) for item in re.split(r"(?<!\\),", value.strip("{}"))]
        else:
            yield key, _unescaped(value)


def assignments(line: str) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yield the keys that lead to each value, up to the first list, and the value as Helm types it."""
    for pair in _PAIR.findall(line):
        key, _, text = pair.partition("=")
        outside_lists, index, _ = key.partition("[")
        path = tuple(map(_unescaped, re.split(r"(?<!\\)\.", outside_lists)))
        if index or text.startswith("{"):
            yield path, [None]
        else:
            yield (
                path,
                int(text) if re.fullmatch("0|[1-9][0-9]{0,17}", text) else _WORDS.get(text.lower(), text),
            )


def earlier_images(lines: Sequence[str], render: Callable[[Sequence[str]], str]) -> dict[str, str]:
    """Return another value for each key that decides an image, to stand for the one that ran before.

    `render` gives the chart's templates with some lines of `set`, or nothing if they fail.
    """
    given = _plain_values(lines)
    if not given:
        return {}
    output = render(lines)
    if not output:  # The chart needs a cluster to render, so only the keys can tell.
        return {key: _another(value) for key, value in given.items() if _SURELY_AN_IMAGE.search(key)}
    now = rendered.images(output)
    found = {}
    for key, value in given.items():
        is_named_so = bool(_NAMED_LIKE_AN_IMAGE.search(key))
        if not (is_named_so or any(value in image for image in now.images)):
            continue
        then = rendered.images(render([*lines, f"{key}={_another(value)}"]))
        is_another_image = len(then.images) == len(now.images) and then.images != now.images
        # A tag also goes into labels. Any other key, such as a model's name, must change nothing else.
        if is_another_image and (is_named_so or then.rest == now.rest):
            found[key] = _another(value)
    return found


def _plain_values(lines: Sequence[str]) -> dict[str, str]:
    """Return the last value of each key as it is written, if it could be a part of an image's name."""
    last = {}
    for line in lines:
        for pair in _PAIR.findall(line):
            key, _, value = pair.partition("=")
            last[key] = value
    plain = {}
    for key, value in last.items():
        if re.fullmatch(r"[-\w.:/@+]*[A-Za-z0-9]", value) and value.lower() not in ("true", "false", "null"):
            plain[key] = value
    return plain


def _another(value: str) -> str:
    """Only the last character changes, so that a number, a version or a digest is still one."""
    stem, last = value[:-1], value[-1]
    if last.isdigit():
        return stem + ("2" if last == "1" else "1")
    return stem + ("b" if last == "a" else "a")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)
