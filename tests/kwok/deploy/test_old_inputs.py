"""What an upgrade's old version gets of `base-values` and `set`, and what Helm's words mean."""

import os
from pathlib import Path

import pytest

from steadyci.core.clock import Clock, Deadline
from steadyci.core.retry import Policy
from steadyci.kwok import chart
from steadyci.kwok.deploy.helm import refusals, rendered, set_values
from steadyci.kwok.run import old_tree
from tests.support.cluster import write
from tests.support.git import commit


@pytest.mark.parametrize(
    ("pattern", "layers"),
    [
        ("env/*.yaml", ["deleted", "kept before", "made by a step", "renamed"]),
        ("env", ["deleted", "kept before", "made by a step", "renamed"]),
        ("env/kept.yaml", ["kept before"]),
        ("env/added.yaml", []),
        ("env/b-renamed.yaml", ["renamed"]),
        ("env/made.yaml", ["made by a step"]),
        ("../outside.yaml", ["outside"]),
    ],
)
def test_the_old_version_gets_the_old_commits_layers(tmp_path, monkeypatch, pattern, layers):
    write(tmp_path / "outside.yaml", "outside")
    monkeypatch.chdir(write(tmp_path / "repository/README", "").parent)
    write("env/deleted.yaml", "deleted")
    write("env/kept.yaml", "kept before")
    write("env/renamed.yaml", "renamed")
    base = commit(".")
    os.remove("env/deleted.yaml")
    os.rename("env/renamed.yaml", "env/b-renamed.yaml")
    write("env/kept.yaml", "kept now")
    write("env/added.yaml", "something new")
    commit(".")
    write("env/made.yaml", "made by a step")
    once = Policy([], Deadline(Clock(), 60), Clock(), print)
    tree = old_tree.export(base, str(tmp_path / "old"), "", {"PATH": os.environ["PATH"]}, once)
    found = chart.old_matches(pattern, "chart", ".", tree)
    assert [Path(path).read_text().strip() for path in found] == layers


@pytest.mark.parametrize(
    ("lines", "template", "earlier"),
    [
        (["tag=ci,replicas=1"], "{image: 'app1:<tag>', replicas: <replicas>}", {"tag": "ca"}),
        (["tag=1.2.1", "tag=1.2.3"], "{image: 'app:<tag>', label: '<tag>'}", {"tag": "1.2.1"}),
        (["steps[0].build=abc"], "{image: {tag: <steps[0].build>}}", {"steps[0].build": "aba"}),
        (["model=llama"], "{image: 'nim/<model>', selector: <model>}", {}),
        (["image.pullPolicy=Never"], "{image: app, imagePullPolicy: <image.pullPolicy>}", {}),
        (["image.tag=ci", "tag=a", "image.on=true"], "", {"image.tag": "ca"}),
    ],
)
def test_only_what_decides_an_image_differs_in_the_old_version(lines, template, earlier):
    def render(given):
        text = template
        for pair in reversed(",".join(given).split(",")):
            key, _, value = pair.partition("=")
            text = text.replace(f"<{key}>", value)
        return text and f"---\n# Source: app/templates/a.yaml\n{text}\n"

    assert set_values.earlier_images(lines, render) == earlier


@pytest.mark.parametrize(
    ("said", "is_cured"),
    [
        ('.spec.containers[name="a"].env: duplicate entries for key [name="A"]', True),
        (".spec.imagePullSecrets: element 0: associative list with keys may not have a null element", True),
        ('spec.a: Invalid value: "null": spec.a in body must be of type string: "null"', True),
        ('spec.a[0]: Invalid value: "null": spec.a[0] in body must be of type string: "null"', False),
        ("server-side apply failed for object a/ batch/v1, Kind=Job: resource name may not be empty", True),
        ('Apply failed with 2 conflicts: conflicts with "kubectl" using apps/v1:', True),
        ('.a: field not declared in schema .env: duplicate entries for key [name="A"]', False),
        ("server-side apply failed for object a/b apps/v1, Kind=Deployment: field is immutable", False),
    ],
)
def test_client_side_apply_is_offered_only_where_it_helps(said, is_cured):
    assert refusals.is_only_server_side(said, "upgrade") == is_cured


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("a: {b: 1, c: [{d: 1, 'd': 1}]}\na: 2", ["d", "a"]),
        ("a: [{b: 1}, {b: 1}]\nb: [c, c, c]\nc: c", []),
        ("on: 1\nyes: 2\ntrue: 3", []),
        ("a: &shared {b: 1}\nc: {<<: *shared, b: 2}", []),
    ],
)
def test_keys_written_twice(text, keys):
    assert rendered.keys_written_twice(rendered.Rendered("a.yaml", text)) == keys
