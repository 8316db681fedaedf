"""Builders of operators' objects, autoscalers and Kueue's queues."""

import copy

from tests.support.cluster import pod_spec, thing, workload
from tests.support.workloads import job_spec, template

KUEUE = "kueue.x-k8s.io"


def having(item, path, value):
    """Return a copy in which the field at that dotted path has the value."""
    changed = place = copy.deepcopy(item)
    *above, last = path.split(".")
    for key in above:
        place = place.setdefault(key, {})
    place[last] = value
    return changed


def marked(item, annotations):
    return having(item, "metadata.annotations", annotations)


def gpus(count):
    return {"resources": {"limits": {"nvidia.com/gpu": count}}}


def inference(**components):
    return thing("InferenceService", "chat", "serving.kserve.io/v1beta1", spec=components)


def llm(**spec):
    return thing("LLMInferenceService", "chat", "serving.kserve.io/v1alpha1", spec=spec)


def knative(count, **scale):
    marks = {f"autoscaling.knative.dev/{key}-scale": str(value) for key, value in scale.items()}
    container = {"image": "example", "readinessProbe": {"httpGet": {"path": "/"}}, **gpus(count)}
    spec = {"containers": [container], "containerConcurrency": 1}
    body = {"template": {"metadata": {"annotations": marks}, "spec": spec}}
    return thing("Service", "chat", "serving.knative.dev/v1", spec=body)


def volcano(workers, **spec):
    tasks = [
        {"name": "master", "replicas": 1, "template": template()},
        {"name": "worker", "replicas": workers, "template": template(8)},
    ]
    return thing("Job", "train", "batch.volcano.sh/v1alpha1", spec={"tasks": tasks, **spec})


def volcano_queue(count):
    return thing(
        "Queue", "team", "scheduling.volcano.sh/v1beta1", spec={"capability": {"nvidia.com/gpu": count}}
    )


def nim(count, **spec):
    return thing("NIMService", "llm", "apps.nvidia.com/v1alpha1", spec={"image": {}, **gpus(count), **spec})


def dynamo(**spec):
    return thing("DynamoGraphDeployment", "graph", "nvidia.com/v1alpha1", spec=spec)


def storm(sets, **role):
    roles = [{"name": "decode", "template": template(8), **role}]
    spec = {"replicas": sets, "template": {"spec": {"roles": roles}}}
    return thing("StormService", "pd", "orchestration.aibrix.ai/v1alpha1", spec=spec)


def rollout(**spec):
    return thing("Rollout", "web", "argoproj.io/v1alpha1", spec={"strategy": {"canary": {}}, **spec})


def workspace(**resource):
    preset = {"preset": {"name": "phi-4"}}
    return thing("Workspace", "phi", "kaito.sh/v1beta1", resource=resource, inference=preset)


def scaled_job(count, **job):
    return thing("ScaledJob", "batch", "keda.sh/v1alpha1", spec={"jobTargetRef": job_spec(count, **job)})


def autoscaler(floor, name="server", kind="Deployment"):
    spec = {
        "minReplicas": floor,
        "maxReplicas": 9,
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": name},
    }
    return thing("HorizontalPodAutoscaler", name, "autoscaling/v2", spec=spec)


def scaled_object(floor, **more):
    spec = {"minReplicaCount": floor, "scaleTargetRef": {"name": "server"}, **more}
    return thing("ScaledObject", "server", "keda.sh/v1alpha1", spec=spec)


def queued(item, queue="team"):
    return {**item, "metadata": {**item["metadata"], "labels": {f"{KUEUE}/queue-name": queue}}}


def queued_job(name="train", width=2, *, pods=(), **spec):
    return queued(workload("Job", name, 8, parallelism=width, completions=width, pods=pods, **spec))


def flavor(name="gpu", **spec):
    return thing("ResourceFlavor", name, f"{KUEUE}/v1beta2", spec=spec)


def cluster_queue(name="team", limits=(), spec=(), **quotas):
    """Each keyword is a flavor, with its quota of GPUs."""
    flavors = [
        {"name": each, "resources": [{"name": "nvidia.com/gpu", "nominalQuota": quota, **dict(limits)}]}
        for each, quota in quotas.items()
    ]
    groups = [{"coveredResources": ["nvidia.com/gpu"], "flavors": flavors}]
    body = {"namespaceSelector": {}, "resourceGroups": groups, **dict(spec)}
    return thing("ClusterQueue", name, f"{KUEUE}/v1beta2", spec=body)


def local_queue(name="team"):
    return thing(
        "LocalQueue", name, f"{KUEUE}/v1beta2", {"namespace": "default"}, spec={"clusterQueue": "team"}
    )


def queues(quota, **spec):
    return [flavor(**spec), cluster_queue(gpu=quota), local_queue()]


def compute_domain(name):
    spec = {"numNodes": 2, "channel": {"resourceClaimTemplate": {"name": name}}}
    return thing("ComputeDomain", "nvl", "resource.nvidia.com/v1beta1", spec=spec)


def predictor(count, replicas=1, **spec):
    return inference(predictor={"minReplicas": replicas, **pod_spec(count, **spec)})
