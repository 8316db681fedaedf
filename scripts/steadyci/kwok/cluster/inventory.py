"""Tells what is new in a cluster from what was there before a deploy, and can remove all that is new."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from steadyci.core.clock import Deadline, poll
from steadyci.core.errors import Refused
from steadyci.kwok.cluster import etcd
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import (
    DEFINITIONS,
    EVENTS,
    NAMESPACES,
    NODES,
    PODS,
    WORKLOADS,
    Object,
    Resource,
    identity,
    owners,
    title,
    uid,
)

_SERVER = ("kube-apiserver", "api-priority-and-fairness-config-")
# The API server goes on changing its own objects of these kinds.
_SERVER_UPDATED = (
    "Lease",
    "FlowSchema",
    "PriorityLevelConfiguration",
    "APIService",
    "ServiceCIDR",
    "ConfigMap",
)
_ORDER = {
    **dict.fromkeys(("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"), -3),
    "Namespace": -2,  # Nothing new can be made in one that is being deleted.
    "Deployment": -1,
    **dict.fromkeys(("Pod", "Node"), 1),  # A controller that still had its workload would react to these.
    DEFINITIONS.kind: 2,
}


class Entry(NamedTuple):
    resource: Resource
    item: Object


def definition_name(resource: Resource) -> str:
    """Return the name that the kind's CustomResourceDefinition has, if it has one."""
    return f"{resource.plural}.{resource.api_version.rpartition('/')[0]}"


def _server_made(item: Object) -> bool:
    managers = [writer.get("manager", "") for writer in item["metadata"].get("managedFields") or []]
    return bool(managers) and all(name.startswith(_SERVER) for name in managers)


def _descendants(roots: Iterable[str], items: Sequence[Object]) -> set[str]:
    found = set(roots)
    while more := {uid(item) for item in items if found.intersection(owners(item))} - found:
        found |= more
    return found


class Inventory:
    """Notes what a cluster holds. In one that is not `private`, nodes are left to `own_nodes`."""

    def __init__(
        self,
        api: Api,
        *,
        private: bool,
        is_older: Callable[[Object], bool] | None = None,
        etcd_socket: str = "",
    ) -> None:
        """With `is_older`, it notes what the cluster held at some earlier time.

        With `etcd_socket`, it lists only the kinds that etcd shows to matter, and deletes some there.
        """
        self._etcd_socket = etcd_socket
        self._revisions = etcd.revisions(etcd_socket) if etcd_socket else None
        self._api = api
        self._private = private
        refused: set[Resource] = set()
        kinds = self.kinds()
        self._older_kinds = etcd.kinds_of(self._revisions, kinds) if self._revisions else kinds
        present = (entry.item for entry in self.entries(self._older_kinds, refused))
        self._before = {uid(item): item for item in present if not is_older or is_older(item)}
        self._seen_kinds = {definition_name(resource) for resource in kinds if resource not in refused}
        self._removed: set[str] = set()

    def older_from(self, time: str) -> list[str]:
        """Return the ids of the noted objects that were made at this time or later."""
        return [
            key
            for key, item in self._before.items()
            if (item["metadata"].get("creationTimestamp") or "") >= time
        ]

    def new_entries(self, kinds: Sequence[Resource] = ()) -> list[Entry]:
        """Return the objects of these kinds, or of all, that are new and that nothing older owns."""
        return self._new_among(self.entries(kinds or self._known_kinds()))

    def made_since(self, items: Sequence[Object]) -> list[Object]:
        """Return the new ones that nothing older owns."""
        older = _descendants({*self._before, *self._removed}, items)
        return [item for item in items if uid(item) not in older]

    def stragglers(self, items: Sequence[Object]) -> list[Object]:
        """Return those that a controller made for something that was removed, before it learnt of that."""
        late = _descendants(self._removed, items)
        return [item for item in items if uid(item) in late]

    def changed(self, items: Iterable[Object]) -> list[str]:
        """Return the older objects whose spec is no longer what it was."""
        return [
            title(item)
            for item in items
            if (old := self._before.get(uid(item)))
            and old["metadata"].get("generation") != item["metadata"].get("generation")
        ]

    def restore(self, deadline: Deadline, pause: Callable[[], None]) -> list[str]:
        """Remove all that is new, whoever made it. Return what is left, or was changed if `private`."""
        known = self._known_kinds()
        changed = self._changed(known)
        entries = self.entries(changed)
        untouched = {resource.kind for resource in known} - {resource.kind for resource in changed}
        altered = self._altered(entries, untouched) if self._private else []
        namespaces: dict[str, Entry] = {}
        unwanted = self._to_delete(entries, namespaces)
        names = [entry.item["metadata"]["name"] for entry in namespaces.values()]
        # Once its namespace is gone, the API server would not let us take an object's finalizers off.
        held = [entry for entry in unwanted if entry.item["metadata"].get("finalizers")]
        self.delete(
            entry for entry in held if entry.resource.namespaced and entry.resource in self._older_kinds
        )
        if self._etcd_socket and etcd.delete_namespaces(self._etcd_socket, names):
            unwanted = [entry for entry in unwanted if uid(entry.item) not in namespaces]
            namespaces.clear()
        # A controller may make one more before it learns that the owner has gone.
        kinds = list(dict.fromkeys([*(entry.resource for entry in unwanted), PODS]))

        def remove_all() -> bool:
            nonlocal unwanted
            self.delete(unwanted)
            still_changed = self._changed(known)
            left = self._to_delete(
                self.entries(resource for resource in kinds if resource in still_changed), namespaces
            )
            unwanted = [entry for entry in left if uid(entry.item) not in namespaces]
            return not unwanted

        # With no finalizer, its controller leaves a namespace alone. Otherwise it may still be deleting all
        # that bears the namespace's name when the next case has made that namespace again.
        if self._private:
            for entry in namespaces.values():
                self.finalize(entry.item)
        if unwanted:
            poll(remove_all, deadline, pause)
        self._delete_events({entry.item["metadata"]["name"] for entry in namespaces.values()})
        if not unwanted:
            for entry in namespaces.values():  # Its controller would wait 5 s first.
                self.finalize(entry.item)
        return altered + [title(entry.item) for entry in unwanted]

    def _changed(self, kinds: Sequence[Resource]) -> list[Resource]:
        now = etcd.revisions(self._etcd_socket) if self._etcd_socket else None
        return etcd.changed_kinds(self._revisions, now, kinds)

    def delete(self, entries: Iterable[Entry]) -> None:
        def turn(entry: Entry) -> int:
            return _ORDER.get(entry.resource.kind, 0)

        for _, group in itertools.groupby(sorted(entries, key=turn), turn):
            together = list(group)
            gone = self._delete_in_etcd({entry.resource for entry in together})
            for resource, item in together:
                if resource not in gone:
                    self._api.delete(resource, item)
                self._removed.add(uid(item))

    def _delete_events(self, namespaces: set[str]) -> None:
        if self._delete_in_etcd([EVENTS]):
            return
        if self._private:
            namespaces |= {event["metadata"]["namespace"] for event in self._api.items(EVENTS, brief=True)}
        for name in namespaces:
            self._api.call("DELETE", EVENTS.path(name), allow=(404,))

    def _delete_in_etcd(self, kinds: Collection[Resource]) -> list[Resource]:
        """Return the kinds that were emptied. None of them had an object at the start."""
        new = set(kinds).difference(self._older_kinds)
        return etcd.delete_all(self._etcd_socket, new) if self._etcd_socket else []

    def finalize(self, namespace: Object) -> None:
        """Take its finalizer off. The request replaces the metadata, so it must repeat our label."""
        emptied = {"metadata": identity(namespace), "spec": {"finalizers": []}}
        self._api.call("PUT", f"{NAMESPACES.path_of(namespace)}/finalize", body=emptied, allow=(404, 409))

    def _to_delete(self, entries: Sequence[Entry], namespaces: dict[str, Entry]) -> list[Entry]:
        """`namespaces` gains the namespaces among them, by id."""
        new = self._new_among(entries)
        namespaces.update({uid(entry.item): entry for entry in new if entry.resource.kind == "Namespace"})
        return new

    def _new_among(self, entries: Sequence[Entry]) -> list[Entry]:
        new = [
            entry for entry in entries if uid(entry.item) not in self._before and not _server_made(entry.item)
        ]
        if self._private:
            return new
        foreign = _descendants(self._before, [entry.item for entry in entries])
        return [entry for entry in new if entry.resource != NODES and uid(entry.item) not in foreign]

    def _altered(self, entries: Sequence[Entry], untouched: Collection[str]) -> list[str]:
        now = {uid(entry.item): entry.item for entry in entries}
        return [
            title(old)
            for key, old in self._before.items()
            if old["kind"] not in untouched
            if key not in now
            or (
                now[key]["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]
                and not (old["kind"] in _SERVER_UPDATED and _server_made(now[key]))
            )
        ]

    def _known_kinds(self) -> list[Resource]:
        """Leave out what was hidden or down at the start, because its old objects would look new."""
        kinds = self.kinds()
        known = set(self._seen_kinds)
        if definition_name(DEFINITIONS) in known and any(
            definition_name(resource) not in known for resource in kinds
        ):
            definitions = self._api.items(DEFINITIONS, brief=True)
            known |= {
                definition["metadata"]["name"]
                for definition in definitions
                if uid(definition) not in self._before
            }
        return [resource for resource in kinds if definition_name(resource) in known]

    def kinds(self) -> list[Resource]:
        """Return each kind that can be listed and deleted, but events."""
        found: dict[tuple[str, str], list[Resource]] = {}
        for resource in self._api.resources():
            group = resource.api_version.rpartition("/")[0]
            if resource.removable and (group, resource.kind) not in (
                ("", "Event"),
                ("events.k8s.io", "Event"),
            ):
                found.setdefault((group, resource.plural), []).append(resource)
        return [self._as_stored(group, versions) for (group, _), versions in found.items()]

    def _as_stored(self, group: str, versions: Sequence[Resource]) -> Resource:
        """Reading any other version of a custom resource may call a webhook that never runs."""
        if len(versions) > 1 and "." in group:
            path = DEFINITIONS.path(name=f"{versions[0].plural}.{group}")
            spec = self._api.call("GET", path, allow=(403, 404)).get("spec", {})
            stored = [
                f"{group}/{version['name']}" for version in spec.get("versions", ()) if version["storage"]
            ]
            return next((resource for resource in versions if resource.api_version in stored), versions[0])
        return versions[0]

    def entries(
        self, kinds: Iterable[Resource], refused: set[Resource] | None = None, namespace: str = ""
    ) -> list[Entry]:
        """List these kinds. `refused` gains those that the credential may not see."""
        found = []
        for resource in kinds:
            try:
                items = self._api.items(resource, brief=True, namespace=namespace)
            except Refused as error:
                # A definition that has just gone, or a kind that this user may neither see nor deploy.
                if error.status not in (403, 404) or resource in (*WORKLOADS, PODS):
                    raise
                if refused is not None:
                    refused.add(resource)
            else:
                found += [Entry(resource, item) for item in items]
        return found
