"""Green needs tests that ran, and `shell`."""

from pathlib import Path

import pytest

from tests.support.logs import PIP_503, step_log
from tests.support.suites import PYTEST, write_pytest_suite


def summary(text):
    return f"echo '=== {text} in 0.10s ==='"


def test_a_script_whose_tests_all_skip_fails_with_their_reasons_and_is_not_repeated(job):
    write_pytest_suite(skipped=40, reason="CUDA is not available")
    result = job("retry", run=f"{PYTEST} -rs", retry_on="any")
    assert result.code == 1
    assert 'none passed, and 40 were skipped. The reasons given: "CUDA is not available".' in result.reason
    assert result.value("tests") == {"passed": 0, "failed": 0, "skipped": 40}
    assert (result.outputs["attempts"], result.outputs["exit_code"]) == ("1", "0")
    assert result.outputs["rule"] == "too-few-tests"


@pytest.mark.parametrize(
    ("script", "floor", "code", "said"),
    [
        (summary("40 skipped"), "", 1, "pytest does with -rs"),
        (summary("40 skipped"), "0", 0, "0 tests passed, and 40 were skipped."),
        (summary("1 passed, 40 skipped"), "", 0, "The script passed. 1 test passed, and 40 were skipped."),
        (summary("9 passed, 1 skipped"), "10", 1, "min-tests is 10, but 9 passed, and 1 was skipped."),
        (summary("10 passed"), "10", 0, "10 tests passed."),
        ("echo Built.", "", 0, "The script passed."),
        ("echo Built.", "1", 1, "no summary of a test runner"),
        ("true", "many", 1, "min-tests"),
    ],
)
def test_the_floor(job, script, floor, code, said):
    result = job("retry", run=script, min_tests=floor)
    assert result.code == code, result.log
    assert said in result.reason


def test_a_failed_script_has_counts_and_one_without_tests_has_none(job):
    failed = job("retry", run=f"{summary('2 failed, 3 passed')}; exit 1")
    assert failed.value("tests") == {"passed": 3, "failed": 2, "skipped": 0}
    assert job("retry", run="true").outputs["tests"] == ""


def test_the_tests_of_an_earlier_attempt_do_not_count(job):
    first = f"{summary('9 passed')}; echo 'steadyci-outage: the licence server is down'; exit 1"
    result = job("retry", run=f'if [ "$STEADYCI_ATTEMPT" = 1 ]; then {first}; fi; {summary("9 skipped")}')
    assert (result.code, result.outputs["attempts"]) == (1, "2")


def test_a_secret_in_a_reason_is_hidden(job):
    write_pytest_suite(skipped=1, reason="hunter2-of-the-job and masked-later were refused")
    script = f"{PYTEST} -rs; echo ::add-mask::masked-later"
    result = job("retry", run=script, env={"MY_TOKEN": "hunter2-of-the-job"})
    assert '"*** and *** were refused"' in result.reason


def test_triage_calls_it_one_real_failure_whatever_the_counts_and_reasons(job):
    def log(skipped):
        said = job(
            "retry", run=f'echo "SKIPPED [1] a.py:1: {PIP_503}"; {summary(f"{skipped} skipped")}'
        ).reason
        return step_log(f"=== {skipped} skipped in 0.10s ===", f"##[error]{said}")

    Path("here.log").write_text(log(41))
    Path("base.log").write_text(log(40))
    (found,) = job("triage", log="here.log", base_log="base.log").value("jobs")
    assert (found["cause"], found["rule"], found["origin"]) == ("change", "too-few-tests", "base")


@pytest.fixture
def home(job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    job.env["HOME"] = str(folder)
    return folder


def test_a_login_shell_has_the_profiles_variables_and_functions_and_the_jobs_path(job, home):
    (home / ".profile").write_text('echo Welcome; . "$HOME/.bashrc"')
    (home / ".bashrc").write_text("""
        case $- in *i*) ;; *) return ;; esac
        export PATH=/usr/bin:/bin FROM_PROFILE=1
        activate() { export ACTIVE=$1; }
        cd /
    """)
    Path("it's here/tools").mkdir(parents=True)
    Path("it's here/tools/tool").symlink_to("/bin/echo")
    job.env["PATH"] = f"{Path.cwd()}/it's here/tools:/usr/bin:/bin"
    script = 'activate base; tool "said $ACTIVE $FROM_PROFILE ${PWD##*/}" >&2; false | true; tool late'
    assert job("retry", run=script).outputs["exit_code"] == "127"
    login = job("retry", run=script, shell="login", working_directory="it's here")
    assert login.outputs["exit_code"] == "1"
    assert "said base 1 it's here\n" in login.log
    assert "late" not in login.log
    assert "Welcome" not in login.log


@pytest.mark.parametrize("profile", ["exit 0", "exec sh"])
def test_a_profile_that_ends_the_shell_is_no_pass(job, home, profile):
    (home / ".profile").write_text(profile)
    result = job("retry", run="true", shell="login")
    assert result.code == 1
    assert "The login profile ended its shell" in result.reason
