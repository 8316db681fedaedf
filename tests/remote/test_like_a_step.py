"""Variables, outputs, `setup`, `triage` and `shell`."""

import sys
from pathlib import Path

import pytest

from tests.standins.server import Remote, Response
from tests.support.brev import annotated

OUTAGE = "echo 'curl: (6) Could not resolve host: huggingface.co'; exit 6"
COUNT = "echo x >>~/{0}; count=$(wc -l <~/{0})\n"


class DownIndex:
    def handle(self, request):
        return Response(503 if "down" in request.path else 404)


def runs(machines, name):
    return sum(len(each.read_text().split()) for each in machines.homes.glob(f"*/{name}"))


def test_the_script_gets_the_runs_variables_and_no_token_or_path_of_the_runner(brev_run, job):
    public = {"GITHUB_SHA": "abc123", "GITHUB_HEAD_REF": "it's $(odd)", "GITHUB_REPOSITORY": "example/caller"}
    private = (
        "GITHUB_TOKEN",
        "ACTIONS_RUNTIME_TOKEN",
        "GITHUB_WORKSPACE",
        "GITHUB_ACTION_PATH",
        "GITHUB_NEW",
    )
    env = {**public, "GITHUB_REF": "theirs", **dict.fromkeys(private, "on-the-runner")}
    assert brev_run("--env=GITHUB_REF=mine", run="env >seen", download="seen", env=env).code == 0
    text = Path("seen").read_text()
    seen = dict(line.split("=", 1) for line in text.splitlines())
    assert (
        seen.items()
        >= {**public, "CI": "true", "GITHUB_REF": "mine", "GITHUB_WORKSPACE": seen["PWD"]}.items()
    )
    assert "on-the-runner" not in text and str(job.folder) not in text and "GITHUB_ACTIONS" not in seen


@pytest.mark.parametrize("code", [0, 1])
def test_outputs_and_the_summary_come_back_as_data(brev_run, code):
    script = r"""
        printf 'score=0.9\r\nverdict=mine\nurl=a=b<<c\n\n' >>"$GITHUB_OUTPUT"
        printf 'text<<END\n::error::x\n\nk=é\nEND\n' >>"$GITHUB_OUTPUT"
        echo "leak=$HF_TOKEN" >>"$GITHUB_OUTPUT"
        printf '### Results\n%s\n<!-- open' "$HF_TOKEN" >>"$GITHUB_STEP_SUMMARY"
        echo LD_PRELOAD=evil >>"$GITHUB_ENV"; echo /evil >>"$GITHUB_PATH"
    """
    result = brev_run("--env=HF_TOKEN=hf_0123456789", run=f"{script}\nexit {code}")
    written = {"score": "0.9", "verdict": "mine", "url": "a=b<<c", "text": "::error::x\n\nk=é", "leak": "***"}
    assert (result.code, result.value("outputs"), result.verdict) == (code, written, ["ok", "failed"][code])
    assert result.summary.endswith("### Results\n***\n<!-- open\n") and not result.printed("hf_0123456789")
    assert (result.exported, result.files["GITHUB_PATH"], len(result.annotations())) == ({}, "", code)


@pytest.mark.parametrize(
    ("written", "message", "kept"),
    [
        ("printf 'hunter2\\na=1\\n'", "Line 1 of $GITHUB_OUTPUT is not `name=value`", {"a": "1"}),
        (
            "printf 'a=1\\nb<<END\\nhunter2\\n'",
            "Line 2 of $GITHUB_OUTPUT opens a value that never ends",
            {"a": "1"},
        ),
        ("printf 'a=%0600000d' 0", "wrote over 512 KiB to $GITHUB_OUTPUT", {}),
        ("printf 'a=\\0'", "wrote a zero byte to $GITHUB_OUTPUT", {}),
    ],
)
def test_outputs_that_cannot_be_read_fail_the_step_as_on_a_runner(brev_run, written, message, kept):
    result = brev_run(run=f'{written} >>"${{GITHUB_OUTPUT:-/dev/null}}"')
    assert (result.code, result.value("outputs"), "hunter2" in result.log) == (1, kept, False)
    assert message in result.reason
    failed = brev_run(run=f'{written} >>"$GITHUB_OUTPUT"; exit 3')
    assert (
        failed.reason == "The script exited with 3." and message in failed.annotations("warning")[0].message
    )


def test_a_long_summary_is_cut_between_lines(brev_run):
    result = brev_run(run='seq 1000000 1200000 >"$GITHUB_STEP_SUMMARY"')
    assert (result.code, result.value("outputs")) == (0, {})
    assert result.summary.endswith("\n1065535\n\nThe script's summary was cut at 512 KiB.\n\n")


def test_setup_is_repeated_after_an_outage_and_hands_over_its_variables(brev_run, machines, clock):
    setup = (
        COUNT.format("setups")
        + f"""
        echo "try$count=1" >>"$GITHUB_OUTPUT"; echo "MODE=fast$count" >>"$GITHUB_ENV"
        if ((count < 3)); then {OUTAGE}; fi
        mkdir bin; echo 'echo tool $MODE' >bin/tool; chmod +x bin/tool; echo "$PWD/bin" >>"$GITHUB_PATH"
    """
    )
    result = brev_run(setup=setup, run=COUNT.format("runs") + 'echo "said=$(tool)" >>"$GITHUB_OUTPUT"')
    assert (result.code, runs(machines, "setups"), runs(machines, "runs"), clock.waits) == (
        0,
        3,
        1,
        [60, 120],
    )
    assert result.value("outputs") == {"try3": "1", "said": "tool fast3"}


def test_a_setup_that_copies_the_github_variables_keeps_the_outputs_of_run(brev_run):
    result = brev_run(
        setup="""env | grep ^GITHUB_ >>"$GITHUB_ENV"; echo GITHUB_OWN=7 >>"$GITHUB_ENV" """,
        run='echo "score=$GITHUB_OWN" >>"$GITHUB_OUTPUT"; echo "### Seven" >>"$GITHUB_STEP_SUMMARY"',
    )
    assert (result.code, result.value("outputs")) == (0, {"score": "7"}) and "### Seven" in result.summary


def test_a_secret_that_setup_hands_over_is_hidden(brev_run):
    setup = 'echo HF_TOKEN=hf_0123456789 | tee "$GITHUB_ENV" "$GITHUB_OUTPUT" >"$GITHUB_STEP_SUMMARY"'
    result = brev_run(setup=setup, run='echo "using $HF_TOKEN"')
    assert (result.code, result.printed("hf_0123456789"), "using ***" in result.log) == (0, False, True)


def test_an_index_outage_that_pip_tells_only_its_log_is_seen(brev_run, machines):
    with Remote(DownIndex) as index:
        pip = f"{sys.executable} -m pip download --no-cache-dir --retries 0 --index-url {index.url}"
        down, absent = (brev_run(setup=f"{pip} {name}", retry_delays="none") for name in ("down", "absent"))
    assert (down.code, absent.code) == (75, 1) and "503" in down.reason


@pytest.mark.parametrize(
    ("setup", "code", "attempts", "reason"),
    [(OUTAGE, 75, 3, "Gave up after 3 attempts"), ("exit 4", 1, 1, "The setup script exited with 4.")],
)
def test_the_script_does_not_start_after_a_failed_setup(brev_run, machines, setup, code, attempts, reason):
    setup = COUNT.format("setups") + f"touch log; {setup}"
    result = brev_run(setup=setup, run=COUNT.format("runs"), retry_delays="1,2", download="log")
    assert (result.code, runs(machines, "setups"), runs(machines, "runs")) == (code, attempts, 0)
    assert reason in result.reason and Path("log").exists() and "exit_code" not in result.outputs


@pytest.mark.parametrize(
    ("script", "triage", "code"),
    [(OUTAGE, True, 75), (OUTAGE, False, 1), ("echo 'FAILED tests/test_a.py::test_b'; exit 1", True, 1)],
)
def test_triage_reports_an_outage_but_never_starts_the_script_again(brev_run, machines, script, triage, code):
    result = brev_run(run=COUNT.format("runs") + script, triage=triage)
    assert (result.code, runs(machines, "runs")) == (code, 1)
    if code == 75:
        found = annotated(result)
        assert (found.dependency, found.probe["inferred"], result.outputs["exit_code"]) == (
            "external",
            True,
            "6",
        )
        assert "Could not resolve host: huggingface.co" in result.reason


def test_a_timeout_is_never_taken_for_an_outage_and_covers_setup_too(brev_run, clock):
    hangs = brev_run(run=OUTAGE.replace("exit 6", "sleep 60"), triage=True, timeout=0.3)
    assert (hangs.code, hangs.reason) == (1, "The script was ended at its timeout of 0.3 s.")
    setup = f"if ((STEADYCI_ATTEMPT < 2)); then {OUTAGE}; fi"
    late = brev_run(setup=setup, run="sleep 50", timeout=60.5)
    assert (late.code, late.reason) == (1, "The script was ended at its timeout of 60 s.")


def test_a_wrong_rules_file_costs_nothing(brev_run, brev):
    Path(".github").mkdir()
    Path(".github/steadyci-rules.yml").write_text("[")
    result = brev_run(triage=True)
    assert (result.code, brev.routes()) == (1, []) and "steadyci-rules.yml" in result.reason
    assert brev_run().code == 0
    assert brev_run(triage=True, rules="absent.yml").reason.startswith("absent.yml")


def test_a_script_with_only_carriage_returns_runs(brev_run):
    result = brev_run(run="# A comment\recho reached\rexit 3\r")
    assert (result.code, result.outputs["exit_code"], "reached" in result.log) == (1, "3", True)


def test_a_login_shell_finds_what_is_set_up_below_the_interactive_guard(provision, job, machines):
    held = provision().outputs
    home = machines.home(held["name"])
    (home / ".profile").write_text('echo Welcome; . "$HOME/.bashrc"')
    (home / ".bashrc").write_text("""
        case $- in *i*) ;; *) return ;; esac
        export PATH=$HOME/tools:$PATH FROM_PROFILE=1 BOTH=profile
        shopt -s extglob
        activate() { case $1 in +([a-z])) export ACTIVE=$1 ;; esac; }
        cd /
    """)
    (home / "tools").mkdir()
    (home / "tools/tool").symlink_to("/bin/echo")
    script = (
        'tool; activate base; tool "said $ACTIVE $FROM_PROFILE $BOTH ${PWD##*/}"; false | true; tool late'
    )

    def run(**inputs):
        return job("brev-exec", "--env=BOTH=input", lease_file=held["lease_file"], run=script, **inputs)

    plain, login = run(), run(shell="login")
    assert plain.outputs["exit_code"] == "127" and "set shell: login" in plain.reason
    assert (login.outputs["exit_code"], "said base 1 input steadyci\n" in login.log) == ("1", True)
    assert "late" not in login.log and "Welcome" not in login.log
    (home / ".profile").write_text("exec true")
    ended = run(shell="login")
    assert ended.code == 1 and "The login profile ended its shell" in ended.log


@pytest.mark.parametrize(("floor", "code"), [("", 1), ("0", 0), ("5", 1)])
def test_a_script_whose_tests_all_skip_fails_and_the_setups_tests_do_not_count(brev_run, floor, code):
    script = "echo 'SKIPPED [40] a.py:1: no CUDA'; echo '40 skipped in 0.10s'"
    result = brev_run(setup="echo '9 passed in 0.10s'", run=script, min_tests=floor)
    assert result.code == code, result.log
    assert result.value("tests") == {"passed": 0, "failed": 0, "skipped": 40}
    assert ('The reasons given: "no CUDA"' in result.reason) == bool(code)
