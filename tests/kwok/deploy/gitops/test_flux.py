"""Flux's objects are followed with the real Helm and kustomize, on a real control plane."""

import base64
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.cluster import TOLERATION, pod, thing, workload, write
from tests.support.gitops import (
    TOO_BIG,
    Row,
    chart_from,
    in_namespace,
    kustomization,
    release,
    run_rows,
    server,
    server_chart,
    source,
)
from tests.support.workloads import definition

pytestmark = pytest.mark.usefixtures("repository")
PASSWORD = "correct-horse-battery"
WIDGET = thing("Widget", "widget", "example.org/v1")
SEALED = {**thing("Secret", "sealed", stringData={"values.yaml": "ENC[AES256_GCM,data:x]"}), "sops": {}}
SEALED_VARIABLE = {**thing("Secret", "sealed", data={"GPUS": "ENC[AES256_GCM,data:x]"}), "sops": {}}
WEB = server("web", 0)


def values(name, text, key="values.yaml"):
    return thing("ConfigMap", name, data={key: text})


def taken_from(name, kind="ConfigMap", **fields):
    return {"kind": kind, "name": name, **fields}


def patched_gpus(count):
    path = "/spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu"
    return [{"target": {"kind": "Deployment"}, "patch": f"- {{op: add, path: {path}, value: {count}}}"}]


def test_a_release_gets_its_values_its_name_and_its_namespace(job, tmp_path, subtests):
    write("env/big.yaml", {"word": "filed", "gpus": 2})
    write("env/small.yaml", {"replicas": 2})
    secret = thing("Secret", "login", data={"word": base64.b64encode(b"path").decode()})
    layers = [taken_from("first"), taken_from("second"), taken_from("absent", optional=True)]
    table = {
        "layers": Row(
            [
                release(valuesFrom=layers, values={"gpus": 8, "note": "\N{ROCKET}"}),
                values("first", "{word: first, replicas: 2}"),
                values("second", "{word: second, gpus: 16}"),
            ],
            ("2 pods",),
            pods=("default/app-second-",),
        ),
        "target-path": Row(
            [
                release(valuesFrom=[taken_from("login", "Secret", valuesKey="word", targetPath="word")]),
                secret,
            ],
            pods=("default/app-path-",),
        ),
        "files": Row(
            [release(chart=chart_from(valuesFiles=["./env/big.yaml", "env/small.yaml"]))],
            ("2 pods",),
            pods=("default/app-filed-",),
        ),
        "namespace": Row(
            [release(targetNamespace="models", install={"createNamespace": True})],
            pods=("models/models-app-default-",),
        ),
        "bootstrapped": Row(
            [in_namespace(release(releaseName="own", chart=chart_from(name="flux-system")), "flux-system")],
            pods=("flux-system/own-default-",),
        ),
        "post-rendered": Row(
            [release(values={"gpus": 16}, postRenderers=[{"kustomize": {"patches": patched_gpus(8)}}])],
            ("1 pod",),
        ),
    }
    run_rows(job, tmp_path, subtests, table, "ok")


def test_helm_3_runs_a_post_renderer_too(job, tmp_path, subtests):
    job.env["PATH"] = f"{needs.installed('helm-3/bin')}:{job.env['PATH']}"
    renderers = [{"kustomize": {"patches": patched_gpus(count)}} for count in (1, 16)]
    run_rows(job, tmp_path, subtests, {"big": Row([release(postRenderers=renderers)], (TOO_BIG,))}, "failed")


def test_a_kustomization_is_built_as_flux_builds_it(job, tmp_path, subtests):
    write("shared/server.yaml", workload("Deployment", "server", 16))
    write("overlay/kustomization.yaml", {"resources": ["../shared/server.yaml"], "namePrefix": "lost-"})
    write("parts/more/kustomization.yaml", {"kind": "Component", "resources": ["more.yaml"]})
    write("parts/more/more.yaml", workload("Deployment", "more", 1))
    write("plain/deep/server.yml", server("${NAME:=unset}-${SIZE%b}", "${GPUS}"))
    write("plain/script.yaml", in_namespace(values("script", "echo $${HOME} \N{ROCKET}"), "default"))
    write("plain/.github/workflow.yaml", {"on": "push"})
    write("plain/notes/todo.yaml", {"not": "a manifest"})
    write(".sourceignore", "notes/\n")
    write("both/server.yaml", workload("Deployment", "once", 8, replicas=4))
    variables = {"substitute": {"GPUS": "8"}, "substituteFrom": [taken_from("sizes")]}
    table = {
        "overlay": Row(
            [
                kustomization(
                    "./overlay",
                    targetNamespace="default",
                    namePrefix="own-",
                    components=["../parts/more"],
                    patches=patched_gpus(8),
                )
            ],
            pods=("default/own-server-", "default/own-more-"),
        ),
        "plain": Row(
            [
                kustomization("plain", postBuild=variables),
                thing("ConfigMap", "sizes", data={"GPUS": "16", "SIZE": "70b"}),
            ],
            pods=("default/unset-70-",),
        ),
        "no-namespace": Row([kustomization("both")], ("Flux has no default",), ("Kustomization/apps",)),
    }
    run_rows(job, tmp_path, subtests, table, "ok")
    assert sorted(path.name for path in Path("plain").iterdir()) == [
        ".github",
        "deep",
        "notes",
        "script.yaml",
    ]


def test_files_that_are_both_listed_and_synced_are_deployed_once(job):
    write("deploy/apps/server.yaml", workload("Deployment", "server", 8, replicas=4))
    write("deploy/apps/left-out.yaml", workload("Deployment", "web"))
    write(".sourceignore", "left-out.yaml\n")
    sync = kustomization("deploy/apps", targetNamespace="models")
    write("deploy/sync.yaml", source(), sync, thing("Namespace", "models"))
    result = job("kwok-test", manifests="deploy", hardware="eks/h100")
    assert result.code == 0, result.log
    assert "5 pods" in result.log


def test_no_sync_fails_for_coming_before_what_it_needs(job, tmp_path, subtests):
    server_chart("uses", WIDGET)
    server_chart("defines", definition(WIDGET))
    server_chart("parent", release("child", values={"word": "nested"}))
    write("early/all.yaml", in_namespace(server(), "late"), in_namespace(WIDGET, "late"))
    write("late/all.yaml", thing("Namespace", "late"), in_namespace(release("z", "defines"), "default"))
    write("config/all.yaml", in_namespace(values("late", "word: late"), "default"))
    write("root/all.yaml", *(in_namespace(sync, "default") for sync in (kustomization("root"), release())))
    table = {
        "kinds": Row([release("a", "uses"), release("z", "defines")], ("2 pods",)),
        "objects": Row([kustomization("early", "a"), kustomization("late", "z")], pods=("late/server-",)),
        "values": Row(
            [
                release(valuesFrom=[taken_from("late", optional=True)]),
                kustomization("config", "a", dependsOn=[{"name": "z"}]),
                kustomization("config", "z"),
            ],
            pods=("default/app-late-",),
        ),
        "itself": Row([kustomization("root")], ("1 pod",)),
        "release-of-releases": Row([release("parent", "parent")], pods=("default/child-nested-",)),
        "undefined-kind": Row([release("a", "uses")], doubts=("Kind/Widget",)),
    }
    run_rows(job, tmp_path, subtests, table, "ok")


def test_a_release_is_installed_after_those_that_it_depends_on(job, tmp_path, subtests):
    server_chart("first", thing("ConfigMap", "made"))
    server_chart(
        "second", '{{ if not (lookup "v1" "ConfigMap" "default" "made") }}\n', server("big", 16), "{{ end }}"
    )
    table = {
        "ordered": Row(
            [release("a", "second", dependsOn=[{"name": "z"}]), release("z", "first")], ("2 pods",)
        )
    }
    run_rows(job, tmp_path, subtests, table, "ok")


def test_what_cannot_be_followed_is_a_doubt_that_names_it(job, tmp_path, subtests):
    big = {"gpus": 16}
    write("apps/all.yaml", server("big", "${GPUS}"), server("plain"))
    write("unset/all.yaml", server("server${SUFFIX}"))
    unfollowed = {
        "other-repository": (
            [
                source(name="other", url="https://example.invalid/team/other"),
                release(chart=chart_from(name="other")),
            ],
            "the Git repository other",
        ),
        "no-source": ([release(chart=chart_from(name="absent"))], "GitRepository default/absent"),
        "bucket": ([release(chart=chart_from("Bucket", "files"))], "Bucket default/files"),
        "no-values": ([release(values=big, valuesFrom=[taken_from("absent")])], "ConfigMap default/absent"),
        "suspended": ([release(values=big, suspend=True)], "it is suspended"),
        "elsewhere": ([release(values=big, kubeConfig={"secretRef": {"name": "edge"}})], "kubeconfig edge"),
    }
    table = {
        name: Row([WEB, *objects], (said,), ("HelmRelease/app",))
        for name, (objects, said) in unfollowed.items()
    }
    table |= {
        "encrypted-values": Row(
            [WEB, SEALED, release(values=big, valuesFrom=[taken_from("sealed", "Secret")])],
            ("Secret default/sealed, which is encrypted",),
            ("HelmRelease/app", "Secret/sealed"),
        ),
        "one-password": Row(
            [release(valuesFrom=[taken_from("login", "Secret", targetPath="password")])],
            ("1 pod", "without its value"),
            ("Secret/login",),
        ),
        "encrypted-variable": Row(
            [
                SEALED_VARIABLE,
                kustomization("apps", postBuild={"substituteFrom": [taken_from("sealed", "Secret")]}),
            ],
            ("1 pod", "the variable GPUS, which is encrypted"),
            ("Deployment/big", "Secret/sealed"),
        ),
        "no-variables": Row(
            [kustomization("apps", postBuild={"substituteFrom": [taken_from("absent")]})],
            ("1 pod",),
            ("ConfigMap/absent", "Deployment/big"),
        ),
        "unset-variable": Row(
            [kustomization("unset", postBuild={"substitute": {"OTHER": "a"}})],
            ("SUFFIX",),
            ("Kustomization/apps",),
        ),
        "no-dependency": Row([release(dependsOn=[{"name": "absent"}])], ("1 pod",), ("HelmRelease/absent",)),
    }
    run_rows(job, tmp_path, subtests, table, "ok")


def test_what_flux_would_refuse_fails_and_names_the_sync(job, tmp_path, subtests):
    twice = server()
    twice["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A"}, {"name": "A"}]
    write("twice/all.yaml", twice)
    write(
        "typed/all.yaml", in_namespace(thing("Secret", "login", stringData={"word": [PASSWORD]}), "default")
    )
    write("open/all.yaml", in_namespace(values("script", "${A:-"), "default"))
    write("lost/all.yaml", in_namespace(server(), "absent"))
    server_chart("keys", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, name: b}}\n")
    server_chart("endless", release("{{ .Release.Name }}x", "endless"), replicas=0)
    lead = "HelmRelease default/app cannot be deployed."
    table = {
        "too-big": Row([release(values={"gpus": 16})], (TOO_BIG,)),
        "circle": Row(
            [release(name, dependsOn=[{"name": other}]) for name, other in ("ab", "bc", "cb")],
            ("HelmRelease default/b -> HelmRelease default/c -> HelmRelease default/b",),
        ),
        "no-path": Row([kustomization("absent")], ("'absent' does not exist",)),
        "no-chart": Row([release(path="twice")], (lead, "holds no Chart.yaml")),
        "no-key": Row(
            [release(valuesFrom=[taken_from("a")]), values("a", "", "values.yml")], ("lacks the key",)
        ),
        "no-namespace": Row([release(targetNamespace="absent")], (lead, "`assume: Namespace/absent`")),
        "lost": Row([kustomization("lost")], ("`assume: Namespace/absent`",)),
        "slip": Row([release(valeus={"gpus": 16})], (lead, "Did you mean 'values'?")),
        "list-of-values": Row([release(values=["gpus"])], (lead, "spec.values must be a mapping")),
        "text-for-flag": Row([release(suspend="no")], ("spec.suspend must be true or false",)),
        "text-for-list": Row([release(dependsOn="other")], ("spec.dependsOn must be a list",)),
        "number-for-path": Row([kustomization(3)], ("spec.path must be a string",)),
        "no-spec": Row([{**release(), "spec": None}], ("either spec.chart or spec.chartRef",)),
        "server-side": Row([kustomization("twice")], ("duplicate entries",)),
        "wrong-type": Row([kustomization("typed")], ("Secret default/login was rejected",)),
        "open-brace": Row([kustomization("open", postBuild={"substitute": {"B": "b"}})], ("closing brace",)),
        "secret-values": Row(
            [
                release(valuesFrom=[taken_from("login", "Secret")]),
                thing("Secret", "login", stringData={"values.yaml": f"a: *{PASSWORD}"}),
            ],
            ("are no YAML mapping",),
        ),
        "key-twice": Row([release(path="keys")], (lead, "writes the key name twice")),
        "endless": Row([release(path="endless")], ("over 10 syncs deep",)),
    }
    run = run_rows(job, tmp_path, subtests, table, "failed")
    assert PASSWORD not in run.log + run.summary


def test_a_team_on_an_older_flux_can_assume_client_side_apply(job, tmp_path, subtests):
    twice = server("twice")
    twice["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A"}, {"name": "A"}]
    server_chart("twice", twice)
    refused = {"refused": Row([release(path="twice")], ("`assume: client-side-apply`",))}
    run_rows(job, tmp_path, subtests, refused, "failed")
    taken = {"taken": Row([release(path="twice")], ("2 pods",))}
    run_rows(job, tmp_path, subtests, taken, "ok", assume="client-side-apply")


def test_a_secret_in_before_stands_in_for_an_encrypted_one(job):
    write("made-up.yaml", thing("Secret", "sealed", stringData={"values.yaml": "gpus: 16"}))
    write("app.yaml", source(), SEALED, release(valuesFrom=[taken_from("sealed", "Secret")]))
    result = job("kwok-test", manifests="app.yaml", before="made-up.yaml", hardware="eks/h100", settle=0.5)
    assert result.code == 1
    assert TOO_BIG in result.log


def test_in_the_users_cluster_a_sync_is_left_to_the_users_controller(job, cluster):
    big = release(values={"gpus": 16})
    write("app.yaml", definition(big), big, pod(tolerations=TOLERATION))
    inputs = {"kubeconfig": cluster.config, "hardware": "eks/h100", "require_gpu_pod": "false"}
    result = job("kwok-test", manifests="app.yaml", **inputs)
    assert result.code == 0, result.log
    assert [doubt["object"] for doubt in result.value("doubts")] == ["HelmRelease/app"]
