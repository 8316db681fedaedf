"""Scores kwok-test on real bugs: `bugs TSV CHECKOUTS [FIX...]`.

A tool catches a bug if it says something at the fix's parent that it does not say at the fix. That is
printed, so that a reader can see whether it is about the bug. No values are given to any tool.
"""

import csv
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.charts import copies
from tests.support.cluster import started

OURS, PLAIN, PEER = "kwok-test", "lint, template and a dry run", "hypothesis-helm"
# Line numbers, pods' names and the like differ between two commits that have the same fault.
VARYING = re.compile(r"Render it with `.*`|/tmp/\S+|-[a-z0-9]{8,10}-[a-z0-9]{5}\b|\d+")
FIELD = re.compile(r"\bspec(?:\.\w+)+")


def statements(texts):
    """Return each by what identifies it. A refusal that lists several fields is one statement for each."""
    found = {}
    for text in texts:
        fields = FIELD.findall(text) if "Render it with" not in text else []
        for key in fields or [VARYING.sub("", text)]:
            found[key] = f"{key}: {text}" if fields else text
    return found


def ours(folder, chart):
    run = copies.kwok_test(folder, chart)
    said = [result["reason"] for result in run.results.values() if result["verdict"] != "ok"]
    said += [doubt["reason"] for result in run.results.values() for doubt in result.get("doubts", ())]
    return statements(said), run.seconds


def plain(folder, chart, cluster):
    """The chart's own definitions are installed first, so that its custom resources are checked too."""

    def run(*command, stdin=None):
        return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True)

    kubectl = [
        "kubectl",
        f"--kubeconfig={cluster.config}",
        f"--cache-dir={folder}/cache",
        "--namespace=charts",
    ]
    run(*kubectl, "create", "namespace", "charts")
    run(*kubectl, "delete", "crds", "--all")
    if (definitions := run("helm", "show", "crds", chart).stdout).strip():
        run(*kubectl, "apply", "--server-side", "-f", "-", stdin=definitions)
        run(*kubectl, "wait", "crds", "--all", "--for=condition=established")
    lint, template = run("helm", "lint", chart), run("helm", "template", "test", chart, "--namespace=charts")
    said = [line for line in lint.stdout.splitlines() if line.startswith("[ERROR]")]
    if template.returncode:
        return statements([*said, template.stderr.partition("\n")[0]])
    dry_run = run(*kubectl, "apply", "--server-side", "--dry-run=server", "-f", "-", stdin=template.stdout)
    return statements([*said, *(dry_run.stderr.splitlines() if dry_run.returncode else ())])


def peer(folder, chart, seconds):
    """It gets the time that kwok-test took, and no schemas, which it would download.

    Its errors count, and so does each value that a template reads and values.yaml lacks.
    """
    command = [
        PEER,
        "test",
        chart,
        f"--chart-timeout={round(seconds)}s",
        "--no-build-dependencies",
        "--no-cache",
    ]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    errors = re.findall(r"Finding observed: chart=[^;]*; (path=[^;]*; \[HH\d+\][^;]*)", said)
    absent = re.findall(r"\[HH2004\] Audit finding: chart=[^;]*; ([^;]*; at=[^;]*)", said)
    return {text: text for text in (*errors, *absent)}


def examine(checkout, commit, chart, cluster):
    with tempfile.TemporaryDirectory() as folder:
        copies.export(checkout, commit, chart, folder)
        found, seconds = ours(folder, chart)
        by_tool = {OURS: found, PLAIN: plain(folder, chart, cluster)}
        if shutil.which(PEER):
            by_tool[PEER] = peer(folder, chart, seconds)
        return by_tool, seconds


def main(table, checkouts, *fixes):
    with open(table, newline="") as file:
        bugs = [bug for bug in csv.DictReader(file, delimiter="\t") if not fixes or bug["fix"] in fixes]
    caught, times = Counter(), []
    with tempfile.TemporaryDirectory() as folder, started(Path(folder)) as cluster:
        for bug in bugs:
            checkout = Path(checkouts, bug["repository"].partition("/")[2])
            before, seconds = examine(checkout, f"{bug['fix']}^", bug["chart"], cluster)
            after, _ = examine(checkout, bug["fix"], bug["chart"], cluster)
            times.append(seconds)
            print(f"{bug['repository']} {bug['fix']} ({bug['kind']}), {seconds:.0f} s", flush=True)
            for tool, said in before.items():
                gone = [text for key, text in said.items() if key not in after[tool]]
                caught[tool] += bool(gone)
                for text in gone[:4]:
                    print(f"    {tool}: {text[:300]}", flush=True)
    for tool, count in caught.items():
        print(f"{tool}: {count} of {len(bugs)}")
    print(
        f"kwok-test took {sorted(times)[len(times) // 2]:.0f} s in the median, and {max(times):.0f} s at most"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
