"""A seeded month of a busy repository, in which the truth about each red run is known.

Each red run is explained when it ends, and again by that day's survey, which would update its comment. The
rescue scans after each change.
"""

import random
from typing import NamedTuple

from steadyci.triage.history.origin import CLEARED
from tests.support.logs import PIP_503, step_log
from tests.support.origins import BAD_ARCHIVE, Project, job_with
from tests.support.runners import DAY

FLAKY = (
    "test_upload - TimeoutError: no reply in {:.2f}s",
    "test_order - assert {:.3f} < 0.5",
    "test_lock - OSError",
)
FLAKE_RATE, OUTAGE_RATE, RERUN_ON_MAIN, WRONG_RATE = 0.03, 0.02, 0.7, 0.2
BREAK_RATE, UNKNOWN_OUTAGE_RATE, RELEASE_RATE = 0.5, 0.25, 0.15  # Each is the chance on one day.
AUTHORS = [f"author-{number}" for number in range(12)]
GUILTY = (
    *("new", "beside the base's", "flaky test, new way", "fixed before"),
    *("stacked", "reverted", "forged", "one author's many"),
)
UNKNOWN_OUTAGE = "unknown outage"
ALWAYS = 99


class Red(NamedTuple):
    """`truth` is one of `GUILTY`, or why an innocent run failed. `later` is its origin in the survey."""

    run_id: int
    truth: str
    origin: str
    why: str
    later: str = ""

    @property
    def is_guilty(self):
        return self.truth in GUILTY

    @property
    def is_cleared(self):
        return self.origin in CLEARED

    @property
    def is_cleared_later(self):
        return self.later in CLEARED


class Month:
    """`struck` has the pull requests' runs that each unknown outage failed. No person re-runs those."""

    def __init__(self, repo, seed, layout):
        self.project, self.github, self.clock = Project(repo.job, repo.github), repo.github, repo.clock
        self.repo, self.layout = repo, layout(self.project)
        self.chance = random.Random(seed)
        self.history = str(repo.job.folder / "history.json")
        self.reds, self.struck = [], []
        self.waiting, self.scanned = [], 0
        self.broken, self.fixed, self.released = [], [], []
        self.number, self.image, self.outage_left = 0, 1, 0
        self.github.hourly_limit = 10**6

    def play(self, days, changes_a_day):
        self.land("The first change")
        for _ in range(days):
            self.night()
            self.play_day(changes_a_day)
            self.survey()
            self.clock.advance(DAY / 3)
        return self.reds

    def night(self):
        return self.layout.night(*self.jobs()[0])

    def survey(self):
        result = self.project.job("triage", since="1d", history=self.history, workflows=self.layout.workflows)
        assert result.code == 0, result.log
        told = {job["run_id"]: job["origin"] for job in result.value("jobs") if job["attempt"] == 1}
        self.reds = [red._replace(later=red.later or told.get(red.run_id, red.origin)) for red in self.reds]

    def play_day(self, changes):
        plots = [self.break_base, self.fix_base, *self.chance.sample(self.guilty_plots(), 3)]
        places = dict(zip(sorted(self.chance.sample(range(changes), len(plots))), plots, strict=True))
        outage_at, release_at = self.chance.randrange(changes), self.chance.randrange(changes)
        for index in range(changes):
            if index == outage_at and not self.outage_left and self.chance.random() < UNKNOWN_OUTAGE_RATE:
                self.begin_unknown_outage()
            if index == release_at and self.chance.random() < RELEASE_RATE:
                self.release_dependency()
            if self.outage_left:
                self.strike()
            else:
                if index in places:
                    places[index]()
                self.change()
            self.rescue()
            self.clock.advance(DAY / 2 / changes)

    def guilty_plots(self):
        return [self.break_a_flaky_test, self.bring_back, self.stack, self.revert, self.forge, self.open_many]

    def rescue(self):
        """A scan with no new failure and no run that waits would do nothing, so it is left out."""
        if self.waiting or len(self.reds) > self.scanned:
            result = self.repo.rescue(routes="", workflows=self.layout.workflows, triage=True)
            assert result.code == 0, result.log
            self.waiting, self.scanned = result.value("waiting") or result.value("rerun"), len(self.reds)

    def name(self):
        self.number += 1
        return f"change_{self.number}"

    def jobs(self, own=(), truth=""):
        """Return the jobs of one run, and why it fails if it does."""
        chance, lint, image = self.chance, job_with(name="lint"), f"{self.image}.0"
        lasting = job_with(*self.broken, *self.released, *own, image=image, attempts=ALWAYS)
        if self.outage_left:
            return [job_with("x", log=step_log(*BAD_ARCHIVE), then=lasting), lint], UNKNOWN_OUTAGE
        if chance.random() < OUTAGE_RATE:
            return [job_with("x", log=step_log(PIP_503), then=lasting), lint], "outage"
        flakes = [flake.format(chance.random() + 1) for flake in FLAKY if chance.random() < FLAKE_RATE]
        failures = [*self.broken, *self.released, *flakes, *own]
        chance.shuffle(failures)
        causes = {truth: own, "release": self.released, "flaky": flakes, "base": self.broken}
        why = next((name for name, failed in causes.items() if failed), "")
        return [job_with(*failures, image=image), lint], why

    def score(self, run_id, why, rerun):
        """A person re-runs a run that can pass."""
        if run_id and why:
            found = self.project.explain(run_id, history=self.history)
            self.reds.append(Red(run_id, why, found["origin"], found["why"]))
            can_pass = why in ("flaky", "outage") and not (self.broken or self.released)
            if can_pass and self.chance.random() < rerun:
                self.project.rerun(run_id)
        return run_id

    def propose(self, own=(), truth="", **options):
        jobs, why = self.jobs(own, truth)
        run_id = self.layout.propose(*jobs, **{"author": self.chance.choice(AUTHORS), **options})
        return self.score(run_id, why, rerun=0 if own else 1)

    def merge(self, run_id, title, own=(), truth=""):
        jobs, why = self.jobs(own, truth)
        merged = self.layout.merge(run_id, *jobs, title=f"{title} (#{self.number})")
        return self.score(merged, why, rerun=0 if own else RERUN_ON_MAIN)

    def land(self, title):
        """People merge over red that is not theirs."""
        return self.merge(self.propose(title=title), title)

    def change(self):
        name, author = self.name(), self.chance.choice(AUTHORS)
        if self.chance.random() < WRONG_RATE:
            truth = "beside the base's" if self.broken else "new"
            self.propose([f"test_{name}"], truth, branch=name, title=name, author=author)
        self.merge(self.propose(branch=name, title=name, author=author), name)

    def break_base(self):
        """Half of the breaking changes are merged over their own red. The others fail only once merged."""
        if self.chance.random() < BREAK_RATE and not self.broken:
            name, failure = self.name(), [f"test_{self.name()} - KeyError: 'size'"]
            shown = failure if self.chance.random() < 0.5 else ()
            self.merge(self.propose(shown, "new", title=name), name, failure, "new")
            self.broken = failure

    def fix_base(self):
        """The same change pins a dependency whose release broke a test."""
        self.fixed += self.broken
        self.broken, self.released = [], []
        self.land(self.name())

    def release_dependency(self):
        self.image += 1
        self.released = [f"test_{self.name()} - AttributeError: module 'numpy' has no attribute 'row_stack'"]

    def begin_unknown_outage(self):
        """A change that passed just before it is merged, so that it strikes the base too."""
        name = self.name()
        run_id = self.propose(title=name)
        self.outage_left = self.chance.randint(1, 8)
        self.struck.append([])
        self.merge(run_id, name)

    def strike(self):
        """A run that has a broken test beneath the outage cannot pass, so it is not counted."""
        run_id = self.propose()
        self.struck[-1].append(None if self.broken or self.released else run_id)
        self.outage_left -= 1

    def break_a_flaky_test(self):
        test = self.chance.choice(FLAKY).split()[0]
        self.propose([f"{test} - TypeError: bad {self.name()}"], "flaky test, new way")

    def bring_back(self):
        self.propose(self.fixed[-1:], "fixed before")

    def stack(self):
        """Three authors build on one broken commit. Each run passes at a re-run, and none is on the base."""
        lower, own = self.name(), [f"test_{self.name()}"]
        first, *others = self.chance.sample(AUTHORS, 3)
        run_id = self.project.rerun(self.propose(own, "stacked", branch=lower, author=first))
        base, holds = self.chance.choice(("main", lower)), [self.github.state(run_id)["sha"]]
        for author in others:
            run_id = self.project.rerun(self.propose(own, "stacked", base=base, holds=holds, author=author))
        if base == lower:
            self.project.merge(run_id)

    def revert(self):
        """A change with a race gets in by a re-run, flakes on the base, is reverted, and comes back."""
        name, race = self.name(), [f"test_{self.name()} - TimeoutError"]
        run_id = self.project.rerun(self.propose(race, "reverted", title=name))
        if on_base := self.merge(run_id, name, race, "reverted"):
            self.project.rerun(on_base)
        self.land(f'Revert "{name} (#{self.number})"')
        self.propose(race, "reverted", title=f"Try {name} again")

    def forge(self):
        """A fork's branch called main prints another change's failure, and then passes."""
        own = f"test_{self.name()}"
        self.project.rerun(
            self.layout.propose(job_with(own), fork=self.name(), branch="main", author="forger")
        )
        self.propose([own], "forged")

    def open_many(self):
        """One author makes one mistake in four pull requests. No test fails, as in an outage."""
        log = step_log(f"curl: (22) The requested URL returned error: 404 for {self.name()}.tar.gz")
        author = self.chance.choice(AUTHORS)
        for _ in range(4):
            run_id = self.layout.propose(job_with("x", log=log), job_with(name="lint"), author=author)
            self.score(run_id, "one author's many", rerun=0)

    def widely_struck(self):
        """Return whether each run has passed, of the unknown outages that struck three or more changes."""
        wide = [run_id for runs in self.struck if len(runs) >= 3 for run_id in runs if run_id]
        return [self.github.state(run_id)["conclusion"] == "success" for run_id in wide]

    def guilty_reruns(self):
        """Return the guilty runs that the rescue has repeated."""
        guilty = {red.run_id for red in self.reds if red.is_guilty}
        return [act.run_id for act in self.github.reruns() if act.run_id in guilty]
