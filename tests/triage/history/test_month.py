"""A few days of the simulated month. The benchmark plays it all."""

from tests.support.month import GUILTY, Month


def test_no_guilty_change_is_excused(repo):
    reds = Month(repo, seed=2).play(days=6, changes_a_day=6)
    assert {red.truth for red in reds} >= {*GUILTY, "base"} - {"beside the base's"}
    assert [red for red in reds if red.is_guilty and red.is_excused] == []
    inherited = [red for red in reds if red.truth == "base"]
    # An outage ended the base's newest run, so nothing shows yet whether that commit mended it.
    waiting = [red for red in inherited if "this job has no result yet" in red.why]
    assert [red.origin for red in waiting] == ["unknown"] * 2
    assert [red.origin for red in inherited if red not in waiting] == ["base"] * 6
