"""What other runs on GitHub say about a failure, and which of them may say it."""

import json
from pathlib import Path

import pytest

from steadyci.core import dataclass_json
from steadyci.triage.classify import rules_file
from steadyci.triage.classify.rules import Rule, builtin
from steadyci.triage.history import logs, records
from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.logs import PIP_503, printing, step_log
from tests.support.origins import job_with
from tests.support.runners import DAY, HOUR

RACE = "test_race - TimeoutError"


def test_a_failure_that_the_base_has_too_says_since_when_and_whether_it_is_fixed(project):
    project.push()
    project.push("test_a")
    project.push("test_a", "test_b")
    run_id = project.run("test_a", fork="someone")
    found = project.explain(run_id)
    assert found["origin"] == "base" and "the run of 0000003 on main (https://github.com/" in found["why"]
    assert "broken since 0000002 (" in found["why"] and found["why"].endswith("is not fixed yet.")
    project.push("test_b")
    why = project.explain(run_id)["why"]
    assert "fixed as of 0000005" in why and "update your branch, because a re-run" in why


def test_the_base_is_the_commit_that_was_tested(project):
    project.push("test_a")
    project.push()
    run_id = project.run("test_a")
    project.merge(run_id)
    project.push("test_a")
    assert project.explain(run_id)["origin"] == "change"


def test_only_the_newest_attempt_of_the_base_counts(project):
    project.rerun(project.push(job_with("x", log=step_log("a.c:1:1: error: no x"))))
    assert project.origin(job_with("x", log=step_log("a.c:1:1: error: no x"))) == "change"


@pytest.mark.parametrize("newest", [job_with(seconds=HOUR), printing(PIP_503)])
def test_an_older_failure_clears_only_once_the_next_result_agrees(project, newest):
    project.push("test_a")
    project.push(newest)
    run_id = project.run("test_a")
    assert project.explain(run_id)["origin"] == "unknown"
    project.push("test_a")
    assert project.explain(run_id)["origin"] == "base"


def test_a_run_that_did_not_need_the_job_leaves_its_last_result(project):
    project.push("test_a")
    project.push(Spec("docs"))
    assert project.origin("test_a") == "base"


@pytest.mark.parametrize(
    "options",
    [
        {"event": "workflow_dispatch"},
        {"event": "pull_request", "fork": "stranger"},
        {"event": "workflow_dispatch", "workflow": "other.yml"},
    ],
)
def test_only_the_branchs_own_runs_are_its_base(project, options):
    project.push("test_a", **options)
    found = project.explain(project.run("test_a"))
    assert found["origin"] == "unknown"
    assert found["why"].startswith("There is nothing to compare with, because ci.yml has no run on main or")


@pytest.mark.parametrize("protected, origin", [(["lower"], "base"), ([], "change")])
def test_a_branch_is_a_base_only_if_it_is_protected(project, github, protected, origin):
    github.protected, github.merge_bases = protected, {"c" * 40: "b" * 40}
    project.push(sha="b" * 40)
    project.push("test_a")
    project.push("test_a", branch="lower")
    assert project.origin("test_a", base="lower", sha="c" * 40) == origin


def test_a_push_to_a_branch_is_compared_with_where_it_left_the_base(project, github):
    github.merge_bases = {"c" * 40: "b" * 40}
    project.push("test_a", sha="b" * 40)
    project.push()
    assert project.origin("test_a", event="push", sha="c" * 40) == "base"


def test_a_nightly_that_breaks_with_no_commit_says_what_changed(project):
    project.push(event="schedule", sha="b" * 40)
    found = project.explain(project.push(job_with("test_a", image="2.0"), event="schedule", sha="b" * 40))
    assert found["changed"] == [{"what": "runner image version", "from": "1.0", "to": "2.0"}]


def flake_on_main(project):
    project.rerun(project.push(RACE))


def flake_in_two_nightlies(project):
    for failures in ([RACE], []):
        project.push(*failures, event="schedule", sha="b" * 40)


def flake_in_a_merged_pull(project, **options):
    project.merge(project.rerun(project.run(RACE, **options)))


@pytest.mark.parametrize("evidence", [flake_on_main, flake_in_two_nightlies, flake_in_a_merged_pull])
def test_a_trusted_run_shows_a_flake_but_only_of_that_kind_and_only_lately(project, clock, evidence):
    evidence(project)
    project.push()
    assert project.origin(RACE) == "flaky"
    assert project.origin("test_race - KeyError") == project.origin(RACE, "test_b") == "change"
    clock.advance(15 * DAY)
    assert project.origin(RACE) == "change"


def unmerged(project):
    project.rerun(project.run(RACE, fork="stranger"))


def closed(project):
    project.github.close_pull(project.rerun(project.run(RACE)))


def not_the_last_commit(project):
    project.rerun(project.run(RACE, branch="topic"))
    project.merge(project.run(branch="topic"))


def merged_into_unmerged_work(project):
    flake_in_a_merged_pull(project, base="lower")


def dispatched(project):
    project.rerun(project.push(RACE, event="workflow_dispatch"))


def fixed_by_a_commit(project):
    project.push(RACE)


def reverted(project):
    flake_in_a_merged_pull(project, title="Add a cache")
    project.rerun(project.push(RACE, title="Add a cache (#12)"))
    project.push(title='Revert "Add a cache (#12)" (#13)')


@pytest.mark.parametrize(
    "evidence",
    [
        unmerged,
        closed,
        not_the_last_commit,
        merged_into_unmerged_work,
        dispatched,
        fixed_by_a_commit,
        reverted,
    ],
)
def test_no_other_run_does(project, evidence):
    evidence(project)
    project.push()
    assert project.job("triage", since="14d", history="h.json").code == 0  # It has then seen every run.
    assert project.explain(project.run(RACE), history="h.json")["origin"] == "change"


def test_a_revert_leaves_the_flakes_from_before_its_change(project):
    flake_on_main(project)
    reverted(project)
    assert project.origin(RACE) == "flaky"


def test_a_change_is_not_cleared_by_the_flakes_that_it_brought(project):
    project.push()
    run_id = project.rerun(project.run(RACE))
    project.merge(run_id)
    project.clock.advance(1)
    flake_on_main(project)
    assert project.explain(run_id)["origin"] == "change"


def test_nor_is_its_commit_on_the_base_by_its_own_pull_request(project):
    project.push()
    project.merge(project.rerun(project.run(RACE)), "b" * 40)
    assert project.explain(project.push(RACE, sha="b" * 40))["origin"] == "change"


@pytest.mark.parametrize("line", ["a.py:1:1: F401 `os` imported but unused", "a.c:1:1: error: no x"])
def test_lint_and_compiler_errors_are_never_flaky(project, line):
    project.rerun(project.push(job_with("x", log=step_log(line))))
    assert project.origin(job_with("x", log=step_log(line))) == "change"


@pytest.mark.parametrize(
    "inputs, permissions, said",
    [({"request_budget": 6}, {}, "the budget of 6"), ({}, {"pull-requests": None}, "`pull-requests: read`")],
)
def test_without_the_other_runs_the_cause_is_still_given(project, job, github, inputs, permissions, said):
    project.push("test_a")
    run_id = project.run("test_a")
    github.permissions = {**github.permissions, **permissions}
    result = job("triage", run_id=run_id, **inputs)
    (found,) = result.value("jobs")
    assert (result.code, found["cause"], found["origin"]) == (0, "change", "unknown") and said in result.log


@pytest.mark.parametrize("legs", [1, 5])
def test_with_a_warm_history_a_run_costs_8_requests_and_4_for_each_failed_job(project, job, legs):
    def jobs(*failures):
        return [job_with(*failures, name=f"test ({leg})") for leg in range(legs)]

    project.rerun(project.push(*jobs(RACE)))
    for _ in range(12):
        project.push(*jobs("test_a"))
    assert job("triage", since="1d", history="h.json").code == 0
    result = job("triage", run_id=project.run(*jobs("test_a", RACE)), history="h.json", comment=True)
    assert {each["origin"] for each in result.value("jobs")} == {"flaky"}
    assert result.value("requests") <= 8 + 4 * legs


def test_each_survey_reads_only_what_is_new_and_the_file_holds_no_log(project, job, github):
    project.push()
    for number in range(12):
        project.run(job_with("x", log=step_log("a private line", f"error: no x{number}")))
    surveys = [job("triage", since="1d", history="h.json", request_budget=15) for _ in range(4)]
    assert [each.value("sampled") for each in surveys] == [True, False, False, False]
    assert surveys[-1].value("jobs") == surveys[-2].value("jobs") and surveys[-1].value("requests") <= 3
    assert {each["origin"] for each in surveys[-1].value("jobs")} == {"change"}
    assert "private" not in Path("h.json").read_text()


def test_a_history_that_is_damaged_or_newer_costs_only_requests(project, job):
    project.push("test_a")
    run_id = project.run("test_a")
    for text, said, kept in [
        ('{"version":1,"runs":[1]}', "is damaged", "h.json.damaged"),
        ('{"version":2}', "has version 2", "h.json"),
    ]:
        Path("h.json").write_text(text)
        result = job("triage", run_id=run_id, history="h.json")
        assert result.value("jobs")[0]["origin"] == "base" and Path(kept).read_text() == text
        assert said in result.annotations("warning")[0].message


def test_the_history_keeps_to_its_age_and_its_size(project, job, clock, monkeypatch):
    def kept():
        assert job("triage", since="40d", history="h.json").code == 0
        return sorted(map(int, json.loads(Path("h.json").read_text())["runs"]))

    project.run("test_a")
    clock.advance(31 * DAY)
    ids = [project.run("test_a") for _ in range(4)]
    assert kept() == ids
    monkeypatch.setattr(records, "LARGEST", Path("h.json").stat().st_size - 100)
    Path("h.json").unlink()
    assert kept() == ids[1:]


def test_other_rules_mean_that_the_logs_are_read_again(project):
    run_id = project.run(printing(PIP_503))
    Path("rules.yml").write_text("version: 1\ndisable: [pip, network]\n")
    assert project.explain(run_id, history="h.json")["origin"] == "outage"
    assert project.explain(run_id, history="h.json", rules="rules.yml")["cause"] == "change"


LICENCE_RULE = """
version: 1
rules:
  - name: licence
    dependency: licence-server
    pattern: 'No licence'
    example: 'No licence'
    near-miss: 'A licence'
"""


def test_a_changed_in_tests_renews_the_history(project):
    run_id = project.run("test_a - OSError: No licence")
    Path("rules.yml").write_text(LICENCE_RULE)
    assert project.explain(run_id, history="h.json", rules="rules.yml")["cause"] == "change"
    Path("rules.yml").write_text(f"{LICENCE_RULE}    in-tests: true\n")
    assert project.explain(run_id, history="h.json", rules="rules.yml")["cause"] == "outage"


@pytest.mark.parametrize("group", ["own", "outages", "changes"])
@pytest.mark.parametrize("field", [field for field in Rule._fields if field not in ("file", "line")])
def test_so_does_any_other_change_of_any_rule(group, field):
    rules = rules_file.parse(LICENCE_RULE.encode(), "rules.yml")
    first, *others = getattr(rules, group)
    changed = rules._replace(**{group: [first._replace(**{field: "other"}), *others]})
    assert logs.scheme(changed) != logs.scheme(rules)


def test_so_does_a_changed_term():
    assert logs.scheme(builtin()._replace(terms={**builtin().terms, "local": "other"})) != logs.scheme(None)


def test_the_same_rules_in_another_place_keep_the_history():
    here = rules_file.parse(LICENCE_RULE.encode(), "rules.yml")
    there = rules_file.parse(f"# Our rules.\n{LICENCE_RULE}".encode(), "b.yml")
    assert logs.scheme(here) == logs.scheme(there)


def test_the_history_of_another_repository_is_forgotten_whole():
    history = records.HistoryFile(str(ROOT / "tests/formats/history-v1.json"), pytest.fail).history
    history.reset("other/name")
    assert history == records.RunHistory("other/name")


@pytest.mark.parametrize("name", ["history-v1.json", "history-v1-twins.json"])
def test_the_frozen_history_opens_whole(name):
    path = ROOT / "tests/formats" / name
    history = records.HistoryFile(str(path), pytest.fail).history
    assert history.runs and {
        "version": 1,
        **json.loads(json.dumps(dataclass_json.plain(history))),
    } == json.loads(path.read_text())


def test_the_survey_shows_origins_flaky_tests_broken_bases_and_bad_runners(project, job):
    flake_on_main(project)
    project.run(RACE)
    project.push("test_a")
    project.run("test_a")
    project.push()
    for number in range(24):
        project.run(job_with(*[f"test_{number}"] * (number < 6), runner="gpu-7" if number < 6 else "gpu-1"))
    summary = job("triage", since="1d").summary
    assert "| Inherited from the base | 1 | 10% | 1 |" in summary
    assert r"| tests/test\_a.py::test\_race | 2 | 2 |" in summary
    assert "| 6 min | 1 | [0000003](" in summary
    assert "| gpu-7 | ubuntu-latest | 6 | 6 |" in summary and "| gpu-1 |" not in summary
