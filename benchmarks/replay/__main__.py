"""Prints the comparison and the sweep of assumptions, and draws both timelines into docs/images."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.replay import drawing, record
from benchmarks.replay.record import DAYS, HOUR, MINUTE, Assumptions
from benchmarks.replay.score import score
from benchmarks.replay.simulation import IN_JOB, PATIENT_BOT, POLICIES, QUICK_BOT, STEADYCI, replay
from tests.support import ROOT
from tests.support.fleet_days import at, stalled_fleet

BASE = Assumptions()
SCHEDULES = {"Every 5 min": 5 * MINUTE, "Every hour": HOUR, "Every 4 hours": 4 * HOUR}
SETUP_DAY, CATALOG_DAYS, LOGIN_DAY, CLEANUP_DAY = DAYS
SINGLES = (SETUP_DAY, LOGIN_DAY, CLEANUP_DAY)  # The TLS fault lies inside the catalog's, which outlasts it.
LONG = (CATALOG_DAYS, LOGIN_DAY)
PUSH = "Authors push again after 30 min"
# Each row has a name, the policy, what is assumed otherwise, and the days that this changes.
SWEEP = [
    ("The schedule comes every 5 min", STEADYCI, {"schedule": 5 * MINUTE}, DAYS),
    ("The schedule comes every 4 h", STEADYCI, {"schedule": 4 * HOUR}, DAYS),
    (PUSH, STEADYCI, {"push_after": 30 * MINUTE}, LONG),
    (PUSH, PATIENT_BOT, {"push_after": 30 * MINUTE}, LONG),
    ("Runs start late in the long outages", STEADYCI, {"starts": "late"}, LONG),
    ("Single faults last 1 min", STEADYCI, {"single_fault": MINUTE}, SINGLES),
    ("Single faults last 20 min", STEADYCI, {"single_fault": 20 * MINUTE}, SINGLES),
    ("Single faults last 3 h", STEADYCI, {"single_fault": 3 * HOUR}, SINGLES),
]
# These outages begin just after a scheduled run and just before one.
LONE_OUTAGES = [(at(0, start), minutes * MINUTE) for start in (1, 230) for minutes in (7, 61, 178, 300)]
MEASURES = {
    "True verdicts": lambda s: f"{s.sound_green} of {s.sound}",
    "Broken runs red for their own fault": lambda s: f"{s.broken_red} of {s.broken}",
    "False greens": lambda s: s.false_greens,
    "Recovery to re-run, most (min)": lambda s: s.most_to_rerun,
    "Recovery to verdict, median (min)": lambda s: s.median_to_verdict,
    "Machines made": lambda s: s.made,
    "Machines leaked": lambda s: s.leaked,
    "Billed minutes of the GPU workflow": lambda s: s.testing,
    "Billed minutes of what re-runs it": lambda s: s.rerunning,
}


def table(headers, rows):
    def text(cell):
        return "-" if cell is None else f"{cell:.0f}" if isinstance(cell, float) else str(cell)

    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(text, row))} |")
    print(flush=True)


def fleet_row(name, story):
    waits = [(run.started - run.stuck_since) / MINUTE for run in story.stuck]
    back = (story.when("has recovered") - story.recovered) / MINUTE
    moved = story.time_to_move / MINUTE
    return (
        name,
        moved,
        len(waits),
        statistics.median(waits),
        max(waits),
        back,
        story.billed,
        story.most_requests,
    )


def play_fleet(schedule, **options):
    with tempfile.TemporaryDirectory() as folder:
        return stalled_fleet(folder, schedule, **options)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("--every-scan", action="store_true", help="Play each scan of the 40-hour outage.")
    parser.add_argument("--images", type=Path, default=ROOT / "docs/images", help="Where the timelines go.")
    options, started = parser.parse_args(), time.perf_counter()
    base = {policy: [(day, policy, BASE) for day in DAYS] for policy in POLICIES}
    swept = [
        [(day, policy, BASE._replace(**changes) if day in days else BASE) for day in DAYS]
        for _, policy, changes, days in SWEEP
    ]
    cases = dict.fromkeys(case for listed in (*base.values(), *swept) for case in listed)
    seldom = BASE._replace(schedule=4 * HOUR)
    with ProcessPoolExecutor(min((os.cpu_count() or 1) + 1, 8)) as pool:  # Each waits much on its stand-ins.
        for case in cases:
            cases[case] = pool.submit(replay, *case, options.every_scan)
        lone = [pool.submit(replay, record.login_outage(*each), STEADYCI, seldom) for each in LONE_OUTAGES]
        fleets = {name: pool.submit(play_fleet, every) for name, every in SCHEDULES.items()}
        quiet = pool.submit(play_fleet, 4 * HOUR, runs=1, stalled=at(9))
        outcomes = {policy: [cases[case].result() for case in listed] for policy, listed in base.items()}
        scores = {policy: score(each) for policy, each in outcomes.items()}
        table(["", *POLICIES], [[name, *map(measure, scores.values())] for name, measure in MEASURES.items()])
        others = [score([cases[case].result() for case in listed]) for listed in swept]
        rows = zip(SWEEP, others, strict=True)
        table(
            ("Assumed instead", "Policy", *MEASURES),
            [(*row[:2], *(measure(total) for measure in MEASURES.values())) for row, total in rows],
        )
    for day in LONG:
        most = score([outcomes[STEADYCI][DAYS.index(day)]]).most_to_rerun
        print(f"In the outage of {day}, each re-run came within {most:.1f} min of recovery.")
    probed = score([each.result() for each in lone])
    print(
        f"Login outages of up to 5 hours, and a schedule every 4: {probed.sound_green} of {probed.sound} "
        f"runs pass, and each is re-run within {probed.most_to_rerun:.1f} min of recovery.\n"
    )
    stories = {name: future.result() for name, future in fleets.items()}
    every_story = {**stories, "Every 4 hours, and one run all day": quiet.result()}
    headers = (
        "Traffic moves",
        "Runs stuck",
        "Median wait",
        "Most",
        "Traffic returns",
        "Billed",
        "Requests/h",
    )
    table(("Schedule", *headers), [fleet_row(name, story) for name, story in every_story.items()])
    options.images.mkdir(parents=True, exist_ok=True)
    drawn = {policy: outcomes[policy] for policy in (IN_JOB, QUICK_BOT, PATIENT_BOT, STEADYCI)}
    (options.images / "outages.svg").write_text(drawing.outages(drawn))
    (options.images / "stalled-fleet.svg").write_text(drawing.fleet(stories))
    print(f"These are simulations. They took {time.perf_counter() - started:.0f} s.")
    ours = [
        scores[STEADYCI],
        *(total for row, total in zip(SWEEP, others, strict=True) if row[1] == STEADYCI),
    ]
    if any(total.false_greens for total in ours):
        sys.exit("steadyci re-ran a real failure into green.")
    if any(total.leaked for total in ours):
        sys.exit("steadyci left a machine behind.")
    stays, bot = scores[STEADYCI], scores[PATIENT_BOT]
    if stays.sound_green < stays.sound or stays.testing + stays.rerunning >= bot.testing + bot.rerunning:
        sys.exit("steadyci did not get every run through for fewer minutes than the patient bot.")
    if probed.sound_green < probed.sound or probed.most_to_rerun > 10:
        sys.exit("A run was not re-run within 10 minutes of recovery.")
    if any(story.time_to_move > 15 * MINUTE for story in every_story.values()):
        sys.exit("Traffic did not move within 15 minutes of the first stuck job.")


if __name__ == "__main__":
    main()
