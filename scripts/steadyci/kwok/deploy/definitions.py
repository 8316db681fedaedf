"""Defines the custom kinds that a deploy uses and does not define."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set

from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import CRDS
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import DEFINITIONS, Kind, annotations, lookup
from steadyci.kwok.model import DeployFailed, Expected
from steadyci.kwok.workloads import spelling

_LEGAL = re.compile(r"[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)+/[a-z][-a-z0-9]* [A-Za-z][A-Za-z0-9]*")
# Kubernetes dropped these groups whole, in 1.19 and 1.20. Its other dropped groups are no legal custom ones.
_REMOVED_GROUPS = {"auditregistration.k8s.io", "settings.k8s.io"}
# The API server wants this annotation for a group under k8s.io, such as the Gateway API's.
_MARKS = {"api-approved.kubernetes.io": "unapproved, assumed by steadyci"}


class Definer:
    """Serves one try of a case. With `assume: crds` it refuses no kind, and doubts only a likely slip.

    `taken_away` returns the full names of the kinds that only the change's base defines. It is slow.
    `learned` are kinds that a program was found to need. The tries of a case share that set.
    """

    def __init__(self, expected: Expected, taken_away: Callable[[], Set[str]], learned: set[Kind]) -> None:
        self._expected = expected
        self._is_assumed = expected.assumed.has(CRDS)
        self._taken_away = taken_away
        self._learned = learned
        self._steps_objects: list[Manifest] = []
        self._deploys_own: set[str] = set()
        self.supplied: set[Kind] = set()

    def begin_step(self) -> None:
        self._steps_objects = []

    def check_upgrade(self, api: Api) -> None:
        """Raise if the step has got by only on a definition that the old version left in the cluster."""
        self._refuse_what_was_taken_away(_custom(api, used_by(self._steps_objects)), self._steps_objects)

    def define_for(self, objects: Sequence[Manifest], target: Target) -> None:
        """Define those of the objects' kinds that the cluster lacks, or raise `DeployFailed`."""
        api = target.cluster.api
        self._steps_objects += objects
        self._deploys_own |= defined_by(objects)
        used = used_by(objects) | self._learned
        custom = _custom(api, used)
        lacking = _unserved(api, custom)
        self._refuse_what_was_taken_away(lacking, objects)

        supplied_names = {kind.full_name for kind in self.supplied}
        ours = lacking | {kind for kind in custom if kind.full_name in supplied_names}
        if not ours:
            return
        served = {Kind(resource.api_version, resource.kind) for resource in api.resources()}
        real = {kind for kind in served if kind.full_name not in supplied_names}
        real |= {_any_version(name) for name in self._deploys_own}
        for kind in sorted(ours):
            self._judge(kind, spelling.meant_kind(kind, real, self._expected.kinds), objects, target)

        # A definition of ours is written again when a step needs another version of its kind.
        changed = {kind.full_name for kind in ours - self.supplied}
        self.supplied |= ours
        target.define(manifests([kind for kind in self.supplied if kind.full_name in changed]))

    def learn(self, kinds: Set[Kind]) -> bool:
        """Take the kinds for want of which a program failed. Return whether another try may get further.

        Helm also lacks a kind that the chart defines too late, and a real cluster would refuse that too.
        """
        new = kinds - self._learned
        if not self._is_assumed:
            new = {kind for kind in new if kind.full_name not in self._deploys_own}
        self._learned |= new
        return bool(new)

    def _refuse_what_was_taken_away(self, kinds: Set[Kind], objects: Sequence[Manifest]) -> None:
        if self._is_assumed:
            return
        for kind in sorted(kinds):
            if kind.full_name in self._taken_away() and not self._expected.assumed.has(_subject(kind)):
                said = (
                    f"This change takes away the definition of the kind {kind.name} in {kind.api_version}, "
                    "which the deploy still uses. Bring it back, or remove the objects of that kind."
                )
                raise _failed(Finding.failure(said, cures=[CRDS]), kind, objects)

    def _judge(self, kind: Kind, meant: str, objects: Sequence[Manifest], target: Target) -> None:
        """`meant` is the known kind that this one nearly is, if there is one."""
        subject, named = _subject(kind), f"{kind.name} in {kind.api_version}"
        if self._expected.assumed.has(subject):
            return
        if meant and self._is_assumed:
            said = f"The kind {named} is only assumed, and is nearly {meant}."
            target.found(Finding.doubt(subject, f"{said} If that is a slip, a real cluster refuses it."))
        elif meant:
            said = f"The API server has no kind {named}, which is nearly {meant}. Correct its spelling."
            raise _failed(Finding.failure(said, cures=[subject]), kind, objects)
        elif not self._is_assumed:
            said = f"The deploy uses the kind {named} and does not define it, so its fields were not checked."
            target.found(Finding.doubt(subject, f"{said} If the real cluster has it, add `assume: {CRDS}`."))


def _subject(kind: Kind) -> str:
    return f"Kind/{kind.name}"


def _any_version(full_name: str) -> Kind:
    group, _, name = full_name.rpartition("/")
    return Kind(f"{group}/v1", name)


def _failed(failure: Finding, kind: Kind, objects: Sequence[Manifest]) -> DeployFailed:
    """It points at the first object of the kind."""
    for manifest in objects:
        if manifest.kind == kind:
            return DeployFailed(failure, file=manifest.path, line=manifest.line)
    return DeployFailed(failure)


def defined_by(manifests: Iterable[Manifest]) -> set[str]:
    """Return the full names of the kinds that they define."""
    definitions = [manifest.body for manifest in manifests if manifest.body["kind"] == DEFINITIONS.kind]
    return {f"{lookup(body, 'spec.group')}/{lookup(body, 'spec.names.kind')}" for body in definitions}


def used_by(manifests: Sequence[Manifest]) -> set[Kind]:
    """Return the manifests' kinds, without those that they define."""
    own = defined_by(manifests)
    return {manifest.kind for manifest in manifests if manifest.kind.full_name not in own}


def missing(api: Api, kinds: Iterable[Kind]) -> set[Kind]:
    """Return those that a definition could supply. A mistake in a kind that the cluster has is not one."""
    return _unserved(api, _custom(api, kinds))


def _unserved(api: Api, custom: Set[Kind]) -> set[Kind]:
    if not custom:
        return set()
    served = {Kind(resource.api_version, resource.kind).full_name for resource in api.resources()}
    return {kind for kind in custom if kind.full_name not in served}


def _custom(api: Api, kinds: Iterable[Kind]) -> set[Kind]:
    """Return those that are in none of Kubernetes' own groups."""
    if not (possible := [kind for kind in kinds if _LEGAL.fullmatch(" ".join(kind))]):
        return set()
    served = {Kind(resource.api_version, resource.kind).group for resource in api.resources()}
    defined = {item["metadata"]["name"].partition(".")[2] for item in api.items(DEFINITIONS, brief=True)}
    built_in = (served - defined) | _REMOVED_GROUPS
    return {kind for kind in possible if kind.group not in built_in}


def has_assumed(api: Api) -> bool:
    """Return whether the cluster has a definition that we made up."""
    return any(_MARKS.items() <= annotations(item).items() for item in api.items(DEFINITIONS, brief=True))


def manifests(kinds: Collection[Kind]) -> Iterator[Manifest]:
    """Yield definitions that accept any fields. They are namespaced, which suits objects of either scope."""
    versions: dict[tuple[str, str], list[str]] = {}
    for kind in sorted(kinds):
        versions.setdefault((kind.group, kind.name), []).append(kind.api_version.rpartition("/")[2])
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for (group, name), listed in versions.items():
        plural = _plural(name.lower())
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": name, "plural": plural},
            "versions": [
                {"name": version, "served": True, "storage": version == listed[0], "schema": schema}
                for version in listed
            ],
        }
        metadata = {"name": f"{plural}.{group}", "annotations": _MARKS}
        body = {
            "apiVersion": DEFINITIONS.api_version,
            "kind": DEFINITIONS.kind,
            "metadata": metadata,
            "spec": spec,
        }
        yield Manifest(body, "assume", 0)


def _plural(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith(("s", "x", "ch", "sh")) else f"{word}s"
