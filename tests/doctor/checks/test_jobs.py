"""Mistakes inside one workflow, each beside the right forms that look like it."""

import pytest

KEY = 'api-key: "${{ secrets.BREV_API_KEY }}"'
CHECKOUT = "{uses: actions/checkout@v7}"
SWEEP = """\
on: {schedule: [{cron: "7 * * * *"}]}
permissions: {actions: read}
jobs: {sweep: {steps: [{uses: o/steadyci/actions/brev-cleanup@v1, with: {KEY, sweep: true}}]}}
""".replace("KEY,", f"{KEY},")


def ours(action, inputs="", more=""):
    path = f"/actions/{action}" if action else ""
    return f"{{uses: o/steadyci{path}@v1, with: {{{inputs}}}, {more}}}"


def root(inputs="", more=""):
    return ours("", f"{KEY}, instance-type: g6.4xlarge, run: make, {inputs}", more)


def provision(name="m", inputs=""):
    return ours("brev-provision", f"{KEY}, instance-type: g6.4xlarge, {inputs}", f"id: {name}")


def cleanup(condition="always()", source="steps.m"):
    return ours("brev-cleanup", f'{KEY}, name: "${{{{ {source}.outputs.name }}}}"', f'if: "{condition}"')


def one_job(*steps, settings="", on="pull_request", others=""):
    job = f"{{runs-on: ubuntu-latest, steps: [{', '.join(steps)}], {settings}}}"
    return f"on: {on}\npermissions: {{contents: read, issues: read}}\njobs:\n  test: {job}\n{others}"


def cleanup_job(condition, step):
    outputs = 'outputs: {name: "${{ steps.m.outputs.name }}", lease: "${{ steps.m.outputs.lease_file }}"}'
    others = f'  last: {{needs: test, if: "{condition}", runs-on: ubuntu-latest, steps: [{step}]}}'
    return one_job(provision(), settings=outputs, others=others)


def gate(condition, step="", test=""):
    step = ours("gate", 'needs: "${{ toJSON(needs) }}"', step)
    others = f'  gate: {{needs: test, if: "{condition}", steps: [{step}]}}'
    return one_job("{run: make}", settings=test, others=others)


def fork(step, settings="", on="pull_request_target", user=None):
    return one_job(step, user or root("upload: ."), settings=settings, on=on)


def call(inputs, more="", name="kwok.yml"):
    job = f"{{uses: o/steadyci/.github/workflows/{name}@v1, with: {{{inputs}}}, {more}}}"
    return f"on: push\npermissions: {{contents: read, issues: read}}\njobs:\n  kwok: {job}\n"


HEAD = '{uses: actions/checkout@v7, with: {ref: "${{ github.event.pull_request.head.sha }}"}}'
RUN_HEAD = HEAD.replace("pull_request.head.sha", "workflow_run.head_sha")
CHART = "chart: ./chart, hardware: eks/h100"
NO_CHECKOUT = ("error", "nothing checked them out")
FORK = ("error", "a fork's code", "the Brev key")
CASES = {
    "cleanup after each ending": (
        one_job(provision(), cleanup("success() || failure() || cancelled()")),
        None,
    ),
    "two cleanups that cover all": (one_job(provision(), cleanup("!success()"), cleanup("success()")), None),
    "cleanup that a cancel skips": (
        one_job(provision(), cleanup("always() && !cancelled()")),
        ("error", "no cleanup that runs after a cancel,"),
    ),
    "cleanup that a failed test skips": (
        one_job(provision(), "{id: t, run: make}", cleanup("always() && steps.t.outcome == 'success'")),
        ("error", "after a failure or a cancel"),
    ),
    "cleanup if the provision passed": (
        one_job(provision(), cleanup("always() && steps.m.outcome == 'success'")),
        None,
    ),
    "two cleanups of one of two machines": (
        one_job(provision(), provision("n"), cleanup(), cleanup()),
        ("error", "has no cleanup"),
    ),
    "a sweep as the cleanup": (
        one_job(
            provision(),
            ours("brev-cleanup", f'{KEY}, sweep: true, token: "${{{{ secrets.T }}}}"', "if: always()"),
        ),
        ("error", "has no cleanup"),
    ),
    "cleanup of a misspelt step": (
        one_job(provision("machine"), cleanup(source="steps.machin")),
        ("error", "the id machin", "'machine'?"),
    ),
    "cleanup in a later job": (cleanup_job("always()", cleanup("", "needs.test")), None),
    "later job that a cancel skips": (
        cleanup_job("!cancelled()", cleanup("", "needs.test")),
        ("error", "after a cancel"),
    ),
    "lease file in a later job": (
        cleanup_job(
            "always()", ours("brev-cleanup", f'{KEY}, lease-file: "${{{{ needs.test.outputs.lease }}}}"')
        ),
        ("error", "stays on the runner"),
    ),
    "limit on the root action's step": (
        one_job(root(more="timeout-minutes: 60")),
        ("error", "also ends the cleanup", "move timeout-minutes to the job"),
    ),
    "default timeout in a short job": (one_job(root(), settings="timeout-minutes: 60"), None),
    "timeout that fits": (one_job(root("timeout: 30m"), settings="timeout-minutes: 60"), None),
    "timeout above the job's": (
        one_job(root("timeout: 2h"), settings="timeout-minutes: 60"),
        ("error", "timeout (2 h)", "job's timeout-minutes (60)"),
    ),
    "timeout above the step's": (
        one_job(ours("retry", "run: make, timeout: 10m", "timeout-minutes: 5")),
        ("error", "step's timeout-minutes (5)"),
    ),
    "timeout above a hosted runner's": (
        one_job(ours("retry", "run: make, timeout: 8h"), settings="timeout-minutes: 600"),
        ("error", "a hosted runner"),
    ),
    "timeout above the default limit": (
        one_job(ours("retry", "run: make, timeout: 8h")).replace("ubuntu-latest", "own"),
        ("error", "default timeout-minutes (360)"),
    ),
    "limit that is an expression": (
        one_job(root("timeout: 2h"), settings='timeout-minutes: "${{ vars.M }}"'),
        None,
    ),
    "deadline above the job's": (
        one_job(root("deadline: 45m"), settings="timeout-minutes: 30"),
        ("warning", "deadline (45 min)"),
    ),
    "timeout above the machine's age": (
        one_job(
            provision(inputs="max-age: 1h"),
            ours(
                "brev-exec",
                f'{KEY}, run: make, timeout: 2h, lease-file: "${{{{ steps.m.outputs.lease_file }}}}"',
            ),
            cleanup(),
        ),
        ("error", "the machine's max-age (60 min)"),
    ),
    "upload first": (one_job(root("upload: .")), NO_CHECKOUT),
    "upload before the checkout": (one_job(root("upload: ."), CHECKOUT), NO_CHECKOUT),
    "upload after only tools": (
        one_job(
            "{uses: actions/setup-python@v6}",
            "{run: pip install uv && echo A=1 >>$GITHUB_ENV}",
            root("upload: ."),
        ),
        NO_CHECKOUT,
    ),
    "upload of an artifact": (one_job("{uses: actions/download-artifact@v8}", root("upload: dist")), None),
    "upload of what a script wrote": (one_job("{run: echo 1 >seed}", root("upload: seed")), None),
    "upload from outside the workspace": (one_job(root("upload: /etc/hosts")), None),
    "published chart": (one_job(ours("kwok-test", 'chart: "oci://r/c", hardware: eks/h100')), None),
    "unknown hardware": (
        one_job(CHECKOUT, ours("kwok-test", "chart: c, hardware: eks/h10")),
        ("error", "'eks/h10', which matches nothing"),
    ),
    "gate that a cancel skips": (gate("always() && !cancelled()"), ("error", "when the run is cancelled")),
    "gate that asks for a pass": (
        gate("always() && needs.test.result == 'success'"),
        ("error", "when a job fails"),
    ),
    "gate that asks for no failure": (
        gate("always() && !contains(needs.*.result, 'failure')"),
        ("error", "when a job fails"),
    ),
    "gate whose step is skipped": (
        gate("always()", "if: needs.test.result != 'failure'"),
        ("error", "when a job fails"),
    ),
    "gate after each ending": (gate("success() || failure() || cancelled()"), None),
    "the same behind a job that may be skipped": (
        gate("success() || failure() || cancelled()", test="if: vars.ON"),
        ("error", "when a job is skipped"),
    ),
    "gate for one event": (gate("always() && github.event_name == 'pull_request'"), None),
    "gate that cannot fail": (gate("always()", "continue-on-error: true"), ("error", "whatever its verdict")),
    "fork's head": (fork(HEAD), FORK),
    "fork's head, under pull_request": (fork(HEAD, on="pull_request"), None),
    "the base branch": (fork(CHECKOUT), None),
    "fork's head after its run": (fork(RUN_HEAD, on="workflow_run"), FORK),
    "the head of a push's run": (
        fork(RUN_HEAD, "if: github.event.workflow_run.event == 'push'", on="workflow_run"),
        None,
    ),
    "fork's code after a comment": (fork("{run: gh pr checkout 7}", on="issue_comment"), FORK),
    "fork's head through a variable": (
        fork('{run: git checkout "$SHA"}', 'env: {SHA: "${{ github.event.pull_request.head.sha }}"}'),
        FORK,
    ),
    "own branches only": (
        fork(HEAD, "if: github.event.pull_request.head.repo.full_name == github.repository"),
        None,
    ),
    "forks only": (fork(HEAD, "if: github.event.pull_request.head.repo.fork"), FORK),
    "fork's head after an approval": (fork(HEAD, "environment: gpu"), ("warning", "a fork's code")),
    "fork's chart": (fork(HEAD, user=ours("kwok-test", CHART)), ("error", "kwok-test needs no secret")),
    "call": (call(CHART), None),
    "call of no such workflow": (call(CHART, name="kwock.yml"), ("error", "'kwok.yml'?")),
    "call with an unknown input": (call(f"{CHART}, gpu_nodes: 1"), ("error", "'gpu-nodes'?")),
    "call with a bad value": (call(f"{CHART}, timeout: soon"), ("error", "expected a duration")),
    "call with a quoted boolean": (
        call(f"{CHART}, require-gpu-pod: 'false'"),
        ("error", "must be a boolean"),
    ),
    "call with an unknown secret": (
        call(CHART, 'secrets: {key: "${{ secrets.A }}"}'),
        ("error", "no secret key"),
    ),
    "call's unknown output": (
        call(CHART) + '  next: {needs: kwok, steps: [{run: "echo ${{ needs.kwok.outputs.verdit }}"}]}',
        ("error", "no output verdit", "'verdict'?"),
    ),
    "triage's permissions": (
        one_job(ours("triage", "since: 7d")),
        ("error", "`actions: read`, `checks: read`"),
    ),
    "retry's bad value": (
        one_job(ours("retry", "run: make, retry-on: all")),
        ("error", "outage or timeout or any"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_mistake_is_found_and_its_right_form_is_not(workspace, case):
    text, expected = CASES[case]
    workspace.write("ci.yml", text)
    workspace.write("sweep.yml", SWEEP)
    workspace.expect(expected)


def test_a_broken_rules_file_is_found_where_a_step_reads_it(workspace):
    workspace.write("ci.yml", one_job(CHECKOUT, ours("retry", "run: make")))
    workspace.write(".github/steadyci-rules.yml", "version: 9")
    workspace.expect(("error", "version is 9, and this steadyci reads 1"))


def test_the_inputs_in_a_composite_action_are_checked_and_its_caller_is_trusted(workspace):
    action = ".github/actions/gpu/action.yml"
    workspace.write(action, f"runs: {{using: composite, steps: [{root('upload: .')}]}}")
    workspace.expect(None)
    workspace.write(action, f"runs: {{using: composite, steps: [{root('uplod: .')}]}}")
    workspace.expect(("error", "'upload'?"))


def test_the_root_action_alone_gets_a_sweep_as_advice_that_can_be_pasted(workspace):
    workspace.write("ci.yml", one_job(root()))
    workspace.expect(None)
    (suggestion,) = workspace.suggestions("sweep")
    workspace.write("sweep.yml", suggestion["paste"])
    workspace.expect(None)
    assert workspace.suggestions("sweep") == []
