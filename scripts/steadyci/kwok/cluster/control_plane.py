"""A private control plane on loopback: real etcd, API server, controllers and scheduler, and no kubelet."""

import contextlib
import os
import re
import socket
import subprocess
from collections.abc import Iterator, Mapping

from steadyci.core import files, processes
from steadyci.core.clock import Clock, Deadline, poll
from steadyci.core.errors import Dependency, Failed, Transient, Unavailable
from steadyci.core.text import format_duration
from steadyci.kwok.cluster import deleted_objects
from steadyci.kwok.kube import api, kubeconfig
from steadyci.kwok.kube.kubeconfig import Access
from steadyci.kwok.pools.clouds import Admission

START_LIMIT = 120
POLL = 0.05
_PORT_TRIES = 3
# The API server makes much garbage, and is quicker if it collects that half as often.
_GO_SETTINGS = {"kube-apiserver": {"GOGC": "200"}}
_SETS_VERSION = (1, 29)  # An older API server takes no value for --version.
_NEVER_ROTATED = 1_000_000  # In megabytes.
# etcd has no password, so it listens on sockets in our folder. It wants them named like a host and port.
_ETCD, _PEER = "unix://etcd:0", "unix://peer:0"
_CONTROLLERS = (
    *("deployment", "replicaset", "replicationcontroller", "daemonset", "statefulset", "job"),
    *("namespace", "garbage-collector", "ephemeral-volume", "resourcequota", "resourceclaim"),
)
# These wait for something that never runs here: a token controller, a kubelet, a chart's webhook server.
_ADMISSION_OFF = (
    *("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection"),
    *("MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"),
)
_CLIENT_FLAGS = (
    *("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"),
    *("--kube-api-qps=500", "--kube-api-burst=500"),
)


class ControlPlane:
    """Its data is thrown away, so `stop` kills the programs outright. `start` applies `admission`."""

    access: Access
    admission = Admission()

    def __init__(self, programs: Mapping[str, str], env: Mapping[str, str], clock: Clock) -> None:
        self._programs = programs
        self._env = env
        self._clock = clock
        self._stack = contextlib.ExitStack()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._folder = ""
        self._version: tuple[int, ...] = ()

    @property
    def audit_log(self) -> str:
        return os.path.join(self._folder, "audit.log")

    @property
    def etcd_socket(self) -> str:
        return os.path.join(self._folder, _ETCD.removeprefix("unix://"))

    def start(self) -> None:
        """Return once the API server is ready. The scheduler and the controllers follow shortly."""
        for tries_left in reversed(range(_PORT_TRIES)):
            self.stop()
            try:
                return self._start()
            except Unavailable as error:  # Another program may take the port between our choice and its use.
                if not tries_left or "address already in use" not in error.message:
                    raise
        return None

    def stop(self) -> None:
        self._processes = {}
        self._stack.close()

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                said = processes.log_tail(os.path.join(self._folder, f"{name}.log"))
                message = f"The private control plane's {name} ended with code {process.returncode}: {said}"
                raise Unavailable(Dependency.CLUSTER, message)

    def _start(self) -> None:
        self._folder = self._stack.enter_context(processes.scratch(self._env))
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
        token = os.urandom(24).hex()
        self.access = Access(f"https://127.0.0.1:{port}", os.path.join(self._folder, "apiserver.crt"), token)
        files.write_atomic(
            os.path.join(self._folder, "tokens"), f"{token},admin,admin,system:masters\n", 0o600
        )
        kubeconfig.write(os.path.join(self._folder, "kubeconfig"), self.access)
        self._launch(
            "etcd",
            *("--data-dir=data", "--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=100"),
            *(f"--listen-client-urls={_ETCD}", f"--advertise-client-urls={_ETCD}"),
            *(f"--listen-peer-urls={_PEER}", f"--initial-advertise-peer-urls={_PEER}"),
            f"--initial-cluster=default={_PEER}",
        )
        self._launch(
            "kube-apiserver",
            *(f"--etcd-servers={_ETCD}", "--watch-cache=false", "--enable-priority-and-fairness=false"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *("--cert-dir=.", "--token-auth-file=tokens", "--anonymous-auth=false"),
            # It makes its serving key before it reads these, which spares us making one.
            *("--service-account-key-file=apiserver.key", "--service-account-signing-key-file=apiserver.key"),
            "--service-account-issuer=https://kubernetes.default.svc",
            *("--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none"),
            *("--allow-privileged=true", f"--disable-admission-plugins={','.join(_ADMISSION_OFF)}"),
            f"--audit-policy-file={self._configuration('audit', deleted_objects.AUDIT_POLICY)}",
            *("--audit-log-path=audit.log", f"--audit-log-maxsize={_NEVER_ROTATED}"),
            *self._admission_flags(),
            *self._version_flags(),
        )
        self._await_api_server()
        self._launch("kube-scheduler", *self._scheduler_flags())
        controllers = ",".join(f"{name}-controller" for name in _CONTROLLERS)
        self._launch("kube-controller-manager", *_CLIENT_FLAGS, f"--controllers={controllers}")

    def _scheduler_flags(self) -> Iterator[str]:
        yield from _CLIENT_FLAGS
        if self.admission.schedulers:
            names = dict.fromkeys(("default-scheduler", *self.admission.schedulers))
            document = {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "clientConnection": {"kubeconfig": "kubeconfig", "qps": 500, "burst": 500},
                "profiles": [{"schedulerName": name} for name in names],
            }
            yield f"--config={self._configuration('scheduler', document)}"

    def _version_flags(self) -> Iterator[str]:
        """The API server takes another version if it differs from its own only in the suffix."""
        if suffix := self.admission.version_suffix:
            self._version = self._version or self._own_version()
            if self._version >= _SETS_VERSION:
                yield f"--version=v{'.'.join(map(str, self._version))}{suffix}"

    def _own_version(self) -> tuple[int, ...]:
        """It is empty for a program that does not say. Starting that program then shows what is wrong."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            said = processes.run([self._programs["kube-apiserver"], "--version"], {}, START_LIMIT).stdout
            if found := re.search(rb"v([1-9][0-9]*)\.([0-9]+)\.([0-9]+)", said):
                return tuple(map(int, found.groups()))
        return ()

    def _admission_flags(self) -> Iterator[str]:
        if self.admission.resource_tolerations:
            yield "--enable-admission-plugins=ExtendedResourceToleration"
        if classes := list(self.admission.quota_classes):
            version = {"apiVersion": "apiserver.config.k8s.io/v1"}
            scope = {"scopeName": "PriorityClass", "operator": "In", "values": classes}
            limited = {"limitedResources": [{"resource": "pods", "matchScopes": [scope]}]}
            quota = {**version, "kind": "ResourceQuotaConfiguration", **limited}
            plugins = [{"name": "ResourceQuota", "configuration": quota}]
            document = {**version, "kind": "AdmissionConfiguration", "plugins": plugins}
            yield f"--admission-control-config-file={self._configuration('admission', document)}"

    def _configuration(self, name: str, document: object) -> str:
        """Write a file for the programs, and return its name."""
        files.write_json(os.path.join(self._folder, f"{name}.json"), document)
        return f"{name}.json"

    def _launch(self, name: str, *flags: str) -> None:
        log = os.path.join(self._folder, f"{name}.log")
        # They get none of the caller's variables, because etcd reads ETCD_* as flags.
        env = _GO_SETTINGS.get(name, {})
        started = processes.running([self._programs[name], *flags], env, log, self._folder)
        self._processes[name] = self._stack.enter_context(started)

    def _await_api_server(self) -> None:
        http, deadline = api.client(self.access, {}, self._clock, 5), Deadline(self._clock, START_LIMIT)

        def is_ready() -> bool:
            self.check()
            try:
                return http.send("GET", "/readyz").status == 200
            except (Transient, Failed):  # It has not written its certificate yet, or does not listen yet.
                return False

        if not poll(is_ready, deadline, lambda: self._clock.sleep(POLL)):
            message = f"The private control plane was not ready in {format_duration(START_LIMIT)}."
            raise Unavailable(Dependency.CLUSTER, message)
