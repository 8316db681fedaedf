import pytest

from steadyci.core.errors import Failed, Unavailable
from steadyci.github.budget import Budget, OutOfBudget
from tests.standins.github import error
from tests.standins.github_world import Spec
from tests.standins.server import Response


def test_a_run_is_read_as_it_stands(api, github):
    run_id = github.add_run(Spec(seconds=None))
    assert (api.run(run_id).status, api.run(run_id).finished) == ("in_progress", False)
    github.finish(run_id)
    assert (api.run(run_id).conclusion, api.run(run_id).finished) == ("success", True)
    assert api.run(7) is None
    headers = github.requests[0].headers
    assert (headers["accept"], headers["x-github-api-version"]) == (
        "application/vnd.github+json",
        "2022-11-28",
    )


def test_open_issues_are_paged_and_hold_no_pull_request(api, github):
    numbers = [github.add_issue(labels=["merge blocking"]) for _ in range(102)]
    github.edit_issue(numbers.pop(), state="closed")
    github.add_issue(labels=["merge blocking"], pull=True)
    github.add_issue(labels=["bug"])
    found = api.open_issues("merge blocking")
    assert [issue.number for issue in found] == numbers[::-1]
    assert found[-1].url == "https://github.com/example/caller/issues/1"


@pytest.mark.parametrize("how", [500, "drop", "cut", "garbage", Response(200, {}), Response(200, [{}])])
def test_a_spoilt_list_is_never_an_empty_one(api, github, clock, how):
    github.fail("issues", how)
    with pytest.raises(Unavailable, match="Gave up after 3 attempts"):
        api.open_issues("any")
    assert clock.waits == [2, 10]


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (error(403, "You have exceeded a secondary rate limit.", {"Retry-After": 45}), 45),
        (error(403, "You have exceeded a secondary rate limit."), 60),
        (error(429, "Too many requests"), 60),
    ],
)
def test_throttling_is_waited_out(api, github, clock, reply, wait):
    github.fail("issues", reply, 1)
    assert (api.open_issues("any"), clock.waits) == ([], [wait])


def test_a_spent_hourly_limit_is_waited_for_only_if_it_ends_soon(api, github, clock):
    github.spent = 1000
    with pytest.raises(Unavailable, match="asks for a wait of 60 min"):
        api.open_issues("any")
    clock.advance(3550)
    assert (api.open_issues("any"), clock.waits) == ([], [50])


def test_a_missing_permission_names_the_yaml(api, github, clock):
    github.permissions = {}
    with pytest.raises(Failed, match="Add to the job:\npermissions:\n  issues: read\n"):
        api.open_issues("any")
    assert clock.waits == []


def test_the_token_follows_no_link_to_another_origin(api, github, brev):
    github.fail("issues", Response(200, [], {"Link": f'<{brev.url}/issues>; rel="next"'}))
    with pytest.raises(Failed, match="A credential never goes to another host"):
        api.open_issues("any")
    assert brev.requests == []


def test_a_post_is_repeated_only_when_it_had_no_effect(api, github):
    github.fail("create_issue", 429, 1)
    github.fail("create_issue", "drop", 1)
    with pytest.raises(Unavailable, match="cut the connection"):
        api.write("POST", "/issues", "issues: write", {"title": "Once"})
    assert (len(github.issues), len(github.requests)) == (1, 2)


def test_writes_are_a_second_apart(api, clock):
    for _ in range(3):
        api.write("POST", "/issues", "issues: write", {"title": "Another"})
    assert clock.waits == [1, 1]


@pytest.mark.parametrize(
    ("budget", "why"), [((2, 0), "budget of 2 requests is spent"), ((50, 998), "998 are reserved")]
)
def test_the_budget_and_the_reserve_stop_requests(api, github, budget, why):
    api.budget = Budget(*budget)
    with pytest.raises(OutOfBudget, match=why):
        for _ in range(3):
            api.run(1)
    assert len(github.requests) == 2
