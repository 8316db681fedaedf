"""The splitter keeps little of a huge log."""

from steadyci.triage.logs import steps
from tests.support.logs import step_log


def test_only_the_ends_of_a_few_steps_are_kept():
    splitter = steps.Splitter(whole_job=True, period=None, numbered=True, sift=lambda *_: None)
    for _ in range(20):
        splitter.feed(step_log(*["x" * 1000] * 2000).encode())
    kept = splitter.finish()
    assert len(kept) == steps.MOST_FAILED_STEPS
    assert kept[0].first_line > 1
    assert max(len(step.output) for step in kept) < steps.KEPT_BYTES + 2000
