"""For `assume: crds`: defines the custom kinds that a deploy uses and does not define."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence, Set

from steadyci.gate.finding import Finding
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.deployer import Deployer, Target
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import DEFINITIONS, Kind, lookup
from steadyci.kwok.workloads import spelling
from steadyci.kwok.workloads.kinds import Kinds

_LEGAL = re.compile(r"[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)+/[a-z][-a-z0-9]* [A-Za-z][A-Za-z0-9]*")


class Assuming:
    """A step that first defines those of its kinds which the cluster lacks by then."""

    def __init__(self, step: Deployer, described: Kinds) -> None:
        self._described = described
        self.kind = step.kind
        self._step = step
        self._kinds = set(step.custom_kinds())

    def custom_kinds(self) -> Set[Kind]:
        return self._kinds

    def learn(self, kinds: Set[Kind]) -> bool:
        """Add the kinds for want of which a program failed. Return whether another try has more to assume."""
        is_more = not kinds <= self._kinds
        self._kinds |= kinds
        return is_more

    def deploy(self, target: Target) -> None:
        if lacking := missing(target.cluster.api, self._kinds):
            built_in = _built_in_kinds(target.cluster.api)
            target.define(manifests(lacking))
            for kind in lacking:
                if meant := spelling.meant_kind(kind, built_in, self._described):
                    said = (
                        f"The kind {kind.name} in {kind.api_version} is only assumed, and is nearly {meant}."
                    )
                    rest = "If that is a slip, a real cluster refuses it."
                    target.found(Finding.doubt(f"Kind/{kind.name}", f"{said} {rest}"))
        self._step.deploy(target)


def _built_in_kinds(api: Api) -> list[Kind]:
    custom = _custom_groups(api)
    served = [Kind(resource.api_version, resource.kind) for resource in api.resources()]
    return [kind for kind in served if kind.group not in custom]


def used_by(manifests: Sequence[Manifest]) -> set[Kind]:
    """Return the manifests' kinds, without those that they define."""
    bodies = [manifest.body for manifest in manifests]
    own = [
        (lookup(body, "spec.group"), lookup(body, "spec.names.kind"))
        for body in bodies
        if body["kind"] == DEFINITIONS.kind
    ]
    kinds = {Kind(body["apiVersion"], body["kind"]) for body in bodies}
    return {kind for kind in kinds if (kind.group, kind.name) not in own}


def missing(api: Api, kinds: Iterable[Kind]) -> set[Kind]:
    """Return those that a definition could supply. A mistake in a kind that the cluster has is not one."""
    if not (possible := [kind for kind in kinds if _LEGAL.fullmatch(" ".join(kind))]):
        return set()
    served = {
        (Kind(resource.api_version, resource.kind).group, resource.kind) for resource in api.resources()
    }
    built_in = {group for group, _ in served} - _custom_groups(api)
    return {kind for kind in possible if kind.group not in built_in and (kind.group, kind.name) not in served}


def _custom_groups(api: Api) -> set[str]:
    return {
        definition["metadata"]["name"].partition(".")[2] for definition in api.items(DEFINITIONS, brief=True)
    }


def manifests(kinds: Collection[Kind]) -> Iterator[Manifest]:
    """Yield definitions that accept any fields. They are namespaced, which suits objects of either scope."""
    versions: dict[tuple[str, str], list[str]] = {}
    for kind in sorted(kinds):
        versions.setdefault((kind.group, kind.name), []).append(kind.api_version.rpartition("/")[2])
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    # The API server wants this annotation for a group under k8s.io, such as the Gateway API's.
    marks = {"api-approved.kubernetes.io": "unapproved, assumed by steadyci"}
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
        metadata = {"name": f"{plural}.{group}", "annotations": marks}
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
