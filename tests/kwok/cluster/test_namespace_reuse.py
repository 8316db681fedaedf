import pytest

from steadyci.core.clock import Clock
from steadyci.kwok.cluster import etcd
from steadyci.kwok.kube.api import Api
from tests.support.cluster import control_plane_programs


@pytest.mark.parametrize(("etcd_answers", "seen"), [(True, []), (False, [None])])
def test_a_cases_namespace_is_hidden_from_the_controller_that_could_empty_its_namesake(
    job, example, monkeypatch, etcd_answers, seen
):
    """Its controller acts only on a namespace that the API server deletes while it has a finalizer."""
    real, finalizers = Api.delete, []

    def delete(self, resource, item):
        real(self, resource, item)
        if resource.kind == "Namespace":
            finalizers.append(self.call("GET", resource.path_of(item))["spec"].get("finalizers"))

    control_plane_programs()
    job.clock = Clock()
    monkeypatch.setattr(Api, "delete", delete)
    if not etcd_answers:
        monkeypatch.setattr(etcd, "_post", lambda *_: {})
    result = job("kwok-test", recipe="eks,h100-eks-training", manifests="manifests")
    assert (result.code, finalizers) == (0, seen), result.log
