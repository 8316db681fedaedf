"""The comment on a pull request, and `rerun-flaky`."""

import re

import pytest

from tests.standins.github import BOT
from tests.standins.github_world import REPOSITORY, Spec, Step
from tests.support import layouts
from tests.support.logs import PIP_503, printing, step_log
from tests.support.origins import job_with
from tests.support.runners import HOUR, MINUTE, failing, unavailable

RACE = "test_race - TimeoutError"


def comment_of(github, run_id):
    (ours,) = [each for each in github.pull_comments(run_id) if each.author == BOT]
    return ours.body


@pytest.mark.parametrize("fork", [None, "someone"])
def test_one_comment_leads_with_what_to_fix_and_is_edited_when_a_run_passes(project, github, fork):
    project.push(job_with("test_old"), job_with(name="unit"))
    run_id = project.run(job_with("test_old"), job_with("test_new", name="unit"), branch="mine", fork=fork)
    github.add_pull_comment(run_id, '<!-- steadyci-comment {"version":1} -->', "stranger")
    for _ in range(2):
        project.explain(run_id, comment=True)
    shown, _, folded = comment_of(github, run_id).partition("<details>")
    assert "1 failed job to fix, 1 failed job not caused by this change" in shown
    assert r"test\_new" in shown and r"test\_old" not in shown and r"test\_old" in folded
    assert project.job("triage", run_id=project.run(branch="mine", fork=fork), comment=True).code == 0
    assert "every run passed" in comment_of(github, run_id) and "test" not in comment_of(github, run_id)
    assert github.writes() == ["comment", "edit_comment"]


def test_it_says_whose_it_is_and_gives_each_reader_a_next_step(project, github):
    project.push(job_with("test_old"), job_with(name="unit"))
    run_id = project.run(job_with("test_old"), job_with("test_new", name="unit"))
    project.explain(run_id, comment=True)
    shown = re.sub("<details>.*?</details>", "", comment_of(github, run_id), flags=re.DOTALL)
    assert shown.startswith("### steadyci: ")
    assert re.search("Author: fix this.*Maintainers: fix the base", shown, re.DOTALL)


def test_a_job_links_to_its_failing_line_as_its_step_counts_it(project, github):
    """The page numbers a group's title and its lines, but not its end."""
    printed = step_log(
        "##[group]Collecting", "9 items", "##[endgroup]", "FAILED tests/a.py::test_a - OSError"
    )
    steps = Step("Install", "success", step_log("done", code=None)), Step("Test", "failure", printed)
    run_id = project.run(Spec(conclusion="failure", steps=steps))
    found = project.explain(run_id, comment=True, history="h.json")
    assert f"({found['url']}#step:2:6)" in comment_of(github, run_id)
    remembered = project.job("triage", pull_request=github.pull_of(run_id), history="h.json", terminal=True)
    assert f"{found['url']}#step:2:6" in remembered.log


@pytest.mark.parametrize("fork", [None, "someone"])
def test_a_run_on_a_copied_branch_belongs_to_the_pull_request_whose_head_it_tests(project, job, github, fork):
    ci = layouts.CopiedBranch(project)
    ci.test_tip()
    run_id = ci.propose("test_new", branch="mine", fork=fork)
    # The pull request's own event starts only a bot, whose run passes.
    project.run(branch="mine", fork=fork, sha=github.state(run_id)["sha"], workflow="label.yml")
    project.explain(run_id, comment=True)
    assert "1 failed job to fix" in comment_of(github, run_id)
    assert "1 failed job to fix" in job("triage", pull_request=github.pull_of(run_id)).log


def test_it_does_whatever_the_branch_is_called_and_only_for_that_commit(project, github):
    number = github.open_pull("mine", "b" * 40, fork="someone")
    project.explain(project.push("test_a", branch=f"pull-request/{number}"), comment=True)
    assert github.writes() == []
    run_id = project.push("test_a", branch="ci/try", sha="b" * 40)
    project.explain(run_id, comment=True)
    assert "1 failed job" in comment_of(github, run_id)


def test_the_rescue_tells_a_copys_pull_request_and_leaves_it_once_that_is_closed(
    project, repo, github, clock
):
    run_id = layouts.CopiedBranch(project).propose(failing(unavailable("ssh")), fork="someone")
    for number in range(100):  # It is no longer among the recent ones.
        clock.advance(1)
        github.open_pull(f"newer-{number}", "b" * 40)
    assert repo.rescue(routes="", comment=True, rerun_delays="30m").code == 0
    assert comment_of(github, run_id).startswith("### steadyci: An outage failed a check")
    github.close_pull(run_id)
    clock.advance(HOUR)
    assert repo.rescue(routes="").value("runs")[0]["why"] == "closed"


def test_a_base_that_has_been_fixed_is_not_folded_away(project, github):
    project.push("test_old")
    run_id = project.run("test_old")
    project.push()
    project.explain(run_id, comment=True)
    assert re.search("<details open>.*update your branch", comment_of(github, run_id), re.DOTALL)


def test_a_green_pull_request_and_the_base_get_no_comment(project, job, github):
    for run_id in (project.push("test_a"), project.run()):
        assert job("triage", run_id=run_id, comment=True).code == 0
    assert github.writes() == []


def test_the_terminal_prints_the_same_for_all_workflows_and_writes_nothing(project, job, github):
    project.push("test_old")
    run_id = project.run("test_old", "test_new", branch="mine", sha="b" * 40)
    project.run(printing(PIP_503), branch="mine", sha="b" * 40, workflow="docs.yml")
    address = f"https://github.com/{REPOSITORY}/pull/{github.pull_of(run_id)}/files"
    result = job("triage", pull_request=address, terminal=True)
    order = ["To fix in this change", "::test_new", "Also fails on the base: ", "Outages", "docs.yml / test"]
    assert re.search(".*".join(order), result.log, re.DOTALL) and github.writes() == [], result.log


def test_a_survey_catches_up_with_a_rerun_that_triggered_nothing(project, job, github):
    project.push()
    run_id = project.run("test_a")
    project.explain(run_id, comment=True)
    project.rerun(run_id)
    assert job("triage", since="7d", comment=True).code == 0
    assert "every run passed" in comment_of(github, run_id)


def test_the_rescues_news_shares_the_comment(project, repo, github, clock):
    run_id = project.run(failing(unavailable("ssh"), log=step_log(PIP_503)))
    for _ in range(2):
        assert repo.rescue(routes="", comment=True, rerun_delays="30m").code == 0
        if not github.reruns():
            project.explain(run_id, comment=True)
        clock.advance(HOUR)
    assert re.search("not caused by this change.*It was started again", comment_of(github, run_id), re.DOTALL)


def test_a_logs_text_stays_text(project, github):
    secret = "ghp_" + "a1B2" * 9
    said = f"test_a - </code></details><img src=x> [a](https://evil.example) @team #1 {secret}"
    project.push(job_with(name="<img>\n<!-- steadyci-news -->"))
    run_id = project.run(job_with(said, name="<img>\n<!-- steadyci-news -->"))
    project.explain(run_id, comment=True)
    body = comment_of(github, run_id)
    assert "evil" in body and not re.search(rf"(?<!\\)(<img|</details|\[a\])|@team|#1|://evil|{secret}", body)
    assert body.count("\n<!-- steadyci-news -->") == 1


@pytest.mark.parametrize("budget, said", [(600, "has no room for"), (60, "could not be read in full")])
def test_200_failed_jobs_fit_the_budget_and_the_comment(project, job, github, budget, said):
    names = [f"test ({number})" for number in range(200)]
    project.push(*(job_with(name=name) for name in names))
    failures = [f"test_{letter * 99}" for letter in "abcdefg"]
    run_id = project.run(*(job_with(*failures, name=name) for name in names))
    result = job("triage", pull_request=github.pull_of(run_id), comment=True, request_budget=budget)
    assert result.code == 0 and github.spent <= budget and said in comment_of(github, run_id)


def reruns(repo, **inputs):
    for _ in range(3):
        result = repo.rescue(routes="", **{"rerun_flaky": True, "max_attempts": 9, **inputs})
        assert result.code == 0, result.log
        repo.clock.advance(50 * MINUTE)
    return [act.run_id for act in repo.github.reruns()]


def test_a_flaky_run_is_repeated_once_and_only_with_consent(project, repo, github):
    project.rerun(project.push(RACE))
    run_id = project.run(job_with(RACE, attempts=9), failing(unavailable("ssh"), "gpu"))
    assert repo.rescue(routes="", dry_run=True).value("left") == [run_id]
    assert reruns(repo, comment=True, history="h.json") == [run_id]
    assert "known to be flaky: tests/test" in comment_of(github, run_id)


@pytest.mark.parametrize(
    "jobs",
    [
        [RACE, "test_new"],
        [RACE, "test_old"],
        ["test_old"],
        [job_with(RACE), job_with("test_new", name="unit")],
    ],
)
def test_no_run_with_a_new_or_an_inherited_failure_is(project, repo, jobs):
    project.rerun(project.push(RACE))
    project.push("test_old")
    project.run(*jobs)
    assert reruns(repo) == []
