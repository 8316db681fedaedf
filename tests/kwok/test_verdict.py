"""The rules of the verdict, as tables. Each row is a state as an API server gives it; none runs here."""

import pytest

from steadyci.core.report import Report
from steadyci.kwok.hardware import clouds, pools
from steadyci.kwok.hardware.pools import PoolSpec
from steadyci.kwok.kube.pod_sets import PodSet
from steadyci.kwok.kube.references import Reference
from steadyci.kwok.model import (
    COUNT,
    STANDS_FOR,
    CaseSetup,
    DeployState,
    Expected,
    Mounts,
    Needed,
    Problem,
    Template,
)
from steadyci.kwok.run import assumptions
from steadyci.kwok.selection.catalogue import CatalogueSettings, select
from steadyci.kwok.verdict import failures, lost_pods, placement
from steadyci.kwok.verdict.judge import judge
from tests.support.cluster import pod_spec

TOLERANT = [{"operator": "Exists"}]


def profiles(accelerator):
    return select(
        CatalogueSettings(profiles=["builtin"]), Report({}, None, None), "", "gke", accelerator
    ).match


# There are three pools, so that no rule can count on one with GPUs and one without.
POOLS = pools.build(
    [
        PoolSpec("system", profiles("l4").system, 2),
        PoolSpec("infer", profiles("l4").gpu, 1),
        PoolSpec("train", profiles("h100").gpu, 2),
    ],
    kwok_taint=False,
)


def setup(assume="", private=True, **expected):
    return CaseSetup(POOLS, clouds.of("gke"), Expected(assumptions.parse(assume), **expected), private)


def stored(kind, name, spec, status=(), owner=None, **metadata):
    metadata = {"name": name, "namespace": "ml", "uid": name, "generation": 1, **metadata}
    if owner:
        metadata["ownerReferences"] = [
            {"kind": owner["kind"], "name": "owner", "uid": owner["metadata"]["uid"]}
        ]
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec, "status": dict(status)}


def pod(node="", gpus=0, *, name="pod", owner=None, says=None, status=(), **spec):
    """It is bound to `node`, or refused with the scheduler's `says`, or not yet looked at."""
    scheduled = (
        {"status": "False", "reason": "Unschedulable", "message": says} if says else {"status": "True"}
    )
    conditions = [{"type": "PodScheduled", **scheduled}] if node or says else []
    spec = pod_spec(gpus, **{"schedulerName": "default-scheduler", "nodeName": node, **spec})
    return stored("Pod", name, spec, {"phase": "Pending", "conditions": conditions, **dict(status)}, owner)


def deployment(replicas=1, updated=None, **spec):
    status = {"observedGeneration": 1, "updatedReplicas": replicas if updated is None else updated}
    return stored("Deployment", "app", {"replicas": replicas, **spec}, status)


def daemonset(wanted, **spec):
    status = {"observedGeneration": 1, "desiredNumberScheduled": wanted, "updatedNumberScheduled": wanted}
    return stored("DaemonSet", "agent", {"template": {"spec": pod_spec(**spec)}}, status)


def stand_in(name, gpus, node):
    marks = {STANDS_FOR: f"CronJob ml/{name}", COUNT: "1"}
    top = stored("ReplicaSet", name, {"replicas": 1}, {"observedGeneration": 1}, annotations=marks)
    return DeployState([top], [pod(node, gpus, name=f"{name}-0", owner=top)])


def state(*objects, **observed):
    pods = [each for each in objects if each["kind"] == "Pod"]
    return DeployState([each for each in objects if each not in pods], pods, **observed)


def refused(gpus=0, says="No.", **spec):
    return state(pod("", gpus, says=says, tolerations=TOLERANT, **spec))


def asking(resource):
    return refused(containers=[{"resources": {"limits": {resource: "1"}}}])


def template(gpus=0, refusal="", **spec):
    owner = stored("Model", "big", {})
    return Template(PodSet(owner, "", {}, 0), pod_spec(gpus, tolerations=TOLERANT, **spec), refusal)


def mounting(claim_spec, *owners, classes=("standard-rwo",)):
    wish = {"accessModes": ["ReadWriteOnce"], "volumeName": "pvc-data", **claim_spec}
    volumes = [{"persistentVolumeClaim": {"claimName": "data"}}]
    users = [pod("system-0", owner=each, volumes=volumes) for each in owners or [None]]
    known = {name: {"metadata": {}, "provisioner": "disks"} for name in classes}
    return [Mounts(users, {("ml", "data"): stored("PersistentVolumeClaim", "data", wish)}, known, [])]


APP, TRAINER = deployment(), pod("train-0", 8, name="trainer")
JOB = stored("Job", "job", {"parallelism": 1})
SECRET = Needed("Pod ml/trainer", Reference("Secret", "hub", "token"), None)
MODEL = {**stored("Model", "big", {"gpus": 8}), "apiVersion": "example.com/v1"}
DEVICES = {"results": [{"driver": "gpu.nvidia.com"}] * 20}
CLAIM = stored(
    "ResourceClaim", "c", {}, {"reservedFor": [{"uid": "trainer"}], "allocation": {"devices": DEVICES}}
)
EVERYWHERE, TAINTED = daemonset(1, tolerations=TOLERANT), daemonset(1)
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
        state(turns=[stand_in("a", 8, "train-0"), stand_in("b", 8, "train-0")]),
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
        state(pod(resourceClaims=[{}]), obstacles={"pod": Problem("No driver.", ["dra"])}),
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
        state(APP, blocked={"app": "no PriorityClass with name high was found"}),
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
    "only a refused template": (
        state(templates=[template(refusal='RuntimeClass "kata" not found')]),
        {},
        "Model ml/big has a pod template that would be refused",
        ["RuntimeClass/kata"],
    ),
}


@pytest.mark.parametrize(("deployed", "given", "says", "cures"), FAILURES.values(), ids=FAILURES)
def test_failures(deployed, given, says, cures):
    verdict = judge(deployed, setup(**given))
    problem = Problem.of(*verdict.failures)
    assert says in problem.text and (sorted(set(problem.cures)), list(verdict.doubts)) == (cures, [])


WAITING = {
    "a pod that was not looked at": (state(pod()), {}),
    "a replica that is not made": (state(deployment(2), pod("system-0", owner=APP)), {}),
    "pods of an earlier version": (state(deployment(updated=0), pod("system-0", owner=APP)), {}),
    "a pod that preempts others": (state(pod(says="No.", status={"nominatedNodeName": "train-0"})), {}),
    "a quota that is not counted yet": (state(APP, blocked={"app": "status unknown for quota: q"}), {}),
    "a simulator's change": (state(TRAINER, changing=True), {}),
    "another scheduler in the user's cluster": (state(pod(schedulerName="volcano")), {"private": False}),
}


@pytest.mark.parametrize(("deployed", "given"), WAITING.values(), ids=WAITING)
def test_what_may_still_mend_is_neither_a_pass_nor_a_failure(deployed, given):
    verdict = judge(deployed, setup(**given))
    assert (len(verdict.waiting), list(verdict.failures)) == (1, [])


PASSES = {
    "a GPU pod in either pool": (state(TRAINER, pod("infer-0", 1)), {"gpu_pod": True, "min_gpus": 9}, []),
    "a CronJob beside the rest": (state(TRAINER, turns=[stand_in("a", 8, "train-1")]), {"min_gpus": 16}, []),
    "no pod yet, with more to come": (state(partial=True), {}, []),
    "a missing Secret": (state(TRAINER, needed=[SECRET, SECRET]), {}, ["Secret/hub"]),
    "an assumed Secret": (state(TRAINER, needed=[SECRET]), {"assume": "secret/hub"}, []),
    "a promised Secret": (state(TRAINER, needed=[SECRET._replace(stored={})]), {}, []),
    "a Secret with the key": (
        state(TRAINER, needed=[SECRET._replace(stored={"data": {"token": ""}})]),
        {},
        [],
    ),
    "a Secret without it": (
        state(TRAINER, needed=[SECRET._replace(stored={"data": {"a": ""}})]),
        {},
        ["Secret/hub"],
    ),
    "GPUs outside any template": (state(TRAINER, unserved=[MODEL]), {}, ["Model/big"]),
    "a controller that made nothing": (state(TRAINER, served=[MODEL]), {}, ["Model/big"]),
    "a controller that made a pod": (state(pod("train-0", 8, owner=MODEL), served=[MODEL]), {}, []),
    "an idle template that fits": (state(TRAINER, templates=[template(8)]), {}, []),
    "an idle template that does not": (state(TRAINER, templates=[template(9)]), {}, ["Model/big"]),
    "an idle template with devices": (
        state(TRAINER, templates=[template(resourceClaims=[{}])]),
        {},
        ["Model/big"],
    ),
    "a known class": (state(TRAINER, mounts=mounting({"storageClassName": "standard-rwo"})), {}, []),
    "an unknown class": (
        state(TRAINER, mounts=mounting({"storageClassName": "fast"})),
        {},
        ["StorageClass/fast"],
    ),
    "no default class": (state(TRAINER, mounts=mounting({})), {}, ["StorageClass/default"]),
    "a disk for a Job and a server": (
        state(TRAINER, mounts=mounting({"storageClassName": "standard-rwo"}, JOB, APP)),
        {},
        ["PersistentVolumeClaim/data"],
    ),
    "only a DaemonSet on the GPUs": (
        state(
            EVERYWHERE,
            pod("train-0", owner=EVERYWHERE, nodeSelector={"kubernetes.io/hostname": "train-0"}),
            pod("system-0", name="web"),
        ),
        {"gpu_pod": True},
        ["DaemonSet/agent"],
    ),
    "a toleration that just misses": (
        state(MISSPELT, pod("system-0", owner=MISSPELT)),
        {},
        ["DaemonSet/agent"],
    ),
}


@pytest.mark.parametrize(("deployed", "given", "doubts"), PASSES.values(), ids=PASSES)
def test_passes_and_their_doubts(deployed, given, doubts):
    verdict = judge(deployed, setup(**given))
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
    verdict = judge(state(TRAINER, *objects), setup(**given))
    assert [note in each for each in verdict.notes] == [True] and not verdict.doubts


PREEMPTED = {"conditions": [{"type": "DisruptionTarget", "reason": "PreemptionByScheduler"}]}


@pytest.mark.parametrize(
    ("deployed", "says"),
    [
        (state(seen=[pod(status=PREEMPTED)]), "was preempted by a pod of higher priority"),
        (state(seen=[pod(status=PREEMPTED, owner=APP)]), ""),
        (state(seen=[pod(nodeName="train-0")]), "set nodeName to train-0"),
        (state(seen=[TRAINER, APP]), ""),
        (state(orphans=[pod(owner=APP)]), "names the owner Deployment owner by an id that nothing here has"),
        (state(bare_pods=[TRAINER]), "Pod ml/trainer was preempted or deleted"),
        (state(TRAINER, bare_pods=[TRAINER]), ""),
    ],
)
def test_pods_that_are_gone(deployed, says):
    assert [says in each.text for each in lost_pods.problems(deployed)] == ([True] if says else [])


@pytest.mark.parametrize(
    ("problem", "assume", "advice"),
    [
        (Problem("No.", ["RuntimeClass/nvidia", "gpu-operator", "dra"]), "", "gpu-operator, dra"),
        (Problem("No.", ["RuntimeClass/kata", "dra"]), "dra", "RuntimeClass/kata"),
        (Problem("No.", ["dra"]), "dra", ""),
        (Problem("No driver publishes devices here."), "", ""),
    ],
)
def test_the_cure_comes_from_the_field_and_never_from_the_sentence(problem, assume, advice):
    added = failures.with_cures(problem, assumptions.parse(assume)).text.removeprefix(problem.text)
    assert added == (advice and f" If the real cluster has what is missing, add `assume: {advice}`.")


HOOK = stored("Job", "hook", {"parallelism": 1}, annotations={"helm.sh/hook": "post-install"})
ENDING = pod("train-0", name="ending", owner=APP)
ENDING["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("top", "others", "started"),
    [
        (APP, [], []),
        (APP, [ENDING], ["ending"]),
        (APP, [pod("train-1", name="surplus", owner=APP)], ["pod", "surplus"]),
        (deployment(2), [], ["pod"]),
        (deployment(updated=0), [], ["pod"]),
        (HOOK, [], ["pod"]),
    ],
)
def test_the_kubelet_is_spared_only_the_pods_that_nothing_waits_for(top, others, started):
    left = placement.without_placed(state(top, pod("train-0", owner=top), *others))
    assert [each["metadata"]["name"] for each in left.pods] == started
