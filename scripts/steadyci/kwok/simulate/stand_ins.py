"""Pods in place of those that a controller would make, if it ran here.

Each set of them is a ReplicaSet, so the real API server admits them and the real scheduler places them.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from steadyci.core.errors import Refused
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import errors, room
from steadyci.kwok.kube.api import Api, Create
from steadyci.kwok.kube.nodes import NODE_LIMIT
from steadyci.kwok.kube.objects import (
    PODS,
    REPLICASETS,
    Object,
    as_list,
    as_mapping,
    as_name,
    is_true,
    job_width,
    lookup,
    mappings_in,
)
from steadyci.kwok.model import CaseSetup, DeployFailed
from steadyci.kwok.simulate import admission
from steadyci.kwok.workloads.workload import Look, Maker, PodSet, Trial, Workload

_SELECTOR = "steadyci/stand-in"
_CONTAINER_LISTS = ("containers", "initContainers")
# The fields of a pod and of a container that decide whether it is admitted and where it may run.
_PLACING = (
    *("nodeSelector", "affinity", "tolerations", "resources", "resourceClaims"),
    *("runtimeClassName", "priorityClassName", "securityContext"),
)
_PLACING_CONTAINER = ("name", "image", "resources", "securityContext")


class StandIns:
    """`workloads` are those whose pods are ours to make, whether or not they have stand-ins now."""

    def __init__(self, api: Api, create: Create, namespace: str, setup: CaseSetup) -> None:
        self._api = api
        self._create = create
        self._namespace = namespace
        self._setup = setup
        self.workloads: list[Workload] = []
        self.old_versions: dict[str, Workload] = {}  # The custom resources before an upgrade, by their ids.

    def take_over(self, workloads: Sequence[Workload]) -> None:
        """These take the place of any earlier ones. Those that last get their pods at once."""
        self.stop_all()
        self.workloads = list(workloads)
        for workload in workloads:
            if workload.lasts:
                self.start(workload)

    def replace_finished_jobs(self, look: Look) -> bool:
        """Return whether there were any. A cluster with KWOK's stages finishes a Job's pods at once.

        A finished pod gives its room back, so a Job that is too wide would pass a few pods at a time. Its
        stand-ins must all fit together.
        """
        finished = [workload for workload in look.workloads if _is_finished_job(workload)]
        for workload in finished:
            self.workloads.append(of_job(workload.item, lasts=True))
            self.start(self.workloads[-1])
        return bool(finished)

    def start(self, workload: Workload) -> None:
        for pod_set in workload.sets:
            item = self._replica_set(pod_set)
            # No more pods are made than it takes to fill the pools and show one refusal.
            item["spec"]["replicas"] = min(pod_set.replicas, self._room_for(self.checked(pod_set)) + 1)
            with _rejections(pod_set):
                created = self._create(REPLICASETS, item)
                pod_set.controller = created or self._api.call("GET", REPLICASETS.path_of(item))

    def stop(self, workload: Workload) -> None:
        for pod_set in workload.sets:
            if pod_set.controller:
                self._remove(pod_set.controller)
                pod_set.controller = None

    def stop_all(self) -> None:
        for workload in self.workloads:
            self.stop(workload)

    def checked(self, pod_set: PodSet) -> PodSet:
        """Return the set with its spec as the API server would store it."""
        item = self._replica_set(pod_set)
        with _rejections(pod_set):
            stored = self._dry_run(REPLICASETS.path(self._home(pod_set)), item, "Strict")
        return replace(pod_set, template={**pod_set.template, "spec": stored["spec"]["template"]["spec"]})

    def trial(self, pod_set: PodSet) -> Trial:
        """Ask the API server to admit one pod of a template that has none now, without storing it."""
        spec = _completed(pod_set.spec)
        bare = _only(spec, _PLACING)
        for field in _CONTAINER_LISTS:
            if isinstance(spec.get(field), list):
                bare[field] = [_only(container, _PLACING_CONTAINER) for container in mappings_in(spec[field])]
        pod = {"metadata": {"generateName": "steadyci-"}, "spec": bare}
        try:
            admitted = self._dry_run(PODS.path(self._home(pod_set)), pod, "Ignore")["spec"]
        except Refused as error:
            return Trial(pod_set, {}, error.detail or str(error))
        tolerations = admission.tolerations(admitted, self._setup.cloud, is_pod=True)
        return Trial(pod_set, {**admitted, "tolerations": tolerations})

    def _home(self, pod_set: PodSet) -> str:
        return str(pod_set.owner["metadata"].get("namespace") or self._namespace)

    def _replica_set(self, pod_set: PodSet) -> Object:
        mark = os.urandom(3).hex()
        stem = as_name(f"{pod_set.owner['metadata']['name']}-{pod_set.name}", 40)
        labels = {
            **as_mapping(lookup(pod_set.template, "metadata.labels")),
            **pod_set.labels,
            _SELECTOR: mark,
        }
        return {
            "metadata": {"name": f"{stem}-stand-in-{mark}", "namespace": self._home(pod_set)},
            "spec": {
                "selector": {"matchLabels": {_SELECTOR: mark}},
                "template": {"metadata": {"labels": labels}, "spec": _completed(pod_set.spec)},
            },
        }

    def _room_for(self, pod_set: PodSet) -> int:
        """Return a number of such pods that the pools cannot exceed."""
        asked = room.asked_by(pod_set.spec)
        total = 0
        for pool in self._setup.pools:
            on_one_node = [room.copies(room.room_of(node_type.node), asked) for node_type in pool.types]
            total += int(min(pool.most, NODE_LIMIT)) * max(on_one_node, default=0)
        return total

    def _remove(self, replica_set: Object) -> None:
        """Its controller may make more pods before it learns that it is gone."""
        self._api.delete(REPLICASETS, replica_set)
        mark = replica_set["spec"]["selector"]["matchLabels"][_SELECTOR]
        while pods := self._api.items(PODS, labelSelector=f"{_SELECTOR}={mark}"):
            for pod in pods:
                self._api.delete(PODS, pod)

    def _dry_run(self, path: str, item: Object, validation: str) -> Object:
        return self._api.call(
            "POST", path, body=item, params={"dryRun": "All", "fieldValidation": validation}
        )


def of_job(job: Object, *, lasts: bool) -> Workload:
    """Return a Job whose own pods cannot show that it fits."""
    pod_set = PodSet(job, "", job["spec"]["template"], job_width(job))
    return Workload(job, [pod_set], Maker.STAND_INS, lasts)


def _is_finished_job(workload: Workload) -> bool:
    is_plain_job = workload.item["kind"] == "Job" and not workload.is_hook
    return workload.maker is Maker.KUBERNETES and is_plain_job and is_true(workload.item, "Complete")


@contextlib.contextmanager
def _rejections(pod_set: PodSet) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        said = f"{pod_set} has a pod template that the API server rejects: {error.detail or error}"
        raise DeployFailed(Finding.failure(said, cures=errors.missing_objects(error.detail))) from None


def _only(item: Object, keys: Sequence[str]) -> Object:
    return {key: item[key] for key in keys if key in item}


def _completed(spec: Object) -> Object:
    """Fill in what a controller would, and drop what a ReplicaSet may not have."""
    done = {key: spec[key] for key in spec if key not in ("restartPolicy", "activeDeadlineSeconds")}
    volumes = [lookup(volume, "name") for volume in as_list(spec.get("volumes"))]
    for field in _CONTAINER_LISTS:
        if isinstance(spec.get(field), list):
            done[field] = [
                _container(container, f"{field.lower()}-{index}", volumes)
                for index, container in enumerate(spec[field])
            ]
    return done


def _container(container: object, name: str, volumes: Sequence[object]) -> object:
    """A mount may name a volume that the controller adds."""
    if not isinstance(container, dict):
        return container  # The API server says what is wrong with it.
    mounts = [mount for mount in as_list(container.get("volumeMounts")) if lookup(mount, "name") in volumes]
    filled = {"name": container.get("name") or name, "image": container.get("image") or "never-pulled"}
    return {**container, **filled, "volumeMounts": mounts}
