"""Fleets that lose their jobs or are full, and queues that only look stalled."""

import pytest

from steadyci.runners import routes, routes_file
from tests.standins.github_world import BY_A_PERSON, PICK, SHUT_DOWN, STOPPED, Spec
from tests.support import ROOT
from tests.support.runners import FIRST, HOUR, MINUTE, SCAN, SECOND, exited, failing, routed

BLOCK = "merge blocking"


def condition(result, label=FIRST):
    assert result.code == 0, result.log
    return next(queue["condition"] for queue in result.value("queues") if queue["label"] == label)


def later(repo, seconds=SCAN, **inputs):
    repo.clock.advance(seconds)
    return repo.watch(**inputs)


def with_settings(repo, *lines):
    repo.routes = repo.job.folder / "routes.yml"
    settings = "".join(f"    {line}\n" for line in lines)
    repo.routes.write_text(f"version: 2\npools:\n  gpu:\n    routes: [{FIRST}, {SECOND}]\n{settings}")


def lose(repo, runs, legs=1, **options):
    repo.github.fleet(FIRST, loses_after=MINUTE)
    ids = repo.github.add_runs(runs, *(Spec(f"test ({n})", PICK, HOUR) for n in range(legs)), **options)
    repo.route_waiting_jobs()
    repo.clock.advance(2 * MINUTE)
    return ids


@pytest.mark.parametrize(
    ("names", "running_on"), [("test ({})", FIRST), ("py3.{}", FIRST), ("t ({})", "cpu")]
)
def test_legs_that_max_parallel_holds_are_not_stuck(repo, github, names, running_on):
    github.fleet(FIRST, boot=2 * MINUTE)
    held = [Spec(names.format(n), FIRST, HOUR, held_by=names.format(n - 1)) for n in (1, 2)]
    github.add_run(Spec("quick", FIRST), Spec(names.format(0), running_on, 30 * MINUTE), *held)
    assert condition(later(repo, 25 * MINUTE)) == "busy"
    between_legs = later(repo, 6 * MINUTE + 2 * MINUTE * (running_on == FIRST))
    assert (condition(between_legs), repo.rescue().code, github.writes()) == ("waiting", 0, [])


def test_a_released_leg_that_nothing_takes_is_stuck(repo, github, clock):
    github.add_run(Spec("test (0)", FIRST, HOUR), Spec("test (1)", FIRST, held_by="test (0)"))
    clock.advance(MINUTE)
    github.fleet(FIRST, stalled=True)
    assert [condition(later(repo, wait)) for wait in (HOUR, 10 * MINUTE)] == ["waiting", "stalled"]


def test_a_shared_pool_has_its_own_patience(repo, github):
    repo.stall()
    assert repo.watch(dry_run=True).value("stalled") == [FIRST]
    with_settings(repo, "stall-after: 30m")
    assert (condition(repo.watch(block_label=BLOCK)), github.writes()) == ("waiting", [])
    assert later(repo, 19 * MINUTE).value("stalled") == [FIRST]


def test_a_fleet_that_loses_every_job_loses_its_traffic_and_its_runs_are_moved(repo, github):
    (first,) = lose(repo, 1, legs=3)
    assert (repo.watch().value("stalled"), repo.rescue().value("left")) == ([], [first])
    others = lose(repo, 11, legs=3)
    result = repo.watch()
    assert (condition(result), result.value("stalled"), result.value("canaries")) == ("losing", [FIRST], [])
    assert repo.select().outputs["label"] == SECOND and "is losing its jobs" in repo.incidents()[0].body
    assert "its runner on" in repo.rescue(stay="1h").summary
    assert sorted((act.run_id, act.what) for act in github.acts) == [(n, "rerun") for n in (first, *others)]


@pytest.mark.parametrize("checks", ["read", None])
def test_a_fleet_whose_reclaimed_runners_cancel_their_runs_is_losing(repo, github, checks):
    github.fleet(FIRST, reclaims=True)
    ids = lose(repo, 3)
    github.permissions = {**github.permissions, "checks": checks}
    assert {github.state(each)["conclusion"] for each in ids} == {"cancelled"}
    assert condition(repo.watch()) == "losing"
    github.permissions = {**github.permissions, "checks": "read"}
    assert repo.rescue(stay="1h").code == 0
    assert sorted((act.run_id, act.what) for act in github.acts) == [(each, "rerun") for each in ids]


@pytest.mark.parametrize("told", [[STOPPED], [BY_A_PERSON, SHUT_DOWN, STOPPED]])
def test_runs_that_people_cancel_are_no_losses(repo, github, clock, told):
    ids = github.add_runs(5, Spec("test", FIRST, HOUR))
    clock.advance(MINUTE)
    for each in ids:
        github.cancel(each, told=told)
    assert (later(repo, MINUTE).value("stalled"), github.writes()) == ([], [])


def test_a_losing_fleet_rests_and_must_then_finish_jobs(repo, github):
    lose(repo, 3)
    repo.watch()
    assert [later(repo).value("canaries") for _ in range(6)] == [*[[]] * 5, [[FIRST]]]
    github.fleet(FIRST, loses_after=1)
    assert [later(repo).value("stalled") for _ in range(3)] == [[FIRST]] * 3  # Canaries start, and are lost.
    github.fleet(FIRST, loses_after=None)
    assert [later(repo).value("stalled") for _ in range(4)] == [[FIRST], [FIRST], [], []]


@pytest.mark.parametrize(
    "options",
    [{"runs": 2, "legs": 18}, {"runs": 5, "branch": "eats-memory"}, {"runs": 5, "fork": "stranger"}],
)
def test_one_or_two_changes_that_kill_their_runners_move_nothing(repo, github, options):
    lose(repo, **options)
    assert (repo.watch().value("stalled"), github.writes()) == ([], [])


def test_losses_beside_a_job_that_passed_move_nothing(repo, github):
    passing = github.add_run(Spec("test", FIRST, None))
    lose(repo, 3)
    github.finish(passing)
    assert (repo.watch().value("stalled"), github.writes()) == ([], [])


def test_failed_tests_are_no_losses(repo, github):
    github.add_runs(6, failing([exited(1)], labels=FIRST))
    assert (later(repo).value("stalled"), github.writes()) == ([], [])


def test_a_shard_that_died_with_the_fleet_does_not_hold_its_sibling(repo, github, clock):
    github.fleet(FIRST, size=1)
    run_id = github.add_run(Spec("test (0)", FIRST, HOUR), Spec("test (1)", FIRST))
    clock.advance(MINUTE)
    github.fleet(FIRST, stalled=True)
    github.lose(run_id, "test (0)")
    assert later(repo, 10 * MINUTE).value("stalled") == [FIRST]
    assert (repo.rescue().value("rerun"), [act.what for act in github.acts]) == (
        [run_id],
        ["cancel", "rerun"],
    )


def full_pool(repo):
    repo.github.fleet(FIRST, size=1)
    ids = repo.github.add_runs(11, *routed(5 * HOUR))
    repo.clock.advance(MINUTE)
    repo.route_waiting_jobs()
    repo.clock.advance(2 * HOUR)
    return ids


def test_a_full_pool_gets_a_warning_that_names_the_way_out(repo, github):
    full_pool(repo)
    (warning,) = repo.watch().annotations("warning")
    assert f"To use {SECOND} at such times, give the pool spill-after" in warning.message
    assert github.writes() == []


def test_a_full_pool_spills_over_if_it_opted_in(repo, github):
    with_settings(repo, "spill-after: 1h")
    _, *waiting = full_pool(repo)
    result = repo.watch(block_label=BLOCK)
    assert [result.value(name) for name in ("spilled", "stalled", "canaries")] == [[FIRST], [], []]
    assert repo.select().outputs["label"] == SECOND
    repo.rescue(stay="30m")
    assert sorted(act.run_id for act in github.reruns()) == waiting
    assert (later(repo).value("spilled"), repo.select().outputs["label"]) == ([], FIRST)
    assert (github.issues[0].title, github.issues[0].state) == (f"Runners full: {FIRST}", "closed")


def test_a_spill_ends_when_the_other_route_stalls_and_blocks_no_merge(repo, github):
    with_settings(repo, "spill-after: 1h")
    full_pool(repo)
    repo.watch()
    repo.stall(label=SECOND)
    result = repo.watch(block_label=BLOCK)
    assert (result.value("stalled"), result.value("spilled")) == ([SECOND], [])
    assert (repo.select().outputs["label"], github.issues[0].labels) == (FIRST, ["steadyci-incident"])


def test_a_route_of_several_labels_has_no_plain_label(repo):
    (path := repo.job.folder / "routes.yml").write_text("version: 1\npools:\n  gpu: [[self-hosted, gpu]]\n")
    result = repo.select(routes=path)
    assert (result.outputs["label"], result.value("runs_on")) == ("", ["self-hosted", "gpu"])


@pytest.mark.parametrize("name", ["tests/formats/runner-routes-v2.yml", "examples/runner-routes.yml"])
def test_version_2_opens_with_and_without_pyyaml(name):
    assert routes.read_plain(str(ROOT / name)).pools == routes_file.read(str(ROOT / name)).pools != {}


def test_the_most_patient_pool_decides_for_a_route_that_pools_share():
    table = routes_file.read(str(ROOT / "tests/formats/runner-routes-v2.yml"))
    waits = {name: (table.stall_after(name, 600), table.spill_after(name)) for name in table.by_name}
    assert waits == {"gpu-a": (1800, 3600), "big+gpu-b": (1800, None), "cpu": (600, None)}
