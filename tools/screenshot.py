"""Runs kwok-test on the example chart, and draws what it prints as the manual's pictures."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, LINE_HEIGHT = 110, 18
COLOURS = {"$": "#79c0ff", "Passed": "#56d364", "Failed": "#ff7b72", "error": "#ff7b72"}
WRONGLY_INDENTED = """\
{{- if .Values.metrics }}
apiVersion: v1
kind: Service
metadata: {name: metrics}
spec:
ports: [{port: 9400}]
{{- end }}
"""


def kwok_test(folder: Path, arguments: str, *, with_error: bool = False) -> str:
    """Return the command and what it prints, without Helm's own words."""
    command = [sys.executable, str(ROOT / "scripts/kwok_test.py"), *arguments.split()]
    env = {**os.environ, "COLUMNS": str(COLUMNS)}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    error = done.stderr.splitlines()[-1] if with_error else ""
    return f"$ steadyci kwok-test {arguments}\n{done.stdout}{error}"


def commit_as_base(folder: Path) -> None:
    author = ("-c", "user.name=steadyci", "-c", "user.email=steadyci@example.com")
    for arguments in ("init", "add .", "commit -m Base", "update-ref refs/remotes/origin/HEAD HEAD"):
        subprocess.run(["git", *author, *arguments.split()], cwd=folder, check=True, capture_output=True)


def add_broken_block(chart: Path) -> None:
    (chart / "templates/metrics.yaml").write_text(WRONGLY_INDENTED, encoding="utf-8")
    with open(chart / "values.yaml", "a", encoding="utf-8") as values:
        values.write("metrics: false\n")


def draw(text: str) -> str:
    rows = [
        (row, next((colour for start, colour in COLOURS.items() if line.startswith(start)), "#e6edf3"))
        for line in text.splitlines()
        for row in textwrap.wrap(line, COLUMNS) or [""]
    ]
    size = f'width="{COLUMNS * 8 + 20}" height="{(len(rows) + 1) * LINE_HEIGHT + 8}"'
    lines = (
        f'<text x="14" y="{number * LINE_HEIGHT + 8}" fill="{colour}">{escape(row)}</text>\n'
        for number, (row, colour) in enumerate(rows, 1)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="13" '
        f'xml:space="preserve" style="white-space:pre">\n<rect {size} rx="6" fill="#0d1117"/>\n'
        f"{''.join(lines)}</svg>\n"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(ROOT / "examples/catalogue/chart", folder / "chart")
        commit_as_base(folder)
        outputs = {
            "kwok-test": kwok_test(folder, "--chart chart --set gpus=4 --hardware eks/h100,eks/g5.xlarge")
        }
        add_broken_block(folder / "chart")
        outputs["chart-bug"] = kwok_test(folder, "--chart chart --hardware eks/h100", with_error=True)
    for name, output in outputs.items():
        (ROOT / f"docs/images/{name}.svg").write_text(draw(output), encoding="utf-8")


if __name__ == "__main__":
    main()
