"""Joins Brev's machines with GitHub's runs, to find what a sweep deletes."""

from collections.abc import Iterator
from typing import NamedTuple

from steadyci.brev.leasing import names, sweep
from steadyci.brev.leasing.lease import Lease
from steadyci.brev.session import Session
from steadyci.core.errors import Failed, Unavailable
from steadyci.core.retry import Policy
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration
from steadyci.github.session import GitHubAccess, connect


class SweepSearch(NamedTuple):
    """`trouble` is why some runs stayed unknown. It is raised once the machines that are due are gone."""

    due: list[Lease]
    trouble: Failed | Unavailable | None


def search(session: Session, org_id: str, policy: Policy, github: GitHubAccess) -> SweepSearch:
    report, owner = session.report, names.owner(session.runtime.env)
    listed = policy.run(lambda: session.api.workspaces(org_id))
    ours, now = sweep.owned(listed, owner), session.runtime.clock.now()
    report.paragraph(f"Machines in the organization: {len(listed)}. Made for {owner}: {len(ours)}.")
    runs: dict[int, sweep.RunState] = {}
    trouble = None
    try:
        unexpired = {held.name.run for held in ours if not sweep.why_due(held.name, now)}
        for run_id, state in _run_states(sorted(unexpired - {0}), github, session.runtime):
            runs[run_id] = state
    except (Failed, Unavailable) as error:
        trouble = error
    due, kept, rows = [], [], []
    for held in ours:
        name = held.name
        if why := sweep.why_due(name, now, runs.get(name.run)):
            due.append(held)
            rows.append((name, "delete", why))
        else:
            why = _why_kept(name, runs.get(name.run))
            kept.append(name.text)
            rows.append((name, "keep", f"{why}, and it expires in {format_duration(name.expires - now)}"))
    report.output(kept=kept)
    if rows:
        report.table(("Machine", "Decision", "Why"), rows)
    return SweepSearch(due, trouble)


def _why_kept(name: names.MachineName, run: sweep.RunState | None) -> str:
    if not run:
        return "its run is unknown" if name.run else "it has no run"
    return "its keep-on-failure has not passed" if sweep.has_ended(name, run) else "its run goes on"


def _run_states(
    run_ids: list[int], access: GitHubAccess, runtime: Runtime
) -> Iterator[tuple[int, sweep.RunState]]:
    warn = runtime.report.warning
    if not run_ids:
        return
    if not access.token:
        warn("Without a GitHub token only max-age counts. Set GITHUB_TOKEN to check runs too.")
        return
    github = connect(access, runtime)
    for run_id in run_ids:
        if run := github.run(run_id):
            yield run_id, sweep.RunState.of(run)
        else:
            warn(f"GitHub does not show run {run_id}, so its machine stays until its max-age.")
