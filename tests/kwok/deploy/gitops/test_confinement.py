"""No sync makes us read a file outside the checkout."""

import os

import pytest

from tests.support.cluster import write
from tests.support.gitops import (
    Row,
    application,
    chart_from,
    kustomization,
    release,
    run_rows,
    server,
    server_chart,
)

pytestmark = pytest.mark.usefixtures("repository")


def test_a_path_or_a_link_that_leaves_the_checkout_fails(job, tmp_path, tmp_path_factory, subtests):
    outside = tmp_path_factory.mktemp("outside")
    up = os.path.relpath(outside)
    write(outside / "app/server.yaml", server())
    write(outside / "values.yaml", {"gpus": 1})
    server_chart(f"{outside}/chart")
    write("inside/server.yaml", server())
    generator = {"apiVersion": "builtin", "kind": "ConfigMapGenerator", "metadata": {"name": "copy"}}
    overlays = {
        "resource": {"resources": [f"../{up}/app/server.yaml"]},
        "absolute": {"resources": [f"{outside}/app/server.yaml"]},
        "generated": {"configMapGenerator": [{"name": "copy", "files": [f"key=../{up}/values.yaml"]}]},
        "patch": {"patches": [{"path": f"../{up}/app/server.yaml"}]},
        "base": {"resources": ["../resource"]},
        "plugin": {"generators": ["generator.yaml"]},
    }
    for name, overlay in overlays.items():
        write(f"{name}/kustomization.yaml", overlay)
    write("plugin/generator.yaml", {**generator, "files": [f"../{up}/values.yaml"]})
    os.symlink(outside / "app", "linked-folder")
    os.mkdir("linked-file")
    os.symlink(outside / "app/server.yaml", "linked-file/server.yaml")
    server_chart("linked-chart")
    os.symlink(outside / "values.yaml", "linked-chart/more.yaml")
    server_chart("dependent")
    dependency = {"name": "chart", "version": "1.0.0", "repository": f"file://../{up}/chart"}
    write(
        "dependent/Chart.yaml",
        {"apiVersion": "v2", "name": "a", "version": "1.0.0", "dependencies": [dependency]},
    )
    syncs = {
        **{f"overlay-{name}": kustomization(name) for name in overlays},
        "flux-path": kustomization(f"{up}/app"),
        "flux-folder": kustomization("linked-folder"),
        "flux-file": kustomization("linked-file"),
        "flux-component": kustomization("inside", components=[f"../{up}/app"]),
        "flux-chart": release(path=f"{up}/chart"),
        "flux-link-in-chart": release(path="linked-chart"),
        "flux-dependency": release(path="dependent"),
        "flux-values": release(chart=chart_from(valuesFiles=[f"{up}/values.yaml"])),
        "argo-path": application(f"{up}/app"),
        "argo-file": application("linked-file"),
        "argo-overlay": application("resource"),
        "argo-values": application(helm={"valueFiles": [f"../{up}/values.yaml"]}),
        "argo-pattern": application(helm={"valueFiles": ["../linked-chart/mo*.yaml"]}),
        "argo-file-parameter": application(
            helm={"fileParameters": [{"name": "a", "path": f"/{up}/values.yaml"}]}
        ),
    }
    table = {name: Row([sync], ("leads out of the repository",)) for name, sync in syncs.items()}
    run_rows(job, tmp_path, subtests, table, "failed")
