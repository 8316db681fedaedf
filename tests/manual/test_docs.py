"""The manual is true: its commands run, its links lead somewhere, and its error messages exist."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest

from steadyci import commands
from tests.support import ROOT, needs
from tests.support.act import copy_suite
from tests.support.docs import PAGES, blocks
from tests.support.git import commit


@pytest.fixture
def checkout(tmp_path):
    folder = copy_suite(tmp_path / "checkout")
    shutil.copytree(ROOT / "tests/formats", folder / "tests/formats")
    commit(folder)
    return folder


def shell(text, folder, job, path):
    env = {**job.step_env(terminal=True), "PATH": path}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(needs.installed("wheels"))}
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", text], cwd=folder, env=env, capture_output=True, text=True
    )


@pytest.mark.parametrize("block", blocks("sh"), ids=lambda block: block.name)
def test_a_command_in_the_docs_runs(block, checkout, job, tmp_path):
    installed = tmp_path / "bin/steadyci"
    installed.parent.mkdir()
    start = f"import sys; sys.path[0] = {str(checkout / 'scripts')!r}; from steadyci.cli import run; run()"
    installed.write_text(f"#!{sys.executable}\n{start}\n")
    installed.chmod(0o755)
    # `./check` is what runs this test, so here it only has to be there. A benchmark is imported, not timed.
    (checkout / "check").write_text(
        f'#!/bin/sh\ncd "{ROOT}"\n[ $# = 0 ] || exec "{sys.executable}" -c "import $3"\n'
    )
    done = shell(block.text, checkout, job, f"{installed.parent}:{os.environ['PATH']}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_readmes_first_screen_works_on_a_python_with_no_packages(checkout, job, tmp_path):
    (first,) = (block.text for block in blocks("bash") if block.name == "README-1")
    text = first.replace("https://github.com/OWNER/steadyci", f"{checkout} steadyci").replace("./check", ":")
    programs = os.path.dirname(needs.program("helm")), os.path.dirname(needs.program("etcd"))
    done = shell(
        text, tmp_path, job, ":".join([str(needs.installed("python-3.14/bin")), *programs, "/usr/bin:/bin"])
    )
    assert done.returncode == 0 and "ok: 2 cases passed." in done.stdout, done.stdout + done.stderr


def test_the_example_of_a_new_command_works(checkout, job):
    text = (ROOT / "docs/architecture.md").read_text().partition("```python\n")[2].partition("```")[0]
    (checkout / "scripts/steadyci/commands/my_command.py").write_text(re.sub(r"(?m)^   ", "", text))
    steps = "python3 tools/generate.py; python3 tools/snapshot.py; scripts/my_command.py --name you --json"
    assert '"greeting": "Hello, you"' in shell(steps, checkout, job, os.environ["PATH"]).stdout
    assert (checkout / "actions/my-command/action.yml").is_file()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, reached = [], set()
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            reached.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []
    assert [page.name for page in PAGES if page not in reached and page.name != "README.md"] == []


def test_the_command_list_is_whole():
    text = (ROOT / "docs/commands.md").read_text()
    assert [name for name in commands.names() if f"(reference/{name}.md)" not in text] == []


def test_troubleshooting_quotes_real_messages():
    texts = [
        node.value
        for path in ROOT.glob("scripts/steadyci/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    quoted = re.findall(r"(?m)^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text())
    assert len(quoted) > 15 and [each for each in quoted if not any(each in text for text in texts)] == []


def test_the_library_page_names_what_exists_and_its_examples_run():
    text = (ROOT / "docs/library.md").read_text()
    rows = re.findall(r"(?m)^\| .* \| `(steadyci\S+)` \| (.*) \|$", text)
    imports = [f"from {module} import {names.replace('`', '')}" for module, names in rows]
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", text)
    assert len(imports) >= 10 and len(examples) >= 3
    for code in ["\n".join(imports), *examples]:
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=ROOT / "scripts", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
