"""Renders the nodes of a pair of profiles, for `kwok-nodes` and for programs that use the library."""

from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.pools import fixed
from steadyci.kwok.pools.profiles import Match


def render(match: Match, system_nodes: int, gpu_nodes: int, *, kwok_taint: bool = True) -> list[Node]:
    pools = fixed.build(fixed.of_match(match, system_nodes, gpu_nodes), kwok_taint=kwok_taint)
    return [node for pool in pools for node in pool.nodes]
