from types import SimpleNamespace

import pytest

from steadyci.kwok.model import DeployState
from steadyci.kwok.simulate import kubelet

HOOK = {"helm.sh/hook": "pre-install"}


@pytest.mark.parametrize(
    ("annotations", "phases"),
    [(HOOK, ["Succeeded"]), ({}, ["Running"]), (None, [])],
    ids=["hook", "plain Job", "Job made after the look listed Jobs"],
)
def test_a_jobs_pod_starts_only_once_it_is_known_whether_the_job_is_a_hook(annotations, phases):
    job = {"kind": "Job", "metadata": {"uid": "j", "annotations": annotations}, "spec": {"parallelism": 1}}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "uid": "j"}
    metadata = {"name": "p", "uid": "p", "resourceVersion": "1", "ownerReferences": [owner]}
    pod = {"kind": "Pod", "metadata": metadata, "spec": {"nodeName": "n"}, "status": {"phase": "Pending"}}
    patched = []
    api = SimpleNamespace(patch=lambda path, change, style: patched.append(change["status"]["phase"]))
    kubelet.update_pods(api, DeployState([] if annotations is None else [job], [pod]), {"n"})
    assert patched == phases
