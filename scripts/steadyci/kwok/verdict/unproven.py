"""What no placed pod proves: objects that pods need, custom resources, idle templates and rollouts."""

from collections.abc import Iterator, Sequence

from steadyci.core.text import did_you_mean
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import SCHEDULER
from steadyci.kwok.kube import devices, errors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.objects import Object, owners
from steadyci.kwok.model import DEFAULT_SCHEDULER, CaseSetup
from steadyci.kwok.verdict import obstacles, totals
from steadyci.kwok.verdict.totals import Pods
from steadyci.kwok.workloads import kueue
from steadyci.kwok.workloads.workload import Maker, Overlap, PodSet, Trial, Workload, pod_sets


def missing_objects(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A pod is placed without its Secrets, ConfigMaps and ServiceAccount, but it does not start."""
    for workload in workloads:
        for user, (kind, name, key), stored in workload.needs:
            about = f"{kind}/{name}"
            if stored is None:
                yield Finding.doubt(about, f"{user} needs the {kind} {name}, which the deploy does not make.")
            elif key and stored and not _has_entry(stored, key):
                said = f"{user} needs the key {key} of the {kind} {name}, which lacks it."
                if _awaits_entry(stored, key):
                    yield Finding.doubt(about, f"{said} Something else must fill it in.")
                else:
                    hint = did_you_mean(key, _keys(stored))
                    yield Finding.failure(said + hint, about=about, cures=[about])


def _keys(stored: Object) -> list[str]:
    return [*(stored.get("data") or ()), *(stored.get("binaryData") or ())]


def _awaits_entry(stored: Object, key: str) -> bool:
    """An empty object is there to be filled. An annotation that lists the key asks a controller for it."""
    notes = (stored.get("metadata") or {}).get("annotations") or {}
    return not _keys(stored) or any(key in note.split(",") for note in notes.values())


def _has_entry(stored: Object, key: str) -> bool:
    is_filled_later = stored.get("type") == "kubernetes.io/service-account-token"
    return is_filled_later or key in _keys(stored)


def idle_templates(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A template that has no pod now is judged by whether one pod would fit on an empty node.

    If not, it fails when something will surely make a pod of it, and is otherwise a doubt.
    """
    for workload in workloads:
        for trial in workload.trials:
            said = f"{trial.pod_set} has a pod template"
            trouble = _trouble(trial, setup)
            is_over_quota = "exceeded quota" in trial.refusal  # Other pods may have ended by then.
            if trouble and trial.pod_set.due and not is_over_quota:
                failure = Finding.failure(said, trouble, trial.pod_set.due)
                yield from _unless_assumed(failure, workload, "it never runs on this cluster", setup)
            elif trouble:
                yield Finding.doubt(workload.reference, f"{said} {trouble.sentence}", trouble.cures)
            elif trial.spec.get("resourceClaims"):
                yield Finding.doubt(workload.reference, f"{said} whose resourceClaims were not checked.")


def _unless_assumed(
    failure: Finding, workload: Workload, exception: str, setup: CaseSetup
) -> Iterator[Finding]:
    if not setup.expected.assumed.has(workload.reference):
        accept = f"If {exception}, add `assume: {workload.reference}`."
        yield Finding.failure(failure, accept, about=workload.reference)


def _trouble(trial: Trial, setup: CaseSetup) -> Finding | None:
    spec = trial.spec
    if trial.refusal:
        cures = errors.missing_objects(trial.refusal)
        return Finding.failure(f"that would be refused: {trial.refusal}", cures=cures)
    if not any(Fit(spec, node).holds for node in setup.possible_nodes(spec)):
        why = obstacles.explain(spec, setup.pools)
        return Finding.failure("that fits no node.", why, setup.our_choice(spec))
    return None


def partly_read_resources(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A custom resource may make pods for which we have no stand-ins."""
    for workload in workloads:
        if workload.maker is Maker.STAND_INS:
            extent = "only partly" if workload.sets else "not"
            for why in workload.unjudged:
                yield Finding.doubt(workload.reference, f"{workload} was {extent} checked. {why}.")


def idle_operators(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The user's cluster may have a custom resource's operator, and it has made nothing."""
    owning = {key for workload in workloads for key in owners(workload.item)}
    for workload in workloads:
        should_make_pods = workload.sets or workload.idle or workload.unjudged
        if workload.maker is Maker.OPERATOR and should_make_pods and workload.id not in owning:
            said = f"{workload} was not checked: its controller has made no pods. Have run wait for them."
            yield Finding.doubt(workload.reference, said)


def other_schedulers(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    if not setup.private:
        return
    for pod_set in pod_sets(workloads):
        for name in {pod["spec"]["schedulerName"] for pod in pod_set.pods} - {DEFAULT_SCHEDULER}:
            said = f"{pod_set} asks for the scheduler {name}, and the default one placed its pods."
            rest = "It must be installed, and its queues were not checked."
            yield Finding.doubt(f"{SCHEDULER}/{name}", f"{said} {rest}")


def stalling_rollouts(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """An upgraded resource's operator starts new pods first, and the pools can never hold those too.

    That is sure only if it is so without the pods that may end, or that another operator may scale away.
    """
    for workload in workloads:
        if not workload.overlaps:
            continue
        others = [other for other in (*workloads, *setup.background) if other.lasts and other is not workload]
        staying = [other for other in others if _stays(other)]
        for overlap in workload.overlaps:
            if overlap.rollout.is_sure and (resource := _lacking(workload, overlap, staying, setup)):
                said = f"{_no_room(workload, overlap, resource)} So the rollout waits for ever."
                failure = Finding.failure(said, overlap.rollout.cure)
                yield from _unless_assumed(failure, workload, "its old pods are stopped first", setup)
                break
            if resource := _lacking(workload, overlap, others, setup):
                rest = "Unless its operator stops one first, the rollout stalls."
                yield Finding.doubt(workload.reference, f"{_no_room(workload, overlap, resource)} {rest}")


def _stays(workload: Workload) -> bool:
    ends = workload.item["kind"] == "Pod" or kueue.is_batch(workload.item)
    return workload.maker is Maker.KUBERNETES and not ends


def _lacking(workload: Workload, overlap: Overlap, others: Sequence[Workload], setup: CaseSetup) -> str:
    """Return the resource of which too little is there. Old pods that never all fitted prove nothing."""
    replaced = {pod_set.name for pod_set in overlap.new}
    unchanged = [pod_set for pod_set in workload.sets if pod_set.name not in replaced]
    neighbours = []
    for pod_set in (*unchanged, *pod_sets(others)):
        if pod_set.pods and not pod_set.is_daemon:
            neighbours.append(Pods(pod_set.pods[0]["spec"], len(pod_set.pods)))
    if _scarce(overlap.old, [], setup):
        return ""
    return _scarce(overlap.new, [*_as_pods(overlap.old), *neighbours], setup)


def _scarce(sets: Sequence[PodSet], others: Sequence[Pods], setup: CaseSetup) -> str:
    wanted = _as_pods(sets)
    for index, pods in enumerate(wanted):
        siblings = wanted[:index] + wanted[index + 1 :]
        if resource := totals.scarce_resource(pods, [*siblings, *others], setup.pools):
            return resource
    return ""


def _as_pods(sets: Sequence[PodSet]) -> list[Pods]:
    return [Pods(pod_set.spec, pod_set.replicas) for pod_set in sets if pod_set.replicas]


def _no_room(workload: Workload, overlap: Overlap, resource: str) -> str:
    what = "GPU" if devices.is_gpu(resource) else resource
    if overlap.rollout.beside == "all":
        return f"{workload} changed, and no {what} is left for all its new pods to start beside the old ones."
    return f"{workload} changed, and no {what} is left for a new pod beside the old ones."
