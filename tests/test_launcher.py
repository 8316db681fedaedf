"""The scripts on a Python that has none of our dependencies."""

import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support import ROOT, needs

SELECT = {"root": ROOT / "examples/catalogue", "recipe": "gke"}


@pytest.fixture
def bare(job):
    job.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=needs.installed("wheels"))
    return needs.installed("python-3.10/bin/python")


def private(job):
    return [path.name.partition("-")[0] for path in (job.folder / "temp/steadyci").glob("*")]


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_dependencies_are_installed_once_and_privately(job, bare, brev, tmp_path, version):
    python = needs.installed(f"python-{version}/bin/python")
    (tmp_path / "yaml.py").write_text("raise SystemExit('the workspace shadowed a module')")
    hostile = {"PIP_USER": "1", "PIP_REQUIRE_VIRTUALENV": "1", "PYTHONPATH": tmp_path}
    cold = job.script("kwok-select", "--json", python=python, env=hostile, **SELECT)
    assert (cold.code, cold.json["gpu_profile"], cold.files["GITHUB_PATH"]) == (0, "gke/h100.yaml", "")
    warm = job.script("brev-login", python=python, env={"PIP_FIND_LINKS": None})
    assert (warm.code, warm.stderr, private(job)) == (0, "", ["packages"])
    assert [path.name for path in tmp_path.iterdir()] == ["yaml.py"]
    assert subprocess.run([python, "-I", "-c", "import yaml"], capture_output=True).returncode == 1


def test_nothing_is_installed_when_nothing_is_missing(job):
    assert (job.script("kwok-select", **SELECT).code, private(job)) == (0, [])


def test_a_python_without_pip_uses_the_bundled_one(job, bare, tmp_path):
    subprocess.run([bare, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    assert job.script("kwok-select", python=tmp_path / "venv/bin/python", **SELECT).code == 0


def test_an_index_that_is_down_is_unavailable_and_leaves_nothing(job, bare):
    down = {"PIP_NO_INDEX": None, "PIP_FIND_LINKS": None, "PIP_INDEX_URL": "http://user:hunter2@127.0.0.1:9"}
    env = {**down, "PIP_RETRIES": "0", "PIP_CONFIG_FILE": "/dev/null"}
    result = job.script("kwok-select", python=bare, env=env, **SELECT)
    assert (result.code, private(job), result.printed("hunter2")) == (75, [], False)
    assert result.annotations("error")[0].title == "steadyci unavailable: download"


def test_a_wheel_that_was_tampered_with_is_refused(job, bare, tmp_path):
    wheels = shutil.copytree(needs.installed("wheels"), tmp_path / "wheels")
    with next(wheels.glob("backoff-*")).open("ab") as wheel:
        wheel.write(b"\0")
    env = {"PIP_FIND_LINKS": wheels, "PIP_CONFIG_FILE": "/dev/null"}
    result = job.script("kwok-select", python=bare, env=env, **SELECT)
    assert (result.code, private(job)) == (1, [])
    assert "does not match its pinned hash" in result.reason


@pytest.fixture
def gate_step(tmp_path):
    """Runs the gate action's own line, with only the programs that a test puts in `bin` on PATH."""
    (tmp_path / "bin").mkdir()
    action = ROOT / "actions/gate"
    (step,) = yaml.safe_load((action / "action.yml").read_text())["runs"]["steps"]
    env = {"PATH": tmp_path / "bin", "GITHUB_ACTION_PATH": action, "RUNNER_TEMP": tmp_path}
    env["STEADYCI_INPUT_NEEDS"] = '{"test": {"result": "success"}}'

    def run(programs, **more):
        for name, script in programs.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        command = [shutil.which("bash"), "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=env | more, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


NEW_PYTHON = f'exec {sys.executable} "$@"'
PRETEND = "import runpy, sys; sys.version_info = (3, 9); del sys.argv[:2]; runpy.run_path(sys.argv[0])"
OLD_PYTHON = f'exec {sys.executable} -I -c "{PRETEND}" "$@"'


@pytest.mark.parametrize("first", [{"python3": OLD_PYTHON, "python3.13": "exit 127"}, {}])
def test_a_newer_python_on_path_is_used(gate_step, first):
    code, said = gate_step({**first, "python3.11": NEW_PYTHON})
    assert code == 0
    assert "1 job met the rules." in said


@pytest.mark.parametrize(
    ("programs", "variables"),
    [
        ({}, {}),
        ({"python3": OLD_PYTHON}, {}),
        ({"python3": NEW_PYTHON}, {"STEADYCI_PYTHON": "/absent/python"}),
        ({"python3": OLD_PYTHON, "python3.11": NEW_PYTHON}, {"STEADYCI_PYTHON": "python3"}),
    ],
)
def test_without_a_fit_python_the_cure_is_named(gate_step, programs, variables):
    code, said = gate_step(programs, **variables)
    assert code == 1
    assert "steadyci needs Python 3.10 or later" in said
    assert "STEADYCI_PYTHON" in said


@pytest.fixture
def offline(job, bare):
    """Runs a command on a Python without our packages, while the index is down."""
    down = {"PIP_NO_INDEX": None, "PIP_FIND_LINKS": None, "PIP_INDEX_URL": "http://127.0.0.1:9"}
    env = {**down, "PIP_RETRIES": "0", "PIP_CONFIG_FILE": "/dev/null"}
    env |= {"GITHUB_TOKEN": "unused-token", "GITHUB_REPOSITORY": "example/caller"}
    return lambda command, **inputs: job.script(command, python=bare, env=env, **inputs)


def test_a_gate_needs_packages_only_to_look_for_a_block(offline):
    passed, failed = (f'{{"test": {{"result": "{result}"}}}}' for result in ("success", "failure"))
    assert offline("gate", needs=passed).reason == "1 job met the rules."
    assert offline("gate", needs=failed, block_label="sev").code == 1
    blocked = offline("gate", needs=passed, block_label="sev")
    assert (blocked.code, blocked.annotations("error")[0].title) == (75, "steadyci unavailable: download")


@pytest.mark.parametrize(
    ("text", "default", "labels"),
    [
        (None, "", ["self-hosted", "A100"]),
        (None, "h100", ["h100"]),
        ("version: 1\npools:\n  big: &both [a, b]", "b", ["b"]),
    ],
)
def test_runner_select_gives_its_default_without_packages(offline, tmp_path, text, default, labels):
    (tmp_path / "routes.yml").write_text(text or (ROOT / "tests/formats/runner-routes-v1.yml").read_text())
    result = offline("runner-select", pool="big", routes="routes.yml", default_route=default)
    assert (result.code, result.value("runs_on"), result.value("degraded")) == (0, labels, True)
    assert "pip could not install our dependencies" in result.annotations("warning")[0].message
