"""What the input `cluster` makes of each kind of file, and what it says of a broken one."""

import json

import pytest

from steadyci.kwok.kube import nodes
from steadyci.kwok.pools.cluster_files import clusters
from tests.support import ROOT
from tests.support.cluster import thing, write
from tests.support.cluster_files import (
    dump,
    eksctl,
    karpenter,
    node,
    node_class,
    node_pool,
    pool,
    requirement,
    short,
)

GPU, DISK, ZONE = "nvidia.com/gpu", "ephemeral-storage", "topology.kubernetes.io/zone"
G5 = requirement("node.kubernetes.io/instance-type", "In", "g5.xlarge")
HEAD = "version: 1\nservice: eks\npools:\n- name: a\n"
TRAIN = {"key": "dedicated", "value": "train", "effect": "NoSchedule"}


@pytest.fixture
def read(tmp_path):
    def described(documents):
        (cluster,) = clusters.select([str(write(tmp_path / "pools.yaml", *documents))], "").values()
        return cluster

    return described


def group(kind="managedNodeGroups", **fields):
    return eksctl(**{kind: [{"name": "gpu", "instanceType": "g5.xlarge", **fields}]})


def with_class(*requirements, **spec):
    return [node_class(**spec), node_pool("main", G5, *requirements)]


def volume(device, size):
    return {"deviceName": device, "ebs": {"volumeSize": size}}


# Each row has a file, and some labels, allocatable resources and taints of its first pool's first type.
NODES = {
    "the short file": (
        short("gke", pool("train", "g2-standard-8", labels={"team": "ml"}, spot=True, disk="200Gi")),
        {
            "team": "ml",
            "cloud.google.com/gke-nodepool": "train",
            "cloud.google.com/gke-spot": "true",
            "cloud.google.com/gke-accelerator": "nvidia-l4",
            "type": None,
            "aicr.run/node-type": None,
            GPU: "1",
            DISK: "106496Mi",
            "taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}],
        },
    ),
    "its taints": (
        short("eks", pool("a", "m6i.large", taints=["dedicated=train:NoSchedule", "bare:NoExecute"])),
        {"taints": [TRAIN, {"key": "bare", "effect": "NoExecute"}], GPU: None},
    ),
    "a spot pool on AKS": (
        short("aks", pool("a", "standard_nc4as_t4_v3", spot=True)),
        {
            "node.kubernetes.io/instance-type": "Standard_NC4as_T4_v3",
            "taints": [
                {"key": "kubernetes.azure.com/scalesetpriority", "value": "spot", "effect": "NoSchedule"}
            ],
        },
    ),
    "attached GPUs": (
        short("gke", pool("a", "n1-standard-8", accelerator="nvidia-tesla-t4", gpus=2)),
        {GPU: "2", "cloud.google.com/gke-accelerator": "nvidia-tesla-t4"},
    ),
    "a stated size": (
        short("eks", pool("a", "g99.large", cpu=8, memory="32Gi", accelerator="mi300x", gpus=1)),
        {"cpu": "7910m", "amd.com/gpu": "1", GPU: None},
    ),
    "a managed group": (
        group(spot=True, labels={"ready": True}, taints=[TRAIN], maxPodsPerNode=20),
        {
            "eks.amazonaws.com/nodegroup": "gpu",
            "eks.amazonaws.com/capacityType": "SPOT",
            "alpha.eksctl.io/cluster-name": "demo",
            "ready": "true",
            "pods": "20",
            DISK: "72704Mi",
            "taints": [TRAIN],
        },
    ),
    "a self-managed group": (
        group(
            "nodeGroups",
            taints={"dedicated": "train:NoSchedule", "bare": "NoExecute"},
            kubeletExtraConfig={"systemReserved": {"cpu": "1"}},
        ),
        {
            "eks.amazonaws.com/nodegroup": None,
            "alpha.eksctl.io/nodegroup-name": "gpu",
            "cpu": "2920m",
            "taints": [{"key": "bare", "effect": "NoExecute"}, TRAIN],
        },
    ),
    "EFA": (group(instanceType="p5.48xlarge", efaEnabled=True), {"vpc.amazonaws.com/efa": "32"}),
    "no EFA": (group(instanceType="p5.48xlarge"), {"vpc.amazonaws.com/efa": None}),
    "Karpenter": (
        karpenter(G5, taints=[TRAIN]),
        {
            "karpenter.sh/nodepool": "main",
            "karpenter.k8s.aws/instance-gpu-name": "a10g",
            "eks.amazonaws.com/nodegroup": None,
            "memory": "14162Mi",
            DISK: "17408Mi",
            "taints": [TRAIN],
        },
    ),
    "its disk": (with_class(blockDeviceMappings=[volume("/dev/xvda", "100Gi")]), {DISK: "91136Mi"}),
    "Bottlerocket's second disk": (
        with_class(
            amiSelectorTerms=[{"alias": "bottlerocket@latest"}],
            blockDeviceMappings=[volume("/dev/xvda", "500Gi"), volume("/dev/xvdb", "100Gi")],
        ),
        {DISK: "91136Mi"},
    ),
    "local NVMe": (with_class(instanceStorePolicy="RAID0"), {DISK: "213552Mi"}),
    "Auto Mode": (
        [node_class("NodeClass"), node_pool("main", G5, kind="NodeClass")],
        {"eks.amazonaws.com/instance-gpu-name": "a10g", "karpenter.k8s.aws/instance-gpu-name": None},
    ),
    "Auto Mode's NVMe": (
        [node_class("NodeClass"), node_pool("main", G5, kind="NodeClass")],
        {DISK: "213552Mi"},
    ),
    "Auto Mode's disk, where that is the larger": (
        [
            node_class("NodeClass", ephemeralStorage={"size": "500Gi"}),
            node_pool("main", G5, kind="NodeClass"),
        ],
        {DISK: "459776Mi"},
    ),
    "labels as they are written": (
        [
            HEAD
            + "  instance-type: g5.xlarge\n  max: 1\n  spot: yes\n"
            + "  labels: {a: yes, on: 010, c: 1.30, d: True}\n"
        ],
        {"a": "yes", "on": "010", "c": "1.30", "d": "true", "eks.amazonaws.com/capacityType": "SPOT"},
    ),
    "the zone's ID": (group(), {"topology.k8s.aws/zone-id": "usw2-az1"}),
    "AKS's own labels": (
        short("aks", pool("a", "Standard_NC4as_T4_v3")),
        {"kubernetes.azure.com/priority": "regular", "kubernetes.azure.com/sku-cpu": "4"},
    ),
    "a node with only its capacity": (
        dump({**node("a"), "status": {"capacity": {"cpu": "4", "memory": "8Gi", "pods": "9"}}}),
        {"cpu": "4", "pods": "9"},
    ),
    "the node after one that has not reported": (dump(thing("Node", "new"), node("a")), {"cpu": "8"}),
    "a dump": (
        dump(node("a", {"team": "ml"}, {"taints": [TRAIN]}, **{GPU: "4"})),
        {"team": "ml", "nvidia.com/gpu.present": None, "cpu": "8", GPU: "4", "taints": [TRAIN]},
    ),
    "a cordoned node": (
        dump(node("a", spec={"unschedulable": True})),
        {"taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]},
    ),
}


@pytest.mark.parametrize(("documents", "expected"), NODES.values(), ids=NODES)
def test_a_node_has_what_the_cloud_and_the_file_give_it(read, documents, expected):
    first = read(documents).pools[0].possible_nodes({})[0]
    found = {**first["metadata"]["labels"], **first["status"]["allocatable"], **first["spec"]}
    assert {key: found.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("documents", "types", "limits"),
    [
        (eksctl(nodeGroups=[{"name": "a"}]), ["m5.large"], {"nodes": 2}),
        (group(desiredCapacity=3, minSize=1), ["g5.xlarge"], {"nodes": 3}),
        (group(desiredCapacity=0, maxSize=9), ["g5.xlarge"], {"nodes": 9}),
        (group(instanceTypes=["g5.xlarge", "g6.xlarge"]), ["g5.xlarge", "g6.xlarge"], {"nodes": 2}),
        (short("eks", pool("off", "g5.xlarge", 0)), [], {"nodes": 0}),
        (karpenter(G5, replicas=3), ["g5.xlarge"], {"nodes": 3}),
        (
            karpenter(
                requirement("family", "In", "g5"), requirement("gpu-count", "Gte", "4"), limits={GPU: 4}
            ),
            ["g5.12xlarge", "g5.24xlarge"],
            {GPU: 4},
        ),
    ],
)
def test_a_pool_has_its_types_and_its_limits(read, documents, types, limits):
    (found,) = read(documents).pools
    assert (list(map(nodes.instance_type, found.possible_nodes({}))), found.limits) == (types, limits)


@pytest.mark.parametrize(
    ("documents", "subject", "field"),
    [
        (group(launchTemplate={"id": "a"}), "NodePool/gpu", "launchTemplate"),
        (group(preBootstrapCommands=["edit kubelet"]), "NodePool/gpu", "preBootstrapCommands"),
        (eksctl(nodeGroups=[{"name": "a"}], fargateProfiles=[{}]), "ClusterConfig/demo", "fargateProfiles"),
        (with_class(userData="kubelet --max-pods=3"), "NodePool/main", "userData"),
        (with_class({**requirement("size", "Exists"), "minValues": 2}), "NodePool/main", "minValues"),
        ([node_pool("main", G5)], "NodePool/main", "the EC2NodeClass main, which is not in the file"),
        ([*karpenter(G5), thing("NodeOverlay", "more")], "NodeOverlay/more", "NodeOverlay more"),
    ],
)
def test_a_field_that_is_not_modelled_is_a_doubt(read, documents, subject, field):
    caveats = [each for each in read(documents).pools[0].caveats if not (each.room or each.labels)]
    assert [(each.object, field in each.reason) for each in caveats] == [(subject, True)]


def test_the_frozen_short_file_opens_whole():
    (cluster,) = clusters.select([str(ROOT / "tests/formats/short-cluster-v1.yml")], "").values()
    web, train, own = cluster.pools
    assert (web.name, web.most) == ("web", 3)
    (node,) = train.possible_nodes({})
    found = {**node["metadata"]["labels"], **node["status"]["allocatable"], **node["spec"]}
    expected = {
        "team": "ml",
        "eks.amazonaws.com/capacityType": "SPOT",
        ZONE: "eu-west-1b",
        "pods": "40",
        "vpc.amazonaws.com/efa": "32",
        DISK: "459776Mi",
        "taints": [TRAIN],
    }
    assert {key: found[key] for key in expected} == expected
    (stated,) = own.possible_nodes({})
    assert stated["metadata"]["labels"]["kubernetes.io/arch"] == "arm64"
    assert [stated["status"]["capacity"][key] for key in ("cpu", "memory", GPU)] == ["8", "32Gi", "2"]


def test_a_dump_in_json_tells_its_cloud_and_its_pools(read):
    labels = {"cloud.google.com/gke-nodepool": "l4", "node.kubernetes.io/instance-type": "g2-standard-8"}
    listed = dump(node("a", labels, **{GPU: "1"}), node("b", labels, **{GPU: "1"}))
    cluster = read([json.dumps(listed[0], indent="\t")])
    assert cluster[:2] == ("gke", "l4")
    assert [(each.name, len(each.nodes), each.least, each.most) for each in cluster.pools] == [
        ("l4", 2, 2, 2)
    ]


def test_auto_mode_has_no_tiny_type(read):
    family = requirement("eks.amazonaws.com/instance-family", "In", "t3")
    (found,) = read([node_class("NodeClass"), node_pool("main", family, kind="NodeClass")]).pools
    sizes = [nodes.instance_type(node) for node in found.possible_nodes({})]
    assert sizes == ["t3.medium", "t3.large", "t3.xlarge", "t3.2xlarge"]


def test_a_folder_is_one_cluster_and_each_cluster_is_a_row_of_the_plan(job):
    write("clusters/prod/classes.yaml", node_class())
    write("clusters/prod/pools.yaml", node_pool("main", G5), thing("ConfigMap", "skipped"))
    write("clusters/test.yaml", *group())
    run = job("kwok-classify", cluster="clusters/*")
    (batch,) = run.value("tier1_jobs")
    assert (run.code, [each["recipe"] for each in batch["pairs"]]) == (0, ["prod", "test"])


BROKEN = {
    "not YAML": ([HEAD + "  max: [\n"], 6, ""),
    "no version": (["service: eks\npools: []\n"], 1, "version must be 1. Add `version: 1`."),
    "a later version": (["service: eks\nversion: 2\n"], 2, "version is 2, and this steadyci reads 1"),
    "no pool": (["version: 1\nservice: eks\npools: []\n"], 3, "pools is empty."),
    "a mistyped field": ([HEAD + "  tains: []\n"], 5, "tains is not a known key. Did you mean 'taints'?"),
    "no maximum": ([HEAD + "  instance-type: g5.xlarge\n"], 4, "max is missing."),
    "a mistyped type": ([HEAD + "  instance-type: g5.xlrge\n"], 5, "The nearest types are g5.xlarge,"),
    "a new type": ([HEAD + "  instance-type: z1.big\n"], 5, "instance-type: z1.big, max: 4, cpu: 8, memory"),
    "a disk with no unit": (short("eks", pool("a", "g5.xlarge", disk=200)), 2, "Write it with its unit"),
    "a taint with no effect": (
        short("eks", pool("a", "g5.xlarge", taints=["a=b"])),
        5,
        "key=value:NoSchedule",
    ),
    "one name twice": (short("eks", *[pool("a", f"g5.{n}xlarge") for n in (2, 4)]), 7, "name repeats a."),
    "Autopilot": (["version: 1\nservice: gke-autopilot\n"], 2, "GKE Autopilot is not supported"),
    "Autopilot's nodes": (dump(node("gk3-demo-pool-1")), 7, "GKE Autopilot is not supported"),
    "a map of taints in a managed group": (group(taints={"a": "NoSchedule"}), 6, "taints must be a list"),
    "a mistyped field of a group": (group(maxSizes=3), 5, "Did you mean 'maxSize'?"),
    "sizes that contradict": (group(maxSize=1, minSize=2), 5, "maxSize is below minSize"),
    "a key twice for eksctl": (
        ["kind: ClusterConfig\nnodeGroups:\n- name: a\n  taints: []\n  taints: []\n"],
        5,
        "Duplicate key 'taints'",
    ),
    "a key twice in the short file": ([HEAD + "  max: 1\n  max: 2\n"], 6, "Duplicate key 'max'"),
    "a template": ([HEAD + "  max: {{ .Values.max }}\n"], 5, "Render the file first"),
    "no node group": (eksctl(), 1, "the cluster has no node"),
    "an unknown operator": (karpenter(requirement("family", "Is", "g5")), 19, "operator is 'Is'. Use one of"),
    "no type": (karpenter(G5, requirement("family", "In", "g6")), 17, "match no type that steadyci knows"),
    "a mistyped kind": ([*karpenter(G5), thing("Nodepool", "gpu")], 25, "Did you mean 'NodePool'?"),
    "a kind in wide letters": ([*karpenter(G5), thing("\uff2e\uff4f", "a")], 25, "not the name of a kind"),
    "only a node class": ([node_class()], 1, "Put node classes in the file or the folder"),
    "an empty list": (dump(), 1, "It describes no node pool."),
    "a dump that is cut short": (["apiVersion: v1\nitems:\n- kind: Node\n"], 1, "kind is missing."),
    "a node with no status": ([thing("Node", "a")], 1, "status.allocatable lacks cpu."),
    "two clouds": ([*group(), *short("gke", pool("a", "e2-medium"))], None, "pools on gke and eks"),
    "too many nodes": ([json.dumps(dump(*[thing("Node", "a")] * 1001)[0])], None, "the limit is 1000"),
}


@pytest.mark.parametrize(("documents", "line", "says"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_fails_with_its_line_before_a_cluster_starts(job, documents, line, says):
    write("pools.yaml", *documents)
    run = job("kwok-test", cluster="pools.yaml", run="true")
    place = f"pools.yaml:{line}: " if line else "pools.yaml: "
    assert (run.code, run.reason.startswith(place), says in run.reason) == (1, True, True), run.reason


@pytest.mark.parametrize(
    ("inputs", "says"),
    [
        ({"cluster": "none/*.yaml"}, "Input cluster names 'none/*.yaml', which matches no file."),
        ({"cluster": "a.yaml", "hardware": "eks/l4"}, "Input cluster takes the place of hardware"),
        ({"cluster": "a.yaml", "kubeconfig": "a.yaml"}, "Give either cluster or kubeconfig"),
    ],
)
def test_inputs_that_cannot_work_fail(job, inputs, says):
    write("a.yaml", *group())
    run = job("kwok-test", run="true", **inputs)
    assert (run.code, says in run.reason) == (1, True), run.reason
