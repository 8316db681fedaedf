"""Finds the slips of spelling that an assumed definition lets through, because it accepts anything."""

from collections.abc import Iterable

from steadyci.core.text import nearest
from steadyci.kwok import facts
from steadyci.kwok.kube.objects import Kind
from steadyci.kwok.workloads.kinds import Kinds

_ALIKE = 0.85  # This keeps minReplicas apart from both replicas and maxReplicas.
_MOST_LETTERS = 3  # A longer name with the same start, such as ServiceConfig, is another thing.


def near(word: str, others: Iterable[object]) -> str:
    """Return the one of `others` that differs from the word by a slip, if there is one."""
    close = {}
    for other in others:
        if isinstance(other, str) and other != word and abs(len(other) - len(word)) <= _MOST_LETTERS:
            close[other.lower()] = other
    matches = nearest(word.lower(), close, cutoff=_ALIKE)
    return close[matches[0]] if matches else ""


def meant_kind(kind: Kind, served: Iterable[Kind], kinds: Kinds) -> str:
    """Return, in words, the known kind that this one nearly is. `served` are those of the cluster."""
    known = {(other.group, other.name) for other in served}
    for description in kinds.all_workloads:
        known.update((description["group"], name) for name in description["kinds"])
    for section in ("scalers", "claim-template-makers", "secret-makers"):
        known.update(tuple(full_name.split("/")) for full_name in facts.load("kinds")[section])
    for group, names in facts.load("custom_kinds").items():
        known.update((group, name) for name in names)
    if (kind.group, kind.name) in known:
        return ""
    if name := near(kind.name, (name for group, name in known if group == kind.group)):
        return f"the kind {name}"
    its_groups = {group for group, name in known if name == kind.name}
    if group := near(kind.group, its_groups):
        return f"the group {group}"
    # Kubernetes' oldest groups have no domain, so `apps.k8s.io` is a slip for `apps`.
    first_label, _, domain = kind.group.partition(".")
    if domain == "k8s.io" and first_label in its_groups:
        return f"the group {first_label}"
    return ""
