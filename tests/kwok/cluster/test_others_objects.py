"""In a user's cluster we delete and overwrite only what we can prove that we made."""

import json
import random
import threading

import pytest

from steadyci.core.clock import Clock
from steadyci.core.errors import Dependency, Unavailable
from steadyci.core.http import Http
from steadyci.kwok.cluster import lock
from steadyci.kwok.cluster.ownership import MARK
from tests.support import ROOT
from tests.support.cluster import TOLERATION, StockPlane, pod, started, thing, workload, write
from tests.support.workloads import claim, defined, mounting

pytestmark = pytest.mark.usefixtures("example")

KINDS = "secrets,configmaps,persistentvolumeclaims,cronjobs,jobs,statefulsets,deployments,replicasets,pods"
EVERYTHING = f"{KINDS},services,namespaces,customresourcedefinitions,nodes"
APP = workload("Deployment", gpus=1, pods={"tolerations": TOLERATION})
HOOK = {"annotations": {"helm.sh/hook": "pre-install"}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with started(tmp_path_factory.mktemp("shared"), StockPlane) as found:
        found.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=120s")
        found.kubectl("wait", "--for=create", "configmap/kube-root-ca.crt", "--timeout=120s")
        yield found


def listed(cluster, kinds=EVERYTHING):
    """Each object outside Kubernetes' own namespaces, by its id."""
    items = json.loads(cluster.kubectl("get", kinds, "--all-namespaces", "-o", "json"))["items"]
    return {
        item["metadata"]["uid"]: item
        for item in items
        if not item["metadata"].get("namespace", "").startswith("kube-")
        and item["metadata"]["name"] != "kube-root-ca.crt"
    }


def names(items):
    return sorted(f"{item['kind']}/{item['metadata']['name']}" for item in items)


def finalize(cluster, namespace):
    """Spare the 5 s that its controller waits. The controller may still be first, if it was already due."""
    path = f"/api/v1/namespaces/{namespace['metadata']['name']}/finalize"
    of_any_version = {**namespace["metadata"], "resourceVersion": ""}
    text = json.dumps({**namespace, "metadata": of_any_version, "spec": {}})
    try:
        cluster.kubectl("replace", "--raw", path, "-f", "-", stdin=text)
    except AssertionError:
        if namespace["metadata"]["uid"] in listed(cluster, "namespaces"):
            raise


@pytest.fixture
def shared(running, job):
    """A cluster with every controller, as kind's. `new()` names what it has gained since the test began."""
    job.clock = Clock()
    before = listed(running)

    def gained():
        return [item for key, item in listed(running).items() if key not in before]

    running.new = lambda: names(gained())
    yield running
    while left := gained():
        for item in left:
            item["metadata"] = {key: item["metadata"].get(key) for key in ("name", "namespace")}
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": left})
        running.kubectl(
            "delete",
            "-f",
            "-",
            "--force",
            "--grace-period=0",
            "--wait=false",
            "--ignore-not-found",
            stdin=text,
        )
        for item in gained():
            if item["kind"] == "Namespace":
                finalize(running, item)


@pytest.fixture
def given(shared):
    return {"kubeconfig": shared.config, "hardware": "eks/h100", "settle": 0.3}


@pytest.fixture
def before_request(monkeypatch):
    """`before_request(method, ending, action)` acts once, just before we send such a request."""
    send, due = Http.send, []

    def watched(self, method, path, **options):
        for entry in [entry for entry in due if entry[0] == method and path.endswith(entry[1])]:
            due.remove(entry)
            entry[2]()
        return send(self, method, path, **options)

    monkeypatch.setattr(Http, "send", watched)
    yield lambda *entry: due.append(entry)
    assert due == []


@pytest.fixture
def after_deploy(before_request):
    """Acts when the deploy's custom resources are looked for, which is after its last step."""
    return lambda action: before_request(
        "POST", "/nodes", lambda: before_request("GET", "/horizontalpodautoscalers", action)
    )


def chart(name, *objects):
    write(f"{name}/Chart.yaml", {"apiVersion": "v2", "name": name, "version": "1.0.0"})
    write(f"{name}/templates/all.yaml", *objects)
    return name


def their_chart():
    return chart("other", thing("Secret", "other"), thing("ConfigMap", "other-hook", metadata=HOOK))


OTHER_RELEASE = ["ConfigMap/other-hook", "Secret/other", "Secret/sh.helm.release.v1.other.v1"]


def test_what_appears_during_a_script_is_listed_and_kept(job, shared, given, after_deploy):
    after_deploy(lambda: shared.create(thing("Secret", "theirs"), claim()))
    write("app.yaml", APP)
    result = job("kwok-test", run="kubectl create -f app.yaml", **given)
    assert result.code == 0, result.log
    assert {"Secret/theirs", "PersistentVolumeClaim/data", "Deployment/app"} <= set(shared.new())
    assert shared.get("nodes") == {}
    (warning,) = result.annotations("warning")
    assert "Deployment default/app" in warning.message
    assert "disposable: true" in warning.message
    assert "ReplicaSet" not in warning.message


def test_a_script_with_a_second_case_is_refused_before_it_runs(job, shared, given, tmp_path):
    result = job("kwok-test", run="touch ran", **{**given, "hardware": "eks/h100, eks/l4"})
    assert result.code == 1
    assert "the second of these 2 cases would meet the first one's objects" in result.reason
    assert not (tmp_path / "ran").exists()
    assert shared.new() == []


def test_a_script_is_not_repeated_over_its_own_leftovers(job, shared, given):
    write("app.yaml", thing("ConfigMap", "first"), thing("Widget", "second", "example.org/v1"))
    result = job("kwok-test", run="kubectl create -f app.yaml", assume="crds", **given)
    assert result.code == 1
    assert "would meet what it left: ConfigMap default/first" in result.reason


@pytest.mark.parametrize("namespace", ["default", "training"])
def test_only_our_own_helm_release_goes(job, shared, given, after_deploy, namespace):
    after_deploy(lambda: shared.helm("install", "other", their_chart(), f"--namespace={namespace}"))
    service = thing("Service", "app", spec={"selector": {"app": "app"}, "ports": [{"port": 80}]})
    ours = chart("training", APP, service, thing("ConfigMap", "our-hook", metadata=HOOK))
    result = job("kwok-test", chart=ours, **given)
    assert result.code == 0, result.log
    kept = ["Namespace/training"] if namespace == "training" else []
    assert shared.new() == sorted(OTHER_RELEASE + kept)
    assert ("Namespace training was kept" in result.log) == bool(kept)


def test_a_release_of_our_name_that_got_there_first_stays(job, shared, given, before_request):
    theirs = chart("theirs", thing("Secret", "theirs"))
    before_request("POST", "/nodes", lambda: shared.helm("install", "training", theirs))
    result = job("kwok-test", chart=chart("training", APP), namespace="default", **given)
    assert result.code == 1
    assert shared.new() == ["Secret/sh.helm.release.v1.training.v1", "Secret/theirs"]


def test_someone_elses_release_is_not_judged(job, shared, given, after_deploy):
    too_big = chart("other", workload("Deployment", "big", 99))
    after_deploy(lambda: shared.helm("install", "other", too_big))
    result = job("kwok-test", chart=chart("training", APP), **given)
    assert result.code == 0, result.log


def test_helm_may_not_replace_an_object_that_has_a_hooks_name(job, shared, given):
    shared.create(thing("Secret", "login", stringData={"user": "theirs"}))
    before = shared.get("secrets")["login"]
    ours = chart("training", APP, thing("Secret", "login", metadata=HOOK))
    result = job("kwok-test", chart=ours, namespace="default", **given)
    assert result.code == 1
    assert "Secret default/login was in the cluster before this test" in result.reason
    assert shared.get("secrets")["login"] == before


def test_an_object_that_arrives_as_our_namespace_goes_stays(job, shared, given, before_request):
    late = thing("Secret", "late", metadata={"namespace": "training"})
    before_request("DELETE", "/namespaces/training", lambda: shared.create(late))
    result = job("kwok-test", chart=chart("training", APP), **given)
    assert result.code == 0, result.log
    assert shared.new() == ["Namespace/training", "Secret/late"]
    assert shared.get("namespaces")["training"]["status"]["phase"] == "Active"


def test_our_definition_stays_while_someone_else_uses_it(job, shared, given, after_deploy):
    after_deploy(lambda: shared.create(thing("Widget", "theirs", "example.org/v1")))
    app = write("app.yaml", APP, *defined(thing("Widget", "ours", "example.org/v1")))
    result = job("kwok-test", manifests=app, **given)
    assert result.code == 0, result.log
    assert list(shared.get("widgets")) == ["theirs"]
    assert "would be lost with it: Widget default/theirs" in result.log


def test_only_the_claims_that_were_made_for_our_stateful_set_go(job, shared, given, before_request):
    theirs = [claim(name=name) for name in ("models", "data-app-0")]
    before_request("POST", "/nodes", lambda: shared.create(*theirs))
    app = workload(
        "StatefulSet",
        replicas=2,
        podManagementPolicy="Parallel",
        volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim()["spec"]}],
        pods=mounting("models"),
    )
    job("kwok-test", manifests=write("app.yaml", app), **given)
    assert shared.new() == ["PersistentVolumeClaim/data-app-0", "PersistentVolumeClaim/models"]


def test_an_upgrade_of_manifests_leaves_someone_elses_namespace_as_it_is(job, shared, given):
    shared.create(thing("Namespace", "team"))
    before = shared.get("namespaces")["team"]
    write("old.yaml", APP, thing("Namespace", "team"))
    write("new.yaml", APP, thing("Namespace", "team", metadata={"labels": {"tier": "new"}}))
    result = job("kwok-test", manifests="new.yaml", upgrade_from="old.yaml", **given)
    assert result.code == 0, result.log
    assert shared.get("namespaces")["team"] == before


def test_someone_elses_gpu_pod_gains_no_toleration_during_a_script(job, shared, given, after_deploy):
    after_deploy(lambda: shared.create(pod("theirs", gpus=1)))
    write("app.yaml", APP)
    job("kwok-test", run="kubectl create -f app.yaml", **{**given, "hardware": "gke/l4"})
    tolerated = {each["key"] for each in shared.get("pods")["theirs"]["spec"]["tolerations"]}
    assert "nvidia.com/gpu" not in tolerated


def lands(cluster, name):
    cluster.create(pod(name, tolerations=TOLERATION))
    cluster.kubectl("wait", f"pod/{name}", "--for=jsonpath={.spec.nodeName}")


@pytest.mark.parametrize("request_", [("PATCH", "/nodes/gpu-0/status"), ("DELETE", "/nodes/gpu-0")])
def test_our_node_stays_under_someone_elses_pod(job, shared, given, before_request, request_):
    bound = pod("theirs", tolerations=TOLERATION, nodeName="gpu-0")
    before_request(*request_, lambda: shared.create(bound))
    given |= {"manifests": write("app.yaml", APP), "system_nodes": 0, "gpu_nodes": 1}
    result = job("kwok-test", **given)
    assert result.code == 0, result.log
    assert shared.new() == ["Node/gpu-0", "Pod/theirs"]
    assert shared.get("nodes")["gpu-0"]["spec"]["unschedulable"]

    result = job("kwok-test", **given)
    assert result.code == 1
    assert "Pod default/theirs is on one of our nodes" in result.reason
    assert shared.new() == ["Node/gpu-0", "Pod/theirs"]

    shared.kubectl("delete", "pod", "theirs", "--wait=false")
    assert job("kwok-test", **given).code == 0
    assert shared.new() == []


def test_no_pod_lands_on_a_node_that_is_about_to_go(job, shared, given, before_request):
    def is_refused():
        shared.create(pod("theirs", tolerations=[{"operator": "Exists"}]))
        shared.kubectl("wait", "pod/theirs", "--for=condition=PodScheduled=false", "--timeout=20s")

    before_request("DELETE", "/nodes/gpu-0", is_refused)
    result = job("kwok-test", manifests=write("app.yaml", APP), system_nodes=0, gpu_nodes=1, **given)
    assert (result.code, shared.new()) == (0, ["Pod/theirs"])


def test_kwok_nodes_refuses_while_someones_pod_waits_for_a_gpu(job, shared):
    shared.create(pod("theirs", gpus=1, tolerations=[{"operator": "Exists"}]))
    result = job("kwok-nodes", recipe="h100-eks-training", kubeconfig=shared.config)
    assert result.code == 1
    assert "Pod default/theirs waits for a node" in result.reason
    assert shared.new() == ["Pod/theirs"]


def test_kwok_nodes_does_not_replace_a_node_under_someones_pod(job, shared):
    assert job("kwok-nodes", recipe="h100-eks-training", kubeconfig=shared.config).code == 0
    lands(shared, "theirs")
    before = set(listed(shared))
    result = job("kwok-nodes", recipe="gb200-eks-training", kubeconfig=shared.config)
    assert result.code == 1
    assert "Pod default/theirs is on one of our nodes" in result.reason
    assert set(listed(shared)) == before


@pytest.mark.parametrize("kind", ["run", "chart"])
def test_a_lock_of_release_1_2_proves_nothing_by_its_times(job, shared, given, monkeypatch, kind):
    monkeypatch.setattr(lock, "STALE_AFTER", 0.1)
    stored = json.loads((ROOT / "tests/formats/cluster-lock-v1.json").read_text())
    record = json.loads(stored["data"]["lock"])
    shared.create(thing("ConfigMap", "ours", metadata={"labels": {MARK: "true"}}))
    since = shared.get("configmaps")["ours"]["metadata"]["creationTimestamp"]
    shared.helm("install", "other", their_chart())
    record["case"] = {"kind": kind, "since": since, "older": [], "until": ""}
    shared.create({**stored, "data": {"lock": json.dumps(record)}})
    result = job("kwok-test", manifests=write("app.yaml", APP), **given)
    assert result.code == 0, result.log
    assert shared.new() == OTHER_RELEASE
    assert "Secret default/other" in result.annotations("warning")[0].message


class Killed(BaseException):
    """Nothing that the command does after this reaches the cluster."""


class SecondClient:
    """Acts before seeded requests of ours, and keeps each object as it was after its last change."""

    def __init__(self, cluster, seed, requests):
        self.cluster = cluster
        self.made = {}
        self.sent = 0
        self.killed_at = None
        actions = [
            self.secrets,
            self.release,
            self.in_our_namespace,
            self.change,
            self.workloads,
            self.gpu_pod,
        ]
        dice = random.Random(seed)
        self.due = sorted(
            ((dice.randrange(requests), action) for action in actions), key=lambda each: each[0]
        )
        cluster.create(thing("ConfigMap", "their-older"))
        self.note()

    def before_request(self):
        is_main = threading.current_thread() is threading.main_thread()
        if self.killed_at is not None and self.sent >= self.killed_at:
            raise Killed if is_main else Unavailable(Dependency.CLUSTER, "killed")
        self.sent += is_main
        while is_main and self.due and self.due[0][0] < self.sent:
            self.due.pop(0)[1]()
            self.note()

    def note(self):
        for key, item in listed(self.cluster, KINDS).items():
            if "their" in item["metadata"]["name"] and "ownerReferences" not in item["metadata"]:
                self.made.setdefault(key, item)

    def secrets(self):
        self.cluster.create(thing("Secret", "their-key"), claim(name="their-data"))

    def release(self):
        hook = thing("ConfigMap", "their-hook", metadata=HOOK)
        self.cluster.helm("install", "theirs", chart("theirs", thing("Secret", "their-login"), hook))

    def in_our_namespace(self):
        if self.cluster.get("namespaces").get("training", {}).get("status", {}).get("phase") == "Active":
            self.cluster.create(thing("ConfigMap", "their-notes", metadata={"namespace": "training"}))

    def change(self):
        self.cluster.kubectl("patch", "configmap", "their-older", "-p", '{"data": {"changed": "yes"}}')
        self.made = {
            key: item for key, item in self.made.items() if item["metadata"]["name"] != "their-older"
        }

    def workloads(self):
        self.cluster.create(workload("Deployment", "their-server", replicas=0))

    def gpu_pod(self):
        self.cluster.create(pod("their-pod", gpus=1, tolerations=[{"operator": "Exists"}]))

    def lost(self):
        now = listed(self.cluster, KINDS)
        nodes = self.cluster.get("nodes")
        lost = []
        for key, item in self.made.items():
            stored = now.get(key)
            if (
                not stored
                or "deletionTimestamp" in stored["metadata"]
                or stored.get("data") != item.get("data")
            ):
                lost.append(item)
            elif stored["kind"] == "Pod" and stored["spec"].get("nodeName", "") not in ("", *nodes):
                lost.append(item)  # Kubernetes deletes it within a minute.
        return names(lost)


# Each has the command, its inputs, and about how many requests it sends.
RUNS = {
    "manifests": ("kwok-test", {"manifests": "app.yaml", "hardware": "eks/h100"}, 330),
    "chart": ("kwok-test", {"chart": "training", "hardware": "eks/h100"}, 330),
    "run": ("kwok-test", {"run": "kubectl apply -f app.yaml", "hardware": "eks/h100"}, 200),
    "nodes": ("kwok-nodes", {"recipe": "h100-eks-training"}, 25),
}


@pytest.mark.parametrize("killed", [False, True], ids=["whole", "killed"])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", RUNS)
def test_a_second_client_loses_nothing(job, shared, monkeypatch, kind, seed, killed):
    monkeypatch.setattr(lock, "STALE_AFTER", 0.1)
    command, inputs, requests = RUNS[kind]
    if command == "kwok-test":
        inputs = {**inputs, "settle": 0.1}
    chart("training", APP, thing("ConfigMap", "our-hook", metadata=HOOK))
    write(
        "app.yaml",
        thing("Namespace", "training"),
        {**APP, "metadata": {"name": "app", "namespace": "training"}},
    )
    if command == "kwok-nodes":
        assert job(command, kubeconfig=shared.config, **inputs).code == 0
    other = SecondClient(shared, f"{kind} {seed} {killed}", requests)
    send = Http.send

    def watched(self, *arguments, **options):
        other.before_request()
        return send(self, *arguments, **options)

    monkeypatch.setattr(Http, "send", watched)
    if killed:
        other.killed_at = random.Random(f"{kind} {seed}").randrange(requests // 4, requests * 3 // 4)
    try:
        job(command, kubeconfig=shared.config, **inputs)
    except Killed:
        assert killed
    other.killed_at = None
    job(command, kubeconfig=shared.config, **inputs)

    assert len(other.made) > 1
    assert other.lost() == []
    if kind in ("manifests", "chart"):
        assert [
            name for name in shared.new() if "/app" in name or "our-" in name or ".training." in name
        ] == []
