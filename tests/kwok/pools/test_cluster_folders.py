"""The input `cluster` on a folder: which of its files count, and what kustomize makes of them."""

from pathlib import Path

import pytest

from steadyci.core.errors import Failed
from steadyci.kwok.pools.cluster_files import clusters
from tests.support import needs
from tests.support.cluster import write
from tests.support.cluster_files import eksctl, karpenter, pool, requirement, short

POOLS = karpenter(requirement("family", "In", "g5"))
UNRELATED = {
    "values.yaml": "service: {port: 80}\nnodeSelector: {karpenter.sh/nodepool: main}\n",
    "Chart.yaml": "name: pools\nversion: 1.0.0\n",
    "playbook.yml": "- hosts: all\n",
    "template.yaml": "kind: ConfigMap\ndata: {{ toYaml .Values }}\n",
    "policy.json": '{"Version": "2012-10-17", "Statement": []}',
}
DAMAGED = {
    "YAML": "apiVersion: karpenter.sh/v1\nkind: NodePool\nspec: [\n",
    "kind": "apiVersion: karpenter.sh/v1\nkind: Nodepol\n",
    "short file": "version: 1\nservice: eks\npool: []\n",
}


def pool_names(folder, build=None):
    (cluster,) = clusters.select([str(folder)], "", build).values()
    return [found.name for found in cluster.pools]


@pytest.mark.parametrize("name", UNRELATED)
def test_a_file_about_something_else_is_skipped(tmp_path, name):
    write(tmp_path / "pools.yaml", *POOLS)
    write(tmp_path / "short.yaml", *short("eks", pool("web", "m5.large")))
    (tmp_path / name).write_text(UNRELATED[name])
    assert pool_names(tmp_path) == ["web", "main"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_a_file_is_recognised_however_it_was_saved(tmp_path, encoding, newline):
    text = "pools:\n- {name: web, instance-type: a, max: 1, cpu: 2, memory: 8Gi}\nservice: own\nversion: 1\n"
    (tmp_path / "short.yaml").write_text(text, encoding, newline=newline)
    assert pool_names(tmp_path) == ["web"]


@pytest.mark.parametrize("text", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_of_pools_is_not_skipped(tmp_path, text):
    write(tmp_path / "pools.yaml", *POOLS)
    (tmp_path / "other.yaml").write_text(text)
    with pytest.raises(Failed, match=r"other\.yaml:"):
        pool_names(tmp_path)


def test_beside_a_kustomization_only_what_kubectl_would_not_apply_counts(tmp_path):
    built = write(tmp_path / "pools.yaml", *POOLS)
    write(tmp_path / "kustomization.yaml", {"resources": ["pools.yaml"]})
    write(tmp_path / "unlisted.yaml", *POOLS)
    write(tmp_path / "eksctl.yaml", *eksctl(nodeGroups=[{"name": "system"}]))
    assert pool_names(tmp_path, lambda _: Path(built).read_text()) == ["system", "main"]


def overlay(family):
    needs.program("kustomize")
    write("base/pools.yaml", *POOLS)
    write("base/kustomization.yaml", {"resources": ["pools.yaml"]})
    patch = f"- {{op: replace, path: /spec/template/spec/requirements/0/values, value: [{family}]}}"
    patches = [{"target": {"kind": "NodePool"}, "patch": patch}]
    write("prod/kustomization.yaml", {"resources": ["../base"], "patches": patches})


@pytest.mark.parametrize("place", ["prod", "prod/kustomization.yaml"])
def test_a_plan_has_a_row_for_an_overlay(job, place):
    overlay("g6")
    run = job("kwok-classify", cluster=place)
    assert (run.code, run.value("testable")) == (0, ["prod"])


@pytest.mark.parametrize(("command", "inputs"), [("kwok-classify", {}), ("kwok-test", {"run": "true"})])
def test_an_overlays_patch_is_read_and_its_fault_names_no_line(job, command, inputs):
    overlay("g99")
    run = job(command, cluster="prod", **inputs)
    assert run.code == 1
    assert run.reason.startswith("prod: spec.template.spec.requirements names 'g99'")


def test_what_kustomize_refuses_names_the_folder(job):
    needs.program("kustomize")
    write("prod/kustomization.yaml", {"resources": ["absent.yaml"]})
    run = job("kwok-classify", cluster="prod")
    assert run.code == 1
    assert run.reason.startswith("prod: kustomize could not build it")


def test_doctor_builds_no_kustomization_and_finds_no_fault_in_it(job):
    write("prod/kustomization.yaml", {"resources": ["../base"]})
    step = {"uses": "o/steadyci/actions/kwok-test@v1", "with": {"run": "true", "cluster": "prod"}}
    steps = [{"uses": "actions/checkout@v7"}, step]
    write(
        ".github/workflows/ci.yml",
        {"on": "push", "jobs": {"a": {"runs-on": "ubuntu-latest", "steps": steps}}},
    )
    run = job("doctor")
    assert run.code == 0
    assert "a kustomization, which only the step itself builds" in run.log


@pytest.mark.parametrize("place", ["main.tf", "."])
def test_terraform_is_refused_with_the_ways_round(tmp_path, place):
    write(tmp_path / "main.tf", 'resource "aws_eks_node_group" "gpu" {}')
    with pytest.raises(Failed, match=r"Terraform is not read.*kubectl get nodes.*`pools`"):
        pool_names(tmp_path / place)
