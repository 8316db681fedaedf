"""Suggests scheduling tests for a repository's charts and overlays, on its own pools and as upgrades."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.doctor import charts
from steadyci.doctor.repository import Repository
from steadyci.doctor.suggestions import Suggestion, step_text
from steadyci.kwok import kustomizations
from steadyci.kwok.pools.cluster_files import reader

_WORKFLOW = """\
name: {name}
on: pull_request
permissions: {{contents: read}}
jobs:
  {job}:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {{persist-credentials: false}}
"""
_WORKLOAD = re.compile(r"(?m)^kind: *(Deployment|StatefulSet|DaemonSet|Job|CronJob)\b")
_POOLS = re.compile(r"(?m)^apiVersion: *[\"']?(eksctl\.io|karpenter\.sh)/")
_UPGRADE = re.compile(r"(?m)^[^#\n]*\bhelm upgrade\b")
_INPUT = " " * 10


class _Deploy(NamedTuple):
    file: str
    what: str
    inputs: dict[str, object]
    asks_for_gpus: bool


def find(repository: Repository, root: str) -> Iterator[Suggestion]:
    """Each kind is suggested until the repository uses the action or the input for it."""
    written = [step for flow in repository.workflows for step in flow.ours]
    used = {str(name) for step in written for name in step.inputs}
    found = [] if repository.using("kwok-test") else list(_workflow("chart", _charts(root)))
    if not used & {"manifests", "run"}:
        found += _workflow("overlay", _overlays(root))
    yield from found
    if (found or "hardware" in used) and "cluster" not in used:
        yield from _clusters(root)
    if (found or used & {"chart", "manifests"}) and "upgrade-from" not in used:
        yield from _upgrades(repository)


def _workflow(kind: str, deploys: Sequence[_Deploy]) -> Iterator[Suggestion]:
    """The first suggestion holds a workflow for them all, and each other one only its own step."""
    steps = [_step(deploy, is_first=number == 0) for number, deploy in enumerate(deploys)]
    file = f".github/workflows/{kind}s.yml"
    for number, deploy in enumerate(deploys):
        if number == 0:
            advice = f"To test on each cloud's simulated GPU nodes, save this as {file}."
            paste = _WORKFLOW.format(name=f"{kind.title()}s", job=f"{kind}s") + "".join(steps)
        else:
            advice = f"This is its step in {file}."
            paste = steps[number]
        what = f"{deploy.what}, which asks for GPUs" if deploy.asks_for_gpus else deploy.what
        yield Suggestion(kind, os.path.normpath(deploy.file), None, what, advice, paste)


def _step(deploy: _Deploy, is_first: bool) -> str:
    inputs = {**deploy.inputs, "hardware": "eks/h100, gke/h100, aks/h100"}
    if not deploy.asks_for_gpus:
        inputs["require-gpu-pod"] = False
    return step_text("kwok-test", {} if is_first else {"if": "${{ !cancelled() }}"}, inputs)


def _charts(root: str) -> list[_Deploy]:
    return [
        _Deploy(os.path.join(root, folder, "Chart.yaml"), f"The chart {name}", {"chart": folder}, asks)
        for name, folder, asks in charts.find(root)
    ]


def _overlays(root: str) -> list[_Deploy]:
    """An overlay is a kustomization with a workload, which is no component and which no other takes in."""
    own = {
        folder: os.path.join(folder, name)
        for folder, _, names in charts.walk(root)
        for name in names
        if name in kustomizations.NAMES
    }
    named = {folder: kustomizations.named_by(folder) - {os.path.realpath(folder)} for folder in own}
    taken = {path for paths in named.values() for path in paths}
    found = []
    for folder, file in own.items():
        written = charts.text_of(file)
        if os.path.realpath(folder) in taken or re.search(r"(?m)^kind: *Component", written):
            continue
        text, relative = "\n".join(map(charts.text_of, named[folder])), os.path.relpath(folder, root)
        if _WORKLOAD.search(text) and re.search(r"(?m)^(resources|bases):", written):
            asks = bool(charts.ASKS_FOR_GPUS.search(text))
            found.append(_Deploy(file, f"The overlay {relative}", {"manifests": relative}, asks))
    return found


def _clusters(root: str) -> Iterator[Suggestion]:
    """Only a file that can be read, and that has a pool with accelerators, is suggested."""
    advice = "To test on these pools, put this line in place of `hardware` in a kwok-test step."
    for folder, _, names in charts.walk(root):
        for path in (os.path.join(folder, name) for name in names if name.endswith((".yaml", ".yml"))):
            with contextlib.suppress(Failed):
                if _POOLS.search(charts.text_of(path)) and (cluster := reader.read([path])).accelerators:
                    what = f"A description of node pools on {cluster.service.upper()}"
                    is_built = os.path.realpath(path) in kustomizations.named_by(folder)
                    place = folder if is_built else path
                    paste = step_text("kwok-test", {}, {"cluster": os.path.relpath(place, root)})
                    line = paste[paste.index(_INPUT) :]
                    yield Suggestion("cluster", os.path.normpath(path), None, what, advice, line)


def _upgrades(repository: Repository) -> Iterator[Suggestion]:
    advice = (
        "To catch a change that installs but cannot be upgraded to, such as a new selector, add this line to "
        "the inputs of each kwok-test step."
    )
    for flow in repository.workflows:
        for step in flow.steps:
            if _UPGRADE.search(step.script):
                line, paste = step.data.line_of("run"), f"{_INPUT}upgrade-from: base\n"
                yield Suggestion("upgrade", flow.path, line, "An upgrade in place", advice, paste)
