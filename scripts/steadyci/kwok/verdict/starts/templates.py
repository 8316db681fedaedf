"""The pod templates of a deploy, with how far each tells what its real pods will be.

Nothing may have checked a template or filled in its defaults, so any field can be absent or of any type.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok import facts
from steadyci.kwok.kube.objects import Object, as_mapping, group_of, lookup, mappings_in
from steadyci.kwok.workloads.workload import Workload

_BUILTIN_GROUPS = ("", "apps", "batch")
_TEMPLATE_PATHS = {"Pod": "", "CronJob": "spec.jobTemplate.spec.template"}


class PodTemplate(NamedTuple):
    workload: Workload
    title: str
    written: Object
    is_idle: bool  # It makes no pod for now.
    added_labels: Mapping[str, str] = {}  # Those that we know its operator to add.

    @property
    def spec(self) -> Object:
        return as_mapping(self.written.get("spec"))

    @property
    def labels(self) -> Object:
        return as_mapping(lookup(self.written, "metadata.labels"))

    @property
    def namespace(self) -> str:
        return namespace_of(self.workload.item)

    @property
    def containers(self) -> list[Object]:
        return mappings_in(self.spec.get("initContainers")) + mappings_in(self.spec.get("containers"))

    @property
    def lasting_containers(self) -> list[Object]:
        """Return those that run side by side: the main ones and the sidecars."""
        first = mappings_in(self.spec.get("initContainers"))
        sidecars = [container for container in first if container.get("restartPolicy") == "Always"]
        return sidecars + mappings_in(self.spec.get("containers"))

    @property
    def has_operator(self) -> bool:
        return is_custom(self.workload.item)

    @property
    def is_whole(self) -> bool:
        """No operator adds a port, a volume or a container to it."""
        return not self.has_operator or self._is_listed("keep-template")

    @property
    def keeps_commands(self) -> bool:
        return self.is_whole or self._is_listed("keep-command")

    @property
    def asks_for_sidecar(self) -> bool:
        """A service mesh or the like will add a container."""
        marks = {**self.labels, **as_mapping(lookup(self.written, "metadata.annotations"))}
        switched_on = [key for key, value in marks.items() if str(value).lower() not in ("false", "disabled")]
        return any("inject" in str(key) or key == "dapr.io/enabled" for key in switched_on)

    def name_container(self, container: Object) -> str:
        return f"The container {container.get('name') or 'with no name'} of {self.title}"

    def doubt(self, topic: str, sentence: str) -> Finding:
        """Each topic is an object of its own, so that to accept one doubt hides no other."""
        return Finding.doubt(f"{topic}/{lookup(self.workload.item, 'metadata.name')}", sentence)

    def failure(self, topic: str, sentence: str) -> Finding:
        """A template that makes no pod breaks nothing yet, so its fault is a doubt."""
        if self.is_idle:
            return self.doubt(topic, f"{sentence} It has no pod for now.")
        return Finding.failure(sentence, about=self.workload.reference)

    def _is_listed(self, key: str) -> bool:
        item = self.workload.item
        return f"{group_of(item)}/{item['kind']}" in facts.load("engines")["operators"][key]


def namespace_of(item: Object) -> str:
    return str(lookup(item, "metadata.namespace") or "")


def is_custom(item: Object) -> bool:
    return group_of(item) not in _BUILTIN_GROUPS


def of(workloads: Iterable[Workload]) -> Iterator[PodTemplate]:
    """For one of Kubernetes' own kinds, `Workload(item)` is enough. Another needs its sets."""
    for workload in workloads:
        if is_custom(workload.item):
            yield from _of_custom(workload)
        else:
            yield _of_builtin(workload)


def containers(workloads: Iterable[Workload]) -> Iterator[tuple[PodTemplate, Object]]:
    for template in of(workloads):
        for container in template.containers:
            yield template, container


def _of_custom(workload: Workload) -> Iterator[PodTemplate]:
    for pod_set in (*workload.sets, *workload.idle):
        yield PodTemplate(workload, str(pod_set), pod_set.template, not pod_set.replicas, pod_set.labels)


def _of_builtin(workload: Workload) -> PodTemplate:
    item = workload.item
    written = as_mapping(lookup(item, _TEMPLATE_PATHS.get(item["kind"], "spec.template")))
    if workload.sets:
        is_idle = not any(pod_set.replicas for pod_set in workload.sets)
    else:
        is_idle = bool(workload.trials or lookup(item, "spec.suspend")) or lookup(item, "spec.replicas") == 0
    return PodTemplate(workload, str(workload), written, is_idle)
