"""Looks up what placed pods need in order to start: Secrets, ConfigMaps, a ServiceAccount and devices."""

from collections.abc import Sequence

from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.kube import references
from steadyci.kwok.kube.objects import (
    CONFIG_MAPS,
    DEVICE_CLAIMS,
    SECRETS,
    SERVICE_ACCOUNTS,
    Object,
    node_of,
    uid,
)
from steadyci.kwok.workloads.workload import Look, Need, Workload

_REFERRED = {resource.kind: resource for resource in (SECRETS, CONFIG_MAPS, SERVICE_ACCOUNTS)}


class NeedsReader:
    """`promised_secrets` has the namespace and name of each Secret that an operator would make."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._hooks: dict[str, Workload] = {}  # Each hook that has begun, with its needs and no pods.
        self.promised_secrets: set[tuple[str, str]] = set()

    def note_hooks(self, look: Look) -> None:
        """A hook's needs are read before it ends, as Helm may then delete it and what it needed."""
        for workload in look.judged:
            if workload.is_hook and workload.id not in self._hooks and any(map(node_of, workload.pods)):
                self._hooks[workload.id] = Workload(workload.item, needs=self._needs(workload, {}))

    def forget_earlier_steps(self, look: Look) -> None:
        self._hooks = {
            workload.id: Workload(workload.item, judged=False)
            for workload in look.workloads
            if workload.is_hook
        }

    def deleted_hooks(self, look: Look) -> list[Workload]:
        present = {workload.id for workload in look.workloads}
        return [hook for hook in self._hooks.values() if hook.judged and hook.id not in present]

    def add_needs(self, workloads: Sequence[Workload]) -> None:
        fetched: dict[str, Object] = {}
        for workload in workloads:
            if workload.id in self._hooks:
                workload.needs = self._hooks[workload.id].needs
            else:
                workload.needs = self._needs(workload, fetched)
        if any(pod["spec"].get("resourceClaims") for workload in workloads for pod in workload.pods):
            claims = self._cluster.api.items(DEVICE_CLAIMS)
            for workload in workloads:
                pods = {uid(pod) for pod in workload.pods}
                workload.device_claims = [claim for claim in claims if pods & _holders(claim)]

    def _needs(self, workload: Workload, fetched: dict[str, Object]) -> list[Need]:
        """`fetched` keeps each object by its path, so that it is asked for only once."""
        found = []
        for pod_set in workload.sets:
            wanted = [
                (pod["metadata"]["namespace"], reference)
                for pod in pod_set.pods
                for reference in references.of(pod["spec"])
            ]
            for namespace, reference in dict.fromkeys(wanted):
                found.append(Need(str(pod_set), reference, self._stored(namespace, reference, fetched)))
                # A value such as `tokenSecret: hub-login` turns out to be only a Secret's name.
                self._cluster.settings.report.keep_visible(reference.name, reference.key)
        return found

    def _stored(
        self, namespace: str, reference: references.Reference, fetched: dict[str, Object]
    ) -> Object | None:
        if reference.kind == SECRETS.kind and (namespace, reference.name) in self.promised_secrets:
            return {}  # Its operator may also add keys to one that the deploy makes.
        path = _REFERRED[reference.kind].path(namespace, reference.name)
        if path not in fetched:
            fetched[path] = self._cluster.api.call("GET", path, allow=(403, 404))
        return fetched[path] or None


def _holders(claim: Object) -> set[str]:
    return {holder["uid"] for holder in claim["status"].get("reservedFor") or ()}
