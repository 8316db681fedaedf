"""Which pull request a run tests. `triage` and the rescue both take this answer."""

import pytest

from steadyci.github.pulls import Pulls
from tests.standins.github_world import Spec


@pytest.mark.parametrize("fork", [None, "someone"])
def test_a_run_keeps_its_pull_request_when_that_is_closed(api, github, clock, fork):
    github.add_run(Spec(), fork=fork)
    run_id = github.add_run(Spec(), fork=fork)
    pull = Pulls(api, {}).tested_by(api.run(run_id))
    assert pull.head == api.run(run_id).head
    assert Pulls(api, {}).open_number(api.run(run_id)) == pull.number

    clock.advance(60)
    github.close_pull(run_id)
    assert Pulls(api, {}).tested_by(api.run(run_id)).number == pull.number
    assert Pulls(api, {}).open_number(api.run(run_id)) == 0


def test_one_that_was_closed_before_the_run_began_is_not_its_own(api, github, clock):
    github.close_pull(github.add_run(Spec(), branch="again"))
    clock.advance(60)
    pushed = api.run(github.add_run(Spec(), event="push", branch="again"))
    assert Pulls(api, {}).tested_by(pushed) is None


def test_a_dispatch_tests_no_pull_request(api, github):
    github.add_run(Spec(), branch="change")
    dispatched = api.run(github.add_run(Spec(), event="workflow_dispatch", branch="change"))
    assert Pulls(api, {}).tested_by(dispatched) is None
    assert Pulls(api, {}).open_number(dispatched) == 0


def test_an_old_one_is_found_behind_a_full_page_and_asked_for_once(api, github, clock):
    old = api.run(github.add_run(Spec(), fork="someone"))
    clock.advance(60)
    github.add_runs(100, Spec())
    pulls, before = Pulls(api, {}), api.budget.used
    assert pulls.tested_by(old).head == old.head
    assert pulls.open_number(old) == pulls.tested_by(old).number
    assert api.budget.used - before == 2
