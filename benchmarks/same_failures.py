"""Scores the comparison of failed tests, on logs that real test runners wrote.

    ./check python -m benchmarks.same_failures FOLDER [--misses]

FOLDER holds `logs.tar.xz`, with three logs for each test. `NAME.base.log` is the failure on the base,
`NAME.same.log` is the same code run again, and `NAME.other.log` is another fault in the same test.
"""

import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from steadyci.triage.history import origin
from steadyci.triage.history.local_logs import judge_logs


def origins(unpacked, kind, show_misses):
    counts = Counter()
    for base in sorted(unpacked.rglob("*.base.log")):
        log = base.with_name(base.name.replace(".base.", f".{kind}."))
        (job,) = judge_logs([str(log)], None, str, str(base))
        counts[job.origin.word] += 1
        is_miss = (job.origin.word == origin.BASE) != (kind == "same")
        if show_misses and is_miss:
            print(f"{log.name} is {job.origin.word}: {origin.as_text(job.origin.why)}")
    print(f"{kind}: {dict(counts)}")
    return counts


def main(folder, show_misses):
    with tempfile.TemporaryDirectory() as unpacked, tarfile.open(folder / "logs.tar.xz") as archive:
        archive.extractall(unpacked, filter="data")
        same = origins(Path(unpacked), "same", show_misses)
        other = origins(Path(unpacked), "other", show_misses)
    if other[origin.BASE] or same[origin.CHANGE] > 2 or same[origin.BASE] < 0.91 * same.total():
        sys.exit("A target was missed.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), "--misses" in sys.argv)
