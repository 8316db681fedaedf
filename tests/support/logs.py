"""Jobs for GitHub's stand-in that fail with a log."""

import sys

from tests.standins.github_world import Spec

EXITED = "##[error]Process completed with exit code {}."
PIP_503 = (
    "ERROR: Could not install packages due to an OSError: "
    "HTTPSConnectionPool(host='files.example', port=443): "
    "Max retries exceeded with url: /a.whl (Caused by ResponseError('too many 503 error responses'))"
)
FAILED_TEST = (
    "FAILED tests/test_api.py::test_items - HTTPError: 503 Server Error for url: https://api.example/a"
)
LOST = "The hosted runner lost communication with the server. Anything in your workflow can cause this error."
PIP = f"{sys.executable} -m pip download --no-cache-dir --disable-pip-version-check --retries 0"


def step_log(*output, code=1):
    """A step as the runner logs it. With `code=None` the log just stops."""
    header = ["##[group]Run ./ci.sh", "./ci.sh", "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    return "".join(f"{line}\n" for line in [*header, *output, *([EXITED.format(code)] if code else [])])


def action_log(*output):
    """A step that uses an action, which ends with no line of the runner's."""
    return "".join(
        f"{line}\n" for line in ["##[group]Run a/b@v1", "with:", "  c: d", "##[endgroup]", *output]
    )


def printing(*output, name="test", **options):
    """A job whose step printed these lines and exited with 1."""
    exited = ("error", "Process completed with exit code 1.", "")
    return Spec(name, conclusion="failure", annotations=(exited,), log=step_log(*output), **options)


def losing_runner(name="test", step="Train", **options):
    return Spec(
        name, conclusion="failure", annotations=(("error", LOST, ""),), steps=((step, None),), **options
    )


def causes(result):
    """The name, cause and rule of each job that a `triage` step reported."""
    assert result.code == 0, result.log
    return [(job["name"], job["cause"], job["rule"]) for job in result.value("jobs")]
