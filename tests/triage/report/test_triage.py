"""The `triage` command, on local logs and on GitHub's stand-in."""

import gzip
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.standins.github import TOKEN
from tests.standins.github_world import BY_A_PERSON, REPOSITORY, SHUT_DOWN, STOPPED, Spec
from tests.support import fortnight
from tests.support.git import git
from tests.support.logs import EXITED, FAILED_TEST, LOST, PIP_503, causes, losing_runner, printing, step_log
from tests.support.runners import DAY, HOUR, MINUTE, exited, failing


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.tables, self.addresses, self._in_cell = set(), [], [], False
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._in_cell:
            self.tables[-1][-1][-1] += data


@pytest.fixture
def explain(job, github, clock):
    def run(*specs, **inputs):
        run_id = github.add_run(*specs)
        clock.advance(5 * MINUTE)
        return job("triage", run_id=run_id, **inputs)

    return run


@pytest.mark.parametrize(
    "inputs, reason",
    [
        ({}, "Give exactly one of the inputs since, run-id and log"),
        ({"log": "a.gz", "since": "1d"}, "Give exactly one of the inputs since, run-id and log"),
        ({"since": "14"}, "Input since is '14': expected a duration with a unit"),
        ({"run_id": 1, "workflows": "ci.yml"}, "The input workflows only narrows since."),
        ({"log": "absent.log"}, "absent.log: Cannot be read: No such file or directory."),
        ({"log": "a.gz"}, "a.gz: The archive is damaged"),
        ({"log": "empty"}, "empty: This folder holds no files."),
        ({"log": "a.gz", "rules": "rules.yml"}, "rules.yml:1: version is 7, and this steadyci reads 1."),
        ({"run_id": 5}, f"{REPOSITORY} has no run 5."),
        ({"since": "1d", "workflows": "cj.yml"}, f"{REPOSITORY} has no workflow cj.yml"),
    ],
)
def test_bad_input(job, github, inputs, reason):
    Path("a.gz").write_bytes(gzip.compress(b"text" * 100)[:-9])
    Path("rules.yml").write_text("version: 7")
    Path("empty").mkdir()
    result = job("triage", **inputs)
    assert result.code == 1 and result.reason.startswith(reason)


def test_a_quoted_line_stays_text(explain):
    secret = "ghp_" + "a1B2" * 9
    line = f"error: <script>x</script> | [a](https://evil.example) @team ##[error]forged {secret}"
    result = explain(printing(line, name="<img src=x>\n::error::name"), report="out/report.html")
    page = Page("out/report.html")
    assert result.annotations() == [] and not result.printed(secret)
    assert not re.search(r"(?<!\\)[<\[]\w*(script|img|a\])|@team", result.summary)
    assert page.tables[0][1][-1] == line.replace(secret, "***") and not page.tags & {"script", "img", "link"}
    assert [each.startswith(f"https://github.com/{REPOSITORY}/") for each in page.addresses] == [True]


def test_one_run(explain, github):
    lost = (("error", LOST, ""),)
    result = explain(
        Spec("lint"),
        printing(PIP_503, name="install"),
        printing(FAILED_TEST, name="unit"),
        failing([exited(1)], "gone"),
        losing_runner("lost"),
        losing_runner("lost midway", log=step_log("epoch 3", code=None)),
        losing_runner("failed, then lost", log=step_log(FAILED_TEST, code=None)),
        failing([*lost, exited(1)], "exited, then lost"),
        printing("A job failed.", name="all-green (a, b)"),
        summary_jobs="other, all-green (a, b)",
    )
    assert causes(result) == [
        ("install", "outage", "pip"),
        ("unit", "change", "pytest"),
        ("gone", "unread", "no-log"),
        ("lost", "outage", "runner-lost"),
        ("lost midway", "outage", "runner-lost"),
        ("failed, then lost", "change", "pytest"),
        ("exited, then lost", "unread", "no-log"),
    ]
    assert (
        result.reason
        == "Outages caused 3 of 7 failed jobs (43%) and cost 3 runner minutes. Other failures: 2. Unread: 2."
    )
    assert github.writes() == []


def test_the_logs_redirect_gets_no_token_and_a_cut_download_starts_anew(explain, github):
    github.fail("log_file", "cut", 1)
    result = explain(printing(*["fine"] * 20_000, PIP_503))
    fetches = [each for each in github.requests if each.route == "log_file"]
    assert (causes(result), result.value("jobs")[0]["line"]) == ([("test", "outage", "pip")], 20_005)
    assert len(fetches) == 2 and TOKEN not in repr(fetches) and not result.printed("signed-")


def test_an_expired_log_is_unread(explain, github):
    github.log_retention = 0
    assert causes(explain(printing(PIP_503))) == [("test", "unread", "no-log")]


def test_it_says_when_it_may_not_read_annotations(explain, github):
    github.permissions = {"actions": "read"}
    result = explain(losing_runner(), printing(PIP_503, name="install"))
    assert [each[1] for each in causes(result)] == [
        "unread",
        "outage",
    ] and "lacks `checks: read`" in result.log


def test_a_shutdown_is_seen_after_the_exit_code_that_it_causes(explain):
    shutdown = "##[error]The runner has received a shutdown signal."
    specs = [printing(EXITED.format(code), shutdown, name=str(code)) for code in (143, 137)]
    assert causes(explain(*specs)) == [
        ("143", "outage", "runner-shutdown"),
        ("137", "change", "out-of-memory"),
    ]


@pytest.mark.parametrize("with_steadyci", [True, False])
def test_a_fortnight_gives_the_table_of_the_32_outages(job, github, clock, with_steadyci):
    clock.set(fortnight.START)
    fortnight.play(github, clock, with_steadyci=with_steadyci)
    Path("rules.yml").write_text(fortnight.RULES)
    result = job("triage", since="14d", report="report.html", rules="" if with_steadyci else "rules.yml")
    assert [result.value(name) for name in ("outages", "changes", "unread", "sampled")] == [32, 24, 0, False]
    by_cause, episodes, real = Page("report.html").tables
    rows = [row[:4] for row in reversed(episodes[1:])]
    certificate, login = (
        ["Oct 22 19:06", "Oct 22 19:14", "2", "ssh"],
        ["Oct 22 19:52", "Oct 22 20:52", "5", "brev-api"],
    )
    assert rows == [
        ["Oct 17 04:54", "Oct 17 04:54", "1", "machine"],
        ["Oct 19 09:31", "Oct 21 01:11", "21", "brev-catalog"],
        ["Oct 20 16:04", "Oct 20 16:04", "1", "brev-api"],
        *([certificate, login] if with_steadyci else [["Oct 22 19:06", "Oct 22 20:52", "7", "brev-api"]]),
        ["Oct 27 14:21", "Oct 27 23:39", "2", "brev-api"],
    ]
    assert by_cause[1][1:6] == ["21", "38%", "Oct 19 09:31", "Oct 21 01:11", "84"]
    assert sorted(int(row[1]) for row in real[1:]) == [3, 7, 7, 7]
    assert sum(each["passed_on_rerun"] for each in result.value("jobs")) == 19
    assert re.search(r"\| Outage: brev-catalog \| ▁{5}[▂-█]{3}▁{7} \|", result.summary), result.summary
    assert "Read 50 of 56 runs" in result.log and "svg" in Page("report.html").tags


def test_a_survey_counts_the_cancels_that_no_person_made(job, github, clock):
    github.fleet("spot", loses_after=MINUTE, reclaims=True)
    github.fleet("scarce", stalled=True)
    github.add_run(Spec("reclaimed", "spot", HOUR))
    github.give_up(github.add_run(Spec("not taken", "scarce")), "not taken")
    timeout = ("error", "The job has exceeded the maximum execution time of 1h0m0s", "")
    for name, told in {"slow": [timeout, STOPPED], "unwanted": [BY_A_PERSON, SHUT_DOWN, STOPPED]}.items():
        github.cancel(github.add_run(Spec(name, seconds=HOUR)), told=told)
    clock.advance(HOUR)
    assert sorted(causes(job("triage", since="1d"))) == [
        ("not taken", "outage", "runner-not-started"),
        ("reclaimed", "outage", "runner-shutdown"),
        ("slow", "change", "timeout"),
    ]


def test_a_job_that_a_later_attempt_only_lists_again_counts_once(job, github, clock):
    run_id = github.add_run(printing(FAILED_TEST, attempts=2), Spec("lint"))
    clock.advance(HOUR)
    github.rerun(run_id, failed_only=True)
    clock.advance(HOUR)
    github.rerun_job(run_id, "lint")
    clock.advance(HOUR)
    found = job("triage", since="1d").value("jobs")
    assert [(each["attempt"], each["passed_on_rerun"]) for each in found] == [(1, False), (2, False)]


def test_it_keeps_to_its_budget_and_says_what_it_left(job, github, clock):
    github.add_runs(30, printing(PIP_503), every=MINUTE)
    clock.advance(MINUTE)
    result = job("triage", since="1d", request_budget=20)
    assert (result.code, github.spent, result.value("sampled")) == (0, 20, True)
    assert (result.value("outages"), result.value("unread")) == (9, 1)
    assert "21 of 30 failed runs could not be read in full. Stopped early: the budget of 20" in result.summary


def test_an_outage_of_github_is_not_an_empty_list(job, github, clock):
    github.add_runs(2, printing(PIP_503), every=HOUR)
    github.fail("jobs", 503)
    result = job("triage", since="1d")
    assert (result.code, result.outputs.get("jobs")) == (75, None) and "HTTP 503" in result.reason


def test_it_reads_past_the_search_cap_and_not_past_since(job, github, clock):
    github.add_run(printing(PIP_503, name="too old"))
    clock.advance(2 * DAY)
    github.add_run(printing(PIP_503, name="oldest"))
    github.add_runs(1050, Spec(), every=10)
    assert causes(job("triage", since="1d")) == [("oldest", "outage", "pip")]
    short = job("triage", since="1d", request_budget=6)
    assert short.value("sampled") and "751 runs of all workflows from before" in short.summary


@pytest.mark.parametrize(
    "remote", [f"git@github.com:{REPOSITORY}.git", f"https://me@github.com/{REPOSITORY}/"]
)
def test_a_terminal_needs_only_a_clone_and_gh(job, github, clock, tmp_path, remote):
    github.add_run(printing(PIP_503))
    clock.advance(HOUR)
    git(tmp_path, "init")
    git(tmp_path, "remote", "add", "origin", remote)
    Path("gh").write_text(f'#!/bin/sh\n[ "$*" = "auth token --hostname 127.0.0.1" ] && echo {TOKEN}')
    env = {"GITHUB_TOKEN": None, "GITHUB_REPOSITORY": None, "PATH": f"{tmp_path}:/usr/bin:/bin"}
    logged_out = job("triage", since="1d", env=env, terminal=True)
    assert logged_out.code == 1 and "log in with `gh auth login`" in logged_out.log
    Path("gh").chmod(0o755)
    result = job("triage", since="1d", env=env, terminal=True)
    assert (
        result.code == 0
        and "ok: Outages caused 1 of 1 failed job" in result.log
        and not result.printed(TOKEN)
    )


def test_outside_a_clone_it_asks_for_the_repository(job):
    result = job("triage", since="1d")
    assert result.code == 1 and result.reason.startswith("This folder has no git remote on github.com.")
