"""Tells the kinds of document in a cluster's files apart, and joins what they say."""

import os
import re
from collections.abc import Sequence

from steadyci.core.errors import Failed, Faults
from steadyci.core.fields import Fields
from steadyci.core.text import nearest
from steadyci.kwok.pools import catalog, values
from steadyci.kwok.pools.cluster_files import (
    documents,
    dump,
    eksctl,
    growing,
    karpenter,
    placeholders,
    short_file,
)
from steadyci.kwok.pools.cluster_files.documents import KINDS
from steadyci.kwok.pools.cluster_files.growing import ClusterPart
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.pools.real_nodes import Listed

_SHORT = "the short file"
_READ = {kind.lower(): kind for kind in ("ClusterConfig", "Node", "NodePool", *karpenter.PROVIDERS)}
# These change which nodes a cluster makes, in ways that we do not follow.
_UNMODELLED = ("NodeOverlay", "Provisioner", "ComputeClass")


def read(paths: Sequence[str]) -> ClusterPart:
    """Return the one cluster that these files describe together."""
    return cluster_of([listed for path in paths for listed in documents.in_file(path)], paths[0])


def cluster_of(objects: Sequence[Listed], place: str) -> ClusterPart:
    """`place` is the file or the folder that they come from."""
    try:
        return _joined(objects, place)
    except Failed as failed:
        fields = [listed.fields for listed in objects]
        faults = [placeholders.explained(fault, fields) for fault in failed.faults]
    for fault in faults:
        if os.path.isdir(fault.file or ""):  # The lines of kustomize's output are not the user's.
            fault.line = None
    raise faults[0] if len(faults) == 1 else Faults(faults)


def _joined(objects: Sequence[Listed], place: str) -> ClusterPart:
    by_kind: dict[str, list[Fields]] = {}
    for kind, document in objects:
        by_kind.setdefault(_checked_kind(kind, document), []).append(document)
    node_pools = by_kind.get("NodePool", [])
    classes = [node_class for kind in karpenter.PROVIDERS for node_class in by_kind.get(kind, ())]
    parts = [
        *map(short_file.read, by_kind.get(_SHORT, ())),
        *(
            eksctl.read(config, has_node_pools=bool(node_pools))
            for config in by_kind.get("ClusterConfig", ())
        ),
        *karpenter.read(node_pools, classes),
        *([dump.read(by_kind["Node"])] if "Node" in by_kind else []),
    ]
    if not parts:
        folder = " Put node classes in the file or the folder of their NodePools." if classes else ""
        raise Failed(f"It describes no node pool. Give {KINDS}.{folder}", file=place, line=1)
    caveats = [caveat for part in parts for caveat in part.caveats]
    for kind in _UNMODELLED:
        for unmodelled in by_kind.get(kind, ()):
            name = values.text(unmodelled.section("metadata"), "name")
            caveats += growing.not_modelled(f"{kind} {name}", ["spec"])
    first, *rest = _pools_of_one(parts, place)
    return ClusterPart(
        parts[0].service,
        [first._replace(caveats=[*first.caveats, *caveats]), *rest],
        [name for part in parts for name in part.accelerators],
        version=next((part.version for part in parts if part.version), None),  # eksctl's precedes a dump's.
    )


def _pools_of_one(parts: Sequence[ClusterPart], path: str) -> list[NodePool]:
    apart = "Give each cluster a file or a folder of its own."
    if len(services := dict.fromkeys(part.service for part in parts)) > 1:
        raise Failed(f"It describes pools on {' and '.join(services)}. {apart}", file=path)
    pools = [pool for part in parts for pool in part.pools]
    names = [pool.name for pool in pools if not pool.nodes]  # A dump splits a pool by its accelerators.
    if twice := next((name for name in names if names.count(name) > 1), ""):
        raise Failed(f"It describes the pool {twice} twice. {apart}", file=path)
    return pools


def _checked_kind(kind: str, document: Fields) -> str:
    """Other kinds may share the file and are skipped, so a mistyped kind must not pass for one."""
    if not kind and {"version", "service", "pools", "autopilot"}.isdisjoint(document.data):
        raise document.fault("kind", f"is missing. Give {KINDS}.")
    if kind not in _READ.values() and (meant := nearest(kind.lower(), _READ, cutoff=0.88)):
        raise document.fault("kind", f"is {kind!r}. Did you mean {_READ[meant[0]]!r}?")
    if not re.fullmatch("[A-Za-z0-9]*", kind):
        raise document.fault("kind", f"is {kind!r}, which is not the name of a kind. Type it again.")
    if kind == "ContainerCluster" and document.section("spec").data.get("enableAutopilot"):
        raise Failed(catalog.AUTOPILOT, file=document.path, line=document.data.line_of("spec"))
    return kind or _SHORT
