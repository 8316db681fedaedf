"""What the classifier says of a step's end, and of a whole job's log."""

import random
import re
from pathlib import Path

import pytest

from steadyci.core import secrets
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import FailedJob
from steadyci.triage.classify.rules import builtin
from steadyci.triage.logs.steps import Period
from tests.support.rules import FAILURE_RULES, OUTAGE_RULES

OUTAGE = "curl: (22) The requested URL returned error: 503"
FAILURE = "FAILED tests/test_a.py::test_sum - assert 3 == 4"
EXITED = "##[error]Process completed with exit code 1."


def judge(text, exit_code=None, **options):
    classifier = Classifier(**options)
    classifier.feed(text if isinstance(text, bytes) else text.encode())
    return classifier.judge(exit_code)


def step(script, *output, second=0):
    header = [
        f"##[group]Run {script}",
        f"\x1b[36;1m{script}\x1b[0m",
        "shell: /usr/bin/bash -e {0}",
        "##[endgroup]",
    ]
    return "".join(f"2026-01-02T03:04:{second:02}.1234567Z {line}\n" for line in [*header, *output])


def inner(log, conclusion):
    """One step of a composite action."""
    time, end = log[:29], f"##[end-action id=a;outcome=failure;conclusion={conclusion};duration_ms=1]"
    return f"{time}##[start-action display=A;id=a]\n{log}{time}{end}\n"


def endings():
    text = Path(__file__).with_name("endings.txt").read_text()
    for expected, body in re.findall(r"(?ms)^=== ([^\n]+)\n(.*?)(?=^=== |\Z)", text):
        (line,) = [number for number, row in enumerate(body.splitlines(), 1) if row.startswith(">>")]
        yield pytest.param(re.sub("(?m)^>>", "", body), expected, line, id=expected)


@pytest.mark.parametrize("output, expected, line", list(endings()))
def test_how_a_step_ended(output, expected, line):
    found = judge(output, 1)
    cause, _, rule = expected.rpartition(": ")
    assert (found.cause, found.rule, found.line) == (cause or "outage", rule, line)


@pytest.mark.parametrize("rule", OUTAGE_RULES, ids=lambda rule: rule["name"])
def test_an_outage_rule_finds_its_example_and_spares_its_near_miss(rule):
    found = judge(rule["example"], 1)
    assert (found.cause, found.rule, found.dependency) == ("outage", rule["name"], rule["dependency"])
    assert judge(rule["near-miss"], 1).cause == "change"


@pytest.mark.parametrize("rule", FAILURE_RULES, ids=lambda rule: rule["name"])
def test_a_change_rule_finds_its_example_and_spares_its_near_miss(rule):
    found = judge(rule["formats"][0]["example"], 1)
    assert (found.cause, found.rule) == ("change", rule["name"])
    assert judge(rule["near-miss"], 1).rule != rule["name"]


def test_rule_names_are_unique():
    names = [rule.name for rule in (*builtin().outages, *builtin().changes)]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    "log, cause, line",
    [
        pytest.param(step("a", "fine") + step("b", OUTAGE, EXITED), "outage", 10, id="second step"),
        pytest.param(step("a", OUTAGE) + step("b", "no", EXITED), "change", 10, id="earlier step passed"),
        pytest.param(step(f"false || say '{OUTAGE}'", EXITED), "change", 5, id="echoed script"),
        pytest.param(step("a", "no", EXITED) + step("b", OUTAGE, EXITED), "change", 5, id="later outage"),
        pytest.param(step("a", OUTAGE, EXITED) + step("b", "##[error]No report"), "outage", 5, id="always()"),
        pytest.param(step("a", OUTAGE, EXITED) + step("b", FAILURE, EXITED), "change", 11, id="continued"),
        pytest.param(
            step("a", "##[error]x", *["ok"] * 99) + step("b", OUTAGE, EXITED), "outage", 109, id="note"
        ),
        pytest.param(
            step("a", "##[error]No", "Post job cleanup.", f"##[error]{OUTAGE}"), "change", 5, id="post"
        ),
        pytest.param(
            step("a", FAILURE, "Post job cleanup.", f"##[error]{OUTAGE}"), "outage", 7, id="only post"
        ),
        pytest.param(
            step("a", "##[group]Run tests", FAILURE, "##[endgroup]", EXITED), "change", 6, id="group"
        ),
        pytest.param(
            step("a", OUTAGE, "say ##[error]x") + step("b", "no", EXITED), "change", 11, id="mid-line"
        ),
        pytest.param(
            inner(step("a", "no", EXITED), "success") + inner(step("b", OUTAGE, EXITED), "failure"),
            "outage",
            14,
            id="inner step that may fail",
        ),
        pytest.param(
            inner(step("a", "no", EXITED), "failure") + inner(step("b", OUTAGE, EXITED), "failure"),
            "change",
            6,
            id="inner step that failed",
        ),
        pytest.param(
            step("curl localhost:80", "curl: (52) Empty reply", EXITED), "change", 5, id="own server"
        ),
        pytest.param(
            step("curl https://a.example", "curl: (52) Empty reply", EXITED), "outage", 5, id="other"
        ),
    ],
)
@pytest.mark.parametrize("form", ["raw", "crlf", "cr", "gh", "browser"])
def test_only_the_step_that_failed_counts(log, cause, line, form):
    forms = {
        "raw": "\ufeff" + log,
        "crlf": log.replace("\n", "\r\n"),
        "cr": log.replace("\n", "\r"),
        "gh": re.sub("(?m)^2", "job\tstep\t2", log),
        "browser": re.sub(r"(?m)^\S+", "Fri, 02 Jan 2026 03:04:05 GMT", log),
    }
    found = judge(forms[form], whole_job=True)
    assert (found.cause, found.line) == (cause, line)


def test_the_failed_steps_times_pick_it_out():
    log = (
        step("a", OUTAGE, EXITED, second=1)
        + step("b", "no", EXITED, second=5)
        + step("c", FAILURE, EXITED, second=9)
    )

    def at(second):
        time = f"2026-01-02T03:04:{second:02}"
        found = judge(log, whole_job=True, period=Period(time, time))
        return found.cause, found.line

    assert [at(1), at(5), at(9)] == [("outage", 5), ("change", 11), ("change", 17)]


def test_travis_commands_are_steps():
    log = (
        f"travis_time:start:1\r\x1b[0K$ a\n{OUTAGE}\ntravis_time:start:2\r\x1b[0K$ b\nno\n"
        'The command "b" exited with 1.\nDone. Your build exited with 1.\n'
    )
    assert judge(log, whole_job=True) == FailedJob("change", "unknown", "", 4, "no")


def test_a_warning_counts_only_where_the_log_stops_at_it():
    warning = "WARNING: Retrying (Retry(total=3)) after connection broken by 'ReadTimeoutError': /simple/a/\n"
    causes = [judge(warning), judge(warning, 1), judge(warning + EXITED, whole_job=True)]
    assert [each.cause for each in causes] == ["outage", "change", "change"]


def test_a_killed_script_is_no_outage():
    found = judge(OUTAGE, 137)
    assert (found.cause, found.rule) == ("change", "killed")


@pytest.mark.parametrize("code, cause", [(22, "outage"), (1, "outage"), (139, "change"), (3, "change")])
def test_the_exit_code_must_fit_the_program_that_met_the_outage(code, cause):
    in_log = step("a", OUTAGE, EXITED.replace("1", str(code)))
    assert judge(OUTAGE, code).cause == judge(in_log, whole_job=True).cause == cause


def test_a_crash_shows_in_the_exit_code_after_any_programs_outage():
    line = "requests.exceptions.HTTPError: 502 Server Error: Bad Gateway for url: https://a.example/b"
    exited, crashed = judge(line, 1), judge(line, 139)
    assert (exited.cause, exited.rule) == ("outage", "network")
    assert (crashed.cause, crashed.rule) == ("change", "crash")


def test_a_mistake_in_the_program_is_no_outage_whatever_it_quotes():
    assert judge("##[error]KeyError: 'Service Unavailable'", 1).cause == "change"


def test_colours_that_were_pasted_as_text_are_removed():
    assert judge("^[[1;31merror: no^[[0m", 1).evidence == "error: no"


def test_nothing_printed_is_a_change():
    assert judge("", 1) == FailedJob("change", "unknown")


def test_the_judgement_is_the_same_however_the_bytes_are_cut():
    log = (step("a", *["é" * 40] * 200) + step("b", "1%\r50%\r" + OUTAGE, EXITED) + step("c", "bye")).encode()
    chance = random.Random(1)
    for largest in (1, 7, 300, 20_000):
        classifier, start = Classifier(whole_job=True), 0
        while start < len(log):
            size = chance.randint(1, largest)
            classifier.feed(log[start : start + size])
            start += size
        assert classifier.judge() == FailedJob("outage", "curl", "download", 209, OUTAGE)


def test_binary_bytes_and_a_huge_line_leave_the_end_readable():
    noise = random.Random(2).randbytes(100_000) + b"\n" + b"x" * 50_000_000 + b"\n"
    found = judge(noise + b"\x1b[31m\x00" + OUTAGE.encode() + b"\x1b[0m", 22)
    assert found == FailedJob("outage", "curl", "download", noise.count(b"\n") + 1, OUTAGE)


@pytest.mark.parametrize(
    "form, secret",
    [
        ("{}", "ghs_" + "a1" * 18),
        ("{}", "github_pat_" + "A1_" * 20),
        ("{}", "hf_" + "aB" * 17),
        ("{}", "AKIA" + "A1" * 8),
        ("{}", "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.c2ln"),
        ("{}", "Zm9vYmFyQmF6" + "Q1x2Yz" * 5),
        ("https://{}@host/a", "me:p@ss"),
        ("https://host/a?x=1&X-Amz-Signature={}&y=2", "abcdef"),
        ("Authorization: Bearer {}", "abc123def456"),
        ("API_KEY={} ./run", "hunter-two"),
        ('"password": "{}"', "hunter2222"),
    ],
)
def test_anything_shaped_like_a_token_is_hidden(form, secret):
    assert judge("error: " + form.format(secret), 1).evidence == "error: " + form.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "Unexpected token: function",
        "at " + "0a" * 20,
        "test_hf_hub_download_retries_twice",
        "task-runner-1234567890123456",
    ],
)
def test_ordinary_words_are_not_hidden(text):
    assert secrets.hide_in(text) == text


def test_a_secret_is_hidden_before_the_line_is_cut():
    line = "error: " + "x " * 192 + "opensesame and more"
    assert "opens" not in judge(line, 1, redact=lambda text: text.replace("opensesame", "***")).evidence
