"""Verdicts and doubts under each cloud's rules. Scenarios with the same inputs share one run."""

import pytest

from steadyci.core.clock import Clock
from tests.support import cloud_scenarios as scenarios
from tests.support import needs
from tests.support.cloud_scenarios import MONITOR, server
from tests.support.cluster import (
    TOLERATION,
    control_plane_programs,
    pod,
    pod_spec,
    results,
    thing,
    workload,
    write,
)
from tests.support.scenarios import chart, hook, run_all
from tests.support.workloads import cron_job, defined, definition, ray

INPUTS = {"assume": scenarios.ASSUME, "allow_idle": "tracing-*", "min_gpus": 8, "strict": True}
# Those that pass keep the default `settle`, so that a slow machine cannot fail them.
QUICK = {"settle": 0.5}


@pytest.fixture(autouse=True)
def real_time(job):
    control_plane_programs()
    job.clock = Clock()


def test_what_the_cloud_accepts_passes_with_its_doubts(job, tmp_path, subtests):
    run = run_all(job, tmp_path, subtests, scenarios.PASSING, "ok")
    warnings = [each.message for each in run.annotations("warning")]
    assert len(warnings) == len(run.value("doubts")) and f"passed with {len(warnings)} doubts" in run.reason
    assert any(each.endswith("To accept that, add `assume: Secret/hub-token`.") for each in warnings)
    for said in (
        "is idle: it is for Windows nodes",
        "default/kept-off runs on no GPU node",
        "held to one node",
        "Secret/hub-token",
    ):
        assert said in run.summary


def test_what_the_cloud_refuses_fails_and_names_what_was_in_the_way(job, tmp_path, subtests):
    run_all(job, tmp_path, subtests, scenarios.FAILING, "failed", **QUICK)


def test_the_inputs_add_what_the_real_cluster_has(job, tmp_path, subtests):
    run_all(job, tmp_path, subtests, scenarios.PASSING_WITH_INPUTS, "ok", **INPUTS)


def test_the_inputs_add_no_more_than_that(job, tmp_path, subtests):
    run = run_all(job, tmp_path, subtests, scenarios.FAILING_WITH_INPUTS, "failed", **INPUTS, **QUICK)
    assert run.log.count("add `assume: ServiceAccount/other`") and "assume: crds" not in run.log


SCRIPT = """
case "$DEPLOYER" in
  preempted)
    kubectl create -f low.yaml; kubectl wait --for=condition=PodScheduled -f low.yaml
    kubectl create -f high.yaml; kubectl wait --for=condition=PodScheduled -f low.yaml >/dev/null || true ;;
  stale-owner) kubectl create -f stale.yaml ;;
  rollout)
    kubectl create -f full.yaml; kubectl rollout status deployment/server
    kubectl set image deployment/server main=new ;;
  job) kubectl create -f job.yaml; kubectl wait --for=condition=Complete -f job.yaml --timeout=1s ;;
  *) helm install demo "./$DEPLOYER" --wait ;;
esac
"""


def test_what_a_script_did_counts_even_if_it_is_gone_by_the_end(job, subtests):
    needs.program("helm")
    needs.program("kubectl")
    write("low.yaml", *(pod(f"low-{n}", 8, terminationGracePeriodSeconds=0) for n in range(4)))
    high = thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=9)
    write("high.yaml", high, *(pod(f"high-{n}", 8, priorityClassName="high") for n in range(4)))
    write("stale.yaml", *scenarios.FAILING["stale-owner"].objects)
    write("full.yaml", server(8), server(8, 3, "others"))
    write("job.yaml", workload("Job", gpus=1))
    self_deleting = {"helm.sh/hook-delete-policy": "hook-succeeded"}
    chart("pinned-hook", server(), hook(pod("hook", nodeName="gpu-0"), "pre-install", **self_deleting))
    chart("old-kind", server(), MONITOR)
    expected = {
        "preempted": "was preempted by a pod of higher priority",
        "stale-owner": "Deployment default/server names the owner ConfigMap gone",
        "pinned-hook": "nodeName to gpu-0, which bypasses the scheduler",
        "rollout": "Deployment default/server is in a rollout",
        "job": "If it waited for Job default/app to complete",
        "old-kind": "add `assume: crds`",
    }
    run = job("kwok-test", hardware="eks/h100", deployer=",".join(expected), run=SCRIPT, **QUICK)
    assert run.code == 1
    found = {each["deployer"]: each for each in results("kwok-results").values()}
    for name, said in expected.items():
        with subtests.test(name):
            assert found[name]["verdict"] == "failed" and said in found[name]["reason"], found[name]["reason"]


def test_a_chart_gets_its_kinds_and_its_address_and_its_hooks_are_judged(job):
    needs.program("helm")
    balancer = thing("Service", "web", spec={"type": "LoadBalancer", "ports": [{"port": 80}]})
    self_deleting = {"helm.sh/hook-delete-policy": "hook-succeeded"}
    chart(
        "demo",
        *(server(), MONITOR, balancer),
        hook(pod("smoke", 99), "test"),
        hook(pod("small", 1), "test"),
        hook(thing("ServiceAccount", "migrate"), "pre-install", **self_deleting),
        hook(
            pod("migrate", serviceAccountName="migrate", imagePullSecrets=[{"name": "pull"}]),
            "pre-install",
            **self_deleting,
        ),
    )
    script = 'test "$ACCELERATOR" = h100; helm install demo ./demo --wait'
    run = job("kwok-test", hardware="gke/a3-highgpu-8g", run=script, assume="crds", timeout=60)
    assert (run.code, run.reason) == (0, "1 case passed with 2 doubts."), run.log
    assert run.log.count("Deploying again, with assumed definitions of ServiceMonitor.") == 1
    assert [(each["case"], each["object"]) for each in run.value("doubts")] == [
        ("gke/a3-highgpu-8g", "Pod/smoke"),
        ("gke/a3-highgpu-8g", "Secret/pull"),
    ]
    assert "| gke/a3-highgpu-8g | pass, 2 doubts |" in run.summary


def test_the_users_cluster_gets_tolerations_and_stand_ins_and_is_left_as_it_was(job, cluster):
    operated = thing("Model", "big", "operated.example.com/v1", spec={"template": {"spec": pod_spec(1)}})
    cluster.create(definition(operated))
    tolerant = {"tolerations": TOLERATION}
    rays = ray("RayCluster", 8, replicas=2, pods=tolerant)
    rays["spec"]["headGroupSpec"]["template"]["spec"] |= tolerant
    write(
        "all.yaml",
        server(**tolerant, runtimeClassName="nvidia"),
        *defined(rays),
        cron_job("a", 8, pods=tolerant),
        operated,
    )
    given = {"hardware": "gke/l4", "assume": "gpu-operator", "min_gpus": 25}
    run = job("kwok-test", manifests="all.yaml", kubeconfig=cluster.config, **given)
    left = cluster.get("runtimeclasses,replicasets,pods,cronjobs,customresourcedefinitions")
    cluster.kubectl("delete", "customresourcedefinition", "models.operated.example.com")
    assert (run.code, [each["object"] for each in run.value("doubts")]) == (0, ["Model/big"]), run.log
    assert [name for name in left if "gadget" not in name] == ["models.operated.example.com"]
