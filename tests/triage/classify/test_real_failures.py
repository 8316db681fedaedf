"""A real failure stands, whatever follows it in its step. An outage alone is found, however the job ends."""

import random

import pytest

from steadyci.core.text import one_line
from steadyci.triage.classify import remembering
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.logs.steps import KEPT_BYTES
from tests.support.logs import EXITED, step_log
from tests.support.rules import FAILURE_RULES, OUTAGE_RULES

STANDING = [rule for rule in FAILURE_RULES if rule.get("overrules") == "all"]
EXCEPTIONS = [
    'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\nValueError: the loss is NaN',
    '[rank1]: Traceback (most recent call last):\n[rank1]:   File "a.py", line 3\n[rank1]: Diverged: at 7',
    "TypeError: Cannot read properties of undefined\n    at main (/app/a.js:3:9)",
    'Exception in thread "main" java.lang.IllegalStateException: closed\n\tat a.B.main(B.java:3)',
    "a.rb:3:in `main': no such shard (ArgumentError)",
    "terminate called after throwing an instance of 'std::out_of_range'",
    "panic: runtime error: index out of range [3] with length 3",
]


def report(form):
    """Far above a step's end, some formats are known by a summary that their programs print too."""
    return f"{form['example'].rstrip()}\n{form.get('summary', '')}".rstrip()


REAL = [*(report(rule["formats"][0]) for rule in STANDING), *EXCEPTIONS]
FURTHER_FORMATS = [report(form) for rule in STANDING for form in rule["formats"][1:]]
# A script that declares an outage knows best, so that rule overrules an earlier failure.
OUTAGES = [rule for rule in OUTAGE_RULES if rule.get("scope") != "declared"]
NOISE = [
    "epoch 3: loss 0.25",
    "",
    "Uploading results",
    "  50%\r100%",
    "é" * 90,
    "##[group]More\n##[endgroup]",
]
STOP_CONTAINERS = "Stop and remove container: a1\n##[command]/usr/bin/docker rm --force a1\na1\n"
NETWORK = "Remove container network: net_1\n##[command]/usr/bin/docker network rm net_1\nnet_1\n"
ENDINGS = [
    step_log("Uploaded the logs.", code=None),
    "Post job cleanup.\n[command]/usr/bin/git version\ngit version 2.51.0\n",
    "Print service container logs: db\n##[command]/usr/bin/docker logs db\n ERROR: no such role\n",
    STOP_CONTAINERS,
    NETWORK,
    "A job completed hook has been configured by the self-hosted runner administrator\nTidying up\n",
    "Evaluate and set job outputs\nSet output 'a'\n",
    "Cleaning up orphan processes\nTerminate orphan process: pid (7) (python)\n",
]


def judge(log):
    classifier = Classifier(whole_job=True)
    classifier.feed(log.encode())
    return classifier.judge()


def job_log(chance, before, outage):
    def noise():
        return chance.choices(NOISE, k=chance.choice([0, 0, 1, 5, 40, 40, 400]))

    far = ["." * 70] * chance.choice([0] * 18 + [6000, 12_000]) if before else []
    code = chance.choice(outage.get("exits", [1]))
    said = outage["example"].strip()
    ends_itself = said.rpartition("\n")[2].startswith("##[error]") and chance.random() < 0.5
    step = step_log(*noise(), *before, *far, *noise(), said, code=None if ends_itself else code)
    if chance.random() < 0.3:
        end = "##[end-action id=a;outcome=failure;conclusion=failure;duration_ms=1]"
        step = f"##[start-action display=A;id=a]\n{step}{end}\n"
    log = step_log(*noise(), code=None) + step + "".join(each for each in ENDINGS if chance.random() < 0.4)
    stamp = chance.choice(["", "2026-01-02T03:04:05.1234567Z "])
    return "".join(f"{stamp}{line}\n" for line in log.split("\n")[:-1])


@pytest.mark.parametrize("outage", OUTAGES, ids=lambda rule: rule["name"])
def test_an_outage_is_found_alone_and_never_after_a_real_failure(outage):
    chance = random.Random(outage["name"])
    for real in [*REAL, *chance.sample(FURTHER_FORMATS, 4)]:
        log = job_log(chance, [real], outage)
        assert judge(log).cause == "change", log[-3000:]
    for _ in range(8):
        log = job_log(chance, [], outage)
        assert judge(log).cause == "outage", log[-3000:]


@pytest.mark.parametrize("real", [*REAL, *FURTHER_FORMATS])
def test_it_is_remembered_from_beyond_what_is_kept(real):
    filler, outage = (
        ["." * 999] * (3 * KEPT_BYTES // 1000),
        "curl: (22) The requested URL returned error: 503",
    )
    found = judge(step_log("start", real, *filler, outage, EXITED.format(22), code=None))
    assert found.cause == "change" and found.evidence in one_line(real) and 6 <= found.line <= 8


def test_one_failure_is_found_among_many_lines_that_differ_only_in_their_numbers():
    passed = [f"{number} passed, 0 failed" for number in range(10_000)]
    log = step_log(*passed[:9], "8 passed, 1 failed", *passed, "curl: (52) Empty reply from server", code=52)
    found = judge(log)
    assert (found.cause, found.line) == ("change", 14)


@pytest.mark.parametrize(
    "words",
    ["error=None", '"error": null', "failed=False", "exception=None", "an error was", "max error: 0.5"],
)
def test_lines_that_only_have_a_word_for_failure_are_not_read_one_by_one(monkeypatch, words):
    read = []
    monkeypatch.setattr(remembering, "_standing", lambda lines, rules: read.extend(lines) or [])
    lines = [f"request {'ab'[number % 2] * (number % 50)} {words}" for number in range(6000)]
    judge(step_log("a.c:1:1: error: none of these", *lines))
    assert [line.text for line in read] == ["a.c:1:1: error: none of these"]
