"""Flux's and Argo CD's objects are known without a cluster."""

import pytest

from steadyci.kwok import syncs

RELEASE = {"apiVersion": "helm.toolkit.fluxcd.io/v2beta2", "kind": "HelmRelease"}
OVERLAY = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
APPLICATION = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}


def chart_from(kind):
    return {**RELEASE, "spec": {"chart": {"spec": {"chart": "./chart", "sourceRef": {"kind": kind}}}}}


@pytest.mark.parametrize(
    ("item", "controller", "paths"),
    [
        (chart_from("GitRepository"), "Flux", ["./chart"]),
        (chart_from("HelmRepository"), "Flux", []),
        ({**OVERLAY, "spec": {"path": "/apps"}}, "Flux", ["apps"]),
        (OVERLAY, "Flux", ["."]),
        ({**APPLICATION, "spec": {"source": {"path": "a"}}}, "Argo CD", ["a"]),
        ({**APPLICATION, "spec": {"sources": [{"path": "a"}, {"ref": "b"}, 3]}}, "Argo CD", ["a"]),
        ({**APPLICATION, "spec": {"source": {"path": ["a"]}}}, "Argo CD", []),
        ({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}, "", []),
        ({"apiVersion": "app.k8s.io/v1beta1", "kind": "Application"}, "", []),
        ({"apiVersion": [], "kind": {}}, "", []),
        ("text", "", []),
    ],
)
def test_a_sync_has_a_controller_and_paths(item, controller, paths):
    assert (syncs.controller_of(item), syncs.paths_of(item)) == (controller, paths)
