"""A plan must not be green because it tested nothing."""

import json

import pytest

from tests.support.catalogue import tier
from tests.support.git import commit

BOTH = ["gb200-eks", "h100-eks"]


@pytest.fixture
def classify(job, catalogue):
    return lambda changed, **inputs: job(
        "kwok-classify", changed_files=catalogue.write("changed", changed), **inputs
    )


@pytest.fixture
def without_tier1(catalogue):
    (catalogue.root / "recipes/overlays/eks.yaml").unlink()
    catalogue.recipe("h100-eks", "eks", "h100")
    catalogue.recipe("gb200-eks", "eks", "gb200")


@pytest.mark.usefixtures("without_tier1")
@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("chart/templates/worker.yaml", BOTH),
        ("chart/templates/NOTES.txt", BOTH),
        ("README.md\ndocs/example/values.yaml", BOTH),
        ("", BOTH),
        ("README.md\ndocs/a.rst\ndocs/b.png\nLICENSE", []),
        ("recipes/overlays/h100-eks.yaml", ["h100-eks"]),
    ],
)
def test_a_plan_that_would_be_empty_takes_every_candidate(classify, catalogue, changed, expected):
    result = classify(changed, plan_file="plan.json")
    assert (tier(result, 1), tier(result, 2)) == ([], expected)
    planned = json.loads((catalogue.root / "plan.json").read_text())["pairs"]
    assert [each["recipe"] for each in planned] == expected


@pytest.mark.usefixtures("without_tier1")
def test_a_dispatch_with_an_empty_tier_1_takes_tier_3(job):
    job.event("workflow_dispatch", {})
    outputs = job("kwok-classify").outputs
    assert [outputs[f"has_tier{number}"] for number in (1, 2, 3)] == ["false", "false", "true"]


@pytest.mark.parametrize(
    ("changed", "text", "expected"),
    [
        (".github/workflows/ci.yml", "uses: ./.github/workflows/inner.yml", BOTH),
        (".github/workflows/inner.yml", "uses: acme/steadyci/.github/workflows/kwok.yml@v1", BOTH),
        (".github/actions/deploy/action.yml", "uses: acme/steadyci/actions/kwok-test@v1", BOTH),
        (".github/workflows/lint.yml", "run: ruff check", []),
    ],
)
def test_a_change_to_the_calling_workflow_takes_every_candidate(
    job, classify, catalogue, changed, text, expected
):
    job.env["GITHUB_WORKFLOW_REF"] = "acme/app/.github/workflows/ci.yml@refs/pull/1/merge"
    catalogue.write(changed, text)
    assert tier(classify(changed), 2) == expected


@pytest.mark.parametrize(
    ("service", "accelerator", "word"),
    [("eks", "h1000", "the accelerator h1000"), ("ekss", "h100", "the service ekss")],
)
def test_a_new_recipe_for_hardware_that_nothing_knows_fails(classify, catalogue, service, accelerator, word):
    catalogue.recipe("new", service, accelerator)
    result = classify("recipes/overlays/new.yaml")
    assert result.code == 1
    assert f"knows {word}" in result.log and "new.yaml" in result.log
    assert classify("recipes/overlays/new.yaml", allow_coverage_loss=True).code == 0


def test_two_new_recipes_do_not_vouch_for_each_other(job, catalogue):
    base = commit(catalogue.root)
    catalogue.recipe("one", "eks", "h1000")
    catalogue.recipe("two", "eks", "h1000", criteria={"os": "ubuntu"})
    result = job("kwok-classify", base_ref=base)
    assert (result.code, result.log.count("knows the accelerator h1000")) == (1, 2)


def test_a_recipe_for_known_hardware_with_no_profile_is_only_listed(job, catalogue):
    catalogue.recipe("b200-gke", "gke", "x900")
    base = commit(catalogue.root)
    catalogue.recipe("b200-eks", "eks", "x900")
    catalogue.recipe("b200-gke", "gke", "x900", criteria={"os": "cos"})
    result = job("kwok-classify", base_ref=base)
    assert result.code == 0
    assert [each["recipe"] for each in json.loads(result.outputs["unmapped"])] == ["b200-eks", "b200-gke"]
