"""A chart on named hardware, with no recipes: real Helm, and a real control plane."""

import base64
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from steadyci.core.clock import Clock
from steadyci.kwok import chart_metadata
from tests.standins.downloads import Downloads
from tests.standins.files import serving
from tests.standins.server import Remote
from tests.support import needs
from tests.support.brev import certificates
from tests.support.catalogue import Catalogue
from tests.support.cluster import (
    EXAMPLE,
    control_plane_programs,
    pod,
    processes_in,
    results,
    thing,
    workload,
    write,
)

PASSWORD = "correct-horse-battery"


@pytest.fixture
def chart(job, tmp_path):
    needs.program("helm")
    control_plane_programs()
    return shutil.copytree(EXAMPLE / "chart", tmp_path / "chart")


def small_chart(folder, *objects, **metadata):
    write(
        f"{folder}/Chart.yaml",
        {"apiVersion": "v2", "name": Path(folder).name, "version": "1.0.0", **metadata},
    )
    write(f"{folder}/templates/all.yaml", *objects)


def helm(*arguments):
    subprocess.run(["helm", *arguments], check=True, capture_output=True)


def test_each_values_file_on_each_hardware_is_a_case(job, chart):
    job.clock = Clock()
    write("chart/ci/one-values.yaml", {"gpus": 1})
    Path("chart/ci/eight-values.yaml").write_text("gpus: 8\r\n", encoding="utf-8-sig")
    secret = thing("Secret", "login", data={"word": base64.b64encode(PASSWORD.encode()).decode()})
    hook = workload("Job", "migrate")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    hook["spec"]["template"]["spec"]["containers"][0]["args"] = [f"--login={PASSWORD}"]
    write("chart/templates/more.yaml", secret, hook)
    result = job("kwok-test", chart="./chart", hardware="EKS/gb* eks/h100", settle=0.5)
    failed = "eks/gb200:eight-values.yaml"
    assert (result.code, result.value("failed")) == (1, [failed]), result.log
    assert result.value("passed") == [
        "eks/gb200:one-values.yaml",
        "eks/h100:eight-values.yaml",
        "eks/h100:one-values.yaml",
    ]
    grid = "| eks/gb200 | FAIL | pass |\n| eks/h100 | pass | pass |\n"
    assert "| Tested on | eight-values.yaml | one-values.yaml |" in result.summary
    assert re.search(f"(?s){re.escape(grid + chr(10) + failed)}.*Insufficient nvidia.com/gpu", result.summary)
    assert "Testing case 4 of 4." in result.log and "training/migrate-" in result.log
    (details,) = (path for path in Path("kwok-results").iterdir() if path.is_dir())
    saved = {path.stem: yaml.safe_load(path.read_text())["items"] for path in details.iterdir()}
    assert len(saved["nodes"]) == 6 and "FailedScheduling" in {each["reason"] for each in saved["events"]}
    assert "migrate-" in str(saved["pods"]) and "--login" not in str(saved) and PASSWORD not in str(saved)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"hardware": "eks/h10"}, "'eks/h10', which matches nothing. Did you mean 'eks/h100'? Use: aks/"),
        ({"hardware": "eks/h100, ibm/*"}, "'ibm/*', which matches nothing."),
        ({"hardware": ""}, "Nothing says which hardware to test on. Set hardware, such as"),
        ({"chart": ""}, "For a start, set chart to your chart's folder"),
        ({"chart": "."}, "Input chart is '.', which holds no Chart.yaml. The charts here: chart."),
        ({"values": "ci/*.yaml"}, "Input values names 'ci/*.yaml', which matches no file."),
        ({"chart": "", "run": "true", "values": "x"}, "Input values is for a chart."),
        ({"recipe": "eks"}, "Give only one of: hardware;"),
        ({"deployer": "flux"}, "Input chart does not depend on the deployer"),
        ({"profiles": "absent"}, "absent: There is no such folder of profiles."),
        (
            {"pairs": '{"recipe": "gke/h100", "deployer": "helm"}'},
            "Input pairs names gke/h100, which hardware",
        ),
    ],
)
def test_bad_input_fails_before_any_cluster_starts(job, chart, inputs, message):
    write("bin/etcd", "#!/bin/sh\nexit 1")
    Path("bin/etcd").chmod(0o755)
    given = {"chart": "chart", "hardware": "eks/h100", **inputs}
    result = job("kwok-test", env={"PATH": f"bin:{job.env['PATH']}"}, **given)
    assert result.code == 1 and message in result.reason


def test_the_users_own_profiles_come_before_ours(job, tmp_path):
    Catalogue(tmp_path).profile("eks", "h100")
    Catalogue(tmp_path).profile("eks", "tpu")
    assert "eks/tpu" in job("kwok-classify", hardware="*").value("testable")
    result = job("kwok-test", hardware="eks/h100", run="true")
    assert result.code == 1 and result.reason.startswith("kwok/profiles/eks/h100.yaml:1: spec is missing")


def test_a_script_and_a_path_learn_the_hardware(job, chart):
    job.clock = Clock()
    write("gke/h100.yaml", pod(gpus=1))
    script = 'echo "on $SERVICE and $ACCELERATOR as $RECIPE"; kubectl create -f gke'
    ran = job("kwok-test", hardware="eks/gb200", run=script)
    assert (ran.code, ran.value("passed")) == (
        0,
        ["eks/gb200"],
    ) and "on eks and gb200 as eks/gb200" in ran.log
    missing = job("kwok-test", hardware="oke/h200", manifests="{service}/{accelerator}.yaml")
    assert missing.code == 1 and missing.reason.startswith("oke/h200.yaml: oke/h200: Cannot be read")


@pytest.fixture
def repository(chart, tmp_path):
    """The chart `app` needs a local chart, which needs one from this repository."""
    small_chart("upstream/worker", pod("worker", gpus=1))
    helm("package", "upstream/worker", "--destination=served")
    with serving(tmp_path / "served") as server:
        helm("repo", "index", "served", f"--url={server.url}")
        remote = {"name": "worker", "version": "1.0.0", "repository": server.url}
        small_chart("charts/common", pod("common"), dependencies=[remote])
        local = {"name": "common", "version": "1.0.0", "repository": "file://../common"}
        small_chart("charts/app", pod("app"), dependencies=[local])
        yield server


def test_dependencies_are_fetched_once_and_the_users_files_stay_as_they_were(job, repository):
    job.clock = Clock()
    repository.statuses = [503]
    before = sorted(Path("charts").rglob("*"))
    result = job(
        "kwok-test", chart="charts/app", hardware="eks/h100,eks/h200", retry_delays="0", namespace="team"
    )
    assert (result.code, result.reason) == (0, "2 cases passed."), result.log
    assert "team/worker (1 GPU)" in result.log and sorted(Path("charts").rglob("*")) == before
    assert repository.paths.count("/worker-1.0.0.tgz") == 1


def test_a_dependency_that_is_vendored_under_another_name_is_not_fetched(job, repository):
    job.clock = Clock()
    write("charts/app/charts/other/Chart.yaml", {"apiVersion": "v2", "name": "other", "version": "1.0.0"})
    inputs = {"chart": "charts/app", "hardware": "eks/h100", "require_gpu_pod": False}
    assert job("kwok-test", **inputs).code == 0
    assert "/worker-1.0.0.tgz" in repository.paths

    repository.paths.clear()
    for dependency in chart_metadata.dependencies("charts/app"):
        metadata = {"apiVersion": "v2", "name": dependency.name, "version": "1.0.0"}
        write(f"charts/app/charts/our-{dependency.name}/Chart.yaml", metadata)
    job("kwok-test", **inputs)
    assert repository.paths == []


@pytest.mark.parametrize("chart_input", ["charts/app", "{url}/worker-1.0.0.tgz"])
@pytest.mark.parametrize(("status", "code", "verdict"), [(503, 75, "unavailable"), (404, 1, "failed")])
def test_a_repository_that_is_down_is_an_outage_and_a_missing_chart_is_not(
    job, repository, chart_input, status, code, verdict
):
    repository.statuses = [status] * 20
    result = job(
        "kwok-test", chart=chart_input.format(url=repository.url), hardware="eks/h100", retry_delays=1
    )
    assert (
        result.code == code
        and "Helm could not fetch the chart" in result.reason
        and str(status) in result.reason
    )
    assert [each["verdict"] for each in results("kwok-results").values()] == [verdict]


def test_a_certificate_that_helm_does_not_trust_is_no_outage(job, chart, tmp_path):
    with Remote(Downloads, tmp_path, tls=certificates(tmp_path)[1]) as server:
        result = job("kwok-test", chart=f"{server.url}/worker-1.0.0.tgz", hardware="eks/h100", retry_delays=1)
    assert result.code == 1 and "certificate signed by unknown authority" in result.reason


def test_keep_leaves_the_failed_cluster_up_until_ctrl_c(job, chart):
    write("big.yaml", {"gpus": 8})
    inputs = {"chart": "chart", "values": "big.yaml", "hardware": "eks/gb200,eks/h100", "settle": 0.5}
    process = job.start("kwok-test", "--keep", terminal=True, **inputs)
    try:
        command = next(line.decode() for line in process.stdout if line.startswith(b"  kubectl "))
        pods = subprocess.run(shlex.split(command), capture_output=True, text=True, env=job.env).stdout
        assert re.search(r"training-trainer-0 +0/1 +Pending", pods)
    finally:
        process.send_signal(signal.SIGINT)
        result = job.finish(process)
    assert result.code == 1 and "eks/gb200:big.yaml: StatefulSet" in result.stderr
    assert re.search(r"eks/h100 +pass", result.stdout) and not processes_in(job.env["RUNNER_TEMP"])
