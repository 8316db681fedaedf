"""Which nodes a pool adds, and the doubts about a pass on them. No scheduler runs here."""

import itertools
from collections import Counter

import pytest

from steadyci.gate.finding import Finding
from steadyci.kwok.kube import claims, nodes
from steadyci.kwok.kube.nodes import labelled
from steadyci.kwok.model import CaseSetup, Expected
from steadyci.kwok.pools import clouds
from steadyci.kwok.pools.cluster_files import reader
from steadyci.kwok.run import assumptions
from steadyci.kwok.simulate import storage
from steadyci.kwok.simulate.node_plan import NodePlan
from steadyci.kwok.simulate.pod_shapes import Shapes
from steadyci.kwok.verdict.judge import judge
from steadyci.kwok.workloads.workload import Mount
from tests.support.cluster import thing, write
from tests.support.cluster_files import eksctl, karpenter, node_pool, pool, requirement, short
from tests.support.looks import state
from tests.support.workloads import asking, mounting

GPU, CORES, ZONE = "nvidia.com/gpu", "aws.amazon.com/neuroncore", "topology.kubernetes.io/zone"
G5 = requirement("family", "In", "g5")
SMALL = short("eks", pool("web", "m6i.xlarge"), pool("gpu", "g5.xlarge"))
MIXED = eksctl(managedNodeGroups=[{"name": "gpu", "instanceTypes": ["g5.12xlarge", "g6.12xlarge"]}])
_numbers = itertools.count()


@pytest.fixture
def read(tmp_path):
    return lambda documents: reader.read([str(write(tmp_path / "pools.yaml", *documents))])


def pod(limits=None, on="", image="example", **spec):
    """With `on`, the scheduler has bound it to that node."""
    spec = {
        **asking(limits or {GPU: 1}, image=image),
        "nodeName": on,
        "schedulerName": "default-scheduler",
        **spec,
    }
    status = {"phase": "Running", "conditions": [{"type": "PodScheduled", "status": "True"}]}
    metadata = {"namespace": "ml", "uid": str(next(_numbers))}
    return thing("Pod", "app", metadata=metadata, spec=spec, status=status)


def pods(count, limits=None, **spec):
    return [pod(limits, **spec) for _ in range(count)]


def grown(pools, waiting, daemons):
    """Return the types that the pools add, once each plan's pods are bound as it foresaw."""
    shapes, slots = Shapes(pools, daemons), []
    for _ in range(len(waiting) + 1):
        plan = NodePlan(shapes, slots, waiting)
        plan.for_pods(Counter(shapes.of(each) for each in waiting if not each["spec"]["nodeName"]), {})
        for slot in plan.added:
            name = slot.node["metadata"]["name"] = f"node-{len(slots)}"
            slots.append(slot)
            for shape, count in slot.held.items():
                unbound = [
                    each for each in waiting if shapes.of(each) is shape and not each["spec"]["nodeName"]
                ]
                for each in unbound[:count]:
                    each["spec"]["nodeName"] = name
    return Counter(nodes.instance_type(each.node) for each in slots)


# Each row has the cluster, the pods, the DaemonSets' pod specs, the nodes, and how many pods are left.
PLANS = {
    "each pool for its pods": (SMALL, [*pods(2), pod({"cpu": 3})], [], {"g5.xlarge": 2, "m6i.xlarge": 1}, 0),
    "up to the maximum": (SMALL, pods(3), [], {"g5.xlarge": 2}, 1),
    "a type that fits": (karpenter(G5), [pod({GPU: 1, "memory": "100Gi"})], [], {"g5.8xlarge": 1}, 0),
    "no needless GPU": (
        karpenter(requirement("family", "In", "g5", "r5")),
        [pod({"cpu": 3})],
        [],
        {"r5.xlarge": 1},
        0,
    ),
    "room for DaemonSets": (
        karpenter(G5),
        [pod({GPU: 1, "cpu": 3})],
        [asking({"cpu": 2})],
        {"g5.2xlarge": 1},
        0,
    ),
    "a large type to keep a limit": (karpenter(G5, limits={"nodes": 1}), pods(8), [], {"g5.48xlarge": 1}, 0),
    "a limit on GPUs": (karpenter(G5, limits={GPU: 4}), pods(5), [], {"g5.xlarge": 4}, 1),
    "limits count whole nodes": (karpenter(G5, limits={"cpu": 10}), pods(3), [], {"g5.xlarge": 2}, 1),
    "past a limit where another pick might fit": (
        MIXED,
        [*pods(2, {GPU: 3}), pod({GPU: 2})],
        [],
        {"g5.12xlarge": 3},
        0,
    ),
    "the heavier pool": (
        [*karpenter(G5), node_pool("heavy", requirement("family", "In", "g6e"), weight=10)],
        pods(1),
        [],
        {"g6e.xlarge": 1},
        0,
    ),
    "a label that takes the pod's value": (
        karpenter(G5, requirement("example.org/team", "Exists")),
        [pod(nodeSelector={"example.org/team": "ml", "karpenter.sh/capacity-type": "spot"})],
        [],
        {"g5.xlarge": 1},
        0,
    ),
    "a capacity type that is ruled out": (
        karpenter(G5, requirement("karpenter.sh/capacity-type", "In", "on-demand")),
        [pod(nodeSelector={"karpenter.sh/capacity-type": "spot"})],
        [],
        {"g5.xlarge": 1},
        1,
    ),
    "a zone of another region": (MIXED, [pod(nodeSelector={ZONE: "eu-west-1a"})], [], {"g5.12xlarge": 1}, 1),
}


@pytest.mark.parametrize(("documents", "waiting", "daemons", "added", "left"), PLANS.values(), ids=PLANS)
def test_pools_add_the_nodes_that_their_limits_allow(read, documents, waiting, daemons, added, left):
    found = grown(read(documents).pools, waiting, daemons)
    assert (found, sum(not each["spec"]["nodeName"] for each in waiting)) == (added, left)


def verdict_on(cluster, placed, assume="", gpu_pod=False, **observed):
    """Each pool has the nodes `NAME-0` to `NAME-2`, of its first type, which suit the first pod."""
    pools = []
    for each in cluster.pools:
        three = [labelled(each.possible_nodes(placed[0]["spec"])[0], {}) for _ in range(3)]
        for number, node in enumerate(three):
            node["metadata"]["name"] = f"{each.name}-{number}"
        pools.append(each._replace(nodes=three))
    setup = CaseSetup(pools, clouds.of(cluster.service), Expected(assumptions.parse(assume), gpu_pod=gpu_pod))
    owners = [each.pop("owner") for each in placed if "owner" in each]
    return judge(state(*owners, *placed, **observed), setup, [])


def discovery(on):
    """Return the one pod of a DaemonSet of GPU Feature Discovery."""
    made = pod({"cpu": "10m"}, on, "nvidia/gpu-feature-discovery")
    made["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "labels", "uid": "labels"}]
    status = {"observedGeneration": 1, "desiredNumberScheduled": 1, "updatedNumberScheduled": 1}
    metadata = {"namespace": "ml", "uid": "labels", "generation": 1}
    spec = {"template": {"spec": made["spec"]}}
    return {**made, "owner": thing("DaemonSet", "labels", metadata=metadata, spec=spec, status=status)}


A10G = pod(on="gpu-0", nodeSelector={"nvidia.com/gpu.product": "NVIDIA-A10G"})
LARGE = pod({GPU: 1, "ephemeral-storage": "18Gi"}, "gpu-0")
TPU = short("gke", pool("t", "ct5lp-hightpu-4t"))
NEURON = short("eks", pool("inf", "inf2.xlarge"))
DOUBTS = {
    "none": (SMALL, [pod({GPU: 1, "ephemeral-storage": "17Gi"}, "gpu-0")], "", []),
    "a label of discovery": (SMALL, [A10G], "", ["Discovery/nvidia"]),
    "discovery that is assumed": (SMALL, [A10G], "gpu-operator", []),
    "discovery on that node": (SMALL, [A10G, discovery("gpu-0")], "", []),
    "discovery only elsewhere": (SMALL, [A10G, discovery("web-0")], "", ["Discovery/nvidia"]),
    "an operator that brings it": (SMALL, [A10G, pod({"cpu": 1}, "web-0", "nvidia/gpu-operator")], "", []),
    "a label that the file gives": (
        short("eks", pool("gpu", "g5.xlarge", labels=A10G["spec"]["nodeSelector"])),
        [A10G],
        "",
        [],
    ),
    "an unstated disk": (SMALL, [LARGE], "", ["Disk/gpu"]),
    "an assumed disk": (SMALL, [LARGE], "Disk/gpu", []),
    "a stated disk": (short("eks", pool("gpu", "g5.xlarge", disk="100Gi")), [LARGE], "", []),
    "an unstated zone": (SMALL, [pod(on="gpu-0", nodeSelector={ZONE: "eu-west-1b"})], "", ["Zones/gpu"]),
    "a field that is not modelled": ([node_pool("main", G5)], [pod(on="main-0")], "", ["NodePool/main"]),
    "nodes past the limit": (MIXED, [pod(on=f"gpu-{n}") for n in range(3)], "", ["Limits/gpu"]),
    "a whole TPU host": (TPU, [pod({"google.com/tpu": 4}, "t-0")], "", []),
    "a TPU host that may be too large": (
        short("gke", pool("t", "ct5lp-hightpu-4t"), pool("large", "ct5lp-hightpu-8t")),
        [pod({"google.com/tpu": 4}, "t-0", tolerations=[{"operator": "Exists"}])],
        "",
        ["Pod/app"],
    ),
    "a chip and cores that may meet": (
        NEURON,
        [pod({CORES: 2}, "inf-0"), pod({"aws.amazon.com/neuron": 1}, "inf-1")],
        "",
        ["Pod/app"],
    ),
    "a chip and cores that have room together": (
        short("eks", pool("inf", "inf2.24xlarge")),
        [pod({CORES: 2}, "inf-0"), pod({"aws.amazon.com/neuron": 1}, "inf-0")],
        "",
        [],
    ),
    "Neuron's cores": (NEURON, [pod({CORES: 2}, "inf-0")], "", []),
    "one chip twice": (
        NEURON,
        [pod({CORES: 2}, "inf-0"), pod({"aws.amazon.com/neuron": 1}, "inf-0")],
        "",
        ["Pod/app"],
    ),
}


@pytest.mark.parametrize(("documents", "placed", "assume", "doubts"), DOUBTS.values(), ids=DOUBTS)
def test_a_pass_names_what_the_real_pools_may_lack(read, documents, placed, assume, doubts):
    verdict = verdict_on(read(documents), placed, assume, gpu_pod=True)
    assert ([*verdict.failures, *verdict.waiting], [each.object for each in verdict.doubts]) == ([], doubts)


@pytest.mark.parametrize("documents", [SMALL, short("eks", pool("gpu", "g5.xlarge"))])
def test_a_pod_that_is_on_a_gpu_node_by_chance_is_no_gpu_pod(read, documents):
    verdict = verdict_on(read(documents), [pod({"cpu": 1}, "gpu-0")], gpu_pod=True)
    assert "require-gpu-pod" in Finding.failure(*verdict.failures).sentence


def test_a_part_of_a_tpu_host_fails(read):
    placed = pod({"google.com/tpu": 1}, "t-0", tolerations=[{"operator": "Exists"}])
    (failure,) = verdict_on(read(TPU), [placed]).failures
    assert "asks for google.com/tpu 1 of a host's 4, and a pod must take them all" in failure.sentence


def claim(name, mode="ReadWriteOnce"):
    spec = {"storageClassName": name, "accessModes": [mode], "volumeMode": "Filesystem"}
    metadata = {"namespace": "ml", "uid": "data"}
    made = thing("PersistentVolumeClaim", "data", metadata=metadata)
    return {**made, "spec": {**spec, "volumeName": claims.own_volume(made)}}


@pytest.mark.parametrize(
    ("types", "failure", "doubts"),
    [
        (["n2-standard-8"], False, []),
        (["n2-standard-8", "c4-standard-8"], False, ["PersistentVolumeClaim/data"]),
        (["c4-standard-8"], True, []),
    ],
)
def test_a_disk_fails_if_no_machine_can_attach_it_and_is_a_doubt_if_some_can(read, types, failure, doubts):
    cluster = read(short("gke", *(pool(each[:2], each) for each in types)))
    classes = {each["metadata"]["name"]: each for each in storage.storage_classes(clouds.of("gke"))}
    placed = [pod({"cpu": 1}, f"{types[0][:2]}-0", **mounting())]
    mounts = Mount(claim("standard-rwo"), classes, [])
    verdict = verdict_on(cluster, placed, mounts=[mounts])
    said = Finding.failure(*verdict.failures).sentence
    assert ("c4-standard-8 cannot attach" in said, [each.object for each in verdict.doubts]) == (
        failure,
        doubts,
    )


@pytest.mark.parametrize(
    ("driver", "mode", "says"),
    [
        ("ebs.csi.aws.com", "ReadWriteMany", "asks for ReadWriteMany"),
        ("disk.csi.azure.com", "ReadWriteOnce", "makes another cloud's disks"),
        ("efs.csi.aws.com", "ReadWriteMany", ""),
    ],
)
def test_a_class_is_judged_by_its_driver_whatever_its_name(driver, mode, says):
    said = storage.refusal(claim("own", mode), clouds.of("eks"), driver)
    assert says in said and bool(said) == bool(says)
