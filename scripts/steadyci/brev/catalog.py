"""Decides which offers meet a request. Pure: the catalog is passed in."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.brev import type_names
from steadyci.brev.offers import Offer
from steadyci.core import parse
from steadyci.core.errors import Dependency, Failed, Transient
from steadyci.core.text import did_you_mean, join_some, nearest, plural
from steadyci.gpu import models

PRICE_FACTOR = 3  # Without max-price, no offer may cost more than this many times the cheapest that fits.
_WORD = r"[A-Za-z0-9][^\s@,]{0,199}"
_ARCHITECTURES = {
    "x86_64": "x86_64",
    "amd64": "x86_64",
    "x64": "x86_64",
    "arm64": "arm64",
    "aarch64": "arm64",
}


class Choice(NamedTuple):
    """An instance type, from one provider or (when empty) from any. With no type, the needs decide."""

    instance_type: str
    provider: str = ""

    def __str__(self) -> str:
        return f"{self.instance_type}@{self.provider}" if self.provider else self.instance_type


def parse_choice(text: str) -> Choice:
    found = re.fullmatch(rf"({_WORD})(?:\s*@\s*({_WORD}))?", text.strip())
    if not found:
        raise ValueError("expected type or type@provider, such as g6.4xlarge@aws")
    return Choice(found[1], found[2] or "")


def parse_arch(text: str) -> str:
    word = text.strip().lower()
    if word and word not in _ARCHITECTURES:
        raise ValueError("expected x86_64 or arm64")
    return _ARCHITECTURES.get(word, "")


class Wanted(NamedTuple):
    """A zero size is no need. `gpu` is a list of models, separated by commas.

    It binds only the first choice: a fallback names its own model.
    """

    first: Choice
    fallback: tuple[Choice, ...] = ()
    disk_gb: float = 0
    min_ram_gb: float = 0
    gpu: str = ""
    cheapest: bool = False
    max_price: float | None = None
    gpu_count: int | None = None
    min_vram_gb: float = 0
    min_vcpus: float = 0
    arch: str = ""

    @property
    def by_need(self) -> bool:
        return not self.first.instance_type

    @property
    def models(self) -> list[str]:
        return parse.items(self.gpu)

    def probe(self) -> dict[str, object]:
        """Return what an `unavailable` annotation carries, so that this search can be made again."""
        probe: dict[str, object]
        fallback = [str(choice) for choice in self.fallback]
        if self.by_need:
            probe = {"by_need": True, "provider": self.first.provider, "fallback": fallback}
        else:
            probe = {"offers": [str(self.first), *fallback]}
        probe.update(disk_gb=self.disk_gb, min_ram_gb=self.min_ram_gb, gpu=self.gpu, cheapest=self.cheapest)
        for key in ("max_price", "gpu_count", "min_vram_gb", "min_vcpus", "arch"):
            if getattr(self, key) != self._field_defaults[key]:
                probe[key] = getattr(self, key)
        return probe


def from_probe(probe: Mapping[str, object]) -> Wanted | None:
    """Read back what `Wanted.probe` wrote, which is untrusted. Return None if it is not a whole request."""
    price = probe.get("max_price")
    count = probe.get("gpu_count")
    try:
        if probe.get("by_need") is True:
            first = Choice("", _text(probe.get("provider")))
            fallback = _choices(probe.get("fallback"))
        else:
            first, *fallback = _choices(probe.get("offers"))
        return Wanted(
            first=first,
            fallback=tuple(fallback),
            disk_gb=_number(probe.get("disk_gb")),
            min_ram_gb=_number(probe.get("min_ram_gb")),
            gpu=_text(probe.get("gpu")),
            cheapest=probe.get("cheapest") is True,
            max_price=None if price is None else _number(price),
            gpu_count=None if count is None else int(_number(count)),
            min_vram_gb=_number(probe.get("min_vram_gb", 0)),
            min_vcpus=_number(probe.get("min_vcpus", 0)),
            arch=parse_arch(_text(probe.get("arch", ""))),
        )
    except (ValueError, OverflowError):
        return None


def _choices(value: object) -> list[Choice]:
    if not isinstance(value, list):
        raise ValueError("expected a list")
    return [parse_choice(_text(item)) for item in value]


def _text(value: object) -> str:
    if not isinstance(value, str) or len(value) > 1000:
        raise ValueError("expected text")
    return value


def _number(value: object) -> float:
    if not isinstance(value, (int, float)):
        raise ValueError("expected a number")
    return float(value)


class Selection(NamedTuple):
    """`offers` are those that can be used now, best first; there is at least one."""

    offers: list[Offer]
    substitution: str  # It says why the first choice is not among them, or is empty.
    unusable: list[str]  # These say why each other fallback, or a model that was asked for, is not.
    fallbacks: tuple[Offer, ...]  # These offers came from `fallback`.
    held_back: str  # It names the offers on sale that only the lack of max-price rules out.


class _Absent(Transient):
    """The offer is missing, sold out or impossible to create, and so a fallback may be used."""

    def __init__(self, message: str) -> None:
        super().__init__(Dependency.BREV_CATALOG, message)


def select(wanted: Wanted, catalog: Sequence[Offer]) -> Selection:
    """Raise `Transient` for what a later search may show otherwise, and `Failed` for a wrong request."""
    offers: list[Offer] = []
    fallbacks: list[Offer] = []
    substitution, unusable, held_back = "", [], ""
    try:
        if wanted.by_need:
            offers, held_back = _by_need(wanted, catalog)
            unusable = _unknown_models(wanted, catalog)
        else:
            offers = [_resolve(wanted, catalog)]
    except _Absent as absent:
        substitution = absent.message
    for choice in wanted.fallback:
        try:
            offer = _resolve(wanted._replace(first=choice, gpu=""), catalog)
        except (Failed, Transient) as error:
            unusable.append(f"Fallback {error.message}")
        else:
            if offer not in offers + fallbacks:
                fallbacks.append(offer)
    if not offers and not fallbacks:
        raise Transient(Dependency.BREV_CATALOG, " ".join([substitution, *unusable]))
    return Selection(offers + fallbacks, substitution, unusable, tuple(fallbacks), held_back)


def _resolve(wanted: Wanted, catalog: Sequence[Offer]) -> Offer:
    """Return the one offer of the type that was named."""
    choice = wanted.first
    matches = _offers_of(choice, catalog)
    fitting = [offer for offer in matches if not _lacks(offer, wanted)]
    if not fitting:
        raise Failed(f"{choice} {_lacks(matches[0], wanted)}. Choose another type, or change that input.")
    if not any(offer.available for offer in fitting):
        raise _Absent(f"{choice} is sold out: {_found(choice, matches, catalog)}.")
    creatable = [offer for offer in fitting if _on_sale(offer)]
    if not creatable:
        raise _Absent(f"{choice} cannot be created: Brev lists it with no cloud credential.")
    on_sale = [offer for offer in matches if _on_sale(offer)]
    if len(on_sale) > 1 and not wanted.cheapest:
        raise Transient(
            Dependency.BREV_CATALOG,
            f"{choice} is duplicated: {_found(choice, on_sale, catalog)}. "
            "To settle it, set provider, or on-duplicate: cheapest.",
        )
    checked = [offer for offer in creatable if not _unstated(offer, wanted)]
    if not checked:
        unstated = _unstated(creatable[0], wanted)
        raise Transient(Dependency.BREV_CATALOG, f"{choice} is listed with no readable {unstated}.")
    cheapest = min(checked, key=lambda offer: offer.price_rank)
    if too_dear := _too_dear(cheapest, wanted):
        raise Failed(f"{cheapest} {too_dear}. Raise it, or choose another type.")
    affordable, held_back = _within_expected_price([cheapest], fitting, wanted)
    if not affordable:
        raise _Absent(f"{choice} is sold out where it is cheapest. {held_back}")
    return cheapest


def _offers_of(choice: Choice, catalog: Sequence[Offer]) -> list[Offer]:
    """Return the rows with this type and provider, of which there is at least one."""
    listed = [offer for offer in catalog if offer.instance_type.lower() == choice.instance_type.lower()]
    if not listed:
        types = [offer.instance_type for offer in catalog]
        if meant := type_names.corrections(choice.instance_type, types):
            raise Failed(f"{choice} is not an instance type. Did you mean {' or '.join(meant[:3])}?")
        near = nearest(choice.instance_type.lower(), types, 3, 0.3)
        hint = f" Nearest: {', '.join(near)}." if near else ""
        raise _Absent(f"{choice} is missing: {_found(choice, [], catalog)}.{hint}")
    matches = _from_provider(choice, listed)
    if not matches:
        raise Failed(
            f"{choice} has the wrong provider: {_found(choice, listed, catalog)}. Name one of those."
        )
    return matches


def _from_provider(choice: Choice, offers: Sequence[Offer]) -> list[Offer]:
    return [offer for offer in offers if choice.provider.lower() in ("", offer.provider.lower())]


class _Priced(NamedTuple):
    affordable: list[Offer]
    held_back: str


def _within_expected_price(on_sale: Sequence[Offer], fitting: Sequence[Offer], wanted: Wanted) -> _Priced:
    """Without max-price, a shortage of small machines must not lead to one with eight GPUs.

    The expected price is that of the cheapest offer that fits, even if it is sold out.
    """
    if wanted.max_price is not None or not on_sale:
        return _Priced(list(on_sale), "")
    sure_fits = [offer for offer in fitting if not _unstated(offer, wanted)]
    if prices := [offer.price_per_hour for offer in sure_fits if offer.price_per_hour]:
        limit = round(PRICE_FACTOR * min(prices), 6)
        affordable = [offer for offer in on_sale if offer.price_rank <= limit]
        rule = f"nothing is rented above {limit:g} USD an hour, {PRICE_FACTOR} times the cheapest that fits"
    else:
        fewest = min(offer.gpu_count for offer in sure_fits)
        affordable = [offer for offer in on_sale if offer.gpu_count == fewest]
        rule = f"and with no prices listed, nothing with more than {plural(fewest, 'GPU')} is rented"
    others = [offer for offer in on_sale if offer not in affordable]
    if not others:
        return _Priced(affordable, "")
    sentence = f"{others[0]} {_price(others[0])}. Without max-price, {rule}. Set max-price to allow more."
    return _Priced(affordable, sentence)


def _by_need(wanted: Wanted, catalog: Sequence[Offer]) -> _Priced:
    """Return every offer that fits and is on sale, cheapest first."""
    # The cheapest GPUs are often on Arm hosts, where a job that was written for x86 would break.
    wanted = wanted._replace(arch=wanted.arch or "x86_64")
    with_gpu = [offer for offer in _from_provider(wanted.first, catalog) if _has_wanted_gpu(offer, wanted)]
    with_gpu.sort(key=lambda offer: offer.price_rank)
    fitting = [offer for offer in with_gpu if not _lacks(offer, wanted) and not _too_dear(offer, wanted)]
    if not fitting:
        raise _why_nothing_fits(wanted, with_gpu, catalog)
    usable: dict[str, Offer] = {}
    for offer in fitting:
        if _on_sale(offer) and not _unstated(offer, wanted):
            usable.setdefault(str(offer), offer)
    priced = _within_expected_price(list(usable.values()), fitting, wanted)
    if priced.affordable:
        return priced
    if priced.held_back:
        raise _Absent(f"Each offer that fits at the usual price is sold out. {priced.held_back}")
    names = join_some(dict.fromkeys(map(str, fitting)), 5)
    raise _Absent(f"Each offer that fits is sold out, or listed without what is needed: {names}.")


def _why_nothing_fits(
    wanted: Wanted, with_gpu: Sequence[Offer], catalog: Sequence[Offer]
) -> Failed | _Absent:
    """Tell a wrong request from a gap in the catalog. `with_gpu` holds the offers with the wanted GPU."""
    if unknown := _unknown_models(wanted, catalog):
        return Failed(unknown[0])
    provider = wanted.first.provider
    listed = _from_provider(wanted.first, catalog)
    providers = {offer.provider for offer in catalog}
    if not listed and (meant := nearest(provider.lower(), providers, 1, 0.75)):
        return Failed(f"Brev has no provider {provider!r}. Did you mean {meant[0]!r}?")
    # Whole families of types leave the catalog during an outage.
    missing = [model for model in wanted.models if not any(_same_model(model, offer.gpu) for offer in listed)]
    if missing or not listed or not (with_gpu or wanted.models):
        what = f"the GPU {' or '.join(missing)}" if missing else "what is needed"
        source = f" from {provider}" if provider else ""
        return _Absent(f"No offer{source} has {what}, among {len(catalog)}.")
    near = with_gpu
    if not near:
        near = [offer for offer in listed if any(_same_model(model, offer.gpu) for model in wanted.models)]
    reasons = [f"{offer} {_lacks(offer, wanted) or _too_dear(offer, wanted)}" for offer in near[:3]]
    return Failed(f"No offer fits: {'; '.join(reasons)}. Change one of those inputs.")


def _has_wanted_gpu(offer: Offer, wanted: Wanted) -> bool:
    if wanted.models:
        return any(models.matches(model, offer.gpu) for model in wanted.models)
    return not offer.gpu if wanted.gpu_count == 0 else offer.has_nvidia_gpu


def _same_model(wanted: str, found: str) -> bool:
    """Whether they match when details such as the memory size are left aside."""
    model = models.identify(wanted)
    return models.matches(model.name if model else wanted, found)


def _unknown_models(wanted: Wanted, catalog: Sequence[Offer]) -> list[str]:
    """Return a sentence for each name in `gpu` that neither Brev nor we know."""
    offered = sorted({offer.gpu for offer in catalog if offer.gpu})
    if not offered:
        return []
    sentences = []
    for model in wanted.models:
        if not models.identify(model) and not any(models.matches(model, gpu) for gpu in offered):
            sentences.append(
                f"Input gpu names {model!r}, which is no known model."
                f"{did_you_mean(model.upper(), offered)} Brev lists {join_some(offered, 30)}."
            )
    return sentences


def _on_sale(offer: Offer) -> bool:
    """Brev's own CLI does not send a create without the cloud credential."""
    return offer.available and bool(offer.cloud_cred_id)


def _too_dear(offer: Offer, wanted: Wanted) -> str:
    """A price that Brev does not give may be any."""
    if wanted.max_price is None or offer.price_rank <= wanted.max_price:
        return ""
    return f"{_price(offer)}, and max-price is {wanted.max_price:g}"


def _price(offer: Offer) -> str:
    price = offer.price_per_hour
    return "has no listed price" if price is None else f"costs {price:g} USD an hour"


def _found(choice: Choice, offers: Sequence[Offer], catalog: Sequence[Offer]) -> str:
    noun = "offer" if len(offers) == 1 else "offers"
    sources = f" from {join_some(offer.provider or 'no provider' for offer in offers)}" if offers else ""
    return f"found {len(offers)} {choice.instance_type} {noun}{sources} among {len(catalog)}"


def _lacks(offer: Offer, wanted: Wanted) -> str:
    if offer.disk_max_gb is not None and offer.disk_max_gb < wanted.disk_gb:
        return f"has at most {offer.disk_max_gb:g} GB of disk, and disk-gb is {wanted.disk_gb:g}"
    if offer.ram_gb is not None and offer.ram_gb < wanted.min_ram_gb:
        return f"has {offer.ram_gb:g} GB of RAM, and min-ram-gb is {wanted.min_ram_gb:g}"
    if wanted.models and not _has_wanted_gpu(offer, wanted):
        return f"has {'the GPU ' + offer.gpu if offer.gpu else 'no GPU'}, and gpu is {wanted.gpu}"
    if wanted.gpu_count not in (None, offer.gpu_count):
        return f"has {plural(offer.gpu_count, 'GPU')}, and gpu-count is {wanted.gpu_count}"
    vram = offer.vram_gb if offer.gpu else 0
    if vram is not None and vram < wanted.min_vram_gb:
        return f"has {vram:g} GB on each GPU, and min-vram-gb is {wanted.min_vram_gb:g}"
    if offer.vcpus is not None and offer.vcpus < wanted.min_vcpus:
        return f"has {plural(offer.vcpus, 'vCPU')}, and min-vcpus is {wanted.min_vcpus:g}"
    if wanted.arch and _ARCHITECTURES.get(offer.arch.lower(), wanted.arch) != wanted.arch:
        return f"is an {offer.arch} machine, and arch is {wanted.arch}"
    return ""


def _unstated(offer: Offer, wanted: Wanted) -> str:
    """Return the first need that the catalog's row says nothing about."""
    needs = {
        "disk size": (wanted.disk_gb, offer.disk_max_gb),
        "RAM size": (wanted.min_ram_gb, offer.ram_gb),
        "GPU memory size": (wanted.min_vram_gb, offer.vram_gb),
        "vCPU count": (wanted.min_vcpus, offer.vcpus),
    }
    return next((name for name, (need, stated) in needs.items() if need and stated is None), "")
