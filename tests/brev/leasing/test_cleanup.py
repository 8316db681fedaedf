import json
from pathlib import Path

import pytest

from steadyci.brev.leasing import names
from tests.standins.brev_fleet import PASSWORD
from tests.standins.github_world import REPOSITORY, Spec
from tests.standins.server import Response
from tests.support.runners import MINUTE, failing, unavailable

NULL = Response(200, b"null")


@pytest.fixture
def held(provision, brev):
    outputs = provision().outputs
    brev.requests = []
    return outputs


def test_deleted_means_seen_gone_and_already_gone_is_success(job, brev, held, clock):
    brev.delete_seconds = 200
    result = job("brev-cleanup", lease_file=held["lease_file"])
    assert (result.code, result.value("deleted"), result.value("remaining")) == (0, [held["name"]], [])
    assert (brev.alive(), brev.routes().count("delete"), result.printed(PASSWORD)) == ([], 1, False)
    for inputs in ({"lease_file": held["lease_file"]}, {"name": held["name"]}):
        again = job("brev-cleanup", **inputs)
        assert (again.code, again.value("deleted"), again.reason) == (0, [], f"Already gone: {held['name']}.")


@pytest.mark.parametrize(
    ("route", "how"),
    [("delete", 503), ("delete", 404), ("delete", 400), ("delete", Response(202, {})), ("list", NULL)],
)
def test_a_delete_that_did_not_take_is_sent_again(job, brev, held, route, how):
    brev.fail("delete", 503, int(route == "list"))
    brev.fail(route, how, 3)
    assert (job("brev-cleanup", lease_file=held["lease_file"]).code, brev.alive()) == (0, [])


def test_one_wrong_reply_does_not_end_the_watch(job, brev, held):
    brev.list_lag = brev.delete_seconds = 60
    brev.fail("get", 404, 1)
    assert (job("brev-cleanup", lease_file=held["lease_file"]).code, brev.alive()) == (0, [])


def test_a_404_by_id_is_not_proof(job, brev, held):
    brev.fail("get", 404)
    brev.fail("delete", 404)
    result = job("brev-cleanup", lease_file=held["lease_file"])
    assert (result.code, result.value("remaining")) == (75, [held["name"]])


@pytest.mark.parametrize("route", ["delete", "list", "organizations", "slow"])
def test_an_outage_names_what_still_runs(job, brev, held, route):
    brev.fail(route, 503)
    brev.delete_seconds = 9999
    result = job("brev-cleanup", name=held["name"])
    assert (result.code, result.value("deleted"), result.value("remaining")) == (75, [], [held["name"]])
    (error,) = result.annotations("error")
    assert error.title == "steadyci unavailable: brev-api"
    assert f"may still be running. To delete: `steadyci brev-cleanup --name {held['name']}`" in error.message


@pytest.mark.parametrize("body", [{"workspaces": []}, [{"name": "no id"}], [None]])
def test_a_list_that_cannot_be_read_is_never_empty(job, brev, held, body):
    brev.fail("list", Response(200, body))
    result = job("brev-cleanup", name=held["name"])
    assert result.code == 75 and "something other than a list of machines" in result.reason


def test_a_read_only_key_cannot_clean_up(job, brev, held):
    brev.may_write = False
    result = job("brev-cleanup", lease_file=held["lease_file"])
    assert (result.code, result.value("remaining")) == (1, [held["name"]]) and "Read & Write" in result.reason


def test_a_machine_that_is_listed_late_is_still_found(job, brev, held):
    path = Path(held["lease_file"])
    path.write_text(json.dumps(json.loads(path.read_text()) | {"state": "requested", "instance_id": ""}))
    brev.list_lag = 60
    result = job("brev-cleanup", lease_file=path)
    assert (result.code, result.value("deleted"), brev.alive()) == (0, [held["name"]], [])


@pytest.mark.parametrize("damage", ["lost", "cut"])
def test_the_name_stands_in_for_the_lease(job, brev, held, damage):
    path = Path(held["lease_file"])
    path.unlink() if damage == "lost" else path.write_text(path.read_text()[:90])
    refused = job("brev-cleanup", lease_file=path)
    assert (refused.code, brev.routes()) == (1, [])
    assert "The lease file is not usable" in refused.reason
    assert f"run `steadyci brev-cleanup --name {held['name']}`" in refused.reason
    brev.add(held["name"])
    result = job("brev-cleanup", lease_file=path, name=held["name"])
    assert (result.code, brev.alive()) == (0, [])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({}, "Give lease-file, name or sweep"), ({"name": "my-dev-box"}, "are left to `brev delete`")],
)
def test_it_must_be_told_what_to_delete(job, brev, inputs, message):
    brev.add("my-dev-box")
    result = job("brev-cleanup", **inputs)
    assert (result.code, brev.routes()) == (1, []) and message in result.reason


def test_the_lease_must_be_of_the_organization(job, brev, held):
    brev.organizations = [*brev.organizations, {"id": "org-2", "name": "Other"}]
    result = job("brev-cleanup", lease_file=held["lease_file"], org="Other")
    assert (result.code, brev.alive()) == (1, [held["name"]]) and "belongs to org-1" in result.reason
    assert job("brev-cleanup", lease_file=held["lease_file"], org="Example Labs").code == 0


@pytest.fixture
def add(brev, clock):
    """A machine of this repository, or of another, that has `left` seconds to live."""

    def machine(left, run=0, attempt=1, **env):
        ours = {
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(run),
            "GITHUB_RUN_ATTEMPT": str(attempt),
        }
        name = names.make("ci", ours | env, clock.now() + left).text
        brev.add(name)
        return name

    return machine


def test_a_sweep_deletes_the_expired_and_the_ended(job, brev, github, add):
    live, ended, again = (github.add_run(Spec(seconds=None)) for _ in range(3))
    github.finish(ended)
    github.finish(again, conclusion="failure")
    github.rerun(again)
    due = [add(-1, live), add(0), add(99, ended), add(99, again, 1)]
    kept = [add(1, live), add(99), add(99, again, 2), add(99, ended, 2), add(99, 404)]
    dry = job("brev-cleanup", sweep=True, dry_run=True)
    assert (dry.code, dry.value("remaining"), "delete" in brev.routes()) == (0, due, False)
    result = job("brev-cleanup", sweep=True)
    assert (result.code, result.value("deleted"), result.value("kept"), brev.alive()) == (0, due, kept, kept)
    assert "does not show run 404" in result.annotations("warning")[0].message
    assert "| delete | its run has ended |" in result.summary


@pytest.mark.parametrize("command", ["sweep", "provision"])
def test_other_machines_are_left_alone_however_alike(job, brev, github, add, provision, command):
    ours = add(-1, GITHUB_REPOSITORY=REPOSITORY.upper())
    for other in (f"{REPOSITORY}2", REPOSITORY[:-1], "fork/caller", ""):
        add(-1, GITHUB_REPOSITORY=other)
    add(-1, GITHUB_SERVER_URL="https://git.example.com")
    copies = [f"my-{ours}", f"{ours}-copy", ours[:-1], ours.upper(), f"x{ours[1:]}", f"{ours}\n", "ci", ""]
    for name in [*copies, ours.replace("-s1-", "-s2-"), ours.replace("-0-1-", "-9-1-")]:
        brev.add(name)
    unexpired = add(60)
    others = [name for name in brev.alive() if name != ours]
    result = job("brev-cleanup", sweep=True) if command == "sweep" else provision()
    assert (result.code, brev.alive()[: len(others)]) == (0, others) and unexpired in others
    assert ours not in brev.alive() and ours in result.summary


@pytest.mark.parametrize(
    ("trouble", "code", "message"),
    [
        (503, 75, "GitHub's API answered HTTP 503"),
        (403, 1, "actions: read"),
        (None, 0, "only max-age counts"),
    ],
)
def test_an_unknown_run_counts_as_running(job, brev, github, add, trouble, code, message):
    run = github.add_run(Spec(seconds=None))
    github.finish(run)
    expired, unknown = add(-1, run), add(9999, run)
    github.permissions = {} if trouble == 403 else github.permissions
    github.fail("run", 503, None if trouble == 503 else 0)
    result = job("brev-cleanup", sweep=True, env={} if trouble else {"GITHUB_TOKEN": None})
    assert (result.code, result.value("deleted"), brev.alive()) == (code, [expired], [unknown])
    assert message in result.log and "its run is unknown" in result.summary


def test_one_stubborn_machine_does_not_spare_the_rest(job, brev, add):
    stubborn, other = add(-1), add(-1)
    brev.undeletable = {stubborn}
    result = job("brev-cleanup", sweep=True, env={"GITHUB_REPOSITORY": REPOSITORY})
    assert (result.code, result.value("deleted"), result.value("remaining")) == (75, [other], [stubborn])


@pytest.mark.parametrize(
    ("route", "said"), [("list", "machines that were left behind"), ("delete", "it is past its max-age")]
)
def test_trouble_in_its_sweep_does_not_stop_a_provision(brev, add, provision, clock, route, said):
    add(-1)
    brev.fail(route, 503)
    result = provision(env={"GITHUB_REPOSITORY": REPOSITORY})
    assert (result.code, clock.waits) == (0, []) and said in result.annotations("warning")[0].message


def test_a_provision_deletes_the_machines_of_its_runs_earlier_attempts(brev, add, provision):
    earlier, sibling, other_run = add(9999, 7, 1), add(9999, 7, 2), add(9999, 8, 1)
    env = {"GITHUB_REPOSITORY": REPOSITORY, "GITHUB_RUN_ID": 7, "GITHUB_RUN_ATTEMPT": 2}
    result = provision(env=env)
    assert brev.alive() == [sibling, other_run, result.outputs["name"]] and earlier in result.summary


@pytest.fixture
def left_behind(github, add):
    ended = github.add_run(Spec(seconds=None))
    github.finish(ended)
    return add(9999, ended)


def test_the_rescue_sweeps_whenever_it_has_the_key(job, brev, github, add, left_behind):
    kept = [add(9999, github.add_run(Spec(seconds=None))), add(-1, GITHUB_REPOSITORY="fork/caller")]
    assert job("run-rescue", workflows="ci.yml", dry_run=True).code == 0
    assert "delete" not in brev.routes()
    result = job("run-rescue", workflows="ci.yml")
    assert (result.code, brev.alive()) == (0, kept) and left_behind in result.summary


def test_the_rescue_warns_of_a_machine_that_its_read_only_key_cannot_delete(job, brev, left_behind):
    brev.may_write = False
    result = job("run-rescue", workflows="ci.yml")
    (warning,) = result.annotations("warning")
    assert result.code == 0 and left_behind in warning.message and "Read & Write" in warning.message


def test_a_rescue_that_stays_sweeps_again(job, brev, github, clock, left_behind):
    github.add_run(failing(unavailable("ssh"), seconds=1))
    clock.advance(MINUTE)
    brev.fail("delete", 503, end=clock.now() + 5 * MINUTE)
    assert (job("run-rescue", workflows="ci.yml", stay="1h", rerun_delays="20m").code, brev.alive()) == (
        0,
        [],
    )
