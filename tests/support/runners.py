"""A repository with two GPU fleets and the watch workflow."""

import contextlib
import os
from pathlib import Path

import pytest

from steadyci.core import outage
from steadyci.core.errors import Dependency, Unavailable
from tests.standins.github import GitHub
from tests.standins.github_world import PICK, Spec
from tests.standins.server import Remote
from tests.support import ROOT
from tests.support.clock import FakeClock
from tests.support.github import github_env
from tests.support.run import Job

ROUTES = ROOT / "examples/runner-routes.yml"
FIRST, SECOND = "linux.4xlarge.nvidia.gpu", "lf.linux.4xlarge.nvidia.gpu"
MINUTE, HOUR, DAY = 60, 3600, 86400
SCAN = 5 * MINUTE
MIDNIGHT = 1_792_022_400.0  # 2026-10-15 00:00 UTC


def exited(code):
    return "error", f"Process completed with exit code {code}.", ""


def unavailable(dependency, **probe):
    """The annotations of a job whose step exited 75."""
    title, message = outage.annotation(Unavailable(Dependency(dependency), "It is down.", probe=probe))
    return ("error", message, title), exited(75)


def failing(annotations, name="test", **options):
    return Spec(name, conclusion="failure", annotations=tuple(annotations), **options)


def routed(seconds=20 * MINUTE):
    """The jobs of examples/workflows/routed-ci.yml."""
    return Spec("route", seconds=10), Spec("test", PICK, seconds, needs=("route",))


class Repo:
    """Runs the three commands as the example workflows do."""

    def __init__(self, job, github, routes=ROUTES):
        self.job, self.github, self.clock, self.routes = job, github, job.clock, routes

    def watch(self, **inputs):
        """One run of the watch workflow: the scan, then its canaries."""
        run_id = self.github.add_run(Spec("watch", seconds=None), workflow="watch.yml", event="schedule")
        result = self.job("queue-watch", routes=self.routes, env={"GITHUB_RUN_ID": run_id}, **inputs)
        routes = result.value("canaries") if result.code == 0 else []
        self.github.add_jobs(run_id, *(Spec(f"canary {each}", each, 5, needs=("watch",)) for each in routes))
        self.github.finish(run_id, "watch")
        return result

    def rescue(self, **inputs):
        return self.job("run-rescue", **{"workflows": "ci.yml", "routes": self.routes, **inputs})

    def select(self, **inputs):
        return self.job("runner-select", **{"pool": "gpu", "routes": self.routes, **inputs})

    def route_waiting_jobs(self):
        for run_id in self.github.unrouted():
            self.github.route(run_id, self.select().value("runs_on"))

    def stall(self, runs=1, *specs, label=FIRST, **options):
        """Stop a fleet, and let some runs wait for it for 11 minutes. Returns their ids."""
        self.github.fleet(label, stalled=True)
        ids = self.github.add_runs(runs, *(specs or [Spec("test", PICK)]), **options)
        for run_id in ids:
            self.github.route(run_id, label)
        self.clock.advance(11 * MINUTE)
        return ids

    def incidents(self):
        return self.github.labelled("steadyci-incident")


@pytest.fixture
def repo(job, github):
    return Repo(job, github)


@contextlib.contextmanager
def simulated_repo(folder, start=MIDNIGHT):
    """A `Repo` outside pytest. `folder` must be new or empty.

    It becomes the working folder, because the history is written there.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    clock = FakeClock(Path(folder, "clock"), start)
    job = Job(folder, clock)
    with Remote(GitHub, clock) as github, contextlib.ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        job.env.update(github_env(github))
        yield Repo(job, github)


def crowd(repo, live_runs, *, stalled):
    """That many live runs in three workflows, over two hours.

    A tenth wait for GPU runners. If those are not `stalled`, two-hour jobs hold them all. The others wait in
    a long CPU queue, or run.
    """
    github = repo.github
    github.fleet("cpu", size=max(1, live_runs // 20))
    github.fleet(FIRST, size=max(1, live_runs // 100), stalled=stalled)
    for number in range(live_runs):
        if number % 10 == 5:
            github.add_run(Spec("lint"), Spec("test", FIRST, 2 * HOUR + MINUTE))
        elif number % 3:
            github.add_run(Spec("build", "cpu", 2 * HOUR + 15 * MINUTE), workflow="build.yml")
        else:
            github.add_run(Spec("docs", seconds=3 * HOUR), workflow="docs.yml")
        repo.clock.advance(2 * HOUR / live_runs)
