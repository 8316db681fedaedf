"""Readies a chart for `helm install`: fetches it or its dependencies once, into a folder of ours."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok import chart as charts
from steadyci.kwok import chart_metadata
from steadyci.kwok.deploy import manifests
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.tools import Tools, both_ends
from steadyci.kwok.kube import kubeyaml

# Helm would pack these into the release, which holds at most a megabyte. The workflow makes `.steadyci`.
_NOT_OF_THE_CHART = (".git", ".steadyci")


class Chart:
    """Building one does every download. `scratch` is a folder of its own, which must last as long as it."""

    def __init__(self, chart: str, scratch: str, tools: Tools) -> None:
        self._source = chart
        self._scratch = scratch
        self._tools = tools
        self._runtime = tools.runtime
        self._archives: dict[str, str] = {}  # For each folder that Helm has packed.
        self.path = os.path.abspath(self._pull(chart) if charts.is_remote(chart) else chart)
        if os.path.isdir(self.path):
            name = chart_metadata.metadata(chart).text("name")
            self.path = self._with_dependencies(self.path)
        else:
            name = re.sub(r"(?:-v?\d+\.\d.*)?\.t(?:ar\.)?gz$", "", os.path.basename(self.path))
        self.release = re.sub(r"[^a-z0-9]+", "-", name.lower())[:53].strip("-") or "chart"
        self.all_definitions = self._read_definitions()

    def archive(self) -> str:
        """Return the chart as Helm packs it, which leaves out what `.helmignore` names."""
        if os.path.isfile(self.path):
            return self.path
        if self.path not in self._archives and (said := self._pack(self.path)):
            raise Failed(f"Helm cannot load the chart: {both_ends(said).rstrip('.')}. Correct it.")
        return self._archives[self.path]

    def _pack(self, chart: str) -> str:
        """Return why Helm cannot, or nothing."""
        folder = tempfile.mkdtemp(dir=self._scratch)
        said = self._tools.complaint("helm", ["package", chart, f"--destination={folder}", "--version=0.0.0"])
        if packed := os.listdir(folder):
            self._archives[chart] = os.path.join(folder, packed[0])
            return ""
        return self._runtime.report.quote(said) or "it did not finish"

    def values_file(self, path: str) -> str:
        """Return a file that Helm can read for a case's values, which may lie inside the archive."""
        name = os.path.relpath(path, self._source)
        if not (os.path.isfile(self._source) and name.startswith("ci/")):
            return path
        copy = os.path.join(self._scratch, name)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        with open(copy, "wb") as file:
            file.write(charts.packed_values(self._source)[name])
        return copy

    def origin_of(self, values_file: str) -> str:
        """Return the name by which the user knows a file that `values_file` returned."""
        is_copy = values_file.startswith(self._scratch + os.sep)
        return os.path.relpath(values_file, self._scratch if is_copy else None)

    def definitions(self, options: Sequence[str]) -> list[Manifest]:
        """Return what its `crds` folders hold, without a dependency's that these values switch off."""
        if not self.all_definitions or (
            os.path.isdir(self.path) and not os.path.isdir(f"{self.path}/charts")
        ):
            return self.all_definitions
        rendered = self._tools.ask("helm", ["template", self.release, self.path, "--include-crds", *options])
        parts = re.split(r"(?m)^# Source: ", rendered)
        used = "".join(part for part in parts if "/templates/" not in part.partition("\n")[0])
        return [
            manifest
            for manifest in self.all_definitions
            if not rendered or manifest.body["metadata"]["name"] in used
        ]

    def _read_definitions(self) -> list[Manifest]:
        inside = (name for _, folders, names in os.walk(self.path) for name in (*folders, *names))
        if os.path.isfile(self.path) or any(name == "crds" or name.endswith(".tgz") for name in inside):
            with contextlib.suppress(Failed):  # Helm then says what is wrong with them.
                found = manifests.parse(
                    self._tools.ask("helm", ["show", "crds", self.path]).encode(), self._source
                )
                named = [manifest for manifest in found if manifest.body["metadata"].get("name")]
                return [manifest._replace(line=0) for manifest in named]
        return []

    def _pull(self, address: str) -> str:
        folder = os.path.join(self._scratch, "pulled")
        os.mkdir(folder)
        self._fetch("the chart", ["pull", address, f"--destination={folder}"])
        return os.path.join(folder, os.listdir(folder)[0])

    def _with_dependencies(self, chart: str) -> str:
        """Return the chart itself if it can be installed as it is, and otherwise a complete copy."""
        has_strays = any(os.path.lexists(os.path.join(chart, name)) for name in _NOT_OF_THE_CHART)
        if not (has_strays or self._lacks_dependencies(chart)):
            return chart
        # Each copy keeps its whole path below this folder, so that relative `file://` paths still hold.
        top = os.path.join(self._scratch, "charts")
        folders = chart_metadata.local_charts(chart)
        for folder in filter(os.path.isdir, folders):
            ignore = shutil.ignore_patterns(*_NOT_OF_THE_CHART)
            shutil.copytree(
                folder, top + folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True
            )
        for folder, _, _ in os.walk(top):  # The originals may be read-only.
            os.chmod(folder, 0o700)
        for folder in folders:
            if not self._lacks_dependencies(top + folder):
                continue
            self._runtime.report.info(f"Fetching the dependencies of {os.path.relpath(folder)}.")
            options = self._repository_options(chart_metadata.dependencies(folder))
            self._fetch("the chart's dependencies", ["dependency", "build", top + folder, *options])
        return top + chart

    def _lacks_dependencies(self, chart: str) -> bool:
        """Helm knows a vendored chart by the name inside it. Packing checks that, and renders nothing."""
        fetchable = {item.name for item in chart_metadata.dependencies(chart) if item.repository}
        if not (fetchable and os.path.isdir(os.path.join(chart, "charts"))):
            return bool(fetchable)
        lacking = re.search(r"missing in charts/ directory: (.*)", self._pack(chart))
        return bool(lacking and fetchable & set(lacking[1].split(", ")))

    def _repository_options(self, dependencies: Sequence[chart_metadata.ChartDependency]) -> list[str]:
        """Helm honours Chart.lock only for repositories that were added. The user's own keep their logins."""
        own = self._own_repositories()
        entries = {}
        for number, dependency in enumerate(dependencies):
            address = dependency.repository
            if known := [entry for entry in own if _is_repository(entry, address)]:
                entries[address] = known[0]
            elif address.startswith(("http://", "https://")):
                entries[address] = {"name": f"dependency-{number}", "url": address}
        config = os.path.join(self._scratch, "repositories.yaml")
        files.write_json(config, {"apiVersion": "v1", "repositories": list(entries.values())}, 0o600)
        return [f"--repository-config={config}", f"--repository-cache={self._scratch}/repository-cache"]

    def _own_repositories(self) -> list[dict[str, Any]]:
        path = self._tools.ask("helm", ["env", "HELM_REPOSITORY_CONFIG"]).strip()
        documents = kubeyaml.parse_all(files.read_bytes(path), path) if os.path.isfile(path) else []
        found = [
            entry for top in documents if isinstance(top, dict) for entry in top.get("repositories") or ()
        ]
        for entry in found:
            self._runtime.report.hide(str(entry.get("password") or ""))
        return found

    def _fetch(self, what: str, arguments: Sequence[str]) -> None:
        fix = "Check the names, versions and repositories."
        self._tools.run("helm", arguments, f"Helm could not fetch {what}", fix)


def _is_repository(entry: dict[str, Any], address: str) -> bool:
    """`address` is a URL, or a repository's name after `@` or `alias:`."""
    alias = re.sub(r"^(?:@|alias:)", "", address)
    return entry.get("name") == alias or str(entry.get("url")).rstrip("/") == address.rstrip("/")
