"""What doctor sees in a repository that does not use steadyci, and whether its lines can be pasted."""

import json
import subprocess
from glob import glob

import pytest
import yaml

from steadyci.doctor import retry_loops
from tests.support import needs

CI = """\
on: push
permissions: {contents: read}
jobs:
  test:
    RUNNER
    steps:
      - uses: actions/checkout@v7
      - run: make
"""
LOOPS = {
    "for i in 1 2 3; do pip install x && break; sleep 5; done": "pip install x",
    "for i in {1..5}; do\n  cd a && make && s=0 && break\n  sleep 5\ndone": "cd a && make",
    "for n in $(seq 3)\ndo\n  if get \\\n      x; then\n    echo ok\n    exit 0\n  fi\ndone": "get \\\n  x",
    "until npm ci; do\n  tries=$((tries + 1))\n  [ $tries -lt 3 ] || exit 1\ndone": "npm ci",
    "while [ $attempt -lt 3 ]; do\n  git push && break\ndone": "git push",
    "while read -r f; do\n  for attempt in 1 2; do\n    get $f && break\n  done\ndone": "get $f",
    "apt-get update || (sleep 9 && apt-get update)": "apt-get update",
    "make || make": "make",
    "for i in 1 2 3; do\n  git push && break\n  git pull --rebase\ndone": None,
    "make || make clean": None,
    "# for i in 1 2 3; do make && break; done": None,
    "for i in 1 2 3; do ./shard $i; done": None,
    "for mirror in a b; do curl $mirror && break; done": None,
    "for i in $(seq 60); do curl -f localhost:80 && break; sleep 1; done": None,
    "for i in $(seq 60); do\n  if kubectl get pod x; then break; fi\ndone": None,
    "for i in $(seq 60); do\n  ./check && break\n  echo Waiting\ndone": None,
    "until pg_isready; do echo retrying; done": None,
    "for attempt in range(3):\n    if run(): break": None,
}


@pytest.mark.parametrize("script", LOOPS)
def test_a_retry_is_told_from_a_wait_and_from_other_loops(script):
    assert [command for _, command in retry_loops.find(script)] == list(filter(None, [LOOPS[script]]))


@pytest.mark.parametrize(
    ("runner", "is_gpu"),
    [
        ("runs-on: linux-amd64-gpu-h100-latest-1", True),
        ("runs-on: [self-hosted, A100]", True),
        ("runs-on: {group: aws-g6-4xlarge-plus}", True),
        ("runs-on: own\n    container: {image: x, options: --gpus all}", True),
        ("runs-on: ${{ matrix.on.label }}\n    strategy: {matrix: {'on': [{label: l4}]}}", True),
        ("runs-on: ubuntu-latest", False),
        ("runs-on: [self-hosted, windows, gpu]", False),
        ("runs-on: linux.rocm.gpu", False),
        ("runs-on: [t4g.large, no-gpu, rhel4]", False),
        ("runs-on: ${{ inputs.gpu }}", False),
    ],
)
def test_a_gpu_job_is_known_by_its_runner(workspace, runner, is_gpu):
    workspace.write("ci.yml", CI.replace("RUNNER", runner))
    assert [each["line"] for each in workspace.suggestions("gpu-job")] == ([4] if is_gpu else [])


def test_only_the_gpu_legs_of_a_matrix_are_checked(workspace):
    runner = "runs-on: ${{ matrix.os }}\n    strategy: {matrix: {os: [cpu], include: [{os: gpu-t4}]}}"
    workspace.write("ci.yml", CI.replace("RUNNER", runner))
    (found,) = workspace.suggestions("gpu-job")
    assert yaml.safe_load(found["paste"])[0]["if"] == """contains(fromJSON('["gpu-t4"]'), matrix.os)"""


def steps(*scripts, runner="self-hosted"):
    return CI.replace("RUNNER", f"runs-on: {runner}").replace("- run: make", "\n      ".join(scripts))


@pytest.mark.parametrize(
    ("workflow", "is_gpu"),
    [
        (steps("- run: CUDA_VISIBLE_DEVICES=0 vllm serve m"), True),
        (steps("- run: CUDA_VISIBLE_DEVICES=-1 pytest"), False),
        (steps("- {if: matrix.gpu, run: nvidia-smi}"), False),
        (steps("- run: minikube start && helm install a . -f ci/gpu.yaml"), True),
        (steps("- run: minikube start && helm install a . -f ci/cpu.yaml"), False),
        (steps("- run: aws eks update-kubeconfig && helm install a . -f ci/gpu.yaml"), False),
        (steps("- uses: docker/build-push-action@v7", runner="gpu"), False),
        (steps("- run: docker build -t a:latest .", runner="gpu"), False),
        (steps("- run: docker build -t a .", "- run: pytest", runner="gpu"), True),
        ("on: push\njobs:\n  a: {uses: o/r/.github/workflows/job.yml@main, with: {runner: gpu}}", False),
    ],
)
def test_a_check_is_suggested_only_where_the_job_uses_a_gpu_and_can_take_a_step(workspace, workflow, is_gpu):
    workspace.write("ci/gpu.yaml", "model: {}\nrequestGPU: 1\n")
    workspace.write("ci/cpu.yaml", "requestGPU: 0\n")
    workspace.write("ci.yml", workflow)
    assert len(workspace.suggestions("gpu-job")) == is_gpu


def test_the_check_goes_after_the_step_that_installs_the_driver(workspace):
    workspace.write("ci.yml", steps("- uses: o/r/.github/actions/setup-nvidia@v1", runner="gpu"))
    assert "after the step that installs the driver" in workspace.suggestions("gpu-job")[0]["advice"]


def actionlint():
    done = subprocess.run(
        [needs.program("actionlint"), "-shellcheck=", *glob(".github/workflows/*")], capture_output=True
    )
    return done.returncode, done.stdout.decode()


def test_a_matrix_that_another_job_works_out_is_checked_on_its_gpu_legs(workspace):
    text = """\
on: push
jobs:
  plan:
    runs-on: ubuntu-latest
    outputs: {legs: "${{ steps.a.outputs.legs }}"}
    steps:
      - id: a
        run: |
          jq -n '{runner: ["self-hosted", "cpu"]}, {runner: ["self-hosted", "gpu"]}'
  test:
    needs: plan
    runs-on: ${{ matrix.runner }}
    strategy: {matrix: "${{ fromJSON(needs.plan.outputs.legs) }}"}
    steps:
      - run: make
"""
    workspace.write("ci.yml", text)
    (found,) = workspace.suggestions("gpu-job")
    assert yaml.safe_load(found["paste"])[0]["if"] == """contains(toJSON(matrix.runner), '"gpu"')"""
    workspace.write("ci.yml", text + found["paste"])
    assert actionlint() == (0, "")


def test_a_workflow_of_our_own_is_checked_when_a_caller_gives_it_a_gpu(workspace):
    called = steps("- run: make", runner="${{ inputs.on }}")
    workspace.write("job.yml", called.replace("push", "{workflow_call: {inputs: {'on': {default: small}}}}"))
    call = "{uses: ./.github/workflows/job.yml"
    workspace.write("ci.yml", f"on: push\njobs:\n  a: {call}, with: {{'on': h100}}}}\n  b: {call}}}")
    (found,) = workspace.suggestions("gpu-job")
    assert found["file"] == ".github/workflows/job.yml"
    assert yaml.safe_load(found["paste"])[0]["if"] == """contains(fromJSON('["h100"]'), inputs.on)"""


@pytest.mark.parametrize(
    "step",
    [
        "- run: for i in 1 2 3; do terraform destroy && break; done",
        "- {name: Tear down, run: 'for i in 1 2 3; do ./end && break; done'}",
        "- {if: always(), run: 'for i in 1 2 3; do ./end && break; done'}",
        "- {uses: nick-fields/retry@v3, with: {command: eksctl delete cluster}}",
    ],
)
def test_a_teardown_keeps_its_loop(workspace, step):
    workspace.write("ci.yml", steps(step, "- run: for i in 1 2 3; do ./get && break; done"))
    (found,) = workspace.suggestions("retry")
    assert found["what"] == "A retry of `./get`" and "Today any failure is repeated." in found["advice"]


def test_a_retry_action_keeps_its_timeout_and_its_cleanup(workspace):
    inputs = "{command: get, timeout_minutes: 5, on_retry_command: rm x}"
    workspace.write("ci.yml", steps(f"- {{uses: nick-fields/retry@v3, with: {inputs}}}"))
    (step,) = yaml.safe_load(workspace.suggestions("retry")[0]["paste"])
    assert step["with"] == {"run": "get", "timeout": "5m", "retry-on": "outage, timeout", "between": "rm x"}


def chart(workspace, folder, kind="Deployment", more=""):
    workspace.write(f"{folder}/Chart.yaml", f"name: {folder.rpartition('/')[2]}\n{more}")
    workspace.write(f"{folder}/templates/a.yaml", f"kind: {kind}\n")


def test_the_charts_that_can_be_scheduled_share_a_workflow_that_is_ready_to_use(workspace):
    for folder in ("deploy/app", "deploy/gpu", "deploy/app/charts/sub", "vendor/theirs"):
        chart(workspace, folder)
    chart(workspace, "deploy/library", more="type: library")
    chart(workspace, "deploy/crds", kind="CustomResourceDefinition")
    chart(workspace, "deploy/unfinished", more="version: {{ .Version }}")
    workspace.write("deploy/app/values.yaml", "limits:\n  # nvidia.com/gpu: 1\n")
    workspace.write("deploy/gpu/values.yaml", "limits:\n  nvidia.com/gpu: 1\n")
    app, gpu = workspace.suggestions("chart")
    assert (app["file"], gpu["what"]) == ("deploy/app/Chart.yaml", "The chart gpu, which asks for GPUs")
    steps = [step["with"] for step in yaml.safe_load(app["paste"])["jobs"]["charts"]["steps"][1:]]
    assert [(each["chart"], each.get("require-gpu-pod")) for each in steps] == [
        ("deploy/app", False),
        ("deploy/gpu", None),
    ]
    workspace.write("charts.yml", app["paste"])
    workspace.expect(None)
    assert workspace.suggestions("chart") == []


def test_a_retry_step_keeps_the_command_as_it_was_and_repeats_no_written_value(workspace, job):
    steps = """\
      - if: vars.ON
        working-directory: app
        env: {A: "${{ vars.A }}", PASSWORD: hunter2}
        run: |
          set -x
          for i in 1 2 3; do
            pip install "x: #1" && break
          done
      - {uses: nick-fields/retry@v3, with: {command: "npm ci\\nnpm test"}}
"""
    workspace.write("ci.yml", CI.replace("RUNNER", "runs-on: ubuntu-latest") + steps)
    loop, action = workspace.suggestions("retry")
    assert (loop["line"], action["line"]) == (14, 17)
    assert yaml.safe_load(loop["paste"]) == [
        {
            "if": "vars.ON",
            "env": {"A": "${{ vars.A }}"},
            "uses": "OWNER/steadyci/actions/retry@v1",
            "with": {"run": 'pip install "x: #1"', "working-directory": "app"},
        }
    ]
    assert yaml.safe_load(action["paste"])[0]["with"] == {"run": "npm ci\nnpm test\n"}
    result = job("doctor", terminal=True)
    assert result.code == 0 and loop["paste"] in result.stdout and "ci.yml:14: A retry of" in result.stdout
    assert "Copy PASSWORD" in result.stdout and not result.printed("hunter2")

    workspace.write(
        "ci.yml", CI.replace("RUNNER", "runs-on: ubuntu-latest") + loop["paste"] + action["paste"]
    )
    workspace.expect(None)
    assert actionlint() == (0, "")


def test_the_output_grows_in_line_with_the_charts(workspace):
    sizes = []
    for count in (10, 100):
        for number in range(count):
            chart(workspace, f"charts-{number:03}/app")
        sizes.append(len(json.dumps(workspace.suggestions("chart"))))
    assert sizes[1] < 11 * sizes[0]


POOLS = """\
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod, region: us-east-1}
managedNodeGroups: [{name: gpu, instanceType: g5.xlarge}]
"""


@pytest.fixture
def deploys(workspace):
    chart(workspace, "deploy/app")
    workspace.write("k8s/base/kustomization.yaml", "resources: [app.yaml]")
    workspace.write("k8s/base/app.yaml", "kind: Deployment\nlimits:\n  nvidia.com/gpu: 1\n")
    workspace.write("k8s/prod/kustomization.yaml", "resources: [../base]")
    workspace.write("k8s/part/kustomization.yaml", "kind: Component\nresources: [../base]")
    workspace.write("k8s/roles/kustomization.yaml", "resources: [role.yaml]")
    workspace.write("k8s/roles/role.yaml", "kind: Role")
    workspace.write("infra/prod.yaml", POOLS)
    workspace.write("infra/cpu.yaml", POOLS.replace("g5.xlarge", "m5.large"))
    workspace.write("infra/template.yaml", POOLS.replace("g5.xlarge", "$TYPE"))
    workspace.write("ci.yml", steps("- run: helm upgrade app deploy/app", runner="ubuntu-latest"))
    return workspace


def test_overlays_cluster_files_and_upgrades_are_suggested_until_they_are_used(deploys, job):
    found = {each["kind"]: each for each in job("doctor").value("suggestions")}
    assert [(kind, each["file"]) for kind, each in found.items()] == [
        ("chart", "deploy/app/Chart.yaml"),
        ("cluster", "infra/prod.yaml"),
        ("upgrade", ".github/workflows/ci.yml"),
        ("overlay", "k8s/prod/kustomization.yaml"),
    ]
    assert len(job("doctor").value("suggestions")) == 4
    hardware = "          hardware: eks/h100, gke/h100, aks/h100\n"
    lines = found["cluster"]["paste"] + found["upgrade"]["paste"]
    deploys.write("charts.yml", found["chart"]["paste"].replace(hardware, lines))
    deploys.write("overlays.yml", found["overlay"]["paste"])
    result = job("doctor")
    assert (result.value("findings"), result.value("suggestions"), actionlint()) == ([], [], (0, ""))
    assert "Cluster in infra/prod.yaml  1 pool" in result.log


def test_a_terminal_leads_with_three_suggestions_and_names_the_rest(deploys, job):
    text = job("doctor", terminal=True).stdout
    assert text.startswith("\nWhere steadyci can help") and "etcd" not in text and "BREV" not in text
    assert "Add --all to see the lines for 1 more suggestion\nk8s/prod/kustomization.yaml: " in text
    assert "manifests: k8s/prod" not in text
    assert "manifests: k8s/prod" in job("doctor", "--all", terminal=True).stdout


@pytest.mark.parametrize(
    ("file", "text", "problem"),
    [
        ("infra/prod.yaml", POOLS.replace("g5.xlarge", "g5.xlrage"), "g5.xlrage"),
        (".github/steadyci-kinds.yml", "workloads: []", "version must be 1"),
    ],
)
def test_a_broken_cluster_or_kinds_file_is_an_error(deploys, file, text, problem):
    step = "- {uses: o/steadyci/actions/kwok-test@v1, with: {chart: deploy/app, cluster: infra/prod.yaml}}"
    deploys.write("ci.yml", steps(step, runner="ubuntu-latest"))
    deploys.write(file, text)
    deploys.expect(("error", problem))


def test_a_cluster_file_that_many_workflows_name_is_read_once(deploys, job):
    step = "- {uses: o/steadyci/actions/kwok-test@v1, with: {chart: deploy/app, cluster: infra/prod.yaml}}"
    for number in range(3):
        deploys.write(f"ci-{number}.yml", steps(step, runner="ubuntu-latest"))
    assert job("doctor").log.count("Cluster in infra/prod.yaml") == 1


PICKED = """\
on: pull_request
jobs:
  pick:
    runs-on: ubuntu-latest
    outputs:
      either: ${{ vars.A == 'gpu' && 'big-gpu' || 'ubuntu-latest' }}
      written: ${{ steps.a.outputs.label }}
      plain: ${{ vars.A == 'gpu' && 'large' || 'small' }}
    steps: [{id: a, run: 'echo "label=l4-runner" >> "$GITHUB_OUTPUT"'}]
  JOB:
    needs: pick
    runs-on: LABEL
    steps:
      - run: make
"""


@pytest.mark.parametrize(
    ("job_id", "label", "conditions"),
    [
        ("test", "needs.pick.outputs.either", ["""contains(fromJSON('["big-gpu"]'), LABEL)"""]),
        ("test", "needs.pick.outputs.written", [None]),
        ("test", "(vars.A || vars.B) && 'h100' || 'cpu'", ["""contains(fromJSON('["h100"]'), LABEL)"""]),
        ("test", "needs.pick.outputs.plain", []),
        ("cleanup", "needs.pick.outputs.written", []),
    ],
)
def test_a_label_that_is_worked_out_is_followed(workspace, job_id, label, conditions):
    text = PICKED.replace("JOB", job_id).replace("LABEL", f"${{{{ {label} }}}}")
    workspace.write("ci.yml", text)
    pastes = [found["paste"] for found in workspace.suggestions("gpu-job")]
    expected = [condition and condition.replace("LABEL", label) for condition in conditions]
    assert [yaml.safe_load(paste)[0].get("if") for paste in pastes] == expected
    workspace.write("ci.yml", text + "".join(pastes))
    assert actionlint() == (0, "")


def test_a_job_whose_own_action_reads_gpu_from_the_label_is_checked_on_such_labels(workspace):
    script = 'if [[ $RUNNER = *-gpu-* ]]; then flags="--gpus all"; fi'
    workspace.write(".github/actions/run/action.yml", f"runs: {{steps: [{{run: '{script}'}}]}}")
    workspace.write(
        "ci.yml", steps("- uses: ./.github/actions/run", runner="${{ vars.ON || 'ubuntu-latest' }}")
    )
    (found,) = workspace.suggestions("gpu-job")
    assert yaml.safe_load(found["paste"])[0]["if"] == "contains(vars.ON || 'ubuntu-latest', 'gpu')"


TESTS = """\
name: C++ tests
on: pull_request
permissions: {}
jobs:
  build: {runs-on: ubuntu-latest, steps: [run: make]}
  docs: {if: vars.DOCS, runs-on: ubuntu-latest, steps: [run: make]}
  test: {needs: build, runs-on: [self-hosted, gpu], steps: [run: make]}
"""
SUMMARY = (
    "  all: {if: always(), needs: test, runs-on: ubuntu-latest, steps: [uses: re-actors/alls-green@v1]}\n"
)


def test_a_gate_is_suggested_where_a_skip_would_pass(workspace):
    workspace.write("ci.yml", TESTS)
    (found,) = workspace.suggestions("gate")
    (step,) = yaml.safe_load(found["paste"])["gate"]["steps"]
    assert step["with"]["allowed-skips"] == "docs"
    workspace.write("ci.yml", TESTS + found["paste"])
    workspace.expect(None)
    for text in (TESTS + found["paste"], TESTS + SUMMARY, TESTS.replace("pull_request", "push")):
        workspace.write("ci.yml", text)
        assert workspace.suggestions("gate") == []


def test_a_rescue_is_suggested_for_gpu_jobs_and_then_its_explanation(workspace):
    workspace.write("lint.yml", steps("- run: make", runner="ubuntu-latest"))
    assert workspace.suggestions("rescue") == []
    workspace.write("ci.yml", TESTS + SUMMARY)
    (found,) = workspace.suggestions("rescue")
    inputs = yaml.safe_load(found["paste"])["jobs"]["rescue"]["with"]
    assert inputs == {"workflows": "ci.yml", "triage": True, "explain": True, "summary-jobs": "all"}
    workspace.write("rescue.yml", found["paste"])
    workspace.expect(None)
    assert workspace.suggestions("rescue") + workspace.suggestions("explain") == []

    workspace.write("rescue.yml", found["paste"].replace("      explain: true\n", ""))
    (explanation,) = workspace.suggestions("explain")
    assert explanation["paste"] == "      explain: true\n"


def test_the_rescue_of_a_workflow_that_runs_on_pushes_opens_issues(workspace):
    workspace.write("ci.yml", TESTS.replace("pull_request", "push"))
    (found,) = workspace.suggestions("rescue")
    assert yaml.safe_load(found["paste"])["jobs"]["rescue"]["with"]["open-issue"] is True
    workspace.write("rescue.yml", found["paste"])
    workspace.expect(None)
