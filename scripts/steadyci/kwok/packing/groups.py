"""Sorts pods into groups whose members can take each other's places."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from steadyci.kwok.kube import claims, demand, devices, relations, selectors
from steadyci.kwok.kube.claims import ClaimKey
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, Node, name_of
from steadyci.kwok.kube.objects import Object, labels, lookup
from steadyci.kwok.kube.room import Room, asked_by
from steadyci.kwok.kube.selectors import Requirement
from steadyci.kwok.packing.device_claims import ClaimedGpus


class PodTerm(NamedTuple):
    """Some pods, and the label by which nodes count as one place for them. No namespaces means all."""

    requirements: tuple[Requirement, ...]
    namespaces: tuple[str, ...]
    topology_key: str

    def selects(self, namespace: str, marks: Mapping[str, str]) -> bool:
        is_near = not self.namespaces or namespace in self.namespaces
        return is_near and all(requirement.is_met(marks) for requirement in self.requirements)


class Spread(NamedTuple):
    """The term's pods may outnumber those in the emptiest of `places` by `max_skew`."""

    term: PodTerm
    max_skew: int
    places: frozenset[str]


class PodGroup(NamedTuple):
    """All that decides where a pod may go. `nodes` are those whose labels, taints and volumes let it in."""

    requests: tuple[tuple[str, int], ...]
    nodes: frozenset[str]
    avoids: tuple[PodTerm, ...]
    joins: tuple[PodTerm, ...]
    spreads: tuple[Spread, ...]
    selected_by: tuple[PodTerm, ...]

    @property
    def asked(self) -> Room:
        return dict(self.requests)

    @property
    def takes_gpus(self) -> bool:
        return any(map(devices.is_gpu, self.asked))

    @property
    def terms(self) -> list[PodTerm]:
        return [*self.avoids, *self.joins, *(spread.term for spread in self.spreads)]

    @property
    def rank(self) -> tuple[object, ...]:
        """This orders groups in the same way in every run."""
        return self.requests, sorted(self.nodes), self.terms, self.selected_by


class Grouper:
    """`pods` are all whose rules may bear on others. `volumes` has the volume of each bound claim."""

    def __init__(
        self,
        nodes: Sequence[Node],
        pods: Collection[Object],
        volumes: Mapping[ClaimKey, Object],
        device_claims: Iterable[Object] = (),
    ) -> None:
        self._claimed = ClaimedGpus(pods, device_claims)
        self._nodes = nodes
        self._volumes = volumes
        terms: set[PodTerm] = set()
        for pod in pods:
            terms.update(_avoided(pod), _affinities(pod, "podAffinity"))
            terms.update(_spread_term(pod, constraint) for constraint in _hard_spreads(pod))
        self._terms = sorted(terms)
        self._open_nodes: dict[str, frozenset[str]] = {}

    def can_foresee(self, pod: Object) -> bool:
        """Return whether its group tells all that the pod takes of a node."""
        return self._claimed.of(pod) is not None

    def staying(self, pod: Object) -> PodGroup:
        """Return the group of a pod that keeps its node, and so matters only to others."""
        namespace = pod["metadata"]["namespace"]
        marks = {**labels(pod), **dict.fromkeys(_host_ports(pod), "")}
        asked = Counter(asked_by(pod["spec"])) + Counter(self._claimed.of(pod) or {})
        return PodGroup(
            requests=tuple(sorted(asked.items())),
            nodes=frozenset(),
            avoids=_avoided(pod),
            joins=(),
            spreads=(),
            selected_by=tuple(term for term in self._terms if term.selects(namespace, marks)),
        )

    def moving(self, pod: Object) -> PodGroup:
        return self.staying(pod)._replace(
            nodes=self._nodes_open_to(pod),
            joins=_affinities(pod, "podAffinity"),
            spreads=tuple(self._spread(pod, constraint) for constraint in _hard_spreads(pod)),
        )

    def _nodes_open_to(self, pod: Object) -> frozenset[str]:
        spec = {key: pod["spec"].get(key) for key in ("nodeSelector", "affinity", "tolerations")}
        reaches = [_reach(self._volumes.get(claim)) for claim in claims.mounted(pod)]
        needed_labels = {constraint["topologyKey"] for constraint in _hard_spreads(pod)}

        def is_open(node: Node) -> bool:
            node_labels = selectors.labels_of(node)
            has_volumes = not any(selectors.unmet(reach, node_labels) for reach in reaches)
            return Fit(spec, node).is_let_in and has_volumes and needed_labels <= node_labels.keys()

        key = json.dumps([spec, reaches, sorted(needed_labels)], sort_keys=True)
        if key not in self._open_nodes:
            self._open_nodes[key] = frozenset(map(name_of, filter(is_open, self._nodes)))
        return self._open_nodes[key]

    def _spread(self, pod: Object, constraint: Object) -> Spread:
        key = constraint["topologyKey"]
        fits = [Fit(pod["spec"], node) for node in self._nodes if key in node["metadata"]["labels"]]
        if constraint.get("nodeAffinityPolicy") != "Ignore":
            fits = [fit for fit in fits if not fit.unmet_labels]
        if constraint.get("nodeTaintsPolicy") == "Honor":
            fits = [fit for fit in fits if not fit.untolerated_taints]
        places = {fit.node["metadata"]["labels"][key] for fit in fits}
        if len(places) < constraint.get("minDomains", 1):
            places.add("")  # A place that is always empty.
        return Spread(_spread_term(pod, constraint), constraint["maxSkew"], frozenset(places))


def _reach(volume: Object | None) -> Object:
    """Return a pod's spec that requires of a node what the volume does."""
    required = lookup(volume, "spec.nodeAffinity.required")
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}


def _avoided(pod: Object) -> tuple[PodTerm, ...]:
    """A host port acts as a label of the pod, and as an anti-affinity for that label."""
    ports = [PodTerm((Requirement(port, "Exists", ()),), (), HOSTNAME_LABEL) for port in _host_ports(pod)]
    return *_affinities(pod, "podAntiAffinity"), *ports


def _host_ports(pod: Object) -> list[str]:
    ports = [port for container in demand.containers(pod["spec"]) for port in container.get("ports") or ()]
    return [f"host port {port['hostPort']} {port.get('protocol')}" for port in ports if port.get("hostPort")]


def _affinities(pod: Object, kind: str) -> tuple[PodTerm, ...]:
    """A term with no selector picks no pod. One that selects namespaces is taken to select them all."""
    found = []
    for term in relations.required(pod["spec"], kind):
        if term.get("labelSelector") is None:
            continue
        named = tuple(term.get("namespaces") or [pod["metadata"]["namespace"]])
        namespaces = named if term.get("namespaceSelector") is None else ()
        requirements = tuple(selectors.requirements(term["labelSelector"]))
        found.append(PodTerm(requirements, namespaces, term["topologyKey"]))
    return tuple(found)


def _hard_spreads(pod: Object) -> list[Object]:
    constraints = pod["spec"].get("topologySpreadConstraints") or ()
    hard = [constraint for constraint in constraints if constraint["whenUnsatisfiable"] == "DoNotSchedule"]
    return [constraint for constraint in hard if constraint.get("labelSelector") is not None]


def _spread_term(pod: Object, constraint: Object) -> PodTerm:
    requirements = selectors.requirements(constraint["labelSelector"])
    for key in constraint.get("matchLabelKeys") or ():
        if key in labels(pod):
            requirements.append(Requirement(key, "In", (labels(pod)[key],)))
    return PodTerm(tuple(requirements), (pod["metadata"]["namespace"],), constraint["topologyKey"])
