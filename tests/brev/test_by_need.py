"""Choosing an offer by what the job needs, and telling a mistyped request from an outage."""

import pytest

from steadyci.brev import catalog, offers
from steadyci.core import outage
from tests.standins.brev import NEBIUS, offer
from tests.support.brev import creates, refusal

AMD = [{"count": 1, "name": "MI300X", "manufacturer": "AMD", "memory": "192GiB"}]
CATALOG = [
    offer("g6.4xlarge"),
    offer("g6.12xlarge", count=4, ram=192, vcpu=48, price="5.52"),
    offer("g6e.4xlarge", gpu="L40S", vram="44GiB720MiB", ram=128, price="3.60"),
    offer(NEBIUS, "nebius", gpu="L40S", vram="48GiB", price="2.10"),
    offer("g2-standard-4:nvidia-l4:1", "gcp", vram="24GiB", ram=16, vcpu=4, price="0.85"),
    offer("g2-standard-8:nvidia-l4:1", "gcp", ram=32, vcpu=8, price="1.02", available=False),
    offer("g5g.xlarge", gpu="T4g", vram="16GiB", price="0.50", supportedArchitectures=["arm64"]),
    offer("denvr_A100_sxm4_80G", "shadeform", gpu="A100_80G", vram="80GiB", price=None),
    offer("p5.48xlarge", gpu="H100", count=8, vram="80GiB", price="66", available=False),
    offer("mi300x", "other", price="0.10", supportedGpus=AMD),
    offer("m7i.large", gpu=None, ram=8, vcpu=2, price="0.12"),
]


@pytest.fixture
def preflight(job, brev):
    brev.offers = CATALOG
    return lambda **inputs: job("preflight-catalog", **inputs)


@pytest.mark.parametrize(
    ("needs", "chosen"),
    [
        ({"gpu": "L40S, l4"}, "g2-standard-4:nvidia-l4:1"),
        ({"gpu": "L4\nL40S", "min_vcpus": 8}, "g6.4xlarge"),
        ({"gpu": "L4", "provider": "AWS", "min_vram_gb": 24}, "g6.4xlarge"),
        ({"gpu": "L4", "gpu_count": 4}, "g6.12xlarge"),
        ({"min_vram_gb": 25}, NEBIUS),
        ({"min_vram_gb": 48, "min_ram_gb": 128, "max_price": 4}, "g6e.4xlarge"),
        ({"gpu": "A100"}, "denvr_A100_sxm4_80G"),
        ({"gpu_count": 1}, "g2-standard-4:nvidia-l4:1"),
        ({"gpu_count": 1, "arch": "aarch64"}, "g5g.xlarge"),
        ({"gpu_count": 0}, "m7i.large"),
    ],
)
def test_the_cheapest_offer_that_fits_is_chosen(preflight, needs, chosen):
    result = preflight(**needs)
    assert (result.code, result.outputs["instance_type"], result.outputs["substituted"]) == (
        0,
        chosen,
        "false",
    )


def test_a_terminal_shows_the_candidates_with_their_prices(preflight):
    rows = preflight(gpu="L4, L40S", gpu_count=1, max_price=3, terminal=True).stdout.splitlines()
    listed = [(row.split()[0], row.split()[-2]) for row in rows if row.endswith("USD")]
    assert listed == [("g2-standard-4:nvidia-l4:1", "0.85"), ("g6.4xlarge", "1.59"), (NEBIUS, "2.10")]


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        (
            {"gpu": "L4", "max_price": 0.5},
            "g2-standard-4:nvidia-l4:1@gcp costs 0.85 USD an hour, and max-price",
        ),
        ({"gpu": "L4", "gpu_count": 2}, "has 1 GPU, and gpu-count is 2"),
        ({"gpu": "L40S", "min_vram_gb": 80}, "has 48 GB on each GPU, and min-vram-gb is 80"),
        ({"gpu": "T4G"}, "is an arm64 machine, and arch is x86_64"),
        ({"gpu": "A100", "max_price": 99}, "has no listed price"),
        ({"gpu": "A100 40GB"}, "has the GPU A100_80G, and gpu is A100 40GB"),
        ({"gpu": "L4OS"}, "Input gpu names 'L4OS', which is no known model. Did you mean 'L40S'?"),
        ({"gpu": "L4", "provider": "nebuis"}, "Did you mean 'nebius'?"),
        ({"instance_type": "g6.4xlarge", "min_vcpus": 32}, "has 16 vCPUs, and min-vcpus is 32"),
        ({"instance_type": "g6.4xlrage"}, "g6.4xlrage is not an instance type. Did you mean g6.4xlarge?"),
        ({"instance_type": "g6.4large", "fallback": NEBIUS}, "Did you mean g6.4xlarge?"),
        ({"instance_type": "g6-4xlarge"}, "Did you mean g6.4xlarge?"),
        ({"instance_type": "g2-standrad-4:nvidia-l4:1"}, "Did you mean g2-standard-4:nvidia-l4:1?"),
        ({"instance_type": "gpu-l40s-a.1gpu"}, f"Did you mean {NEBIUS}?"),
        ({"min_ram_gb": 64}, "Input instance-type is required, unless gpu, gpu-count or min-vram-gb"),
    ],
)
def test_a_request_that_no_wait_can_fix_fails_at_once(preflight, clock, needs, message):
    result = preflight(**needs)
    assert (result.code, clock.waits) == (1, []) and message in result.reason


@pytest.mark.parametrize(
    ("needs", "back", "message"),
    [
        ({"gpu": "H100"}, offer("p5.48xlarge", gpu="H100"), "Each offer that fits is sold out"),
        ({"gpu": "T4, L40S", "max_price": 1}, offer(gpu="T4", price="1"), "No offer has the GPU T4,"),
        ({"gpu_count": 1, "min_vcpus": 2, "provider": "crusoe"}, offer("l40s", "crusoe"), "from crusoe"),
        ({"instance_type": "g6e.12xlarge"}, offer("g6e.12xlarge"), "is missing"),
        ({"instance_type": "g6.8xlarge"}, offer("g6.8xlarge"), "is missing"),
        ({"instance_type": "m7i.xlarge"}, offer("m7i.xlarge"), "is missing"),
        ({"instance_type": "a2-highgpu-1g"}, offer("a2-highgpu-1g"), "is missing"),
    ],
)
def test_what_may_come_back_is_an_outage_whose_probe_notices_it(preflight, needs, back, message):
    result = preflight(**needs)
    (error,) = result.annotations("error")
    assert (result.code, error.title) == (
        75,
        "steadyci unavailable: brev-catalog",
    ) and message in result.reason
    wanted = catalog.from_probe(outage.parse(error.title, error.message).probe)
    rows = [offers.parse_offer(row) for row in CATALOG]
    with pytest.raises(catalog.Transient):
        catalog.select(wanted, rows)
    assert catalog.select(wanted, [*rows, offers.parse_offer(back)]).offers == [offers.parse_offer(back)]


def test_a_mistyped_model_beside_a_real_one_is_pointed_out(preflight):
    result = preflight(gpu="L4, L4OS")
    assert result.code == 0 and "'L4OS', which is no known model" in result.annotations("warning")[0].message


def test_a_fallback_follows_the_candidates_and_is_a_substitute(preflight):
    result = preflight(gpu="H100", min_vram_gb=40, fallback=f"g6.4xlarge, {NEBIUS}")
    assert (result.code, result.outputs["instance_type"], result.outputs["substituted"]) == (
        0,
        NEBIUS,
        "true",
    )
    assert "Fallback g6.4xlarge has 24 GB on each GPU, and min-vram-gb is 40" in result.log


EIGHT = offer("g6.48xlarge", count=8, price="16")


@pytest.mark.parametrize("needs", [{"gpu": "L4"}, {"min_vram_gb": 16}])
def test_sold_out_small_machines_do_not_lead_to_a_dear_one(job, machines, brev, needs):
    brev.offers = [offer(price="1", available=False), EIGHT]
    result = job("brev-run", run="true", **needs)
    assert (result.code, "create" in brev.routes()) == (75, False)
    assert "costs 16 USD an hour" in result.reason and "Set max-price" in result.reason
    assert job("preflight-catalog", max_price=16, **needs).outputs["instance_type"] == "g6.48xlarge"
    brev.offers = [*brev.offers, offer("g6.8xlarge", price="3")]
    assert job("preflight-catalog", **needs).outputs["instance_type"] == "g6.8xlarge"


def test_a_lack_of_capacity_does_not_lead_to_a_dear_machine(job, machines, brev):
    brev.offers = [offer(price="1"), EIGHT]
    brev.fail("create", refusal(400, "insufficient capacity"))
    result = job("brev-run", run="true", min_vram_gb=16)
    assert result.code == 75 and "Set max-price" in result.reason
    assert {each["instanceType"] for each in creates(brev)} == {"g6.4xlarge"}
