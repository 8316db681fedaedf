import shutil

import pytest

from steadyci.core.errors import Failed
from steadyci.kwok.selection import hardware
from steadyci.kwok.selection.catalogue import CatalogueSettings
from tests.support.cluster import EXAMPLE


def selected(root, *patterns):
    found = hardware.select(patterns, CatalogueSettings(root=str(root)))
    return {name: (on.accelerator, str(on.match.gpu)) for name, on in found.items()}


def test_an_instance_type_names_its_profile_and_a_deploy_is_told_the_gpu(tmp_path):
    assert selected(
        tmp_path, "gke/h100", "gke/a3-highgpu-8g", "aks/standard_nd96isr_h100_v5", "eks/p5en.*"
    ) == {
        "gke/h100": ("h100", "builtin:gke/h100.yaml"),
        "gke/a3-highgpu-8g": ("h100", "builtin:gke/a3-highgpu-8g.yaml"),
        "aks/standard_nd96isr_h100_v5": ("h100", "builtin:aks/h100.yaml"),
        "eks/p5en.48xlarge": ("h200", "builtin:eks/h200.yaml"),
    }


def test_a_pattern_matches_each_profile_once(tmp_path):
    assert list(selected(tmp_path, "aks/*")) == [
        f"aks/{gpu}" for gpu in ("a10", "a100", "gb200", "h100", "h200", "t4")
    ]


def test_the_users_profile_hides_a_builtin_one_only_under_its_own_names(tmp_path):
    shutil.copytree(EXAMPLE / "kwok", tmp_path / "kwok")
    own = tmp_path / "kwok/profiles/eks/h100.yaml"
    own.write_text(own.read_text().replace("p5.48xlarge", "p5.4xlarge"))
    assert selected(tmp_path, "eks/h100", "eks/p5.4xlarge", "eks/p5.48xlarge") == {
        "eks/h100": ("h100", "eks/h100.yaml"),
        "eks/p5.4xlarge": ("h100", "eks/h100.yaml"),
        "eks/p5.48xlarge": ("h100", "builtin:eks/h100.yaml"),
    }


def test_a_mistyped_instance_type_gets_the_nearest(tmp_path):
    with pytest.raises(Failed, match=r"matches nothing\. Did you mean 'eks/p5\.48xlarge'"):
        selected(tmp_path, "eks/p5.48xlrage")
