"""Runs a job on a machine that an earlier step or job rented: all of `brev-exec`."""

from typing import NamedTuple

from steadyci.brev.leasing import cleanup, keeping, lease
from steadyci.brev.leasing.lease import Lease, LeaseFile
from steadyci.brev.leasing.machine import BrevMachine
from steadyci.brev.leasing.names import MachineName
from steadyci.brev.session import Session
from steadyci.core.errors import Dependency, Failed, Unavailable
from steadyci.core.report import Report
from steadyci.core.retry import Policy
from steadyci.remote.job import RemoteJob


class ExistingMachine(NamedTuple):
    """`file` is None for a machine that is known only by its name."""

    name: MachineName
    file: LeaseFile | None


def no_target() -> Failed:
    return Failed(
        "Input lease-file is required, unless name gives the machine. Both come from brev-provision."
    )


def target(path: str, name: MachineName | None, report: Report) -> ExistingMachine:
    """Check the inputs that say which machine is meant. No request is sent."""
    file = cleanup.load_lease(path, bool(name), report)
    if not file:
        if not name:
            raise no_target()
        return ExistingMachine(name, None)
    held = file.lease
    if name and name != held.name:
        raise Failed(f"This is the lease of {held.name}, but name is {name}. Keep one of them.", file=path)
    if held.state != lease.CREATED:
        state = "was cleaned up" if held.state == lease.CLOSED else "never got a machine"
        raise Failed(f"The lease of {held.name} {state}. Run brev-provision first.", file=path)
    return ExistingMachine(held.name, file)


def find(session: Session, wanted: ExistingMachine, policy: Policy) -> Lease:
    if wanted.file:
        session.check_org_id(wanted.file.lease.org_id, policy)
        return wanted.file.lease
    name, org, env = wanted.name, session.organization(policy), session.runtime.env
    session.report.keep_visible(name.text)
    for machine in policy.run(lambda: session.api.workspaces(org.id)):
        if machine.name == name.text and not machine.ended:
            return Lease(name, lease.CREATED, org.id, machine.id, instance_type=machine.instance_type)
    gone = f"{org} has no running machine named {name}."
    if (str(name.run), str(name.attempt)) == (env.get("GITHUB_RUN_ID"), env.get("GITHUB_RUN_ATTEMPT")):
        raise Unavailable(Dependency.MACHINE, gone)
    raise Failed(f"{gone} A machine ends with its run attempt, so re-run all jobs, or rent another.")


def perform(
    session: Session, job: RemoteJob, machine: BrevMachine, file: LeaseFile | None, timeout: float
) -> str:
    try:
        return job.perform(machine, timeout)
    except KeyboardInterrupt:
        job.stop()
        raise
    except Failed:
        if file and file.lease.name.keep and not file.kept:
            keeping.keep(file, machine.price_per_hour(), session.runtime)
        raise
