"""Plays a workflow that calls watch.yml, as GitHub would, on the simulated clock.

It reads both files, and follows their triggers, conditions, `needs`, concurrency groups and timeouts. Each
of our actions is the real command. act cannot do this: it has no clock to turn, and no concurrency groups.
"""

import heapq
import itertools
import math
import re
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

from steadyci.core.clock import Clock
from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.act import REF, SUITE
from tests.support.expressions import as_text, fill, holds
from tests.support.run import Job

JOB_START = 20  # A job's first step of ours begins this many seconds after the job could start.
FILE = "watch.yml"


class Played(NamedTuple):
    """A job that ran on one of GitHub's runners. GitHub bills each by the whole minute."""

    name: str
    start: float
    end: float
    results: list

    @property
    def minutes(self):
        return math.ceil((self.end - self.start) / 60)


@dataclass
class _Run:
    id: int
    contexts: dict
    results: dict = field(default_factory=dict)  # A job that has begun and not ended maps to None.
    canaries: dict = field(default_factory=dict)  # Each waiting leg's name maps to its job.


class Player:
    """`workflow` is the caller's text. `names` maps the watched workflows' names to their files.

    `schedule` is how often GitHub keeps it.
    """

    def __init__(self, job, github, workflow, names, schedule, *, routes=None, secrets=()):
        caller = yaml.safe_load(workflow)
        (self._call,) = caller["jobs"].values()
        called = yaml.safe_load((ROOT / self._call["uses"][len(SUITE) + 1 : -len(REF) - 1]).read_text())
        self._jobs, self._inputs = called["jobs"], called[True]["workflow_call"]["inputs"]
        self._triggers, self._schedule = caller[True], schedule
        self._watched = [names[name] for name in self._triggers["workflow_run"]["workflows"]]
        self._job, self._routes, self._secrets = job, routes, dict(secrets)
        self.clock, self.github = job.clock, github
        github.permissions = dict(self._call["permissions"])
        for each in self._watched:
            github.declare(each)
        self.played = []
        self.on_notice = lambda notice: None
        self.on_unrouted = lambda run_id: None
        self.stretch = lambda seconds: seconds  # A replay may lengthen the pauses of a job that stays.
        self._agenda, self._order, self._runs, self._groups = [], itertools.count(), {}, {}
        self._yielded = threading.Semaphore(0)

    @property
    def billed(self):
        return sum(each.minutes for each in self.played)

    def give(self, inputs):
        """Add inputs to the call, and the permission that a comment needs."""
        self._call["with"] |= inputs
        self.github.permissions = {**self.github.permissions, "pull-requests": "write"}

    def at(self, time, action, *arguments):
        heapq.heappush(self._agenda, (time, next(self._order), action, arguments))

    def dispatch(self, **inputs):
        assert inputs.keys() <= self._triggers["workflow_dispatch"]["inputs"].keys()
        self._trigger("workflow_dispatch", {}, inputs)

    def play(self, until):
        """The schedule stops at `until`. What has begun by then is played to its end."""
        if self._schedule and "schedule" in self._triggers:
            first = math.ceil(self.clock.now() / self._schedule)
            for number in range(first, math.ceil(until / self._schedule)):
                self.at(number * self._schedule, self._trigger, "schedule", {})
        while True:
            notices, unrouted, next_event = self.github.news()
            for notice in notices:
                self._notice(notice)
            for run_id in unrouted:
                self.on_unrouted(run_id)
            if notices or unrouted:
                continue
            due = self._agenda[0][0] if self._agenda else math.inf
            if min(due, next_event) == math.inf:
                return
            self.clock.set(max(self.clock.now(), min(due, next_event)))
            if due < next_event:
                _, _, action, arguments = heapq.heappop(self._agenda)
                action(*arguments)

    def _notice(self, notice):
        self.on_notice(notice)
        run = self._runs.get(notice.run_id)
        if run and notice.what == "job" and notice.job in run.canaries:
            name = run.canaries.pop(notice.job)
            if notice.conclusion != "success" or name not in run.canaries.values():
                self._end(run, name, run.results[name] or notice.conclusion)
        # As the worst case, a re-run triggers nothing.
        wanted = notice.what in self._triggers["workflow_run"]["types"] and notice.attempt == 1
        if wanted and notice.workflow in self._watched:
            about = {"id": notice.run_id, "conclusion": notice.conclusion, "run_attempt": notice.attempt}
            state = self.github.state(notice.run_id)
            about |= {"event": state["event"], "head_branch": state["branch"]}
            repository = {"default_branch": "main"}
            self._trigger(
                "workflow_run", {"action": notice.what, "workflow_run": about, "repository": repository}
            )

    def _trigger(self, event, payload, given=None):
        run_id = self.github.add_run(Spec("jobs", seconds=None), workflow=FILE, event=event, branch="main")
        github = {"event_name": event, "event": payload, "run_id": run_id}
        outer = {"github": github, "inputs": given or {}, "secrets": self._secrets}
        inputs = {name: declared.get("default", "") for name, declared in self._inputs.items()}
        inputs |= {name: fill(value, outer) for name, value in self._call["with"].items()}
        assert inputs.keys() == self._inputs.keys()
        inputs["routes"] = inputs["routes"] and str(self._routes)
        secrets = {name: fill(value, outer) for name, value in self._call.get("secrets", {}).items()}
        job = {"workflow_repository": SUITE, "workflow_sha": REF}
        contexts = {"github": github, "inputs": inputs, "secrets": secrets, "job": job, "needs": {}}
        self._runs[run_id] = _Run(run_id, contexts)
        self._go_on(self._runs[run_id])

    def _go_on(self, run):
        for name, job in self._jobs.items():
            needed = run.results.get(job["needs"]) if "needs" in job else "success"
            if name in run.results or not needed:
                continue
            run.results[name] = None
            if needed != "success" or not holds(job.get("if"), run.contexts):
                run.results[name] = "skipped"
            elif "strategy" in job:
                routes = fill(job["strategy"]["matrix"]["route"], run.contexts)
                run.canaries |= {f"{name} {each}": name for each in routes}
                self.github.add_jobs(run.id, *(Spec(f"{name} {each}", each, 5) for each in routes))
            else:
                self._enter(fill(job["concurrency"], run.contexts), run, name)
        if len(run.results) == len(self._jobs) and all(run.results.values()) and self._runs.pop(run.id, None):
            self.github.finish(run.id, "jobs")

    def _end(self, run, name, result):
        run.results[name] = result
        self._go_on(run)

    def _enter(self, group, run, name):
        """A group holds one running job and one pending job, which the next to come replaces."""
        members = self._groups.setdefault(group, [])
        replaced, members[1:] = members[1:], [(run, name)]
        if len(members) == 1:
            self._start(group)
        for each in replaced:
            self._end(*each, "cancelled")

    def _start(self, group):
        (run, name), began, results = self._groups[group][0], self.clock.now(), []
        clock, outcome = _JobClock(self), []

        def work():
            try:
                outcome.append(self._steps(run, name, clock, results))
            except BaseException as error:
                outcome.append(error)
            self._yielded.release()

        def resume(wake):
            wake()
            self._yielded.acquire()
            if not outcome:
                self.at(self.clock.now() + self.stretch(clock.asked), resume, clock.woken.release)
                return
            if isinstance(outcome[0], BaseException):
                raise outcome[0]
            self.played.append(Played(name, began, self.clock.now(), results))
            assert self.played[-1].minutes <= self._jobs[name]["timeout-minutes"], f"{name} timed out"
            del self._groups[group][0]
            if self._groups[group]:
                self._start(group)
            self._end(run, name, outcome[0])

        self.at(began + JOB_START, resume, threading.Thread(target=work, daemon=True).start)

    def _steps(self, run, name, clock, results):
        runner = Job(self._job.folder, clock)
        runner.env = {**self._job.env, "GITHUB_RUN_ID": run.id, "BREV_API_KEY": None}
        contexts = {**run.contexts, "github": {**run.contexts["github"], "job": name}, "steps": {}}
        for step in self._jobs[name]["steps"]:
            if not holds(step.get("if"), contexts) or re.search(
                "actions/checkout@|/history$", step.get("uses", "")
            ):
                continue
            assert "uses" in step, step["run"]
            inputs = {key: as_text(fill(value, contexts)) for key, value in step["with"].items()}
            env = {"BREV_API_KEY": inputs.pop("api-key", "") or None}
            given = {key: value for key, value in inputs.items() if value}
            results.append(runner(step["uses"].rpartition("/")[2], env=env, **given))
            contexts["steps"][step.get("id")] = {"outputs": results[-1].outputs, "outcome": "success"}
            if results[-1].code:
                return "failure"
        outputs = self._jobs[name].get("outputs", {})
        run.contexts["needs"][name] = {
            "result": "success",
            "outputs": {k: as_text(fill(v, contexts)) for k, v in outputs.items()},
        }
        return "success"


class _JobClock(Clock):
    """Each job is a thread, and only one runs at a time. A job that sleeps hands control to the player."""

    def __init__(self, player):
        self.now = self.monotonic = player.clock.now
        self.jitter = player.clock.jitter
        self.asked, self.woken, self._yielded = 0, threading.Semaphore(0), player._yielded

    def sleep(self, seconds):
        self.asked = seconds
        self._yielded.release()
        self.woken.acquire()
