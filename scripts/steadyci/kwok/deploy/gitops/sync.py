"""One HelmRelease, Flux Kustomization or Application: its fields, and the ways that following it ends."""

from enum import IntEnum
from typing import Any, NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map, describe
from steadyci.kwok import facts, syncs
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.kube.objects import Object

_ALIKE = 0.8  # A key that resembles a known one this much is a slip, and not a field of a later version.


class ObjectKey(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, item: Object) -> "ObjectKey":
        metadata = item["metadata"]
        name = metadata.get("name") or metadata["generateName"]
        return cls(*syncs.kind_of(item), metadata.get("namespace") or "", name)

    @property
    def reference(self) -> str:
        """A doubt and the input `assume` know the object by this."""
        return f"{self.kind}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Lack(IntEnum):
    """What a sync may wait for. If all wait, the one that loses least by going on without it is first."""

    OPTIONAL_OBJECT = 1
    DEPENDENCY = 2
    SOME_VALUES = 3
    KINDS = 4
    RENDER = 5
    OBJECT = 6
    CLUSTER = 7
    NAMESPACE = 8


class MustWait(Exception):
    """Another sync may yet make what this one lacks. The controllers try again too.

    Without a `lack` it waits for a sync that it depends on, and never gives up.
    """

    def __init__(self, lack: Lack | None) -> None:
        self.lack = lack


class NotFollowed(Exception):
    """We cannot tell what the sync deploys. The message continues "because"."""


class Sync:
    """`depth` counts the syncs that led to this one."""

    def __init__(self, manifest: Manifest, depth: int) -> None:
        self.manifest = manifest
        self.depth = depth
        self.key = ObjectKey.of(manifest.body)
        self.given_up: set[Lack] = set()

    @property
    def spec(self) -> Fields:
        return fields_of(self.manifest.body).section("spec")

    def wait_for(self, lack: Lack) -> None:
        """Return only if nothing else is left that could bring it."""
        if lack not in self.given_up:
            raise MustWait(lack)


def fields_of(item: Object, prefix: str = "") -> Fields:
    """Its faults name no file, since the sync that met them does."""
    return Fields(_with_maps(item), "", prefix)


def _with_maps(value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:  # No program takes one in an argument.
        raise Failed("One of its fields holds a zero byte. Remove it.")
    if isinstance(value, list):
        return [_with_maps(item) for item in value]
    if not isinstance(value, dict):
        return value
    mapping = Map()
    mapping.update((key, _with_maps(inner)) for key, inner in value.items())
    return mapping


def refuse_slips(fields: Fields, part: str) -> None:
    """The controllers' definitions are seldom in the deploy, and a misspelt key would read as unset."""
    fields.check_keys(facts.load("sync_fields")[part], alike=_ALIKE)


def required(fields: Fields, key: str) -> str:
    if not fields.text(key):
        raise fields.fault(key, "is missing. Add it.")
    return fields.text(key)


def flag(fields: Fields, key: str) -> bool:
    value = fields.data.get(key)
    if value is not None and not isinstance(value, bool):
        raise fields.fault(key, f"must be true or false, not {describe(value)}. Write it without quotes.")
    return bool(value)


def verbatim(fields: Fields, key: str) -> str:
    """Return text with the space around it."""
    fields.text(key)
    return str(fields.data.get(key) or "")


def text_mapping(fields: Fields, key: str) -> dict[str, str]:
    section = fields.section(key)
    return {name: verbatim(section, name) for name in section.data}
