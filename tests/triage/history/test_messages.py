"""Two runs of a test fail in the same way if the place, the error and the exact values agree, and the figures
are near."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from steadyci.core import dataclass_json
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import FailedJob, Failure
from steadyci.triage.history import logs, records, sameness
from steadyci.triage.history.messages import failures
from tests.support import ROOT
from tests.support.logs import step_log
from tests.support.reports import LOST_PEER, TORCHRUN, pytest_report, traceback

CLOSE = (
    "AssertionError: Tensor-likes are not close!\n\nMismatched elements: {} / 4096 (0.3%)\n"
    "Greatest absolute difference: {} at index ({}, 7) (up to 1e-05 allowed)\n"
    "Greatest relative difference: {} at index (1, 2) (up to 1.3e-06 allowed)"
)
ALLCLOSE = (
    "AssertionError: \nNot equal to tolerance rtol=1e-07, atol=0\n\nMismatched elements: {} / 9 (11.1%)\n"
    "Max absolute difference among violations: {}\n ACTUAL: array([{}, 0.5,\n       0.25])"
)
SHAPES = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x{} and 1024x8)"
NO_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}. {} MiB is free."
# The message on the base, the one here, and the origin.
MESSAGES = [
    (CLOSE.format(12, 0.002, 3, 1.5), CLOSE.format(900, 0.004, 60, "inf"), "base"),
    (CLOSE.format(12, 0.002, 3, 1.5), CLOSE.format(12, 0.9, 3, 1.5), "change"),
    (CLOSE.format(12, 0.002, 3, 1.5), CLOSE.format(12, "nan", 3, 1.5), "change"),
    (CLOSE.format(12, 0.002, 3, 1.5), CLOSE.format(12, 0.002, 3, 1.5).replace("4096", "64"), "unknown"),
    (ALLCLOSE.format(1, "1.e-03", 0.1), ALLCLOSE.format(8, 0.002, -7.5), "base"),
    (ALLCLOSE.format(1, "1.e-03", 0.1), ALLCLOSE.format(1, "1.", 0.1), "change"),
    ("assert 0.78 >= 0.9", "assert 0.27 >= 0.9", "base"),
    ("assert 0.78 >= 0.9", "assert 0.25 >= 0.9", "unknown"),
    ("assert 0.78 >= 0.9", "assert 0.012 >= 0.9", "change"),
    ("assert 0.78 >= 0.9", "assert -0.78 >= 0.9", "change"),
    ("assert 1250 < 1000", "assert 1311 < 1000", "base"),
    ("AssertionError: 900 ms is above the limit", "AssertionError: 1.2 s is above the limit", "base"),
    ("AssertionError: 900 ms is above the limit", "AssertionError: 900 s is above the limit", "change"),
    ("OSError: took 95.97621473695587 ms", "OSError: took 8.5 ms", "base"),
    ("assert (170.5 - 170.0) < 0.1", "assert (9000.6 - 9000.0) < 0.1", "base"),
    ("assert (170.5 - 170.0) < 0.1", "assert (190.5 - 170.0) < 0.1", "change"),
    (
        "AssertionError: status 404\nassert 404 < 400",
        "AssertionError: status 500\nassert 500 < 400",
        "unknown",
    ),
    ("assert 2048 == 1024", "assert 4096 == 1024", "unknown"),
    ("assert 0.5 == 0.25", "assert 0.75 == 0.25", "unknown"),
    (SHAPES.format(2048), SHAPES.format(4096), "change"),
    ("ValueError: length 4096 exceeds 2048", "ValueError: length 8192 exceeds 2048", "change"),
    (NO_MEMORY.format("900.00 MiB", 3), NO_MEMORY.format("1.50 GiB", 700), "base"),
    (NO_MEMORY.format("900.00 MiB", 3), NO_MEMORY.format("900.00 GiB", 3), "change"),
    ("ValueError: NaN at step 12 in out[3]", "ValueError: NaN at step 907 in out[61]", "base"),
    ("OSError: 20 of 500 requests failed", "OSError: 31 of 500 requests failed", "base"),
    ("OSError: 20 of 500 requests failed", "OSError: 500 of 500 requests failed", "change"),
    ("AssertionError: no keys {'a', 'b'}", "AssertionError: no keys {'b', 'a'}", "base"),
    ("assert f(tensor([0.11, -1.52]))", "assert f(tensor([0.93, 0.02]))", "base"),
    ("assert f(tensor([0.11, -1.52]))", "assert f(tensor([0.93, nan]))", "change"),
    ("KeyError: 'rope'", "KeyError: 'head'", "change"),
    ("KeyError: 'rope'", "ValueError: 'rope'", "change"),
]


@pytest.mark.parametrize("theirs, ours, origin", MESSAGES, ids=range(len(MESSAGES)))
def test_a_tests_message(compare, theirs, ours, origin):
    found = compare(step_log(*pytest_report({"test_a": ours})), step_log(*pytest_report({"test_a": theirs})))
    assert found["origin"] == origin
    assert len(found["failures"]) == 1
    assert ("Here it says" in found["why"]) == (origin != "base")


def test_both_figures_are_shown(compare):
    ours, theirs = (pytest_report({"test_a": CLOSE.format(12, figure, 3, 1.5)}) for figure in (0.9, 0.002))
    why = compare(step_log(*ours), step_log(*theirs))["why"]
    assert why.index("difference: 0.9 ") < why.index("difference: 0.002 ")


def test_the_same_message_from_another_assertion_is_new(compare):
    ours, theirs = (pytest_report({"test_a": "assert False"}, source) for source in ("assert a", "assert b"))
    assert compare(step_log(*ours), step_log(*theirs))["origin"] == "change"


SUITE = """
import os, subprocess, sys, unittest
FIGURE, FAULT = float(os.environ["FIGURE"]), os.environ["FAULT"]

def test_score():
    print("error: retried", os.getpid())
    assert FIGURE > 0.9, f"the score\\nis {FIGURE}"

def test_child():
    subprocess.run([sys.executable, "-c", "import os; {}[os.environ['FAULT']]"], check=True)

class TestSizes(unittest.TestCase):
    def test_sizes(self):
        with self.subTest(size=2):
            self.assertGreater(FIGURE, 0.9)
"""


@pytest.mark.parametrize(
    "command, other",
    [
        ("pytest", {"FIGURE": "0.012"}),
        ("pytest -rs", {"FIGURE": "0.012"}),
        ("pytest -v --tb=short", {"FAULT": "head"}),
        ("pytest -q --tb=native", {"FAULT": "head"}),
        ("pytest --tb=line -k score", {"FIGURE": "0.012"}),
        ("pytest --tb=no -k score", {"FIGURE": "0.012"}),
        ("unittest", {"FIGURE": "0.012"}),
    ],
)
def test_what_real_runners_print(compare, command, other):
    Path("suite").mkdir()
    Path("suite/test_model.py").write_text(SUITE)

    def run(**changes):
        env = {
            "FIGURE": "0.781",
            "FAULT": "rope",
            "CI": "true",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            **changes,
        }
        program = [sys.executable, "-B", "-m", *command.split()]
        done = subprocess.run(
            program, cwd="suite", env={"PATH": os.defpath, **env}, capture_output=True, text=True
        )
        return step_log(done.stdout + done.stderr)

    base = run()
    same = compare(run(FIGURE="0.693"), base)
    assert same["origin"] == "base"
    assert all("test_model" in failure for failure in same["failures"])
    assert compare(run(**other), base)["origin"] == "change"


def google(*checks):
    return "\n".join(
        ["[ RUN      ] K.A", *checks, "[  FAILED  ] K.A (3 ms)", "[  FAILED  ] K.A", " 1 FAILED TEST"]
    )


def near(*differences):
    return google(
        *(
            f"k.cc:9: Failure\nThe difference between a and b is {d}, which exceeds 0.001,"
            for d in differences
        )
    )


def ctest(*output, verbose=False):
    result = "1/1 Test #1: kernels ....***Failed    0.01 sec"
    numbered = [f"1: {line}" for line in ["Test command: ./k", *"\n".join(output).split("\n")]]
    lines = [*numbered, result] if verbose else [result, *output]
    return "\n".join([*lines, "0% tests passed, 1 tests failed out of 1"])


def cargo(message, line=3):
    panic = f"thread 'a' ({line}71) panicked at src/lib.rs:{line}:5:\n{message}\nnote: run with a backtrace"
    return (
        f"test a ... FAILED\n---- a stdout ----\n{panic}\nfailures:\ntest result: FAILED. 0 passed; 1 failed"
    )


def node(message):
    return (
        f"✖ scores (1.2ms)\n  AssertionError: {message}\n      at Test.run (node:internal/test:7:9)\n# fail 1"
    )


def launched(error, rank):
    failed = [f"[rank{rank}]: {line}" for line in traceback(error)]
    others = [f"[rank{other}]: {line}" for other in range(rank) for line in traceback(LOST_PEER)]
    return "\n".join([*failed, *others, *TORCHRUN]).replace("gpu-7", f"gpu-{rank}")


def child(error):
    return "\n".join([error, *traceback("CalledProcessError: Command 'a' returned non-zero exit status 1.")])


EXPECT = "k.cc:9: Failure\nExpected: (score) > (0.9), actual: {} vs 0.9"
THROWN = 'unknown file: Failure\nC++ exception with description "std::bad_alloc" thrown in the test body.'
CRASH = "[ RUN      ] K.{}\nci.sh: line 1: {} Segmentation fault      ./k"
# The base, the same failure again, and another one.
TRIPLES = {
    "GoogleTest": (google(EXPECT.format(0.78)), google(EXPECT.format(0.7)), google(THROWN)),
    "a check in a loop": (near(0.002, 0.04), near(0.05, 0.0011, 0.01), near(0.002, 0.04, 7.5)),
    "a crash": (CRASH.format("A", 71), CRASH.format("A", 9072), CRASH.format("B", 71)),
    "CTest": tuple(
        ctest(f"seed {seed}", f"score {score}") for seed, score in ((1, 0.78), (9, 0.7), (1, 0.01))
    ),
    "CTest -V": tuple(ctest(google(EXPECT.format(score)), verbose=True) for score in (0.78, 0.7, 0.01)),
    "Cargo": (cargo("score 0.781"), cargo("score 0.7", line=40), cargo("score 0.012")),
    "Node.js": (node("score 0.781"), node("score 0.7"), node("score 0.012")),
    "torchrun": (
        launched("KeyError: 'up'", 0),
        launched("KeyError: 'up'", 3),
        launched("KeyError: 'down'", 0),
    ),
    "torchrun in a test": tuple(
        "\n".join(pytest_report({"test_a": f"AssertionError: {launched(error, rank)}\nassert 1 == 0"}))
        for error, rank in (("KeyError: 'up'", 0), ("KeyError: 'up'", 3), ("KeyError: 'down'", 0))
    ),
    "a script": tuple(
        "\n".join(traceback(CLOSE.format(count, figure, count, 1.5)))
        for count, figure in ((3, 0.002), (50, 0.003), (3, 0.9))
    ),
    "a script's child": (child("The loss rose"), child("The loss rose"), child("The data is stale")),
    "an unknown tool": tuple(f"error: accuracy {score} is too low" for score in (0.78, 0.75, 0.012)),
    "Maven's times": tuple(
        f"{time} [ERROR] A.java:[3,5] cannot find {name}"
        for time, name in ((812, "a"), (95, "a"), (812, "b"))
    ),
    "a workspace": tuple(
        f"rootdir: {folder}\nOSError: no {folder}/{file}"
        for folder, file in (
            ("/builds/x", "a/c.json"),
            ("/data/r7/src", "a/c.json"),
            ("/builds/x", "b/c.json"),
        )
    ),
    "a runner's folder": tuple(
        f"{folder}/app/app/{file}:1:1: error: no x"
        for folder, file in (("/mnt/w", "a/c.c"), ("/srv/r@2/jobs", "a/c.c"), ("/mnt/w", "b/c.c"))
    ),
    "a table above a generic end": tuple(
        f"The update met 1 error\n+-----+\n| {name} | refused |\n+-----+\n"
        + "".join(f"Removed container {letter}\n" for letter in "abcdef")
        + "Error: The updater encountered one or more errors."
        for name in ("lodash", "lodash", "react")
    ),
}


@pytest.mark.parametrize("base, same, other", TRIPLES.values(), ids=TRIPLES)
def test_the_same_failure_is_cleared_and_another_is_not(compare, base, same, other):
    assert compare(step_log(same), step_log(base))["origin"] == "base"
    assert compare(step_log(other), step_log(base))["origin"] == "change"


FILLER = ["."] * 6000
WHOLE = {
    "an unknown tool": ["Unused: {}", *"abcdefg"],
    "a count that we cannot match": ["Problem in {}", "FAILED a.py::test_a", "=== 2 failed in 1.2s ==="],
    "a long step": ["--- FAIL: TestA", "Problem in {}", *FILLER, "error: no x"],
    "a long step of an unknown tool": ["Unused: {}", *FILLER, "Done"],
}


@pytest.mark.parametrize("lines", WHOLE.values(), ids=WHOLE)
def test_a_step_that_we_cannot_read_is_cleared_only_if_all_its_output_agrees(compare, lines):
    def log(item, seconds):
        return step_log("An earlier step", str(seconds), code=None) + step_log(
            f"Started in {seconds} s", *(line.format(item) for line in lines)
        )

    assert compare(log("a 0.78", 1.5), log("a 0.78", 20))["origin"] == "base"
    assert compare(log("b 0.78", 1.5), log("a 0.78", 1.5))["origin"] == "unknown"
    assert compare(log("a 0.01", 1.5), log("a 0.78", 1.5))["origin"] == "unknown"


def test_a_step_whose_start_was_not_kept_is_never_cleared(compare, monkeypatch):
    monkeypatch.setattr("steadyci.triage.classify.classifier.MOST_OF_START", 500)
    log = step_log("Unused: a", *FILLER, "Done")
    assert compare(log, log)["origin"] == "unknown"


def read(*output):
    classifier = Classifier(whole_job=True)
    classifier.feed(step_log(*output).encode())
    return logs.with_failures(classifier.judge(), classifier, str)


@pytest.mark.parametrize(
    "output, holds",
    [
        ("FAILED a.py::test_a", True),
        ("12 passed, 1 failed", True),
        ("a.c:1:1: error: no x", True),
        ("would reformat a.py", True),
        ("OSError: [Errno 28] No space left on device", False),
        ("error: the archive is damaged", False),
    ],
)
def test_whether_a_test_a_compiler_or_a_linter_failed(output, holds):
    assert sameness.holds_code_failure(read(output)) == holds


def test_a_stored_figure_that_is_damaged_clears_nothing():
    known = sameness.KnownFailures([Failure("test", "k", figures=["x"]), Failure("test", "k")])
    assert Failure("test", "k", figures=["1"]) not in known


def test_a_figure_is_stored_with_three_digits():
    (failure,) = read("error: 0.123456789 is too low").failures
    assert failure.figures == ["0.123"]


def test_the_file_above_lint_errors_is_looked_for_once_in_each_line(monkeypatch):
    searched = []

    class Noting:
        def search(self, text):
            searched.append(text)
            return text == "src/a.js"

    monkeypatch.setattr(failures, "compiled", lambda pattern: Noting())
    found = read(
        "src/a.js", *(f"  {line}:7  error  'x' is never used  no-unused-vars" for line in range(300))
    )
    assert len(found.failures) == 300
    assert len(searched) == 302


def test_failures_that_were_stored_without_figures_are_read_again():
    history = records.HistoryFile(str(ROOT / "tests/formats/history-v1.json"), pytest.fail).history
    assert history.runs
    assert history.scheme != logs.scheme(None)


def test_a_failure_comes_back_whole_from_the_history():
    job = read(*pytest_report({"test_a": "assert 0.78 > 0.9"}), "=== 2 failed in 9s ===")
    assert job.failures[0].figures
    assert job.output_key
    stored = json.loads(json.dumps(dataclass_json.plain(job)))
    assert dataclass_json.typed(FailedJob, stored) == job
