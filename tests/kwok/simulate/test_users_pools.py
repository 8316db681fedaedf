"""Verdicts on the user's own pools, with the real scheduler. Scenarios with the same inputs share one run."""

import json
from typing import NamedTuple

import pytest

from steadyci.core.clock import Clock
from tests.support import needs
from tests.support.cluster import control_plane_programs, pod, results, thing, workload, write
from tests.support.cluster_files import (
    dump,
    karpenter,
    node,
    node_pool,
    pool,
    requirement,
    short,
)
from tests.support.workloads import CLAIMING, asking, claim, defined, device_template, mounting, ray

GPU = "nvidia.com/gpu"
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
G5 = requirement("family", "In", "g5")
THREE_ZONES = requirement(ZONE, "In", "eu-west-1a", "eu-west-1b", "eu-west-1c")
SMALL = short("eks", pool("web", "m6i.xlarge"), pool("gpu", "g5.xlarge"))
EVERYWHERE = {"tolerations": [{"operator": "Exists"}]}


class Scenario(NamedTuple):
    """`says` must all be in the result, or in the summary's rows for its pools."""

    cluster: list
    objects: list
    says: tuple = ()
    doubts: tuple = ()


def app(replicas=1, limits=None, name="app", kind="Deployment", **pods):
    return workload(kind, name, replicas=replicas, pods={**asking(limits or {GPU: 1}), **pods})


def daemon(limits=None, name="agent", image="example", **pods):
    return workload("DaemonSet", name, pods={**asking(limits or {}, image=image), **pods})


def related(kind, key, name="app"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def storage_class(provisioner):
    return thing("StorageClass", "own", "storage.k8s.io/v1", provisioner=provisioner)


# test_growth.py has the rules that need no scheduler.
PASSING = {
    "grows-to-its-maximum": Scenario(
        SMALL,
        [app(2), app(1, {"cpu": 3}, "web")],
        ("| gpu | 2 x g5.xlarge | Deployment default/app (2 pods)", "| web | 1 x m6i.xlarge |"),
    ),
    "daemons-first": Scenario(
        short("eks", pool("gpu", "g5.12xlarge", 3)),
        [app(6, {GPU: 1, "cpu": 11}, **EVERYWHERE), daemon({"cpu": 20})],
        ("3 x g5.12xlarge", "DaemonSet default/agent (3 pods)"),
    ),
    "a-zone-each": Scenario(
        karpenter(G5, THREE_ZONES), [app(3, **related("podAntiAffinity", ZONE))], ("3 x g5.xlarge",)
    ),
    "a-zone-id-each": Scenario(
        karpenter(G5),
        [app(3, **related("podAntiAffinity", "topology.k8s.aws/zone-id"))],
        ("3 x g5.xlarge",),
        ("Zones/main",),
    ),
    "on-one-node": Scenario(karpenter(G5), [app(3, **related("podAffinity", HOST))], ("1 x g5.12xlarge",)),
    "stand-ins": Scenario(karpenter(G5), defined(ray("RayCluster", 4, replicas=3)), ("3 x g5.12xlarge",)),
    "dump-and-karpenter": Scenario(
        [*dump(node("a", {"eks.amazonaws.com/nodegroup": "old"}, **{GPU: "1"})), node_pool("main", G5)],
        [app(2)],
        ("| main | 1 x g5.xlarge", "| old | 1 x "),
        ("NodePool/main",),
    ),
    "a-disk-on-a-host-with-another-name": Scenario(
        dump(*(node(f"{name}.ec2.internal", {HOST: name}, **{GPU: "4"}) for name in "ab")),
        [claim("own"), app(4, **mounting())],
        ("4 pods bound to 1 node",),
        ("StorageClass/own",),
    ),
    "assumed-scheduler-and-claims": Scenario(
        SMALL, [device_template(1), app(2, {"cpu": 1}, schedulerName="mine", **CLAIMING)], ("2 x g5.xlarge",)
    ),
    "assumed-slices": Scenario(
        karpenter(requirement("family", "In", "p5")),
        [app(1, {"nvidia.com/mig-1g.10gb": 7})],
        ("1 x p5.4xlarge",),
    ),
}
FAILING = {
    "past-its-maximum": Scenario(SMALL, [app(3)], ("2 of 3 pods", f"Insufficient {GPU}", "at most 2 nodes")),
    "a-daemon-leaves-no-room": Scenario(
        SMALL, [app(1, {GPU: 1, "cpu": 3}), daemon({"cpu": 2})], ("app has 0 of 1 pod", "Insufficient cpu")
    ),
    "a-daemon-too-big-for-an-idle-pool": Scenario(
        short("eks", pool("web", "t3.small"), pool("gpu", "g5.xlarge")),
        [app(), daemon({"memory": "4Gi"})],
        ("DaemonSet default/agent has 1 of 2 pods",),
    ),
    "a-label-that-karpenter-does-not-foresee": Scenario(
        karpenter(G5),
        [app(nodeSelector={"nvidia.com/gpu.product": "NVIDIA-A10G"})],
        ("0 of 1 pod", "so Karpenter launches none for it"),
    ),
    "such-a-pod-on-a-daemons-node": Scenario(
        karpenter(G5),
        [app(nodeSelector={"nvidia.com/gpu.product": "NVIDIA-A10G"}), daemon()],
        ("so Karpenter launches none for it",),
    ),
    "request-lost": Scenario(SMALL, [app(1, {"cpu": 1})], ("require-gpu-pod",)),
    "own-class-for-many": Scenario(
        SMALL,
        [storage_class("ebs.csi.aws.com"), claim("own", "ReadWriteMany"), app(**mounting())],
        ("asks for ReadWriteMany",),
    ),
    # It comes last, so that its pods need not be cleared away.
    "way-too-many-nodes": Scenario(
        karpenter(G5),
        [app(9000)],
        ("Deployment default/app needs at least 1125 nodes, and steadyci simulates at most 1000",),
    ),
}


@pytest.fixture(autouse=True)
def real_time(job):
    control_plane_programs()
    job.clock = Clock()


def run_all(job, subtests, table, verdict, **inputs):
    for name, scenario in table.items():
        write(f"clusters/{name}.yaml", *scenario.cluster)
        write(f"apps/{name}.yaml", *scenario.objects)
    run = job("kwok-test", cluster="clusters/*.yaml", manifests="apps/{recipe}.yaml", timeout=40, **inputs)
    for name, scenario in table.items():
        with subtests.test(name):
            result = {"doubts": [], **results("kwok-results")[f"{name}@helm"]}
            rows = [line for line in run.summary.splitlines() if line.startswith(f"| {name} |")]
            said = " ".join([result["reason"], *rows, *(each["reason"] for each in result["doubts"])])
            assert result["verdict"] == verdict, said
            assert [part for part in scenario.says if part not in said] == [], said
            assert tuple(each["object"] for each in result["doubts"]) == scenario.doubts, said
            assert "timeout" not in said
    assert run.code == (0 if verdict == "ok" else 1)


def test_pools_grow_for_what_fits(job, subtests):
    run_all(job, subtests, PASSING, "ok", assume="dra, mig=1g.10gb, Scheduler/mine")


def test_what_the_pools_cannot_hold_fails(job, subtests):
    run_all(job, subtests, FAILING, "failed", settle=0.5)


def test_a_plan_of_clusters_passes_the_gate_though_a_daemonset_comes_after_the_type_was_picked(job):
    needs.program("kubectl")
    write("prod.yaml", *karpenter(G5))
    write("app.yaml", app(1, {GPU: 1, "cpu": 3}))
    write("agent.yaml", daemon({"cpu": 2}))
    script = "kubectl create -f app.yaml; kubectl rollout status deployment/app; kubectl create -f agent.yaml"
    (batch,) = job("kwok-classify", cluster="prod.yaml", plan_file="plan.json").value("tier1_jobs")
    run = job("kwok-test", cluster="prod.yaml", pairs=json.dumps(batch["pairs"]), run=script)
    assert run.code == 0 and "| prod | main | 1 x g5.2xlarge |" in run.summary
    needed = json.dumps({"test": {"result": "success"}})
    assert job("gate", needs=needed, plan_file="plan.json", results="kwok-results").code == 0


def test_any_machine_has_its_own_vendors_resource_and_a_failure_says_what_we_chose(job):
    write("eks/g4ad.xlarge.yaml", pod(**asking({"amd.com/gpu": 1, "ephemeral-storage": "18Gi"})))
    write("eks/inf2.xlarge.yaml", pod(gpus=1, nodeSelector={"eks.amazonaws.com/nodegroup": "mine"}))
    hardware = "eks/g4ad.xlarge, eks/inf2.xlarge"
    run = job("kwok-test", hardware=hardware, manifests="{recipe}.yaml", min_gpus=1, settle=0.5)
    assert (run.code, run.value("passed"), run.value("failed")) == (
        1,
        ["eks/g4ad.xlarge"],
        ["eks/inf2.xlarge"],
    )
    assert [each["object"] for each in run.value("doubts")] == ["Disk/gpu"]
    assert "the nearest is aws.amazon.com/neuron" in run.reason
    assert "The pool name of gpu-0 to gpu-3 is steadyci's choice." in run.reason
