"""The relay learns each value that a script masks, however its output is cut."""

import io

import pytest

from steadyci.core.redactor import Redactor
from steadyci.core.report import Report
from steadyci.retry.relay import Relay
from steadyci.triage.classify.classifier import Classifier

OUTPUT = b"one\n::add-mask::first-secret\r\ntwo ##[add-mask]second-secret\nthree\n::add-mask::last-secret"


@pytest.mark.parametrize("size", [1, 2, 7, 20, len(OUTPUT)])
def test_each_mask_is_learnt_whole_and_the_output_is_unchanged(size):
    log, redactor = io.BytesIO(), Redactor()
    relay = Relay(Report({}, log, io.BytesIO()), Classifier(), redactor)
    for start in range(0, len(OUTPUT), size):
        relay.write(OUTPUT[start : start + size])
    relay.finish()
    assert redactor.redact("first-secret second-secret last-secret first") == "*** *** *** first"
    assert log.getvalue() == OUTPUT
