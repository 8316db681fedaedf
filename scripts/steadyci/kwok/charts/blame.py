"""Asks the base whether it has what was found, so that a change is blamed only for what it brought."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, Unavailable
from steadyci.kwok import chart as charts
from steadyci.kwok import chart_metadata
from steadyci.kwok.charts import examination, idle_values, reading, source
from steadyci.kwok.charts.examination import Examination
from steadyci.kwok.charts.faults import REFUSALS, RenderFault
from steadyci.kwok.charts.idle_values import IdleValue
from steadyci.kwok.charts.reading import ReadChart
from steadyci.kwok.charts.subject import ChartUnderTest, Rig
from steadyci.kwok.charts.templates.expressions import UnreadableTemplate
from steadyci.kwok.charts.trying.bench import Bench
from steadyci.kwok.charts.trying.helm_runs import BoundReached
from steadyci.kwok.charts.trying.suspects import ChartFault
from steadyci.kwok.charts.variant import Variant
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.paths import NoBase, OldTree

Found = ChartFault | IdleValue


class Blame(NamedTuple):
    """Of the `undecided`, the base cannot tell. `why` continues "because"."""

    brought: Sequence[Found] = ()
    inherited: Sequence[Found] = ()
    undecided: Sequence[Found] = ()
    why: str = "the base's chart does not render with those values"


def assign(found: Examination, subject: ChartUnderTest, base: OldTree, rig: Rig) -> Blame:
    """Raise `NoBase` if the base has no such chart, or one that cannot be read."""
    try:
        old_chart = _chart_in(base, subject, rig)
        old_files = source.load(old_chart)
        # A value that the change adds to a values file is one that it brought.
        old_releases = [
            release._replace(values=_earlier_files(release.values, base)) for release in subject.releases
        ]
        old_cases = examination.case_seeds(old_files.defaults, old_releases)
        old = reading.read(old_files, old_files.defaults, [seed.given for seed in old_cases])
    except (Failed, UnreadableTemplate):
        raise NoBase("the base's chart is broken") from None
    except Unavailable:
        raise NoBase("the dependencies of the base's chart could not be fetched") from None

    was_idle = {(idle.trouble, idle.path) for idle in idle_values.find(old, old_cases)}
    in_base: list[tuple[Found, bool | None]] = []
    if found.faults:
        in_base += zip(found.faults, _faults_in_base(found.faults, old_chart, old, subject, rig), strict=True)
    in_base += [(idle, (idle.trouble, idle.path) in was_idle) for idle in found.idle_values]
    return Blame(
        brought=[item for item, has_it in in_base if has_it is False],
        inherited=[item for item, has_it in in_base if has_it],
        undecided=[item for item, has_it in in_base if has_it is None],
    )


def _chart_in(base: OldTree, subject: ChartUnderTest, rig: Rig) -> Chart:
    place = "" if charts.is_remote(subject.place) else base.place(subject.place)
    if not (place and charts.is_chart(place)):
        raise NoBase(f"the base has no chart at {subject.place}")
    if os.path.isdir(place):
        _lend_dependencies(subject.chart.path, place)
    return Chart(place, tempfile.mkdtemp(dir=rig.scratch), rig.tools)


def _lend_dependencies(new: str, old: str) -> None:
    """Where the two ask for the same ones, they are not fetched again, and so cannot differ."""
    wanted = [chart_metadata.metadata(chart).data.get("dependencies") for chart in (new, old)]
    is_local = any(dependency.local_folder(old) for dependency in chart_metadata.dependencies(old))
    theirs, ours = os.path.join(old, "charts"), os.path.join(new, "charts")
    are_the_same = wanted[0] and wanted[0] == wanted[1] and not is_local
    if are_the_same and os.path.isdir(ours) and not os.path.lexists(theirs):
        shutil.copytree(ours, theirs)


def _earlier_files(paths: Sequence[str], base: OldTree) -> list[str]:
    """A file that git does not track, such as one that a step made, serves both versions."""
    found = []
    for path in paths:
        if not base.is_added(path):
            place = base.earlier_place(path)
            found.append(place if os.path.isfile(place) else path)
    return found


def _faults_in_base(
    faults: Sequence[ChartFault],
    old_chart: Chart,
    old: ReadChart,
    subject: ChartUnderTest,
    rig: Rig,
) -> list[bool | None]:
    """Its schema is left out, since a key that the change adds would hide all that the base has."""
    answers: list[bool | None] = []
    with rig.serving(old_chart) as served, contextlib.suppress(BoundReached):
        settings = rig.settings(subject.releases[0], served)
        copy = old.source.write(rig.scratch, {})
        bench = Bench(copy, old.usage.apis, settings, rig.runs, served, rig.tools.runtime.report)
        rig.runs.allow(examination.MOST_RUNS)
        list(bench.outcomes([found.variant for found in faults]))
        for found in faults:
            answers.append(_has_fault(bench, found))
    return answers + [None] * (len(faults) - len(answers))


def _has_fault(bench: Bench, found: ChartFault) -> bool | None:
    """Return None if something else stops the base before it could show the fault."""
    outcome = bench.outcome(found.variant)
    if any(_is_same(fault, found.fault) for fault in outcome.faults):
        return True
    if outcome.has_objects:
        return False
    # To let through what the base turned down is to bring it.
    refuses_our_values = outcome.faults[0].flaw in REFUSALS and found.variant.changes
    return False if refuses_our_values and bench.outcome(Variant(found.variant.seed)).has_objects else None


def _is_same(old: RenderFault, new: RenderFault) -> bool:
    """A template may have been renamed, or split."""
    return (old.flaw, old.place) == (new.flaw, new.place)
