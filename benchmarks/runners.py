"""What a scan costs at 20, 200 and 2,000 live runs, and what a healthy day bills and a week brings.

All against GitHub's stand-in, on a simulated clock: the times hold no network delay and none of the pauses.
"""

import sys
import tempfile
import time
import tracemalloc

from tests.support import fleet_days, runners
from tests.support.runners import FIRST, HOUR, MINUTE, SECOND

SCAN_BUDGET = 60


def scan(live_runs, traced):
    """A first scan that meets a stall, then the rescue: their results, seconds and peak bytes."""
    with tempfile.TemporaryDirectory() as folder, runners.simulated_repo(folder) as repo:
        runners.crowd(repo, live_runs, stalled=True)
        live = repo.github.live_runs()
        if traced:
            tracemalloc.start()
        started = time.perf_counter()
        watch, rescue = repo.watch(), repo.rescue()
        seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return live, watch, rescue, seconds, peak


def sizes():
    scan(20, False)  # Imports.
    print("live runs  watch  rescue  requests  seconds  peak MB  sample  stall found  runs moved")
    met = True
    for size in (20, 200, 2000):
        live, watch, rescue, seconds, _ = scan(size, False)
        requests = watch.value("requests"), rescue.value("requests")
        found = watch.value("stalled") == [FIRST]
        print(
            f"{live:9}  {requests[0]:5}  {requests[1]:6}  {sum(requests):8}  {seconds:7.2f}  "
            f"{scan(size, True)[4] / 1e6:7.1f}  {watch.outputs['sampled']:6}  {found!s:11}  "
            f"{len(rescue.value('rerun')):10}"
        )
        met &= found and sum(requests) <= SCAN_BUDGET
    print("Memory is Python's allocations.\n")
    return met


def burst():
    with tempfile.TemporaryDirectory() as folder:
        story = fleet_days.stalled_fleet(folder, HOUR, burst=100)
    rescued = [run.rerun for run in story.stuck if run.label == SECOND]
    last = (max(rescued) - story.when(f"jobs to {SECOND}")) / MINUTE
    print(
        f"A stall that catches 100 runs at once: traffic moved after {story.time_to_move / MINUTE:.0f} min. "
        f"{len(rescued)} of {len(story.stuck)} stuck runs moved, the last {last:.0f} min later. "
        f"The busiest hour had {story.most_requests} requests."
    )
    return story.time_to_move <= 15 * MINUTE and len(rescued) == len(story.stuck)


def billed():
    minutes = {}
    for workflow in ("rescue.yml", "runner-watch.yml"):
        for runs in (0, 50):
            with tempfile.TemporaryDirectory() as folder:
                minutes[workflow, runs] = fleet_days.healthy_day(folder, workflow, runs)
            print(f"{workflow}, a healthy day with {runs} runs: {minutes[workflow, runs]} billed minutes.")
    return minutes["rescue.yml", 50] <= 30 and (minutes["rescue.yml", 0], minutes["runner-watch.yml", 0]) == (
        24,
        48,
    )


def billed_for_issues():
    met = True
    for explain in (False, True):
        minutes = []
        for open_issue in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                inputs = {"explain": explain, "open-issue": open_issue}
                minutes.append(fleet_days.healthy_day(folder, "rescue.yml", 50, **inputs))
        print(
            f"With explain: {explain}, that day bills {minutes[0]} minutes, and {minutes[1]} with open-issue."
        )
        met &= minutes[1] <= minutes[0] + 5
    return met


def week():
    with tempfile.TemporaryDirectory() as folder, runners.simulated_repo(folder) as repo:
        conditions = fleet_days.healthy_week(repo)
        incidents, cancels = len(repo.incidents()), len(repo.github.cancels())
    print(f"A healthy week, scanned every 5 min: {incidents} incidents, {cancels} cancels.")
    print(f"The GPU queue's condition, in scans: {conditions}")
    return incidents == cancels == 0


if __name__ == "__main__":
    sys.exit(0 if all([billed(), billed_for_issues(), sizes(), burst(), week()]) else 1)
