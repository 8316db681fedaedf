"""Small deploys with their right result on a cloud, for tests/kwok/simulate/test_clouds.py."""

from typing import NamedTuple

from tests.support.cluster import pod, thing, workload
from tests.support.workloads import (
    CLAIMING,
    asking,
    claim,
    cron_job,
    defined,
    device_template,
    job_set,
    mounting,
    pytorch_job,
    ray,
    requiring,
    template,
)


class Scenario(NamedTuple):
    """`says` are parts of the failure, or else of the doubts. `doubts` are the doubts' objects."""

    hardware: str
    objects: list
    says: tuple = ()
    doubts: tuple = ()


def server(gpus=1, replicas=1, name="server", **pods):
    return workload("Deployment", name, gpus, replicas=replicas, pods=pods)


def agent(name="agent", **pods):
    return workload("DaemonSet", name, pods=pods)


def reading(secret):
    token = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": secret, "key": "token"}}}
    return asking({"nvidia.com/gpu": 1}, env=[token])


def quota(hard, **spec):
    return thing("ResourceQuota", "quota", spec={"hard": hard, **spec})


def inside(namespace, item):
    return {**item, "metadata": {**item["metadata"], "namespace": namespace}}


def unknown(name="lr", **spec):
    return thing("Sweep", name, "example.com/v1", spec=spec)


GPU_NODES = {"nodeSelector": {"nvidia.com/gpu.present": "true"}}
TOLERANT = {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}
ARM = {"nodeSelector": {"kubernetes.io/arch": "arm64"}}
CRITICAL = {"priorityClassName": "system-node-critical"}
FOR_CRITICAL = {
    "matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}]
}
LIMIT_RANGE = thing("LimitRange", "range", spec={"limits": [{"type": "Container", "default": {"cpu": 300}}]})
NEEDY = {
    **asking(
        {"nvidia.com/gpu": 1},
        env=[
            {"name": "A", "valueFrom": {"secretKeyRef": {"name": "hub-token", "key": "token"}}},
            {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "made", "key": "absent"}}},
        ],
        envFrom=[{"secretRef": {"name": "spare", "optional": True}}],
    ),
    "serviceAccountName": "runner",
    "imagePullSecrets": [{"name": "registry"}],
    "volumes": [
        {
            "name": "a",
            "projected": {
                "sources": [{"configMap": {"name": name}} for name in ("kube-root-ca.crt", "tuning")]
            },
        },
        {"name": "b", "secret": {"secretName": "tls"}},
    ],
}
CERTIFICATE = thing("Certificate", "cert", "cert-manager.io/v1", spec={"secretName": "tls"})
MONITOR = thing("ServiceMonitor", "server", "monitoring.coreos.com/v1", spec={})
LOCAL_VOLUME = thing(
    "PersistentVolume",
    "local",
    spec={
        "capacity": {"storage": "1Ti"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "manual",
        "local": {"path": "/data"},
        "nodeAffinity": {
            "required": {
                "nodeSelectorTerms": [
                    {"matchExpressions": [{"key": "nvidia.com/gpu.present", "operator": "Exists"}]}
                ]
            }
        },
    },
)
DEFAULT_CLASS = thing(
    "StorageClass",
    "gp2",
    "storage.k8s.io/v1",
    {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    provisioner="ebs.csi.aws.com",
    volumeBindingMode="WaitForFirstConsumer",
)
WITH_THE_MASTER = {
    "affinity": {
        "podAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [
                {
                    "labelSelector": {"matchLabels": {"training.kubeflow.org/replica-type": "master"}},
                    "topologyKey": "topology.kubernetes.io/zone",
                }
            ]
        }
    }
}
LARGE_GPU = "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('70Gi')) > 0"

PASSING = {
    "node-facts": Scenario(
        "eks/h100",
        [
            server(
                **asking(
                    {
                        "nvidia.com/gpu": 8,
                        "vpc.amazonaws.com/efa": 32,
                        "hugepages-2Mi": "5120Mi",
                        "memory": "1900Gi",
                    }
                ),
                nodeSelector={
                    "nvidia.com/gpu.family": "hopper",
                    "eks.amazonaws.com/capacityType": "ON_DEMAND",
                },
            )
        ],
    ),
    "idle-by-design": Scenario(
        "eks/h100",
        [
            server(),
            agent("windows", **requiring("kubernetes.io/os", "In", "windows")),
            agent("sharing", nodeSelector={"nvidia.com/mps.capable": "true"}),
        ],
    ),
    "only-daemonsets": Scenario("eks/h100", [agent(), agent("other")]),
    "gpu-request-lost-with-its-selector": Scenario(
        "eks/h100", [server(0, **GPU_NODES)], ("asks for no GPU",), ("Deployment/server",)
    ),
    "references": Scenario(
        "eks/h100",
        [server(**NEEDY), thing("ConfigMap", "made"), *defined(CERTIFICATE)],
        ("Deployment default/server needs the Secret hub-token", "the key absent of the ConfigMap made"),
        (
            "ConfigMap/made",
            "ConfigMap/tuning",
            "Secret/hub-token",
            "Secret/registry",
            "ServiceAccount/runner",
        ),
    ),
    "no-default-class": Scenario(
        "eks/h100", [claim(), server(**mounting())], ("none is the default",), ("StorageClass/default",)
    ),
    "own-default-class": Scenario("eks/h100", [claim(), server(**mounting()), DEFAULT_CLASS]),
    "own-volume": Scenario("eks/h100", [claim("manual"), server(**mounting()), LOCAL_VOLUME]),
    "no-volume": Scenario(
        "eks/h100",
        [claim(""), server(**mounting())],
        ("needs a PersistentVolume",),
        ("PersistentVolumeClaim/data",),
    ),
    "one-disk-on-one-node": Scenario(
        "eks/h100",
        [claim("gp2"), server(2, 3, **mounting()), pod("a", 1, **mounting()), pod("b", 1, **mounting())],
        ("nothing keeps the pods that share it on one node",),
        ("PersistentVolumeClaim/data",),
    ),
    "cron-jobs-take-turns": Scenario("eks/h100", [cron_job(name, 8, parallelism=4) for name in "ab"]),
    "stand-ins-fill-the-nodes": Scenario(
        "eks/h100",
        [*defined(ray("RayService", 8, replicas=2)), *defined(pytorch_job(4, 3, **WITH_THE_MASTER))],
    ),
    "dormant": Scenario(
        "eks/h100",
        [
            server(8, 4),
            server(8, 0, "small"),
            server(99, 0, "large"),
            workload("Job", "paused", 99, parallelism=0),
            cron_job("manual", 99, suspend=True),
        ],
        ("Deployment default/large has a pod template that fits no node. It asks for nvidia.com/gpu 99",),
        ("CronJob/manual", "Deployment/large", "Job/paused"),
    ),
    "unknown-kinds": Scenario(
        "eks/h100",
        [
            server(8, 4, **CRITICAL),
            *defined(unknown("fits", trial=template(8))),
            unknown("large", trial=template(9)),
            unknown("request", gpus=64),
            unknown("unreadable", trial=template("${n}")),
        ],
        (
            "(spec.trial.spec) has a pod template that fits no node",
            "64 GPUs at spec.gpus",
            "would be refused",
        ),
        ("Sweep/fits", "Sweep/large", "Sweep/request", "Sweep/unreadable"),
    ),
    "shared-files": Scenario(
        "aks/h100",
        [
            claim("azurefile-csi", "ReadWriteMany"),
            server(8, 2, **mounting(), nodeSelector={"kubernetes.azure.com/accelerator": "nvidia"}),
        ],
    ),
    "toleration-given-on-oke": Scenario("oke/a10", [claim(), server(**mounting())]),
    "arm-selected": Scenario(
        "gke/gb200", [server(**ARM), agent(**TOLERANT, **requiring("kubernetes.io/arch", "In", "arm64"))]
    ),
    "critical-with-quota": Scenario(
        "gke/l4",
        [
            pod(gpus=1, **CRITICAL),
            quota({"pods": 9}, scopeSelector=FOR_CRITICAL),
            inside("kube-system", server(**CRITICAL)),
        ],
    ),
    "agent-nearly-tolerant": Scenario(
        "gke/l4",
        [server(), agent("kept-off"), agent(tolerations=[{"key": "nvidia.com/gpus", "value": "true"}])],
        ("runs on no GPU node", "its nearest toleration is {key: nvidia.com/gpus, value: true}"),
        ("DaemonSet/agent",),
    ),
    "key-that-an-operator-adds": Scenario(
        "gke/l4",
        [server(**reading("tls")), thing("Secret", "tls", stringData={"a": "b"}), *defined(CERTIFICATE)],
    ),
    "class-of-another-cloud": Scenario(
        "gke/l4", [claim("gp3"), server(**mounting())], ("has premium-rwo, standard,",), ("StorageClass/gp3",)
    ),
    "job-beside-the-disks-holder": Scenario(
        "gke/l4",
        [claim(), server(**mounting()), workload("Job", "download", pods=mounting())],
        ("only if it gets the disk first",),
        ("PersistentVolumeClaim/data",),
    ),
}

FAILING = {
    "what-nodes-lack": Scenario(
        "eks/h100",
        [
            server(name="a", **asking({"nvidia.com/gpu": 8, "cpu": 192, "vpc.amazonaws.com/efa": 33})),
            server(name="b", **requiring("node-role.kubernetes.io/control-plane", "Exists")),
            server(name="c", nodeSelector={"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}),
            server(name="d", **asking({"nvidia.com/mig-1g.5gb": 1})),
            thing("Namespace", "team"),
            inside("team", LIMIT_RANGE),
            inside("team", server()),
        ],
        (
            *("It asks for cpu 192, but at most 191450m", "vpc.amazonaws.com/efa 33, but at most 32"),
            "node-role.kubernetes.io/control-plane, which it requires: a managed cluster has no",
            "gke-accelerator=nvidia-h100-80gb, which it requires; the nearest is nvidia.com/gpu.product=",
            "these GPUs have the MIG slices 1g.10gb,",
            *("It asks for cpu 300", "hugepages-2Mi 42242Mi"),
        ),
    ),
    "idle-by-mistake": Scenario(
        "eks/h100",
        [
            server(),
            agent("a", nodeSelector={"nvidia.com/mps.capable": "true", "nvidia.com/gpu.presnt": "true"}),
            agent("b", nodeSelector={"kubernetes.io/os": "Linux"}),
        ],
        ("the nearest is nvidia.com/gpu.present=true", "`allow-idle: a`", "that label is 'linux'"),
    ),
    "gpu-request-lost": Scenario(
        "eks/h100",
        [server(0), agent()],
        ("which runs everywhere", "was placed for Deployment default/server"),
    ),
    "missing-key": Scenario(
        "eks/h100",
        [server(**reading("hub")), thing("Secret", "hub", stringData={"tokens": "b"})],
        ("the key token of the Secret hub, which lacks it", "`assume: Secret/hub`"),
    ),
    "own-quota": Scenario(
        "eks/h100", [server(8, 2), quota({"requests.nvidia.com/gpu": 8})], ("exceeded quota",)
    ),
    "each-cure": Scenario(
        "eks/a100",
        [
            server(name="a", runtimeClassName="nvidia"),
            server(name="b", **asking({"nvidia.com/mig-1g.5gb": 1})),
            server(0, name="c", **CLAIMING),
            device_template(1),
            server(name="d", **mounting("models")),
            server(name="e", priorityClassName="high"),
        ],
        ("`assume: gpu-operator, PriorityClass/high, PersistentVolumeClaim/models, dra, mig=1g.5gb`",),
    ),
    "misspelt-kind": Scenario(
        "eks/h100",
        [server(), {**MONITOR, "kind": "ServiceMonitr"}],
        ("nearly the kind ServiceMonitor", "`assume: Kind/ServiceMonitr`"),
    ),
    "cron-job-beside-the-rest": Scenario(
        "eks/h100",
        [server(), cron_job("a", 1), cron_job("nightly", 8, parallelism=4)],
        ("CronJob default/nightly has 3 of 4 stand-in pods",),
    ),
    "cron-job-without-gpus": Scenario("eks/h100", [cron_job("a", 0)], ("no pod is on an accelerated node",)),
    "ray-too-many": Scenario(
        "eks/h100",
        defined(ray("RayJob", 8, replicas=100000)),
        ("RayJob default/train (gpu) has 4 of 100000 stand-in",),
    ),
    "ray-with-a-typo": Scenario(
        "eks/h100",
        defined(ray("RayCluster", 8, replicas=1, pods={"nodeSelecter": {}})),
        ("RayCluster default/train (gpu) has a pod template that the API server rejects", "nodeSelecter"),
    ),
    "stale-owner": Scenario(
        "eks/h100",
        [
            pod(gpus=1),
            {
                **server(99),
                "metadata": {
                    "name": "server",
                    "ownerReferences": [
                        {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"}
                    ],
                },
            },
        ],
        ("Deployment default/server names the owner ConfigMap gone",),
    ),
    "arm-not-selected": Scenario("gke/gb200", [server()], ("the taint kubernetes.io/arch=arm64:NoSchedule",)),
    "what-gke-refuses": Scenario(
        "gke/h100",
        [
            server(name="a", **CRITICAL),
            server(name="b", nodeSelector={"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}),
            server(name="c", **mounting()),
            claim(mode="ReadWriteMany"),
            agent(**GPU_NODES),
        ],
        (
            *("insufficient quota to match these scopes", "kube-system, or add a ResourceQuota"),
            "on gpu-0 to gpu-3 that label is 'nvidia-h100-mega-80gb'",
            "the class standard-rwo serves one node",
            "It does not tolerate the taint nvidia.com/gpu=present",
        ),
    ),
    "one-disk-on-two-nodes": Scenario(
        "gke/l4", [claim(), server(8, 2, **mounting())], ("has 1 of 2 pods", "default/data is ReadWriteOnce")
    ),
    "one-disk-for-a-wide-job": Scenario(
        "gke/l4",
        [claim(), workload("Job", gpus=8, parallelism=2, backoffLimit=0, pods=mounting())],
        ("Job default/app has 1 of 2 pods", "is ReadWriteOnce"),
    ),
    "job-set-too-wide": Scenario(
        "gke/l4",
        defined(job_set(8, replicas=2, parallelism=3)),
        ("JobSet default/train (workers) has 4 of 6",),
    ),
}

ASSUME = (
    "gpu-operator, crds, dra, mig=1g.5gb, Secret/hub-token, Secret/registry, Secret/tls, ConfigMap/made, "
    "ConfigMap/tuning, ServiceAccount/runner, StorageClass/default, PersistentVolumeClaim/models, "
    "PriorityClass/high, Namespace/team, Sweep/lr"
)
# These run with ASSUME, `allow-idle: tracing-*`, `min-gpus: 8` and `strict`.
PASSING_WITH_INPUTS = {
    "named-objects": Scenario(
        "eks/h100",
        [
            server(replicas=5, **NEEDY),
            claim(),
            server(name="a", **mounting()),
            inside("team", server(1, 2, **mounting("models"), priorityClassName="high")),
            agent("tracing-agent", nodeSelector={"example.com/tracing": "on"}),
        ],
    ),
    "operator-and-kinds": Scenario(
        "eks/h100",
        [
            ray("RayCluster", 8, replicas=1, pods={"runtimeClassName": "nvidia"}),
            agent(nodeSelector={"nvidia.com/gpu.deploy.dcgm-exporter": "true"}),
            MONITOR,
            thing("HTTPRoute", "route", "gateway.networking.k8s.io/v1"),
            unknown(gpus=64),
        ],
    ),
    "devices": Scenario("eks/h100", [device_template(8, LARGE_GPU), server(0, 4, **CLAIMING)]),
    "slices": Scenario("eks/a100", [server(replicas=4, **asking({"nvidia.com/mig-1g.5gb": 56}))]),
    "slices-as-devices": Scenario(
        "eks/a100", [device_template(8, "", "mig.nvidia.com"), server(0, **CLAIMING)]
    ),
    "gpus-of-a-cron-job": Scenario("eks/h100", [server(4), cron_job("a", 4)]),
}
FAILING_WITH_INPUTS = {
    "too-few-gpus": Scenario("eks/h100", [server(3, 2)], ("asks for 6 GPUs, but min-gpus is 8",)),
    "too-many-devices": Scenario(
        "eks/h100", [device_template(8), server(0, 5, **CLAIMING)], ("has 4 of 5 pods",)
    ),
    "gpus-asked-for-twice": Scenario(
        "eks/h100", [device_template(8), server(8, 3, **CLAIMING)], ("asks for 48 GPUs", "the nodes have 32")
    ),
    "small-devices": Scenario(
        "eks/l4", [device_template(8, LARGE_GPU), server(0, **CLAIMING)], ("cannot allocate all claims",)
    ),
    "no-whole-gpu-left": Scenario(
        "eks/a100", [server(8)], ("It asks for nvidia.com/gpu 8, which no node offers",)
    ),
    "old-version-of-a-built-in-kind": Scenario(
        "eks/h100",
        [server(8), thing("Ingress", "web", "networking.k8s.io/v1beta1")],
        ("has no kind Ingress in networking.k8s.io/v1beta1",),
    ),
    "strict": Scenario(
        "eks/h100",
        [server(8, serviceAccountName="other")],
        ("strict", "needs the ServiceAccount other", "`assume: ServiceAccount/other`"),
        ("ServiceAccount/other",),
    ),
}
