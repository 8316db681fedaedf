"""A cluster that is set up as kind's is, entered with a client certificate. KWOK does not run in it."""

import base64
from pathlib import Path

import pytest
import trustme
import yaml

from steadyci.core.clock import Clock
from steadyci.kwok.kube import kubeconfig
from steadyci.kwok.simulate import kubelet
from tests.support import needs
from tests.support.cluster import (
    UNCONVERTIBLE,
    StockPlane,
    certified,
    started,
    thing,
    write,
    write_kubeconfig,
)

pytestmark = pytest.mark.usefixtures("example")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with started(tmp_path_factory.mktemp("stock"), StockPlane) as found:
        found.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=120s")
        yield found


@pytest.fixture
def stock(running, job):
    job.clock = Clock()
    yield running
    running.kubectl("delete", "nodes", "--all", "--wait=false")


def entries(stock):
    config = yaml.safe_load(stock.config.read_text())
    return config["clusters"][0]["cluster"], config["users"][0]["user"]


def test_the_taint_that_admission_puts_on_a_new_node_is_taken_off(job, stock):
    stock.create(thing("Node", "real", status={"conditions": [{"type": "Ready", "status": "False"}]}))
    assert job("kwok-nodes", recipe="eks", kubeconfig=stock.config).code == 0
    taints = {name: {t["key"] for t in node["spec"]["taints"]} for name, node in stock.get("nodes").items()}
    assert (taints["real"], taints["gpu-0"]) == ({"node.kubernetes.io/not-ready"}, {"kwok.x-k8s.io/node"})


@pytest.mark.parametrize(
    "deploy", [{"manifests": "manifests"}, {"run": "kubectl create -f manifests", "disposable": True}]
)
def test_recipes_pass_in_turn_and_leave_nothing(job, stock, deploy):
    result = job(
        "kwok-test", recipe="h100-eks-training,gb200-eks-training", kubeconfig=stock.config, **deploy
    )
    assert (result.code, result.reason) == (0, "2 recipes passed, 0 skipped."), result.log
    assert stock.get("nodes,deployments,pods") == {} and "training" not in stock.get("namespaces")
    assert not result.printed(entries(stock)[1]["client-key-data"])


def test_a_custom_resource_whose_webhook_never_runs_is_removed(job, stock):
    app = write("app.yaml", *UNCONVERTIBLE)
    result = job("kwok-test", recipe="eks,gke", kubeconfig=stock.config, manifests=f"{app},manifests")
    assert (result.code, stock.get("customresourcedefinitions")) == (0, {}), result.log


def test_nodes_report_in_during_a_deploy_so_that_they_are_not_marked_unreachable(job, stock, monkeypatch):
    needs.program("kubectl")
    monkeypatch.setattr(kubelet, "HEARTBEAT", 0.5)
    beat = "{.status.conditions[?(@.type=='Ready')].lastHeartbeatTime}"
    script = f'kubectl wait node/system-0 node/gpu-3 --for="jsonpath={beat}"; kubectl create -f manifests'
    result = job("kwok-test", recipe="eks", kubeconfig=stock.config, run=script, disposable=True)
    assert result.code == 0, result.log


def test_certificates_in_files_beside_the_kubeconfig_work_as_kwokctl_writes_them(job, stock, tmp_path):
    def in_files(entry):
        held = {key.removesuffix("-data"): value for key, value in entry.items() if key.endswith("-data")}
        for name, value in held.items():
            write(f"kwok/{name}", base64.b64decode(value).decode())
        return {name: name for name in held}

    cluster, user = entries(stock)
    config = write_kubeconfig(
        "kwok/config", {"server": cluster["server"], **in_files(cluster)}, in_files(user)
    )
    assert job("kwok-nodes", recipe="eks", kubeconfig=config).code == 0
    assert len(stock.get("nodes")) == 6
    assert Path(kubeconfig.read(config, str(tmp_path / "scratch")).key).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("authority", "group", "message"),
    [
        (trustme.CA(), "system:masters", "refused the credential (HTTP 401)"),
        (StockPlane.authority, "guests", 'User "admin" cannot list resource "nodes"'),
    ],
)
def test_a_certificate_that_does_not_do_is_a_failure_and_no_outage(job, stock, authority, group, message):
    config = write_kubeconfig("config", entries(stock)[0], certified(authority, group))
    result = job("kwok-nodes", recipe="eks", kubeconfig=config)
    assert result.code == 1 and message in result.reason
