"""A user's cluster that other runs and other people use too, and runs that are cut short on it."""

import json
import signal
from pathlib import Path

import pytest

from steadyci.core.http import Http
from steadyci.kwok.cluster import lock
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import PODS, node_of, owner_of_kind
from tests.support import ROOT
from tests.support.cluster import TOLERATION, pod, thing, workload, write
from tests.support.machines import wait_for

pytestmark = pytest.mark.usefixtures("example")
TOO_BIG = workload("Deployment", "big", 99, pods={"tolerations": TOLERATION})
FITS = pod("fits", 1, tolerations=TOLERATION)


@pytest.fixture
def given(cluster):
    yield {"kubeconfig": cluster.config, "hardware": "eks/h100", "settle": 0.3}
    cluster.kubectl("delete", "configmaps", "--all")


def left(cluster):
    found = cluster.get("nodes,deployments,replicasets,pods,configmaps")
    return sorted(name for name, each in found.items() if each["metadata"].get("namespace") != "kube-system")


def test_a_second_run_waits_and_is_judged_on_its_own_nodes(job, cluster, given):
    write("app.yaml", pod(gpus=8, tolerations=TOLERATION))
    script = "touch began; until [ -e go ]; do sleep 0.05; done; kubectl create -f app.yaml"
    first = job.start("kwok-test", run=script, disposable=True, results="first", **given)
    wait_for(Path("began").exists)
    second = job.start("kwok-test", manifests="app.yaml", **{**given, "hardware": "eks/gb200"})
    assert any(b"Another steadyci holds" in line for line in second.stdout)
    impatient = job("kwok-test", manifests="app.yaml", timeout=0.1, results="third", **given)
    assert impatient.code == 75 and "was in use by another steadyci for 0.1 s" in impatient.reason
    Path("go").touch()
    assert job.finish(first).code == 0
    result = job.finish(second)
    assert (result.code, left(cluster)) == (1, []) and "Insufficient nvidia.com/gpu" in result.reason


def test_a_cancel_while_a_create_is_under_way_leaves_nothing(job, cluster, given, monkeypatch):
    send = Http.send

    def cancelled(self, method, path, **options):
        reply = send(self, method, path, **options)
        if method == "POST" and path.endswith("/deployments"):
            raise KeyboardInterrupt
        return reply

    monkeypatch.setattr(Http, "send", cancelled)
    result = job("kwok-test", manifests=write("app.yaml", thing("ConfigMap", "ours"), TOO_BIG), **given)
    assert (result.code, result.reason, left(cluster)) == (1, "Cancelled before it finished.", [])


def test_a_cancel_during_the_cleanup_leaves_nothing(job, cluster, given, monkeypatch):
    delete, cancels = Api.delete, [KeyboardInterrupt()]

    def cancelled(self, resource, item):
        if resource.kind == "Deployment" and cancels:
            raise cancels.pop()
        delete(self, resource, item)

    monkeypatch.setattr(Api, "delete", cancelled)
    result = job("kwok-test", manifests=write("app.yaml", TOO_BIG), **given)
    assert (result.code, cancels, left(cluster)) == (1, [], [])


@pytest.mark.parametrize(
    "deploy", [{"run": "kubectl apply -f app.yaml", "disposable": True}, {"manifests": "app.yaml"}]
)
def test_the_next_run_clears_what_a_killed_one_left(job, cluster, given, deploy):
    cluster.create(thing("ConfigMap", "theirs"))
    write("app.yaml", TOO_BIG, FITS, thing("ConfigMap", "ours"))
    killed = job.start("kwok-test", **deploy, **{**given, "settle": 600})
    wait_for(
        lambda: (
            len(cluster.get("pods,configmaps").keys() & {"fits", "ours"}) == 2 and cluster.get("replicasets")
        )
    )
    killed.send_signal(signal.SIGKILL)
    job.finish(killed)
    result = job("kwok-test", **deploy, **given)
    assert result.code == 1 and "Deployment default/big has 0 of 1 pod" in result.reason
    assert "Removing what an earlier steadyci left" in result.log and left(cluster) == ["theirs"]


def test_a_version_1_lock_of_a_silent_holder_is_taken_over_and_later_objects_stay(
    job, cluster, given, monkeypatch
):
    monkeypatch.setattr(lock, "STALE_AFTER", 0.1)
    cluster.create(
        json.loads((ROOT / "tests/formats/cluster-lock-v1.json").read_text()), thing("ConfigMap", "later")
    )
    result = job("kwok-test", manifests=write("app.yaml", FITS), **given)
    assert (result.code, left(cluster)) == (0, ["later"]) and "Removing what an earlier" in result.log


def test_a_run_that_loses_the_lock_has_no_verdict(job, cluster, given):
    write("app.yaml", FITS)
    script = f"kubectl delete configmap {lock.NAME}; kubectl create -f app.yaml"
    result = job("kwok-test", run=script, **given)
    assert (result.code, result.value("passed")) == (75, []) and "taken over by another run" in result.reason


def test_a_pod_whose_owner_came_and_went_does_not_keep_our_namespace(job, cluster, given, monkeypatch):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "gone", "uid": "1"}
    late = {"kind": "Pod", "metadata": {"name": "late", "namespace": "ours", "uid": "2"}}
    late["metadata"]["ownerReferences"] = [owner]
    items = Api.items

    def before_it_is_collected(self, resource, **options):
        is_asked_for = resource.kind == "Pod" and options.get("namespace") == "ours"
        return items(self, resource, **options) + [late] * is_asked_for

    monkeypatch.setattr(Api, "items", before_it_is_collected)
    result = job("kwok-test", manifests=write("app.yaml", thing("Namespace", "ours"), FITS), **given)
    assert (result.code, result.annotations("warning"), "ours" in cluster.get("namespaces")) == (0, [], False)


def test_someone_elses_waiting_pod_stops_the_run_beforehand(job, cluster, given):
    cluster.create(pod("theirs", tolerations=[{"operator": "Exists"}]))
    result = job("kwok-test", manifests=write("app.yaml", FITS), **given)
    assert result.code == 1 and result.reason.startswith("Pod default/theirs waits for a node and would take")
    assert left(cluster) == ["theirs"] and "nodeName" not in cluster.get("pods")["theirs"]["spec"]


def test_the_objects_of_an_api_that_was_down_at_the_start_are_kept(job, cluster, given, monkeypatch):
    resources = Api.resources

    def without_secrets(self):
        return [each for each in resources(self) if each.kind != "Secret" or Path("back").exists()]

    monkeypatch.setattr(Api, "resources", without_secrets)
    cluster.create(thing("Secret", "older"))
    write("app.yaml", FITS)
    assert job("kwok-test", run="touch back; kubectl create -f app.yaml", disposable=True, **given).code == 0
    assert "older" in cluster.get("secrets")


@pytest.mark.parametrize(("parallelism", "code"), [(4, 0), (5, 1)])
def test_a_job_does_not_pass_in_waves_when_its_pods_finish_at_once(
    job, given, monkeypatch, parallelism, code
):
    """KWOK's stage `pod-complete` finishes each pod that a Job owns. Here the look at the cluster does."""
    items = Api.items

    def is_due(pod):
        return owner_of_kind(pod, "Job") and node_of(pod) and pod["status"]["phase"] != "Succeeded"

    def finishing(self, resource, **options):
        if resource != PODS or options:
            return items(self, resource, **options)
        for due in filter(is_due, items(self, PODS)):
            self.patch(f"{PODS.path_of(due)}/status", {"status": {"phase": "Succeeded"}})
        # A pod that was bound between the two lists would be finished by now too.
        return [listed for listed in items(self, PODS) if not is_due(listed)]

    monkeypatch.setattr(Api, "items", finishing)
    wide = workload(
        "Job", gpus=8, parallelism=parallelism, completions=parallelism, pods={"tolerations": TOLERATION}
    )
    result = job("kwok-test", manifests=write("app.yaml", wide), **given)
    assert result.code == code, result.log
    assert ("Job default/app has 4 of 5 stand-in pods" in result.reason) == bool(code)
