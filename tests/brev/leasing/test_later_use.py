"""`keep-on-failure`, and `brev-exec` by name."""

import pytest

from tests.standins.github_world import Spec

HOUR = 3600


@pytest.fixture
def run_id(job, github):
    found = github.add_run(Spec(seconds=None))
    job.env.update(GITHUB_RUN_ID=found, GITHUB_RUN_ATTEMPT="1")
    return found


@pytest.mark.parametrize("again", [False, True])
def test_a_failed_machine_is_kept_until_its_time_after_the_run_has_passed(
    brev_run, job, brev, github, clock, run_id, again
):
    result = brev_run(run="touch evidence; exit 3", keep_on_failure="2h")
    name = result.outputs["name"]
    assert (result.code, result.reason, brev.alive()) == (1, "The script exited with 3.", [name])
    assert (result.value("kept"), result.value("remaining"), result.value("deleted")) == ([name], [name], [])
    for text in (
        "for 2 h after this run ends",
        "about 3.18 USD, and at most 14.31",
        f"ssh {name}",
        f"--name {name}",
    ):
        assert text in result.annotations("notice")[0].message
    clock.advance(HOUR)
    github.finish(run_id, conclusion="failure")
    if again:
        github.rerun(run_id)
    clock.advance(2 * HOUR - 1)
    assert (job("brev-cleanup", sweep=True).value("kept"), brev.alive()) == ([name], [name])
    assert job("brev-exec", name=name, run="test -e evidence", terminal=True).code == 0
    clock.advance(2)
    assert (job("brev-cleanup", sweep=True).value("deleted"), brev.alive()) == ([name], [])


def test_a_sweep_that_cannot_ask_github_still_ends_it(brev_run, job, brev, clock):
    assert "until 2026-10-15 02:46 UTC" in brev_run(run="false", keep_on_failure="2h").summary
    clock.advance(9 * HOUR - 1)
    assert (job("brev-cleanup", sweep=True).code, len(brev.alive())) == (0, 1)
    clock.advance(1)
    assert (job("brev-cleanup", sweep=True).code, brev.alive()) == (0, [])


@pytest.mark.parametrize(("script", "code"), [("true", 0), ("echo state=lost >>~/.gpus; false", 75)])
def test_only_a_real_failure_keeps_the_machine(brev_run, brev, script, code):
    result = brev_run(run=script, keep_on_failure="2h")
    assert (result.code, brev.alive(), result.annotations("notice")) == (code, [], [])


def test_the_separate_steps_keep_it_too(provision, job, brev):
    held = provision(keep_on_failure="30m").outputs
    failed = job("brev-exec", lease_file=held["lease_file"], run="false")
    assert failed.code == 1 and "At 1.59 USD an hour" in failed.annotations("notice")[0].message
    cleanup = job("brev-cleanup", lease_file=held["lease_file"], name=held["name"])
    assert (cleanup.code, cleanup.value("kept"), brev.alive()) == (0, [held["name"]], [held["name"]])
    assert (job("brev-cleanup", name=held["name"]).code, brev.alive()) == (0, [])


def test_a_later_job_uses_the_machine_by_name(provision, job, brev, run_id):
    held = provision().outputs
    assert job("brev-exec", lease_file=held["lease_file"], run="touch built").code == 0
    later = {"name": held["name"], "run": "test -e built", "env": {"RUNNER_TEMP": job.folder / "other"}}
    assert job("brev-exec", **later).reason == "The script passed on g6.4xlarge."
    brev.vanish()
    gone = job("brev-exec", **later)
    assert gone.code == 75 and "has no running machine named" in gone.reason
    job.env["GITHUB_RUN_ATTEMPT"] = "2"
    again = job("brev-exec", **later)
    assert again.code == 1 and "re-run all jobs" in again.reason


def test_it_must_be_clear_which_machine_is_meant(provision, job, brev):
    first, second = provision().outputs, provision().outputs
    brev.requests = []
    for inputs, message in [
        ({}, "Input lease-file is required, unless name"),
        ({"name": "my-dev-box"}, "expected the output `name` of brev-provision"),
        ({"name": first["name"], "lease_file": second["lease_file"]}, "Keep one of them"),
    ]:
        result = job("brev-exec", run="true", **inputs)
        assert (result.code, brev.routes()) == (1, []) and message in result.reason
