"""run-rescue's `triage`, `rules`, `summary-jobs` and `comment`, and which run of several it repeats."""

from pathlib import Path

import pytest

from steadyci.github import marker
from steadyci.rescue import comments
from tests.standins.github import BOT
from tests.standins.github_world import Spec, Step
from tests.support import ROOT
from tests.support.logs import FAILED_TEST, PIP_503, losing_runner, printing, step_log
from tests.support.runners import HOUR, MINUTE, exited, failing, unavailable

RULES_FILE, RULES = ".github/steadyci-rules.yml", (ROOT / "tests/formats/rules-v1.yml").read_text()
LICENCE = "FlexNet Licensing error:-15,570"
SSH = unavailable("ssh")


@pytest.fixture
def repo(repo):
    repo.routes = ""
    return repo


def fail(repo, *specs, **options):
    run_id = repo.github.add_run(*specs, **options)
    repo.clock.advance(5 * MINUTE)
    return run_id


def only(result):
    assert result.code == 0, result.log
    (run,) = result.value("runs")
    return run["outcome"], run["why"], run["reason"]


def until_settled(repo, **inputs):
    for _ in range(6):
        result = repo.rescue(max_attempts=10, rerun_delays="1m", **inputs)
        repo.clock.advance(HOUR)
    return len(repo.github.reruns()), *only(result)[1:]


def test_a_log_counts_only_with_triage_and_its_evidence_is_shown(repo, github):
    fail(repo, printing(PIP_503))
    assert only(repo.rescue(dry_run=True))[:2] == ("left", "real-failure") and "log" not in github.routes()
    outcome, _, reason = only(repo.rescue(triage=True))
    assert (
        outcome == "rerun"
        and 'Job "test", step "Run": an outage of package-index, by the rule pip: ERROR' in reason
    )


@pytest.mark.parametrize(
    "other, said",
    [
        (printing(FAILED_TEST, name="unit"), f'Job "unit", step "Run": {FAILED_TEST}'),
        (failing([exited(1)], "unit"), 'Job "unit", step "Run": its log could not be read'),
        (
            Spec(
                "unit", conclusion="cancelled", annotations=[("error", "Timed out.")], log=step_log(PIP_503)
            ),
            'Job "unit", step "Run": ERROR',
        ),
    ],
)
def test_one_other_failure_keeps_the_run_red(repo, github, other, said):
    fail(repo, printing(PIP_503), other)
    _, why, reason = only(repo.rescue(triage=True))
    assert (why, github.reruns()) == ("real-failure", []) and said in reason


@pytest.mark.parametrize(
    "spec, reruns, why",
    [
        (printing(PIP_503, attempts=9), 2, "max-inferred"),
        (failing(unavailable("external", inferred=True), attempts=9), 2, "max-inferred"),
        (losing_runner(attempts=9), 1, "real-failure"),
        (failing(unavailable("machine", during_script=True), attempts=9), 1, "real-failure"),
    ],
)
def test_what_is_only_inferred_has_a_small_cap(repo, spec, reruns, why):
    fail(repo, spec)
    assert until_settled(repo, triage=True)[:2] == (reruns, why)


def test_a_runner_that_is_lost_after_another_outage_earns_a_rerun(repo, github):
    run_id = github.add_run(Spec(seconds=None))
    for annotations in (SSH, losing_runner().annotations):
        github.finish(run_id, "test", "failure", annotations)
        repo.clock.advance(HOUR)
        assert only(repo.rescue(triage=True))[0] == "rerun"


def test_rules_come_from_the_default_branch_and_never_from_the_checkout(repo, github):
    Path(".github").mkdir()
    Path(RULES_FILE).write_text(RULES)
    fail(repo, printing(LICENCE))
    assert only(repo.rescue(triage=True, dry_run=True))[0] == "left"
    github.files = {RULES_FILE: RULES}
    assert only(repo.rescue(triage=True))[0] == "rerun"


@pytest.mark.parametrize(
    "inputs, reason",
    [
        ({"triage": True, "rules": "absent.yml"}, "absent.yml: The default branch has no such file."),
        ({"triage": True, "rules": "./wrong.yml"}, "wrong.yml:2: rules must be a list"),
        (
            {"triage": True, "rules": "../x.yml"},
            "Input rules is '../x.yml': expected a path inside the repository",
        ),
        ({"rules": "wrong.yml"}, "The input rules has no effect without triage."),
    ],
)
def test_wrong_rules_fail_the_scan(repo, github, inputs, reason):
    github.files = {"wrong.yml": "version: 1\nrules: none"}
    result = repo.rescue(**inputs)
    assert result.code == 1 and result.reason.startswith(reason)


def test_a_slow_pattern_costs_only_the_run_that_set_it_off(repo, github, monkeypatch):
    monkeypatch.setattr("steadyci.triage.classify.matching.TIME_LIMIT", 0.2)
    github.files = {RULES_FILE: RULES.replace("'^Smoke", "'^(a+)+$|^Smoke")}
    outage, slow = fail(repo, printing(PIP_503)), fail(repo, printing("a" * 60 + "!"))
    result = repo.rescue(triage=True)
    assert (result.value("rerun"), result.value("left")) == (
        [outage],
        [slow],
    ) and "did not finish" in result.log


def test_a_summary_job_blocks_a_rerun_until_it_is_named(repo):
    fail(repo, failing(SSH), failing([exited(1)], "all-green (linux)", needs=("test",), always=True))
    reason = 'It has a failure that is not an outage. Job "all-green (linux)", step "Run".'
    assert only(repo.rescue(dry_run=True)) == ("left", "real-failure", reason)
    assert only(repo.rescue(summary_jobs="all-green"))[0] == "rerun"


def test_a_summary_job_that_fails_alone_is_a_real_failure(repo):
    fail(repo, Spec(), failing([exited(1)], "all-green"))
    assert only(repo.rescue(summary_jobs="all-*"))[:2] == ("left", "real-failure")


@pytest.mark.parametrize(
    "inputs", [{"summary_jobs": "Publish report"}, {"summary_jobs": "test"}, {"triage": True}]
)
def test_an_always_step_that_misses_its_report(repo, inputs):
    steps = (
        Step("Test", "failure", step_log(f"##[error]{SSH[0][1]}", code=75)),
        Step("Publish report", "failure", step_log("##[error]No report was found.", code=None)),
    )
    fail(repo, failing([*SSH, ("error", "No report was found.")], steps=steps))
    assert only(repo.rescue(dry_run=True))[2].endswith('Job "test", step "Publish report".')
    assert only(repo.rescue(**inputs))[0] == "rerun"


def test_naming_one_step_does_not_clear_another(repo):
    steps = (("Test", "failure"), ("Lint", "failure"), ("Publish report", "failure"))
    fail(repo, failing([*SSH, exited(1), exited(1)], steps=steps))
    assert only(repo.rescue(summary_jobs="Publish report"))[:2] == ("left", "real-failure")


@pytest.mark.parametrize("event", ["workflow_dispatch", "issue_comment"])
@pytest.mark.parametrize("main_moves", [True, False])
def test_each_requests_newest_run_is_repeated(repo, event, main_moves):
    ids = [
        fail(
            repo,
            failing(SSH),
            event=event,
            branch="main",
            title=f"Test PR {pull}",
            sha=f"{index * main_moves:040}",
        )
        for index, pull in enumerate([1, 1, 2, 3, 4, 5])
    ]
    result = repo.rescue()
    replaced = 1 if main_moves else 0  # Two requests on one commit may differ in their inputs.
    assert (sorted(result.value("rerun")), result.value("left")) == (ids[replaced:], ids[:replaced])


def test_a_nameless_request_gives_way_only_to_a_newer_commit_that_has_not_failed(repo):
    old, _, *failed = (
        fail(repo, spec, event="workflow_dispatch", branch="main")
        for spec in (failing(SSH), Spec(), failing(SSH), failing(SSH))
    )
    result = repo.rescue()
    assert (sorted(result.value("rerun")), result.value("left")) == (failed, [old])


def test_a_merge_queues_run_is_left(repo, github):
    fail(repo, failing(SSH), event="merge_group")
    assert (only(repo.rescue())[:2], github.reruns()) == (("left", "merge-queue"), [])


def test_a_failure_that_the_search_index_lacks_is_found(repo, github):
    github.unindexed = [fail(repo, failing(SSH))]
    assert only(repo.rescue())[0] == "rerun"


@pytest.fixture
def commenting(repo, github):
    github.permissions = {**github.permissions, "pull-requests": "write"}
    return lambda **inputs: repo.rescue(**{"comment": True, "triage": True, "rerun_delays": "30m", **inputs})


@pytest.mark.parametrize("fork", [None, "someone"])
def test_one_comment_is_edited_as_the_run_goes_on(repo, github, clock, commenting, fork):
    clock.set(clock.now() // HOUR * HOUR + HOUR)
    run_id = fail(repo, printing(PIP_503, name="@team <b>", attempts=9), failing(SSH, "gpu"), fork=fork)
    forged = marker.dump(comments.KIND, comments.VERSION, comments.Board())
    github.add_pull_comment(run_id, forged, "stranger")

    def after(seconds):
        clock.advance(seconds)
        assert commenting(max_attempts=2).code == 0
        theirs, ours = github.pull_comments(run_id)
        assert (theirs.body, ours.author) == (forged, BOT)
        return ours.body.partition("<!--")[0]

    waiting = after(0)
    assert "will run again by itself, at the first scan after" in waiting and ":31 UTC." in waiting
    assert '- Job "@&#8203;team \\<b\\>", step "Run": an outage of package-index' in waiting
    assert '- Job "gpu", step "Run": an outage of ssh: It is down.' in waiting
    assert after(MINUTE) == waiting and github.routes().count("comments") == 1
    assert "as attempt 2." in after(HOUR)
    assert "It will not run again by itself." in after(HOUR)


def test_two_workflows_share_the_comment_and_other_runs_get_none(repo, github, commenting):
    run_id = fail(repo, failing(SSH), branch="shared")
    fail(repo, failing(SSH), branch="shared", workflow="gpu.yml")
    broken = fail(repo, printing(FAILED_TEST))
    fail(repo, failing(SSH), event="schedule")
    assert commenting(workflows="ci.yml,gpu.yml", dry_run=True).code == 0 and github.writes() == []
    assert commenting(workflows="ci.yml,gpu.yml").code == 0
    (comment,) = github.pull_comments(run_id)
    assert "[ci.yml, attempt 1]" in comment.body and "[gpu.yml, attempt 1]" in comment.body
    assert github.pull_comments(broken) == [] and github.writes().count("comment") == 1


def test_without_the_permission_to_comment_the_run_is_still_repeated(repo, github):
    fail(repo, failing(SSH))
    result = repo.rescue(comment=True)
    assert (result.code, len(github.reruns())) == (
        1,
        1,
    ) and "lacks the permission `pull-requests: write`" in result.reason


def test_the_frozen_comment_opens_whole():
    board = marker.load(comments.KIND, 1, comments.Board, (ROOT / "tests/formats/comment-v1.md").read_text())
    assert board == comments.Board(
        {"ci.yml": comments.News(7, 1, "It waits.", ['Job "gpu": an outage of ssh'])}
    )


def test_notes_go_before_any_entry_when_the_state_is_full(repo, github):
    github.hourly_limit = 5000
    github.add_runs(130, printing("error: " + "é" * 200))
    repo.clock.advance(5 * MINUTE)
    assert len(repo.rescue(triage=True, request_budget=900).value("left")) == 130
    before = len(github.requests)
    assert len(repo.rescue(triage=True).value("left")) == 130 and "jobs" not in github.routes()[before:]
