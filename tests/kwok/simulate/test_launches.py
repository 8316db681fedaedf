"""Which pods Karpenter launches a node for, and the labels that it knows. No scheduler runs here."""

import pytest

from steadyci.kwok.pools.cluster_files import reader
from steadyci.kwok.workloads.workload import Trial, pod_sets
from tests.kwok.simulate.test_growth import discovery, grown, pod, verdict_on
from tests.support.cluster import write
from tests.support.cluster_files import dump, eksctl, karpenter, node, pool, requirement, short
from tests.support.looks import state

PRODUCT, ZONE_ID = "nvidia.com/gpu.product", "topology.k8s.aws/zone-id"
G5 = requirement("family", "In", "g5")
A10G = {"nodeSelector": {PRODUCT: "NVIDIA-A10G"}}
CLAIM = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
GROUP = eksctl(managedNodeGroups=[{"name": "group", "instanceType": "g5.2xlarge"}])
RESERVATION = "karpenter.k8s.aws/capacity-reservation-id"


@pytest.fixture
def read(tmp_path):
    return lambda documents: reader.read([str(write(tmp_path / "pools.yaml", *documents))])


def requiring(*terms):
    required = {"nodeSelectorTerms": [{"matchExpressions": [term]} for term in terms]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}


# Each row has the cluster, a pod's fields, and the type that is added.
GROWTH = {
    "a label of discovery": (karpenter(G5), A10G, None),
    "one that need only exist": (karpenter(G5), requiring(requirement(PRODUCT, "Exists")), None),
    "one that is only ruled out": (
        karpenter(G5),
        requiring(requirement(PRODUCT, "NotIn", "T4")),
        "g5.xlarge",
    ),
    "one that the pool states": (karpenter(G5, requirement(PRODUCT, "Exists")), A10G, "g5.xlarge"),
    "a pool with replicas": (karpenter(G5, replicas=1), A10G, "g5.xlarge"),
    "a node group in its place": ([*karpenter(G5), *GROUP], A10G, "g5.2xlarge"),
    "only for the other alternative": (
        karpenter(G5),
        requiring(requirement(PRODUCT, "Exists"), requirement("size", "In", "4xlarge")),
        "g5.4xlarge",
    ),
}


@pytest.mark.parametrize(("documents", "fields", "added"), GROWTH.values(), ids=GROWTH)
def test_a_pool_grows_only_for_labels_that_karpenter_foresees(read, documents, fields, added):
    assert list(grown(read(documents).pools, [pod(**fields)], [])) == ([added] if added else [])


def placed(on="main-0", name="app", **fields):
    made = pod({"cpu": 1}, on, **fields)
    made["metadata"]["name"] = name
    return made


def selecting(key, value):
    return [placed(nodeSelector={key: value})]


DOUBTS = {
    "beside a pod that drew the node": (
        karpenter(G5),
        [placed(**A10G), placed(name="b")],
        ["Karpenter/main"],
    ),
    "a claim": (karpenter(G5), [placed(**CLAIM)], ["Karpenter/main"]),
    "a claim on a pool with replicas": (karpenter(G5, replicas=3), [placed(**CLAIM)], []),
    "a label that only recent versions know": (
        karpenter(G5),
        selecting("nvidia.com/gpu.present", "true"),
        ["Karpenter/main"],
    ),
    "an unstated zone ID": (karpenter(G5), selecting(ZONE_ID, "use1-az6"), ["Zones/main"]),
    "a stated zone ID": (
        karpenter(G5, requirement(ZONE_ID, "In", "use1-az6")),
        selecting(ZONE_ID, "use1-az6"),
        [],
    ),
    "a reservation": (karpenter(G5), selecting(RESERVATION, "cr-1"), ["Labels/main"]),
    "a bound on a label that the table lacks": (
        karpenter(G5),
        [placed(**requiring(requirement("ebs-bandwidth", "Gt", "3000")))],
        ["Labels/main"],
    ),
}


@pytest.mark.parametrize(("documents", "pods", "doubts"), DOUBTS.values(), ids=DOUBTS)
def test_what_karpenter_may_not_launch_for_is_a_doubt(read, documents, pods, doubts):
    cluster = read(documents)
    assert cluster.pools[0].suiting(pods[0]["spec"])
    verdict = verdict_on(cluster, pods, "gpu-operator")
    assert (verdict.failures, [doubt.object for doubt in verdict.doubts]) == ([], doubts)


def test_a_pod_fails_on_a_node_that_came_for_no_other_pod_but_a_daemonsets(read):
    (failure,) = verdict_on(read(karpenter(G5)), [placed(**A10G), discovery("main-0")]).failures
    assert f"It requires {PRODUCT}=NVIDIA-A10G" in failure.sentence


def test_a_pod_that_a_node_group_would_grow_for_may_land_on_karpenters_node(read):
    group = eksctl(managedNodeGroups=[{"name": "group", "instanceType": "g5.xlarge", "maxSize": 9}])
    assert not verdict_on(read([*karpenter(G5), *group]), [placed(**A10G)], "gpu-operator").findings


def test_a_template_without_pods_that_would_get_no_node_is_a_doubt(read):
    idle = placed(**A10G)
    (pod_set,) = pod_sets(state(idle))
    verdict = verdict_on(read(karpenter(G5)), [placed()], trials=[Trial(pod_set, idle["spec"])])
    assert [doubt.object for doubt in verdict.doubts] == ["Karpenter/main"]


def test_a_pool_stays_in_the_zone_ids_that_it_names(read):
    (found,) = read(karpenter(G5, requirement(ZONE_ID, "In", "use1-az6"))).pools
    assert not found.suiting({"nodeSelector": {ZONE_ID: "use1-az1"}})


def test_a_label_that_the_cloud_itself_gives_needs_no_discovery(read):
    cluster = read(short("oke", pool("main", "BM.GPU.A10.4")))
    pods = [placed(nodeSelector={"nvidia.com/gpu": "true"}, tolerations=[{"operator": "Exists"}])]
    assert cluster.pools[0].suiting(pods[0]["spec"])
    assert not verdict_on(cluster, pods).findings


def test_a_pod_that_needs_the_reserve_of_a_node_without_allocatable_is_a_doubt(read):
    bare = node("a", {"eks.amazonaws.com/nodegroup": "main"})
    del bare["status"]["allocatable"]
    verdict = verdict_on(read(dump(bare)), [pod({"cpu": 8}, "main-0")])
    assert [doubt.object for doubt in verdict.doubts] == ["Reserve/main"]
