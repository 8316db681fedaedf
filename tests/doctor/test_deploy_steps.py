"""The inputs that doctor picks for a deploy, and whether its lines then run."""

import random

import pytest
import yaml

from steadyci.core.clock import Clock
from tests.support import needs
from tests.support.cluster import control_plane_programs, thing, workload, write
from tests.support.damage import damaged
from tests.support.workloads import requiring

USUAL = "eks/h100, gke/h100, aks/h100"
TEMPLATE = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  {{- with .Values.home }}
  namespace: {{ $.Values.home }}
  {{- end }}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      {{- if .Values.gpuType }}
      nodeSelector:
        cloud.google.com/gke-accelerator: {{ .Values.gpuType }}
      {{- end }}
      {{- with .Values.pod }}{{ toYaml . | nindent 6 }}{{ end }}
      containers: [{name: a, image: a, resources: {{ toJson .Values.resources }}}]
"""
GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
L4 = {"cloud.google.com/gke-accelerator": "nvidia-l4"}


def chart(folder="chart", name="app", **values):
    write(f"{folder}/Chart.yaml", {"apiVersion": "v2", "name": name, "version": "1.0.0"})
    write(f"{folder}/templates/app.yaml", TEMPLATE)
    write(f"{folder}/values.yaml", {"resources": {}, **values})


def steps_of(suggestion):
    (job,) = yaml.safe_load(suggestion["paste"])["jobs"].values()
    return [step["with"] for step in job["steps"][1:]]


PRODUCT = "nvidia.com/gpu.product"
CLAIM = {"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "models"}}]}
CRITICAL = {"priorityClassName": "system-node-critical"}
CHARTS = {
    "selector": ({**GPU, "pod": {"nodeSelector": L4}}, {"hardware": "gke/l4"}),
    "selector-in-a-template": ({**GPU, "gpuType": "nvidia-tesla-t4"}, {"hardware": "gke/t4"}),
    "affinity": ({**GPU, "pod": requiring(PRODUCT, "In", "NVIDIA-A10G")}, {"hardware": "eks/a10"}),
    "type": (
        {**GPU, "pod": {"nodeSelector": {"node.kubernetes.io/instance-type": "g5.xlarge"}}},
        {"hardware": "eks/g5.xlarge"},
    ),
    "avoided": ({**GPU, "pod": requiring(PRODUCT, "NotIn", "NVIDIA-A10G")}, {"hardware": USUAL}),
    "only-options": (
        {"profiles": {"l4": {**GPU, "nodeSelector": L4}}, "extra": {"enabled": False, **GPU}},
        {"hardware": USUAL, "require-gpu-pod": False},
    ),
    "large": (
        {"resources": {"requests": {"memory": "100Gi"}}},
        {"hardware": "eks/h100, aks/h100", "require-gpu-pod": False},
    ),
    "critical": ({**GPU, "pod": CRITICAL}, {"hardware": "eks/h100, aks/h100"}),
    "critical-on-gke": (
        {**GPU, "pod": {**CRITICAL, "nodeSelector": L4}},
        {"hardware": "gke/l4", "namespace": "kube-system"},
    ),
    "made-elsewhere": (
        {**GPU, "home": "team", "pod": {**CLAIM, "runtimeClassName": "nvidia"}},
        {"hardware": USUAL, "namespace": "team", "assume": "PersistentVolumeClaim/models, gpu-operator"},
    ),
}


@pytest.mark.parametrize("name", CHARTS)
def test_a_chart_gets_the_inputs_that_it_asks_for(workspace, name):
    values, inputs = CHARTS[name]
    chart(**values)
    (found,) = workspace.suggestions("chart")
    assert steps_of(found) == [{"chart": "chart", **inputs}]


def run_steps(job, suggestion):
    control_plane_programs()
    needs.program("helm")
    job.clock = Clock()
    for inputs in steps_of(suggestion):
        run = job("kwok-test", *(f"--{name}={value}" for name, value in inputs.items()))
        assert run.code == 0, run.log


@pytest.mark.parametrize("name", ["type", "large", "critical-on-gke", "made-elsewhere"])
def test_the_suggested_step_passes(workspace, job, name):
    chart(**CHARTS[name][0])
    run_steps(job, workspace.suggestions("chart")[0])


def test_values_files_are_offered_and_those_that_need_the_same_share_a_step(workspace):
    chart("charts/app")
    write("charts/app/values-prod.yaml", GPU)
    write("examples/values-big.yaml", GPU)
    write("examples/values-l4.yaml", {**GPU, "gpuType": "nvidia-l4"})
    write("examples/values-other.yaml", {"resources": {"limits": {"example.com/chip": 1}}})
    write("examples/values-gaudi.yaml", {"home": ""})
    write("examples/values-of-another-chart.yaml", {"grafana": {}, **GPU})
    write("examples/values-object.yaml", thing("ConfigMap", "a"))
    (found,) = workspace.suggestions("chart")
    assert [(step["values"], step["hardware"]) for step in steps_of(found)] == [
        ("charts/app/values-prod.yaml, examples/values-big.yaml", USUAL),
        ("examples/values-l4.yaml", "gke/l4"),
    ]
    assert "examples/values-gaudi.yaml, examples/values-other.yaml." in found["advice"]


def test_chart_testings_files_need_no_input_and_still_pick_the_hardware(workspace):
    chart()
    write("chart/ci/l4-values.yaml", {**GPU, "gpuType": "nvidia-l4"})
    write("chart/values-prod.yaml", GPU)
    assert steps_of(workspace.suggestions("chart")[0]) == [{"chart": "chart", "hardware": "gke/l4"}]


def test_starter_templates_are_left_out(workspace):
    chart("a", name="<CHARTNAME>")
    chart("b", name="${{ values.name }}")
    chart("c", image="<CHARTNAME>")
    chart("d")
    assert [found["file"] for found in workspace.suggestions("chart")] == ["d/Chart.yaml"]


def test_the_first_workflow_holds_only_the_likeliest_to_run(workspace):
    chart("a", pod={"nodeSelector": {"pool": "ours"}})
    for folder in "bcd":
        chart(folder)
    chart("e", **GPU)
    first, *_, last = workspace.suggestions("chart")
    assert [step["chart"] for step in steps_of(first)] == ["b", "c", "e"]
    assert last["file"] == "a/Chart.yaml"
    assert "with `cluster` in place of `hardware`" in last["advice"]


def flux(kind, name, **spec):
    groups = {"Kustomization": "kustomize", "HelmRelease": "helm", "GitRepository": "source"}
    version = "v2" if kind == "HelmRelease" else "v1"
    return thing(
        kind, name, f"{groups[kind]}.toolkit.fluxcd.io/{version}", {"namespace": "flux-system"}, spec=spec
    )


SOURCE = {"kind": "GitRepository", "name": "flux-system"}
RELEASE = flux(
    "HelmRelease",
    "app",
    interval="1h",
    chart={"spec": {"chart": "./chart", "sourceRef": SOURCE}},
    values={**GPU, "gpuType": "nvidia-l4"},
)
APPLICATION = thing(
    "Application",
    "web",
    "argoproj.io/v1alpha1",
    {"namespace": "argocd"},
    spec={
        "project": "default",
        "source": {"repoURL": "https://example.invalid/team/app.git", "path": "web"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
    },
)


def test_flux_is_tested_from_where_it_starts(workspace, job):
    chart()
    apps = flux("Kustomization", "apps", interval="1h", prune=True, path="./apps", sourceRef=SOURCE)
    write("clusters/prod/apps.yaml", apps)
    write("apps/kustomization.yaml", {"resources": ["release.yaml", "web.yaml"]})
    write("apps/release.yaml", RELEASE)
    write(
        "apps/web.yaml", workload("Deployment", "web") | {"metadata": {"name": "web", "namespace": "default"}}
    )
    (found,) = job("doctor").value("suggestions")
    (step,) = steps_of(found)
    assert (found["kind"], step["manifests"], step["hardware"]) == ("gitops", "clusters/prod", "gke/l4")
    run_steps(job, found)


def test_an_application_beside_other_files_is_named_alone(workspace, job):
    write("argocd/web.yaml", APPLICATION)
    write("argocd/settings.yaml", {"replicas": 1})
    elsewhere = {**APPLICATION["spec"], "source": {"path": "of-another-repository"}}
    write("other/app.yaml", {**APPLICATION, "spec": elsewhere})
    write("web/app.yaml", workload("Deployment"))
    (found,) = workspace.suggestions("gitops")
    assert found["what"] == "What Argo CD deploys from argocd/web.yaml"
    run_steps(job, found)


@pytest.mark.parametrize("item", [RELEASE, APPLICATION], ids=["flux", "argo"])
def test_a_field_of_any_type_is_no_error(workspace, item):
    chart()
    write("web/app.yaml", workload("Deployment"))
    chance = random.Random(0)
    for number in range(60):
        broken = damaged(item, chance)
        write(f"syncs/{number}.yaml", broken)
        write(f"chart/values-{number}.yaml", {"pod": broken})
    assert workspace.suggestions("gitops")
