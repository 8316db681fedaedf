"""Keeps the pods and workloads that a later look at the cluster would miss, because they were deleted."""

import json
import os
from collections.abc import Iterable, Sequence

from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import CONTROLLER_MANAGER, PODS, WORKLOADS, Object, owners, uid

# With this, the private API server logs each pod and workload as it is written and as it is deleted.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "RequestResponse",
            "verbs": ["create", "patch", "delete"],
            "resources": [
                {"group": resource.api_version.rpartition("/")[0], "resources": [resource.plural]}
                for resource in (PODS, *WORKLOADS)
            ],
        }
    ],
}


class DeletedObjects:
    """Remembers each pod and workload as it was last seen.

    `audit_log` is the path of the API server's, if we have it. It shows the objects that no look catches.
    """

    def __init__(self, api: Api, audit_log: str) -> None:
        self._api = api
        self._audit_log = audit_log
        self._position = os.path.getsize(audit_log) if audit_log else 0
        self.seen: dict[str, Object] = {}
        self._owner_checked: set[str] = set()
        self._orphans: list[Object] = []

    def remember(self, items: Iterable[Object]) -> None:
        kinds = {resource.kind for resource in (PODS, *WORKLOADS)}
        self.seen.update({uid(item): item for item in items if item.get("kind") in kinds})

    def update(self, present: Sequence[Object]) -> list[Object]:
        """Take in a look and the audit log. Return every object so far whose owner does not exist."""
        self.remember([*present, *self._logged()])
        new = [
            item
            for key, item in self.seen.items()
            if owners(item) and key not in self._owner_checked and not _is_from_controller(item)
        ]
        self._owner_checked.update(map(uid, new))
        self._orphans += [item for item in new if self._api.is_orphan(item)]
        return list(self._orphans)

    def _logged(self) -> list[Object]:
        if not self._audit_log:
            return []
        with open(self._audit_log, "rb") as log:
            log.seek(self._position)
            *lines, unfinished = log.read().split(b"\n")
            self._position = log.tell() - len(unfinished)
        # The first line is only the end of one, if it was being written when the case began.
        events = (json.loads(line) for line in lines if line.startswith(b'{"kind":"Event"'))
        return [event.get("responseObject") or {} for event in events if "dryRun=" not in event["requestURI"]]


def _is_from_controller(item: Object) -> bool:
    writers = item["metadata"].get("managedFields") or ()
    return any(
        writer.get("manager") == CONTROLLER_MANAGER
        and not writer.get("subresource")
        and "f:spec" in writer.get("fieldsV1", {})
        for writer in writers
    )
