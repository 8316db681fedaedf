"""The inputs that say which offer is wanted, and the outputs that describe the one that was chosen."""

from steadyci.brev import catalog
from steadyci.commands.options import brev, network
from steadyci.core import parse
from steadyci.core.command import Context, Input, Output
from steadyci.core.errors import Failed

INSTANCE_TYPE = Input(
    "instance-type",
    parse.optional(catalog.parse_choice),
    "Brev's name for the type, such as `g6.4xlarge`. Empty means the cheapest offer that fits.",
)
PROVIDER = Input("provider", parse.text, "The provider that must offer it, such as `aws`.")
DISK_GB = Input("disk-gb", parse.optional(parse.integer(1)), "The least disk, in GB.")
MIN_RAM_GB = Input("min-ram-gb", parse.optional(parse.number), "The least host RAM, in GB.")
GPU = Input("gpu", parse.text, "A list of the GPU models that will do, such as `L4, L40S`.")
GPU_COUNT = Input(
    "gpu-count", parse.optional(parse.integer(0)), "Exactly how many GPUs. Empty means any number."
)
MIN_VRAM_GB = Input("min-vram-gb", parse.optional(parse.number), "The least memory of each GPU, in GB.")
MIN_VCPUS = Input("min-vcpus", parse.optional(parse.integer(1)), "The least number of vCPUs.")
ARCH = Input(
    "arch", catalog.parse_arch, "`x86_64` or `arm64`. Without `instance-type`, empty means `x86_64`."
)
MAX_PRICE = Input(
    "max-price",
    parse.optional(parse.number),
    "The most to pay an hour, in US dollars. Empty means three times the cheapest offer that fits.",
)
FALLBACK = Input(
    "fallback",
    parse.unique(catalog.parse_choice),
    "A list of `type@provider`, tried in order when the first choice is missing or has no capacity.",
)
ON_DUPLICATE = Input(
    "on-duplicate",
    parse.choice("retry", "cheapest"),
    "When a type is listed several times: `retry` or `cheapest`.",
    default="retry",
)
RETRY_DELAYS = network.retry_delays("60,120,180")

INPUTS = (
    brev.API_KEY,
    brev.ORG,
    INSTANCE_TYPE,
    PROVIDER,
    DISK_GB,
    MIN_RAM_GB,
    GPU,
    GPU_COUNT,
    MIN_VRAM_GB,
    MIN_VCPUS,
    ARCH,
    FALLBACK,
    ON_DUPLICATE,
    RETRY_DELAYS,
    brev.DEADLINE,
    network.REQUEST_TIMEOUT,
)
OUTPUTS = (
    Output("offer", "The chosen offer, as a JSON object."),
    Output("instance_type", "Its instance type."),
    Output("provider", "Its provider."),
    Output("gpu", "Its GPU model."),
    Output("price_per_hour", "Its price in US dollars, without the disk. Empty if Brev gives none."),
    Output("substituted", "Whether it came from `fallback`."),
    Output("attempts", "One, plus each retry of the organization check or the search."),
)


def wanted(ctx: Context, max_price: float | None = None) -> catalog.Wanted:
    if not (ctx[INSTANCE_TYPE] or parse.items(ctx[GPU]) or ctx[GPU_COUNT] is not None or ctx[MIN_VRAM_GB]):
        raise Failed(
            "Input instance-type is required, unless gpu, gpu-count or min-vram-gb says what the job needs."
        )
    first = ctx[INSTANCE_TYPE] or catalog.Choice("")
    if first.provider and ctx[PROVIDER].lower() not in ("", first.provider.lower()):
        raise Failed(f"Input instance-type is {first}, but provider is {ctx[PROVIDER]}. Keep one of them.")
    return catalog.Wanted(
        first=first._replace(provider=first.provider or ctx[PROVIDER]),
        fallback=tuple(ctx[FALLBACK]),
        disk_gb=ctx[DISK_GB] or 0,
        min_ram_gb=ctx[MIN_RAM_GB] or 0,
        gpu=", ".join(parse.items(ctx[GPU])),
        cheapest=ctx[ON_DUPLICATE] == "cheapest",
        max_price=max_price,
        gpu_count=ctx[GPU_COUNT],
        min_vram_gb=ctx[MIN_VRAM_GB] or 0,
        min_vcpus=ctx[MIN_VCPUS] or 0,
        arch=ctx[ARCH],
    )
