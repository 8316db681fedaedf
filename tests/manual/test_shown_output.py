"""The output that the manual shows is what the commands print. `--update-manual` rewrites it."""

import re
import shutil
from pathlib import Path

import pytest

from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.docs import PAGES, sections
from tests.support.git import commit
from tests.support.gpus import Gpus
from tests.support.logs import PIP_503, printing, step_log
from tests.support.origins import Project
from tests.support.runners import HOUR, exited

BLOCK = r"(?s)(<!-- output: {} -->\n)(.*?)(<!-- /output -->)"
NAMES = {"comment", "issue", "report", "retry", "gpu-check", "brev", "classify"}


@pytest.fixture
def shown(request):
    def check(name, text):
        assert name in NAMES
        pages = [page for page in PAGES if re.search(BLOCK.format(name), page.read_text())]
        assert pages
        for page in pages:
            if request.config.getoption("update_manual"):
                page.write_text(
                    re.sub(BLOCK.format(name), lambda old: old[1] + text + old[3], page.read_text())
                )
            assert re.search(BLOCK.format(name), page.read_text())[2] == text

    return check


def as_code(text):
    lines = (line.rstrip() for line in text.strip().splitlines())
    return "```text\n" + "".join(f"{line}\n" for line in lines) + "```\n"


def as_quote(markdown):
    """The links lead into a repository that does not exist, and a heading would become one of the page's."""
    text = re.sub(r"(?m)^<!-- .* -->$", "", markdown)
    text = re.sub(r"\[([^\[\]]*)\]\(https:[^)]*\)", r"\1", text)
    text = re.sub(r"(?m)^### (.*)", r"**\1**", text)
    lines = re.sub(r"\n{3,}", "\n\n", text).strip().splitlines()
    return "".join(f"> {line}".rstrip() + "\n" for line in lines)


def pytest_job(name, *failures, torch="2.9.0"):
    start = f"Successfully installed torch-{torch}"
    passing = step_log(start, "=== 412 passed in 61.20s ===", code=None)
    if not failures:
        return Spec(name, passing_log=passing)
    lines = [
        *(f"FAILED tests/{failure}" for failure in failures),
        f"=== {len(failures)} failed in 61.20s ===",
    ]
    return Spec(name, conclusion="failure", annotations=(exited(1),), log=step_log(start, *lines))


@pytest.fixture
def broken_main(job, github):
    """Return a project whose last merge broke a test, and the run of a pull request that came after it."""
    github.permissions = {**github.permissions, "pull-requests": "write"}
    project, workflow = Project(job, github), {"workflow": "tests.yml"}
    inherited = "test_export.py::test_fp8 - KeyError: 'scale'"
    green = pytest_job("unit"), pytest_job("export"), pytest_job("docs")
    project.push(*green, sha="4f1c9d2".ljust(40, "0"), **workflow)
    project.merge(project.run(*green, title="Rename the scale tensors", **workflow), "b83e07a".ljust(40, "0"))
    project.push(
        green[0], pytest_job("export", inherited), green[2], sha="b83e07a".ljust(40, "0"), **workflow
    )
    own = pytest_job("unit", "test_cache.py::test_evict - assert 3 == 4")
    jobs = own, pytest_job("export", inherited), printing(PIP_503, name="docs")
    run_id = project.run(*jobs, title="Shrink the cache", sha="9a27e5c".ljust(40, "0"), **workflow)
    project.clock.advance(HOUR)
    return project, run_id


def test_the_comment_and_the_issue(broken_main, shown):
    project, run_id = broken_main
    assert project.job("triage", since="1d", comment=True, open_issue=True).code == 0
    (comment,), (issue,) = project.github.pull_comments(run_id), project.github.issues
    shown("comment", as_quote(comment.body))
    shown("issue", as_quote(f"### {issue.title}\n\n{issue.body}"))


def test_the_report(broken_main, shown):
    project, _ = broken_main
    printed = project.job("triage", since="14d", terminal=True, env={"COLUMNS": 200}).stdout
    tables = [part for part in printed.split("\n\n") if re.match("By origin|When the base", part)]
    assert len(tables) == 2
    shown("report", as_code(re.sub(r" \(https:\S+\)", "", "\n\n".join(tables))))


def test_retry(job, shown):
    outage = "echo 'curl: (22) The requested URL returned error: 503'; exit 22"
    script = f'if [ "$STEADYCI_ATTEMPT" = 1 ]; then {outage}; fi; echo "412 passed in 61.20s"'
    result = job("retry", run=script, terminal=True)
    first, *rest = result.stdout.splitlines(keepends=True)
    shown("retry", as_code("".join([first, result.stderr, *rest])))


def test_gpu_check(job, shown):
    Gpus(job)(count=1, used=22000, pid=4242)
    result = job("gpu-check", terminal=True)
    assert result.code == 75
    shown("gpu-check", as_code(result.log.splitlines()[-1]))


def test_a_brev_job(brev_run, shown):
    result = brev_run(run="nvidia-smi -L", terminal=True)
    assert result.code == 0
    without_times = re.sub(r"(?ms)^Cost: .*^(?=ok: )", "", result.stdout)
    of_any_machine = re.sub(r" CUDA was not tried.*", "", without_times)  # The stand-in has no such library.
    shown("brev", as_code(re.sub(r"ci-s1-[\w-]+", "NAME", of_any_machine)))


def test_the_plan(job, shown):
    (section,) = (section for section in sections() if section.name.startswith("recipes-"))
    for path, text in section.files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    shutil.copytree(ROOT / "examples/catalogue/chart", "chart")
    base = commit(".")
    with open("recipes/overlays/eks.yaml", "a") as recipe:
        recipe.write("# An edit.\n")
    result = job("kwok-classify", profiles="builtin", chart="./chart", base_ref=base, terminal=True)
    assert result.code == 0
    shown("classify", as_code(result.stdout))


def test_no_other_output_is_shown():
    assert {
        name for page in PAGES for name in re.findall(r"<!-- output: (\S+) -->", page.read_text())
    } == NAMES
