"""doctor refuses a step's inputs with the very words of the command, and only when it knows them."""

import json

import pytest

from steadyci import commands

BREV = {"api-key": "${{ secrets.KEY }}"}
RENT = {**BREV, "instance-type": "g6.4xlarge"}
NEEDS = json.dumps({"test": {"result": "success"}})
CHART = {"chart": "chart", "hardware": "eks/h100"}
# Each row has the command, its inputs, a part of the refusal, and the input that is at fault.
REFUSED = [
    ("brev-cleanup", BREV, "Nothing says what to delete", "name"),
    ("brev-run", {**RENT, "run": "make", "max-age": "2h"}, "must outlast deadline", "max-age"),
    ("brev-run", {**BREV, "run": "make"}, "instance-type is required", "gpu"),
    ("brev-run", {**RENT, "run": "make", "container-options": "--init"}, "container is not", "container"),
    ("brev-provision", {**RENT, "max-age": "10m"}, "must outlast deadline", "max-age"),
    ("brev-exec", {**BREV, "run": "make"}, "lease-file is required", "lease-file"),
    ("preflight-catalog", {**BREV, "instance-type": "a@aws", "provider": "gcp"}, "Keep one", "provider"),
    ("triage", {"since": "7d", "run-id": "1"}, "exactly one", "run-id"),
    ("run-rescue", {"workflows": "ci.yml", "rules": "rules.yml"}, "without triage", "triage"),
    ("gate", {"needs": NEEDS, "plan-file": "plan.json"}, "both plan-file and results", "results"),
    ("gate", {"needs": NEEDS, "allowed-skips": "tests"}, "not in needs", "allowed-skips"),
    ("kwok-test", {**CHART, "run": "make"}, "Give either manifests", "run"),
    ("kwok-test", {**CHART, "recipe": "eks"}, "Give only one of", "recipe"),
    ("kwok-test", {**CHART, "gpu-nodes": "0", "system-nodes": "0"}, "both 0", "gpu-nodes"),
    ("kwok-test", {"hardware": "eks/h100", "run": "make", "values": "a.yml"}, "is for a chart", "values"),
    ("kwok-classify", {**CHART, "recipe": "eks"}, "either hardware or recipe", "recipe"),
    ("kwok-select", {"service": "eks", "recipe": "eks"}, "either recipe, or service", "recipe"),
    ("kwok-nodes", {"accelerator": "h100"}, "Give the input recipe", "service"),
]


def messages(workspace, job):
    workspace.write("ci.yml", json.dumps({"on": "push", "permissions": "write-all", "jobs": job}))
    return [f"{each['problem']} {each['fix']}" for each in workspace.findings()]


def step(command, inputs):
    action = "" if command == "brev-run" else f"/actions/{command}"
    return {"steps": [{"uses": "actions/checkout@v7"}, {"uses": f"o/steadyci{action}@v1", "with": inputs}]}


@pytest.mark.parametrize(("command", "inputs", "words", "culprit"), REFUSED)
def test_doctor_says_what_the_command_would(workspace, job, command, inputs, words, culprit):
    workspace.write("chart/Chart.yaml", "name: chart")
    flags = {name: value for name, value in inputs.items() if name != "api-key"}
    real = job(command, env={"BREV_API_KEY": "bak-key"}, **flags)
    assert real.code == 1 and words in real.reason
    assert any(each.startswith(real.reason) for each in messages(workspace, {"test": step(command, inputs)}))
    unknown = {**inputs, culprit: "${{ vars.X }}"}
    assert words not in str(messages(workspace, {"test": step(command, unknown)}))


def test_every_command_with_checks_has_a_row():
    assert {name for name in commands.names() if commands.load(name).checks} == {row[0] for row in REFUSED}


def test_an_expression_hides_only_the_checks_that_read_it(workspace):
    inputs = {**BREV, "instance-type": "${{ vars.TYPE }}", "run": "${{ vars.RUN }}", "max-age": "2h"}
    (found,) = messages(workspace, {"test": step("brev-run", inputs)})
    assert "must outlast deadline" in found


def test_a_gate_is_checked_against_the_jobs_that_it_needs(workspace):
    gate = step("gate", {"needs": "${{ toJSON(needs) }}", "allowed-skips": "tests"})
    jobs = {"test": {"steps": [{"run": "make"}]}, "gate": {**gate, "needs": "test", "if": "always()"}}
    assert messages(workspace, jobs) == [
        "Input allowed-skips names 'tests', which is not in needs. Did you mean 'test'?"
    ]


def test_a_call_of_our_workflow_is_checked_as_its_steps(workspace):
    call = {"uses": "o/steadyci/.github/workflows/kwok.yml@v1", "with": {**CHART, "run": "make"}}
    (found,) = messages(workspace, {"kwok": call})
    assert "Give either manifests" in found
