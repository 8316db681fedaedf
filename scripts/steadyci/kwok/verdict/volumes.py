"""The checks of the volumes that a deploy's pods mount."""

import re
from collections.abc import Iterator, Sequence

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import DEFAULT_CLASS
from steadyci.kwok.kube import claims, nodes, relations
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.objects import Object, annotations, short_title, title, uid
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.clouds import Cloud
from steadyci.kwok.verdict import seating
from steadyci.kwok.workloads.workload import Mount, Workload

_DEFAULT_MARKS = (claims.DEFAULT_MARK, "storageclass.beta.kubernetes.io/is-default-class")
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


def unattachable_disks(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The scheduler does not know which disks a machine can attach, so such a pod is bound and never starts.

    It is a failure if no node that the pod fits can attach the disk, and a doubt if only some can.
    """
    for workload in workloads:
        for mount in workload.mounts:
            for pod_set in workload.sets:
                for pod in claims.users(mount.claim, pod_set.pods)[:1]:  # A set's pods are alike.
                    yield from _unattachable(mount, pod, setup)


def _unattachable(mount: Mount, pod: Object, setup: CaseSetup) -> Iterator[Finding]:
    claim, disk = mount.claim, _disk_type(mount, setup.cloud)
    class_name = claim["spec"].get("storageClassName")
    is_default = class_name == setup.cloud.default_class
    refusing = [machines for disks, machines in setup.cloud.unattachable.items() if re.fullmatch(disks, disk)]
    if not refusing or (is_default and setup.expected.assumed.has(DEFAULT_CLASS)):
        return
    spec = pod["spec"]
    types = {nodes.instance_type(node) for node in setup.possible_nodes(spec) if Fit(spec, node).holds}
    unable = sorted(name for name in types if re.fullmatch("|".join(refusing), name))
    if not unable:
        return
    said = f"{title(claim)} gets a {disk} disk from the class {class_name}"
    said += f", which {join_some(unable, 3)} cannot attach."
    if len(unable) < len(types):
        yield Finding.doubt(short_title(claim), f"{said} Its pod may land there.")
    else:
        cures = [DEFAULT_CLASS] if is_default else []
        yield Finding.failure(
            said, "Use a class of another disk type.", about=short_title(claim), cures=cures
        )


def _disk_type(mount: Mount, cloud: Cloud) -> str:
    """It is empty unless one of the cloud's disk drivers would make the claim's volume."""
    storage_class = mount.classes.get(mount.claim["spec"].get("storageClassName"), {})
    if not _has_our_volume(mount.claim) or storage_class.get("provisioner") not in cloud.disk_drivers:
        return ""
    return str((storage_class.get("parameters") or {}).get("type") or cloud.disk_types.get("", ""))


def _has_our_volume(claim: Object) -> bool:
    return bool(claim["spec"].get("volumeName") == claims.own_volume(claim))


def missing_storage(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """We give every claim a volume. A real cluster does so only if it has the class, or such a volume."""
    for workload in workloads:
        for claim, classes, volumes in workload.mounts:
            if not _has_our_volume(claim) or any(claims.serves(volume, claim) for volume in volumes):
                continue
            name = claim["spec"].get("storageClassName")
            there = f"The cluster has {join_some(classes) if classes else 'no class'}."
            if name is None:
                if not any(map(_is_default_class, classes.values())):
                    said = f"{title(claim)} names no StorageClass, and none is the default. {there}"
                    yield Finding.doubt(DEFAULT_CLASS, said)
            elif name and name not in classes:
                said = (
                    f"{title(claim)} needs the StorageClass {name}, which the deploy does not make. {there}"
                )
                yield Finding.doubt(f"StorageClass/{name}", said)
            elif not name or classes[name]["provisioner"] == _NO_PROVISIONER:
                said = f"{title(claim)} needs a PersistentVolume, which the deploy does not make."
                yield Finding.doubt(short_title(claim), said)


def _is_default_class(storage_class: Object) -> bool:
    return any(annotations(storage_class).get(key) == "true" for key in _DEFAULT_MARKS)


def disks_shared_with_jobs(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Nothing holds a Job to the node of a lasting pod whose disk it needs."""
    lasting = [workload for workload in workloads if workload.lasts]
    of_jobs = [pod for workload in lasting for pod in workload.pods if claims.job_of(pod)]
    loose = [pod for pod in of_jobs if "podAffinity" not in pod["spec"].get("affinity", {})]
    for workload in lasting:
        if any(map(claims.job_of, workload.pods)):
            continue
        for claim, _, _ in workload.mounts:
            if claims.is_for_one_node(claim, setup.cloud.shares) and claims.users(claim, loose):
                yield Finding.doubt(
                    short_title(claim),
                    f"{title(claim)} is ReadWriteOnce, and both a Job and a long-running pod mount it. "
                    "On two nodes, the Job runs only if it gets the disk first.",
                )


def disks_shared_across_nodes(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """We hold the pods that share a disk to one node. A cloud's scheduler does so only for a pod affinity."""
    for together in seating.moments(workloads):
        pods = [pod for workload in together for pod in workload.pods]
        mounts = {uid(mount.claim): mount for workload in together for mount in workload.mounts}
        for mount in mounts.values():
            if not (_is_cloud_disk(mount, setup.cloud) and claims.is_for_one_node(mount.claim, ())):
                continue
            by_job: dict[str, list[Object]] = {}
            for pod in claims.users(mount.claim, pods):
                by_job.setdefault(claims.job_of(pod), []).append(pod["spec"])
            if any(_may_scatter(specs, setup) for specs in by_job.values()):
                yield Finding.doubt(
                    short_title(mount.claim),
                    f"{title(mount.claim)} is ReadWriteOnce, and nothing keeps the pods that share it on one "
                    "node. One that lands elsewhere never starts. Add a pod affinity, or use ReadWriteMany.",
                )


def _is_cloud_disk(mount: Mount, cloud: Cloud) -> bool:
    name = mount.claim["spec"].get("storageClassName")
    has_disk_driver = mount.classes.get(name, {}).get("provisioner") in cloud.disk_drivers
    return _has_our_volume(mount.claim) and (name in cloud.disks or has_disk_driver)


def _may_scatter(specs: Sequence[Object], setup: CaseSetup) -> bool:
    """Pods with an affinity follow another, so one of them all may go without."""
    loose = [spec for spec in specs if not _follows_a_pod(spec)]
    if len(loose) < 2:
        return False
    places = 0.0
    for pool in setup.pools:
        holding = [node for spec in loose for node in pool.possible_nodes(spec) if Fit(spec, node).holds]
        if holding and pool.grows:
            places += pool.most
        else:
            places += len(set(map(nodes.name_of, holding)))
        if places > 1:
            return True
    return False


def _follows_a_pod(spec: Object) -> bool:
    terms = relations.required(spec, "podAffinity")
    return any(term["topologyKey"] == nodes.HOSTNAME_LABEL for term in terms)
