"""Machines' names and lease files: the frozen samples, and damage to them."""

import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from steadyci.brev.leasing import lease, names
from steadyci.core.errors import Failed
from steadyci.remote import variables
from tests.support import ROOT

SAMPLE = ROOT / "tests/formats/lease-v1.json"
NAME = "ci-s1-18446744073-2-6ad02270-b1c4ceb7-bdbd9ff212"


def mutate(text, rng):
    at = rng.randrange(len(text))
    piece = rng.choice(["", "0", "f", "-", '"', "null", "[]", "\n", "\0", "é", "=", "1e999", "\u0661"])
    return text[:at] + piece + text[at + rng.choice((0, 1, 1, 9)) :]


def test_the_frozen_lease_opens_whole_and_is_written_the_same(tmp_path):
    held = lease.load(str(SAMPLE)).lease
    name = names.MachineName(NAME, 18446744073, 2, 1792025200, keep=0)
    assert held == (name, "created", "org-1", "hclv1344v", 1792000003.5, "g6.4xlarge", "aws", 64)
    assert name.belongs_to(names.owner({"GITHUB_REPOSITORY": "example/caller"}))
    lease.LeaseFile(str(tmp_path / "copy"), held).update()
    assert (tmp_path / "copy").read_text() == SAMPLE.read_text()


def test_the_frozen_lease_of_version_2_opens_whole_and_is_written_the_same(tmp_path):
    sample = SAMPLE.with_name("lease-v2.json")
    file = lease.load(str(sample))
    assert (file.lease.name[1:], file.lease.provider, file.kept) == (
        (18446744073, 2, 1792032430, 7200),
        "nebius",
        True,
    )
    assert [(each.state, each.instance_type) for each in file.earlier] == [("requested", "g6.4xlarge")]
    assert file.lease.name.belongs_to(names.owner({"GITHUB_REPOSITORY": "example/caller"}))
    file.path = str(tmp_path / "copy")
    file.update()
    assert (tmp_path / "copy").read_text() == sample.read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "It has version 3, and this steadyci reads 2"),
        ({"version": 2, "kept": False, "earlier": [{}]}, "Its name is missing or damaged"),
        ({"state": "lent"}, "Its state is missing or damaged"),
        ({"instance_id": ""}, "Its instance_id is missing or damaged"),
        ({"requested_at": "noon"}, "Its requested_at is missing or damaged"),
    ],
)
def test_a_lease_that_cannot_be_trusted_names_the_way_out(job, tmp_path, change, message):
    (tmp_path / "lease.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    result = job("brev-exec", lease_file="lease.json", run="true")
    assert (result.code, result.annotations("error")[0].file) == (1, "lease.json")
    assert message in result.reason and f"`steadyci brev-cleanup --name {NAME}`" in result.reason


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lease_opens_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "lease").write_bytes(SAMPLE.read_text().replace("\n", "\r\n").encode(encoding))
    assert lease.load(str(tmp_path / "lease")).lease == lease.load(str(SAMPLE)).lease


def test_a_damaged_lease_is_read_or_refused(tmp_path):
    rng, refused = random.Random(1), 0
    for _ in range(1000):
        (tmp_path / "lease").write_text(mutate(SAMPLE.read_text(), rng))
        try:
            assert lease.load(str(tmp_path / "lease")).lease.name.expires > 0
        except Failed as error:
            refused += "steadyci brev-cleanup --name" in error.message
    assert 500 < refused < 1000


def test_no_changed_name_keeps_its_owner():
    rng, owner = random.Random(2), names.owner({"GITHUB_REPOSITORY": "example/caller"})
    changed = [names.read(text) for text in {mutate(NAME, rng) for _ in range(5000)} - {NAME}]
    assert sum(map(bool, changed)) > 50 and not [each for each in changed if each and each.belongs_to(owner)]


@pytest.mark.parametrize(("run", "read_as"), [("9" * 13, 10**13 - 1), ("9" * 14, 0), ("", 0), ("-1", 0)])
@pytest.mark.parametrize("keep", [0, names.LONGEST_KEEP])
def test_the_longest_name_suits_brev(run, read_as, keep):
    name = names.make("a" * 12, {"GITHUB_RUN_ID": run, "GITHUB_RUN_ATTEMPT": "999"}, 2**32 - 1, keep)
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", name.text) and (name.run, name.keep) == (read_as, keep)


def test_any_env_is_read_or_refused_unquoted():
    rng, outcomes = random.Random(3), set()
    for _ in range(2000):
        try:
            found = variables.read(mutate("A=hunter2\nB, C\nD_1 = x=y", rng), {"B": "", "C": ""})
            outcomes.add(all(re.fullmatch(r"\w+", name, re.ASCII) for name in found))
        except Failed as error:
            outcomes.add("hunter" not in error.message and "refused")
    assert outcomes == {True, "refused"}


def test_of_several_provisions_at_once_only_one_gets_the_lease_file(tmp_path):
    def begin(path, barrier):
        barrier.wait()
        try:
            return lease.begin(path, names.make("ci", {}, 0)).lease.name
        except Failed as error:
            assert "holds the open lease of" in error.message
            return None

    for number in range(10):
        path, barrier = str(tmp_path / f"{number}/lease.json"), threading.Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            winners = list(filter(None, pool.map(begin, [path] * 4, [barrier] * 4)))
        assert winners == [lease.load(path).lease.name]
