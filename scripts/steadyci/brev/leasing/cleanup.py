"""Deletes the machines that are due, and reports what is left."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from steadyci.brev.leasing import lease, sweep_search
from steadyci.brev.leasing.lease import Lease, LeaseFile
from steadyci.brev.leasing.names import MachineName
from steadyci.brev.leasing.removal import MachineRemoval
from steadyci.brev.session import Session
from steadyci.core import signals
from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed, Unavailable
from steadyci.core.report import Report
from steadyci.core.retry import Policy
from steadyci.core.text import join_some
from steadyci.github.session import GitHubAccess


class Targets(NamedTuple):
    """`sweep` holds the access with which a sweep asks GitHub about runs, or is None for no sweep."""

    file: LeaseFile | None
    names: Sequence[MachineName]
    sweep: GitHubAccess | None


def load_lease(path: str, has_names: bool, report: Report) -> LeaseFile | None:
    """Read the lease file, if one was given. A machine's name stands in for a damaged one."""
    try:
        return lease.load(path) if path else None
    except Failed as error:
        if not has_names:
            raise
        report.warning(f"Going by name, as the lease file {error.file} is lost or damaged.")
        return None


@contextmanager
def _undisturbed(report: Report) -> Iterator[None]:
    """Nothing that goes wrong with our terminal or our outputs may leave a machine running."""
    with signals.ignoring_hangup(), report.deferring_write_errors():
        yield


def clean_up(session: Session, targets: Targets, deadline: float, dry_run: bool) -> str:
    """Delete the targets' machines, and return a sentence that says what happened."""
    with _undisturbed(session.report):
        return _clean_up(session, targets, deadline, dry_run)


def _clean_up(session: Session, targets: Targets, deadline: float, dry_run: bool) -> str:
    file = targets.file
    policy = session.policy(deadline)
    leases = _named_leases(targets)
    session.report.keep_visible(*leases)
    kept = None
    if file and file.kept and file.lease.name.expires > session.runtime.clock.now():
        kept = file.lease.name
        del leases[kept.text]
        session.report.output(kept=[kept.text])

    due = {name: held for name, held in leases.items() if held.may_have_machine}
    org_id = file.lease.org_id if file else ""
    swept = sweep_search.SweepSearch(due=[], trouble=None)
    try:
        if org_id and due:
            session.check_org_id(org_id, policy)
        elif targets.sweep or due:
            org_id = session.organization(policy).id
        if targets.sweep:
            swept = sweep_search.search(session, org_id, policy, targets.sweep)
    except Unavailable as error:
        if not due:
            raise
        session.report.output(deleted=[], remaining=list(due))
        raise Unavailable(error.dependency, f"{left_behind(list(due))} {error}") from None
    due.update({held.name.text: held for held in swept.due})

    if dry_run:
        reason = _rehearse(session, org_id, list(due), policy)
    else:
        deleted = remove(session, org_id, list(due.values()), policy.deadline)
        if file and not kept:
            close(session, file)
        reason = _what_happened(list(leases), deleted, kept)
    if swept.trouble:
        raise swept.trouble
    return reason


def _named_leases(targets: Targets) -> dict[str, Lease]:
    """Return them by their machines' names. The lease file knows more of a machine than its name does."""
    leases = {name.text: Lease(name, lease.CREATED) for name in targets.names}
    if targets.file:
        for held in (*targets.file.earlier, targets.file.lease):
            leases[held.name.text] = held
    return leases


def _rehearse(session: Session, org_id: str, due: Sequence[str], policy: Policy) -> str:
    remaining = []
    if due:
        listed = {machine.name for machine in policy.run(lambda: session.api.workspaces(org_id))}
        remaining = [name for name in due if name in listed]
    session.report.output(deleted=[], remaining=remaining)
    return f"Dry run. Would delete: {join_some(remaining)}."


def _what_happened(named: Sequence[str], deleted: Sequence[str], kept: MachineName | None) -> str:
    if kept:
        return f"Kept {kept} after a failure. To delete it now: {lease.cleanup_command([kept])}."
    if deleted:
        return f"Deleted {join_some(deleted)}."
    return f"Already gone: {join_some(named)}." if named else "No machine is due."


def remove(
    session: Session, org_id: str, leases: Sequence[Lease], deadline: Deadline, before: Sequence[str] = ()
) -> list[str]:
    """Return the names deleted, after those that were deleted `before`.

    A cancel leaves the output `deleted` unset, which starts the root action's last step.
    """
    report = session.report
    with _undisturbed(report):
        removal = MachineRemoval(session.api, org_id, leases, session.waiter)
        try:
            if leases:
                with session.timeline.phase("Cleanup"):
                    removal.run(deadline)
        except (Failed, Unavailable) as error:
            report.output(deleted=[*before, *removal.deleted], remaining=removal.remaining)
            message = f"{left_behind(removal.remaining)} {error}"
            if isinstance(error, Unavailable):
                raise Unavailable(error.dependency, message) from None
            raise Failed(message) from None
        except KeyboardInterrupt:
            report.warning(left_behind(removal.remaining))
            raise
        report.output(deleted=[*before, *removal.deleted], remaining=removal.remaining)
        return [*before, *removal.deleted]


def close(session: Session, file: LeaseFile) -> None:
    file.earlier = [held._replace(state=lease.CLOSED) for held in file.earlier]
    try:
        file.update(state=lease.CLOSED)
    except Failed as error:
        session.report.warning(f"No machine is left, but its lease could not be closed. {error}")


def left_behind(remaining: Sequence[str]) -> str:
    return f"{join_some(remaining)} may still be running. To delete: {lease.cleanup_command(remaining[:10])}."
