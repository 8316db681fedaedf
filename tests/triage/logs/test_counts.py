"""Counting tests from the summaries that real runners print."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from steadyci.triage.logs import counts
from steadyci.triage.logs.counts import CountReader, Counts
from tests.support import needs
from tests.support.suites import write_pytest_suite


def read(output, piece=10**6):
    data = output.encode() if isinstance(output, str) else output
    reader = CountReader()
    for start in range(0, len(data), piece):
        reader.feed(data[start : start + piece])
    return reader.finish(), set(reader.skip_reasons)


def printed(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def as_job_log(output):
    return b"".join(b"2026-01-02T03:04:05.0000000Z " + line + b"\r\n" for line in output.splitlines())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ("", set()),
        ("-q", set()),
        ("-qq --color=yes", set()),
        ("-q -rs --color=yes", {"no CUDA"}),
        ("-v --color=yes", {"no CUDA"}),
        ("--numprocesses 2 --color=yes -v", set()),
    ],
)
def test_pytest(options, reasons):
    write_pytest_suite(passing=90, failing=1, skipped=3)
    output = printed(sys.executable, "-m", "pytest", *options.split())
    expected = Counts(90, 1, 3), reasons
    assert read(output) == expected
    assert read(output, piece=7) == expected
    assert read(as_job_log(output)) == expected


UNITTEST = """
import unittest

class OnTheGpu(unittest.TestCase):
    @unittest.skip("no CUDA")
    def test_a(self): pass

class OnTwoGpus(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("one GPU")
    def test_b(self): pass

class OnTheCpu(unittest.TestCase):
    def test_c(self): pass

class Broken(unittest.TestCase):
    def test_d(self): self.fail()
"""


@pytest.mark.parametrize("python", ["3.10", "3.14"])
@pytest.mark.parametrize(
    ("options", "expected", "reasons"),
    [
        ("-k Gpu", Counts(0, 0, 2), set()),
        ("-k Gpu -v", Counts(0, 0, 2), {"no CUDA", "one GPU"}),
        ("-k Cpu", Counts(1, 0, 0), set()),
        ("-k On", Counts(1, 0, 2), set()),
        ("-k On -v", Counts(1, 0, 2), {"no CUDA", "one GPU"}),
        ("-k Broken -k TheGpu", Counts(0, 1, 1), set()),
    ],
)
@pytest.mark.parametrize("colours", ["0", "1"])
def test_unittest(python, options, expected, reasons, colours, monkeypatch):
    monkeypatch.setenv("PYTHON_COLORS", colours)
    Path("test_a.py").write_text(UNITTEST)
    output = printed(needs.installed(f"python-{python}/bin/python"), "-m", "unittest", *options.split())
    assert read(output) == (expected, reasons)
    assert read(as_job_log(output), piece=5) == (expected, reasons)


@pytest.mark.parametrize(("tests", "expected"), [("gpu", Counts(0, 0, 2)), (".", Counts(1, 1, 2))])
def test_ctest(tests, expected):
    Path("CTestTestfile.cmake").write_text("""
        add_test(gpu sh -c "exit 77")
        add_test(old_gpu true)
        add_test(cpu true)
        add_test(broken false)
        set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
        set_tests_properties(old_gpu PROPERTIES DISABLED 1)
    """)
    assert read(printed(needs.installed("cmake/bin/ctest"), "-R", tests))[0] == expected


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_node(reporter):
    Path("a.test.js").write_text("""
        const {test} = require("node:test");
        test("a", {skip: "no CUDA"}, () => {});
        test("b", () => {});
        test("c", () => {});
        test("d", () => { throw new Error("no") });
    """)
    output = printed(needs.program("node"), "--test", f"--test-reporter={reporter}")
    assert read(output) == (Counts(2, 1, 1), {"no CUDA"})


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("[  PASSED  ] 4 tests.\n[  SKIPPED ] 2 tests, listed below:\n[  SKIPPED ] A.b", Counts(4, 0, 2)),
        ("Test Suites: 1 passed, 1 total\nTests:       2 skipped, 4 passed, 6 total", Counts(4, 0, 2)),
        (" Test Files  1 passed (1)\n      Tests  1 failed | 4 passed | 2 skipped (7)", Counts(4, 1, 2)),
        ("  4 passing (9ms)\n  2 pending\n  1 failing", Counts(4, 1, 2)),
        ("Running 6 tests using 1 worker\n  2 skipped\n  4 passed (1.2s)", Counts(4, 0, 2)),
        ("7 examples, 1 failure, 2 pending", Counts(4, 1, 2)),
        ("test result: ok. 4 passed; 0 failed; 2 ignored; 0 measured; 9 filtered out", Counts(4, 0, 2)),
        ("     Summary [  0.1s] 4 tests run: 4 passed (1 slow), 2 skipped", Counts(4, 0, 2)),
        ("DONE 7 tests, 2 skipped, 1 failure in 0.5s", Counts(4, 1, 2)),
        ("--- PASS: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\n--- SKIP: TestB (0.00s)", Counts(1, 0, 1)),
        (
            "Tests run: 6, Failures: 0, Errors: 0, Skipped: 2, Time elapsed: 1 s\n"
            "[WARNING] Tests run: 6, Failures: 0, Errors: 0, Skipped: 2",
            Counts(4, 0, 2),
        ),
        ("100% tests passed out of 4", Counts(4, 0, 0)),
        ("=== 2 errors in 0.10s ===", Counts(0, 2, 0)),
        (
            "== 2 skipped, 9 deselected, 3 xfailed, 1 xpassed, 5 subtests passed in 61.00s (0:01:01) ==",
            Counts(1, 0, 2),
        ),
        ("tests-1  | 2 skipped in 0.10s", Counts(0, 0, 2)),
        ("#12 3.456 ===== 2 skipped in 0.10s =====", Counts(0, 0, 2)),
        ("4 passed in 0.10s\nUploading.\n2 skipped in 0.10s", Counts(4, 0, 2)),
        ("[default0]:4 passed in 0.10s\n[default1]:4 passed in 0.10s", Counts(4, 0, 0)),
    ],
)
def test_other_runners_and_wrappers(output, expected):
    assert read(output)[0] == expected
    coloured = re.sub(
        r"\d+(?= (?:pass|fail|skip|pend|tests run))|passed|skipped", "\x1b[1m\\g<0>\x1b[0m", output
    )
    assert read(coloured)[0] == expected


@pytest.mark.parametrize(
    "line",
    [
        "Pods:\n  2 pending",
        "Copied 9 files\n  2 skipped",
        "0 upgraded, 3 skipped in total",
        "3 files skipped in 2s",
        "localhost : ok=3 changed=0 unreachable=0 failed=0 skipped=2",
        "OK (skipped=2)",
        "\t  1 - a (Skipped)",
        'echo "2 skipped in 0.10s"',
        "Number of File Transfers Skipped: 4",
        "[ 50%]",
    ],
)
def test_other_programs_count_no_tests(line):
    assert read(line)[0] is None


def test_a_huge_output_is_counted_at_its_start_and_its_end_and_for_most_runners_in_between():
    def filler(size):
        return (b"x" * 1023 + b"\n") * (size // 1024 + 100)

    by_unittest = b"Ran 1 test in 0.1s\n"
    middle = filler(counts.WHOLE_START) + b"10 passed, 7 skipped in 0.10s\n" + filler(counts.WHOLE_END)
    assert read(by_unittest + middle + by_unittest, piece=65536)[0] == Counts(12, 0, 7)


def test_no_output_breaks_the_reader_or_gives_a_negative_count():
    chance = random.Random(1)
    lines = [
        b"Ran 1 test in 0.1s",
        b"OK (skipped=5)",
        b"\t1 - a (Skipped)",
        b"0% tests passed out of 0",
        b".",
    ]
    lines += [
        b"9" * 5000 + b" passed in 0.10s",
        b"\xff SKIP\r",
        b"x" * 9000 + b" 1 failed",
        b"--- SKIP: A (0s)",
    ]
    for _ in range(200):
        output = b"\n".join(chance.choices(lines, k=6))
        found = read(output, piece=chance.randint(50, 9000))[0] or Counts()
        assert min(found.passed, found.failed, found.skipped) >= 0
