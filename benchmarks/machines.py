"""Compares each accelerated EKS type with Karpenter's reference. Give a checkout of karpenter-provider-aws.

The table of machines was made from the same page, so this tests the rules that derive a node from it.
"""

import sys
from pathlib import Path

from steadyci.kwok.kube import devices, quantities
from steadyci.kwok.pools import catalog, cloud_nodes
from steadyci.kwok.pools.cloud_nodes import GIBIBYTE, MEBIBYTE, NodeOptions
from steadyci.kwok.pools.cluster_files import karpenter
from tools.refresh_machines import karpenter_reference

PROVIDER = karpenter.PROVIDERS["EC2NodeClass"]
NODE_CLASS = karpenter.NodeClass(PROVIDER, "default", PROVIDER.disk * GIBIBYTE)
COMPARED = ("cpu", "memory", "pods", "ephemeral-storage")


def of_karpenter(kind):
    return karpenter.machine(kind, NODE_CLASS)


def of_node_group(kind):
    return cloud_nodes.machine(kind, NodeOptions("gpu", disk=NODE_CLASS.disk))


def explanation(kind, made, resource, ours, theirs):
    """Return the known reason for a difference, if it accounts for all of it."""
    if resource == "memory" and abs(ours - theirs) <= MEBIBYTE:
        return "rounding, by at most 1 MiB"
    if made is of_karpenter:
        return ""
    if resource == "memory":
        firmware = 64 * karpenter.REPORTED if kind.arch == "arm64" else 0
        more = (cloud_nodes.rules("eks")["reported"] - karpenter.REPORTED) * kind.memory + firmware
        if abs(ours - theirs - more * MEBIBYTE) <= 2 * MEBIBYTE:
            return "Karpenter first takes 7.5% off the memory, and real nodes lose 2.6%"
    if resource == "pods" and ours == (250 if kind.cores > 30 else 110) < theirs:
        return "a managed node group caps the pods at 110, or 250 above 30 cores"
    if devices.is_gpu(resource) and kind.share < 1 and (ours, theirs) == (1, 0):
        return "the device plugin offers a part of a GPU as one, and Karpenter counts none"
    return ""


def compare(title, made, reference):
    """Return whether every difference is explained."""
    found = {}
    for name, listed in reference.items():
        kind = catalog.types("eks")[name]
        room = made(kind).allocatable
        for resource in sorted({*COMPARED, *filter(devices.is_gpu, (*listed, *room))}):
            ours, theirs = quantities.amount(room.get(resource)), quantities.amount(listed.get(resource))
            why = "equal" if ours == theirs else explanation(kind, made, resource, ours, theirs)
            change = float(100 * (ours - theirs) / (theirs or 1))
            found.setdefault((resource, why or f"UNEXPLAINED for {name}"), []).append(change)
    print(f"{title}, {len(reference)} types:")
    for (resource, why), changes in sorted(found.items()):
        extent = f" ({min(changes):+.1f}% to {max(changes):+.1f}%)" if any(changes) else ""
        print(f"  {resource}: {len(changes)} x {why}{extent}")
    return not any(why.startswith("UNEXPLAINED") for _, why in found)


def main():
    reference = {
        name: listed
        for name, listed in karpenter_reference(Path(sys.argv[1])).items()
        if any(devices.is_gpu(key) or key.endswith("-gpu-name") for key in listed)
    }
    ways = {"Karpenter's pools": of_karpenter, "Managed node groups and `hardware`": of_node_group}
    explained = [compare(title, made, reference) for title, made in ways.items()]
    sys.exit(0 if all(explained) else 1)


if __name__ == "__main__":
    main()
