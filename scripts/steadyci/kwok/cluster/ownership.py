"""Tells which objects in a user's cluster we can prove that we made. No other is ever deleted or changed.

Every proof lies in the cluster, so it also holds for the run that clears up after a killed one:

- The object bears our label.
- It belongs to a Helm release whose record bears our label.
- All its owners are ours, or it is a claim that the controller made for a StatefulSet of ours.
"""

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, Refused
from steadyci.kwok.cluster import helm_release
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import (
    CLAIMS,
    CONTROLLER_MANAGER,
    SECRETS,
    STATEFULSETS,
    Object,
    annotations,
    labels,
    lookup,
    owners,
    uid,
)

MARK = "steadyci/made-by-test"
_RELEASE_NAME = "meta.helm.sh/release-name"
_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"


class Name(NamedTuple):
    namespace: str
    name: str


def has_mark(item: Object) -> bool:
    return MARK in labels(item)


class Ownership:
    """It remembers what it has proved, because a pod may outlive the owner that was its proof."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._proven: set[str] = set()
        self._fetched_owners: dict[str, Object] = {}
        self._releases: set[Name] = set()
        self._hooks: dict[tuple[str, str], set[str]] = {}  # The namespaces of each kind and name.
        self._claim_stems: set[Name] = set()
        self.release_records: dict[str, Object] = {}  # Helm's Secrets for our releases, by id.

    def ours(self, items: Sequence[Object]) -> list[Object]:
        """Return those that we made."""
        family = self._with_owners(items)
        unproven = [item for item in family if uid(item) not in self._proven]
        self._read_releases(unproven)
        self._proven.update(uid(item) for item in unproven if has_mark(item) or self._is_of_release(item))
        self._prove_dependents(family)
        self._note_stateful_sets(family)
        self._proven.update(uid(item) for item in unproven if self._is_claim_of_ours(item))
        return [item for item in items if uid(item) in self._proven]

    def _prove_dependents(self, items: Sequence[Object]) -> None:
        dependents = [item for item in items if owners(item)]
        while True:
            proven = {uid(item) for item in dependents if self._proven.issuperset(owners(item))}
            if proven <= self._proven:
                return
            self._proven |= proven

    def _with_owners(self, items: Sequence[Object]) -> list[Object]:
        """Add the owners that were not listed, such as the CronJob of a Job."""
        family = list(items)
        known = {uid(item) for item in items} | self._proven
        for item in family:  # The list grows as we go.
            for reference in item["metadata"].get("ownerReferences") or ():
                if reference["uid"] in known:
                    continue
                known.add(reference["uid"])
                if owner := self._owner(reference, item["metadata"].get("namespace", "")):
                    family.append(owner)
        return family

    def _owner(self, reference: Object, namespace: str) -> Object:
        """Return the owner, which is empty if it is gone or may not be read."""
        if reference["uid"] not in self._fetched_owners:
            self._fetched_owners[reference["uid"]] = self._api.owner(reference, namespace) or {}
        return self._fetched_owners[reference["uid"]]

    def _read_releases(self, unproven: Sequence[Object]) -> None:
        """Helm stores its record before it makes any object, so none of these is newer than its proof."""
        from_helm = [item for item in unproven if _is_from_helm(item)]
        if not from_helm:
            return
        for record in self._marked_records(from_helm):
            if uid(record) in self.release_records:
                continue
            self.release_records[uid(record)] = record
            self._releases.add(Name(record["metadata"]["namespace"], labels(record)["name"]))
            with contextlib.suppress(Failed):  # A hook that cannot be read is not proved, and stays.
                for hook in helm_release.hooks(record):
                    namespaces = self._hooks.setdefault((hook["kind"], hook["metadata"]["name"]), set())
                    namespaces.add(hook["metadata"]["namespace"])

    def _marked_records(self, from_helm: Iterable[Object]) -> list[Object]:
        """Ask namespace by namespace if the credential may not list every Secret."""
        selector = f"owner=helm,{MARK}"
        with contextlib.suppress(Refused):
            return self._api.items(SECRETS, labelSelector=selector)
        records: list[Object] = []
        for namespace in {item["metadata"].get("namespace", "") for item in from_helm}:
            with contextlib.suppress(Refused):
                records += self._api.items(SECRETS, namespace=namespace, labelSelector=selector)
        return records

    def _is_of_release(self, item: Object) -> bool:
        """Helm names the release on each object but a hook, which only the release's record lists."""
        metadata, notes = item["metadata"], annotations(item)
        if "helm.sh/hook" in notes:
            namespaces = self._hooks.get((item["kind"], metadata["name"]), set())
            is_cluster_wide = "namespace" not in metadata
            return bool(namespaces) and (is_cluster_wide or metadata["namespace"] in namespaces)
        return Name(notes.get(_RELEASE_NAMESPACE, ""), notes.get(_RELEASE_NAME, "")) in self._releases

    def _note_stateful_sets(self, items: Iterable[Object]) -> None:
        for item in items:
            if item["kind"] == STATEFULSETS.kind and uid(item) in self._proven:
                for template in lookup(item, "spec.volumeClaimTemplates") or ():
                    stem = f"{template['metadata']['name']}-{item['metadata']['name']}"
                    self._claim_stems.add(Name(item["metadata"]["namespace"], stem))

    def _is_claim_of_ours(self, item: Object) -> bool:
        """Such a claim names no owner. A person may also make one of that name, to give a pod its data."""
        if item["kind"] != CLAIMS.kind:
            return False
        metadata = item["metadata"]
        stem = metadata["name"].rpartition("-")[0]
        if Name(metadata["namespace"], stem) not in self._claim_stems:
            return False
        return any(
            writer.get("manager") == CONTROLLER_MANAGER
            and lookup(writer, "fieldsV1.f:spec.f:accessModes") is not None
            for writer in metadata.get("managedFields") or ()
        )


def _is_from_helm(item: Object) -> bool:
    notes = annotations(item)
    return _RELEASE_NAME in notes or "helm.sh/hook" in notes or labels(item).get("owner") == "helm"
