"""A deploy against the version of Kubernetes that its cluster file states."""

import pytest

from steadyci.core.clock import Clock
from steadyci.kwok.deploy import kube_version
from steadyci.kwok.pools.cluster_files import reader
from steadyci.kwok.pools.cluster_files.versions import StatedVersion
from tests.support import needs
from tests.support.cloud_scenarios import server
from tests.support.cluster import control_plane_programs, results, thing, write
from tests.support.cluster_files import dump, node
from tests.support.scenarios import chart


def config(version):
    groups = "[{name: gpu, instanceType: p5.48xlarge}]"
    return f"kind: ClusterConfig\nmetadata: {{name: a, version: {version}}}\nmanagedNodeGroups: {groups}\n"


def nodes_of(*versions):
    listed = [node(f"n{number}", **{"nvidia.com/gpu": "8"}) for number in range(len(versions))]
    for made, version in zip(listed, versions, strict=True):
        made["status"]["nodeInfo"]["kubeletVersion"] = version
    return dump(*listed)[0]


@pytest.mark.parametrize(
    ("document", "version"),
    [
        (config("'1.32'"), StatedVersion(32)),
        (config("1.30"), StatedVersion(30)),
        (config("latest"), None),
        (nodes_of("v1.31.9-eks-1", "v1.32.3-eks-1"), StatedVersion(32, is_exact=False)),
    ],
)
def test_a_file_states_its_version(tmp_path, document, version):
    assert reader.read([str(write(tmp_path / "a.yaml", document))]).version == version


def test_a_charts_kube_version_is_held_against_each_clusters(job):
    control_plane_programs()
    needs.program("helm")
    job.clock = Clock()
    chart("app", server())
    write(
        "app/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0", "kubeVersion": ">=1.32.2-0"}
    )
    write("clusters/old.yaml", config("'1.31'"))
    write("clusters/new.yaml", config("'1.32'"))
    write("clusters/nodes.yaml", nodes_of("v1.31.9"))
    run = job("kwok-test", chart="app", cluster="clusters/*")
    assert (run.value("failed"), sorted(run.value("passed"))) == (["old"], ["new", "nodes"])
    assert "runs Kubernetes 1.31. There Helm refuses the chart" in run.reason
    assert [doubt["object"] for doubt in run.value("doubts")] == ["Kubernetes/1.31"]


def test_an_api_that_the_cluster_lacks_is_told_from_one_that_only_ours_lacks(job):
    control_plane_programs()
    job.clock = Clock()
    for name in ("v1", "v1beta1"):
        write(f"clusters/{name}.yaml", config("'1.33'"))
        write(f"{name}.yaml", thing("ResourceClaimTemplate", "gpu", f"resource.k8s.io/{name}"))
    job("kwok-test", manifests="{recipe}.yaml", cluster="clusters/*")
    found = results("kwok-results")
    assert (
        "has no ResourceClaimTemplate in resource.k8s.io/v1, which came with 1.34"
        in found["v1@helm"]["reason"]
    )
    assert "Kubernetes 1.33. That version has resource.k8s.io/v1beta1" in found["v1beta1@helm"]["reason"]


@pytest.mark.parametrize(
    ("said", "minor", "is_ours"),
    [
        ('no matches for kind "ResourceClaim" in version "resource.k8s.io/v1beta2"', 33, True),
        ('no matches for kind "ResourceClaim" in version "resource.k8s.io/v1beta2"', 32, False),
        ('no matches for kind "RayJob" in version "ray.io/v1"', 33, False),
        ("kubeVersion: <1.33.0-0 which is incompatible with Kubernetes v1.34.3", 32, True),
        ("kubeVersion: >=1.28.0 which is incompatible with Kubernetes v1.34.3-eks-1", 34, False),
        ("which is incompatible with Kubernetes v1.34.3-eks-1. Helm takes it for a pre-release.", 32, False),
    ],
)
def test_a_programs_failure_is_called_our_limit_only_where_it_is(said, minor, is_ours):
    assert ("steadyci's limit" in kube_version.our_limit(said, StatedVersion(minor))) == is_ours
