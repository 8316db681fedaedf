"""The files of each section of the manual, alone in an empty repository."""

import os
import re
import shutil
import time
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from tests.standins.brev import KEY
from tests.standins.github import TOKEN
from tests.standins.github_world import REPOSITORY
from tests.support import ROOT, kwok_workflow
from tests.support.brev import brev_addresses
from tests.support.clock import FakeClock
from tests.support.docs import blocks, sections
from tests.support.gpus import Gpus
from tests.support.machines import install
from tests.support.runners import FIRST

# The README's copies of the guides' sections are tried once.
SECTIONS = {frozenset(section.files.values()): section for section in sections()}.values()
each_section = pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.name)


@pytest.fixture
def clock(tmp_path_factory):
    """Under act the commands read the real clock."""
    return FakeClock(tmp_path_factory.mktemp("clock") / "time", time.time() - 600)


def paste(section, root):
    files = dict(section.files)
    if "probe-recipe" in "".join(files.values()):  # This one replaces a step in a catalogue that exists.
        shutil.copytree(ROOT / "examples/catalogue/kwok", root / "kwok")
        files["recipes/overlays/eks-training.yaml"] = "spec: {criteria: {service: eks}}"
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def test_each_workflow_begins_with_its_file_and_one_file_has_one_text():
    texts = defaultdict(set)
    for block in blocks("yaml"):
        if "\njobs:" in block.text:
            assert block.text.startswith("# .github/workflows/"), block.name
            texts[block.text.partition("\n")[0]].add(block.text)
    assert [name for name, found in texts.items() if len(found) > 1] == []


@each_section
def test_doctor_finds_nothing(job, section):
    paste(section, Path.cwd())
    result = job("doctor", strict=True)
    assert (result.code, result.value("findings")) == (0, []), result.log


@each_section
def test_its_workflows_pass_under_act(act, job, github, brev, downloads, section, request):
    paste(section, act.repo)
    shutil.copytree(ROOT / "examples/catalogue/chart", act.repo / "chart")
    for called in set(re.findall(r"steadyci/(\.github/workflows/\S+)@", "".join(section.files.values()))):
        kwok_workflow.serve(act, called)
    github.permissions = {**github.permissions, "pull-requests": "write"}
    for path in section.workflows:
        github.declare(Path(path).name)
    Gpus(job)()
    install(job.folder / "path/nvidia-smi", f'HOME={job.env["HOME"]} exec {job.folder}/bin/nvidia-smi "$@"')
    act.labels = ["ubuntu-latest", "self-hosted", FIRST]
    env = {**brev_addresses(brev), "GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY}
    env |= {"PIP_CONFIG_FILE": os.devnull}
    for text in section.workflows.values():
        text = text.replace("pip download pytest", "pip download requests")  # There is no package index.
        if "gpu-check" in text:
            act.path = f"{job.folder}/path:{act.path}"
        if re.search("steadyci@|install-cli", text):
            mirror = request.getfixturevalue("real_machines").inputs
            inputs = "".join(f"          {name}: {value}\n" for name, value in mirror.items())
            text = re.sub(r"(?m)^          (run: nvidia-smi|install-cli: true)\n", rf"\g<0>{inputs}", text)
        triggers = yaml.safe_load(text)[True]
        event = (
            "schedule"
            if "workflow_run" in triggers
            else next(iter([triggers] if isinstance(triggers, str) else triggers))
        )
        run = act.run(
            text, event, payload={"number": 1}, env=env, secrets={"GITHUB_TOKEN": TOKEN, "BREV_API_KEY": KEY}
        )
        assert run.code == 0, run.log
        assert "verdict=ok" in run.log, run.log
    assert brev.alive() == []
