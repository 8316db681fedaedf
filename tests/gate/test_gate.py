import json
import random
from pathlib import Path

import pytest

from steadyci.core import outage
from steadyci.core.errors import Dependency
from steadyci.core.outage import GATE_UPSTREAM_TITLE as UPSTREAM
from steadyci.gate import plan, results
from steadyci.gate.finding import Finding
from steadyci.gate.pair import Pair
from steadyci.gate.results import Filed, Result
from tests.support import ROOT

RUN = {"GITHUB_SHA": "5d0313b7a1c94e0f8b2d6a3c9e1f4b7d0a2c5e8f", "GITHUB_RUN_ID": "42"}
CLUSTER_DOWN = "steadyci unavailable: cluster"
DOWN = {"result": "failure", "outputs": {"verdict": "unavailable", "reason": "Brev is down."}}


def needs(**jobs):
    return json.dumps(
        {name: each if isinstance(each, dict) else {"result": each} for name, each in jobs.items()}
    )


def titles(result):
    return [each.title for each in result.annotations("error")]


def report(recipe, verdict="ok", attempt=1, job="tier1", doubts=(), **env):
    result = Result(
        Pair(recipe, "helm"), verdict, f"It was {verdict}.", 1, "cluster" * (verdict == "unavailable"), doubts
    )
    env = {**RUN, "GITHUB_RUN_ATTEMPT": str(attempt), "GITHUB_JOB": job, **env}
    results.write(f"results/{job}-{attempt}", result, env)
    return Path(f"results/{job}-{attempt}/{recipe}@helm.json")


@pytest.fixture
def gate(job):
    """The gate of a run that planned the recipes a and b."""
    job.env.update(RUN)
    plan.write("plan.json", [Pair("a", "helm"), Pair("b", "helm")], RUN)

    def run(jobs=(), **inputs):
        listed = needs(**{"classify": "success", "tier1": "success", **dict(jobs)})
        return job("gate", **{"needs": listed, "plan_file": "plan.json", "results": "results", **inputs})

    return run


@pytest.mark.parametrize(
    ("result", "inputs", "code", "row"),
    [
        ("success", {}, 0, "success | yes | it succeeded"),
        ("failure", {}, 1, "failure | no | not in allowed-failures"),
        ("failure", {"allowed_skips": "x"}, 1, "failure | no | not in allowed-failures"),
        ("failure", {"allowed_failures": '["x"]'}, 0, "failure | yes | in allowed-failures"),
        ("skipped", {"allowed_skips": needs(x="skipped")}, 0, "skipped | yes | in allowed-skips"),
        ("failure", {"allowed_skips": needs(x="failure")}, 1, "failure | no | not in allowed-failures"),
        ("skipped", {}, 1, "skipped | no | not in allowed-skips"),
        ("skipped", {"allowed_failures": "x"}, 1, "skipped | no | not in allowed-skips"),
        ("skipped", {"allowed_skips": "y\nx"}, 0, "skipped | yes | in allowed-skips"),
        (
            "cancelled",
            {"allowed_skips": "x", "allowed_failures": "x"},
            1,
            "cancelled | no | a cancelled job never",
        ),
    ],
)
def test_each_job_is_shown_with_the_rule_applied(job, result, inputs, code, row):
    outcome = job("gate", needs=needs(x=result, y="success"), **inputs)
    assert (outcome.code, titles(outcome)) == (code, [UPSTREAM] * code)
    assert f"| x | {row}" in outcome.summary
    assert outcome.reason == (
        f"Needed jobs did not succeed: x ({result})." if code else "2 jobs met the rules."
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"needs": ""}, "Input needs is required"),
        ({"needs": "{}"}, "it names no job"),
        ({"needs": "Object"}, "expected toJSON(needs)"),
        ({"needs": "[]"}, "expected toJSON(needs)"),
        ({"needs": needs(x="")}, "job 'x' has no result"),
        ({"needs": '{"x": {"result": "failure"}, "x": {"result": "success"}}'}, "a key appears twice"),
        ({"allowed_skips": "teir1"}, "Did you mean 'tier1'?"),
        ({"results": ""}, "Give both plan-file and results"),
        ({"plan_file": "absent.json"}, "absent.json: Cannot be read"),
        ({"plan_file": ROOT / "tests/formats/result-v1.json"}, "This is not a plan"),
        ({"env": {"GITHUB_RUN_ID": "43"}}, "This plan is from run 42 of commit 5d0313b7a1c9, not run 43"),
        ({"block_label": "a,b"}, "expected one label"),
    ],
)
def test_bad_input_is_the_gates_own_failure(gate, inputs, message):
    result = gate(**inputs)
    assert (result.code, titles(result)) == (1, [""]) and message in result.reason


FAILED = {"tier1": "failure"}
# Each is (reports, jobs that differ from success, exit code, titles of the errors, part of the reason).
COUNTS = {
    "all passed": ([["a"], ["b"]], {}, 0, [], "2 planned pairs passed"),
    "one is missing": ([["a"], ["c"]], {}, 1, [""], "No result for 1 planned pair: b (helm)."),
    "none reported": ([], {}, 1, [""], "No result for 2 planned pairs"),
    "missing behind a failed job": ([["a"]], FAILED, 1, [UPSTREAM], "tier1 (failure). No result for 1"),
    "one failed": ([["a"], ["b", "failed"]], FAILED, 1, ["", UPSTREAM], "b (helm) failed: It was failed."),
    "one failed in a job that hid it": ([["a"], ["b", "unmapped"]], {}, 1, [""], "b (helm) failed"),
    "a re-run passed": ([["a"], ["b", "failed", 9], ["b", "ok", 10]], {}, 0, [], "2 planned pairs passed"),
    "a re-run failed": ([["a"], ["b"], ["b", "failed", 2]], {}, 1, [""], "b (helm) failed"),
    "two tiers disagree": ([["a"], ["b"], ["b", "failed", 1, "tier3"]], {}, 1, [""], "b (helm) failed"),
    "an outage": ([["a"], ["b", "unavailable"]], FAILED, 75, [CLUSTER_DOWN], "b (helm). It was unavailable."),
    "an outage in a job that hid it": ([["a"], ["b", "unavailable"]], {}, 75, [CLUSTER_DOWN], "Only outages"),
    "an outage in a called workflow": (
        [["a"], ["b", "unavailable", 1, "x"]],
        FAILED,
        75,
        [CLUSTER_DOWN],
        "Only",
    ),
    "an outage and a failure": (
        [["a", "failed"], ["b", "unavailable"]],
        FAILED,
        1,
        ["", UPSTREAM],
        "a (helm)",
    ),
    "an outage and a silent leg": ([["b", "unavailable"]], FAILED, 1, [UPSTREAM], "a (helm)"),
    "an outage and another job": (
        [["a"], ["b", "unavailable"]],
        {**FAILED, "lint": "failure"},
        1,
        [UPSTREAM],
        "lint (failure)",
    ),
    "an outage and a cancel": (
        [["a"], ["b", "unavailable"]],
        {"tier1": "cancelled"},
        1,
        [UPSTREAM],
        "cancelled",
    ),
    "a job says outage": (
        [["a"], ["b"]],
        {"gpu": DOWN, "after": "skipped"},
        75,
        ["steadyci unavailable: upstream"],
        "Brev is down.",
    ),
}


@pytest.mark.parametrize(("reports", "jobs", "code", "errors", "message"), COUNTS.values(), ids=COUNTS)
def test_green_is_counted(gate, reports, jobs, code, errors, message):
    for each in reports:
        report(*each)
    result = gate(jobs)
    assert (result.code, titles(result)) == (code, errors) and message in result.reason


def test_a_tier_that_was_skipped_with_leave_still_owes_its_pairs(gate):
    result = gate({"tier1": "skipped"}, allowed_skips="tier1")
    assert (result.code, titles(result)) == (1, [""])
    assert result.value("missing") == [{"recipe": name, "deployer": "helm"} for name in "ab"]


def test_an_empty_plan_passes_and_says_that_nothing_was_tested(gate):
    plan.write("plan.json", [], RUN)
    result = gate({"tier1": "skipped"}, allowed_skips="tier1")
    assert result.code == 0 and "no recipe was tested" in result.annotations("warning")[0].message


def test_a_failed_classify_needs_no_plan_to_be_red(gate):
    result = gate({"classify": "failure", "tier1": "skipped"}, allowed_skips="tier1", plan_file="absent.json")
    assert (result.code, titles(result), result.outputs.get("missing", "")) == (1, [UPSTREAM], "")


@pytest.mark.parametrize("origin", [{"GITHUB_SHA": "0" * 40}, {"GITHUB_RUN_ID": "41"}, {"GITHUB_RUN_ID": ""}])
def test_a_stale_result_never_counts(gate, origin):
    report("a")
    report("b", **origin)
    result = gate()
    assert (result.code, result.value("missing")) == (1, [{"recipe": "b", "deployer": "helm"}])
    assert "Not counted: results/tier1-1/b@helm.json (from run" in result.annotations("warning")[0].message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("}", "", "Not valid JSON"),
        ('"version": 1', '"version": 2', "This file is of version 2, and this steadyci reads version 1"),
        ('"verdict": "failed"', '"verdict": "fine"', "Its field verdict is missing or damaged"),
        ('"attempt": 2', '"attempt": "2"', "Its field attempt"),
    ],
)
def test_a_broken_result_fails_since_it_may_be_the_latest(gate, old, new, message):
    report("a")
    report("b")
    path = report("b", "failed", 2)
    path.write_text(path.read_text().replace(old, new))
    result = gate()
    assert (result.code, titles(result)) == (1, [""]) and message in result.reason


def test_a_foreign_file_is_no_result(gate):
    report("a")
    path = report("b")
    path.write_text(path.read_text().replace("steadyci-result", "other"))
    result = gate()
    assert result.code == 1 and "No result for 1 planned pair: b (helm)" in result.reason


def test_no_damage_to_a_failing_result_or_its_plan_makes_a_pass(gate):
    report("a")
    chance, paths = random.Random(2), [report("b", "failed"), Path("plan.json")]
    for _ in range(100):
        path = chance.choice(paths)
        whole = path.read_text()
        document = json.loads(whole)
        document[chance.choice(list(document))] = chance.choice([None, True, 1, -1.5, "", "x", [], [1], {}])
        path.write_text(json.dumps(document))
        assert gate().code == 1, document
        path.write_text(whole)


def test_the_frozen_formats_are_read_and_written_whole(job):
    folder, pair = ROOT / "tests/formats", Pair("eks", "helm")
    result = Result(pair, "unavailable", "The cluster did not answer.", 1.5, "cluster")
    plan.write("plan.json", [pair], RUN)
    results.write("out", result, {**RUN, "GITHUB_RUN_ATTEMPT": "2", "GITHUB_JOB": "tier1"})
    assert Path("plan.json").read_text() == (folder / "plan-v1.json").read_text()
    assert Path("out/eks@helm.json").read_text() == (folder / "result-v1.json").read_text()
    assert plan.read(str(folder / "plan-v1.json"), RUN) == [pair]
    assert results.read_folder("out", RUN) == ([Filed(result, 2, "tier1")], [], [])


def test_an_open_issue_blocks_the_merge_as_an_outage_and_is_linked(job, github):
    github.add_issue("Unrelated", ["bug"])
    assert job("gate", needs=needs(x="success"), block_label="merge blocking").value("blocked_by") == []
    github.add_issue("Trunk is *red* @everyone", ["merge blocking"])
    result = job("gate", needs=needs(x="success"), block_label="merge blocking")
    (error,), (url,) = result.annotations("error"), result.value("blocked_by")
    assert (result.code, outage.parse(error.title, error.message)) == (
        75,
        ("merge-block", {"label": "merge blocking"}),
    )
    assert f"]({url}) Trunk is \\*red\\* @&#8203;everyone" in result.summary and url in result.reason


def test_a_block_does_not_turn_a_failure_into_an_outage(job, github):
    github.add_issue("Trunk is red", ["stop"])
    result = job("gate", needs=needs(x="failure"), block_label="stop")
    assert (result.code, titles(result), len(result.value("blocked_by"))) == (1, [UPSTREAM], 1)


def test_a_block_that_cannot_be_checked_is_no_pass(job, github):
    github.fail("issues", 503)
    result = job("gate", needs=needs(x="success"), block_label="stop")
    assert (result.code, titles(result)) == (75, ["steadyci unavailable: github-api"])


def test_a_missing_permission_is_named(job, github):
    github.permissions = {}
    result = job("gate", needs=needs(x="success"), block_label="stop")
    assert (result.code, titles(result)) == (1, [""]) and "issues: read" in result.reason


def test_the_gate_names_the_dependency_that_a_needed_job_found_down(job):
    login = job("brev-login", retry_delays="none", env={"BREV_API_KEY": "bak-unused"})
    outputs = {name: login.outputs[name] for name in ("verdict", "reason")}
    result = job("gate", needs=needs(gpu={"result": "failure", "outputs": outputs}))
    assert (result.code, titles(result)) == (75, ["steadyci unavailable: brev-api"])
    assert login.reason.endswith(". [brev-api]")
    assert result.reason == f"Only outages stand in the way: gpu. {login.reason}"


@pytest.mark.parametrize(
    ("verdict", "inputs", "code", "title", "reason"),
    [
        ("failed", {}, 1, [""], "Needed jobs did not succeed: x (verdict failed)."),
        ("unmapped", {}, 1, [""], "Needed jobs did not succeed: x (verdict unmapped)."),
        ("unavailable", {}, 75, ["steadyci unavailable: upstream"], "Only outages stand in the way: x."),
        ("failed", {"allowed_failures": "x"}, 0, [], "1 job met the rules."),
        ("somebody else's word", {}, 0, [], "1 job met the rules."),
    ],
)
def test_a_green_job_cannot_hide_its_verdict(job, verdict, inputs, code, title, reason):
    result = job("gate", needs=needs(x={"result": "success", "outputs": {"verdict": verdict}}), **inputs)
    assert (result.code, titles(result)) == (code, title) and result.reason.startswith(reason)


@pytest.mark.parametrize(
    ("first", "later", "stands"),
    [
        (RUN, RUN, "failed"),
        (RUN, {**RUN, "GITHUB_RUN_ATTEMPT": "2"}, "ok"),
        (RUN, {**RUN, "GITHUB_RUN_ID": "43"}, "ok"),
        ({}, {}, "ok"),
    ],
    ids=["same attempt", "a re-run", "another run", "a terminal"],
)
def test_a_later_pass_replaces_a_failure_only_in_another_attempt(tmp_path, first, later, stands):
    pair = Pair("a", "helm")
    results.write(tmp_path, Result(pair, "failed", "No."), first)
    results.forget(tmp_path, pair, later)
    results.write(tmp_path, Result(pair, "ok", "Yes."), later)
    assert [each.result.verdict for each in results.read_folder(tmp_path, later).filed] == [stands]


@pytest.mark.parametrize("dependency", Dependency)
@pytest.mark.parametrize("reason", ["It is down.", "Brev's API answered HTTP 503."])
def test_every_dependency_survives_in_a_reason(reason, dependency):
    assert outage.tagged_dependency(outage.tag_reason(reason, dependency)) is dependency


SECRET = Finding.doubt("Secret/hub-token", "Deployment default/server needs the Secret hub-token.")


def test_the_summary_carries_the_doubts_of_the_results_that_stand(gate):
    report("a", doubts=[Finding.doubt("Model/big", "It was not judged.")])
    report("a", attempt=2, doubts=[SECRET])
    report("b", doubts=[SECRET])
    result = gate()
    assert (result.code, [each.message for each in result.annotations("warning")]) == (
        0,
        ["2 pairs passed with 1 doubt, about Secret/hub-token. The summary lists them."],
    )
    assert "| a (helm), b (helm) | Secret/hub-token | Deployment default/server needs" in result.summary
    assert "Model/big" not in result.summary


@pytest.mark.parametrize("doubts", ["none", [1], [{"object": "Secret/a"}]])
def test_doubts_that_cannot_be_read_are_a_broken_result(gate, doubts):
    report("a")
    path = report("b")
    path.write_text(json.dumps({**json.loads(path.read_text()), "doubts": doubts}))
    result = gate()
    assert result.code == 1 and str(path) in [each.file for each in result.annotations("error")]


def test_the_frozen_result_with_doubts_is_read_and_written_whole():
    frozen = (ROOT / "tests/formats/result-v1-doubts.json").read_text()
    assert report("a", doubts=[SECRET]).read_text() == frozen
    assert [each.result.doubts for each in results.read_folder("results", RUN).filed] == [(SECRET,)]
