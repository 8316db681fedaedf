"""Puts the checks of ports, selectors and references to a variant, which has no placed pod."""

from collections.abc import Iterator, Sequence, Set

from steadyci.gate.finding import Finding
from steadyci.kwok.charts.faults import Flaw, RenderFault
from steadyci.kwok.charts.trying.documents import CheckedObject
from steadyci.kwok.charts.variant import MADE_UP
from steadyci.kwok.kube import references
from steadyci.kwok.kube.objects import CRON_JOBS, PODS, WORKLOADS, Object, group_of
from steadyci.kwok.model import CaseSetup, Expected, Network
from steadyci.kwok.verdict import unproven
from steadyci.kwok.verdict.judge import Check, is_lifted
from steadyci.kwok.verdict.starts import containers, templates, variables, wiring
from steadyci.kwok.workloads import custom
from steadyci.kwok.workloads.workload import Need, Workload

_MAKE_PODS = {resource.kind for resource in (*WORKLOADS, PODS, CRON_JOBS)}
_OF_A_WORKLOAD: Sequence[Check] = (
    unproven.missing_objects,
    containers.unnamed_probe_ports,
    variables.shell_variables_without_shell,
    variables.undefined_references,
)
_OF_A_ROUTE: Sequence[Check] = (
    wiring.services_without_pods,
    wiring.unnamed_service_ports,
    wiring.dead_ingress_backends,
)
_ABSENT_OBJECTS = ("Secret/", "ConfigMap/", "ServiceAccount/", "Service/")


def faults(objects: Sequence[CheckedObject], given: Set[str], expected: Expected) -> Iterator[RenderFault]:
    """`given` are the strings in the values. An object that one of them names is made elsewhere."""
    items = [checked.item for checked in objects]
    workloads = {index: found for index, item in enumerate(items) if (found := _workload(item, expected))}
    services = [item for item in items if item["kind"] == "Service" and not group_of(item)]
    setup = CaseSetup([], expected=expected, network=Network(services))
    made = {(item["metadata"]["namespace"], item["kind"], item["metadata"]["name"]): item for item in items}
    promised = references.promised_secrets(items)

    for index, (template, item, is_accepted) in enumerate(objects):
        if not template.startswith("templates/"):
            continue
        if index in workloads and (is_accepted or templates.is_custom(item)):
            workload = workloads[index]
            if is_accepted and not templates.is_custom(item):
                workload.needs = list(_needs(workload, made, promised, given))
            for check in _OF_A_WORKLOAD:
                yield from _as_faults(template, check, [workload], setup)
        elif is_accepted and item["kind"] in ("Service", "Ingress"):
            is_service = item["kind"] == "Service"
            route = Network(services, [item] if is_service else [], [] if is_service else [item])
            for check in _OF_A_ROUTE:
                yield from _as_faults(
                    template, check, list(workloads.values()), setup._replace(network=route)
                )


def would_mislead(fault: RenderFault) -> bool:
    """A workload or a Service that is itself malformed would also seem to be badly linked."""
    kind = fault.place.partition(" ")[0]
    is_malformed = fault.flaw in (Flaw.UNKNOWN_FIELD, Flaw.WRONG_TYPE) and kind in (*_MAKE_PODS, "Service")
    return (is_malformed or fault.flaw is Flaw.INVALID_YAML) and not fault.is_in_later_hook


def _workload(item: Object, expected: Expected) -> Workload | None:
    if not templates.is_custom(item):
        return Workload(item) if item["kind"] in _MAKE_PODS else None
    is_kubernetes_own = "." not in group_of(item) or group_of(item).endswith(".k8s.io")
    return None if is_kubernetes_own else custom.read(item, expected.kinds)


def _needs(
    workload: Workload,
    made: dict[tuple[str, str, str], Object],
    promised: Set[tuple[str, str]],
    given: Set[str],
) -> Iterator[Need]:
    namespace = templates.namespace_of(workload.item)
    (template,) = templates.of([workload])
    for reference in references.of(template.spec):
        stored = made.get((namespace, reference.kind, reference.name))
        is_made_elsewhere = reference.name in given or MADE_UP.search(reference.name)
        if (namespace, reference.name) in promised or (stored is None and is_made_elsewhere):
            continue
        if stored is None or "uid" in stored["metadata"]:  # Only an accepted object's keys are known.
            yield Need(str(workload), reference, stored)


def _as_faults(
    template: str, check: Check, workloads: Sequence[Workload], setup: CaseSetup
) -> Iterator[RenderFault]:
    for finding in check(workloads, setup):
        if not (is_lifted(finding, setup.expected.assumed) or _is_about_our_name(finding, check)):
            is_absent = finding.object.startswith(_ABSENT_OBJECTS) and not finding.cures
            place = f"{check.__name__} {finding.object.partition('/')[0]}"
            said = f"is at fault: {finding.sentence.rstrip('.')}"
            yield RenderFault(Flaw.ABSENT if is_absent else Flaw.BROKEN_LINK, template, place, said)


def _is_about_our_name(finding: Finding, check: Check) -> bool:
    if check is unproven.missing_objects:  # Its user may well bear our name.
        return bool(MADE_UP.search(finding.sentence.partition(" needs ")[2]))
    return bool(MADE_UP.search(finding.sentence))
