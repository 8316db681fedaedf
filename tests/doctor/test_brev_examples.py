"""The new Brev inputs, the workflow for forks and `gpu-check`."""

import pytest
import yaml

from tests.support import ROOT

FORKS = (ROOT / "examples/workflows/brev-forks.yml").read_text()
CHECKOUT = '      - {uses: actions/checkout@v7, with: {ref: "${{ env.COMMIT }}"}}\n'


def test_a_forks_code_may_reach_the_machine_and_not_the_runner(workspace):
    unguarded = FORKS.replace("  pull_request:", "  pull_request_target:").replace(
        " == github.repository", ""
    )
    workspace.write("gpu.yml", unguarded)
    workspace.expect(None)
    workspace.write("gpu.yml", unguarded + CHECKOUT)
    workspace.expect(("error", "a fork's code"))


def test_a_kept_machine_needs_a_sweep(workspace):
    workspace.write("gpu.yml", FORKS.replace("gpu-count: 1", "keep-on-failure: 1h"))
    workspace.expect(("warning", "No workflow sweeps"))


@pytest.mark.parametrize("has_key", [True, False])
def test_a_rescue_with_the_key_is_a_sweep(workspace, has_key):
    workspace.write("gpu.yml", FORKS.replace("gpu-count: 1", "keep-on-failure: 1h"))
    call = {"uses": "OWNER/steadyci/.github/workflows/watch.yml@v1", "with": {"workflows": "gpu.yml"}}
    call["secrets"] = {"api-key": "${{ secrets.BREV_API_KEY }}"} if has_key else {}
    workspace.write("rescue.yml", yaml.safe_dump({"on": "workflow_dispatch", "jobs": {"rescue": call}}))
    problems = " ".join(each["problem"] for each in workspace.findings())
    assert ("No workflow sweeps" in problems) is not has_key


def test_the_lines_for_a_gpu_job_can_be_pasted(workspace):
    job = "on: push\njobs:\n  test:\n    runs-on: gpu\n    steps:\n"
    workspace.write("ci.yml", job + "      - run: make\n")
    (suggestion,) = workspace.suggestions("gpu-job")
    workspace.write("ci.yml", job + suggestion["paste"] + "      - run: make\n")
    workspace.expect(None)
    assert workspace.suggestions("gpu-job") == []
