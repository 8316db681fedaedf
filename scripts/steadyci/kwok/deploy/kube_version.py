"""Holds a deploy against the version of Kubernetes that a cluster file states.

Our control plane has one version, so neither Helm nor the API server sees the stated one.
"""

import os
import re
from collections.abc import Iterator, Set

from steadyci.core import files, processes
from steadyci.core.errors import Failed
from steadyci.gate.finding import Finding
from steadyci.kwok import chart_metadata
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube import errors, kubeyaml
from steadyci.kwok.kube.objects import Kind, lookup
from steadyci.kwok.pools.cluster_files import versions
from steadyci.kwok.pools.cluster_files.versions import StatedVersion

_PATCHES = (99, 0)  # A file states no patch version, so a chart is refused only if both of these are.
_INCOMPATIBLE = "which is incompatible with Kubernetes"
_REFUSED_AT = re.compile(rf"{_INCOMPATIBLE} v1\.(\d+)")
_NO_KIND = re.compile(r"the API server has no kind (\w+) in ([-a-z0-9./]+[a-z0-9])")


class VersionCheck:
    """It keeps what Helm has said, since the cases of one cluster all ask the same."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._refusals: dict[tuple[str, StatedVersion], str] = {}

    def doubts(self, version: StatedVersion, chart: str, kinds: Set[Kind]) -> list[Finding]:
        """Raise if the cluster would refuse the chart or one of the kinds. `chart` may be empty."""
        refusals = list(_absent_kinds(version, kinds))
        if chart and (refusal := self._chart_refusal(chart, version)):
            refusals.append(refusal)
        if not refusals:
            return []
        said = f"{version.sentence} {' '.join(refusals)}"
        if version.is_exact:
            raise Failed(f"{said} Upgrade the cluster first, or correct the version in its file.")
        return [Finding.doubt(f"Kubernetes/{version}", f"{said} Only a later control plane may accept that.")]

    def _chart_refusal(self, chart: str, version: StatedVersion) -> str:
        if (chart, version) not in self._refusals:
            wanted, said = self._constraint(chart), ""
            if wanted and all(self._refuses(wanted, f"{version}.{patch}") for patch in _PATCHES):
                said = f"There Helm refuses the chart, whose kubeVersion is {wanted}."
            self._refusals[chart, version] = said
        return self._refusals[chart, version]

    def _constraint(self, chart: str) -> str:
        if os.path.isdir(chart):
            return str(chart_metadata.metadata(chart).data.get("kubeVersion") or "")
        shown = kubeyaml.parse_all(self._tools.ask("helm", ["show", "chart", chart]).encode(), chart)
        return "".join(str(lookup(metadata, "kubeVersion") or "") for metadata in shown)

    def _refuses(self, constraint: str, version: str) -> bool:
        """Helm itself reads the constraint, in a chart that has nothing else."""
        with processes.scratch(self._tools.runtime.env) as folder:
            metadata = {"apiVersion": "v2", "name": "empty", "version": "1.0.0", "kubeVersion": constraint}
            files.write_json(os.path.join(folder, "Chart.yaml"), metadata)
            arguments = ["template", folder, f"--kube-version={version}"]
            try:
                self._tools.run(
                    "helm", arguments, "Helm could not check the chart's kubeVersion", "Correct it."
                )
            except Failed as fault:
                if _INCOMPATIBLE in fault.message:
                    return True
                raise
        return False


def _absent_kinds(version: StatedVersion, kinds: Set[Kind]) -> Iterator[str]:
    for kind in sorted(kinds):
        served = versions.versions_with(kind)
        if served and version.minor < served.start:
            yield f"It has no {kind.name} in {kind.api_version}, which came with 1.{served.start}."


def our_limit(said: str, version: StatedVersion | None) -> str:
    """Return advice on a failure that only our control plane's version has caused, or nothing."""
    if not version:
        return ""
    ours = _REFUSED_AT.search(said)
    is_about_suffix = "pre-release" in said  # The real cloud's version has that suffix too.
    if ours and int(ours[1]) != version.minor and version.is_exact and not is_about_suffix:
        return (
            f"{version.sentence} steadyci's control plane runs 1.{ours[1]}, so this may be steadyci's limit. "
            f"To test on {version}, put its programs on PATH."
        )
    kinds = errors.missing_kinds(said) | {Kind(group, name) for name, group in _NO_KIND.findall(said)}
    for kind in sorted(kinds):
        if version.has(kind):
            return (
                f"{version.sentence} That version has {kind.api_version}, if it is switched on, and "
                "steadyci's control plane does not serve it. That is steadyci's limit and not the change's "
                "fault: test with kubeconfig and hardware, on a cluster that serves it."
            )
    return ""
