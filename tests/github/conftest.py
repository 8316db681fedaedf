import pytest

from steadyci.core.clock import Deadline
from steadyci.core.retry import Policy
from steadyci.github.api import GitHubApi
from tests.standins.github import TOKEN


@pytest.fixture
def api(job, github, clock):
    return GitHubApi(TOKEN, job.env, clock, 30, lambda: Policy([2, 10], Deadline(clock, 120), clock, print))
