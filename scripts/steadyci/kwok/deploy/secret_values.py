"""Finds the secrets in a deploy's Secrets, values and output, since an error may repeat them."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator

from steadyci.core import files, secrets
from steadyci.core.errors import Failed, Refused
from steadyci.kwok.cluster import helm_release
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy.helm import set_values
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import SECRETS, Object, as_mapping, lookup

_SHORTEST = 6  # A shorter value, such as `admin`, would also be hidden wherever it is an ordinary word.
# Server-side apply quotes a value of the wrong type, in Go's spelling and not the user's.
_QUOTED = re.compile(r"\.(?:data|stringData)\.\S+: expected string, got [^\n]*?Value:([^\n}]+)")
_VARIABLE_QUOTED = re.compile(r'env\[name="([^"]*)"\]\.value: expected string, got [^\n]*?Value:([^\n}]+)')
# Helm quotes some piece of a line that it cannot read, and any line may hold a password.
_SETTING_QUOTED = re.compile(r"failed parsing --set data: (.+)")


def in_objects(items: Iterable[object]) -> Iterator[str]:
    """Yield each value of the Secrets among these, plain and encoded. The objects may be unchecked."""
    for item in items:
        if isinstance(listed := lookup(item, "items"), list):
            yield from in_objects(listed)
        if lookup(item, "kind") != SECRETS.kind:
            continue
        for field in ("data", "stringData"):
            for key, value in as_mapping(lookup(item, field)).items():
                yield from _spellings(str(key), "" if value is None else str(value), field == "data")


def in_values_file(path: str) -> Iterator[str]:
    """Helm may quote a value before it has made any Secret. Only Helm judges the file."""
    data = b""
    try:
        data = files.read_bytes(path, 16 * files.MEGABYTE)
        found = list(secrets.in_values(kubeyaml.parse_all(data, path)))
    except Failed:
        found = list(secrets.in_text(data.decode(errors="replace")))
    return _as_yaml_quotes_them(found)


def in_settings(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        for key, value in set_values.pairs(line):
            yield from _as_yaml_quotes_them(secrets.in_values(value, key))


def _as_yaml_quotes_them(values: Iterable[str]) -> Iterator[str]:
    for value in values:
        yield value
        yield value.lstrip("*&!")  # YAML's errors leave out such a first sign.


def in_output(output: bytes) -> list[str]:
    text = output.decode(errors="replace")
    variables = [value for name, value in _VARIABLE_QUOTED.findall(text) if secrets.is_secret(name, value)]
    return [*_QUOTED.findall(text), *variables, *_SETTING_QUOTED.findall(text), *secrets.in_text(text)]


class StoredSecrets:
    """Helm stores a release before it applies any of it, so even a Secret that was refused is found."""

    def __init__(self, cluster: Cluster, hide: Callable[[str], object]) -> None:
        self._cluster = cluster
        self._hide = hide
        self._read: set[str] = set()

    def hide_new(self) -> None:
        with contextlib.suppress(Refused):  # A credential that may not list Secrets has made none.
            for secret in self._cluster.inventory.made_since(self._cluster.api.items(SECRETS)):
                if (version := secret["metadata"]["resourceVersion"]) not in self._read:
                    self._read.add(version)
                    for value in in_objects(_held_by(secret)):
                        self._hide(value)


def _held_by(secret: Object) -> Iterator[object]:
    if secret.get("type") != helm_release.TYPE:
        yield secret
        return
    for path, text in helm_release.rendered(secret, all_hooks=True):
        if re.search(r"kind\W+Secret\b", text):
            with contextlib.suppress(Failed):
                yield from kubeyaml.parse_all(text.encode(), path)


def _spellings(key: str, value: str, is_encoded: bool) -> list[str]:
    plain = value
    with contextlib.suppress(ValueError):
        plain = base64.b64decode(value, validate=True).decode() if is_encoded else value
    if len(plain) < _SHORTEST and not secrets.is_secret(key, plain):
        return []
    return [value, plain, json.dumps(plain)[1:-1], base64.b64encode(plain.encode(errors="replace")).decode()]
