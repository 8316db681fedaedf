"""Volume claims: which pods mount them, and which volumes serve them."""

from collections.abc import Collection, Iterator, Sequence

from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.objects import Object, labels, lookup, uid

DEFAULT_MARK = "storageclass.kubernetes.io/is-default-class"


def mounted(pod: Object) -> Iterator[tuple[str, str]]:
    """Yield the namespace and name of each claim that the pod mounts."""
    metadata = pod["metadata"]
    for volume in pod["spec"].get("volumes") or ():
        if "persistentVolumeClaim" in volume:
            yield metadata["namespace"], volume["persistentVolumeClaim"]["claimName"]
        elif "ephemeral" in volume:
            yield metadata["namespace"], f"{metadata['name']}-{volume['name']}"


def own_volume(claim: Object) -> str:
    """Return the name of the volume that we make for a claim that no other volume serves."""
    return f"pvc-{uid(claim)}"


def is_own_volume(volume: Object) -> bool:
    reserved = volume["spec"].get("claimRef") or {}
    return bool("uid" in reserved and volume["metadata"]["name"] == own_volume({"metadata": reserved}))


def serves(volume: Object, claim: Object) -> bool:
    """Return whether Kubernetes would bind the claim to this volume, which the deploy made."""
    offer, wish = volume["spec"], claim["spec"]
    if reserved := offer.get("claimRef"):
        return all(reserved.get(key) == claim["metadata"][key] for key in ("namespace", "name"))
    selected = lookup(wish, "selector.matchLabels") or {}
    return (
        offer.get("storageClassName", "") == wish.get("storageClassName", "")
        and set(wish["accessModes"]) <= set(offer["accessModes"])
        and quantities.amount(offer["capacity"]["storage"]) >= quantities.amount(size(claim))
        and selected.items() <= labels(volume).items()
    )


def size(claim: Object) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def is_for_one_node(claim: Object, shares: Collection[str]) -> bool:
    """`shares` are the storage classes whose volumes many nodes can mount."""
    spec = claim["spec"]
    return spec["accessModes"] == ["ReadWriteOnce"] and spec.get("storageClassName") not in shares


def users(key: tuple[str, str], pods: Sequence[Object]) -> list[Object]:
    """Return the pods that hold the claim on a node."""
    return [
        pod
        for pod in pods
        if pod["spec"].get("nodeName")
        and pod["status"].get("phase") in ("Pending", "Running")
        and not pod["metadata"].get("deletionTimestamp")
        and key in mounted(pod)
    ]


def job_of(pod: Object) -> str:
    return next(
        (each["uid"] for each in pod["metadata"].get("ownerReferences") or () if each["kind"] == "Job"), ""
    )
