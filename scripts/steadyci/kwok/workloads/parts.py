"""Reads a pod template and a count from one part of a custom resource, as its description says.

Nothing may have checked the object, so any field can hold a value of any type.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from typing import Any

from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.objects import Object, as_list, as_mapping, lookup
from steadyci.kwok.workloads.spelling import near

# An operator mixes its own fields with a pod's. Only those that bear on a pod's start are taken.
_PLACEMENT = (
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName"),
    *("runtimeClassName", "priorityClassName"),
)
_POD = (
    *_PLACEMENT,
    *("containers", "initContainers", "volumes", "resourceClaims", "nodeName", "hostNetwork"),
    *("serviceAccountName", "imagePullSecrets", "securityContext"),
)
_CONTAINER = (
    *("name", "image", "resources", "ports", "env", "envFrom", "volumeMounts"),
    *("securityContext", "restartPolicy"),
)
# With `passes`, the operator leaves these as they are, so the checks of a pod's start may read them.
_PASSED_POD = ("enableServiceLinks", "hostIPC")
_PASSED_CONTAINER = ("command", "args", "workingDir")
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
NVIDIA_GPU = "nvidia.com/gpu"
_KEY = re.compile(r"\[([^]]*)\]|([^.[]+)")


class PartReader:
    """Reads one object. `used` gains each value that went into a pod, and `slips` each misspelt key."""

    def __init__(self, item: Object, start: str, known: Collection[str]) -> None:
        """`known` are the keys that the kind has, none of which is a slip for another."""
        self._known = set(known)
        self.used: list[object] = []
        self.slips: dict[str, str] = {}
        self._item = item
        self.start = self.get(item, start)

    def get(self, part: Any, paths: str | list[str]) -> Any:
        """Return the first of these fields that is set, and note the slips of spelling on the way."""
        return self._first(part, paths, self._field)

    def peek(self, part: Any, paths: str | list[str]) -> Any:
        """Do as `get` does, for a field that is only asked about."""
        return self._first(part, paths, lambda value, key: as_mapping(value).get(key))

    def _first(self, part: Any, paths: str | list[str], step: Callable[[Any, str], Any]) -> Any:
        """A path with a leading slash begins at `start`, and one with two at the top of the object."""
        for path in listed(paths):
            value = part
            if path.startswith("/"):
                value = self._item if path.startswith("//") else self.start
            for key in _keys(path):
                value = step(value, key)
            if value is not None:
                return value
        return None

    def misplaced(self, part: Any, described: Object) -> Iterator[str]:
        """Yield the path of each field of a pod that stands above the spec of its template."""
        for path in listed(described.get("template", [])):
            keys = _keys(path)
            for depth in range(len(keys) + 1):
                above = ".".join(keys[:depth])
                for key, value in as_mapping(self.peek(part, above)).items():
                    if key in _POD and value:
                        yield f"{above}.{key}".lstrip(".")

    def parts(self, path: str) -> list[tuple[str, Any]]:
        """Return the parts at a path, each with the key or index that * stood for."""
        value = self.get(self.start, path.removesuffix("*"))
        if not path.endswith("*"):
            return [("", value)] if isinstance(value, dict) else []
        if isinstance(value, dict):
            return [(str(key), part) for key, part in value.items()]
        return [(str(index), part) for index, part in enumerate(as_list(value))]

    def template(self, part: Any, described: Object) -> Object:
        """Return an empty one if the part does not say what its pods are."""
        for path in listed(described.get("template", [])):
            whole = self.get(part, path)
            if is_pod_spec(lookup(whole, "spec")):
                self.used.append(whole)
                return dict(whole)
        passes = described.get("passes", False)
        pod = self.get(part, described.get("pod", []))
        spec = self._picked(pod, (*_POD, *_PASSED_POD) if passes else _POD)
        if "placement" in described:
            spec |= self._picked(self.get(part, described["placement"]), _PLACEMENT)
        elif not described.keys() & {"template", "pod"}:
            # Its selectors and tolerations are in another object, so no taint may count against it.
            spec["tolerations"] = [{"operator": "Exists"}]
        for field in spec.keys() & {"containers", "initContainers"}:
            spec[field] = [self._container(container, passes) for container in as_list(spec[field])]
        containers = [*self._main_container(part, described), *spec.get("containers", ())]
        if "default-requests" in described:
            first, *others = containers or [{}]
            containers = [_with_defaults(first, described["default-requests"]), *others]
        return {"spec": {**spec, "containers": containers}} if containers else {}

    def count(self, part: Any, described: Object) -> int:
        if self.get(part, described.get("unless", [])) is True:
            return 0
        return math.prod(self._factor(part, factor) for factor in described.get("count", ()))

    def _factor(self, part: Any, factor: Object) -> int:
        value = self.number(part, factor["field"], factor.get("default", 1))
        divisor = max(1, self.number(part, factor.get("divided-by"), 1))
        value = math.ceil(Fraction(value, divisor))
        value = min(value, self.number(part, factor.get("at-most"), value))
        value -= factor.get("minus", 0)
        return max(value, self.number(part, factor.get("at-least"), 0), 0)

    def number(self, part: Any, source: str | list[str] | int | None, default: int) -> int:
        value = quantities.parse(source if isinstance(source, int) else self.get(part, source or []))
        return default if value is None else int(value)

    def _container(self, container: Any, passes: bool) -> Object:
        if not passes:
            return self._picked(container, _CONTAINER)
        whole_probes = [name for name in _PROBES if _is_whole_probe(lookup(container, name))]
        return self._picked(container, (*_CONTAINER, *_PASSED_CONTAINER, *whole_probes))

    def _main_container(self, part: Any, described: Object) -> list[Object]:
        own = self.get(part, described.get("container", []))
        container = self._picked(own, _CONTAINER)
        if resources := self.get(part, described.get("resources", [])):
            self.used.append(resources)
            container["resources"] = _merged(container.get("resources"), resources)
        return [container] if container or isinstance(own, dict) else []

    def _picked(self, value: Any, keys: Collection[str]) -> Object:
        picked = {}
        for key in keys:
            found = self._field(value, key)
            if found is not None:
                picked[key] = found
            if isinstance(found, (dict, list)):
                self.used.append(found)
        return picked

    def _field(self, value: Any, key: str) -> Any:
        if not isinstance(value, dict):
            return None
        if key not in value:
            # Annotations share long prefixes, so only what follows tells a slip from another name.
            prefix, slash, name = key.rpartition("/")
            start = prefix + slash
            others = [other for other in value.keys() - self._known if other.startswith(start)]
            if slip := near(name, [other.removeprefix(start) for other in others]):
                self.slips[start + slip] = key
        return value.get(key)


def listed(paths: str | list[str]) -> list[str]:
    return [paths] if isinstance(paths, str) else paths


def _keys(path: str) -> list[str]:
    return [quoted or plain for quoted, plain in _KEY.findall(path.lstrip("/"))]


def _is_whole_probe(probe: Any) -> bool:
    """An operator may fill in a probe's port or its whole action, without which no pod is admitted."""
    has_port = any(lookup(probe, f"{action}.port") for action in ("httpGet", "tcpSocket", "grpc"))
    return has_port or bool(lookup(probe, "exec"))


def is_pod_spec(value: Any) -> bool:
    containers = lookup(value, "containers")
    return isinstance(containers, list) and bool(containers) and all(isinstance(c, dict) for c in containers)


def _merged(own: Any, given: Any) -> Any:
    """Some operators, such as Dynamo, write `gpu` for a GPU, and keep other devices under `custom`."""
    if not isinstance(given, dict):
        return given
    found = {**as_mapping(own), **given}
    for side in ("requests", "limits"):
        if amounts := {**as_mapping(lookup(own, side)), **as_mapping(given.get(side))}:
            device = str(amounts.pop("gpuType", None) or NVIDIA_GPU)
            amounts |= as_mapping(amounts.pop("custom", None))
            found[side] = {device if key == "gpu" else key: amount for key, amount in amounts.items()}
    return found


def _with_defaults(container: Object, defaults: Object) -> Object:
    resources = as_mapping(container.get("resources"))
    requests, limits = (as_mapping(resources.get(side)) for side in ("requests", "limits"))
    lacking = {name: amount for name, amount in defaults.items() if name not in limits}
    return {**container, "resources": {**resources, "requests": {**lacking, **requests}}}
