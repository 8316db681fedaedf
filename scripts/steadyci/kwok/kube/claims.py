"""Volume claims: which pods mount them, and which volumes serve them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from steadyci.kwok.kube import quantities, selectors
from steadyci.kwok.kube.objects import Object, is_live, labels, node_of, owner_of_kind, uid

DEFAULT_MARK = "storageclass.kubernetes.io/is-default-class"
ClaimKey = tuple[str, str]  # A claim's namespace and name.


def key_of(claim: Object) -> ClaimKey:
    return claim["metadata"]["namespace"], claim["metadata"]["name"]


def mounted(pod: Object) -> Iterator[ClaimKey]:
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
    return (
        offer.get("storageClassName", "") == wish.get("storageClassName", "")
        and set(wish["accessModes"]) <= set(offer["accessModes"])
        and quantities.amount(offer["capacity"]["storage"]) >= quantities.amount(size(claim))
        and selectors.selects(wish.get("selector"), labels(volume))
    )


def volumes_by_claim(claims: Iterable[Object], volumes: Iterable[Object]) -> dict[ClaimKey, Object]:
    """Return the volume of each claim that is bound to one of these."""
    by_name = {volume["metadata"]["name"]: volume for volume in volumes}
    bound = [claim for claim in claims if claim["spec"].get("volumeName") in by_name]
    return {key_of(claim): by_name[claim["spec"]["volumeName"]] for claim in bound}


def size(claim: Object) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def is_for_one_node(claim: Object, shares: Collection[str]) -> bool:
    """`shares` are the storage classes whose volumes many nodes can mount."""
    spec = claim["spec"]
    return spec["accessModes"] == ["ReadWriteOnce"] and spec.get("storageClassName") not in shares


def users(claim: Object, pods: Sequence[Object]) -> list[Object]:
    """Return the pods that hold the claim on a node."""
    key = key_of(claim)
    return [pod for pod in pods if node_of(pod) and is_live(pod) and key in mounted(pod)]


def job_of(pod: Object) -> str:
    return owner_of_kind(pod, "Job")
