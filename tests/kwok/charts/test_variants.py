"""A chart's variants, with the real Helm, a real API server and real git."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from steadyci.core.clock import Clock
from steadyci.kwok.charts import examination
from steadyci.kwok.charts.trying import helm_runs
from tests.support import needs
from tests.support.charts import behind, deployment, write_chart
from tests.support.cluster import control_plane_programs, results, write
from tests.support.git import commit

PROBE = "{{- with .Values.livenessProbe }}\nlivenessProbe:\n  {{- toYaml . | nindent 10 }}\n{{- end }}"
OLD_BUDGET = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: web}"
PASSWORD, EXAMPLES_PASSWORD = "correct-horse-battery", "staple-in-an-example"


def config_map(name, data):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  {data}"


def service(spec):
    return f"apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec: {spec}"


def definition(**properties):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "example.com", "scope": "Namespaced", "versions": [version]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "tuners.example.com"},
        "spec": {**spec, "names": {"kind": "Tuner", "plural": "tuners"}},
    }


def tuner(spec):
    return f"apiVersion: example.com/v1\nkind: Tuner\nmetadata: {{name: web}}\nspec:\n  {spec}"


@pytest.fixture
def run(job):
    needs.program("helm")
    control_plane_programs()
    job.clock = Clock()

    def run(**inputs):
        given = {"chart": "chart", "hardware": "eks/l4", "require_gpu_pod": False, "retry_delays": "0"}
        return job("kwok-test", **given | inputs)

    return run


@pytest.fixture
def propose(job):
    """Call it once the base is written. What is written afterwards is the pull request."""

    def propose():
        Path(".gitignore").write_text("kwok-results\n")
        base = commit(".")
        job.event("pull_request", {"pull_request": {"base": {"sha": base}, "head": {"sha": base}}})

    return propose


def doubts(result):
    return {doubt["object"]: doubt["reason"] for doubt in result.value("doubts")}


def errors(result):
    return [annotation.message for annotation in result.annotations("error")]


def test_each_kind_of_fault_is_found_shrunk_and_the_same_twice(run):
    switches = ["old", "text", "twice", "nil", "port", "mount", "secret", "first", "second", "idle"]
    container = PROBE + behind("mount", "volumeMounts: [{name: cache, mountPath: /cache}]")
    container += behind("secret", "envFrom: [{secretRef: {name: web-login}}]")
    write_chart(
        {**dict.fromkeys(switches, False), "livenessProbe": {}, "settings": {"labels": {}}},
        web=deployment(container),
        budget=behind("old", OLD_BUDGET),
        text=behind("text", config_map("text", "a: b: c")),
        twice=behind("twice", config_map("twice", "a: b\n  a: c")),
        nil=behind("nil", config_map("nil", "a: {{ .Values.absent.name }}")),
        port=behind("port", service("{selector: {app: web}, ports: [{port: 80, targetPort: http}]}")),
        pair=config_map("pair", "a: b\n")
        + behind("first", "c: d").replace("c:", "  c:")
        + behind("second", "c: d").replace("c:", "  c:"),
        quote=config_map(
            "quote",
            "a: b\n{{- range $k, $v := .Values.settings.labels }}\n  {{ base $k }}: {{ $v }}\n{{- end }}",
        ),
        hook=config_map("hook\n  annotations: {helm.sh/hook: pre-upgrade}", "a: [b]"),
        idle=behind("idle", "# Nothing."),
    )
    result = run()
    assert result.code == 0, result.log
    found = doubts(result)
    expected = {
        "Variant/web.livenessprobe": "unknown field spec.template.spec.containers[].httpGet",
        "Variant/hook": "With the defaults",
        "Variant/web.mount": 'the volume "cache"',
        "Variant/web.secret": "needs the Secret web-login",
        "Variant/budget.old": "policy/v1beta1",
        "Variant/text.text": "invalid YAML",
        "Variant/twice.twice": "the key a twice",
        "Variant/nil.nil": "nil pointer",
        "Variant/port.port": "targetPort http",
        "Variant/pair.first.second": "the key c twice",
        "Variant/quote.settings.labels": "wrong type in data.made-up",
    }
    assert found.keys() == expected.keys()
    for name, words in expected.items():
        assert words in found[name]
    assert "not a git repository" in found["Variant/text.text"]

    command = re.search("`(helm .*?)`", found["Variant/web.livenessprobe"])[1]
    pasted = subprocess.run(shlex.split(command), capture_output=True, text=True, check=True).stdout
    (web,) = (item for item in yaml.safe_load_all(pasted) if item and item["kind"] == "Deployment")
    assert "httpGet" in web["spec"]["template"]["spec"]["containers"][0]
    assert doubts(run(strict=True)) == found


def test_an_object_that_holds_an_emoji_is_checked_too(run):
    write_chart(
        {"greet": False},
        web=deployment(),
        greeting=behind("greet", config_map("greeting", 'a: "\\U0001F680"\nimutable: true')),
    )
    result = run()
    assert "the unknown field imutable" in doubts(result).get("Variant/greeting.greet", ""), result.log


def test_an_object_that_the_server_will_not_look_at_is_named_as_unchecked(run):
    exported = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, managedFields: [{manager: me}]}\nbad: 1"
    write_chart({"a": False}, web=deployment(), a=behind("a", exported))
    assert "or would not check them: ConfigMap" in run().log


def test_a_custom_object_outside_any_namespace_is_checked_while_it_is_installed(run):
    tuners = definition(size={"type": "integer"})
    tuners["spec"]["scope"] = "Cluster"
    template = tuner("size: {{ if .Values.big }}large{{ else }}1{{ end }}")
    write_chart({"big": False}, web=deployment(), tuner=template)
    write("chart/crds/tuner.yaml", tuners)
    assert "the wrong type in spec.size" in doubts(run())["Variant/tuner.big"]


def test_a_sound_chart_has_no_doubt_whatever_it_refuses_or_takes(run):
    container = """
        {{- with .Values.env }}
        env: {{- toYaml . | nindent 12 }}
        {{- end }}
        {{- if .Values.existingSecret }}
        envFrom: [{secretRef: {name: {{ .Values.existingSecret }}-login}}]
        {{- end }}
        {{- if .Values.workers }}
        ports: [{containerPort: {{ .Values.workers }}}]
        {{- end }}
    """
    pod = """
        serviceAccountName: web
        {{- with .Values.pullSecrets }}
        imagePullSecrets:
        {{- range . }}
          - name: {{ . }}
        {{- end }}
        {{- end }}
        {{- with .Values.disks }}
        volumes:
        {{- range . }}
          - {name: {{ .id }}, {{ .kind }}: {{ toJson .source }}}
        {{- end }}
        {{- end }}
    """
    guards = '{{ if and .Values.a .Values.b }}{{ fail "not both" }}{{ end }}'
    guards += '{{ if .Values.a }}{{ $_ := required "a needs it" .Values.server }}{{ end }}'
    gated = '{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}\n' + OLD_BUDGET + "\n{{ end }}"
    write_chart(
        {"env": {}, "existingSecret": "", "workers": "", "pullSecrets": [], "disks": [], "account": True}
        | {"a": False, "b": False, "server": "", "gated": False},
        web=deployment(container, pod),
        guards=guards,
        account=behind("account", "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}"),
        gated=behind("gated", gated),
    )
    result = run(hardware="eks/l4, gke/l4")
    assert (result.code, result.value("doubts")) == (0, []), result.log
    assert result.value("passed") == ["eks/l4", "gke/l4"]
    assert result.value("branches") == {
        "reached": 11,
        "total": 12,
        "missed": ["chart/templates/gated.yaml:2"],
    }
    assert "11 of the chart's 12 blocks (91%)" in result.summary.replace("\\", "")
    assert result.log.count("Testing the chart's variants") == 1


def test_only_a_sure_fault_that_the_change_brought_fails(run, propose):
    write_chart(
        {"old": False, "moved": False},
        web=deployment(),
        a=behind("old", OLD_BUDGET),
        b=behind("moved", config_map("b", "a: 1")),
    )
    propose()
    Path("chart/templates/b.yaml").rename("chart/templates/renamed.yaml")
    write_chart(
        {
            "old": False,
            "moved": False,
            "livenessProbe": {},
            "sidecar": False,
            "tag": "",
            "own": [],
            "unread": 1,
        },
        web=deployment(PROBE),
        curable=behind("sidecar", config_map("c", "image: web:{{ .Values.tag }}")),
        guessed="{{ range .Values.own }}\n" + config_map("{{ .id }}", "a: b\n c: d") + "\n{{ end }}",
    )
    result = run()
    (error,) = errors(result)
    assert "With livenessProbe, chart/templates/web.yaml" in error
    assert (result.code, result.value("failed"), result.value("passed")) == (
        1,
        ["chart:variants"],
        ["eks/l4"],
    )
    assert results("kwok-results")["chart%3Avariants@helm"]["verdict"] == "failed"
    found = doubts(result)
    assert found.keys() == {"Variant/curable.sidecar", "Variant/guessed.own", "Value/unread", "Variants/base"}
    assert "The base has 2 faults" in found["Variants/base"]

    write_chart(Path("chart/values.yaml").read_text(), web=deployment(PROBE.replace("10", "12")))
    assert run().code == 0
    accepted = "Variant/curable.sidecar, Variant/guessed.own"
    (error,) = errors(run(strict=True, assume=accepted))
    assert "offers unread" in error
    assert run(strict=True, assume=f"{accepted}, Value/unread").code == 0


def test_each_version_is_checked_against_its_own_definitions(run, propose):
    text = {"type": "string"}
    templates = {
        "a": behind("a", tuner("gone: x")),
        "b": behind("b", tuner("never: x")),
        "c": behind("c", tuner("kept:")),
    }
    write_chart(dict.fromkeys(templates, False), web=deployment(), **templates)
    write("chart/crds/tuner.yaml", definition(gone=text, kept=text))
    propose()
    write("chart/crds/tuner.yaml", definition(kept=text))
    result = run()
    (error,) = errors(result)
    assert "unknown field spec.gone" in error
    assert "a null in templates/c.yaml" in doubts(result)["Variants/base"]
    assert "a null" not in doubts(run(assume="client-side-apply"))["Variants/base"]


@pytest.mark.parametrize("trouble", ["no chart", "no commit", "broken", "schedule"])
def test_without_a_base_that_can_tell_a_fault_is_a_doubt(run, propose, job, trouble):
    if trouble != "no chart":
        write_chart({}, web="{{ .Values.a.b }}" if trouble == "broken" else deployment())
    propose()
    if trouble == "no commit":
        job.event("push", {"before": "1" * 40})
    if trouble == "schedule":
        job.event("schedule")
    write_chart({"old": False}, web=deployment(), budget=behind("old", OLD_BUDGET))
    result = run(strict=True)
    assert result.code == 0, result.log
    assert "Whether this change brought it is not known, because" in doubts(result)["Variant/budget.old"]


def test_a_template_that_a_step_has_generated_is_not_the_changes(run, propose):
    write_chart({"old": False}, web=deployment())
    Path("chart/.gitignore").write_text("templates/generated.yaml\n")
    propose()
    Path("chart/templates/generated.yaml").write_text(behind("old", OLD_BUDGET) + "{{ if false }}{{ end }}")
    result = run(strict=True)
    assert (result.code, list(doubts(result))) == (0, ["Variants/base"]), result.log


def test_helm_3_finds_the_same_but_for_what_only_server_side_apply_refuses(run, job):
    job.env["PATH"] = f"{needs.installed('helm-3')}/bin:{job.env['PATH']}"
    twice = behind("twice", "env: [{name: A, value: a}, {name: A, value: b}]")
    write_chart({"livenessProbe": {}, "twice": False}, web=deployment(PROBE + "\n" + twice))
    result = run()
    assert list(doubts(result)) == ["Variant/web.livenessprobe"], result.log
    assert result.value("branches")["reached"] == 2


def test_a_changed_block_that_no_render_entered_is_marked_until_a_values_file_reaches_it(run, propose):
    def hidden(name, data):
        return (
            f'{{{{ if regexMatch "^{name}[0-9]$" .Values.mode }}}}\n{config_map(name, data)}\n{{{{ end }}}}'
        )

    write_chart({"mode": "plain"}, web=deployment(), old=hidden("old", "a: b"))
    propose()
    Path("chart/templates/new.yaml").write_text("\n" + hidden("new", "a: 1"))
    result = run()
    assert (result.code, list(doubts(result))) == (0, ["Block/new.yaml"]), result.log
    assert "::warning file=chart/templates/new.yaml,line=2::" in result.log
    assert result.value("branches")["missed"] == ["chart/templates/new.yaml:2", "chart/templates/old.yaml:1"]

    write("examples/values-new.yaml", {"mode": "new1"})
    write("examples/values-of-another-chart.yaml", {"mode": "old1", "colour": "red"})
    result = run()
    (error,) = errors(result)
    assert "-f examples/values-new.yaml`" in error
    assert result.value("branches")["missed"] == ["chart/templates/old.yaml:1"]


def test_they_start_from_the_users_values_though_the_case_fails_and_print_no_secret(run):
    pods = "{{ range .Values.models }}\n---\n" + deployment(PROBE.replace(".Values", "")) + "{{ end }}"
    login = config_map("login", "a: b\n") + behind(
        "debug", '{{ if .Values.password }}{{ mustToDate "2006" .Values.password }}{{ end }}'
    )
    write_chart({"models": [], "password": "", "debug": False}, web=pods, login=login)
    write("prod.yaml", {"models": [{"livenessProbe": None}]})
    write("chart/values-example.yaml", {"password": EXAMPLES_PASSWORD})
    result = run(values="prod.yaml", set=f"token={PASSWORD}", require_gpu_pod=True, settle=0.1)
    assert (result.code, result.value("failed")) == (1, ["eks/l4:prod.yaml"]), result.log
    assert (
        "-f prod.yaml --set-json 'models[0].livenessProbe="
        in doubts(result)["Variant/web.models-0.livenessprobe.prod.yaml"]
    )
    assert "Value/token" in doubts(result)
    assert 'parsing time "***"' in doubts(result)["Variant/login.debug.values-example.yaml"]
    for secret in (PASSWORD, EXAMPLES_PASSWORD):
        assert not result.printed(secret)
        assert secret not in json.dumps(results("kwok-results"))


def test_an_archive_in_a_users_cluster_leaves_nothing_behind(run, cluster):
    spec = {"tolerations": [{"operator": "Exists"}]}
    write_chart({"a": False}, web=deployment(pod=yaml.safe_dump(spec)), a=behind("a", tuner("never: x")))
    write("chart/crds/tuner.yaml", definition(kept={"type": "string"}))
    subprocess.run(["helm", "package", "chart"], check=True, capture_output=True)
    shutil.rmtree("chart")
    result = run(chart="web-1.0.0.tgz", kubeconfig=cluster.config)
    assert "templates/a.yaml gives its Tuner the unknown field spec.never" in doubts(result)["Variant/a.a"]
    assert "tuners.example.com" not in cluster.get("crds")


def test_the_switch_turns_it_all_off(run, propose):
    write_chart({}, web=deployment())
    propose()
    write_chart({"old": False, "unread": 1}, budget=behind("old", OLD_BUDGET))
    result = run(variants=False)
    assert (result.code, result.value("doubts"), result.outputs.get("branches", "")) == (0, [], ""), (
        result.log
    )


def test_a_sound_chart_leaves_a_result_only_to_replace_an_earlier_attempts(run):
    write_chart({}, web=deployment())
    run(env={"GITHUB_RUN_ATTEMPT": "1"})
    assert list(results("kwok-results")) == ["eks%2Fl4@helm"]
    run(env={"GITHUB_RUN_ATTEMPT": "2"})
    assert results("kwok-results")["chart%3Avariants@helm"]["verdict"] == "ok"


def test_a_bound_on_the_runs_is_told(run, monkeypatch):
    monkeypatch.setattr(examination, "MOST_RUNS", 4)
    names = [f"v{number}" for number in range(8)]
    write_chart(
        dict.fromkeys(names, False), web=deployment(), more="".join(behind(name, "# a") for name in names)
    )
    result = run()
    assert "4 runs of Helm" in doubts(result)["Variants/bound"]
    assert result.value("branches")["reached"] < 8


def test_a_render_that_does_not_end_is_stopped(run, monkeypatch):
    monkeypatch.setattr(helm_runs, "_LONGEST_RUN", 3.0)
    forever = "{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}"
    write_chart({"slow": False}, web=deployment(), slow=behind("slow", forever))
    (said,) = doubts(run()).values()
    assert "With slow, the chart does not finish" in said
