"""What stops a model server while it loads: its GPU's age, a Service's name, shared memory and probes."""

import posixpath
from collections.abc import Iterator, Sequence

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import nodes, quantities
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import Object, lookup, mappings_in, title
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools import catalog
from steadyci.kwok.verdict.starts import engines, groups, listening, ports, wiring
from steadyci.kwok.verdict.starts.engines import ModelServer
from steadyci.kwok.verdict.starts.templates import PodTemplate, namespace_of
from steadyci.kwok.workloads.workload import Workload

# An 8B model takes up to about 360 s with its download, and most reported failures allowed 150 s or less.
_LOAD_SECONDS = 300
_SHM = "/dev/shm"
_LEAST_SHM = "256Mi"  # vLLM's queues need this (vllm/distributed/device_communicators/shm_broadcast.py).


def unsupported_dtypes(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """This looks at every node that the pod could get, and not at the one that it has."""
    for server in engines.servers(workloads):
        dtype = server.text("dtype") or ""
        least = server.engine.dtypes.get(dtype)
        if not least or not groups.container_gpus(server.container):
            continue
        spec = _admitted_spec(server.template)
        possible = [node for node in setup.possible_nodes(spec) if Fit(spec, node).holds] if spec else []
        too_old = [node for node in possible if 0 < _compute_capability(node) < float(least)]
        if not too_old:
            continue
        models = {f"{nodes.product(node) or 'a GPU'} has {_compute_capability(node)}" for node in too_old}
        said = f"{server.title} refuses --dtype {dtype} below compute capability {least}"
        cure = "Use float16 or auto, or select a newer GPU."
        if len(too_old) == len(possible):
            yield server.template.failure("Dtype", f"{said}, and {join_some(sorted(models), 3)}. {cure}")
        else:
            said += f", and its pods may land where {join_some(sorted(models), 3)}."
            yield server.template.doubt("Dtype", f"{said} {cure}")


def _admitted_spec(template: PodTemplate) -> Object:
    """Return the spec with the tolerations and selectors that admission adds, or nothing if none saw it."""
    for pod_set in template.workload.sets:
        if str(pod_set) == template.title and pod_set.pods:
            spec: Object = pod_set.pods[0]["spec"]
            if pod_set.is_daemon:  # Each of its pods is tied to one node.
                return {**spec, "affinity": template.spec.get("affinity")}
            return spec
    for trial in template.workload.trials:
        if template.is_idle and trial.pod_set.spec == template.spec:
            return trial.spec
    return {}


def _compute_capability(node: Node) -> float:
    """Return 0 for a GPU that we do not know."""
    labels = node["metadata"]["labels"]
    major, minor = (labels.get(f"nvidia.com/gpu.compute.{part}", "") for part in ("major", "minor"))
    if major.isdecimal() and minor.isdecimal():
        return float(f"{major}.{minor}")
    for model in catalog.models().values():
        is_same_product = model.product == nodes.product(node).removesuffix("-SHARED")
        if model.compute and (is_same_product or model.gke == labels.get("cloud.google.com/gke-accelerator")):
            return float(model.compute)
    machine_name = nodes.instance_type(node).lower()
    for service in catalog.SERVICES:
        machine = catalog.types(service).get(machine_name)
        if machine and machine.model and machine.model.compute:
            return float(machine.model.compute)
    return 0


def clashing_service_names(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The kubelet sets NAME_PORT for each Service with an address (kubernetes pkg/kubelet/envvars)."""
    for server in engines.servers(workloads):
        template, variables = server.template, server.script.variables
        variable = f"{server.engine.link.upper()}_PORT"
        has_links = template.is_whole and template.spec.get("enableServiceLinks") is not False
        if not has_links or variable in variables.values:
            continue
        for service in setup.network.services:
            is_namesake = service["metadata"]["name"] == server.engine.link
            if not (is_namesake and namespace_of(service) == template.namespace and _has_address(service)):
                continue
            said = f"{title(service)} gives each later pod {variable}=tcp://..., and {server.title}"
            cure = "Rename the Service, or set enableServiceLinks: false on the pod."
            if server.engine.link_is_fatal and not variables.has_more:
                yield template.failure("ServiceLink", f"{said} stops on that. {cure}")
            else:
                yield template.doubt("ServiceLink", f"{said} may stop on that. {cure}")


def _has_address(service: Object) -> bool:
    return not (wiring.is_headless(service) or wiring.is_alias(service))


def little_shared_memory(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Some machines and versions get by, so this is a doubt."""
    for server in engines.servers(workloads):
        template, gpus = server.template, groups.container_gpus(server.container)
        if gpus < 2 or not template.is_whole:
            continue
        if size := _small_shared_memory(server):
            said = f"{server.title} has {gpus} GPUs and only {size} of {_SHM}, through which its ranks talk."
            yield template.doubt(
                "SharedMemory", f"{said} Mount an emptyDir of medium Memory and 1Gi or more."
            )


def _small_shared_memory(server: ModelServer) -> str:
    """Return its size, or nothing if it is large enough or not known."""
    spec = server.template.spec
    mounted = [
        mount.get("name")
        for mount in mappings_in(server.container.get("volumeMounts"))
        if posixpath.normpath(str(mount.get("mountPath"))) in (_SHM, "/dev", "/run/shm")
    ]
    if not mounted:
        return "" if spec.get("hostIPC") else "64Mi"
    for volume in mappings_in(spec.get("volumes")):
        limit = lookup(volume, "emptyDir.sizeLimit")
        if volume.get("name") in mounted and 0 < quantities.amount(limit) < quantities.amount(_LEAST_SHM):
            return str(limit)
    return ""


def impatient_probes(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """An engine opens its port once the model is loaded. How long that takes is an estimate."""
    for server in engines.servers(workloads):
        # A startup probe holds off the liveness probe, and a readiness probe never ends a container.
        ending = ports.STARTUP if server.container.get(ports.STARTUP) else ports.LIVENESS
        for probe in ports.probes(server.container):
            if probe.field != ending or probe.patience >= _LOAD_SECONDS or probe.number is None:
                continue
            if probe.number == listening.port_of(server):
                said = f"The {probe.field} ends {server.title} if its model takes {probe.patience} s to load."
                cure = "Give it a startupProbe whose failureThreshold times periodSeconds is 600 or more."
                yield server.template.doubt("LoadTime", f"{said} {cure}")
