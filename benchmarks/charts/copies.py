"""Copies one commit of a public chart, and runs kwok-test on it as a new user would."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support import ROOT
from tests.support.git import git


class Run(NamedTuple):
    """`results` has each result file by its case."""

    results: dict
    log: str
    seconds: float

    @property
    def variants_doubts(self):
        return self.results.get("chart:variants", {}).get("doubts", ())


def export(checkout, commit, chart, folder):
    """Write the chart, and the examples that lie near it."""
    wanted = {chart, "examples", os.path.normpath(f"{chart}/../examples")}
    present = [
        path for path in wanted if not path.startswith("..") and git(checkout, "ls-tree", commit, path)
    ]
    archive = subprocess.run(
        ["git", "archive", commit, *present], cwd=checkout, capture_output=True, check=True
    )
    Path(folder).mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    drop_remote_dependencies(Path(folder, chart))


def drop_remote_dependencies(chart):
    """There is no network. An empty chart takes the place of each, so that its values stay its own."""
    for dependency in yaml.safe_load((chart / "Chart.yaml").read_text()).get("dependencies") or ():
        if not list(chart.glob(f"charts/{dependency['name']}*")):
            empty = chart / "charts" / dependency["name"]
            empty.mkdir(parents=True)
            version = "".join(sign for sign in str(dependency["version"]) if sign in "0123456789.")
            metadata = {"apiVersion": "v2", "name": dependency["name"], "version": version.strip(".")}
            (empty / "Chart.yaml").write_text(json.dumps(metadata))


def kwok_test(folder, chart, *flags, env=None, hardware="eks/h100"):
    with tempfile.TemporaryDirectory() as results:
        command = [sys.executable, ROOT / "scripts/kwok_test.py", f"--chart={chart}", f"--results={results}"]
        command += [f"--hardware={hardware}", "--require-gpu-pod=false", *flags]
        started = time.monotonic()
        done = subprocess.run(
            command, cwd=folder, env={**os.environ, **(env or {})}, capture_output=True, text=True
        )
        seconds = time.monotonic() - started
        found = [json.loads(path.read_text()) for path in Path(results).glob("*.json")]
    log = done.stdout + done.stderr
    assert found, log
    assert "steadyci has a bug" not in log, log
    return Run({result["recipe"]: result for result in found}, log, seconds)
