"""`brev-run` rents a machine, runs a script on it and deletes it. It is the root action."""

from steadyci.brev.leasing.rental import Rental, check_max_age
from steadyci.brev.session import begin
from steadyci.commands.options import brev, brev_lease, brev_offer, remote_job
from steadyci.core.command import Command, Context, LastStep, Needs, Output
from steadyci.remote.job import RemoteJob


def _check_max_age(ctx: Context) -> None:
    check_max_age(ctx[brev_lease.MAX_AGE], ctx[brev.DEADLINE], ctx[remote_job.TIMEOUT])


def run(ctx: Context) -> str:
    with begin(brev.account(ctx), ctx[brev_offer.RETRY_DELAYS], ctx.runtime) as session:
        settings, timeout = brev_lease.settings(ctx), ctx[remote_job.TIMEOUT]
        _check_max_age(ctx)
        job = RemoteJob(
            remote_job.settings(ctx, session.delays), ctx.runtime, session.timeline, session.stack
        )
        rental = Rental(session, settings)
        try:
            machine = rental.provision(lambda candidate: job.prepare(candidate, timeout))
            with rental.keeping_on_failure():
                reason = job.perform(machine, timeout)
        finally:
            refusal = rental.release()
            rental.report_cost()
        if refusal:
            raise refusal
    return reason


COMMAND = Command(
    "brev-run",
    "Run a script on a Brev GPU machine that is checked first and deleted afterwards.",
    (*brev_lease.INPUTS, *remote_job.INPUTS),
    (
        *remote_job.OUTPUTS,
        Output("cost", "The list price of the machines' time in US dollars. Empty if Brev gives no price."),
        Output("kept", "The name of the machine that `keep-on-failure` kept, in a JSON list."),
        *brev_lease.OUTPUTS,
    ),
    run,
    action="root",
    last_step=LastStep(
        "brev-cleanup",
        when="steps.run.outputs.name != '' && steps.run.outputs.deleted == ''",
        inputs={
            "api-key": "inputs.api-key",
            "org": "inputs.org",
            "lease-file": "steps.run.outputs.lease_file",
            "name": "steps.run.outputs.name",
            "deadline": "inputs.cleanup-deadline",
            "request-timeout": "inputs.request-timeout",
        },
        outputs=("deleted", "remaining"),
    ),
    needs=Needs(brev_key="write", checkout="upload"),
    checks=(_check_max_age, brev_offer.wanted, remote_job.check_container),
)
