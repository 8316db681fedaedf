"""A repository whose runs fail with given tests, for GitHub's stand-in."""

import itertools

from tests.standins.github_world import Spec
from tests.support.logs import step_log
from tests.support.runners import MINUTE, exited

# A mirror served an error page, which was saved as the archive. No rule can call that an outage.
BAD_ARCHIVE = ("gzip: stdin: not in gzip format", "tar: Error is not recoverable: exiting now")


def pytest_log(*failures, image="1.0"):
    """A failure is a test's name, which may have ` - ` and its error after it."""
    lines = [
        f"FAILED tests/test_a.py::{each}{'' if ' - ' in each else ' - assert False'}" for each in failures
    ]
    start = f"##[group]Runner Image\nImage: ubuntu-24.04\nVersion: {image}\n##[endgroup]\n"
    count = f"{len(lines)} failed, " if lines else ""
    return start + step_log(*lines, f"=== {count}9 passed in 1.20s ===", code=1 if lines else None)


def job_with(*failures, name="test", image="1.0", **options):
    """With no failures the job passes. Otherwise it fails at its first attempt, or for `attempts`."""
    passing = pytest_log(image=image)
    if not failures:
        return Spec(name, passing_log=passing, **options)
    log = options.pop("log", None) or pytest_log(*failures, image=image)
    return Spec(name, conclusion="failure", annotations=(exited(1),), log=log, passing_log=passing, **options)


def green_with(passed, skipped=0, name="test", torch="2.9.0", **options):
    counts = f"{passed} passed, {skipped} skipped" if skipped else f"{passed} passed"
    log = step_log(f"Successfully installed torch-{torch}", f"=== {counts} in 1.20s ===", code=None)
    return Spec(name, passing_log=log, **options)


class Project:
    """Each method starts a run, lets it end, and returns its id. It takes `Spec`s, or one job's failures."""

    def __init__(self, job, github):
        self.job, self.github, self.clock = job, github, job.clock
        self._commits = itertools.count(1)

    def run(self, *jobs, **options):
        specs = [each for each in jobs if isinstance(each, Spec)] or [job_with(*jobs)]
        options.setdefault("sha", f"{next(self._commits):07x}".ljust(40, "a"))
        run_id = self.github.add_run(*specs, **options)
        self.clock.advance(3 * MINUTE)
        return run_id

    def push(self, *jobs, **options):
        return self.run(*jobs, **{"event": "push", "branch": "main", **options})

    def rerun(self, run_id):
        self.github.rerun(run_id, failed_only=True)
        self.clock.advance(3 * MINUTE)
        return run_id

    def merge(self, run_id, sha="f" * 40):
        self.github.close_pull(run_id, merged_as=sha)

    def explain(self, run_id, **inputs):
        """Return the run's first failed job."""
        result = self.job("triage", run_id=run_id, **inputs)
        assert result.code == 0, result.log
        return result.value("jobs")[0]

    def origin(self, *jobs, **options):
        return self.explain(self.run(*jobs, **options))["origin"]
