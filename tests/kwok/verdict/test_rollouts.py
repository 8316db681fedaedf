"""Whether an operator's upgrade finds room, and whether an idle template would, without a cluster."""

import json
import math

import pytest

from steadyci.gate.finding import Level
from steadyci.kwok.model import CaseSetup, Expected
from steadyci.kwok.pools.node_pool import NodePool, NodeType
from steadyci.kwok.run import assumptions
from steadyci.kwok.verdict import unproven
from steadyci.kwok.workloads import custom, upgrades
from steadyci.kwok.workloads.kinds import Kinds
from steadyci.kwok.workloads.workload import PodSet, Trial, Workload
from tests.support import operated as o
from tests.support.cluster import pod_spec, thing
from tests.support.workloads import leader_worker_set, ray, template

FAILS, DOUBT = Level.FAILURE, Level.DOUBT


def node(gpus, name="gpu", **labels):
    room = {"cpu": "64", "memory": "256Gi", "pods": "110", "nvidia.com/gpu": str(gpus)}
    return {"metadata": {"name": name, "labels": labels}, "spec": {}, "status": {"allocatable": room}}


def fixed(*gpus, **labels):
    nodes = [node(count, f"gpu-{index}", **labels) for index, count in enumerate(gpus)]
    return NodePool.fixed("gpu", nodes, "cluster", "nvidia.com/gpu")


def growing(gpus, most):
    return NodePool("gpu", [NodeType(node(gpus))], most=most)


def new_image(item):
    changed = json.loads(json.dumps(item).replace('"example"', '"example:2"'))
    return o.having(changed, "metadata.generation", 2)


def neighbour(kind, gpus, **spec):
    item = thing(kind, "other")
    pods = [{"spec": pod_spec(gpus, **spec)}]
    return Workload(item, [PodSet(item, "", {}, 1, controller=item, pods=pods)])


def level(old, *pools, new=None, others=(), assume=""):
    workload = custom.read(new or new_image(old), Kinds())
    workload.overlaps = upgrades.overlaps(old and custom.read(old, Kinds()), workload)
    setup = CaseSetup(pools, expected=Expected(assumptions.parse(assume)))
    findings = list(unproven.stalling_rollouts([workload, *others], setup))
    return findings[-1].level if findings else None


def kserve(mode, replicas, **spec):
    return o.marked(o.predictor(1, replicas, **spec), {"serving.kserve.io/deploymentMode": mode})


def rollout(replicas, **strategy):
    return o.rollout(replicas=replicas, template=template(1), strategy=strategy)


def lws(**rolling):
    item = leader_worker_set(1, replicas=2, size=3)
    return o.having(item, "spec.rolloutStrategy.rollingUpdateConfiguration", rolling)


RAY = ray("RayService", 1, replicas=2)
# Each has the fewest GPUs on which the upgrade gets through, and what is said with one less.
NEEDS = {
    "ray doubles": (RAY, 4, FAILS),
    "ray may shrink": (o.having(RAY, "spec.rayClusterConfig.enableInTreeAutoscaling", True), 4, DOUBT),
    "kserve in any mode": (o.predictor(1, 2), 4, DOUBT),
    "kserve on knative": (kserve("Serverless", 2), 4, FAILS),
    "kserve as a deployment": (kserve("Standard", 3), 4, FAILS),
    "knative with a floor": (o.knative(1, min=2), 4, FAILS),
    "knative that may sleep": (o.knative(1), 2, DOUBT),
    "blue and green": (rollout(3, blueGreen={}), 6, FAILS),
    "a small canary": (rollout(3, canary={}), 4, FAILS),
    "a routed canary": (rollout(4, canary={"trafficRouting": {}}), 8, FAILS),
    "a whole group": (lws(maxSurge=1, maxUnavailable=0), 9, FAILS),
    "an llm service": (o.llm(template=pod_spec(1)), 2, DOUBT),
    "a kind that only surges": (o.dynamo(components=[{"replicas": 2, "podTemplate": template(1)}]), 3, DOUBT),
}


@pytest.mark.parametrize(("old", "gpus", "said"), NEEDS.values(), ids=NEEDS)
def test_an_upgrade_needs_room_beside_the_old_pods(old, gpus, said):
    assert level(old, fixed(gpus - 1)) is said
    assert level(old, growing(1, gpus - 1)) is said
    assert level(old, fixed(gpus)) is None
    assert level(old, growing(1, gpus)) is None


@pytest.mark.parametrize(
    ("old", "gpus"),
    [
        (o.having(RAY, "spec.upgradeStrategy.type", "None"), 2),
        (ray("RayCluster", 1, replicas=2), 2),
        (kserve("Standard", 4), 4),
        (kserve("Standard", 1, deploymentStrategy={"type": "Recreate"}), 1),
        (rollout(4, canary={}), 4),
        (rollout(1, canary={"maxSurge": 0}), 1),
        (lws(), 6),
        (lws(maxSurge=1), 6),
        (o.nim(1, image={"tag": "example"}), 1),
    ],
)
def test_one_that_stops_a_pod_first_needs_none(old, gpus):
    assert level(old, fixed(gpus)) is None


def test_a_change_that_replaces_no_pod_needs_no_room():
    assert level(RAY, fixed(3), new=ray("RayService", 1, replicas=3)) is None
    assert level(RAY, fixed(2), new=o.having(RAY, "spec.serveConfigV2", "new")) is None


def test_the_old_pods_count_at_their_own_size():
    assert level(RAY, fixed(6), new=ray("RayService", 2, replicas=2)) is None
    assert level(RAY, fixed(5), new=ray("RayService", 2, replicas=2)) is FAILS


def test_an_old_version_that_never_fitted_does_not_block_its_fix():
    assert level(ray("RayService", 1, replicas=9), fixed(2), new=new_image(RAY)) is None


def test_an_old_version_that_was_not_seen_gives_only_a_doubt():
    assert level(None, fixed(3), new=new_image(RAY)) is DOUBT
    assert level(None, fixed(3), new=RAY) is None


def test_spare_gpus_on_different_nodes_do_not_add_up():
    large = o.rollout(replicas=2, template=template(3))
    assert level(large, fixed(5, 5)) is FAILS
    assert level(large, fixed(6, 4)) is None
    assert level(large, growing(5, math.inf)) is None


def test_a_neighbour_counts_if_it_stays_and_has_nowhere_else_to_go():
    assert level(RAY, fixed(4), others=[neighbour("Deployment", 1)]) is FAILS
    assert level(RAY, fixed(4), others=[neighbour("Job", 1)]) is DOUBT
    assert level(RAY, fixed(4), others=[neighbour("Deployment", 1, priority=-1)]) is None
    pinned = ray("RayService", 1, replicas=2, pods={"nodeSelector": {"pool": "a"}})
    assert level(pinned, fixed(4, pool="a"), fixed(1), others=[neighbour("Deployment", 1)]) is None


def test_assume_lifts_the_failure():
    assert level(RAY, fixed(3), assume="RayService/train") is None


def test_a_volcano_jobs_pods_cannot_change_but_their_number_can():
    old = custom.read(o.volcano(2), Kinds())
    assert list(upgrades.refusals(old, custom.read(o.volcano(3), Kinds()))) == []
    assert "Rename the Job" in next(upgrades.refusals(old, custom.read(new_image(o.volcano(2)), Kinds())))


@pytest.mark.parametrize(
    ("gpus", "refusal", "due", "assume", "levels"),
    [
        (9, "", "It is raised.", "", [FAILS]),
        (9, "", "It is raised.", "Deployment/big", []),
        (9, "", "", "", [DOUBT]),
        (8, "", "It is raised.", "", []),
        (8, 'RuntimeClass "kata" not found', "It is raised.", "", [FAILS]),
        (8, "exceeded quota: team", "It is raised.", "", [DOUBT]),
    ],
)
def test_an_idle_template_fails_only_if_it_is_due(gpus, refusal, due, assume, levels):
    item = thing("Deployment", "big")
    trial = Trial(PodSet(item, "", {}, 0, due=due), pod_spec(gpus), refusal)
    setup = CaseSetup([fixed(8)], expected=Expected(assumptions.parse(assume)))
    findings = unproven.idle_templates([Workload(item, trials=[trial])], setup)
    assert [finding.level for finding in findings] == levels
