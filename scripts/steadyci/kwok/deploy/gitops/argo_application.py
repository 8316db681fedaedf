"""Syncs an Application as Argo CD does: it renders, and then applies in phases and waves."""

import itertools
import json
import re
from collections.abc import Sequence

from steadyci.core.clock import poll
from steadyci.core.errors import Failed
from steadyci.gate.finding import Finding
from steadyci.kwok import syncs
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.command import CommandFailed
from steadyci.kwok.deploy.gitops.argo_sources import ArgoSource, RenderFailed
from steadyci.kwok.deploy.gitops.ledger import Owned, mark
from steadyci.kwok.deploy.gitops.made_objects import Applying, placed
from steadyci.kwok.deploy.gitops.sync import (
    Lack,
    NotFollowed,
    ObjectKey,
    Sync,
    flag,
    refuse_slips,
    text_mapping,
)
from steadyci.kwok.deploy.gitops.workbench import Workbench
from steadyci.kwok.kube.objects import JOBS, PODS, as_list, as_mapping, is_true, lookup, mappings_in, title

_IN_CLUSTER = re.compile(r"in-cluster|https://kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?/?")
_HOOK, _HELM_HOOK = "argocd.argoproj.io/hook", "helm.sh/hook"
_LARGEST_ANNOTATION = 256 * 1024
_SYNC = 1
# When each kind of hook runs. Any other never does in a sync. See argo-cd docs/user-guide/helm.md.
_PHASES = {
    **dict.fromkeys(("PreSync", "pre-install", "pre-upgrade"), 0),
    "Sync": _SYNC,
    **dict.fromkeys(("PostSync", "post-install", "post-upgrade"), 2),
}


class ApplicationSync:
    def __init__(self, sync: Sync, bench: Workbench) -> None:
        self._sync = sync
        self._bench = bench
        self._spec = sync.spec
        self._policy = self._spec.section("syncPolicy")
        self._render_failed = False

    def deploy(self) -> Owned:
        sync, spec, bench = self._sync, self._spec, self._bench
        if sync.key.kind == syncs.APPLICATION_SET[1]:
            names = [name for generator in mappings_in(spec.data.get("generators")) for name in generator]
            raise NotFollowed(f"its Applications come from a generator ({', '.join(names) or 'none'})")
        refuse_slips(spec, "application")
        destination = spec.section("destination")
        cluster = destination.text("server") or destination.text("name")
        bench.require_destination(sync, "" if _IN_CLUSTER.fullmatch(cluster) else cluster)
        namespace = destination.text("namespace")
        objects = self._render(namespace or bench.target.applier.namespace)

        if namespace and "CreateNamespace=true" in self._policy.texts("syncOptions"):
            managed = self._policy.section("managedNamespaceMetadata")
            bench.made.ensure_namespace(
                namespace, {key: text_mapping(managed, key) for key in ("labels", "annotations")}
            )
        due = [manifest for manifest in objects if _phase(manifest) is not None]
        lasting = [manifest for manifest in due if not _hook_names(manifest)]
        earlier = bench.version.old.owners.get(sync.key)
        if earlier and [old.body for old in earlier.objects] == [new.body for new in lasting]:
            due = lasting  # It is in sync, so no hook runs.
        for _, wave in itertools.groupby(sorted(due, key=_turn), _turn):
            self._apply_wave(list(wave))

        finalizers = as_list(sync.manifest.body["metadata"].get("finalizers"))
        cascades = any(str(name).startswith("resources-finalizer.argocd.argoproj.io") for name in finalizers)
        # Whoever syncs by hand is offered to prune.
        is_automated = self._policy.data.get("automated") is not None
        return Owned(lasting, flag(self._policy.section("automated"), "prune") or not is_automated, cascades)

    def _render(self, namespace: str) -> list[Manifest]:
        spec = self._spec
        if self._render_failed:
            self._sync.wait_for(Lack.RENDER)
        sources = spec.sections("sources") or [spec.section("source")]
        if spec.section("sourceHydrator").data:
            raise NotFollowed("Argo CD's source hydrator renders it")
        if not sources[0].data:
            raise Failed("It has no spec.source. Add one.")
        found: dict[ObjectKey, Manifest] = {}  # Of two sources with one object, the later wins.
        try:
            for fields in sources:
                rendered = ArgoSource(self._sync, fields, sources, namespace, self._bench).render()
                found |= {ObjectKey.of(manifest.body): manifest for manifest in placed(rendered, namespace)}
        except RenderFailed:
            self._render_failed = True
            self._sync.wait_for(Lack.RENDER)
            raise
        return list(found.values())

    def _apply_wave(self, wave: Sequence[Manifest]) -> None:
        made = self._bench.made
        hooks = [_as_helms_hook(manifest) for manifest in wave if _hook_names(manifest)]
        lasting = [manifest for manifest in wave if not _hook_names(manifest)]
        by_way: dict[Applying, list[Manifest]] = {}
        for manifest in lasting:
            by_way.setdefault(self._applying(manifest), []).append(manifest)
        for how, objects in sorted(by_way.items()):
            made.apply(objects, how)
        runs = [manifest for manifest in hooks if manifest.body["kind"] in (JOBS.kind, PODS.kind)]
        made.delete(runs)  # A hook of the last sync goes before the next is made.
        made.apply(hooks, Applying())
        for manifest in filter(made.can_apply, runs):
            self._await_hook(manifest)

    def _applying(self, manifest: Manifest) -> Applying:
        own = mark(manifest, "argocd.argoproj.io/sync-options").replace(" ", "").split(",")
        options = {*self._policy.texts("syncOptions"), *own}
        is_server_side = "ServerSideApply=true" in options and "ServerSideApply=false" not in own
        if not (is_server_side or "Replace=true" in options) and _size(manifest) > _LARGEST_ANNOTATION:
            raise manifest.fault(
                "is too large for the annotation in which client-side apply keeps a copy. Add the sync "
                "option ServerSideApply=true."
            )
        return Applying("argocd-controller" if is_server_side else "", force="Force=true" in options)

    def _await_hook(self, hook: Manifest) -> None:
        """Its pods give their room back before the next wave needs it."""
        target = self._bench.target

        def is_done() -> bool:
            _, stored = target.applier.stored(hook)
            return not stored or is_true(stored, "Complete") or lookup(stored, "status.phase") == "Succeeded"

        poll(lambda: not target.watch() or is_done(), target.deadline, target.cluster.growing_pause())
        if not is_done():
            said = f"Its hook, {title(hook.body)}, did not end."
            raise CommandFailed(Finding.failure(said), waited=not target.deadline.left)


def _size(manifest: Manifest) -> int:
    return len(json.dumps(manifest.body, separators=(",", ":"), ensure_ascii=False))


def _hook_names(manifest: Manifest) -> list[str]:
    written = mark(manifest, _HOOK) or mark(manifest, _HELM_HOOK)
    return [name for name in written.replace(" ", "").split(",") if name and name != "crd-install"]


def _phase(manifest: Manifest) -> int | None:
    names = _hook_names(manifest)
    if not names:
        return _SYNC
    return min((_PHASES[name] for name in names if name in _PHASES), default=None)


def _turn(manifest: Manifest) -> tuple[int, int]:
    wave = mark(manifest, "argocd.argoproj.io/sync-wave") or mark(manifest, "helm.sh/hook-weight")
    return _phase(manifest) or 0, int(wave) if re.fullmatch(r"[-+]?[0-9]{1,9}", wave) else 0


def _as_helms_hook(manifest: Manifest) -> Manifest:
    """The simulated kubelet ends the pods of Helm's hooks, and the verdict knows them."""
    metadata = dict(manifest.body["metadata"])
    metadata["annotations"] = {_HELM_HOOK: "argocd", **as_mapping(metadata.get("annotations"))}
    metadata["name"] = metadata.get("name") or f"{metadata['generateName'][:58]}hook"
    return manifest._replace(body={**manifest.body, "metadata": metadata})
