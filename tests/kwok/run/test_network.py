"""Which Services, Ingresses and hooks the checks of a pod's start see, on a private control plane."""

import pytest

from steadyci.core.clock import Clock
from tests.support.cluster import control_plane_programs, results, thing, workload, write
from tests.support.scenarios import chart, hook

# The old hook stays until the upgrade replaces it, and the new one goes once it has run.
POLICIES = {"old": {}, "new": {"helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"}}


@pytest.fixture(autouse=True)
def ready(job):
    control_plane_programs()
    job.clock = Clock()


def service(name, app):
    return thing("Service", name, spec={"selector": {"app": app}, "ports": [{"port": 80}]})


def ingress(name, to, port):
    backend = {"service": {"name": to, "port": {"number": port}}}
    return thing("Ingress", name, "networking.k8s.io/v1", spec={"defaultBackend": backend})


def test_what_before_installs_is_seen_and_not_judged(job):
    write("before.yaml", service("shared", "absent"), ingress("earlier", "shared", 81))
    write("app.yaml", workload("Deployment", gpus=1), service("own", "typo"), ingress("door", "shared", 82))
    job("kwok-test", hardware="eks/l4", manifests="app.yaml", before="before.yaml")
    (result,) = results("kwok-results").values()
    assert result["verdict"] == "failed"
    assert "Ingress default/door leads to the port 82 of Service default/shared" in result["reason"]
    assert "Service default/own selects app=typo" in result["reason"]
    assert "port 81" not in result["reason"]
    assert "app=absent" not in result["reason"]


@pytest.mark.parametrize(("old_user", "new_user", "verdict"), [(0, 1000, "ok"), (1000, 0, "failed")])
def test_of_hooks_that_helm_has_deleted_only_the_new_versions_are_judged(job, old_user, new_user, verdict):
    for folder, user in (("old", old_user), ("new", new_user)):
        pods = {"securityContext": {"runAsNonRoot": True, "runAsUser": user}}
        migrate = hook(workload("Job", "migrate", pods=pods), "pre-install,pre-upgrade", **POLICIES[folder])
        chart(folder, workload("Deployment", gpus=1), migrate)
    job("kwok-test", hardware="eks/l4", chart="new", upgrade_from="old")
    (result,) = results("kwok-results").values()
    assert result["verdict"] == verdict
    assert ("runAsNonRoot" in result["reason"]) == (verdict == "failed")
