"""Reads what Kubernetes, kubectl and Helm say of something that a cluster lacks."""

import re

from steadyci.kwok.kube.objects import Kind

NAME = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
_MISSING = {
    "RuntimeClass": rf'RuntimeClass \\?"({NAME})\\?" not found',
    "PriorityClass": rf"no PriorityClass with name ({NAME}) was found",
    "Namespace": rf'namespaces \\?"({NAME})\\?" not found',
    "PersistentVolumeClaim": rf'persistentvolumeclaim \\?"({NAME})\\?" not found',
}
_NO_MATCH = re.compile(r'no matches for kind \\?"([A-Za-z0-9]+)\\?" in version \\?"([a-z0-9./-]+)\\?"')


def missing_objects(said: str) -> list[str]:
    """Return each as `Kind/name`."""
    return [f"{kind}/{name}" for kind, pattern in _MISSING.items() for name in re.findall(pattern, said)]


def missing_kinds(output: str) -> set[Kind]:
    return {Kind(version, name) for name, version in _NO_MATCH.findall(output)}


def without_pod_templates(said: str) -> str:
    """The API server quotes a whole pod template that may not change, with every variable and argument."""
    return re.sub(r"(emplate: Invalid value: ).+?(: field is immutable)", r"\1{...}\2", said)
