"""The installed command, away from the checkout, on the oldest and the newest Python."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from steadyci import __version__
from tests.support import ROOT, needs
from tests.support.act import copy_suite
from tests.support.charts import behind
from tests.support.git import commit
from tests.support.machines import PROGRAMS, install


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    checkout = copy_suite(tmp_path_factory.mktemp("checkout"))
    commit(checkout)
    dist = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", dist], cwd=checkout, check=True
    )
    return {"wheel": next(dist.glob("*.whl")), "git": f"git+{checkout.as_uri()}"}


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}


@pytest.mark.parametrize(("kind", "version"), [("wheel", "3.10"), ("git", "3.14")])
def test_an_install_holds_the_data_that_each_part_needs(sources, tmp_path, kind, version):
    python, venv, empty = (
        needs.installed(f"python-{version}/bin/python"),
        tmp_path / "venv",
        tmp_path / "empty",
    )
    empty.mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(needs.installed("wheels"))}

    def run(*command):
        done = subprocess.run(command, cwd=empty, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(python, "-m", "venv", "--without-pip", venv)
    run(python, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", sources[kind])
    steadyci = venv / "bin/steadyci"
    assert run(steadyci, "--version") == f"steadyci {__version__}\n"
    (package,) = venv.glob("lib/*/site-packages/steadyci")
    workflows = {"doctor/workflows" / each for each in files(ROOT / ".github/workflows")}
    assert files(package) == files(ROOT / "scripts/steadyci") | workflows
    assert "run-rescue" in run(steadyci, "--help")  # Imports every command.
    (empty / "caller/.github/workflows").mkdir(parents=True)
    call = "{uses: o/steadyci/.github/workflows/kwok.yml@v1, with: {chart: c, hardware: eks/h100}}"
    (empty / "caller/.github/workflows/ci.yml").write_text(f"on: push\njobs: {{kwok: {call}}}")
    assert "`contents: read`, `issues: read`" in run(steadyci, "doctor", "--json", "--repository=caller")
    inputs = ("--root", needs.aicr(), "--profiles", "kwok/profiles,builtin")
    found = json.loads(run(steadyci, "kwok-classify", "--json", *inputs))
    assert (len(found["testable"]), len(found["unmapped"])) == (72, 15)

    (empty / "job.log").write_text("curl: (22) The requested URL returned error: 503\n")
    (judged,) = json.loads(run(steadyci, "triage", "--json", "--log", "job.log"))["jobs"]
    assert (judged["cause"], judged["rule"]) == ("outage", "curl")

    (empty / "job.log").write_text("FAILED test_a.py::test_sum - assert 3 == 4\n== 1 failed in 0.1s ==\n")
    (judged,) = json.loads(run(steadyci, "triage", "--json", "--log=job.log", "--base-log=job.log"))["jobs"]
    assert judged["origin"] == "base"

    install(tmp_path / "bin/nvidia-smi", (PROGRAMS / "nvidia-smi.sh").read_text())
    (tmp_path / ".gpus").write_text("state=fine count=2 model='NVIDIA L4'")
    env["PATH"] = f"{tmp_path / 'bin'}:{env['PATH']}"
    assert "ok: " in run(steadyci, "gpu-check", "--gpu=L4", "--gpu-count=2")

    shutil.copytree(ROOT / "examples/catalogue/chart", empty / "chart")
    pools = (
        "[{name: cpu, instance-type: m7i.xlarge, max: 2}, {name: gpu, instance-type: p5.48xlarge, max: 2}]"
    )
    (empty / "prod.yaml").write_text(f"version: 1\nservice: eks\npools: {pools}\n")
    assert "ok: 1 case passed" in run(steadyci, "kwok-test", "--chart", "chart", "--cluster", "prod.yaml")
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: metrics}\nspec:\nports: [{port: 80}]"
    (empty / "chart/templates/metrics.yaml").write_text(behind("metrics", service))
    tested = json.loads(run(steadyci, "kwok-test", "--json", "--chart", "chart", "--hardware", "gke/h100"))
    assert tested["passed"] == ["gke/h100"]
    assert "gives its Service the unknown field ports" in json.dumps(tested["doubts"])

    assert "ok: The script passed. 3 tests passed." in run(
        steadyci, "retry", "--", "echo", "3 passed in 0.10s"
    )
