"""A Brev machine as a `Host`: waits until it is set up, and notices when it is gone."""

import contextlib

from steadyci.brev.api import BrevApi
from steadyci.brev.leasing import oom_advice
from steadyci.brev.leasing.lease import Lease
from steadyci.brev.leasing.removal import LISTING_DELAY
from steadyci.brev.offers import Offer
from steadyci.brev.session import Session
from steadyci.brev.workspaces import Workspace
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, SteadyError, Transient, Unavailable
from steadyci.core.text import format_duration
from steadyci.core.waiting import NotYet, Waiter
from steadyci.gpu.health import DRIVER_WAIT
from steadyci.remote.host import Host
from steadyci.remote.ssh import Ssh

_SILENT_SETUP = 300  # Brev never reports on the setup of some machines.
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 6, 18  # A start takes minutes, and Brev limits the rate of requests.


class FailedForCapacity(Unavailable):
    """Brev accepted the create, and the provider then had no hardware for the machine."""


class BrevMachine(Host):
    def __init__(self, api: BrevApi, lease: Lease, ssh: Ssh, waiter: Waiter) -> None:
        super().__init__(lease.name.text, ssh, waiter)
        self._api = api
        self.lease = lease
        self.is_set_up = False

    @classmethod
    def connect(cls, session: Session, lease: Lease, cli_path: str) -> "BrevMachine":
        """Return the lease's machine. No connection is made yet."""
        session.report.keep_visible(lease.name.text)
        return cls(session.api, lease, session.open_ssh(lease.name.text, cli_path), session.waiter)

    def __str__(self) -> str:
        return "@".join(filter(None, [self.lease.instance_type, self.lease.provider])) or self.name

    def time_left(self) -> float:
        return self.lease.name.expires - self.waiter.clock.now()

    def poll_interval(self) -> float:
        age = self.waiter.clock.now() - self.lease.requested_at
        return min(max(2 * age, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def memory_advice(self) -> str:
        return oom_advice.advice(self.lease, self._catalog())

    def should_have_gpus(self) -> bool | None:
        offer = self._offer()
        return offer.has_nvidia_gpu if offer else None

    def price_per_hour(self) -> float | None:
        offer = self._offer()
        return offer.price_per_hour if offer else None

    def _offer(self) -> Offer | None:
        """A machine that was found by its name has a type but no provider."""
        for offer in self._catalog():
            if offer.instance_type == self.lease.instance_type and self.lease.provider in (
                "",
                offer.provider,
            ):
                return offer
        return None

    def _catalog(self) -> list[Offer]:
        """Try once. Nothing that asks is worth a wait, so an outage gives no offers."""
        with contextlib.suppress(SteadyError):
            return self._api.offers(self.lease.org_id)
        return []

    def wait_until_set_up(self, deadline: Deadline) -> None:
        """Wait until Brev says that the machine runs, is set up and, if it `checks_gpus`, is healthy."""
        clock, name = self.waiter.clock, self.lease.name
        limits = {"listed": Deadline(clock, LISTING_DELAY)}

        def within(what: str, seconds: float) -> bool:
            """Whether less than `seconds` have passed since this was first asked about `what`."""
            return limits.setdefault(what, Deadline(clock, seconds)).left > 0

        def not_yet(message: str) -> NotYet:
            return NotYet(Dependency.MACHINE, message, retry_after=self.poll_interval())

        def look() -> Workspace:
            found, self.is_set_up = self._find(), False
            if not found and limits["listed"].left:
                raise not_yet(f"Brev does not list {name}")
            if found and found.lacked_capacity:
                raise FailedForCapacity(
                    Dependency.BREV_CATALOG, f"{self} has no capacity: {name} is {found.condition}."
                )
            if not found or found.ended or found.build == "CREATE_FAILED":
                state = found.condition if found else "gone"
                raise Unavailable(Dependency.MACHINE, f"{name} failed to set up: it is {state}.")
            starting = found.status not in ("RUNNING", "UNHEALTHY") or found.build in ("PENDING", "BUILDING")
            if starting or (found.build != "COMPLETED" and within("setup", _SILENT_SETUP)):
                raise not_yet(f"{name} is {found.condition}")
            self.is_set_up = True
            # Brev's health check includes the GPU's driver, which a new machine may not have loaded yet.
            unhealthy = self.checks_gpus and "UNHEALTHY" in (found.status, found.health)
            if unhealthy and within("health", DRIVER_WAIT):
                raise not_yet(f"Brev calls {name} UNHEALTHY")
            if unhealthy:
                waited = format_duration(DRIVER_WAIT)
                raise Unavailable(Dependency.MACHINE, f"Brev still calls {name} UNHEALTHY after {waited}.")
            return found

        ready = self.waiter.until(look, deadline)
        if ready.build != "COMPLETED":
            self.waiter.warn(f"Brev does not say whether {name} is set up.")
        if self.checks_gpus and ready.health != "HEALTHY":
            self.waiter.warn(f"Brev does not say whether {name} is healthy.")

    def _find(self) -> Workspace | None:
        wanted = self.lease.instance_id
        if shown := self._api.workspace(wanted):
            return shown
        listed = self._api.workspaces(self.lease.org_id)
        return next((machine for machine in listed if machine.id == wanted), None)

    def check_alive(self) -> None:
        try:
            found = self._find()
        except Transient:
            return  # The outage that took SSH often takes the API too, and says nothing of the machine.
        if not found or found.ended:
            state = found.condition if found else "gone"
            raise Unavailable(Dependency.MACHINE, f"The machine {self.lease.name} is {state}.") from None
