"""Which run and which job stand for the base, in each way of arranging CI."""

import json
from pathlib import Path

import pytest

from steadyci.triage.history import records
from tests.standins.github_world import Spec
from tests.support import layouts
from tests.support.logs import step_log
from tests.support.origins import BAD_ARCHIVE, job_with
from tests.support.runners import DAY, HOUR

RACE = "test_race - TimeoutError"
USED = {
    layouts.SameWorkflow: "the run of 0000003 on main (",
    layouts.OtherWorkflow: "the run of 0000003 on main in main.yml (",
    layouts.MergeQueue: "the merge queue's run of 0000003 on main (",
    layouts.Nightly: "the nightly run of 0000003 on main in nightly.yml (",
    layouts.PullRequestsOnly: "the last run of pull request 9001, merged into main (",
    layouts.CopiedBranch: "the run of 0000003 on main in main.yml (",
    layouts.CopiedBranchAndNightly: "the nightly run of 0000003 on main in nightly.yml (",
}


def land(ci, *jobs, **options):
    ci.merge(ci.propose(*jobs, **options), *jobs)


def origins(project, run_id):
    return [job["origin"] for job in project.job("triage", run_id=run_id).value("jobs")]


@pytest.mark.parametrize("layout", USED)
def test_each_layout_has_a_base_and_says_which(project, layout):
    ci = layout(project)
    land(ci, "test_old")
    ci.night("test_old")
    inherited, own = (project.explain(ci.propose(test)) for test in ("test_old", "test_new"))
    assert (inherited["origin"], own["origin"]) == ("base", "change")
    assert USED[layout] in inherited["why"]
    assert USED[layout] in own["why"]


@pytest.mark.parametrize("layout", USED)
def test_a_failure_that_was_fixed_does_not_clear_its_return(project, layout):
    ci = layout(project)
    land(ci, "test_old")
    ci.night("test_old")
    land(ci)
    assert project.explain(ci.propose("test_old"))["origin"] == "change"


@pytest.mark.parametrize("layout", [layouts.PullRequestsOnly, layouts.CopiedBranchAndNightly])
def test_nor_does_it_when_an_outdated_red_run_is_merged_after_the_fix(project, layout):
    ci = layout(project)
    land(ci, "test_old")
    outdated = ci.propose("test_old")
    land(ci)
    ci.merge(outdated)
    found = project.explain(ci.propose("test_old"))
    assert found["origin"] == "unknown"
    assert "main may have been fixed since" in found["why"]


@pytest.mark.parametrize("passes, origin", [(1, "base"), (2, "unknown")])
def test_two_open_pull_requests_that_pass_suggest_a_fix_that_was_pushed(project, passes, origin):
    project.merge(project.run("test_old"))
    for _ in range(passes):
        project.run()
    assert project.origin("test_old") == origin


def test_a_fix_whose_merge_started_no_run_overtakes_the_bases_last_run(project):
    project.push("test_old")
    project.merge(project.run())
    assert project.origin("test_old") == "change"


def test_a_merged_pull_request_that_was_reverted_is_no_base(project):
    project.merge(project.run())
    project.merge(project.run("test_a", title="Add a cache"))
    project.merge(project.run(title='Revert "Add a cache"', workflow="docs.yml"))
    assert project.origin("test_a") == "change"


def test_a_merged_pull_requests_run_is_found_behind_a_full_page_of_newer_ones(project, github):
    project.merge(project.run("test_old"))
    github.add_runs(100, Spec(), event="workflow_dispatch", branch="other")
    assert project.origin("test_old") == "base"


def test_a_merge_queues_run_that_did_not_land_is_no_base(project):
    ci = layouts.MergeQueue(project)
    land(ci)
    thrown_out = ci.propose()
    branch = f"gh-readonly-queue/main/pr-{project.github.pull_of(thrown_out)}-{ci.tip}"
    project.run("test_a", event="merge_group", branch=branch)
    assert project.origin("test_a") == "change"


def test_the_kinds_of_base_have_an_order(project):
    ci = layouts.MergeQueue(project)
    pull = ci.propose()

    def used():
        return project.explain(project.run("test_a"))["why"]

    project.merge(pull)
    assert "the last run of pull request" in used()
    project.push(event="schedule", workflow="nightly.yml")
    assert "the nightly run" in used()
    land(ci)
    assert "the merge queue's run" in used()
    project.push(workflow="main.yml", sha="b" * 40)
    assert "the run of bbbbbbb on main in main.yml" in used()
    project.push(sha="d" * 40)
    assert "the run of ddddddd on main (" in used()


def test_another_workflows_job_of_that_name_on_other_hardware_is_no_base(project):
    project.push(job_with("test_a", labels="mi300"), workflow="rocm.yml")
    assert project.origin(job_with("test_a", labels="h100")) == "unknown"


def test_a_workflow_that_has_been_deleted_is_passed_over(project, github):
    old = project.push("test_a", workflow="main.yml")
    assert project.explain(project.run("test_a"), history="h.json")["origin"] == "base"
    github.delete_run(old)
    github.workflows = {"ci.yml": 1}
    assert project.explain(project.run("test_a"), history="h.json")["origin"] == "unknown"


@pytest.mark.parametrize("layout", [layouts.SameWorkflow, layouts.CopiedBranch])
def test_under_a_ruleset_for_every_branch_a_pull_requests_branch_is_not_its_own_base(project, github, layout):
    ci = layout(project)
    land(ci)
    for sha in ("1" * 40, "2" * 40):
        github.note_branch(sha, ci.tip)
        number = github.open_pull("mine", sha)
        branch = f"pull-request/{number}" if layout is layouts.CopiedBranch else "mine"
        github.protected = ["mine", branch]
        run_id = project.rerun(project.push(RACE, branch=branch, sha=sha))
    assert project.explain(run_id)["origin"] == "change"
    github.close_pull(run_id)
    assert project.explain(ci.propose(RACE))["origin"] == "change"


def test_nor_does_it_become_one_once_its_pull_request_is_closed(project, github):
    project.push(sha="b" * 40)
    github.protected, runs = ["mine"], []
    for sha in ("1" * 40, "2" * 40, "3" * 40):
        github.note_branch(sha, "b" * 40)
        github.open_pull("mine", sha)
        runs.append(project.push("test_a", branch="mine", sha=sha))
    github.close_pull(runs[-1])
    assert project.explain(runs[1])["origin"] == "change"


def test_nor_is_it_the_base_of_a_pull_request_that_is_stacked_on_it(project, github):
    ci = layouts.SameWorkflow(project)
    land(ci)
    github.protected = ["lower"]
    github.open_pull("lower", "1" * 40)
    project.push("test_a", branch="lower", sha="1" * 40)
    assert project.explain(ci.propose("test_a", base="lower"))["origin"] == "change"


def test_a_protected_branchs_flake_speaks_only_for_work_on_that_branch(project, github):
    github.protected = ["release"]
    project.push()
    project.rerun(project.push(RACE, branch="release"))
    assert project.origin(RACE, base="release") == "flaky"
    assert project.origin(RACE) == "change"


def twins(first, second, labels=("gpu", "gpu")):
    return [
        job_with(*first, name="first", shown_as="test", labels=labels[0]),
        job_with(*second, name="second", shown_as="test", labels=labels[1]),
    ]


@pytest.mark.parametrize("legs", [(["test_a"], []), ([], ["test_a"])])
def test_of_two_jobs_with_one_name_the_red_one_counts_until_it_passes(project, job, github, legs):
    run_id = project.run(*twins(*legs))
    assert len(job("triage", pull_request=github.pull_of(run_id)).value("jobs")) == 1
    github.rerun_job(run_id, "second" if legs[0] else "first")
    project.clock.advance(HOUR)
    (still_red,) = job("triage", pull_request=github.pull_of(run_id)).value("jobs")
    assert not still_red["passed_on_rerun"]
    project.rerun(run_id)
    assert job("triage", pull_request=github.pull_of(run_id)).value("jobs") == []


def test_one_of_them_is_not_cleared_by_the_others_base(project):
    project.push(*twins(["test_a"], []))
    assert origins(project, project.run(*twins(["test_a"], ["test_a"]))) == ["base", "change"]
    assert origins(project, project.run(*twins([], ["test_a"]))) == ["change"]


def test_their_labels_pair_them_before_their_order_does(project):
    project.push(*twins(["test_a"], [], labels=("h100", "l4")))
    assert origins(project, project.run(*twins(["test_a"], ["test_a"], ("l4", "h100")))) == ["change", "base"]


def test_the_other_ones_pass_shows_no_flake(project):
    project.push(*twins([RACE], []))
    project.push(*twins([], []))
    assert origins(project, project.run(*twins([RACE], []))) == ["change"]


@pytest.mark.parametrize(
    "names, origin",
    [
        (("test (1)", "test (2)"), "base"),
        (("test (h100, 0, 2)", "test (h100, 1, 2)"), "base"),
        (("test (shard 1 of 4)", "test (shard 3 of 4)"), "base"),
        (("test 1/2", "test 2/2"), "base"),
        (("test (a100, 1)", "test (h100, 2)"), "change"),
        (("test (a100)", "test (h100)"), "change"),
        (("test (80)", "test (90)"), "change"),
        (("test (11)", "test (12)"), "change"),
        (("test-1-gpu", "test-2-gpu"), "change"),
        (("test (shard 1, 2)", "test (shard 1, 8)"), "change"),
    ],
)
def test_a_test_may_move_to_another_shard_but_not_to_other_hardware(project, names, origin):
    one, other = names
    project.push(job_with("test_a", name=one), job_with(name=other))
    assert project.origin(job_with(name=one), job_with("test_a", name=other)) == origin


def test_legs_with_other_labels_are_no_shards(project):
    project.push(job_with("test_a", name="test (1)", labels="l4"), job_with(name="test (2)"))
    assert (
        project.origin(job_with(name="test (1)", labels="l4"), job_with("test_a", name="test (2)"))
        == "change"
    )


def test_a_test_that_still_fails_in_the_other_leg_has_not_moved(project):
    project.push(job_with("test_a", name="test (1)"), job_with(name="test (2)"))
    run_id = project.run(job_with("test_a", name="test (1)"), job_with("test_a", name="test (2)"))
    assert origins(project, run_id) == ["base", "change"]


def test_a_new_number_of_shards_gathers_tests_from_several(project):
    project.push(job_with("test_a", name="test (1/2)"), job_with("test_b", name="test (2/2)"))
    found = project.explain(project.run(job_with("test_a", "test_b", name="test (3/3)")))
    assert found["origin"] == "base"
    assert "in its shard test (2/2)" in found["why"]


@pytest.mark.parametrize(
    "results, origin",
    [("FPFP", "flaky"), ("PFFPPFP", "flaky"), ("FFFP", "change"), ("FSFP", "change"), ("FPOP", "change")],
)
@pytest.mark.parametrize("workflow", ["ci.yml", "main.yml"])
def test_a_failure_that_came_and_went_twice_on_the_base_is_flaky(project, results, origin, workflow):
    """F is the failure, O another one, P a pass, and S a run without the job."""
    jobs = {"F": job_with(RACE), "O": job_with("test_b"), "P": job_with(), "S": Spec("docs")}
    for result in results:
        project.push(jobs[result], workflow=workflow)
    assert project.origin(RACE) == origin


def test_a_commit_that_was_reverted_is_not_cleared_by_its_own_second_attempt(project):
    project.push()
    run_id = project.rerun(project.push(RACE, title="Add a cache"))
    project.push(title='Revert "Add a cache"')
    assert project.explain(run_id)["origin"] == "change"


@pytest.mark.parametrize("passes", ["at a re-run", "by turns"])
def test_a_flake_does_not_clear_the_same_check_with_a_far_worse_figure(project, passes):
    near, far = (f"test_score - assert {score} > 0.9" for score in (0.812, 0.012))
    for _ in range(2):
        run_id = project.push(near)
        project.rerun(run_id) if passes == "at a re-run" else project.push()
    assert project.origin(near) == "flaky"
    lines = (f"FAILED tests/test_a.py::{failure}" for failure in (near, far))
    both = step_log(*lines, "=== 1 failed, 9 passed in 1.2s ===")
    assert project.origin(job_with("x", log=both)) == "change"


def test_turns_count_only_lately_and_never_for_a_reverted_change(project, clock):
    for title in ("Add a cache", "Add a cache again"):
        project.push(RACE, title=title)
        project.push(title=f'Revert "{title}"')
    assert project.origin(RACE) == "change"
    for failures in ([RACE], [], [RACE], []):
        project.push(*failures)
    clock.advance(15 * DAY)
    assert project.origin(RACE) == "change"


@pytest.mark.parametrize("origin, legs", [("base", 1), ("change", 1), ("shared", 1), ("shared", 3)])
@pytest.mark.parametrize("layout", USED)
def test_with_a_warm_history_a_run_and_its_comment_cost_12_requests_and_4_a_job(
    project, layout, origin, legs
):
    def jobs(*failures, **options):
        return [job_with(*failures, name=f"test (gpu-{leg})", **options) for leg in range(legs)]

    ci = layout(project)
    on_base = jobs("test_old") if origin == "base" else jobs()
    land(ci, *on_base)
    ci.night(*on_base)
    land(ci, *on_base)
    for author in ("one", "two"):
        ci.propose(*jobs("x", log=step_log(*BAD_ARCHIVE)), author=author)
    assert project.job("triage", since="1d", workflows="ci.yml", history="h.json").code == 0
    red = {"base": on_base, "change": jobs("test_new"), "shared": jobs("x", log=step_log(*BAD_ARCHIVE))}
    result = project.job("triage", run_id=ci.propose(*red[origin]), history="h.json", comment=True)
    assert {job["origin"] for job in result.value("jobs")} == {origin}
    assert result.value("requests") <= 12 + 4 * legs


def test_two_commands_on_one_history_lose_nothing(project, clock):
    project.push()
    first = project.run("test_a")
    project.explain(first, history="h.json")
    slow = records.HistoryFile("h.json", pytest.fail)
    slow.history.landed["its own"] = clock.now()
    second = project.run("test_b")
    project.explain(second, history="h.json")
    slow.save(clock.now())
    stored = json.loads(Path("h.json").read_text())
    assert [bool(stored["runs"][str(run_id)]["jobs"][0]["logs"]) for run_id in (first, second)] == [
        True,
        True,
    ]
    assert "its own" in stored["landed"]


def test_a_later_version_that_was_saved_meanwhile_is_left_alone(job, clock):
    warnings = []
    slow = records.HistoryFile("h.json", warnings.append)
    Path("h.json").write_text('{"version":99}')
    slow.save(clock.now())
    assert Path("h.json").read_text() == '{"version":99}'
    assert "has version 99" in warnings[0]
