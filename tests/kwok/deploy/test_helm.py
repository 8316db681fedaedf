"""Charts under either Helm: layers of values, definitions, unknown fields, versions and secrets."""

import base64
import shutil
import subprocess
from pathlib import Path

import pytest

from steadyci.core.clock import Clock
from steadyci.kwok.deploy.command import ProgramStep
from steadyci.kwok.deploy.helm import install
from steadyci.kwok.kube.objects import DEFINITIONS, condition
from steadyci.kwok.run import case
from tests.support import needs
from tests.support.cloud_scenarios import server
from tests.support.cluster import control_plane_programs, pod, results, thing, workload, write
from tests.support.scenarios import chart, hook
from tests.support.workloads import asking, definition

WORD, DIGITS = "correct-horse-battery", "80417256391"
QUEUE = thing("Queue", "default", "example.com/v1")
SELF_DELETING = {"helm.sh/hook-delete-policy": "hook-succeeded"}
# Each values file holds the objects of its case.
ANY = '{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}\n{{ tpl (.Values.text | default "") . }}\n'


@pytest.fixture(autouse=True)
def ready(job):
    control_plane_programs()
    needs.program("helm")
    job.clock = Clock()


def reasons():
    found = results("kwok-results").values()
    return {each["recipe"].partition(":")[2].partition(".")[0]: each for each in found}


PASSWORD_POD = """{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [
  {name: a, image: a, env: [{name: DB_PASSWORD, value: {{ print 7391 5528 | nospace }} }]}]}}"""
CURE = "add `assume: client-side-apply`"
POLICY = thing("Policy", "main", "example.com/v1", spec={"profile": None})


def typed_definition():
    """Kubernetes stores no `nullable: false`, so applying this one again would conflict with its maker."""
    item = definition(POLICY)
    spec = {"type": "object", "properties": {"profile": {"type": "string", "nullable": False}}}
    item["spec"]["versions"][0]["schema"] = {
        "openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}
    }
    return item


@pytest.mark.parametrize("way", ["helm-3", "helm-4", "client-side-apply"])
def test_a_chart_is_judged_as_its_helm_applies_it(job, subtests, monkeypatch, way):
    if way == "helm-3":
        job.env["PATH"] = f"{needs.installed('helm-3/bin')}:{job.env['PATH']}"
    monkeypatch.setattr(case, "RUN_SETTLE_FACTOR", 2)
    chart("app", ANY)
    write("app/crds/policy.yaml", typed_definition())
    is_server_side = way == "helm-4"
    about_twice = {
        "helm-3": ("ok", "has the variable A twice"),
        "helm-4": ("failed", CURE),
        "client-side-apply": ("ok", "1 pod bound"),
    }
    swallowed = "# A comment.{{- if true -}}\napiVersion: v1\nkind: KIND\nmetadata: {name: lost}\n{{- end }}"
    settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {part: a, part: b}"
    twice = asking({"nvidia.com/gpu": 1}, env=[{"name": "A", "value": "1"}, {"name": "A", "value": "2"}])
    secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  word: "
    encoded = thing("Secret", "login", data={"word": base64.b64encode(WORD.encode()).decode()})
    wide = workload("Job", "warm-up", 8, parallelism=5, completions=5)
    cases = {
        "field": (
            {"objects": [server(nodeSelecter={"a": "b"})]},
            "failed",
            "field spec.template.spec.nodeSelecter",
        ),
        "hook-field": (
            {"objects": [server(), hook(pod(nodeSelecter={"a": "b"}), "pre-install", **SELF_DELETING)]},
            "failed",
            "Pod pod has the unknown field spec.nodeSelecter",
        ),
        "twice": ({"objects": [server(**twice)]}, *about_twice[way]),
        "null": ({"objects": [server(), POLICY]}, *(("failed", CURE) if is_server_side else ("ok", "1 pod"))),
        "swallowed": (
            {"text": swallowed.replace("KIND", "Secret")},
            "failed",
            "app/templates/all.yaml gives Secret lost no apiVersion",
        ),
        "swallowed-group": (
            {"text": swallowed.replace("KIND", "Ingress")},
            "failed",
            "app/templates/all.yaml gives Ingress lost no apiVersion",
        ),
        "key-twice": ({"objects": [server()], "text": f"---\n{settings}"}, "ok", "writes the key part twice"),
        "digits": (
            {"objects": [server()], "text": secret + DIGITS},
            "failed",
            "expected string" if is_server_side else "cannot unmarshal number",
        ),
        "digits-in-variable": (
            {"text": PASSWORD_POD},
            "failed",
            "expected string" if is_server_side else "cannot unmarshal number",
        ),
        "selector": ({"objects": [encoded, server(nodeSelector={"a": WORD})]}, "failed", "a=***"),
        "invalid": (
            {"objects": [encoded, server(nodeSelector={"a": f"{WORD}!"})]},
            "failed",
            'Invalid value: "***!"',
        ),
        "anchor": (
            {"password": "*tr0ub4dor", "text": secret + "{{ .Values.password }}"},
            "failed",
            "anchor '***'",
        ),
        "wide-hook": (
            {"objects": [server(0), hook(wide, "pre-install", **SELF_DELETING)]},
            "failed",
            "warm-up has 4 of 5 pods",
        ),
        "ended-hook": (
            {"objects": [server(8, 4), hook(workload("Job", "warm-up", 8), "pre-install")]},
            "ok",
            "5 pods",
        ),
        "long": (
            {"text": '{{ fail (print "First. " (repeat 400 "filler ") "The cause.") }}'},
            "failed",
            "filler The cause.",
        ),
    }
    for name, (values, *_) in cases.items():
        write(f"cases/{name}.yaml", values)
    assume = way if way == "client-side-apply" else ""
    run = job("kwok-test", chart="app", values="cases", hardware="eks/h100", settle=0.5, assume=assume)
    assert bool(reasons()["twice"].get("doubts")) == (way == "helm-3")
    assert CURE not in reasons()["field"]["reason"]
    for name, (_, verdict, said) in cases.items():
        with subtests.test(name):
            assert reasons()[name]["verdict"] == verdict and said in str(reasons()[name]), reasons()[name]
    assert (
        "First. filler" in reasons()["long"]["reason"]
        and " filler ... filler " in reasons()["long"]["reason"]
    )
    saved = [path.read_text() for path in Path("kwok-results").rglob("*") if path.is_file()]
    shown = "".join([run.log, run.summary, str(run.outputs), *saved])
    assert run.code == 1 and [each for each in (WORD, DIGITS, "tr0ub4dor", "73915528") if each in shown] == []


def test_a_script_and_manifests_show_no_secret_either(job):
    chart(
        "app", f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData: {{word: 0{DIGITS[1:7]}}}\n"
    )
    write("app.yaml", thing("Secret", "login", stringData={"word": WORD}), server(nodeSelector={"a": WORD}))
    run = job("kwok-test", hardware="eks/l4", run="helm install app ./app --rollback-on-failure")
    assert run.code == 1 and "Value:***}" in run.reason and str(int(DIGITS[1:7], 8)) not in run.log
    run = job("kwok-test", hardware="eks/l4", manifests="app.yaml", settle=0.3)
    assert run.code == 1 and "a=***" in run.reason and WORD not in run.log + run.summary


def test_values_lie_in_layers_and_an_archive_brings_its_cases(job):
    wanted = '{"a":1,"b":2,"c":3,"d":"eks"}'
    text = "{{ if ne (toJson .Values.v) `" + wanted + "` }}{{ fail (toJson .Values.v) }}{{ end }}\n"
    chart("app", text, server())
    write("first, old.yaml", "")
    write("1.yaml", {"v": {"a": 1, "b": 1, "c": 1, "d": 1}})
    write("eks.yaml", {"v": {"b": 2, "c": 2, "d": 2}})
    write("app/ci/right-values.yaml", {"v": {"c": 3, "d": 3}})
    write("app/ci/wrong-values.yaml", {"v": {"c": 4}})
    subprocess.run(["helm", "package", "app"], check=True, capture_output=True)
    shutil.rmtree("app")
    inputs = {"chart": "app-1.0.0.tgz", "hardware": "eks/l4", "base_values": "1.yaml, first*, {service}.yaml"}
    run = job("kwok-test", set="\n v.d=x\r\nv.d={service}\n", **inputs)
    assert (run.value("passed"), run.value("failed")) == (
        ["eks/l4:right-values.yaml"],
        ["eks/l4:wrong-values.yaml"],
    )
    planned = [each["recipe"] for each in job("kwok-classify", **inputs).value("tier1_pairs")]
    assert planned == [*run.value("passed"), *run.value("failed")]


def test_definitions_are_established_first_but_not_a_dependencys_that_is_off(job, monkeypatch):
    established, deploy = [], ProgramStep.deploy

    def look_first(command, target):
        for each in target.cluster.api.items(DEFINITIONS):
            established.append(condition(each, "Established").get("status") == "True")
        deploy(command, target)

    monkeypatch.setattr(ProgramStep, "deploy", look_first)
    chart("app", server(), QUEUE)
    write(
        "app/Chart.yaml",
        {
            "apiVersion": "v2",
            "name": "app",
            "version": "1.0.0",
            "dependencies": [{"name": "crds", "condition": "crds.enabled", "version": "1.0.0"}],
        },
    )
    write("app/charts/crds/Chart.yaml", {"apiVersion": "v2", "name": "crds", "version": "1.0.0"})
    write("app/charts/crds/crds/all.yaml", definition(QUEUE))
    write("cases/on.yaml", {"crds": {"enabled": True}})
    write("cases/off.yaml", {"crds": {"enabled": False}})
    run = job("kwok-test", chart="app", values="cases", hardware="eks/l4")
    assert [(doubt["case"], doubt["object"]) for doubt in run.value("doubts")] == [
        ("eks/l4:off.yaml", f"Kind/{QUEUE['kind']}")
    ]
    assert established == [True, True]  # Each was there before Helm could race with it.


@pytest.mark.parametrize(
    ("wanted", "hardware", "failed", "said"),
    [
        (
            ">= 1.28.0",
            "aks/t4, eks/t4, gke/t4",
            ["eks/t4", "gke/t4"],
            "End each version in the chart's kubeVersion with -0",
        ),
        (">=1.99.0-0 <1.100.0-0", "eks/t4", ["eks/t4"], "That is steadyci's limit and not the cloud's"),
    ],
)
def test_a_kube_version_is_judged_as_the_cloud_reports_its_own(job, wanted, hardware, failed, said):
    chart("app", server())
    write("app/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0", "kubeVersion": wanted})
    run = job("kwok-test", chart="app", hardware=hardware)
    assert (run.code, run.value("failed")) == (1, failed) and said in run.reason


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"chart": "app", "set": f"a=1\n{WORD}"}, "Line 2 of the input set is not `key=value`."),
        (
            {"chart": "app", "base_values": "absent.yaml"},
            "Input base-values names 'absent.yaml', which matches no",
        ),
        ({"chart": "app", "before": "absent"}, "Input before names 'absent', which does not exist."),
        ({"chart": "app/Chart.yaml.tgz"}, "This is no chart archive, or it is damaged."),
        ({"run": "true", "set": "a=1"}, "Input set is for a chart."),
    ],
)
def test_bad_input(job, inputs, said):
    chart("app", server())
    write("app/Chart.yaml.tgz", "text")
    run = job("kwok-test", hardware="eks/l4", **inputs)
    assert run.code == 1 and said in run.reason and WORD not in run.log


@pytest.mark.parametrize(
    ("namespace", "more", "code", "said"),
    [
        ("team", "", 0, "1 case passed."),
        ("default", "", 0, "1 case passed."),
        ("Team_A", "", 1, 'The chart\'s namespace cannot be made: Namespace "Team_A" is invalid'),
        (
            "team",
            "{apiVersion: v1, kind: Namespace, metadata: {name: team}}",
            1,
            '"team" in namespace "" exists',
        ),
    ],
    ids=["new", "present", "misnamed", "also in the chart"],
)
def test_a_chart_gets_its_namespace_as_from_helm(job, namespace, more, code, said):
    write("chart/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    write("chart/templates/pod.yaml", pod(gpus=1))
    Path("chart/templates/more.yaml").write_text(more)
    result = job("kwok-test", chart="chart", namespace=namespace, hardware="eks/h100")
    assert result.code == code and said in result.reason, result.log


def test_helm_never_waits_for_us_to_finish_its_hook(job, monkeypatch):
    monkeypatch.setattr(install, "_PATIENCE", 3600)
    migrate = workload("Job", "migrate")
    migrate["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    write("chart/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    write("chart/templates/all.yaml", migrate, pod(gpus=1))
    result = job("kwok-test", chart="chart", hardware="eks/h100", timeout=30)
    assert (result.code, result.reason) == (0, "1 case passed."), result.log


@pytest.mark.parametrize("env", [{}, {"HELM_DRIVER": "configmap"}])
def test_a_chart_with_an_unknown_field_fails_in_a_hook_too(job, env):
    misspelt = pod("misspelt", nodeSelecter={"a": "b"})
    misspelt["metadata"]["annotations"] = {"KIND": "pre-install"}
    write("chart/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    text = write("chart/templates/pods.yaml", misspelt, pod(gpus=1))
    with open(text, "r+") as file:
        filled = file.read().replace("KIND", "{{ .Values.annotation }}")
        file.seek(0)
        file.write(filled)
    write("chart/values.yaml", {"annotation": "note"})
    write("chart/ci/hook-values.yaml", {"annotation": "helm.sh/hook"})
    write("chart/ci/plain-values.yaml", {"annotation": "note"})
    result = job("kwok-test", chart="chart", hardware="eks/h100", env=env)
    assert (result.code, len(result.value("failed"))) == (1, 2), result.log
    assert all("nodeSelecter" in each["reason"] for each in results("kwok-results").values())
