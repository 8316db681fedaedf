"""Which pods the simulated kubelet starts, finishes and removes."""

from types import SimpleNamespace

import pytest

from steadyci.kwok.simulate import kubelet
from tests.support.cluster import pod_spec, thing
from tests.support.looks import look


def job(annotations, parallelism=1):
    spec = {"parallelism": parallelism, "template": {"spec": pod_spec()}}
    return thing("Job", "top", "batch/v1", {"uid": "top", "annotations": annotations}, spec=spec, status={})


def deployment(replicas=1, updated=None):
    status = {"observedGeneration": 1, "updatedReplicas": replicas if updated is None else updated}
    spec = {"replicas": replicas, "template": {"spec": pod_spec()}}
    return thing("Deployment", "top", "apps/v1", {"uid": "top", "generation": 1}, spec=spec, status=status)


def pod_of(owner, name="pod", **metadata):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "uid": "top"}
    metadata = {"uid": name, "resourceVersion": "1", "ownerReferences": [reference], **metadata}
    return thing("Pod", name, metadata=metadata, spec=pod_spec(nodeName="n"), status={"phase": "Pending"})


def done_to(*objects, start_all):
    done = []
    api = SimpleNamespace(
        patch=lambda path, change, style: done.append((path.split("/")[-2], change["status"]["phase"])),
        delete=lambda resource, pod: done.append((pod["metadata"]["name"], "deleted")),
    )
    kubelet.update_pods(api, look(*objects), {"n"}, start_all=start_all)
    return done


HOOK, PLAIN_JOB, APP = job({"helm.sh/hook": "pre-install"}), job({}), deployment()


@pytest.mark.parametrize(
    ("listed", "done"),
    [
        ([HOOK], [("pod", "Succeeded")]),
        ([PLAIN_JOB], [("pod", "Running")]),
        ([], []),
        ([job({"helm.sh/hook": "pre-install"}, parallelism=2)], []),
    ],
    ids=["hook", "plain Job", "Job made after the look listed Jobs", "hook that lacks a pod"],
)
def test_a_jobs_pod_starts_only_once_it_is_known_whether_it_may_end(listed, done):
    assert done_to(*listed, pod_of(HOOK), start_all=True) == done


@pytest.mark.parametrize(
    ("top", "others", "done"),
    [
        (APP, [], []),
        (APP, [pod_of(APP, "ending", deletionTimestamp="2026-01-01T00:00:00Z")], [("ending", "deleted")]),
        (APP, [pod_of(APP, "surplus")], [("pod", "Running"), ("surplus", "Running")]),
        (deployment(2), [], [("pod", "Running")]),
        (deployment(updated=0), [], [("pod", "Running")]),
        (HOOK, [], [("pod", "Succeeded")]),
    ],
)
def test_the_kubelet_is_spared_only_the_pods_that_nothing_waits_for(top, others, done):
    assert done_to(top, pod_of(top), *others, start_all=False) == done
