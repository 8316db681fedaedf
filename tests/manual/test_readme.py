"""Each workflow in the README, pasted into an empty repository, with only its services replaced."""

import os
import re
import shutil
import time

import pytest
import yaml

from tests.standins.brev import KEY
from tests.standins.files import serving
from tests.standins.github import TOKEN
from tests.standins.github_world import REPOSITORY
from tests.support import ROOT, kwok_workflow, needs
from tests.support.brev import brev_addresses
from tests.support.charts import behind
from tests.support.clock import FakeClock
from tests.support.cloud_scenarios import server
from tests.support.cluster import write
from tests.support.docs import named, readme_workflows
from tests.support.git import commit
from tests.support.origins import Project
from tests.support.runners import exited, failing, unavailable

PASTED = readme_workflows()
KWOK = named("KWOK")


@pytest.fixture
def clock(tmp_path_factory):
    """Under act the commands read the real clock."""
    return FakeClock(tmp_path_factory.mktemp("clock") / "time", time.time() - 600)


def test_each_one_is_tried_below():
    assert list(PASTED) == ["Tests", "Rescue", "Chart", "GPU tests", "GPU rescue"]


def test_doctor_finds_nothing_in_them_together(job, tmp_path):
    root = tmp_path / "repository"
    (root / ".github/workflows").mkdir(parents=True)
    for text in PASTED.values():
        (root / text.partition("\n")[0].removeprefix("# ")).write_text(text)
    result = job("doctor", repository=str(root), strict="true")
    assert (result.code, result.value("findings")) == (0, []), result.log


def test_the_retried_download(act, downloads):
    downloads.fail("/files", 503, 1)
    text = PASTED["Tests"].replace("pytest", "demo") + '          retry-delays: "0"\n'
    env = {"PIP_INDEX_URL": f"{downloads.url}/simple", "PIP_NO_INDEX": "0", "PIP_RETRIES": "0"}
    env |= {"PIP_FIND_LINKS": "", "PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    run = act.run(text, "pull_request", payload={"number": 1}, env=env)
    assert run.code == 0 and "503" in run.log and "Successfully downloaded demo" in run.log, run.log


def test_the_gpu_job(act, brev, real_machines):
    mirror = "".join(f"          {name}: {value}\n" for name, value in real_machines.inputs.items())
    options = {"payload": {"number": 1}, "env": brev_addresses(brev), "secrets": {"BREV_API_KEY": KEY}}
    run = act.run(PASTED["GPU tests"] + mirror, "pull_request", **options)
    assert (run.code, run.printed("GPU 0: ")) == (0, ["NVIDIA L4 (UUID: GPU-10000000)"]), run.log
    assert (len(brev.made()), brev.alive()) == (1, [])


def test_the_rescue(act, brev, github, clock):
    kwok_workflow.serve(act, ".github/workflows/watch.yml")
    # The job would stay, in real time, to see the end of any re-run but the last.
    clock.advance(-3600)
    lost = github.add_run(failing(unavailable("brev-api"), attempts=2), workflow="gpu.yml")
    clock.advance(120)
    github.rerun(lost)
    github.add_run(failing([exited(1)]), workflow="gpu.yml")
    clock.set(time.time())
    env = {**brev_addresses(brev), "GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY}
    github.permissions = yaml.safe_load(PASTED["GPU rescue"])["jobs"]["rescue"]["permissions"]
    run = act.run(
        PASTED["GPU rescue"], "schedule", env=env, secrets={"GITHUB_TOKEN": TOKEN, "BREV_API_KEY": KEY}
    )
    assert (run.code, [each.run_id for each in github.reruns()]) == (0, [lost]), run.log
    assert brev.routes() == ["organizations", "list", "organizations"]  # The sweep, and then the probe.


def test_a_pull_request_is_told_which_failure_is_its_own(act, job, github, clock):
    host = kwok_workflow.serve(act, ".github/workflows/watch.yml")
    project = Project(job, github)
    clock.advance(-3600)
    project.push(workflow="gpu.yml")
    project.push("test_old", workflow="gpu.yml")
    github.permissions = yaml.safe_load(PASTED["GPU rescue"])["jobs"]["rescue"]["permissions"]
    env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY}
    options = {"env": env, "secrets": {"GITHUB_TOKEN": TOKEN}}
    run = act.run(PASTED["GPU rescue"], "schedule", **options)
    assert run.code == 0 and len(list(host.folder.glob("cache/*"))) == 1, run.log
    run_id, read = (
        project.run("test_old", "test_new", workflow="gpu.yml", fork="someone"),
        len(github.requests),
    )
    about = {"id": run_id, "event": "pull_request", "conclusion": "failure", "head_branch": "mine"}
    run = act.run(
        PASTED["GPU rescue"],
        "workflow_run",
        payload={"action": "completed", "workflow_run": about},
        **options,
    )
    assert run.code == 0 and "repository" not in github.routes()[read:], run.log  # The history was restored.
    (comment,) = github.pull_comments(run_id)
    assert re.search(
        r"To fix in this change.*test._new.*Also fails on the base.*test._old", comment.body, re.DOTALL
    )
    assert len(list(host.folder.glob("cache/*"))) == 1


def test_the_chart_on_a_runner_that_has_only_python(act, tmp_path):
    shutil.copytree(ROOT / "examples/catalogue/chart", act.repo / "chart")
    for name in ("bash", "sh", "git", "cp", "tar"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / "python3").symlink_to(needs.installed("python-3.14/bin/python"))
    act.path = str(tmp_path)
    with serving(needs.installed("channel")) as channel:
        run = act.run(
            PASTED["Chart"],
            "pull_request",
            payload={"number": 1},
            env={"STEADYCI_CONDA_CHANNEL": channel.url},
        )
    assert run.code == 0 and re.search(r"ok: \d+ cases passed", run.log), run.log
    assert len(channel.paths) == 3


def test_a_pull_request_that_only_breaks_the_chart_is_red(act):
    host = kwok_workflow.prepare(act)
    (act.repo / ".github/workflows/test.yml").write_text(KWOK)
    base, values = commit(act.repo), act.repo / "chart/values.yaml"
    values.write_text(values.read_text().replace("gpus: 1", "gpus: 8"))
    payload = {"number": 1, "pull_request": {"base": {"sha": base}, "head": {"sha": commit(act.repo)}}}
    run = act.run(KWOK, "pull_request", payload=payload)
    assert (run.code, host.gate(run)) == (1, "failed"), run.log
    verdicts = {recipe: verdict for _, recipe, verdict in host.results()}
    assert verdicts.pop("gb200-eks-training") == "failed" and set(verdicts.values()) == {"ok"}


def test_a_wrong_indent_behind_a_new_switch_is_red_and_the_next_change_is_green(act):
    def pull_request(base, workflow):
        payload = {"number": 1, "pull_request": {"base": {"sha": base}, "head": {"sha": commit(act.repo)}}}
        return act.run(workflow, "pull_request", payload=payload)

    host = kwok_workflow.prepare(act)
    base = commit(act.repo)
    with open(act.repo / "chart/values.yaml", "a") as values:
        values.write("metrics: false\n")
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: metrics}\nspec:\nports: [{port: 80}]"
    (act.repo / "chart/templates/metrics.yaml").write_text(behind("metrics", service))
    run = pull_request(base, PASTED["Chart"])
    assert run.code == 1, run.log
    assert re.search(
        "chart/templates/metrics.yaml gives its Service the unknown field ports.*--set metrics=true", run.log
    )

    planned = KWOK.partition("      profiles:")[0] + "      chart: chart\n      hardware: eks/h100\n"
    run = pull_request(base, planned)
    assert (run.code, host.gate(run)) == (1, "failed"), run.log
    assert [result[1:] for result in host.results()] == [("chart:variants", "failed"), ("eks/h100", "ok")]

    merged = commit(act.repo)
    (act.repo / "README.md").write_text("Words.\n")
    run = pull_request(merged, PASTED["Chart"])
    assert run.code == 0, run.log
    assert "The base has 1 fault of this chart too" in run.log


def test_a_changed_selector_is_green_alone_and_red_as_an_upgrade(act):
    kwok_workflow.prepare(act)
    shutil.rmtree(act.repo / "chart/templates")
    (act.repo / "chart/values.yaml").unlink()
    write(act.repo / "chart/templates/app.yaml", server())
    base = commit(act.repo)
    changed = server()
    changed["spec"]["selector"]["matchLabels"]["version"] = "two"
    write(act.repo / "chart/templates/app.yaml", changed)
    payload = {"number": 1, "pull_request": {"base": {"sha": base}, "head": {"sha": commit(act.repo)}}}
    alone = PASTED["Chart"].replace(", gke/l4, aks/*", "")
    run = act.run(alone, "pull_request", payload=payload)
    assert run.code == 0 and "ok: 1 case passed." in run.log, run.log
    run = act.run(f"{alone}          upgrade-from: base\n", "pull_request", payload=payload)
    assert run.code == 1 and re.search("spec.selector: .* field is immutable", run.log), run.log
