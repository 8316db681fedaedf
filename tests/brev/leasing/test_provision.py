import json
from pathlib import Path

import pytest

from steadyci.brev import catalog
from steadyci.core import outage
from tests.standins.brev import KEY, NEBIUS, Afterwards, offer
from tests.standins.brev_fleet import PASSWORD
from tests.standins.server import Response
from tests.support.brev import FALLBACK, creates, refusal


def test_it_waits_until_ssh_answers_and_shows_progress(provision, brev, clock, job):
    brev.boot_seconds, brev.setup_seconds, brev.relay_seconds = 200, 40, 121
    started = clock.now()
    result = provision(name_prefix="Nightly", disk_gb=500)
    name = result.outputs["name"]
    assert (result.code, brev.alive(), result.outputs["instance_id"]) == (0, [name], "ws0000001")
    assert 321 <= clock.now() - started < 341
    assert name.startswith("nightly-s1-") and creates(brev)[0]["diskStorage"] == "500Gi"
    for line in ("is DEPLOYING (setup PENDING). Waited 72 s.", "(setup BUILDING)", "Connection refused"):
        assert line in result.log
    stored = Path(result.outputs["lease_file"]).read_text()
    assert json.loads(stored)["instance_id"] == "ws0000001" and PASSWORD not in stored and KEY not in stored
    assert not result.printed(PASSWORD) and not result.printed(KEY)
    assert (result.annotations(), result.exported, list((job.folder / "home").iterdir())) == ([], {}, [])


@pytest.mark.parametrize(("least", "most", "size"), [(10, 900, 120), (200, 900, 200), (10, 64, 64)])
def test_the_default_disk_fits_the_offer(provision, brev, least, most, size):
    brev.offers = [
        offer(provider="crusoe", supportedStorage=[{"minSize": f"{least}GiB", "maxSize": f"{most}GiB"}])
    ]
    assert (provision().code, creates(brev)[0]["diskStorage"]) == (0, f"{size}Gi")


@pytest.mark.parametrize("how", ["drop", "cut", "garbage", Afterwards(500), Afterwards(408)])
def test_a_lost_create_is_adopted_and_never_sent_again(provision, brev, how):
    brev.unique_names, brev.list_lag = False, 400
    brev.fail("create", how, 1)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(creates(brev)), brev.made()) == (0, 1, [result.outputs["name"]])
    assert "it is not sent again" in result.annotations("warning")[0].message


@pytest.mark.parametrize("how", [503, 504, refusal(400, "duplicate workspace")])
def test_a_create_that_never_shows_is_unavailable(provision, brev, clock, how):
    brev.fail("create", how, 1)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(creates(brev)), brev.made()) == (75, 1, [])
    assert "The create was not confirmed" in result.reason and 1797 <= sum(clock.waits) <= 1800
    assert [each.title for each in result.annotations("error")] == ["steadyci unavailable: brev-api"]


def test_a_throttled_create_is_sent_again(provision, brev, clock):
    brev.fail("create", 429, 2, headers={"Retry-After": "100"})
    result = provision()
    assert (result.code, len(creates(brev)), len(brev.made()), clock.waits) == (0, 3, 1, [100, 120])


def test_no_capacity_moves_on_to_the_fallback_after_a_look_for_the_name(provision, brev):
    brev.no_capacity, brev.capacity_reply = {"g6.4xlarge"}, "400"
    result = provision(fallback=FALLBACK)
    assert (result.code, brev.routes()[6:9]) == (0, ["create", "list", "create"])
    assert (result.outputs["substituted"], result.outputs["gpu"]) == ("true", "L40S")
    assert f"Substituted the fallback {FALLBACK}, because g6.4xlarge@aws has no" in result.summary


def test_a_refusal_that_made_a_machine_uses_no_fallback(provision, brev):
    brev.fail("create", Afterwards(400, "InsufficientCapacity"), 1)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(creates(brev)), result.outputs["substituted"]) == (0, 1, "false")


def test_no_fallback_while_the_name_cannot_be_checked(provision, brev):
    brev.no_capacity = {"g6.4xlarge"}
    brev.fail("list", 503)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(creates(brev))) == (75, 1) and "HTTP 503" in result.reason


def test_no_capacity_anywhere_leaves_a_probe(provision, brev):
    brev.no_capacity = {"g6.4xlarge", NEBIUS}
    result = provision(fallback=FALLBACK)
    (error,) = result.annotations("error")
    assert (result.code, error.title, brev.made()) == (75, "steadyci unavailable: brev-catalog", [])
    assert outage.parse(error.title, error.message).probe["offers"] == ["g6.4xlarge", FALLBACK]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (refusal(400, "You have run out of credits"), "Add credits"),
        (refusal(500, "You have run out of credits"), "Add credits"),
        (403, "The API key may be read-only"),
        (refusal(400, "disk too small"), "(disk too small). Check instance-type and disk-gb."),
    ],
)
def test_a_final_refusal_is_the_authors_to_fix(provision, brev, how, message):
    brev.fail("create", how)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(creates(brev)), result.value("remaining")) == (1, 1, [])
    assert message in result.reason


def test_a_machine_made_despite_a_final_refusal_is_deleted(provision, brev):
    brev.fail("create", Afterwards(400), 1)
    result = provision()
    assert (result.code, brev.alive(), result.value("deleted")) == (1, [], brev.made())


@pytest.mark.parametrize("how", ["FAILURE", "CREATE_FAILED"])
def test_a_machine_that_fails_to_set_up_is_deleted(provision, brev, how):
    brev.fail("setup", how)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(brev.made()), brev.alive()) == (75, 1, [])
    assert "failed to set up" in result.reason and how in result.reason
    assert [each.title for each in result.annotations("error")] == ["steadyci unavailable: machine"]


@pytest.mark.parametrize(("slow", "dependency"), [("boot_seconds", "machine"), ("relay_seconds", "ssh")])
def test_a_machine_that_is_not_ready_by_the_deadline_is_deleted(provision, brev, slow, dependency):
    setattr(brev, slow, 9999)
    result = provision(deadline="30s")
    assert (result.code, brev.alive()) == (75, []) and "at the deadline of 30 s" in result.reason
    assert result.annotations("error")[0].title == f"steadyci unavailable: {dependency}"


@pytest.mark.parametrize("build", ["", "POLISHING", 7])
def test_an_unknown_setup_status_is_settled_by_ssh(provision, brev, clock, build):
    brev.overrides = {"verbBuildStatus": build, "somethingNew": [1]}
    result = provision()
    assert (result.code, sum(clock.waits)) == (0, 306)
    assert "Brev does not say whether" in result.annotations("warning")[0].message


def test_an_unknown_status_is_waited_out(provision, brev):
    brev.fail("get", Response(200, {"id": "ws0000001", "status": "WARMING"}), 2)
    result = provision()
    assert result.code == 0 and "is WARMING" in result.log


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        (
            [offer(), offer("cheap", price="0.5")],
            "g6.4xlarge@aws costs 1.59 USD an hour, and max-price is 1.",
        ),
        ([offer(price=None)], "g6.4xlarge@aws has no listed price, and max-price is 1."),
    ],
)
def test_an_offer_above_max_price_is_refused_before_any_create(provision, brev, offers, message):
    brev.offers = offers
    result = provision(max_price=1, fallback="cheap")
    assert (result.code, creates(brev)) == (1, []) and message in result.reason


def test_a_fallback_above_max_price_is_never_tried(provision, brev):
    brev.no_capacity = {"g6.4xlarge"}
    result = provision(max_price=1.59, fallback=FALLBACK)
    assert (result.code, len(creates(brev))) == (75, 1)
    assert "costs 2.1 USD an hour" in result.annotations("warning")[0].message


def test_a_sold_out_type_is_an_outage_though_its_fallback_is_too_dear(provision, brev, clock):
    on_sale, brev.offers = brev.offers, [offer(available=False), offer("dear", price="2.01")]
    result = provision(max_price=2, fallback="dear")
    assert (result.code, creates(brev), clock.waits) == (75, [], [60, 120, 180])
    assert "is sold out" in result.reason and "dear@aws costs 2.01 USD an hour" in result.reason
    (error,) = result.annotations("error")
    assert catalog.from_probe(outage.parse(error.title, error.message).probe).max_price == 2
    brev.fail("catalog", brev.offers, 1)
    brev.offers = on_sale
    assert provision(max_price=2, fallback="dear").outputs["instance_type"] == "g6.4xlarge"


@pytest.mark.parametrize(
    ("message", "substituted"),
    [("ResourceExhausted: InsufficientCapacity", True), ("ResourceExhausted: request quota", False)],
)
def test_a_429_moves_on_to_the_fallback_only_if_it_is_about_capacity(provision, brev, message, substituted):
    brev.fail("create", refusal(429, message), 1)
    result = provision(fallback=FALLBACK)
    assert (result.code, len(brev.made()), result.value("substituted")) == (0, 1, substituted)


def test_a_create_that_never_showed_does_not_hold_its_lease_file_for_ever(provision, brev, job):
    brev.fail("create", 503, 1)
    assert provision(lease_file="lease.json", deadline="10s").code == 75
    assert job("brev-cleanup", lease_file="lease.json").code == 0
    assert provision(lease_file="lease.json").code == 0


@pytest.mark.parametrize("how", [400, 503])
def test_a_machine_that_shows_after_its_lease_was_closed_is_still_deleted(provision, brev, job, how):
    brev.fail("create", how, 1)
    held = provision(deadline="10s").outputs
    brev.add(held["name"])
    result = job("brev-cleanup", lease_file=held["lease_file"], name=held["name"])
    assert (result.code, result.value("deleted"), brev.alive()) == (0, [held["name"]], [])


def test_every_step_reads_a_tilde_as_the_home_folder(provision, brev, job, monkeypatch):
    home, lease_file = job.folder / "home", "~/lease.json"
    monkeypatch.setenv("HOME", str(home))
    assert provision(lease_file=lease_file).code == 0
    result = job("brev-exec", lease_file=lease_file, run="touch out", download="out", download_to="~/got")
    assert (result.code, (home / "got/out").exists()) == (0, True)
    assert (job("brev-cleanup", lease_file=lease_file).code, brev.alive()) == (0, [])


def test_an_open_lease_is_never_overwritten(provision, brev, job):
    first = provision(lease_file="lease.json")
    second = provision(lease_file="lease.json")
    assert (second.code, brev.alive()) == (1, [first.outputs["name"]])
    assert f"holds the open lease of {first.outputs['name']}" in second.reason
    assert job("brev-cleanup", lease_file="lease.json").code == 0
    assert provision(lease_file="lease.json").code == 0


def test_a_file_that_is_no_lease_is_never_overwritten(provision, brev):
    Path("package.json").write_text('{"name": "app"}')
    result = provision(lease_file="package.json")
    assert (result.code, brev.routes(), Path("package.json").read_text()) == (1, [], '{"name": "app"}')
    assert "brev-provision did not write it" in result.reason


def test_cleanup_after_an_outage_before_the_create_is_not_a_failure(provision, brev, job):
    brev.fail("organizations", 503)
    result = provision()
    cleanup = job("brev-cleanup", lease_file=result.outputs["lease_file"])
    assert (result.code, cleanup.code, cleanup.value("remaining")) == (75, 0, [])
