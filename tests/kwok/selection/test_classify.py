import json
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, needs
from tests.support.catalogue import Catalogue, tier

DEPLOYERS = ["helm", "argocd-oci", "argocd-helm-oci", "argocd-git", "flux-oci", "flux-git"]
AICR = {"deployers": ",".join(DEPLOYERS), "probe_recipe": "eks-training"}


def pairs(recipes, deployers):
    return [{"recipe": recipe, "deployer": deployer} for recipe in recipes for deployer in deployers]


def test_aicr_is_classified_in_its_own_shapes_and_order(job):
    result = job.script("kwok-classify", "--json", root=needs.aicr(), **AICR)
    found = result.json
    assert (result.code, len(found["testable"]), len(found["unmapped"])) == (0, 18, 69)
    generic = ["eks-inference", "eks-training", "eks"]
    assert found["tier1_pairs"] == pairs(generic, ["helm"]) + pairs(["eks-training"], DEPLOYERS[1:])
    assert found["tier3_batches"] == [{"id": 0, "pairs": pairs(found["testable"], DEPLOYERS)}]
    assert result.outputs["tier1_pairs"].startswith('[{"recipe":"eks-inference","deployer":"helm"},')
    assert (result.outputs["tier2_pairs"], len(result.annotations())) == ("[]", 1)
    assert list(found["unmapped"][0]) == ["recipe", "service", "accelerator", "reason"]
    for status in ("Testable (18)", "Unmapped (69)", "Unsupported (3)", "No service (9)"):
        assert status in result.summary
    assert "| gke | b200 | 4 | unmapped |" in result.summary


def test_a_mixin_of_aicr_reaches_eleven_recipes(job, tmp_path):
    (tmp_path / "changed").write_text("recipes/mixins/os-ubuntu.yaml\n")
    result = job("kwok-classify", root=needs.aicr(), changed_files="changed", **AICR)
    assert len(tier(result, 2)) == 11
    assert "| h100-eks-ubuntu-training | the mixin os-ubuntu changed |" in result.summary


def test_an_unmapped_recipe_that_is_asked_for_fails(job):
    result = job("kwok-classify", root=needs.aicr(), recipe="h100-gke-cos-training", plan_file="plan")
    assert (result.code, result.verdict, "tier1_pairs" in result.outputs) == (1, "unmapped", False)
    assert result.reason.startswith("Recipe h100-gke-cos-training: No profiles for h100 on gke")


def test_new_hardware_needs_only_its_profile_files(job, tmp_path):
    catalogue = Catalogue(shutil.copytree(needs.aicr(), tmp_path / "aicr", copy_function=shutil.copyfile))
    subprocess.run(["chmod", "-R", "u+w", catalogue.root], check=True)
    catalogue.recipe("vr200-gke", "gke", "vr200", base="gke-cos")
    codes = []
    for accelerator in (None, "vr200"):
        codes.append(job("kwok-select", root="aicr", recipe="vr200-gke").code)
        catalogue.profile("gke", accelerator)
    assert codes == [2, 2]
    assert job("kwok-select", root="aicr", recipe="vr200-gke").outputs["gpu_profile"] == "gke/vr200.yaml"
    assert "vr200-gke" in job("kwok-classify", root="aicr").value("testable")


@pytest.mark.parametrize(
    ("event", "inputs", "due", "planned"),
    [
        ("", {}, [1, 3], ["eks", "gb200-eks", "h100-eks"]),
        ("push", {}, [1, 3], ["eks", "gb200-eks", "h100-eks"]),
        ("schedule", {}, [3], ["eks", "gb200-eks", "h100-eks"]),
        ("workflow_dispatch", {}, [1], ["eks"]),
        ("workflow_dispatch", {"recipe": "gb200-eks"}, [1], ["gb200-eks"]),
        ("pull_request", {"changed_files": "changed"}, [1, 2], ["eks", "h100-eks"]),
        ("merge_group", {"changed_files": "changed"}, [1, 2], ["eks", "h100-eks"]),
        ("push", {"changed_files": "changed"}, [1, 2], ["eks", "h100-eks"]),
        ("pull_request", {"changed_files": "nothing"}, [1], ["eks"]),
    ],
)
def test_the_event_decides_which_tiers_are_due(job, catalogue, event, inputs, due, planned):
    catalogue.write("changed", "recipes/overlays/h100-eks.yaml\n")
    catalogue.write("nothing", "")
    job.event(event)
    env = {"GITHUB_SHA": "abc", "GITHUB_RUN_ID": "7"}
    result = job("kwok-classify", plan_file="out/plan.json", env=env, **inputs)
    assert [number for number in (1, 2, 3) if result.value(f"has_tier{number}")] == due
    plan = json.loads((catalogue.root / "out/plan.json").read_text())
    assert (plan["version"], plan["commit"], plan["run_id"]) == (1, "abc", "7")
    assert [pair["recipe"] for pair in plan["pairs"]] == planned


def test_a_named_recipe_runs_on_every_deployer(job, catalogue):
    result = job("kwok-classify", recipe="h100-eks", deployers="a\nb, c")
    assert result.value("tier1_pairs") == pairs(["h100-eks"], "abc")
    assert (result.outputs["tier2_pairs"], result.outputs["tier3_batches"]) == ("[]", "[]")


def test_batches_count_from_zero(job, catalogue):
    batches = job("kwok-classify", deployers="a,b", batch_size=4).value("tier3_batches")
    assert [(batch["id"], len(batch["pairs"])) for batch in batches] == [(0, 4), (1, 2)]


def test_a_probe_outside_tier_1_gives_way_with_a_warning(job, catalogue):
    result = job("kwok-classify", deployers="a,b", probe_recipe="b200-gke")
    assert result.value("tier1_pairs") == pairs(["eks"], "ab")
    assert "probe-recipe b200-gke is not in tier 1 (unmapped)" in result.annotations("warning")[0].message


def test_overlays_in_a_subfolder_are_not_dropped_silently(job, catalogue):
    catalogue.recipe("gke/deep", "gke")
    assert "recipes/overlays/gke is not read" in job("kwok-classify").annotations("warning")[0].message


@pytest.mark.parametrize(
    ("inputs", "verdict", "message"),
    [
        ({"min_testable": 4}, "failed", "Only 3 of 5 recipes can be tested, and min-testable is 4"),
        ({"unsupported_services": "EKS"}, "failed", "Only 0 of 5 recipes can be tested"),
        ({"recipe": "base"}, "failed", "base.yaml: It sets no spec.criteria.service"),
        ({"recipe": "eks", "unsupported_services": "eks"}, "unmapped", "listed in the input unsupported"),
        ({"probe_recipe": "ekss"}, "failed", "no such recipe. Did you mean 'eks'?"),
        ({"batch_size": 257}, "failed", "expected a whole number from 1 to 256"),
        ({"deployers": "helm flux"}, "failed", "expected names separated by commas"),
        (
            {"deployers": ",".join(map(str, range(257)))},
            "failed",
            "Tier 1 has 257 pairs, and a GitHub matrix",
        ),
        ({"deployers": ",".join(map(str, range(86))), "batch_size": 1}, "failed", "Tier 3 has 258 batches"),
        ({"changed_files": "absent"}, "failed", "absent: Cannot be read: No such file"),
        ({"base_ref": "--upload-pack=x"}, "failed", "expected one branch, tag or commit"),
    ],
)
def test_a_failure_leaves_no_tier_and_no_plan(job, catalogue, inputs, verdict, message):
    result = job("kwok-classify", "--json", plan_file="plan.json", **inputs)
    assert (result.code, result.json["verdict"], result.json["tier1_pairs"]) == (1, verdict, None)
    assert message in result.reason and not (catalogue.root / "plan.json").exists()


def test_tier_2_is_held_to_the_matrix_limit(job, catalogue):
    for number in range(255):
        catalogue.recipe(f"r{number}", "eks", "h100")
    result = job("kwok-classify", changed_files=catalogue.write("changed", "recipes/registry.yaml"))
    assert result.code == 1 and "Tier 2 has 257 pairs" in result.reason


def test_a_recipes_name_stays_text(job, catalogue):
    catalogue.recipe("##[error]x|<b>@team", "eks", "h100")
    result = job("kwok-classify")
    assert (result.code, result.annotations("error")) == (0, [])
    assert r"##\[error\]x\|\<b\>@&#8203;team" in result.summary


def test_classifying_never_loads_requests():
    script = [ROOT / "scripts/kwok_classify.py", "--root", ROOT / "examples/catalogue"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *script], env={}, capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "yaml" in loaded and not loaded & {"requests", "backoff"}
