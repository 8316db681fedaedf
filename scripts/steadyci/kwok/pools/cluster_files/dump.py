"""What `kubectl get nodes` prints. Its nodes are taken as they are, and no pool of them grows."""

import re
from collections.abc import Sequence

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.kwok.kube import errors, nodes
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, NODE_LIMIT, OWNER, OWNER_LABEL, Node
from steadyci.kwok.pools import catalog, real_nodes, values
from steadyci.kwok.pools.cluster_files.growing import ClusterPart
from steadyci.kwok.pools.node_pool import NodePool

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
    return ClusterPart(service, _pools(found), accelerators)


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
    for resource in ("cpu", "memory", "pods"):
        if resource not in real.spec.allocatable:
            raise document.section("status").fault("allocatable", f"lacks {resource}. {_HOW}")
    node = real.spec._replace(capacity=real.spec.capacity or real.spec.allocatable).node(real.name)
    hostname = real.hostname or real.name[:63].rstrip("-.")
    node["metadata"]["labels"] = {**real.labels, OWNER_LABEL: OWNER, HOSTNAME_LABEL: hostname}
    node["spec"]["taints"] = real.spec.taints
    return node
