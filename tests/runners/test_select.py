"""runner-select, and the routes file that all three commands read."""

import random

import pytest

from steadyci.core.errors import Failed
from steadyci.runners import routes_file
from tests.support import ROOT
from tests.support.runners import FIRST, ROUTES, SECOND

STORED = (ROOT / "tests/formats/incident-v1.md").read_text()
POOL = "version: 1\npools:\n  gpu:\n"
POOL_2 = POOL.replace("1", "2")


def chosen(result):
    assert result.code == 0, result.log
    return result.value("runs_on"), result.value("rerouted"), result.value("degraded")


def store(github, author="github-actions[bot]", body=STORED):
    return github.add_issue("Runners stalled", ["steadyci-incident"], body=body, author=author)


def test_without_an_incident_the_first_route_takes_one_request(repo, github):
    result = repo.select()
    assert (chosen(result), github.routes(), result.annotations()) == (
        ([FIRST], False, False),
        ["issues"],
        [],
    )


@pytest.mark.parametrize(("author", "requests"), [("github-actions[bot]", 1), ("maintainer", 2)])
def test_the_state_is_trusted_from_us_or_a_maintainer(repo, github, author, requests):
    store(github, author)
    result = repo.select()
    assert (chosen(result), len(github.requests)) == (([SECOND], True, False), requests)
    assert result.outputs["incident_url"] == "https://github.com/example/caller/issues/1"


@pytest.mark.parametrize("author", ["stranger", "other-app[bot]"])
def test_anyone_elses_state_is_ignored(repo, github, author):
    store(github, author)
    assert chosen(repo.select()) == ([FIRST], False, False)


def test_a_flood_of_forged_issues_does_not_hide_ours(repo, github):
    for number in range(101):
        store(github, f"stranger-{number}", STORED.replace(FIRST, SECOND))
    store(github)
    assert (chosen(repo.select()), len(github.requests)) == (([SECOND], True, False), 2)


def test_a_closed_incident_routes_nothing(repo, github):
    github.edit_issue(store(github), state="closed")
    assert chosen(repo.select()) == ([FIRST], False, False)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda repo: repo.github.fail("*", 503), "answered HTTP 503"),
        (lambda repo: repo.github.fail("*", "garbage"), "not valid JSON"),
        (lambda repo: setattr(repo.github, "spent", 1000), "asks for a wait of 60 min"),
        (lambda repo: setattr(repo.github, "permissions", {}), "permissions:\n  issues: read"),
        (lambda repo: repo.job.env.update(GITHUB_TOKEN="ghs_old"), "wrong or has expired"),
        (lambda repo: repo.job.env.pop("GITHUB_TOKEN"), "No GitHub token"),
        (lambda repo: store(repo.github, body=STORED.replace('"since":', '"since":"')), "is damaged"),
        (
            lambda repo: store(repo.github, body=STORED.replace('"version":1', '"version":2')),
            "Upgrade steadyci",
        ),
    ],
)
def test_an_unknown_state_never_fails_the_job(repo, github, spoil, said):
    spoil(repo)
    result = repo.select(default_route=SECOND.upper(), retry_delays="1,1,1,1")
    assert chosen(result) == ([SECOND], True, True)
    assert said in result.annotations("warning")[-1].message
    assert len(github.requests) <= 2 and not result.annotations("error")


def test_only_labels_of_the_file_are_given(repo, github, tmp_path):
    store(github)
    (tmp_path / "r.yml").write_text(
        f"{POOL}    - {FIRST}\n  big:\n    - {FIRST}\n    - [Self-Hosted, h100]\n"
    )
    result = repo.select(routes="r.yml")
    assert chosen(result) == ([FIRST], False, True)
    assert "Every route of pool gpu is stalled or drained" in result.annotations("warning")[0].message
    assert chosen(repo.select(routes="r.yml", pool="big")) == (["Self-Hosted", "h100"], True, False)


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"pool": "gpus"}, "runner-routes.yml:3: There is no pool 'gpus'. Did you mean 'gpu'?"),
        ({"default_route": FIRST[:-1]}, f"which is no route of pool gpu. Did you mean '{FIRST}'?"),
        ({"routes": "none.yml"}, "none.yml: There is no such routes file. Check the repository out first"),
    ],
)
def test_a_wrong_input_fails_before_any_request(repo, github, inputs, said):
    result = repo.select(**inputs)
    assert (result.code, github.requests) == (1, []) and said in result.reason


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("version: 1\npool:\n  gpu: [a]\n", "2: pool is not a known key. Did you mean 'pools'?"),
        ("version: 3\nfleets: {}\n", "1: version is 3, and this steadyci reads 2. Upgrade steadyci."),
        (
            f"{POOL}    routes: [a]\n",
            "3: pools.gpu must list at least one route. To give it settings, set `v",
        ),
        (f"{POOL_2}    stall-after: 5m\n", "4: pools.gpu.routes must list at least one route."),
        (
            f"{POOL_2}    routes: [a]\n    stall_after: 5m\n",
            "5: pools.gpu.stall_after is not a known key. Did",
        ),
        (f"{POOL_2}    routes: [a]\n    spill-after: yes\n", "5: pools.gpu.spill-after holds "),
        (
            f"{POOL_2}    routes: [a]\n    stall-after: 0\n",
            "5: pools.gpu.stall-after holds the number 0: exp",
        ),
        (f"{POOL}    - labels: a\n", "4: pools.gpu holds a mapping."),
        ("pools:\n  gpu: [a]\n", "1: version must be 1 or 2."),
        ("version: 1\npools:\n", "2: pools is empty."),
        ("version: 1\npools:\n  gpu: a\n", "3: pools.gpu must list at least one route."),
        ("version: 1\npools:\n  4090: [a]\n", "3: pools.4090 has the number 4090 for a name."),
        (f"{POOL}    - [a, b]\n    - [B, a]\n", "5: pools.gpu lists a+b twice."),
        (f"{POOL}    - a\n    - a, b\n", "5: pools.gpu holds 'a, b', but a label has no comma."),
        (f"{POOL}    - group: gpu\n", "4: pools.gpu holds a runner group, but GitHub does not say which"),
        (f"{POOL}    - []\n", "4: pools.gpu holds a list."),
        (f"{POOL}    - ''\n", "4: pools.gpu holds an empty or unprintable label."),
        (POOL + "    - ${{ vars.GPU }}\n", "4: pools.gpu holds the expression"),
    ],
)
def test_a_wrong_routes_file_names_its_line(job, tmp_path, text, said):
    (tmp_path / "r.yml").write_text(text)
    for command, *more in (
        ["runner-select", "--pool=gpu"],
        ["queue-watch"],
        ["run-rescue", "--workflows=ci.yml"],
    ):
        result = job(command, *more, routes="r.yml")
        assert result.code == 1 and result.reason.startswith(f"r.yml:{said}"), result.reason


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_frozen_routes_file_opens_however_it_was_saved(tmp_path, encoding):
    text = (ROOT / "tests/formats/runner-routes-v1.yml").read_text()
    (tmp_path / "r.yml").write_text(text, encoding, newline="\r\n")
    pools = routes_file.read(str(tmp_path / "r.yml")).pools
    assert {name: [route.labels for route in listed] for name, listed in pools.items()} == {
        "gpu": [(FIRST,), (SECOND,)],
        "big": [("self-hosted", "A100"), ("h100",)],
    }


def test_a_mangled_routes_file_is_read_or_refused(tmp_path):
    dice, refused = random.Random(5), 0
    for _ in range(400):
        text = list(ROUTES.read_text().partition("\n")[2])
        for _ in range(dice.randint(1, 3)):
            text[dice.randrange(len(text))] = dice.choice(["", *"[]{}:-,#&*!\n 1~'"])
        (tmp_path / "r.yml").write_text("".join(text))
        try:
            pools = routes_file.read(str(tmp_path / "r.yml")).pools
            assert all(listed and all(all(route.labels) for route in listed) for listed in pools.values())
        except Failed as error:
            refused += 1
            assert error.line
    assert 0 < refused < 400
