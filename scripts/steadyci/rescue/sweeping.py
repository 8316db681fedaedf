"""Deletes the Brev machines that ended runs left behind. The rescue holds the key, and comes every hour."""

import functools

from steadyci.brev.api import BrevApi
from steadyci.brev.leasing import quick_sweep
from steadyci.brev.leasing.sweep import RunState
from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed, SteadyError, Transient
from steadyci.core.runtime import Runtime
from steadyci.github.api import GitHubApi

_INTERVAL = 600  # A job that stays holds up the scheduled ones, so it sweeps again this often.
_SHARE_OF_BUDGET = 4  # A sweep gets one in this many of a scan's requests.


class Sweeper:
    """Trouble with a sweep is only a warning, so that it never keeps a run from being re-run."""

    def __init__(self, runtime: Runtime, dry_run: bool) -> None:
        self._runtime = runtime
        self._dry_run = dry_run
        self._next = Deadline(runtime.clock, 0)
        self._warn = functools.cache(runtime.report.warning)  # Each is said once, however long the job stays.

    def sweep_if_due(self, brev: BrevApi, github: GitHubApi) -> None:
        if self._next.left:
            return
        self._next = Deadline(self._runtime.clock, _INTERVAL)
        try:
            organizations = brev.organizations()
        except (Failed, Transient) as error:
            self._warn(f"Could not look for machines that were left behind: {error}")
            return

        limit, is_reachable = int(github.budget.limit), True

        @functools.cache
        def run_state(run_id: int) -> RunState | None:
            nonlocal is_reachable
            try:
                run = github.run(run_id) if is_reachable else None
            except SteadyError:  # The scan that follows meets the same trouble, and reports it.
                run, is_reachable = None, False
            return RunState.of(run) if run else None

        with github.budget.holding(limit - limit // _SHARE_OF_BUDGET):
            for org in organizations:
                quick_sweep.run(brev, org.id, run_state, self._runtime, self._warn, dry_run=self._dry_run)
