"""The incident, the ledger and a promise, as released versions wrote them, and as nobody should."""

import random
import re

import pytest

from steadyci.github import marker
from steadyci.rescue import state as rescue_state
from steadyci.rescue.state import PendingRerun, RunEntry, Snapshot, StoredOutage
from steadyci.runners import incident
from steadyci.runners.incident import DisabledRoute, Incident, IncidentEvent
from tests.standins.github_world import Spec
from tests.support import ROOT
from tests.support.runners import FIRST, SCAN, exited, failing, unavailable

T = 1792000000
SAMPLES = {
    "incident": Incident(
        {
            FIRST: DisabledRoute(T, False, 1, T + 290, {7: T + 300}),
            "a100+self-hosted": DisabledRoute(T, drained=True),
        },
        T + 300,
        "merge blocking",
        'The job "@team <test>" stays queued.',
        [5, 6],
        [IncidentEvent(T, "It is stalled.")],
    ),
    "rescue": Snapshot(
        {
            5: RunEntry("ci.yml", 1, "waiting", T, fork=True, seen_down=True, outages=["0123456789ab"]),
            6: RunEntry("ci.yml", 2, "left", T, "real-failure"),
            7: RunEntry("ci.yml", 1, "cancelled", T, quiet=True),
            8: RunEntry("ci.yml", 1, "reading", T, jobs_read=3),
        },
        {"0123456789ab": StoredOutage("merge-block", '{"label":"merge blocking"}')},
        2,
        41,
        T,
        [42],
    ),
    "promise": PendingRerun({7: RunEntry("ci.yml", 1, "promised", T)}),
}


def frozen(name):
    return (ROOT / f"tests/formats/{name}-v1.md").read_text()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_frozen_sample_opens_whole(name):
    version = (incident if name == "incident" else rescue_state).VERSION
    assert marker.load(name, version, type(SAMPLES[name]), frozen(name)) == SAMPLES[name]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mangled_sample_is_read_or_refused(name):
    dice, refused = random.Random(name), 0
    odd = ["null", "-1", "1e999", "NaN", "true", '"x"', "[]", "{}", "[[1]]", "9" * 5000, ""]
    for _ in range(500):
        text = frozen(name)
        token = dice.choice(list(re.finditer(r'"[\w.]*"|\d+|true|[][{}]', text)))
        text = text[: token.start()] + dice.choice(odd) + text[token.end() :]
        try:
            read = marker.load(name, 1, type(SAMPLES[name]), text)
        except marker.UnreadableMarker:
            refused += 1
        else:
            assert marker.load(name, 1, type(read), marker.dump(name, 1, read)) == read
    assert 0 < refused < 500


def test_no_text_can_leave_the_marker():
    dice = random.Random(1)
    for _ in range(300):
        state = Incident(
            symptom="".join(dice.choices(["-->", "<!--", "\n", "\r", "@a", "#1", '"', "\\", "é"], k=8))
        )
        line = marker.dump("incident", 1, state)
        assert not re.search(r"[<>@#\r\n]", line[4:-3])
        assert marker.load("incident", 1, Incident, f"Text\r\n{line}\r\n") == state


def test_a_full_ledger_gives_up_verdicts_before_waiting_runs(repo, github, clock):
    waiting = github.add_run(failing(unavailable("merge-block", label="hold")))
    github.add_issue(labels=["hold"])
    github.add_run(Spec())
    clock.advance(SCAN)
    repo.rescue()
    snapshot = marker.load("rescue", 1, Snapshot, github.issues[1].body)
    snapshot.runs.update({n: RunEntry("ci.yml", 1, "left", clock.now(), "real-failure") for n in range(800)})
    github.edit_issue(2, body=marker.dump("rescue", 1, snapshot))
    github.add_run(failing([exited(1)]))
    clock.advance(SCAN)
    assert repo.rescue().code == 0
    kept = marker.load("rescue", 1, Snapshot, github.issues[1].body).runs
    assert 600 < len(kept) < 800 and kept[waiting].state == "waiting"
