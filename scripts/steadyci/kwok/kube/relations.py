"""How a pod's place depends on other pods: affinities, spread and host ports."""

from collections.abc import Sequence

from steadyci.kwok.kube import claims, demand, selectors
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL
from steadyci.kwok.kube.objects import Object, labels, lookup, node_of


def required(spec: Object, kind: str) -> list[Object]:
    """`kind` is podAffinity or podAntiAffinity."""
    return list(lookup(spec, f"affinity.{kind}.requiredDuringSchedulingIgnoredDuringExecution") or ())


def parting_keys(spec: Object) -> set[str]:
    """Return the labels over whose values such pods must spread."""
    keys = {term["topologyKey"] for term in required(spec, "podAntiAffinity")}
    for constraint in spec.get("topologySpreadConstraints") or ():
        if constraint["whenUnsatisfiable"] == "DoNotSchedule":
            keys.add(constraint["topologyKey"])
    return keys


def topology_keys(spec: Object) -> set[str]:
    return parting_keys(spec) | {term["topologyKey"] for term in required(spec, "podAffinity")}


def _host_selectors(spec: Object, kind: str) -> list[Object]:
    """Return the selectors of the terms that are about one host. A term with no selector picks no pod."""
    terms = [term for term in required(spec, kind) if term["topologyKey"] == HOSTNAME_LABEL]
    return [term["labelSelector"] for term in terms if term.get("labelSelector") is not None]


def partner_node(pod: Object, pods: Sequence[Object]) -> str:
    """Return the node of a pod that this one must join, by an affinity or for a volume claim, or nothing."""
    wanted = _host_selectors(pod["spec"], "podAffinity")
    mounted = set(claims.mounted(pod))
    if not (wanted or mounted):
        return ""
    for other in filter(node_of, pods):
        is_selected = any(selectors.selects(selector, labels(other)) for selector in wanted)
        if is_selected or mounted.intersection(claims.mounted(other)):
            return node_of(other)
    return ""


def is_alone(pod: Object) -> bool:
    """Return whether two such pods can never share a node."""
    for container in demand.containers(pod["spec"]):
        if any(port.get("hostPort") for port in container.get("ports") or ()):
            return True
    avoided = _host_selectors(pod["spec"], "podAntiAffinity")
    return any(selectors.selects(selector, labels(pod)) for selector in avoided)
