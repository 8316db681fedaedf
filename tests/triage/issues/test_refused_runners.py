"""The issue of a runner that `gpu-check` keeps refusing."""

import pytest

from steadyci.github import marker
from steadyci.triage.issues import refused_runners
from tests.standins.github import BOT
from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.logs import step_log
from tests.support.origins import job_with
from tests.support.runners import exited


@pytest.fixture
def refusal(job, tmp_path_factory):
    """The job that the real gpu-check fails, on a runner with no driver."""
    empty = str(tmp_path_factory.mktemp("empty"))
    result = job("gpu-check", env={"RUNNER_NAME": "gpu-7", "PATH": empty})
    assert result.code == 75
    (error,) = [found for found in result.annotations() if found[0] == "error"]

    def on(runner="gpu-7"):
        log = step_log(f"##[error]{error[1]}", code=75)
        return Spec(conclusion="failure", annotations=(error[:3], exited(75)), log=log, runner=runner)

    return on


def states(github):
    return [issue.state for issue in github.issues]


def test_three_refusals_in_a_row_name_the_runner_until_it_works(project, github, scan, refusal):
    for _ in range(2):
        project.run(refusal())
    scan()
    assert states(github) == []
    project.run(refusal())
    assert scan().outputs["issue"] == "1"
    (issue,) = github.labelled("steadyci-runner")
    assert issue.title == "gpu-check refuses the runner gpu-7"
    assert "The runner gpu-7 cannot be used" in issue.body
    project.run(refusal())
    project.run(job_with(runner="gpu-8"), job_with(name="lint", runner="gpu-7"))
    scan()
    assert states(github) == ["open"]
    project.run(job_with("test_a", runner="gpu-7"))
    for _ in range(2):
        scan()
    assert states(github) == ["closed"]


def test_refusals_with_passes_between_them_or_on_several_runners_open_nothing(project, github, scan, refusal):
    for number in range(3):
        project.run(refusal())
        project.run(job_with(runner="gpu-7"))
        project.run(refusal(f"spot-{number}"))
    project.run(refusal())
    scan()
    assert states(github) == []


def test_a_runners_name_mentions_nobody(project, github, scan, refusal):
    for _ in range(3):
        project.run(refusal("@octocat"))
    scan()
    (issue,) = github.issues
    assert issue.title == "gpu-check refuses the runner @\u200boctocat"
    assert "@octocat" not in issue.body


def test_one_forks_word_is_not_enough(project, github, scan, refusal):
    for _ in range(3):
        project.run(refusal(), fork="someone")
    scan()
    assert states(github) == []


def test_an_issue_that_a_person_closed_stays_closed_until_the_runner_has_worked(
    project, github, scan, refusal
):
    def refuse():
        for _ in range(3):
            project.run(refusal())
        scan()

    refuse()
    github.edit_issue(1, state="closed")
    refuse()
    assert states(github) == ["closed"]
    project.run(job_with(runner="gpu-7"))
    refuse()
    assert states(github) == ["closed", "open"]


def test_an_issue_of_version_1_is_followed(project, github, scan):
    body = (ROOT / "tests/formats/runner-v1.md").read_text()
    stored = marker.load(refused_runners.KIND, 1, refused_runners.RefusedRunner, body)
    assert marker.dump(refused_runners.KIND, 1, stored) in body
    github.add_issue(labels=["steadyci-runner"], body=body, author=BOT)
    scan()
    assert states(github) == ["open"]
    project.run(job_with(runner="gpu-7"))
    scan()
    assert states(github) == ["closed"]
