"""kwok-test on Flux's and Argo CD's objects: fifty releases in one deploy against five."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import ROOT
from tests.support.cluster import write
from tests.support.gitops import application, release, server_chart, source

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 and sys.argv[1].isdecimal() else 3
FEW, MANY, TARGET = 5, 50, 12


def chained(number):
    """The first by name comes last, so that each pass over the syncs frees only one."""
    return release(f"app-{number:02}", dependsOn=[{"name": f"app-{number + 1:02}"}])


DEPLOYS = {
    "HelmReleases": lambda count: [release(f"app-{number}") for number in range(count)],
    "HelmReleases in one chain of dependsOn": lambda count: [
        *map(chained, range(count - 1)),
        release(f"app-{count - 1:02}"),
    ],
    "Applications": lambda count: [application(name=f"app-{number}") for number in range(count)],
}


def run(syncs):
    """Return the seconds of the whole command, and the case's own."""
    with tempfile.TemporaryDirectory() as folder:
        server_chart(f"{folder}/chart", gpus=0)
        write(f"{folder}/app.yaml", source(), *syncs)
        flags = ["--hardware=eks/h100", "--manifests=app.yaml", "--require-gpu-pod=false"]
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-I", ROOT / "scripts/kwok_test.py", *flags],
            cwd=folder,
            capture_output=True,
            check=True,
        )
        seconds = time.monotonic() - started
        (path,) = Path(folder, "kwok-results").glob("*.json")
        result = json.loads(path.read_text())
        assert result["reason"].startswith(f"{len(syncs)} pods"), result
        return seconds, result["seconds"]


def medians(rows):
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def main():
    """The two sizes take turns, so that both meet the same load."""
    for name, deploy in DEPLOYS.items():
        rounds = [(*run(deploy(FEW)), *run(deploy(MANY))) for _ in range(ROUNDS)]
        few, few_case, many, many_case = medians(rounds)
        print(
            f"{name}: {FEW} take {few:.1f} s and {MANY} take {many:.1f} s, {many / few:.1f} x "
            f"(target {TARGET}); the case alone {many_case / few_case:.1f} x"
        )


if __name__ == "__main__":
    main()
