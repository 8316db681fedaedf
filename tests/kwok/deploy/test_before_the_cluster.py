"""What kwok-test refuses before any cluster starts: these jobs have no programs on PATH."""

import json
import random
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import pytest

from steadyci.core.errors import Failed
from steadyci.gate import junit
from steadyci.gate.pair import Pair
from steadyci.gate.results import Result
from steadyci.kwok.deploy import manifests
from steadyci.kwok.kube import kubeyaml
from tests.support.cluster import EXAMPLE, pod, results, write


@pytest.fixture
def attempt(job, example):
    return lambda **inputs: job(
        "kwok-test", env={"PATH": str(example)}, **{"manifests": "manifests", **inputs}
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"manifests": ""}, "Give either manifests"),
        ({"run": "true"}, "Give either manifests"),
        ({"deployer": "helm,argocd-oci"}, "does not depend on the deployer, so it cannot test argocd-oci"),
        ({"pairs": '{"recipe": "eks", "deployer": "flux"}'}, "so it cannot test flux"),
        ({"pairs": "[]"}, "Input pairs is '[]': expected JSON"),
        ({"pairs": '[{"recipe": "../x", "deployer": "helm"}]'}, "expected JSON"),
        ({"pairs": '{"recipe": "eks", "deployer": "helm"}', "recipe": "eks"}, "Give only one of"),
        ({"recipe": "ekss"}, "Did you mean 'eks'?"),
        ({"recipe": ","}, "expected names"),
        ({"recipe": "eks,base"}, "It sets no spec.criteria.service"),
        ({"system_nodes": 0, "gpu_nodes": 0}, "Ask for at least one node"),
        ({"results": "chart/Chart.yaml/x"}, "Cannot be written"),
    ],
)
def test_bad_input(attempt, inputs, message):
    result = attempt(**inputs)
    assert (result.code, result.verdict) == (1, "failed") and message in result.reason


def test_a_broken_profile_names_its_file_and_field(attempt):
    path = Path("kwok/profiles/gke/h100.yaml")
    path.write_text(path.read_text().replace("1872Gi", "1872 GB"))
    result = attempt()
    assert result.code == 1
    assert result.reason.startswith("kwok/profiles/gke/h100.yaml:22: spec.resources.memory is '1872 GB'")


def test_an_unmapped_recipe_that_was_named_fails(attempt):
    result = attempt(recipe="eks,b200-gke-training")
    assert (result.code, result.verdict, result.value("failed")) == (1, "unmapped", ["b200-gke-training"])
    assert {name: each["verdict"] for name, each in results("kwok-results").items()} == {
        "b200-gke-training@helm": "unmapped"
    }


def test_a_run_that_skips_everything_fails(attempt):
    Path("none").mkdir()
    result = attempt(profiles="none")
    assert (result.code, len(result.value("skipped"))) == (1, 6) and "Nothing was tested" in result.reason


def read(*places):
    return manifests.read(places, tools=None)


def test_folders_are_read_whole(job):
    write("common.yaml", pod("a"))
    write("eks/flux/deep/b.YML", pod("b"))
    write(
        "eks/flux/c.json",
        '{\n\t"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "c"}, "a": "\\ud83d\\ude00"}',
    )
    write("eks/flux/notes.txt", "not a manifest")
    assert [each.body["metadata"]["name"] for each in read("common.yaml", "eks/flux")] == [
        "c",
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "# Nothing.\n", "flux: It holds no objects"),
        ("a.yaml", "replicas: 2\n", "a.yaml:1: apiVersion is missing"),
        ("a.yaml", "apiVersion: v1\nkind: Pod\n", "metadata.name is missing"),
        ("a.yaml", "- a\n", "Expected a Kubernetes object, not a list"),
        ("Chart.yaml", "name: x\n", "This is a Helm chart"),
    ],
)
def test_what_is_not_a_manifest_is_named(job, name, text, message):
    write(f"flux/{name}", text)
    with pytest.raises(Failed) as caught:
        read("flux")
    assert message in str(caught.value)


def test_a_damaged_manifest_is_read_or_refused_and_never_crashes(job):
    chance, text, refused = random.Random(3), (EXAMPLE / "manifests/trainer.yaml").read_text(), 0
    for _ in range(300):
        at = chance.randrange(len(text))
        write(
            "a.yaml",
            text[:at] + chance.choice([": ", "[", "\n", " .inf\n", "- ", " 1\n", ""]) + text[at + 5 :],
        )
        try:
            assert all(each.body["kind"] for each in read("a.yaml"))
        except Failed:
            refused += 1
    assert 0 < refused < 300


def test_junit_stays_well_formed_whatever_a_command_prints():
    report = junit.render([Result(Pair("a<b", "helm"), "failed", "\x1b[31m]]> & \udcff")], [])
    case = ElementTree.fromstring(report).find("testsuite/testcase")
    assert (case.get("name"), case.find("failure").text) == ("a<b", "?[31m]]> & ?")


def json_stream(count):
    return "\n".join(json.dumps(pod(f"pod-{number}"), indent=1) for number in range(count))


def test_a_json_stream_takes_memory_in_proportion_to_its_size():
    peaks = []
    for count in (200, 1600):
        data = json_stream(count).encode()
        tracemalloc.start()
        found = kubeyaml.parse_as_kubectl(data, "all.json")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(found) == count
    assert peaks[1] < 10 * peaks[0]


def test_a_fault_in_a_json_stream_has_its_line(tmp_path):
    sound = json_stream(3)
    (tmp_path / "all.json").write_text(f'{sound}{{}}\n\t{{"apiVersion": "v1"}}')
    with pytest.raises(Failed, match="kind is missing") as fault:
        manifests.read([str(tmp_path / "all.json")], None)
    assert fault.value.line == sound.count("\n") + 2
