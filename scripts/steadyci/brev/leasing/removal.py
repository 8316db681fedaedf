"""Deletes machines, and waits until they are seen gone."""

import contextlib
from collections import Counter
from collections.abc import Iterable

from steadyci.brev.api import BrevApi
from steadyci.brev.leasing.lease import REQUESTED, Lease
from steadyci.brev.workspaces import Workspace
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Refused, SteadyError, Transient, Unavailable
from steadyci.core.text import join_some
from steadyci.core.waiting import NotYet, Waiter

LISTING_DELAY = 120  # How long after an unanswered create its machine may still turn up in the list.
_MOST_FAILED_DELETES = 2  # A deletion that has fallen back to STOPPED twice goes on doing so.
_CANCEL_TIMEOUT = 2  # A cancelled step has 7.5 s, and 2.5 s more after the second signal.


class MachineRemoval:
    """`remaining` and `deleted` are true at every moment, so they can be reported after any error.

    A name that Brev never showed ends up in neither.
    """

    def __init__(self, api: BrevApi, org_id: str, leases: Iterable[Lease], waiter: Waiter) -> None:
        self._api = api
        self._org_id = org_id
        self._waiter = waiter
        self._leases = {lease.name.text: lease for lease in leases}
        self._ids = {lease.instance_id: name for name, lease in self._leases.items() if lease.instance_id}
        self._seen: set[str] = set()
        self._misses: Counter[str] = Counter()
        self._deleting: set[str] = set()
        self._failed_deletes: Counter[str] = Counter()
        self.remaining = list(self._leases)

    @property
    def deleted(self) -> list[str]:
        return [name for name in self._leases if name in self._seen and name not in self.remaining]

    def run(self, deadline: Deadline) -> None:
        try:
            for instance_id in self._ids:  # These go before any look-up, because a cancel leaves little time.
                try:
                    self._delete(instance_id)
                except (Transient, Refused) as error:
                    if error.status == 429:
                        break
            self._waiter.until(self._round, deadline, brisk_for=15)
        except KeyboardInterrupt:
            if left := [instance_id for instance_id, name in self._ids.items() if name in self.remaining]:
                with contextlib.suppress(SteadyError):
                    self._api.delete(left[0], _CANCEL_TIMEOUT)
            raise

    def _delete(self, instance_id: str) -> None:
        self._api.delete(instance_id)
        self._seen.add(self._ids[instance_id])

    def _round(self) -> None:
        """Delete what still runs, and look again: Brev may have dropped a delete, or be done at once."""
        errors = []
        running = [
            machine
            for machine in self._look()
            if machine.status != "DELETING" and not self._is_stuck(machine.name)
        ]
        for machine in running:
            try:
                self._delete(machine.id)
            except (Transient, Refused) as error:  # One machine's trouble must not spare the next.
                errors.append(error)
                if error.status == 429:  # The rest would only use up more of the rate limit.
                    raise
        if running:
            self._look()
        if not self.remaining:
            return
        if all(map(self._is_stuck, self.remaining)):
            raise Unavailable(
                Dependency.BREV_API,
                f"Brev accepted each delete of {join_some(self.remaining)}, and then left it STOPPED. "
                "Remove it in Brev's console, or ask Brev to.",
            )
        for failure in errors:
            if isinstance(failure, Refused) and failure.status in (401, 403):
                raise Failed(f"Brev refused the delete: {failure} Use an API key with Read & Write access.")
        if errors:
            first = errors[0]
            raise first if isinstance(first, Transient) else Transient(Dependency.BREV_API, str(first))
        unseen = not self._seen.intersection(self.remaining)
        what = "may still appear after an unanswered create" if unseen else "is not gone yet"
        raise NotYet(Dependency.BREV_API, f"{join_some(self.remaining)} {what}")

    def _is_stuck(self, name: str) -> bool:
        return self._failed_deletes[name] >= _MOST_FAILED_DELETES

    def _look(self) -> list[Workspace]:
        """Gone means absent twice in a row, so that one wrong reply cannot end the watch."""
        there = self._present()
        if set(self.remaining) - {machine.name for machine in there}:
            there += self._present()
        names = {machine.name for machine in there}
        self._seen |= names
        self._failed_deletes.update(
            {machine.name for machine in there if machine.status == "STOPPED"} & self._deleting
        )
        self._deleting = {machine.name for machine in there if machine.status == "DELETING"}
        self.remaining = [name for name in self.remaining if name in names or self._may_appear(name)]
        return list({machine.id: machine for machine in there}.values())

    def _present(self) -> list[Workspace]:
        """The list can lag, and a proxy can answer 404 for an id, so a machine counts if either shows it."""
        listed = [machine for machine in self._api.workspaces(self._org_id) if machine.name in self.remaining]
        self._ids.update({machine.id: machine.name for machine in listed})
        shown = {machine.id for machine in listed}
        for instance_id, name in self._ids.items():
            if instance_id in shown:
                self._misses[instance_id] = 0
            # An id that was missed twice is not asked for again, or a rate limit could end every round.
            elif name in self.remaining and self._misses[instance_id] < 2:
                found = self._api.workspace(instance_id)
                if found:
                    self._misses[instance_id] = 0
                    listed.append(found._replace(id=instance_id, name=name))
                else:
                    self._misses[instance_id] += 1
        return [machine for machine in listed if machine.status != "DELETED"]

    def _may_appear(self, name: str) -> bool:
        lease = self._leases[name]
        recent = abs(self._waiter.clock.now() - lease.requested_at) < LISTING_DELAY
        return lease.state == REQUESTED and recent and name not in self._seen
