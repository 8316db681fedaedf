"""One episode under one policy. Every step and every scan is the real command."""

import contextlib
import math
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.replay import record
from benchmarks.replay.quick_brev import QuickBrev
from benchmarks.replay.record import HOUR, MINUTE
from tests.standins.brev import KEY, NEBIUS, offer
from tests.standins.github import GitHub
from tests.standins.github_world import Spec
from tests.standins.server import Remote
from tests.support.act import REF, SUITE
from tests.support.brev import brev_env, certificates
from tests.support.clock import FakeClock
from tests.support.docs import readme_workflows
from tests.support.github import github_env
from tests.support.machines import Machines
from tests.support.player import JOB_START, Player
from tests.support.run import Job
from tests.support.runners import exited, failing

POLICIES = IN_JOB, QUICK_BOT, PATIENT_BOT, STEADYCI, FALLBACK = (
    "in-job retries",
    "quick bot",
    "patient bot",
    "steadyci",
    "steadyci + fallback",
)
# A bot re-runs every failure, after each of these waits in turn. The patient one outlasts the longest outage.
BOT_WAITS = {QUICK_BOT: (0, 0), PATIENT_BOT: (5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR, 24 * HOUR)}
WORKFLOW, GPU_WORKFLOW = "gpu.yml", "GPU tests"
THIN = 20 * MINUTE
L40S = offer(NEBIUS, "nebius", gpu="L40S", ram=128, price="2.10")


class Attempt(NamedTuple):
    start: float
    end: float
    code: int


@dataclass
class Story:
    """One change. After a push, `attempts` goes on with the new run's, and `conclusion` is that run's."""

    run: record.Run
    attempts: list = field(default_factory=list)
    conclusion: str = ""
    run_ids: list = field(default_factory=list)


class Outcome(NamedTuple):
    """`testing` and `rerunning` are the billed minutes of the GPU workflow, and of whatever re-runs it."""

    faults: list
    stories: list
    made: int
    leaked: int
    testing: int = 0
    rerunning: int = 0


def readme_gpu_step():
    """Return the inputs of the README's Brev step, without the key and the script."""
    (job,) = yaml.safe_load(readme_workflows()[GPU_WORKFLOW])["jobs"].values()
    (step,) = (step for step in job["steps"] if step.get("uses") == f"{SUITE}@{REF}")
    return {name: value for name, value in step["with"].items() if name not in ("api-key", "run")}


def replay(episode, policy, assumed, every_scan=False):
    """`episode` is one of the record's days, or some faults and runs."""
    faults, runs = record.episode(episode, assumed) if isinstance(episode, str) else episode
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        stack.callback(os.chdir, os.getcwd())
        (folder / "workspace").mkdir()
        (folder / "workspace/test.sh").touch()
        os.chdir(folder / "workspace")
        clock = FakeClock(folder / "clock", min(run.start for run in runs))
        authority, tls = certificates(folder) if any(each.kind == "tls" for each in faults) else (None, None)
        brev = stack.enter_context(Remote(QuickBrev, clock, tls=tls))
        github = stack.enter_context(Remote(GitHub, clock))
        machines = stack.enter_context(Machines(folder / "machines", brev))
        job = Job(folder, clock)
        job.env.update(brev_env(brev), **github_env(github), **machines.env, SSL_CERT_FILE=authority)
        brev.boot_seconds, brev.setup_seconds, brev.script_seconds = record.BOOT, record.SETUP, record.SCRIPT
        for fault in faults:
            _schedule(brev, fault)
        simulation = _Simulation(job, github, policy, assumed, faults, every_scan)
        stories = simulation.play(runs)
        clock.advance(24 * HOUR)
        attempts = [each for story in stories for each in story.attempts]
        testing = sum(math.ceil((each.end - each.start + JOB_START) / MINUTE) for each in attempts)
        rerunning = simulation.player.billed + simulation.bot_jobs
        return Outcome(faults, stories, len(brev.made()), len(brev.alive()), testing, rerunning)


def _schedule(brev, fault):
    hows = {
        "setup": {"setup": "CREATE_FAILED"},
        "missing": {"catalog": [L40S]},
        "duplicated": {"catalog": [offer(), offer(), L40S]},
        "tls": {"tls": "mismatch"},
        "certificate": {"certificate": 503},
        "login": {"organizations": 503},
        "delete": {"delete": 503},
        "api": dict.fromkeys(("organizations", "list", "get", "delete"), 503),
    }
    for route, how in hows[fault.kind].items():
        brev.fail(route, how, start=fault.start, end=fault.end)


class _Simulation:
    """GPU jobs overlap in time, so each is played to its end and the clock is then put back.

    Until the last hours of a long outage, whose scans all find it still on, scans are thinned out.
    """

    def __init__(self, job, github, policy, assumed, faults, every_scan):
        self.job, self.clock, self.github, self.policy, self.assumed = job, job.clock, github, policy, assumed
        self.faults, self.stories, self.begun, self.bot_jobs = faults, {}, set(), 0
        self.machine = readme_gpu_step()
        self.upload = self.machine.pop("upload")
        ours = policy in (STEADYCI, FALLBACK)
        # Under the other policies, the runs belong to a workflow that the rescue does not watch.
        self.workflow, schedule = (WORKFLOW, assumed.schedule) if ours else ("other.yml", None)
        secrets = {"BREV_API_KEY": KEY}
        rescue = readme_workflows()["GPU rescue"]
        self.player = Player(job, github, rescue, {GPU_WORKFLOW: WORKFLOW}, schedule, secrets=secrets)
        self.player.on_notice = self.notice
        if not every_scan:
            self.player.stretch = self.stretch

    def play(self, runs):
        stories = [Story(run) for run in runs]
        self.pick_scheme()
        for story in stories:
            self.player.at(story.run.start, self.arrive, story)
        for fault in self.faults:
            self.player.at(fault.start, self.pick_scheme)
            self.player.at(fault.end, self.pick_scheme)
        # After a long outage nothing stays, so the day goes on until the schedule has come once more.
        self.player.play(max(fault.end for fault in self.faults) + max(HOUR, self.assumed.schedule))
        assert [each.log for job in self.player.played for each in job.results if each.code] == []
        for story in stories:
            story.conclusion = self.github.state(story.run_ids[-1])["conclusion"]
        return stories

    def lasting(self):
        """Return when each fault that is on now will end."""
        return [each.end for each in self.faults if each.start <= self.clock.now() < each.end]

    def stretch(self, seconds):
        far_off = min(self.lasting(), default=0) - self.clock.now() > 6 * HOUR
        return THIN if far_off and seconds >= MINUTE else seconds

    def pick_scheme(self):
        """Handshakes are slow, so only what starts during the TLS fault speaks TLS."""
        broken = any(f.kind == "tls" and f.start <= self.clock.now() < f.end for f in self.faults)
        for name in ("BREV_API_URL", "BREV_PUBLIC_API_URL"):
            self.job.env[name] = f"{'https' if broken else 'http'}:{self.job.env[name].partition(':')[2]}"

    def arrive(self, story):
        lint = [failing([exited(1)], "lint", attempts=1, log="1 error")] if story.run.broken == "lint" else []
        branch = f"change-{story.run.start:.0f}-{story.run.broken}".replace(" ", "-")
        run_id = self.github.add_run(Spec("gpu", seconds=None), *lint, workflow=self.workflow, branch=branch)
        self.stories[run_id] = story
        story.run_ids.append(run_id)
        self.attempt(run_id, 1)
        if self.assumed.push_after and len(story.run_ids) == 1:
            self.player.at(self.clock.now() + self.assumed.push_after, self.push, story)

    def push(self, story):
        if self.lasting() and story.attempts[-1].code == 75:
            self.arrive(story)

    def notice(self, notice):
        if notice.run_id not in self.stories:
            return
        if notice.what == "in_progress" and (notice.run_id, notice.attempt) not in self.begun:
            self.begun.add((notice.run_id, notice.attempt))
            if notice.attempt > 1 and self.github.state(notice.run_id)["jobs"]["gpu"]["conclusion"] is None:
                self.player.at(self.clock.now() + JOB_START, self.attempt, notice.run_id, notice.attempt)
        waits = BOT_WAITS.get(self.policy, ())[notice.attempt - 1 :]
        if (notice.what, notice.conclusion) == ("completed", "failure") and waits:
            self.bot_jobs += 1
            self.player.at(self.clock.now() + waits[0] + JOB_START, self.github.rerun, notice.run_id, True)

    def attempt(self, run_id, number):
        story, start = self.stories[run_id], self.clock.now()
        mark = self.job.folder / f"ran-{run_id}"
        scripts = {"": "true", "lint": "true", "flaky": f"[ -e '{mark}' ] || {{ : >'{mark}'; exit 1; }}"}
        env = {"GITHUB_RUN_ID": run_id, "GITHUB_RUN_ATTEMPT": number}
        self.pick_scheme()
        results = list(self.steps(scripts.get(story.run.broken, story.run.broken), env))
        codes = [result.code for result in results if result.code]
        story.attempts.append(Attempt(start, self.clock.now(), codes[0] if codes else 0))
        self.player.at(self.clock.now(), self.finish, run_id, results)
        self.clock.set(start)

    def steps(self, script, env):
        if self.policy != IN_JOB:
            fallback = {"fallback": f"{NEBIUS}@nebius"} if self.policy == FALLBACK else {}
            yield self.job("brev-run", run=script, upload=self.upload, env=env, **self.machine, **fallback)
            return
        # These are the same commands, stripped of all but their retries: no reconnect, and no second delete.
        yield (login := self.job("brev-login", env=env))
        if login.code:
            return
        yield (rented := self.job("brev-provision", max_age="30d", env=env, **self.machine))
        once = {"lease_file": rented.outputs["lease_file"], "deadline": "10s", "env": env}
        if not rented.code:
            yield self.job("brev-exec", run=script, upload=self.upload, **once)
        yield self.job("brev-cleanup", **once)

    def finish(self, run_id, results):
        failures = [result for result in results if result.code]
        annotations = [each for result in failures for each in (*result.annotations(), exited(result.code))]
        log = "".join(f"{each.log}##[error]{exited(each.code)[1]}\n" for each in failures)
        conclusion = "failure" if failures else "success"
        self.github.finish(run_id, "gpu", conclusion, [tuple(each) for each in annotations], log)
