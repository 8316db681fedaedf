import random

import pytest

from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Transient, Unavailable
from steadyci.core.retry import Policy, next_wait, poll


def policy(clock, delays, seconds=10_000):
    return Policy(delays, Deadline(clock, seconds), clock, lambda message: None)


def down():
    raise Transient(Dependency.CLUSTER, "It is down")


def test_jitter_adds_up_to_a_tenth(clock):
    clock.fraction = 0.5
    with pytest.raises(Unavailable, match=r"It is down\. Gave up after 3 attempts"):
        policy(clock, [100, 200]).run(down)
    assert clock.waits == [105, 210]


def test_a_final_error_is_not_retried(clock):
    def wrong():
        raise Failed("It is wrong")

    with pytest.raises(Failed, match="It is wrong"):
        policy(clock, [1]).run(wrong)
    assert clock.waits == []


def test_nested_policies_do_not_multiply(clock):
    with pytest.raises(Unavailable, match="Gave up after 2 attempts"):
        policy(clock, [7, 7]).run(lambda: policy(clock, [1]).run(down))
    assert clock.waits == [1]


def test_a_wait_is_never_shorter_than_listed_nor_past_the_deadline():
    rng = random.Random(1)
    for _ in range(2000):
        listed, left, retry_after = rng.uniform(0, 200), rng.uniform(1, 400), rng.choice([None, 1, 150, 1e9])
        wait = next_wait(listed, retry_after, rng.random(), left)
        assert (wait is None) == (listed > left)
        if wait is not None:
            assert (
                min(left, max(listed, retry_after or 0))
                <= wait
                <= min(left, max(listed * 1.1, retry_after or 0))
            )


def test_a_wait_function_sets_each_wait_and_the_deadline_bounds_it(clock):
    with pytest.raises(Unavailable, match=r"Gave up after 4 attempts in 50 s, at the deadline of 50 s"):
        policy(clock, lambda attempt, error: 10 * attempt, 50).run(down)
    assert clock.waits == [10, 20, 20]


def test_a_poll_returns_the_first_true_result_or_the_last_at_the_deadline(clock):
    results = iter([None, "", "found", None, None, 0, "late"])
    assert poll(lambda: next(results), Deadline(clock, 60), lambda: clock.sleep(1)) == "found"
    assert poll(lambda: next(results), Deadline(clock, 10), lambda: clock.sleep(5)) == 0
    assert clock.waits == [1, 1, 5, 5]


def test_a_paused_deadline_keeps_what_it_had_left(clock):
    deadline = Deadline(clock, 10)
    clock.sleep(4)
    with deadline.paused():
        clock.sleep(60)
    assert deadline.left == 6
