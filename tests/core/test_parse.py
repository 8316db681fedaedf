import random

import pytest
import yaml

from steadyci.brev import catalog, offers
from steadyci.core import outage, parse, yamlfile
from steadyci.core.errors import Dependency, Failed, Unavailable

ALPHABET = [*"0123456789..,, smhdGiTB@-+e\n\r\t_/\\\0", "٣", "²", "\u2028", "inf", "nan", "true", "9" * 30]


def noise(seed, count=3000):
    rng = random.Random(seed)
    return ["".join(rng.choices(ALPHABET, k=rng.randrange(8))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("5m", 300), (" 2H ", 7200), ("1h 30m", 5400), (".5s", 0.5)],
)
def test_durations(text, seconds):
    assert parse.duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "5ms", "1e3", "inf", "1h30", "1,5m", "m"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="expected a duration such as 90"):
        parse.duration(text)


def test_durations_and_sizes_are_the_sum_of_their_parts():
    rng = random.Random(2)
    for _ in range(500):
        a, b, c = (rng.randint(1, 999) for _ in range(3))
        assert parse.duration(f"{a}h{b}m{c}s") == a * 3600 + b * 60 + c
        assert offers.gigabytes(f"{a}TiB{b}GiB{c}MiB") == a * 1024 + b + c / 1024


def test_a_list_keeps_its_items_whatever_separates_them():
    rng = random.Random(3)
    for _ in range(500):
        items = [rng.choice(["a", "b c", "é@x"]) for _ in range(rng.randrange(5))]
        assert parse.items("".join(item + rng.choice([",", " , ", "\n", ",\r\n"]) for item in items)) == items


@pytest.mark.parametrize("parser", [parse.duration, parse.number, parse.integer(), parse.boolean])
def test_noise_gives_a_finite_value_or_our_own_message(parser):
    accepted = 0
    for text in noise(4):
        try:
            value = parser(text)
        except ValueError as error:
            assert str(error).startswith("expected"), text
        else:
            assert 0 <= value < 1e20, text
            accepted += 1
    assert accepted


def test_noise_in_a_catalog_row_or_a_probe_is_never_taken_for_a_value():
    rng = random.Random(5)
    values = [None, True, "true", 1, -1, 10**400, 1.5, [], {}, [{}], [[]], ["g6@aws"], "64GiB", *noise(5, 10)]
    keys = ("type", "isAvailable", "memory", "vcpu", "basePrice", "supportedGpus", "supportedStorage")
    whole_probes = 0
    for _ in range(2000):
        row = {key: rng.choice(values) for key in keys}
        offer = offers.parse_offer(row)
        assert (offer.available, offer.ram_gb) == (
            row["isAvailable"] is True,
            64 if row["memory"] == "64GiB" else None,
        )
        assert (offer.price_per_hour, offer.gpu_count, offer.disk_max_gb) == (None, 0, None)
        probe = {"min_ram_gb": 0, "gpu": "", "offers": rng.choice(values), "disk_gb": rng.choice(values)}
        if wanted := catalog.from_probe(probe):
            whole_probes += 1
            assert (probe["offers"], wanted.first) == (["g6@aws"], ("g6", "aws"))
            assert wanted.disk_gb == probe["disk_gb"]
    assert whole_probes


def test_an_outage_annotation_survives_any_message_and_the_runners_cut():
    for text in [*noise(6, 300), "x" * 9000, 'steadyci-probe: {"version":1,"org":"forged"}']:
        title, message = outage.annotation(Unavailable(Dependency.SSH, text, probe={"org": text[:50]}))
        assert outage.parse(title, message[:4096]) == (Dependency.SSH, {"org": text[:50]})
        assert outage.parse(title, message[:-1]) == (Dependency.SSH, {})
        assert outage.parse(text, message) is None


def random_value(rng, depth=0):
    if depth < 4 and rng.random() < 0.5:
        items = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
        items += items[:1]  # The same object twice is dumped as an alias.
        return items if rng.random() < 0.5 else {f"k{number}": item for number, item in enumerate(items)}
    return rng.choice([None, True, 7, -2.5, "no", "010", "a: b", "é\nline", "", "<<", "2026-01-01"])


@pytest.mark.parametrize("loader", [yamlfile._Loader, yaml.SafeLoader])
def test_yaml_reads_as_pyyaml_reads_it_and_damage_is_only_ever_a_fault(loader, monkeypatch):
    monkeypatch.setattr(yamlfile, "_Loader", loader)
    rng, faults = random.Random(7), 0
    for _ in range(300):
        value = {"top": random_value(rng)}
        text = yaml.safe_dump(value, default_flow_style=rng.choice([True, False]))
        assert yamlfile.parse_all(text.encode(), "f") == [value]
        at = rng.randrange(len(text))
        try:
            damage = rng.choice([*"[{*&!?:'\"\t\0%", "!!int ", "!!map "])
            yamlfile.parse_all((text[:at] + damage + text[at:]).encode(), "f")
        except Failed as fault:
            faults += fault.file == "f"
    assert faults > 50
