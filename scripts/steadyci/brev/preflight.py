"""The search of the catalog, which `preflight-catalog` ends with and a lease begins with."""

from collections.abc import Callable, Sequence

from steadyci.brev import catalog, session
from steadyci.brev.api import BrevApi, Organization
from steadyci.brev.offers import Offer
from steadyci.core.errors import Unavailable
from steadyci.core.report import Report
from steadyci.core.retry import Policy
from steadyci.core.text import plural

_MOST_ROWS = 20


def search(
    request: catalog.Wanted,
    api: BrevApi,
    wanted_org: str,
    policy: Policy,
    report: Report,
    on_org: Callable[[Organization], None] | None = None,
) -> tuple[Organization, catalog.Selection]:
    """Each of the two lookups has the policy's delays to itself; they share its deadline."""
    attempts = 1

    def count_attempt(number: int) -> None:
        nonlocal attempts
        if number > 1:
            attempts += 1
        report.output(attempts=attempts)

    org = session.find_organization(api, wanted_org, policy, count_attempt)
    if on_org:
        on_org(org)
    try:
        selection = policy.run(lambda: catalog.select(request, api.offers(org.id)), count_attempt)
    except Unavailable as error:
        error.probe = {"org": org.id, **request.probe()}
        raise
    for note in selection.unusable:
        report.warning(note)
    return org, selection


def announce(report: Report, offer: Offer, substitution: str, later: Sequence[Offer] = ()) -> None:
    """Set the outputs and the summary.

    `substitution` says why the first choice was not used. `later` holds the offers that would be tried next.
    """
    report.output(
        offer=offer._asdict(),
        instance_type=offer.instance_type,
        provider=offer.provider,
        gpu=offer.gpu,
        price_per_hour=offer.price_per_hour,
        substituted=bool(substitution),
    )
    if substitution:
        message = f"Substituted the fallback {offer}, because {substitution}"
        report.warning(message)
        report.summarize(message)
    shown = [offer, *later][:_MOST_ROWS]
    report.table(("Instance type", "Provider", "GPU", "vCPUs", "RAM", "Price an hour"), map(_row, shown))
    if more := len(later) + 1 - len(shown):
        report.paragraph(f"The output `candidates` also lists {plural(more, 'further offer')}.")


def _row(offer: Offer) -> tuple[str, ...]:
    vram = f" ({offer.vram_gb:g} GB)" if offer.vram_gb else ""
    return (
        offer.instance_type,
        offer.provider,
        f"{offer.gpu_count} x {offer.gpu}{vram}" if offer.gpu else "none",
        str(offer.vcpus or "unknown"),
        "unknown" if offer.ram_gb is None else f"{offer.ram_gb:g} GB",
        "unknown" if offer.price_per_hour is None else f"{offer.price_per_hour:.2f} USD",
    )
