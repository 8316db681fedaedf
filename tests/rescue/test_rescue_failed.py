"""run-rescue, for runs that have failed."""

import json

import pytest

from steadyci.core.outage import GATE_UPSTREAM_TITLE
from steadyci.github.model import Annotation, Job
from steadyci.rescue import failures
from tests.standins.brev import offer
from tests.standins.github_world import Spec
from tests.support.runners import DAY, HOUR, MINUTE, SCAN, exited, failing, unavailable

LOGIN = unavailable("brev-api")
L4 = {
    "org": "org-1",
    "offers": ["g6.4xlarge@aws"],
    "disk_gb": 0,
    "min_ram_gb": 0,
    "gpu": "",
    "cheapest": False,
}
CATALOG = unavailable("brev-catalog", **L4)
UPSTREAM = (("error", "test failed", GATE_UPSTREAM_TITLE), exited(1))
REAL = (exited(1),)


@pytest.fixture
def repo(repo, brev):
    repo.routes = ""  # The default, which does not exist here.
    return repo


def fail(repo, *specs, **options):
    run_id = repo.github.add_run(*(specs or [failing(LOGIN)]), **options)
    repo.clock.advance(3 * MINUTE)
    return run_id


def gate(annotations):
    return failing(annotations, "gate", needs=("test",), always=True)


def why(result):
    assert result.code == 0, result.log
    return {each["run_id"]: (each["outcome"], each["why"]) for each in result.value("runs")}


def test_a_forty_hour_catalog_outage_costs_one_rerun(repo, job, github, brev, clock):
    recovery = clock.now() + 40 * HOUR
    brev.fail("catalog", [offer("other.type")], end=recovery)
    step = job("preflight-catalog", instance_type="g6.4xlarge", provider="aws")
    assert step.code == 75
    told = (*step.annotations(), exited(75))
    waiting = fail(repo, failing(told), gate(UPSTREAM))
    broken = fail(repo, failing(told), failing(REAL, "unit"), gate(UPSTREAM))
    assert why(repo.rescue()) == {waiting: ("waiting", "outage"), broken: ("left", "real-failure")}
    before = len(github.requests)
    while clock.now() < recovery + HOUR:
        clock.advance(SCAN)
        assert repo.rescue().code == 0
    (rerun,) = github.reruns()
    assert (rerun.run_id, rerun.what) == (waiting, "rerun-failed-jobs") and 0 <= rerun.time - recovery <= SCAN
    assert [github.state(run)["conclusion"] for run in (waiting, broken)] == ["success", "failure"]
    assert "annotations" not in github.routes()[before:]
    assert [(issue.state, issue.comments) for issue in github.issues] == [("closed", [])]


STOPPED = (
    ("error", 'The job was canceled because "test" failed.', ""),
    ("error", "The operation was canceled.", ""),
)
TIMED_OUT = (("error", "The job has exceeded the maximum execution time of 1h0m0s", ""), STOPPED[1])
AS_WARNING = (("warning", *LOGIN[0][1:]),)


@pytest.mark.parametrize(
    ("specs", "rerun"),
    [
        ([failing(LOGIN), gate(UPSTREAM)], True),
        ([failing(CATALOG), gate(unavailable("brev-catalog"))], True),
        ([failing(LOGIN), Spec("sibling", conclusion="cancelled", annotations=STOPPED)], True),
        ([failing(LOGIN), Spec("passed", annotations=AS_WARNING), Spec("skipped", needs=("test",))], True),
        ([failing([("warning", "Retrying", "")] * 120 + [*LOGIN])], True),
        ([failing(LOGIN), failing(REAL, "unit")], False),
        ([failing(LOGIN), failing((), "silent")], False),
        ([failing(LOGIN), gate([("error", "A result says fail", ""), *UPSTREAM])], False),
        ([failing(LOGIN), Spec("slow", conclusion="cancelled", annotations=TIMED_OUT)], False),
        ([failing(LOGIN), Spec("slow", conclusion="timed_out", annotations=LOGIN)], False),
        ([failing([exited(1), *LOGIN])], False),
        ([failing([("error", "assert 1 == 2", ""), *LOGIN])], False),
        ([failing([*AS_WARNING, exited(1)])], False),
        ([failing([exited(75)])], False),
        ([failing([("error", "Down", "steadyci unavailable: the-moon"), exited(75)])], False),
        ([Spec(), gate(UPSTREAM)], False),
    ],
)
def test_only_a_run_whose_failures_are_all_outages_is_rerun(repo, github, specs, rerun):
    run_id = fail(repo, *specs)
    assert why(repo.rescue())[run_id] == (("rerun", "recovered") if rerun else ("left", "real-failure"))
    assert len(github.reruns()) == rerun


def test_a_failed_step_whose_errors_the_runner_dropped_is_real():
    job = Job(1, 1, 1, "test", "completed", "failure", "gpu", 0, 0, 1, failed_steps=1, check_id=1)
    told = [Annotation(True, title, message) for _, message, title in LOGIN]
    assert failures.outages(job, told)
    assert failures.outages(job._replace(failed_steps=2), told) is None


def test_annotations_that_are_gone_make_a_failure_real(repo, github):
    run_id = fail(repo)
    github.fail("annotations", 404)
    assert why(repo.rescue()) == {run_id: ("left", "real-failure")}


@pytest.mark.parametrize("verdict", ["", "unavailable"])
def test_the_real_gate_does_not_turn_an_outage_into_a_real_failure(repo, job, verdict):
    needs = {"test": {"result": "failure", "outputs": {"verdict": verdict}}}
    step = job("gate", needs=json.dumps(needs))
    assert step.code == (75 if verdict else 1)
    run_id = fail(repo, failing(LOGIN), gate((*step.annotations(), exited(step.code))))
    assert repo.rescue().value("rerun") == [run_id]


def test_a_label_that_github_refuses_falls_to_the_timer(repo, github):
    run_id = fail(repo, failing(unavailable("merge-block", label="odd")), fork="stranger")
    github.fail("issues", 422, 1, skip=1)
    assert why(repo.rescue()) == {run_id: ("rerun", "timer")}


def test_the_probe_asks_for_that_very_offer(repo, brev):
    brev.offers = [offer(available=False), offer("big", "nebius")]
    sold_out = fail(repo, failing(CATALOG))
    other = fail(repo, failing(unavailable("brev-catalog", **{**L4, "offers": ["big@nebius"]})))
    assert why(repo.rescue()) == {sold_out: ("waiting", "outage"), other: ("rerun", "recovered")}
    assert brev.routes() == ["organizations", "list", "organizations", "catalog"]  # The sweep comes first.


def test_every_outage_of_a_run_must_be_over(repo, github, brev):
    block = github.add_issue(labels=["merge blocking"])
    brev.fail("organizations", 503)
    run_id = fail(repo, failing(LOGIN), gate(unavailable("merge-block", label="merge blocking")))
    assert repo.rescue().value("runs")[0]["reason"] == "Still unavailable: brev-api, merge-block."
    brev.recover()
    assert repo.rescue().value("runs")[0]["reason"] == "Still unavailable: merge-block."
    github.edit_issue(block, state="closed")
    assert repo.rescue(rerun_all_jobs=True).value("rerun") == [run_id]
    assert [act.what for act in github.reruns()] == ["rerun"]


@pytest.mark.parametrize(
    ("told", "key"),
    [
        (unavailable("machine"), None),
        (unavailable("ssh"), None),
        (LOGIN, ""),
        (LOGIN, "bak-expired"),
        (unavailable("brev-catalog", **{**L4, "org": "someone-elses"}), None),
    ],
)
def test_without_a_probe_the_timer_grows_until_max_attempts(repo, github, clock, told, key):
    repo.job.env.update({} if key is None else {"BREV_API_KEY": key})
    start, run_id = clock.now(), github.add_run(failing(told, attempts=9, seconds=10))
    warnings = []
    for number in range(1, 15):
        clock.set(start + number * SCAN)
        result = repo.rescue()
        warnings += [each.message for each in result.annotations("warning")]
    assert [(act.time - start) // MINUTE for act in github.reruns()] == [5, 55]
    assert why(result) == {run_id: ("left", "max-attempts")}
    assert warnings.count(f"Gave up on run {run_id}: attempt 3 met an outage too.") == 1


def test_a_catalog_that_lists_what_nobody_delivers_does_not_burn_the_attempts(repo, clock):
    run_id = fail(repo, failing(CATALOG, attempts=2))
    assert why(repo.rescue()) == {run_id: ("rerun", "recovered")}
    clock.advance(SCAN)
    assert why(repo.rescue()) == {run_id: ("waiting", "timer")}


def test_an_api_that_accepts_the_key_but_creates_nothing_does_not_burn_the_attempts(repo, brev, clock):
    run_id = fail(repo, failing(LOGIN, attempts=2))
    assert why(repo.rescue()) == {run_id: ("rerun", "recovered")}
    clock.advance(SCAN)
    assert why(repo.rescue()) == {run_id: ("waiting", "timer")}
    brev.fail("organizations", 503)  # Once the probe has met the outage, its word counts again.
    assert why(repo.rescue()) == {run_id: ("waiting", "outage")}
    brev.recover()
    assert why(repo.rescue()) == {run_id: ("rerun", "recovered")}


def test_cancelled_runs_do_not_push_verdicts_out_of_the_memory(repo, github, clock):
    fail(repo, failing(REAL))
    for _ in range(9):
        for run_id in github.add_runs(100, Spec(), branch="busy"):
            github.cancel(run_id)
        github.add_run(Spec(), branch="busy")
        clock.advance(SCAN)
        assert repo.rescue().code == 0
    assert len(github.issues[0].body) > 60000 and github.routes().count("annotations") == 1


def test_waiting_ends_with_a_message(repo, github, brev, clock):
    brev.fail("organizations", 503)
    run_id = fail(repo)
    repo.rescue()
    clock.advance(73 * HOUR)
    brev.recover()
    result = repo.rescue()
    assert (why(result), github.reruns()) == ({run_id: ("left", "max-wait")}, [])
    assert (
        "after waiting 73 h for brev-api, which is over max-wait" in result.annotations("warning")[0].message
    )
    assert repo.rescue().annotations() == []


@pytest.mark.parametrize(
    ("change", "fork", "reason"),
    [
        (lambda github, run: github.add_run(Spec(), branch="mine"), None, "superseded"),
        (lambda github, run: github.add_run(Spec(), branch="mine", fork="someone"), "someone", "superseded"),
        (lambda github, run: github.close_pull(run), None, "closed"),
        (lambda github, run: github.close_pull(run), "someone", "closed"),
        (lambda github, run: github.add_run(Spec(), branch="mine", fork="someone"), None, ""),
        (lambda github, run: github.add_run(Spec(), branch="mine", workflow="lint.yml"), "someone", ""),
    ],
)
@pytest.mark.parametrize("newer_runs", [0, 120])
def test_a_run_that_nobody_wants_any_more_is_left(repo, github, brev, change, fork, reason, newer_runs):
    brev.fail("organizations", 503)
    run_id = fail(repo, branch="mine", fork=fork)
    assert repo.rescue().value("waiting") == [run_id]
    change(github, run_id)
    github.add_runs(newer_runs, Spec())
    brev.recover()
    assert why(repo.rescue()) == {run_id: ("left", reason) if reason else ("rerun", "recovered")}


def test_a_deleted_run_is_forgotten(repo, github, brev):
    brev.fail("organizations", 503)
    run_id = fail(repo)
    repo.rescue()
    github.delete_run(run_id)
    brev.recover()
    assert why(repo.rescue()) == {}


def test_two_dispatches_of_one_commit_are_two_requests(repo):
    runs = [fail(repo, event="workflow_dispatch", branch="main", sha="a" * 40) for _ in range(2)]
    assert sorted(repo.rescue().value("rerun")) == runs


def test_a_run_that_a_person_cancelled_is_left(repo, github, clock):
    run_id = fail(repo, failing(LOGIN), Spec("long", seconds=HOUR))
    github.cancel(run_id)
    clock.advance(MINUTE)
    assert (why(repo.rescue()), github.reruns()) == ({run_id: ("left", "cancelled")}, [])


def test_a_real_failure_in_someone_elses_rerun_is_judged_anew(repo, github, brev, clock):
    brev.fail("organizations", 503)
    run_id = fail(repo, failing(LOGIN, seconds=None))
    github.finish(run_id, "test", "failure", LOGIN)
    repo.rescue()
    github.rerun(run_id)
    clock.advance(1)
    github.finish(run_id, "test", "failure", REAL)
    brev.recover()
    assert (why(repo.rescue()), github.reruns()) == ({run_id: ("left", "real-failure")}, [])


@pytest.mark.parametrize("others", ["", ",a.yml,b.yml,c.yml"])
def test_only_listed_workflows_are_touched(repo, github, others):
    deploy, listed = fail(repo, workflow="deploy.yml"), fail(repo)
    assert why(repo.rescue(run_id=deploy)) == {deploy: ("left", "not-listed")}
    assert why(repo.rescue(workflows=f".github/workflows/ci.yml{others}")) == {listed: ("rerun", "recovered")}
    assert [act.run_id for act in github.reruns()] == [listed]


def test_run_id_looks_at_one_run(repo, github):
    one, _, passed = fail(repo), fail(repo), fail(repo, Spec())
    assert why(repo.rescue(run_id=one)) == {one: ("rerun", "recovered")}
    assert why(repo.rescue(run_id=passed)) == {passed: ("left", "not-failed")}
    assert len(github.reruns()) == 1


@pytest.mark.parametrize("budget", [30, ""])
def test_a_backlog_is_released_in_batches_within_ten_minutes(repo, github, brev, clock, budget):
    brev.fail("catalog", 503)
    runs = []
    for _ in range(21):
        runs.append(fail(repo, failing(CATALOG), gate(UPSTREAM)))
        repo.rescue()
    brev.recover()
    recovery = clock.now()
    clock.advance(SCAN)
    assert repo.rescue(request_budget=budget).value("rerun") == runs
    times = [act.time for act in github.reruns()]
    assert times[-1] - recovery < 10 * MINUTE
    assert all(after - before >= 30 for before, after in zip(times, times[5:], strict=False))


def test_a_relapse_stops_the_release(repo, github, brev):
    brev.fail("catalog", 503)
    for _ in range(7):
        fail(repo, failing(CATALOG))
    repo.rescue()
    brev.recover()
    brev.offers = [offer()]
    brev.fail("catalog", 503, start=repo.clock.now() + 10)
    result = repo.rescue()
    assert (len(result.value("rerun")), len(result.value("waiting"))) == (5, 2)


def test_a_matrix_larger_than_the_budget_is_judged_over_several_scans(repo, github):
    legs = [failing(LOGIN, f"leg {number}") for number in range(40)]
    broken, fine = fail(repo, *legs, failing(REAL)), fail(repo, *legs)
    results = [repo.rescue(request_budget=20) for _ in range(8)]
    assert results[0].value("sampled") and "budget of 20 requests is spent" in results[0].reason
    assert max(result.value("requests") for result in results) <= 20
    assert [act.run_id for act in github.reruns()] == [fine]
    assert why(results[-1])[broken] == ("left", "real-failure")


def test_a_second_failure_is_found_though_its_run_is_far_down_the_list(repo, github, clock):
    run_id = fail(repo, failing(LOGIN, attempts=2, seconds=None))
    github.finish(run_id, "test", "failure", LOGIN)
    repo.rescue()
    github.add_runs(400, failing(REAL), workflow="other.yml")
    clock.advance(SCAN)
    github.finish(run_id, "test", "failure", LOGIN)
    assert repo.rescue(workflows="ci.yml,a.yml,b.yml,c.yml", rerun_delays="none").value("rerun") == [run_id]


def test_a_forged_outage_earns_a_fork_only_bounded_reruns_of_its_own_run(repo, github, brev, clock):
    victim = fail(repo, failing(REAL))
    forged = [unavailable("merge-block", label=f"made up {number}")[0] for number in range(9)]
    forged += unavailable("brev-catalog", **L4, run_id=victim, url=f"{brev.url}/download/x", pad="x" * 3000)
    run_id = fail(repo, failing(forged, attempts=50), fork="stranger")
    for _ in range(12):
        clock.advance(HOUR)
        assert repo.rescue().value("requests") <= 15
        assert len(github.issues[0].body) < 1500
    assert [act.run_id for act in github.reruns()] == [run_id, run_id]
    assert set(brev.routes()) <= {"organizations", "list"}


def test_two_rescuers_start_one_attempt(repo, github):
    run_id = fail(repo)
    github.fail("rerun", [("rerun", run_id)], 1)
    assert (why(repo.rescue()), github.state(run_id)["attempt"]) == ({run_id: ("waiting", "running")}, 2)


def test_a_lost_reply_is_settled_by_looking(repo, github):
    run_id = fail(repo)
    github.fail("rerun", "drop", 1)
    assert (repo.rescue().value("rerun"), github.routes().count("rerun")) == ([run_id], 1)


def test_a_run_that_is_too_old_for_github_is_left(repo, github, clock):
    run_id = fail(repo, failing(LOGIN, seconds=31 * DAY))
    clock.advance(31 * DAY)
    result = repo.rescue()
    assert why(result) == {run_id: ("left", "refused")} and "over a month ago" in result.log


@pytest.mark.parametrize("route", ["runs", "jobs", "annotations", "rerun"])
def test_an_outage_of_github_loses_no_run(repo, github, route):
    run_id = fail(repo)
    github.fail(route, 503)
    assert (repo.rescue().code, github.reruns()) == (75, [])
    github.recover()
    assert repo.rescue().value("rerun") == [run_id]


@pytest.mark.parametrize("needed", ["actions: write", "checks: read", "issues: write", "pull-requests: read"])
def test_a_missing_permission_names_the_yaml(repo, github, needed):
    fail(repo, fork="someone")
    scope, level = needed.split(": ")
    github.permissions = {**github.permissions, scope: "read" if level == "write" else None}
    result = repo.rescue()
    assert result.code == 1 and f"permissions:\n  {needed}\n" in result.annotations("error")[0].message


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"workflows": "CI"}, "expected the file names of workflows, such as ci.yml"),
        ({"workflows": ","}, "expected at least one workflow"),
        ({"workflows": "cii.yml"}, "example/caller has no workflow cii.yml"),
        ({"run_id": 7}, "example/caller has no run 7"),
    ],
)
def test_wrong_inputs_are_named(repo, inputs, said):
    result = repo.rescue(**inputs)
    assert result.code == 1 and said in result.reason


def test_issues_that_are_switched_off_are_said_so(repo, github):
    fail(repo, failing(REAL))
    github.issues_enabled = False
    result = repo.rescue()
    assert result.code == 1 and "Issues are switched off in example/caller" in result.reason


def test_a_dry_run_writes_nothing(repo, github):
    run_id = fail(repo)
    result = repo.rescue(dry_run=True)
    assert (result.value("rerun"), github.writes()) == ([run_id], [])
    assert result.reason == "Dry run: would re-run 1, 0 waiting, 0 left alone."


def test_a_damaged_memory_is_rebuilt_and_a_later_one_refused(repo, github, brev):
    brev.fail("organizations", 503)
    run_id = fail(repo)
    repo.rescue()
    github.edit_issue(1, body="Tidied up.")
    result = repo.rescue()
    assert (
        result.value("waiting") == [run_id] and "It is rebuilt" in result.annotations("warning")[-1].message
    )
    github.edit_issue(1, body=github.issues[0].body.replace('"version":1', '"version":2'))
    result = repo.rescue()
    assert result.code == 1 and "has version 2, and this steadyci reads 1. Upgrade" in result.reason
