"""A few days of the simulated month in each layout. The benchmark plays it all."""

import pytest

from tests.support.layouts import LAYOUTS
from tests.support.month import GUILTY, Month


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_no_guilty_change_is_cleared_and_an_unknown_outage_needs_no_human(repo, layout):
    month = Month(repo, 2, layout)
    month.land("The first change")
    month.layout.night(*month.jobs()[0])
    while not month.broken:
        month.break_base()
    for plot in [month.change, month.change, month.fix_base, *month.guilty_plots()]:
        plot()
    month.outage_left, month.struck = 4, [[]]
    for plot in [*[month.strike] * 4, *[month.change] * 3]:
        plot()
        month.rescue()
    month.survey()
    assert {red.truth for red in month.reds} >= set(GUILTY) - {"new", "beside the base's"}
    assert [red for red in month.reds if red.is_guilty and (red.is_cleared or red.is_cleared_later)] == []
    assert "base" in {red.origin for red in month.reds if red.truth == "base"}
    assert month.widely_struck() == [True] * 4
    assert month.guilty_reruns() == []
