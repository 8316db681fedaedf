"""A workflow whose failures are explained needs some run to compare them with."""

import pytest

NO_BASE = ("warning", "gpu.yml can have no base", "on a schedule")
RESCUE = """
on:
  schedule: [{cron: "17 * * * *"}]
jobs:
  rescue:
    uses: OWNER/steadyci/.github/workflows/watch.yml@v1
    permissions: {actions: write, checks: read, contents: read, issues: write, pull-requests: write}
    with: {workflows: gpu.yml, explain: %s}
"""


def workflow(events, job="test"):
    return f"on: {events}\njobs: {{{job}: {{steps: [{{run: make}}]}}}}"


@pytest.mark.parametrize(
    "events, other, expected",
    [
        ("pull_request", None, None),
        ("{push: {branches: ['pull-request/[0-9]+']}}", None, None),
        ("[pull_request_target, merge_group]", None, None),
        ("pull_request_target", workflow("push"), None),
        ("pull_request_target", workflow("push", job="docs"), NO_BASE),
        ("pull_request_target", workflow("workflow_dispatch"), NO_BASE),
        ("[workflow_dispatch, issue_comment]", None, NO_BASE),
        ("{push: {tags: ['v*']}}", None, NO_BASE),
    ],
)
def test_a_workflow_that_can_have_no_base(workspace, events, other, expected):
    workspace.write("rescue.yml", RESCUE % "true")
    workspace.write("gpu.yml", workflow(events))
    if other:
        workspace.write("other.yml", other)
    workspace.expect(expected)


def test_it_needs_none_if_nothing_explains_its_failures(workspace):
    workspace.write("rescue.yml", RESCUE % "false")
    workspace.write("gpu.yml", workflow("workflow_dispatch"))
    workspace.expect(None)
