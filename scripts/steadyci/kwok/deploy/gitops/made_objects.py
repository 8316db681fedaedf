"""The objects that a deploy has made so far. One that lacks its kind or its namespace is held for later.

Flux's and Argo CD's own objects are not left in the cluster, since what they deploy stands for them.
"""

import base64
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok import syncs
from steadyci.kwok.deploy import definitions, manifest_upgrade, manifests, secret_values
from steadyci.kwok.deploy.applier import DEFINITION, Manifest
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.deploy.gitops.ledger import Ledger
from steadyci.kwok.deploy.gitops.sync import ObjectKey
from steadyci.kwok.deploy.manifest_upgrade import ManifestUpgrade
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube.objects import NAMESPACES, SECRETS, Kind, Object, Resource, as_mapping, title
from steadyci.kwok.model import DeployFailed

ENCRYPTED = "ENC[AES256_GCM,"  # SOPS starts each value so.
_CANNOT_CHANGE = re.compile(r"immutable|updates to statefulset spec|pod updates may not change")


class Applying(NamedTuple):
    """With a `manager` the apply is server-side. With `force`, what cannot be changed is made anew."""

    manager: str = ""
    force: bool = False


class MadeObjects:
    """`old` is what the version to upgrade from has deployed. With `remembers`, this one is that version."""

    def __init__(self, target: Target, tools: Tools, old: Ledger, *, remembers: bool) -> None:
        self._target = target
        self._tools = tools
        self._remembers = remembers
        self._old = {ObjectKey.of(manifest.body): manifest for manifest in old.objects()}
        self._known: dict[ObjectKey, Object] = {}
        self._earlier: dict[ObjectKey, Object] = {}  # What the cluster has answered for other objects.
        self._held: list[tuple[Manifest, Applying]] = []
        self._controllers_own: list[Manifest] = []
        self._served: dict[Kind, Resource] = {}
        self._namespaces: set[str] = set()
        self.look_again()

    def look_again(self) -> None:
        """Learn the cluster's kinds and namespaces, and apply what was held for them."""
        api = self._target.cluster.api
        self._served = {Kind(resource.api_version, resource.kind): resource for resource in api.resources()}
        self._namespaces = {item["metadata"]["name"] for item in api.items(NAMESPACES, brief=True)}
        ready = [entry for entry in self._held if self.can_apply(entry[0])]
        self._held = [entry for entry in self._held if not self.can_apply(entry[0])]
        self._apply_in_order(ready)

    # What is there

    @property
    def kinds(self) -> Iterable[Kind]:
        return self._served.keys()

    def can_apply(self, manifest: Manifest) -> bool:
        return manifest.kind in self._served and not self.missing_namespace(manifest)

    def missing_namespace(self, manifest: Manifest) -> str:
        resource = self._served.get(manifest.kind)
        namespace = str(manifest.body["metadata"]["namespace"])
        return namespace if resource and resource.namespaced and not self.has_namespace(namespace) else ""

    def has_namespace(self, name: str) -> bool:
        return name in self._namespaces

    def find(self, key: ObjectKey) -> Object:
        """Return what this deploy or the input `before` makes under that name, or nothing.

        An object of `before` stands in for an encrypted one.
        """
        known = self._known.get(key, {})
        if known and "sops" not in known:
            return known
        was = self._old.get(key)
        if was and "sops" not in was.body:  # It is in the cluster, but the new version may not have it.
            return known
        if key not in self._earlier:
            self._earlier[key] = {}
            for kind, resource in self._served.items():
                if (kind.group, kind.name) == (key.group, key.kind):
                    path = resource.path(key.namespace, key.name)
                    self._earlier[key] = self._target.cluster.api.call("GET", path, allow=(400, 404))
                    break
        return self._earlier[key] or known

    def entries(self, key: ObjectKey) -> dict[str, str] | None:
        """Return what a ConfigMap or a Secret holds, as text, or None if there is no such object."""
        item = self.find(key)
        if not item:
            return None
        entries = {name: str(value or "") for name, value in as_mapping(item.get("data")).items()}
        if key.kind == SECRETS.kind:
            entries = {name: _decoded(value) for name, value in entries.items()}
            entries |= {name: str(value or "") for name, value in as_mapping(item.get("stringData")).items()}
        return entries

    # Changes

    def note(self, objects: Sequence[Manifest]) -> None:
        """Take in objects that are about to be made, by us or by Helm."""
        self._target.hide(secret_values.in_objects(manifest.body for manifest in objects))
        for manifest in objects:
            self._known[ObjectKey.of(manifest.body)] = manifest.body
            if syncs.is_controllers_own(manifest.body) and "sops" not in manifest.body:
                self._controllers_own.append(manifest)

    def apply(self, objects: Sequence[Manifest], how: Applying) -> None:
        self.note(objects)
        due = []
        for manifest in objects:
            if "sops" in manifest.body:
                said = f"{title(manifest.body)} is encrypted with SOPS, so it was left out."
                self._target.found(Finding.doubt(ObjectKey.of(manifest.body).reference, said))
            elif not syncs.is_controllers_own(manifest.body):
                due.append(manifest)
        for _, group in itertools.groupby(sorted(due, key=manifests.rank), manifests.rank):
            entries = [(manifest, how) for manifest in group]
            self._held += [entry for entry in entries if not self.can_apply(entry[0])]
            self._apply_in_order([entry for entry in entries if self.can_apply(entry[0])])

    def ensure_namespace(self, name: str, metadata: Object | None = None) -> None:
        if not self.has_namespace(name):
            body = {
                "apiVersion": "v1",
                "kind": NAMESPACES.kind,
                "metadata": {**(metadata or {}), "name": name},
            }
            self._target.apply([Manifest(body, "", 0)])
            self.look_again()

    def define_controllers_kinds(self, objects: Sequence[Manifest]) -> None:
        """Helm needs them for a chart that holds syncs."""
        kinds = {manifest.kind for manifest in objects if syncs.is_controllers_own(manifest.body)}
        kinds &= definitions.used_by(objects)
        if lacking := definitions.missing(self._target.cluster.api, kinds):
            self._target.define(definitions.manifests(lacking))

    def delete(self, objects: Iterable[Manifest]) -> None:
        for manifest in objects:
            if manifest.kind in self._served and manifest.body["metadata"].get("name"):
                resource, stored = self._target.applier.stored(manifest)
                if stored:
                    self._target.cluster.api.delete(resource, stored)

    def prune(self, objects: Iterable[Manifest]) -> None:
        """An object that belongs to no namespace stays if a sync for another namespace now has it."""
        names = {key._replace(namespace="") for key in self._known}
        for manifest in objects:
            resource = self._served.get(manifest.kind)
            has_moved = ObjectKey.of(manifest.body)._replace(namespace="") in names
            if resource and (resource.namespaced or not has_moved):
                self.delete([manifest])

    def finish(self) -> None:
        """Apply what is still held. Its kinds are now surely undefined, and a missing namespace fails."""
        held, self._held = self._held, []
        self._target.define_kinds([manifest for manifest, _ in held])
        self._apply_in_order(held)
        # If the deploy brings the controllers' real definitions, the API server checks these objects.
        checkable = [manifest for manifest in self._controllers_own if manifest.kind in self._served]
        self._target.apply(checkable)
        self.delete(checkable)

    def _apply_in_order(self, entries: Sequence[tuple[Manifest, Applying]]) -> None:
        for how, group in itertools.groupby(entries, lambda entry: entry[1]):
            objects = [manifest for manifest, _ in group]
            if how.force:
                for manifest in objects:
                    self._apply_by_force(manifest, how)
            else:
                self._apply_now(objects, how)
        if any(manifest.body["kind"] in (NAMESPACES.kind, DEFINITION) for manifest, _ in entries):
            self._target.applier.await_discovery()
            self.look_again()

    def _apply_by_force(self, manifest: Manifest, how: Applying) -> None:
        try:
            self._apply_now([manifest], how)
        except DeployFailed as fault:
            if not _CANNOT_CHANGE.search(fault.message):
                raise
            self.delete([manifest])
            self._apply_now([manifest], how)

    def _apply_now(self, objects: Sequence[Manifest], how: Applying) -> None:
        keys = [ObjectKey.of(manifest.body) for manifest in objects]
        old = [self._old[key] for key in keys if key in self._old]
        if old and not how.manager:
            ManifestUpgrade(old, objects, self._tools.find("kubectl")).deploy(self._target)
            return
        if self._remembers and not how.manager:
            objects = [manifest_upgrade.remembered(manifest) for manifest in objects]
        self._target.define_kinds(objects)
        self._target.apply(objects, how.manager)


def placed(objects: Iterable[Manifest], namespace: str) -> list[Manifest]:
    """Give each the namespace that it lacks. The applier takes it off a kind that has none."""
    found = []
    for manifest in objects:
        metadata = {**manifest.body["metadata"]}
        metadata["namespace"] = metadata.get("namespace") or namespace
        found.append(manifest._replace(body={**manifest.body, "metadata": metadata}))
    return found


def _decoded(value: str) -> str:
    try:
        return value if value.startswith(ENCRYPTED) else base64.b64decode(value).decode(errors="replace")
    except ValueError:  # The API server refuses this Secret.
        return ""
