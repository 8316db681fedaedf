"""`brev-exec` runs a script on a machine that `brev-provision` leased."""

from steadyci.brev.leasing import existing, names
from steadyci.brev.leasing.machine import BrevMachine
from steadyci.brev.session import begin
from steadyci.commands.options import brev, network, remote_job
from steadyci.commands.options.brev import API_KEY, DEADLINE, ORG
from steadyci.commands.options.remote_job import TIMEOUT
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs
from steadyci.core.errors import Failed
from steadyci.core.text import format_duration
from steadyci.remote.job import RemoteJob

LEASE_FILE = Input("lease-file", parse.path, "The output `lease_file` of `brev-provision`.")
NAME = Input("name", parse.optional(names.parse), "The output `name` of `brev-provision`, for another job.")
RETRY_DELAYS = network.retry_delays("30,60,90,120")


def _check_target(ctx: Context) -> None:
    if not (ctx[LEASE_FILE] or ctx[NAME]):
        raise existing.no_target()


def run(ctx: Context) -> str:
    _check_target(ctx)
    target = existing.target(ctx[LEASE_FILE], ctx[NAME], ctx.report)
    timeout = _timeout(ctx, target.name.expires - ctx.clock.now())
    with begin(brev.account(ctx), ctx[RETRY_DELAYS], ctx.runtime) as session:
        fetch_cli = session.prepare_cli(brev.cli_source(ctx))
        job = RemoteJob(
            remote_job.settings(ctx, session.delays), ctx.runtime, session.timeline, session.stack
        )
        policy = session.policy(ctx[DEADLINE])
        machine = BrevMachine.connect(session, existing.find(session, target, policy), fetch_cli(policy))
        machine.checks_gpus = ctx[brev.GPU_CHECK]
        return existing.perform(session, job, machine, target.file, timeout)


def _timeout(ctx: Context, left: float) -> float:
    if ctx[TIMEOUT] <= left:
        return ctx[TIMEOUT]
    if left < 1 or ctx.given(TIMEOUT):
        raise Failed(
            f"The lease has {format_duration(max(left, 0))} left, and timeout is "
            f"{format_duration(ctx[TIMEOUT])}, so a sweep could delete the machine while it is in use. "
            "Raise brev-provision's max-age, or lower timeout."
        )
    ctx.report.info(f"The timeout is {format_duration(left)}, which is what is left of the lease's max-age.")
    return left


COMMAND = Command(
    "brev-exec",
    "Run a script on a rented machine, once, and stream its log through outages.",
    (
        API_KEY,
        ORG,
        LEASE_FILE,
        NAME,
        *remote_job.INPUTS,
        RETRY_DELAYS,
        DEADLINE,
        network.REQUEST_TIMEOUT,
        *brev.CLI_INPUTS,
        brev.GPU_CHECK,
    ),
    remote_job.OUTPUTS,
    run,
    needs=Needs(brev_key="write", checkout="upload"),
    checks=(_check_target, remote_job.check_container),
)
