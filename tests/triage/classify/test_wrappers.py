"""Launchers, subprocesses and image builds stand between a failure and the step's end."""

import itertools

import pytest

from steadyci.triage.classify import rules_file
from steadyci.triage.classify.classifier import Classifier
from tests.support.logs import step_log
from tests.support.reports import LOST_PEER, TORCHRUN, pytest_report, traceback

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
DOWN = "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://{}/w.pt"
ZENODO = DOWN.format("zenodo.org")
STUCK = "RuntimeError: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7) ran for 600 s"
MPIRUN = [
    "-" * 74,
    "mpirun detected that one or more processes exited with non-zero status, thus causing",
    "the job to be terminated. The first process to do so was:",
    "  Exit code:    1",
    "-" * 74,
]
DEEPSPEED = [
    "[2026-01-02 03:04:05,590] [INFO] [launch.py:315:sigkill_handler] Killing subprocess 71",
    "[2026-01-02 03:04:05,591] [ERROR] [launch.py:321:sigkill_handler] ['a.py'] exits with return code = 1",
]
ACCELERATE = traceback(
    "subprocess.CalledProcessError: Command '['python', 'a.py']' returned non-zero exit status 1.",
    file="/venv/site-packages/accelerate/commands/launch.py",
)
LAUNCHERS = {"torchrun": TORCHRUN, "mpirun": MPIRUN, "DeepSpeed": DEEPSPEED, "accelerate": ACCELERATE}


def judge(*output, script="./ci.sh"):
    classifier = Classifier(whole_job=True)
    classifier.feed(step_log(*output).replace("\n./ci.sh", f"\n{script}").encode())
    return classifier.judge()


def ranks(*errors, label="[rank{}]: "):
    """Each rank's traceback, with the lines of all of them in turns."""
    own = [[label.format(rank) + line for line in traceback(error)] for rank, error in enumerate(errors)]
    return list(itertools.chain.from_iterable(zip(*own, strict=True)))


@pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
@pytest.mark.parametrize(
    "errors, cause, quoted",
    [
        ((ECC, LOST_PEER), "outage", ECC),
        ((LOST_PEER, ZENODO), "outage", ZENODO),
        ((ZENODO, ZENODO), "outage", ZENODO),
        ((ZENODO, STUCK), "outage", ZENODO),
        ((STUCK, ZENODO), "change", STUCK),
        (("KeyError: 'a'", LOST_PEER, "ValueError: b"), "change", "KeyError: 'a'"),
        ((ZENODO, "RuntimeError: failed to load the shard"), "change", "failed to load the shard"),
        ((ECC, "RuntimeError: CUDA error: invalid argument"), "change", "invalid argument"),
    ],
    ids=range(8),
)
def test_the_first_rank_is_the_cause_and_any_real_failure_stands(launcher, errors, cause, quoted):
    found = judge(*ranks(*errors), *launcher)
    assert found.cause == cause
    assert quoted in found.evidence


@pytest.mark.parametrize("label", ["", "[default{0}]:[rank{0}]: ", "[1,{}]<stderr>:", "(Worker pid=4{}) "])
def test_ranks_may_have_any_label_or_none(label):
    assert judge(*ranks(ZENODO, ZENODO, label=label), *TORCHRUN).cause == "outage"
    assert judge(*ranks("ValueError: b", ZENODO, label=label), *TORCHRUN).cause == "change"


@pytest.mark.parametrize(
    "launcher, rule",
    [
        ([line.replace("exitcode: 1", "exitcode: -9") for line in TORCHRUN], "out-of-memory"),
        ([line.replace("15 (SIGTERM)", "11 (SIGSEGV)") for line in TORCHRUN], "crash"),
        ([line.replace("code = 1", "code = -11") for line in DEEPSPEED], "crash"),
        ([MPIRUN[0], "mpirun noticed that process rank 1 exited on signal 7", MPIRUN[0]], "crash"),
    ],
    ids=range(4),
)
def test_a_crash_that_only_the_launcher_saw_stands(launcher, rule):
    assert judge(*ranks(ZENODO), *launcher).rule == rule


def test_a_launch_that_failed_in_silence_is_not_explained_by_a_later_outage():
    assert judge(*ranks(LOST_PEER), *TORCHRUN, *traceback(ZENODO)).cause == "change"
    assert judge(*TORCHRUN, "curl: (22) The requested URL returned error: 503").cause == "change"


@pytest.mark.parametrize(
    "errors, cause",
    [
        ({"test_a": ZENODO, "test_b": ZENODO}, "outage"),
        ({"test_a": ZENODO, "test_b": DOWN.format("figshare.com")}, "change"),
        ({"test_a": ZENODO, "test_b": "KeyError: 'a'"}, "change"),
        ({"test_a": DOWN.format("localhost:80")}, "change"),
        ({"test_a": DOWN.format("api.example.com")}, "change"),
        ({"test_a": ZENODO.replace("503", "500").replace("Service Unavailable", "Oops")}, "change"),
        ({"test_retries": ZENODO}, "change"),
        ({"test_docs_links": ZENODO}, "change"),
        (
            {"test_a": "ConnectionError: HTTPSConnectionPool(host='zenodo.org'): Network is unreachable"},
            "change",
        ),
    ],
    ids=range(9),
)
def test_failed_tests_are_an_outage_if_one_remote_host_ended_them_all(errors, cause):
    assert judge(*pytest_report(errors)).cause == cause


def test_a_test_that_had_failed_before_it_asked_the_host_is_no_outage():
    lines = pytest_report({"test_a": ZENODO})
    lines.insert(lines.index("____ test_a ____") + 1, "E       assert 1 == 2")
    assert judge(*lines).cause == "change"


def test_a_mocks_error_is_no_outage():
    assert judge(*pytest_report({"test_a": ZENODO}, source="mock_get(url)")).cause == "change"


@pytest.mark.parametrize(
    "script, cause",
    [("pytest", "outage"), ("HF_HUB_OFFLINE: 1", "change"), ("docker run --network none a", "change")],
)
def test_a_job_that_is_offline_meets_no_outage(script, cause):
    error = "OSError: We couldn't connect to 'https://huggingface.co' to load the files"
    assert judge(*pytest_report({"test_a": error}), script=script).cause == cause


def test_an_offline_hub_leaves_other_outages_alone():
    error = "curl: (7) Failed to connect to github.com port 443"
    assert judge(error, script="HF_HUB_OFFLINE=1 curl https://github.com/a").cause == "outage"


def test_a_link_checker_meets_no_outage():
    error = "error: https://blog.vendor.io/a: 503 Service Unavailable"
    assert judge(error).cause == "outage"
    assert judge(error, script="lychee docs").cause == "change"


@pytest.mark.parametrize(
    "child, cause",
    [
        (traceback(ZENODO), "outage"),
        ([*ranks(ECC, LOST_PEER), *TORCHRUN], "outage"),
        (traceback("ValueError: b"), "change"),
        ([*traceback("ValueError: b"), *traceback(ZENODO)], "change"),
        ([*traceback(ZENODO), "Using the cache", "error: the loss is too high"], "change"),
    ],
    ids=range(5),
)
def test_a_tests_subprocess_is_judged_like_a_step(child, cause):
    exited = "subprocess.CalledProcessError: Command 'a.py' returned non-zero exit status 1."
    assert judge(*pytest_report({"test_a": exited}, captured=child)).cause == cause
    quoted = "AssertionError: " + "\n".join(child) + "\nassert 1 == 0"
    source = "assert result.returncode == 0, result.stderr"
    assert judge(*pytest_report({"test_a": quoted}, source=source)).cause == cause


def test_what_a_test_printed_does_not_clear_its_own_assertion():
    assert judge(*pytest_report({"test_a": "assert 1 == 2"}, captured=traceback(ZENODO))).cause == "change"


@pytest.mark.parametrize("error, cause", [(ZENODO, "outage"), ("KeyError: 'a'", "change")])
def test_tests_inside_an_image_build(error, cause):
    lines = pytest_report({"test_a": error})
    built = [f"#7 2.50 {line}" for line in lines]
    ended = 'ERROR: process "/bin/sh -c pytest" did not complete successfully: exit code: 1'
    replay = ["------", " > [3/3] RUN pytest:", *(f"2.50 {line}" for line in lines[-4:]), "------"]
    assert judge(*built, f"#7 {ended}", *replay, ended).cause == cause


def test_a_line_whose_rule_is_disabled_is_not_found_by_its_grammar():
    rules = rules_file.parse(b"version: 1\ndisable: [curl]\n", "rules.yml")
    classifier = Classifier(rules)
    classifier.feed(b"curl: (22) The requested URL returned error: 429\n")
    assert classifier.judge(22).cause == "change"
