"""Argo CD's Applications are rendered and applied as it would, on a real control plane."""

import pytest

from tests.support.cluster import thing, workload, write
from tests.support.gitops import ADDRESS, TOO_BIG, Row, application, marked, run_rows, server, server_chart

pytestmark = pytest.mark.usefixtures("repository")
WEB = server("web", 0)
EDGE = {"destination": {"name": "edge", "namespace": "default"}}
MODELS = {"destination": {"name": "in-cluster", "namespace": "models"}}
LARGE = thing("ConfigMap", "large", data={"text": "a" * 270_000})
HOOK = "argocd.argoproj.io/hook"


def test_a_chart_gets_its_values_in_argo_cds_order(job, tmp_path, subtests):
    write("chart/big.yaml", {"gpus": 16, "replicas": 2, "word": "file"})
    write("env/prod.yaml", {"word": "lent"})
    server_chart("updated")
    write("updated/.argocd-source-app.yaml", {"helm": {"parameters": [{"name": "word", "value": "updated"}]}})
    server_chart(
        "asking", '{{ if not (.Capabilities.APIVersions.Has "apps/v1/Deployment") }}{{ fail "old" }}{{ end }}'
    )
    layered = {
        "valueFiles": ["big.yaml", "absent.yaml"],
        "ignoreMissingValueFiles": True,
        "values": "replicas: 3",
        "valuesObject": {"gpus": 8, "word": "object"},
        "parameters": [{"name": "word", "value": "of-$ARGOCD_APP_NAME"}],
        "releaseName": "own",
    }
    sources = [
        {"repoURL": ADDRESS, "path": "chart", "helm": {"valueFiles": ["$values/env/prod.yaml"]}},
        {"repoURL": ADDRESS, "ref": "values"},
    ]
    table = {
        "layers": Row([application(helm=layered)], ("2 pods",), pods=("default/own-of-app-",)),
        "lent": Row([application(spec={"sources": sources})], pods=("default/app-lent-",)),
        "overrides": Row([application("updated")], pods=("default/app-updated-",)),
        "capabilities": Row([application("asking")], ("1 pod",)),
        "namespace": Row(
            [application(spec={**MODELS, "syncPolicy": {"syncOptions": ["CreateNamespace=true"]}})],
            pods=("models/app-default-",),
        ),
    }
    run_rows(job, tmp_path, subtests, table, "ok")


def test_folders_overlays_hooks_and_apps_of_apps_are_deployed(job, tmp_path, subtests):
    write("folder/server.yaml", workload("Deployment", "top"))
    write("folder/notes.yaml", {"not": "a manifest"})
    write("folder/deep/server.yaml", workload("Deployment", "deep"))
    write("folder/deep/big.yaml", workload("Deployment", "big", 16))
    write("overlay/kustomization.yaml", {"resources": ["server.yaml"]})
    write("overlay/server.yaml", workload("Deployment", "server", 1))
    write(
        "apps/children.yaml", application(name="child", helm={"values": "word: nested"}), application("apps")
    )
    write("edge/child.yaml", application(name="child", spec=EDGE))
    twice = server("twice")
    twice["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A"}, {"name": "A"}]
    write("twice/server.yaml", twice)
    write("large/data.yaml", LARGE)
    write(
        "hooked/all.yaml",
        server("full", 8, replicas=4),
        marked(workload("Job", "warm", 8), {HOOK: "PreSync"}),
        marked(workload("Job", "test", 16), {"helm.sh/hook": "test"}),
        marked(workload("Job", "skipped", 16), {HOOK: "Skip"}),
    )
    edits = {
        "namePrefix": "own-",
        "replicas": [{"name": "server", "count": 3}],
        "images": ["example=other:2"],
    }
    table = {
        "folder": Row([application("folder")], ("1 pod",)),
        "recursed": Row(
            [application("folder", directory={"recurse": True, "exclude": "{a,*/big}.yaml"})], ("2 pods",)
        ),
        "overlay": Row([application("overlay", kustomize=edits)], ("3 pods",), pods=("default/own-server-",)),
        "app-of-apps": Row([application("apps")], ("1 pod",), pods=("default/child-nested-",)),
        "all-on-one-other-cluster": Row([application("edge")], ("1 pod",)),
        "server-side": Row(
            [WEB, application("large", spec={"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}})]
        ),
        "client-side": Row([application("twice")], ("1 pod",)),
        "hooks": Row([application("hooked")], pods=("default/warm-", "default/full-")),
    }
    run_rows(job, tmp_path, subtests, table, "ok")


def test_what_cannot_be_followed_is_a_doubt_that_names_it(job, tmp_path, subtests):
    write("jsonnet/app.jsonnet", "{}")
    write("chart/sealed.yaml", {"gpus": "ENC[AES256_GCM,data:x]"})
    generated = thing(
        "ApplicationSet", "many", "argoproj.io/v1alpha1", spec={"generators": [{"clusters": {}}]}
    )
    unfollowed = {
        "other-repository": (
            application(repoURL="https://example.invalid/team/other.git"),
            "repository other",
        ),
        "plugin": (application(plugin={"name": "vault"}), "the plugin vault"),
        "jsonnet": (application("jsonnet"), "jsonnet/app.jsonnet"),
        "encrypted": (application(helm={"valueFiles": ["sealed.yaml"]}), "sealed.yaml is encrypted"),
        "other-cluster": (application(spec=EDGE), "another cluster, edge"),
    }
    table = {
        name: Row([WEB, item], (said,), ("Application/app",)) for name, (item, said) in unfollowed.items()
    }
    table["generator"] = Row([WEB, generated], ("generator (clusters)",), ("ApplicationSet/many",))
    run_rows(job, tmp_path, subtests, table, "ok")


def test_what_argo_cd_would_refuse_fails(job, tmp_path, subtests):
    write("shared/server.yaml", server())
    write("above/kustomization.yaml", {"resources": ["../shared/server.yaml"]})
    write("large/data.yaml", LARGE)
    server_chart("refusing", '{{ fail "set a model" }}')
    lead = "Application argocd/app cannot be deployed."
    table = {
        "too-big": Row([application(helm={"parameters": [{"name": "gpus", "value": "16"}]})], (TOO_BIG,)),
        "reads-above": Row(
            [application("above", kustomize={"namePrefix": "a-"})], (lead, "is not in or below")
        ),
        "no-namespace": Row([application(spec=MODELS)], ("`assume: Namespace/models`",)),
        "no-path": Row([application("absent")], (lead, "'absent' does not exist")),
        "no-values-file": Row([application(helm={"valueFiles": ["absent.yaml"]})], (lead, "'absent.yaml'")),
        "no-source": Row([application(spec={"source": None})], (lead, "no spec.source")),
        "too-large": Row([application("large")], (lead, "ServerSideApply=true")),
        "zero-byte": Row([application(helm={"releaseName": "a\0"})], (lead, "zero byte")),
        "render": Row([application("refusing")], (lead, "set a model")),
        "slip": Row([application(helm={"valuesFiles": ["a.yaml"]})], ("Did you mean 'valueFiles'?",)),
        "mapping-for-text": Row(
            [application(helm={"values": {"gpus": 1}})], ("helm.values must be a string",)
        ),
        "two-tools": Row([application(helm={"values": "a: b"}, directory={"recurse": True})], ("both helm",)),
    }
    run_rows(job, tmp_path, subtests, table, "failed")
