"""Replays a chart's latest commits, each as a pull request: `history CHECKOUT CHART [COMMITS]`.

It prints each red, each doubt that a commit brought, and all that is found at the newest commit.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.charts import copies
from tests.support.git import commit, git


def as_pull_request(checkout, head, chart):
    with tempfile.TemporaryDirectory() as top:
        folder = Path(top, "repository")
        copies.export(checkout, f"{head}^", chart, folder)
        base = commit(folder)
        for path in folder.iterdir():
            if path.name != ".git":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        copies.export(checkout, head, chart, folder)
        event = {"pull_request": {"base": {"sha": base}, "head": {"sha": commit(folder)}}}
        Path(top, "event.json").write_text(json.dumps(event))
        env = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_EVENT_PATH": f"{top}/event.json"}
        return copies.kwok_test(folder, chart, env=env)


def main(checkout, chart, count="30"):
    paths = [f"{chart}/{name}" for name in ("templates", "values.yaml", "values.schema.json", "crds")]
    commits = git(
        checkout, "log", "--first-parent", f"--max-count={count}", "--format=%h", "--", *paths
    ).split()
    red = 0
    for head in commits:
        run = as_pull_request(checkout, head, chart)
        failed = [result for result in run.results.values() if result["verdict"] != "ok"]
        red += bool(failed)
        print(f"{head} {'RED' if failed else 'green'}, {run.seconds:.0f} s", flush=True)
        for result in failed:
            print(f"    {result['recipe']}: {result['reason'][:400]}")
        for doubt in run.variants_doubts:
            if doubt["object"] != "Variants/base":
                print(f"    doubt: {doubt['reason'][:300]}")
    print(f"{red} of {len(commits)} commits are red. At the newest:")
    with tempfile.TemporaryDirectory() as folder:
        copies.export(checkout, "HEAD", chart, folder)
        run = copies.kwok_test(folder, chart)
    print("   ", *re.findall(r"Renders entered .*?\)|That took .*", run.log))
    for doubt in run.variants_doubts:
        print(f"    {doubt['reason']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
