"""Scores the origins of failures: on pairs of real logs, and in a simulated month whose truth is known.

    ./check python -m benchmarks.origins [FOLDER]

FOLDER holds `logs.tar.xz`, and the model-labelled `pairs.jsonl` and `passes.jsonl`.
"""

import json
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from steadyci.triage.history.local_logs import judge_logs
from tests.support.layouts import LAYOUTS
from tests.support.month import Month
from tests.support.runners import simulated_repo

DAYS, CHANGES_A_DAY, SEED = 30, 20, 1
HEADERS = (
    *("Layout", "Runs", "Innocent, cleared at once", "Innocent, cleared after the scan"),
    *("Guilty, ever cleared", "Guilty, repeated", "Passed after an unknown outage"),
)


def real_logs(folder, unpacked):
    def rows(name):
        return [json.loads(line) for line in (folder / name).read_text().splitlines()]

    def compare(log, base):
        (job,) = judge_logs([f"{unpacked}/{log}"], None, str, f"{unpacked}/{base}")
        return job

    with tarfile.open(folder / "logs.tar.xz") as archive:
        archive.extractall(unpacked, filter="data")
    pairs = Counter(
        (row["label"], compare(row["log"], row["base"]).origin.word) for row in rows("pairs.jsonl")
    )
    for label in ("same", "different"):
        print(f"{label} pairs: { ({word: count for (each, word), count in pairs.items() if each == label}) }")
    named, origins = [], Counter()
    for row in rows("passes.jsonl"):
        found = compare(row["log"], row["passed"])
        origins[found.origin.word] += 1
        named += [
            any(
                each.what == want["what"] and want["from"] in each.before and want["to"] in each.after
                for each in found.changed
            )
            for want in row["changed"]
        ]
    print(f"Against a log that passed: {dict(origins)}. Versions named: {sum(named)} of {len(named)}.")
    same = sum(count for (label, _), count in pairs.items() if label == "same")
    is_safe = pairs["different", "base"] <= 1 and not origins["base"]
    return is_safe and pairs["same", "base"] >= 0.85 * same and sum(named) >= 0.9 * len(named)


def month(name, folder):
    """Print the layout's row, and return whether it meets the targets."""
    with simulated_repo(folder) as repo:
        played = Month(repo, SEED, LAYOUTS[name])
        reds = played.play(DAYS, CHANGES_A_DAY)
        runs, struck, repeated = len(repo.github.states()), played.widely_struck(), played.guilty_reruns()
    at_once = [red.is_cleared for red in reds if not red.is_guilty]
    innocent = [red.is_cleared_later for red in reds if not red.is_guilty]
    guilty = [red.is_cleared or red.is_cleared_later for red in reds if red.is_guilty]
    cells = [name, runs, share(at_once), share(innocent), share(guilty), len(repeated), share(struck)]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    is_safe = not any(guilty) and not repeated
    return is_safe and sum(innocent) >= 0.85 * len(innocent) and sum(struck) >= 0.8 * len(struck) > 0


def share(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}"


def months(folder):
    print(f"| {' | '.join(HEADERS)} |\n|{'---|' * len(HEADERS)}")
    return [month(name, f"{folder}/month-{number}") for number, name in enumerate(LAYOUTS)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        met = [*(real_logs(Path(each), scratch) for each in sys.argv[1:2]), *months(scratch)]
    sys.exit(0 if all(met) else "A target was missed.")
