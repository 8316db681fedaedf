"""Installs or upgrades a HelmRelease with the real Helm. The facts are from fluxcd/helm-controller."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.core import files, processes
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.text import did_you_mean
from steadyci.gate.finding import Finding
from steadyci.kwok import syncs
from steadyci.kwok.deploy import definitions
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.gitops import chart_store, flux_sources, ledger
from steadyci.kwok.deploy.gitops.chart_store import RemoteChart
from steadyci.kwok.deploy.gitops.flux_kustomization import patches_of
from steadyci.kwok.deploy.gitops.flux_sources import FluxSource
from steadyci.kwok.deploy.gitops.ledger import Owned
from steadyci.kwok.deploy.gitops.made_objects import ENCRYPTED, Applying, placed
from steadyci.kwok.deploy.gitops.sync import (
    Lack,
    NotFollowed,
    ObjectKey,
    Sync,
    flag,
    refuse_slips,
    required,
    text_mapping,
)
from steadyci.kwok.deploy.gitops.workbench import Workbench, objects_in
from steadyci.kwok.deploy.helm.install import Release
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import NAMESPACES, SECRETS, Object
from steadyci.kwok.model import DeployFailed

_LONGEST_NAME = 53
_HASH_LENGTH = 12
_LONGEST_ARGUMENT = 100_000


class _Prepared(NamedTuple):
    """`objects` are what the chart gives without a cluster. `unread` hold values that it must do without."""

    chart: Chart
    release: Release
    output: str
    objects: Sequence[Manifest]
    shipped: Sequence[Manifest]  # Those of them that lie in its `crds` folders.
    unread: Sequence[ObjectKey]


class ReleaseSync:
    def __init__(self, sync: Sync, bench: Workbench) -> None:
        self._sync = sync
        self._bench = bench
        self._spec = spec = sync.spec
        refuse_slips(spec, "release")
        self._namespace = spec.text("targetNamespace") or sync.key.namespace
        self._name = _release_name(spec, sync.key.name)
        self._is_upgrade = (self._namespace, self._name) in bench.version.old.releases
        self._action = spec.section("upgrade" if self._is_upgrade else "install")
        self._prepared: _Prepared | None = None
        self._render_failed = False

    def deploy(self) -> Owned:
        bench, name = self._bench, (self._namespace, self._name)
        flux_sources.require_here(self._sync, self._spec, bench)
        if not self._prepared:
            self._prepared = self._prepare()
        prepared = self._prepared
        self._await_cluster(prepared.objects)

        for key in prepared.unread:
            said = f"{self._sync.key} was tested without its value from {key}, which we cannot read."
            bench.target.found(Finding.doubt(key.reference, said))
        earlier = bench.version.old.owners.get(self._sync.key)
        if earlier and earlier.release != name:  # Flux uninstalls a release before it gives it a new name.
            bench.made.delete(manifest for manifest in earlier.objects if not ledger.is_kept(manifest))
        bench.made.note(prepared.objects)
        bench.version.ledger.releases[name] = digest = self._digest(prepared)
        if bench.version.old.releases.get(name) == digest:  # Flux leaves it alone, and runs no hook.
            self._define_kinds(prepared.objects)
        else:
            self._run_helm(prepared)
        lasting = [manifest for manifest in prepared.objects if not ledger.mark(manifest, "helm.sh/hook")]
        return Owned([*lasting, self._record()], prunes=True, cascades=True, release=name)

    # Before Helm runs

    def _prepare(self) -> _Prepared:
        bench = self._bench
        if self._render_failed:
            self._sync.wait_for(Lack.RENDER)
        release, unread = self._release()
        with bench.fetching():
            chart = self._chart()
        bench.target.hide(release.passwords())
        flags = [f"--kube-version={bench.kube_version}", *bench.api_flags()]
        shipped = chart.definitions(release.options) if self._definitions_policy() != "Skip" else []
        try:
            output = bench.toolkit.helm.template(chart, release, flags)
            objects = objects_in(output)
        except Failed:
            # It may need a kind that is yet to come, or look something up. Otherwise the install says why.
            self._render_failed = True
            self._sync.wait_for(Lack.RENDER)
            if unread:
                raise NotFollowed(f"its chart needs a value from {unread[0]}, which we cannot read") from None
            output, objects = "", []
        return _Prepared(
            chart, release, output, placed([*shipped, *objects], self._namespace), shipped, unread
        )

    def _await_cluster(self, objects: Sequence[Manifest]) -> None:
        made, spec = self._bench.made, self._spec
        own = {
            manifest.body["metadata"].get("name")
            for manifest in objects
            if manifest.body["kind"] == NAMESPACES.kind
        }
        if spec.text("targetNamespace") and flag(spec.section("install"), "createNamespace"):
            own.add(self._namespace)
        if not (made.has_namespace(self._namespace) or self._namespace in own):
            self._sync.wait_for(Lack.NAMESPACE)
            said = f"Nothing makes the namespace {self._namespace}."
            fix = "Add it, or set targetNamespace and install.createNamespace."
            raise DeployFailed(Finding.failure(said, fix, cures=[f"{NAMESPACES.kind}/{self._namespace}"]))
        if definitions.used_by([manifest for manifest in objects if not _is_own(manifest)]) - set(made.kinds):
            self._sync.wait_for(Lack.KINDS)
        if set(map(made.missing_namespace, objects)) - {"", *own}:
            self._sync.wait_for(Lack.NAMESPACE)

    def _definitions_policy(self) -> str:
        is_skipped = self._is_upgrade or flag(self._action, "skipCRDs")
        return self._action.text("crds") or ("Skip" if is_skipped else "Create")

    # The chart

    def _chart(self) -> Chart:
        sync, spec, bench = self._sync, self._spec, self._bench
        if bool(spec.section("chart").data) == bool(spec.section("chartRef").data):
            raise Failed("It must have either spec.chart or spec.chartRef. Set one of them.")
        if spec.section("chart").data:
            return self._described_chart(spec.section("chart").section("spec"), sync.key.namespace)
        source = flux_sources.find(sync, spec.section("chartRef"), bench)
        if source.key.kind == "HelmChart":
            return self._described_chart(source.spec, source.key.namespace)
        if source.key.kind != "OCIRepository":
            raise flux_sources.wrong_kind(source, "a chartRef")
        return bench.toolkit.charts.fetched(_artifact(source.spec))

    def _described_chart(self, described: Fields, namespace: str) -> Chart:
        bench, store = self._bench, self._bench.toolkit.charts
        source = flux_sources.find(self._sync, described.section("sourceRef"), bench, namespace)
        name = required(described, "chart")
        layers = [*filter(None, [described.text("valuesFile")]), *described.texts("valuesFiles")]
        if source.key.kind == flux_sources.GIT:
            chart, tree = store.in_checkout(bench.tree.existing(name), bench.tree), bench.tree
        elif source.key.kind == "HelmRepository":
            chart = store.fetched(_listed(source, name, described.text("version")), unpacked=bool(layers))
            tree = bench.tree._replace(top=os.path.realpath(chart.path))
        else:
            raise flux_sources.wrong_kind(source, "spec.chart")
        if not layers:
            return chart
        if not os.path.isdir(chart.path):
            raise NotFollowed("it has valuesFiles for a chart that is an archive in the repository")
        if flag(described, "ignoreMissingValuesFiles"):
            layers = [path for path in layers if os.path.exists(tree.locate(path))]
        return store.with_defaults(chart, [tree.existing(path) for path in layers]) if layers else chart

    # The values

    def _release(self) -> tuple[Release, list[ObjectKey]]:
        """Also return the Secrets with a single value that we cannot read, such as a password."""
        references = self._spec.sections("valuesFrom")
        texts = [self._referred_text(reference) for reference in references]
        layers, flags, unread = [], [], []
        for reference, (key, text) in zip(references, texts, strict=True):
            path = reference.text("targetPath")
            if text is None or ENCRYPTED in text:
                if not _is_one_secret(reference):
                    why = "the deploy does not make" if text is None else "is encrypted"
                    raise NotFollowed(f"it takes values from {key}, which {why}")
                unread.append(key)
            elif path and (len(text.encode()) > _LONGEST_ARGUMENT or "\0" in text):
                flags.append(f"--set-file={path}={self._bench.toolkit.charts.file_with(text)}")
            elif path and text:
                flags.append(_setting(path, text, is_literal=flag(reference, "literal")))
            elif text:
                _check_values(text, key)
                layers.append(text)
        layers.append(kubeyaml.as_json(self._spec.section("values").data).decode())
        if flag(self._action, "disableHooks"):
            flags.append("--no-hooks")
        if flag(self._action, "disableSchemaValidation"):
            flags.append("--skip-schema-validation")
        paths = [self._bench.toolkit.charts.file_with(text) for text in layers]
        return Release(self._name, self._namespace, paths, flags=flags), unread

    def _referred_text(self, reference: Fields) -> tuple[ObjectKey, str | None]:
        """The text is None if nothing makes the object, and empty if it may be absent."""
        refuse_slips(reference, "values-reference")
        lack = Lack.SOME_VALUES if _is_one_secret(reference) else Lack.OBJECT
        key, entries = flux_sources.entries(self._sync, reference, self._bench, lack)
        entry = reference.text("valuesKey") or "values.yaml"
        if flag(reference, "optional"):
            return key, (entries or {}).get(entry, "")
        if entries is not None and entry not in entries:
            raise Failed(f"{key} lacks the key {entry}. Correct valuesKey.{did_you_mean(entry, entries)}")
        return key, entries[entry] if entries else None

    # Helm

    def _run_helm(self, prepared: _Prepared) -> None:
        bench, helm = self._bench, self._bench.toolkit.helm
        if self._definitions_policy() == "CreateReplace":
            bench.made.apply(placed(prepared.shipped, self._namespace), Applying("helm-controller"))
        bench.made.define_controllers_kinds(prepared.objects)

        is_client_side = bench.version.is_client_side or self._is_client_side()
        with processes.scratch(bench.toolkit.tools.runtime.env) as folder:
            variables = {**bench.version.variables}
            flags = ["--skip-crds", *helm.as_flux(is_client_side=is_client_side)]
            if script := self._post_renderer(folder):
                flags.append(helm.post_renderer(script, folder))
                variables["HELM_PLUGINS"] = folder
            step = helm.step(
                "upgrade" if self._is_upgrade else "install", prepared.chart, prepared.release, variables
            )
            step = step._replace(
                command=step.command.with_flags(*flags),
                render=lambda: prepared.output,
                definitions=prepared.shipped,
                client_side_assumed=is_client_side,
                is_post_rendered=True,
            )
            step.deploy(bench.target._replace(define_kinds=lambda _: self._define_kinds(prepared.objects)))
        bench.made.look_again()

    def _define_kinds(self, objects: Iterable[Manifest]) -> None:
        self._bench.target.define_kinds(manifest for manifest in objects if not _is_own(manifest))

    def _is_client_side(self) -> bool:
        """An upgrade applies as the install did, unless it says otherwise."""
        upgrade = self._spec.section("upgrade").text("serverSideApply")
        if self._is_upgrade and upgrade in ("enabled", "disabled"):
            return upgrade == "disabled"
        return self._spec.section("install").data.get("serverSideApply") is False

    def _overlays(self) -> list[Object]:
        """Return a kustomization for each post-renderer."""
        found: list[Object] = []
        for renderer in self._spec.sections("postRenderers"):
            settings = renderer.section("kustomize")
            images = [image.data for image in settings.sections("images")]
            found.append({"patches": list(patches_of(settings)), "images": images})
        if labels := text_mapping(self._spec.section("commonMetadata"), "labels"):
            found.append({"labels": [{"pairs": labels}]})
        return found

    def _post_renderer(self, folder: str) -> str:
        """Write a script that passes Helm's output through kustomize, if the release asks for that."""
        lines = ["#!/bin/sh", "set -e", f"cd {shlex.quote(folder)}", "cat > output"]
        overlays = self._overlays()
        if not overlays:
            return ""
        kustomize = shlex.quote(self._bench.toolkit.tools.find("kustomize"))
        for number, overlay in enumerate(overlays):
            os.mkdir(f"{folder}/{number}")
            files.write_atomic(
                f"{folder}/{number}/kustomization.yaml", kubeyaml.as_json({**overlay, "resources": ["input"]})
            )
            lines += [f"mv output {number}/input", f"{kustomize} build {number} > output"]
        files.write_atomic(f"{folder}/post-render", "\n".join([*lines, "cat output\n"]), 0o700)
        return f"{folder}/post-render"

    def _digest(self, prepared: _Prepared) -> str:
        digest = hashlib.sha256(kubeyaml.as_json([prepared.release.flags, self._overlays()]))
        paths = [prepared.chart.path, *prepared.release.values]
        for parent, folders, names in os.walk(prepared.chart.path, followlinks=True):
            folders.sort()
            paths += [os.path.join(parent, name) for name in sorted(names)]
        for path in filter(os.path.isfile, paths):
            with open(path, "rb") as file:
                digest.update(hashlib.sha256(file.read()).digest())
        return digest.hexdigest()

    def _record(self) -> Manifest:
        """Helm keeps a release's first version in this Secret, which goes when the release does."""
        metadata = {"name": f"sh.helm.release.v1.{self._name}.v1", "namespace": self._namespace}
        return Manifest({"apiVersion": "v1", "kind": SECRETS.kind, "metadata": metadata}, "", 0)


def _is_own(manifest: Manifest) -> bool:
    return syncs.is_controllers_own(manifest.body)


def _is_one_secret(reference: Fields) -> bool:
    """Such a value seldom decides where a pod goes, so the release can be tested without it."""
    return reference.text("kind") == SECRETS.kind and bool(reference.text("targetPath"))


def _check_values(text: str, holder: ObjectKey) -> None:
    """The reader's own message may quote a password."""
    try:
        chart_store.values_in(text.encode(), str(holder))
    except Failed as fault:
        where = f" at line {fault.line}" if fault.line else ""
        raise Failed(f"The values in {holder} are no YAML mapping{where}. Correct them.") from None


def _release_name(spec: Fields, own_name: str) -> str:
    name = spec.text("releaseName") or "-".join(filter(None, (spec.text("targetNamespace"), own_name)))
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", name):
        raise Failed(f"Helm takes no release called {name!r}. Use lower-case letters, digits and `-`.")
    if len(name) <= _LONGEST_NAME:
        return name
    ending = hashlib.sha256(name.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{name[: _LONGEST_NAME - _HASH_LENGTH - 1]}-{ending}"


def _setting(path: str, text: str, *, is_literal: bool) -> str:
    """Return the flag for a value with a targetPath. In quotes it is text, whatever it looks like."""
    if is_literal:
        return f"--set-literal={path}={text}"
    if text[0] == text[-1] and text[0] in "'\"":
        unquoted = text.strip("'\"")
        return f"--set-string={path}={unquoted}"
    return f"--set={path}={text}"


def _may_log_in(source: Fields) -> bool:
    has_login = any(source.data.get(key) for key in ("secretRef", "certSecretRef", "serviceAccountName"))
    return has_login or source.text("provider") not in ("", "generic")


def _listed(source: FluxSource, name: str, version: str) -> RemoteChart:
    remote = RemoteChart.within(
        required(source.spec, "url"), name, version, may_log_in=_may_log_in(source.spec)
    )
    return remote._replace(is_plain_http=flag(source.spec, "insecure"))


def _artifact(source: Fields) -> RemoteChart:
    address, ref = required(source, "url"), source.section("ref")
    version = ref.text("semver") or ref.text("tag")
    if ref.text("digest"):
        address, version = f"{address}@{ref.text('digest')}", ""
    elif version and not ref.text("semver"):
        address, version = f"{address}:{version}", ""
    return RemoteChart("", address, version, _may_log_in(source), flag(source, "insecure"))
