"""Decides as Volcano would whether a Job's queue takes it.

The rules are in volcano-sh/volcano pkg/webhooks/admission/jobs/validate/admit_job.go and
pkg/scheduler/plugins/proportion/proportion.go. The objects may be unchecked.
"""

from collections.abc import Sequence
from fractions import Fraction

from steadyci.gate.finding import Finding
from steadyci.kwok.kube import demand, quantities
from steadyci.kwok.kube.objects import Object, as_mapping, group_of, lookup, title
from steadyci.kwok.workloads.workload import PodSet

_BUILT_IN = "default"  # Volcano makes this queue itself.


def is_job(item: Object) -> bool:
    return group_of(item) == "batch.volcano.sh" and item["kind"] == "Job"


def admit(sets: Sequence[PodSet], objects: Sequence[Object]) -> Finding | None:
    """`sets` are the pods of one Job that must run at once, with specs that the API server has checked."""
    job = sets[0].owner
    name = str(lookup(job, "spec.queue") or _BUILT_IN)
    about = f"Queue/{name}"
    queue = _queue(name, objects)
    if not queue and name != _BUILT_IN:
        said = f"{title(job)} names the Queue {name}, which the deploy does not make."
        return Finding.doubt(about, f"{said} Volcano refuses a Job whose queue does not exist.")
    for resource, written in as_mapping(lookup(queue, "spec.capability")).items():
        most = quantities.parse(written)
        needed = Fraction(0)
        for pod_set in sets:
            needed += demand.requests(pod_set.spec).get(resource, 0) * pod_set.replicas
        if most and needed > most:
            asked = quantities.format_amount(resource, needed)
            waits = f"{title(job)} would wait for ever in the Queue {name}"
            return Finding.failure(
                f"{waits}, which has a capability of {written} {resource}, and it needs {asked} at once.",
                about=about,
            )
    return None


def _queue(name: str, objects: Sequence[Object]) -> Object:
    for item in objects:
        is_queue = group_of(item) == "scheduling.volcano.sh" and item["kind"] == "Queue"
        if is_queue and item["metadata"]["name"] == name:
            return item
    return {}
