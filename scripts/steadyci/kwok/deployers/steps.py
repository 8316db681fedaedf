"""Turns the inputs that say what to deploy into each case's steps. Only this file knows every deployer."""

import functools
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.text import join_some
from steadyci.gate.pair import Pair
from steadyci.kwok import chart as charts
from steadyci.kwok import paths
from steadyci.kwok.clusters import programs
from steadyci.kwok.deployers import command, helm_set, manifest_upgrade, manifests
from steadyci.kwok.deployers.applier import Manifest
from steadyci.kwok.deployers.deployer import Deploy, Deployer
from steadyci.kwok.deployers.helm import Chart
from steadyci.kwok.deployers.helm_install import Helm, Release
from steadyci.kwok.deployers.manifest_upgrade import ManifestUpgrade
from steadyci.kwok.deployers.manifests import Manifests
from steadyci.kwok.deployers.tools import Tools
from steadyci.kwok.paths import OldTree

OLD_VERSION = "Upgrade/old-version"  # It is the object of the doubt that no upgrade was tested.


class DeploySettings(NamedTuple):
    """Each field is the input of the same name, `script` is `run`, and `settings` is `set`."""

    chart: str = ""
    manifests: Sequence[str] = ()
    script: str = ""
    namespace: str = ""
    base_values: Sequence[str] = ()
    settings: Sequence[str] = ()
    before: Sequence[str] = ()
    upgrade_from: str = ""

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
        helm_set.check(self.settings)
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
        named = [name for name in ("helm", "kubectl") if re.search(rf"(?<![\w/.-]){name}\s", self.script)]
        return ["helm"] if self.chart else named if programs.can_install() else []


class Steps:
    """Building one fetches the chart. `old_tree` holds the commit to upgrade from, if that is a ref."""

    def __init__(
        self,
        settings: DeploySettings,
        tools: Tools,
        scratch: str,
        root: str,
        timeout: float,
        old_tree: OldTree | None,
    ) -> None:
        self._settings = settings
        self._tools = tools
        self._scratch = scratch
        self._root = root
        self._timeout = timeout
        self._old_tree = old_tree
        # A script finds the programs that we fetched for it after all of its own.
        fetched = [os.path.dirname(tools.find(name)) for name in settings.programs()]
        self._path = os.pathsep.join([tools.runtime.env.get("PATH", os.defpath), *fetched])
        self._charts: dict[str, Chart] = {}
        self._read: dict[tuple[str, ...], list[Manifest]] = {}
        if settings.chart:
            self._chart(settings.chart)

    def of_case(self, words: Mapping[str, str], values: str) -> tuple[Deploy, Deploy | None]:
        """Return the case's install, and its upgrade if there is one to test.

        `words` fill the placeholders in paths, and are a program's variables.
        """
        settings = self._settings
        variables = {name.upper(): word for name, word in words.items()} | {"PATH": self._path}
        before = [self._first(self._place("before", each, words), variables) for each in settings.before]
        old = self._place("upgrade-from", settings.upgrade_from, words) if self._has_old_place else ""
        if settings.script:
            return Deploy([command.script(settings.script, variables)], before), None
        if settings.chart:
            install, upgrade = self._of_chart(words, values, old, variables)
        else:
            install, upgrade = self._of_manifests(words, old)
        if isinstance(upgrade, str):
            return without_upgrade(Deploy([install], before), upgrade), None
        return Deploy([install], before), upgrade and Deploy([upgrade[1]], before, upgrade[0])

    def _of_chart(
        self, words: Mapping[str, str], values: str, old: str, variables: Mapping[str, str]
    ) -> tuple[Deployer, "_Upgrade"]:
        """The namespace is named after the chart, because some charts refuse the default one."""
        settings, tree, chart = self._settings, self._old_tree, self._chart(self._settings.chart)
        layers = [
            path
            for pattern in settings.base_values
            for path in charts.matches(paths.fill(pattern, words), settings.chart, self._root, "base-values")
        ]
        layers += [chart.values_file(values)] if values else []
        lines = [paths.fill(line, words) for line in settings.settings]
        release = Release(chart.release, settings.namespace or chart.release, layers, lines)
        install, was = self._helm.install(chart, release, variables), release
        if old and not _is_chart(old):
            raise Failed(f"Input upgrade-from is {old!r}, which is no chart. With chart, it must be one.")
        if not (old or tree):
            return install, None
        if tree:
            old = settings.chart if charts.is_remote(settings.chart) else tree.place(settings.chart)
            if not _is_chart(old):
                return install, f"{tree.name} has no chart at {settings.chart}."
            # A values file that the change adds, or that a step made, is all that is known of those values.
            was = release._replace(
                values=[e if os.path.isfile(e := tree.place(each)) else each for each in layers]
            )
        try:
            old_chart = self._chart(old)
        except Failed as fault:
            if not tree:
                raise
            return install, f"The chart of {tree.name} is broken. {fault.message}"
        return install, (
            self._helm.install(old_chart, was, variables),
            self._helm.upgrade(chart, release, variables),
        )

    def _of_manifests(self, words: Mapping[str, str], old: str) -> tuple[Deployer, "_Upgrade"]:
        tree = self._old_tree
        places = [paths.locate(paths.fill(each, words), self._root) for each in self._settings.manifests]
        install = Manifests(self._manifests(places))
        if not (old or tree):
            return install, None
        if not tree:
            was = self._manifests([old])
        elif not (present := [each for each in map(tree.place, places) if os.path.lexists(each)]):
            return install, f"{tree.name} has nothing at {join_some(places)}."
        else:
            try:
                was = self._manifests(present)
            except Failed as fault:
                return (
                    install,
                    f"The manifests of {tree.name} are broken. {str(fault).replace(tree.folder + '/', '')}",
                )
        upgrade = ManifestUpgrade(was, install.objects, self._tools.find("kubectl"))
        return install, (Manifests(list(map(manifest_upgrade.remembered, was))), upgrade)

    def _first(self, place: str, variables: Mapping[str, str]) -> Deployer:
        """Return the step for an item of `before`."""
        if not _is_chart(place):
            return Manifests(self._manifests([place]))
        chart = self._chart(place)
        return self._helm.install(chart, Release(chart.release, chart.release), variables)

    @property
    def _has_old_place(self) -> bool:
        return bool(self._settings.upgrade_from) and not self._settings.old_ref(self._root)

    def _place(self, name: str, pattern: str, words: Mapping[str, str]) -> str:
        place = paths.fill(pattern, words)
        if not (charts.is_remote(place) or os.path.lexists(place := paths.locate(place, self._root))):
            raise Failed(f"Input {name} names {place!r}, which does not exist. Correct the path.")
        return os.path.dirname(place) or "." if os.path.basename(place) == "Chart.yaml" else place

    @functools.cached_property
    def _helm(self) -> Helm:
        return Helm(self._tools, self._timeout)

    def _chart(self, place: str) -> Chart:
        if place not in self._charts:
            self._charts[place] = Chart(place, tempfile.mkdtemp(dir=self._scratch), self._tools)
        return self._charts[place]

    def _manifests(self, places: Sequence[str]) -> list[Manifest]:
        if (key := tuple(places)) not in self._read:
            remote = [each for each in places if charts.is_remote(each)]
            found = manifests.read(
                [e for e in places if e not in remote], Pair("", ""), ".", None, self._tools
            )
            found += (each for address in remote for each in manifests.built(address, self._tools))
            self._read[key] = manifests.in_order(found)
        return self._read[key]


# It is the old version's step with the new one's, or a sentence on why an upgrade cannot be tested.
_Upgrade = tuple[Deployer, Deployer] | str | None


def without_upgrade(install: Deploy, why: str) -> Deploy:
    return install._replace(doubts=[(OLD_VERSION, f"Only an install was tested, and no upgrade. {why}")])


def _is_chart(place: str) -> bool:
    if place.startswith("oci://") or re.search(r"\.t(ar\.)?gz(\?|$)", place):
        return charts.is_remote(place) or os.path.isfile(place)
    return bool(place) and os.path.isfile(os.path.join(place, "Chart.yaml"))
