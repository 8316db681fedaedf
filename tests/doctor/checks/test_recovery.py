"""Mistakes between the tested workflow, the watch and the rescue."""

import pytest

FILES = {
    ".github/runner-routes.yml": "version: 1\npools: {gpu: [gpu-a, [self-hosted, gpu-b]]}\n",
    "ci.yml": """\
name: CI
on: pull_request
permissions: {contents: read, issues: read}
jobs:
  route:
    runs-on: ubuntu-latest
    outputs: {runs_on: "${{ steps.select.outputs.runs_on }}"}
    steps:
      - uses: actions/checkout@v7
      - {id: select, uses: o/steadyci/actions/runner-select@v1, with: {pool: gpu}}
  test:
    needs: route
    runs-on: ${{ fromJSON(needs.route.outputs.runs_on) }}
    steps:
      - {uses: o/steadyci/actions/retry@v1, with: {run: make}}
# end
""",
    "watch.yml": """\
on:
  workflow_run: {workflows: [CI], types: [completed]}
permissions: write-all
jobs:
  watch:
    runs-on: ubuntu-24.04
    outputs:
      canaries: ${{ steps.watch.outputs.canaries }}
      any: ${{ steps.watch.outputs.has_canaries }}
    steps:
      - uses: actions/checkout@v7
      - {id: watch, uses: o/steadyci/actions/queue-watch@v1}
  canary:
    needs: watch
    if: needs.watch.outputs.any == 'true'
    strategy: {matrix: {route: "${{ fromJSON(needs.watch.outputs.canaries) }}"}}
    runs-on: ${{ matrix.route }}
    steps: [{run: "true"}]
  rescue:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v7
      - {uses: o/steadyci/actions/run-rescue@v1, with: {workflows: ci.yml, summary-jobs: "Listed*"}}
""",
}
BREV = """\
on: EVENT
jobs:
  test:
    steps: [{uses: o/steadyci@v1, with: {api-key: "${{ secrets.K }}", instance-type: g6.4xlarge, run: make}}]
"""
WATCHED = ("error", "stalls together")
BLOCKS = ("warning", "The job all fails when another does", "`all`")
RESULT = "${{ needs.test.result }}"
UPLOAD = "      - {if: always(), uses: actions/upload-artifact@v7, with: {if-no-files-found: error}, MORE}"


def summary(step, condition="always()", more=""):
    return (
        "ci.yml",
        "# end",
        f"  all:\n    needs: test\n    if: {condition}\n    {more}\n    steps:\n    - {step}",
    )


def one_use(action):
    return (
        "ci.yml",
        "# end",
        f"  start:\n    outputs: {{label: x}}\n    steps: [{{uses: {action}}}]\n"
        "  gpu:\n    needs: start\n    runs-on: ${{ needs.start.outputs.label }}\n    steps: [{run: make}]",
    )


CASES = {
    "one-use runner": (*one_use("machulav/ec2-github-runner@v2"), ("warning", "job start", "rerun-all-jobs")),
    "a label that is only worked out": (*one_use("actions/github-script@v7"), None),
    "as it is": ("ci.yml", "# end", "", None),
    "no fromJSON": (
        "ci.yml",
        "fromJSON(needs.route.outputs.runs_on)",
        "needs.route.outputs.runs_on",
        ("error", "a JSON list", "fromJSON(needs.route.outputs.runs_on)"),
    ),
    "route not needed": ("ci.yml", "needs: route", "", ("error", "Add route to its `needs`")),
    "route not handed on": ("ci.yml", "{runs_on:", "{runs-on:", ("error", "has no output runs_on")),
    "route of no step": ("ci.yml", "id: select", "id: selected", ("error", "'selected'?")),
    "unknown default route": (
        "ci.yml",
        "pool: gpu",
        "pool: gpu, default-route: gpu-c",
        ("error", "is no route"),
    ),
    "watch on a route": ("watch.yml", "ubuntu-24.04", "GPU-A", WATCHED),
    "watch on a part of a route": ("watch.yml", "ubuntu-24.04", "{labels: [gpu-b]}", WATCHED),
    "rescue on a route": ("watch.yml", "ubuntu-22.04", "[self-hosted, gpu-a]", WATCHED),
    "watch on other runners": ("watch.yml", "ubuntu-24.04", "[self-hosted, cpu]", None),
    "a hosted route": (".github/runner-routes.yml", "gpu-a", "ubuntu-24.04", ("warning", "stalls together")),
    "no canary": (
        "watch.yml",
        "needs.watch.outputs.canaries",
        "vars.LABELS",
        ("error", "never seen to recover"),
    ),
    "canary elsewhere": (
        "watch.yml",
        "${{ matrix.route }}",
        "ubuntu-latest",
        ("error", "never seen to recover"),
    ),
    "canaries as text": (
        "watch.yml",
        "fromJSON(needs.watch.outputs.canaries)",
        "needs.watch.outputs.canaries",
        ("error", "gets text where it needs a list"),
    ),
    "canaries unguarded": ("watch.yml", " == 'true'", "", ("error", "can be empty")),
    "wrong name": ("watch.yml", "[CI]", "[CI, Tests]", ("error", "'Tests', which matches no workflow")),
    "file for a name": ("watch.yml", "[CI]", "[ci.yml]", ("error", "Write 'CI'")),
    "name in another case": ("watch.yml", "[CI]", "[ci]", ("warning", "Write 'CI'")),
    "pattern for a name": ("watch.yml", "[CI]", "['C*', '[A-C]I', CodeQL]", None),
    "workflow with no name": ("ci.yml", "name: CI", "", ("error", "matches no workflow")),
    "listed but not named": (
        "watch.yml",
        "[CI]",
        "[CodeQL]",
        ("warning", "does not name ci.yml", "Add 'CI'"),
    ),
    "not on completion": ("watch.yml", "[completed]", "[requested]", ("warning", "Add completed")),
    "summary by test": (*summary(f"run: test {RESULT} = success"), BLOCKS),
    "summary by exit": (*summary(f"run: if [ {RESULT} != success ]; then exit 1; fi"), BLOCKS),
    "summary by a step's if": (
        *summary("{run: exit 1, if: \"contains(needs.*.result, 'failure')\"}"),
        BLOCKS,
    ),
    "summary by the job's if": (*summary("run: exit 1", "failure()"), BLOCKS),
    "summary by an action": (*summary("uses: re-actors/alls-green@release/v1"), BLOCKS),
    "listed summary": (*summary("run: exit 1", "failure()", "name: Listed checks"), None),
    "summary that is skipped": (*summary(f"run: test {RESULT} = success", "vars.ON"), None),
    "notification": (*summary(f"run: '[ {RESULT} = failure ] && echo bad || echo good'"), None),
    "teardown": (*summary("run: ./stop || exit 1"), None),
    "missing report": ("ci.yml", "# end", UPLOAD.replace("MORE", "name: Logs"), ("warning", "`Logs`")),
    "listed report": ("ci.yml", "# end", UPLOAD.replace("MORE", "name: Listed logs"), None),
}


@pytest.fixture(autouse=True)
def healthy(workspace):
    for name, text in FILES.items():
        workspace.write(name, text)


@pytest.mark.parametrize("case", CASES)
def test_a_mistake_is_found_and_its_right_form_is_not(workspace, case):
    name, old, new, expected = CASES[case]
    assert old in FILES[name]
    workspace.write(name, FILES[name].replace(old, new))
    workspace.expect(expected)


def test_a_rescue_that_repeats_all_jobs_suits_a_one_use_runner(workspace):
    name, old, new = one_use("machulav/ec2-github-runner@v2")
    workspace.write(name, FILES[name].replace(old, new))
    workspace.write("watch.yml", FILES["watch.yml"].replace("ci.yml,", "ci.yml, rerun-all-jobs: true,"))
    workspace.expect(None)


def test_a_name_with_a_pattern_character_must_be_escaped(workspace):
    workspace.write("ci.yml", FILES["ci.yml"].replace("name: CI", "name: C++"))
    workspace.write("watch.yml", FILES["watch.yml"].replace("[CI]", "[C++]"))
    workspace.expect(("error", r"Write 'C\+\+'"))
    workspace.write("watch.yml", FILES["watch.yml"].replace("[CI]", r"['C\+\+']"))
    workspace.expect(None)


@pytest.mark.parametrize(
    ("event", "expected"),
    [("push", ("warning", "No rescue lists gpu.yml", "in watch.yml")), ("workflow_dispatch", None)],
)
def test_a_brev_workflow_that_starts_by_itself_must_be_listed(workspace, event, expected):
    workspace.write("gpu.yml", BREV.replace("EVENT", event))
    workspace.expect(expected)


def test_it_is_the_caller_of_a_brev_workflow_that_must_be_listed(workspace):
    workspace.write("gpu.yml", BREV.replace("EVENT", "workflow_call"))
    workspace.expect(None)
    workspace.write("nightly.yml", "on: push\njobs: {gpu: {uses: ./.github/workflows/gpu.yml}}")
    workspace.expect(("warning", "No rescue lists nightly.yml"))
