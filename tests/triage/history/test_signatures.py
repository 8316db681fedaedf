"""What failed, as a set, and `triage --log A --base-log B`."""

import re
from pathlib import Path

import pytest

from steadyci.triage.history import versions
from tests.support.logs import PIP_503, step_log
from tests.support.origins import pytest_log
from tests.support.rules import table


@pytest.mark.parametrize(
    "form", table("history/versions.yml")["versions"], ids=lambda form: form["example"][:30]
)
def test_each_version_is_found(form):
    stamped = re.sub("(?m)^", "2026-01-02T03:04:05.1234567Z ", form["example"])
    found = versions.find(stamped.encode())
    assert found and all(what.startswith(form["what"].split()[0]) for what in found)
    assert all(each in form["example"] for listed in found.values() for each in listed)


def go(name, said, line=9, seconds="0.01"):
    return f"--- FAIL: {name} ({seconds}s)\n    a_test.go:{line}: {said}\nFAIL\nFAIL\texample/a\t{seconds}s"


def eslint(path, line):
    return f"/src/{path}\n  {line}:7  error  'x' is never used  no-unused-vars"


def rust(path, line):
    return f"error[E0425]: cannot find value `x` in this scope\n  --> {path}:{line}:5"


JEST = "  ● api {}\n    Expected: 200\n    Received: {}\nTests:       1 failed, 3 passed, 4 total"
FILES = [f"src/part_{number}.c" for number in range(30)]
SAME = {
    "other lines and times": (go("TestA", "got 1"), go("TestA", "got 1", 31, "2.50")),
    "a subset": ("a.c:1:1: error: no x", "a.c:7:1: error: no x\nb.c:2:1: error: no y"),
    "temporary paths": (
        "OSError: /tmp/pytest-of-runner/pytest-3/test_a0/x is locked",
        "OSError: /tmp/pytest-of-ci/pytest-12/test_a1/x is locked",
    ),
    "ids and ports": (
        "error: request 3f2a9c1d-77aa-4b1e-9c1d-0a1b2c3d4e5f to a:40123 was refused at 10:02:03",
        "error: request 0c1d2e3f-1234-4abc-8def-aabbccddeeff to a:51007 was refused at 23:59:01",
    ),
    "another runner's folder": (
        "/home/runner/work/app/app/a.c:1:1: error: no x",
        "/opt/r2/_work/app/app/a.c:1:1: error: no x",
    ),
    "other frames": (
        "java.lang.IllegalStateException: closed\n\tat a.B.c(B.java:3)",
        "java.lang.IllegalStateException: closed\n\tat a.D.e(D.java:9)\n\tat a.B.c(B.java:4)",
    ),
    "a moved lint error": (eslint("a.js", 3), eslint("a.js", 90)),
    "an unknown tool": (
        "Checking 12 keys\nThe key `a` is missing",
        "Checking 12 keys\nThe key `a` is missing",
    ),
}
DIFFERENT = {
    "another test": (go("TestA", "got 1"), go("TestB", "got 1")),
    "another case of a test": ("FAILED a.py::test_a[1] - no", "FAILED a.py::test_a[2] - no"),
    "the same test in a new way": (go("TestA", "got 1"), go("TestA", "timed out")),
    "another value": (JEST.format("gets", 404), JEST.format("gets", 503)),
    "the same mistake once more": ("a.c:1:1: error: no x\na.c:9:1: error: no x", "a.c:1:1: error: no x"),
    "the same mistake in another file": (eslint("a.js", 3), eslint("b.js", 3)),
    "the same mistake on one more line": (f"{eslint('a.js', 3)}\n{eslint('a.js', 9)}", eslint("a.js", 3)),
    "the same for rustc": (rust("src/a.rs", 3), rust("src/b.rs", 3)),
    "an unknown tool after a known one": (
        go("TestA", "no") + "\nThe licence check failed",
        go("TestA", "no"),
    ),
    "a file in a diff": tuple(f"diff --git a/{n} b/{n}\n-x\n+y\nError: not formatted" for n in "ab"),
    "one more file in a long list": tuple(
        "\n".join([*listed, "The format check failed"]) for listed in (FILES, FILES[1:])
    ),
    "a row of a table": tuple(f"| {n} | 17% |\nThe coverage check failed" for n in "ab"),
}


@pytest.mark.parametrize("ours, theirs", SAME.values(), ids=SAME)
def test_one_failure_survives_what_varies(compare, ours, theirs):
    assert compare(step_log(ours), step_log(theirs))["origin"] == "base"


@pytest.mark.parametrize("ours, theirs", DIFFERENT.values(), ids=DIFFERENT)
def test_anything_new_is_the_changes(compare, ours, theirs):
    assert compare(step_log(ours), step_log(theirs))["origin"] == "change"


def test_ten_old_errors_and_one_new_one(compare, job):
    old = [f"a.py:{number}:1: F401 `m{number}` imported but unused" for number in range(10)]
    new = "b.py:1:1: F821 Undefined name `x`"
    found = compare(step_log(*old, new), step_log(*old))
    assert (found["origin"], found["failures"][0], len(found["failures"])) == ("change", new, 11)
    assert found["evidence"] == new and found["why"].endswith(new)


def test_a_failure_in_a_second_step_counts(compare):
    first = pytest_log("test_a")
    assert compare(first + step_log("error: no changelog entry"), first)["origin"] == "change"


@pytest.mark.parametrize(
    "log, why",
    [
        (step_log(), "a step failed and did not say why"),
        (step_log("a.go:1:1: undefined: x", "a.go:9:1: too many errors"), "the log is cut short"),
        (step_log("error: no x", code=None), "the log is cut short"),
        (step_log("error: no x").partition("##[endgroup]\n")[2], "only the end of the failed step"),
    ],
    ids=range(4),
)
def test_what_was_not_all_read_is_never_cleared(compare, log, why):
    found = compare(log, log if "[error]" in log else step_log("error: no x"))
    assert found["origin"] == "unknown" and why in found["why"]


@pytest.mark.parametrize(
    "log, why",
    [
        (step_log("a", *"bcdef"), "a step failed and did not say why"),
        (step_log("a", "FAILED a.py::b", "2 failed in 1s"), "the log counts 2 failures, and names only 1"),
        (step_log("a", go("TestA", "no"), *["."] * 6000, "error: no x"), "only the end of the failed step"),
    ],
    ids=range(3),
)
def test_what_was_not_all_understood_is_not_cleared_by_other_output(compare, log, why):
    found = compare(log, log.replace("\na\n", "\nz\n"))
    assert found["origin"] == "unknown"
    assert why in found["why"]


def test_a_line_that_the_passing_log_has_too_is_no_evidence(compare):
    noise = "error: the optional cache is off"
    found = compare(step_log(noise, "error: no x"), step_log(noise, code=None))
    assert (found["origin"], found["evidence"], found["failures"]) == (
        "change",
        "error: no x",
        ["error: no x"],
    )


def test_nothing_is_inherited_from_a_log_that_passed(compare):
    assert compare(step_log("error: no x"), step_log("error: no x", code=None))["origin"] == "change"


def test_changed_names_what_differs_in_both_logs(compare):
    ours = "Successfully installed NumPy-2.1.0 six-1.16.0 new-1.0\n" + pytest_log("test_a", image="2.0")
    found = compare(ours, "Successfully installed numpy-2.0.0 six-1.16.0\n" + pytest_log())
    assert found["changed"] == [
        {"what": "pip numpy", "from": "2.0.0", "to": "2.1.0"},
        {"what": "runner image version", "from": "1.0", "to": "2.0"},
    ]


@pytest.mark.parametrize(
    "log, base, origin",
    [
        (step_log(PIP_503), step_log(PIP_503), "outage"),
        (pytest_log("a"), step_log(PIP_503), "unknown"),
        (pytest_log("a"), "", "unknown"),
    ],
    ids=range(3),
)
def test_an_outage_is_neither_inherited_nor_a_base(compare, log, base, origin):
    assert compare(log, base)["origin"] == origin


@pytest.mark.parametrize(
    "inputs, reason",
    [
        ({"log": "a,b", "base_log": "a"}, "The input base-log goes with exactly one log."),
        ({"log": "a", "base_log": "."}, ".: This holds the logs of several jobs."),
        ({"log": ".", "base_log": "a"}, ".: This holds several failed jobs."),
        ({"log": "a", "base_log": "absent"}, "absent: Cannot be read"),
        ({"log": "a", "history": "h"}, "The inputs history, comment and open-issue have no effect with log."),
        ({"pull_request": "soon"}, "Input pull-request is 'soon'"),
        ({"pull_request": "7"}, "example/caller has no pull request 7."),
        ({"run_id": "7", "history": "."}, ".: This is a folder."),
    ],
)
def test_bad_input(job, github, inputs, reason):
    for name in "ab":
        Path(name).write_text(pytest_log("test_a"))
    result = job("triage", **inputs)
    assert result.code == 1 and result.reason.startswith(reason)
