"""Adds to a pod template what its operator would, as the key `adds` of its description says.

Nothing may have checked the object, so any field can hold a value of any type.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from steadyci.kwok.kube import devices, quantities
from steadyci.kwok.kube.objects import Object, as_mapping, lookup
from steadyci.kwok.workloads import conditions
from steadyci.kwok.workloads.parts import NVIDIA_GPU, PartReader

# We do not know what an operator sets its variables to, so they get a value that no check can read.
_UNKNOWN_VALUE = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}


class Completed(NamedTuple):
    """`refusals` say why the operator's defaults would make the pod invalid."""

    template: Object
    refusals: list[str]


def complete(reader: PartReader, part: Any, described: Object, template: Object) -> Completed:
    template = copy.deepcopy(template)
    spec, refusals = template["spec"], []
    for addition in described.get("adds", ()):
        if not conditions.all_hold(reader, part, addition.get("when", ())):
            continue
        main = spec["containers"][0]
        clashes = list(_fill_resources(main, addition))
        if not addition.get("unsure"):
            refusals += clashes
        if "gpus" in addition and not _has_gpus(spec):
            _give(main, "limits", NVIDIA_GPU, reader.number(part, addition["gpus"], 1))
        _select(spec, _looked_up(reader, part, addition.get("selector", {})))
        if _has_gpus(spec):
            _select(spec, _looked_up(reader, part, addition.get("gpu-selector", {})))
        fields = addition.get("fields", {}) | _looked_up(reader, part, addition.get("inherits", {}))
        for key, value in fields.items():
            spec.setdefault(key, copy.deepcopy(value))
        if "env" in addition:
            for container in spec["containers"]:
                _add_variables(container, addition["env"])
        if "sidecar" in addition:
            spec["containers"].append({"resources": {"requests": addition["sidecar"]}})
    return Completed(template, refusals)


def _fill_resources(container: Object, addition: Object) -> Iterator[str]:
    """Yield a sentence for each default that would put a request above its limit. Those are left out."""
    for side, other_side in (("requests", "limits"), ("limits", "requests")):
        for name, default in addition.get(side, {}).items():
            if name in _amounts(container, side):
                continue
            both = {side: default, other_side: _amounts(container, other_side).get(name)}
            request, limit = quantities.parse(both["requests"]), quantities.parse(both["limits"])
            if request is not None and limit is not None and request > limit:
                yield (
                    f"It sets no {side}.{name}, which its operator then sets to {default}, so the request "
                    f"of {both['requests']} is above the limit of {both['limits']}. Set both"
                )
            else:
                _give(container, side, name, default)


def _amounts(container: Object, side: str) -> Object:
    return as_mapping(lookup(container, f"resources.{side}"))


def _give(container: Object, side: str, name: str, amount: object) -> None:
    """A field of the wrong type is left as it is, for the API server to refuse."""
    resources = container.get("resources") or {}
    if isinstance(resources, dict) and isinstance(resources.get(side) or {}, dict):
        container["resources"] = {**resources, side: {**_amounts(container, side), name: amount}}


def _has_gpus(spec: Object) -> bool:
    for container in spec["containers"]:
        if any(map(devices.is_gpu, _amounts(container, "limits") | _amounts(container, "requests"))):
            return True
    return False


def _looked_up(reader: PartReader, part: Any, paths: Mapping[str, str]) -> Object:
    values = {key: reader.peek(part, path) for key, path in paths.items()}
    return {key: value for key, value in values.items() if value}


def _select(spec: Object, labels: Object) -> None:
    own = spec.get("nodeSelector") or {}
    if labels and isinstance(own, dict):
        spec["nodeSelector"] = own | labels


def _add_variables(container: Object, names: list[str]) -> None:
    own = container.get("env") or []
    if isinstance(own, list):
        taken = [lookup(variable, "name") for variable in own]
        added = [{"name": name, **_UNKNOWN_VALUE} for name in names if name not in taken]
        container["env"] = [*added, *own]
