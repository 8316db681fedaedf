"""Reads a chart, tries its variants, and returns all that was found, before anyone is blamed."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.kwok.charts import examples, idle_values, reading, seeds, source
from steadyci.kwok.charts.faults import Flaw
from steadyci.kwok.charts.idle_values import IdleValue
from steadyci.kwok.charts.making.solver import Solver
from steadyci.kwok.charts.making.targets import Planner
from steadyci.kwok.charts.reading import ReadChart
from steadyci.kwok.charts.subject import ChartUnderTest, Rig
from steadyci.kwok.charts.templates.syntax import Block
from steadyci.kwok.charts.trying.bench import Bench
from steadyci.kwok.charts.trying.entered import BlockFinder
from steadyci.kwok.charts.trying.explorer import Explorer
from steadyci.kwok.charts.trying.helm_runs import BoundReached
from steadyci.kwok.charts.trying.served import ServedKinds
from steadyci.kwok.charts.trying.survey import ChartSurvey
from steadyci.kwok.charts.trying.suspects import ChartFault, Suspects
from steadyci.kwok.charts.variant import Seed
from steadyci.kwok.deploy.helm.install import Release
from steadyci.kwok.kube.objects import Kind, Object

MOST_RUNS = 800
_RUNS_TO_COUNT = 40  # After a bound, these tell which blocks had been entered by then.


class Examination(NamedTuple):
    """`bound` names the one that was reached, if any. The server could not judge the `unchecked` kinds."""

    chart: ReadChart
    cases: Sequence[Seed]
    faults: Sequence[ChartFault]
    idle_values: Sequence[IdleValue]
    entered: set[Block]
    has_rendered: bool
    unchecked: Sequence[str]
    bound: str
    cluster_flags: Sequence[str]  # With these, `helm template` gives the answers that our cluster did.


def examine(subject: ChartUnderTest, rig: Rig) -> Examination:
    """Raise `Failed` or `UnreadableTemplate` if the chart cannot be read, or the cluster refuses us."""
    files = source.load(subject.chart)
    defaults = files.defaults
    cases = case_seeds(defaults, subject.releases)
    chart = reading.read(files, defaults, [seed.given for seed in cases])
    plain = next((seed for seed in cases if not seed.given), Seed(defaults))
    all_seeds = [plain, *(seed for seed in cases if seed is not plain)]
    all_seeds += examples.find(subject.place, chart, cases)
    for seed in all_seeds:
        release = subject.releases[0]._replace(values=seed.files, settings=seed.settings)
        rig.tools.runtime.report.hide_all(release.passwords())

    with rig.serving(subject.chart, is_installed=subject.is_installed) as served:
        settings = rig.settings(subject.releases[0], served)
        runs, report = rig.runs, rig.tools.runtime.report
        blocks = [branch.block for branch in chart.usage.branches]
        planner = _planner(chart, served)
        bench = Bench(subject.chart.path, chart.usage.apis, settings, runs, served, report)
        explorer = Explorer(bench, Suspects(bench, planner))
        finder = BlockFinder(files, blocks, served.apis, settings, runs, rig.scratch)
        survey = ChartSurvey(planner, explorer, finder, blocks)
        bound = ""
        try:
            runs.allow(MOST_RUNS)
            survey.run(all_seeds)
        except BoundReached as reached:
            bound = str(reached)
            runs.allow(_RUNS_TO_COUNT)
            with contextlib.suppress(BoundReached):
                survey.count_blocks()

    return Examination(
        chart=chart,
        cases=cases,
        faults=_not_left_to_cases([*explorer.found, *explorer.untraced]),
        idle_values=idle_values.find(chart, cases),
        entered=survey.entered,
        has_rendered=bool(survey.starts),
        unchecked=sorted(bench.documents.unchecked),
        bound=bound,
        cluster_flags=_cluster_flags(chart, settings.kube_version, served),
    )


def case_seeds(defaults: Object, releases: Sequence[Release]) -> list[Seed]:
    found = []
    for release in releases:
        with contextlib.suppress(Failed):  # Its case says what is wrong with the file.
            found.append(seeds.of_case(defaults, release.values, release.settings))
    return found


def _planner(chart: ReadChart, served: ServedKinds) -> Planner:
    asked = {api: Kind("/".join(api.split("/")[:2]), "") for api in chart.usage.apis}
    operators_apis = {api for api, kind in asked.items() if not served.is_built_in(kind)}
    solver = Solver(chart.usage, chart.schema, chart.defaults, served.apis, operators_apis)
    return Planner(chart.usage, chart.schema, solver, chart.source.others_keys)


def _cluster_flags(chart: ReadChart, version: str, served: ServedKinds) -> list[str]:
    flags = [f"--api-versions={api}" for api in sorted(served.apis.intersection(chart.usage.apis))]
    if any("KubeVersion" in text for text in chart.source.templates.values()):
        flags.append(f"--kube-version={version}")
    return flags


def _not_left_to_cases(found: Sequence[ChartFault]) -> list[ChartFault]:
    """A case reports what its own values show. Of faults that several seeds show, the first stands."""
    of_cases = {item.fault for item in found if _is_met_by_case(item)}
    kept: dict[object, ChartFault] = {}
    for item in found:
        if item.fault not in of_cases:
            kept.setdefault((item.fault, tuple(change.path for change in item.variant.changes)), item)
    return list(kept.values())


def _is_met_by_case(found: ChartFault) -> bool:
    """An install leaves out most hooks, and cannot check a kind that has no definition."""
    if not found.variant.seed.is_of_case or found.variant.changes:
        return False
    return not (found.fault.is_in_later_hook or found.fault.flaw is Flaw.POD_TEMPLATE)
