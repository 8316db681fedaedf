"""kwok-test's verdicts on a private control plane. The scenarios share one run, as recipes do."""

from xml.etree import ElementTree

import pytest

from steadyci.core.clock import Clock
from steadyci.core.errors import Dependency, Unavailable
from steadyci.kwok.cluster.inventory import Inventory
from tests.support import needs
from tests.support.catalogue import Catalogue
from tests.support.cluster import (
    EXAMPLE,
    UNCONVERTIBLE,
    control_plane_programs,
    pod,
    results,
    thing,
    workload,
    write,
)
from tests.support.run import Job
from tests.support.workloads import definition

AMD64_ONLY = pod(gpus=1, nodeSelector={"kubernetes.io/arch": "amd64"})
ON_SYSTEM = {"nodeSelector": {"aicr.run/node-type": "system"}}
FIELDS = {f"field{n}": {"type": "string", "description": "words " * 40} for n in range(2500)}
LARGE_CRD = definition(thing("Widget", "any", "example.com/v1"), FIELDS)
HELM_OUTPUT = """\
# Source: chart/templates/disabled.yaml
---
apiVersion: v1
kind: Pod
metadata:
  generateName: trainer-
  labels: {app: first, app: second}
  annotations: {at: 12:30, sign: =, day: 2026-01-01}
spec:
  activeDeadlineSeconds: 1e+06
  containers: [{name: main, image: example, resources: {limits: {nvidia.com/gpu: 1}}}]
"""
WEBHOOK = thing(
    "ValidatingWebhookConfiguration",
    "hook",
    "admissionregistration.k8s.io/v1",
    webhooks=[
        {
            "name": "hook.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"name": "hook", "namespace": "default"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods"]}],
        }
    ],
)
HELD = {"namespace": "team", "finalizers": ["example.com/never"]}


def affinity(key, value):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


# Each is (accelerator, objects, verdict, parts of the reason).
SCENARIOS = {
    "amd64-on-h100": ("h100", [AMD64_ONLY], "ok", ["1 pod bound to 1 node."]),
    "amd64-on-gb200": (
        "gb200",
        [AMD64_ONLY],
        "failed",
        [
            "Pod default/pod: The scheduler says",
            "node affinity/selector",
            "gpu-0 to gpu-3: p6e-gb200.36xlarge, arm64",
        ],
    ),
    "eight-gpus": ("h100", [workload("Deployment", gpus=8, replicas=4)], "ok", ["4 pods bound to 4 nodes."]),
    "eight-gpus-on-gb200": ("gb200", [pod(gpus=8)], "failed", ["nvidia.com/gpu 4 (NVIDIA-GB200)"]),
    "nine-gpus": ("h100", [pod(gpus=9)], "failed", ["6 Insufficient nvidia.com/gpu", "nvidia.com/gpu 8 ("]),
    "no-pod": ("h100", [thing("ConfigMap", "only")], "failed", ["The deploy made no pod"]),
    "no-replica": ("h100", [workload("Deployment", replicas=0)], "failed", ["The deploy made no pod"]),
    "no-gpu-pod": ("h100", [pod(**ON_SYSTEM)], "failed", ["no pod is on an accelerated node"]),
    "gpu-node-by-chance": (
        "h100",
        [workload("Deployment", replicas=6, pods={"nodeSelector": {"kubernetes.io/os": "linux"}})],
        "failed",
        ["no pod is on an accelerated node by its own request"],
    ),
    "gpu-node-by-selector": ("h100", [pod(nodeSelector={"nvidia.com/gpu.present": "true"})], "ok", []),
    "gpu-node-by-daemonset": ("h100", [workload("DaemonSet")], "ok", ["6 pods bound"]),
    "gpu-node-by-affinity": ("h100", [pod(affinity=affinity("nvidia.com/gpu.present", "true"))], "ok", []),
    "gpu-node-by-chance-despite-affinity": (
        "h100",
        [workload("Deployment", replicas=6, pods={"affinity": affinity("kubernetes.io/os", "linux")})],
        "failed",
        ["by its own request"],
    ),
    "resource-claim": (
        "h100",
        [pod(resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}])],
        "failed",
        ["Pod default/pod: It needs the ResourceClaimTemplate gpu", "`assume: ResourceClaimTemplate/gpu`"],
    ),
    "no-accelerator-named": (None, [pod(**ON_SYSTEM)], "ok", ["1 pod bound"]),
    "every-kind": (
        "h100",
        [
            workload("Deployment", "a", 1, replicas=2),
            workload("DaemonSet", "b"),
            workload("StatefulSet", "c", 1, replicas=3, minReadySeconds=600),
            workload("Job", "d", 1, parallelism=3, completions=2),
        ],
        "ok",
        ["13 pods bound to 6 nodes."],
    ),
    "one-replica-too-many": (
        "h100",
        [workload("Deployment", gpus=8, replicas=5)],
        "failed",
        ["Deployment default/app has 4 of 5 pods on our nodes", "Insufficient nvidia.com/gpu"],
    ),
    "last-of-a-statefulset": (
        "h100",
        [workload("StatefulSet", gpus=8, replicas=5)],
        "failed",
        ["StatefulSet default/app has 4 of 5 pods"],
    ),
    "wide-job": (
        "h100",
        [workload("Job", gpus=8, parallelism=5)],
        "failed",
        ["Job default/app has 4 of 5 pods"],
    ),
    "suspended-job": ("h100", [pod(gpus=1), workload("Job", suspend=True)], "failed", ["It is suspended"]),
    "daemonset-for-no-node": (
        "h100",
        [pod(gpus=1), workload("DaemonSet", pods={"nodeSelector": {"no": "such"}})],
        "failed",
        ["DaemonSet default/app has 0 of 0 pods on our nodes: It matches no node."],
    ),
    "no-priority-class": (
        "h100",
        [pod(gpus=1), workload("Deployment", pods={"priorityClassName": "absent"})],
        "failed",
        ["Deployment default/app has 0 of 1 pod", "no PriorityClass with name absent"],
    ),
    "preempted": (
        "h100",
        [
            thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=9),
            pod(gpus=8),
            workload("StatefulSet", gpus=8, replicas=4, pods={"priorityClassName": "high"}),
        ],
        "failed",
        ["Pod default/pod was preempted"],
    ),
    "preempted-at-once": (
        "h100",
        [
            thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=9),
            pod(gpus=8, terminationGracePeriodSeconds=0),
            workload("StatefulSet", gpus=8, replicas=4, pods={"priorityClassName": "high"}),
        ],
        "failed",
        ["Pod default/pod was preempted"],
    ),
    "unconvertible": ("h100", [*UNCONVERTIBLE, pod(gpus=1)], "ok", []),
    "after-the-unconvertible": ("h100", [*UNCONVERTIBLE, pod(gpus=1)], "ok", []),
    "node-name": ("h100", [pod(gpus=9, nodeName="gpu-0")], "failed", ["bypasses the scheduler"]),
    "other-scheduler": (
        "h100",
        [pod(schedulerName="kai")],
        "failed",
        ["the scheduler kai, which steadyci does not know"],
    ),
    "rejected": (
        "h100",
        [thing("ConfigMap", "fine"), pod(nodeSelecter={})],
        "failed",
        ["rejected.yaml:6: Pod pod was rejected by the API server", 'unknown field "spec.nodeSelecter"'],
    ),
    "unknown-kind": ("h100", [thing("Widget", "w", "apps/v1")], "failed", ["has no kind Widget"]),
    "helm-output": (
        "h100",
        [
            thing("Widget", "w", "example.com/v1", HELD),
            HELM_OUTPUT,
            {"apiVersion": "v1", "kind": "List", "items": [WEBHOOK, workload("Deployment")]},
            LARGE_CRD,
            *[thing("Namespace", "team")] * 2,
        ],
        "ok",
        ["2 pods bound"],
    ),
    "no-file": ("h100", None, "failed", ["no-file.yaml: Cannot be read"]),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Those that pass get the default `settle`, so that a slow machine cannot fail them."""
    control_plane_programs()
    root = tmp_path_factory.mktemp("scenarios")
    for name, (accelerator, objects, *_) in SCENARIOS.items():
        Catalogue(root).recipe(name, "eks", accelerator)
        if objects:
            write(root / f"{name}.yaml", *objects)
    job = Job(tmp_path_factory.mktemp("job"), Clock())
    given = {"root": root, "profiles": "builtin", "manifests": root / "{recipe}.yaml"}
    runs = {}
    for verdict, settle in (("ok", ""), ("failed", 0.3)):
        names = [name for name, scenario in SCENARIOS.items() if scenario[2] == verdict]
        runs[verdict] = job(
            "kwok-test", recipe=",".join(names), settle=settle, results=root / verdict, **given
        )
    return root, runs


def test_each_scenario_gets_its_verdict_and_reason(outcome, subtests):
    root, runs = outcome
    for name, (_, _, verdict, parts) in SCENARIOS.items():
        with subtests.test(name):
            result = results(root / verdict)[f"{name}@helm"]
            assert result["verdict"] == verdict, result["reason"]
            assert [part for part in parts if part not in result["reason"]] == [], result["reason"]
            assert "timeout" not in result["reason"]
            assert name in runs[verdict].value("passed" if verdict == "ok" else "failed")
    assert (runs["ok"].code, runs["failed"].code, runs["failed"].value("passed")) == (0, 1, [])
    assert "Starting a new control plane" not in runs["ok"].log + runs["failed"].log
    assert "| gpu-3 | p5.48xlarge | default/app-" in runs["ok"].summary
    suite = ElementTree.parse(root / "failed/junit.xml").find("testsuite")
    failures = {case.get("name"): case.find("failure").get("message") for case in suite}
    assert int(suite.get("failures")) == len(failures) == len(runs["failed"].annotations("error"))
    assert "Insufficient nvidia.com/gpu" in failures["nine-gpus"]


def test_a_real_chart_passes_on_every_recipe_and_the_unmapped_one_is_counted(job, example):
    needs.program("helm")
    job.clock = Clock()
    hook = workload("Job", "hook")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    write(example / "chart/templates/hook.yaml", hook)
    for name in ("gke", "h100-gke-training", "h100-eks-training"):
        (example / f"recipes/overlays/{name}.yaml").write_text("spec: {}")
    script = 'helm install demo ./chart -n "team" --create-namespace --wait --set recipe="$RECIPE"'
    result = job("kwok-test", run=script, env={"HTTPS_PROXY": "http://127.0.0.1:9"})
    assert (result.code, result.reason) == (0, "2 recipes passed, 1 skipped."), result.log
    assert (result.value("passed"), result.value("skipped")) == (
        ["eks", "gb200-eks-training"],
        ["b200-gke-training"],
    )
    assert [each.message for each in result.annotations("warning")] == [
        "Skipping 1 recipe that no profiles fit: b200-gke-training."
    ]
    assert "team/demo-trainer-1 (1 GPU)" in result.summary
    assert sorted(results("kwok-results")) == ["eks@helm", "gb200-eks-training@helm"]
    assert ElementTree.parse("kwok-results/junit.xml").getroot().get("skipped") == "1"


def test_every_testable_recipe_of_aicr_binds_a_gpu_pod_in_one_run(job):
    control_plane_programs()
    job.clock = Clock()
    catalogue = {"root": needs.aicr(), "profiles": "kwok/profiles,builtin"}
    testable = job("kwok-classify", **catalogue).value("testable")
    result = job("kwok-test", manifests=EXAMPLE / "manifests", **catalogue)
    assert (result.code, result.reason) == (0, "72 recipes passed, 15 skipped."), result.log
    assert result.value("passed") == testable
    assert result.summary.count("(1 GPU)") == 2 * 72


def test_a_deploy_that_cannot_be_removed_costs_a_new_plane_and_is_no_outage(job, example, monkeypatch):
    def restore(*_):
        raise Unavailable(Dependency.CLUSTER, "HTTP 500.")

    control_plane_programs()
    job.clock = Clock()
    monkeypatch.setattr(Inventory, "restore", restore)
    result = job("kwok-test", recipe="eks,h100-eks-training", manifests="manifests")
    assert (result.code, result.value("passed")) == (0, ["eks", "h100-eks-training"]), result.log
    assert "a new control plane, since the last deploy could not be removed: HTTP 500." in result.log


SCRIPT = """
echo "::error::from the script"
case "$DEPLOYER" in
  litter) kubectl create -f litter.yaml; kubectl config set-context --current --namespace=team ;;
  edit) kubectl label namespace default edited=yes ;;
  look|look-again)
    kubectl get namespaces,priorityclasses,nodes,configmaps,pods -A --show-labels > "$DEPLOYER.txt"
    kubectl config view >> "$DEPLOYER.txt" ;;
  exit-75) echo "no such chart"; exit 75 ;;
  wait) kubectl run big --image=example --overrides='{"spec": {"nodeSelector": {"no": "such"}}}'; sleep 600 ;;
esac
kubectl create -f pod.yaml --namespace default
"""


def test_no_deploy_sees_what_the_last_one_left_and_a_command_that_fails_is_a_failure(job, example):
    needs.program("kubectl")
    job.clock = Clock()
    write("pod.yaml", pod())
    write(
        "litter.yaml",
        thing("Namespace", "team"),
        thing("ConfigMap", "litter", metadata=HELD),
        thing("ConfigMap", "litter", metadata={"namespace": "kube-system"}),
        thing("PriorityClass", "litter", "scheduling.k8s.io/v1", value=1),
        thing("Node", "litter"),
        workload("Deployment", "litter"),
    )
    result = job("kwok-test", recipe="eks", deployer="litter,look,exit-75,edit,look-again", run=SCRIPT)
    assert (result.code, result.verdict, result.value("passed")) == (1, "failed", []), result.log
    (error,) = result.annotations("error")
    assert (
        error.message.startswith("eks (exit-75): The command in run exited 75")
        and "no such chart" in error.message
    )
    for name in ("look", "look-again"):
        seen = (example / f"{name}.txt").read_text()
        assert "node/gpu-3" in seen and not [
            word for word in ("litter", "team", "edited", "pod/") if word in seen
        ]
    assert result.log.count("Starting a new control plane") == 1
    assert (
        result.log.count("Starting a new control plane, since the last deploy changed Namespace default.")
        == 1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"deployer": "wait", "settle": 0.02},
            'as it waited in vain. Pod default/big: The scheduler says "0/6',
        ),
        ({"run": "sleep 600", "timeout": 0.1}, "did not end within the timeout of 0.1 s"),
    ],
)
def test_a_command_that_hangs_is_stopped(job, example, cluster, options, message):
    result = job("kwok-test", recipe="eks", kubeconfig=cluster.config, **{"run": SCRIPT, **options})
    assert result.code == 1 and message in result.reason
