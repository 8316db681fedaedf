"""Scores `open-issue` in a simulated month, and the counting of tests on real logs that passed.

    ./check python -m benchmarks.issues [FOLDER]

FOLDER holds `logs.tar.xz` and `passes.jsonl`.
"""

import itertools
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
    """Each log passed on GitHub, so any alarm is false. Two logs of one project stand in for a base."""
    wanted = {json.loads(line)["passed"] for line in (folder / "passes.jsonl").read_text().splitlines()}
    counts = {}
    with tarfile.open(folder / "logs.tar.xz") as archive:
        for member in archive:
            if (name := member.name.removeprefix("./")) in wanted:
                reader = CountReader()
                reader.feed(archive.extractfile(member).read())
                counts[name] = reader.finish()
    assert counts.keys() == wanted
    red = [name for name, found in counts.items() if tests_ran.shortfall(found, Counter(), None, str)]
    counted = {name: found for name, found in counts.items() if found}
    pairs = [pair for pair in itertools.permutations(counted, 2) if len(set(map(project_of, pair))) == 1]
    falls = [pair for pair in pairs if skips.is_fall(*map(counted.get, pair))]
    for name, found in counted.items():
        print(f"  {name}: {found}")
    print(f"Of {len(counts)} logs that passed, {len(counted)} count tests, and {len(red)} would fail: {red}")
    print(f"Of {len(pairs)} pairs from one project, {len(falls)} are called a fall: {falls}", flush=True)
    return not (red or falls)


def project_of(name):
    return name.rsplit("-", 2)[0]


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
