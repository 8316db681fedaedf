import codecs
import os

import pytest

from tests.support.catalogue import Catalogue

EKS = "kind: RecipeMetadata\nspec:\n  criteria:\n    service: eks\n    accelerator: gb200  # café\n"


def test_profiles_are_chosen_by_label_not_by_file_name(job, catalogue):
    catalogue.profile("eks", "a100", name="h200")
    result = job("kwok-select", service="eks", accelerator="a100")
    assert (result.code, result.outputs["system_profile"]) == (0, "eks/system.yaml")
    assert result.outputs["gpu_profile"] == "eks/h200.yaml"
    assert result.outputs["gpu_profile_path"] == "kwok/profiles/eks/h200.yaml"


def test_applied_defaults_are_shown(job, catalogue):
    result = job("kwok-select", recipe="base")
    assert (result.code, result.outputs["gpu_profile"]) == (0, "eks/h100.yaml")
    assert "gets the default service eks and accelerator h100" in result.summary
    assert "default accelerator h100" in job("kwok-select", service="eks").stdout
    assert "default" not in job("kwok-select", recipe="h100-eks").log


@pytest.mark.parametrize(
    ("service", "accelerator", "on_disk", "add"),
    [
        ("eks", "b300", "eks has gb200, h100, system", "kwok/profiles/eks/b300.yaml (provider: eks"),
        ("gke", "h100", "there are profiles only for aks, eks", "kwok/profiles/gke/system.yaml"),
        ("aks", "h100", "aks has h100", "kwok/profiles/aks/system.yaml (provider: aks, nodeType: system)"),
    ],
)
def test_a_no_match_says_what_was_wanted_what_is_there_and_what_to_add(
    job, catalogue, service, accelerator, on_disk, add
):
    catalogue.profile("aks", "h100")
    result = job("kwok-select", service=service, accelerator=accelerator)
    assert (result.code, result.verdict, "gpu_profile" in result.outputs) == (2, "unmapped", False)
    assert f"No profiles for {accelerator} on {service}: {on_disk}. Add {add}" in result.reason


def test_the_first_folder_with_a_match_wins_each_role(job, catalogue):
    result = job("kwok-select", service="eks", accelerator="a100", profiles="kwok/profiles,builtin")
    assert result.reason == "a100 on eks uses eks/system.yaml and builtin:eks/a100.yaml."
    assert result.outputs["gpu_profile"] == "eks/a100.yaml"


def test_a_fault_in_one_folder_never_falls_through_to_the_next(job, catalogue):
    catalogue.write("kwok/profiles/eks/a100.yaml", "metadata: [")
    result = job("kwok-select", service="eks", accelerator="a100", profiles="kwok/profiles,builtin")
    assert result.code == 1 and "kwok/profiles/eks/a100.yaml:2: Not valid YAML" in result.reason


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "Give the input recipe, or the inputs service and accelerator"),
        ({"accelerator": "h100"}, "Give the input recipe, or the inputs service and accelerator"),
        ({"recipe": "eks", "service": "gke"}, "Give either recipe, or service and accelerator"),
        ({"recipe": "h10-eks"}, "There is no recipe 'h10-eks' in recipes/overlays. Did you mean 'h100-eks'?"),
        ({"recipe": "../../eks"}, "no slash or leading dot that could escape the root"),
        ({"service": ".."}, "no slash or leading dot that could escape the root"),
        ({"recipe": "eks", "root": "nowhere"}, "Input root is 'nowhere', which is not a folder"),
        ({"recipe": "eks", "recipes_dir": "r"}, "r/overlays: There is no such folder"),
        ({"recipe": "eks", "profiles": "p,builtin"}, "p: There is no such folder of profiles"),
    ],
)
def test_a_wrong_input_fails(job, catalogue, inputs, message):
    result = job("kwok-select", **inputs)
    assert (result.code, result.verdict) == (1, "failed")
    assert message in result.reason


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + EKS.encode(),
        EKS.replace("\n", "\r\n"),
        EKS.encode("utf-16"),
        f"---\n{EKS}",
        f"{EKS}---\n",
        f"# licence\n---\n{EKS}...\n",
        EKS.replace("eks", "' EKS '").replace("gb200", "GB200"),
        "shared: &on {service: eks, accelerator: h100}\nspec:\n  criteria: {<<: *on, accelerator: gb200}\n",
        EKS + "    nodes: 4\n",
    ],
)
def test_an_ordinary_file_works_however_it_was_saved(job, catalogue, content):
    catalogue.write("recipes/overlays/saved.yml", content)
    assert job("kwok-select", recipe="saved").outputs["gpu_profile"] == "eks/gb200.yaml"


def test_names_work_as_people_type_them(job, tmp_path):
    catalogue = Catalogue(tmp_path / "mes données").small()
    os.rename(catalogue.root / "kwok/profiles/eks", catalogue.root / "kwok/profiles/EKS")
    catalogue.write("recipes/overlays/entraînement 1.yaml", EKS)
    catalogue.write("recipes/overlays/._entraînement 1.yaml", b"\0\5\x16\7")
    result = job("kwok-select", root="mes données", recipe="Entraînement 1.yaml")
    assert result.outputs["gpu_profile"] == "EKS/gb200.yaml"


@pytest.mark.parametrize("name", ["service", "default_service", "default_accelerator"])
def test_the_wildcard_in_place_of_a_name_is_a_mistake_and_no_gap(job, name):
    result = job("kwok-select", **{"service": "eks", "profiles": "builtin", name: "Any"})
    assert result.code == 1 and "`any` is a wildcard" in result.reason
