"""Whole days in a repository with two GPU fleets, in which nobody acts."""

import functools
import random
from typing import NamedTuple

from steadyci.github import marker
from steadyci.runners import incident
from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.player import Player
from tests.support.runners import (
    DAY,
    FIRST,
    HOUR,
    MIDNIGHT,
    MINUTE,
    SCAN,
    SECOND,
    exited,
    failing,
    routed,
    simulated_repo,
)

CI = "routed-ci.yml"
NAMES = {"Routed CI": CI, "GPU tests": "gpu.yml"}
SHARED = "shared.gpu"


class RunStory(NamedTuple):
    """Times are seconds since the epoch. `label`, `started` and `ended` are those of its last GPU job."""

    id: int
    created: float
    stuck_since: float | None  # If the stall caught it, its job began to wait then.
    rerun: float | None
    label: str
    started: float
    ended: float
    conclusion: str
    attempts: int


class Story(NamedTuple):
    runs: list
    stalled: float
    recovered: float
    timeline: list  # These are the incident's own (time, text).
    incidents: list  # These are the stand-in's issues.
    billed: int
    most_requests: int  # This many were sent in the busiest hour.

    @property
    def stuck(self):
        return [run for run in self.runs if run.stuck_since]

    def when(self, words):
        return next(time for time, text in self.timeline if words in text)

    @property
    def time_to_move(self):
        return self.when(f"sends new jobs to {SECOND}") - min(run.stuck_since for run in self.stuck)


def at(hour, minute=0):
    return MIDNIGHT + hour * HOUR + minute * MINUTE


def watch_player(repo, schedule, workflow="runner-watch.yml"):
    """Play an example workflow in `repo`, where `runner-select` routes each job that asks."""
    text = (ROOT / "examples/workflows" / workflow).read_text()
    player = Player(repo.job, repo.github, text, NAMES, schedule, routes=repo.routes)
    player.on_unrouted = lambda run_id: repo.github.route(run_id, repo.select().outputs["label"])
    return player


def start_run(repo, *specs, workflow=CI, **options):
    return repo.github.add_run(*(specs or routed()), workflow=workflow, **options)


def stalled_fleet(folder, schedule, *, runs=300, burst=0, stalled=at(10, 31), recovered=at(16)):  # noqa: B008
    """Replay a day like that on which PyTorch's first GPU fleet stopped taking jobs.

    Jobs take 20 minutes, on fleets of 20 runners. Runs arrive evenly from 10:00 to 17:00, but for `burst`
    of them, which come as the stall begins.
    """
    with simulated_repo(folder, at(10)) as repo:
        github, player, first_pick = repo.github, watch_player(repo, schedule), {}
        for label in (FIRST, SECOND):
            github.fleet(label, size=20, boot=45)

        def route(run_id):
            label = repo.select().outputs["label"]
            github.route(run_id, label)
            first_pick.setdefault(run_id, (repo.clock.now(), label))

        player.on_unrouted, steady = route, runs - burst
        for time in [*(at(10) + 7 * HOUR * each / steady for each in range(steady)), *[stalled + 1] * burst]:
            player.at(time, start_run, repo)
        player.at(stalled, lambda: github.fleet(FIRST, stalled=True))
        player.at(recovered, github.revive, FIRST)
        player.play(at(17))
        assert [each.log for job in player.played for each in job.results if each.code] == []
        reruns = {act.run_id: act.time for act in github.reruns()}
        stories = [
            _story(run, first_pick[run["id"]], reruns, stalled, recovered) for run in github.states(CI)
        ]
        issues, times = repo.incidents(), [seen.time for seen in github.requests]
        most = max(sum(start <= time < start + HOUR for time in times) for start in times[::10])
        return Story(stories, stalled, recovered, _recorded(issues), issues, player.billed, most)


def _recorded(issues):
    states = [marker.load(incident.KIND, incident.VERSION, incident.Incident, issue.body) for issue in issues]
    return [(event.time, event.text) for state in states for event in state.timeline]


def _story(run, first_pick, reruns, stalled, recovered):
    (picked, label), test = first_pick, run["jobs"]["test"]
    caught = label == FIRST and picked < recovered and (run["attempt"] > 1 or test["started"] > stalled)
    return RunStory(
        run["id"],
        run["created"],
        picked if caught else None,
        reruns.get(run["id"]),
        test["labels"][0],
        test["started"],
        test["ended"],
        run["conclusion"],
        run["attempt"],
    )


def healthy_day(folder, workflow, runs, **inputs):
    """Return the minutes that an example workflow bills in a day, with its hourly schedule kept.

    The runs come evenly from 8:00 to 18:00, and every tenth has a real failure. Every fifth is a push to
    the default branch, which passes. `inputs` are added to the example's.
    """
    with simulated_repo(folder) as repo:
        player = watch_player(repo, HOUR, workflow)
        player.give(inputs)
        watched = CI if workflow == "runner-watch.yml" else "gpu.yml"
        repo.github.fleet(FIRST, size=20, boot=45)
        route, test = routed()
        broken = failing(
            [exited(1)], labels=test.labels, seconds=5 * MINUTE, needs=test.needs, log="1 failed"
        )
        for number in range(runs):
            specs = route, broken if number % 10 == 9 else test
            where = {"event": "push", "branch": "main"} if number % 5 == 0 else {}
            start = functools.partial(start_run, repo, *specs, workflow=watched, **where)
            player.at(at(8) + 10 * HOUR * number / runs, start)
        player.play(at(24))
        assert [each.log for job in player.played for each in job.results if each.code] == []
        assert (repo.incidents(), repo.github.acts) == ([], [])
        return player.billed


def healthy_week(repo, scan_every=SCAN, seed=1):
    """Play a busy week in which no runner fails. Return how often the GPU queue was in each condition.

    Working hours bring more jobs than the 12 runners can take. Every day a second workflow fills the whole
    pool with two-hour jobs, and on two days the main one does. Every night `max-parallel` runs three legs in
    turn on the idle pool. Other repositories share a second pool, whose jobs wait 11 to 25 minutes.
    """
    github, clock, dice = repo.github, repo.clock, random.Random(seed)
    shared = f"  shared:\n    routes: [{SHARED}]\n    stall-after: 30m\n"
    (routes := repo.job.folder / "routes.yml").write_text(repo.routes.read_text() + shared)
    repo.routes = routes
    github.fleet(FIRST, size=12, boot=90)
    start, conditions = clock.now(), {}
    for step in range(7 * DAY // SCAN):
        clock.set(max(clock.now(), start + step * SCAN))
        day, time = divmod(step * SCAN, DAY)
        if time == HOUR:
            legs = [Spec(f"leg ({n})", FIRST, HOUR, held_by=f"leg ({n - 1})") for n in range(3)]
            github.add_run(Spec("quick", FIRST, 5 * MINUTE), *legs)
        if time == 8 * HOUR:
            soak = [Spec(f"soak {number}", FIRST, 2 * HOUR) for number in range(12)]
            github.add_run(*soak, workflow="nightly.yml", event="schedule", branch="main")
        if time == 14 * HOUR and day in (1, 3):
            github.add_runs(24, Spec("test", FIRST, 2 * HOUR), every=5)
        if time % (2 * HOUR) == 0:
            github.fleet(SHARED, boot=dice.uniform(11, 25) * MINUTE)
            github.add_run(Spec("test", SHARED, 10 * MINUTE), workflow="shared.yml")
        quiet = HOUR <= time < 3 * HOUR
        for _ in range(dice.randint(1, 4) if 8 * HOUR <= time < 18 * HOUR else dice.randint(0, 1 - quiet)):
            legs = [
                Spec(f"test {n}", FIRST, dice.uniform(2, 30) * MINUTE) for n in range(dice.choice((1, 1, 2)))
            ]
            github.add_run(Spec("lint"), *legs)
            clock.advance(dice.uniform(0, 30))
        if step * SCAN % scan_every == 0:
            watch, rescue = repo.watch(), repo.rescue()
            assert (watch.code, rescue.code) == (0, 0), watch.log + rescue.log
            for queue in watch.value("queues"):
                if queue["label"] == FIRST:
                    conditions[queue["condition"]] = conditions.get(queue["condition"], 0) + 1
    return conditions
