"""Failures whose evidence a later look would miss, because the object at fault is deleted."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok.kube.objects import Object, condition, is_true, node_of, owners, short_title, title, uid


class Past(NamedTuple):
    """What is remembered of a deploy's pods and controllers, whether or not they are still there."""

    seen: Sequence[Object] = ()  # Each as it was last seen.
    orphans: Sequence[Object] = ()  # These name only owners that do not exist.
    bare_pods: Sequence[Object] = ()  # We created these, and no controller would make them again.


def failures(past: Past, pods: Sequence[Object]) -> list[Finding]:
    """These are final at once. `pods` are those that are there now."""
    present = {uid(pod) for pod in pods}
    found = []
    for item in past.seen:
        if item["kind"] == "Pod" and (how := _how_lost(item, uid(item) in present)):
            found.append(_failure(item, how))
    for item in past.orphans:
        owner = item["metadata"]["ownerReferences"][0]
        said = f"names the owner {owner['kind']} {owner['name']} by an id that nothing here has"
        found.append(_failure(item, f"{said}, so Kubernetes deletes it. Remove its ownerReferences."))
    return list(dict.fromkeys(found)) or _vanished(past.bare_pods, pods)


def _vanished(created: Sequence[Object], pods: Sequence[Object]) -> list[Finding]:
    """They are known by name, since a simulator may make one anew."""
    present = {title(pod) for pod in pods}
    gone = [pod for pod in created if title(pod) not in present]
    return [_failure(pod, "was preempted or deleted before all pods were placed.") for pod in gone]


def _how_lost(pod: Object, is_present: bool) -> str:
    if not owners(pod) and condition(pod, "DisruptionTarget").get("reason") == "PreemptionByScheduler":
        return "was preempted by a pod of higher priority: they do not both fit."
    if node_of(pod) and not is_present and not is_true(pod, "PodScheduled"):
        return f"set nodeName to {node_of(pod)}, which bypasses the scheduler."
    return ""


def _failure(item: Object, what_happened: str) -> Finding:
    return Finding.failure(f"{title(item)} {what_happened}", about=short_title(item))
