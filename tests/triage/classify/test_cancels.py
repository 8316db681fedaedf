"""Why a job was stopped. `triage`, the rescue and the watch all take this answer."""

import pytest

from steadyci.github.model import Annotation
from steadyci.triage.classify.cancels import StoppedBy, stopped_by
from tests.support.logs import LOST

BY_A_PERSON = "The run was canceled by @maintainer."
BY_A_NEWER_RUN = "Canceling since a higher priority waiting request for ci-main exists"
SHUT_DOWN = "The runner has received a shutdown signal."
TIMED_OUT = "The job has exceeded the maximum execution time of 1h0m0s"
NOT_ACQUIRED = "The job was not acquired by Runner of type hosted even after multiple attempts"
FAIL_FAST = 'The strategy configuration was canceled because "test" failed'


@pytest.mark.parametrize(
    "errors, expected",
    [
        ([], StoppedBy.UNKNOWN),
        (["The operation was canceled."], StoppedBy.UNKNOWN),
        ([BY_A_PERSON], StoppedBy.REQUEST),
        ([BY_A_NEWER_RUN], StoppedBy.REQUEST),
        ([LOST], StoppedBy.LOST_RUNNER),
        ([SHUT_DOWN], StoppedBy.LOST_RUNNER),
        ([NOT_ACQUIRED], StoppedBy.NO_RUNNER),
        ([TIMED_OUT], StoppedBy.TIMEOUT),
        ([FAIL_FAST], StoppedBy.FAIL_FAST),
        ([SHUT_DOWN, BY_A_PERSON], StoppedBy.REQUEST),
        ([FAIL_FAST, BY_A_PERSON], StoppedBy.REQUEST),
        ([SHUT_DOWN, TIMED_OUT], StoppedBy.TIMEOUT),
        ([FAIL_FAST, LOST], StoppedBy.LOST_RUNNER),
    ],
)
def test_what_stopped_a_job(errors, expected):
    assert stopped_by([Annotation(True, "", message) for message in errors]) is expected


def test_a_warning_loses_no_runner():
    assert stopped_by([Annotation(False, "", LOST)]) is StoppedBy.UNKNOWN
