"""Upgrades manifests as `kubectl apply --prune` would. The real kubectl changes each object that differs."""

import itertools
import json
import os
from collections.abc import Sequence, Set
from typing import NamedTuple

from steadyci.core import files, processes
from steadyci.kwok.deploy import definitions, manifests, secret_values
from steadyci.kwok.deploy.applier import DEFINITION, Manifest
from steadyci.kwok.deploy.command import ProgramStep
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.kube.objects import JOBS, Kind, group_of
from steadyci.kwok.model import DeployKind

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_LARGEST = 200_000  # An annotation cannot hold a much larger object, so such a one is only merged.


def remembered(manifest: Manifest) -> Manifest:
    """Return it with the annotation from which kubectl later learns which fields were taken out."""
    metadata = manifest.body["metadata"]
    own = metadata.get("annotations") or {}
    if not (isinstance(own, dict) and _suits_kubectl(manifest)):
        return manifest
    annotations = {**own, _LAST_APPLIED: json.dumps(manifest.body)}
    return manifest._replace(body={**manifest.body, "metadata": {**metadata, "annotations": annotations}})


class ManifestUpgrade(NamedTuple):
    old: Sequence[Manifest]
    new: Sequence[Manifest]
    kubectl: str
    kind: DeployKind = "manifests"

    def custom_kinds(self) -> Set[Kind]:
        return definitions.used_by(self.new)

    def deploy(self, target: Target) -> None:
        def key(manifest: Manifest) -> tuple[object, ...]:
            body, metadata = manifest.body, manifest.body["metadata"]
            namespace = metadata.get("namespace") or target.applier.namespace
            return group_of(body), body["kind"], namespace, metadata.get("name")

        def is_changed(manifest: Manifest) -> bool:
            if key(manifest) not in old or not _suits_kubectl(manifest):
                return False
            _, stored = target.applier.stored(manifest)
            return bool(stored) and target.cluster.may_change(stored)

        def is_due(manifest: Manifest) -> bool:
            if key(manifest) not in old or old[key(manifest)].body != manifest.body:
                return True
            if manifest.body["kind"] != JOBS.kind:
                return False
            _, stored = target.applier.stored(manifest)
            return not stored  # Its ttlSecondsAfterFinished has deleted it.

        target.hide(secret_values.in_objects(item.body for item in self.new))
        target.define_kinds(self.new)
        old = {key(item): item for item in self.old if item.body["metadata"].get("name")}
        kept = set(map(key, self.new))
        for manifest in (item for item in reversed(old.values()) if key(item) not in kept):
            resource, stored = target.applier.stored(manifest)
            if resource.kind in ("Namespace", DEFINITION):  # The new version may live in it.
                continue
            if stored and target.cluster.may_change(stored):
                target.cluster.api.delete(resource, stored)
        due = list(filter(is_due, self.new))
        for _, group in itertools.groupby(due, manifests.rank):
            changed = []
            for manifest in group:
                if is_changed(manifest):
                    changed.append(manifest.labelled(target.cluster.labels))
                else:
                    target.apply([manifest])
            self._change(changed, target)

    def _change(self, changed: Sequence[Manifest], target: Target) -> None:
        if not changed:
            return
        with processes.scratch(target.cluster.settings.env) as folder:
            path = os.path.join(folder, "changed.json")
            items = [manifest.body for manifest in changed]
            files.write_json(path, {"apiVersion": "v1", "kind": "List", "items": items}, 0o600)
            arguments = [self.kubectl, "apply", f"--filename={path}"]
            ProgramStep(self.kind, "kubectl apply", arguments, {}).deploy(target)


def _suits_kubectl(manifest: Manifest) -> bool:
    """A definition must be waited for, which our own applier does."""
    return manifest.body["kind"] != DEFINITION and len(json.dumps(manifest.body)) < _LARGEST
