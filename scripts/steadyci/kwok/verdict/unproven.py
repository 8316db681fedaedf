"""Doubts about what no placed pod proves: objects that pods need, custom resources and idle templates."""

from collections.abc import Iterator, Sequence

from steadyci.core.text import did_you_mean
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import SCHEDULER
from steadyci.kwok.kube import demand, errors, nodes
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import name_of
from steadyci.kwok.kube.objects import Object, owners
from steadyci.kwok.model import DEFAULT_SCHEDULER, CaseSetup
from steadyci.kwok.verdict import obstacles, seating
from steadyci.kwok.workloads.workload import Maker, Trial, Workload, pod_sets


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
    """A template that has no pod now is judged by whether one pod would fit on an empty node."""
    for workload in workloads:
        for trial in workload.trials:
            if trouble := _trouble(trial, setup):
                said = f"{trial.pod_set} has a pod template {trouble.sentence}"
                yield Finding.doubt(workload.reference, said, trouble.cures)


def _trouble(trial: Trial, setup: CaseSetup) -> Finding | None:
    spec = trial.spec
    if trial.refusal:
        cures = errors.missing_objects(trial.refusal)
        return Finding.failure(f"that would be refused: {trial.refusal}", cures=cures)
    if not any(Fit(spec, node).holds for node in setup.possible_nodes(spec)):
        why = obstacles.explain(spec, setup.pools)
        return Finding.failure("that fits no node.", why, setup.our_choice(spec))
    if spec.get("resourceClaims"):
        return Finding.failure("whose resourceClaims were not judged.")
    return None


def partly_read_resources(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """A custom resource may make pods for which we have no stand-ins."""
    for workload in workloads:
        if workload.maker is Maker.STAND_INS:
            extent = "only partly" if workload.sets else "not"
            for why in workload.unjudged:
                yield Finding.doubt(workload.reference, f"{workload} was {extent} judged. {why}.")


def idle_operators(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The user's cluster may have a custom resource's operator, and it has made nothing."""
    owning = {key for workload in workloads for key in owners(workload.item)}
    for workload in workloads:
        should_make_pods = workload.sets or workload.idle or workload.unjudged
        if workload.maker is Maker.OPERATOR and should_make_pods and workload.id not in owning:
            said = f"{workload} was not judged: its controller has made no pods. Have run wait for them."
            yield Finding.doubt(workload.reference, said)


def other_schedulers(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    if not setup.private:
        return
    for pod_set in pod_sets(workloads):
        for name in {pod["spec"]["schedulerName"] for pod in pod_set.pods} - {DEFAULT_SCHEDULER}:
            said = f"{pod_set} asks for the scheduler {name}, and the default one placed its pods."
            rest = "It must be installed, and its queues were not judged."
            yield Finding.doubt(f"{SCHEDULER}/{name}", f"{said} {rest}")


def stalling_rollouts(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """An upgraded resource's operator starts a new pod first, and no GPU is left for it."""
    lasting = [workload for workload in workloads if workload.lasts]
    changed = [w for w in lasting if w.surges and w.item["metadata"].get("generation", 1) > 1]
    if not changed:
        return
    free = {name_of(node): nodes.gpus(node) for node in setup.nodes}
    for seat in seating.seats(lasting, setup.pools):
        free[name_of(seat.node)] -= demand.gpus(seat.pod["spec"])
    for workload in changed:
        for seat in seating.seats([workload], setup.pools):
            spec = seat.pod["spec"]
            spare = [free[name_of(node)] for node in setup.nodes if Fit(spec, node).holds]
            if not seat.pool.grows and max([0, *spare]) < demand.gpus(spec):
                said = f"{workload} changed, and no GPU is left for a new pod beside the old ones."
                rest = "Unless its operator stops one first, the rollout stalls."
                yield Finding.doubt(workload.reference, f"{said} {rest}")
