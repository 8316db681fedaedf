"""Decides which machines a sweep deletes. Pure: the list, the time and the runs are passed in."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from steadyci.brev.leasing import names
from steadyci.brev.leasing.lease import CREATED, Lease
from steadyci.brev.workspaces import Workspace
from steadyci.github.model import Run


class RunState(NamedTuple):
    """A workflow run's latest attempt, with the times when it started and last changed."""

    attempt: int
    completed: bool
    started: float = math.inf
    updated: float = math.inf

    @classmethod
    def of(cls, run: Run) -> "RunState":
        return cls(run.attempt, run.finished, run.started, run.updated)


def owned(listed: Iterable[Workspace], owner: str) -> list[Lease]:
    """Return a lease for each machine whose name bears the owner's seal."""
    leases = []
    for machine in listed:
        name = names.read(machine.name)
        if name and name.belongs_to(owner):
            leases.append(Lease(name, CREATED, instance_id=machine.id))
    return leases


def why_due(name: names.MachineName, now: float, run: RunState | None = None) -> str:
    """Return why a machine is due, or nothing if it may be in use. A run in an unknown state is running."""
    if now >= name.expires:
        return "it is past its max-age"
    if not run or not has_ended(name, run):
        return ""
    if not name.keep:
        return "its run has ended"
    # The machine's own attempt ended no later than the next one started.
    ended = run.started if run.attempt > name.attempt else run.updated
    return "its keep-on-failure has passed" if now >= ended + name.keep else ""


def has_ended(name: names.MachineName, run: RunState) -> bool:
    """Whether the attempt that made the machine is over."""
    return run.attempt > name.attempt or (run.attempt == name.attempt and run.completed)
