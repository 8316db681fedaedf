"""Does for volume claims what a cloud's storage drivers would, on the private control plane.

A disk attaches to one node, but a scheduler does not know that: on a cloud, the pod on the second node is
bound and never starts. So when pods share a ReadWriteOnce claim across nodes, we tie its volume to one of the
nodes and send the other pods back to the scheduler, which then says whether they can run there.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from steadyci.gate.finding import Finding
from steadyci.kwok.kube import claims, room
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.claims import ClaimKey
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, Node, name_of
from steadyci.kwok.kube.objects import (
    CLAIMS,
    NODES,
    STORAGE_CLASSES,
    VOLUMES,
    Object,
    identity,
    is_live,
    labels,
    node_of,
    short_title,
    title,
    uid,
)
from steadyci.kwok.pools.clouds import Cloud
from steadyci.kwok.simulate import kubelet
from steadyci.kwok.workloads.workload import Look, Mount, PodSet, Workload, pod_sets


class Storage:
    def __init__(self, api: Api, cloud: Cloud, nodes: Sequence[Node]) -> None:
        self._api = api
        self._cloud = cloud
        self._nodes = nodes
        self._claims: dict[ClaimKey, Object] = {}
        self._tied: dict[str, str] = {}  # The node of each claim that is tied to one, by the claim's id.
        self._obstacles: dict[ClaimKey, str] = {}  # How each claim may keep a pod from being placed.
        self.notes: list[Finding] = []

    def tend(self, look: Look) -> bool:
        """Return whether it changed anything. A claim that is in a pod's way becomes an obstacle."""
        self._claims = {claims.key_of(claim): claim for claim in self._api.items(CLAIMS)}
        changed = False
        for claim in self._claims.values():
            if claim["status"].get("phase") != "Bound":
                changed |= self._bind(claim)
            elif claims.is_for_one_node(claim, self._cloud.shares):
                changed |= self._gather(claim, look)
        for pod_set in pod_sets(look.workloads):
            waiting = [pod for pod in pod_set.pods if not node_of(pod)]
            for key in _mounted_by(waiting):
                if key in self._obstacles:
                    pod_set.obstruct(Finding.failure(self._obstacles[key]))
        return changed

    def add_mounts(self, workloads: Sequence[Workload]) -> None:
        """Give each workload the storage as its pods find it."""
        if not self._claims:
            return
        classes = {item["metadata"]["name"]: item for item in self._api.items(STORAGE_CLASSES)}
        volumes = self._deployed_volumes()
        for workload in workloads:
            keys = [key for key in _mounted_by(workload.pods) if key in self._claims]
            workload.mounts = [Mount(self._claims[key], classes, volumes) for key in keys]

    def _deployed_volumes(self) -> list[Object]:
        return [volume for volume in self._api.items(VOLUMES) if not claims.is_own_volume(volume)]

    def _bind(self, claim: Object) -> bool:
        """Give the claim the volume that it names, one that serves it, or a new one that all nodes reach."""
        spec = claim["spec"]
        spec["volumeName"] = spec.get("volumeName") or self._free_volume(claim)
        if not spec["volumeName"] and (refused := refusal(claim, self._cloud, self._provisioner(claim))):
            self._obstacles[claims.key_of(claim)] = refused
            return False
        _provision(self._api, claim)
        return True

    def _provisioner(self, claim: Object) -> str:
        name = claim["spec"].get("storageClassName")
        stored = self._api.call("GET", STORAGE_CLASSES.path(name=name), allow=(404,)) if name else {}
        return str(stored.get("provisioner", ""))

    def _free_volume(self, claim: Object) -> str:
        taken = {other["spec"].get("volumeName") for other in self._claims.values()}
        for volume in self._deployed_volumes():
            name: str = volume["metadata"]["name"]
            if name not in taken and claims.serves(volume, claim):
                return name
        return ""

    def _gather(self, claim: Object, look: Look) -> bool:
        """The pods of one Job run together, and so do all that belong to no Job."""
        together: dict[str, list[Object]] = {}
        for pod in claims.users(claim, look.pods):
            together.setdefault(claims.job_of(pod), []).append(pod)
        scattered = [pods for pods in together.values() if len(set(map(node_of, pods))) > 1]
        if not scattered:
            return False
        pods = scattered[0]
        if uid(claim) not in self._tied:
            self._tie(claim, self._best_node(claim, pods, look))
        for pod in pods:
            if node_of(pod) != self._tied[uid(claim)]:
                kubelet.reschedule(self._api, pod)
        return True

    def _best_node(self, claim: Object, pods: Sequence[Object], look: Look) -> str:
        """Any node that holds them all is taken, whether or not the scheduler has put one of them there.

        Where none does, it is the node of the pod that fits the fewest, which its pool may yet enlarge.
        """
        if roomiest := roomiest_node(claim, claims.job_of(pods[0]), self._api.items(NODES), look):
            return name_of(roomiest)
        choosiest = min(pods, key=lambda pod: sum(Fit(pod["spec"], node).holds for node in self._nodes))
        return node_of(choosiest)

    def _tie(self, claim: Object, node: str) -> None:
        """A volume's node affinity cannot be changed, so the volume is made anew."""
        volume = self._api.call("GET", VOLUMES.path(name=claim["spec"]["volumeName"]))
        self._api.delete(VOLUMES, volume)
        stored = self._api.call("GET", NODES.path(name=node), allow=(404,))
        hostname = labels(stored).get(HOSTNAME_LABEL, node) if stored else node
        here = {"matchExpressions": [{"key": HOSTNAME_LABEL, "operator": "In", "values": [hostname]}]}
        spec = {**volume["spec"], "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}}}
        self._api.create(VOLUMES, {"metadata": identity(volume), "spec": spec})
        self._tied[uid(claim)] = node
        self._obstacles[claims.key_of(claim)] = (
            f"{title(claim)} is ReadWriteOnce, so all pods that mount it must fit on one node. Use "
            "ReadWriteMany, or a claim for each pod."
        )
        said = (
            f"The pods that share {title(claim)} were held to one node, since it is ReadWriteOnce. A cloud's "
            "scheduler does that only for a pod affinity."
        )
        self.notes.append(Finding.note(short_title(claim), said))


def roomiest_node(claim: Object, job: str, nodes: Sequence[Node], look: Look) -> Node | None:
    """Return a node for all the pods that share the claim, those that are still to be made included.

    `job` is the id of their Job, if they have one. A node that has the room now comes before one on which
    other pods are in the way.
    """
    sharing = [pod_set for pod_set in pod_sets(look.workloads) if _shares(pod_set, claim, job)]
    asked = Counter[str]()
    for pod_set in sharing:
        for resource, amount in room.asked_by(pod_set.pods[0]["spec"]).items():
            asked[resource] += amount * max(pod_set.replicas, len(pod_set.pods))
    if not asked:
        return None
    own = {uid(pod) for pod_set in sharing for pod in pod_set.pods}
    free = {name_of(node): room.room_of(node) for node in nodes}
    for pod in look.pods:
        if node_of(pod) in free and is_live(pod) and uid(pod) not in own:
            free[node_of(pod)] = room.less(free[node_of(pod)], room.asked_by(pod["spec"]))
    large_enough = []
    for node in sorted(nodes, key=name_of):
        lets_all_in = all(Fit(pod_set.pods[0]["spec"], node).is_let_in for pod_set in sharing)
        if lets_all_in and room.copies(room.room_of(node), asked):
            large_enough.append(node)
    return max(large_enough, key=lambda node: room.copies(free[name_of(node)], asked) > 0, default=None)


def _shares(pod_set: PodSet, claim: Object, job: str) -> bool:
    if not pod_set.pods:
        return False
    pod = pod_set.pods[0]
    has_ended = not any(map(is_live, pod_set.pods))
    return not has_ended and claims.job_of(pod) == job and claims.key_of(claim) in claims.mounted(pod)


def _mounted_by(pods: Sequence[Object]) -> list[ClaimKey]:
    return list(dict.fromkeys(key for pod in pods for key in claims.mounted(pod)))


def storage_classes(cloud: Cloud) -> Iterator[Object]:
    """They bind at once. Waiting for the first pod, as most real ones do, would cost a second a pod."""
    for name, provisioner in {**cloud.disks, **cloud.shares}.items():
        marks = {claims.DEFAULT_MARK: "true"} if name == cloud.default_class else {}
        typed = {"parameters": {"type": cloud.disk_types[name]}} if name in cloud.disk_types else {}
        yield {"metadata": {"name": name, "annotations": marks}, "provisioner": provisioner, **typed}


def refusal(claim: Object, cloud: Cloud, provisioner: str) -> str:
    """Return why the cloud would make no volume for the claim, or nothing if it would make one."""
    spec = claim["spec"]
    name = spec.get("storageClassName")
    if provisioner in cloud.foreign_drivers:
        return f"{title(claim)} has the class {name}, whose driver {provisioner} makes another cloud's disks."
    is_disk = name in cloud.disks or provisioner in cloud.disk_drivers
    if not is_disk or "ReadWriteMany" not in spec["accessModes"] or spec["volumeMode"] == "Block":
        return ""
    fix = f"Use {' or '.join(list(cloud.shares)[:2]) or 'the class of a file system'}."
    return f"{title(claim)} asks for ReadWriteMany, but a disk of the class {name} serves one node. {fix}"


def _provision(api: Api, claim: Object) -> None:
    """Give the claim the volume that it names, or else a new one that every node can reach."""
    metadata, spec = claim["metadata"], claim["spec"]
    size = {"storage": claims.size(claim)}
    name = spec["volumeName"] or claims.own_volume(claim)
    if not spec["volumeName"]:
        volume = {"capacity": size, "accessModes": spec["accessModes"], "hostPath": {"path": "/nowhere"}}
        reserved = {key: metadata[key] for key in ("namespace", "name", "uid")}
        api.create(VOLUMES, {"metadata": {"name": name}, "spec": {**volume, "claimRef": reserved}})
    path = CLAIMS.path_of(claim)
    done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    api.patch(path, {"metadata": done, "spec": {"volumeName": name}})
    api.patch(f"{path}/status", {"status": {"phase": "Bound", "capacity": size}})
