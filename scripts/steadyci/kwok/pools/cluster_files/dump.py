"""What `kubectl get nodes` prints. Its nodes are taken as they are, and no pool of them grows."""

import re
from collections.abc import Sequence

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.kwok.kube import errors, nodes
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, NODE_LIMIT, OWNER, OWNER_LABEL, Node
from steadyci.kwok.pools import catalog, cloud_nodes, real_nodes, values
from steadyci.kwok.pools.cluster_files import growing, versions
from steadyci.kwok.pools.cluster_files.growing import ClusterPart
from steadyci.kwok.pools.cluster_files.versions import StatedVersion
from steadyci.kwok.pools.node_pool import Caveat, NodePool

# A node that has one of these labels is that service's, and the label names its pool.
_POOL_LABELS = {
    "karpenter.sh/nodepool": "",
    "eks.amazonaws.com/nodegroup": "eks",
    "alpha.eksctl.io/nodegroup-name": "eks",
    "cloud.google.com/gke-nodepool": "gke",
    "kubernetes.azure.com/agentpool": "aks",
    "agentpool": "",
    "lke.linode.com/pool-id": "lke",
}
_SERVICE_LABELS = {
    "eks.amazonaws.com/": "eks",
    "karpenter.k8s.aws/": "eks",
    "k8s.io/cloud-provider-aws": "eks",
    "kubernetes.azure.com/": "aks",
    "oci.oraclecloud.com/": "oke",
    **{key: service for key, service in _POOL_LABELS.items() if service},
}
_HOW = "Save the whole output of `kubectl get nodes -o yaml`."


def read(documents: Sequence[Fields]) -> ClusterPart:
    if len(documents) > NODE_LIMIT:
        said = f"It holds {len(documents)} nodes, and the limit is {NODE_LIMIT}. Keep a few of each pool."
        raise Failed(said, file=documents[0].path)
    # A node whose kubelet has not reported yet offers nothing. If none has, the dump is not whole.
    documents = [document for document in documents if _has_reported(document)] or documents
    by_name: dict[str, Node] = {}
    for document in documents:
        node = _node(document)
        if by_name.setdefault(nodes.name_of(node), node) is not node:
            raise document.section("metadata").fault("name", f"repeats {nodes.name_of(node)}. Keep one.")
    found = list(by_name.values())
    service = _service(found)
    accelerators = []
    for node in found:
        kind = catalog.types(service).get(nodes.instance_type(node).lower())
        if kind and kind.model:
            accelerators.append(kind.model.name)
    pools = _pools(found)
    for document in documents:
        if not document.section("status").section("allocatable").data:
            pools = [_with_reserve_caveat(pool, real_nodes.read(document), service) for pool in pools]
    return ClusterPart(service, pools, accelerators, version=_version(documents))


def _has_reported(document: Fields) -> bool:
    return any(document.section("status").section(key).data for key in ("allocatable", "capacity"))


def _with_reserve_caveat(pool: NodePool, real: real_nodes.RealNode, service: str) -> NodePool:
    """The node has all of its capacity here, as the API server would give it. Its cloud may keep some."""
    if real.name not in map(nodes.name_of, pool.nodes):
        return pool
    if not (left := cloud_nodes.after_reserve(service, real.spec)):
        return pool
    said = f"The node {real.name} states no allocatable, and {service} keeps a reserve. {_HOW}"
    return pool._replace(
        caveats=[*pool.caveats, Caveat(growing.object_name("Reserve", pool.name), said, left)]
    )


def _version(documents: Sequence[Fields]) -> StatedVersion | None:
    """No kubelet is newer than its control plane, so the newest tells most."""
    found = []
    for document in documents:
        written = document.section("status").section("nodeInfo").data.get("kubeletVersion")
        if version := versions.parse(str(written), is_exact=False):
            found.append(version)
    return max(found, default=None)


def _pools(found: Sequence[Node]) -> list[NodePool]:
    """Nodes that name no pool are grouped by their type."""
    groups: dict[tuple[str, str], list[Node]] = {}
    for node in found:
        labels = node["metadata"]["labels"]
        name = next((labels[key] for key in _POOL_LABELS if key in labels), nodes.instance_type(node))
        groups.setdefault((name, nodes.accelerator(node)), []).append(node)
    return [NodePool.fixed(name, alike, "cluster", resource) for (name, resource), alike in groups.items()]


def _service(found: Sequence[Node]) -> str:
    keys = {key for node in found for key in node["metadata"]["labels"]}
    for start, service in _SERVICE_LABELS.items():
        if any(key.startswith(start) for key in keys):
            return service
    return "kubernetes"


def _node(document: Fields) -> Node:
    """It has its own labels and no others, apart from the one that marks it as ours."""
    real, metadata = real_nodes.read(document), document.section("metadata")
    if not re.fullmatch(errors.NAME, values.text(metadata, "name", required=True)):
        raise metadata.fault("name", f"is {real.name!r}, which is not a node's name. {_HOW}")
    if real.name.startswith("gk3-") or any("autopilot" in key and "google" in key for key in real.labels):
        raise Failed(catalog.AUTOPILOT, file=document.path, line=metadata.data.line_of("name"))
    room = real.spec.allocatable or real.spec.capacity
    for resource in ("cpu", "memory", "pods"):
        if resource not in room:
            raise document.section("status").fault("allocatable", f"lacks {resource}. {_HOW}")
    node = real.spec._replace(capacity=room | real.spec.capacity, allocatable=room).node(real.name)
    hostname = real.hostname or real.name[:63].rstrip("-.")
    node["metadata"]["labels"] = {**real.labels, OWNER_LABEL: OWNER, HOSTNAME_LABEL: hostname}
    node["spec"]["taints"] = real.spec.taints
    return node
