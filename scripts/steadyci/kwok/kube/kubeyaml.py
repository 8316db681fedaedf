"""YAML as Kubernetes' tools read it, which differs from PyYAML in a few scalars and in duplicate keys."""

import codecs
import json
import math
import re
from typing import Any

import yaml

from steadyci.core import files, yamlfile
from steadyci.core.errors import Failed
from steadyci.core.yamlfile import TAG, Map

_WORDS: dict[str, Any] = {
    spelt: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelt in (word, word.title(), word.upper())
}
_WORDS |= {"": None, **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)}
_WORDS |= {f"{sign}.{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 300
_JSON_START = re.compile(r"\s*(?=\{)")
_CUT_WRONGLY = re.compile(rb"(?m)^(---[ \t]*[^#\s]|%(YAML|TAG) )")
# JSON spells an emoji as two escapes, which YAML does not allow. A doubled backslash starts no escape.
_ESCAPE_PAIR = re.compile(rb"\\\\|(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))")


class _KubernetesBuilder(yamlfile.Builder):
    """Reads as kubectl does, since charts rely on it: the last duplicate key wins, and `12:30` is text."""

    def repeated_key(self, event: Any, key: object, first_line: int) -> None:
        pass

    def mapping(self, start: Any, depth: int) -> Map:
        found = super().mapping(start, depth)
        if None in found:
            raise Failed("A key is null. Quote it.", file=self.path, line=found.line_of(None))
        return found

    def scalar(self, event: Any) -> Any:
        if event.tag == TAG + "binary":
            return super().scalar(event).decode(errors="replace")
        if event.tag is None and not event.style:
            return _plain(event.value)
        if event.tag and not event.tag.startswith(TAG):
            return event.value
        return super().scalar(event)


def _plain(text: str) -> Any:
    """These are the rules of go-yaml 2, in kubernetes-sigs/yaml goyaml.v2/resolve.go."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > _LONGEST_NUMBER:
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch("[-+]?0[0-7]+", digits) else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # Helm prints a million as 1e+06: https://github.com/helm/helm/issues/12195
        return int(number) if number.is_integer() else number
    return text


def parse_all(data: bytes, path: str, dialect: type[yamlfile.Builder] = _KubernetesBuilder) -> list[Any]:
    if _looks_like_json(data):
        data = _ESCAPE_PAIR.sub(_unescaped, data)
    return yamlfile.parse_all(data, path, dialect)


def parse_with_repeated_keys(data: bytes, path: str) -> tuple[list[Any], list[str]]:
    """Also return the keys that some mapping has twice."""
    repeated: dict[str, None] = {}

    class NotingBuilder(_KubernetesBuilder):
        def repeated_key(self, event: Any, key: object, first_line: int) -> None:
            spelt = str(getattr(event, "value", key))
            # To kustomize, `on` and `yes` are two words.
            if not isinstance(key, bool) or spelt.encode() in data.splitlines()[first_line - 1]:
                repeated[spelt] = None

    return parse_all(data, path, NotingBuilder), list(repeated)


def _looks_like_json(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def _unescaped(found: re.Match[bytes]) -> bytes:
    if not found[1]:
        return found[0]
    character: str = json.loads(b'"' + found[1] + b'"')
    return character.encode()


def as_json(value: object) -> bytes:
    """Return JSON that a reader of YAML takes too."""
    return _ESCAPE_PAIR.sub(_unescaped, json.dumps(value).encode())


def parse_as_kubectl(data: bytes, path: str) -> list[Any]:
    """kubectl cuts a file up before it reads any YAML: between JSON objects, or at each line of `---`."""
    if _looks_like_json(data) and (objects := _json_objects(files.decode(data, path))):
        # As the items of one list, they are read in one pass and keep their line numbers.
        listed = _ESCAPE_PAIR.sub(_unescaped, f"[{','.join(objects)}]".encode())
        (documents,) = yamlfile.parse_all(listed, path, _KubernetesBuilder)
        return list(documents)
    if found := _CUT_WRONGLY.search(data.removeprefix(codecs.BOM_UTF8)):
        message = "kubectl takes no YAML directive, and nothing but a comment after `---`. Correct this line."
        raise Failed(message, file=path, line=found.string.count(b"\n", 0, found.start()) + 1)
    return parse_all(data, path)


def _json_objects(text: str) -> list[str]:
    """Return each with the space before it, or nothing unless the whole text is a stream of JSON objects."""
    objects, position = [], 0
    decoder = json.JSONDecoder()
    while start := _JSON_START.match(text, position):
        try:
            _, end = decoder.raw_decode(text, start.end())
        except (ValueError, RecursionError):
            return []
        objects.append(text[position:end])
        position = end
    return [] if text[position:].strip() else objects


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Go reads some as a boolean or a number, where PyYAML sees text and would not quote them.
        risky = not isinstance(_plain(data), str)
        return self.represent_scalar(TAG + "str", data, style='"' if risky else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(*documents: object) -> str:
    """Return plain values as YAML that Kubernetes' tools read the same way."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False)
