"""The Secrets, ConfigMaps and ServiceAccounts that a pod needs before it can start."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.kube import demand
from steadyci.kwok.kube.objects import Object, group_of, lookup

# Controllers that do not run here make these in every namespace.
_ALWAYS = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


class Reference(NamedTuple):
    """`key` is empty when the pod needs no entry in particular."""

    kind: str
    name: str
    key: str = ""


def of(spec: Object) -> list[Reference]:
    found = [Reference("ServiceAccount", spec.get("serviceAccountName") or "default")]
    found += [Reference("Secret", secret.get("name", "")) for secret in spec.get("imagePullSecrets") or ()]
    for kind, source in _sources(spec):
        if source and not source.get("optional"):
            name = source.get("name") or source.get("secretName", "")
            keys = [item["key"] for item in source.get("items") or ()] or [source.get("key", "")]
            found += [Reference(kind, name, key) for key in keys]
    return [
        reference
        for reference in dict.fromkeys(found)
        if reference.name and (reference.kind, reference.name) not in _ALWAYS
    ]


def _sources(spec: Object) -> Iterator[tuple[str, Object | None]]:
    for container in demand.containers(spec):
        for variable in container.get("env") or ():
            yield "Secret", lookup(variable, "valueFrom.secretKeyRef")
            yield "ConfigMap", lookup(variable, "valueFrom.configMapKeyRef")
        for source in container.get("envFrom") or ():
            yield "Secret", source.get("secretRef")
            yield "ConfigMap", source.get("configMapRef")
    for volume in spec.get("volumes") or ():
        yield "Secret", lookup(volume, "csi.nodePublishSecretRef")
        for source in (volume, *(lookup(volume, "projected.sources") or ())):
            yield "Secret", source.get("secret")
            yield "ConfigMap", source.get("configMap")


def promised_secrets(custom: Iterable[Object]) -> set[tuple[str, str]]:
    """Return the namespace and name of each Secret that a controller would make from these resources."""
    makers = facts.load("kinds")["secret-makers"]
    found = set()
    for item in custom:
        names = (lookup(item, path) for path in makers.get(f"{group_of(item)}/{item['kind']}", ()))
        if name := next(filter(None, names), None):
            found.add((item["metadata"].get("namespace", ""), str(name)))
    return found
