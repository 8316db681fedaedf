"""Real control planes for tests, and small builders of manifests."""

import base64
import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import trustme
import yaml

from steadyci.core.clock import Clock
from steadyci.kwok.cluster import programs
from steadyci.kwok.cluster.control_plane import ControlPlane
from steadyci.kwok.kube import kubeconfig
from tests.support import ROOT, needs

EXAMPLE = ROOT / "examples/catalogue"
TOLERATION = [{"key": "kwok.x-k8s.io/node", "operator": "Exists"}]


def control_plane_programs():
    return {name: needs.program(name) for name in programs.CHECKSUMS}


class Cluster:
    """A user's cluster. It is read with kubectl, so that no assertion rests on our own client."""

    def __init__(self, config):
        self.config = config

    def kubectl(self, *arguments, stdin=None):
        command = [
            needs.program("kubectl"),
            f"--kubeconfig={self.config}",
            f"--cache-dir={self.config}.cache",
        ]
        done = subprocess.run([*command, *arguments], input=stdin, capture_output=True, text=True, env={})
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self, *objects):
        self.kubectl("create", "--validate=false", "-f", "-", stdin=yaml.safe_dump_all(objects))

    def helm(self, *arguments):
        command = [needs.program("helm"), f"--kubeconfig={self.config}", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env={"HOME": f"{self.config}.home"})
        assert done.returncode == 0, done.stderr

    def get(self, kinds):
        items = json.loads(self.kubectl("get", kinds, "--all-namespaces", "-o", "json"))["items"]
        return {each["metadata"]["name"]: each for each in items}


class OurPlane(ControlPlane):
    def export(self, path):
        kubeconfig.write(str(path), self.access)


class StockPlane(ControlPlane):
    """Set up as kind's is: its own authority, RBAC, and the default admission, caches and controllers."""

    authority = trustme.CA()
    _OURS = ("--disable-admission-plugins", "--controllers", "--watch-cache", "--enable-priority")

    def _launch(self, name, *flags):
        flags = [each for each in flags if not each.startswith(self._OURS)]
        if name == "kube-apiserver":
            serving, folder = self.authority.issue_cert("127.0.0.1"), Path(self._folder)
            ca = self.authority.cert_pem.bytes()
            (folder / "ca.crt").write_bytes(ca)
            (folder / "apiserver.crt").write_bytes(serving.cert_chain_pems[0].bytes() + ca)
            (folder / "apiserver.key").write_bytes(serving.private_key_pem.bytes())
            flags += ["--client-ca-file=ca.crt", "--authorization-mode=Node,RBAC"]
        if name == "kube-controller-manager":
            flags += ["--root-ca-file=ca.crt", "--service-account-private-key-file=apiserver.key"]
            flags += ["--flex-volume-plugin-dir=plugins"]
        super()._launch(name, *flags)

    def export(self, path):
        cluster = {
            "server": self.access.server,
            "certificate-authority-data": _encoded(self.authority.cert_pem),
        }
        write_kubeconfig(path, cluster, certified(self.authority, "system:masters"))


def _encoded(pem):
    return base64.b64encode(pem.bytes()).decode()


def certified(authority, group):
    """A kubeconfig's user who logs in with a client certificate."""
    client = authority.issue_cert("admin.example", common_name="admin", organization_name=group)
    return {
        "client-certificate-data": _encoded(client.cert_chain_pems[0]),
        "client-key-data": _encoded(client.private_key_pem),
    }


def write_kubeconfig(path, cluster, user):
    return write(
        path,
        {
            "current-context": "kind",
            "contexts": [{"name": "kind", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        },
    )


@contextlib.contextmanager
def started(folder, kind=OurPlane):
    plane = kind(control_plane_programs(), {"PATH": os.environ["PATH"], "TMPDIR": str(folder)}, Clock())
    try:
        plane.start()
        plane.export(folder / "kubeconfig")
        yield Cluster(folder / "kubeconfig")
    finally:
        plane.stop()


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as found:
        yield found


@pytest.fixture
def cluster(shared_cluster, job):
    """The job gets the real clock, since it waits for real programs."""
    job.clock = Clock()
    yield shared_cluster
    kinds = "daemonsets,deployments,replicasets,pods,nodes"
    shared_cluster.kubectl("delete", kinds, "--all", "--force", "--grace-period=0", "--wait=false")
    # A run that lost its cluster could not release the lock, and the next would wait a minute for it.
    shared_cluster.kubectl("delete", "configmap", "steadyci-lock", "--ignore-not-found")


@pytest.fixture
def example(tmp_path):
    """A copy of examples/catalogue as the job's workspace."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    return tmp_path


def pod_spec(gpus=0, **spec):
    limits = {"resources": {"limits": {"nvidia.com/gpu": gpus}}} if gpus else {}
    return {"containers": [{"name": "main", "image": "example", **limits}], **spec}


def thing(kind, name, api_version="v1", metadata=(), **rest):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **dict(metadata)}, **rest}


def pod(name="pod", gpus=0, **spec):
    return thing("Pod", name, spec=pod_spec(gpus, **spec))


def workload(kind, name="app", gpus=0, *, pods=(), **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(gpus, **dict(pods))}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        return thing(kind, name, "batch/v1", spec={"template": template, **spec})
    return thing(
        kind, name, "apps/v1", spec={"selector": {"matchLabels": labels}, "template": template, **spec}
    )


# A custom resource whose preferred version cannot be read, since its conversion webhook never runs.
UNCONVERTIBLE = (
    thing(
        "CustomResourceDefinition",
        "gadgets.example.org",
        "apiextensions.k8s.io/v1",
        spec={
            "group": "example.org",
            "scope": "Namespaced",
            "names": {"plural": "gadgets", "kind": "Gadget"},
            "versions": [
                {
                    "name": name,
                    "served": True,
                    "storage": name == "v1",
                    "schema": {"openAPIV3Schema": {"type": "object"}},
                }
                for name in ("v1", "v2")
            ],
            "conversion": {
                "strategy": "Webhook",
                "webhook": {
                    "conversionReviewVersions": ["v1"],
                    "clientConfig": {"service": {"name": "hook", "namespace": "default"}},
                },
            },
        },
    ),
    thing("Gadget", "gadget", "example.org/v1"),
)


def write(path, *objects):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(
        "---\n".join(each if isinstance(each, str) else yaml.safe_dump(each) for each in objects)
    )
    return path


def results(folder):
    return {path.stem: json.loads(path.read_text()) for path in Path(folder).glob("*.json")}


def processes_in(folder):
    """The command lines of the live processes that work in `folder`, or name it."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
            if str(folder) in command or str(folder) in os.readlink(entry / "cwd"):
                found.append(command)
    return found
