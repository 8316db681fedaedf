"""Whether a model server listens where its probes and its Services ask."""

import re
from collections.abc import Iterator, Sequence

from steadyci.gate.finding import Finding
from steadyci.kwok.kube.objects import Object, lookup, title
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict.starts import engines, ports, wiring
from steadyci.kwok.verdict.starts.engines import ModelServer
from steadyci.kwok.verdict.starts.templates import PodTemplate
from steadyci.kwok.workloads.workload import Workload

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def port_of(server: ModelServer) -> int | None:
    """Return None unless it is certain."""
    engine = server.engine
    if server.has_flag(engine.other_listeners):
        return None
    return server.number("port", engine.image_port if engine.is_own_image(server.container) else engine.port)


def unserved_probes(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    for server in engines.servers(workloads):
        for probe in ports.probes(server.container):
            if why := _why_closed(server, probe.number):
                said = f"The {probe.field} of {server.template.title} asks the port {probe.number}"
                yield server.template.failure("ProbePort", f"{said}, and {why}")


def unserved_services(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """This is for a Service none of whose ports is answered. A headless one may only give its pods names."""
    for service in setup.network.judged_services:
        about = f"ServicePort/{service['metadata']['name']}"
        if wiring.is_headless(service) or setup.expected.assumed.has(about):
            continue
        selected = wiring.backends(service, workloads, setup) or []
        reasons = [_why_unreached(service, template) for template in selected]
        if not reasons or not all(reasons):
            continue
        if all(template.is_idle for template in selected):
            yield Finding.doubt(about, min(reasons))
        else:
            yield Finding.failure(min(reasons), about=about, cures=[about])  # A webhook may add a sidecar.


def _why_unreached(service: Object, template: PodTemplate) -> str:
    containers = template.lasting_containers
    server = engines.server_in(template, containers[0]) if len(containers) == 1 else None
    if server is None:
        return ""
    said = ""
    for port in reversed(wiring.service_ports(service)):
        number = ports.number_of(port.get("targetPort") or port.get("port"), server.container)
        why = _why_closed(server, number)
        if not why:
            return ""
        said = f"{title(service)} leads to the port {number} of {template.title}, and {why}"
    return said


def _why_closed(server: ModelServer, number: int | None) -> str:
    """Say why nothing answers on this port of the pod's address, or nothing if something may."""
    engine, own = server.engine, port_of(server)
    if number is None or own is None or not _is_only_listener(server):
        return ""
    if number != own:
        if _may_open(server, number):
            return ""
        return (
            f"{engine.name} listens on {own}. Make them agree, as with `{engine.flags['port'][0]} {number}`."
        )
    if server.text("host", engine.host) in _LOOPBACK:
        return (
            f"{engine.name} listens only on the pod's loopback. Give it `{engine.flags['host'][0]} 0.0.0.0`."
        )
    return ""


def _is_only_listener(server: ModelServer) -> bool:
    template = server.template
    has_company = len(template.lasting_containers) > 1 or template.asks_for_sidecar
    has_hook = lookup(server.container, "lifecycle.postStart")
    return template.is_whole and server.runs_alone and not (has_company or has_hook)


def _may_open(server: ModelServer, number: int) -> bool:
    """Another of its settings may name that port, as for metrics or for its peers."""
    if number in server.engine.other_ports or server.template.spec.get("hostNetwork"):
        return True
    own_flags = [flag for flag in server.flags if server.engine.setting_of(flag.name) != "port"]
    values = [flag.value for flag in own_flags if re.search("port|addr|config|endpoint", flag.name)]
    for name, value in server.script.variables.values.items():
        if name.endswith("_PORT"):
            values.append(value)
    return any(re.search(rf"\b{number}\b", value) for value in values)
