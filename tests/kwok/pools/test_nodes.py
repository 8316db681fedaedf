import copy
import random
from pathlib import Path

import pytest
import yaml

from steadyci.kwok.pools import builtin
from tests.support import needs
from tests.support.cluster import write

pytestmark = pytest.mark.usefixtures("example")

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
PROFILE = Path("kwok/profiles/eks/h100.yaml")
REGION, ZONE = "topology.kubernetes.io/region", "topology.kubernetes.io/zone"


def edit(changes):
    """Set fields of the profile's spec by their dotted names. None removes one."""
    document = yaml.safe_load(PROFILE.read_text())
    for name, value in changes.items():
        *parents, last = name.split(".")
        place = document["spec"]
        for parent in parents:
            place = place[parent]
        place[last] = value
    write(PROFILE, document)


def test_nodes_are_those_that_aicr_renders(job):
    result = job("kwok-nodes", root=needs.aicr(), recipe="h100-eks-training", output="out/nodes.yaml")
    nodes = list(yaml.safe_load_all(Path("out/nodes.yaml").read_text()))
    assert (result.code, result.value("nodes"), result.outputs["gpu_profile"]) == (
        0,
        nodes,
        "eks/p5-h100.yaml",
    )
    assert result.value("node_names") == ["system-0", "system-1", "gpu-0", "gpu-1", "gpu-2", "gpu-3"]
    assert nodes[3]["metadata"] == {
        "name": "gpu-1",
        "annotations": {"kwok.x-k8s.io/node": "fake", "nvidia.com/gpu.driver.version": "570.86.16"},
        "labels": {
            "type": "kwok",
            "app.kubernetes.io/managed-by": "steadyci",
            "aicr.run/node-type": "accelerated",
            "kubernetes.io/hostname": "gpu-1",
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "node.kubernetes.io/instance-type": "p5.48xlarge",
            REGION: "us-east-1",
            ZONE: "us-east-1b",
            "nvidia.com/gpu.present": "true",
            "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3",
            "nvidia.com/gpu.count": "8",
            "nvidia.com/gpu.memory": "81920",
            "nvidia.com/cuda.driver.major": "570",
            "nvidia.com/cuda.driver.minor": "86",
        },
    }
    room = {
        "cpu": "192",
        "memory": "2048Gi",
        "ephemeral-storage": "3800Gi",
        "pods": "250",
        "nvidia.com/gpu": "8",
    }
    assert nodes[3]["status"]["capacity"] == nodes[3]["status"]["allocatable"] == room
    assert nodes[0]["spec"]["taints"] == [
        {"key": "kwok.x-k8s.io/node", "value": "fake", "effect": "NoSchedule"}
    ]
    assert nodes[0]["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] == ""
    assert nodes[0]["status"]["capacity"]["pods"] == "110"


@pytest.mark.parametrize(
    ("service", "region", "zone"),
    [
        ("eks", "us-east-1", "us-east-1a"),
        ("gke", "us-central1", "us-central1-a"),
        ("aks", "eastus", "eastus-1"),
        ("oke", "us-ashburn-1", "US-ASHBURN-AD-1"),
        ("lke", "us-ord", "us-ord"),
    ],
)
def test_every_builtin_profile_renders_in_a_region_of_its_cloud(job, service, region, zone):
    accelerators = builtin.named(service).keys() - {"system"}
    assert accelerators
    for accelerator in accelerators:
        nodes = job("kwok-nodes", service=service, accelerator=accelerator, profiles="builtin").value("nodes")
        assert {each["metadata"]["labels"][REGION] for each in nodes} == {region}
        assert nodes[2]["metadata"]["labels"][ZONE] == zone


def test_a_profile_adds_a_place_labels_taints_and_resources(job):
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    resources = {"cpu": 192, "memory": "2Ti", "storage": "1Ti", "vpc.amazonaws.com/efa": 32}
    edit(
        {
            "region": "eu-north-1",
            "zones": ["z1"],
            "labels": {"pool": 7},
            "taints": [taint],
            "resources": resources,
        }
    )
    edit({"labels.short": "y", "labels.power": "1e3"})
    system, *_, gpu = job("kwok-nodes", recipe="eks", output="nodes.yaml").value("nodes")
    assert (system["metadata"]["labels"][REGION], gpu["metadata"]["labels"][ZONE]) == ("eu-north-1", "z1")
    assert (gpu["metadata"]["labels"]["pool"], gpu["spec"]["taints"][1:]) == ("7", [taint])
    assert gpu["status"]["allocatable"]["vpc.amazonaws.com/efa"] == "32"
    assert 'short: "y"' in Path("nodes.yaml").read_text() and 'power: "1e3"' in Path("nodes.yaml").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"instanceType": None}, "spec.instanceType is missing"),
        ({"resources.cpu": None}, "spec.resources.cpu is missing"),
        ({"gpu": None}, "spec.gpu.product is missing"),
        ({"resources.memory": "64GB"}, "spec.resources.memory is '64GB', not a quantity"),
        ({"resources.cpu": 0}, "spec.resources.cpu is '0', not a quantity above zero"),
        ({"resources.disk": "1Gi"}, "spec.resources.disk is not a resource"),
        ({"gpu.count": 0}, "spec.gpu.count is '0'"),
        ({"gpu.memory": "80Gi"}, "spec.gpu.memory is '80Gi'"),
        ({"gpu.driver": 570.1}, "spec.gpu.driver must be a string"),
        (
            {"gpu.product": "NVIDIA H100"},
            "spec.gpu.product is 'NVIDIA H100', which is not a legal label value",
        ),
        ({"arch": "x86_64"}, "spec.arch is 'x86_64'"),
        ({"labels": {"a": "x" * 64}}, "spec.labels.a is 'xxx"),
        ({"labels": {"a b": "c"}}, "spec.labels.a b is not a legal key"),
        ({"labels": {"spot": True}}, "Put it in quotes"),
        ({"labels": {"app.kubernetes.io/managed-by": "me"}}, "is set by steadyci"),
        ({"taints": [{"key": "a", "effect": "Never"}]}, "spec.taints[0].effect is 'Never'"),
        ({"taint": []}, "Did you mean 'taints'?"),
        ({"zones": ["a"]}, "spec.zones is set without spec.region"),
    ],
)
def test_a_bad_profile_names_the_file_and_field_and_writes_nothing(job, changes, message):
    edit(changes)
    result = job("kwok-nodes", recipe="eks", output="nodes.yaml")
    (error,) = result.annotations("error")
    assert (result.code, error.file, Path("nodes.yaml").exists()) == (1, str(PROFILE), False)
    assert message in error.message and error.line


@pytest.mark.parametrize(
    ("service", "labels", "has_it"),
    [
        ("eks", {}, False),
        ("eks", {CONTROL_PLANE: ""}, True),
        ("bcm", {}, True),
        ("bcm", {CONTROL_PLANE: None}, False),
    ],
)
def test_only_a_service_that_is_not_a_managed_cloud_has_control_plane_nodes(job, service, labels, has_it):
    for name in ("system", "h100"):
        document = yaml.safe_load(PROFILE.with_stem(name).read_text())
        document["metadata"]["labels"]["provider"] = service
        document["spec"]["labels"] = labels
        write(f"kwok/profiles/{service}/{name}.yaml", document)
    system, *_, gpu = job("kwok-nodes", service=service, accelerator="h100").value("nodes")
    assert (CONTROL_PLANE in system["metadata"]["labels"]) == has_it
    assert gpu["status"]["allocatable"] == gpu["status"]["capacity"]


def test_a_null_label_removes_any_that_is_rendered(job):
    removed = ("node.kubernetes.io/instance-type", "nvidia.com/gpu.product", "kubernetes.io/arch", ZONE)
    edit({"labels": dict.fromkeys(removed)})
    assert not set(removed) & set(job("kwok-nodes", recipe="eks").value("nodes")[-1]["metadata"]["labels"])


def test_an_unmapped_recipe_exits_1(job):
    result = job("kwok-nodes", recipe="b200-gke-training")
    assert (result.code, result.verdict) == (1, "unmapped")


REAL = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {
        "name": "dgx-07",
        "labels": {
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/hostname": "dgx-07",
            "nvidia.com/gfd.timestamp": "1790000000",
            "nvidia.com/gpu.product": "NVIDIA-H100-SHARED",
            "nvidia.com/gpu.count": "8",
            "nvidia.com/gpu.memory": "81559",
            "nvidia.com/cuda.driver-version.full": "570.124.06",
            "nvidia.com/gpu.family": "hopper",
        },
    },
    "spec": {
        "taints": [
            {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"},
            {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": "2026-01-01"},
        ]
    },
    "status": {
        "capacity": {
            "cpu": "224",
            "memory": "2113412Ki",
            "ephemeral-storage": "1844244028Ki",
            "hugepages-2Mi": "0",
            "pods": "110",
            "nvidia.com/gpu": "16",
            "rdma/ib": "1k",
        },
        "nodeInfo": {"osImage": "Ubuntu 24.04.1 LTS"},
    },
}
REAL["status"]["allocatable"] = {**REAL["status"]["capacity"], "cpu": "223500m"}


def test_a_real_node_closes_a_gap(job):
    write("node.yaml", {"kind": "List", "items": [REAL]})
    result = job(
        "kwok-profile", node="node.yaml", service="gke", accelerator="B200", output="kwok/profiles/gke/b.yaml"
    )
    assert (result.code, result.value("profile")["spec"]["instanceType"]) == (0, "unknown")
    node = job("kwok-nodes", recipe="b200-gke-training").value("nodes")[-1]
    labels = node["metadata"]["labels"]
    assert [node["status"][key] for key in ("capacity", "allocatable")] == [
        REAL["status"][key] for key in ("capacity", "allocatable")
    ]
    differing = {key for key, value in REAL["metadata"]["labels"].items() if labels.get(key) != value}
    assert differing == {"kubernetes.io/hostname", "nvidia.com/gfd.timestamp"}
    assert [each["key"] for each in node["spec"]["taints"]] == ["kwok.x-k8s.io/node", "dedicated"]


def test_a_node_of_mig_slices_in_a_clique_renders_as_it_was(job):
    real = copy.deepcopy(REAL)
    labels = {
        "nvidia.com/gpu.count": "0",
        "nvidia.com/gpu.clique": "0a1b.7",
        "nvidia.com/mig.strategy": "mixed",
    }
    real["metadata"]["labels"] |= labels
    for room in ("capacity", "allocatable"):
        real["status"][room] |= {"nvidia.com/gpu": "0", "nvidia.com/mig-1g.10gb": "56"}
    given = {"service": "gke", "accelerator": "b200"}
    assert (
        job("kwok-profile", node=write("n.yaml", real), output="kwok/profiles/gke/b.yaml", **given).code == 0
    )
    node = job("kwok-nodes", **given).value("nodes")[-1]
    assert node["status"]["allocatable"] == real["status"]["allocatable"]
    assert labels.items() <= node["metadata"]["labels"].items()


def test_a_real_worker_does_not_become_a_control_plane_node(job):
    worker = copy.deepcopy(REAL)
    for room in ("capacity", "allocatable"):
        del worker["status"][room]["nvidia.com/gpu"]
    profile = job("kwok-profile", node=write("n.yaml", worker), service="bcm").value("profile")
    assert profile["spec"]["labels"][CONTROL_PLANE] is None


BARE = {**REAL, "metadata": {"name": "bare", "labels": {"kubernetes.io/arch": "amd64"}}}


@pytest.mark.parametrize(
    ("documents", "inputs", "message"),
    [
        (["NAME STATUS\ndgx Ready\n"], {}, "This is not a Node but text. Save the output"),
        ([{"kind": "Pod"}], {}, "It holds no Node"),
        ([REAL, BARE], {}, "It holds the nodes dgx-07, bare. Set node-name"),
        ([REAL], {"accelerator": ""}, "The node offers 16 of nvidia.com/gpu. Set accelerator"),
        ([REAL, BARE], {"node_name": "bare"}, "Give the inputs gpu-product and gpu-memory"),
        (
            [BARE],
            {"gpu_product": "a b", "gpu_memory": 1},
            "makes no usable profile: spec.gpu.product is 'a b'",
        ),
    ],
)
def test_a_node_that_makes_no_profile(job, documents, inputs, message):
    given = {"service": "bcm", "accelerator": "h100", **inputs}
    result = job("kwok-profile", node=write("node.yaml", *documents), output="out.yaml", **given)
    assert (result.code, Path("out.yaml").exists()) == (1, False) and message in result.reason


def scrambled(document, chance):
    document = place = copy.deepcopy(document)
    while True:
        key = chance.choice(list(place))
        if not isinstance(place[key], dict) or not place[key] or chance.random() < 0.2:
            place[chance.choice([key, key, 7, None])] = chance.choice(
                [None, [], [1], {}, {1: 2}, 1.5, True, "é", -1]
            )
            return document
        place = place[key]


def test_no_damage_to_a_profile_or_a_node_crashes(job):
    chance, profile, codes = random.Random(1), yaml.safe_load(PROFILE.read_text()), set()
    profile["spec"] |= {"labels": {"a": "b"}, "allocatable": {"cpu": 1}, "taints": [], "zones": []}
    for _ in range(80):
        PROFILE.write_text(yaml.safe_dump(scrambled(profile, chance), sort_keys=False))
        Path("node.yaml").write_text(yaml.safe_dump(scrambled(REAL, chance), sort_keys=False))
        codes.add(job("kwok-nodes", service="eks").code)
        codes.add(job("kwok-profile", node="node.yaml", service="bcm", accelerator="h100").code)
    assert codes == {0, 1}
