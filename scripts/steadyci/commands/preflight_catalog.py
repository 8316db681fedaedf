"""`preflight-catalog` checks that Brev offers a machine type, without renting one."""

from steadyci.brev import preflight, session
from steadyci.commands.options import brev, brev_offer
from steadyci.commands.options.brev import DEADLINE, ORG
from steadyci.core.command import Command, Context, Needs, Output
from steadyci.core.retry import Policy


def run(ctx: Context) -> str:
    api = session.connect(brev.account(ctx), ctx.runtime)
    policy = Policy.within(ctx[DEADLINE], ctx[brev_offer.RETRY_DELAYS], ctx.runtime)
    wanted = brev_offer.wanted(ctx, ctx[brev_offer.MAX_PRICE])
    org, selection = preflight.search(wanted, api, ctx[ORG], policy, ctx.report)
    offer, *later = selection.offers
    preflight.announce(ctx.report, offer, selection.substitution, later)
    ctx.report.output(candidates=[candidate._asdict() for candidate in selection.offers])
    return f"{'The fallback ' if selection.substitution else ''}{offer} is on offer to {org}."


COMMAND = Command(
    "preflight-catalog",
    "Find the offers in Brev's catalog that a job would use, without creating anything.",
    (*brev_offer.INPUTS, brev_offer.MAX_PRICE),
    (*brev_offer.OUTPUTS, Output("candidates", "Every usable offer in the order of use, as a JSON list.")),
    run,
    needs=Needs(brev_key="read"),
    checks=(brev_offer.wanted,),
)
