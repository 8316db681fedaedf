"""Makes a Workload of an object whose controller does not run here. data/kinds.yaml describes the kinds.

Nothing may have checked these objects, so any field can hold a value of any type.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from steadyci.kwok.kube import devices, quantities
from steadyci.kwok.kube.objects import Object, as_name, lookup
from steadyci.kwok.workloads import additions, conditions, upgrades
from steadyci.kwok.workloads.kinds import HOW_TO_DESCRIBE, Kinds
from steadyci.kwok.workloads.parts import PartReader, is_pod_spec, listed
from steadyci.kwok.workloads.workload import Maker, PodSet, Workload

# How custom kinds ask for GPUs without naming the resource: gpu, gpus, gpuCount, numGPUs, gpus_per_node.
_GPU_FIELD = re.compile(r"(num|request|requested)?gpus?(count|num|per[a-z]+)?")
_NO_REQUESTS = ("metadata", "status", "labels", "annotations", "nodeSelector", "matchLabels")
_OF_A_TEMPLATE = ("containers", "initContainers", "resources")


def read(item: Object, kinds: Kinds) -> Workload:
    """Its `sets` are the pods that its controller would make now."""
    workload = Workload(item, maker=Maker.STAND_INS)
    if kinds.has_no_pods(item):
        return workload
    if description := kinds.description(item):
        _read_described(workload, description)
    else:
        _read_undescribed(workload)
    return workload


def with_borrowed_template(item: Object, controllers: Iterable[Object], kinds: Kinds) -> Object:
    """Return the object with the pod template of the controller that it refers to, as a Rollout may."""
    path = kinds.description(item).get("template-from")
    if not path:
        return item
    reference = lookup(item, f"spec.{path}")
    wanted = lookup(reference, "kind"), lookup(reference, "name"), item["metadata"].get("namespace")
    for controller in controllers:
        if wanted == (
            controller["kind"],
            controller["metadata"]["name"],
            controller["metadata"]["namespace"],
        ):
            return {**item, "spec": {**item["spec"], "template": lookup(controller, "spec.template")}}
    return item


def _read_described(workload: Workload, kind: Object) -> None:
    item = workload.item
    workload.lasts = not kind.get("apart", False)
    known = [*re.findall(r"\w+", str(kind)), *re.findall(r"\[([\w./-]+)\]", str(kind))]
    reader = PartReader(item, kind["kinds"][item["kind"]], known)
    workload.unjudged += _unknown(reader, reader.start, kind)
    workload.unjudged += conditions.reasons(reader, kind.get("doubts", ()))
    workload.refusals += conditions.reasons(reader, kind.get("refuses", ()))
    for described in kind.get("pods", ()):
        for key, part in reader.parts(described.get("at", "")):
            if "if" not in described or reader.get(part, described["if"]):
                _read_part(workload, reader, kind, described, key, part)
    if least := reader.number(reader.start, kind.get("must-fit"), 0):
        _cut_to(least, workload.sets)
    slips = [f"It has the field {slip}, where its kind has {key}" for slip, key in reader.slips.items()]
    workload.unjudged = slips + workload.unjudged
    if kind.get("pods") and not (workload.sets or workload.idle or workload.unjudged):
        workload.unjudged.append("It sets none of the fields that describe its pods")
    _search(workload, item, "", reader.used)


def _read_part(
    workload: Workload, reader: PartReader, kind: Object, described: Object, key: str, part: Any
) -> None:
    """`key` is the key or the index that a `*` stood for."""
    name = str(reader.get(part, described.get("name-from", [])) or described.get("name", key))
    workload.unjudged += _unknown(reader, part, described)
    if kind.get("closed"):
        for path in reader.misplaced(part, described):
            where = f"{path} in {name}" if name else path
            workload.refusals.append(
                f"It has {where}, where its kind has no such field, so that is refused or dropped. "
                "Move it into the spec of the pod template"
            )
    template = reader.template(part, described)
    if not template:
        workload.unjudged.append(f"It sets no {_source(described)}, so the size of its pods is unknown")
        return
    completed = additions.complete(reader, part, described, template)
    workload.refusals += completed.refusals
    labels = _labels(kind.get("labels", {}) | described.get("labels", {}), workload.item, name)
    pod_set = PodSet(workload.item, name, completed.template, reader.count(part, described), labels)
    pod_set.rollout = upgrades.rollout(reader, part, described.get("at", "") + key, kind)
    if "must-fit" in described and not reader.number(reader.start, kind.get("must-fit"), 0):
        least = reader.number(part, described["must-fit"], pod_set.replicas)
        pod_set.replicas = min(pod_set.replicas, max(1, least))
    if pod_set.replicas:
        workload.sets.append(pod_set)
        return
    if "wakes" in described and conditions.all_hold(reader, part, described["wakes"]):
        pod_set.due = "Its operator raises it from zero."
    workload.idle.append(pod_set)


def _read_undescribed(workload: Workload) -> None:
    item = workload.item
    workload.is_known_kind = False
    _search(workload, item, "", used=[])
    if workload.idle or lookup(item, "spec.replicas") or lookup(item, "spec.image"):
        workload.unjudged.append("It seems to make pods, and their number and size cannot be derived")
    workload.unjudged = [f"{why}. To have it checked, {HOW_TO_DESCRIBE}" for why in workload.unjudged]


def _unknown(reader: PartReader, part: Any, described: Object) -> list[str]:
    return [why for path, why in described.get("unknown", {}).items() if reader.get(part, path)]


def _source(described: Object) -> str:
    """Return the first field from which the pods' size could have come."""
    for key in ("template", "resources", "pod", "container"):
        for path in filter(None, listed(described.get(key, []))):
            return path
    return "containers"


def _cut_to(total: int, sets: Sequence[PodSet]) -> None:
    """Each set keeps one pod, because in the end all of them must run somewhere."""
    for index, pod_set in enumerate(sets):
        later_sets = len(sets) - index - 1
        pod_set.replicas = max(1, min(pod_set.replicas, total - later_sets))
        total -= pod_set.replicas


def _labels(patterns: Mapping[str, str], item: Object, name: str) -> dict[str, str]:
    owner = item["metadata"]["name"]
    return {
        key: as_name(pattern.replace("{owner}", owner).replace("{set}", name), 63)
        for key, pattern in patterns.items()
    }


def _search(workload: Workload, value: Any, path: str, used: Sequence[object]) -> None:
    """Look for pod templates and GPU requests outside the values in `used`."""
    if _is_among(value, used):
        return
    if is_pod_spec(value) and not _is_among(value["containers"], used):
        name = "" if path in ("spec", "spec.template.spec") else path
        workload.idle.append(PodSet(workload.item, name, {"spec": value}, 0))
        value = {key: inner for key, inner in value.items() if key not in _OF_A_TEMPLATE}
    if isinstance(value, list):
        for index, inner in enumerate(value):
            _search(workload, inner, f"{path}[{index}]", used)
    elif isinstance(value, dict):
        for key, inner in value.items():
            place = f"{path}.{key}".lstrip(".")
            if asked := _gpu_request(key, inner):
                workload.unjudged.append(f"It asks for {asked} at {place}, outside any pod template")
            elif key not in _NO_REQUESTS:
                _search(workload, inner, place, used)


def _is_among(value: object, others: Sequence[object]) -> bool:
    return any(value is other for other in others)


@functools.cache
def _counts_gpus(key: str) -> bool:
    return devices.is_gpu(key) or bool(_GPU_FIELD.fullmatch(re.sub("[-_]", "", key.lower())))


def _is_gpu_class(name: str) -> bool:
    return any(name in vendor.device_classes for vendor in devices.vendors().values())


def _gpu_request(key: str, value: Any) -> str:
    if key in ("deviceClassName", "deviceClass") and _is_gpu_class(str(value)):
        return f"devices of {value}"
    if not _counts_gpus(key):
        return ""
    if isinstance(value, dict):  # As Spark writes it: `gpu: {name: nvidia.com/gpu, quantity: 1}`.
        value = value.get("quantity", value.get("count"))
    count = quantities.parse(value)
    if not count:
        return ""
    return "1 GPU" if count == 1 else f"{count} GPUs"
