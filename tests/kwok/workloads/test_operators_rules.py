"""What operators add to pods and what they refuse, without a cluster."""

import random

import pytest

from steadyci.gate.finding import Level
from steadyci.kwok.kube import demand
from steadyci.kwok.workloads import custom, scalers, volcano
from steadyci.kwok.workloads.kinds import Kinds
from tests.support import operated as o
from tests.support.cluster import pod_spec, workload
from tests.support.damage import damaged
from tests.support.workloads import job_set, leader_worker_set, pytorch_job, ray, template

GKE_LABEL, GKE_MARK = "cloud.google.com/gke-accelerator", "serving.kserve.io/gke-accelerator"
PINNED = {"nodeSelector": {"pool": "a"}}
SHARDS = {"parallelism": {"pipeline": 2, "tensor": 8}}


def read(item):
    return custom.read(item, Kinds())


def spec_of(item):
    return read(item).sets[0].spec


def own_container(**fields):
    return o.inference(predictor={"containers": [{"image": "example", **fields}]})


def lws(path, value):
    return o.having(leader_worker_set(8, replicas=1, size=2), f"spec.{path}", value)


def test_kserve_fills_in_each_request_and_limit_that_is_left_out():
    item = own_container(resources={"limits": {"cpu": "4"}})
    assert spec_of(item)["containers"][0]["resources"] == {
        "requests": {"cpu": "1", "memory": "2Gi"},
        "limits": {"cpu": "4", "memory": "2Gi"},
    }
    assert item == own_container(resources={"limits": {"cpu": "4"}})


@pytest.mark.parametrize(
    ("item", "selector"),
    [
        (o.marked(o.predictor(1), {GKE_MARK: "t4"}), {GKE_LABEL: "t4"}),
        (o.marked(o.predictor(0), {GKE_MARK: "t4"}), None),
        (
            o.marked(o.predictor(1, annotations={GKE_MARK: "l4"}, **PINNED), {GKE_MARK: "t4"}),
            {GKE_LABEL: "l4", "pool": "a"},
        ),
        (o.workspace(instanceType="big"), {"node.kubernetes.io/instance-type": "big"}),
        (o.workspace(), None),
    ],
)
def test_the_selector_that_an_operator_adds(item, selector):
    assert spec_of(item).get("nodeSelector") == selector


@pytest.mark.parametrize(
    ("item", "pods", "gpus"),
    [
        (o.nim(0, resources={"limits": {"cpu": "2"}}, multiNode=SHARDS), 2, 8),
        (o.nim(0, resources=None, multiNode=SHARDS), 2, 8),
        (o.nim(4, multiNode=SHARDS), 2, 4),
        (o.nim(0, resources=None, multiNode=SHARDS, draResources=[{}]), 2, 0),
        (o.nim(0, resources=None, storage={"nimCache": {"profile": "a"}}), 1, 1),
        (o.workspace(instanceType="big", count=3), 3, 1),
        (o.scaled_job(2, parallelism=3), 3, 2),
    ],
)
def test_the_gpus_that_an_operator_gives(item, pods, gpus):
    (pod_set,) = read(item).sets
    assert (pod_set.replicas, demand.gpus(pod_set.spec)) == (pods, gpus)


@pytest.mark.parametrize(
    ("item", "millicores"),
    [
        (o.knative(1), 25),
        (o.having(ray("RayCluster", 8), "spec.enableInTreeAutoscaling", True), 500),
        (ray("RayCluster", 8), 0),
        (o.inference(predictor={"model": {"resources": {"limits": {"cpu": "8"}}}}), 1000),
        (o.inference(predictor={"model": {"resources": {"limits": {"cpu": "200m"}}}}), 200),
    ],
)
def test_the_cpu_that_a_pod_ends_up_asking_for(item, millicores):
    assert 1000 * demand.requests(spec_of(item)).get("cpu", 0) == millicores


def test_a_container_keeps_what_its_operator_passes_on():
    passed = {
        "command": ["vllm"],
        "args": ["--port=$(PORT)"],
        "livenessProbe": {"tcpSocket": {"port": 8000}},
    }
    spec = spec_of(own_container(**passed, readinessProbe={"httpGet": {"path": "/"}}))
    (container,) = spec["containers"]
    assert {key: container[key] for key in passed} == passed
    assert "readinessProbe" not in container
    assert "PORT" in [variable["name"] for variable in container["env"]]
    assert spec["enableServiceLinks"] is False


def test_a_container_that_is_merged_with_a_preset_keeps_no_command_line():
    item = o.llm(template={"containers": [{"name": "main", "args": ["--tensor-parallel-size=8"]}]})
    assert "args" not in spec_of(item)["containers"][0]


def test_a_volcano_task_needs_only_its_own_minimum_and_has_its_jobs_priority():
    item = o.volcano(9, priorityClassName="high")
    item["spec"]["tasks"][1]["minAvailable"] = 2
    _, workers = read(item).sets
    assert workers.replicas == 2
    assert workers.spec["priorityClassName"] == "high"


REFUSED = [
    (own_container(resources={"requests": {"cpu": "4"}}), "the request of 4 is above the limit of 1"),
    (own_container(resources={"limits": {"memory": "1Gi"}}), "the request of 2Gi is above the limit of 1Gi"),
    (o.having(ray("RayJob", 8), "spec.rayClusterSpec.headGroupSpec.tolerations", [{}]), "in headgroup"),
    (ray("RayService", 8, **PINNED), "It has nodeSelector in gpu"),
    (ray("RayCluster", 8, template={**template(8), **PINNED}), "It has template.nodeSelector in gpu"),
    (ray("RayCluster", 8, minReplicas=3, maxReplicas=2), "minReplicas is above its maxReplicas"),
    (o.having(pytorch_job(8, 1), "spec.pytorchReplicaSpecs.Worker.volumes", [{}]), "volumes in Worker"),
    (job_set(8, replicas=1, **PINNED), "template.spec.nodeSelector"),
    (lws("leaderWorkerTemplate.nodeSelector", {"a": "b"}), "leaderWorkerTemplate.nodeSelector"),
    (lws("leaderWorkerTemplate.size", 0), "at least 1"),
    (lws("leaderWorkerTemplate.subGroupPolicy.subGroupSize", 3), "subGroupSize is above"),
    (lws("rolloutStrategy.rollingUpdateConfiguration.maxUnavailable", 0), "both 0"),
    (o.knative(1, min=3, max=2), "min-scale is above"),
    (o.volcano(2, minAvailable=4), "above the replicas of all its tasks"),
    (o.rollout(template=template(1), strategy={}), "It needs strategy.canary"),
    (o.rollout(template=template(1), strategy={"canary": {}, "blueGreen": {}}), "It has both"),
    (o.rollout(template=template(1), strategy={"canary": {"maxSurge": 0, "maxUnavailable": "0%"}}), "both 0"),
    (o.scaled_object(3, maxReplicaCount=2), "above its maxReplicaCount"),
    (o.scaled_object(2, idleReplicaCount=2), "idleReplicaCount must be below"),
]


@pytest.mark.parametrize(("item", "said"), REFUSED)
def test_what_an_operator_refuses(item, said):
    assert said in read(item).refusals[0]


@pytest.mark.parametrize(
    "item",
    [
        own_container(resources={"requests": {"cpu": "4"}, "limits": {"cpu": "4"}}),
        o.inference(predictor={"triton": {"resources": {"requests": {"cpu": "4"}}}}),
        ray("RayCluster", 8, minReplicas=2, maxReplicas=2, resources={"GPU": "0"}, labels={"a": "b"}),
        lws("rolloutStrategy.rollingUpdateConfiguration", {"maxUnavailable": 0, "maxSurge": 1}),
        o.knative(1, min=3, max=0),
        o.knative(1, max=2),
        o.volcano(2, minAvailable=3, schedulerName="volcano", volumes=[{"mountPath": "/data"}]),
        o.scaled_object(1, idleReplicaCount=0, maxReplicaCount=1),
    ],
)
def test_its_sound_twin_is_neither_refused_nor_doubted(item):
    assert read(item).refusals == []
    assert read(item).unjudged == []


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (o.having(o.knative(1), "spec.template.spec.nodeSelector", {"a": "b"}), "podspec-nodeselector"),
        (
            o.having(o.knative(1), "spec.template.spec.volumes", [{"persistentVolumeClaim": {}}]),
            "volume claim",
        ),
        (o.knative(1, mni=2), "the field autoscaling.knative.dev/mni-scale"),
        (o.workspace(instanceType="big"), "What its preset needs"),
        (o.nim(0, resources={}, storage={"nimCache": {"profile": "a"}}), "cached profile"),
        (o.nim(0, resources=None), "It sets no resources"),
    ],
)
def test_what_depends_on_the_operators_setup_is_said(item, said):
    assert said in read(item).unjudged[0]


@pytest.mark.parametrize(
    ("autoscales", "group", "is_due"),
    [
        (True, {}, True),
        (False, {}, False),
        (True, {"maxReplicas": 0}, False),
        (True, {"suspend": True}, False),
    ],
)
def test_an_empty_worker_group_is_due_if_rays_autoscaler_can_raise_it(autoscales, group, is_due):
    item = o.having(ray("RayCluster", 8, **group), "spec.enableInTreeAutoscaling", autoscales)
    (idle,) = read(item).idle
    assert bool(idle.due) is is_due


def floors(*objects):
    return scalers.floors(objects, [workload("Deployment", "server", replicas=0)])


@pytest.mark.parametrize(
    ("marks", "replicas", "wakes"),
    [
        ({}, 3, True),
        ({"paused": "true"}, 0, False),
        ({"paused": "false"}, 3, True),
        ({"paused-replicas": "2"}, 2, False),
    ],
)
def test_a_paused_scaled_object_holds_its_target(marks, replicas, wakes):
    item = o.marked(o.scaled_object(3), {f"autoscaling.keda.sh/{key}": value for key, value in marks.items()})
    (floor,) = floors(item)
    assert (floor.replicas, floor.wakes) == (replicas, wakes)


@pytest.mark.parametrize(
    ("other", "levels"),
    [
        (o.having(o.scaled_object(1), "metadata.name", "twin"), [Level.FAILURE]),
        (o.autoscaler(1), [Level.DOUBT]),
        (o.marked(o.autoscaler(1), {"validations.keda.sh/hpa-ownership": "false"}), []),
        (o.autoscaler(1, "other"), []),
    ],
)
def test_keda_wants_its_target_to_itself(other, levels):
    assert [finding.level for finding in scalers.rivalries(floors(o.scaled_object(1), other))] == levels


@pytest.mark.parametrize(
    ("queue", "objects", "level"),
    [
        ("default", [], None),
        ("team", [], Level.DOUBT),
        ("team", [o.volcano_queue(16)], None),
        ("team", [o.volcano_queue(15)], Level.FAILURE),
    ],
)
def test_a_volcano_queue_must_exist_and_hold_the_gang(queue, objects, level):
    finding = volcano.admit(read(o.volcano(2, queue=queue)).sets, objects)
    assert (finding and finding.level) == level


def test_no_value_in_any_field_crashes():
    chance = random.Random(1)
    items = [item for item, _ in REFUSED] + [o.nim(0, multiNode=SHARDS), o.inference(predictor=pod_spec(1))]
    for item in items * 60:
        assert all(pod_set.replicas > 0 for pod_set in read(damaged(item, chance)).sets)
