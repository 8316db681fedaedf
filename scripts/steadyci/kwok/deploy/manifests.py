"""Deploys the user's manifests, each object after what it depends on."""

import itertools
import json
import os
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from steadyci.core import files, yamlfile
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map
from steadyci.kwok import chart, kustomizations
from steadyci.kwok.deploy import definitions, kustomize, secret_values
from steadyci.kwok.deploy.applier import DEFINITION, Manifest
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import PODS, WORKLOADS, Kind
from steadyci.kwok.model import DeployKind

_EXTENSIONS = (".yaml", ".yml", ".json")
_LIMIT = 64 * files.MEGABYTE
_ORDER = {
    "Namespace": -2,
    DEFINITION: -1,
    **{resource.kind: 1 for resource in (*WORKLOADS, PODS)},
    **dict.fromkeys(("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"), 2),
}


class Manifests(NamedTuple):
    objects: Sequence[Manifest]
    kind: DeployKind = "manifests"

    def custom_kinds(self) -> Set[Kind]:
        return definitions.used_by(self.objects)

    def deploy(self, target: Target) -> None:
        target.hide(secret_values.in_objects(manifest.body for manifest in self.objects))
        target.define_kinds(self.objects)
        target.apply(self.objects)


def read(places: Sequence[str], tools: Tools) -> list[Manifest]:
    """Each is a file, a folder or the address of a kustomization. They are returned in the order to apply."""
    found: list[Manifest] = []
    for place in places:
        held = list(_built(place, tools) if chart.is_remote(place) else _under(place, tools))
        if not held:  # A render that failed leaves such a file.
            raise Failed("It holds no objects, so there is no pod in it to test. Add them.", file=place)
        found += held
    return sorted(found, key=rank)


def rank(manifest: Manifest) -> int:
    return _ORDER.get(manifest.body["kind"], 0)


def _under(place: str, tools: Tools) -> Iterator[Manifest]:
    sources = _without_bases(list(_sources(place)))
    overlays = [source for source in sources if os.path.isdir(source)]
    for first, second in itertools.combinations(overlays, 2):
        shared = kustomizations.named_by(first) & kustomizations.named_by(second)
        if any(map(kustomizations.folder_of, shared)):
            message = f"{first} and {second} are overlays of one base. Name the one to test, or list each."
            raise Failed(message, file=place)
    for path in sources:
        if path in overlays:
            yield from _built(path, tools)
        else:
            data = files.read_bytes(path, _LIMIT, pipes=False)
            yield from _in_documents(kubeyaml.parse_as_kubectl(data, path), path)


def _without_bases(sources: list[str]) -> list[str]:
    """What a kustomization takes in, such as its base, is not deployed a second time."""
    taken_in: set[str] = set()
    for folder in filter(os.path.isdir, sources):
        taken_in |= kustomizations.named_by(folder) - {os.path.realpath(folder)}
    return [source for source in sources if os.path.realpath(source) not in taken_in] or sources


def _built(source: str, tools: Tools) -> list[Manifest]:
    """The lines of kustomize's output are not the user's, so no message names one."""
    try:
        output = kustomize.build(source, tools).encode()
        return [manifest._replace(line=0) for manifest in parse(output, source)]
    except Failed as fault:
        raise Failed(fault.message, file=source) from None


def _sources(place: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield files, and the folders of kustomizations."""
    if (folder := kustomizations.folder_of(place)) or not os.path.isdir(place):
        yield folder or place
        return
    if os.path.realpath(place) in above:
        raise Failed("This link leads back to a folder above it. Remove it.", file=place)
    if os.path.exists(os.path.join(place, "Chart.yaml")):
        raise Failed("This is a Helm chart. Give it as the input chart.", file=place)
    try:
        names = sorted(name for name in os.listdir(place) if name[0] != ".")
    except OSError as error:
        raise files.unreadable(place, error) from None
    for path in (os.path.join(place, name) for name in names):
        if os.path.isdir(path) or path.lower().endswith(_EXTENSIONS):
            yield from _sources(path, (*above, os.path.realpath(place)))


def parse(data: bytes, path: str) -> Iterator[Manifest]:
    yield from _in_documents(kubeyaml.parse_all(data, path), path)


def _in_documents(documents: Sequence[object], path: str) -> Iterator[Manifest]:
    for document in documents:
        if not isinstance(document, Map):
            raise Failed(f"Expected a Kubernetes object, not {yamlfile.describe(document)}.", file=path)
        if document:
            yield from _unpack(Fields(document, path))


def _unpack(fields: Fields) -> Iterator[Manifest]:
    for key in ("apiVersion", "kind"):
        if not fields.text(key):
            raise fields.fault(key, "is missing. Add it, or keep this file out of manifests.")
    if fields.text("kind").endswith("List") and "items" in fields.data:
        for item in fields.sections("items"):
            yield from _unpack(item)
        return
    if fields.text("apiVersion").startswith("kustomize.config.k8s.io/"):
        raise fields.fault(
            "kind", "is for kustomize, which reads only a file called kustomization.yaml. Rename it."
        )
    metadata = fields.section("metadata")
    metadata.text("namespace")
    if not (metadata.text("name") or metadata.text("generateName")):
        raise metadata.fault("name", "is missing. Add it.")
    try:
        body = json.loads(json.dumps(fields.data, allow_nan=False))
    except ValueError:
        message = "This object holds .inf or .nan, which Kubernetes cannot store. Quote it."
        raise Failed(message, file=fields.path, line=fields.data.line) from None
    yield Manifest(body, fields.path, fields.data.line)
