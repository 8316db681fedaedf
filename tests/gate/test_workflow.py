"""The reusable workflow under act, called from another repository as its users call it."""

import shutil

import pytest
import yaml

from steadyci import commands
from tests.support import ROOT, kwok_workflow
from tests.support.act import REF, SUITE
from tests.support.cluster import started, write
from tests.support.git import commit

CALLER = kwok_workflow.EXAMPLE.read_text()
WORKFLOW = yaml.safe_load((ROOT / kwok_workflow.WORKFLOW).read_text())


@pytest.fixture
def host(act):
    return kwok_workflow.prepare(act)


def failed_steps(run, job):
    return {name for name, result in run.steps(job) if result == "failure"}


def test_a_pull_request_is_green_after_tiers_1_and_2(act, host):
    caller = CALLER + "      deploy-paths: chart\n"
    (act.repo / ".github/workflows/test.yml").write_text(caller)
    base = commit(act.repo)
    with (act.repo / "recipes/overlays/gb200-eks-training.yaml").open("a") as overlay:
        overlay.write("# An edit.\n")
    payload = {"number": 1, "pull_request": {"base": {"sha": base}, "head": {"sha": commit(act.repo)}}}
    run = act.run(caller, "pull_request", payload=payload)
    assert (run.code, host.gate(run)) == (0, "ok"), run.log
    assert host.results() == [
        ("tier1", "eks", "ok"),
        ("tier1", "gke", "ok"),
        ("tier2", "gb200-eks-training", "ok"),
    ]
    assert host.artifacts() == [
        "kwok-plan-1",
        "kwok-result-tier1-eks@helm-1",
        "kwok-result-tier1-gke@helm-1",
        "kwok-result-tier2-gb200-eks-training@helm-1",
    ]


def test_a_chart_needs_no_recipes_and_its_cases_are_planned_and_counted(act, host):
    for name in ("recipes", "kwok"):
        shutil.rmtree(act.repo / name)
    write(act.repo / "chart/ci/small-values.yaml", {"gpus": 1})
    caller = (
        CALLER.partition("      recipe:")[0] + "      chart: chart\n      hardware: eks/h100, eks/gb200\n"
    )
    run = act.run(
        caller + '      setup: echo "set up in $(basename "$0")"\n', "pull_request", payload={"number": 1}
    )
    assert (run.code, host.gate(run), run.printed("set up in ")) == (0, "ok", ["bash"]), run.log
    assert host.results() == [("tier1", f"eks/{name}:small-values.yaml", "ok") for name in ("gb200", "h100")]
    assert (
        host.artifacts() == ["kwok-plan-1", "kwok-result-tier1-batch0-1"]
        and "2 planned pairs passed" in run.log
    )


def test_the_workflow_tests_on_a_cluster_that_setup_provides_and_in_batches(act, host, tmp_path):
    caller = (
        CALLER.partition("      recipe:")[0] + "      manifests: manifests\n      kubeconfig: kind.yaml\n"
    )
    with started(tmp_path) as cluster:
        run = act.run(caller + f'      setup: cp {cluster.config} kind.yaml\n      max-jobs: "1"\n')
        assert (run.code, host.gate(run), cluster.get("nodes")) == (0, "ok", {}), run.log
    assert host.artifacts() == ["kwok-plan-1", "kwok-result-tier1-batch0-1"] and len(host.results()) == 2


def test_a_batch_that_never_reports_is_red_though_every_job_succeeds(act, host):
    host.lose("kwok-result-tier3-batch1-*")
    run = act.run(CALLER + '      batch-size: "3"\n', "schedule")
    assert (run.code, host.gate(run), failed_steps(run, "tier3")) == (1, "failed", set()), run.log
    assert host.results() == [("tier3", name, "ok") for name in ("eks", "gb200-eks-training", "gke")]
    assert "No result for 2 planned pairs: h100-eks-training (helm), h100-gke-training (helm)." in run.log


def test_it_is_red_when_classify_fails(act, host):
    (act.repo / "recipes/overlays/eks.yaml").write_text("spec: [")
    run = act.run(CALLER, "push", payload={"ref": "refs/heads/main"})
    assert (run.code, host.gate(run), host.artifacts()) == (1, "failed", []), run.log
    assert "Needed jobs did not succeed: classify (failure)." in run.log


def test_a_dispatch_of_an_unmapped_recipe_is_red(act, host):
    run = act.run(CALLER, inputs={"recipe": "b200-gke-training"})
    assert (run.code, host.gate(run)) == (1, "failed"), run.log
    assert "Recipe b200-gke-training: No profiles for b200 on gke" in run.log


def test_a_runner_that_hides_the_workflows_source_needs_it_as_inputs(act):
    host = kwok_workflow.prepare(act, job_context=False)
    run = act.run(CALLER)
    assert (run.code, host.gate(run)) == (1, None), run.log
    assert failed_steps(run, "classify") == failed_steps(run, "gate") == {"Require steadyci's source"}
    source = f"      steadyci-repository: {SUITE}\n      steadyci-ref: {REF}\n"
    run = act.run(CALLER + source, inputs={"recipe": "h100-gke-training"})
    assert (run.code, host.results()) == (0, [("tier1", "h100-gke-training", "ok")]), run.log


def test_the_caller_is_short_and_no_matrix_fails_fast():
    assert len([line for line in CALLER.splitlines() if not line.startswith("#")]) < 15
    assert [job["strategy"]["fail-fast"] for job in WORKFLOW["jobs"].values() if "strategy" in job] == [
        False
    ] * 3
    assert set(WORKFLOW["jobs"]["gate"]["needs"]) == set(WORKFLOW["jobs"]) - {"gate"}


def test_it_gives_our_actions_only_inputs_that_they_have():
    """No linter can check this, since the actions are not in `.steadyci` until the job runs."""
    steps = [
        s for job in WORKFLOW["jobs"].values() for s in job["steps"] if ".steadyci/" in s.get("uses", "")
    ]
    assert len(steps) == 5
    for step in steps:
        assert set(step["with"]) <= {each.name for each in commands.load(step["uses"].split("/")[-1]).inputs}
