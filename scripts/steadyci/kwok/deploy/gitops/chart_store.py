"""Readies the charts that syncs name, each once for all cases."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok import chart_metadata
from steadyci.kwok.chart import merged
from steadyci.kwok.deploy.gitops.source_tree import SourceTree
from steadyci.kwok.deploy.gitops.sync import NotFollowed
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object

_VALUES_LIMIT = 16 * files.MEGABYTE
_WANTS_LOGIN = re.compile(r"(?i)\b40[13]\b|unauthorized|denied|forbidden|credential|unknown authority")
_IN_A_CLUSTER = re.compile(r"\w+://[^/]*\.(svc|cluster\.local)(:\d+)?(/|$)")


class RemoteChart(NamedTuple):
    """`repository` is a Helm repository's address. Without one, `name` is the chart's whole OCI address.

    `may_log_in` says that the controller may have a login, which we lack.
    """

    repository: str
    name: str
    version: str
    may_log_in: bool
    is_plain_http: bool = False

    @classmethod
    def within(cls, address: str, name: str, version: str, *, may_log_in: bool) -> "RemoteChart":
        if address.startswith("oci://"):
            return cls("", f"{address.rstrip('/')}/{name}", version, may_log_in)
        return cls(address, name, version, may_log_in)


class ChartStore:
    def __init__(self, tools: Tools, scratch: str) -> None:
        self._tools = tools
        self._scratch = scratch
        self._local: dict[str, Chart] = {}
        self._pulled: dict[tuple[RemoteChart, bool], str] = {}

    def in_checkout(self, path: str, tree: SourceTree) -> Chart:
        """`path` is real. Neither the chart's links nor its `file://` dependencies may lead out."""
        if path not in self._local and os.path.isdir(path):
            if not os.path.isfile(os.path.join(path, "Chart.yaml")):
                raise Failed(f"{tree.relative(path)} holds no Chart.yaml. Name the chart's folder.")
            _confine(path, tree, set())
        return self._at(path)

    def fetched(self, remote: RemoteChart, *, unpacked: bool = False) -> Chart:
        if (remote, unpacked) not in self._pulled:
            self._pulled[remote, unpacked] = self._pull(remote, unpacked)
        return self._at(self._pulled[remote, unpacked])

    def with_defaults(self, chart: Chart, layers: Sequence[str]) -> Chart:
        """Return a copy of a chart's folder, in which these files take the place of values.yaml."""
        defaults: Object = {}
        for path in layers:
            defaults = merged(defaults, values_in(files.read_bytes(path, _VALUES_LIMIT, pipes=False), path))
        copy = os.path.join(self._folder(), "chart")
        shutil.copytree(chart.path, copy, copy_function=shutil.copyfile, ignore_dangling_symlinks=True)
        for folder, _, _ in os.walk(copy):  # The original may be read-only.
            os.chmod(folder, 0o700)
        files.write_atomic(os.path.join(copy, "values.yaml"), kubeyaml.as_json(defaults))
        return self._at(copy)

    def file_with(self, text: str) -> str:
        """Return the path of a new file that only this user can read."""
        path = os.path.join(self._folder(), "values.yaml")
        files.write_atomic(path, text, 0o600)
        return path

    def _folder(self) -> str:
        return tempfile.mkdtemp(dir=self._scratch)

    def _at(self, path: str) -> Chart:
        if path not in self._local:
            self._local[path] = Chart(path, self._folder(), self._tools)
        return self._local[path]

    def _pull(self, remote: RemoteChart, unpacked: bool) -> str:
        address = remote.repository or remote.name
        if not address.startswith(("http://", "https://") if remote.repository else "oci://"):
            raise NotFollowed("its chart is in no repository that Helm reads without a plugin")
        if _IN_A_CLUSTER.match(address):
            raise NotFollowed("its chart's repository can be reached only inside the cluster")
        folder = self._folder()
        flags = {
            f"--repo={remote.repository}": remote.repository,
            f"--version={remote.version}": remote.version,
            "--plain-http": remote.is_plain_http,
            "--untar": unpacked,
        }
        arguments = ["pull", f"--destination={folder}", f"--repository-cache={self._folder()}"]
        arguments += [flag for flag, is_wanted in flags.items() if is_wanted]
        fix = "Check the chart's name, its version and its repository."
        try:
            self._tools.run("helm", [*arguments, "--", remote.name], "Helm could not fetch its chart", fix)
        except Failed as fault:
            if remote.may_log_in and _WANTS_LOGIN.search(fault.message):
                raise NotFollowed("its chart's repository wants a login that this job lacks") from None
            raise
        found = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
        return next(
            path for path in found if os.path.isfile(os.path.join(path, "Chart.yaml") if unpacked else path)
        )


def _confine(chart: str, tree: SourceTree, seen: set[str]) -> None:
    seen.add(chart)
    tree.confine_links(chart)
    for dependency in chart_metadata.dependencies(chart):
        if folder := dependency.local_folder(chart):
            inner = tree.confine(folder, dependency.repository)
            if inner not in seen:
                _confine(inner, tree, seen)


def values_in(data: bytes, name: str) -> Object:
    values = next(iter(kubeyaml.parse_all(data, name)), None) or {}
    if not isinstance(values, dict):
        raise Failed("Values must be `key: value` lines.", file=name)
    return values
