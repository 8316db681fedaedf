"""Whether what a check finds is a failure, a doubt or nothing, and that no choice of node changes it."""

import pytest

from steadyci.gate.finding import Finding
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL
from steadyci.kwok.simulate import storage
from steadyci.kwok.verdict import failures
from steadyci.kwok.verdict.judge import judge
from steadyci.kwok.workloads.workload import Maker, Mount
from tests.support.looks import look, state
from tests.support.verdicts import (
    JOB,
    MODEL,
    POOLS,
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

SYSTEM, INFER, TRAIN = POOLS
GPU = "nvidia.com/gpu"
ON_H100 = {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-h100-mega-80gb"}}
ON_L4 = {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}}
PLUGIN = "nvcr.io/nvidia/k8s-device-plugin:v0.17.0"
FOR_GPUS = [{"key": GPU, "operator": "Exists"}]
WRONG_EFFECT = [{"key": GPU, "operator": "Exists", "effect": "NoExecute"}]
VISIBLE = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
REQUIRED = {"gpu_pod": True}


def tainted(pool, key, value):
    taints = [{"key": key, "value": value, "effect": "NoSchedule"}]
    nodes = [{**node, "spec": {"taints": taints}} for node in pool.nodes]
    return pool.fixed(pool.name, nodes, pool.origin, pool.accelerator)


def agent(image="example", on="system-0", container=(), **spec):
    item = daemonset(1, containers=[{"image": image, **dict(container)}], **spec)
    return state(item, pod(on, owner=item, name="agent-0"))


def owned(item, node, **spec):
    made = pod(node, owner=item, tolerations=TOLERANT, **spec)
    return state({**item, "spec": {**item["spec"], "template": {"spec": made["spec"]}}}, made)


def hook(gpus):
    made = pod("train-0", gpus, name="warm-up", status={"phase": "Succeeded"})
    made["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    return state(made)


def needing(**secret):
    return state(TRAINER, needs=[SECRET._replace(stored=secret)])


def sharing_a_disk(*nodes, **spec):
    wish = {"accessModes": ["ReadWriteOnce"], "volumeName": "pvc-data", "storageClassName": "standard-rwo"}
    classes = {"standard-rwo": {"metadata": {}, "provisioner": "disks"}}
    claim, app = stored("PersistentVolumeClaim", "data", wish), deployment(len(nodes))
    volumes = [{"persistentVolumeClaim": {"claimName": "data"}}]
    pods = [
        pod(node, 4, name=f"app-{n}", owner=app, volumes=volumes, tolerations=TOLERANT, **spec)
        for n, node in enumerate(nodes)
    ]
    return claim, [app, *pods], [Mount(claim, classes, [])]


def on_one_disk(*nodes, **spec):
    _, objects, mounts = sharing_a_disk(*nodes, **spec)
    return state(*objects, mounts=mounts)


def outcome(deployed, given):
    """Return the failure as the user reads it, and the objects of the doubts."""
    given = dict(given)
    pools = given.pop("pools", POOLS)
    background = given.pop("background", ())
    case = setup(**given)._replace(pools=pools, background=background)
    verdict = judge(deployed, case, [])
    assert not verdict.waiting
    failure = failures.with_cures(failures.describe("", verdict.failures, case), case.expected.assumed)
    return failure.sentence, [doubt.object for doubt in verdict.doubts]


SERVER = state(pod("train-0", 8, name="trainer", tolerations=TOLERANT))
WEB = state(pod("system-0", name="web"))
LOGS = agent(on="train-0", tolerations=TOLERANT)
TEAM_POOL = {"pools": [SYSTEM, INFER, tainted(TRAIN, "team", "research")]}
TOGETHER = {
    "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOSTNAME_LABEL}]}
}

FAILURES = {
    "a missing key": (
        needing(data={"tokens": ""}),
        {},
        "Did you mean 'tokens'? If the real cluster has what is missing, add `assume: Secret/hub`.",
    ),
    "a toleration's wrong effect": (
        SERVER + agent(tolerations=WRONG_EFFECT),
        {},
        "If those nodes can do without it, add `assume: DaemonSet/agent`.",
    ),
    "a toleration's wrong value": (
        SERVER + agent(tolerations=[{"key": GPU, "value": "true"}]),
        {},
        "DaemonSet ml/agent runs on no GPU node",
    ),
    "a plugin on no GPU node": (agent(PLUGIN), {}, "is a device plugin"),
    "a plugin that selects no GPU node": (
        SERVER + agent(PLUGIN, nodeSelector={HOSTNAME_LABEL: "system-0"}),
        {},
        "is a device plugin",
    ),
    "a plugin that misses a pod's only pool": (
        state(pod("train-0", 1, tolerations=TOLERANT, **ON_H100)) + agent(PLUGIN, tolerations=FOR_GPUS),
        TEAM_POOL,
        "does not tolerate the taint team=research:NoSchedule",
    ),
    "a DaemonSet in place of a server": (LOGS + WEB, REQUIRED, "was placed for Pod ml/web"),
    "a DaemonSet in place of an operator's pods": (
        LOGS + resource(MODEL, Maker.STAND_INS),
        REQUIRED,
        "was placed for Model ml/big",
    ),
    "a hook as the GPU pod": (hook(1) + WEB, REQUIRED, "hooks, such as Pod ml/warm-up, do not count"),
    "a hook for min-gpus": (hook(1) + SERVER, {"min_gpus": 9}, "asks for 8 GPUs, but min-gpus is 9"),
    "a failure that assume does not lift": (LOGS + WEB, {**REQUIRED, "assume": "DaemonSet/agent"}, "Only"),
}


@pytest.mark.parametrize(("deployed", "given", "says"), FAILURES.values(), ids=FAILURES)
def test_what_is_surely_wrong_fails(deployed, given, says):
    failure, _ = outcome(deployed, given)
    assert says in failure


AGENT = ["DaemonSet/agent"]
PASSES = {
    "an assumed key": (needing(data={"a": ""}), {"assume": "Secret/hub"}, []),
    "a key that an annotation asks for": (
        needing(data={"a": ""}, metadata={"annotations": {"example.com/generate": "key,token"}}),
        {},
        ["Secret/hub"],
    ),
    "an assumed DaemonSet": (SERVER + agent(tolerations=WRONG_EFFECT), {"assume": "DaemonSet/agent"}, []),
    "a toleration for another pool": (
        SERVER + agent(tolerations=[{"key": "team", "value": "web"}]),
        {"pools": [tainted(SYSTEM, "team", "web"), tainted(TRAIN, "team", "research")]},
        [],
    ),
    "a toleration that misses one pool of two": (
        SERVER + agent(tolerations=[*FOR_GPUS, {"key": "team", "value": "reserch"}]),
        TEAM_POOL,
        AGENT,
    ),
    "an agent that wants no GPU": (SERVER + agent(), {}, []),
    "an agent that sees the GPUs": (SERVER + agent(container={"env": VISIBLE}), {}, AGENT),
    "an agent with a GPU's image": (SERVER + agent("mirror.example/dcgm-exporter:4"), {}, AGENT),
    "a plugin on every GPU node": (SERVER + agent(PLUGIN, tolerations=FOR_GPUS), {}, []),
    "a plugin that misses a spare pool": (SERVER + agent(PLUGIN, tolerations=FOR_GPUS), TEAM_POOL, AGENT),
    "a plugin for one pool": (SERVER + agent(PLUGIN, tolerations=FOR_GPUS, **ON_L4), TEAM_POOL, []),
    "a plugin beside the operator's": (SERVER + agent(PLUGIN), {"assume": "gpu-operator"}, AGENT),
    "a plugin beside an earlier one": (
        SERVER + agent(PLUGIN),
        {"background": agent(PLUGIN, tolerations=TOLERANT)},
        [],
    ),
    "another vendor's plugin": (SERVER + agent("rocm/k8s-device-plugin:1"), {}, []),
    "a network's plugin": (SERVER + agent("example.com/aws-efa-k8s-device-plugin:1"), {}, []),
    "another program of the plugin's image": (
        SERVER + agent(PLUGIN, container={"command": ["gpu-feature-discovery"], "env": VISIBLE}),
        {},
        AGENT,
    ),
    "nothing but a DaemonSet": (LOGS + hook(0), REQUIRED, []),
    "a DaemonSet for the GPU nodes": (
        agent(on="train-0", tolerations=TOLERANT, **ON_H100) + WEB,
        REQUIRED,
        [],
    ),
    "a CronJob as the GPU pod": (cron_job("a", 8, "train-0") + WEB, {**REQUIRED, "min_gpus": 8}, []),
    "a Job as the GPU pod": (owned(JOB, "train-0", gpus=1), {**REQUIRED, "min_gpus": 1}, []),
    "a lost request": (owned(deployment(), "train-0", **ON_H100), REQUIRED, ["Deployment/app"]),
    "one lost request of two": (
        SERVER + owned(deployment(), "train-0", **ON_H100),
        REQUIRED,
        ["Deployment/app"],
    ),
    "a Job's lost request": (owned(JOB, "train-0", **ON_H100), REQUIRED, ["Job/job"]),
    "a Job that helps a server": (SERVER + owned(JOB, "train-0", **ON_H100), REQUIRED, []),
    "a server that shares GPUs unasked": (
        owned(deployment(), "train-0", containers=[{"env": VISIBLE}], **ON_H100),
        REQUIRED,
        [],
    ),
    "a claim for devices on a GPU node": (owned(JOB, "train-0", resourceClaims=[{}]), REQUIRED, []),
    "the same claim on another node": (owned(JOB, "system-0", resourceClaims=[{}]), REQUIRED, []),
    "a disk's pods together by chance": (
        on_one_disk("train-0", "train-0"),
        {},
        ["PersistentVolumeClaim/data"],
    ),
    "a disk's pods with an affinity": (on_one_disk("train-0", "train-0", affinity=TOGETHER), {}, []),
    "a disk's pods with one node to go to": (on_one_disk("infer-0", "infer-0", **ON_L4), {}, []),
}


@pytest.mark.parametrize(("deployed", "given", "doubts"), PASSES.values(), ids=PASSES)
def test_what_may_be_sound_passes(deployed, given, doubts):
    assert outcome(deployed, given) == ("", doubts)


def test_a_missing_claim_comes_first_and_no_pool_is_blamed():
    says = 'persistentvolumeclaim "weights" not found.'
    failure, _ = outcome(refused(1, says, **ON_H100), {})
    assert failure == (
        "Pod ml/pod: It needs the PersistentVolumeClaim weights, which the deploy does not make. "
        f'The scheduler says "{says}" '
        "If the real cluster has what is missing, add `assume: PersistentVolumeClaim/weights`."
    )


def test_only_the_pools_that_a_pod_selects_are_explained():
    said = Finding.failure(*judge(refused(9, **ON_H100), setup(), []).failures).sentence
    assert "at most 8 is allocatable on train-0 to train-1" in said
    assert "infer-0" not in said


@pytest.mark.parametrize(
    "scattered", [("infer-0", "train-0"), ("train-0", "train-1"), ("infer-0", "train-1")]
)
def test_a_disk_is_tied_where_its_pods_have_room_wherever_they_are_now(scattered):
    claim, objects, _ = sharing_a_disk(*scattered)
    others = [pod("infer-0", 1, name="a"), pod("train-0", 1, name="b")]
    nodes = [node for pool in POOLS for node in pool.nodes]
    assert storage.roomiest_node(claim, "", nodes, look(*objects, *others))["metadata"]["name"] == "train-1"
