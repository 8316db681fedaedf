"""The rules of the verdict, as tables. Each row has objects as an API server gives them; none runs here."""

import pytest

from steadyci.gate.finding import Finding
from steadyci.kwok.model import (
    Activity,
)
from steadyci.kwok.run import assumptions
from steadyci.kwok.verdict import failures, lost_pods
from steadyci.kwok.verdict.judge import judge, judge_placement
from steadyci.kwok.verdict.lost_pods import Past
from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import Maker, Mount, PodSet, Trial, Workload
from tests.support.cluster import pod_spec
from tests.support.looks import state
from tests.support.verdicts import (
    APP,
    JOB,
    MODEL,
    SECRET,
    TOLERANT,
    TRAINER,
    cron_job,
    daemonset,
    deployment,
    pod,
    refused,
    resource,
    setup,
    stored,
)


def obstructed(workloads, obstacle):
    workloads[0].sets[0].obstruct(obstacle)
    return workloads


def asking(resource):
    return refused(containers=[{"resources": {"limits": {resource: "1"}}}])


def idle(gpus=0, refusal="", **spec):
    owner = stored("Model", "big", {})
    trial = Trial(PodSet(owner, "", {}, 0), pod_spec(gpus, tolerations=TOLERANT, **spec), refusal)
    return [Workload(owner, trials=[trial])]


def mounting(claim_spec, *owners):
    wish = {"accessModes": ["ReadWriteOnce"], "volumeName": "pvc-data", **claim_spec}
    classes = {"standard-rwo": {"metadata": {}, "provisioner": "disks"}}
    mounts = [Mount(stored("PersistentVolumeClaim", "data", wish), classes, [])]
    volumes = [{"persistentVolumeClaim": {"claimName": "data"}}]
    if not owners:
        return state(pod("system-0", volumes=volumes), mounts=mounts)
    return [state(top, pod("system-0", owner=top, volumes=volumes), mounts=mounts)[0] for top in owners]


DEVICES = {"results": [{"driver": "gpu.nvidia.com"}] * 20}
CLAIM = stored(
    "ResourceClaim", "c", {}, {"reservedFor": [{"uid": "trainer"}], "allocation": {"devices": DEVICES}}
)
TAINTED = daemonset(1)
MISSPELT = daemonset(1, tolerations=[{"key": "nvidia.com/gpus", "operator": "Exists"}])

FAILURES = {
    "no pod": (state(), {}, "The deploy made no pod", []),
    "a pod on a GPU node by chance": (
        state(pod("train-0")),
        {"gpu_pod": True},
        "Ask for nvidia.com/gpu, select",
        [],
    ),
    "too few GPUs": (state(TRAINER), {"min_gpus": 9}, "asks for 8 GPUs, but min-gpus is 9", []),
    "CronJobs that reach min-gpus only together": (
        cron_job("a", 8, "train-0") + cron_job("b", 8, "train-0"),
        {"min_gpus": 9},
        "asks for 8 GPUs, but min-gpus is 9",
        [],
    ),
    "GPUs counted twice": (
        state(TRAINER, device_claims=[CLAIM]),
        {},
        "28 GPUs, in limits and in resource claims, but the nodes have 24",
        [],
    ),
    "too big for the first GPU pool": (refused(9), {}, "at most 8 is allocatable on infer-0.", []),
    "too big for the second GPU pool": (
        refused(9),
        {},
        "at most 8 is allocatable on train-0 to train-1.",
        [],
    ),
    "a taint": (state(pod("", 1, says="No.")), {}, "does not tolerate the taint nvidia.com/gpu=present", []),
    "a mistyped label": (
        refused(nodeSelector={"kubernetes.io/arc": "amd64"}),
        {},
        "the nearest is kubernetes.io/arch=amd64",
        [],
    ),
    "an operator's label": (
        refused(nodeSelector={"nvidia.com/gpu.deploy.dcgm": "true"}),
        {},
        "No node has the label",
        ["gpu-operator"],
    ),
    "a slice that one pool could make": (
        asking("nvidia.com/mig-1g.10gb"),
        {},
        "can be split",
        ["mig=1g.10gb"],
    ),
    "a slice that no pool could make": (
        asking("nvidia.com/mig-1g.5gb"),
        {},
        "have the MIG slices 1g.10gb",
        [],
    ),
    "a missing claim": (
        refused(says='persistentvolumeclaim "data" not found.'),
        {},
        "The scheduler says",
        ["PersistentVolumeClaim/data"],
    ),
    "a device that no driver gives": (
        obstructed(state(pod(resourceClaims=[{}])), Finding.failure("No driver.", cures=["dra"])),
        {},
        "Pod ml/pod: No driver.",
        ["dra"],
    ),
    "a bypassed scheduler": (state(pod(nodeName="train-0")), {}, "bypasses the scheduler", []),
    "someone else's node": (state(pod("real")), {}, "is on real, which steadyci did not make", []),
    "another scheduler": (
        state(pod(schedulerName="volcano")),
        {},
        "asks for the scheduler volcano",
        ["Scheduler/volcano"],
    ),
    "a paused workload": (state(deployment(paused=True)), {}, "It is suspended or paused", []),
    "a controller that is refused": (
        state(APP, failed_creates={"app": "no PriorityClass with name high was found"}),
        {},
        "Deployment ml/app has 0 of 1 pod on our nodes: Its controller says",
        ["PriorityClass/high"],
    ),
    "a failed Job": (
        state({**JOB, "status": {"conditions": [{"type": "Failed", "status": "True", "message": "Late."}]}}),
        {},
        "It failed: Late.",
        [],
    ),
    "a DaemonSet that matches nothing": (
        state(TRAINER, daemonset(0, nodeSelector={"a": "b"})),
        {},
        "add `allow-idle: agent`",
        [],
    ),
    "a CronJob whose stand-in is not on our nodes": (
        cron_job("a", 8, "real"),
        {},
        "CronJob ml/a has 0 of 1 stand-in pod on our nodes",
        [],
    ),
}


@pytest.mark.parametrize(("deployed", "given", "says", "cures"), FAILURES.values(), ids=FAILURES)
def test_failures(deployed, given, says, cures):
    verdict = judge(deployed, setup(**given), [])
    failure = Finding.failure(*verdict.failures)
    assert says in failure.sentence
    assert sorted(set(failure.cures)) == cures
    assert not verdict.doubts


def test_a_refused_template_is_a_doubt_with_its_cure():
    verdict = judge(idle(refusal='RuntimeClass "kata" not found'), setup(), [])
    (doubt,) = verdict.doubts
    assert "Model ml/big has a pod template that would be refused" in doubt.sentence
    assert doubt.cures == ("RuntimeClass/kata",)
    assert "made no pod" in verdict.failures[0].sentence


WAITING = {
    "a pod that was not looked at": (state(pod()), {}),
    "a replica that is not made": (state(deployment(2), pod("system-0", owner=APP)), {}),
    "pods of an earlier version": (state(deployment(updated=0), pod("system-0", owner=APP)), {}),
    "a pod that preempts others": (state(pod(says="No.", status={"nominatedNodeName": "train-0"})), {}),
    "a quota that is not counted yet": (
        state(APP, failed_creates={"app": "status unknown for quota: q"}),
        {},
    ),
    "a Job's earlier wave": (state(JOB, pod("system-0", owner=JOB, status={"phase": "Succeeded"})), {}),
    "another scheduler in the user's cluster": (state(pod(schedulerName="volcano")), {"private": False}),
}


@pytest.mark.parametrize(("deployed", "given"), WAITING.values(), ids=WAITING)
def test_what_may_still_fix_is_neither_a_pass_nor_a_failure(deployed, given):
    verdict = judge_placement(deployed, setup(**given), Activity())
    assert len(verdict.waiting) == 1
    assert not verdict.failures


def test_nothing_is_clear_while_the_cloud_acts_and_no_refusal_counts_while_it_grows():
    assert judge_placement(state(), setup(), Activity()).is_clear
    assert not judge_placement(state(TRAINER), setup(), Activity(changing=True)).is_clear
    growing = judge_placement(refused(1), setup(), Activity(growing=True))
    assert growing.waiting
    assert not growing.failures


PASSES = {
    "a GPU pod in either pool": (state(TRAINER, pod("infer-0", 1)), {"gpu_pod": True, "min_gpus": 9}, []),
    "a CronJob beside the rest": (state(TRAINER) + cron_job("a", 8, "train-1"), {"min_gpus": 16}, []),
    "a missing Secret": (state(TRAINER, needs=[SECRET, SECRET]), {}, ["Secret/hub"]),
    "an assumed Secret": (state(TRAINER, needs=[SECRET]), {"assume": "secret/hub"}, []),
    "a promised Secret": (state(TRAINER, needs=[SECRET._replace(stored={})]), {}, []),
    "a Secret with the key": (
        state(TRAINER, needs=[SECRET._replace(stored={"data": {"token": ""}})]),
        {},
        [],
    ),
    "an empty Secret": (state(TRAINER, needs=[SECRET._replace(stored={"data": {}})]), {}, ["Secret/hub"]),
    "GPUs outside any template": (state(TRAINER) + resource(MODEL, Maker.STAND_INS), {}, ["Model/big"]),
    "a controller that made nothing": (state(TRAINER) + resource(MODEL, Maker.OPERATOR), {}, ["Model/big"]),
    "a controller that made a pod": (
        state(pod("train-0", 8, owner=MODEL)) + resource(MODEL, Maker.OPERATOR),
        {},
        [],
    ),
    "an idle template that fits": (state(TRAINER) + idle(8), {}, []),
    "an idle template that does not": (state(TRAINER) + idle(9), {}, ["Model/big"]),
    "an idle template with devices": (
        state(TRAINER) + idle(resourceClaims=[{}]),
        {},
        ["Model/big"],
    ),
    "a known class": (mounting({"storageClassName": "standard-rwo"}), {}, []),
    "an unknown class": (
        mounting({"storageClassName": "fast"}),
        {},
        ["StorageClass/fast"],
    ),
    "no default class": (mounting({}), {}, ["StorageClass/default"]),
    "a disk for a Job and a server": (
        mounting({"storageClassName": "standard-rwo"}, JOB, APP),
        {},
        ["PersistentVolumeClaim/data"],
    ),
    "a toleration that just misses": (
        state(MISSPELT, pod("system-0", owner=MISSPELT)),
        {},
        ["DaemonSet/agent"],
    ),
}


@pytest.mark.parametrize(("deployed", "given", "doubts"), PASSES.values(), ids=PASSES)
def test_passes_and_their_doubts(deployed, given, doubts):
    verdict = judge(deployed, setup(**given), [])
    assert ([*verdict.failures, *verdict.waiting], [each.object for each in verdict.doubts]) == ([], doubts)


@pytest.mark.parametrize(
    ("objects", "given", "note"),
    [
        (
            [TAINTED, pod("system-0", owner=TAINTED)],
            {},
            "DaemonSet ml/agent runs on no GPU node. It does not",
        ),
        (
            [daemonset(0, nodeSelector={"kubernetes.io/os": "windows"})],
            {},
            "is idle: it is for Windows nodes.",
        ),
        ([daemonset(0, nodeSelector={"a": "b"})], {"allow_idle": ["ml/a*"]}, "is idle: allow-idle names it."),
    ],
)
def test_notes(objects, given, note):
    verdict = judge(state(TRAINER, *objects), setup(**given), [])
    assert [note in found.sentence for found in verdict.notes] == [True]
    assert not verdict.doubts


PREEMPTED = {"conditions": [{"type": "DisruptionTarget", "reason": "PreemptionByScheduler"}]}


@pytest.mark.parametrize(
    ("past", "present", "says"),
    [
        (Past(seen=[pod(status=PREEMPTED)]), [], "was preempted by a pod of higher priority"),
        (Past(seen=[pod(status=PREEMPTED, owner=APP)]), [], ""),
        (Past(seen=[pod(nodeName="train-0")]), [], "set nodeName to train-0"),
        (Past(seen=[TRAINER, APP]), [], ""),
        (
            Past(orphans=[pod(owner=APP)]),
            [],
            "names the owner Deployment owner by an id that nothing here has",
        ),
        (Past(bare_pods=[TRAINER]), [], "Pod ml/trainer was preempted or deleted"),
        (Past(bare_pods=[TRAINER]), [TRAINER], ""),
    ],
)
def test_pods_that_are_gone(past, present, says):
    assert [says in found.sentence for found in lost_pods.failures(past, present)] == ([True] if says else [])


@pytest.mark.parametrize(
    ("cures", "assume", "advice"),
    [
        (["RuntimeClass/nvidia", "gpu-operator", "dra"], "", "gpu-operator, dra"),
        (["RuntimeClass/kata", "dra"], "dra", "RuntimeClass/kata"),
        (["dra"], "dra", ""),
        ([], "", ""),
    ],
)
def test_the_cure_comes_from_the_field_and_never_from_the_sentence(cures, assume, advice):
    said = "No driver publishes devices here."
    advised = failures.with_cures(Finding.failure(said, cures=cures), assumptions.parse(assume))
    added = advised.sentence.removeprefix(said)
    assert added == (advice and f" If the real cluster has what is missing, add `assume: {advice}`.")


def test_a_stand_in_that_the_look_did_not_list_is_waited_for():
    (unserved,) = cron_job("a", 8, "train-0")
    unserved.sets[0].pods = []
    assert judge_placement(controllers.with_stand_ins([], [unserved]), setup(), Activity()).waiting
