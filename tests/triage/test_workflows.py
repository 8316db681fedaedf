"""Workflows under act. What a job prints there becomes its log and annotations on GitHub's stand-in."""

import re
import time

import pytest

from tests.standins.github import TOKEN
from tests.standins.github_world import REPOSITORY, Spec
from tests.support import kwok_workflow
from tests.support.clock import FakeClock
from tests.support.docs import named
from tests.support.logs import PIP, printing, step_log
from tests.support.runners import MINUTE, exited
from tests.support.suites import PYTEST, write_pytest_suite

CI = """
on: workflow_dispatch
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: %s
"""
TEST = """
import unittest

class Api(unittest.TestCase):
    def test_items(self):
        print("requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://api.example/a")
        self.assertEqual(503, 200)
"""


@pytest.fixture
def clock(tmp_path_factory):
    """Real processes read the real clock, so the stand-in's past must lead up to it."""
    return FakeClock(tmp_path_factory.mktemp("clock") / "time", time.time() - 20 * MINUTE)


@pytest.fixture
def example(act, github):
    def run(name):
        env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY}
        done = act.run(named(name), "schedule", env=env, secrets={"GITHUB_TOKEN": TOKEN})
        assert done.code == 0, done.log
        return done

    return run


def test_a_pip_outage_is_rerun_to_green_and_a_test_that_prints_a_503_stays_red(
    act, github, downloads, example
):
    def attempt(run_id, command):
        done = act.run(CI % command, env={"PIP_NO_INDEX": "0", "PIP_FIND_LINKS": ""})
        failed = {"conclusion": "failure", "annotations": [exited(1)], "log": step_log(*done.printed(""))}
        github.finish(run_id, **(failed if done.code else {}))

    (act.repo / "test_api.py").write_text(TEST)
    install = f"{PIP} --index-url {downloads.url}/simple demo"
    outage, broken = (github.add_run(Spec(seconds=None)) for _ in range(2))
    downloads.fail("/files", 503)
    attempt(outage, install)
    attempt(broken, "python3 -m unittest")
    assert "ok: Outages caused 1 of 2 failed jobs" in example("Outage report").log
    assert "FAIL: test_items" in example("Rescue after outages").log
    assert [each.run_id for each in github.reruns()] == [outage]
    downloads.recover()
    attempt(outage, install)
    assert [github.state(each)["conclusion"] for each in (outage, broken)] == ["success", "failure"]


def test_a_later_step_sees_what_the_retried_script_set(act, downloads):
    downloads.fail("/files", 503, 1)
    workflow = f"""
on: workflow_dispatch
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - id: fetch
        uses: OWNER/steadyci/actions/retry@v1
        env:
          MIRROR: {downloads.url}
        with:
          retry-delays: "0"
          run: |
            curl -fsS "$MIRROR"/files/demo-1.0-py3-none-any.whl -o demo.whl
            echo "file=demo.whl" >>"$GITHUB_OUTPUT"
            echo "WHERE=here" >>"$GITHUB_ENV"
      - env:
          FILE: ${{{{ fromJSON(steps.fetch.outputs.outputs).file }}}}
        run: echo "Got $(ls "$FILE") $WHERE ${{{{ steps.fetch.outputs.attempts }}}}"
"""
    done = act.run(workflow)
    assert (done.code, done.printed("Got")) == (0, ["demo.whl here 2"]), done.log


def test_a_job_whose_tests_all_skip_is_red_and_as_a_nightly_run_it_opens_the_issue(act, github, clock):
    write_pytest_suite(skipped=40, reason="CUDA is not available", folder=act.repo)
    workflow = CI.replace(
        "- run: %s", f"- uses: OWNER/steadyci/actions/retry@v1\n        with: {{run: {PYTEST} -rs}}"
    )
    nightly = act.run(workflow.replace("workflow_dispatch", "{schedule: [{cron: 0 3 * * *}]}"), "schedule")
    assert nightly.code == 1, nightly.log
    (said,) = set(
        re.findall('Too few tests ran: none passed, and 40 were skipped.*"CUDA is not.*', nightly.log)
    )

    kwok_workflow.serve(act, ".github/workflows/watch.yml")
    at_night = {"workflow": "tests.yml", "event": "schedule", "branch": "main", "sha": "a" * 40}
    github.add_run(Spec(), **at_night)
    clock.advance(5 * MINUTE)
    run_id = github.add_run(printing(f"##[error]{said}"), **at_night)
    clock.advance(5 * MINUTE)
    ended = {"id": run_id, "conclusion": "failure", "event": "schedule", "head_branch": "main"}
    event = {"action": "completed", "workflow_run": ended, "repository": {"default_branch": "main"}}
    rescue = act.run(
        named("Rescue"),
        "workflow_run",
        payload=event,
        env={"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY},
        secrets={"GITHUB_TOKEN": TOKEN},
    )
    assert rescue.code == 0, rescue.log
    (issue,) = github.labelled("steadyci-broken")
    assert "CUDA is not available" in issue.body
    assert "No commit came between them" in issue.body
