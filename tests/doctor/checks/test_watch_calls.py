"""A call of watch.yml is judged by the steps that its inputs turn on."""

import pytest

from tests.support import ROOT

FILES = {
    ".github/runner-routes.yml": "version: 1\npools: {gpu: [gpu-a, [gpu-b, large]]}\n",
    **{
        name: (ROOT / "examples/workflows" / name).read_text()
        for name in ("routed-ci.yml", "runner-watch.yml")
    },
}
INPUT = "      workflows: routed-ci.yml\n"
ROUTES = "      routes: .github/runner-routes.yml\n"
CASES = {
    "on a watched label": (INPUT, f"{INPUT}      runs-on: gpu-a\n", ("error", "stalls together")),
    "on another label": (INPUT, f"{INPUT}      runs-on: cpu\n", None),
    "staying too long": (INPUT, f"{INPUT}      stay: 7h\n", ("error", "stay (7 h)", "Lower stay.")),
    "a bad value": (INPUT, f"{INPUT}      max-attempts: '99'\n", ("error", "from 1 to 50")),
    "a comment": (INPUT, f"{INPUT}      comment: true\n", ("error", "`pull-requests: write`")),
    "a written key": ("    with:\n", "    secrets: {api-key: bak-1}\n    with:\n", ("error", "written out")),
    "no checks": ("checks: read, ", "", ("error", "`checks: read`")),
    "its own group": ("jobs:", "concurrency: watch\njobs:", ("error", "holds up all later runs")),
    "only finished runs": ("requested, in_progress, ", "", ("warning", "Add requested and in_progress")),
}


@pytest.fixture(autouse=True)
def healthy(workspace):
    for name, text in FILES.items():
        workspace.write(name, text)


def edit(workspace, name, old, new):
    assert old in FILES[name]
    workspace.write(name, FILES[name].replace(old, new))


@pytest.mark.parametrize("case", CASES)
def test_a_mistake_in_the_call_is_found(workspace, case):
    old, new, expected = CASES[case]
    edit(workspace, "runner-watch.yml", old, new)
    workspace.expect(expected)


def test_without_routes_nothing_watches_and_the_workflow_refuses_the_watchs_inputs(workspace):
    edit(workspace, "runner-watch.yml", ROUTES, "")
    warning, error = workspace.findings()
    assert "No workflow runs queue-watch" in warning["problem"]
    assert "have no effect without routes" in error["problem"]


def test_the_output_label_is_plain_and_needs_routes_of_one_label(workspace):
    parsed = FILES["routed-ci.yml"].replace("runs_on", "label")
    plain = parsed.replace("fromJSON(needs.route.outputs.label)", "needs.route.outputs.label")
    workspace.write("routed-ci.yml", plain)
    workspace.expect(("error", "empty for the route gpu-b+large"))
    edit(workspace, ".github/runner-routes.yml", "[gpu-b, large]", "gpu-b")
    workspace.expect(None)
    workspace.write("routed-ci.yml", parsed)
    workspace.expect(("error", "Remove `fromJSON`"))


@pytest.mark.parametrize(
    ("count", "explain", "expected"),
    [(10, False, None), (10, True, ("warning", "a long name")), (14, False, ("error", "may have 400"))],
)
def test_a_list_of_workflows_must_fit_in_a_concurrency_group(workspace, count, explain, expected):
    names = [f"tests-of-a-long-name-{number:02}.yml" for number in range(count)]
    for name in names:
        workspace.write(
            name, "on: workflow_dispatch\njobs: {a: {runs-on: ubuntu-latest, steps: [run: make]}}"
        )
    text = FILES["runner-watch.yml"].replace(INPUT, f"      workflows: routed-ci.yml, {', '.join(names)}\n")
    if explain:
        text = text.replace("    with:\n", "    with:\n      explain: true\n")
    workspace.write("runner-watch.yml", text)
    found = [finding for finding in workspace.findings() if "concurrency group" in finding["problem"]]
    assert [finding["level"] for finding in found] == ([expected[0]] if expected else [])
    if expected:
        assert expected[1] in found[0]["problem"]
