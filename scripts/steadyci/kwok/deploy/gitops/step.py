"""Deploys manifests that hold Flux's or Argo CD's objects, and follows each sync to what it deploys.

The controllers try a sync again until it works, so none may fail for coming too early. A sync that lacks
something waits while the others go on. Only when all are waiting does one go on without it.
"""

import os
from collections.abc import Sequence, Set
from typing import NamedTuple, Protocol

from steadyci.core.errors import Failed
from steadyci.core.text import format_duration, join_some
from steadyci.gate.finding import Finding
from steadyci.kwok import syncs
from steadyci.kwok.deploy import definitions
from steadyci.kwok.deploy.applier import DEFINITION, Manifest
from steadyci.kwok.deploy.deployer import Deployer, Target
from steadyci.kwok.deploy.gitops import flux_sources, ledger
from steadyci.kwok.deploy.gitops.argo_application import ApplicationSync
from steadyci.kwok.deploy.gitops.flux_kustomization import KustomizationSync
from steadyci.kwok.deploy.gitops.flux_release import ReleaseSync
from steadyci.kwok.deploy.gitops.ledger import MANIFESTS, Owned
from steadyci.kwok.deploy.gitops.made_objects import Applying, placed
from steadyci.kwok.deploy.gitops.source_tree import SourceTree
from steadyci.kwok.deploy.gitops.sync import Lack, MustWait, NotFollowed, ObjectKey, Sync, required
from steadyci.kwok.deploy.gitops.workbench import Toolkit, Version, Workbench
from steadyci.kwok.folders import within
from steadyci.kwok.kube.objects import PODS, WORKLOADS, Kind
from steadyci.kwok.model import DeployFailed, DeployKind

_DEEPEST = 10
_NEEDED_FIRST = ("Namespace", DEFINITION, "ConfigMap", "Secret")
_WITH_PODS = {resource.kind for resource in (*WORKLOADS, PODS)}


class GitOpsStep(NamedTuple):
    """Building one fetches nothing, since what a chart gives depends on the kinds that the cluster has."""

    objects: Sequence[Manifest]
    toolkit: Toolkit
    version: Version
    kind: DeployKind = "chart"

    def custom_kinds(self) -> Set[Kind]:
        return definitions.used_by(self.objects)

    def applying_client_side(self) -> Deployer:
        return self._replace(version=self.version._replace(is_client_side=True))

    def deploy(self, target: Target) -> None:
        self.version.ledger.owners.clear()  # An earlier try of the case may have filled it.
        self.version.ledger.releases.clear()
        _Reconciler(Workbench(self.toolkit, self.version, target)).run(self.objects)


class _Follower(Protocol):
    def deploy(self) -> Owned:
        """Raise `MustWait` before anything is changed, or `NotFollowed`, or `Failed`."""


class _Reconciler:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._ledger = bench.version.ledger
        self._syncs: dict[ObjectKey, Sync] = {}
        self._pending: dict[ObjectKey, Lack | None] = {}  # Each has what it last waited for.
        self._followers: dict[ObjectKey, _Follower] = {}
        self._dependencies: dict[ObjectKey, list[ObjectKey]] = {}
        self._not_followed: list[ObjectKey] = []

    def run(self, objects: Sequence[Manifest]) -> None:
        bench = self._bench
        objects = placed(objects, bench.target.applier.namespace)
        try:
            self._make_controllers_namespaces(objects)
            direct, maybe_synced = _split(objects, bench.tree)
            self._apply_directly(direct)
            while self._pending:
                if not self._follow_those_that_can_be():
                    self._give_up_one_wait()
            self._apply_directly(self._not_synced(maybe_synced))
            bench.made.finish()
        except DeployFailed as fault:
            if fault.cures and self._not_followed:
                others = join_some(map(str, self._not_followed), 3)
                fault.message += f" It may come from what was not followed: {others}."
            raise
        bench.made.prune(ledger.left_behind(bench.version.old, self._ledger))
        self._doubt_missing_dependencies()

    def _apply_directly(self, objects: Sequence[Manifest]) -> None:
        self._bench.made.apply(objects, Applying())
        self._queue_syncs(objects, depth=0)
        earlier = self._ledger.owners[MANIFESTS].objects if MANIFESTS in self._ledger.owners else []
        self._ledger.owners[MANIFESTS] = Owned([*earlier, *objects], prunes=True, cascades=True)

    def _not_synced(self, objects: Sequence[Manifest]) -> list[Manifest]:
        """A sync may have put its copy in another namespace."""
        synced = set()
        for owner, owned in self._ledger.owners.items():
            if owner != MANIFESTS:
                synced.update(ObjectKey.of(manifest.body).reference for manifest in owned.objects)
        return [manifest for manifest in objects if ObjectKey.of(manifest.body).reference not in synced]

    def _make_controllers_namespaces(self, objects: Sequence[Manifest]) -> None:
        """A cluster that runs Flux or Argo CD has these."""
        for manifest in objects:
            controller = syncs.controller_of(manifest.body)
            if controller == syncs.FLUX:
                self._bench.made.ensure_namespace(flux_sources.HOME)
            elif controller == syncs.ARGO:
                self._bench.made.ensure_namespace(manifest.body["metadata"]["namespace"])

    def _queue_syncs(self, objects: Sequence[Manifest], depth: int) -> None:
        """A sync that deploys itself, as Flux's own does, is followed once."""
        for manifest in objects:
            key = ObjectKey.of(manifest.body)
            is_due = key in self._pending or key not in self._syncs
            if is_due and syncs.controller_of(manifest.body) and "sops" not in manifest.body:
                self._syncs[key] = Sync(manifest, depth)
                self._pending[key] = None
                self._followers.pop(key, None)

    def _follow_those_that_can_be(self) -> bool:
        """Return whether any was. Releases come last, since Helm waits for hooks that may need the rest."""
        releases = sorted(key for key in self._pending if key.kind == syncs.HELM_RELEASE[1])
        others = sorted(self._pending.keys() - set(releases))
        return self._try_all(others) or self._try_all(releases)

    def _try_all(self, keys: Sequence[ObjectKey]) -> bool:
        ended = [self._try(self._syncs[key]) for key in keys]
        return any(ended)

    def _try(self, sync: Sync) -> bool:
        """Return False if it must wait."""
        try:
            owned = self._follow(sync)
        except MustWait as waiting:
            self._pending[sync.key] = waiting.lack
            return False
        except NotFollowed as why:
            del self._pending[sync.key]
            self._not_followed.append(sync.key)
            said = f"{sync.key} was not followed, because {why}."
            self._bench.target.found(Finding.doubt(sync.key.reference, said))
            return True
        except DeployFailed as fault:
            fault.message = f"{sync.key} cannot be deployed. {fault.message}"
            if not fault.file:
                fault.file, fault.line = sync.manifest.path, sync.manifest.line
            raise
        except Failed as fault:
            said = " ".join(str(one) if one.file else one.message for one in fault.faults)
            failure = Finding.failure(f"{sync.key} cannot be deployed. {said}")
            raise DeployFailed(failure, file=sync.manifest.path, line=sync.manifest.line) from None
        del self._pending[sync.key]
        self._ledger.owners[sync.key] = owned
        self._queue_syncs(owned.objects, sync.depth + 1)
        return True

    def _follow(self, sync: Sync) -> Owned:
        deadline = self._bench.target.deadline
        if not deadline.left:
            raise Failed(f"The timeout of {format_duration(deadline.seconds)} has passed. Raise that input.")
        if sync.depth > _DEEPEST:
            raise Failed(f"It lies over {_DEEPEST} syncs deep. Look for one that deploys a copy of itself.")
        if sync.key not in self._followers:
            self._followers[sync.key] = self._follower(sync)
            self._dependencies[sync.key] = _depends_on(sync)
        dependencies = self._dependencies[sync.key]
        if any(key in self._pending for key in dependencies):
            raise MustWait(None)
        if not all(map(self._bench.made.find, dependencies)):
            sync.wait_for(Lack.DEPENDENCY)
        return self._followers[sync.key].deploy()

    def _follower(self, sync: Sync) -> _Follower:
        kind = syncs.kind_of(sync.manifest.body)
        if kind == syncs.HELM_RELEASE:
            return ReleaseSync(sync, self._bench)
        if kind == syncs.KUSTOMIZATION:
            return KustomizationSync(sync, self._bench)
        return ApplicationSync(sync, self._bench)

    def _give_up_one_wait(self) -> None:
        waits = sorted((lack, key) for key, lack in self._pending.items() if lack)
        if not waits:
            raise self._circle()
        lack, key = waits[0]
        if lack is Lack.CLUSTER and self._can_stand_for_other_cluster():
            (self._bench.other_cluster,) = self._bench.destinations
        else:
            self._syncs[key].given_up.add(lack)

    def _can_stand_for_other_cluster(self) -> bool:
        """If all pods go to one other cluster, that must be the one which the user has described."""
        has_pods = any(manifest.body["kind"] in _WITH_PODS for manifest in self._ledger.objects())
        return len(self._bench.destinations) == 1 and not has_pods

    def _circle(self) -> DeployFailed:
        """Every sync that is left waits for another of them."""
        path = [min(self._pending)]
        while path[-1] not in path[:-1]:
            path.append(min(key for key in self._dependencies[path[-1]] if key in self._pending))
        circle = path[path.index(path[-1]) :]
        said = f"dependsOn goes round in a circle, so Flux deploys none of: {' -> '.join(map(str, circle))}."
        manifest = self._syncs[circle[0]].manifest
        return DeployFailed(
            Finding.failure(f"{said} Remove one link."), file=manifest.path, line=manifest.line
        )

    def _doubt_missing_dependencies(self) -> None:
        for key, dependencies in sorted(self._dependencies.items()):
            for missing in (other for other in dependencies if not self._bench.made.find(other)):
                said = f"{key} depends on {missing}, which the deploy does not make. Flux waits for it."
                self._bench.target.found(Finding.doubt(missing.reference, said))


def _split(objects: Sequence[Manifest], tree: SourceTree) -> tuple[list[Manifest], list[Manifest]]:
    """Set apart the objects whose files lie in a sync's folder, so that they are not deployed twice."""
    paths = {path for manifest in objects for path in syncs.paths_of(manifest.body)}
    folders = [os.path.normpath(os.path.join(tree.top, path)) for path in paths]
    direct, maybe_synced = [], []
    for manifest in objects:
        is_needed_first = manifest.body["kind"] in _NEEDED_FIRST or syncs.is_controllers_own(manifest.body)
        place = os.path.realpath(manifest.path)
        if not is_needed_first and any(within(place, folder) for folder in folders):
            maybe_synced.append(manifest)
        else:
            direct.append(manifest)
    return direct, maybe_synced


def _depends_on(sync: Sync) -> list[ObjectKey]:
    """A sync of Flux's depends only on others of its own kind."""
    if syncs.controller_of(sync.manifest.body) != syncs.FLUX:
        return []
    return [
        sync.key._replace(
            namespace=entry.text("namespace") or sync.key.namespace, name=required(entry, "name")
        )
        for entry in sync.spec.sections("dependsOn")
    ]
