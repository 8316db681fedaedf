"""Kueue's admission, without a cluster."""

import copy
import random

import pytest

from steadyci.gate.finding import Level
from steadyci.kwok.workloads.kueue import Queues
from steadyci.kwok.workloads.workload import PodSet
from tests.support.cluster import thing, workload
from tests.support.operated import KUEUE, cluster_queue, flavor, having, local_queue, queued_job
from tests.support.workloads import asking

COHORT = {"cohortName": "all"}
SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}


def admit(*objects, pods=(), marks=(), pod_marks=()):
    """The Job needs 16 GPUs."""
    job = queued_job(pods=pods)
    job["metadata"] |= {"namespace": "default", "annotations": dict(marks)}
    job["spec"]["template"]["metadata"]["annotations"] = dict(pod_marks)
    return Queues([*objects, local_queue()]).admit(
        [PodSet(job, "", job["spec"]["template"], 2)], {"team": "a"}
    )


REFUSED = [
    ([cluster_queue(gpu=15)], "has a quota of 15 nvidia.com/gpu in the flavor gpu, and it needs 16 at once"),
    ([cluster_queue(gpu=8, other=8)], "in the flavor other"),
    ([cluster_queue(gpu=16, spec={"namespaceSelector": None})], "has no namespaceSelector"),
    ([cluster_queue(gpu=16, spec={"namespaceSelector": {"matchLabels": {"team": "b"}}})], "with team=b"),
    ([cluster_queue(gpu=16, spec={"stopPolicy": "Hold"})], "is held"),
    ([cluster_queue(gpu=8, spec=COHORT), cluster_queue("b", gpu=7, spec=COHORT)], "a quota of 15"),
    ([cluster_queue(gpu=8, spec=COHORT), cluster_queue("b", other=8, spec=COHORT)], "a quota of 8"),
    (
        [cluster_queue("team", {"borrowingLimit": 1}, COHORT, gpu=8), cluster_queue("b", (), COHORT, gpu=8)],
        "of 9",
    ),
    ([cluster_queue(gpu=8, spec=COHORT), cluster_queue("b", {"lendingLimit": 2}, COHORT, gpu=8)], "of 10"),
    ([cluster_queue(tainted=16), flavor("tainted", nodeTaints=[SPOT])], "whose taint spot is not tolerated"),
]


@pytest.mark.parametrize(("objects", "said"), REFUSED)
def test_a_job_that_would_wait_for_ever(objects, said):
    found = admit(flavor(), *objects)
    assert (found.finding.level, found.finding.object) == (Level.FAILURE, "ClusterQueue/team")
    assert said in found.finding.sentence


def test_a_resource_that_the_queue_does_not_cover_blocks_the_job():
    found = admit(flavor(), cluster_queue(gpu=16), pods=asking({"cpu": 1}))
    assert found.finding.level is Level.FAILURE
    assert "does not cover cpu" in found.finding.sentence


def test_it_takes_the_first_flavor_that_suits_it_with_its_labels_and_tolerations():
    flavors = [
        flavor("small", nodeLabels={"pool": "a"}),
        flavor("other", nodeLabels={"gpu": "t4"}),
        flavor("spot", nodeLabels={"gpu": "l4", "pool": "c"}, nodeTaints=[SPOT], tolerations=[SPOT]),
    ]
    found = admit(*flavors, cluster_queue(small=8, other=16, spot=16), pods={"nodeSelector": {"gpu": "l4"}})
    spec = found.sets[0].template["spec"]
    assert (found.finding, spec["nodeSelector"], spec["tolerations"]) == (
        None,
        {"gpu": "l4", "pool": "c"},
        [SPOT],
    )


def test_it_may_borrow_or_be_admitted_in_part():
    assert (
        admit(flavor(), cluster_queue(gpu=8, spec=COHORT), cluster_queue("b", gpu=8, spec=COHORT)).finding
        is None
    )
    found = admit(flavor(), cluster_queue(gpu=8), marks={f"{KUEUE}/job-min-parallelism": "1"})
    assert (found.finding, found.sets[0].replicas) == (None, 1)


@pytest.mark.parametrize(
    ("objects", "about"),
    [
        ([], "ClusterQueue/team"),
        ([cluster_queue(gpu=16)], "ResourceFlavor/gpu"),
        ([flavor(), cluster_queue(gpu=8, spec=COHORT)], "ClusterQueue/team"),
        ([flavor(), cluster_queue(gpu=16, spot=16)], "ResourceFlavor/spot"),
        ([flavor(topologyName="racks"), cluster_queue(gpu=16)], "Topology/racks"),
        ([flavor(), cluster_queue(gpu=16, spec={"admissionChecks": ["stock"]})], "AdmissionCheck/stock"),
    ],
)
def test_what_the_deploy_does_not_bring_is_a_doubt(objects, about):
    found = admit(*objects)
    assert (found.finding.level, found.finding.object) == (Level.DOUBT, about)


RACKS = thing("Topology", "racks", f"{KUEUE}/v1beta2", spec={"levels": [{"nodeLabel": "rack"}]})
ON_RACKS = flavor(topologyName="racks")


@pytest.mark.parametrize(
    ("objects", "asked", "said"),
    [
        ([flavor(), cluster_queue(gpu=16)], {"preferred": "rack"}, "has no topologyName"),
        ([ON_RACKS, cluster_queue(gpu=16)], {"required": "block"}, "lacks the level block"),
        ([ON_RACKS, flavor("plain"), cluster_queue(gpu=16, plain=8)], {}, "only for pods that ask"),
        ([ON_RACKS, cluster_queue(gpu=16)], {"required": "rack"}, "placed without that rule"),
        ([ON_RACKS, cluster_queue(gpu=16)], {"preferred": "rack"}, None),
        ([ON_RACKS, cluster_queue(gpu=16)], {}, None),
    ],
)
def test_pods_and_their_flavor_must_agree_on_topology(objects, asked, said):
    marks = {f"{KUEUE}/podset-{how}-topology": level for how, level in asked.items()}
    finding = admit(RACKS, *objects, pod_marks=marks).finding
    if said is None:
        assert finding is None
    else:
        assert said in finding.sentence


def serve(queues, kind, replicas, name="server"):
    item = having(workload(kind, name, 1), "metadata.namespace", "default")
    return queues.admit([PodSet(item, "", item["spec"]["template"], replicas)], {})


def default_queue(**quotas):
    flavors = [flavor(name, nodeLabels={"pool": name}) for name in quotas]
    return Queues([*flavors, cluster_queue(**quotas), local_queue("default")])


def test_a_deployments_pods_fill_one_flavor_after_another_and_a_stateful_sets_share_one():
    found = serve(default_queue(a=2, b=2), "Deployment", 3)
    assert found.finding is None
    assert [(pods.replicas, pods.spec["nodeSelector"]["pool"]) for pods in found.sets] == [(2, "a"), (1, "b")]
    assert serve(default_queue(a=2, b=2), "StatefulSet", 3).finding.level is Level.FAILURE


@pytest.mark.parametrize(
    ("quotas", "kind", "level"),
    [
        ({"a": 3}, "Deployment", Level.FAILURE),
        ({"a": 3}, "Job", Level.DOUBT),
        ({"a": 2, "b": 1}, "Deployment", Level.DOUBT),
    ],
)
def test_a_workload_that_lasts_keeps_its_quota(quotas, kind, level):
    queues = default_queue(**quotas)
    assert serve(queues, "Job", 2, "ends").finding is None
    assert serve(queues, "Deployment", 2).finding is None
    assert serve(queues, kind, 2, "second").finding.level is level


def test_the_default_queue_leaves_the_systems_namespace_alone():
    queues = Queues([having(local_queue("default"), "metadata.namespace", "kube-system")])
    assert queues.queue_of(having(workload("Deployment"), "metadata.namespace", "kube-system")) == ""


def test_no_value_in_any_field_crashes():
    chance = random.Random(1)
    for objects, _ in REFUSED * 40:
        damaged = copy.deepcopy(objects)
        place = chance.choice(damaged)["spec"]
        while True:
            key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
            if not (isinstance(place[key], (dict, list)) and place[key]) or chance.random() < 0.3:
                place[key] = chance.choice([None, [], [1], {}, {"a": 2}, 1.5, True, "é", -1, "1e99"])
                break
            place = place[key]
        assert len(admit(flavor(), *damaged).sets) == 1
