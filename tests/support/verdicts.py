"""Pools, and objects as an API server gives them, for the tables of the verdict."""

from steadyci.core.report import Report
from steadyci.kwok.kube.references import Reference
from steadyci.kwok.model import (
    CaseSetup,
    Expected,
)
from steadyci.kwok.pools import clouds, fixed
from steadyci.kwok.pools.fixed import PoolSpec
from steadyci.kwok.run import assumptions
from steadyci.kwok.selection.catalogue import CatalogueSettings, select
from steadyci.kwok.workloads import controllers, custom
from steadyci.kwok.workloads.kinds import Kinds
from steadyci.kwok.workloads.workload import Maker, Need, PodSet, Workload
from tests.support.cluster import pod_spec
from tests.support.looks import state

TOLERANT = [{"operator": "Exists"}]


def profiles(accelerator):
    return select(
        CatalogueSettings(profiles=["builtin"]), Report({}, None, None), "", "gke", accelerator
    ).match


# There are three pools, so that no rule can count on one with GPUs and one without.
POOLS = fixed.build(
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
    return stored("Deployment", "app", {"replicas": replicas, "template": {}, **spec}, status)


def daemonset(wanted, **spec):
    status = {"observedGeneration": 1, "desiredNumberScheduled": wanted, "updatedNumberScheduled": wanted}
    return stored("DaemonSet", "agent", {"template": {"spec": pod_spec(**spec)}}, status)


def cron_job(name, gpus, node):
    """Its one stand-in pod is on that node."""
    item = stored("CronJob", name, {})
    stand_in = stored("ReplicaSet", f"{name}-stand-in", {"template": {}}, {"observedGeneration": 1})
    unserved = Workload(item, [PodSet(item, "", {}, 1, controller=stand_in)], Maker.STAND_INS, lasts=False)
    return controllers.with_stand_ins(
        state(stand_in, pod(node, gpus, name=f"{name}-0", owner=stand_in)), [unserved]
    )


def resource(item, maker):
    workload = custom.read(item, Kinds())
    workload.maker = maker
    return [workload]


def refused(gpus=0, says="No.", **spec):
    return state(pod("", gpus, says=says, tolerations=TOLERANT, **spec))


APP, TRAINER = deployment(), pod("train-0", 8, name="trainer")
JOB = stored("Job", "job", {"parallelism": 1, "template": {}})
SECRET = Need("Pod ml/trainer", Reference("Secret", "hub", "token"), None)
MODEL = {**stored("Model", "big", {"gpus": 8}), "apiVersion": "example.com/v1"}
