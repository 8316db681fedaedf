"""A change to what is deployed selects the recipes that deploy it."""

import json
import random
import shutil
from pathlib import Path

import pytest

from steadyci.gate import plan, results
from steadyci.gate.pair import Pair
from steadyci.kwok.selection import recipes, tiers
from tests.support import gitops
from tests.support.catalogue import tier

BOTH = ["gb200-eks", "h100-eks"]


@pytest.fixture
def classify(job, catalogue):
    dependency = {"name": "common", "repository": "file://../charts/common"}
    catalogue.write("chart/Chart.yaml", {"name": "app", "dependencies": [dependency]})
    catalogue.write("charts/common/Chart.yaml", {"name": "common"})
    for name in (
        "chart/values.yaml",
        "values/big.yaml",
        "manifests/h100-eks.yaml",
        "shared/pod.tpl",
        "README.md",
    ):
        catalogue.write(name)
    catalogue.write("overlay/kustomization.yaml", {"resources": ["../base", "../deleted.yaml"]})
    catalogue.write("base/kustomization.yaml", {"components": ["../shared"], "patches": [{"path": "/spec"}]})
    (catalogue.root / "chart/pod.tpl").symlink_to("../shared/pod.tpl")
    return lambda changed, **inputs: job(
        "kwok-classify", changed_files=catalogue.write("changed", changed), **inputs
    )


@pytest.mark.parametrize(
    ("changed", "inputs", "expected"),
    [
        ("chart/values.yaml", {"deploy_paths": "./chart/"}, BOTH),
        ("chart/templates/deleted.yaml", {"deploy_paths": "chart"}, BOTH),
        ("charts/common/Chart.yaml", {"deploy_paths": "chart"}, []),
        ("shared/pod.tpl", {"deploy_paths": "chart"}, BOTH),
        ("chart/values.yaml", {"deploy_paths": "**/*.yaml"}, BOTH),
        ("README.md", {"deploy_paths": "**/*.yaml"}, []),
        ("README.md", {"deploy_paths": "**"}, BOTH),
        ("shared/pod.tpl", {"deploy_paths": "overlay"}, BOTH),
        ("deleted.yaml", {"deploy_paths": "overlay/kustomization.yaml"}, BOTH),
        ("README.md", {"deploy_paths": "overlay"}, []),
        ("values/big.yaml", {"chart": "chart", "base_values": "values/*"}, BOTH),
        ("values/big.yaml", {"deploy_paths": "chart", "before": "oci://host/chart, values"}, BOTH),
        (".github/steadyci-kinds.yml", {"chart": "chart"}, BOTH),
        ("manifests/h100-eks.yaml", {"deploy_paths": "manifests/{recipe}.yaml"}, ["h100-eks"]),
        (
            "manifests/flux/gb200/a.yaml",
            {"deploy_paths": "manifests/{deployer}/{accelerator}"},
            ["gb200-eks"],
        ),
        ("manifests", {"deploy_paths": "manifests/{recipe}.yaml"}, BOTH),
        ("chart/values.yaml", {"chart": "chart"}, BOTH),
        ("charts/common/templates/a.tpl", {"chart": "chart"}, BOTH),
        ("values/big.yaml", {"chart": "chart", "values": "values/*.yaml"}, BOTH),
        ("README.md", {"chart": "chart", "values": "values/*.yaml"}, []),
    ],
)
def test_what_a_change_reaches(classify, changed, inputs, expected):
    result = classify(changed, **inputs)
    assert (tier(result, 2), result.annotations("warning")) == (expected, [])


def test_the_summary_says_why_and_lists_what_reached_no_recipe(classify):
    changed = "chart/values.yaml\nrecipes/overlays/eks.yaml"
    bare, told = classify(changed), classify(changed, deploy_paths="chart")
    assert "reached no recipe\n\nchart/values.yaml. If one is deployed" in bare.summary
    assert "chart/values.yaml is deployed" in told.summary and "reached no recipe" not in told.summary


def test_a_path_that_matches_nothing_warns(classify):
    (warning,) = classify("README.md", deploy_paths="chart, chrat").annotations("warning")
    assert warning.message == "Input deploy-paths names 'chrat', which matches nothing. Check it."


def test_each_values_file_of_each_recipe_is_planned(classify, catalogue, job):
    catalogue.write("values/small.yaml")
    result = classify("README.md", chart="chart", values="values/*", plan_file="plan.json")
    assert (result.code, tier(result, 1)) == (0, ["eks"])
    assert plan.read("plan.json", job.env) == [("eks:big.yaml", "helm"), ("eks:small.yaml", "helm")]


def test_hardware_needs_no_recipes_and_is_one_job(classify, job):
    for name in ("recipes", "kwok"):
        shutil.rmtree(name)
    result = classify("README.md", chart="chart", hardware="eks/h100, gke/gb*", plan_file="plan.json")
    pairs = [{"recipe": name, "deployer": "helm"} for name in ("eks/h100", "gke/gb200")]
    assert (result.reason, result.value("tier1_jobs")) == ("2 cases due.", [{"id": 0, "pairs": pairs}])
    assert json.loads(Path("plan.json").read_text())["pairs"] == pairs
    assert [result.value(f"has_tier{number}") for number in (1, 2, 3)] == [True, False, False]


def test_many_recipes_go_in_batches_past_the_matrix_limit(classify, catalogue):
    for number in range(298):
        catalogue.recipe(f"more-{number}", "eks", "h100")
    assert "Tier 2 has 300 pairs" in classify("README.md", deploy_paths="**").reason
    result = classify("README.md", deploy_paths="**", max_jobs=8)
    assert result.value("tier1_jobs") == [{"recipe": "eks", "deployer": "helm"}]
    assert [len(each["pairs"]) for each in result.value("tier2_jobs")] == [37, 38] * 4


def test_batches_hold_every_pair_once():
    rng = random.Random(1)
    for _ in range(300):
        pairs, most = [Pair(str(n), "helm") for n in range(rng.randrange(400))], rng.randint(1, 20)
        batches = tiers.jobs(pairs, most)
        assert (
            [pair for batch in batches for pair in batch] == pairs and len(batches) <= most and all(batches)
        )


def test_missing_parents_cost_a_bounded_number_of_hints(job, catalogue, monkeypatch):
    asked = []
    monkeypatch.setattr(recipes, "did_you_mean", lambda word, known: asked.append(word) or "")
    for number in range(40):
        catalogue.recipe(f"orphan-{number}", "eks", base=f"gone-{number}")
    result = job("kwok-classify")
    assert (result.code, len(asked)) == (1, 10) and result.reason.startswith("40 problems.")


def test_a_long_name_gets_a_result_file_of_its_own(tmp_path):
    pairs = [Pair("训练" * 15 + end, "helm") for end in "ab"]
    for pair in pairs:
        results.write(tmp_path, results.Result(pair, "ok", "It passed."), {})
    assert sorted(each.result.pair for each in results.read_folder(tmp_path, {}).filed) == pairs


@pytest.mark.parametrize(
    ("changed", "expected"),
    [("chart/values.yaml", BOTH), ("values/big.yaml", BOTH), ("shared/pod.tpl", BOTH), ("README.md", [])],
)
def test_a_change_to_what_a_sync_deploys_counts(classify, catalogue, changed, expected):
    catalogue.write("flux/sync.yaml", gitops.kustomization("./apps"))
    catalogue.write("apps/app.yaml", gitops.application(helm={"valueFiles": ["../values/b*.yaml", 3]}))
    assert tier(classify(changed, deploy_paths="flux"), 2) == expected
