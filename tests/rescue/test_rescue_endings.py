"""Which step failed a job, and the ways in which a runner ends a job as cancelled."""

import pytest

from tests.standins.github_world import BY_A_PERSON, SHUT_DOWN, STOPPED, Spec, Step
from tests.support.logs import FAILED_TEST, action_log, step_log
from tests.support.runners import HOUR, MINUTE, exited, failing, unavailable

SSH = unavailable("ssh")
OURS = step_log(f"##[error]{SSH[0][1]}", code=75)
RESET = "Failed to CreateArtifact: Unable to make request: ECONNRESET"
UPLOAD = action_log(f"##[error]{RESET}")
TIMED_OUT = ("error", "The job has exceeded the maximum execution time of 1h0m0s", "")
FAIL_FAST = ("error", 'The strategy configuration was canceled because "test" failed', "")


@pytest.fixture
def outcome(repo):
    def scan(*specs, **inputs):
        if specs:
            repo.github.add_run(*specs)
        repo.clock.advance(5 * MINUTE)
        result = repo.rescue(routes="", **inputs)
        (run,) = result.value("runs")
        assert result.code == 0 and len(repo.github.reruns()) == (run["outcome"] == "rerun")
        return run["outcome"], run["why"]

    return scan


RERUN, REAL, CANCELLED = ("rerun", "timer"), ("left", "real-failure"), ("left", "cancelled")


@pytest.mark.parametrize(
    "allowed, failed, expected", [(UPLOAD, step_log("no"), REAL), (step_log("no"), UPLOAD, RERUN)]
)
def test_steps_that_start_in_one_second_are_told_apart(outcome, allowed, failed, expected):
    steps = (
        Step("Checkout", "success", action_log("Done."), 0),
        Step("Allowed", "success", allowed, 10.1),
        Step("Failed", "failure", failed, 10.3),
        Step("Complete job", "success", "Cleaning up orphan processes", 10.9),
    )
    assert outcome(failing([("error", RESET), exited(1)], steps=steps), triage=True) == expected


def test_an_action_that_talks_on_after_its_error_is_still_the_step_that_failed(outcome):
    tests = action_log(FAILED_TEST, "##[error]1 test failed", *["writing the report " * 9] * 30)
    steps = (Step("Test", "failure", tests), Step("Upload", "failure", UPLOAD))
    assert outcome(failing([("error", "1 test failed"), ("error", RESET)], steps=steps), triage=True) == REAL


@pytest.mark.parametrize("triage", [True, False])
def test_a_later_step_of_ours_that_failed_keeps_the_run_red(outcome, triage):
    said = "2 of 3 cases failed."
    steps = (Step("Rent", "failure", OURS), Step("Deploy", "failure", step_log(f"##[error]{said}")))
    assert outcome(failing([*SSH, ("error", said), exited(1)], steps=steps), triage=triage) == REAL


@pytest.mark.parametrize("conclusion, expected", [("success", RERUN), ("failure", REAL)])
def test_a_step_that_was_allowed_to_fail_does_not_hide_our_outage(outcome, conclusion, expected):
    steps = (Step("Lint", conclusion, step_log("style", code=3)), Step("Rent", "failure", OURS))
    assert outcome(failing([exited(3), *SSH], steps=steps)) == expected


def test_one_download_of_a_log_answers_both_questions_about_it(outcome, github):
    steps = (Step("Lint", "success", step_log("style", code=3)), Step("Rent", "failure", OURS))
    outcome(failing([exited(3), exited(4), *SSH], steps=steps), triage=True)
    assert len([request for request in github.requests if request.path.endswith("/logs")]) == 1


def test_a_job_that_no_runner_took_is_an_outage(outcome, github):
    github.fleet("ubuntu-latest", stalled=True)
    run_id = github.add_run(Spec())
    github.give_up(run_id)
    assert github.state(run_id)["conclusion"] == "failure" and outcome() == RERUN


def test_it_does_not_clear_another_jobs_failure(outcome, github):
    github.fleet("scarce", stalled=True)
    github.give_up(github.add_run(Spec(labels="scarce"), failing([exited(1)], "lint")))
    assert outcome(triage=True) == REAL


@pytest.mark.parametrize(
    "printed, triage, expected",
    [("epoch 3", True, RERUN), ("epoch 3", False, REAL), (FAILED_TEST, True, REAL)],
)
def test_a_reclaimed_runner_that_cancels_its_run_was_lost(outcome, github, printed, triage, expected):
    github.fleet("spot", loses_after=MINUTE, reclaims=True)
    assert outcome(Spec("test", "spot", HOUR, log=step_log(printed, code=None)), triage=triage) == expected
    assert github.reruns() or github.states()[0]["conclusion"] == "cancelled"


def test_so_was_one_that_cancels_only_its_job(outcome):
    lost = Spec(conclusion="cancelled", annotations=(SHUT_DOWN, STOPPED))
    sibling = Spec("other", conclusion="cancelled", annotations=(FAIL_FAST, STOPPED))
    assert outcome(lost, sibling, triage=True) == RERUN


@pytest.mark.parametrize(
    "told, expected",
    [
        ([STOPPED], CANCELLED),
        ([BY_A_PERSON, STOPPED], CANCELLED),
        ([BY_A_PERSON, SHUT_DOWN, STOPPED], CANCELLED),
        ([TIMED_OUT, SHUT_DOWN, STOPPED], REAL),
    ],
)
def test_no_other_cancel_is_taken_for_a_lost_runner(outcome, github, told, expected):
    log = "".join(f"##[error]{each[1]}\n" for each in told[1:])
    github.cancel(github.add_run(Spec(seconds=HOUR, log=step_log(code=None) + log)), told=told)
    assert outcome(triage=True) == expected


def test_a_person_who_cancels_a_run_after_its_outage_is_obeyed(outcome, github, clock):
    run_id = github.add_run(failing(SSH), Spec("slow", seconds=HOUR))
    clock.advance(2 * MINUTE)
    github.cancel(run_id)
    assert outcome(triage=True) == CANCELLED
