"""Renders one source of an Application. The facts are from argoproj/argo-cd reposerver/repository."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Sequence

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.kwok.chart import merged
from steadyci.kwok.deploy import kustomize, manifests
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.gitops import argo_kustomize, chart_store, overlays
from steadyci.kwok.deploy.gitops.chart_store import RemoteChart
from steadyci.kwok.deploy.gitops.made_objects import ENCRYPTED
from steadyci.kwok.deploy.gitops.sync import (
    NotFollowed,
    Sync,
    fields_of,
    flag,
    refuse_slips,
    required,
    verbatim,
)
from steadyci.kwok.deploy.gitops.workbench import Workbench, objects_in
from steadyci.kwok.deploy.helm.install import Release
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.kube import kubeyaml

_LIMIT = 64 * files.MEGABYTE
_SKIPPED = b"+argocd:skip-file-rendering"
_REVISION = "0123456789abcdef0123456789abcdef01234567"  # It stands for the commit in a tag or a label.


class RenderFailed(Failed):
    """The chart may yet render, once the cluster has the kinds that it asks for."""


class ArgoSource:
    """`siblings` are all the Application's sources. One with a `ref` lends its files to the others."""

    def __init__(
        self, sync: Sync, fields: Fields, siblings: Sequence[Fields], namespace: str, bench: Workbench
    ) -> None:
        refuse_slips(fields, "application-source")
        self._sync = sync
        self._fields = fields
        self._lenders = {f"${source.text('ref')}": source for source in siblings if source.text("ref")}
        self._namespace = namespace
        self._bench = bench
        self._tree = bench.tree

    def render(self) -> Sequence[Manifest]:
        fields = self._fields
        address = required(fields, "repoURL")
        if "plugin" in fields.data and fields.data["plugin"] is not None:
            name = fields.section("plugin").text("name")
            raise NotFollowed(f"it is rendered by the plugin {name}" if name else "a plugin renders it")
        if fields.text("chart") or address.startswith("oci://"):
            return self._render_remote_chart(address)
        if fields.text("ref") and not fields.text("path"):
            return []
        self._tree.require_address(address)
        folder = self._tree.existing(required(fields, "path"))
        if not os.path.isdir(folder):
            raise fields.fault("path", "names a file. Name its folder.")
        self._take_overrides(folder)
        return self._render_folder(folder)

    def _take_overrides(self, folder: str) -> None:
        """Argo CD's image updater writes these files."""
        for name in (".argocd-source.yaml", f".argocd-source-{self._sync.key.name}.yaml"):
            path = self._tree.locate(name, folder)
            if os.path.isfile(path):
                overrides = chart_store.values_in(files.read_bytes(path), self._tree.relative(path))
                self._fields = fields_of(merged(self._fields.data, overrides), self._fields.prefix)

    def _render_folder(self, folder: str) -> Sequence[Manifest]:
        stated = [tool for tool in ("helm", "kustomize", "directory") if self._fields.section(tool).data]
        if len(stated) > 1:
            raise Failed(f"A source has both {stated[0]} and {stated[1]}, which Argo CD refuses. Keep one.")
        if stated == ["directory"]:
            return list(self._read_folder(folder))
        kustomization = None if stated == ["helm"] else overlays.read(folder, self._tree)
        if kustomization is not None:
            return self._build(folder, kustomization)
        if stated == ["kustomize"]:
            raise Failed(f"{self._tree.relative(folder)} holds no kustomization.yaml. Correct the path.")
        if stated or os.path.isfile(os.path.join(folder, "Chart.yaml")):
            with self._bench.fetching():
                chart = self._bench.toolkit.charts.in_checkout(folder, self._tree)
            return self._render_chart(chart, folder)
        return list(self._read_folder(folder))

    def _expanded(self, text: str) -> str:
        """Fill in Argo CD's build environment. It leaves any other variable empty."""
        variables = {
            "$": "$",
            "ARGOCD_APP_NAME": self._sync.key.name,
            "ARGOCD_APP_NAMESPACE": self._namespace,
            "ARGOCD_APP_PROJECT_NAME": self._sync.spec.text("project"),
            "ARGOCD_APP_REVISION": _REVISION,
            "ARGOCD_APP_REVISION_SHORT": _REVISION[:7],
            "ARGOCD_APP_REVISION_SHORT_8": _REVISION[:8],
            "ARGOCD_APP_SOURCE_PATH": self._fields.text("path"),
            "ARGOCD_APP_SOURCE_REPO_URL": self._fields.text("repoURL"),
            "ARGOCD_APP_SOURCE_TARGET_REVISION": self._fields.text("targetRevision"),
        }
        return re.sub(r"\$(\$|\w+|\{\w+\})", lambda found: variables.get(found[1].strip("{}"), ""), text)

    # kustomize

    def _build(self, folder: str, kustomization: dict[str, object]) -> Sequence[Manifest]:
        tools, settings = self._bench.toolkit.tools, self._fields.section("kustomize")
        overlays.confine(folder, kustomization, self._tree)
        with self._bench.fetching():
            # This build also holds the overlay to kustomize's rule that it reads no file above its folder.
            output = kustomize.build(folder, tools)
            if settings.data:
                argo_kustomize.edit(kustomization, settings, folder, self._expanded)
                output = overlays.build(folder, kustomization, self._tree, tools, charts=True)
        return [
            manifest._replace(line=0)
            for manifest in manifests.parse(output.encode(), os.path.relpath(folder))
        ]

    # A folder of manifests

    def _read_folder(self, folder: str) -> Iterator[Manifest]:
        settings = self._fields.section("directory")
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(set(folders) - {".git"}) if flag(settings, "recurse") else []
            for path in (os.path.join(parent, name) for name in sorted(names)):
                if _is_chosen(os.path.relpath(path, folder), settings):
                    yield from self._read_file(path)

    def _read_file(self, path: str) -> list[Manifest]:
        if path.endswith(".jsonnet"):
            raise NotFollowed(f"{self._tree.relative(path)} is Jsonnet")
        if not os.path.isfile(self._tree.confine(path)):
            return []
        data = files.read_bytes(path, _LIMIT)
        if _SKIPPED in data:
            return []
        try:
            return list(manifests.parse(data, os.path.relpath(path)))
        except Failed:
            if all(re.search(rb'%s"?:' % key, data) for key in (b"apiVersion", b"kind", b"metadata")):
                raise
            return []  # Argo CD passes over a file that does not look like a manifest.

    # Helm

    def _render_remote_chart(self, address: str) -> Sequence[Manifest]:
        fields = self._fields
        name, version = fields.text("chart"), fields.text("targetRevision")
        if address.startswith("oci://") and not name:
            if not fields.section("helm").data:
                raise NotFollowed("its files come from an OCI artifact, and not from this repository")
            remote = RemoteChart("", address, version, may_log_in=True)
        elif address.startswith("oci://") and address.rstrip("/").endswith(f"/{name}"):
            remote = RemoteChart("", address.rstrip("/"), version, may_log_in=True)
        else:  # A registry of charts is written without its scheme.
            remote = RemoteChart.within(
                address if "://" in address else f"oci://{address}", name, version, may_log_in=True
            )
        with self._bench.fetching():
            chart = self._bench.toolkit.charts.fetched(remote, unpacked=True)
        return self._render_chart(chart, "")

    def _render_chart(self, chart: Chart, folder: str) -> Sequence[Manifest]:
        """`folder` is the chart's in the checkout, and is empty for one that was fetched."""
        bench, settings = self._bench, self._fields.section("helm")
        refuse_slips(settings, "application-helm")
        release = Release(
            settings.text("releaseName") or self._sync.key.name,
            settings.text("namespace") or self._namespace,
            self._values_files(settings, chart, folder),
            flags=list(self._parameters(settings, chart, folder)),
        )
        if release.name.startswith("-"):
            raise settings.fault("releaseName", "must start with a letter or a digit. Correct it.")
        bench.target.hide(release.passwords())
        # Argo CD leaves a cloud's suffix off the version.
        version = settings.text("kubeVersion") or re.split(r"[-+]", bench.kube_version)[0]
        stated = [f"--api-versions={name}" for name in settings.texts("apiVersions")]
        flags = [f"--kube-version={version}", *(stated or bench.api_flags())]
        if not flag(settings, "skipCrds"):
            flags.append("--include-crds")
        if flag(settings, "skipSchemaValidation"):
            flags.append("--skip-schema-validation")
        try:
            return objects_in(bench.toolkit.helm.template(chart, release, flags))
        except Failed as fault:
            raise RenderFailed(str(fault)) from None

    def _values_files(self, settings: Fields, chart: Chart, folder: str) -> list[str]:
        """valuesObject takes the place of values, and either wins over the files."""
        found = []
        for written in settings.texts("valueFiles"):
            matches = self._files(written, chart, folder)
            if not (matches or flag(settings, "ignoreMissingValueFiles")):
                raise Failed(f"Its values file {written!r} does not exist. Correct the path.")
            for path in matches:
                if ENCRYPTED.encode() in files.read_bytes(path, _LIMIT, pipes=False):
                    raise NotFollowed(f"its values file {written} is encrypted")
            found += matches
        inline = verbatim(settings, "values")
        if values := settings.section("valuesObject").data:
            inline = kubeyaml.as_json(values).decode()
        if inline:
            found.append(self._bench.toolkit.charts.file_with(inline))
        return found

    def _files(self, written: str, chart: Chart, folder: str) -> list[str]:
        """Return the files that a path or a pattern stands for."""
        if "://" in written:
            raise NotFollowed(f"it reads a values file from {written.partition('://')[0]}://")
        first, _, rest = written.partition("/")
        if first in self._lenders:
            self._tree.require_address(required(self._lenders[first], "repoURL"))
            tree, start, written = self._tree, "", rest
        elif folder:
            tree, start = self._tree, folder
        else:
            tree, start = self._tree._replace(top=os.path.realpath(chart.path)), ""
        place = tree.locate(self._expanded(written), start)
        pattern = os.path.join(glob.escape(tree.top), tree.relative(place))
        matches = [place] if os.path.isfile(place) else sorted(glob.glob(pattern, recursive=True))
        return [tree.confine(path) for path in matches if os.path.isfile(path)]

    def _parameters(self, settings: Fields, chart: Chart, folder: str) -> Iterator[str]:
        for parameter in settings.sections("parameters"):
            value = self._expanded(verbatim(parameter, "value"))
            if not (value.startswith("{") and value.endswith("}")):
                value = re.sub(r"(?<!\\),", r"\\,", value)
            option = "--set-string" if flag(parameter, "forceString") else "--set"
            yield f"{option}={required(parameter, 'name')}={value}"
        for parameter in settings.sections("fileParameters"):
            paths = self._files(required(parameter, "path"), chart, folder)
            if not paths:
                raise parameter.fault("path", "names no file. Correct it.")
            yield f"--set-file={required(parameter, 'name')}={paths[0]}"


def _is_chosen(path: str, settings: Fields) -> bool:
    if not path.endswith((".yaml", ".yml", ".json", ".jsonnet")):
        return False
    return not _matches(path, settings.text("exclude")) and _matches(path, settings.text("include") or "*")


def _matches(path: str, pattern: str) -> bool:
    """A pattern may list choices in braces, and its `*` also matches a slash."""
    if braces := re.search(r"\{([^{}]*)\}", pattern):
        choices = braces[1].split(",")
        return any(
            _matches(path, pattern[: braces.start()] + choice + pattern[braces.end() :]) for choice in choices
        )
    return fnmatch.fnmatchcase(path, pattern)
