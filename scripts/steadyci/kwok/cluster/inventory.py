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
    managers = [each.get("manager", "") for each in item["metadata"].get("managedFields") or []]
    return bool(managers) and all(name.startswith(_SERVER) for name in managers)


def _descendants(roots: Iterable[str], items: Sequence[Object]) -> set[str]:
    found = set(roots)
    while more := {uid(each) for each in items if found.intersection(owners(each))} - found:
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
        present = (each.item for each in self.entries(self._older_kinds, refused))
        self._before = {uid(item): item for item in present if not is_older or is_older(item)}
        self._seen_kinds = {definition_name(each) for each in kinds if each not in refused}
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
        return [each for each in items if uid(each) not in older]

    def changed(self, items: Iterable[Object]) -> list[str]:
        """Return the older objects whose spec is no longer what it was."""
        return [
            title(each)
            for each in items
            if (old := self._before.get(uid(each)))
            and old["metadata"].get("generation") != each["metadata"].get("generation")
        ]

    def restore(self, deadline: Deadline, pause: Callable[[], None]) -> list[str]:
        """Remove all that is new, whoever made it. Return what is left, or was changed if `private`."""
        known = self._known_kinds()
        changed = self._changed(known)
        entries = self.entries(changed)
        untouched = {each.kind for each in known} - {each.kind for each in changed}
        altered = self._altered(entries, untouched) if self._private else []
        namespaces: dict[str, Entry] = {}
        unwanted = self._to_delete(entries, namespaces)
        names = [each.item["metadata"]["name"] for each in namespaces.values()]
        if self._etcd_socket and etcd.delete_namespaces(self._etcd_socket, names):
            unwanted = [each for each in unwanted if uid(each.item) not in namespaces]
            namespaces.clear()
        # A controller may make one more before it learns that the owner has gone.
        kinds = list(dict.fromkeys([*(each.resource for each in unwanted), PODS]))

        def remove_all() -> bool:
            nonlocal unwanted
            self.delete(unwanted)
            still_changed = self._changed(known)
            left = self._to_delete(self.entries(e for e in kinds if e in still_changed), namespaces)
            unwanted = [each for each in left if uid(each.item) not in namespaces]
            return not unwanted

        # With no finalizer, its controller leaves a namespace alone. Otherwise it may still be deleting all
        # that bears the namespace's name when the next case has made that namespace again.
        if self._private:
            for entry in namespaces.values():
                self.finalize(entry.item)
        if unwanted:
            poll(remove_all, deadline, pause)
        self._delete_events({each.item["metadata"]["name"] for each in namespaces.values()})
        if not unwanted:
            for entry in namespaces.values():  # Its controller would wait 5 s first.
                self.finalize(entry.item)
        return altered + [title(each.item) for each in unwanted]

    def _changed(self, kinds: Sequence[Resource]) -> list[Resource]:
        now = etcd.revisions(self._etcd_socket) if self._etcd_socket else None
        return etcd.changed_kinds(self._revisions, now, kinds)

    def delete(self, entries: Iterable[Entry]) -> None:
        def turn(entry: Entry) -> int:
            return _ORDER.get(entry.resource.kind, 0)

        for _, group in itertools.groupby(sorted(entries, key=turn), turn):
            together = list(group)
            gone = self._delete_in_etcd({each.resource for each in together})
            for resource, item in together:
                if resource not in gone:
                    self._api.delete(resource, item)
                self._removed.add(uid(item))

    def _delete_events(self, namespaces: set[str]) -> None:
        if self._delete_in_etcd([EVENTS]):
            return
        if self._private:
            namespaces |= {each["metadata"]["namespace"] for each in self._api.items(EVENTS, brief=True)}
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
        namespaces.update({uid(each.item): each for each in new if each.resource.kind == "Namespace"})
        return new

    def _new_among(self, entries: Sequence[Entry]) -> list[Entry]:
        new = [each for each in entries if uid(each.item) not in self._before and not _server_made(each.item)]
        if self._private:
            return new
        foreign = _descendants(self._before, [each.item for each in entries])
        return [each for each in new if each.resource != NODES and uid(each.item) not in foreign]

    def _altered(self, entries: Sequence[Entry], untouched: Collection[str]) -> list[str]:
        now = {uid(each.item): each.item for each in entries}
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
            definition_name(each) not in known for each in kinds
        ):
            definitions = self._api.items(DEFINITIONS, brief=True)
            known |= {each["metadata"]["name"] for each in definitions if uid(each) not in self._before}
        return [each for each in kinds if definition_name(each) in known]

    def kinds(self) -> list[Resource]:
        """Return each kind that can be listed and deleted, but events."""
        found: dict[tuple[str, str], list[Resource]] = {}
        for each in self._api.resources():
            group = each.api_version.rpartition("/")[0]
            if each.removable and (group, each.kind) not in (("", "Event"), ("events.k8s.io", "Event")):
                found.setdefault((group, each.plural), []).append(each)
        return [self._as_stored(group, versions) for (group, _), versions in found.items()]

    def _as_stored(self, group: str, versions: Sequence[Resource]) -> Resource:
        """Reading any other version of a custom resource may call a webhook that never runs."""
        if len(versions) > 1 and "." in group:
            path = DEFINITIONS.path(name=f"{versions[0].plural}.{group}")
            spec = self._api.call("GET", path, allow=(403, 404)).get("spec", {})
            stored = [f"{group}/{each['name']}" for each in spec.get("versions", ()) if each["storage"]]
            return next((each for each in versions if each.api_version in stored), versions[0])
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
