"""What kwok-test leaves in its results folder."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from steadyci.core.clock import Clock
from steadyci.gate.pair import Pair
from steadyci.gate.results import Result
from steadyci.gate.results import write as write_result
from tests.support.cluster import control_plane_programs, pod, results, write

KEY = "nvapi-" + "a1b2c3d4e5" * 4


@pytest.fixture
def kwok_test(job, example):
    control_plane_programs()
    job.clock = Clock()
    job.env.update(GITHUB_SHA="5d0313b7", GITHUB_RUN_ID="42")
    return lambda **inputs: job("kwok-test", **{"recipe": "eks", **inputs})


def test_no_secret_reaches_a_file_even_where_the_tail_cuts_it(kwok_test):
    # The last 400 characters begin in the middle of the first key.
    script = """set -x; token=$(grep token: "$KUBECONFIG" | tr -d '"'); set +x; echo "${token##* }" >token
    printf '%s %0270d %s\\n' "$NGC_API_KEY" 7 "$token $NGC_API_KEY"; exit 3"""
    result = kwok_test(run=script, env={"NGC_API_KEY": KEY})
    assert result.code == 1 and "exited 3, saying:" in result.reason and "7 *** ***" in result.reason
    token = Path("token").read_text().strip()
    written = "".join(path.read_text() for path in Path("kwok-results").rglob("*") if path.is_file())
    assert "exited 3" in written and KEY[-8:] not in written and token[-8:] not in written
    assert not result.printed(KEY[-8:]) and not result.printed(token)


def junit_failures():
    suite = ElementTree.parse("kwok-results/junit.xml").find("testsuite")
    return {case.get("name"): case.find("failure") is not None for case in suite}


def test_a_pair_that_failed_in_one_step_is_not_passed_by_the_next(kwok_test):
    assert kwok_test(manifests=write("large.yaml", pod(gpus=99)), settle=0.2).code == 1
    assert kwok_test(manifests="manifests", recipe="eks,h100-eks-training").code == 0
    assert results("kwok-results")["eks@helm"]["verdict"] == "failed"
    assert junit_failures() == {"eks": True, "h100-eks-training": False}
    assert Path("kwok-results/eks@helm/pods.yaml").exists()

    assert kwok_test(manifests="manifests", env={"GITHUB_RUN_ATTEMPT": "2"}).code == 0
    assert junit_failures() == {"eks": False}
    assert not Path("kwok-results/eks@helm").exists()


@pytest.mark.parametrize(("recipe", "gke"), [("EKS.yaml", "ok"), ("", "failed")])
def test_a_broken_recipe_fails_the_older_result(kwok_test, job, recipe, gke):
    for name in ("eks", "gke"):
        write_result("kwok-results", Result(Pair(name, "helm"), "ok", "It passed."), job.env)
    Path("recipes/overlays/eks.yaml").write_text("spec: [")
    result = kwok_test(recipe=recipe, manifests="manifests")
    assert result.code == 1 and "Not valid YAML" in result.reason
    found = results("kwok-results")
    assert (found["eks@helm"]["reason"], found["gke@helm"]["verdict"]) == (result.reason, gke)
    assert junit_failures() == {"eks": True, "gke": gke == "failed"}
