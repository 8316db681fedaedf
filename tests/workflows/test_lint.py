"""Static checks of every action, and of every workflow in the repository and its docs."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from steadyci import commands
from tests.support import ROOT, needs
from tests.support.act import REF, SUITE, copy_suite
from tests.support.docs import blocks
from tests.support.git import git
from tools import generate

ACTIONS = sorted([*ROOT.glob("action.yml"), *ROOT.glob("actions/*/action.yml")])


def undefined_references(text):
    """actionlint and zizmor both miss a misspelt `inputs.x` or `steps.x` inside a composite action."""
    action = yaml.safe_load(text)
    outputs = {}
    for step in action["runs"]["steps"]:
        if "id" in step:
            name = re.search(r"scripts/(\w+)\.py", step["run"])[1].replace("_", "-")
            outputs[step["id"]] = {each.name for each in commands.load(name).all_outputs}
    wrong = [name for name in re.findall(r"\binputs\.([\w-]+)", text) if name not in action["inputs"]]
    for step, name in re.findall(r"\bsteps\.([\w-]+)(?:\.outputs\.([\w-]+))?", text):
        if step not in outputs or (name and name not in outputs[step]):
            wrong.append(f"{step}.{name}")
    return wrong


@pytest.mark.parametrize("path", ACTIONS, ids=lambda path: path.parent.name)
def test_an_action_uses_only_what_it_declares_and_pastes_nothing_into_a_shell(path):
    assert undefined_references(path.read_text()) == []
    for step in yaml.safe_load(path.read_text())["runs"]["steps"]:
        assert "${{" not in step["run"]
        assert re.fullmatch(r'source "\S+/find_python.sh"; exec "\$python" -I "\S+"', step["run"])


def test_a_misspelt_reference_is_caught():
    text = (ROOT / "actions/brev-login/action.yml").read_text()
    text = text.replace("inputs.org", "inputs.orgg").replace("outputs.org_id", "outputs.org")
    assert undefined_references(text) == ["orgg", "run.org"]


def test_actions_scripts_and_reference_pages_equal_the_declarations():
    expected = generate.shared()
    for name in commands.names():
        expected |= generate.generated(commands.load(name))
    found = [*ACTIONS, *ROOT.glob("scripts/*.py"), *ROOT.glob("docs/reference/*")]
    assert {str(path.relative_to(ROOT)): path.read_text() for path in found} == expected, (
        "run tools/generate.py"
    )


@pytest.fixture
def all_workflows(tmp_path):
    """A copy of the repository with the examples and the docs' workflows beside its own.

    Their `uses:` are made local, so that the linters check them against the real inputs and outputs.
    """
    copy_suite(tmp_path)
    git(tmp_path, "init", "--quiet")
    others = {f"example-{path.stem}": path.read_text() for path in ROOT.glob("examples/workflows/*.yml")}
    others |= {f"docs-{block.name}": block.text for block in blocks("yaml") if "jobs:" in block.text}
    for name, text in others.items():
        local = re.sub(rf"{SUITE}/?(\S*)@{REF}", r"./\1", text)
        (tmp_path / f".github/workflows/{name}.yml").write_text(local)
    shutil.rmtree(tmp_path / "examples")
    return tmp_path


def test_actionlint_accepts_every_workflow(all_workflows):
    done = subprocess.run([needs.program("actionlint")], cwd=all_workflows, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_zizmor_finds_nothing(all_workflows):
    command = [needs.program("zizmor"), "--offline", "--strict-collection", "--format=json", "."]
    done = subprocess.run(command, cwd=all_workflows, capture_output=True, text=True)
    found = [(each["ident"], each["locations"][0]["symbolic"]["key"]) for each in json.loads(done.stdout)]
    assert (done.returncode, found) == (0, []), done.stderr


def test_third_party_actions_are_pinned_by_commit(all_workflows):
    used = {
        name
        for path in all_workflows.glob(".github/workflows/*.yml")
        for name in re.findall(r"(?m)^[\s-]*uses: ([^.\s]\S*)", path.read_text())
    }
    assert used and [name for name in used if not re.search(r"@[0-9a-f]{40}$", name)] == []


def test_shell_scripts_pass_shellcheck():
    command = [needs.program("shellcheck"), "--external-sources", "check", ".ci/run", "tools/setup.sh"]
    command.append("scripts/find_python.sh")
    command += [*ROOT.glob("scripts/steadyci/**/*.sh"), *ROOT.glob("tests/standins/programs/*.sh")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
