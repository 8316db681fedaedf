"""Checks each document of a render once, however many variants give it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from steadyci.core.errors import Failed
from steadyci.kwok.charts.faults import Flaw, RenderFault
from steadyci.kwok.charts.trying import dry_runs
from steadyci.kwok.charts.trying.dry_runs import DryRun, Objection
from steadyci.kwok.charts.trying.served import ServedKinds
from steadyci.kwok.deploy.helm import rendered
from steadyci.kwok.deploy.helm.rendered import Rendered
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import (
    Kind,
    Object,
    Resource,
    as_list,
    as_mapping,
    lookup,
    mappings_in,
)

_POD_TEMPLATES = Resource("v1", "PodTemplate", "podtemplates")
_ONLY_SERVER_SIDE = (Flaw.NULL, Flaw.ENTRY_TWICE)


class CheckedObject(NamedTuple):
    """`item` is as the server would store it if `is_accepted`, and otherwise as it was written."""

    template: str
    item: Object
    is_accepted: bool


class CheckedDocument(NamedTuple):
    faults: Sequence[RenderFault]
    objects: Sequence[CheckedObject]


class Documents:
    """`namespace` is the release's. `unchecked` gathers the kinds that the server could not judge."""

    def __init__(self, served: ServedKinds, namespace: str, *, is_server_side: bool) -> None:
        self._served = served
        self._namespace = namespace
        self._is_server_side = is_server_side
        self._checked: dict[Rendered, CheckedDocument] = {}
        self.unchecked: set[str] = set()

    def check(self, output: str) -> list[CheckedDocument]:
        """`output` is what `helm template` prints."""
        documents = [part._replace(path=part.path.partition("/")[2]) for part in rendered.split(output)]
        new = {part: _read(part) for part in documents if part not in self._checked}
        self._served.define(item for items, _ in new.values() for item in items)
        for part, (items, repeated_keys) in new.items():
            self._checked[part] = self._check(part, items, repeated_keys)
        return [self._checked[part] for part in documents]

    def _check(
        self, document: Rendered, items: Sequence[Object], repeated_keys: Sequence[str]
    ) -> CheckedDocument:
        """A dependency's objects are not this chart's work, but the chart's own may refer to them."""
        faults: list[RenderFault] = []
        objects = []
        for item in items:
            stored: Object = {}
            if document.path.startswith("templates/"):
                objections, stored, _ = self._judge(item)
                faults += self._faults(document.path, item, objections)
            if isinstance(item.get("kind"), str) and isinstance(lookup(item, "metadata.name"), str):
                objects.append(
                    CheckedObject(document.path, self._at_home(stored or item, item), bool(stored))
                )
        if document.path.startswith("templates/"):
            for key in repeated_keys:
                said = f"writes the key {key} twice in one mapping"
                faults.append(RenderFault(Flaw.KEY_TWICE, document.path, key, said, key))
        return CheckedDocument(faults, objects)

    def _judge(self, item: Object) -> DryRun:
        kind = Kind(item.get("apiVersion", ""), item.get("kind", ""))
        if not all(isinstance(word, str) and word for word in kind):
            return DryRun([Objection(Flaw.INVALID_YAML, "", "no apiVersion or no kind")], {})
        if resource := self._served.resource(kind):
            result = dry_runs.run(self._served.api, resource, self._placed(item, resource))
            if result.is_unjudged:
                self.unchecked.add(kind.name)
            return result
        if self._served.is_built_in(kind):
            said = f"the apiVersion {kind.api_version}, in which Kubernetes serves no such kind"
            return DryRun([Objection(Flaw.NOT_SERVED, kind.api_version, said)], {})
        self.unchecked.add(kind.name)
        return DryRun(list(self._judge_pod_templates(item.get("spec"), "spec")), {})

    def _judge_pod_templates(self, value: Any, path: str) -> Iterator[Objection]:
        """Nearly every operator takes Kubernetes' own type for these."""
        for item in as_list(value):
            yield from self._judge_pod_templates(item, f"{path}[]")
        if not (path.lower().endswith("template") and lookup(value, "spec.containers")):
            for key, inner in as_mapping(value).items():
                yield from self._judge_pod_templates(inner, f"{path}.{key}")
            return
        template = {key: value[key] for key in ("metadata", "spec") if key in value}
        item = {"apiVersion": "v1", "kind": _POD_TEMPLATES.kind, "template": template}
        for flaw, field, sentence in dry_runs.run(
            self._served.api, _POD_TEMPLATES, self._placed(item, _POD_TEMPLATES)
        ).objections:
            # An operator may add fields of its own to the pod's, as Knative does.
            if flaw is Flaw.WRONG_TYPE or (flaw is Flaw.UNKNOWN_FIELD and field.count(".") > 2):
                inside = path + field.removeprefix("template")
                yield Objection(Flaw.POD_TEMPLATE, inside, sentence.replace(field, inside))

    def _placed(self, item: Object, resource: Resource) -> Object:
        """Nothing is stored, so any name will do, and any namespace that exists.

        A custom object outside a namespace may be installed under its own name. Its dry run would then be
        an update, which is slower and lets the installed object's values through.
        """
        metadata = dict(as_mapping(item.get("metadata")))
        name = metadata.get("name")
        is_usable = isinstance(name, str) and name.strip(".") and "/" not in name
        is_custom = not self._served.is_built_in(Kind(resource.api_version, resource.kind))
        if not is_usable or (is_custom and not resource.namespaced):
            metadata["name"] = "made-up"
        metadata["namespace"] = self._served.namespace
        return {**item, "metadata": metadata}

    def _at_home(self, item: Object, written: Object) -> Object:
        name = written["metadata"]["name"]
        namespace = str(written["metadata"].get("namespace") or self._namespace)
        return {**item, "metadata": {**item["metadata"], "name": name, "namespace": namespace}}

    def _faults(self, template: str, item: Object, objections: Sequence[Objection]) -> Iterator[RenderFault]:
        kind = item.get("kind") or "document"
        hook = str(as_mapping(lookup(item, "metadata.annotations")).get("helm.sh/hook", "install"))
        is_custom = not self._served.is_built_in(Kind(str(item.get("apiVersion")), str(kind)))
        for flaw, field, sentence in objections:
            if self._is_server_side or flaw not in _ONLY_SERVER_SIDE:
                key = field.removesuffix("[]").rpartition(".")[2]
                said = f"gives its {kind} {sentence}"
                yield RenderFault(
                    flaw, template, f"{kind} {field}", said, key, is_custom, "install" not in hook
                )


def _read(document: Rendered) -> tuple[list[Object], list[str]]:
    """Return its objects as Helm would send them, as JSON, and the keys that it writes twice."""
    try:
        parsed, repeated_keys = kubeyaml.parse_with_repeated_keys(document.text.encode(), document.path)
        items = mappings_in(json.loads(json.dumps(parsed, allow_nan=False)))
    except (Failed, ValueError):  # Helm has read it, so this is a limit of ours, such as its depth.
        return [], []
    objects = []
    for item in filter(None, items):
        is_list = str(item.get("kind")).endswith("List") and "items" in item
        objects += mappings_in(item["items"]) if is_list else [item]
    return objects, repeated_keys
