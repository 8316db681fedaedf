import signal
import socket

import pytest

from steadyci import __version__, commands
from steadyci.core import flags
from tests.standins.brev import KEY
from tests.support import ROOT

EXAMPLE = ROOT / "examples/catalogue"


@pytest.mark.parametrize("name", commands.names())
def test_every_command_has_help_and_one_json_object_on_failure(job, name):
    command = commands.load(name)
    helped = job(name, "--help", terminal=True)
    assert helped.code == 0
    assert all((each.secret or f"--{each.name}") in helped.stdout for each in command.inputs)
    result = job(name, "--json", "--jsno")
    assert (result.code, result.json["verdict"]) == (1, "failed")
    assert list(result.json) == [each.name for each in command.all_outputs]
    assert result.reason.startswith("Unknown flag --jsno.")


def test_the_overview_and_the_version(job):
    assert all(name in job("--help").stdout for name in commands.names())
    text = job("--help", terminal=True, env={"COLUMNS": "80"}).stdout
    assert text.index("steadyci doctor") < text.index("Rent a GPU machine from Brev:\n  brev-run")
    assert "Other:" not in text and max(map(len, text.splitlines())) <= 80
    assert job("--version").stdout == f"steadyci {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["kwok-clasify"], "Unknown command 'kwok-clasify'. Did you mean 'kwok-classify'?"),
        (["kwok-classify", "--recipes"], "Unknown flag --recipes. Did you mean '--recipe'?"),
        (["kwok-classify", "--recipe"], "argument --recipe: expected one argument"),
        (["kwok-test", "--chart=a", "--chart", "b"], "--chart is given twice"),
        (["kwok-classify", "--deployers", "a", "b"], "lists take commas, not spaces"),
        (["kwok-classify", "--allow-coverage-loss=maybe"], "is 'maybe': expected true or false"),
        (["kwok-classify", "--batch-size=0", "--min-testable=x"], "2 problems."),
    ],
)
def test_bad_flags_exit_1(job, arguments, message):
    result = job(*arguments)
    assert (result.code, result.verdict) == (1, "failed")
    assert message in result.reason


def test_a_flag_that_takes_a_list_may_be_repeated():
    argv = "--set a=1,b=2 --set=a=3 --values x y --values z --hardware eks/l4 --hardware gke/l4"
    read = flags.read(commands.load("kwok-test"), [*argv.split(), "--assume=crds", "--assume=dra"])
    assert read["set"] == "a=1,b=2\na=3"
    assert read["values"] == "x\ny\nz"
    assert read["hardware"] == "eks/l4\ngke/l4"
    assert read["assume"] == "crds\ndra"


def test_a_flag_beats_the_actions_variable_and_empty_means_the_default(job):
    env = {"STEADYCI_INPUT_RECIPE": "eks", "STEADYCI_INPUT_PROFILES": " ", "STEADYCI_INPUT_ROOT": EXAMPLE}
    assert job("kwok-select", env=env).outputs["service"] == "eks"
    assert job("kwok-select", env=env, recipe="gke").outputs["service"] == "gke"


def test_the_words_after_two_dashes_are_the_script_and_keep_their_quoting(job):
    result = job("retry", "--", "printf", "[%s]", "a  b", "$HOME", "--json", "--help", terminal=True)
    assert (result.code, result.stdout) == (0, "[a  b][$HOME][--json][--help]\nok: The script passed.\n")
    result = job("retry", "--run=true", "--", "false")
    assert result.code == 1 and "--run is given twice" in result.reason
    result = job("retry", "--")
    assert result.code == 1 and "Input run is required." in result.reason


def test_several_logs_follow_one_flag_and_their_table_fits_the_terminal(job, tmp_path):
    said = "FAILED tests/test_a.py::test_sum - AssertionError: " + "the sum is wrong and " * 9
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(f"{said}\n")
    text = job("triage", "--log", "a.log", "b.log", terminal=True, env={"COLUMNS": "80"}).stdout
    assert text.count("Outages caused 0 of 2 failed jobs") == 1
    assert max(map(len, text.splitlines())) <= 80 and " ".join(text.split()).count(said.strip()) == 2


def test_a_boolean_flag_may_stand_alone(job):
    assert job("kwok-classify", "--allow-coverage-loss", root=EXAMPLE).code == 0


def test_a_terminal_gets_plain_text(job):
    result = job("kwok-classify", root=EXAMPLE, terminal=True)
    assert result.stdout.endswith("ok: 5 recipes testable, 1 unmapped; 5 pairs due.\n")
    assert result.stderr == "notice: 1 recipe will not be tested: no profiles for gke/b200.\n"
    assert "::" not in result.log and "|" not in result.log


def test_outputs_that_cannot_be_written_are_no_success(job, tmp_path):
    result = job("kwok-select", "--json", root=EXAMPLE, recipe="eks", env={"GITHUB_STEP_SUMMARY": tmp_path})
    assert (result.code, result.json["verdict"]) == (1, "failed")
    assert "Cannot write to GITHUB_STEP_SUMMARY" in result.json["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancel_ends_a_request_with_a_verdict(job, number):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        process = job.start("brev-login", env={"BREV_API_KEY": KEY, "BREV_API_URL": url})
        with server.accept()[0]:
            process.send_signal(number)
            result = job.finish(process)
    assert (result.code, result.reason) == (1, "Cancelled before it finished.")
    assert "Traceback" not in result.log
