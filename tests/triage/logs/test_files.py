"""`triage --log` finds each job's log in files, folders and archives."""

import gzip
import zipfile
from pathlib import Path

import pytest

from tests.support.logs import FAILED_TEST, PIP_503, causes, step_log


def test_files_folders_and_archives(job):
    Path("logs/deep").mkdir(parents=True)
    Path("logs/a.log").write_text(step_log(PIP_503))
    Path("logs/deep/b.gz").write_bytes(gzip.compress(step_log(FAILED_TEST).encode()))
    Path("logs/empty").touch()
    Path("marked.txt").write_text(step_log(PIP_503), "utf-8-sig")
    with zipfile.ZipFile("run.zip", "w") as archive:
        archive.writestr("0_lint.txt", step_log("All fine.", code=None))
        archive.writestr("1_test.txt", step_log(PIP_503))
        archive.writestr("test/2_Run.txt", step_log(PIP_503))
    result = job("triage", log="logs, marked.txt\nrun.zip")
    assert causes(result) == [
        ("logs/a.log", "outage", "pip"),
        ("logs/deep/b.gz", "change", "pytest"),
        ("logs/empty", "unread", "no-log"),
        ("marked.txt", "outage", "pip"),
        ("run.zip/1_test.txt", "outage", "pip"),
    ]
    assert [result.value(name) for name in ("outages", "changes", "unread")] == [3, 1, 1]
    assert {"line": 5, "evidence": PIP_503}.items() <= result.value("jobs")[0].items()


def test_the_output_of_gh_holds_several_jobs(job):
    logs = {"install": step_log(PIP_503), "lint": step_log(code=None), "unit (a)": step_log(FAILED_TEST)}
    stamp = "2026-01-02T03:04:05.0000000Z"
    rows = [f"{name}\tRun\t{stamp} {line}\n" for name, log in logs.items() for line in log.splitlines()]
    Path("gh.log").write_text("".join(rows))
    assert causes(job("triage", log="gh.log")) == [
        ("gh.log/install", "outage", "pip"),
        ("gh.log/unit (a)", "change", "pytest"),
    ]


@pytest.mark.parametrize(
    "members, expected",
    [
        (
            {
                "0_lint.txt": step_log(code=None),
                "1_test.txt": step_log(PIP_503),
                "lint/1_Set up job.txt": "Runner",
                "test/1_Set up job.txt": "Runner",
                "test/2_Run.txt": step_log(PIP_503),
            },
            ["outage"],
        ),
        ({"test/1_Set up job.txt": "Runner\n", "test/2_Run.txt": step_log(PIP_503)}, ["outage"]),
        ({"a.log": PIP_503, "more/b.log": FAILED_TEST}, ["outage", "change"]),
    ],
)
def test_an_archive_is_judged_alike_zipped_and_unzipped(job, members, expected):
    with zipfile.ZipFile("run.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
        archive.extractall("run")
    found = [[cause for _, cause, _ in causes(job("triage", log=path))] for path in ("run.zip", "run")]
    assert found == [expected, expected]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_zip_is_called_so(job, method):
    with zipfile.ZipFile("run.zip", "w", method) as archive:
        archive.writestr("1_test.txt", step_log(*map(str, range(999))))
    data = Path("run.zip").read_bytes()
    Path("run.zip").write_bytes(data[:60] + b"\xff" * 40 + data[100:])
    result = job("triage", log="run.zip")
    assert result.code == 1 and result.reason.startswith("run.zip: The archive is damaged")


def test_a_run_whose_jobs_all_passed_has_no_failed_job(job):
    Path("run").mkdir()
    Path("run/0_lint.txt").write_text(step_log("All fine.", code=None))
    result = job("triage", log="run")
    assert causes(result) == []
    assert result.reason == "No failed job was found."


def test_bad_bytes_in_a_log_are_replaced(job):
    Path("a.log").write_bytes(step_log("error: caf\xe9 is closed").encode("latin-1"))
    assert job("triage", log="a.log").value("jobs")[0]["evidence"] == "error: caf\ufffd is closed"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_log_that_is_not_text_is_neither_an_outage_nor_a_pass(job, encoding):
    Path("run").mkdir()
    Path("run/0_outage.txt").write_text(step_log(PIP_503), encoding)
    Path("run/1_passed.txt").write_text(step_log("All fine.", code=None), encoding)
    result = job("triage", log="run")
    assert causes(result) == [
        ("run/0_outage.txt", "unread", "not-text"),
        ("run/1_passed.txt", "unread", "not-text"),
    ]
    assert "Save it as UTF-8" in result.log

    Path("failed.log").write_text(step_log(FAILED_TEST))
    (compared,) = job("triage", log="failed.log", base_log="run/1_passed.txt").value("jobs")
    assert compared["origin"] == "unknown"
    assert "the base's log is not UTF-8 text" in compared["why"]
