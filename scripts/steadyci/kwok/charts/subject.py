"""The chart whose variants are tested, and what they are tested with."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from steadyci.kwok.charts.trying.bench import RenderSettings
from steadyci.kwok.charts.trying.helm_runs import HelmRuns
from steadyci.kwok.charts.trying.served import ServedKinds
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy.helm.install import Release
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.model import Expected


class ChartUnderTest(NamedTuple):
    """`place` is the input `chart`. `releases` has the values of each case, and there is at least one.

    It `is_installed` if the last case has left it in the cluster, with only real definitions.
    """

    place: str
    chart: Chart
    releases: Sequence[Release]
    is_installed: bool


class Rig(NamedTuple):
    """`use_cluster` readies `cluster` as for a case. `installed_before` is what the input `before` holds."""

    tools: Tools
    runs: HelmRuns
    scratch: str
    cluster: Cluster
    use_cluster: Callable[[], AbstractContextManager[None]]
    installed_before: Sequence[Object]
    expected: Expected
    is_server_side: bool

    @contextlib.contextmanager
    def serving(self, chart: Chart, *, is_installed: bool = False) -> Iterator[ServedKinds]:
        """Give a cluster that has this chart's definitions, and not those of its other version."""
        with contextlib.nullcontext() if is_installed else self.use_cluster():
            served = ServedKinds(self.cluster)
            served.define([*self.installed_before, *(manifest.body for manifest in chart.all_definitions)])
            yield served

    def settings(self, release: Release, served: ServedKinds) -> RenderSettings:
        bare = Release(release.name, release.namespace)
        return RenderSettings(bare, served.version, self.expected, self.is_server_side)
