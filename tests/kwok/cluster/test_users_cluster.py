"""A cluster given as `kubeconfig`: only what is ours is replaced, judged or removed."""

import json
import re
from pathlib import Path

import pytest
import yaml

from steadyci.core import outage
from steadyci.core.errors import Refused
from steadyci.core.http import Http, Reply
from steadyci.kwok.kube.api import Api
from tests.support.cluster import TOLERATION, pod, results, thing, workload, write, write_kubeconfig

pytestmark = pytest.mark.usefixtures("example")

ROOM = {"cpu": "4", "memory": "8Gi", "pods": "10"}
REAL = thing("Node", "real", metadata={"labels": {"type": "real"}}, status={"capacity": ROOM})
ANYWHERE = {"tolerations": [{"operator": "Exists"}]}


def test_nodes_replace_ours_and_no_others(job, cluster):
    cluster.create(REAL, thing("Node", "kwok-0", metadata={"labels": {"type": "kwok"}}))
    assert job("kwok-nodes", recipe="h100-eks-training", kubeconfig=cluster.config).code == 0
    result = job("kwok-nodes", recipe="gb200-eks-training", gpu_nodes=1, kubeconfig=cluster.config)
    assert (result.code, result.reason) == (
        0,
        "3 nodes for gb200 on eks created in the cluster, replacing 6.",
    )
    found = cluster.get("nodes")
    assert sorted(found) == ["gpu-0", "kwok-0", "real", "system-0", "system-1"]
    assert found["gpu-0"]["status"]["allocatable"]["nvidia.com/gpu"] == "4"
    assert not result.printed(yaml.safe_load(cluster.config.read_text())["users"][0]["user"]["token"])


def test_a_foreign_node_with_one_of_our_names_stops_everything(job, cluster):
    assert job("kwok-nodes", recipe="eks", gpu_nodes=0, kubeconfig=cluster.config).code == 0
    cluster.create(thing("Node", "gpu-1"))
    before = cluster.get("nodes")
    result = job("kwok-nodes", recipe="eks", kubeconfig=cluster.config)
    assert result.code == 1 and "nodes named gpu-1 that steadyci did not make" in result.reason
    assert cluster.get("nodes") == before


def test_the_ambient_kubeconfig_is_never_used(job, cluster):
    write(Path(job.env["HOME"], ".kube/config"), cluster.config.read_text())
    job.env["KUBECONFIG"] = cluster.config
    assert job("kwok-nodes", recipe="eks").code == 0
    assert cluster.get("nodes") == {}


def test_a_profile_from_a_node_that_was_read_back_renders_the_same(job, cluster, example):
    with open("kwok/profiles/gke/h100.yaml", "a") as profile:
        profile.write(
            "  allocatable: {cpu: 207500m}\n  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]\n"
        )
    assert job("kwok-nodes", recipe="h100-gke-training", kubeconfig=cluster.config).code == 0
    before = cluster.get("nodes")
    for name, form, role in (("gpu-0", "json", {"accelerator": "h100"}), ("system-0", "yaml", {})):
        write("node.txt", cluster.kubectl("get", "node", name, "-o", form))
        assert (
            job("kwok-profile", node="node.txt", service="gke", output=f"made/gke/{name}.yaml", **role).code
            == 0
        )
    assert job("kwok-nodes", recipe="h100-gke-training", profiles="made", kubeconfig=cluster.config).code == 0
    after = cluster.get("nodes")
    for name in ("gpu-0", "system-0"):
        assert after[name]["metadata"]["uid"] != before[name]["metadata"]["uid"]
        assert after[name]["metadata"]["labels"] == before[name]["metadata"]["labels"]
        assert (after[name]["status"], after[name]["spec"]) == (before[name]["status"], before[name]["spec"])


@pytest.mark.parametrize(
    "deploy", [{"manifests": "app.yaml"}, {"run": "kubectl create -f app.yaml", "disposable": True}]
)
def test_a_test_leaves_the_cluster_as_it_was(job, cluster, deploy):
    cluster.create(REAL, workload("DaemonSet", "theirs", pods=ANYWHERE), pod("stuck", gpus=99))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    write(
        "app.yaml",
        thing("Namespace", "team"),
        thing("ConfigMap", "ours", metadata={"namespace": "team"}),
        thing("PersistentVolumeClaim", "ours", spec=claim),
        workload("StatefulSet", "ours", 1, replicas=2, pods={"tolerations": TOLERATION}),
    )
    result = job("kwok-test", recipe="h100-eks-training", kubeconfig=cluster.config, **deploy)
    assert result.code == 0 and "2 pods bound" in result.log, result.log
    left = cluster.get("nodes,namespaces,configmaps,statefulsets,daemonsets,persistentvolumeclaims,pods")
    assert {"real", "theirs", "stuck", "default"} <= set(left)
    assert [name for name in left if name.startswith(("ours", "team", "gpu-", "system-", "steadyci"))] == []


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([pod(gpus=1)], "taint kwok.x-k8s.io/node=fake:NoSchedule"),
        ([pod()], "A pod is on real, which steadyci did not make."),
        ([thing("ConfigMap", "empty")], "The deploy made no pod"),
        ([workload("DaemonSet", "theirs")], "was in the cluster before this test, and is left alone"),
    ],
)
def test_what_is_not_ours_never_makes_a_pass(job, cluster, objects, message):
    cluster.create(REAL, workload("DaemonSet", "theirs", pods=ANYWHERE))
    app = write("app.yaml", *objects)
    result = job("kwok-test", recipe="eks", kubeconfig=cluster.config, manifests=app, settle=0.2)
    assert result.code == 1 and message in result.reason
    assert cluster.get("daemonsets")["theirs"]["metadata"]["generation"] == 1


def test_a_command_that_changes_an_older_workload_fails(job, cluster):
    cluster.create(workload("Deployment", "theirs", replicas=0))
    result = job(
        "kwok-test", recipe="eks", kubeconfig=cluster.config, run="kubectl scale deploy theirs --replicas=9"
    )
    # Its ReplicaSet has the same name, and may be the one that is named.
    assert result.code == 1 and re.search(r"The deploy changed \w+ default/theirs", result.reason)


def test_what_could_not_be_seen_at_the_start_is_not_deleted_as_new(job, cluster, monkeypatch):
    real, refusals = Api.items, [Refused("Forbidden", status=403, detail="")]

    def items(self, resource, **options):
        if resource.kind == "Secret" and refusals:
            raise refusals.pop()
        return real(self, resource, **options)

    monkeypatch.setattr(Api, "items", items)
    cluster.create(thing("Secret", "theirs"))
    result = job("kwok-test", recipe="eks", kubeconfig=cluster.config, run="exit 3", disposable=True)
    assert (result.code, refusals) == (1, []) and "exited 3" in result.reason
    assert "theirs" in cluster.get("secrets")


def test_a_gpu_pod_can_be_made_optional(job, cluster):
    app = write("app.yaml", pod(tolerations=TOLERATION, nodeSelector={"aicr.run/node-type": "system"}))
    result = job(
        "kwok-test",
        service="eks",
        accelerator="gb200",
        kubeconfig=cluster.config,
        manifests=app,
        require_gpu_pod=False,
    )
    assert (result.code, result.value("passed")) == (0, ["gb200-eks"])


def test_a_wrong_token_is_a_failure(job, cluster):
    config = yaml.safe_load(cluster.config.read_text())
    config["users"][0]["user"]["token"] = "not-the-token"
    result = job("kwok-nodes", recipe="eks", kubeconfig=write("config", config))
    assert result.code == 1 and "refused the credential (HTTP 401)" in result.reason


def config(cluster=(), user=()):
    return write_kubeconfig("config", {"server": "https://127.0.0.1:9", **dict(cluster)}, dict(user))


def test_an_unreachable_cluster_exits_75_and_says_so_for_each_pair(job):
    assert job("kwok-nodes", recipe="eks", kubeconfig=config()).code == 75
    result = job("kwok-test", recipe="eks,gke", kubeconfig=config(), manifests="manifests")
    (error,) = result.annotations("error")
    assert (result.code, outage.parse(error.title, error.message).dependency) == (75, "cluster")
    filed = {name: (each["verdict"], each["dependency"]) for name, each in results("kwok-results").items()}
    assert filed == dict.fromkeys(("eks@helm", "gke@helm"), ("unavailable", "cluster"))


def test_storage_that_fails_in_the_middle_of_a_deploy_is_no_fault_of_the_manifest(job, cluster, monkeypatch):
    """The API server still answers discovery then, from its memory."""
    send, broken = Http.send, []

    def failing(self, method, path, **options):
        if method == "POST" and path.endswith("/deployments"):
            broken.append(path)
        if broken and path not in ("/api", "/apis"):
            return Reply(500, {}, b'{"message": "etcdserver: request timed out"}', path)
        return send(self, method, path, **options)

    monkeypatch.setattr(Http, "send", failing)
    app = write("app.yaml", workload("Deployment"))
    result = job("kwok-test", recipe="eks", kubeconfig=cluster.config, manifests=app, retry_delays="0")
    assert (result.code, results("kwok-results")["eks@helm"]["verdict"]) == (75, "unavailable"), result.log


def test_an_outage_does_not_hide_a_real_failure(job):
    write("eks.yaml", "kind: [")
    write("gke.yaml", pod())
    result = job("kwok-test", recipe="eks,gke", kubeconfig=config(), manifests="{recipe}.yaml")
    assert result.code == 1 and "Not valid YAML" in result.reason


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"cluster": {"server": "127.0.0.1"}}, "cluster.server is not usable"),
        ({"cluster": {"insecure-skip-tls-verify": True}}, "insecure-skip-tls-verify is not supported"),
        ({"cluster": {"certificate-authority-data": "DATA+OMITTED"}}, "is missing or damaged"),
        ({"user": {"exec": {"command": "aws"}}}, "user.exec is not supported"),
        ({"user": {"client-key-data": "é"}}, "client-key-data is not base64"),
    ],
)
def test_an_unusable_kubeconfig_names_the_field(job, parts, message):
    result = job("kwok-nodes", "--json", recipe="eks", kubeconfig=config(**parts), terminal=True)
    assert result.code == 1 and message in json.loads(result.stdout)["reason"]
