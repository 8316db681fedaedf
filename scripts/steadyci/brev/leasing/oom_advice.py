"""What to tell a user whose script ran out of memory. Pure: the catalog is passed in."""

from collections.abc import Sequence

from steadyci.brev.leasing.lease import Lease
from steadyci.brev.offers import Offer

_SUGGESTIONS = 3


def advice(lease: Lease, catalog: Sequence[Offer]) -> str:
    """Return the cheapest offers with more RAM, the same architecture and at least as many GPUs."""
    kind = (lease.instance_type, lease.provider)
    own = next((offer for offer in catalog if (offer.instance_type, offer.provider) == kind), None)
    ram = lease.ram_gb
    if ram is None:
        return "Brev does not list this host's RAM. Set min-ram-gb and choose a larger type."
    has = f"The host has {ram:g} GB of RAM."
    if not own:
        return f"{has} Brev's catalog could not be compared with it; choose a type with more."
    larger = [
        offer
        for offer in catalog
        if offer.available and (offer.ram_gb or 0) > ram and offer.arch == own.arch
        if offer.gpu_count >= own.gpu_count
    ]
    if not larger:
        return f"{has} No comparable offer has more."
    cheapest = sorted(larger, key=lambda offer: offer.price_rank)[:_SUGGESTIONS]
    return f"{has} The cheapest offers with more: {', '.join(map(_describe, cheapest))}."


def _describe(offer: Offer) -> str:
    gpu = f", {offer.gpu_count} x {offer.gpu}" if offer.gpu else ""
    price = "" if offer.price_per_hour is None else f", {offer.price_per_hour:.2f} USD an hour"
    return f"{offer} ({offer.ram_gb:g} GB{gpu}{price})"
