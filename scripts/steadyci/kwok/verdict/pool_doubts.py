"""Doubts about a pass that rests on room, labels or nodes that the real pools may not have."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import demand, devices, nodes, quantities, relations, selectors
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, as_name
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.node_pool import NODES, Caveat, NodePool
from steadyci.kwok.verdict import seating
from steadyci.kwok.verdict.seating import Seat
from steadyci.kwok.workloads.workload import Workload

# Pods can spread over zones, or gather in one, however many there are. Only an anti-affinity needs several.
_PLACES = ("topology.", "failure-domain.")


def _by_pool(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[tuple[NodePool, list[Seat]]]:
    """Yield each pool with the pods on it, once for each group of workloads that runs at one time."""
    for together in seating.moments(workloads):
        seats = seating.seats(together, setup.pools)
        for pool in setup.pools:
            yield pool, [seat for seat in seats if seat.pool is pool]


def caveats(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    for pool, seats in _by_pool(workloads, setup):
        for caveat in pool.caveats:
            if caveat.always_matters:
                yield Finding.doubt(caveat.object, caveat.reason)
            elif why := _lacking_room(caveat, seats) or _lacking_label(caveat, seats, workloads, setup):
                yield Finding.doubt(caveat.object, f"{why} {caveat.reason}")


def _lacking_room(caveat: Caveat, seats: Sequence[Seat]) -> str:
    for resource, written in caveat.room.items():
        if why := _too_little(resource, quantities.amount(written), seats):
            return why
    return ""


def _too_little(resource: str, room: Fraction, seats: Sequence[Seat]) -> str:
    """Say why the pods would not fit if each node had only this much. The scheduler could move them about."""
    asking = [seat for seat in seats if _asked(seat.pod, resource)]
    if not asking:
        return ""
    asking.sort(key=lambda seat: (not seat.pod_set.is_daemon, -_asked(seat.pod, resource)))
    free = {name_of(node): room for node in asking[0].pool.nodes}
    for seat in asking:
        amount, place = _asked(seat.pod, resource), name_of(seat.node)
        if free[place] < amount and not seat.pod_set.is_daemon:
            place = max(free, key=free.__getitem__)
        if free[place] < amount:
            said = f"{seat.pod_set} asks for {resource} {quantities.format_amount(resource, amount)}"
            if amount <= room:
                said += " beside other pods"
            return f"{said}, and a real node may offer only {quantities.format_amount(resource, room)}."
        free[place] -= amount
    return ""


def _asked(pod: Object, resource: str) -> Fraction:
    return demand.requests(pod["spec"]).get(resource, Fraction(0))


def _lacking_label(
    caveat: Caveat, seats: Sequence[Seat], workloads: Sequence[Workload], setup: CaseSetup
) -> str:
    if not caveat.labels or setup.expected.assumed.has(caveat.word):
        return ""
    labelled = _labelled_nodes(caveat.images, workloads, setup) if caveat.images else set()
    for seat in seats:
        if name_of(seat.node) not in labelled and (label := _depended_on(caveat, seat)):
            return f"{seat.pod_set} depends on {label}."
    return ""


def _depended_on(caveat: Caveat, seat: Seat) -> str:
    """Return one of the caveat's labels without which the pod would not be on its node."""
    spec = seat.pod["spec"]
    labels = selectors.labels_of(seat.node)
    if unmet := selectors.unmet(spec, {key: labels[key] for key in labels if key not in caveat.labels}):
        return str(unmet[0])
    spread = [key for key in sorted(relations.topology_keys(spec)) if not key.startswith(_PLACES)]
    spread += [term["topologyKey"] for term in relations.required(spec, "podAntiAffinity")]
    return next((key for key in spread if key in caveat.labels), "")


def _labelled_nodes(images: str, workloads: Sequence[Workload], setup: CaseSetup) -> set[str]:
    """A DaemonSet labels only the nodes that it runs on. An operator is trusted to reach them all."""
    seats = seating.seats([*workloads, *setup.background], setup.pools)
    labellers = [seat for seat in seats if _runs(seat.pod, images)]
    reached = {name_of(seat.node) for seat in labellers if seat.pod_set.is_daemon}
    if labellers and not reached:
        return {name_of(node) for node in setup.nodes}
    return reached


def _runs(pod: Object, images: str) -> bool:
    programs = [f"{c.get('image')} {c.get('command')}" for c in demand.containers(pod["spec"])]
    return any(re.search(images, program) for program in programs)


def exceeded_limits(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A pool grows past its limits only where another pick of nodes might have kept within them."""
    for pool, seats in _by_pool(workloads, setup):
        sizes = {nodes.instance_type(node_type.node): node_type.size for node_type in pool.types}
        used = seating.needed_nodes(seats)
        spent = Counter[str]()
        for node in used:
            spent.update(sizes[nodes.instance_type(node)])
        if over := [name for name, most in pool.limits.items() if spent[name] > most]:
            limit = "its most nodes" if over[0] == NODES else f"its limit on {over[0]}"
            yield Finding.doubt(
                f"Limits/{as_name(pool.name, 63)}",
                f"The nodes that steadyci picked for the pool {pool.summary} exceed {limit}: "
                f"{seating.count_types(used)}. Another pick may fit, or none may.",
            )


def vendor_rules(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A vendor's own software refuses some things that the scheduler allows."""
    for _, seats in _by_pool(workloads, setup):
        by_node: dict[str, list[Seat]] = {}
        for seat in seats:
            if demand.gpus(seat.pod["spec"]):
                by_node.setdefault(name_of(seat.node), []).append(seat)
        for sharing in by_node.values():
            if said := _vendors_objection(sharing):
                yield Finding.doubt(sharing[0].pod_set.reference, said)


def _vendors_objection(sharing: Sequence[Seat]) -> str:
    """`sharing` are the pods that take the accelerators of one node."""
    node = sharing[0].node
    vendor = devices.vendors().get(devices.vendor_of(nodes.accelerator(node)))
    if vendor is None:
        return ""
    shares = [_share(seat.pod, node, vendor) for seat in sharing]
    names = join_some(dict.fromkeys(str(seat.pod_set) for seat in sharing), 3)
    if vendor.whole_hosts and min(shares) < 1:
        said = f"A pod of {names} takes only some of the {vendor.resource} of {name_of(node)}"
        return f"{said}, and must take them all."
    if vendor.core_resource and sum(shares) > 1:
        said = f"{vendor.resource} and {vendor.core_resource} count the same chips"
        return f"{said}, and {name_of(node)} has too few for {names} together."
    return ""


def _share(pod: Object, node: Node, vendor: devices.Vendor) -> Fraction:
    """Return the share of the node's accelerators that the pod takes."""
    share = Fraction(0)
    for resource in (vendor.resource, vendor.core_resource):
        if offered := quantities.amount(node["status"]["allocatable"].get(resource)):
            share += _asked(pod, resource) / offered
    return share
