"""What a deploy seems to ask of a cluster, read from its text. Only a real deploy can be sure."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from fractions import Fraction
from typing import NamedTuple

from steadyci.kwok.assumed import GPU_OPERATOR
from steadyci.kwok.kube import devices, quantities

_NAME = r"""["']?([a-z0-9][-a-z0-9.]*)["']? *(?=$|[,}])"""
_KEY = r"""["']?(?<![-\w./])([-a-z0-9.]{1,253}/[-\w.]+)["']?"""
_WORD = r"""["']?([-\w.]+)["']?"""
_PAIR = re.compile(rf"(?m){_KEY} *: +{_WORD} *(?=$|[,}}])")
_VALUES = r"""\[[^]]*\]|(?:\s+- +["']?[-\w.]+["']? *$)+"""
_EXPRESSION = re.compile(rf"""(?m)key: *{_KEY},?\s+operator: *["']?In["']?,?\s+values: *({_VALUES})""")
_SELECTOR = re.compile(r"(?m)^( *)nodeSelector: *(\{.*\}|(?:\n+\1 +\S.*)+)")
_AMOUNTS = re.compile(r"(?m)^( *)(?:limits|requests): *(?:\n+\1 +\S.*)+|(?:limits|requests): *\{.*")
_CONTAINERS_RESOURCES = re.compile(r"(?m)^( *)resources: *(?:\{.*|(?:\n+\1 +\S.*)+)")
_NAMESPACE = re.compile(rf"(?m)^(?:metadata: *\n(?: .*\n|\n)*?  |metadata: *\{{.*?\b)namespace: *{_NAME}")
_PODS = re.compile(r"(?m)^kind: *(Deployment|StatefulSet|DaemonSet|Job|CronJob|Pod)\b|\bcontainers:")
_DEVICE_CLAIMS = re.compile(r"(?m)^ *(dra: *true|resourceClaims: *\n *- )")
_BUILT_IN_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
# For each kind that `assume` can make, the field with which a pod names one.
_NAMED_BY = {
    "PersistentVolumeClaim": "claimName",
    "PriorityClass": "priorityClassName",
    "RuntimeClass": "runtimeClassName",
}


class Wishes(NamedTuple):
    """`labels` holds whatever is written like a label, with its values. `selected` are surely nodes' labels.

    `lacking` are items of `assume`, and `namespaces` those that it names and does not make.
    `largest` is the most cpu and memory that one container without an accelerator asks for.
    """

    labels: Mapping[str, Set[str]]
    selected: Set[str]
    resources: Set[str]
    largest: Mapping[str, Fraction]
    storage_classes: Set[str]
    priority_classes: Set[str]
    namespaces: Sequence[str]
    lacking: Sequence[str]
    asks_for_gpus: bool
    has_pods: bool
    claims_devices: bool


def read(possible: str, certain: str) -> Wishes:
    """`possible` is all the YAML that the deploy may give, and `certain` the part that it surely does."""
    text, sure = _meaningful(possible), _meaningful(certain)
    labels = _labels(text)
    lacking = set(_lacking_objects(text))
    nvidia = devices.vendors()["nvidia"]
    selected = set(_selected(text))
    if operators := {key for key in selected if key.startswith(nvidia.operator_prefix)}:
        lacking.add(GPU_OPERATOR)
    accelerators = {vendor.resource for vendor in devices.vendors().values()}
    return Wishes(
        labels=labels,
        selected=selected - operators,
        resources=_resources(text),
        largest=_largest(text),
        storage_classes=_named(text, "storageClass(?:Name)?"),
        priority_classes=_named(text, "priorityClassName"),
        namespaces=[] if _makes(text, "Namespace") else namespaces_in(text),
        lacking=sorted(lacking),
        asks_for_gpus=bool(accelerators & _resources(sure)),
        has_pods=bool(_PODS.search(text)),
        claims_devices=bool(_DEVICE_CLAIMS.search(sure)),
    )


def without_comments(text: str) -> str:
    return re.sub(r"(?m)(?:^| )#.*", "", text)


def _meaningful(text: str) -> str:
    """A definition's schema names every field of a pod, and asks for nothing."""
    documents = re.split(r"(?m)^---", text)
    kept = [document for document in documents if "\nkind: CustomResourceDefinition" not in document]
    return without_comments("\n".join(kept))


def namespaces_in(text: str) -> list[str]:
    return not_built_in(_NAMESPACE.findall(text))


def not_built_in(namespaces: Sequence[str]) -> list[str]:
    return sorted(set(namespaces) - _BUILT_IN_NAMESPACES)


def _labels(text: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for key, value in _PAIR.findall(text):
        found.setdefault(key, set()).add(value)
    for key, listed in _EXPRESSION.findall(text):
        found.setdefault(key, set()).update(re.findall(r"\w[-\w.]*", listed))
    return found


def _selected(text: str) -> Iterator[str]:
    for _, entries in _SELECTOR.findall(text):
        yield from re.findall(r"""([-\w./]+)["']? *: +["']?\w""", entries)


def _resources(text: str) -> set[str]:
    """Return the extended resources of which it asks for more than none."""
    found = set()
    for amounts in _AMOUNTS.finditer(text):
        for name, amount in _PAIR.findall(amounts[0]):
            if re.match("[1-9]", amount):
                found.add(name)
    return found


def _largest(text: str) -> dict[str, Fraction]:
    found = {"cpu": Fraction(0), "memory": Fraction(0)}
    for match in _CONTAINERS_RESOURCES.finditer(text):
        if _resources(match[0]):
            continue
        for name in found:
            # Of a request and a limit the smaller is the request, and a limit alone stands for one.
            written = re.findall(rf"""\b{name}: *["']?([\w.]+)""", match[0])
            found[name] = max(found[name], min(map(quantities.amount, written), default=Fraction(0)))
    return found


def _named(text: str, field: str) -> set[str]:
    return set(re.findall(rf"(?m)\b{field}: *{_NAME}", text)) - {"null"}


def _makes(text: str, kind: str) -> bool:
    return bool(re.search(rf"""(?m)^kind: *["']?{kind}\b""", text))


def _lacking_objects(text: str) -> Iterator[str]:
    """An object's name is often worked out, so a deploy that makes any of a kind is taken to lack none."""
    for kind, field in _NAMED_BY.items():
        if _makes(text, kind):
            continue
        for name in _named(text, field):
            if kind == "RuntimeClass" and name in devices.vendors()["nvidia"].runtime_classes:
                yield GPU_OPERATOR
            elif not (kind == "PriorityClass" and name.startswith("system-")):
                yield f"{kind}/{name}"
