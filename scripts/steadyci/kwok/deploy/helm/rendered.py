"""Reads what a chart's templates gave, for what Helm lets through or refuses without naming its place."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.kube import demand, kubeyaml
from steadyci.kwok.kube.objects import Object, lookup


class Rendered(NamedTuple):
    """One document, which the template at `path` gave."""

    path: str
    text: str

    def objects(self) -> list[Object]:
        """They are unchecked. What cannot be read holds none."""
        try:
            documents = kubeyaml.parse_all(self.text.encode(), self.path)
        except Failed:
            return []
        return [document for document in documents if isinstance(document, dict)]


def split(output: str) -> list[Rendered]:
    """`output` is what `helm template` prints."""
    _, *parts = re.split(r"(?m)^---\n# Source: (.*)\n", output)
    return [Rendered(path, text) for path, text in zip(parts[::2], parts[1::2], strict=True)]


def typed_objects(output: str) -> Iterator[Manifest]:
    """Yield the objects that name their kind. Nothing else of them is checked."""
    for template in split(output):
        for item in template.objects():
            if isinstance(item.get("apiVersion"), str) and isinstance(item.get("kind"), str):
                yield Manifest(item, template.path, 0)


def keys_written_twice(template: Rendered) -> list[str]:
    """The text must be valid YAML."""
    return kubeyaml.parse_with_repeated_keys(template.text.encode(), template.path)[1]


def repeated_in_a_container(item: Object) -> Iterator[str]:
    """Yield the variables and ports that a container has twice."""
    if "." in item["apiVersion"]:  # A custom kind may allow it.
        return
    for path in ("spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec"):
        spec = lookup(item, path)
        if not lookup(spec, "containers"):
            continue
        for container in demand.containers(spec):
            names = [f"the variable {lookup(variable, 'name')}" for variable in container.get("env") or ()]
            for port in container.get("ports") or ():
                names.append(f"the port {lookup(port, 'containerPort')}/{lookup(port, 'protocol') or 'TCP'}")
            yield from (name for name, count in Counter(names).items() if count > 1)


class Images(NamedTuple):
    """What a chart renders, in two parts: the values of its image fields, and all the rest."""

    images: list[str]
    rest: list[object]


def images(output: str) -> Images:
    """`output` is what `helm template` prints. An operator's image field may be a mapping."""
    found: list[str] = []

    def without_images(value: object) -> object:
        if isinstance(value, list):
            return [without_images(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, inner in value.items():
            if str(key).lower().endswith("image"):
                found.append(str(inner))
            else:
                kept[key] = without_images(inner)
        return kept

    rest = [without_images(template.objects()) for template in split(output)]
    return Images(found, rest)
