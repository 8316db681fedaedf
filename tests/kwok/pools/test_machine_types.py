"""The clouds' tables of machines, other vendors' accelerators, and what is said of our own choices."""

import json

import pytest
import yaml

from steadyci.kwok.kube import devices, nodes
from steadyci.kwok.pools import catalog, cloud_nodes, fixed, our_choices
from steadyci.kwok.selection import hardware
from steadyci.kwok.selection.catalogue import CatalogueSettings
from tests.support.cluster import pod_spec, write
from tests.support.cluster_files import node
from tests.support.workloads import asking

GPU, TYPE = "nvidia.com/gpu", "node.kubernetes.io/instance-type"


def built(name, root):
    (on,) = hardware.select([name], CatalogueSettings(root=str(root))).values()
    return fixed.build(fixed.of_match(on.match, 1, 1), kwok_taint=False)


def accelerators(of):
    return {name: amount for name, amount in of["status"]["allocatable"].items() if devices.is_gpu(name)}


@pytest.mark.parametrize(
    ("name", "cores", "offered", "label"),
    [
        ("eks/g5.xlarge", "3920m", {GPU: "1"}, "k8s.io/cloud-provider-aws"),
        (
            "eks/g4ad.8xlarge",
            "31850m",
            {"amd.com/gpu": "2"},
            "feature.node.kubernetes.io/pci-0300_1002.present",
        ),
        (
            "eks/trn1.32xlarge",
            "127610m",
            {"aws.amazon.com/neuron": "16", "aws.amazon.com/neuroncore": "32"},
            TYPE,
        ),
        ("gke/g2-standard-24", "23870m", {GPU: "2"}, "cloud.google.com/gke-accelerator"),
        ("gke/ct6e-standard-4t", "179480m", {"google.com/tpu": "4"}, "cloud.google.com/gke-tpu-topology"),
        ("aks/standard_nc4as_t4_v3", "3860m", {GPU: "1"}, "accelerator"),
        ("aks/standard_nd96isr_mi300x_v5", "94940m", {"amd.com/gpu": "8"}, "agentpool"),
    ],
)
def test_a_type_has_its_size_its_clouds_labels_and_only_its_vendors_resource(
    tmp_path, name, cores, offered, label
):
    (first,) = built(name, tmp_path)[1].nodes
    assert (first["status"]["allocatable"]["cpu"], accelerators(first)) == (cores, offered)
    assert first["metadata"]["labels"][label]


@pytest.mark.parametrize("service", catalog.SERVICES)
def test_every_accelerated_type_makes_a_node_with_room_and_no_empty_label(service):
    accelerated = [each for each in catalog.types(service).values() if each.model]
    assert len(accelerated) > 40
    for kind in accelerated:
        made = cloud_nodes.machine(kind, cloud_nodes.NodeOptions("gpu")).node("a")
        assert nodes.accelerator(made) == devices.vendors()[kind.model.vendor].resource, kind.name
        assert made["status"]["allocatable"]["memory"] != "0Mi" and all(made["metadata"]["labels"].values())


def test_a_pattern_gains_types_only_where_it_matched_no_profile(tmp_path):
    found = hardware.select(["eks/g5.*", "eks/trn1.*"], CatalogueSettings(root=str(tmp_path)))
    assert list(found) == ["eks/g5.48xlarge", "eks/trn1.2xlarge", "eks/trn1.32xlarge"]


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("eks/g5.xlrge", "The nearest types are g5.xlarge,"),
        ("eks/z1.big", "state its size in a cluster file like this one: `{version: 1, service: eks"),
        ("eks/m6i.large", "m6i.large has no accelerator."),
        ("gke/autopilot", "GKE Autopilot is not supported"),
    ],
)
def test_an_unknown_type_fails_with_its_cure(job, name, says):
    run = job("kwok-classify", hardware=name)
    assert (run.code, says in run.reason) == (1, True), run.reason


@pytest.mark.parametrize("resource", ["amd.com/gpu", "aws.amazon.com/neuron", "google.com/tpu"])
def test_a_profile_of_another_vendors_node_offers_no_nvidia_gpu(job, tmp_path, resource):
    write("node.json", json.dumps(node("a", {TYPE: "big"}, **{resource: "4", "ephemeral-storage": "99Gi"})))
    output = "kwok/profiles/eks/other.yaml"
    assert job("kwok-profile", node="node.json", service="eks", accelerator="other", output=output).code == 0
    assert accelerators(built("eks/other", tmp_path)[1].nodes[0]) == {resource: "4"}


def own_profile(**spec):
    labels = {"provider": "eks", "nodeType": "accelerated", "accelerator": "own"}
    room = {"cpu": "8", "memory": "64Gi", "storage": "100Gi"}
    gpu = {"product": "MI300X", "count": 8, "memory": 196608}
    spec = {"instanceType": "own", "arch": "amd64", "osImage": "Linux", "resources": room, "gpu": gpu, **spec}
    profile = {"kind": "KWOKNodeProfile", "metadata": {"name": "own", "labels": labels}, "spec": spec}
    return {"apiVersion": "steadyci/v1", **profile}


def test_a_profiles_product_tells_its_vendor_and_a_missing_reserve_is_noted(tmp_path):
    path = tmp_path / "kwok/profiles/eks/own.yaml"
    write(path, own_profile())
    _, own = built("eks/own", tmp_path)
    assert accelerators(own.nodes[0]) == {"amd.com/gpu": "8"}
    assert [(each.object, each.room["cpu"]) for each in own.caveats] == [("Reserve/gpu", "7910m")]
    write(path, own_profile(allocatable={"cpu": "8", "memory": "64Gi"}))
    assert not built("eks/own", tmp_path)[1].caveats


def selecting(key, value):
    return pod_spec(1, nodeSelector={key: value})


BY_NAME = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["system-0"]}]}]
ON_SYSTEM_NODE = {
    "affinity": {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": BY_NAME}}
    }
}
OURS = "of gpu-0 is steadyci's choice."
SELECTS = "To test on the machine that it selects, set `hardware: eks/"
CHOICES = {
    "a pool name": (
        "aks/h100",
        selecting("agentpool", "big"),
        f"The pool name {OURS}",
        "pools: [{name: big,",
    ),
    "spot": (
        "eks/l4",
        selecting("eks.amazonaws.com/capacityType", "SPOT"),
        f"The capacity type {OURS}",
        "spot: true",
    ),
    "a small machine": ("eks/a10", selecting(TYPE, "g5.2xlarge"), f"The machine {OURS}", "eks/g5.2xlarge`"),
    "not the type that was named": ("eks/g5.xlarge", selecting(TYPE, "g5.2xlarge"), SELECTS, "g5.2xlarge`"),
    "not the GPU that was named": ("eks/h100", selecting(TYPE, "g5.2xlarge"), SELECTS, "g5.2xlarge`"),
    "a larger machine": ("eks/t4", pod_spec(8), f"The size {OURS}", "`hardware: eks/g4dn.metal`"),
    "a DaemonSet's node": (
        "eks/h100",
        {**asking({"memory": "100Gi"}), **ON_SYSTEM_NODE},
        "The size of system-0 is steadyci's choice.",
        "pools: [{name: system,",
    ),
    "Karpenter's label": (
        "eks/l4",
        selecting("karpenter.sh/nodepool", "gpu"),
        "These pools are steadyci's choice.",
        "set `cluster` to Karpenter's NodePools",
    ),
}


@pytest.mark.parametrize(("name", "spec", "start", "cure"), CHOICES.values(), ids=CHOICES)
def test_a_failure_on_our_own_choice_says_so_and_gives_the_cure(tmp_path, name, spec, start, cure):
    said = our_choices.explain(name[:3], built(name, tmp_path), "." in name, spec)
    assert said.startswith(start) and cure in said, said


def test_the_machine_for_a_daemonset_keeps_the_room_of_other_pods(tmp_path):
    spec = {**asking({"cpu": 10, "memory": "100Gi"}), **ON_SYSTEM_NODE}
    said = our_choices.explain("eks", built("eks/h100", tmp_path), False, spec)
    advised = said.partition("instance-type: ")[2].partition(",")[0]
    assert catalog.types("eks")[advised].cores >= 10 + 16


def test_the_cluster_file_that_a_failure_shows_is_a_sound_one(job, tmp_path):
    said = our_choices.explain("aks", built("aks/h100", tmp_path), False, selecting("agentpool", "big"))
    write("cure.yaml", yaml.safe_load(said.split("`")[-2]))
    assert job("kwok-classify", cluster="cure.yaml").code == 0


@pytest.mark.parametrize(
    ("name", "spec"),
    [("eks/l4", selecting("team", "ml")), ("eks/g5.xlarge", asking({GPU: 1, "memory": "20Gi"}))],
)
def test_what_the_user_chose_is_not_called_ours(tmp_path, name, spec):
    assert our_choices.explain("eks", built(name, tmp_path), "." in name, spec) == ""


def test_no_other_size_is_advised_for_a_resource_that_an_add_on_brings(tmp_path):
    spec = {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1, "rdma/roce": 1}}}]}
    said = our_choices.explain("eks", built("eks/h100", tmp_path), False, spec)
    assert (
        said
        == "If your own nodes offer rdma/roce, set `cluster` to the output of `kubectl get nodes -o yaml`."
    )
