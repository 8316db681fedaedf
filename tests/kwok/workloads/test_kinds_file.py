"""A user's descriptions of their own kinds."""

import pytest

from steadyci.kwok import facts
from steadyci.kwok.kube.objects import Kind
from steadyci.kwok.workloads import custom, kinds, spelling
from tests.support import ROOT
from tests.support.cluster import thing, write
from tests.support.workloads import template

FROZEN = ROOT / "tests/formats/kinds-v1.yml"


def test_the_frozen_file_opens_whole():
    own = kinds.load(str(FROZEN))
    stages = [{"name": "fit", "workers": 2, "template": template(1)}]
    held = custom.read(thing("Sweep", "lr", "example.com/v1", spec={"trials": 3, "stages": stages}), own)
    assert ([(each.name, each.replicas) for each in held.sets], held.unjudged) == ([("fit", 6)], [])
    assert custom.read(thing("Blueprint", "b", "example.com/v1", spec=template(1)), own).unjudged == []


def test_the_frozen_file_refuses_nothing_and_adds_nothing():
    stages = [{"template": template(1), "nodeSelector": {"pool": "a"}}]
    held = custom.read(
        thing("Sweep", "lr", "example.com/v1", spec={"stages": stages}), kinds.load(str(FROZEN))
    )
    assert held.refusals == []
    assert held.sets[0].template == template(1)


def test_ours_have_the_same_form(job):
    ours = facts.load("kinds")
    text = (ROOT / "scripts/steadyci/kwok/data/kinds.yaml").read_text().partition("# The kinds that raise")[0]
    assert kinds.load(write("kinds.yml", text)) == (ours["workloads"], ours["not-workloads"])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "version: 1",
            "version: 2",
            "kinds.yml:1: version is 2, and this steadyci reads 1. Upgrade steadyci.",
        ),
        ("version: 1", "", "version must be 1. Add `version: 1`."),
        (
            "count:",
            "counts:",
            "kinds.yml:9: workloads[0].pods[0].counts is not a known key. Did you mean 'count'?",
        ),
        ("{Sweep: spec}", "[Sweep]", "kinds.yml:4: workloads[0].kinds must be a mapping, not a list."),
        ("{Sweep: spec}", "{Sweep: }", "kinds must hold only text."),
        ("default: 1", "default: one", "default must be a whole number, not text."),
        ("template: [template]", "", "pods[0].template is missing."),
        ("field: /trials", "minus: 1", "count[0].field is missing."),
        ("group: example.com", "apart: true", "workloads[0].group is missing."),
        ("pods:", "upgrade: {ways: [{beside: two}]}\n    pods:", "ways[0].beside must be one of all, one"),
        ("pods:", "upgrade: {together: true}\n    pods:", "upgrade.ways is missing."),
        ("pods:", "refuses: [{when: [{field: a}]}]\n    pods:", "refuses[0].why is missing."),
        ("name-from: name", "adds: [{when: [{above: 1}]}]", "when[0].field is missing."),
    ],
)
def test_a_mistake_is_named_before_any_cluster_starts(job, old, new, said):
    write(".github/steadyci-kinds.yml", FROZEN.read_text().replace(old, new))
    result = job("kwok-test", hardware="eks/l4", run="true", env={"PATH": ""})
    assert result.code == 1 and said in result.reason


@pytest.mark.parametrize(
    ("api_version", "name", "meant"),
    [
        ("ray.io/v1", "RayClustr", "the kind RayCluster"),
        ("ray.io/v1", "Raycluster", "the kind RayCluster"),
        ("rbac.authorization.k8s/v1", "Role", "the group rbac.authorization.k8s.io"),
        ("ray.io/v1", "RayCronJob", ""),
        ("serving.kserve.io/v1alpha1", "InferenceGraph", ""),
        ("iam.example.com/v1", "Role", ""),
    ],
)
def test_a_near_miss_of_a_known_kind(api_version, name, meant):
    built_in = [Kind("rbac.authorization.k8s.io/v1", "Role")]
    assert spelling.meant_kind(Kind(api_version, name), built_in, kinds.Kinds()) == meant
