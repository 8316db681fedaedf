"""Kustomizations, built by the real kustomize."""

import pytest

from steadyci.core.clock import Clock
from tests.standins.files import serving
from tests.support import needs
from tests.support.cloud_scenarios import server
from tests.support.cluster import control_plane_programs, results, thing, write
from tests.support.scenarios import chart


@pytest.fixture(autouse=True)
def base(job):
    control_plane_programs()
    needs.program("kustomize")
    write("deploy/base/kustomization.yaml", {"resources": ["app.yaml"]})
    write("deploy/base/app.yaml", server(8, 5))


def overlay(folder, count, base="../base", **more):
    write(
        f"{folder}/kustomization.yaml",
        {"resources": [base], "replicas": [{"name": "server", "count": count}], **more},
    )


def test_an_overlay_is_deployed_in_place_of_its_files(job):
    job.clock = Clock()
    overlay("deploy/small", 4)
    overlay("big", 50, "../deploy/base", metadata={"name": "big"})
    write("charted/kustomization.yaml", {"helmCharts": [{"name": "app"}], "helmGlobals": {"chartHome": "."}})
    write("charted/app/values.yaml", {})
    chart("charted/app", server())
    write("charted/app/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    run = job(
        "kwok-test",
        hardware="eks/h100",
        manifests="{deployer}",
        deployer="deploy,big,charted",
        assume="crds",
        settle=0.5,
    )
    found = {each["deployer"]: each["reason"] for each in results("kwok-results").values()}
    assert run.code == 1 and "has 4 of 50 pods" in found.pop("big")
    assert found == {"deploy": "4 pods bound to 4 nodes.", "charted": "1 pod bound to 1 node."}


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("deploy", "deploy/a and deploy/b are overlays of one base. Name the one to test"),
        (
            "broken/kustomization.yaml",
            "broken: eks/l4: kustomize could not build it: Error: accumulating resources",
        ),
        ("named.yaml", "named.yaml:2: eks/l4: kind is for kustomize"),
    ],
)
def test_what_cannot_be_built_fails(job, place, said):
    overlay("deploy/a", 1)
    overlay("deploy/b", 2)
    overlay("broken", 1, "../absent")
    write("named.yaml", thing("Kustomization", "big", "kustomize.config.k8s.io/v1beta1"))
    run = job("kwok-test", hardware="eks/l4", manifests=place, assume="crds")
    assert run.code == 1 and said in run.reason


@pytest.mark.parametrize(("status", "code"), [(503, 75), (404, 1)])
def test_an_address_that_is_down_is_an_outage_and_a_wrong_one_is_not(job, tmp_path, status, code):
    with serving(tmp_path) as served:
        served.statuses = [status] * 20
        run = job("kwok-test", hardware="eks/l4", run="true", before=f"{served.url}/a.yaml", retry_delays="0")
    assert run.code == code and "kustomize could not build it" in run.reason and str(status) in run.reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{apiVersion: v1, kind: Pod, metadata: {name: a, name: b}}", 'mapping key "name" already defined'),
        (None, "app.yaml: no such file or directory"),
    ],
)
def test_a_long_error_keeps_its_cause(job, text, cause):
    write("level-0/kustomization.yaml", {"resources": ["app.yaml"]})
    if text:
        write("level-0/app.yaml", text)
    for level in range(1, 9):
        write(f"level-{level}/kustomization.yaml", {"resources": [f"../level-{level - 1}"]})
    run = job("kwok-test", hardware="eks/l4", manifests="level-8")
    assert cause in run.reason
    assert "level-7" not in run.reason
