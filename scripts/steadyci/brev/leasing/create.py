"""Makes the machine of one name, with at most one request that could have made it."""

import re
from enum import Enum, auto

from steadyci.brev.api import BrevApi
from steadyci.brev.leasing.lease import CREATED, REFUSED, REQUESTED, LeaseFile
from steadyci.brev.leasing.removal import LISTING_DELAY
from steadyci.brev.offers import Offer
from steadyci.brev.workspaces import CAPACITY, QUOTA, Workspace, create_body
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Refused, Transient, Unavailable
from steadyci.core.retry import Policy
from steadyci.core.waiting import NotYet, Waiter

_TAKEN = re.compile(r"duplicate workspace|already.?exists", re.IGNORECASE)
_CREDITS = re.compile(r"(?:out of|insufficient|not enough) credit", re.IGNORECASE)
_NO_SUCH_TYPE = re.compile(r"instance type \S+ not found", re.IGNORECASE)
_AFTER_REFUSAL = 30  # For this long, a machine is looked for after a 5xx that gives a reason to refuse it.


class CreateFailure(Enum):
    """What a create that returned no machine means."""

    NOTHING_MADE = auto()
    UNKNOWN = auto()
    NO_CAPACITY = auto()
    NO_CREDITS = auto()
    READ_ONLY = auto()
    REJECTED = auto()


class NoCapacity(Unavailable):
    """Brev refused the offer, and no machine has the lease's name."""


def classify(error: Transient | Refused) -> CreateFailure:
    if _CREDITS.search(error.message):
        return CreateFailure.NO_CREDITS
    if error.status == 429 and CAPACITY.search(error.message):
        return CreateFailure.NO_CAPACITY
    if isinstance(error, Transient):
        # In a 429, or beside the words "rate limit", a quota is one of requests and not of machines.
        quota = QUOTA.search(error.message) and "rate limit" not in error.message.lower()
        if (error.status or 0) >= 500 and (
            quota or CAPACITY.search(error.message) or _NO_SUCH_TYPE.search(error.message)
        ):
            return CreateFailure.NO_CAPACITY
        return CreateFailure.NOTHING_MADE if error.status == 429 or not error.sent else CreateFailure.UNKNOWN
    if error.status < 400 or _TAKEN.search(error.detail):
        return CreateFailure.UNKNOWN
    if CAPACITY.search(error.detail) or QUOTA.search(error.detail):
        return CreateFailure.NO_CAPACITY
    by_status = {401: CreateFailure.READ_ONLY, 402: CreateFailure.NO_CREDITS, 403: CreateFailure.READ_ONLY}
    return by_status.get(error.status, CreateFailure.REJECTED)


class Creator:
    def __init__(self, api: BrevApi, file: LeaseFile, policy: Policy, waiter: Waiter) -> None:
        self._api = api
        self._file = file
        self._policy = policy
        self._waiter = waiter

    def create(self, offer: Offer, disk_gb: int | None, has_alternative: bool) -> None:
        """Leave the machine's id in the lease. Another create needs `NoCapacity` and a new name.

        With `has_alternative`, a machine that does not show after a bare 500 counts as refused.
        """
        made = self._policy.run(lambda: self._send(offer, disk_gb, has_alternative))
        self._file.update(state=CREATED, instance_id=made.id)

    def _send(self, offer: Offer, disk_gb: int | None, has_alternative: bool) -> Workspace:
        """Raises `Transient`, and so is repeated, only when the request certainly made nothing."""
        self._file.update(
            state=REQUESTED,
            requested_at=self._waiter.clock.now(),
            instance_type=offer.instance_type,
            provider=offer.provider,
            ram_gb=offer.ram_gb,
        )
        lease = self._file.lease
        try:
            return self._api.create(lease.org_id, create_body(lease.name.text, offer, disk_gb))
        except (Transient, Refused) as error:
            failure = classify(error)
            said = error.message.rstrip(".")
            if failure is CreateFailure.UNKNOWN and has_alternative and error.status == 500:
                # Brev often refuses with a bare 500. A gateway's 502 or 504 may hide a create in progress.
                watch = max(LISTING_DELAY, self._policy.deadline.seconds / 4)
                return self._unless_made(f"{offer} was not created: {said}.", said, watch)
            if failure is CreateFailure.UNKNOWN:
                return self._adopt(said)
            # After a 5xx the lease stays `requested`, so that a cleanup waits for a machine that shows late.
            certain = (error.status or 0) < 500
            if certain:
                self._file.update(state=REFUSED)
            if failure is CreateFailure.NOTHING_MADE:
                raise
        if failure is not CreateFailure.NO_CAPACITY:
            fix = {
                CreateFailure.NO_CREDITS: "Add credits to the organization in Brev's console",
                CreateFailure.READ_ONLY: "The API key may be read-only: make one with Read & Write access",
                CreateFailure.REJECTED: "Check instance-type and disk-gb",
            }
            raise Failed(f"Brev refused to create {offer}: {said}. {fix[failure]}.")
        return self._unless_made(f"{offer} has no capacity: {said}.", said, 0 if certain else _AFTER_REFUSAL)

    def _unless_made(self, refusal: str, said: str, watch: float) -> Workspace:
        """Raise `NoCapacity` if the name is still absent after `watch` seconds."""
        name, watched = self._file.lease.name, Deadline(self._waiter.clock, watch)

        def look() -> Workspace | None:
            made = self._named()
            if not made and watched.left:
                message = f"{said}. Making sure that {name} does not appear"
                raise NotYet(Dependency.BREV_API, message, retry_after=min(watched.left, _AFTER_REFUSAL))
            return made

        made = self._waiter.until(look, self._policy.deadline)
        if not made:
            raise NoCapacity(Dependency.BREV_CATALOG, refusal)
        self._waiter.warn(f"{said}, but made the machine all the same, so it is not sent again. Using it.")
        return made

    def _named(self) -> Workspace | None:
        lease = self._file.lease
        named = [machine for machine in self._api.workspaces(lease.org_id) if machine.name == lease.name.text]
        return min(named, key=lambda machine: machine.ended, default=None)

    def _adopt(self, said: str) -> Workspace:
        name = self._file.lease.name
        self._waiter.warn(f"{said}. The create may have worked, so it is not sent again; looking for {name}.")

        def look() -> Workspace:
            made = self._named()
            if not made:
                raise NotYet(Dependency.BREV_API, f"Brev does not list {name}")
            return made

        try:
            return self._waiter.until(look, self._policy.deadline, brisk_for=30)
        except Unavailable as error:
            raise Unavailable(
                Dependency.BREV_API,
                f"The create was not confirmed: {said}. {error} If it appears later, a sweep deletes it.",
            ) from None
