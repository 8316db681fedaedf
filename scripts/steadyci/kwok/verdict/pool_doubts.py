"""Doubts about a pass that rests on room, labels or nodes that the real pools may not have."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.kube import demand, devices, nodes, quantities, relations, selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, as_name
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.node_pool import NODES, Caveat, NodePool
from steadyci.kwok.verdict import seating
from steadyci.kwok.verdict.seating import Seat
from steadyci.kwok.workloads.workload import PodSet, Workload, pod_sets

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
    """A vendor's own software refuses some things that the scheduler allows.

    Every node that a pod could get is judged, and not the one that it has.
    """
    for vendor in devices.vendors().values():
        if vendor.whole_hosts:
            for pod_set in pod_sets(workloads):
                yield from _part_of_a_host(pod_set, vendor.resource, setup)
        if vendor.core_resource:
            for together in seating.moments(workloads):
                yield from _chips_given_twice(seating.seats(together, setup.pools), vendor, setup)


def _part_of_a_host(pod_set: PodSet, resource: str, setup: CaseSetup) -> Iterator[Finding]:
    if not pod_set.pods or not (asked := _asked(pod_set.pods[0], resource)):
        return
    spec = pod_set.pods[0]["spec"]
    hosts = [node for node in setup.possible_nodes(spec) if Fit(spec, node).holds]
    larger = [node for node in hosts if _offered(node, resource) > asked]
    if not larger:
        return
    chips = min(_offered(node, resource) for node in larger)
    said = f"{pod_set} asks for {resource} {asked} of a host's {chips}, and a pod must take them all."
    if len(larger) == len(hosts):
        yield Finding.failure(said, about=pod_set.reference)
    else:
        yield Finding.doubt(pod_set.reference, f"{said} Select the hosts that have {asked}.")


def _chips_given_twice(seats: Sequence[Seat], vendor: devices.Vendor, setup: CaseSetup) -> Iterator[Finding]:
    """The scheduler fills a node's chips and their cores apart, so together they may be overbooked."""
    resources = (vendor.resource, vendor.core_resource)
    asking = [seat for seat in seats if any(_asked(seat.pod, resource) for resource in resources)]
    if not all(any(_asked(seat.pod, resource) for seat in asking) for resource in resources):
        return
    asking.sort(key=lambda seat: str(seat.pod_set))
    for node in setup.possible_nodes(asking[0].pod["spec"]):
        sharing = [seat for seat in asking if Fit(seat.pod["spec"], node).holds]
        if sum(_most_taken(sharing, node, resource) for resource in resources) > 1:
            names = join_some(dict.fromkeys(str(seat.pod_set) for seat in sharing), 3)
            yield Finding.doubt(
                sharing[0].pod_set.reference,
                f"{vendor.resource} and {vendor.core_resource} count the same chips, and one "
                f"{nodes.instance_type(node)} has too few for {names} together. Ask for only one of the two.",
            )
            return


def _most_taken(sharing: Sequence[Seat], node: Node, resource: str) -> Fraction:
    """Return the share of the node's resource that the pods could take."""
    offered = _offered(node, resource)
    if not offered:
        return Fraction(0)
    return min(offered, sum((_asked(seat.pod, resource) for seat in sharing), Fraction(0))) / offered


def _offered(node: Node, resource: str) -> Fraction:
    return quantities.amount(node["status"]["allocatable"].get(resource))
