"""Words a case's failure, and the line of `assume` that would cure it."""

import re
from collections.abc import Sequence

from steadyci.gate.finding import Finding, Level
from steadyci.kwok.assumed import CLIENT_SIDE_APPLY, DRA, GPU_OPERATOR, Assumed
from steadyci.kwok.kube import devices, nodes
from steadyci.kwok.model import CaseSetup

_FINDINGS_SHOWN = 5
# Cures are listed in this order, so that the line to add is the same whichever pod fails first.
_ORDER = ("Runtime", "Priority", "Namespace", "PersistentVolume", "ResourceClaim", DRA, GPU_OPERATOR, "")
# The lack of one of these has nothing to do with the nodes.
_PLAIN_OBJECTS = ("ConfigMap/", "Secret/", "PersistentVolumeClaim/", "Namespace/", "PriorityClass/")


def describe(lead: Finding | str, findings: Sequence[Finding], setup: CaseSetup) -> Finding:
    """Join them into one failure, which ends with what the cluster offers if that may matter."""
    parts = [lead, *findings[:_FINDINGS_SHOWN]]
    if len(findings) > _FINDINGS_SHOWN:
        parts.append(f"And {len(findings) - _FINDINGS_SHOWN} more.")
    if any(map(_may_concern_nodes, findings)):
        parts += _cluster(setup)
    return Finding.failure(*parts)


def _may_concern_nodes(finding: Finding) -> bool:
    lacks_only_objects = finding.cures and all(cure.startswith(_PLAIN_OBJECTS) for cure in finding.cures)
    return finding.level is not Level.DOUBT and not lacks_only_objects


def _cluster(setup: CaseSetup) -> list[str]:
    """What we do not model of a cluster may be why a pod has no place, so that is told too."""
    said = [nodes.offers(setup.nodes)]
    if summaries := [pool.summary for pool in setup.pools if pool.summary]:
        said.append(f"The pools that can grow: {'; '.join(summaries)}.")
    for pool in setup.pools:
        said += [caveat.reason for caveat in pool.caveats if caveat.always_matters]
    return said


def with_cures(failure: Finding, assumed: Assumed) -> Finding:
    """Add the line to write, unless it is there already. A GPU operator brings its runtime classes."""
    brought = {f"RuntimeClass/{name}" for v in devices.vendors().values() for name in v.runtime_classes}
    due = []
    for cure in sorted(failure.cures, key=_rank):
        item = GPU_OPERATOR if cure in brought else cure
        if item not in due and not assumed.has(item):
            due.append(item)
    sentences = [failure.sentence]
    if missing := [item for item in due if item != CLIENT_SIDE_APPLY]:
        condition = "If the real cluster has what is missing"
        if all(item.startswith("DaemonSet/") for item in missing):
            condition = "If those nodes can do without it"
        sentences.append(advice(missing, condition))
    if CLIENT_SIDE_APPLY in due:
        sentences.append("Only server-side apply, which is Helm 4's default, refuses that.")
        sentences.append(advice([CLIENT_SIDE_APPLY], "If you deploy without it, as Helm 3 does"))
    return Finding.failure(*sentences)


def _rank(cure: str) -> int:
    return next(place for place, start in enumerate(_ORDER) if cure.startswith(start))


def under_strict(doubts: Sequence[Finding]) -> str:
    said = " ".join(doubt.sentence for doubt in doubts)
    accept = advice([doubt.object for doubt in doubts], "To accept that")
    return f"Input strict makes a doubt a failure. {said} {accept}"


def advice(items: Sequence[str], condition: str) -> str:
    return f"{condition}, add `assume: {', '.join(items)}`."


def immutable_cure(said: str) -> str:
    """`said` holds the API server's own words on a change that it refused."""
    if not re.search(r"is immutable|may not change|updates to \w+ spec for fields other", said):
        return ""
    return "Such a field cannot change. Keep its old value, or rename the object so that it is replaced."
