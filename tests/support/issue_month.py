"""The simulated month with `open-issue`. After each scan, the issues are held against the truth."""

import random
import shutil
import threading
from collections import Counter
from pathlib import Path

from steadyci.core.clock import Clock
from tests.support.month import FLAKY, UNKNOWN_OUTAGE, Month
from tests.support.run import Job
from tests.support.runners import DAY

LABEL = "steadyci-broken"
MISHAPS = ("none", "two scans at once", "a killed scan", "a lost cache")
FLAKY_TESTS = {flake.split()[0] for flake in FLAKY}


class _StillClock(Clock):
    """Two scans can share it, because neither moves it."""

    def __init__(self, clock):
        self.now = self.monotonic = clock.now
        self.jitter = clock.jitter

    def sleep(self, seconds):
        pass


class IssueMonth(Month):
    """A scan follows each run of the default branch, and meets a mishap three times in four.

    `tally` counts what happened, and `wrong` has a sentence for each promise that was broken.
    """

    def __init__(self, repo, seed, layout):
        super().__init__(repo, seed, layout)
        self.tally, self.wrong = Counter(), []
        self.mishaps = random.Random(seed)
        self.guilty = {}  # Each test that a commit broke maps to that commit.
        self.reported = set()
        self.flaked_at = {}  # Each flaky test maps to when it last failed on the branch and then passed.
        self.failing, self.why = [], ""

    def jobs(self, own=(), truth=""):
        jobs, self.why = super().jobs(own, truth)
        self.failing = [
            line.split("::")[1].split()[0] for line in (jobs[0].log or "").splitlines() if "::" in line
        ]
        return jobs, self.why

    def night(self):
        if run_id := super().night():
            self.check(run_id)

    def merge(self, run_id, title, own=(), truth=""):
        merged = super().merge(run_id, title, own, truth)
        self.guilty |= {failure.split()[0]: self.layout.tip for failure in own}
        return merged

    def score(self, run_id, why, rerun):
        state = self.github.state(run_id) if run_id else {}
        if (state.get("event"), state.get("branch")) != ("push", "main"):
            return super().score(run_id, why, rerun)
        self.guilty |= {
            test: state["sha"] for test in self.failing if why in ("new", "reverted")
        } | self.guilty
        self.check(run_id)
        super().score(run_id, why, rerun)
        if self.github.state(run_id)["attempt"] > 1:
            self.flaked_at |= dict.fromkeys(self.failing, self.clock.now())
            self.failing, self.why = [], ""
            self.check(run_id)
        return run_id

    def check(self, run_id):
        before = len(self.github.labelled(LABEL))
        self.scan(run_id)
        issues = self.github.labelled(LABEL)
        still_open = [issue for issue in issues if issue.state == "open"]
        broken = [test for test in self.failing if test not in FLAKY_TESTS]
        if broken:
            self.check_break(run_id, broken, still_open)
        elif not self.why:
            self.tally["passes"] += 1
            self.expect(not still_open, f"Run {run_id} passed, and an issue is open.")
        else:
            kind = self.kind_of_noise()
            self.tally[kind] += 1
            self.tally[f"{kind} with an issue"] += len(issues) - before
            may_open = kind in ("new flakes", f"{UNKNOWN_OUTAGE}s")
            self.expect(
                may_open or len(issues) == before, f"Run {run_id} opened an issue for one of the {kind}."
            )

    def check_break(self, run_id, broken, still_open):
        self.expect(len(still_open) == 1, f"Run {run_id} is broken, and {len(still_open)} issues are open.")
        body = "".join(issue.body for issue in still_open).replace("\\", "")
        for test in set(broken) - self.reported:
            self.reported.add(test)
            self.tally["breaks"] += 1
            cause = f"[{self.guilty[test][:7]}](" if test in self.guilty else "| runner image version |"
            is_told = f"::{test} " in body and cause in body
            self.tally["breaks told with their cause"] += is_told
            self.expect(is_told, f"After run {run_id}, the issue lacks {test} or {cause}")

    def kind_of_noise(self):
        if self.why != "flaky":
            return f"{self.why}s"
        is_known = all(self.clock.now() - self.flaked_at.get(test, 0) < 13 * DAY for test in self.failing)
        return "known flakes" if is_known else "new flakes"

    def expect(self, holds, otherwise):
        if not holds:
            self.wrong.append(otherwise)

    def scan(self, run_id):
        mishap = self.mishaps.choice(MISHAPS)
        self.tally[mishap] += 1
        inputs = {"run_id": run_id, "open_issue": True, "history": f"{self.history}.scan"}
        # As in watch.yml, such a scan reads the last survey's history, and saves none.
        Path(inputs["history"]).unlink(missing_ok=True)
        if mishap != "a lost cache" and Path(self.history).exists():
            shutil.copyfile(self.history, inputs["history"])
        if mishap == "a killed scan":  # From some request on, nothing that it sends arrives.
            self.github.fail("*", 401, skip=self.mishaps.randrange(25))
            self.project.job("triage", **inputs | {"history": ""})
            self.github.recover()
        results = []
        count = 2 if mishap == "two scans at once" else 1
        scans = [threading.Thread(target=lambda: results.append(self.one_scan(inputs))) for _ in range(count)]
        for scan in scans:
            scan.start()
        for scan in scans:
            scan.join()
        assert [result.code for result in results] == [0] * count, [result.log for result in results]

    def one_scan(self, inputs):
        job = Job(self.project.job.folder, _StillClock(self.clock))
        job.env = self.project.job.env
        return job("triage", **inputs)
