"""Builders of Flux's and Argo CD's objects, and a table of deploys that runs on one control plane."""

from typing import NamedTuple

from tests.support import scenarios
from tests.support.cloud_scenarios import Scenario
from tests.support.cluster import thing, workload, write

ADDRESS = "https://example.invalid/team/caller.git"
# Its pod's name says which values it got.
SERVER = """apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}-{{ .Values.word }}"}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: "{{ .Release.Name }}"}}
  template:
    metadata: {labels: {app: "{{ .Release.Name }}"}}
    spec:
      containers:
        - {name: main, image: example, resources: {limits: {nvidia.com/gpu: {{ .Values.gpus }} }}}
"""
TOO_BIG = "It asks for nvidia.com/gpu 16"


def server_chart(folder="chart", *others, **values):
    metadata = {"apiVersion": "v2", "name": folder.rpartition("/")[2], "version": "1.0.0"}
    write(f"{folder}/Chart.yaml", metadata)
    write(f"{folder}/values.yaml", {"gpus": 1, "replicas": 1, "word": "default", **values})
    write(f"{folder}/templates/server.yaml", SERVER)
    if others:
        write(f"{folder}/templates/others.yaml", *others)


def server(name="server", gpus=1, **options):
    return in_namespace(workload("Deployment", name, gpus, **options), "default")


def in_namespace(item, namespace):
    return {**item, "metadata": {**item["metadata"], "namespace": namespace}}


def marked(item, annotations):
    return {**item, "metadata": {**item["metadata"], "annotations": annotations}}


def source(kind="GitRepository", name="self", **spec):
    return thing(kind, name, "source.toolkit.fluxcd.io/v1", spec={"url": ADDRESS, **spec})


def chart_from(kind="GitRepository", name="self", chart="chart", **fields):
    return {"spec": {"chart": chart, "sourceRef": {"kind": kind, "name": name}, **fields}}


def release(name="app", path="chart", **spec):
    return thing(
        "HelmRelease", name, "helm.toolkit.fluxcd.io/v2", spec={"chart": chart_from(chart=path), **spec}
    )


def kustomization(path, name="apps", **spec):
    spec = {"path": path, "prune": True, "sourceRef": {"kind": "GitRepository", "name": "self"}, **spec}
    return thing("Kustomization", name, "kustomize.toolkit.fluxcd.io/v1", spec=spec)


def application(path="chart", name="app", *, spec=(), **fields):
    spec = {
        "project": "default",
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
        "source": {"repoURL": ADDRESS, "path": path, **fields},
        **dict(spec),
    }
    return thing("Application", name, "argoproj.io/v1alpha1", {"namespace": "argocd"}, spec=spec)


class Row(NamedTuple):
    """`says` are parts of the reason or the doubts, and `pods` the starts of placed pods' names."""

    objects: list
    says: tuple = ()
    doubts: tuple = ()
    pods: tuple = ()


def run_rows(job, tmp_path, subtests, table, verdict, **inputs):
    """Each row also gets the source `self`."""
    rows = {
        name: Scenario("eks/h100", [source(), *row.objects], row.says, row.doubts)
        for name, row in table.items()
    }
    inputs = {"require_gpu_pod": "false", "settle": 0.5, **inputs}
    run = scenarios.run_all(job, tmp_path, subtests, rows, verdict, **inputs)
    for name, row in table.items():
        with subtests.test(f"pods of {name}"):
            assert [start for start in row.pods if f" {start}" not in run.log] == []
    assert "Traceback" not in run.log
    return run
