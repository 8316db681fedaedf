"""A few days of the simulated month with `open-issue`, and what it bills. The benchmarks play it all."""

import pytest

from tests.support import fleet_days
from tests.support.issue_month import MISHAPS, IssueMonth
from tests.support.layouts import Nightly, SameWorkflow
from tests.support.origins import job_with
from tests.support.runners import HOUR, MINUTE, simulated_repo


@pytest.mark.parametrize("layout", [SameWorkflow, Nightly])
def test_each_break_gets_its_issue_at_once_whatever_happens_to_the_scans(repo, layout):
    month = IssueMonth(repo, 2, layout)
    month.land("The first change")
    month.night()
    while not month.broken:
        month.break_base()
    for plot in [month.change, month.release_dependency, month.change, month.fix_base, month.revert] * 2:
        plot()
        month.night()
    assert month.wrong == []
    assert month.tally["breaks"] >= 3
    assert month.tally["passes"] >= 3
    assert all(month.tally[mishap] for mishap in MISHAPS)


@pytest.mark.parametrize("explain", [False, True])
def test_the_workflow_opens_it_at_once_and_closes_it_within_the_hour_with_one_more_job(tmp_path, explain):
    def play(open_issue):
        with simulated_repo(tmp_path / str(open_issue)) as repo:
            player, start = fleet_days.watch_player(repo, HOUR, "rescue.yml"), repo.clock.now()
            player.give({"explain": explain, "open-issue": open_issue})
            on_main = {"workflow": "gpu.yml", "event": "push", "branch": "main"}
            for minute, spec in (
                (5, job_with()),
                (20, job_with("test_a")),
                (40, job_with()),
                (70, job_with()),
            ):
                player.at(start + minute * MINUTE, lambda spec=spec: repo.github.add_run(spec, **on_main))
            player.play(start + 3 * HOUR)
            times = [
                ((issue.created - start) // MINUTE, (issue.closed - start) // MINUTE)
                for issue in repo.github.labelled("steadyci-broken")
            ]
            return times, player.billed

    (none, without), (issues, with_them) = play(False), play(True)
    assert (none, issues) == ([], [(21, 60)])
    assert with_them == without + 1
