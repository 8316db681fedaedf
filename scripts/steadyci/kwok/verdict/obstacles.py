"""Names the label, taint or resource that keeps a pod off the nodes, and the nearest that exists."""

from collections.abc import Sequence
from fractions import Fraction

from steadyci.core.text import join_some, nearest
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import GPU_OPERATOR
from steadyci.kwok.kube import demand, devices, quantities
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import (
    CONTROL_PLANE_LABEL,
    OWNER_LABEL,
    ROLE_LABEL,
    Node,
    format_range,
    format_taint,
)
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.kube.selectors import Requirement, labels_of
from steadyci.kwok.pools import nvidia
from steadyci.kwok.pools.node_pool import NodePool

_SIMILAR = 0.8
_OURS = (OWNER_LABEL, ROLE_LABEL, "type")  # No real node has these labels, so they are never suggested.


def explain(spec: Object, pools: Sequence[NodePool]) -> Finding:
    """It is empty if only other pods are in the way.

    For a GPU pod, only the pools with GPUs matter. If it selects some pools, the others do not.
    """
    with_gpus = [pool.possible_nodes(spec) for pool in pools if pool.types and pool.accelerator]
    without = [pool.possible_nodes(spec) for pool in pools if pool.types and not pool.accelerator]
    relevant = with_gpus + without
    every_node = [node for nodes in relevant for node in nodes]
    if demand.gpus(spec) and with_gpus:
        relevant = [nodes for nodes in with_gpus if _has_vendor(nodes, spec)] or with_gpus
    selected = [nodes for nodes in relevant if any(not Fit(spec, node).unmet_labels for node in nodes)]
    reasons = [reason for nodes in selected or relevant for reason in _in_pool(spec, nodes, every_node)]
    return Finding.failure(*reasons)


def near_toleration(spec: Object, taint: Object) -> Object | None:
    """Return a toleration that seems to be meant for the taint, and misses it."""
    by_key = {toleration.get("key", ""): toleration for toleration in spec.get("tolerations") or ()}
    near = nearest(taint["key"], by_key, cutoff=_SIMILAR)
    return by_key[near[0]] if near else None


def explain_taint(spec: Object, taint: Object, pool: Sequence[Node]) -> str:
    said = f"It does not tolerate the taint {format_taint(taint)} of {format_range(pool)}"
    near = near_toleration(spec, taint)
    if not near:
        return f"{said}."
    fields = ", ".join(f"{key}: {near[key]}" for key in ("key", "operator", "value", "effect") if key in near)
    return f"{said}; its nearest toleration is {{{fields}}}."


def _has_vendor(pool: Sequence[Node], spec: Object) -> bool:
    """Return whether the pool has accelerators of a vendor that the pod asks for."""
    asked = {devices.vendor_of(name) for name in demand.requests(spec) if devices.is_gpu(name)}
    return any(devices.vendor_of(name) in asked for node in pool for name in node["status"]["allocatable"])


def _in_pool(spec: Object, pool: Sequence[Node], every_node: Sequence[Node]) -> list[Finding | str]:
    """Explain the pool's node that comes nearest."""
    fits = [Fit(spec, node) for node in pool]
    best = min(fits, key=lambda fit: fit.distance)
    selected = [fit.node for fit in fits if not fit.unmet_labels] or pool
    return [
        *(_label(requirement, pool, every_node) for requirement in best.unmet_labels),
        *(explain_taint(spec, taint, pool) for taint in best.untolerated_taints),
        *(_resource(name, spec, selected, every_node) for name in best.scarce_resources),
    ]


def _label(required: Requirement, pool: Sequence[Node], every_node: Sequence[Node]) -> Finding | str:
    key, where = required.key, format_range(pool)
    if values := sorted({labels[key] for labels in map(labels_of, pool) if key in labels}):
        return f"It requires {required}, but on {where} that label is {join_some(map(repr, values), 4)}."
    if any(key in labels_of(node) for node in every_node):
        return f"It requires {required}, which is not a label of {where}."
    said = f"No node has the label {required}, which it requires"
    if key in (CONTROL_PLANE_LABEL, "node-role.kubernetes.io/master"):
        return f"{said}: a managed cluster has no control-plane node."
    if near := _nearest_label(required, every_node):
        said += f"; the nearest is {near}"
    cures = [GPU_OPERATOR] if key.startswith(nvidia.vendor().operator_prefix) else []
    return Finding.failure(f"{said}.", cures=cures)


def _nearest_label(required: Requirement, every_node: Sequence[Node]) -> str:
    """Look by the key, and then by the value, which finds the counterpart of another cloud's label."""
    labels: dict[str, str] = {}
    for node in every_node:
        labels |= node["metadata"]["labels"]
    labels = {key: value for key, value in labels.items() if key not in _OURS}
    by_value = {value.lower(): key for key, value in labels.items() if value not in ("true", "false")}
    keys = nearest(required.key, labels, cutoff=_SIMILAR)
    for value in required.values:
        keys += [by_value[near] for near in nearest(value.lower(), by_value)]
    keys += nearest(required.key, labels)
    return f"{keys[0]}={labels[keys[0]]}" if keys else ""


def _resource(name: str, spec: Object, pool: Sequence[Node], every_node: Sequence[Node]) -> Finding | str:
    amount = demand.requests(spec)[name]
    asked = f"It asks for {name} {quantities.format_amount(name, amount)}"
    offered = {key for node in every_node for key in node["status"]["allocatable"] if _room(node, key)}
    if name in offered:
        room = max(_room(node, name) for node in pool)
        if room >= amount:
            return f"{asked}, and no type of {format_range(pool)} has both that and all else that it needs."
        most = quantities.format_amount(name, room)
        return f"{asked}, but at most {most} is allocatable on {format_range(pool)}."
    said = f"{asked}, which no node offers"
    if size := devices.slice_size(name):
        return _slice(said, size, every_node)
    near = nearest(name, offered, cutoff=0.5)
    if not near and devices.is_gpu(name):
        near = sorted(filter(devices.is_gpu, offered))
    return f"{said}; the nearest is {near[0]}." if near else f"{said}."


def _slice(said: str, size: str, every_node: Sequence[Node]) -> Finding | str:
    sizes = dict.fromkeys(possible for node in every_node for possible in nvidia.slices_of(node))
    if size in sizes:
        hope = f"{said}, though the GPUs can be split into slices of {size}."
        return Finding.failure(hope, cures=[f"mig={size}"])
    if sizes:
        return f"{said}: these GPUs have the MIG slices {join_some(sizes)}."
    return f"{said}: these GPUs have no MIG."


def _room(node: Node, resource: str) -> Fraction:
    return quantities.amount(node["status"]["allocatable"].get(resource))
