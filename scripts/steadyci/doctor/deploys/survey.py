"""Suggests scheduling tests for a repository's deploys, on its own pools and as upgrades."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence

from steadyci.core.errors import Failed
from steadyci.doctor import tree
from steadyci.doctor.deploys import charts, gitops, overlays
from steadyci.doctor.deploys.deploy import FoundDeploy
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
_POOLS = re.compile(r"(?m)^apiVersion: *[\"']?(eksctl\.io|karpenter\.sh)/")
_UPGRADE = re.compile(r"(?m)^[^#\n]*\bhelm upgrade\b")
_INPUT = " " * 10
_NAMES = {"chart": "Charts", "gitops": "GitOps", "overlay": "Overlays"}
_IN_FIRST_WORKFLOW = 3


def find(repository: Repository, root: str) -> Iterator[Suggestion]:
    """Each kind is suggested until the repository uses the action or the input for it."""
    written = [step for flow in repository.workflows for step in flow.ours]
    used = {str(name) for step in written for name in step.inputs}
    tests = repository.using("kwok-test")
    has_manifests = "manifests" in used or any(usage.step.text("run") for usage in tests)
    found = list(_deploys(root, with_charts=not tests, with_manifests=not has_manifests))
    yield from found
    if (found or "hardware" in used) and "cluster" not in used:
        yield from _clusters(root)
    if (found or used & {"chart", "manifests"}) and "upgrade-from" not in used:
        yield from _upgrades(repository)


def _deploys(root: str, *, with_charts: bool, with_manifests: bool) -> Iterator[Suggestion]:
    """What Flux or Argo CD deploys is tested through them, with the values and patches that they add."""
    if not (with_charts or with_manifests):
        return
    known = overlays.Kustomizations(root)
    controlled = gitops.GitOps(known, root)

    def alone(deploys: Iterator[FoundDeploy]) -> list[FoundDeploy]:
        return [
            one for one in deploys if os.path.realpath(os.path.dirname(one.file)) not in controlled.reached
        ]

    if with_charts:
        yield from _workflow("chart", alone(charts.find(root)))
    if with_manifests:
        yield from _workflow("gitops", list(controlled.find()))
        yield from _workflow("overlay", alone(overlays.find(known, root)))


def _workflow(kind: str, deploys: Sequence[FoundDeploy]) -> Iterator[Suggestion]:
    """The first suggestion holds a workflow for the likeliest to run, and each other one its own steps."""
    if not deploys:
        return
    ranked = sorted(deploys, key=lambda one: (one.has_obstacles, one.downloads, not one.asks_for_gpus))
    if kind == "gitops":  # They come with the largest first. The rest are other clusters, or are not in use.
        best = [deploys[0]]
    else:
        best = [one for one in ranked[:_IN_FIRST_WORKFLOW] if not one.has_obstacles] or ranked[:1]
    first, *others = [one for one in deploys if one in best]

    name = _NAMES[kind]
    file = f".github/workflows/{name.lower()}.yml"
    paste = _WORKFLOW.format(name=name, job=name.lower()) + _steps(first, opens_job=True)
    paste += "".join(map(_steps, others))
    advice = f"To test on simulated GPU nodes, save this as {file}."
    yield _suggestion(kind, first, [advice, *_remarks([first, *others])], paste)._replace(shares=file)
    for one in others:
        yield _suggestion(kind, one, [f"This is its part of {file}."], _steps(one))._replace(shares=file)
    for one in ranked:
        if one not in best:
            yield _suggestion(kind, one, [f"Add this to {file}.", *_remarks([one])], _steps(one))


def _suggestion(kind: str, deploy: FoundDeploy, advice: Sequence[str], paste: str) -> Suggestion:
    what = f"{deploy.what}, which asks for GPUs" if deploy.asks_for_gpus else deploy.what
    return Suggestion(kind, os.path.normpath(deploy.file), None, what, " ".join(advice), paste)


def _remarks(deploys: Sequence[FoundDeploy]) -> list[str]:
    said = []
    for deploy in deploys:
        sentences = [sentence for step in deploy.steps for sentence in (*step.obstacles, *step.remarks)]
        if sentences := [*dict.fromkeys(sentences), *deploy.remarks]:
            said += [f"{deploy.what}:", *sentences] if len(deploys) > 1 else sentences
    return said


def _steps(deploy: FoundDeploy, *, opens_job: bool = False) -> str:
    """A step runs even if one before it has failed."""
    texts: list[str] = []
    for step in deploy.steps:
        before = {} if opens_job and not texts else {"if": "${{ !cancelled() }}"}
        texts.append(step_text("kwok-test", before, {**deploy.inputs, **step.inputs}))
    return "".join(texts)


def _clusters(root: str) -> Iterator[Suggestion]:
    """Only a file that can be read, and that has a pool with accelerators, is suggested."""
    advice = "To test on these pools, put this line in place of `hardware` in a kwok-test step."
    for folder, _, names in tree.walk(root):
        for path in (os.path.join(folder, name) for name in names if name.endswith((".yaml", ".yml"))):
            with contextlib.suppress(Failed):
                if _POOLS.search(tree.text_of(path)) and (cluster := reader.read([path])).accelerators:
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
