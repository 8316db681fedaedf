"""Operators' pods, autoscalers, queues and other schedulers, on a real control plane."""

import shutil

import pytest

from steadyci.core.clock import Clock
from tests.support import ROOT
from tests.support import operated as o
from tests.support.cloud_scenarios import MONITOR, Scenario, server
from tests.support.cluster import control_plane_programs, pod, results, thing, write
from tests.support.scenarios import chart, hook, run_all
from tests.support.workloads import definition, job_set, ray, template

H100 = "eks/h100"
CHANNEL = {"resourceClaims": [{"name": "channel", "resourceClaimTemplateName": "channel"}]}
ELSEWHERE = {"node.kubernetes.io/instance-type": "g5.xlarge"}
HERE = {"node.kubernetes.io/instance-type": "p5.48xlarge"}
REFERENCE = {"kind": "Deployment", "name": "server"}


def sweep(trials):
    stages = [{"name": "fit", "template": template(8)}]
    return thing("Sweep", "lr", "example.com/v1", spec={"trials": trials, "stages": stages})


PASSING = {
    "operators": Scenario(
        H100,
        [
            *(o.predictor(1, 2), o.knative(1), o.nim(1), o.llm(template=template(1)["spec"]), sweep(1)),
            o.dynamo(services={"Worker": {"resources": {"limits": {"gpu": "1"}}}}),
            o.volcano(9, minAvailable=2),
        ],
        ("not in every order",),
        ("Job/train", "Sweep/lr"),
    ),
    "runtime": Scenario(
        H100,
        [o.inference(predictor={"model": {"modelFormat": {"name": "a"}, **o.gpus(1)}})],
        ("was only partly checked",),
        ("InferenceService/chat",),
    ),
    "domain": Scenario(H100, [o.compute_domain("channel"), server(**CHANNEL)]),
    "floor-fits": Scenario(H100, [server(8), o.autoscaler(4)]),
    "floor-of-nothing": Scenario(
        H100,
        [server(8), o.autoscaler(9, "sever")],
        ("scales Deployment/sever",),
        ("HorizontalPodAutoscaler/sever",),
    ),
    "queued-apart": Scenario(
        H100,
        [
            *o.queues(32),
            o.queued_job("a", 4),
            o.queued_job("b", 4, suspend=True),
            o.queued(job_set(8, replicas=4)),
        ],
    ),
    "queued-server": Scenario(H100, [*o.queues(3, nodeLabels=HERE), o.queued(server(1, 3))]),
    "workspace": Scenario(
        H100, [o.workspace(instanceType="p5.48xlarge", count=4)], ("4 pods", "its preset"), ("Workspace/phi",)
    ),
    "queue-unknown": Scenario(
        H100, [o.queued_job(suspend=True)], ("its LocalQueue team",), ("LocalQueue/team",)
    ),
    "scheduler": Scenario(
        H100, [server(schedulerName="volcano")], ("scheduler volcano",), ("Scheduler/volcano",)
    ),
    "scheduler-assumed": Scenario(H100, [server(schedulerName="kai-scheduler"), pod(schedulerName="mine")]),
    "near-group": Scenario(
        H100,
        [server(), thing("Role", "r", "rbac.authorization.k8s/v1")],
        ("nearly the group rbac",),
        ("Kind/Role",),
    ),
    "underived": Scenario(
        H100,
        [server(), thing("Model", "m", "example.com/v1", spec={"template": template(1)})],
        ("describe its kind in .github/steadyci-kinds.yml",),
        ("Model/m",),
    ),
}
FAILING = {
    "kserve": Scenario(H100, [o.predictor(8, 5)], ("InferenceService default/chat (predictor) has 4 of 5",)),
    "own-kind": Scenario(H100, [sweep(5)], ("Sweep default/lr (fit) has 4 of 5",)),
    "no-pod": Scenario(
        H100,
        [thing("Model", "m", "example.com/v1", spec={"size": "xl"})],
        ("made no pod", "If an operator makes pods from Model default/m, describe its kind"),
    ),
    "floor": Scenario(
        H100, [server(8), o.autoscaler(5)], ("4 of 5", "Autoscaler default/server raises it to 5")
    ),
    "floor-wakes": Scenario(
        H100, [server(8, 0), o.scaled_object(5)], ("ScaledObject default/server raises it",)
    ),
    "floor-of-a-rollout": Scenario(
        H100,
        [server(8, 0), o.rollout(workloadRef=REFERENCE), o.autoscaler(5, "web", "Rollout")],
        ("Rollout default/web has 4 of 5",),
    ),
    "other-domain": Scenario(
        H100, [o.compute_domain("other"), server(**CHANNEL)], ("ResourceClaimTemplate channel",)
    ),
    "quota": Scenario(H100, [*o.queues(8), o.queued_job()], ("wait for ever in the ClusterQueue team",)),
    "flavor": Scenario(
        H100,
        [*o.queues(32, nodeLabels=ELSEWHERE), o.queued_job()],
        ("Job default/train has 0 of 2", "g5.xlarge"),
    ),
    "server-flavor": Scenario(
        H100,
        [*o.queues(32, nodeLabels=ELSEWHERE), o.queued(server(1))],
        ("Deployment default/server has 0 of 1", "g5.xlarge"),
    ),
    "server-quota": Scenario(
        H100, [*o.queues(2), o.local_queue("default"), server(1), o.autoscaler(3)], ("it needs 3 at once",)
    ),
    "workspace": Scenario(H100, [o.workspace(instanceType="p5.48xlarge", count=5)], ("has 4 of 5",)),
    "refused": Scenario(H100, [o.knative(1, min=3, max=2)], ("above its max-scale", "assume: Service/chat`")),
    "volcano-queue": Scenario(
        H100, [o.volcano(2, queue="team"), o.volcano_queue(8)], ("wait for ever in the Queue team",)
    ),
    "from-zero": Scenario(
        H100,
        [server(name="small"), server(9, 0), o.scaled_object(0)],
        ("fits no node", "raises it from zero", "assume: Deployment/server`"),
    ),
    "rollout-from-zero": Scenario(
        H100,
        [
            server(),
            o.rollout(replicas=0, template=template(9)),
            o.scaled_object(0, scaleTargetRef={"kind": "Rollout", "name": "web"}),
        ],
        ("Rollout default/web has a pod template that fits no node",),
    ),
    "queued-beside": Scenario(H100, [*o.queues(32), o.queued_job(width=4), server(1)], ("has 3 of 4",)),
    "scheduler-typo": Scenario(
        H100, [server(schedulerName="volcan")], ("Did you mean 'volcano'?", "Scheduler/volcan`")
    ),
}
ASSUME = "crds, Scheduler/kai-scheduler, Scheduler/mine"


@pytest.fixture(autouse=True)
def ready(job, tmp_path):
    control_plane_programs()
    job.clock = Clock()
    shutil.copy(ROOT / "tests/formats/kinds-v1.yml", write(".github/steadyci-kinds.yml", ""))


def test_what_fits_passes_with_its_doubts(job, tmp_path, subtests):
    run_all(job, tmp_path, subtests, PASSING, "ok", assume=ASSUME)


def test_what_does_not_fails(job, tmp_path, subtests):
    run_all(job, tmp_path, subtests, FAILING, "failed", assume=ASSUME, settle=0.5)


@pytest.mark.parametrize(("event", "code"), [("post-upgrade", 1), ("pre-delete", 0)])
def test_a_hook_that_fits_no_node_fails_if_an_upgrade_runs_it(job, event, code):
    chart("app", server(), hook(pod("migrate", 9), event))
    result = job("kwok-test", hardware=H100, chart="app")
    assert result.code == code
    assert "Pod app/migrate has a pod template that fits no node" in str(results("kwok-results"))


def test_an_operators_upgrade_is_compared_with_its_old_version(job):
    write("old.yaml", ray("RayService", 8, replicas=3))
    write("new.yaml", ray("RayService", 4, replicas=3))
    result = job("kwok-test", hardware=H100, manifests="new.yaml", upgrade_from="old.yaml", assume="crds")
    assert result.code == 1
    assert "Keep room for a second cluster" in results("kwok-results").popitem()[1]["reason"]


def test_what_comes_before_takes_its_room_and_brings_its_definitions_but_is_not_judged(
    job, tmp_path, subtests
):
    strict = definition(o.rollout())
    fields = {"spec": {"type": "object", "properties": {"replicas": {"type": "integer"}}}}
    strict["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": fields}
    chart("operator", strict, MONITOR, server(8, name="operator"), pod("too-big", 99), o.predictor(99))
    write("queues.yaml", *o.queues(8))
    inputs = {"before": "operator, queues.yaml", "assume": "crds"}
    run_all(job, tmp_path, subtests, {"fits": Scenario(H100, [server(8, 3)])}, "ok", **inputs)
    failing = {
        "room": Scenario(H100, [server(8, 4)], ("Deployment default/server has 3 of 4",)),
        "no-gpu": Scenario(H100, [server(0)], ("no pod is on an accelerated node",)),
        "schema": Scenario(H100, [server(), o.rollout(replics=1)], ('unknown field "spec.replics"',)),
        "queue": Scenario(H100, [o.queued_job()], ("has a quota of 8",)),
    }
    run_all(job, tmp_path, subtests, failing, "failed", settle=0.5, **inputs)
