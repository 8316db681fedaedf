"""The commands as real processes: the example workflows under act, and a rescuer that is killed."""

import shutil
import time

import pytest

from tests.standins.brev import KEY
from tests.standins.github import TOKEN
from tests.standins.github_world import REPOSITORY
from tests.support import ROOT, kwok_workflow
from tests.support.brev import brev_addresses
from tests.support.clock import FakeClock
from tests.support.runners import FIRST, MINUTE, ROUTES, SCAN, SECOND, exited, failing, unavailable

NO_STAY = "      stay: '0'\n"  # Under act a stay would take real time.


@pytest.fixture
def clock(tmp_path_factory):
    """Real processes read the real clock, so the stand-in's past must lead up to it."""
    return FakeClock(tmp_path_factory.mktemp("clock") / "time", time.time() - 20 * MINUTE)


@pytest.fixture
def example(act, github):
    shutil.copy(ROUTES, act.repo / ".github")
    kwok_workflow.serve(act, ".github/workflows/watch.yml")

    def run(name, labels, event="workflow_dispatch", *, more="", env=(), code=0, **options):
        act.labels = ["ubuntu-latest", *labels]  # act skips a job whose label it has no runner for.
        env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY, **dict(env)}
        text = (
            (ROOT / "examples/workflows" / name)
            .read_text()
            .replace("    with:\n      w", f"    with:\n{more}      w")
        )
        done = act.run(text, event, env=env, secrets={"GITHUB_TOKEN": TOKEN, "BREV_API_KEY": KEY}, **options)
        assert done.code == code, done.log
        return done

    return run


def test_runs_on_follows_runner_select(example, repo, github, clock):
    def runs_on(label):
        return bool(example("routed-ci.yml", [label]).printed("Your tests go here"))

    assert runs_on(FIRST)
    repo.stall()
    repo.watch()
    assert runs_on(SECOND) and not runs_on(FIRST)
    github.fleet(FIRST, stalled=False)
    for _ in range(2):
        clock.advance(SCAN)
        repo.watch()
    assert runs_on(FIRST)


def test_the_watch_workflow_opens_an_incident_sends_a_canary_and_rescues(example, repo, github):
    failed = github.add_run(failing(unavailable("ssh")), workflow="routed-ci.yml")
    repo.stall(workflow="other.yml")
    done = example("runner-watch.yml", [FIRST], "schedule", more=NO_STAY)
    assert len(done.printed("A runner took this job")) == 2
    assert [issue.state for issue in repo.incidents()] == ["open"]
    assert [act.run_id for act in github.reruns()] == [failed]


def test_the_watch_workflow_drains_by_hand(example, repo, github):
    github.add_run(workflow="routed-ci.yml")
    example("runner-watch.yml", [], inputs={"drain": FIRST}, more=NO_STAY)
    assert repo.select().value("runs_on") == [SECOND]


def test_the_rescue_workflow_passes_on_its_inputs_and_the_key(example, repo, github, brev, clock):
    check = failing([exited(1)], "check", always=True, needs=("test",))
    run_id = github.add_run(failing(unavailable("brev-api")), check, workflow="gpu.yml")
    clock.set(time.time())
    github.permissions = {**github.permissions, "pull-requests": "write"}
    more = f"{NO_STAY}      summary-jobs: check\n      comment: true\n"
    payload = {"action": "completed", "workflow_run": {"conclusion": "failure"}}
    example("rescue.yml", [], "workflow_run", more=more, payload=payload, env=brev_addresses(brev))
    assert [act.run_id for act in github.reruns()] == [run_id]
    assert brev.routes() == ["organizations", "list", "organizations"]  # The sweep, and then the probe.
    assert len(github.pull_comments(run_id)) == 1 and "file" in github.routes()  # Triage asks for the rules.


def test_an_input_of_the_watch_is_refused_without_routes(example, github):
    done = example("rescue.yml", [], "schedule", more="      drain: gpu\n", code=1)
    assert "have no effect without routes" in done.log and github.requests == []


def test_a_killed_rescuer_keeps_its_promise_after_the_incident_is_over(repo, job, github, clock):
    (run_id,) = repo.stall()
    repo.watch()
    github.fail("cancel", "hang")
    process = job.start("run-rescue", workflows="ci.yml", routes=repo.routes)
    while not github.cancels():
        assert process.poll() is None
    process.kill()
    job.finish(process)
    github.edit_issue(1, state="closed")
    clock.set(time.time() + MINUTE)
    assert (repo.rescue().value("rerun"), [act.what for act in github.acts]) == (
        [run_id],
        ["cancel", "rerun"],
    )
