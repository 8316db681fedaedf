"""`stay`, and the reusable workflow that events drive."""

import pytest
import yaml

from tests.standins.github_world import NOT_ACQUIRED, PICK, Spec
from tests.support import ROOT
from tests.support.expressions import fill
from tests.support.fleet_days import CI, start_run, watch_player
from tests.support.runners import FIRST, HOUR, MINUTE, SECOND, crowd, exited, failing, unavailable

BUILD_THEN_TEST = Spec("build", seconds=40 * MINUTE), Spec("test", FIRST, HOUR, needs=("build",))


def timed(repo, command, **inputs):
    """Return the result, and the minutes that it took."""
    began = repo.clock.now()
    result = command(**inputs)
    return result, (repo.clock.now() - began) / MINUTE


def test_with_nothing_to_wait_for_nobody_stays(repo, github, clock):
    github.add_run(Spec("test", FIRST, HOUR))
    github.add_run(failing([exited(1)]))
    github.add_run(Spec("approve", seconds=None), shows="waiting")
    clock.advance(2 * MINUTE)
    for command in (repo.watch, repo.rescue):
        result, minutes = timed(repo, command, stay="5h")
        assert result.code == 0 and minutes < 1


def test_the_watch_stays_for_a_job_that_is_still_to_be_queued_and_ends_for_the_canary(repo, github):
    github.fleet(FIRST, stalled=True)
    github.add_run(*BUILD_THEN_TEST)
    result, minutes = timed(repo, repo.watch, stay="5h")
    assert (result.value("canaries"), result.value("unfinished")) == ([[FIRST]], True) and 50 <= minutes < 51


@pytest.mark.parametrize(("gpu_jobs", "leaves_after"), [(0, 0), (1, 40), (2, 100)])
def test_earlier_runs_say_how_many_jobs_are_to_come(repo, github, clock, gpu_jobs, leaves_after):
    specs = [*BUILD_THEN_TEST, Spec("soak", FIRST, HOUR, needs=("test",))][: 1 + gpu_jobs]
    github.add_run(*specs)
    clock.advance(3 * HOUR)
    github.add_run(*specs)
    result, minutes = timed(repo, repo.watch, stay="5h")
    assert leaves_after <= minutes < leaves_after + 3 and result.value("unfinished") is False


def test_the_watch_does_not_stay_for_a_workflow_that_is_not_listed(repo, github):
    github.add_run(*BUILD_THEN_TEST, workflow="docs.yml")
    assert timed(repo, repo.watch, stay="5h", workflows="ci.yml")[1] == 0


def test_a_stay_keeps_to_its_limit_and_to_the_request_budget(repo, github):
    crowd(repo, 40, stalled=False)
    result, minutes = timed(repo, repo.watch, stay="30m")
    assert (
        25 <= minutes <= 30 and "The time in the input stay is up" in result.annotations("notice")[0].message
    )
    assert 150 <= result.value("requests") == len(github.requests) <= 30 * (6 + 2)


@pytest.mark.parametrize(("minutes", "code"), [(20, 0), (200, 75)])
def test_a_stay_outlasts_an_outage_of_github_or_reports_it(repo, github, clock, minutes, code):
    run_id = github.add_run(failing(unavailable("ssh")))
    repo.stall()
    for command in (repo.rescue, repo.watch):
        github.fail("*", 503, end=clock.now() + minutes * MINUTE)
        assert command(stay="1h", retry_delays="none").code == code
    assert ([act.run_id for act in github.reruns()], len(repo.incidents())) == (
        [run_id] * (not code),
        not code,
    )


def test_a_missing_permission_ends_a_stay_at_once(repo, github):
    github.permissions = {"issues": "write"}
    for command in (repo.watch, repo.rescue):
        result, minutes = timed(repo, command, stay="5h")
        assert (result.code, minutes) == (1, 0) and "lacks the permission `actions: read`" in result.reason


def test_the_rescue_follows_its_own_rerun_which_triggers_nothing(repo, github, clock):
    run_id = github.add_run(failing(unavailable("ssh"), attempts=2, seconds=20 * MINUTE))
    clock.advance(20 * MINUTE)
    result, minutes = timed(repo, repo.rescue, stay="5h")
    assert (result.value("rerun"), [act.attempt for act in github.reruns()]) == ([run_id], [1, 2])
    assert 2 + 20 + 45 <= minutes < 2 + 20 + 45 + 5


def test_the_rescue_leaves_a_long_rerun_to_the_schedule(repo, github, clock):
    run_id = github.add_run(failing(unavailable("ssh"), seconds=4 * HOUR))
    clock.advance(4 * HOUR + 10 * MINUTE)
    result, minutes = timed(repo, repo.rescue, stay="5h30m")
    assert result.value("rerun") == [run_id] and 30 <= minutes < 35


def test_the_rescue_does_not_stay_for_a_person_to_lift_a_merge_block(repo, github, clock):
    block = github.add_issue(labels=["merge blocking"])
    run_id = github.add_run(failing(unavailable("merge-block", label="merge blocking")))
    clock.advance(10 * MINUTE)
    result, minutes = timed(repo, repo.rescue, stay="5h30m")
    assert (result.code, result.value("rerun")) == (0, []) and minutes < 1
    github.edit_issue(block, state="closed")
    assert repo.rescue().value("rerun") == [run_id]


def test_the_rescue_does_not_end_between_a_cancel_and_its_rerun(repo, github):
    (run_id,) = repo.stall(1, Spec("test", FIRST), Spec("report", FIRST, always=True, needs=("test",)))
    repo.watch()
    assert repo.rescue(stay="1h", max_attempts=2).value("rerun") == [run_id]
    assert [act.what for act in github.acts] == ["cancel", "force-cancel", "rerun"]


def test_the_rescue_stays_for_a_run_that_picked_the_route_before_it_was_drained(repo, github):
    github.fleet(FIRST, stalled=True)
    run_id = github.add_run(*BUILD_THEN_TEST)
    repo.watch(drain=FIRST)
    assert repo.rescue(stay="1h", max_attempts=2).value("rerun") == [run_id]


def test_a_drain_that_a_staying_job_overwrote_is_made_again(repo, github):
    github.fail("issues", [("edit_body", 1, '<!-- steadyci-incident {"version":1} -->')], 1, skip=1)
    assert repo.watch(drain=FIRST, stay="5h").value("drained") == [FIRST]
    assert repo.select().outputs["label"] == SECOND


def test_a_staying_watch_holds_up_neither_a_drain_nor_the_rescue(repo, github, clock):
    player, start = watch_player(repo, None), clock.now()
    github.fleet(FIRST, size=1)
    start_run(repo, Spec("test", FIRST, 4 * HOUR))
    waiting = start_run(repo, Spec("test", PICK))
    failed = github.add_run(failing(unavailable("ssh"), seconds=10 * MINUTE), workflow=CI)
    player.at(start + HOUR, lambda: player.dispatch(drain=FIRST))
    player.play(start)
    times = {(act.run_id, act.what): (act.time - start) / MINUTE for act in github.acts}
    assert times[failed, "rerun-failed-jobs"] < 15 and 60 < times[waiting, "rerun"] < 64
    assert max(job.minutes for job in player.played if job.name == "watch") >= 60
    assert github.state(waiting)["jobs"]["test"]["labels"] == [SECOND]


def test_a_run_that_its_runner_cancelled_starts_the_rescue(repo, github, clock):
    player = watch_player(repo, None)
    github.fleet("scarce", stalled=True)
    run_id = github.add_run(Spec(labels="scarce"), workflow=CI)
    github.cancel(run_id, told=[NOT_ACQUIRED])
    player.at(clock.now() + MINUTE, github.revive, "scarce")
    player.play(clock.now())
    assert (github.state(run_id)["attempt"], github.state(run_id)["conclusion"]) == (2, "success")


def test_callers_with_other_workflows_share_no_concurrency_group():
    jobs = yaml.safe_load((ROOT / ".github/workflows/watch.yml").read_text())["jobs"].values()

    def groups(workflows):
        contexts = {"inputs": {"workflows": workflows, "drain": "", "restore": ""}, "github": {"run_id": 1}}
        return {fill(job["concurrency"], contexts) for job in jobs if "concurrency" in job}

    assert groups("a.yml") and groups("a.yml").isdisjoint(groups("b.yml"))


def test_a_second_stall_is_seen_after_the_watch_has_ended_for_a_canary(repo, github, clock):
    player, start = watch_player(repo, HOUR), clock.now()
    for label in (FIRST, SECOND):
        github.fleet(label, stalled=True)
    start_run(repo)
    player.at(start + 25 * MINUTE, github.revive, SECOND)
    player.play(start + 4 * HOUR)
    (issue,) = repo.incidents()
    assert f"{SECOND} is stalled" in issue.body and "Merges are blocked" in issue.body
    assert "merge blocking" not in issue.labels


@pytest.mark.parametrize("name", ["watch.yml", "kwok.yml"])
def test_no_checkout_is_sparse_because_that_stays_on_a_lasting_runner(name):
    jobs = yaml.safe_load((ROOT / ".github/workflows" / name).read_text())["jobs"]
    inputs = [name for job in jobs.values() for step in job["steps"] for name in step.get("with", {})]
    assert "persist-credentials" in inputs and "sparse-checkout" not in inputs
