"""The issue of a workflow that is broken on the default branch."""

import re

import pytest

from steadyci.github import marker
from steadyci.triage.issues import breakage
from tests.standins.github import BOT, TOKEN
from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.logs import PIP_503, printing
from tests.support.origins import BAD_ARCHIVE, green_with, job_with
from tests.support.runners import DAY, MINUTE

LABEL = "steadyci-broken"


def states(github):
    return [issue.state for issue in github.labelled(LABEL)]


def visible(github, index=-1):
    return marker.pattern(breakage.KIND).sub("", github.labelled(LABEL)[index].body).replace("\\", "")


def land(project, title, *jobs):
    """Merge a pull request that passed. Return the run of its merge."""
    proposed = project.run(title=title)
    sha = f"{proposed:07x}".ljust(40, "b")
    project.merge(proposed, sha)
    return project.push(*jobs, sha=sha)


def test_a_break_opens_one_issue_that_holds_what_a_person_needs_and_a_pass_closes_it(project, github, scan):
    good = project.push()
    assert scan().outputs["issue"] == ""
    land(project, "An outage strikes this one", printing(PIP_503))
    bad = land(project, "Use the new kernel", job_with("test_a", image="2.0"))
    heir = project.run("test_a", title="Reword a page")
    project.run("test_other", title="Break something else")
    assert scan().outputs["issue"] == "1"
    (issue,) = github.labelled(LABEL)
    text = visible(github)
    assert issue.title == "ci.yml is broken on main"
    assert "**New:** <code>FAILED tests/test_a.py::test_a - assert False</code>" in text
    assert re.search(rf"Last good: \[run {good}\].* First bad: \[run {bad}\]", text)
    assert re.search(
        r"\[2 commits\].*An outage strikes this one \(\[pull request.*Use the new kernel", text, re.S
    )
    assert "| runner image version | 1.0 | 2.0 |" in text
    assert f"Reword a page ([pull request {github.pull_of(heir)}]" in text.partition("inherit it")[2]
    assert "Break something else" not in text

    writes = github.writes()
    scan()
    assert github.writes() == writes
    project.push("test_a")
    scan()
    assert (states(github), github.labelled(LABEL)[0].comments) == (["open"], [])

    project.push()
    assert scan().outputs["issue"] == ""
    assert states(github) == ["closed"]
    assert "**Fixed.**" in visible(github)
    project.push("test_a")
    assert scan().outputs["issue"] == "2"


def test_versions_come_first_when_no_commit_changed(project, github, scan):
    project.push(event="schedule", sha="a" * 40)
    scan(run_id=project.push(job_with("test_a", image="2.0"), event="schedule", sha="a" * 40))
    assert re.search(r"No commit came between them.*\n\n\| Version.*\n.*\n\| runner image", visible(github))


def test_the_versions_of_several_jobs_are_listed(project, github, scan):
    project.push(job_with(), green_with(412, name="gpu"))
    project.push(job_with("test_a", image="2.0"), green_with(0, 412, name="gpu", torch="2.9.0+cpu"))
    scan()
    assert re.findall(r"(?m)^\| (runner image version|pip torch)", visible(github)) == [
        "runner image version",
        "pip torch",
    ]


def test_only_a_new_failure_gets_a_comment_and_its_own_range(project, github, scan):
    project.push()
    first = project.push("test_a - took 3 tries")
    scan()
    before = project.push("test_a - another message")
    second = project.push("test_a", "test_b", title="The second break")
    project.push("test_b", "test_a")
    scan()
    scan()
    (comment,) = github.labelled(LABEL)[0].comments
    assert "test\\_b" in comment.body
    assert "test\\_a -" not in comment.body
    assert re.search(
        rf"(?s)Last good: \[run {before}\].*First bad: \[run {second}\].*The second break", comment.body
    )
    assert "**New:** <code>FAILED tests/test_a.py::test_b" in visible(github)
    assert f"Since run {first}: <code>FAILED tests/test_a.py::test_a" in visible(github)


def test_a_run_that_failed_before_its_tests_is_not_the_last_good_one(project, github, scan):
    good = project.push()
    project.push(printing("a.cu(3): error: no kernel"), title="The guilty commit")
    project.push("test_a")
    scan()
    assert f"Last good: [run {good}]" in visible(github)
    assert "The guilty commit" in visible(github)


def test_a_long_break_that_is_found_late_still_has_the_guilty_commit(project, github, scan):
    project.push()
    project.push("test_a", title="The guilty commit")
    for _ in range(14):
        last = project.push("test_a")
    scan(run_id=last)
    assert "The guilty commit" in visible(github)


@pytest.mark.parametrize("proves_nothing", ["skipped", "absent", "cancelled", "outage", "re-run", "older"])
def test_it_stays_open_until_every_job_that_failed_has_passed(project, github, scan, proves_nothing):
    older = project.push(job_with(name="a"), job_with(name="b"))
    bad = project.push(
        job_with("test_a", name="a"), job_with("test_b", name="b", then=Spec("b", seconds=None))
    )
    scan()
    passing = job_with(name="a")
    if proves_nothing == "skipped":
        project.push(passing, printing(PIP_503, name="build"), Spec("b", needs=("build",)))
    elif proves_nothing == "absent":
        project.push(passing)
    elif proves_nothing == "cancelled":
        github.cancel(project.push(passing, Spec("b", seconds=None)))
        project.clock.advance(MINUTE)
    elif proves_nothing == "outage":
        project.push(passing, printing(PIP_503, name="b"))
    elif proves_nothing == "re-run":
        project.rerun(bad)
    else:
        github.rerun(older)
        project.clock.advance(3 * MINUTE)
    scan()
    assert states(github) == ["open"]
    project.push(job_with(name="b"), passing)
    scan()
    assert states(github) == ["closed"]


def test_a_re_run_that_passes_closes_it(project, github, scan):
    bad = project.push("test_a")
    scan()
    assert "No good run was found." in visible(github)
    project.rerun(bad)
    scan()
    assert states(github) == ["closed"]


def test_an_outage_a_known_flake_and_the_gate_behind_them_open_nothing(project, github, scan):
    def gate():
        return printing("Some jobs did not pass.", name="gate", needs=("test",), always=True, seconds=5)

    project.rerun(project.push("test_flaky"))
    for failing in (printing(PIP_503), job_with("test_flaky"), job_with("test_flaky")):
        project.push(failing, gate())
        scan()
    assert states(github) == []
    project.push(job_with("test_flaky", "test_a"), gate())
    scan()
    assert "test_a -" in visible(github)
    assert "test_flaky" not in visible(github)


def test_a_flake_is_known_behind_many_others(project, github, scan):
    for name in ["test_flaky", *["test_other"] * 15]:
        project.rerun(project.push(name))
    scan(run_id=project.push("test_flaky"))
    assert states(github) == []


def test_a_flake_is_known_behind_pages_of_passing_runs(project, github, scan):
    project.rerun(project.push("test_flaky"))
    for _ in range(210):
        project.push()
    scan(run_id=project.push("test_flaky"))
    assert states(github) == []


def test_a_known_flake_that_fails_every_time_is_a_break(project, github, scan):
    project.rerun(project.push("test_flaky"))
    for _ in range(4):
        project.push("test_flaky")
    scan()
    assert states(github) == []
    project.push("test_flaky")
    scan()
    assert states(github) == ["open"]


@pytest.mark.parametrize("confirmed_by", ["a second failure", "a day"])
def test_what_may_be_an_unknown_outage_must_be_confirmed(project, github, scan, confirmed_by):
    project.push()
    land(project, "It passed a moment ago", printing(*BAD_ARCHIVE))
    scan()
    assert states(github) == []
    if confirmed_by == "a day":
        project.clock.advance(DAY)
    else:
        project.push(printing(*BAD_ARCHIVE))
    scan()
    assert "It passed a moment ago" in visible(github)


@pytest.mark.parametrize(
    "options",
    [
        {"event": "pull_request"},
        {"event": "pull_request", "branch": "main", "fork": "someone"},
        {"event": "workflow_dispatch", "branch": "main"},
        {"event": "push", "branch": "release"},
    ],
)
def test_other_runs_neither_open_nor_close_it(project, github, scan, options):
    github.protected = ["release"]
    project.push()
    scan(run_id=project.run("test_a", **options))
    scan()
    assert states(github) == []
    project.push("test_a")
    scan()
    project.run(**options)
    scan()
    assert states(github) == ["open"]


def test_each_workflow_has_its_own_issue(project, github, scan):
    for workflow in ("ci.yml", "nightly.yml", "docs.yml"):
        project.push("test_a", workflow=workflow)
    scan(workflows="ci.yml, nightly.yml")
    project.push(workflow="ci.yml")
    scan(workflows="ci.yml, nightly.yml")
    assert {issue.title: issue.state for issue in github.issues} == {
        "ci.yml is broken on main": "closed",
        "nightly.yml is broken on main": "open",
    }


def test_a_job_that_fails_only_at_night_is_not_closed_by_each_push(project, github, scan):
    for _ in range(3):
        project.push("test_slow", event="schedule")
        scan()
        project.push()
        scan()
    assert states(github) == ["closed", "open"]
    project.push(event="schedule")
    scan()
    assert states(github) == ["closed", "closed"]


def test_a_workflow_that_cannot_start_is_broken(project, github, scan):
    project.push()
    github.fail_to_start(github.add_run(event="push", branch="main", title="Edit the workflow"))
    scan()
    assert re.search("(?s)No job started.*Edit the workflow", visible(github))
    project.push()
    scan()
    assert states(github) == ["closed"]


def test_peoples_text_title_and_labels_stay(project, github, scan):
    project.push("test_a")
    scan()
    body = f"I am on it.\r\n\r\n{github.issues[0].body}\r\n\r\nIt is the driver."
    github.edit_issue(1, body=body, title="Ours", labels=[LABEL, "urgent"])
    project.push("test_a", "test_b")
    github.fail("compare", [("edit_body", 1, f"{body} Surely.")], times=1)  # The scan has read the issue.
    scan()
    assert "test_b" in visible(github)
    project.push()
    scan()
    (issue,) = github.issues
    assert issue.body.startswith("I am on it.\r\n")
    assert "It is the driver. Surely." in issue.body
    assert (issue.title, issue.labels, issue.state) == ("Ours", [LABEL, "urgent"], "closed")


def test_an_issue_that_a_person_closed_stays_closed_for_that_failure(project, github, scan):
    project.push()
    project.push("test_a")
    scan()
    github.edit_issue(1, state="closed")
    project.push(printing(PIP_503, name="build"), Spec(needs=("build",)))
    project.push("test_a")
    scan()
    assert states(github) == ["closed"]
    project.push(job_with("test_a"), job_with("test_b", name="other"))
    scan()
    assert "test_a -" not in visible(github)
    project.push(job_with("test_a"), job_with(name="other"))
    scan()
    assert states(github) == ["closed", "closed"]
    project.push()
    project.push("test_a")
    scan()
    assert states(github) == ["closed", "closed", "open"]


def test_one_that_a_person_reopens_is_left_alone(project, github, scan):
    project.push("test_a")
    scan()
    project.push()
    scan()
    github.edit_issue(1, state="open")
    scan()
    assert states(github) == ["open"]


def test_nobody_is_mentioned_no_secret_is_written_and_text_stays_text(project, github, scan):
    nasty = "@octocat #12 <img src=x> --> <!-- /steadyci:status --> https://evil.example"
    project.push(job_with(name=nasty))
    secret = f"{TOKEN} password=hunter2hunter2"
    land(project, f"{secret} {nasty}", job_with(f"test_a - {nasty} {secret}", name=nasty, image=TOKEN))
    land(project, nasty, job_with(f"test_a - {nasty} {secret}", "test_b", name=nasty))
    project.run(job_with("test_a", name=nasty), title=nasty)
    scan()
    body = github.issues[0].body
    assert "| runner image version |" in body
    assert "inherit it" in body
    assert not re.search(r"@octocat|#12|[^\\]<img|https://evil", marker.pattern(breakage.KIND).sub("", body))
    assert "@" not in body.rpartition("\n")[2]
    assert body.count("<!-- /steadyci:status -->") == 1
    assert TOKEN not in body
    assert "hunter2" not in body


@pytest.mark.parametrize(("author", "issues"), [("stranger", 2), ("maintainer", 1)])
@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_marker_is_as_trustworthy_as_its_author(project, github, scan, author, issues, state):
    project.push("test_a")
    scan()
    github.edit_issue(1, author=author, state=state)
    scan()
    assert len(github.issues) == issues


def test_a_second_scan_in_the_same_moment_leaves_one_issue(project, github, scan):
    project.push("test_a")
    scan()
    other_scans = github.issues[0]
    github.issues = []
    opens = ("add_own_issue", other_scans.title, [LABEL], other_scans.body)
    github.fail("create_issue", [opens], times=1)
    assert scan().outputs["issue"] == "1"
    assert [(issue.state, issue.labels) for issue in github.issues] == [("open", [LABEL]), ("closed", [])]


def test_a_scan_with_an_old_list_does_not_open_what_a_newer_scan_closed(project, github, scan):
    project.push("test_a")
    scan()
    fixed = project.push()
    scan()
    github.unindexed = [fixed]
    scan()
    assert states(github) == ["closed"]


@pytest.mark.parametrize(("route", "how"), [("comment", "drop"), ("comment", 503), ("update_issue", 503)])
def test_a_scan_that_dies_between_its_writes_leaves_one_comment(project, github, scan, route, how):
    project.push("test_a")
    scan()
    project.push("test_a", "test_b")
    github.fail(route, how)
    assert "may be out of date" in scan().log
    github.recover()
    scan()
    assert len(github.issues[0].comments) == 1
    assert "test_b" in visible(github)


def test_a_lost_reply_is_not_taken_for_another_workflows_issue(project, github, scan):
    project.push("test_a", workflow="docs.yml")
    scan()
    project.push("test_a")
    github.fail("create_issue", "drop", times=1)
    assert scan().outputs["issue"] == "2"
    assert states(github) == ["open", "open"]


@pytest.mark.parametrize("route", ["jobs", "runs"])
def test_what_cannot_be_read_never_closes_it(project, github, scan, route):
    project.push("test_a")
    scan()
    fixed = project.push()
    github.fail(route, 503, skip=int(route == "jobs" and not scan.has_history))  # The red run is read first.
    result = scan(run_id=fixed) if route == "runs" else scan()
    assert re.search("may be out of date|Not every job of ci.yml", result.log)
    assert states(github) == ["open"]


def test_it_closes_although_no_request_is_left_to_count_tests(project, github, scan):
    project.push("test_a")
    scan()
    project.push()
    github.hourly_limit = 350
    assert scan().outputs["sampled"] == "true"
    assert states(github) == ["closed"]


def test_a_huge_break_fits_the_budget_and_the_issue_and_is_news_only_once(project, github, scan):
    def legs():
        many = [f"test_{number} - {'é' * 300}" for number in range(8)]
        return [job_with(*many, name=f"test ({number})") for number in range(64)]

    bad = project.push(*legs())
    assert scan(run_id=bad, request_budget=40).value("requests") <= 40
    assert states(github) == ["open"]
    scan()
    comments = len(github.issues[0].comments)
    project.push(*legs())
    scan()
    assert len(github.issues[0].comments) == comments
    assert "Its log has more." in visible(github)


def test_a_pull_requests_comment_links_to_the_issue(project, github, scan):
    project.push()
    project.push("test_a")
    scan()
    heir, guilty = project.run("test_a"), project.run("test_b")
    for run_id in (heir, guilty):
        scan(run_id=run_id, comment=True)
    assert "See [issue 1](https://github.com/example/caller/issues/1)." in github.pull_comments(heir)[0].body
    assert "issue 1" not in github.pull_comments(guilty)[0].body


def test_nothing_is_opened_without_the_input_and_a_missing_permission_is_named(project, github):
    project.push("test_a")
    assert project.job("triage", since="1d").code == 0
    assert github.writes() == []
    github.permissions = {**github.permissions, "issues": "read"}
    result = project.job("triage", since="1d", open_issue=True)
    assert result.code == 1
    assert "lacks the permission `issues: write`" in result.reason


def test_a_damaged_marker_is_named_and_a_later_version_is_left_alone(project, github, scan):
    project.push("test_a")
    github.add_issue(labels=[LABEL], body="Someone deleted it.", author=BOT)
    assert "issues/1 is missing" in scan().log
    github.edit_body(1, '<!-- steadyci-broken {"version":2} -->')
    result = project.job("triage", since="1d", open_issue=True)
    assert result.code == 1
    assert "Upgrade steadyci" in result.reason


def test_an_issue_of_version_1_is_followed(project, github, scan):
    body = (ROOT / "tests/formats/broken-v1.md").read_text()
    stored = marker.load(breakage.KIND, breakage.VERSION, breakage.Breakage, body)
    assert marker.dump(breakage.KIND, breakage.VERSION, stored) in body
    github.add_issue(labels=[LABEL], body=body, author=BOT)
    project.push(job_with(name="lint"), id=5000)
    scan()
    assert "test_a - assert False" in visible(github)
    project.push(job_with(), green_with(412, name="gpu"), id=5001)
    scan()
    assert states(github) == ["closed"]
