"""`retry`, with real bash, pip, curl and git."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from steadyci.core import outage
from steadyci.core.errors import Dependency
from tests.support import needs
from tests.support.git import commit, git
from tests.support.logs import FAILED_TEST, PIP

DOWN = "echo 'curl: (22) The requested URL returned error: 503'; exit 22"
COMMANDS = {
    "pip": PIP + " --index-url $URL/simple demo",
    "curl": "curl -fsS $URL/files/demo-1.0-py3-none-any.whl -o demo.whl",
    "git": "git clone $URL/repo.git clone",
}


def until(attempt):
    return f'if [ "$STEADYCI_ATTEMPT" -lt {attempt} ]; then {DOWN}; fi'


def told(result):
    return (
        result.code,
        result.verdict,
        *(result.outputs.get(name) for name in ("exit_code", "attempts", "rule")),
    )


@pytest.fixture
def fetch(job, downloads, tmp_path_factory):
    """The server recovers as the second attempt starts."""
    source = tmp_path_factory.mktemp("source")
    (source / "file").write_text("text")
    commit(source)
    git(source, "clone", "--bare", ".", str(downloads.folder / "repo.git"))
    git(downloads.folder / "repo.git", "update-server-info")
    job.env.update(URL=downloads.url, PIP_CONFIG_FILE=os.devnull)
    recover = '[ "$STEADYCI_ATTEMPT" = 1 ] || curl -fsS $URL/recover\n'
    return lambda command: job("retry", run=recover + command)


@pytest.mark.parametrize(
    "program, path, how, rule",
    [
        ("pip", "/simple", 503, "pip"),
        ("pip", "/files", 503, "pip"),
        ("pip", "/files", "cut", "pip"),
        ("curl", "/files", 503, "curl"),
        ("curl", "/files", "cut", "curl"),
        ("git", "/repo.git", 503, "git"),
        ("git", "/repo.git/info", "cut", "git"),
        ("git", "/repo.git/objects", "cut", "git"),
    ],
)
def test_it_outlasts_an_outage_of_a_real_program(fetch, downloads, program, path, how, rule):
    downloads.fail(path, how)
    result = fetch(COMMANDS[program])
    assert told(result)[:4] == (0, "ok", "0", "2") and result.outputs["rule"].startswith(rule), result.log
    assert list(Path().glob("demo*.whl")) or Path("clone/file").exists()


@pytest.mark.parametrize(
    "program, path, code", [("pip", "/simple", 1), ("curl", "/files", 22), ("git", "/repo", 128)]
)
def test_it_stops_at_once_on_a_404(fetch, downloads, program, path, code):
    downloads.fail(path, 404)
    result = fetch(COMMANDS[program])
    assert told(result) == (1, "failed", str(code), "1", "not-found"), result.log


def test_the_newest_pip_is_understood_too(fetch, downloads):
    downloads.fail("/files", "cut")
    newest = COMMANDS["pip"].replace(sys.executable, str(needs.installed("python-3.14/bin/python")))
    assert told(fetch(newest)) == (0, "ok", "0", "2", "pip")


def test_the_output_of_a_build_that_pip_failed_is_still_shown(fetch):
    Path("project").mkdir()
    Path("project/pyproject.toml").write_text(
        "[build-system]\nrequires=[]\nbuild-backend='back'\nbackend-path=['.']"
    )
    Path("project/back.py").write_text("raise ValueError('nvcc is' + ' too old')")
    result = fetch(PIP + " --no-index ./project")
    assert (result.code, result.reason) == (1, "The script exited with 1: ValueError: nvcc is too old"), (
        result.log
    )


def test_a_refusal_on_loopback_is_a_real_failure(job):
    assert told(job("retry", run="curl -fsS http://127.0.0.1:9/"))[:4] == (1, "failed", "7", "1")


def test_so_is_a_cut_connection_to_the_scripts_own_server(job, downloads):
    downloads.fail("/", "drop")
    assert told(job("retry", run=f"curl -fsS {downloads.url}/simple/demo/"))[:4] == (1, "failed", "52", "1")


@pytest.mark.parametrize(
    "once",
    [
        "kill -SEGV $BASHPID",
        "python3 -c 'raise ValueError(1)'",
        "echo 'the loss diverged'; exit 1",
        f"echo '{FAILED_TEST}'; seq 300000; exit 1",
    ],
)
def test_a_cleanup_that_meets_an_outage_does_not_turn_a_failure_green(job, downloads, once):
    downloads.fail("/", 503)
    script = f"trap 'curl -fsS $URL/report || true' EXIT\n[ $STEADYCI_ATTEMPT = 2 ] || ({once})"
    result = job("retry", run=script, env={"URL": downloads.url})
    assert (result.code, result.outputs["attempts"]) == (1, "1") and "error: 503" in result.stdout
    assert result.reason.startswith("The script exited with")


def test_a_lasting_outage_exits_75_with_our_annotation(job, clock):
    started = clock.now()
    result = job("retry", run=DOWN, retry_delays="10,20")
    (error,) = result.annotations("error")
    assert told(result) == (75, "unavailable", "22", "3", "curl") and 30 <= clock.now() - started <= 33
    assert error.message.startswith(
        "Gave up after 3 attempts. An outage ended the script (download, by the rule curl: "
    )
    probe = {"inferred": True, "rule": "curl", "service": "download"}
    assert outage.parse(error.title, error.message) == (Dependency.EXTERNAL, probe)


def test_no_attempt_starts_after_the_deadline(job):
    result = job("retry", run=DOWN, retry_delays="10,10,10", deadline="15s")
    assert result.code == 75 and result.reason.startswith(
        "Gave up after 2 attempts, at the deadline of 15 s."
    )


@pytest.mark.parametrize(
    "script, code, reason",
    [
        (f"echo '{FAILED_TEST}'; exit 3", "3", f"The script exited with 3: {FAILED_TEST}"),
        ("exit 75", "75", "The script exited with 75."),
        ("false | true; echo reached", "1", "The script exited with 1."),
        (
            "kill -9 $$",
            "137",
            "The script exited with 137, so it was killed, most likely for lack of memory.",
        ),
    ],
)
def test_a_real_failure_ends_at_once_with_its_own_code(job, script, code, reason):
    result = job("retry", run=script)
    assert (*told(result)[:4], result.reason) == (1, "failed", code, "1", reason)


def test_retry_on_any_repeats_a_real_failure_and_still_calls_it_one(job):
    result = job("retry", run="exit 3", retry_on="any", retry_delays="1")
    assert (*told(result)[:4], result.reason) == (
        1,
        "failed",
        "3",
        "2",
        "Gave up after 2 attempts. The script exited with 3.",
    )


def test_a_script_declares_an_outage_but_must_also_fail(job):
    line = "echo 'steadyci-outage: no licence'"
    assert told(job("retry", run=f"{line}; exit 1", retry_delays="1")) == (
        75,
        "unavailable",
        "1",
        "2",
        "declared",
    )
    assert told(job("retry", run=line))[:4] == (0, "ok", "0", "1")


def test_only_the_last_attempt_speaks_to_the_runner(job):
    script = f"""
        echo "n$STEADYCI_ATTEMPT=a=b" >>"$GITHUB_OUTPUT"
        printf 'V%s<<E\\nx\\nE\\n' $STEADYCI_ATTEMPT >>"$GITHUB_ENV"
        {until(2)}
        printf 'lines<<END\\none\\n\\ntwo\\nEND\\nverdict=forged\\n' >>"$GITHUB_OUTPUT"
        echo '::notice::from the script'
    """
    result = job("retry", run=script)
    assert result.value("outputs") == {"n2": "a=b", "lines": "one\n\ntwo", "verdict": "forged"}
    assert (result.verdict, result.exported) == ("ok", {"V2": "x"})
    assert [each.message for each in result.annotations("notice")] == ["from the script"]


@pytest.mark.parametrize(
    "text, message", [("oops", "is not `name=value`"), ("a<<END", "opens a value that never ends")]
)
def test_a_broken_output_file_fails_the_step(job, text, message):
    result = job("retry", run=f"echo '{text}' >$GITHUB_OUTPUT")
    assert result.code == 1 and result.reason.startswith(f"Line 1 of $GITHUB_OUTPUT {message}")


def test_a_secret_of_the_job_is_not_quoted(job):
    result = job("retry", run='echo "error: $MY_TOKEN is wrong"; false', env={"MY_TOKEN": "correct horse"})
    assert result.reason == "The script exited with 1: error: *** is wrong"


def test_the_default_rules_file_and_the_working_directory(job):
    Path(".github/sub").mkdir(parents=True)
    Path(".github/steadyci-rules.yml").write_text("version: 1\ndisable: [curl]\n")
    result = job("retry", run=f"touch here; {DOWN}", working_directory=".github/sub")
    assert told(result)[:4] == (1, "failed", "22", "1") and Path(".github/sub/here").exists()


@pytest.mark.parametrize(
    "inputs, reason",
    [
        ({"rules": "rules.yml"}, "rules.yml:2: disable names 'crul', which is not a built-in rule."),
        ({"working_directory": "absent"}, "Input working-directory is 'absent', which is not a folder."),
        ({"retry_on": "outage, hang"}, "Input retry-on is 'outage, hang'"),
        ({"silence": "0"}, "Input silence is '0'"),
    ],
)
def test_bad_input_is_refused_before_the_script_starts(job, inputs, reason):
    Path("rules.yml").write_text("version: 1\ndisable: [crul]\n")
    result = job("retry", run="touch started", **inputs)
    assert result.code == 1 and result.reason.startswith(reason) and not Path("started").exists()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def gone(pid):
    while alive(pid):  # A killed process takes a moment to die. The test's own limit ends a wrong wait.
        pass
    return True


CHILDREN = """trap 'echo tidied; exit 0' TERM
setsid sleep 60 >/dev/null 2>&1 &
echo $! >pid; echo ready
sleep 60 & wait"""


@pytest.mark.timeout(30)
def test_a_timeout_ends_all_children_and_is_no_outage(job):
    result = job("retry", run=CHILDREN, timeout="0.5")
    assert told(result) == (1, "failed", "", "1", "timeout") and "tidied" in result.stdout
    assert result.reason == "The script was ended at its timeout of 0.5 s." and gone(
        int(Path("pid").read_text())
    )


@pytest.mark.timeout(30)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_output_is_live_and_a_cancel_ends_all_children(job, number):
    process = job.start("retry", run=CHILDREN)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(number)
    result = job.finish(process)
    assert gone(int(Path("pid").read_text()))
    assert number == signal.SIGKILL or (result.code, result.reason) == (1, "Cancelled before it finished.")


@pytest.mark.timeout(30)
def test_a_script_that_passes_may_leave_a_server_that_prints_later(job):
    script = "mkfifo ask answer; (exec 3<ask 4>answer; seq 100000; echo alive >&4) &"
    assert job("retry", run=script).code == 0
    Path("ask").write_text("")
    assert Path("answer").read_text() == "alive\n"


HANGS = "echo started; [ $STEADYCI_ATTEMPT = 2 ] || sleep 60"


@pytest.mark.parametrize(
    "limit, when",
    [
        ("timeout", "at its timeout of 0.5 s"),
        (
            "silence",
            "after it had printed nothing for 0.5 s. If it was at work, a program may be buffering its "
            "output. Run that with `stdbuf -oL`",
        ),
    ],
)
def test_a_hang_is_repeated_only_if_that_is_asked_for(job, limit, when):
    result = job("retry", run=HANGS, **{limit: "0.5"})
    assert (*told(result), result.reason) == (1, "failed", "", "1", limit, f"The script was ended {when}.")
    assert told(job("retry", run=HANGS, retry_on="outage, timeout", **{limit: "0.5"}))[:4] == (
        0,
        "ok",
        "0",
        "2",
    )


def test_output_keeps_silence_away(job):
    result = job(
        "retry", run="yes x | while read -r line; do echo; sleep 0.01; done", silence="1", timeout="1.3"
    )
    assert (result.code, result.outputs["rule"]) == (1, "timeout")


def test_a_hang_after_a_real_failure_is_not_repeated(job):
    result = job("retry", run=f"echo '{FAILED_TEST}'; sleep 60", silence="0.5", retry_on="outage,timeout")
    assert told(result) == (1, "failed", "", "1", "pytest")
    assert result.reason.endswith(f"It had already failed: {FAILED_TEST}")


@pytest.mark.parametrize("script, code", [("exit 3", 1), (DOWN, 75)])
def test_retry_on_timeout_alone_repeats_nothing_else(job, script, code):
    result = job("retry", run=script, retry_on="timeout")
    assert (result.code, result.outputs["attempts"]) == (code, "1")


def test_between_runs_before_each_further_attempt(job):
    result = job("retry", run=f"echo run >>order; {until(3)}", between="echo $STEADYCI_ATTEMPT >>order")
    assert (result.code, Path("order").read_text().split()) == (0, ["run", "2", "run", "3", "run"])


def test_no_attempt_follows_a_between_that_failed(job):
    result = job("retry", run=until(2), between="exit 4")
    assert (result.code, result.outputs["attempts"], result.reason) == (
        1,
        "1",
        "Attempt 2 was not started. The script of the input between exited with 4.",
    )


def test_it_needs_no_package_from_the_index_that_may_be_down(job):
    python = needs.installed("python-3.10/bin/python")
    assert subprocess.run([python, "-I", "-c", "import yaml"], capture_output=True).returncode == 1
    result = job.script("retry", run=until(2), retry_delays="0", python=python, env={"PIP_NO_INDEX": "1"})
    assert told(result) == (0, "ok", "0", "2", "curl"), result.log


def test_a_rules_file_that_needs_that_index_costs_only_a_warning(job):
    Path("rules.yml").write_text("version: 1\n")
    python = needs.installed("python-3.10/bin/python")
    env = {"PIP_INDEX_URL": "http://127.0.0.1:9/", "PIP_RETRIES": "0", "PIP_FIND_LINKS": None}
    result = job.script("retry", run=until(2), rules="rules.yml", retry_delays="0", python=python, env=env)
    assert told(result) == (0, "ok", "0", "2", "curl"), result.log
    assert "Your rules need PyYAML, so only the built-in ones are used this time." in result.log
