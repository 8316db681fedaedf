"""Which pods each kind stands for, and what is said of a kind that we do not know."""

import random

import pytest

from steadyci.kwok.kube import demand
from steadyci.kwok.workloads import custom
from steadyci.kwok.workloads.kinds import Kinds
from tests.support.cluster import pod_spec, thing
from tests.support.damage import damaged
from tests.support.operated import (
    dynamo,
    gpus,
    inference,
    knative,
    llm,
    nim,
    predictor,
    rollout,
    storm,
    volcano,
)
from tests.support.workloads import cron_job, job_set, leader_worker_set, pytorch_job, ray, template


def read(item):
    return custom.read(item, Kinds())


def counts(item):
    held = read(item)
    return {each.name: (each.replicas, demand.gpus(each.template["spec"])) for each in held.sets}


def train_job(**trainer):
    return thing("TrainJob", "t", "trainer.kubeflow.org/v1alpha1", spec={"trainer": trainer})


KNOWN = [
    (cron_job("c", 2), {"": (1, 2)}),
    (cron_job("c", 2, parallelism=5, completions=3), {"": (3, 2)}),
    (ray("RayCluster", 8, replicas=3), {"headgroup": (1, 0), "gpu": (3, 8)}),
    (ray("RayJob", 8, replicas=1, minReplicas=2, numOfHosts=2), {"headgroup": (1, 0), "gpu": (4, 8)}),
    (ray("RayService", 8, replicas=9, maxReplicas=2), {"headgroup": (1, 0), "gpu": (2, 8)}),
    (ray("RayCluster", 8), {"headgroup": (1, 0)}),
    (ray("RayCluster", 8, replicas=3, suspend=True), {"headgroup": (1, 0)}),
    (pytorch_job(8, 3), {"Master": (1, 8), "Worker": (3, 8)}),
    (leader_worker_set(4, replicas=2, size=3), {"leader": (2, 4), "worker": (4, 4)}),
    (job_set(4, replicas=2, parallelism=3), {"workers": (6, 4)}),
    (train_job(numNodes=3, resourcesPerNode={"limits": {"nvidia.com/gpu": 8}}), {"trainer": (3, 8)}),
    (predictor(2, 3), {"predictor": (3, 2)}),
    (predictor(2, 0), {"predictor": (1, 2)}),
    (
        inference(predictor={"triton": gpus(1)}, transformer=pod_spec()),
        {"predictor": (1, 1), "transformer": (1, 0)},
    ),
    (llm(replicas=2, template=pod_spec(4)), {"decode": (2, 4)}),
    (
        llm(template=pod_spec(8), worker=pod_spec(4), parallelism={"data": 32, "dataLocal": 8}),
        {"decode": (1, 8), "decode-worker": (3, 4)},
    ),
    (
        llm(
            template=pod_spec(1),
            prefill={"replicas": 2, "worker": pod_spec(2), "parallelism": {"pipeline": 3}},
        ),
        {"decode": (1, 1), "prefill": (2, 2), "prefill-worker": (4, 2)},
    ),
    (knative(1), {"": (1, 1)}),
    (knative(1, min=3, initial=2), {"": (3, 1)}),
    (volcano(9), {"master": (1, 0), "worker": (9, 8)}),
    (volcano(9, minAvailable=4), {"master": (1, 0), "worker": (3, 8)}),
    (nim(8, replicas=2, multiNode={"parallelism": {"pipeline": 3}}), {"": (6, 8)}),
    (nim(1, replicas=1, scale={"enabled": True, "hpa": {"minReplicas": 4}}), {"": (4, 1)}),
    (nim(1, scale={"enabled": False, "hpa": {"minReplicas": 4}}), {"": (1, 1)}),
    (
        dynamo(
            services={
                "Frontend": {},
                "Worker": {
                    "replicas": 2,
                    "multinode": {"nodeCount": 2},
                    "resources": {"limits": {"gpu": "8"}},
                },
            }
        ),
        {"Frontend": (1, 0), "Worker": (4, 8)},
    ),
    (dynamo(components=[{"name": "w", "replicas": 3, "podTemplate": template(2)}]), {"w": (3, 2)}),
    (storm(2, replicas=3, podGroupSize=2), {"decode": (12, 8)}),
    (rollout(replicas=5, template=template(1)), {"": (5, 1)}),
]


@pytest.mark.parametrize(("item", "expected"), KNOWN)
def test_a_known_kind_has_its_real_counts_and_nothing_unjudged(item, expected):
    assert (counts(item), read(item).unjudged) == (expected, [])


def test_a_set_without_pods_is_a_blueprint_and_so_is_a_template_that_the_data_does_not_describe():
    item = ray("RayJob", 8)
    item["spec"]["submitterPodTemplate"] = template(1)
    assert [each.name for each in read(item).idle] == ["gpu", "spec.submitterPodTemplate.spec"]


def test_a_train_job_that_leaves_its_size_to_the_runtime_is_not_judged():
    (why,) = read(train_job(numNodes=3)).unjudged
    assert "It sets no trainer.resourcesPerNode" in why


@pytest.mark.parametrize(
    ("spec", "asked"),
    [
        (
            {"resources": {"limits": {"nvidia.com/gpu": "4"}}},
            "4 GPUs at spec.resources.limits.nvidia.com/gpu",
        ),
        ({"workers": [{"limits": {"nvidia.com/mig-1g.5gb": 1}}]}, "1 GPU at spec.workers[0].limits"),
        ({"numGPUs": 2}, "2 GPUs at spec.numGPUs"),
        ({"executor": {"gpu": {"name": "nvidia.com/gpu", "quantity": 2}}}, "2 GPUs at spec.executor.gpu"),
        ({"claim": {"deviceClassName": "gpu.nvidia.com"}}, "devices of gpu.nvidia.com"),
        ({**pod_spec(1), "workers": {"gpus": 8}}, "8 GPUs at spec.workers.gpus"),
        ({"limits": {"nvidia.com/gpu": 0}}, None),
        ({"gpu": True, "tolerations": [{"key": "nvidia.com/gpu"}], "nodeSelector": {"gpu": "1"}}, None),
        ({"template": template(8)}, "It seems to make pods"),
        ({"replicas": 2}, "It seems to make pods"),
    ],
)
def test_an_unknown_kind_is_searched_for_gpu_requests(spec, asked):
    unjudged = read(thing("Model", "m", "example.com/v1", spec=spec)).unjudged
    assert [asked in each for each in unjudged[:1]] == ([True] if asked else [])
    assert all("describe its kind in .github/steadyci-kinds.yml" in each for each in unjudged)


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (inference(predictor={"model": gpus(1)}), "Its ServingRuntime may add"),
        (inference(predictr=pod_spec(1)), "the field predictr, where its kind has predictor"),
        (inference(), "sets none of the fields"),
        (predictor(1, nodeSelecter={}), "the field nodeSelecter, where its kind has nodeSelector"),
        (llm(baseRefs=[{"name": "a"}]), "Its baseRefs"),
        (storm(1, replica=9), "the field replica, where its kind has replicas"),
        (rollout(workloadRef={"name": "absent"}), "It sets no template"),
        (thing("Model", "m", "kubeai.org/v1", spec={"resourceProfile": "l4:1"}), "Its resourceProfile"),
        (thing("HelmRelease", "m", "helm.toolkit.fluxcd.io/v2", spec={"chart": {}}), "was not fetched"),
    ],
)
def test_what_a_known_kind_leaves_open_is_said(item, said):
    assert said in read(item).unjudged[0]


def test_a_kind_that_limits_gpus_asks_for_none():
    pool = thing("NodePool", "p", "karpenter.sh/v1", spec={"limits": {"nvidia.com/gpu": 64}})
    assert read(pool).unjudged == []


def test_no_value_in_any_field_crashes():
    chance, sound = random.Random(1), 0
    for item, _ in KNOWN * 40:
        sound += all(each.replicas > 0 for each in read(damaged(item, chance)).sets)
    assert sound == len(KNOWN) * 40


def limited(gpus, **more):
    return {"resources": {"limits": {"nvidia.com/gpu": gpus}}, **more}


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ({"containers": [limited(1), limited("2")]}, 3),
        ({"containers": [limited(1)], "initContainers": [limited(4), limited(2)]}, 4),
        ({"containers": [limited(1)], "initContainers": [limited(1, restartPolicy="Always"), limited(4)]}, 5),
    ],
)
def test_a_pods_demand_is_counted_as_the_scheduler_counts_it(spec, count):
    assert demand.gpus(spec) == count
