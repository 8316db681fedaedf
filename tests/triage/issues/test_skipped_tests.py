"""Green jobs that have begun to skip their tests, on a pull request and on the default branch."""

import json
import re
from pathlib import Path

import pytest

from steadyci.triage.history.records import HistoryFile
from steadyci.triage.logs.counts import Counts
from tests.support import ROOT
from tests.support.origins import green_with, job_with
from tests.support.runners import HOUR

FALLS = [
    ((412, 0), (37, 375), True),
    ((412, 3), (37, 4), True),  # A module that skips itself counts as one.
    ((40, 0), (35, 5), True),
    ((412, 3), (37, 3), False),  # They were deleted.
    ((50, 0), (45, 5), False),  # That is a tenth, and not over it.
    ((8, 0), (4, 4), False),
    ((412, 0), (412, 375), False),
]


def comment(project, run_id, **inputs):
    result = project.job("triage", run_id=run_id, comment=True, **inputs)
    assert result.code == 0, result.log
    bodies = [found.body for found in project.github.pull_comments(run_id)]
    return re.sub(r"\[(.*?)\]\(.*?\)", r"\1", "".join(bodies))


def shards(*counts):
    return [green_with(*pair, name=f"test (shard {number})") for number, pair in enumerate(counts, 1)]


@pytest.mark.parametrize(("before", "now", "is_fall"), FALLS)
def test_a_pull_request_is_told_of_a_fall(project, before, now, is_fall):
    project.push(green_with(*before))
    assert bool(comment(project, project.run(green_with(*now)))) == is_fall


def test_the_comment_says_so_first_and_takes_it_back(project):
    project.push(green_with(412), job_with(name="other"))
    run_id = project.run(green_with(37, 375), job_with("test_a", name="other"), branch="mine")
    text = comment(project, run_id)
    assert "1 green job skipped tests that pass on the base, 1 failed job to fix" in text.partition("\n")[0]
    assert text.index("412 tests passed on main, and 37 here; 375 were skipped.") < text.index("To fix")
    terminal = project.job("triage", pull_request=project.github.pull_of(run_id))
    assert "and 37 here; 375 were skipped." in terminal.log
    assert "skipped" not in comment(project, project.run(green_with(412), branch="mine"))


def test_tests_that_moved_to_another_shard_are_no_alarm(project):
    project.push(*shards((100, 0), (20, 30)))
    assert comment(project, project.run(*shards((20, 30), (100, 0)))) == ""
    assert "100 tests passed on main, and 20 here" in comment(
        project, project.run(*shards((20, 80), (20, 30)))
    )


def test_one_shard_among_many_that_skips_everything_is_an_alarm(project):
    project.push(*shards(*[(50, 0)] * 12))
    assert "and 0 here; 50 were" in comment(project, project.run(*shards((0, 50), *[(50, 0)] * 11)))


def test_slow_tests_that_every_pull_request_skips_are_no_alarm(project):
    project.merge(project.run(green_with(100, 300)))
    project.push(green_with(400), sha="f" * 40)
    assert comment(project, project.run(green_with(100, 300))) == ""
    assert "400 tests passed on main, and 0 here" in comment(project, project.run(green_with(0, 400)))


def test_a_fall_that_the_base_has_too_is_not_the_changes(project):
    project.push(green_with(412))
    project.push(green_with(37, 375))
    assert comment(project, project.run(green_with(37, 375))) == ""


def test_a_survey_remembers_counts_so_that_a_change_reads_only_its_own_tests(project, github):
    lint = green_with(0, name="lint")
    lint.passing_log = "All checks passed."
    project.push(green_with(412), lint)
    assert project.job("triage", since="1d", history="history.json").code == 0
    (run,) = json.loads(Path("history.json").read_text())["runs"].values()
    assert [job.get("tests") for job in run["jobs"]] == [[{"passed": 412}], None]
    run_id = project.run(green_with(37, 375), lint)
    github.requests = []
    assert "412 tests passed on main" in comment(project, run_id, history="history.json")
    assert github.routes().count("log") == 1


def test_a_history_with_counts_opens():
    history = HistoryFile(str(ROOT / "tests/formats/history-v1-counts.json"), pytest.fail).history
    (run,) = history.runs.values()
    assert [(job.is_counted, job.counts) for job in run.jobs] == [
        (True, Counts(37, 0, 375)),
        (True, Counts()),
    ]


@pytest.mark.parametrize(
    ("jobs", "budget", "said"),
    [(33, 600, "in 3 green jobs (.*): only the 30 longest"), (20, 25, "in every green job. .* budget of 25")],
)
def test_what_was_not_counted_is_said(project, jobs, budget, said):
    legs = [green_with(9, name=f"on gpu-{number}") for number in range(jobs)]
    text = comment(project, project.run(*legs, job_with("test_a")), request_budget=budget)
    assert re.search(f"Skipped tests were not looked for {said}", text)


def test_green_logs_leave_the_last_of_the_hourly_limit_to_failures(project, github):
    project.push(green_with(412), job_with(name="other"))
    run_id = project.run(green_with(37, 375), job_with("test_a", name="other"))
    github.hourly_limit = 350
    text = comment(project, run_id)
    assert "1 failed job to fix" in text
    assert "Skipped tests were not looked for in every green job. Stopped early: only" in text


def test_a_missing_log_is_said_and_is_no_fall(project):
    project.push(green_with(412))
    gone = green_with(0)
    gone.passing_log = None
    result = project.job("triage", pull_request=project.github.pull_of(project.run(gone)))
    assert "in 1 green job (ci.yml / test): a log is missing" in result.log


@pytest.mark.parametrize(("before", "now", "is_fall"), FALLS)
def test_a_fall_on_the_default_branch_opens_the_issue(project, github, scan, before, now, is_fall):
    project.push(green_with(*before))
    scan()
    project.push(green_with(*now))
    scan()
    assert len(github.issues) == is_fall


def test_the_issue_names_the_run_that_fell_and_closes_when_the_tests_run_again(project, github, scan):
    project.push(green_with(412))
    scan()
    runs = [project.push(green_with(412)) for _ in range(3)]
    runs += [project.push(green_with(37, 375, torch="2.9.0+cpu")) for _ in range(5)]
    scan()
    (issue,) = github.issues
    assert issue.title == "ci.yml skips its tests on main"
    assert "412 tests passed before, and 37 now; 375 were skipped." in issue.body
    assert re.search(rf"Last good: \[run {runs[2]}\].* First bad: \[run {runs[3]}\]", issue.body)
    assert "| pip torch | 2.9.0 | 2.9.0+cpu |" in issue.body
    project.clock.advance(48 * HOUR)
    silent = green_with(0)
    silent.passing_log = "The tests were not even started."
    for still_bad in (green_with(38, 375), silent):
        project.push(still_bad)
        scan()
        assert [(issue.state, issue.comments) for issue in github.issues] == [("open", [])]
    project.push(green_with(410, 2))
    scan()
    assert [issue.state for issue in github.issues] == ["closed"]


def test_a_green_job_whose_log_is_missing_does_not_close_it(project, github, scan):
    project.push(green_with(412))
    project.push(green_with(37, 375))
    scan()
    gone = green_with(412)
    gone.passing_log = None
    project.push(gone)
    assert "a log is missing" in scan().log
    assert [issue.state for issue in github.issues] == ["open"]


def test_a_fall_that_a_person_accepted_stays_closed(project, github, scan):
    project.push(green_with(412))
    project.push(green_with(300, 112))
    scan()
    github.edit_issue(1, state="closed")
    project.push(green_with(300, 112))
    scan()
    assert len(github.issues) == 1
    project.push(green_with(0, 412))
    scan()
    assert "300 tests passed before, and 0 now" in github.issues[1].body


def test_a_nightly_run_with_more_tests_and_a_slow_drift_open_nothing(project, github, scan):
    for counts in ((100, 300), (60, 300), (60, 301)):
        project.push(green_with(400), event="schedule")
        project.push(green_with(*counts))
        scan()
    assert github.issues == []
