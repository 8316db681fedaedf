"""`upgrade-from` follows each version's syncs in that version's files."""

import pytest

from tests.support.cluster import thing, workload, write
from tests.support.git import commit
from tests.support.gitops import (
    Row,
    application,
    in_namespace,
    kustomization,
    release,
    run_rows,
    server,
    server_chart,
    source,
)

pytestmark = pytest.mark.usefixtures("repository")
FULL = {"gpus": 8, "replicas": 4}
PRUNING = {"syncPolicy": {"automated": {"prune": True}}}
NOT_PRUNING = {"syncPolicy": {"automated": {}}}


def write_version(number):
    """Every folder changes between the two versions."""
    selecting = server()
    selecting["spec"]["template"]["metadata"]["labels"] |= {"version": f"v{number}"}
    write("selector/server.yaml", selecting)
    write("renamed/server.yaml", server(f"server-{number}", 8, replicas=4))
    write("job/job.yaml", in_namespace(workload("Job", "prepare", number), "default"))
    server_chart("immutable", selecting)
    server_chart("repaired", *(['{{ fail "broken" }}'] if number == 1 else [thing("ConfigMap", "a")]))


def upgraded(job, tmp_path, subtests, table, verdict):
    write_version(1)
    for name, (old, _) in table.items():
        write(f"{name}.yaml", source(), *old)
    base = commit(tmp_path)
    write_version(2)
    rows = {name: row for name, (_, row) in table.items()}
    run_rows(job, tmp_path, subtests, rows, verdict, upgrade_from=base)


def unchanged(sync, *expected):
    return [sync], Row([sync], *expected)


def test_an_upgrade_that_the_controller_gets_through_passes(job, tmp_path, subtests):
    table = {
        "values": ([release()], Row([release(values={"replicas": 3})], ("3 pods",))),
        "flux-prunes": unchanged(kustomization("renamed"), ("4 pods",)),
        "argo-prunes": unchanged(application("renamed", spec=PRUNING), ("4 pods",)),
        "argo-changes": ([application()], Row([application(helm={"values": "replicas: 3"})], ("3 pods",))),
        "forced": unchanged(kustomization("job", force=True), ("1 pod",)),
        "replaced-release": ([release("old", values=FULL)], Row([release("new", values=FULL)], ("4 pods",))),
        "renamed-release": (
            [release(values=FULL)],
            Row([release(releaseName="new", values=FULL)], ("4 pods",)),
        ),
        "first-sync": ([server("old", 8, replicas=4)], Row([release(values=FULL)], ("4 pods",))),
        "old-broken": unchanged(release(path="repaired"), ("itself broken",), ("Upgrade/old-version",)),
    }
    upgraded(job, tmp_path, subtests, table, "ok")


def test_an_upgrade_that_the_controller_would_not_get_through_fails(job, tmp_path, subtests):
    refused, no_room = (
        ("The upgrade failed.", "immutable"),
        ("The upgrade failed.", "Insufficient nvidia.com/gpu"),
    )
    table = {
        "release": unchanged(release(path="immutable"), refused),
        "overlay": unchanged(kustomization("selector"), refused),
        "application": unchanged(application("selector"), refused),
        "not-forced": unchanged(kustomization("job"), refused),
        "flux-keeps": unchanged(kustomization("renamed", prune=False), no_room),
        "argo-keeps": unchanged(application("renamed", spec=NOT_PRUNING), no_room),
    }
    upgraded(job, tmp_path, subtests, table, "failed")
