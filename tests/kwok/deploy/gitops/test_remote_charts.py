"""A chart in a Helm repository on loopback, through both controllers' objects."""

import subprocess

import pytest

from tests.standins.files import serving
from tests.standins.registry import serving_charts
from tests.support import needs
from tests.support.act import REF, SUITE
from tests.support.cluster import control_plane_programs, write
from tests.support.gitops import (
    TOO_BIG,
    Row,
    application,
    chart_from,
    release,
    run_rows,
    server,
    server_chart,
    source,
)


@pytest.fixture
def charts(tmp_path_factory):
    """Each version of its chart names its pods after itself."""
    folder = tmp_path_factory.mktemp("charts")
    helm, env = needs.program("helm"), {"HOME": str(folder)}
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        server_chart(f"{folder}/server", word=version.replace(".", "-"))
        write(folder / "server/large.yaml", {"gpus": 8, "replicas": 2, "word": "large"})
        subprocess.run([helm, "package", "server", f"--version={version}"], cwd=folder, env=env, check=True)
    subprocess.run([helm, "repo", "index", "."], cwd=folder, env=env, check=True)
    with serving(folder) as served:
        served.folder = folder
        yield served


def through_flux(url, values=None, settings=(), **chart):
    chart = chart_from("HelmRepository", "charts", **{"chart": "server", "version": "1.x", **chart})
    return [
        source("HelmRepository", "charts", url=url, **dict(settings)),
        release("flux", chart=chart, values=values),
    ]


def through_argo(url, **helm):
    return [application(None, "argo", repoURL=url, chart="server", targetRevision="1.0.0", helm=helm)]


def test_the_version_and_the_values_files_are_the_syncs(job, tmp_path, subtests, repository, charts):
    table = {
        "flux": Row(through_flux(charts.url), pods=("default/flux-1-1-0-",)),
        "flux-again": Row(through_flux(charts.url, {"replicas": 3}), ("3 pods",)),
        "flux-files": Row(
            through_flux(charts.url, valuesFiles=["large.yaml"]), pods=("default/flux-large-",)
        ),
        "argo": Row(through_argo(charts.url), pods=("default/argo-1-0-0-",)),
        "argo-files": Row(through_argo(charts.url, valueFiles=["large.yaml"]), pods=("default/argo-large-",)),
    }
    run_rows(job, tmp_path, subtests, table, "ok")
    assert charts.paths.count("/server-1.0.0.tgz") == 1


@pytest.mark.parametrize("objects", [through_flux, through_argo])
def test_an_outage_of_the_repository_is_unavailable(job, repository, charts, objects):
    write("app.yaml", *objects(charts.url))
    charts.statuses += [503] * 10
    result = job("kwok-test", manifests="app.yaml", hardware="eks/h100", retry_delays="0")
    assert result.code == 75, result.log


def test_a_login_that_only_the_controller_has_is_a_doubt(job, tmp_path, subtests, repository, charts):
    charts.statuses += [401] * 3
    flux = through_flux(charts.url, settings={"secretRef": {"name": "login"}})
    table = {
        "flux": Row([server(), *flux], ("wants a login",), ("HelmRelease/flux",)),
        "argo": Row([server(), *through_argo(charts.url)], ("wants a login",), ("Application/argo",)),
    }
    run_rows(job, tmp_path, subtests, table, "ok")
    table = {
        "no-login": Row(through_flux(charts.url), ("401",)),
        "no-version": Row(through_flux(charts.url, version="3.x"), ("HelmRelease default/flux", "3.x")),
    }
    run_rows(job, tmp_path, subtests, table, "failed")


def test_flux_pulls_a_chart_from_an_oci_registry(job, tmp_path, subtests, repository, charts):
    with serving_charts(charts.folder, "server") as address:

        def by_reference(**ref):
            artifact = source("OCIRepository", "server", url=f"{address}/server", insecure=True, ref=ref)
            return [artifact, release(chart=None, chartRef={"kind": "OCIRepository", "name": "server"})]

        table = {
            "tag": Row(by_reference(tag="2.0.0"), pods=("default/app-2-0-0-",)),
            "range": Row(by_reference(semver="<1.1.0"), pods=("default/app-1-0-0-",)),
            "listed": Row(
                through_flux(address, settings={"type": "oci", "insecure": True}),
                pods=("default/flux-1-1-0-",),
            ),
        }
        run_rows(job, tmp_path, subtests, table, "ok")


def test_a_scheduling_bug_in_the_values_is_red_under_act(act, charts):
    control_plane_programs()
    steps = ""
    for gpus in (8, 16):
        deploys = {
            "flux": through_flux(charts.url, {"gpus": gpus}),
            "argo": through_argo(charts.url, valuesObject={"gpus": gpus}),
        }
        for name, objects in deploys.items():
            write(act.repo / f"{name}-{gpus}.yaml", *objects)
            steps += f"""
      - name: {name}-{gpus}
        if: always()
        uses: {SUITE}/actions/kwok-test@{REF}
        with: {{manifests: {name}-{gpus}.yaml, hardware: eks/h100, results: results-{name}-{gpus}}}"""
    run = act.run(f"""
on: workflow_dispatch
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4{steps}
""")
    failed = {name for name, result in run.steps("test") if result == "failure"}
    assert failed - {"kwok-test"} == {"flux-16", "argo-16"}, run.log
    assert run.printed("ok: ") == ["1 case passed."] * 2
    assert run.code != 0
    assert TOO_BIG in run.log
