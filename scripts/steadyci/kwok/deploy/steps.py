"""Turns the inputs that say what to deploy into each case's steps. Only this file knows every deployer."""

import contextlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.text import join_some
from steadyci.kwok import chart as charts
from steadyci.kwok import paths, syncs
from steadyci.kwok.cluster import programs
from steadyci.kwok.deploy import command, definitions, manifest_upgrade, manifests
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.deployer import Deploy, Deployer, Upgrade
from steadyci.kwok.deploy.gitops.ledger import Ledger
from steadyci.kwok.deploy.gitops.source_tree import SourceTree
from steadyci.kwok.deploy.gitops.step import GitOpsStep
from steadyci.kwok.deploy.gitops.workbench import Toolkit, Version
from steadyci.kwok.deploy.helm import set_values
from steadyci.kwok.deploy.helm.install import Helm, Release
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.deploy.kube_version import VersionCheck
from steadyci.kwok.deploy.manifest_upgrade import ManifestUpgrade
from steadyci.kwok.deploy.manifests import Manifests
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.folders import within
from steadyci.kwok.paths import OldTree
from steadyci.kwok.pools.cluster_files.versions import StatedVersion


class NoOldVersion(Exception):
    """The commit to upgrade from has nothing that can be installed. Its message says why."""


class DeploySettings(NamedTuple):
    """Each field is the input of the same name, `script` is `run`, and `settings` is `set`."""

    chart: str
    manifests: Sequence[str]
    script: str
    namespace: str
    base_values: Sequence[str]
    settings: Sequence[str]
    before: Sequence[str]
    upgrade_from: str

    def check(self, others: Sequence[str] = ()) -> None:
        """`others` are the names in the input `deployer`, apart from its default."""
        if sum(map(bool, (self.chart, self.manifests, self.script))) != 1:
            raise Failed(
                "Give either manifests (files or folders), chart (a Helm chart) or run (a script that "
                "deploys). For a start, set chart to your chart's folder and hardware to `eks/h100`."
            )
        if self.namespace and not self.chart:
            raise Failed(
                "Input namespace is for a chart. Set the namespace in your manifests or script instead."
            )
        for name, given in (("base-values", self.base_values), ("set", self.settings)):
            if given and not self.chart:
                raise Failed(f"Input {name} is for a chart. Set chart too, or leave {name} out.")
        set_values.check(self.settings)
        if self.upgrade_from and self.script:
            raise Failed("Input upgrade-from is for chart or manifests. With run, upgrade in your script.")
        if others and not (self.script or any("{deployer}" in path for path in self.manifests)):
            raise Failed(
                f"Input {'chart' if self.chart else 'manifests'} does not depend on the deployer, so it "
                f"cannot test {join_some(others)}. Put {{deployer}} in a path of manifests, or deploy with "
                "run."
            )

    def old_ref(self, root: str) -> str:
        """Return `upgrade-from`, unless it is a path or an address. A folder called base is `./base`."""
        old = self.upgrade_from
        is_place = charts.is_remote(old) or "{" in old or os.path.lexists(paths.locate(old, root))
        return "" if is_place and old != "base" else old

    def programs(self) -> list[str]:
        """Return the clients to find or to fetch."""
        if self.chart:
            return ["helm"]
        if not programs.can_install():
            return []
        return [name for name in ("helm", "kubectl") if re.search(rf"(?<![\w/.-]){name}\s", self.script)]


class Steps:
    """Building one fetches the chart. `old_tree` holds the commit to upgrade from, if that is a ref.

    With `follows_syncs`, what Flux's and Argo CD's objects among the manifests stand for is deployed too.
    """

    def __init__(
        self,
        settings: DeploySettings,
        tools: Tools,
        scratch: str,
        root: str,
        timeout: float,
        old_tree: OldTree | None,
        *,
        follows_syncs: bool = True,
    ) -> None:
        self._settings = settings
        self._tools = tools
        self._scratch = scratch
        self._root = root
        self._old_tree = old_tree
        self._follows_syncs = follows_syncs
        self._toolkit = Toolkit(tools, scratch, timeout)
        # A script finds the programs that we fetched for it after all of its own.
        fetched = [os.path.dirname(tools.find(name)) for name in settings.programs()]
        self._path = os.pathsep.join([tools.runtime.env.get("PATH", os.defpath), *fetched])
        self._charts: dict[str, Chart] = {}
        self._read: dict[tuple[str, ...], list[Manifest]] = {}
        self._versions = VersionCheck(tools)
        if settings.chart:
            self._chart(settings.chart)

    def of_case(self, words: Mapping[str, str], values: str) -> Deploy:
        """`words` fill the placeholders in paths, and are a program's variables. `values` is a file."""
        settings = self._settings
        before = [self._before(self._place("before", item, words), words) for item in settings.before]
        deploy = Deploy(self._install(words, values), before)
        try:
            return deploy._replace(upgrade=self._upgrade(words, values))
        except NoOldVersion as why:
            return deploy.without_upgrade(str(why))

    def for_version(self, deploy: Deploy, version: StatedVersion | None) -> Deploy:
        """Raise if a cluster of this version would refuse the deploy. If it only may, add the doubt."""
        if not version:
            return deploy
        chart = self._chart(self._settings.chart).path if self._settings.chart else ""
        doubts = self._versions.doubts(version, chart, deploy.install.custom_kinds())
        return deploy._replace(findings=[*deploy.findings, *doubts])

    @property
    def chart(self) -> Chart:
        """Return the input `chart`."""
        return self._chart(self._settings.chart)

    def objects_before(self, words: Mapping[str, str], tree: OldTree | None = None) -> list[Manifest]:
        """Return what the input `before` holds, or what it did in `tree`."""
        objects: list[Manifest] = []
        for place in (self._place("before", item, words) for item in self._settings.before):
            if tree and not charts.is_remote(place):
                place = tree.place(place)
            if charts.is_remote(place) or os.path.lexists(place):
                objects += self._objects_at(place)
        return objects

    def kinds_defined(self, words: Mapping[str, str], values: str, tree: OldTree | None = None) -> set[str]:
        """Return the full names of the kinds that a case defines, or that it did in `tree`."""
        settings = self._settings
        objects = self.objects_before(words, tree)
        if settings.chart:
            chart, release = self._chart(settings.chart), self.release(words, values)
            if tree:
                chart = self._chart_in(tree)
                release = release._replace(values=self._values_in(tree, words, values))
            objects += self.helm.install(chart, release, {}).objects()
        else:
            places = self._manifest_places(words)
            objects += self._manifests_in(tree, places) if tree else self._manifests(places)
            if self._has_syncs(objects):
                top = tree.folder if tree else SourceTree.around(places, self._tools.runtime.env).top
                objects = self._with_synced(objects, os.path.realpath(top))
        return definitions.defined_by(objects)

    def _with_synced(self, objects: Sequence[Manifest], top: str) -> list[Manifest]:
        """Add what the syncs' paths hold, without values and patches. What cannot be read is left out."""
        found, seen = list(objects), set()
        for manifest in found:
            for path in filter(str.isprintable, syncs.paths_of(manifest.body)):
                place = os.path.realpath(os.path.join(top, path))
                if place in seen or not within(place, top):
                    continue
                seen.add(place)
                with contextlib.suppress(Failed):
                    SourceTree(top, frozenset()).confine_links(place)
                    found += self._objects_at(place)
        return found

    def _objects_at(self, place: str) -> list[Manifest]:
        if not _is_chart(place):
            return self._manifests([place])
        chart = self._chart(place)
        return list(self.helm.install(chart, Release(chart.release, chart.release), {}).objects())

    def _before(self, place: str, words: Mapping[str, str]) -> Deployer:
        if not _is_chart(place):
            return Manifests(self._manifests([place]))
        chart = self._chart(place)
        return self.helm.install(chart, Release(chart.release, chart.release), self._variables(words))

    def _install(self, words: Mapping[str, str], values: str) -> Deployer:
        settings = self._settings
        if settings.script:
            return command.script(settings.script, self._variables(words))
        if settings.chart:
            chart = self._chart(settings.chart)
            return self.helm.install(chart, self.release(words, values), self._variables(words))
        objects = self._manifests(self._manifest_places(words))
        if self._has_syncs(objects):
            return GitOpsStep(objects, self._toolkit, self._version(words))
        return Manifests(objects)

    def _has_syncs(self, objects: Sequence[Manifest]) -> bool:
        return self._follows_syncs and any(syncs.is_controllers_own(manifest.body) for manifest in objects)

    def _version(self, words: Mapping[str, str]) -> Version:
        tree = SourceTree.around(self._manifest_places(words), self._tools.runtime.env)
        return Version(tree, self._variables(words), Ledger(), Ledger())

    def _upgrade(self, words: Mapping[str, str], values: str) -> Upgrade | None:
        settings = self._settings
        if self._old_tree:
            old: str | OldTree = self._old_tree
        elif settings.upgrade_from and not settings.old_ref(self._root):
            old = self._place("upgrade-from", settings.upgrade_from, words)
        else:
            return None
        if settings.chart:
            return self._chart_upgrade(old, words, values)
        return self._manifest_upgrade(old, words)

    def _chart_upgrade(self, old: str | OldTree, words: Mapping[str, str], values: str) -> Upgrade:
        release, variables = self.release(words, values), self._variables(words)
        if isinstance(old, OldTree):
            old_chart = self._chart_in(old)
            old_release = release._replace(values=self._values_in(old, words, values))
        elif _is_chart(old):
            old_chart = self._chart(old)
            old_release = release
        else:
            raise Failed(f"Input upgrade-from is {old!r}, which is no chart. With chart, it must be one.")

        # With one image in both versions no pod would be replaced, whatever the real upgrade does.
        images = set_values.earlier_images(
            release.settings, lambda lines: self.helm.render(old_chart, old_release._replace(settings=lines))
        )
        earlier = [f"{key}={value}" for key, value in images.items()]
        remark = f"The image that set decides by {join_some(images)} counts as changed." if images else ""
        old_release = old_release._replace(settings=[*release.settings, *earlier])
        return Upgrade(
            old=self.helm.install(old_chart, old_release, variables),
            new=self.helm.upgrade(self._chart(self._settings.chart), release, variables),
            remark=remark,
        )

    def _values_in(self, tree: OldTree, words: Mapping[str, str], values: str) -> list[str]:
        settings = self._settings
        layers = []
        for pattern in settings.base_values:
            layers += charts.old_matches(paths.fill(pattern, words), settings.chart, self._root, tree)
        if values:  # If the change adds the case's own file, that is all that is known of its values.
            path = self._chart(settings.chart).values_file(values)
            layers.append(tree.place(path) if os.path.isfile(tree.place(path)) else path)
        return layers

    def _chart_in(self, tree: OldTree) -> Chart:
        chart = self._settings.chart
        place = chart if charts.is_remote(chart) else tree.place(chart)
        if not _is_chart(place):
            raise NoOldVersion(f"{tree.name} has no chart at {chart}.")
        try:
            return self._chart(place)
        except Failed as fault:
            raise NoOldVersion(f"The chart of {tree.name} is broken. {fault.message}") from None

    def _manifest_upgrade(self, old: str | OldTree, words: Mapping[str, str]) -> Upgrade:
        places = self._manifest_places(words)
        was = self._manifests_in(old, places) if isinstance(old, OldTree) else self._manifests([old])
        now = self._manifests(places)
        if self._has_syncs([*was, *now]):
            new_version = self._version(words)
            old_version = new_version.before(old if isinstance(old, OldTree) else None)
            return Upgrade(
                GitOpsStep(was, self._toolkit, old_version), GitOpsStep(now, self._toolkit, new_version)
            )
        return Upgrade(
            old=Manifests([manifest_upgrade.remembered(manifest) for manifest in was]),
            new=ManifestUpgrade(was, now, self._tools.find("kubectl")),
        )

    def _manifests_in(self, tree: OldTree, places: Sequence[str]) -> list[Manifest]:
        present = [place for place in map(tree.place, places) if os.path.lexists(place)]
        if not present:
            raise NoOldVersion(f"{tree.name} has nothing at {join_some(places)}.")
        try:
            return self._manifests(present)
        except Failed as fault:
            said = str(fault).replace(f"{tree.folder}/", "")
            raise NoOldVersion(f"The manifests of {tree.name} are broken. {said}") from None

    def release(self, words: Mapping[str, str], values: str) -> Release:
        """The namespace is named after the chart, because some charts refuse the default one."""
        settings, chart = self._settings, self._chart(self._settings.chart)
        layers = []
        for pattern in settings.base_values:
            layers += charts.matches(paths.fill(pattern, words), settings.chart, self._root, "base-values")
        if values:
            layers.append(chart.values_file(values))
        lines = [paths.fill(line, words) for line in settings.settings]
        return Release(chart.release, settings.namespace or chart.release, layers, lines)

    def _variables(self, words: Mapping[str, str]) -> dict[str, str]:
        return {name.upper(): word for name, word in words.items()} | {"PATH": self._path}

    def _manifest_places(self, words: Mapping[str, str]) -> list[str]:
        return [paths.locate(paths.fill(pattern, words), self._root) for pattern in self._settings.manifests]

    def _place(self, name: str, pattern: str, words: Mapping[str, str]) -> str:
        """Return the path or the address that an item of the input `name` stands for."""
        place = paths.fill(pattern, words)
        if charts.is_remote(place):
            return place
        place = paths.locate(place, self._root)
        if not os.path.lexists(place):
            raise Failed(f"Input {name} names {place!r}, which does not exist. Correct the path.")
        if os.path.basename(place) == "Chart.yaml":
            return os.path.dirname(place) or "."
        return place

    @property
    def helm(self) -> Helm:
        return self._toolkit.helm

    def _chart(self, place: str) -> Chart:
        if place not in self._charts:
            self._charts[place] = Chart(place, tempfile.mkdtemp(dir=self._scratch), self._tools)
        return self._charts[place]

    def _manifests(self, places: Sequence[str]) -> list[Manifest]:
        key = tuple(places)
        if key not in self._read:
            self._read[key] = manifests.read(places, self._tools)
        return self._read[key]


def _is_chart(place: str) -> bool:
    if place.startswith("oci://") or re.search(r"\.t(ar\.)?gz(\?|$)", place):
        return charts.is_remote(place) or os.path.isfile(place)
    return bool(place) and os.path.isfile(os.path.join(place, "Chart.yaml"))
