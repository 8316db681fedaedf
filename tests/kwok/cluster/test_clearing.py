"""The private control plane is cleared between cases, and nothing of the last one stays."""

import pytest

from steadyci.core.clock import Clock, Deadline
from steadyci.core.retry import Policy
from steadyci.kwok.cluster import etcd
from steadyci.kwok.cluster.inventory import Inventory
from steadyci.kwok.cluster.private_cluster import PrivateCluster
from steadyci.kwok.kube import api
from steadyci.kwok.kube.objects import CONTROLLER_MANAGER, DEFINITIONS, NODES, PODS, Resource, identity
from tests.support import needs
from tests.support.cluster import (
    Cluster,
    OurPlane,
    control_plane_programs,
    pod,
    thing,
    workload,
    write,
)

WIDGETS = Resource("example.com/v1", "Widget", "widgets")
KINDS = [NODES, PODS, DEFINITIONS, WIDGETS]
BEFORE = {"/registry/pods/default/a": "1", "/registry/minions/gpu-0": "2"}


@pytest.mark.parametrize(
    ("now", "changed"),
    [
        (BEFORE | {"/registry/events/default/a": "3"}, []),
        (BEFORE | {"/registry/pods/default/a": "3"}, [PODS]),
        ({"/registry/pods/default/a": "1"}, [NODES]),
        (BEFORE | {"/registry/example.com/widgets/default/w": "3"}, [WIDGETS]),
        (BEFORE | {"/registry/unheard-of/x": "3"}, KINDS),
        (None, KINDS),
    ],
)
def test_only_a_kind_that_surely_did_not_change_is_passed_over(now, changed):
    assert etcd.changed_kinds(BEFORE, now, KINDS) == changed


def test_an_etcd_that_does_not_answer_tells_nothing(tmp_path):
    assert etcd.revisions(str(tmp_path / "absent")) is None
    assert etcd.delete_all(str(tmp_path / "absent"), [PODS]) == []
    assert not etcd.delete_namespaces(str(tmp_path / "absent"), ["team"])


@pytest.fixture
def plane(tmp_path):
    plane = OurPlane(control_plane_programs(), {"TMPDIR": str(tmp_path)}, Clock())
    try:
        plane.start()
        plane.export(tmp_path / "kubeconfig")
        yield plane
    finally:
        plane.stop()


def test_clearing_leaves_what_was_older_and_frees_what_the_api_server_reserved(plane, tmp_path):
    cluster, clock = Cluster(tmp_path / "kubeconfig"), Clock()
    once = Policy([], Deadline(clock, 0), clock, print)
    client = api.Api(api.client(plane.access, {}, clock, 30), lambda: once)
    template = workload("Deployment", "old-style")["spec"]["template"]
    deploy = [
        *(workload(kind, kind.lower()) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")),
        thing("ReplicationController", "old-style", spec={"template": template}),
        thing("Pod", "held", metadata={"finalizers": ["example.com/held"]}, spec=template["spec"]),
        thing("Node", "node", status={"capacity": {"pods": "9"}}),
        thing("Secret", "newer"),
        thing("Namespace", "team"),  # Its name starts that of an older one.
        thing("ConfigMap", "inside", metadata={"namespace": "team"}),
        thing("Service", "web", spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}),
    ]
    cluster.create(thing("Secret", "older"), thing("Namespace", "team-older"))
    inventory = Inventory(client, private=True, etcd_socket=plane.etcd_socket)
    for _ in range(2):  # The second round needs the Service's port and the names again.
        cluster.create(*deploy)
        assert inventory.restore(Deadline(clock, 60), lambda: clock.sleep(0.05)) == []
        kinds = "deploy,sts,ds,jobs,rc,nodes,secrets,services"
        assert set(cluster.get(kinds)) == {"older", "kubernetes"}
        assert "held" not in cluster.get("pods")
        assert {"team", "team-older"} & set(cluster.get("namespaces")) == {"team-older"}


def test_a_later_case_meets_nothing_of_the_one_before(job, monkeypatch):
    real, listed = etcd.changed_kinds, []
    monkeypatch.setattr(etcd, "changed_kinds", lambda *given: listed.append(real(*given)) or listed[-1])
    needs.program("kubectl")
    control_plane_programs()
    job.clock = Clock()
    write("pod.yaml", pod(gpus=1))
    script = "kubectl create clusterrole once --verb=get --resource=pods; kubectl create -f pod.yaml"
    result = job("kwok-test", run=script, hardware="eks/h100, eks/l40s")
    assert (result.code, len(result.value("passed"))) == (0, 2), result.log
    kinds = {each.kind for each in listed[0]}
    assert {"ClusterRole", "Pod"} <= kinds and "Secret" not in kinds


def test_a_pod_that_a_controller_makes_too_late_does_not_hold_up_the_next_case(job, monkeypatch):
    clear = PrivateCluster._clear

    def clear_too_early(cluster):
        (late,) = cluster.api.items(PODS)
        is_clear = clear(cluster)
        again = {"metadata": {**identity(late), "finalizers": ["example.com/slow"]}, "spec": late["spec"]}
        manager = {"fieldManager": CONTROLLER_MANAGER}
        # On a busy machine the real controller may have made that late pod already.
        cluster.api.call("POST", PODS.path("default"), body=again, params=manager, allow=(409,))
        cluster.api.patch(f"{PODS.path_of(late)}/status", {"status": late["status"]})
        return is_clear

    control_plane_programs()
    job.clock = Clock()
    monkeypatch.setattr(PrivateCluster, "_clear", clear_too_early)
    manifests = write("app.yaml", workload("StatefulSet", gpus=1))
    run = job("kwok-test", hardware="eks/l4,eks/h100", manifests=manifests, timeout=20)
    assert (run.code, len(run.value("passed"))) == (0, 2), run.log
