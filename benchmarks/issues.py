"""Scores `open-issue` in a simulated month, and the counting of tests on real logs that passed.

    ./check python -m benchmarks.issues [FOLDER]

FOLDER holds `logs.tar.xz` and `passes.jsonl`.
"""

import json
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.origins import CHANGES_A_DAY, DAYS, SEED
from steadyci.retry import tests_ran
from steadyci.triage.history import skips
from steadyci.triage.logs.counts import CountReader
from tests.support.issue_month import IssueMonth
from tests.support.layouts import LAYOUTS
from tests.support.runners import simulated_repo


def real_logs(folder):
    """These logs passed on GitHub, so any alarm is false. The job's other log stands in for a base."""
    rows = [json.loads(line) for line in (folder / "passes.jsonl").read_text().splitlines()]
    counts = dict.fromkeys(name for row in rows for name in (row["passed"], row["log"]))
    with tarfile.open(folder / "logs.tar.xz") as archive:
        for member in archive:
            if (name := member.name.removeprefix("./")) in counts:
                reader = CountReader()
                reader.feed(archive.extractfile(member).read())
                counts[name] = reader.finish()
    passed = {row["passed"]: counts[row["passed"]] for row in rows}
    counted = {name: found for name, found in passed.items() if found}
    red = [name for name, found in passed.items() if tests_ran.shortfall(found, Counter(), None, str)]
    pairs = [(row["log"], row["passed"]) for row in rows if counts[row["log"]] and counts[row["passed"]]]
    falls = [pair for pair in pairs if skips.is_fall(*map(counts.get, pair))]
    for name, found in counted.items():
        print(f"  {name}: {found}")
    print(f"Of {len(passed)} logs that passed, {len(counted)} count tests, and {len(red)} would fail: {red}")
    print(f"Of {len(pairs)} with counts in the job's other log, {len(falls)} are a fall: {falls}", flush=True)
    return bool(counted) and not (red or falls)


def month(name, folder):
    with simulated_repo(folder) as repo:
        played = IssueMonth(repo, SEED, LAYOUTS[name])
        played.play(DAYS, CHANGES_A_DAY)
    print(f"{name}: {dict(sorted(played.tally.items()))}", *played.wrong, sep="\n  ", flush=True)
    return not played.wrong


if __name__ == "__main__":
    met = [real_logs(Path(folder)) for folder in sys.argv[1:2]]
    with tempfile.TemporaryDirectory() as scratch:
        met += [month(name, f"{scratch}/{name}") for name in ("one workflow", "a nightly run")]
    sys.exit(0 if all(met) else "A target was missed.")
