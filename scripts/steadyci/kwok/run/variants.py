"""Tests a chart's variants once, after its cases and on their cluster."""

import contextlib
import functools
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.kwok import chart as charts
from steadyci.kwok.assumed import CLIENT_SIDE_APPLY
from steadyci.kwok.charts import outcome
from steadyci.kwok.charts.outcome import VariantsOutcome
from steadyci.kwok.charts.subject import ChartUnderTest, Rig
from steadyci.kwok.charts.trying.helm_runs import HelmRuns
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy import definitions
from steadyci.kwok.deploy.helm.install import Release
from steadyci.kwok.deploy.steps import Steps
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.paths import OldTree
from steadyci.kwok.run import old_tree
from steadyci.kwok.run.old_tree import Base
from steadyci.kwok.selection.cases import Case, CaseSettings


class VariantsRun(NamedTuple):
    """`setup` is that of the last case, whose cloud's rules the control plane already has."""

    settings: CaseSettings
    cases: Sequence[Case]
    setup: CaseSetup
    steps: Steps
    cluster: Cluster
    tools: Tools
    scratch: str

    def test(self, base: Base, *, follows_install: bool) -> VariantsOutcome:
        """`follows_install` says that the last case installed the chart, and upgraded nothing."""
        expected = self.setup.expected
        is_server_side = self.steps.helm.has_server_side and not expected.assumed.has(CLIENT_SIDE_APPLY)
        releases = self._releases()
        is_installed = follows_install and self._can_stay(releases[0])
        subject = ChartUnderTest(self.settings.chart.chart, self.steps.chart, releases, is_installed)

        @functools.cache
        def find_base() -> OldTree:
            tree = base.if_readable()
            old_tree.lend_generated_files(tree, subject.place, self.tools.runtime.env)
            return tree

        runs = HelmRuns(self.tools, self.cluster.settings.timeout, self.cluster.keep_alive)
        with contextlib.closing(runs):
            rig = Rig(
                tools=self.tools,
                runs=runs,
                scratch=self.scratch,
                cluster=self.cluster,
                use_cluster=lambda: self.cluster.use([], "chart", self.setup.cloud),
                installed_before=self._installed_before(),
                expected=expected,
                is_server_side=is_server_side,
            )
            found = outcome.test(subject, rig, find_base, is_change=base.is_of_change)
            return found._replace(helm_runs=runs.count)

    def _can_stay(self, release: Release) -> bool:
        """To delete large definitions and create them again takes a second. The dry runs must not meet it."""
        cluster = self.cluster
        is_out_of_the_way = cluster.private and release.namespace != cluster.access.namespace
        return is_out_of_the_way and not definitions.has_assumed(cluster.api)

    def _releases(self) -> list[Release]:
        """Return the distinct ones. A job that tests only some values files still starts from them all."""
        chart, root = self.settings.chart, self.settings.catalogue.root
        found: list[Release] = []
        for words in {case.subject.name: case.words for case in self.cases}.values():
            with contextlib.suppress(Failed):  # Its case has said which file is missing.
                for path in charts.values_files(chart.chart, chart.values, root, words).values():
                    if (release := self.steps.release(words, path)) not in found:
                        found.append(release)
        name = self.steps.chart.release
        return found or [Release(name, name)]

    def _installed_before(self) -> list[Object]:
        try:
            return [manifest.body for manifest in self.steps.objects_before(self.cases[0].words)]
        except Failed:  # Its case has said why.
            return []
