"""Custom kinds that a deploy uses and does not define."""

import os

import pytest

from steadyci.core.clock import Clock
from tests.support import needs
from tests.support.cloud_scenarios import MONITOR, Scenario, server
from tests.support.cluster import control_plane_programs, results, thing, write
from tests.support.git import commit
from tests.support.scenarios import chart, run_all
from tests.support.workloads import definition, ray

H100 = "eks/h100"
WIDGET = thing("Widget", "w", "example.com/v1")
ANY = "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}\n"
TAKEN_AWAY = "takes away the definition of the kind Widget"


@pytest.fixture(autouse=True)
def ready(job):
    control_plane_programs()
    needs.program("helm")
    job.clock = Clock()


def said_by_case():
    """Return each case's verdict, reason and doubts as one text, by the name of its values or recipe."""
    found = {}
    for result in results("kwok-results").values():
        name = result["recipe"].rpartition(":")[2].removesuffix(".yaml")
        doubts = [doubt["object"] for doubt in result.get("doubts", [])]
        found[name] = f"{result['verdict']} {doubts} {result['reason']}"
    return found


def test_a_kind_that_is_defined_elsewhere_is_one_doubt(job, tmp_path, subtests):
    second = {**MONITOR, "metadata": {"name": "second"}}
    azures = {**MONITOR, "apiVersion": "azmonitoring.coreos.com/v1"}
    table = {
        "two-objects": Scenario(
            H100, [server(), MONITOR, second], ("assume: crds",), ("Kind/ServiceMonitor",)
        ),
        "near-and-real": Scenario(H100, [server(), azures], (), ("Kind/ServiceMonitor",)),
        "makes-pods": Scenario(H100, [ray("RayCluster", 8, replicas=1)], ("2 pods",), ("Kind/RayCluster",)),
        "accepted": Scenario(H100, [server(), thing("RayJobs", "a", "ray.io/v1")]),
    }
    run_all(job, tmp_path, subtests, table, "ok", assume="Kind/RayJobs")


def test_a_kind_that_no_cluster_has_fails(job, tmp_path, subtests):
    def beside_server(*objects, says):
        return Scenario(H100, [server(), *objects], (says,))

    table = {
        "slip": beside_server(thing("RayClustr", "a", "ray.io/v1"), says="nearly the kind RayCluster"),
        "group": beside_server({**MONITOR, "apiVersion": "monitoring.coreos.io/v1"}, says="nearly the group"),
        "domain": beside_server(thing("Deployment", "a", "apps.k8s.io/v1"), says="nearly the group apps"),
        "own": beside_server(
            definition(WIDGET), {**WIDGET, "kind": "Widgets"}, says="nearly the kind Widget"
        ),
        "version": beside_server(
            definition(WIDGET), {**WIDGET, "apiVersion": "example.com/v2"}, says="no kind Widget"
        ),
        "removed": beside_server(thing("PodSecurityPolicy", "a", "policy/v1beta1"), says="has no kind"),
        "removed-group": beside_server(
            thing("PodPreset", "a", "settings.k8s.io/v1alpha1"), says="has no kind"
        ),
    }
    run_all(job, tmp_path, subtests, table, "failed")


def test_a_charts_kinds_come_from_its_render_or_else_from_helms_failure(job):
    only_on_a_cluster = """
{{ if and .Values.late (lookup "v1" "Namespace" "" "default") }}
---
{apiVersion: example.com/v1, kind: Late, metadata: {name: a}}
{{ end }}"""
    chart("app", ANY + only_on_a_cluster)
    write("cases/rendered.yaml", {"objects": [server(), MONITOR]})
    write("cases/late.yaml", {"objects": [server()], "late": True})
    write("cases/defined-too-late.yaml", {"objects": [server(), definition(WIDGET), WIDGET]})
    run = job("kwok-test", hardware=H100, chart="app", values="cases")
    said = said_by_case()
    assert said["rendered"].startswith("ok ['Kind/ServiceMonitor']")
    assert said["late"].startswith("ok ['Kind/Late']")
    assert said["defined-too-late"].startswith("failed")
    assert 'no matches for kind "Widget"' in said["defined-too-late"]
    assert run.log.count("Deploying again") == 1


def test_an_upgrade_may_change_the_version_of_such_a_kind_or_bring_its_definition(job):
    chart("old", ANY.replace("objects", "old"))
    chart("app", ANY.replace("objects", "new"))
    gadget = thing("Gadget", "g", "example.org/v1")
    write("app/crds/gadget.yaml", definition(gadget))
    upgrades = {
        "version": ([WIDGET], [{**WIDGET, "apiVersion": "example.com/v2"}]),
        "brought": ([WIDGET], [definition(WIDGET)]),
        "only-in-crds": ([], [gadget]),
    }
    for name, (old, new) in upgrades.items():
        write(f"cases/{name}.yaml", {"old": [server(), *old], "new": [server(), *new]})
    job("kwok-test", hardware=H100, chart="app", values="cases", upgrade_from="old")
    said = said_by_case()
    assert said["version"].startswith("ok ['Kind/Widget']")
    assert said["brought"].startswith("ok ['Upgrade/old-version']")
    assert said["only-in-crds"].startswith("failed [] The upgrade failed.")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "repository/README", "").parent)


@pytest.mark.parametrize("upgrade_from", ["", "base"])
def test_a_definition_that_the_change_takes_away_fails(job, repository, upgrade_from):
    for name in ("dropped", "moved", "never-there"):
        write(f"{name}/app.yaml", server(), WIDGET)
        write(f"first/{name}.yaml", thing("ConfigMap", "a"))
    write("dropped/definition.yaml", definition(WIDGET))
    write("moved/definition.yaml", definition(WIDGET))
    job.event("push", {"before": commit(".")})
    os.remove("dropped/definition.yaml")
    os.replace("moved/definition.yaml", "first/moved.yaml")
    verdicts = {}
    for name in ("dropped", "moved", "never-there"):
        inputs = {"manifests": name, "before": f"first/{name}.yaml", "results": f"../{name}"}
        verdicts[name] = job("kwok-test", hardware=H100, upgrade_from=upgrade_from, **inputs)
    assert verdicts["dropped"].code == 1
    assert TAKEN_AWAY in verdicts["dropped"].reason
    assert verdicts["moved"].reason == "1 case passed."
    assert verdicts["never-there"].reason == "1 case passed with 1 doubt."


def test_a_charts_definition_that_a_value_switches_off_is_taken_away(job, repository):
    chart("app", server(), WIDGET)
    write(
        "app/Chart.yaml",
        "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: a, condition: use}]}",
    )
    write("app/charts/a/Chart.yaml", {"apiVersion": "v2", "name": "a", "version": "1.0.0"})
    write("app/charts/a/crds/widget.yaml", definition(WIDGET))
    write("app/values.yaml", {"use": True})
    job.event("push", {"before": commit(".")})
    write("app/values.yaml", {"use": False})
    assert TAKEN_AWAY in job("kwok-test", hardware=H100, chart="app").reason
    assumed = job("kwok-test", hardware=H100, chart="app", assume="crds", results="../assumed")
    assert assumed.reason == "1 case passed."


@pytest.mark.parametrize("upgrade_from", ["", "base"])
def test_a_definition_that_flux_no_longer_deploys_is_taken_away(job, repository, upgrade_from):
    def sync(name):
        source = {"kind": "GitRepository", "name": "flux-system"}
        spec = {
            "interval": "1h",
            "prune": True,
            "path": name,
            "targetNamespace": "default",
            "sourceRef": source,
        }
        return thing(
            "Kustomization", name, "kustomize.toolkit.fluxcd.io/v1", {"namespace": "flux-system"}, spec=spec
        )

    write("flux.yaml", sync("apps"), sync("operator"))
    write("apps/all.yaml", server(), WIDGET)
    write("operator/all.yaml", definition(WIDGET))
    job.event("push", {"before": commit(".")})
    inputs = {"hardware": H100, "manifests": "flux.yaml", "upgrade_from": upgrade_from}
    assert job("kwok-test", **inputs, results="../unchanged").code == 0
    write("flux.yaml", sync("apps"))
    assert TAKEN_AWAY in job("kwok-test", **inputs, results="../changed").reason


def test_no_kind_is_defined_unasked_in_a_users_cluster(job, cluster):
    write("app.yaml", server(), MONITOR)
    run = job("kwok-test", hardware=H100, manifests="app.yaml", kubeconfig=cluster.config)
    assert run.code == 1
    assert "add `assume: crds`" in run.reason
