"""One lease, from its name to its deletion: all of `brev-provision`, and both ends of `brev-run`."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from steadyci.brev import preflight
from steadyci.brev.api import Organization
from steadyci.brev.catalog import Selection, Wanted
from steadyci.brev.leasing import candidates, cleanup, keeping, lease, names, quick_sweep, sweep
from steadyci.brev.leasing.candidates import CreateOutcome
from steadyci.brev.leasing.create import Creator, NoCapacity
from steadyci.brev.leasing.machine import BrevMachine, FailedForCapacity
from steadyci.brev.leasing.removal import MachineRemoval
from steadyci.brev.offers import Offer
from steadyci.brev.session import CliSource, Session
from steadyci.core import files
from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Transient, Unavailable
from steadyci.core.retry import Policy
from steadyci.core.text import format_duration, join_some
from steadyci.gpu import health


class RentalSettings(NamedTuple):
    """Times are in seconds. An empty `lease_file` means a new private one."""

    wanted: Wanted
    cli: CliSource
    name_prefix: str
    lease_file: str
    max_age: float
    deadline: float
    cleanup_deadline: float
    max_machines: int
    keep: float
    check_gpus: bool


class _Charge(NamedTuple):
    """What one machine cost. `dollars` is None if Brev lists no price."""

    dollars: float | None
    seconds: float


def check_max_age(max_age: float, deadline: float, timeout: float = 0) -> None:
    """Refuse a lease that could expire before the machine is ready and a script of `timeout` has run."""
    if max_age <= deadline + timeout:
        plus = f" and timeout ({format_duration(timeout)}) together" if timeout else ""
        raise Failed(
            f"Input max-age ({format_duration(max_age)}) must outlast deadline ({format_duration(deadline)})"
            f"{plus}, or a sweep could delete the machine while it is in use. Raise it, or lower those."
        )


class Rental:
    """Building one checks the last inputs and writes the lease. From then on, `release` is always safe."""

    def __init__(self, session: Session, settings: RentalSettings) -> None:
        env, _, report = session.runtime
        self._session = session
        self._settings = settings
        self._fetch_cli = session.prepare_cli(settings.cli)
        self.offer: Offer | None = None
        self._replaced: list[str] = []
        self._charges: list[_Charge] = []  # There is one for each of those.
        name = self._new_name()
        path = settings.lease_file or os.path.join(files.private_folder(env), "leases", f"{name}.json")
        self.file = lease.begin(os.path.abspath(path), name)
        report.keep_visible(name.text, self.file.path)
        report.output(lease_file=self.file.path, name=name.text)

    def provision(self, prepare: Callable[[BrevMachine], None] | None = None) -> BrevMachine:
        """Return a machine that is ready. One that fails in `prepare` is replaced like any other bad one."""
        session, settings = self._session, self._settings
        policy = session.policy(settings.deadline)
        with session.timeline.phase("Preflight"):
            org, selection = preflight.search(
                settings.wanted, session.api, session.account.org, policy, session.report, self._sweep
            )
            cli = self._fetch_cli(policy)
            session.fetch_cloudflared(cli, policy)
        self.file.update(org_id=org.id)
        position = candidates.Position()
        reasons = [selection.substitution] if selection.substitution else []
        while True:
            try:
                machine = self._start(selection, position, reasons, cli, policy)
                if prepare:
                    prepare(machine)
                return machine
            except Unavailable as error:
                outcome = _outcome(error)
                following = outcome and candidates.advance(
                    position, outcome, selection, settings.max_machines
                )
                if outcome in (CreateOutcome.REFUSED, CreateOutcome.NO_CAPACITY):
                    reasons.append(error.message)
                    if not following or not policy.deadline.left:
                        probe = {"org": org.id, **settings.wanted.probe()}
                        message = " ".join([*reasons, selection.held_back]).strip()
                        raise Unavailable(Dependency.BREV_CATALOG, message, probe=probe) from None
                if not following:
                    raise
                session.report.paragraph(f"{error} Trying {selection.offers[following.offer]} next.")
                if outcome is not CreateOutcome.REFUSED:
                    self._discard(error)
                    policy = session.policy(settings.deadline)  # Each machine gets the whole of it.
                position = following
            self._rename()

    @contextlib.contextmanager
    def keeping_on_failure(self) -> Iterator[None]:
        """After a real failure in the block, `release` spares the machine if keep-on-failure is set."""
        try:
            yield
        except Failed:
            price = self.offer.price_per_hour if self.offer else None
            if self._settings.keep and keeping.keep(self.file, price, self._session.runtime):
                self._session.report.output(kept=[self.file.lease.name.text])
            raise

    def report_cost(self) -> None:
        """Set the output `cost`. Call it after `release`."""
        report = self._session.report
        charges = list(self._charges)
        if self.file.lease.instance_id:
            charges.append(self._charge())
        priced = [charge.dollars for charge in charges if charge.dollars is not None]
        if not charges and not report.outputs["remaining"]:
            report.output(cost=0)
        elif charges and len(priced) == len(charges):
            cost = sum(priced)
            report.output(cost=round(cost, 4))
            label = "Cost so far" if report.outputs["remaining"] else "Cost"
            duration = format_duration(sum(charge.seconds for charge in charges))
            report.paragraph(f"{label}: about {cost:.2f} USD for {duration}, without the disk.")

    def release(self) -> Failed | None:
        """Delete every machine of the lease. Trouble is a warning, so that it cannot hide what came before.

        A refusal, which unlike an outage needs a person, is also returned.
        """
        session, file = self._session, self.file
        deadline = Deadline(session.timeline, self._settings.cleanup_deadline)
        leases = file.earlier if file.kept else [*file.earlier, file.lease]
        due = [held for held in leases if held.may_have_machine]
        try:
            deleted = cleanup.remove(session, file.lease.org_id, due, deadline, self._replaced)
        except (Failed, Unavailable) as error:
            message = f"{error} The next sweep will try again."
            session.report.annotate("warning", message, title="steadyci left a machine")
            session.report.summarize(message)
            self._list_kept()
            return error if isinstance(error, Failed) else None
        if deleted:
            session.report.paragraph(f"Deleted {join_some(deleted)}.")
        self._list_kept()
        if not file.kept:
            cleanup.close(session, file)
        return None

    def _list_kept(self) -> None:
        report = self._session.report
        if self.file.kept and isinstance(left := report.outputs["remaining"], list):
            report.output(remaining=[*left, self.file.lease.name.text])

    def _new_name(self) -> names.MachineName:
        env, clock, _ = self._session.runtime
        settings = self._settings
        expires = clock.now() + settings.max_age + settings.keep
        return names.make(settings.name_prefix, env, expires, settings.keep)

    def _rename(self) -> None:
        name, report = self._new_name(), self._session.report
        self.file.renew(name)
        report.keep_visible(name.text)
        report.output(name=name.text, instance_id=None)

    def _start(
        self,
        selection: Selection,
        position: candidates.Position,
        reasons: list[str],
        cli: str,
        policy: Policy,
    ) -> BrevMachine:
        """Create the machine of the current name, and wait until it is ready."""
        session, report, name = self._session, self._session.report, self.file.lease.name
        self.offer = offer = selection.offers[position.offer]
        alternative = candidates.advance(
            position, CreateOutcome.REFUSED, selection, self._settings.max_machines
        )
        with session.timeline.phase("Create"):
            report.output(remaining=[name.text])
            report.info(f"Creating {name} as {offer}.")
            creator = Creator(session.api, self.file, policy, session.waiter)
            creator.create(offer, int(self._settings.wanted.disk_gb) or None, bool(alternative))
        instance_id = self.file.lease.instance_id
        report.keep_visible(instance_id)
        report.output(instance_id=instance_id)
        report.paragraph(f"Machine {name} has the id {instance_id}.")
        preflight.announce(report, offer, " ".join(reasons) if offer in selection.fallbacks else "")
        machine = BrevMachine.connect(session, self.file.lease, cli)
        machine.checks_gpus = self._settings.check_gpus
        replacement = candidates.advance(
            position, CreateOutcome.BAD_MACHINE, selection, self._settings.max_machines
        )
        self._wait_until_ready(machine, offer, policy.deadline, bool(replacement))
        self._delete_late_arrivals()
        return machine

    def _wait_until_ready(
        self, machine: BrevMachine, offer: Offer, deadline: Deadline, replaceable: bool
    ) -> None:
        """The last machine that is allowed is taken without a driver, which the script may install."""
        report, phase = self._session.report, self._session.timeline.phase
        expected = health.ExpectedGpus((offer.gpu,) if offer.gpu else (), offer.gpu_count or None)
        checked = offer.has_nvidia_gpu and machine.checks_gpus
        if not offer.has_nvidia_gpu:
            machine.gpu_count = 0
        try:
            with phase("Setup"):
                machine.wait_until_set_up(deadline)
            with phase("Wait for SSH"):
                if checked:
                    report.paragraph(health.summary(machine.wait_for_gpus(expected, deadline)))
                else:
                    machine.wait_for_ssh(deadline)
        except Unavailable as error:
            if replaceable or not (checked and machine.is_set_up and error.dependency is Dependency.MACHINE):
                raise
            if not (fault := machine.missing_driver(expected)):
                raise
            machine.awaited_gpus = expected
            message = (
                f"{machine.name} has no working driver: {fault}. It is used all the same, because a script "
                "may install one. If yours does, gpu-check: false saves this wait."
            )
            report.warning(message)
            report.summarize(message)

    def _discard(self, why: Unavailable) -> None:
        """See the current machine gone. Until then, no other may be asked for."""
        session, held = self._session, self.file.lease
        removal = MachineRemoval(session.api, held.org_id, [held], session.waiter)
        try:
            with session.timeline.phase("Delete"):
                removal.run(Deadline(session.timeline, self._settings.cleanup_deadline))
        except Unavailable as error:
            message = f"{why} No other machine was asked for, because this one was not seen gone. {error}"
            raise Unavailable(error.dependency, message) from None
        self._replaced.append(held.name.text)
        self._charges.append(self._charge())
        self.file.update(state=lease.CLOSED)

    def _charge(self) -> _Charge:
        seconds = self._session.runtime.clock.now() - self.file.lease.requested_at
        if not self.offer or self.offer.price_per_hour is None:
            return _Charge(None, seconds)
        return _Charge(self.offer.price_per_hour * seconds / 3600, seconds)

    def _delete_late_arrivals(self) -> None:
        """A refused create may have made a machine after all. `release` would find it only hours later."""
        api, warn = self._session.api, self._session.waiter.warn
        refused = {held.name.text for held in self.file.earlier if held.may_have_machine}
        if not refused:
            return
        with contextlib.suppress(Failed, Transient):
            for machine in api.workspaces(self.file.lease.org_id):
                if machine.name in refused and machine.status != "DELETING":
                    api.delete(machine.id)
                    warn(f"Asked Brev to delete {machine.name}, which it had refused to create.")

    def _sweep(self, org: Organization) -> None:
        """Delete the expired machines, and those of this run's earlier attempts, which needs no token."""
        session, ours = self._session, self.file.lease.name
        this_run = {ours.run: sweep.RunState(ours.attempt, completed=False)}
        quick_sweep.run(session.api, org.id, this_run.get, session.runtime, session.waiter.warn)


def _outcome(error: Unavailable) -> CreateOutcome | None:
    """Return None for an outage that another machine would meet too."""
    if isinstance(error, NoCapacity):
        return CreateOutcome.REFUSED
    if isinstance(error, FailedForCapacity):
        return CreateOutcome.NO_CAPACITY
    return CreateOutcome.BAD_MACHINE if error.dependency in (Dependency.MACHINE, Dependency.SSH) else None
