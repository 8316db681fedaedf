"""Reads from the cluster all that the verdict needs to know of a deploy."""

import functools
from collections.abc import Iterable, Sequence

from steadyci.kwok.clusters import helm_release
from steadyci.kwok.clusters.cluster import Cluster
from steadyci.kwok.clusters.deleted_objects import DeletedObjects
from steadyci.kwok.kube import pod_sets, references
from steadyci.kwok.kube.objects import (
    CONFIG_MAPS,
    DEVICE_CLAIMS,
    EVENTS,
    PODS,
    SECRETS,
    SERVICE_ACCOUNTS,
    WORKLOADS,
    Object,
    Resource,
    is_hook,
    owners,
    uid,
)
from steadyci.kwok.model import CaseSetup, DeployKind, DeployState, Needed, Template
from steadyci.kwok.run import workloads
from steadyci.kwok.run.workloads import Workloads
from steadyci.kwok.simulate import stand_ins
from steadyci.kwok.verdict import placement

_REFERRED = {each.kind: each for each in (SECRETS, CONFIG_MAPS, SERVICE_ACCOUNTS)}


class Observer:
    """`look` reads what changes from moment to moment. The `note` methods keep what is read once."""

    def __init__(self, cluster: Cluster, setup: CaseSetup) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._setup = setup
        self._deleted = DeletedObjects(cluster.api, cluster.audit_log)
        self._bare_pods: list[Object] = []
        self._needed: list[Needed] = []
        self._templates: list[Template] = []
        self._workloads = Workloads([], [], [], [])
        self._promised: set[tuple[str, str]] = set()
        self._aside: dict[str, object] = {}  # The generation of each object that is not judged, by its id.
        self._queued: set[str] = set()
        self._older: set[str] = set()
        self.doubts: list[tuple[str, str]] = []
        self.raised: dict[str, str] = {}
        self._noted_hooks: set[str] = set()

    def look(self) -> DeployState:
        api = self._api
        made = self._made((*WORKLOADS, PODS))
        pods = [each for each in made if each["kind"] == "Pod"]
        events = api.items(EVENTS, fieldSelector="reason=FailedCreate")
        orphans = self._deleted.update(made)
        holds_devices = any(pod["spec"].get("resourceClaims") and pod["spec"].get("nodeName") for pod in pods)
        return DeployState(
            _live_workloads(made),
            pods,
            {each["involvedObject"].get("uid", ""): each.get("message", "") for each in events},
            device_claims=api.items(DEVICE_CLAIMS) if holds_devices else (),
            seen=list(self._deleted.seen.values()),
            orphans=orphans,
            bare_pods=self._bare_pods,
        )

    def workloads(self, kinds: Sequence[Resource]) -> list[Object]:
        return _live_workloads(self._made(kinds))

    def _made(self, kinds: Sequence[Resource]) -> list[Object]:
        return self._cluster.made_by_deploy([item for kind in kinds for item in self._api.items(kind)])

    def judged(self, deployed: DeployState) -> DeployState:
        """Return the state without what was set aside, and without what an upgrade has left to be deleted."""
        if not (self._aside or self._queued or self._older):
            return deployed
        by_id = {uid(each): each for each in deployed.workloads}

        def counts(item: Object) -> bool:
            top = placement.outermost(item, by_id)
            return (
                self.is_judged(top) and uid(top) not in self._queued and self._older.isdisjoint(owners(top))
            )

        return deployed._replace(
            workloads=list(filter(counts, deployed.workloads)),
            pods=list(filter(counts, deployed.pods)),
            unfiltered=deployed.unfiltered or deployed,
        )

    def is_judged(self, item: Object) -> bool:
        """What came with `before` is judged after all once the deploy has changed it."""
        return bool(self._aside.get(uid(item), ...) != item["metadata"].get("generation"))

    def set_aside(self, deployed: DeployState, kind: DeployKind) -> None:
        """Leave all that is there now out of the verdict."""
        found = (each for listed in workloads.find(self._cluster, kind) for each in listed)
        every = (*deployed.workloads, *deployed.pods, *found)
        self._aside = {uid(each): each["metadata"].get("generation") for each in every}
        self.begin_again(deployed._replace(workloads=()))

    def set_queued(self, jobs: Iterable[Object]) -> None:
        """Stand-ins take the place of these Jobs."""
        self._queued.update(map(uid, jobs))

    def begin_again(self, deployed: DeployState) -> None:
        """Forget what was noted of the steps so far, since the verdict is on those that follow."""
        self._older = {uid(each) for each in deployed.workloads}
        self._noted_hooks.update(uid(each) for each in (*deployed.workloads, *deployed.pods) if is_hook(each))
        self._bare_pods, self._needed, self.doubts, self.raised = [], [], [], {}

    def with_notes(self, deployed: DeployState) -> DeployState:
        return self.judged(deployed)._replace(
            needed=self._needed,
            templates=self._templates,
            unserved=self._workloads.unserved,
            served=self._workloads.served,
            doubts=self.doubts,
            raised=self.raised,
        )

    def note_created(self, item: Object) -> None:
        self._deleted.remember([item])
        if item["kind"] == "Pod":
            self._bare_pods.append(item)

    def note_hooks(self, deployed: DeployState) -> None:
        """A hook's pod is noted before it ends, as Helm may then delete it and what it needed."""
        for top, pods in placement.groups(self.judged(deployed)):
            if is_hook(top) and any(pod["spec"].get("nodeName") for pod in pods):
                self.note_needs(DeployState([top] if top["kind"] != "Pod" else [], pods))
                self._noted_hooks.add(uid(top))

    def note_needs(self, deployed: DeployState) -> None:
        """Look up the Secrets, ConfigMaps and ServiceAccounts that these pods refer to."""

        @functools.cache
        def fetch(namespace: str, kind: str, name: str) -> Object | None:
            if stored := self._api.call("GET", _REFERRED[kind].path(namespace, name), allow=(403, 404)):
                return stored
            return {} if kind == SECRETS.kind and (namespace, name) in self._promised else None

        needed = [
            Needed(placement.name(top), each, fetch(pod["metadata"]["namespace"], each.kind, each.name))
            for top, pods in placement.groups(deployed)
            if uid(top) not in self._noted_hooks
            for pod in pods
            for each in references.of(pod["spec"])
        ]
        self._needed += needed
        # A value such as `tokenSecret: hub-login` turns out to be only a Secret's name.
        names = {name for each in needed for name in (each.reference.name, each.reference.key)}
        self._cluster.settings.report.keep_visible(*names)

    def note_workloads(self, found: Workloads) -> list[Object]:
        """Keep what stands for pods and has none. Return the objects that need stand-in pods."""
        self._promised = references.promised_secrets([*found.unserved, *found.served])
        self._workloads = Workloads(*(list(filter(self.is_judged, each)) for each in found))
        self._note_templates(self._workloads.unserved)
        return self._workloads.unserved

    def note_idle(self, deployed: DeployState) -> None:
        """Try the templates that made no pod: of idle workloads, updates by hand and hooks not run."""
        idle = [
            top
            for top, pods in placement.groups(deployed)
            if (not pods and top["kind"] != "DaemonSet")
            or (uid(top) in self._older and placement.is_updated_by_hand(top))
        ]
        hooks = (each for secret in self._workloads.releases for each in helm_release.not_run(secret))
        self._note_templates([*idle, *hooks])

    def _note_templates(self, items: Sequence[Object]) -> None:
        self._templates += [
            stand_ins.try_template(self._api, each, self._cluster.access.namespace, self._setup.cloud)
            for item in items
            for each in pod_sets.read(item, self._setup.expected.kinds).blueprints
        ]


def _live_workloads(items: Iterable[Object]) -> list[Object]:
    return [each for each in items if each["kind"] != "Pod" and not each["metadata"].get("deletionTimestamp")]
