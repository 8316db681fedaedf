"""Whether Services find their pods and ports, and whether Ingresses find their Services."""

from collections.abc import Iterator, Sequence

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.kube.objects import Object, as_mapping, as_name, lookup, mappings_in, short_title, title
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict.starts import ports, templates
from steadyci.kwok.verdict.starts.templates import PodTemplate, namespace_of
from steadyci.kwok.workloads.workload import Workload

# Kubernetes' controllers give pods these labels, which their templates lack.
_CONTROLLERS_LABELS = (
    *("pod-template-hash", "controller-revision-hash", "pod-template-generation"),
    *("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"),
    *("job-name", "batch.kubernetes.io/job-name", "batch.kubernetes.io/job-completion-index"),
)
_SYSTEM = "kube-system"  # A real cluster has pods there that ours lacks.
_ALB_ACTION = "use-annotation"  # To AWS's controller, a backend with this port names no Service.


def backends(service: Object, workloads: Sequence[Workload], setup: CaseSetup) -> list[PodTemplate] | None:
    """Return the templates whose pods the Service may select, or None if we cannot tell."""
    selector = as_mapping(lookup(service, "spec.selector"))
    if not selector or is_alias(service):
        return None
    neighbours = _neighbours(service, workloads, setup)
    present = list(templates.of(neighbours))
    possible = [template for template in present if _may_select(selector, template)]
    if likely := [template for template in possible if selector.keys() <= _label_keys(template)]:
        return likely
    if any(_may_have_unseen_pods(workload, selector, present) for workload in neighbours):
        return None
    return possible


def _label_keys(template: PodTemplate) -> set[str]:
    """An operator may copy its resource's labels to the pods."""
    copied = as_mapping(lookup(template.workload.item, "metadata.labels")) if template.has_operator else {}
    return {*template.labels, *template.added_labels, *copied, *_CONTROLLERS_LABELS}


def _may_have_unseen_pods(workload: Workload, selector: Object, present: Sequence[PodTemplate]) -> bool:
    """The operator of an unknown kind, such as a database's, labels its pods with the resource's name."""
    if workload.unjudged:
        return True
    is_named = workload.item["metadata"].get("name") in selector.values()
    used = {key for template in present for key in template.labels}
    return not workload.is_known_kind and is_named and used.isdisjoint(selector)


def is_alias(service: Object) -> bool:
    return bool(lookup(service, "spec.type") == "ExternalName")


def is_headless(service: Object) -> bool:
    return bool(lookup(service, "spec.clusterIP") == "None")


def _neighbours(item: Object, workloads: Sequence[Workload], setup: CaseSetup) -> list[Workload]:
    """Return the workloads in the object's namespace, and those that are in none."""
    homes = (namespace_of(item), "")
    return [workload for workload in (*workloads, *setup.background) if namespace_of(workload.item) in homes]


def _may_select(selector: Object, template: PodTemplate) -> bool:
    """An operator may add any label that the template lacks."""
    for key, wanted in selector.items():
        if key in template.labels and template.labels[key] == wanted:
            continue
        if key in template.added_labels:
            is_possible = template.added_labels[key] in (wanted, as_name(str(wanted), 63))
        else:
            is_possible = key not in template.labels and (template.has_operator or key in _CONTROLLERS_LABELS)
        if not is_possible:
            return False
    return True


def services_without_pods(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Another deploy may bring the pods, so this is a doubt."""
    for service in setup.network.judged_services:
        if namespace_of(service) != _SYSTEM and backends(service, workloads, setup) == []:
            selector = join_some(f"{key}={value}" for key, value in service["spec"]["selector"].items())
            said = f"{title(service)} selects {selector}, and no pod of the deploy has those labels there."
            yield Finding.doubt(short_title(service), said)


def unnamed_service_ports(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A named targetPort that no selected pod has gets no endpoint. A number need not be declared."""
    for service in setup.network.judged_services:
        about = f"ServicePort/{service['metadata']['name']}"
        named = [port for port in service_ports(service) if isinstance(port.get("targetPort"), str)]
        if not named or setup.expected.assumed.has(about):
            continue
        selected = backends(service, workloads, setup)
        if not selected or not all(template.is_whole for template in selected):
            continue
        for port in named:
            target, offered = port["targetPort"], _port_names(selected, ports.protocol_of(port))
            if not target or target in offered:
                continue
            said = (
                f"{title(service)} has the targetPort {target}, and no {ports.protocol_of(port)} port of "
                f"{join_some((template.title for template in selected), 3)} has that name, so nothing "
                f"answers there. Use a number, or one of the names: {join_some(offered)}."
            )
            if all(template.is_idle or template.asks_for_sidecar for template in selected):
                yield Finding.doubt(about, said)
            else:
                yield Finding.failure(said, about=about, cures=[about])  # A webhook may add a sidecar.


def service_ports(service: Object) -> list[Object]:
    return mappings_in(lookup(service, "spec.ports"))


def _port_names(selected: Sequence[PodTemplate], protocol: object) -> list[str]:
    found = set()
    for template in selected:
        for container in template.lasting_containers:
            found.update(ports.names(container, protocol))
    return sorted(found)


def dead_ingress_backends(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    services = {(namespace_of(item), item["metadata"]["name"]): item for item in setup.network.services}
    for ingress in setup.network.judged_ingresses:
        for backend in _ingress_backends(ingress):
            name = str(backend.get("name"))
            wanted = lookup(backend, "port.number") or lookup(backend, "port.name")
            if wanted == _ALB_ACTION:
                continue
            if service := services.get((namespace_of(ingress), name)):
                yield from _missing_port(ingress, service, wanted)
            elif not any(map(_may_make_services, _neighbours(ingress, workloads, setup))):
                said = f"{title(ingress)} leads to the Service {name}, which the deploy does not make."
                yield Finding.doubt(f"Service/{name}", said)


def _ingress_backends(ingress: Object) -> list[Object]:
    found = [lookup(ingress, "spec.defaultBackend.service")]
    for rule in mappings_in(lookup(ingress, "spec.rules")):
        found += [lookup(path, "backend.service") for path in mappings_in(lookup(rule, "http.paths"))]
    return mappings_in(found)


def _may_make_services(workload: Workload) -> bool:
    return templates.is_custom(workload.item) and bool(workload.sets or workload.idle or workload.unjudged)


def _missing_port(ingress: Object, service: Object, wanted: object) -> Iterator[Finding]:
    """ingress-nginx also takes a port's targetPort (internal/ingress/controller/controller.go)."""
    offered = service_ports(service)
    if is_alias(service) or any(wanted in (port.get("port"), port.get("name")) for port in offered):
        return
    numbers = join_some(str(port.get("port")) for port in offered)
    said = f"{title(ingress)} leads to the port {wanted} of {title(service)}, which has only {numbers}."
    if any(wanted == port.get("targetPort") for port in offered):
        rest = "That is its targetPort, which ingress-nginx accepts and another controller may not."
        yield Finding.doubt(short_title(ingress), f"{said} {rest}")
    else:
        yield Finding.failure(said, "Name one of the Service's own ports.", about=short_title(ingress))
