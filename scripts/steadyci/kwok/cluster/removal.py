"""Removes what we made from a cluster that others may use, without taking anything of theirs along.

Deleting a namespace or a definition deletes all that is in it, so one that holds someone else's object stays.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.core.clock import Deadline, poll
from steadyci.core.text import join_some
from steadyci.kwok.cluster.inventory import Entry, Inventory, definition_name
from steadyci.kwok.cluster.ownership import Ownership
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import (
    CLAIMS,
    CONTROLLER_MANAGER,
    DEFINITIONS,
    EVENTS,
    NAMESPACES,
    PODS,
    SECRETS,
    STATEFULSETS,
    Object,
    Resource,
    identity,
    owners,
    short_title,
    title,
    uid,
)

# Kubernetes puts these in every namespace.
_IN_EVERY_NAMESPACE = ("ServiceAccount/default", "ConfigMap/kube-root-ca.crt")


class Leftovers(NamedTuple):
    """`stuck` are ours and would not go. `spared` says why each other of ours stays. `unproven` are the new
    objects that we may not have made, without those that they own."""

    stuck: list[str]
    spared: list[str]
    unproven: list[Object]


class Contents(NamedTuple):
    """`remains` may go with their namespace. `theirs` names all else that it holds or may hold."""

    remains: list[Entry]
    theirs: list[str]


class Removal:
    def __init__(self, api: Api, inventory: Inventory, ownership: Ownership) -> None:
        self._api = api
        self._inventory = inventory
        self._ownership = ownership

    def run(self, deadline: Deadline, pause: Callable[[], None]) -> Leftovers:
        self._ownership.ours(self._inventory.made_since(self._api.items(STATEFULSETS)))  # For their claims.
        new = self._inventory.new_entries()
        ours = self._ours(new)
        our_ids = {uid(entry.item) for entry in ours}
        others = [entry.item for entry in new if uid(entry.item) not in our_ids]
        unproven = [item for item in others if not owners(item) and not _is_automatic(item)]

        if stuck := self._delete_contents(ours, deadline, pause):
            return Leftovers(stuck, [], unproven)
        # These go after the releases' objects, so that the next run still has its proof if we are killed.
        for record in self._ownership.release_records.values():
            self._api.delete(SECRETS, record)
        spared = [
            self._delete_namespace(entry.item) for entry in ours if entry.resource.kind == NAMESPACES.kind
        ]
        spared += [
            self._delete_definition(entry.item) for entry in ours if entry.resource.kind == DEFINITIONS.kind
        ]
        return Leftovers([], list(filter(None, spared)), unproven)

    def _ours(self, entries: Sequence[Entry]) -> list[Entry]:
        ids = {uid(item) for item in self._ownership.ours([entry.item for entry in entries])}
        return [entry for entry in entries if uid(entry.item) in ids]

    def _delete_contents(
        self, ours: Sequence[Entry], deadline: Deadline, pause: Callable[[], None]
    ) -> list[str]:
        """Return what is still there at the deadline."""
        left = self._without_containers(ours)
        # A controller may make one more before it learns that the owner has gone.
        kinds = list(dict.fromkeys([*(entry.resource for entry in left), PODS, CLAIMS]))

        def delete_all() -> bool:
            nonlocal left
            self._inventory.delete(left)
            left = self._without_containers(self._ours(self._inventory.new_entries(kinds)))
            return not left

        poll(delete_all, deadline, pause)
        return [title(entry.item) for entry in left]

    def _without_containers(self, entries: Sequence[Entry]) -> list[Entry]:
        """Leave out namespaces, definitions and Helm's records, which go last."""
        return [
            entry
            for entry in entries
            if entry.resource.kind not in (NAMESPACES.kind, DEFINITIONS.kind)
            and uid(entry.item) not in self._ownership.release_records
        ]

    def _delete_namespace(self, namespace: Object) -> str:
        """Return why it stays, if it does."""
        name = namespace["metadata"]["name"]
        is_half_deleted = "deletionTimestamp" in namespace["metadata"]
        if not is_half_deleted and (theirs := self._inside(name).theirs):
            return _spared(namespace, theirs)

        # Without its finalizer a namespace goes alone. What it held stays, and nothing can be added.
        self._inventory.finalize(namespace)
        self._api.delete(NAMESPACES, namespace)
        self._inventory.finalize(namespace)

        remains, theirs = self._inside(name)
        if theirs:  # It came since the first look.
            self._api.create(NAMESPACES, {"metadata": identity(namespace)})
            return _spared(namespace, theirs)
        self._inventory.delete(remains)
        self._api.call("DELETE", EVENTS.path(name), allow=(404,))
        return ""

    def _inside(self, namespace: str) -> Contents:
        hidden: set[Resource] = set()
        kinds = [kind for kind in self._inventory.kinds() if kind.namespaced]
        entries = self._inventory.entries(kinds, hidden, namespace)
        our_ids = {uid(entry.item) for entry in self._ours(entries)}
        remains, theirs = [], []
        for entry in entries:
            # A controller that is slow to learn of a deletion can make an owner too briefly for us to see it.
            if uid(entry.item) in our_ids or _is_automatic(entry.item) or self._api.is_orphan(entry.item):
                remains.append(entry)
            else:
                theirs.append(title(entry.item))
        return Contents(remains, theirs + _unlisted(hidden))

    def _delete_definition(self, definition: Object) -> str:
        """Return why it stays, if it does."""
        hidden: set[Resource] = set()
        kinds = [
            kind
            for kind in self._inventory.kinds()
            if definition_name(kind) == definition["metadata"]["name"]
        ]
        theirs = [title(entry.item) for entry in self._inventory.entries(kinds, hidden)] + _unlisted(hidden)
        if theirs:
            return _spared(definition, theirs)
        self._api.delete(DEFINITIONS, definition)
        return ""


def _is_automatic(item: Object) -> bool:
    """Return whether Kubernetes made it for a namespace or a Service, and would make it again."""
    if short_title(item) in _IN_EVERY_NAMESPACE:
        return True
    writers = {writer.get("manager") for writer in item["metadata"].get("managedFields") or ()}
    return item["kind"] == "Endpoints" and writers == {CONTROLLER_MANAGER}


def _unlisted(hidden: set[Resource]) -> list[str]:
    return sorted(f"any {kind.plural}, which the credential may not list" for kind in hidden)


def _spared(item: Object, theirs: Sequence[str]) -> str:
    return f"{title(item)} was kept, because this would be lost with it: {join_some(theirs, 5)}."
