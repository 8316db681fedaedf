"""Builders of the objects that the tests of clouds and stand-in pods deploy."""

from tests.support.cluster import pod_spec, thing


def template(gpus=0, **spec):
    return {"spec": pod_spec(gpus, **spec)}


def job_spec(gpus, pods=(), **spec):
    return {"template": template(gpus, restartPolicy="Never", **dict(pods)), **spec}


def cron_job(name, gpus, *, suspend=False, **job):
    spec = {"schedule": "0 3 * * *", "suspend": suspend, "jobTemplate": {"spec": job_spec(gpus, **job)}}
    return thing("CronJob", name, "batch/v1", spec=spec)


def ray(kind, gpus, *, pods=(), **group):
    workers = {"groupName": "gpu", "template": template(gpus, **dict(pods)), **group}
    cluster = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]}
    field = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}.get(kind)
    return thing(kind, "train", "ray.io/v1", spec={field: cluster} if field else cluster)


def pytorch_job(gpus, workers, **pods):
    specs = {
        "Master": {"template": template(gpus)},
        "Worker": {"replicas": workers, "template": template(gpus, **pods)},
    }
    return thing("PyTorchJob", "train", "kubeflow.org/v1", spec={"pytorchReplicaSpecs": specs})


def leader_worker_set(gpus, *, replicas, size):
    spec = {"replicas": replicas, "leaderWorkerTemplate": {"size": size, "workerTemplate": template(gpus)}}
    return thing("LeaderWorkerSet", "serve", "leaderworkerset.x-k8s.io/v1", spec=spec)


def job_set(gpus, *, replicas, **job):
    jobs = [{"name": "workers", "replicas": replicas, "template": {"spec": job_spec(gpus, **job)}}]
    return thing("JobSet", "train", "jobset.x-k8s.io/v1alpha2", spec={"replicatedJobs": jobs})


def definition(item, properties=None):
    """Return a definition of the item's kind that has these properties, or else accepts any fields."""
    (group, version), plural = item["apiVersion"].split("/"), f"{item['kind'].lower()}s"
    fields = {"properties": properties} if properties else {"x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", **fields}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": item["kind"], "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return thing("CustomResourceDefinition", f"{plural}.{group}", "apiextensions.k8s.io/v1", spec=spec)


def defined(item):
    return [definition(item), item]


def claim(storage_class=None, mode="ReadWriteOnce", name="data"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    if storage_class is not None:
        spec["storageClassName"] = storage_class
    return thing("PersistentVolumeClaim", name, spec=spec)


def mounting(name="data"):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def asking(resources, **container):
    """Return a pod's fields for one container with these limits."""
    return {
        "containers": [{"name": "main", "image": "example", "resources": {"limits": resources}, **container}]
    }


def requiring(key, operator, *values):
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]
    return {
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    }


def device_template(count, selector="", device_class="gpu.nvidia.com"):
    request = {"deviceClassName": device_class, "count": count}
    if selector:
        request["selectors"] = [{"cel": {"expression": selector}}]
    spec = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": request}]}}}
    return thing("ResourceClaimTemplate", "gpus", "resource.k8s.io/v1", spec=spec)


CLAIMING = {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "gpus"}]}
