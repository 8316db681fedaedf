"""Suggests the rescue, and its input `explain`, for the workflows that outages hit most."""

import json
import textwrap
from collections.abc import Iterator, Sequence, Set

import yaml

from steadyci.core.text import join_some
from steadyci.doctor.checks import rescuing, triggers, watching
from steadyci.doctor.repository import Repository
from steadyci.doctor.suggestions import Suggestion
from steadyci.doctor.workflow import ROOT_ACTION, Workflow

_BREV = (ROOT_ACTION, "brev-provision", "brev-exec")
_MEETS_OUTAGES = (*_BREV, "gpu-check", "retry", "runner-select")
_WORKFLOW = """\
name: Rescue
on: # zizmor: ignore[dangerous-triggers] No code of the failed run is used.
  workflow_run: {{workflows: {names}, types: [completed]}}
  schedule: [{{cron: "17 * * * *"}}]
jobs:
  rescue:
    uses: OWNER/steadyci/.github/workflows/watch.yml@v1
    permissions: {{actions: write, checks: read, contents: read, issues: write, pull-requests: {pulls}}}
"""
_EXPLAINS = "tells each pull request whether a failure is its own, the base's, a flaky test or an outage"


def find(repository: Repository, with_gpu_jobs: Set[str]) -> Iterator[Suggestion]:
    """`with_gpu_jobs` are the paths of the workflows that have a job on a GPU runner."""
    if repository.using("run-rescue"):
        yield from _explain(repository)
        return
    exposed = {*with_gpu_jobs, *(usage.workflow.path for usage in repository.using(*_MEETS_OUTAGES))}
    chosen: list[Workflow] = []
    for flow in sorted(repository.workflows, key=lambda flow: not flow.tests_changes):
        runs_by_itself = set(flow.events) - {"workflow_dispatch", "workflow_call"}
        if runs_by_itself and any(part.path in exposed for part in repository.parts(flow)):
            chosen.append(flow)
    while len(_listed(chosen)) > watching.LONGEST_WORKFLOWS_TO_EXPLAIN:
        chosen.pop()
    if chosen:
        yield _rescue(repository, chosen)


def _listed(workflows: Sequence[Workflow]) -> str:
    return ", ".join(flow.file_name for flow in workflows)


def _rescue(repository: Repository, workflows: Sequence[Workflow]) -> Suggestion:
    advice = "Save this as .github/workflows/rescue.yml. It re-runs a job that an outage failed."
    inputs: dict[str, object] = {"workflows": _listed(workflows), "triage": True}
    explains = any(flow.tests_changes for flow in workflows)
    if explains:
        inputs["explain"] = True
        advice += f" With `explain`, it also {_EXPLAINS}."
    if any({"push", "schedule"} & set(flow.events) for flow in workflows):
        inputs["open-issue"] = True
        advice += " With `open-issue`, it opens an issue while the default branch is broken."
    parts = [part for flow in workflows for part in repository.parts(flow)]
    if summaries := rescuing.summary_jobs(parts):
        inputs["summary-jobs"] = ", ".join(summaries)
    if any(any(rescuing.one_use_runners(part)) for part in parts):
        inputs["rerun-all-jobs"] = True
    call: dict[str, object] = {"with": inputs}
    if repository.using(*_BREV):
        call["secrets"] = {"api-key": "${{ secrets.BREV_API_KEY }}"}

    names = json.dumps([triggers.escape(flow.name) for flow in workflows], ensure_ascii=False)
    paste = _WORKFLOW.format(names=names, pulls="write" if explains else "read")
    paste += textwrap.indent(yaml.safe_dump(call, sort_keys=False, width=10**6, allow_unicode=True), "    ")
    what = f"Runs that stay red after an outage, of {join_some((flow.file_name for flow in workflows), 3)}"
    return Suggestion("rescue", workflows[0].path, None, what, advice, paste)


def _explain(repository: Repository) -> Iterator[Suggestion]:
    if repository.using("triage"):
        return
    on_changes = {flow.file_name for flow in repository.workflows if flow.tests_changes}
    for usage in repository.acting("run-rescue"):
        if usage.step.called and on_changes.intersection(usage.values.get("workflows") or ()):
            advice = f"Add this to its inputs, and give its job `pull-requests: write`. It {_EXPLAINS}."
            what = "A rescue that explains no failure"
            yield Suggestion(
                "explain", usage.workflow.path, usage.step.line, what, advice, "      explain: true\n"
            )
            return
