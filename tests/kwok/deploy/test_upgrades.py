"""Upgrades of manifests and charts, from paths and from git."""

import shutil
from pathlib import Path

import pytest

from steadyci.core.clock import Clock
from steadyci.kwok.workloads import controllers
from tests.standins.git_server import serving_git
from tests.support import operated as o
from tests.support.cloud_scenarios import Scenario, server
from tests.support.cluster import control_plane_programs, pod, results, thing, workload, write
from tests.support.git import commit, git
from tests.support.scenarios import chart, run_all

TOKEN = "ghs_only-for-this-job"


@pytest.fixture(autouse=True)
def ready(job):
    control_plane_programs()
    job.clock = Clock()


def changed(item, **spec):
    """Return the workload with another pod template."""
    pods = {**item["spec"]["template"]}
    pods["metadata"] = {**pods["metadata"], "annotations": {"version": "2"}}
    return {**item, "spec": {**item["spec"], "template": pods, **spec}}


def selecting(**labels):
    item = server()
    item["spec"]["selector"]["matchLabels"] |= labels
    return item


def upgrades(job, tmp_path, subtests, table, verdict, **inputs):
    for name, (old, *_) in table.items():
        write(f"old/{name}.yaml", *old)
    scenarios = {name: Scenario("eks/h100", *new) for name, (_, *new) in table.items()}
    inputs |= {"upgrade_from": "old/{recipe}.yaml", "assume": "crds"}
    return run_all(job, tmp_path, subtests, scenarios, verdict, **inputs)


FULL = server(8, 4)
SURGE_ONLY = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
HAND = workload("StatefulSet", "server", 1, updateStrategy={"type": "OnDelete"})
ON_RUNTIME = server(runtimeClassName="nvidia")
PINNED = {"nodeSelector": {"absent": "label"}}


def preparing(ttl, gpus=0):
    return workload("Job", "prepare", gpus, ttlSecondsAfterFinished=ttl)


def test_an_upgrade_that_gets_through_passes(job, tmp_path, subtests):
    table = {
        "same": ([FULL], [FULL]),
        "one-at-a-time": ([FULL], [changed(FULL)]),
        "recreate": ([FULL], [changed(FULL, strategy={"type": "Recreate"})]),
        "renamed": ([FULL, pod("gone")], [server(8, 4, "renamed")]),
        "old-broken": ([server(8, 5)], [FULL], ("itself broken", "4 of 5"), ("Upgrade/old-version",)),
        "old-needs-more": ([ON_RUNTIME], [server()], ("1 pod bound",)),
        "job-expired": ([server(8, 3), preparing(3600, 8)], [server(8, 3), changed(preparing(3600, 8))]),
        "job-made-again": ([preparing(0, 1)], [preparing(0, 1)], ("1 pod bound",)),
        "old-doubts": ([server(volumes=[{"name": "a", "secret": {"secretName": "absent"}}])], [server()]),
        "operated": (
            [o.predictor(8, 4)],
            [o.predictor(8, 4, hostNetwork=True)],
            ("no GPU is left",),
            ("InferenceService/chat",),
        ),
        "by-hand": (
            [HAND],
            [workload("StatefulSet", "server", 1, pods=PINNED, updateStrategy={"type": "OnDelete"})],
            ("fits no node",),
            ("StatefulSet/server",),
        ),
    }
    upgrades(job, tmp_path, subtests, table, "ok")


def test_an_old_version_that_only_runs_out_of_time_is_a_failure(job, monkeypatch):
    monkeypatch.setattr(controllers, "is_available", lambda pod_set: False)
    write("app.yaml", server())
    inputs = {"manifests": "app.yaml", "upgrade_from": "app.yaml", "hardware": "eks/l4", "timeout": 5}
    result = job("kwok-test", **inputs)
    assert result.code == 1, result.log
    assert "The upgrade was not tested" in result.reason
    assert job("kwok-test", assume="Upgrade/old-version", **inputs).code == 0


def test_one_that_does_not_fails_with_its_cure(job, tmp_path, subtests):
    table = {
        "label-removed": (
            [selecting(tier="a")],
            [server()],
            ("spec.selector", "immutable", "rename the object"),
        ),
        "no-spare-gpu": ([FULL], [changed(FULL, strategy=SURGE_ONLY)], ("nvidia.com/gpu", "Set maxSurge: 0")),
        "floor-holds-all": (
            [server(8), o.autoscaler(4)],
            [changed(server(8), strategy=SURGE_ONLY), o.autoscaler(4)],
            ("maxSurge",),
        ),
        "old-needs-a-runtime": (
            [ON_RUNTIME],
            [selecting(tier="a")],
            ("The upgrade failed.", "immutable"),
        ),
        "old-needs-labels": (
            [server(8, 4, nodeSelector={"nvidia.com/gpu.deploy.driver": "true"})],
            [changed(FULL, strategy=SURGE_ONLY)],
            ("Set maxSurge: 0",),
        ),
        "both-need-a-runtime": ([ON_RUNTIME], [ON_RUNTIME], ("add `assume: gpu-operator`",)),
        "job-kept": ([server(), preparing(3601)], [server(), changed(preparing(3601))], ("immutable",)),
        "request-lost": ([server(1, 2)], [server(0, 2)], ("no pod is on an accelerated node",)),
        "workload-lost": (
            [server(), server(0, name="web")],
            [server(0, name="web")],
            ("no pod is on an accel",),
        ),
    }
    upgrades(job, tmp_path, subtests, table, "failed", settle=1)


# Each values file holds the objects of its case, in both versions.
VERSION = "{{ range .Values.NAME }}\n---\n{{ tpl (toYaml .) $ }}\n{{ end }}\n"


def test_a_chart_is_upgraded_as_on_a_real_cluster(job, subtests):
    chart("old", VERSION.replace("NAME", "old"))
    chart("app", VERSION.replace("NAME", "new"))
    on_arm = {"nodeSelector": {"kubernetes.io/arch": "arm64"}}
    for_gpus = {"key": "nvidia.com/gpu", "operator": "Exists"}
    daemons = workload("DaemonSet", "agent", pods={**on_arm, "tolerations": [for_gpus]})
    queued = workload("Job", "train", 1, pods=on_arm, suspend=False)
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"}
    plain, scaled = server(**on_arm), [server(**on_arm), o.autoscaler(2)]
    urgent = server(priorityClassName="urgent", **on_arm)
    priority = thing("PriorityClass", "urgent", "scheduling.k8s.io/v1", value=9)
    twice, tagged = server(**on_arm), workload("Job", "prepare", 1, pods=on_arm)
    twice["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A"}, {"name": "A"}]
    tagged["spec"]["template"]["spec"]["containers"][0]["image"] = "app:{{ .Values.tag }}"
    table = {
        "admitted": ([daemons], [daemons], "ok", ""),
        "queued": ([queued], [queued], "ok", "LocalQueue/team"),
        "scaled": (scaled, scaled, "failed", "Leave them out"),
        "class-added": ([urgent], [urgent, priority], "ok", "only the new one makes PriorityClass urgent"),
        "from-helm-3": ([twice], [selecting(tier="a")], "failed", "immutable"),
        "recreate": ([plain], [changed(plain, strategy={"type": "Recreate"})], "failed", "Set maxSurge: 0"),
        "image-set": ([tagged], [tagged], "failed", "decides by tag counts as changed"),
    }
    for name, (old, new, *_) in table.items():
        write(f"cases/{name}.yaml", {"old": old, "new": new})
    inputs = {"chart": "app", "upgrade_from": "old", "values": "cases", "set": "tag=ci"}
    job("kwok-test", hardware="gke/gb200", require_gpu_pod=False, **inputs)
    found = {result["recipe"]: result for result in results("kwok-results").values()}
    for name, (_, _, verdict, said) in table.items():
        with subtests.test(name):
            result = found[f"gke/gb200:{name}.yaml"]
            assert result["verdict"] == verdict, result
            assert said in str(result)
            assert ("Upgrade/old-version" in str(result)) == (name == "class-added")


@pytest.fixture
def private(job, tmp_path, monkeypatch):
    """A private repository whose topic changes the selector, in a checkout of one commit with no login."""
    origin = tmp_path / "served/app"
    monkeypatch.chdir(write(origin / "README", "").parent)
    first = commit(origin)
    chart("app", "{{ toYaml .Values.object }}\n")
    write("values.yaml", {"object": selecting(tier="a")})
    base = commit(origin)
    git(origin, "tag", "v1")
    git(origin, "switch", "--create", "topic")
    write("values.yaml", {"object": server()})
    head = commit(origin)
    git(origin, "switch", "--create", "merge", "main")
    git(origin, "merge", "--no-ff", "--message=merge", "topic")
    git(origin, "config", "uploadpack.allowAnySHA1InWant", "true")
    git(tmp_path, "clone", "--quiet", "--depth=1", "--no-tags", origin.as_uri(), "clone")
    monkeypatch.chdir(tmp_path / "clone")
    with serving_git(origin.parent, TOKEN) as served:
        git(".", "remote", "set-url", "origin", f"{served.url}/app")
        job.env |= {"GITHUB_SERVER_URL": served.url, "STEADYCI_DEFAULT_TOKEN": TOKEN}
        served.first, served.base, served.head, served.merge = (
            first,
            base,
            head,
            git(".", "rev-parse", "HEAD"),
        )
        yield served


def upgrade(job, ref="base", **inputs):
    given = {"chart": "app", "base_values": "values.yaml", "hardware": "eks/l4", "retry_delays": "0"}
    return job("kwok-test", upgrade_from=ref, **given, **inputs)


@pytest.mark.parametrize("event", ["pull_request", "merge_group", "push", "tag"])
def test_the_old_version_is_fetched_with_the_jobs_token(job, private, event):
    payloads = {
        "pull_request": {"pull_request": {"base": {"sha": private.first}, "head": {"sha": private.head}}},
        "merge_group": {"merge_group": {"base_sha": private.base, "head_sha": private.merge}},
        "push": {"before": private.base},
    }
    job.event(event, payloads.get(event))
    result = upgrade(job, "v1" if event == "tag" else "base")
    assert result.code == 1 and "helm upgrade exited 1" in result.reason, result.log
    assert "spec.selector" in result.reason and "rename the object" in result.reason
    assert (
        TOKEN not in Path(".git/config").read_text()
        and git(".", "status", "--porcelain") == "?? kwok-results/"
    )


def test_a_base_without_the_chart_is_a_doubt_and_a_schedule_has_no_base(job, private):
    job.event("push", {"before": private.first})
    (doubt,) = upgrade(job).value("doubts")
    assert doubt["object"] == "Upgrade/old-version" and "has no chart at app" in doubt["reason"]
    job.event("schedule")
    result = upgrade(job, strict=True)
    assert (result.code, result.reason) == (0, "1 case passed.") and "has no base" in result.summary


@pytest.mark.parametrize(
    ("ref", "token", "statuses", "code", "said"),
    [
        (
            "v2",
            TOKEN,
            [],
            1,
            "Input upgrade-from is 'v2', and it is no path here, nor a ref that can be read",
        ),
        ("--upload-pack=x", TOKEN, [], 1, "which is no path here and no git ref"),
        ("base", "ghs_of-another-job", [], 1, "the base cannot be read, because git fetch failed"),
        ("base", TOKEN, [503] * 9, 75, "The old version could not be fetched"),
        ("README", TOKEN, [], 1, "Input upgrade-from is 'README', which is no chart."),
    ],
)
def test_what_cannot_be_read_is_never_a_pass(job, private, ref, token, statuses, code, said):
    job.event("push", {"before": private.base})
    private.statuses = statuses
    result = upgrade(job, ref, env={"STEADYCI_DEFAULT_TOKEN": token})
    assert result.code == code and said in result.reason, result.log
    assert [each["verdict"] for each in results("kwok-results").values()] == [
        "failed" if code == 1 else "unavailable"
    ]


def test_a_script_gets_no_token_and_cannot_be_upgraded(job):
    env = {"STEADYCI_DEFAULT_TOKEN": TOKEN}
    result = job("kwok-test", hardware="eks/l4", run="env | grep -c only-for || exit 7", env=env)
    assert result.code == 1 and "exited 7" in result.reason
    result = job("kwok-test", hardware="eks/l4", run="true", upgrade_from="base")
    assert result.code == 1 and "upgrade-from is for chart or manifests" in result.reason


def test_an_overlay_is_built_as_it_was_with_its_base(job, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "repository/README", "").parent)
    write("base/kustomization.yaml", {"resources": ["app.yaml"]})
    write("base/app.yaml", selecting(tier="a"), thing("ConfigMap", "kept"))
    write("prod/kustomization.yaml", {"resources": ["../base"], "namePrefix": "prod-"})
    job.event("push", {"before": commit(".")})
    shutil.copy(write("new.yaml", server()), "base/app.yaml")
    result = job("kwok-test", hardware="eks/l4", manifests="prod", upgrade_from="base")
    assert result.code == 1 and '"prod-server" is invalid: spec.selector' in result.reason, result.log
